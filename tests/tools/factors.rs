//! What the tool and the library offer on top of a factorisation: transposes, many columns, inertia and determinant.

use sparsum::{Complex64, Csr, Error, Operation, Solver, Status};

use crate::support::{SMALL, Scratch, market};
use crate::systems::{System, array, distance, report, values};

/// A complex matrix that equals none of its transposes; and those, with the flag for each.
pub fn with_transposes() -> (System, [(&'static str, System); 2]) {
    let turn = |i: usize, j: usize, value: Complex64| {
        value * if j + 1 == i { Complex64::new(0.3, 0.2) } else { 1.0.into() }
    };
    let grid = || System::grid(30, false).map(|i, j, value| (i, j, turn(i, j, value)));
    let transposes = [
        ("--transpose", grid().map(|i, j, value| (j, i, value))),
        ("--adjoint", grid().map(|i, j, value| (j, i, value.conj()))),
    ];
    (grid(), transposes)
}

#[test]
fn transposes_are_solved_and_checked() {
    let (system, transposes) = with_transposes();
    let (scratch, x) = (system.save(), system.solution());
    for (flag, transposed) in transposes {
        scratch.write("c.mtx", array(&[&transposed.apply(&x)]));
        for method in ["direct", "iterative"] {
            report(&scratch, &format!("A.mtx c.mtx -o x.mtx {flag} --method {method}"), 0);
            assert!(distance(&values(&scratch, "x.mtx"), &x) < 1e-6, "{flag}, {method}");
        }
        scratch.succeeds(&format!("solve A.mtx c.mtx --check x.mtx {flag}"));
        scratch.fails("solve A.mtx c.mtx --check x.mtx", 1, "misses the tolerance");
    }
    scratch.write("full.mtx", market("array real general", "2 2\n1\n0\n3\n2\n"));
    report(&scratch, "full.mtx --transpose -o x.mtx", 0);
    assert!(distance(&values(&scratch, "x.mtx"), &[1.0.into(), (-1.0).into()]) < 1e-12);
}

#[test]
fn each_of_many_columns_has_its_solution_and_its_history() {
    let system = System::grid(20, false);
    let (scratch, x) = (system.save(), system.solution());
    // Zero and extreme columns leave the block, and are solved alone.
    let size = |k: usize| [1.0, 0.0, 1e-200, 3.0, 1e200][k % 5];
    let solutions: Vec<Vec<Complex64>> = (0..37)
        .map(|k| x.iter().cycle().skip(k).take(x.len()).map(|x| x * size(k)).collect())
        .collect();
    let columns: Vec<_> = solutions.iter().map(|x| system.apply(x)).collect();
    scratch.write("many.mtx", array(&Vec::from_iter(columns.iter().map(Vec::as_slice))));
    let found = report(&scratch, "A.mtx many.mtx --method direct -o x.mtx --history h.csv", 0);
    let (written, history) = (values(&scratch, "x.mtx"), scratch.text("h.csv"));
    for (k, expected) in solutions.iter().enumerate() {
        assert_eq!(found["columns"][k]["iterations"], usize::from(size(k) > 0.0));
        let own = written.iter().skip(k).step_by(37);
        assert!(
            own.zip(expected).all(|(x, expected)| (x - expected).norm() <= 1e-9 * size(k)),
            "column {k}"
        );
    }
    let listed = history
        .lines()
        .skip(1)
        .map(|line| line.split(',').nth(3).unwrap().parse::<usize>().unwrap());
    assert!(listed.eq((1..=37).filter(|column: &usize| size(column - 1) > 0.0)), "{history}");
}

#[test]
fn the_report_has_the_inertia_and_the_determinant_of_double_factors() {
    let indefinite = market("coordinate real symmetric", "3 3 3\n1 1 2\n3 2 5\n3 3 1\n");
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("S.mtx", &indefinite)]);
    for (file, determinant) in [("A.mtx", 603.725), ("S.mtx", -50.0)] {
        let found = &report(&scratch, &format!("{file} --method direct"), 0)["determinant"];
        let found =
            found["sign"][0].as_f64().unwrap() * found["log_modulus"].as_f64().unwrap().exp();
        assert!((found - determinant).abs() < 1e-9, "{found}");
    }
    assert!(
        scratch.succeeds("solve S.mtx --method direct").contains("2 positive, 1 negative, 0 zero")
    );
    assert!(report(&scratch, "A.mtx --method direct", 0)["inertia"].is_null());
    assert!(report(&scratch, "S.mtx precond.factors=single", 0)["determinant"].is_null());
}

#[test]
fn the_library_solves_with_transposes_and_refuses_uneven_columns() {
    let i = Complex64::I;
    let a = Csr::from_rows(2, [vec![(0, 2.0 * i), (1, i)], vec![(1, 4.0.into())]]).unwrap();
    let (mut solver, b) = (Solver::new(a).unwrap(), [2.0 * i, 4.0 + i]);
    let (x, report) = solver.solve_transpose(&b).unwrap();
    assert!(report.status == Status::Converged && distance(&x, &[1.0.into(); 2]) < 1e-12);
    assert!(distance(&solver.solve_adjoint(&b).unwrap().0, &[(-1.0).into(), 1.0.into()]) < 1e-12);
    assert_eq!(solver.solve_many(&[], Operation::Plain).unwrap().len(), 0);
    assert!(matches!(solver.solve_many(&[&b, &b[..1]], Operation::Plain), Err(Error::Input(_))));
}
