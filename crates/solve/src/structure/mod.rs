//! What the rows of a matrix tell of the mesh behind it: nodes, edges, cells, and the basis.

pub mod blocks;
pub mod cells;
mod cluster;
mod components;
pub mod edge_basis;
pub mod expansion;
mod field;
pub mod flow;
mod gradient;
pub mod hubs;
mod incidence;
mod layout;
mod nodes;
mod operators;
mod passes;
pub mod patches;
pub mod rigid;
pub mod runs;
pub mod stars;

pub use field::{Field, NEARLY_ZERO};
pub use layout::Layout;
pub use nodes::Nodes;
pub use operators::Operators;
pub use passes::recover_gradient;
