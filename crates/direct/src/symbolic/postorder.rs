//! The order in which a forest is eliminated.

use sparsum_graph::NONE;
use sparsum_matrix::memory;

/// A postorder of a forest in which parents have larger numbers than their children.
/// `siblings` lists all nodes, in the order wanted among the children of each parent.
pub fn postorder(parent: &[u32], siblings: impl DoubleEndedIterator<Item = u32>) -> Vec<u32> {
    let n = parent.len();
    let above = |node: usize| if parent[node] == NONE { n } else { parent[node] as usize };
    let mut size = memory::filled(1u32, n + 1);
    for node in 0..n {
        size[above(node)] += size[node];
    }
    // How far each node comes before its parent, and from that where it comes.
    let (mut gap, mut taken) = (memory::zeroed(n + 1), memory::filled(1, n + 1));
    for node in siblings.rev().map(|node| node as usize) {
        gap[node] = taken[above(node)];
        taken[above(node)] += size[node];
    }
    let mut order = memory::zeroed(n);
    for node in (0..n).rev() {
        gap[node] += gap[above(node)];
        order[n - gap[node] as usize] = node as u32;
    }
    order
}
