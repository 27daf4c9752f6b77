//! The `sparsum` library as a program uses it.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use sparsum::{Backend, Csr, Cuda, Device, Event, Family, Options, Report, Solver, Status};
use sparsum_backend::random_unit;
use sparsum_solve::gallery::poisson;

const SIDE: usize = 24;
const ROWS: usize = SIDE * SIDE * SIDE;

/// Diffusion with cold walls and the given conductance between two cells.
fn diffusion(conductance: impl Fn(usize, usize) -> f64) -> Csr<f64> {
    let pattern = poisson(SIDE).unwrap();
    pattern.map(|i, j, _| match i == j {
        false => -conductance(i.min(j), i.max(j)),
        true => {
            let others = pattern.row(i).filter(|entry| entry.0 != i);
            let walls = (7 - pattern.span(i).len()) as f64;
            walls + others.map(|(j, _)| conductance(i.min(j), i.max(j))).sum::<f64>()
        }
    })
}

fn solver(a: Csr<f64>, backend: &Backend, expects_updates: bool) -> Solver<f64> {
    let mut options = Options::default();
    (options.family, options.expects_updates) = (Family::Iterative, expects_updates);
    Solver::with_options(a, backend, options).unwrap()
}

/// Solves, and checks the answer against `a` itself.
fn solved(solver: &mut Solver<f64>, a: &Csr<f64>) -> Report {
    let (x, report) = solver.solve(&vec![1.0; ROWS]).unwrap();
    let square = |i| (1.0 - a.row(i).map(|(j, value)| value * x[j]).sum::<f64>()).powi(2);
    let residual = ((0..ROWS).map(square).sum::<f64>() / ROWS as f64).sqrt();
    assert!(report.status == Status::Converged && residual < 1.01e-8, "{residual} {report:?}");
    report
}

fn updates(backend: &Backend) {
    let even = diffusion(|_, _| 1.0);
    let uneven = diffusion(|i, j| 1e3 * 2.5f64.powf(random_unit(i + j, 1)));
    let layered = diffusion(|i, j| if j - i == 1 { 1e5 } else { 1.0 });
    let mut kept = solver(even.clone(), backend, true);
    let first = solved(&mut kept, &even);

    kept.update(uneven.clone()).unwrap();
    let (updated, fresh) =
        (solved(&mut kept, &uneven), solved(&mut solver(uneven.clone(), backend, false), &uneven));
    assert_eq!(updated.levels, first.levels, "the hierarchy keeps its structure");
    assert_ne!(fresh.levels, first.levels);
    assert!(
        updated.attempts.len() == 1 && updated.iterations < 2 * fresh.iterations,
        "{updated:?}"
    );

    // The old aggregates cross the layers, which must be noticed by the second solve at the latest.
    for _ in 0..2 {
        kept.update(layered.clone()).unwrap();
        solved(&mut kept, &layered);
    }
    let fresh = solved(&mut solver(layered.clone(), backend, false), &layered);
    assert_eq!(solved(&mut kept, &layered).levels, fresh.levels);

    // Values that the old method cannot solve at all.
    let unsymmetric = even.map(|i, j, value| {
        if j + 1 == i {
            -51.0
        } else if i == j {
            56.0
        } else {
            value
        }
    });
    kept.update(unsymmetric.clone()).unwrap();
    assert!(!solved(&mut kept, &unsymmetric).method.starts_with("cg"));

    let refusal = |solver: &mut Solver<f64>, a| solver.update(a).unwrap_err().to_string();
    assert!(refusal(&mut kept, poisson(SIDE - 1).unwrap()).contains("same entries"));
    assert!(
        refusal(&mut kept, even.map(|i, _, value| if i == 6 { f64::NAN } else { value }))
            .contains("row 7")
    );
    solved(&mut kept, &unsymmetric);

    let mut unprepared = solver(even.clone(), backend, false);
    for a in [&even, &uneven, &even] {
        unprepared.update(a.clone()).unwrap();
        solved(&mut unprepared, a);
    }
}

fn cancelling(backend: &Backend) {
    let (a, b) = (poisson(SIDE).unwrap(), vec![1.0; ROWS]);
    let mut solver = solver(a.clone(), backend, false);
    let (x, report) = solver.solve_from(&b, None, &mut |_| ControlFlow::Break(())).unwrap();
    assert_eq!((report.status, report.iterations, x[0]), (Status::Cancelled, 0, 0.0));

    let mut setups = 0;
    let mut observer = |event: Event<'_>| match event {
        Event::Iteration(7, _) => ControlFlow::Break(()),
        event => {
            setups += usize::from(matches!(event, Event::Setup(_)));
            ControlFlow::Continue(())
        }
    };
    let (x, report) = solver.solve_from(&b, None, &mut observer).unwrap();
    assert_eq!((report.status, report.iterations), (Status::Cancelled, 7));
    assert!((1e-8..1e-2).contains(&report.residual), "{}", report.residual);
    let (_, rest) = solver.solve_from(&b, Some(&x), &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(
        rest.status == Status::Converged && rest.iterations < solved(&mut solver, &a).iterations
    );
    solver.solve_from(&b, None, &mut observer).unwrap();
    assert_eq!(setups, 1, "one setup serves every right-hand side");
    let (_, report) = solver.solve_from(&b, None, &mut |_| ControlFlow::Break(())).unwrap();
    assert_eq!((report.status, report.iterations), (Status::Cancelled, 0));
}

