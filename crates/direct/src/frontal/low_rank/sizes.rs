//! Which fronts are large enough to be compressed.

use crate::symbolic::Node;

/// The most unknowns in a cluster. The unit tests take small ones, to have many in small matrices.
pub const CLUSTER: usize = if cfg!(test) { 12 } else { 384 };

/// Whether a front is large enough for products of low rank to repay finding them.
pub fn is_compressed(node: &Node) -> bool {
    node.pivots as usize >= CLUSTER / 2 && (node.pivots + node.border) as usize >= 5 * CLUSTER
}

/// Whether a front is large enough to be stored in strips.
pub fn is_packed(node: &Node) -> bool {
    node.border as usize >= CLUSTER / 6 || is_compressed(node)
}

/// The most entries of such a front that stay out of the strips.
pub fn unpacked_entries(node: &Node) -> usize {
    let pivots = node.pivots as usize;
    pivots * if is_compressed(node) { pivots.min(CLUSTER) } else { pivots }
}
