//! Memory that runs out is an error or another method, and never the end of the process.

use std::sync::atomic::Ordering::SeqCst;

use sparsum::{Context, Csr, Dense, DenseSolver, Error, Family, Options, Report, Solver, Status};
use sparsum_backend::random_unit;
use sparsum_solve::gallery::poisson;

use crate::allocator::{CEILING, COUNT, FATAL, IN_USE, LARGE, PEAK, REFUSED};
use crate::{options, take_turn};

/// Requests from `large` bytes up are watched until this is dropped.
struct Watch;

impl Watch {
    fn from(large: usize) -> Self {
        COUNT.store(0, SeqCst);
        LARGE.store(large, SeqCst);
        Self
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        [&LARGE, &REFUSED, &CEILING].iter().for_each(|limit| limit.store(usize::MAX, SeqCst));
    }
}

/// Diffusion on a square, with a drift. Its factors are small enough for many rows.
fn sheet(side: usize, drift: f64) -> Csr<f64> {
    let row = |i: usize| {
        let (has_left, has_right) = (!i.is_multiple_of(side), i % side < side - 1);
        let own = 4.0 + drift + 0.01 * random_unit(i, 1).abs();
        let entries = [
            (i >= side, i.wrapping_sub(side), -1.0),
            (has_left, i.wrapping_sub(1), -1.0 - drift),
            (true, i, own),
            (has_right, i + 1, -1.0),
            (i + side < side * side, i + side, -1.0),
        ];
        entries.into_iter().filter(|entry| entry.0).map(|(_, j, value)| (j, value))
    };
    Csr::from_rows(side * side, (0..side * side).map(row)).unwrap()
}

/// Two threads, on each of which faer has the packing buffer that it keeps for ever.
fn warm_context() -> Context {
    let (context, a) =
        (Context::default().with_threads(2), Dense::from_fn(200, 200, |i, j| f64::from(i == j)));
    DenseSolver::in_context(&a, &context, &Default::default()).unwrap().solve(a.row(0)).unwrap();
    context
}

fn solve(
    a: &Csr<f64>,
    b: &[f64],
    context: &Context,
    options: Options<f64>,
) -> Result<Report, Error> {
    Ok(Solver::in_context(a.clone(), context, options)?.solve(b)?.1)
}

#[test]
fn every_array_that_grows_with_the_matrix_may_be_refused() {
    let _turn = take_turn();
    let [symmetric, drifting] = [0.0, 2.0].map(|drift| sheet(600, drift));
    let (b, context) = (vec![1.0; symmetric.rows()], warm_context());
    let cases = [
        (&symmetric, Family::Iterative, ""),
        (&drifting, Family::Iterative, ""),
        (&symmetric, Family::Direct, ""),
        (&drifting, Family::Direct, ""),
        (&symmetric, Family::Direct, "precond.compression=1e-4"),
        (&drifting, Family::Auto, "precond.type=ilut system.scale=matching system.reorder=true"),
        (&drifting, Family::Auto, "precond.type=iluk precond.block_size=2"),
        (&drifting, Family::Auto, "precond.type=spai1 system.scale=rows"),
        (&drifting, Family::Auto, "precond.class=cpr system.scale=blocks system.block_size=2"),
        (&drifting, Family::Auto, "precond.pmask_pattern=%0:3"),
        (
            &symmetric,
            Family::Auto,
            "precond.coarsening.type=ruge_stuben precond.relax.type=gauss_seidel",
        ),
        (
            &symmetric,
            Family::Auto,
            "precond.coarsening.aggr.block_size=2 precond.relax.type=ilu0_chow_patel",
        ),
    ];
    // An array of 32-bit numbers for each row.
    let watch = Watch::from(4 * b.len());
    for (a, family, settings) in cases {
        let mut options = options(family, &format!("{settings} solver.maxiter=3"));
        options.expects_updates = settings.is_empty() && family == Family::Iterative;
        let mut solver = Solver::in_context(a.clone(), &context, options).unwrap();
        solver.solve(&b).unwrap();
        if family == Family::Iterative {
            solver.update_values(a.values()).unwrap();
            solver.solve(&b).unwrap();
        }
    }
    drop(watch);
    let mut fatal = std::mem::take(&mut *FATAL.lock().unwrap());
    // Off x86, faer's products ask for their own packing space.
    fatal.retain(|place| {
        cfg!(target_arch = "x86_64") || !place.starts_with("sparsum_direct::frontal")
    });
    assert!(COUNT.load(SeqCst) > 500 && fatal.is_empty(), "{fatal:#?}");
}

