//! The automatic choice finds the right answer, or says truthfully why there is none.

use sparsum::{Complex64, Context, Family, Matrix, Options, ReadOptions, Solver, Status};

use crate::systems::{System, array, distance, report, values};

const SIDE: usize = 48;

/// Solves with and without a factorisation, and returns the latter's report.
#[track_caller]
fn solved(system: &System, reason: &str) -> serde_json::Value {
    let scratch = system.save();
    let [_, iterative] = ["auto", "iterative"].map(|family| {
        let report = report(&scratch, &format!("A.mtx b.mtx -o x.mtx --method {family}"), 0);
        let error = distance(&values(&scratch, "x.mtx"), &system.solution());
        assert!(
            error < 1e-3 && report["reason"].as_str().unwrap().contains(reason),
            "{error}: {report}"
        );
        report
    });
    iterative
}

#[track_caller]
fn assert_method(report: &serde_json::Value, start: &str, most_iterations: u64) {
    assert!(report["method"].as_str().unwrap().starts_with(start), "{report}");
    assert!(report["iterations"].as_u64().unwrap() <= most_iterations, "{report}");
}

fn grid() -> System {
    System::grid(SIDE, false)
}

#[test]
fn sign_and_scale_do_not_matter() {
    for factor in [-1.0, 1e-150, 1e150] {
        let reason = if factor < 0.0 { "negative diagonal" } else { "positive diagonal" };
        assert_method(
            &solved(&grid().map(|i, j, value| (i, j, value * factor)), reason),
            "cg + amg",
            25,
        );
    }
}

#[test]
fn huge_rows_hide_nothing() {
    let mut penalty = System::grid(SIDE, true);
    (0..SIDE).for_each(|row| penalty.add(row, row, 1e30));
    assert_method(&solved(&penalty, "48 identity or penalty rows"), "cg + amg", 30);
    let units = grid().map(|i, j, value| (i, j, value * 10f64.powi((i * i % 13) as i32 - 6)));
    solved(&units, "rows differ in scale");
    // The large rows are solved at once, which alone would meet the tolerance.
    let hidden = report(&penalty.save(), "A.mtx b.mtx precond.class=amg --max-iter 1", 1);
    assert!(
        hidden["residual"].as_f64().unwrap() < 1e-8
            && hidden["advice"].as_str().unwrap().contains("large rows hide")
    );
}

#[test]
fn identity_rows_keep_a_matrix_symmetric() {
    let mut system = grid().map(|i, j, value| (i, j, -value));
    system.entries.retain(|entry| entry.0 >= SIDE);
    (0..SIDE).for_each(|row| system.add(row, row, 1.0));
    assert_method(&solved(&system, "symmetric, negative diagonal"), "cg + amg", 25);
}

#[test]
fn shuffled_rows_are_matched() {
    let shuffled = grid().map(|i, j, value| ((7 * i + 3) % (SIDE * SIDE), j, value));
    assert!(
        solved(&shuffled, "zeros on the diagonal")["method"].as_str().unwrap().ends_with("matched")
    );
}

#[test]
fn shuffled_rows_are_matched_beside_empty_ones() {
    let rows = 150 * 150 + 3;
    let mut system = System::grid(150, false).map(|i, j, value| (i * 7919 % rows, j, value));
    system.rows = rows;
    // Without the matching, the factors are nearly dense.
    let mut options = Options::default();
    options.family = Family::Direct;
    let scratch = system.save();
    let read = sparsum::read(&scratch.path("A.mtx"), &ReadOptions::default());
    let Matrix::Sparse(a) = read.unwrap().matrix else { panic!("a real matrix") };
    let context = Context::default().with_memory_budget(100 << 20);
    let b = Vec::from_iter(system.apply(&system.solution()).iter().map(|value| value.re));
    let (_, report) = Solver::in_context(a, &context, options).unwrap().solve(&b).unwrap();
    assert_eq!((report.status, report.iterations), (Status::Converged, 1));
}

#[test]
fn a_flow_gets_classical_coarsening() {
    let mut system = grid();
    for row in SIDE..SIDE * SIDE {
        system.add(row, row, 100.0);
        system.add(row, row - SIDE, -100.0);
    }
    assert_method(&solved(&system, "strongly unsymmetric"), "bicgstab + amg(pmis", 15);
}

