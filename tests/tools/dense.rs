//! `solve` on array files. Each case runs on the CPU, and in both precisions on a GPU.

use std::cmp::Ordering;

use sparsum::Complex64;
use sparsum_backend::random_unit;

use crate::support::{SMALL, Scratch};
use crate::systems::{array, distance, report, values};

type Columns = Vec<Vec<Complex64>>;

fn matrix(rows: usize, cols: usize, entry: impl Fn(usize, usize) -> Complex64) -> Columns {
    (0..cols).map(|j| (0..rows).map(|i| entry(i, j)).collect()).collect()
}

fn random(rows: usize, cols: usize, is_complex: bool) -> Columns {
    let part = |i, j, seed| random_unit(i * cols + j, seed);
    matrix(rows, cols, |i, j| Complex64::new(part(i, j, 1), part(i, j, 2) * f64::from(is_complex)))
}

fn text(columns: &Columns) -> String {
    array(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

/// `A.mtx`, and `b.mtx` for the solutions `x`.
fn system(a: &Columns, x: &Columns) -> Scratch {
    let b = matrix(a.len(), x.len(), |i, j| a.iter().zip(&x[j]).map(|(a, x)| a[i] * x).sum());
    Scratch::with(&[("A.mtx", &text(a)), ("b.mtx", &text(&b))])
}

fn small(values: &str) -> Scratch {
    let side = values.split(' ').count().isqrt();
    let body = values.replace(' ', "\n");
    Scratch::with(&[(
        "A.mtx",
        &format!("%%MatrixMarket matrix array real general\n{side} {side}\n{body}\n"),
    )])
}

fn finds_known_solutions(how: &str) {
    for (n, is_complex) in [(1, false), (2, true), (33, true), (257, false), (601, true)] {
        let x = random(n, 2, is_complex);
        let scratch = system(&random(n, n, is_complex), &x);
        let found = report(&scratch, &format!("{how} A.mtx b.mtx -o x.mtx --repeat 2"), 0);
        let by_rows: Vec<_> = (0..n).flat_map(|i| [x[0][i], x[1][i]]).collect();
        assert!(distance(&values(&scratch, "x.mtx"), &by_rows) < 1e-9, "{n}");
        let method = if how.contains("mixed") { "dense lu, mixed precision" } else { "dense lu" };
        assert_eq!(found["method"], method);
        assert!(found["gflops"].as_f64().unwrap() > 0.0 && found["singular_pivot"].is_null());
        assert_eq!(report(&scratch, &format!("{how} A.mtx b.mtx --x0 x.mtx"), 0)["iterations"], 0);
    }
}

fn solves_more_columns_than_one_batch(how: &str) {
    let mut x = random(12, 520, false);
    x[1].fill(Complex64::ZERO);
    let scratch = system(&random(12, 12, false), &x);
    report(&scratch, &format!("{how} A.mtx b.mtx -o x.mtx"), 0);
    let by_rows: Vec<_> = (0..12).flat_map(|i| x.iter().map(move |x| x[i])).collect();
    assert!(distance(&values(&scratch, "x.mtx"), &by_rows) < 1e-10);
}

fn solves_rows_in_any_units(how: &str) {
    let (plain, x) = (random(40, 40, false), random(40, 1, false));
    let scratch = system(&matrix(40, 40, |i, j| plain[j][i] * 1e10f64.powi(i as i32 - 20)), &x);
    report(&scratch, &format!("{how} A.mtx b.mtx -o x.mtx"), 0);
    assert!(distance(&values(&scratch, "x.mtx"), &x[0]) < 1e-10);
    // This guess satisfies the largest row alone.
    let mut guess = x.clone();
    guess[0][0] += plain[1][39];
    guess[0][1] -= plain[0][39];
    scratch.write("guess.mtx", text(&guess));
    report(&scratch, &format!("{how} A.mtx b.mtx --x0 guess.mtx -o x.mtx"), 0);
    assert!(distance(&values(&scratch, "x.mtx"), &x[0]) < 1e-10);
}

fn explains_each_miss(how: &str) {
    let solve = format!("solve {how} A.mtx");
    small("1 2 4 2 4 8 1 0 3").fails(&solve, 1, "singular matrix: pivot 2 is zero");
    small("1 2 nan 4").fails(&solve, 2, "NaN in row 1, column 2");
    small("1 0 2 0").fails(&solve, 2, "row 2 of the matrix is empty");
    // In double precision, 3 times the nearest double to a third is exactly one.
    small("3").fails(&format!("{solve} --tol 1e-20"), 1, "the residual 5.6e-17 misses");
    let mut a = random(50, 50, true);
    let scratch = system(&a, &random(50, 1, true));
    assert_eq!(
        report(&scratch, &format!("{how} A.mtx --tol 1e-20"), 1)["status"],
        "precision_limit"
    );
    let cut_short = report(&scratch, &format!("{how} A.mtx --tol 1e-20 --max-iter 1"), 1);
    assert!(cut_short["status"] == "out_of_iterations" && cut_short["iterations"] == 1);
    a[30] = (0..50).map(|i| a[3][i] * 0.3 + a[7][i]).collect();
    let scratch = system(&a, &random(50, 1, true));
    let missed = report(&scratch, &format!("{how} A.mtx"), 1);
    assert!(missed["status"] == "singular" && missed["singular_pivot"] == 31, "{missed}");
    // Every pivot is one, so it is regular, but its solution is too huge to leave a small residual.
    let steep = matrix(80, 80, |i, j| match i.cmp(&j) {
        Ordering::Less => (-0.9 - 0.1 * random_unit(i * 80 + j, 1)).into(),
        Ordering::Equal => 1.0.into(),
        Ordering::Greater => 0.0.into(),
    });
    system(&steep, &random(80, 1, false)).fails(&solve, 1, "the limit of double precision");
}

fn every_case(how: &str) {
    finds_known_solutions(how);
    solves_more_columns_than_one_batch(how);
    solves_rows_in_any_units(how);
    explains_each_miss(how);
}

#[test]
fn on_the_cpu() {
    every_case("--backend cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_in_double_precision() {
    every_case("--backend cuda dense.precision=double");
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu_in_mixed_precision() {
    every_case("dense.precision=mixed");
}

#[test]
#[ignore = "needs a GPU"]
fn mixed_precision_gives_way_to_double() {
    // Single precision rounds every entry to one.
    let (noise, x) = (random(300, 300, false), random(300, 1, false));
    let scratch = system(&matrix(300, 300, |i, j| 1.0 + 1e-9 * noise[j][i]), &x);
    let found = report(&scratch, "A.mtx b.mtx dense.precision=mixed", 0);
    assert_eq!(found["attempts"][0]["method"], "dense lu, mixed precision");
    assert_eq!(found["method"], "dense lu");
}

#[test]
fn the_report_repeats_the_run_at_any_thread_count() {
    let scratch = system(&random(300, 300, false), &random(300, 1, false));
    let found = report(&scratch, "A.mtx b.mtx -o x.mtx --tol 1e-11 --threads 1", 0);
    scratch.write("p.json", found["parameters"].to_string());
    let again = report(&scratch, "A.mtx b.mtx -o y.mtx -P p.json --threads 3", 0);
    assert!(
        again["parameters"] == found["parameters"] && again["parameters"]["solver"]["tol"] == 1e-11
    );
    assert_eq!(scratch.text("x.mtx"), scratch.text("y.mtx"));
    assert!(scratch.succeeds("solve A.mtx").contains("GFLOP/s\nIterations: 1\nError: "));
}

#[test]
fn the_report_has_every_field_of_a_sparse_one() {
    let scratch = small("4 1 1 3");
    let [dense, sparse] =
        ["", "--method iterative"].map(|how| report(&scratch, &format!("A.mtx {how}"), 0));
    assert!(sparse.as_object().unwrap().keys().all(|key| dense.get(key).is_some()), "{dense}");
}

#[test]
fn a_solved_singular_system_is_not_passed_in_silence() {
    let mut a = random(20, 20, false);
    a[19] = (0..20).map(|i| a[3][i] * 0.3 + a[7][i]).collect();
    system(&a, &random(20, 1, false)).fails("solve A.mtx b.mtx", 0, "pivot 20 is");
}

#[test]
fn a_named_method_goes_the_sparse_way_and_no_parameter_is_ignored() {
    let scratch = small("4 1 1 3");
    for named in ["--method iterative", "solver.type=gmres"] {
        assert!(report(&scratch, &format!("A.mtx {named}"), 0)["gflops"].is_null());
    }
    assert!(report(&scratch, "A.mtx --max-iter 1e3 solver.verbose=false", 0)["gflops"].is_f64());
    scratch.write("sparse.mtx", SMALL);
    scratch.fails("solve sparse.mtx dense.precision=double", 2, "only for dense LU");
    scratch.fails("solve A.mtx dense.precision=mixed --backend cpu", 2, "cannot go with");
    scratch.fails("CUDA_VISIBLE_DEVICES= solve A.mtx dense.precision=mixed", 3, "needs a GPU");
    scratch.fails("solve A.mtx dense.precision=half", 2, "double or mixed");
    scratch.fails("solve A.mtx --tol 2", 2, "from 0 to 1");
}
