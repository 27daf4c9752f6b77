//! Groups columns into fronts, accepting some stored zeros for the sake of larger dense blocks.
//! Ashcraft and Grimes, "The influence of relaxed supernode partitions on the multifrontal
//! method", 1989.

use std::cmp::Reverse;
use std::ops::Range;

use sparsum_graph::{Buckets, NONE, inverse};
use sparsum_matrix::memory::{self, Collect, Grow};

use super::EliminationTree;
use super::postorder::postorder;

// What a front costs, in units of one entry of an update handed to the parent.
const COST_OF_FRONT: f64 = 600.0;
const COST_OF_STORED_ENTRY: f64 = 4.0;
const COST_OF_FLOP: f64 = 0.02;

/// A dense front, as it is when no pivot is delayed.
#[derive(Clone, Copy)]
pub struct Node {
    /// The number of pivots before its own.
    pub first_pivot: u32,
    /// The number of its own.
    pub pivots: u32,
    /// The number of later rows that its elimination updates.
    pub border: u32,
    /// The front that takes its update, or `u32::MAX`.
    pub parent: u32,
}

impl Node {
    pub(crate) fn pivot_range(&self) -> Range<u32> {
        self.first_pivot..self.first_pivot + self.pivots
    }

    /// The additions and multiplications of a real symmetric elimination.
    pub fn flops(&self) -> f64 {
        let (p, b) = (f64::from(self.pivots), f64::from(self.border));
        p * (p * p / 3.0 + b * (p + b))
    }

    /// The time to process the front, in arbitrary units.
    pub(crate) fn work(&self) -> f64 {
        let update = f64::from(self.border).powi(2) / 2.0;
        COST_OF_FRONT + update + COST_OF_STORED_ENTRY * self.entries() + COST_OF_FLOP * self.flops()
    }

    fn entries(&self) -> f64 {
        f64::from(self.pivots) * (f64::from(self.pivots) / 2.0 + f64::from(self.border))
    }
}

/// The fronts in postorder, the heaviest child first.
pub struct AssemblyTree {
    /// The vertices whose unknowns are the pivots of each front.
    pub members: Buckets<u32>,
    pub nodes: Vec<Node>,
    pub children: Buckets<u32>,
}

impl AssemblyTree {
    pub fn new(tree: &EliminationTree) -> Self {
        let (mut nodes, mut node_of) = supernodes(tree);
        amalgamate(&mut nodes, &mut node_of);

        let work = subtree_work(&nodes);
        let mut heaviest_first: Vec<u32> = (0..nodes.len() as u32).into_vec();
        memory::sort_by_key(&mut heaviest_first, |&node| Reverse(work[node as usize].to_bits()));
        let parents: Vec<u32> = nodes.iter().map(|node| node.parent).into_vec();
        let post = postorder(&parents, heaviest_first.into_iter());
        let renamed = inverse(&post);
        let mut nodes: Vec<Node> = post.iter().map(|&node| nodes[node as usize]).into_vec();
        let mut next_pivot = 0;
        for node in &mut nodes {
            node.first_pivot = next_pivot;
            next_pivot += node.pivots;
            node.parent = renamed.get(node.parent as usize).copied().unwrap_or(NONE);
        }

        let owners = node_of.iter().map(|&node| renamed[node as usize] as usize);
        let members = Buckets::new(nodes.len(), 0, owners.zip(tree.order.iter().copied()));
        let links = nodes.iter().zip(0..).filter(|(node, _)| node.parent != NONE);
        let links = links.map(|(node, child)| (node.parent as usize, child));
        let children = Buckets::new(nodes.len(), 0, links);
        Self { members, nodes, children }
    }
}

/// The work of each node together with its descendants.
pub fn subtree_work(nodes: &[Node]) -> Vec<f64> {
    let mut work: Vec<f64> = nodes.iter().map(Node::work).into_vec();
    for (child, node) in nodes.iter().enumerate().filter(|(_, node)| node.parent != NONE) {
        work[node.parent as usize] += work[child];
    }
    work
}

/// The runs of columns that share a pattern, and the run of each column.
fn supernodes(tree: &EliminationTree) -> (Vec<Node>, Vec<u32>) {
    let (mut nodes, mut node_of) = (Vec::<Node>::new(), memory::with_capacity(tree.order.len()));
    for (column, (&parent, &count)) in (0..).zip(tree.parent.iter().zip(&tree.counts)) {
        let pivots = tree.weights[column as usize];
        let alone = Node { first_pivot: 0, pivots, border: count - pivots, parent };
        match nodes.last_mut() {
            Some(run) if run.parent == column && run.border == count => {
                *run = Node { pivots: run.pivots + pivots, ..alone };
            }
            _ => nodes.append_one(alone),
        }
        node_of.push(nodes.len() as u32 - 1);
    }
    for node in nodes.iter_mut().filter(|node| node.parent != NONE) {
        node.parent = node_of[node.parent as usize];
    }
    (nodes, node_of)
}

/// Merges each node into its parent if one front is less work than two.
fn amalgamate(nodes: &mut Vec<Node>, node_of: &mut [u32]) {
    let (mut survives, mut zeros) =
        (memory::filled(true, nodes.len()), memory::zeroed::<f64>(nodes.len()));
    for child in 0..nodes.len() {
        let node = nodes[child];
        if let Some(parent) = nodes.get_mut(node.parent as usize) {
            let merged = Node { pivots: parent.pivots + node.pivots, ..*parent };
            // Each step along a chain looks like a gain by itself, so earlier padding counts too.
            let padding = zeros[child] + zeros[node.parent as usize];
            if merged.work() + padding * COST_OF_STORED_ENTRY / 2.0 < parent.work() + node.work() {
                zeros[node.parent as usize] =
                    padding + merged.entries() - parent.entries() - node.entries();
                (*parent, survives[child]) = (merged, false);
            }
        }
    }
    let mut renamed = memory::filled(NONE, nodes.len());
    let mut remaining = survives.iter().filter(|&&survives| survives).count() as u32;
    for (at, node) in nodes.iter_mut().enumerate().rev() {
        node.parent = renamed.get(node.parent as usize).copied().unwrap_or(NONE);
        remaining -= u32::from(survives[at]);
        renamed[at] = if survives[at] { remaining } else { node.parent };
    }
    node_of.iter_mut().for_each(|node| *node = renamed[*node as usize]);
    *nodes = nodes.iter().zip(survives).filter(|(_, survives)| *survives).map(|n| *n.0).into_vec();
}
