//! Ranks give the answers of a single process, wherever they move the rows.

use serde_json::Value;
use sparsum::Complex64;

use crate::ranks::{fails_once, on, report_on};
use crate::support::{Scratch, market};
use crate::systems::{System, array, distance, report, values};

fn shuffled(system: System) -> System {
    let rows = system.rows;
    system.map(|i, j, value| (i * 7919 % rows, j * 7919 % rows, value))
}

fn count(report: &Value, key: &str) -> f64 {
    report["busiest_rank"][key].as_f64().unwrap()
}

#[test]
fn a_shuffled_file_is_repartitioned_and_comes_back_in_its_order() {
    let (ordered, system) = (System::grid(150, false).save(), shuffled(System::grid(150, false)));
    let (scratch, arguments) = (system.save(), "A.mtx b.mtx --method iterative --tol 1e-10");
    for ranks in [2, 3] {
        let moved = report_on(ranks, &scratch, &format!("{arguments} -o x.mtx"));
        assert!(distance(&values(&scratch, "x.mtx"), &system.solution()) < 1e-5);
        assert!(moved["reason"].as_str().unwrap().contains("repartitioned"), "{moved}");
        let kept = report_on(ranks, &scratch, &format!("{arguments} --keep-rows"));
        let [moved, kept, ordered] = [moved, kept, report_on(ranks, &ordered, arguments)]
            .map(|run| count(&run, "bytes_per_iteration"));
        assert!(
            moved < 2.0 * ordered && 10.0 * moved < kept,
            "{moved} bytes, against {ordered} and {kept}"
        );
    }
    let guess = report_on(3, &scratch, "A.mtx b.mtx --method iterative --x0 x.mtx");
    assert_eq!(guess["iterations"], 0);

    let fault = |row: usize, value: f64| {
        let broken =
            system.clone().map(|i, j, old| (i, j, if i == row { value.into() } else { old }));
        let folder = broken.save();
        folder.write("b.mtx", scratch.text("b.mtx"));
        folder
    };
    fails_once(&fault(20_000, 0.0), "A.mtx b.mtx -q", 2, "row 20001 of the matrix is empty, but");
    fails_once(&fault(12_345, f64::NAN), "A.mtx b.mtx -q", 2, "has NaN in row 12346, column");
}

/// Flow through a grid of pipes, with the pressures last.
#[test]
fn each_rank_gets_its_share_of_a_saddle_points_fields() {
    let (side, mut system) = (70, System { rows: 0, entries: Vec::new() });
    let pipes = 2 * side * side;
    for (pipe, cell) in (0..pipes).map(|pipe| (pipe, pipe % (side * side))) {
        let next = if pipe == cell {
            (cell % side + 1 < side).then_some(cell + 1)
        } else {
            Some(cell + side).filter(|&next| next < side * side)
        };
        system.add(pipe, pipe, 1.0 + (pipe % 5) as f64);
        for (end, sign) in [(Some(cell), 1.0), (next, -1.0)] {
            end.into_iter()
                .flat_map(|end| [(pipe, pipes + end), (pipes + end, pipe)])
                .for_each(|(i, j)| system.add(i, j, sign));
        }
    }
    let (scratch, arguments) = (system.save(), "A.mtx b.mtx --method iterative --tol 1e-10");
    let [moved, kept] = ["-o x.mtx", "--keep-rows"].map(|flags| {
        count(&report_on(3, &scratch, &format!("{arguments} {flags}")), "bytes_per_iteration")
    });
    assert!(
        5.0 * moved < kept && distance(&values(&scratch, "x.mtx"), &system.solution()) < 1e-5,
        "{moved} bytes, {kept}"
    );
}

