//! An unsymmetric method that expects updates serves the transposed matrix too.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::conformance::samples::{value, values};
use sparsum_backend::{Backend, Result};
use sparsum_matrix::Csr;

use super::harness::{drifting, norm, parameters, residual};
use crate::{Operation, Options, Sink, Solvable, Solver, Source, Status};

const SETTINGS: [&str; 16] = [
    "precond.coarsening.type=pmis precond.relax.type=ilut",
    "precond.coarsening.type=pmis system.scale=matching",
    "precond.coarsening.type=pmis system.border=true",
    "precond.class=relaxation precond.type=dilu",
    "precond.class=relaxation precond.type=iluk precond.block_size=2",
    "precond.class=cpr",
    "precond.class=nested precond.solver.type=gmres precond.solver.tol=1e-3 solver.type=fgmres",
    "precond.class=direct system.scale=rows solver.type=fgmres",
    "precond.class=direct precond.compression=1e-4 solver.type=fgmres",
    "precond.class=triangular solver.type=fgmres",
    "precond.coarsening.type=pmis precond.relax.type=cf_jacobi precond.coarsening.eps_coarse=0.02",
    "precond.coarsening.type=pmis system.scale=rows",
    "precond.coarsening.type=smoothed_aggr_emin system.scale=symmetric system.reorder=true",
    "precond.class=relaxation precond.type=ilu0 system.scale=rows system.reorder=true system.twist=true",
    "precond.class=relaxation precond.type=ilu0 system.scale=blocks",
    "precond.class=schur precond.pmask_pattern=%0:4",
];

/// The transposed solve has the same levels and takes about as many iterations, before an update and after it.
pub fn setups<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    // Rows in other units would show a scaling that is on the wrong side.
    let even = drifting::<T>(80);
    for settings in SETTINGS {
        let unit =
            |i: usize| if settings.contains("rows") { 1.0 + (i % 5 * 9) as f64 } else { 1.0 };
        let a = Arc::new(suited(&even.map(|i, _, value| value.scaled(unit(i))), settings));
        let options = Options {
            parameters: parameters(&format!("solver.type=gmres {settings}"))?,
            block_size: settings.contains("blocks").then_some(2),
            expects_updates: true,
            ..Options::default()
        };
        let mut solver = Solver::new(backend.clone(), a.clone(), options, u64::MAX)?;
        for a in
            [a.clone(), Arc::new(a.map(|i, j, value| value.scaled(if i == j { 2.0 } else { 1.9 })))]
        {
            solver.update(a.clone())?;
            let (b, adjoint) = (values::<T>(a.rows(), 1), conjugate_transpose(&a));
            let mut solve = |operation| {
                let go_on = ControlFlow::Continue(());
                solver
                    .solve_many(&[&b], None, operation, &mut |_, _| go_on)
                    .map(|mut all| all.remove(0))
            };
            let (first, (x, second)) = (solve(Operation::Plain)?.1, solve(Operation::Adjoint)?);
            assert!(norm(&residual(&adjoint, &b, &x)) <= 1.01e-8 * norm(&b), "{settings}");
            assert!(
                second.reason.contains("the setup is transposed") && second.attempts.len() == 1,
                "{settings}: {second:?}"
            );
            assert!(
                second.levels == first.levels && second.iterations <= first.iterations + 3,
                "{first:?} {second:?}"
            );
            let (mut again, go_on) = (x.clone(), ControlFlow::Continue(()));
            let (b, sink) = (Source::Host(&b), Sink::Host(&mut again));
            let from_guess = solver.solve_as(Operation::Adjoint, b, sink, true, &mut |_| go_on)?;
            assert!(
                from_guess.iterations <= 1 && from_guess.status == Status::Converged,
                "{from_guess:?}"
            );
            assert!(
                norm(&residual(&adjoint, &values::<T>(a.rows(), 1), &again))
                    <= 1.01e-8 * norm(&values::<T>(a.rows(), 1))
            );
        }
    }
    Ok(())
}

/// The matrix with the structure that these settings are for.
fn suited<T: Solvable>(a: &Csr<T>, settings: &str) -> Csr<T> {
    let n = a.rows();
    // Blocks of one row, dense ones, factorised ones, and one that gets a solver.
    let block = |i: usize| {
        [i, 80 + i / 20, 200 + i / 400, 300][[80, 400, 1200].partition_point(|&end| end <= i)]
    };
    let row = |i: usize| {
        let mut row =
            BTreeMap::from_iter(a.row(if settings.contains("matching") { (i + 7) % n } else { i }));
        if settings.contains("triangular") {
            row.retain(|&j, _| block(j) <= block(i));
        } else if settings.contains("border") {
            let dense = if i == n - 1 { 0..n - 1 } else { n - 1..n };
            dense.for_each(|j| _ = row.entry(j).or_insert(value::<T>(i + 2 * j, 8).scaled(0.01)));
        }
        row
    };
    Csr::from_rows(n, (0..n).map(row)).expect("the entries of a valid matrix")
}

fn conjugate_transpose<T: Solvable>(a: &Csr<T>) -> Csr<T> {
    let mut rows = vec![Vec::new(); a.cols()];
    (0..a.rows()).for_each(|i| a.row(i).for_each(|(j, value)| rows[j].push((i, value.conj()))));
    Csr::from_rows(a.rows(), rows).expect("the entries of a valid matrix")
}