#[test]
fn whichever_allocation_fails_the_solver_goes_on_or_says_so() {
    let _turn = take_turn();
    let (a, context) = (poisson(17).unwrap(), warm_context());
    let b = vec![1.0; a.rows()];
    for family in [Family::Iterative, Family::Direct] {
        let watch = Watch::from(4 * b.len());
        solve(&a, &b, &context, options(family, "")).unwrap();
        let (requests, mut outcomes) = (COUNT.load(SeqCst), [0; 2]);
        drop(watch);
        for refused in (0..requests).step_by(requests.div_ceil(150)) {
            let _watch = Watch::from(4 * b.len());
            REFUSED.store(refused, SeqCst);
            let mut solver = match Solver::in_context(a.clone(), &context, options(family, "")) {
                Err(Error::OutOfMemory(_)) => continue,
                solver => solver.unwrap(),
            };
            let (x, report) = match solver.solve(&b) {
                Err(Error::OutOfMemory(_)) => {
                    outcomes[0] += 1;
                    solver.solve(&b).unwrap()
                }
                solved => solved.unwrap(),
            };
            outcomes[1] += usize::from(report.attempts[0].outcome.contains("not enough memory"));
            REFUSED.store(usize::MAX, SeqCst);
            assert_eq!(
                (report.status, solver.check(&b, &x).unwrap().shortfall),
                (Status::Converged, None)
            );
        }
        assert!(
            outcomes[0] > 0 && (outcomes[1] > 0) == (family == Family::Iterative),
            "{outcomes:?}"
        );
    }
    FATAL.lock().unwrap().clear();
}

/// The most bytes that `work` adds to those in use, and how many of them stay.
fn measured<R>(work: impl FnOnce() -> R) -> (R, usize, usize) {
    let before = IN_USE.load(SeqCst);
    PEAK.store(before, SeqCst);
    (work(), PEAK.load(SeqCst) - before, IN_USE.load(SeqCst).saturating_sub(before))
}

#[test]
fn a_lean_method_follows_one_that_does_not_fit() {
    let _turn = take_turn();
    let a = poisson(48).unwrap();
    let (b, context) = (vec![1.0; a.rows()], warm_context());
    let _watch = Watch::from(4 * b.len());
    CEILING.store(IN_USE.load(SeqCst) + 18 * 8 * b.len(), SeqCst);
    let report = solve(&a, &b, &context, Options::default()).unwrap();
    assert!(
        report.status == Status::Converged && report.method == "cg + damped_jacobi",
        "{report:?}"
    );
    assert!(report.attempts[0].outcome.contains("not enough memory"), "{report:?}");
    FATAL.lock().unwrap().clear();
}

#[test]
fn a_budget_is_kept_and_memory_is_given_back() {
    let _turn = take_turn();
    let a = poisson(36).unwrap();
    let b = vec![1.0; a.rows()];
    let context = warm_context();
    let within = |budget: usize, family| {
        let context = context.clone().with_memory_budget(budget as u64);
        let (a, b) = (&a, &b);
        measured(move || solve(a, b, &context, options(family, "")))
    };
    let (unlimited, needed, _) = within(usize::MAX, Family::Direct);
    assert_eq!(unlimited.unwrap().status, Status::Converged);
    let (refused, peak, _) = within(needed / 3, Family::Direct);
    assert!(
        matches!(refused, Err(Error::OutOfMemory(_))) && peak < needed / 2,
        "{peak}, {refused:?}"
    );
    let (report, peak, kept) = within(needed / 3, Family::Auto);
    assert!(
        report.unwrap().status == Status::Converged && peak < needed / 3 && kept < 1 << 17,
        "{peak}, {kept}"
    );
    let (refused, ..) = within(1 << 20, Family::Auto);
    assert!(matches!(refused, Err(Error::OutOfMemory(why)) if why.contains("the budget is 1 MB")));
}