/// Ranks take the method of a single process, with about its iterations, also for the transpose.
fn follows_one_process(system: &System, ending: &str) {
    let scratch = system.save();
    scratch.write("c.mtx", {
        let transposed = system.clone().map(|i, j, value| (j, i, value));
        array(&[&transposed.apply(&system.solution())])
    });
    for (ranks, arguments) in [(2, "b.mtx"), (3, "b.mtx"), (3, "c.mtx --transpose")] {
        let arguments = format!("A.mtx {arguments} --method iterative --tol 1e-11");
        let alone = report(&scratch, &arguments, 0);
        let shared = report_on(ranks, &scratch, &format!("{arguments} -o x.mtx"));
        let [alone, iterations] = [&alone, &shared].map(|run| run["iterations"].as_u64().unwrap());
        assert!(shared["method"].as_str().unwrap().ends_with(ending), "{shared}");
        assert!(iterations <= alone + 4, "{iterations} iterations for {alone}");
        assert!(distance(&values(&scratch, "x.mtx"), &system.solution()) < 1e-6);
    }
}

#[test]
fn equations_in_another_order_than_the_unknowns_are_matched() {
    let system = System::grid(60, false).map(|i, j, value| ((i * 7919 + 5) % 3600, j, value));
    follows_one_process(&system, "matched");
}

#[test]
fn a_row_without_a_match_has_the_callers_number() {
    let mut system = shuffled(System::grid(150, false));
    // Two rows with their only entry in one column, which leaves another column to none.
    let [first, second] = [20_000, 20_001];
    system.entries.retain(|&(i, j, _)| i != first && i != second && j != second);
    system.add(first, first, 1.0);
    system.add(second, first, 2.0);
    let scratch = system.save();
    fails_once(&scratch, "A.mtx -q --method iterative", 1, "row 20002 and others have their");
}

#[test]
fn dense_rows_and_columns_are_split_off_on_any_rank() {
    let (mut mean, mut arrow) = (System::grid(60, true), System::grid(60, false));
    for row in 0..3600 {
        [(row, 3600), (3600, row)].into_iter().for_each(|(i, j)| mean.add(i, j, 1.0));
        // A row on the first rank, and a column that has entries on all.
        arrow.add(7, row, 0.01);
        if row % 9 == 0 {
            arrow.add(row, 2000, 0.5);
        }
    }
    follows_one_process(&mean, "bordered");
    follows_one_process(&arrow, "bordered");
    let run = report_on(3, &arrow.save(), "A.mtx b.mtx --method iterative");
    assert!(run["reason"].as_str().unwrap().contains("2 dense rows or columns"), "{run}");
}

#[test]
fn dense_rows_do_not_draw_all_others_to_one_rank() {
    // The first are split off, and the second too many for that.
    for hubs in [1, 60] {
        let (mut system, rows) = (System::grid(100, false), 100 * 100);
        for (row, hub) in (0..rows).flat_map(|row| (0..hubs).map(move |k| (row, rows + k))) {
            let value = if row % hubs == hub - rows { 1e-3 } else { 1e-6 };
            [(row, hub), (hub, row), (hub, hub)]
                .into_iter()
                .for_each(|(i, j)| system.add(i, j, value));
        }
        for (system, is_moved) in [(system.clone(), false), (shuffled(system), hubs == 1)] {
            let run = report_on(2, &system.save(), "A.mtx b.mtx --method iterative");
            assert_eq!(
                run["reason"].as_str().unwrap().contains("repartitioned"),
                is_moved,
                "{run}"
            );
            assert!(count(&run, "bytes_per_iteration") > 0.0, "{run}");
        }
    }
}

#[test]
fn one_rank_factorises_for_all() {
    // No diagonal, and so no smoother.
    let system = System::grid(30, false).map(|i, j, value| ((i + 450) % 900, j, value));
    let indefinite =
        System::grid(30, false).map(|i, j, value| (i, j, if i == j { value - 1.0 } else { value }));
    for (system, flags) in [(system, ""), (indefinite, "--method direct")] {
        let scratch = system.save();
        let alone = report(&scratch, &format!("A.mtx b.mtx {flags}"), 0);
        let shared = report_on(3, &scratch, &format!("A.mtx b.mtx -o x.bin {flags}"));
        assert!(shared["method"].as_str().unwrap().contains("on one rank"), "{shared}");
        assert_eq!(
            (&shared["inertia"], &shared["determinant"]),
            (&alone["inertia"], &alone["determinant"])
        );
        assert!(distance(&values(&scratch, "x.bin"), &system.solution()) < 1e-8);
    }
    let scratch = Scratch::with(&[("A.mtx", &market("array real general", "2 2\n0\n2\n4\n0\n"))]);
    report_on(3, &scratch, "A.mtx -o x.mtx");
    assert!(distance(&values(&scratch, "x.mtx"), &[0.5, 0.25].map(Complex64::from)) < 1e-12);
}

