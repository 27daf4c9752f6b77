//! Whether an MPI launcher has started this process, which is known without an MPI library.

use std::fmt::Display;

use crate::{Failure, os};

/// Set to 1, it makes a process that has only inherited a launcher's variables work alone.
const OPT_OUT: &str = "SPARSUM_NO_MPI";

/// The variables for a process's rank and for the number of ranks. Slurm's come last, since they
/// describe the helpers of any other launcher that runs inside a Slurm job.
const VARIABLES: [(&str, Option<&str>); 6] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    // MPICH's Hydra and its descendants, and `srun --mpi=pmi2`.
    ("PMI_RANK", Some("PMI_SIZE")),
    ("MV2_COMM_WORLD_RANK", Some("MV2_COMM_WORLD_SIZE")),
    // Hydra with `-pmi-port`.
    ("PMI_ID", None),
    ("PMIX_RANK", None),
    (SLURM_RANK, Some(SLURM_RANKS)),
];
const SLURM_RANK: &str = "SLURM_PROCID";
/// Only `srun` sets this. A batch script, which is one process, has `SLURM_NTASKS` too.
const SLURM_RANKS: &str = "SLURM_STEP_NUM_TASKS";

/// What a launcher's variables say of this process.
#[derive(Debug, PartialEq)]
pub struct Launch {
    variable: &'static str,
    rank: usize,
    /// PMIx tells this only to an MPI library.
    ranks: Option<usize>,
}

impl Launch {
    /// The launch, if this process may be one of several ranks.
    pub fn find() -> Option<Self> {
        Self::among(|name| std::env::var(name).ok())
    }

    fn among(value: impl Fn(&str) -> Option<String>) -> Option<Self> {
        if value(OPT_OUT).is_some_and(|value| !matches!(&*value, "" | "0")) {
            return None;
        }
        let number = |name: &str| value(name)?.parse::<usize>().ok();
        let launch = VARIABLES.into_iter().find_map(|(variable, count)| {
            let rank = number(variable)?;
            let is_by_srun = variable == "PMIX_RANK" && number(SLURM_RANK) == Some(rank);
            let ranks = match count {
                Some(count) => Some(number(count)?),
                None => number(SLURM_RANKS).or(number("SLURM_NTASKS")).filter(|_| is_by_srun),
            };
            Some(Self { variable, rank, ranks })
        });
        launch.filter(|launch| launch.ranks.is_none_or(|ranks| ranks > 1))
    }

    /// Whether the launcher may have started just so many ranks.
    pub fn fits(&self, ranks: usize) -> bool {
        self.rank < ranks && self.ranks.is_none_or(|launched| launched == ranks)
    }

    /// Says why this process cannot be the rank that it seems to be, and how it can work alone.
    pub fn refusal(&self, cause: impl Display) -> Failure {
        let Self { variable, rank, ranks } = self;
        let count = ranks.map(|ranks| format!(" of {ranks}")).unwrap_or_default();
        Failure::bad_input(format!(
            "{variable} makes this process rank {rank}{count}, but {cause}. To solve alone, as a \
             script or a program under a launcher may want to, set {OPT_OUT}=1"
        ))
    }

    /// Runs what starts MPI, before there are other threads. A launcher admits one program as each
    /// rank, and MPI answers another with a wait that never ends, or with the exit code of a miss.
    pub fn join<V>(&self, start: impl FnOnce() -> V) -> Result<V, Failure> {
        if os::has_mpi_ancestor(&format!("{}={}", self.variable, self.rank)) {
            return Err(self.refusal("the MPI program that started it is that rank already"));
        }
        os::outlive(start)?.ok_or_else(|| {
            self.refusal(
                "MPI did not start: an earlier program has been that rank, or the launcher does \
                 not suit this MPI (srun needs --mpi=pmix or --mpi=pmi2)",
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(variables: &str) -> Option<(usize, Option<usize>)> {
        let pairs = || variables.split(' ').filter_map(|pair| pair.split_once('='));
        let value = |name: &str| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        Launch::among(value).map(|launch| (launch.rank, launch.ranks))
    }

    #[test]
    fn the_innermost_launcher_counts() {
        let (batch, step) = ("SLURM_PROCID=0 SLURM_NTASKS=8", "SLURM_STEP_NUM_TASKS=4");
        for (variables, expected) in [
            ("PMI_RANK=1 PMI_SIZE=3", Some((1, Some(3)))),
            ("PMI_RANK=1 PMI_SIZE=3 SPARSUM_NO_MPI=0", Some((1, Some(3)))),
            ("PMI_RANK=1 PMI_SIZE=3 SPARSUM_NO_MPI=1", None),
            ("PMI_ID=2", Some((2, None))),
            ("PMIX_RANK=0", Some((0, None))),
            (batch, None),
            (&format!("{batch} {step}"), Some((0, Some(4)))),
            (&format!("{batch} {step} PMIX_RANK=0"), Some((0, Some(4)))),
            (&format!("{batch} {step} PMIX_RANK=5"), Some((5, None))),
            (&format!("{batch} {step} OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1"), None),
            (&format!("{batch} PMIX_RANK=0 SLURM_STEP_NUM_TASKS=1"), None),
        ] {
            assert_eq!(found(variables), expected, "{variables}");
        }
    }
}
