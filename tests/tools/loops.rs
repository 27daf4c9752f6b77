//! What a time-stepping code asks for: loose tolerances, guesses, and values that change a little at a time.

use std::ops::ControlFlow;

use sparsum::{Backend, Csr, Cuda, Device, Options, Report, Solver, Status};
use sparsum_backend::random_unit;
use sparsum_solve::gallery::poisson;

const SIDE: usize = 36;

/// Diffusion in a closed box with these conductances, plus `extra` on the diagonal.
fn closed(
    side: usize,
    conductance: impl Fn(usize, usize) -> f64,
    extra: impl Fn(usize) -> f64,
) -> Csr<f64> {
    let pattern = poisson(side).unwrap();
    pattern.map(|i, j, _| match i == j {
        true => {
            extra(i)
                + pattern
                    .row(i)
                    .filter(|entry| entry.0 != i)
                    .map(|(j, _)| conductance(i, j))
                    .sum::<f64>()
        }
        false => -conductance(i, j),
    })
}

fn solver(a: &Csr<f64>, backend: &Backend, settings: &[(&str, &str)]) -> Solver<f64> {
    let mut options = Options::default();
    settings.iter().for_each(|(key, value)| options.parameters.set(key, value).unwrap());
    Solver::with_options(a.clone(), backend, options).unwrap()
}

fn product(a: &Csr<f64>, x: &[f64]) -> Vec<f64> {
    (0..a.rows()).map(|i| a.row(i).map(|(j, value)| value * x[j]).sum()).collect()
}

fn distance(x: &[f64], from: &[f64]) -> f64 {
    let squares = x.iter().zip(from).map(|(x, y)| (x - y).powi(2)).sum::<f64>();
    (squares / from.iter().map(|y| y * y).sum::<f64>()).sqrt()
}

/// Solves, and checks the answer against `a` itself.
fn solved(
    solver: &mut Solver<f64>,
    a: &Csr<f64>,
    b: &[f64],
    guess: Option<&[f64]>,
    tolerance: f64,
) -> (Vec<f64>, Report) {
    solver.set_tolerance(tolerance).unwrap();
    let (x, report) = solver.solve_from(b, guess, &mut |_| ControlFlow::Continue(())).unwrap();
    let residual = distance(&product(a, &x), b);
    assert!(
        report.status == Status::Converged && residual < 1.001 * tolerance,
        "{residual} {report:?}"
    );
    (x, report)
}

fn noise(rows: usize, seed: u32) -> Vec<f64> {
    (0..rows).map(|row| random_unit(row, seed)).collect()
}

fn is_smoother_alone(report: &Report) -> bool {
    report.attempts.len() == 1 && !report.method.contains("amg") && report.levels.len() < 2
}

fn a_mass_term_spares_the_hierarchy(backend: &Backend) {
    for wind in [0.0, 0.1, 30.0] {
        let a = closed(SIDE, |i, j| 1.0 + wind * f64::from(j + 1 == i), |_| 0.1 + wind / 4.0);
        let truth = Vec::from_iter((0..a.rows()).map(|row| 1.0 + (row as f64 / 5e3).sin()));
        let b = product(&a, &truth);
        for tolerance in [0.1, 1e-6] {
            let mut solver = solver(&a, backend, &[]);
            let (x, report) = solved(&mut solver, &a, &b, None, tolerance);
            assert!(is_smoother_alone(&report), "{wind}: {report:?}");
            let error = distance(&x, &truth);
            assert!(
                (error / 3.0..300.0 * error).contains(&report.error_estimate),
                "{error}: {report:?}"
            );
        }
    }
}

