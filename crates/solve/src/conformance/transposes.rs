//! An unsymmetric method that expects updates serves the transposed matrix too.

use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::conformance::samples::values;
use sparsum_backend::{Backend, Result};
use sparsum_matrix::Csr;

use super::harness::{drifting, norm, parameters, residual};
use crate::{Operation, Options, Solvable, Solver};

const SETTINGS: [&str; 6] = [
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
        let a = Arc::new(even.map(|i, _, value| value.scaled(unit(i))));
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
                "{second:?}"
            );
            assert!(
                second.levels == first.levels && second.iterations <= first.iterations + 3,
                "{first:?} {second:?}"
            );
        }
    }
    Ok(())
}

fn conjugate_transpose<T: Solvable>(a: &Csr<T>) -> Csr<T> {
    let mut rows = vec![Vec::new(); a.cols()];
    (0..a.rows()).for_each(|i| a.row(i).for_each(|(j, value)| rows[j].push((i, value.conj()))));
    Csr::from_rows(a.rows(), rows).expect("the entries of a valid matrix")
}
