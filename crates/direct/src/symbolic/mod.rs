//! What is known of a factorisation from the pattern alone.

mod assembly_tree;
mod borders;
mod clusters;
mod elimination_tree;
mod order;
mod postorder;
mod schedule;

pub use assembly_tree::{AssemblyTree, Node};
pub use borders::borders;
pub use clusters::Clusters;
pub use elimination_tree::EliminationTree;
pub use order::{Grouped, cheapest_tree};
pub use schedule::{Task, bottom_up, split_into_tasks, top_down};
