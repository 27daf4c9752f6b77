//! The flags and parameter files of AMGCL's programs, given to `solve`.

use sparsum::Complex64;

use crate::support::Scratch;
use crate::systems::{System, array, distance, report, values};

/// A flow of 400 unknowns under 100 constraints.
fn saddle_point() -> System {
    let mut system = System::grid(20, false);
    for k in 0..100 {
        for (column, value) in [(4 * k, 1.0), (4 * k + 1, -1.0)] {
            system.add(400 + k, column, value);
            system.add(column, 400 + k, value);
        }
    }
    system
}

fn column(len: usize, value: impl Fn(usize) -> f64) -> Vec<Complex64> {
    (0..len).map(|row| value(row).into()).collect()
}

#[test]
fn flags_make_right_hand_sides_and_starts() {
    let scratch = System::grid(20, false).save();
    scratch.succeeds("mm2bin A.mtx A.bin && solve -B -A A.bin --f1 --random-initial -o x.mtx");
    assert!(distance(&values(&scratch, "x.mtx"), &column(400, |_| 1.0)) < 1e-6);
    assert_eq!(report(&scratch, "A.mtx --f1 -x 1", 0)["iterations"], 0);
    assert_ne!(report(&scratch, "A.mtx --f1 -x -1", 0)["iterations"], 0);
    scratch.fails("solve A.mtx b.mtx --f1", 2, "one was given");
    scratch.fails("solve A.mtx -x 1 --random-initial", 2, "cannot be used with");
}

#[test]
fn a_zero_right_hand_side_finds_a_null_vector() {
    let scratch = System::grid(20, true).save();
    scratch.succeeds("solve A.mtx --f0 solver.type=cg -o x.mtx");
    let x = values(&scratch, "x.mtx");
    assert!(x[0].norm() > 1e-4 && distance(&x, &vec![x[0]; 400]) < 1e-6);
}

#[test]
fn anisotropy_stretches_the_grid() {
    // Each corner of a grid of two has one neighbour along each axis.
    let scratch = Scratch::with(&[]);
    scratch.succeeds("solve -n 2 -a 0.5 -o x.mtx");
    assert!(distance(&values(&scratch, "x.mtx"), &column(8, |_| 1.0 / 21.0)) < 1e-9);
    assert_eq!(report(&scratch, "-a 2", 0)["rows"], 32 * 32 * 32);
    scratch.fails("solve solver.type=cg", 0, "-n 32 is assumed");
    scratch.fails("solve -a 0", 2, "an anisotropy of 0");
}

#[test]
fn an_absolute_tolerance_ends_the_solve_and_names_no_method() {
    let scratch = Scratch::with(&[]);
    let found = report(&scratch, "-n 16 --method iterative solver.abstol=0.064", 0);
    assert!((1e-5..1e-3).contains(&found["residual"].as_f64().unwrap()));
    assert!(!found["reason"].as_str().unwrap().contains("as asked"));
    scratch.fails("solve -n 16 solver.verbose=true", 0, "setting up");
}

#[test]
fn a_schur_file_runs_under_any_mask_and_its_report_repeats_it() {
    let scratch = saddle_point().save();
    let file = r#"{
        "solver": {"type": "cg", "maxiter": "200", "tol": "1e-9"},
        "precond": {
            "pmask_size": "77", "pmask_pattern": ">7", "adjust_p": "1", "simplec_dia": "false",
            "usolver.solver.type": "preonly", "usolver.precond.relax.type": "gauss_seidel",
            "psolver": {"solver": {"type": "preonly"}, "precond": {"class": "relaxation"}}
        }
    }"#;
    scratch.write("p.json", file);
    scratch.fails("solve A.mtx -P p.json", 2, "the pressure mask is for 77 rows");
    scratch.succeeds("solve -A A.mtx -f b.mtx -P p.json -m '>400' --ub 2 --pb 1 -o x.mtx");
    assert!(distance(&values(&scratch, "x.mtx"), &saddle_point().solution()) < 1e-5);

    scratch.write("mask.mtx", array(&[&column(500, |row| f64::from(row >= 400))]));
    let masked = report(&scratch, "A.mtx b.mtx --params p.json -m mask.mtx --ub 2 -o y.mtx", 0);
    let flow = "amg(smoothed_aggregation, 2x2 blocks, block gauss_seidel)";
    assert_eq!(masked["method"], format!("cg + schur(simple; u: {flow}; p: spai0)"));
    scratch.write("again.json", masked["parameters"].to_string());
    scratch.succeeds("solve A.mtx b.mtx -P again.json -o z.mtx");
    assert_eq!(
        ["y.mtx", "z.mtx"].map(|name| scratch.text(name) == scratch.text("x.mtx")),
        [true; 2]
    );
}

