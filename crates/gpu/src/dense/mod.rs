//! Dense LU on a card, by cuBLAS and cuSOLVER.

mod card;
pub(crate) mod cublas;
mod cusolver;
mod mixed;
mod speed;
mod spread;

pub use card::{DenseCard, DenseMatrix};
pub use speed::DenseSpeed;
