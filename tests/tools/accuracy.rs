//! A small residual is not taken for a right answer, and a failure harms no later solve.

use std::ops::ControlFlow;

use sparsum::{Backend, Csr, Family, Options, Report, Solver, Status};
use sparsum_backend::random_unit;

use crate::support::{Scratch, market};
use crate::systems::{System, array, report, values};

const SIDE: usize = 120;

/// Flow between two pressures through patches of rock, most of which are `contrast` times tighter.
fn rock(contrast: f64, seed: u32) -> (Csr<f64>, Vec<f64>) {
    let resistance = |row: usize| {
        let patch = row / SIDE / 8 * SIDE + row % SIDE / 8;
        if random_unit(patch, seed) < 0.2 { contrast } else { 1.0 }
    };
    let wall = |row: usize, layer| f64::from(row / SIDE == layer) * 2.0 / resistance(row);
    let row = |i: usize| {
        let beside = [i.wrapping_sub(SIDE), i.wrapping_sub(1), i + 1, i + SIDE];
        let touches =
            |&j: &usize| j < SIDE * SIDE && (j / SIDE == i / SIDE || j % SIDE == i % SIDE);
        let coupling = |j| (j, -2.0 / (resistance(i) + resistance(j)));
        let mut entries: Vec<_> = beside.into_iter().filter(touches).map(coupling).collect();
        let sum: f64 = entries.iter().map(|entry| entry.1).sum();
        entries.push((i, wall(i, 0) + wall(i, SIDE - 1) - sum));
        entries.sort_by_key(|entry| entry.0);
        entries
    };
    let rows = 0..SIDE * SIDE;
    (Csr::from_rows(rows.len(), rows.clone().map(row)).unwrap(), rows.map(|i| wall(i, 0)).collect())
}

fn solver(a: &Csr<f64>, family: Family, settings: &[(&str, &str)]) -> Solver<f64> {
    let mut options = Options::default();
    options.family = family;
    settings.iter().for_each(|(key, value)| options.parameters.set(key, value).unwrap());
    Solver::with_options(a.clone(), &Backend::Cpu, options).unwrap()
}

fn error(x: &[f64], truth: &[f64]) -> f64 {
    let largest = |values: &mut dyn Iterator<Item = f64>| values.map(f64::abs).fold(0.0, f64::max);
    largest(&mut x.iter().zip(truth).map(|(x, y)| x - y)) / largest(&mut truth.iter().copied())
}

fn doubts(report: &Report) -> bool {
    report.warnings.iter().any(|warning| warning.contains("may be wrong"))
}

#[test]
fn an_automatic_solve_goes_on_while_a_small_residual_hides_a_wrong_field() {
    let mut worst_named = 0.0f64;
    for seed in 5..9 {
        let (a, b) = rock(1e10, seed);
        let (truth, _) = solver(&a, Family::Direct, &[]).solve(&b).unwrap();
        for family in [Family::Auto, Family::Iterative] {
            let (x, report) = solver(&a, family, &[]).solve(&b).unwrap();
            let error = error(&x, &truth);
            assert!(report.status == Status::Converged && error < 1e-3, "{error}: {report:?}");
            assert!(error < 100.0 * report.error_estimate, "{error}: {report:?}");
        }
        // A named method stops by its residual, and says what that leaves.
        let (x, named) = solver(&a, Family::Auto, &[("solver.type", "cg")]).solve(&b).unwrap();
        let error = error(&x, &truth);
        assert!(named.status == Status::Converged && (error < 1e-3 || doubts(&named)), "{named:?}");
        worst_named = worst_named.max(error);
    }
    assert!(worst_named > 1e-3, "the residual hid nothing: {worst_named}");
}

