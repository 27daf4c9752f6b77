//! Whether an MPI launcher has started this process, which is known without an MPI library.

/// The variables for a process's rank and for the number of ranks: Open MPI's, and those of MPICH,
/// its descendants and Slurm.
const VARIABLES: [[&str; 2]; 2] =
    [["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"], ["PMI_RANK", "PMI_SIZE"]];

/// The rank of this process, if it is one of several.
pub fn launched_rank() -> Option<usize> {
    let number = |name: &str| std::env::var(name).ok()?.parse::<usize>().ok();
    VARIABLES.iter().find_map(|[rank, ranks]| number(rank).filter(|_| number(ranks) > Some(1)))
}
