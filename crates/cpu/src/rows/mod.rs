//! Work on single rows, and the making of a matrix from rows that tasks have computed.

pub mod block_row;
pub mod buffer;
pub mod builder;
pub mod forecast;
pub mod inverse;
pub mod measures;
pub mod survey;
mod table;
pub mod trimming;
