//! The numeric phase of the direct solver: multifrontal elimination, a level of the tree at a time.

mod batch;
mod elimination;
mod eliminator;
mod front;
mod host_pivots;
mod room;
mod substitution;
mod tree;

pub use eliminator::eliminator;