#[test]
fn updates_keep_the_hierarchy_while_it_serves() {
    updates(&Backend::Cpu);
}

#[test]
fn a_fresh_start_after_an_update_counts_towards_the_limit() {
    let (even, b) = (diffusion(|_, _| 1.0), vec![1.0; ROWS]);
    let windy = even.map(|i, j, value| value + 50.0 * (f64::from(i == j) - f64::from(j + 1 == i)));
    let after_update = |limit: usize| {
        let mut options = Options::default();
        (options.family, options.expects_updates) = (Family::Iterative, true);
        options.parameters.set("solver.maxiter", limit).unwrap();
        let mut solver = Solver::with_options(even.clone(), &Backend::Cpu, options).unwrap();
        solver.solve(&b).unwrap();
        solver.update(windy.clone()).unwrap();
        solver.solve(&b).unwrap().1
    };
    let free = after_update(1000);
    let limit = free.attempts[0].iterations + 1;
    assert!(free.iterations > limit, "{free:?}");
    let limited = after_update(limit);
    assert_eq!((limited.status, limited.iterations), (Status::OutOfIterations, limit));
}

#[test]
fn an_update_that_changes_the_matching_coarsens_anew() {
    // Rows 2k and 2k + 1 share a pattern, so that either may hold the other's values.
    let paired = |a: Csr<f64>, swap: usize| {
        let row = |i: usize| {
            let zeros = a.row(i).chain(a.row(i ^ 1)).map(|(j, _)| (j, 0.0));
            zeros.chain(a.row(i ^ swap)).collect::<BTreeMap<_, _>>()
        };
        Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap()
    };
    let old = paired(diffusion(|_, _| 1.0), 0);
    let new = paired(diffusion(|i, j| if j == i + 1 { 0.1 } else { 1.0 }), 1);
    let mut options = Options::default();
    options.expects_updates = true;
    for (key, value) in [
        ("system.scale", "matching"),
        ("precond.coarsening.type", "pmis"),
        ("precond.coarsening.r_max", "0"),
        ("precond.coarsening.eps_coarse", "0.05"),
    ] {
        options.parameters.set(key, value).unwrap();
    }
    let solver = |a| Solver::with_options(a, &Backend::Cpu, options.clone()).unwrap();
    let levels = |solver: &mut Solver<f64>| solver.solve(&vec![1.0; ROWS]).unwrap().1.levels;
    let mut kept = solver(old);
    let (before, fresh) = (levels(&mut kept), levels(&mut solver(new.clone())));
    kept.update(new).unwrap();
    assert_ne!(before, fresh);
    assert_eq!(levels(&mut kept), fresh);
}

#[test]
fn an_observer_cancels_and_a_guess_resumes() {
    cancelling(&Backend::Cpu);
}

#[test]
#[ignore = "needs a GPU"]
fn the_library_on_the_gpu() {
    let backend = Backend::Cuda(Cuda::new(Device::open(0).unwrap()).unwrap());
    updates(&backend);
    cancelling(&backend);
}

/// Some parts of the arrays are sent ahead, out of order; the upload must add exactly the rest.
#[test]
#[ignore = "needs a GPU"]
fn parts_that_were_sent_early_are_completed() {
    let (cuda, a) = (
        Cuda::new(Device::open(0).unwrap()).unwrap(),
        diffusion(|i, j| 2.0 + random_unit(i + j, 1)),
    );
    let copy = a.clone();
    let (columns, values): (&[u8], &[u8]) =
        (bytemuck::cast_slice(a.columns()), bytemuck::cast_slice(a.values()));
    for (array, part) in [(values, 8000..16000), (columns, 0..columns.len()), (values, 800..1600)] {
        let start = array.as_ptr().addr();
        cuda.send_early(start..start + array.len(), &array[part]).unwrap();
    }
    solved(&mut solver(a, &Backend::Cuda(cuda), false), &copy);
}

#[test]
fn matrices_come_from_sprs_and_from_slices() {
    let theirs = sprs::CsMatI::<f64, i32>::new_csc(
        (2, 2),
        vec![0, 1, 3],
        vec![0, 0, 1],
        vec![2.0, 1.0, 4.0],
    );
    let ours = Csr::from_slices(2, &[0i64, 2, 3], &[0i32, 1, 1], &[2.0, 1.0, 4.0]).unwrap();
    assert_eq!(Csr::try_from(theirs.view()).unwrap(), ours);
    assert_eq!(Solver::new(ours).unwrap().solve(&[4.0, 8.0]).unwrap().0, [1.0, 2.0]);
    assert!(Csr::from_slices(2, &[0, 1], &[-1], &[1.0]).is_err());
    assert!(Csr::from_slices(2, &[-1, 1], &[0], &[1.0]).is_err());
}
