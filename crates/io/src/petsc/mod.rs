//! What PETSc's viewers write.

pub(crate) mod binary;
mod scalar;
pub(crate) mod text;
pub(crate) mod write;

const MATRIX_CLASS: i64 = 1_211_216;
const VECTOR_CLASS: i64 = 1_211_214;
/// In place of the number of entries, this marks a dense matrix.
const DENSE: i64 = -1;