#[test]
fn a_singular_matrix_gets_its_verdict_and_its_null_vectors() {
    let mut twice = System::grid(12, false);
    twice.entries.retain(|entry| entry.0 != 140);
    let copies = Vec::from_iter(
        twice.entries.iter().filter(|entry| entry.0 == 3).map(|entry| (140, entry.1, entry.2)),
    );
    twice.entries.extend(copies);
    let scratch = twice.save();
    scratch.write("c.mtx", array(&[&twice.solution()]));
    fails_once(&scratch, "A.mtx c.mtx -q", 1, "a weighted sum of rows 4, 141 is zero");
    for system in [twice, shuffled(System::grid(60, true))] {
        let scratch = system.save();
        assert_eq!(scratch.run(&on(3, "A.mtx b.mtx --null-space N.mtx")).code, Some(0));
        let null = values(&scratch, "N.mtx");
        let length = null.iter().map(Complex64::norm_sqr).sum::<f64>();
        assert!(
            (length - 1.0).abs() < 1e-9
                && distance(&system.apply(&null), &vec![Complex64::ZERO; system.rows]) < 1e-9
        );
    }
}

#[test]
fn ranks_check_a_solution() {
    let (system, transposes) = crate::factors::with_transposes();
    let (scratch, x) = (system.save(), system.solution());
    scratch.write("x.mtx", array(&[&x]));
    scratch.write("c.mtx", array(&[&transposes[0].1.apply(&x)]));
    for (arguments, code) in
        [("b.mtx".into(), 0), ("c.mtx".into(), 1), (format!("c.mtx {}", transposes[0].0), 0)]
    {
        let arguments = format!("A.mtx {arguments} --check x.mtx --json");
        let [alone, shared] =
            [format!("solve {arguments}"), on(3, &arguments)].map(|line| scratch.json(&line, code));
        assert_eq!(shared["status"], alone["status"]);
        assert!(
            (shared["residual"].as_f64().unwrap() - alone["residual"].as_f64().unwrap()).abs()
                < 1e-12
        );
    }
}

#[test]
fn ranks_solve_least_squares() {
    // The differences along a grid's edges, which leave its constant open.
    for (side, flags) in
        [(6, ""), (50, ""), (50, "--method direct"), (50, "--transpose"), (6, "--transpose")]
    {
        let edges = Vec::from_iter(
            System::grid(side, true).entries.into_iter().filter(|entry| entry.0 < entry.1),
        );
        let lines = edges
            .iter()
            .zip(1..)
            .map(|(edge, row)| format!("{row} {} 1\n{row} {} -1\n", edge.0 + 1, edge.1 + 1));
        let size = format!("{} {} {}\n", edges.len(), side * side, 2 * edges.len());
        let rows = if flags == "--transpose" { side * side } else { edges.len() };
        let b = array(&[&System { rows, entries: Vec::new() }.solution()]);
        let scratch = Scratch::with(&[
            ("A.mtx", &market("coordinate real general", &(size + &String::from_iter(lines)))),
            ("b.mtx", &b),
        ]);
        let arguments = format!("A.mtx b.mtx --least-squares --tol 1e-11 {flags}");
        report(&scratch, &format!("{arguments} -o x.mtx"), 0);
        report_on(3, &scratch, &format!("{arguments} -o y.mtx"));
        assert!(
            distance(&values(&scratch, "x.mtx"), &values(&scratch, "y.mtx")) < 1e-6,
            "{side} {flags}"
        );
    }
}

#[test]
fn gmres_takes_a_few_reductions_however_long_its_basis() {
    let run = report_on(
        3,
        &Scratch::with(&[]),
        "-n 20 -1 solver.type=gmres solver.M=100 precond.type=spai0",
    );
    assert!(
        run["iterations"].as_u64() > Some(30) && count(&run, "collectives_per_iteration") < 4.0,
        "{run}"
    );
}