#[test]
fn keys_imply_their_method_and_every_report_repeats_its_run() {
    let scratch = saddle_point().save();
    scratch.write("G.mtx", System::grid(18, false).save().text("A.mtx"));
    scratch.write("w.mtx", array(&[&column(324, |row| 1.0 + (row % 2) as f64)]));
    let cpr = "blocks; p: amg(pmis, chebyshev); s: ilu0)";
    for (arguments, method) in [
        ("G.mtx solver.L=3 precond.relax.k=2", "bicgstabl + amg(smoothed_aggregation, iluk)"),
        (
            "G.mtx solver.s=2 precond.coarsening.over_interp=1.2",
            "idrs + amg(aggregation, chebyshev)",
        ),
        ("G.mtx solver.K=1 -1 precond.sweeps=2", "lgmres + ilu0_chow_patel"),
        ("G.mtx -1 precond.solve.damping=0.9", "cg + ilu0"),
        (
            "G.mtx -s -r -b3",
            "cg + amg(smoothed_aggregation, 3x3 blocks, chebyshev), scaled, reordered",
        ),
        (
            "G.mtx precond.solver.maxiter=3 precond.precond.class=dummy",
            "fgmres + nested(bicgstab + dummy)",
        ),
        ("G.mtx -r -b3 precond.type=iluk", "cg + block iluk, reordered"),
        (
            "G.mtx -b2 precond.relax.type=spai0",
            "cg + amg(smoothed_aggregation, 2x2 blocks, block spai0)",
        ),
        ("G.mtx precond.type=ilut precond.block_size=4", "bicgstab + block ilut"),
        ("G.mtx precond.compression=1e-4", "fgmres + direct(Cholesky, compressed)"),
        ("G.mtx precond.class=cpr -b 3", &format!("bicgstab + cpr(3x3 {cpr}")),
        ("G.mtx -w w.mtx", &format!("bicgstab + cpr_drs(2x2 {cpr}")),
        ("A.mtx solver.type=minres", "minres + schur("),
        ("A.mtx precond.psolver.solver.tol=0.01", "fgmres + schur("),
    ] {
        let text = scratch.succeeds(&format!("solve --json {arguments} -o x.mtx"));
        let first: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert!(first["method"].as_str().unwrap().starts_with(method), "{arguments}: {text}");
        scratch.write("p.json", first["parameters"].to_string());
        scratch.succeeds(&format!("solve {} -P p.json -o y.mtx", &arguments[..5]));
        assert!(scratch.text("x.mtx") == scratch.text("y.mtx"), "{arguments}");
    }
}

#[test]
fn a_key_that_changes_nothing_and_a_doubtful_pairing_are_explained() {
    let scratch = Scratch::with(&[]);
    for (arguments, words) in [
        ("solver.type=bicgstab solver.M=5", "solver.M has no meaning for the method bicgstab"),
        ("-1 precond.type=gauss_seidel precond.serial=true", "precond.serial has no effect: "),
        ("precond.coarsening.nullspace.cols=0", "bring their own shape"),
        ("-1 solver.type=cg precond.type=ilut", "cg may fail, as ilut is not symmetric"),
        ("solver.type=gmres precond.class=nested", "fgmres allows that"),
    ] {
        scratch.fails(&format!("solve -n 4 {arguments}"), 0, words);
    }
    scratch.fails("solve -n 4 precond.repart.enable=true", 2, "AMGCL's MPI solver");
    scratch.fails("solve -n 4 -1 solver.type=preonly", 1, "applied its preconditioner once");
}