fn the_tolerance_and_the_residual_decide_without_one(backend: &Backend) {
    let a = poisson(SIDE).unwrap();
    let (rough, smooth) = (noise(a.rows(), 1), vec![1.0; a.rows()]);
    let fresh = |b: &[f64], guess, tolerance| {
        solved(&mut solver(&a, backend, &[]), &a, b, guess, tolerance)
    };
    assert!(is_smoother_alone(&fresh(&rough, None, 0.1).1));
    let (near, report) = fresh(&smooth, None, 1e-8);
    for report in [report, fresh(&rough, None, 1e-8).1, fresh(&smooth, None, 0.1).1] {
        assert!(report.attempts.len() == 1 && report.method.contains("amg"), "{report:?}");
    }
    let guess = Vec::from_iter(near.iter().zip(&rough).map(|(x, noise)| x + 1e-3 * noise));
    assert!(is_smoother_alone(&fresh(&smooth, Some(&guess), 1e-3).1));

    // A smoother that no longer serves is soon given up, and for good.
    let mut solver = solver(&a, backend, &[]);
    assert!(is_smoother_alone(&solved(&mut solver, &a, &rough, None, 0.1).1));
    let report = solved(&mut solver, &a, &smooth, None, 1e-8).1;
    assert!(report.attempts.len() == 2 && report.attempts[0].iterations < 12, "{report:?}");
    solver.update(a.map(|_, _, value| 2.0 * value)).unwrap();
    assert!(solver.solve(&rough).unwrap().1.method.contains("amg"));
}

fn coarse_levels_stay_while_they_serve(backend: &Backend) {
    let matrix = |swing: f64| {
        closed(
            SIDE,
            |i, j| 1.0 + swing * ((i + j) as f64 / 9e3).sin(),
            |row| f64::from(row < SIDE * SIDE),
        )
    };
    let (mut solver, mut seed) = (solver(&matrix(0.0), backend, &[]), 0);
    let mut step = |a: Csr<f64>| {
        seed += 1;
        if seed > 1 {
            solver.update(a.clone()).unwrap();
        }
        solved(&mut solver, &a, &noise(a.rows(), seed), None, 1e-8).1
    };
    let first = step(matrix(0.0));
    for swing in [0.0, 0.02, 0.05] {
        let report = step(matrix(swing));
        assert!(
            report.reason.contains("the coarse levels")
                && report.iterations <= first.iterations + 2,
            "{report:?}"
        );
    }
    assert!(!step(matrix(0.8)).reason.contains("earlier values"));
    assert!(step(matrix(0.79)).reason.contains("the coarse levels"));
    assert!(step(matrix(0.0)).reason.contains("the interpolations"));

    // A mass term changes no row by much, and the smooth modes entirely. Only the iterations tell.
    let heavier = matrix(0.0).map(|i, j, value| value + 0.2 * f64::from(i == j));
    let reports = Vec::from_iter((0..6).map(|_| step(heavier.clone())));
    assert!(
        reports[0].reason.contains("the coarse levels")
            && reports[0].iterations > first.iterations + 4,
        "{reports:?}"
    );
    // A solver that has started afresh finds that this matrix needs no hierarchy, and takes more but cheaper iterations.
    let b = noise(heavier.rows(), 0);
    let fresh = solved(&mut self::solver(&heavier, backend, &[]), &heavier, &b, None, 1e-8).1;
    let model = if is_smoother_alone(&reports[5]) { fresh } else { first };
    assert!(reports[5].iterations <= model.iterations + 2, "{model:?} and then {reports:?}");
}

/// Whatever a solver has learnt, its answers hold.
fn any_sequence_is_solved(backend: &Backend) {
    for seed in 0..3 {
        let pick = |step: usize, salt: u32, choices: &[f64]| {
            choices
                [((random_unit(step, 9 * seed + salt) + 1.0) / 2.0 * choices.len() as f64) as usize]
        };
        let (mut solver, mut x, mut front) = (None, None::<Vec<f64>>, 0.0);
        for step in 0..10 {
            front += pick(step, 1, &[0.0, 0.02, 1.0]);
            let (mass, wind) =
                (pick(step / 3, 2, &[1e-4, 0.1, 10.0]), pick(step / 4, 3, &[0.0, 0.0, 5.0]));
            let phase = |i: usize, j: usize| 1e2f64.powf(((i + j) as f64 / 4e3 + front).sin());
            let a = closed(28, |i, j| phase(i, j) + wind * f64::from(j + 1 == i), |_| mass);
            let solver = solver.get_or_insert_with(|| self::solver(&a, backend, &[]));
            solver.update(a.clone()).unwrap();
            let b = noise(a.rows(), step as u32 / 2);
            x = Some(solved(solver, &a, &b, x.as_deref(), pick(step, 4, &[0.1, 1e-3, 1e-7])).0);
        }
    }
}

