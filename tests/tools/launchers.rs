//! Ranks that were given different problems, and processes that only seem to be ranks.

use crate::ranks::on;
use crate::support::{SMALL, Scratch, diagonal, market};

/// Each of so many ranks runs a line of the shell, in which `$R` is its number.
fn each(ranks: usize, line: &str) -> String {
    on(ranks, "").replace(" solve ", &format!(" bash -c 'R=$OMPI_COMM_WORLD_RANK; {line}'"))
}

#[test]
fn ranks_with_different_arguments_are_refused() {
    let scratch = Scratch::with(&[("A0", SMALL), ("A1", SMALL)]);
    for arguments in ["A$R", "-n 1$R", "A0 --tol 1e-1$R", "A0 $(test $R = 1 && echo --help)"] {
        scratch.fails(&each(2, &format!("solve {arguments} -o x")), 2, "the same arguments");
    }
    scratch.succeeds("mkdir 0 1 && cp A0 1/solver.tol=1e-3");
    scratch.fails(&each(2, "cd $R; solve ../A0 solver.tol=1e-3"), 2, "the same files");
    assert_eq!(scratch.names(), ["0", "1", "A0", "A1"]);
}

#[test]
fn copies_of_a_file_must_be_equal() {
    let rows = 70_000;
    let column = market("array real general", &format!("{rows} 1\n{}", "1.5\n".repeat(rows)));
    let scratch = Scratch::with(&[("A.mtx", &diagonal(rows)), ("b.mtx", &column)]);
    scratch.succeeds(
        r#"mkdir 0 && cd 0 && mm2bin ../A.mtx A && mm2bin ../b.mtx b && cp b guess && cp ../b.mtx null
        echo '{"solver": {"tol": 1.0e-9}}' >p && cp -r ../0 ../1 && ln -s 1 ../2"#,
    );
    let solve = each(3, "cd $R; solve -q A b --x0 guess -N null -P p");
    scratch.succeeds(&solve);
    // Each change keeps the length. That of the matrix is in rows that only rank 0 would read.
    for (name, place) in
        [("A", 16 * rows + 16), ("b", 16), ("guess", 8 * rows), ("null", 99), ("p", 21)]
    {
        let copy = format!("1/{name}");
        let mut bytes = std::fs::read(scratch.path(&copy)).unwrap();
        bytes[place] ^= 1;
        scratch.write(&copy, bytes);
        scratch.fails(&solve, 2, &format!("{name}: all ranks must be given the same files"));
        scratch.succeeds(&format!("cp 0/{name} 1"));
    }
    scratch.succeeds("echo >>1/p");
    scratch.fails(&solve, 2, "rank 1 sees other contents than rank 0");
}

#[test]
fn the_variables_of_pmix_alone_make_ranks() {
    let scratch = Scratch::with(&[]);
    let solve = "env -u OMPI_COMM_WORLD_RANK -u OMPI_COMM_WORLD_SIZE solve -n 6 --json";
    assert_eq!(scratch.json(&each(2, solve), 0)["ranks"], 2);
    // A lone rank has every method.
    assert_eq!(scratch.json(&each(1, &format!("{solve} --method direct")), 0)["ranks"], 1);
}

#[test]
fn the_launcher_of_another_mpi_is_refused() {
    let scratch = Scratch::with(&[]);
    for rank in ["PMI_SIZE=2 PMI_RANK=0", "PMIX_RANK=1", "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1"] {
        scratch.fails(&format!("{rank} solve -n 4"), 2, "SPARSUM_NO_MPI=1");
        assert_eq!(
            scratch.json(&format!("{rank} SPARSUM_NO_MPI=1 solve -n 4 --json"), 0)["ranks"],
            1
        );
    }
}

#[test]
fn a_second_solve_in_a_script_is_refused_or_works_alone() {
    let scratch = Scratch::with(&[]);
    scratch.fails(&each(2, "solve -n 4 && solve -n 5"), 2, "SPARSUM_NO_MPI=1");
    scratch.succeeds(&each(2, "solve -n 4 && SPARSUM_NO_MPI=1 solve -n 5 -o x$R"));
    scratch.succeeds("solve -n 5 --check x0 && solve -n 5 --check x1");
}

#[test]
#[cfg(target_os = "linux")]
fn the_child_of_an_mpi_program_is_refused_or_works_alone() {
    let host = "#include <mpi.h>\n#include <stdlib.h>\nint main(int count, char **words) {\n\
        MPI_Init(0, 0); int status = system(words[1]); MPI_Finalize(); return status >> 8; }";
    let scratch = Scratch::with(&[("host.c", host)]);
    scratch.succeeds("mpicc host.c -o host");
    scratch.fails(&each(2, r#"./host "solve -n 4""#), 2, "SPARSUM_NO_MPI=1");
    let reports = scratch.succeeds(&each(2, r#"./host "SPARSUM_NO_MPI=1 solve -n 4""#));
    assert_eq!(reports.matches("converged").count(), 2);
}
