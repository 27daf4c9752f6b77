//! The command line of `solve`: inputs, outputs, the report and parameters.

use sparsum::Complex64;

use crate::support::{SMALL, Scratch};
use crate::systems::{System, array, distance, report, values};

#[test]
fn a_pipeline_solves_and_writes_either_format() {
    let system = System::grid(12, false);
    let scratch = system.save();
    let text = scratch.succeeds("gzip -k A.mtx && zcat A.mtx.gz | mm2bin | solve - b.mtx -o x.mtx");
    assert!(text.contains("\nIterations: ") && text.contains("\nError: "), "{text}");
    assert!(distance(&values(&scratch, "x.mtx"), &system.solution()) < 1e-6);
    assert_eq!(scratch.succeeds("solve -q -A A.mtx.gz -f <(mm2bin < b.mtx) -o x.bin"), "");
    assert_eq!(scratch.succeeds("bin2mm x.bin"), scratch.text("x.mtx"));
    let piped = scratch.run("solve A.mtx b.mtx -o -");
    assert!(piped.stdout == scratch.text("x.mtx") && piped.stderr.contains("Iterations:"));
}

#[test]
fn the_report_gives_the_true_residual_and_repeats_the_run() {
    let system = System::grid(60, false);
    let scratch = system.save();
    let first =
        report(&scratch, "A.mtx b.mtx -o x.mtx --method iterative --tol 1e-5 --repeat 2", 0);
    let (b, ax) = (values(&scratch, "b.mtx"), system.apply(&values(&scratch, "x.mtx")));
    let norm = |terms: Vec<Complex64>| terms.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
    let residual = norm(b.iter().zip(ax).map(|(b, ax)| b - ax).collect()) / norm(b);
    assert!((first["residual"].as_f64().unwrap() / residual - 1.0).abs() < 1e-6);
    assert!((1e-7..1e-5).contains(&residual));
    assert_eq!((&first["status"], &first["backend"]), (&"converged".into(), &"cpu".into()));
    assert_eq!([&first["ranks"], &first["rows"], &first["nonzeros"]], [1, 3600, 17760]);
    for phase in ["read", "device", "upload", "setup", "solve", "write", "total"] {
        assert!(first["seconds"][phase].is_f64(), "{phase}");
    }
    scratch.write("p.json", first["parameters"].to_string());
    assert_eq!(report(&scratch, "A.mtx b.mtx -o y.mtx -P p.json", 0)["method"], first["method"]);
    assert_eq!(scratch.text("y.mtx"), scratch.text("x.mtx"));
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let scratch = Scratch::with(&[]);
    for method in ["", "solver.type=gmres precond.coarsening.type=pmis"] {
        let solution = |threads| {
            scratch.succeeds(&format!("solve -q -n 44 --threads {threads} {method} -o - | cksum"))
        };
        assert_eq!([solution(2), solution(5)], [solution(1), solution(1)]);
    }
}

#[test]
fn columns_guesses_and_complex_right_hand_sides() {
    let system = System::grid(10, false);
    let (scratch, x) = (system.save(), system.solution());
    let turned: Vec<Complex64> = x.iter().map(|x| x * Complex64::I).collect();
    scratch.write("two.mtx", array(&[&system.apply(&x), &system.apply(&turned)]));
    assert_eq!(
        report(&scratch, "A.mtx two.mtx -o x.mtx", 0)["columns"].as_array().unwrap().len(),
        2
    );
    let expected: Vec<Complex64> = x.iter().zip(&turned).flat_map(|(&x, &y)| [x, y]).collect();
    assert!(distance(&values(&scratch, "x.mtx"), &expected) < 1e-6);
    assert_eq!(report(&scratch, "A.mtx two.mtx --x0 x.mtx -o x.mtx", 0)["iterations"], 0);
    scratch.fails("solve A.mtx b.mtx --x0 x.mtx", 2, "x.mtx: the initial guess has 2 columns");
}

#[test]
fn a_named_method_is_run_as_named() {
    let scratch = System::grid(40, false).save();
    for (arguments, method) in [
        (
            "-p solver.type=fgmres precond.relax.type=spai0",
            "fgmres + amg(smoothed_aggregation, spai0)",
        ),
        ("precond.coarsening.type=pmis -s -r", "cg + amg(pmis, chebyshev), scaled, reordered"),
        ("-1 precond.type=ilut", "bicgstab + ilut"),
        (
            "solver.M=5 precond.relax.damping=0.5",
            "gmres + amg(smoothed_aggregation, damped_jacobi)",
        ),
        ("precond.class=dummy", "cg + dummy"),
        ("--method direct", "fgmres + direct(Cholesky)"),
    ] {
        assert_eq!(report(&scratch, &format!("A.mtx b.mtx {arguments}"), 0)["method"], method);
    }
    let cut_short = report(&scratch, "A.mtx b.mtx precond.class=amg --max-iter 2 -o x.mtx", 1);
    assert_eq!(
        (&cut_short["status"], &cut_short["iterations"]),
        (&"out_of_iterations".into(), &2.into())
    );
    assert_eq!(cut_short["attempts"].as_array().unwrap().len(), 1);
    assert_eq!(values(&scratch, "x.mtx").len(), 1600);
}

