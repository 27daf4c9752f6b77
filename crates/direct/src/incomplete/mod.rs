//! Incomplete LU factorisations, for preconditioning.

pub mod blocks;
pub mod diagonal;
pub mod factors;
pub mod levels;
pub mod pattern;
pub mod power;
pub mod threshold;
