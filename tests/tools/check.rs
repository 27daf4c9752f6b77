//! `solve --check`.

use sparsum::Complex64;

use crate::support::{Scratch, market};
use crate::systems::{System, array, report};

#[test]
fn the_residual_is_that_of_the_file_however_bad() {
    let system = System::grid(10, false);
    let scratch = system.save();
    // A solution times 1 + e leaves a relative residual of |e|.
    for (error, code) in [(1e-10.into(), 0), (1e-3.into(), 1), (Complex64::I, 1), (1e30.into(), 1)]
    {
        let error: Complex64 = error;
        let x: Vec<_> = system.solution().iter().map(|x| x * (1.0 + error)).collect();
        scratch.write("x.mtx", array(&[&x]));
        let found = report(&scratch, "A.mtx b.mtx --check x.mtx", code);
        assert!((found["residual"].as_f64().unwrap() / error.norm() - 1.0).abs() < 1e-3, "{found}");
        assert_eq!(found["status"], ["passed", "failed"][code as usize]);
    }
}

#[test]
fn a_solution_gets_the_verdict_that_its_solve_gave() {
    let scratch = System::grid(60, false).save();
    let solved = report(&scratch, "A.mtx b.mtx --method iterative --tol 1e-5 -o x.bin", 0);
    let checked = report(&scratch, "A.mtx b.mtx --check x.bin --tol 1e-5 --backend cpu", 0);
    assert!(
        (checked["residual"].as_f64().unwrap() / solved["residual"].as_f64().unwrap() - 1.0).abs()
            < 1e-6
    );
    scratch.fails("solve A.mtx b.mtx --check x.bin", 1, "misses the tolerance 1.0e-8");
}

#[test]
fn arrays_columns_and_hidden_rows_are_judged() {
    let table = |body: &str| market("array real general", &body.replace(',', "\n"));
    let [a, b, right, wrong] =
        ["2 2,1e20,0,0,2", "2 2,0,0,1e20,4", "2 2,0,0,1,2", "2 2,0,0,1,7"].map(table);
    let scratch = Scratch::with(&[("A", &a), ("b", &b), ("right", &right), ("wrong", &wrong)]);
    assert!(scratch.succeeds("solve A b --check right").contains("\nError:      0.000e0\n"));
    scratch.fails(
        "solve A b --check wrong",
        1,
        "column 2: the residual 1.0e-19 meets the tolerance only because",
    );
    scratch.fails("solve A --check right", 2, "right: the solution has 2 columns");
    scratch.fails("solve -n 3 --check right", 2, "right: the solution is 2 by 2");
    for flag in
        ["-o x", "--plot r.svg", "--x0 b", "--method direct", "--backend cuda", "solver.type=cg"]
    {
        scratch.fails(&format!("solve A b --check right {flag}"), 2, "--check");
    }
}