fn a_pinned_pressure_costs_single_precision_no_iterations(backend: &Backend) {
    // No single holds this conductance, and every row would be rounded the same way.
    let (side, conductance) = (90, 1.639e-8);
    let a = closed(side, |_, _| conductance, |row| 3.0 * conductance * f64::from(row == 0));
    let wave =
        |row: usize| (std::f64::consts::PI * ((row % side) as f64 + 0.5) / side as f64).cos();
    let b = Vec::from_iter(
        (0..a.rows()).map(|row| wave(row) * (4.0 * (row / side % side) as f64 / side as f64).exp()),
    );
    let [mixed, double] = ["mixed", "double"].map(|precision| {
        solved(&mut solver(&a, backend, &[("solver.precision", precision)]), &a, &b, None, 1e-6)
            .1
            .iterations
    });
    assert!(mixed <= double + 2, "{mixed} against {double}");
}

#[test]
fn a_start_from_rest_leaves_no_mark_on_the_flow() {
    let matrix =
        |wind: f64| closed(SIDE, |i, j| 1.0 + wind * f64::from(j + 1 == i), |_| 3.0 + wind / 2.0);
    let (rest, flow) = (matrix(0.0), matrix(300.0));
    let b = noise(rest.rows(), 1);
    let fresh = solved(&mut solver(&flow, &Backend::Cpu, &[]), &flow, &b, None, 0.01).1;
    let mut kept = solver(&rest, &Backend::Cpu, &[]);
    let symmetric = solved(&mut kept, &rest, &b, None, 0.01).1;
    assert!(is_smoother_alone(&symmetric) && symmetric.method != fresh.method, "{symmetric:?}");
    for step in 0..4 {
        kept.update(flow.clone()).unwrap();
        let report = solved(&mut kept, &flow, &b, None, 0.01).1;
        assert_eq!(report.method, fresh.method);
        // Guesses would make that none, and cost more than they save in so short a solve.
        assert!(step == 0 || report.iterations == fresh.iterations, "{fresh:?}, then {report:?}");
    }
}

macro_rules! on_both_backends {
    ($($check:ident)*) => {
        mod cpu {
            $(#[test]
            fn $check() {
                super::$check(&super::Backend::Cpu);
            })*
        }
        mod gpu {
            $(#[test]
            #[ignore = "needs a GPU"]
            fn $check() {
                super::$check(&super::on_card(None));
            })*
        }
    };
}

on_both_backends!(
    a_mass_term_spares_the_hierarchy the_tolerance_and_the_residual_decide_without_one
    coarse_levels_stay_while_they_serve any_sequence_is_solved a_pinned_pressure_costs_single_precision_no_iterations
);

fn on_card(budget: Option<u64>) -> Backend {
    Backend::Cuda(Cuda::with_budget(Device::open(0).unwrap(), budget).unwrap())
}

#[test]
#[ignore = "needs a GPU"]
fn twelve_gigabytes_hold_multigrid_for_a_cube_of_330() {
    let a = poisson(330).unwrap();
    let report =
        solver(&a, &on_card(Some(12_000_000_000)), &[]).solve(&vec![1.0; a.rows()]).unwrap().1;
    assert!(
        report.status == Status::Converged && report.attempts.len() == 1 && report.iterations < 30,
        "{report:?}"
    );
}

/// Only a large matrix with irregular rows gets whole multiprocessors for its blocks.
#[test]
#[ignore = "needs a GPU"]
fn long_scattered_rows_are_multiplied_right() {
    const ROWS: usize = 700_001;
    let row = |i: usize| {
        let others = (1..14).map(move |k| {
            ((i + 2000 * k + (999.0 * (1.0 + random_unit(i, k as u32))) as usize) % ROWS, -1.0)
        });
        others.chain([(i, 15.0)]).collect::<std::collections::BTreeMap<_, _>>()
    };
    let a = Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap();
    solved(&mut solver(&a, &on_card(None), &[]), &a, &noise(ROWS, 1), None, 1e-10);
}
