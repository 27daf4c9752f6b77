//! Whole methods: each converges, repeats bit for bit, and takes about the same iterations anywhere.

use std::sync::Arc;

use sparsum_backend::conformance::reference::apply;
use sparsum_backend::conformance::samples::{diffusion, values};
use sparsum_backend::{Backend, Result};
use sparsum_matrix::Csr;

use super::harness::parameters;
use crate::{Options, Sink, Solvable, Solver, Source, Status};

fn solve<B: Backend, T: Solvable>(
    backend: &B,
    a: &Arc<Csr<T>>,
    b: &[T],
    settings: &str,
) -> Result<(Vec<T>, usize)> {
    let options = Options { parameters: parameters(settings)?, ..Options::default() };
    let mut x = vec![T::ZERO; b.len()];
    let report = Solver::new(backend.clone(), a.clone(), options, u64::MAX)?.solve(
        Source::Host(b),
        Sink::Host(&mut x),
        false,
        &mut |_| std::ops::ControlFlow::Continue(()),
    )?;
    assert_eq!(report.status, Status::Converged, "{settings}: {}", report.advice);
    Ok((x, report.iterations))
}

/// Every Krylov method, coarsening and smoother, on regular and on singular systems, each with the
/// most iterations that it may take.
fn cases<T: Solvable>() -> Vec<(Arc<Csr<T>>, &'static str, usize)> {
    let (definite, singular) = (diffusion::<T>(190, 1.0, 0.0, 1.0), diffusion(40, 1.0, 0.0, 0.0));
    let (drifting, small) = (diffusion(60, 1.0, 3.0, 1.0), diffusion(24, 1.0, 0.0, 1.0));
    let cases = [
        (&definite, "solver.type=cg precond.coarsening.type=smoothed_aggregation", 40),
        (&singular, "solver.type=cg precond.relax.type=spai0 precond.ncycle=2", 40),
        (&singular, "solver.type=cg precond.coarsening.type=pmis precond.precision=double", 30),
        (
            &small,
            "solver.type=cg precond.coarsening.aggr.block_size=2 precond.relax.type=damped_jacobi",
            80,
        ),
        (
            &small,
            "solver.type=cg precond.coarsening.aggr.eps_strong=0.08 precond.relax.power_iters=8 system.scale=symmetric",
            80,
        ),
        (
            &drifting,
            "solver.type=bicgstab precond.relax.type=cf_jacobi precond.coarsening.r_max=1",
            25,
        ),
        (
            &drifting,
            "solver.type=bicgstab precond.relax.power_iters=5 precond.relax.higher=1.3",
            25,
        ),
        (&drifting, "solver.type=gmres solver.M=7 precond.relax.type=ilu0 system.scale=rows", 25),
        (&drifting, "solver.type=fgmres precond.coarse_enough=2000 precond.npre=0", 40),
        (
            &drifting,
            "solver.type=gmres precond.class=relaxation precond.type=ilut system.scale=matching system.reorder=true",
            60,
        ),
        (&drifting, "precond.class=direct", 2),
        (&drifting, "precond.compression=1e-4", 6),
        (
            &small,
            "precond.coarsening.aggr.block_size=2 precond.coarse_enough=20 precond.relax.type=ilu0 precond.relax.block_size=2",
            30,
        ),
        (
            &drifting,
            "solver.type=bicgstabl solver.L=3 solver.delta=0.01 solver.pside=left precond.relax.type=spai1",
            25,
        ),
        (
            &drifting,
            "solver.type=idrs precond.coarsening.type=ruge_stuben precond.relax.type=iluk",
            25,
        ),
        (
            &drifting,
            "solver.type=lgmres solver.M=4 precond.coarsening.type=smoothed_aggr_emin precond.relax.type=ilup",
            30,
        ),
        (
            &small,
            "solver.type=richardson precond.coarsening.type=pmis precond.relax.type=gauss_seidel",
            60,
        ),
        (
            &drifting,
            "precond.solver.maxiter=2 precond.precond.relax.type=ilu0_chow_patel precond.precond.relax.solve.iters=3",
            15,
        ),
        (&drifting, "precond.class=cpr precond.block_size=3", 60),
        (
            &singular,
            "solver.type=minres precond.coarsening.type=aggregation precond.relax.scale=true",
            80,
        ),
        (
            &singular,
            "solver.type=cg precond.coarsening.type=ruge_stuben precond.relax.type=gauss_seidel",
            30,
        ),
        (
            &definite,
            "solver.type=cg precond.coarsening.type=smoothed_aggr_emin precond.relax.type=ilu0_chow_patel",
            40,
        ),
    ];
    cases.map(|(a, settings, most)| (a.clone(), settings, most)).into()
}

/// Each method converges, and repeats bit for bit.
pub fn named_methods<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    for (ref a, settings, most) in cases::<T>() {
        let b = apply(a, &values(a.rows(), 1));
        let (x, iterations) = solve(backend, a, &b, settings)?;
        let squares =
            |terms: &mut dyn Iterator<Item = T>| terms.map(T::modulus_squared).sum::<f64>();
        let residual = squares(&mut apply(a, &x).into_iter().zip(&b).map(|(ax, &b)| b - ax))
            / squares(&mut b.iter().copied());
        assert!(
            residual.sqrt() <= 1.001e-8 && iterations <= most,
            "{settings}: {:e} after {iterations}",
            residual.sqrt()
        );
        assert!(solve(backend, a, &b, settings)?.0 == x, "{settings} does not repeat");
    }
    Ok(())
}

/// Each method takes within a tenth of the iterations that it takes on another backend.
pub fn same_iterations<T: Solvable>(backend: &impl Backend, other: &impl Backend) -> Result<()> {
    for (ref a, settings, _) in cases::<T>() {
        let b = apply(a, &values(a.rows(), 1));
        let (found, expected) =
            (solve(backend, a, &b, settings)?.1, solve(other, a, &b, settings)?.1);
        assert!(
            found.abs_diff(expected) <= expected.div_ceil(10),
            "{settings}: {found} against {expected}"
        );
    }
    Ok(())
}