#[test]
fn complex_symmetry_is_told_from_hermitian() {
    let shifted = grid()
        .map(|i, j, value| (i, j, if i == j { value + Complex64::new(-0.1, 0.1) } else { value }));
    solved(&shifted, "complex symmetric");
    let twisted = grid().map(|i, j, value| {
        (i, j, value * Complex64::cis(0.01 * (i as f64 - j as f64).clamp(-1.0, 1.0)))
    });
    assert_method(&solved(&twisted, "Hermitian"), "cg + amg", 40);
}

#[test]
fn a_saddle_point_is_found_wherever_its_constraints_stand() {
    let mut last = grid();
    for k in 0..SIDE * SIDE / 4 {
        for (column, value) in [(4 * k, 1.0), (4 * k + 1, -1.0)] {
            last.add(SIDE * SIDE + k, column, value);
            last.add(column, SIDE * SIDE + k, value);
        }
    }
    let rows = last.rows;
    let shuffled = last.clone().map(|i, j, value| (7 * i % rows, 7 * j % rows, value));
    let mut stored = last.clone();
    (SIDE * SIDE..rows).for_each(|row| stored.add(row, row, 0.0));
    let mut negated =
        last.clone().map(|i, j, value| (i, j, if i < SIDE * SIDE { value } else { -value }));
    (SIDE * SIDE..rows).for_each(|row| negated.add(row, row, 1e-3));
    let imaginary = last.clone().map(|i, j, value| {
        (i, j, if i.max(j) < SIDE * SIDE { value * Complex64::I } else { value })
    });
    for system in [last, shuffled, stored, negated, imaginary] {
        assert_method(
            &solved(&system, "saddle point with 576 constraint rows"),
            "gmres + schur",
            150,
        );
    }
}

#[test]
fn floating_parts_are_projected_and_an_incompatible_source_is_named() {
    let (mut system, half) = (System::grid(SIDE, true), SIDE * SIDE);
    System::grid(SIDE, true)
        .entries
        .into_iter()
        .for_each(|(i, j, value)| system.add(half + i, half + j, 3.0 * value));
    let scratch = system.save();
    let centre = |part: &[Complex64]| {
        part.iter().map(|x| x - part.iter().sum::<Complex64>() / half as f64).collect::<Vec<_>>()
    };
    let shortest: Vec<Complex64> = system.solution().chunks(half).flat_map(centre).collect();
    // This sums to zero over the whole, but over neither part.
    let tilted: Vec<Complex64> = system
        .apply(&shortest)
        .iter()
        .enumerate()
        .map(|(i, b)| b + if i < half { 0.01 } else { -0.01 })
        .collect();
    scratch.write("tilted.mtx", array(&[&tilted]));
    for family in ["auto", "iterative"] {
        for (rhs, code, status) in [("b.mtx", 0, "converged"), ("tilted.mtx", 1, "incompatible")] {
            let report = report(&scratch, &format!("A.mtx {rhs} -o x.mtx --method {family}"), code);
            assert!(
                report["status"] == status
                    && report["reason"].as_str().unwrap().contains("2 parts"),
                "{report}"
            );
            assert!(distance(&values(&scratch, "x.mtx"), &shortest) < 1e-4);
        }
    }
}

#[test]
fn a_singular_matrix_is_named() {
    let mut twins = grid();
    twins.entries.retain(|entry| entry.0 != 5);
    grid()
        .entries
        .into_iter()
        .filter(|entry| entry.0 == 900)
        .for_each(|(_, j, value)| twins.add(5, j, value));
    let scratch = twins.save();
    scratch
        .write("source.txt", (0..twins.rows).map(|i| format!("{}\n", i % 7)).collect::<String>());
    assert_eq!(report(&scratch, "A.mtx source.txt", 1)["status"], "singular");
}

#[test]
fn a_residual_that_only_rounds_to_zero_is_not_believed() {
    let mut nine = System { rows: 0, entries: Vec::new() };
    (0..9).for_each(|k| nine.add(k / 3, k % 3, 1.0 + k as f64));
    let scratch = nine.save();
    scratch.write("first.txt", "1\n0\n0\n");
    assert_eq!(report(&scratch, "A.mtx first.txt", 1)["status"], "singular");
    report(&scratch, "A.mtx first.txt --method iterative", 1);
}

