//! What the rows of a matrix tell of the mesh behind it: nodes, their components, and the basis.

pub mod blocks;
mod components;
mod field;
pub mod flow;
mod layout;
mod nodes;
pub mod patches;
pub mod rigid;

pub use field::{Field, NEARLY_ZERO};
pub use layout::Layout;
pub use nodes::Nodes;
