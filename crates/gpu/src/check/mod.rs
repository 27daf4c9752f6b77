//! Checks of a card: is it set up, right, fast and stable?

mod gemm;
mod info;
mod lu;
mod noise;
mod operands;
mod sensors;
mod stress;
mod tune;

pub use gemm::{Gemm, GemmRun, gemm};
pub use info::{Card, Component, Inventory, inventory};
pub use lu::random_matrix;
pub use operands::Accuracy;
pub use sensors::{Reading, Sensors};
pub use stress::{Round, Stress};
pub use tune::{Tuning, Winner, tune};

pub use crate::dense::cublas::Arithmetic;