#[test]
fn a_wrong_guess_that_meets_the_tolerance_is_improved() {
    let (a, b) = rock(1e10, 7);
    let (truth, _) = solver(&a, Family::Direct, &[]).solve(&b).unwrap();
    let (guess, _) = solver(&a, Family::Auto, &[("solver.type", "cg")]).solve(&b).unwrap();
    let mut automatic = solver(&a, Family::Auto, &[]);
    assert_eq!(automatic.check(&b, &guess).unwrap().shortfall, None);
    let (x, report) =
        automatic.solve_from(&b, Some(&guess), &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(report.iterations > 0 && error(&x, &truth) < 1e-3, "{report:?}");
}

#[test]
fn an_easy_system_has_an_estimate_near_its_error_and_no_warning() {
    let system = System::grid(48, false);
    let scratch = system.save();
    for how in ["", "--method iterative", "solver.type=gmres precond.class=dummy"] {
        let found = report(&scratch, &format!("A.mtx b.mtx -o x.mtx {how}"), 0);
        let error = crate::systems::distance(&values(&scratch, "x.mtx"), &system.solution());
        let estimate = found["error_estimate"].as_f64().unwrap();
        assert!((error / 30.0..1e-4).contains(&estimate), "{how}: {error}, {found}");
        assert_eq!(found["columns"][0]["error_estimate"], estimate);
        assert!(scratch.succeeds(&format!("solve A.mtx b.mtx {how}")).contains("\nEstimate: "));
    }
}

#[test]
fn a_nearly_singular_matrix_that_is_solved_gets_a_warning() {
    let mut system = System::grid(12, true);
    system.add(0, 0, 1e-12);
    system.save().fails("solve A.mtx b.mtx", 0, "the solution may be wrong");
}

#[test]
fn no_part_of_a_wide_right_hand_side_is_lost() {
    for (large, small) in [(1e170, 1e-170), (1e300, 1e-300), (1e20, 1e-305)] {
        let a = Csr::from_rows(2, [[(0, large)], [(1, small)]]).unwrap();
        let mut solver = solver(&a, Family::Auto, &[]);
        let (x, report) = solver.solve(&[large, small]).unwrap();
        assert!(report.status == Status::Converged && error(&x, &[1.0; 2]) < 1e-14, "{x:?}");
        assert!(solver.check(&[large, small], &[1.0, 0.0]).unwrap().shortfall.is_some());
    }
}

#[test]
fn a_check_sees_through_rounding_in_a_few_rows_of_many() {
    const ROWS: usize = 12_000;
    let corner =
        [vec![(0, 1.0), (1, 1.0), (2, -1.0)], vec![(1, 1.0), (2, -1.0)], vec![(1, -1.0), (2, 1.0)]];
    let row = |i: usize| corner.get(i).cloned().unwrap_or(vec![(i, 1.0)]);
    let a = Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap();
    let mut b = vec![0.0; ROWS];
    b[3] = 1.0;
    let x = [&[9e-7, 3e10, 3e10], &b[3..]].concat();
    let check = solver(&a, Family::Iterative, &[]).check(&b, &x).unwrap();
    assert!(check.shortfall.is_some() && (check.residual / 9e-7 - 1.0).abs() < 1e-3, "{check:?}");
}

/// The status of a miss or a pass, and that the tolerance which a miss advises is met.
#[track_caller]
fn assert_regular(scratch: &Scratch) {
    let ran = scratch.run("solve --json A.mtx b.mtx");
    let found: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(
        ["converged", "precision_limit"].contains(&found["status"].as_str().unwrap()),
        "{found}"
    );
    if let Some((_, advised)) = found["advice"].as_str().unwrap().split_once("a tolerance above ") {
        report(scratch, &format!("A.mtx b.mtx --tol {advised}"), 0);
    }
}

#[test]
fn a_regular_matrix_is_not_called_singular() {
    let ones = |rows| array(&[&vec![1.0.into(); rows]]);
    for stiffness in [1e10, 1e14, 1e15] {
        let (own, other) = (stiffness + 1.0, -stiffness);
        let entries = format!("2 2 4\n1 1 {own}\n1 2 {other}\n2 1 {other}\n2 2 {own}\n");
        let dense = market("array real general", &format!("2 2\n{own}\n{other}\n{other}\n{own}\n"));
        for a in [market("coordinate real general", &entries), dense] {
            assert_regular(&Scratch::with(&[("A.mtx", &a), ("b.mtx", &ones(2))]));
        }
    }
    for rows in [600, 5000] {
        let mut beam = System { rows, entries: Vec::new() };
        for (i, j) in
            (0..rows).flat_map(|i| (i.saturating_sub(2)..rows.min(i + 3)).map(move |j| (i, j)))
        {
            let middle = if i == 0 || i == rows - 1 { 5.0 } else { 6.0 };
            beam.add(i, j, [middle, -4.0, 1.0][i.abs_diff(j)]);
        }
        let scratch = beam.save();
        scratch.write("b.mtx", ones(rows));
        assert_regular(&scratch);
    }
}

#[test]
fn a_failed_solve_leaves_no_harm_for_the_next() {
    // Each tie is there twice, so only a right-hand side that repeats its value can be met.
    let mut system = System::grid(20, false);
    for (tie, node) in (400..).zip((0..400).step_by(7).flat_map(|node| [node; 2])) {
        for (other, sign) in [(node, 1.0), (node + 1 - node / 399 * 2, -1.0)] {
            system.add(tie, other, sign);
            system.add(other, tie, sign);
        }
    }
    let loaded = sparsum::read(&system.save().path("A.mtx"), &Default::default()).unwrap();
    let sparsum::Matrix::Sparse(a) = loaded.matrix else { panic!("the file is sparse and real") };
    let good: Vec<f64> = system.apply(&system.solution()).iter().map(|value| value.re).collect();
    let bad: Vec<f64> = (0..a.rows()).map(|row| random_unit(row, 1)).collect();
    let (alone, first) = solver(&a, Family::Auto, &[]).solve(&good).unwrap();
    assert_eq!(first.status, Status::Converged);

    let mut used = solver(&a, Family::Auto, &[]);
    assert_ne!(used.solve(&bad).unwrap().1.status, Status::Converged);
    assert!(used.solve(&vec![f64::NAN; a.rows()]).is_err());
    let (after, second) = used.solve(&good).unwrap();
    assert_eq!((second.status, second.method), (first.status, first.method));
    assert_eq!(after, alone);
}
