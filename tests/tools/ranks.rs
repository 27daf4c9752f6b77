//! `solve` under `mpirun`.

use serde_json::Value;
use sparsum::Complex64;

use crate::kinds::{curl_curl, grad_div, gradient};
use crate::support::{ENDLESS, SMALL, Scratch};
use crate::systems::{System, array, distance, report, values};

pub fn on(ranks: usize, arguments: &str) -> String {
    format!("mpirun --quiet --oversubscribe --timeout 100 -n {ranks} solve {arguments}")
}

#[track_caller]
pub fn report_on(ranks: usize, scratch: &Scratch, arguments: &str) -> Value {
    let text = scratch.succeeds(&on(ranks, &format!("--json {arguments}")));
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["ranks"], ranks);
    report
}

/// Asserts the exit code, and that stderr has one line with these words.
#[track_caller]
pub fn fails_once(scratch: &Scratch, arguments: &str, code: i32, words: &str) {
    let ran = scratch.run(&on(3, arguments));
    assert!(
        ran.code == Some(code) && ran.stderr.matches(words).count() == 1,
        "{arguments}: {ran:?}"
    );
}

#[test]
fn ranks_solve_like_one_process() {
    let drift = |i: usize, j, value| (i, j, if j + 1 == i { 0.3 * value } else { value });
    let damp = |i, j, value| (i, j, if i == j { value + Complex64::new(0.5, 0.5) } else { value });
    let grid = || System::grid(70, false);
    let shuffled = grid().map(|i, j, value| (i * 1237 % 4900, j * 1237 % 4900, value));
    for system in [shuffled, grid().map(drift), grid().map(damp), System::grid(70, true)] {
        let scratch = system.save();
        scratch.succeeds("mm2bin A.mtx A.bin && mm2bin b.mtx b.bin");
        let alone = report(&scratch, "A.bin b.bin -o x.mtx --method iterative --tol 1e-10", 0);
        for (ranks, files, output) in [(2, "A.mtx b.bin", "y.mtx"), (3, "A.bin b.mtx", "y.bin")] {
            let shared = report_on(
                ranks,
                &scratch,
                &format!("{files} -o {output} --tol 1e-10 --method iterative --keep-rows"),
            );
            for key in ["method", "reason", "rows", "nonzeros"] {
                assert_eq!(shared[key], alone[key]);
            }
            let [alone, shared] = [&alone, &shared].map(|run| run["iterations"].as_u64().unwrap());
            assert!(shared <= alone + 2, "{shared} iterations, not {alone}");
            assert!(distance(&values(&scratch, output), &values(&scratch, "x.mtx")) < 1e-5);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn ranks_that_take_turns_on_a_card_say_so_once() {
    let scratch = Scratch::with(&[]);
    let warnings = |ranks: usize, backend: &str| {
        // No Multi-Process Service listens in an empty folder.
        let line = on(ranks, &format!("-n 30 {backend}"));
        let ran = scratch.run(&format!("CUDA_MPS_PIPE_DIRECTORY=$PWD {line}"));
        assert_eq!(ran.code, Some(0), "{ran:?}");
        ran.stderr.matches("take turns on one GPU").count()
    };
    let card = "--backend cuda --device 0";
    assert_eq!([warnings(3, card), warnings(1, card), warnings(3, "--backend cpu")], [1, 0, 0]);
}

#[test]
fn ranks_find_edges_and_faces() {
    let mass = Complex64::from(1e-3);
    for (system, flags) in [
        (curl_curl([mass; 2]), ""),
        (curl_curl([mass * Complex64::I, Complex64::ZERO]), "--gradient G.mtx"),
        (grad_div(), ""),
    ] {
        let (scratch, arguments) =
            (system.save(), format!("A.mtx b.mtx --method iterative {flags}"));
        scratch.write("G.mtx", gradient());
        let runs = [report(&scratch, &arguments, 0), report_on(3, &scratch, &arguments)];
        assert_eq!(runs[0]["method"], runs[1]["method"]);
        let [alone, shared] = runs.map(|run| run["iterations"].as_u64().unwrap());
        assert!(2 * shared <= 3 * alone, "{shared} iterations, not {alone}");
    }
}

#[test]
fn named_methods_run_on_generated_rows() {
    let mask: Vec<_> =
        (0..14 * 14 * 14).map(|row| Complex64::from(f64::from(row % 3 / 2))).collect();
    let scratch = Scratch::with(&[("mask.mtx", &array(&[&mask]))]);
    scratch.succeeds("solve -q -n 14 -a 1.2 -o x.bin");
    for method in [
        "solver.type=idrs precond.coarsening.type=smoothed_aggr_emin precond.relax.type=spai1",
        "solver.type=gmres precond.coarsening.type=pmis precond.relax.type=ilu0 -s",
        "precond.relax.type=gauss_seidel -b 2 --random-initial",
        "precond.class=cpr -b 2",
        "precond.class=schwarz precond.subdomain_rows=400",
        "precond.class=schwarz precond.two_level=false precond.overlap=1",
        "precond.coarse_enough=1000",
        "-1 precond.type=ilu0 -r",
        "-m '>2000'",
        "-m mask.mtx",
    ] {
        report_on(3, &scratch, &format!("-n 14 -a 1.2 -o y.bin {method}"));
        assert!(
            distance(&values(&scratch, "y.bin"), &values(&scratch, "x.bin")) < 1e-4,
            "{method}"
        );
    }
}

#[test]
fn only_the_first_rank_needs_to_see_the_files() {
    let mask: Vec<_> = (0..1000).map(|row| Complex64::from(f64::from(row >= 900))).collect();
    let scratch = Scratch::with(&[("mask.mtx", &array(&[&mask]))]);
    // Blocks of three do not divide the rows.
    let flags = "-n 10 -m mask.mtx --ub 3 -P - --json";
    let ranks = on(1, &format!("{flags} : -n 2 --wdir / solve {flags}"));
    let report = scratch.succeeds(&format!(r#"echo '{{"solver":{{"type":"idrs"}}}}' | {ranks}"#));
    assert!(report.contains("idrs + schur(") && report.contains("3x3 blocks"), "{report}");
}

#[test]
fn one_triangle_draws_its_warning() {
    let side = |keep: fn(usize, usize) -> bool| {
        let rows =
            (1..=40).flat_map(|i| (1..=40).map(move |j| (i, j))).filter(|&(i, j)| keep(i, j));
        let lines: Vec<_> =
            rows.map(|(i, j)| format!("{i} {j} {}\n", if i == j { 9 } else { -1 })).collect();
        format!(
            "%%MatrixMarket matrix coordinate real general\n40 40 {}\n{}",
            lines.len(),
            lines.concat()
        )
    };
    let lower = side(|i, j| i == j || i == j + 1 || i == j + 25);
    let both = side(|i, j| i == j || i == j + 1 || i == j + 25 || (i, j) == (3, 39));
    let scratch = Scratch::with(&[("lower.mtx", &lower), ("both.mtx", &both)]);
    fails_once(&scratch, "lower.mtx", 0, "triangle");
    scratch.succeeds(&on(3, "both.mtx"));
}

#[test]
fn there_may_be_more_ranks_than_rows() {
    let columns = [[2.5, 29.752, -695.0], [5.0, 59.504, -1390.0]].map(|b| b.map(Complex64::from));
    let scratch =
        Scratch::with(&[("A.mtx", SMALL), ("b.mtx", &array(&[&columns[0], &columns[1]]))]);
    scratch.succeeds(&format!("mm2bin A.mtx | {}", on(5, "- b.mtx -o x.mtx")));
    let expected = [1.0, 2.0, 1.0, 2.0, 1.0, 2.0].map(Complex64::from);
    assert!(distance(&values(&scratch, "x.mtx"), &expected) < 1e-6);
}

#[test]
fn a_failure_has_one_message_and_leaves_no_output() {
    let empty_row = System::grid(11, false)
        .map(|i, j, value| (i, j, if i == 100 { Complex64::ZERO } else { value }));
    let scratch = empty_row.save();
    scratch.succeeds("mm2bin A.mtx A.bin && head -c 5000 A.bin > cut.bin");
    let before = scratch.names();
    for (arguments, code, words) in [
        ("A.bin -q -o x.bin", 2, "row 101 of the matrix is empty, but the right-hand side"),
        ("cut.bin -o x.bin", 2, "cut short"),
        ("-n 5 b.mtx -o x.bin", 2, "but the matrix has 125 rows"),
        ("-n 5 precond.class=triangular -o x.bin", 2, "triangular has no distributed form"),
        ("-n 5 precond.coarsening.type=ruge_stuben", 2, "ruge_stuben has no distributed form"),
        ("-n 5 --no-such-flag", 2, "unexpected argument"),
        ("-n 30 -o /dev/full", 3, "cannot write"),
        ("-n 20 --max-iter 2 --method iterative", 1, "out of iterations"),
    ] {
        fails_once(&scratch, arguments, code, words);
    }
    // One rank fails alone, while the others wait for it.
    scratch.fails(&on(1, "--bad : -n 2 solve -n 5 -o x.bin"), 2, "unexpected argument");
    assert_eq!(scratch.names(), before);
}

#[test]
fn a_killed_rank_ends_the_job_and_leaves_no_output() {
    let scratch = Scratch::with(&[]);
    let job = on(3, &format!("{ENDLESS} -o x.bin --history r.csv"));
    // Each rank works under a parent that waits for it. Once the outputs are open, they are about to iterate.
    let workers = r#"workers() { pgrep -P "$(pgrep -d, -P $!)" 2> /dev/null; }"#;
    let is_open = "workers | xargs -I{} ls -l /proc/{}/fd | grep $PWD > /dev/null";
    let waits = format!("until {is_open}; do kill -0 $! || exit; sleep 0.1; done");
    let ran = scratch
        .run(&format!("{job} & {workers}; {waits}; kill -KILL $(workers | tail -1); wait $!"));
    assert_eq!((ran.code, scratch.names()), (Some(137), vec![]), "{ran:?}");
}

#[test]
fn the_first_rank_writes_the_history() {
    let scratch = Scratch::with(&[]);
    let shared = report_on(2, &scratch, "-n 20 --history r.csv --plot r.svg");
    assert_eq!(shared["iterations"], scratch.text("r.csv").lines().count() - 1);
    assert!(scratch.text("r.svg").contains("poisson:20: converged"));
}

#[test]
fn ranks_solve_with_transposes() {
    let (system, transposes) = crate::factors::with_transposes();
    let (scratch, x) = (system.save(), system.solution());
    for (flag, transposed) in transposes {
        scratch.write("c.mtx", array(&[&transposed.apply(&x)]));
        report_on(2, &scratch, &format!("A.mtx c.mtx -o x.mtx {flag}"));
        assert!(distance(&values(&scratch, "x.mtx"), &x) < 1e-6, "{flag}");
    }
}