#[test]
fn bad_usage_is_explained() {
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("p.json", "{\n\"solver\": }")]);
    for (arguments, words) in [
        ("", "no matrix was given"),
        ("A.mtx A.mtx x.mtx", "x.mtx: one file too many"),
        ("A.mtx -o A.mtx", "the output is also an input"),
        ("- -", "only one input"),
        ("A.mtx solver.tpye=cg", "did you mean 'solver.type'?"),
        ("A.mtx -p maxiter=3", "did you mean 'solver.maxiter'?"),
        ("A.mtx solver.type=sor", "must be one of cg, bicgstab"),
        ("A.mtx --tol=-1", "solver.tol must be from 0 to 1"),
        ("A.mtx solver.type=cg system.scale=rows", "this scaling destroys symmetry"),
        ("A.mtx nvec=2", "deflation is not available"),
        ("A.mtx precond.usolver.precond.relax.tpye=ilu0", "'precond.usolver.precond.relax.type'?"),
        ("A.mtx --method direct precond.class=amg", "not of the kind of method asked for"),
        ("A.mtx -1 precond.class=amg", "contradicts a flag"),
        ("A.mtx precond.coarsening.aggr.eps_strong=nan", "must be from 0 to 1"),
        ("A.mtx -b 2", "3 rows do not divide into blocks of 2"),
        ("A.mtx -m %7", "the pressure pattern '%7'"),
        ("A.mtx -P p.json", "p.json:2:"),
    ] {
        scratch.fails(&format!("solve {arguments}"), 2, words);
    }
}

#[test]
fn a_bad_system_is_named_with_its_place_and_leaves_no_output() {
    let header = "%%MatrixMarket matrix coordinate real general\n";
    let scratch = Scratch::with(&[
        ("A.mtx", SMALL),
        ("nan.mtx", &SMALL.replace("-700.0", "nan")),
        ("wide.mtx", &format!("{header}2 3 2\n1 1 1\n2 3 1\n")),
        ("gap.mtx", &format!("{header}3 3 2\n1 1 1\n3 3 1\n")),
        ("short.txt", "1\n2\n"),
        ("infinite.txt", "1\ninf\n3\n"),
    ]);
    for (arguments, words) in [
        ("nan.mtx", "nan.mtx: the matrix has NaN in row 3, column 2"),
        ("wide.mtx", "wide.mtx: the matrix has 2 rows and 3 columns"),
        ("gap.mtx", "gap.mtx: row 2 of the matrix is empty"),
        ("A.mtx short.txt", "short.txt: the right-hand side is 2 by 1, but the matrix has 3 rows"),
        ("A.mtx infinite.txt", "infinite.txt: the right-hand side has NaN or an infinity in row 2"),
    ] {
        scratch.fails(&format!("solve {arguments} -o x.mtx"), 2, words);
        assert!(!scratch.path("x.mtx").exists());
    }
}

#[test]
fn one_triangle_under_a_general_banner_draws_a_warning() {
    let mut system = System::grid(5, false);
    system.entries.retain(|entry| entry.0 >= entry.1);
    let scratch = system.save();
    scratch.fails(
        "solve A.mtx",
        0,
        "one triangle of a symmetric matrix, the other is missing: give --mirror",
    );
    for mirror in ["--mirror", "--mirror=none"] {
        assert_eq!(scratch.run(&format!("solve -o x.mtx A.mtx {mirror}")).stderr, "");
    }
}

#[test]
fn an_option_that_the_method_cannot_use_draws_a_warning() {
    let scratch = System::grid(6, false).save();
    scratch.fails("solve A.mtx -b 2 --method direct", 0, "makes no use of the block size");
    scratch.fails("solve A.mtx -N b.mtx -1", 0, "makes no use of the near-null-space vectors");
    scratch.succeeds("solve A.mtx -b 2 -N b.mtx precond.class=amg");
}

#[test]
fn a_missing_gpu_is_never_replaced_in_silence() {
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    scratch.fails("CUDA_VISIBLE_DEVICES= solve --backend cuda A.mtx", 3, "or use the CPU backend");
}

/// With `UPDATE_DOCS` set, this rewrites the page's table instead.
#[test]
fn the_reference_page_is_the_list_of_parameters() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/parameters.md");
    let (page, head) = (std::fs::read_to_string(path).unwrap(), "|---|---|---|\n");
    let listed = Scratch::with(&[]).succeeds("solve --list-parameters");
    let lines: Vec<String> =
        listed.lines().map(|line| line.trim().replace('|', "\\|").replace('<', "\\<")).collect();
    let rows = lines.chunks(2).map(|pair| {
        let noted = pair[1].strip_suffix(']').and_then(|help| help.rsplit_once(" ["));
        let (meaning, values) = noted.unwrap_or((&pair[1], ""));
        format!("| `{}` | {meaning} | {values} |\n", pair[0])
    });
    let current = format!("{}{head}{}", page.split_once(head).unwrap().0, String::from_iter(rows));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "docs/parameters.md is stale: run this test with UPDATE_DOCS=1");
    }
}

#[cfg(not(feature = "mpi"))]
#[test]
fn a_build_without_mpi_refuses_to_be_one_of_several_ranks() {
    let scratch = Scratch::with(&[]);
    for rank in [
        "OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=0",
        "OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK=1",
        "PMI_SIZE=2 PMI_RANK=1",
        "PMIX_RANK=1",
        "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 PMIX_RANK=0",
    ] {
        scratch.fails(&format!("{rank} solve -n 4"), 2, "this build has no MPI");
        scratch.fails(&format!("{rank} solve -n 4"), 2, "SPARSUM_NO_MPI=1");
        assert!(
            scratch.succeeds(&format!("{rank} SPARSUM_NO_MPI=1 solve -n 4")).contains("converged")
        );
        assert!(scratch.succeeds(&format!("{rank} solve --version")).starts_with("solve"));
    }
}