#[test]
fn unknowns_in_mixed_units_hide_nothing() {
    let unit = |i: usize| if i < SIDE * SIDE / 2 { 1.0 } else { 1e16 };
    let system = grid().map(|i, j, value| (i, j, value * unit(i) * unit(j)));
    let scratch = system.save();
    let x: Vec<Complex64> =
        system.solution().iter().enumerate().map(|(i, x)| x / unit(i)).collect();
    scratch.write("b.mtx", array(&[&system.apply(&x)]));
    report(&scratch, "A.mtx b.mtx -o x.mtx --method iterative", 0);
    let found: Vec<Complex64> =
        values(&scratch, "x.mtx").iter().enumerate().map(|(i, x)| x * unit(i)).collect();
    assert!(distance(&found, &system.solution()) < 1e-3);
}

#[test]
fn a_floating_part_beside_an_anchored_one_gets_the_least_squares_solution() {
    let (mut system, half) = (System::grid(SIDE, true), SIDE * SIDE);
    grid().entries.into_iter().for_each(|(i, j, value)| system.add(half + i, half + j, value));
    let scratch = system.save();
    for method in ["", "--method iterative", "solver.type=cg"] {
        let missed = report(&scratch, &format!("A.mtx {method}"), 1);
        let excess = missed["residual"].as_f64().unwrap() - 0.5f64.sqrt();
        assert!(missed["status"] == "incompatible" && excess.abs() < 1e-9, "{missed}");
    }
}

#[test]
fn a_guess_with_a_large_constant_does_no_harm() {
    let scratch = System::grid(SIDE, true).save();
    scratch.write("x0.txt", "1e12\n".repeat(SIDE * SIDE));
    report(&scratch, "A.mtx b.mtx --x0 x0.txt", 0);
}

#[test]
fn a_solution_beyond_the_range_of_a_double_is_named() {
    let scratch = grid().map(|i, j, value| (i, j, value * 1e-200)).save();
    scratch.write("huge.txt", "1e200\n".repeat(SIDE * SIDE));
    scratch.fails("solve A.mtx huge.txt", 1, "lies outside its range");
}

#[test]
fn the_limit_of_double_precision_is_named() {
    let missed = report(&grid().save(), "A.mtx --tol 1e-17 --method iterative", 1);
    assert!(
        missed["status"] == "precision_limit" && missed["residual"].as_f64().unwrap() < 1e-12,
        "{missed}"
    );
    assert_eq!(missed["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_failed_attempt_is_listed_and_replaced() {
    let indefinite = grid().map(|i, j, value| (i, j, if i == j { value - 0.03 } else { value }));
    let report = report(&indefinite.save(), "A.mtx b.mtx --method iterative", 0);
    let attempts = report["attempts"].as_array().unwrap();
    assert!(attempts.len() > 1 && attempts[0]["outcome"] != "converged", "{report}");
}

#[test]
fn rigid_body_modes_speed_up_a_truss() {
    let (mut truss, [long, tall]) = (System { rows: 0, entries: Vec::new() }, [200, 8]);
    let place = |node: usize| [(node / tall) as f64, (node % tall) as f64];
    for (a, step) in
        (0..long * tall).flat_map(|node| [1, tall - 1, tall, tall + 1].map(|step| (node, step)))
    {
        let along = [0, 1].map(|axis| place(a + step)[axis] - place(a)[axis]);
        if a + step >= long * tall || along[1].abs() > 1.0 {
            continue;
        }
        for (i, j, sign) in
            [(a, a, 1.0), (a + step, a + step, 1.0), (a, a + step, -1.0), (a + step, a, -1.0)]
        {
            (0..4).for_each(|k| {
                truss.add(2 * i + k / 2, 2 * j + k % 2, sign * along[k / 2] * along[k % 2])
            });
        }
    }
    (0..2 * tall).for_each(|row| truss.add(row, row, 1.0));
    let scratch = truss.save();
    let [x, y] = [0, 1]
        .map(|axis| (0..long * tall).map(|node| place(node)[axis].into()).collect::<Vec<_>>());
    scratch.write("xy.mtx", array(&[&x, &y]));
    let [plain, helped] = ["", "-C xy.mtx"]
        .map(|flag| report(&scratch, &format!("A.mtx b.mtx --method iterative {flag}"), 0));
    assert!(plain["reason"].as_str().unwrap().contains("2x2 blocks"));
    assert_method(
        &helped,
        "cg + amg(smoothed_aggregation, 2x2 blocks",
        plain["iterations"].as_u64().unwrap() / 2,
    );
}
