//! The keys of AMGCL's programs that have no counterpart here.

const DEFLATION: &str =
    "deflation is not available; give multigrid the vectors as its near-null space";
const DISTRIBUTED: &str =
    "it belongs to AMGCL's MPI solver; under mpirun, solve takes the keys of one process";

/// The start of a key, and why it is refused.
const REFUSED: [(&str, &str); 10] = [
    ("nvec", DEFLATION),
    ("vec", DEFLATION),
    ("num_def_vec", DEFLATION),
    ("def_vec", DEFLATION),
    ("local.", DISTRIBUTED),
    ("isolver.", DISTRIBUTED),
    ("dsolver.", DISTRIBUTED),
    ("precond.direct.", DISTRIBUTED),
    ("precond.repart.", DISTRIBUTED),
    ("precond.coarsening.aggr.nullspace.", DISTRIBUTED),
];

/// What to say of a key that is no misspelling.
pub fn refusal(key: &str) -> Option<String> {
    let (_, why) = REFUSED.iter().find(|(start, _)| key.starts_with(start))?;
    Some(format!("{key} cannot be used: {why}"))
}
