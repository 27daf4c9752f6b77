//! Every verdict on seeded, wildly scaled systems, judged in exact arithmetic.

use sparsum::{
    Backend, Context, Csr, Dense, DenseOptions, DenseSolver, Family, Options, Report, Solver,
    Status,
};
use sparsum_backend::{priority, random_unit};

const TOLERANCE: f64 = 1e-8;
/// What norms in double precision leave open.
const LEEWAY: f64 = 1.0 + 1e-6;

/// A sum with no rounding until the end: the terms become parts that do not overlap (Shewchuk, 1997).
fn exact_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let mut parts: Vec<f64> = Vec::new();
    for mut carry in terms {
        for part in &mut parts {
            let (large, small) =
                if carry.abs() < part.abs() { (*part, carry) } else { (carry, *part) };
            carry = large + small;
            *part = small - (carry - large);
        }
        parts.push(carry);
    }
    parts.iter().sum()
}

/// The exact relative residual, and the same with every row scaled to a largest entry of one.
fn residuals(a: &Csr<f64>, b: &[f64], x: &[f64]) -> [f64; 2] {
    let of_row = |i: usize| {
        let products = a.row(i).flat_map(|(j, value)| {
            let rounded = value * x[j];
            [-rounded, -value.mul_add(x[j], -rounded)]
        });
        exact_sum(products.chain([b[i]]))
    };
    let largest = |i| a.row(i).map(|entry| entry.1.abs()).fold(0.0, f64::max);
    let ratio = |scale: &dyn Fn(usize) -> f64| {
        let norm = |value: &dyn Fn(usize) -> f64| {
            (0..b.len()).map(|i| value(i) / scale(i)).fold(0.0, f64::hypot)
        };
        norm(&of_row) / norm(&|i| b[i])
    };
    [ratio(&|_| 1.0), ratio(&largest)]
}

/// A chain of springs or a full matrix, in random units. Some are singular.
fn system(seed: u32) -> (Csr<f64>, Vec<f64>) {
    let pick = |choice: u32, count: u32| priority(16 * seed + choice) % count;
    let (rows, kind) = (2 + pick(0, 11) as usize, pick(1, 4));
    let random = |stream: u32, index| random_unit(index, 8 * seed + stream);
    let unit =
        |stream, index| 10f64.powf(f64::from(4 * pick(2 + stream, 4)) * random(stream, index));
    let spring = |i: usize| if kind == 1 && i.is_multiple_of(rows) { 0.0 } else { unit(2, i) };
    let entry = |i: usize, j: usize| match (kind, i.abs_diff(j)) {
        (0, _) => random(3, i * rows + j),
        (_, 0) => spring(i) + spring(i + 1),
        (_, 1) => -spring(i.max(j)),
        _ => 0.0,
    };
    let scaled = |i, j| (j, unit(0, i) * entry(i, j) * unit(u32::from(kind != 2), j));
    let row = |i| (0..rows).map(move |j| scaled(i, j)).filter(|entry| entry.1 != 0.0);
    let b = (0..rows).map(|i| if pick(6, 2) == 0 { f64::from(i == 0) } else { random(4, i) });
    (Csr::from_rows(rows, (0..rows).map(row)).unwrap(), b.collect())
}

type Solve<'a> = dyn Fn(&Csr<f64>, &[f64], f64) -> (Vec<f64>, Report) + 'a;

fn judge_verdicts(solve: &Solve<'_>) {
    let (mut passes, mut advised) = (0, 0);
    for seed in 0..400 {
        let (a, b) = system(seed);
        let (x, report) = solve(&a, &b, TOLERANCE);
        let [plain, even] = residuals(&a, &b, &x);
        if report.status == Status::Converged {
            let is_right = plain.max(even / 100.0) <= LEEWAY * TOLERANCE;
            assert!(is_right, "seed {seed}: {plain:e} and {even:e}, but {report:?}");
            passes += 1;
        } else if let Some((_, tolerance)) = report.advice.split_once("a tolerance above ") {
            let (_, again) = solve(&a, &b, tolerance.parse().unwrap());
            assert_eq!(again.status, Status::Converged, "seed {seed}: {report:?}, then {again:?}");
            advised += 1;
        }
    }
    assert!((100..380).contains(&passes) && advised > 0, "{passes} passed, {advised} advised");
}

fn options(family: Family, tolerance: f64) -> Options<f64> {
    let mut options = Options::default();
    options.family = family;
    options.parameters.set("solver.tol", tolerance).unwrap();
    options
}

#[test]
fn what_a_sparse_solve_passes_is_right_and_its_advice_works() {
    for family in [Family::Auto, Family::Iterative] {
        judge_verdicts(&|a, b, tolerance| {
            let solver = Solver::with_options(a.clone(), &Backend::Cpu, options(family, tolerance));
            solver.unwrap().solve(b).unwrap()
        });
    }
}

#[test]
fn what_a_dense_solve_passes_is_right_and_its_advice_works() {
    judge_verdicts(&|a, b, tolerance| {
        let (a, mut options) = (
            Dense::from_fn(a.rows(), a.cols(), |i, j| a.get(i, j).unwrap_or(0.0)),
            DenseOptions::default(),
        );
        options.parameters.set("solver.tol", tolerance).unwrap();
        DenseSolver::in_context(&a, &Context::default(), &options).unwrap().solve(b).unwrap()
    });
}

#[test]
fn a_check_passes_only_what_is_right() {
    let mut passes = 0;
    for seed in 0..400 {
        let (a, b) = system(seed);
        let solver = |tolerance| {
            Solver::with_options(a.clone(), &Backend::Cpu, options(Family::Auto, tolerance))
                .unwrap()
        };
        // Refinement in vain leaves an x whose computed residual is small by accident.
        let (x, _) = solver(0.0).solve(&b).unwrap();
        let [plain, even] = residuals(&a, &b, &x);
        if solver(TOLERANCE).check(&b, &x).unwrap().shortfall.is_none() {
            assert!(
                plain.max(even / 100.0) <= LEEWAY * TOLERANCE,
                "seed {seed}: {plain:e}, {even:e}"
            );
            passes += 1;
        }
    }
    assert!((100..380).contains(&passes), "{passes} passed");
}
