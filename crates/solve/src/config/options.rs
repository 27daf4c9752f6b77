//! What a caller says about a solve.

use sparsum_matrix::{Csr, Dense};

use super::parameters::Parameters;
use super::plan::Family;

/// What the user may say about a solve. The default needs no tuning.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options<T> {
    /// The kinds of method to choose from.
    pub family: Family,
    /// Any parameter that says how to solve, and not only when to stop, names a method, which is
    /// then run as named and never replaced.
    pub parameters: Parameters,
    /// Vectors that the matrix nearly annihilates, one to a column.
    pub near_null_space: Option<Dense<T>>,
    /// The place of each node or of each unknown, one to a row. Their rigid-body modes become the
    /// near-null space. On several ranks, they are those of nodes whose unknowns stand side by side.
    /// Beside a `gradient`, they are the places of its columns instead, and whole on every rank.
    pub coordinates: Option<Dense<f64>>,
    /// For edge or face elements, the mesh's discrete gradient: a row for each edge and a column for
    /// each node. Without it, what is needed is recovered from the matrix. It is whole on every rank.
    pub gradient: Option<Csr<f64>>,
    /// For face elements, the discrete curl: a row for each unknown and a column for each edge. It
    /// needs the `gradient` and the `coordinates`, and is whole on every rank.
    pub curl: Option<Csr<f64>>,
    /// Whether each row is a pressure row. It names Schur pressure correction.
    pub pressure_mask: Option<Vec<bool>>,
    /// A factor for each row. It names CPR with dynamic row sums.
    pub cpr_weights: Option<Vec<f64>>,
    /// The unknowns of a node or a cell, when they are known; found from the pattern otherwise.
    pub block_size: Option<usize>,
    /// Whether a named smoother takes the block between two nodes for a single value, as in block
    /// ILU and block Gauss-Seidel.
    pub smooths_blocks: bool,
    /// Whether an update will be called. The first setup then keeps what makes that cheap, at
    /// the price of more memory. Otherwise the first update that needs new coarse levels is a fresh setup.
    pub expects_updates: bool,
    /// Whether the preconditioner must be linear to double precision. A caller's GMRES or BiCGStab that applies it
    /// once more at the end needs that, or reports a residual which x does not have. It is slower.
    pub linear: bool,
    /// Whether each rank must solve with the rows that it was given. Otherwise a method that is not named moves them
    /// where that saves many messages. Every vector is in the caller's rows either way.
    pub keeps_rows: bool,
}

impl<T> Default for Options<T> {
    fn default() -> Self {
        Self {
            family: Family::Auto,
            parameters: Parameters::default(),
            near_null_space: None,
            coordinates: None,
            gradient: None,
            curl: None,
            pressure_mask: None,
            cpr_weights: None,
            block_size: None,
            smooths_blocks: false,
            expects_updates: false,
            linear: false,
            keeps_rows: false,
        }
    }
}
