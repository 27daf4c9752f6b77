//! Finds the nodes of a system with several unknowns at each, whose graph is far smaller to order.
//! After Ashcraft, "Compressed graphs and the minimum degree algorithm", 1995; but the rows of a node
//! need only touch the same nodes, since entries that cancel to zero are seldom stored.

use rayon::prelude::*;
use sparsum_matrix::memory::{self, Collect, Grow};

use super::scramble;
use crate::graph::Graph;

const LARGEST_NODE: usize = 6;
/// Smaller graphs take no time to order.
const FEWEST_VERTICES: usize = 20_000;
const SAMPLES: u32 = 256;
/// On average, a row must touch this share of the nodes that its node touches, and fill this share
/// of its places in them.
const SHARED: f64 = 0.95;
const FILLED: f64 = 0.6;

/// The graph of runs of `size` vertices.
pub struct Nodes {
    /// The graph of the nodes.
    pub graph: Graph,
    size: u32,
}

impl Nodes {
    /// The nodes of a graph, if they have several vertices each.
    pub fn find(graph: &Graph) -> Option<Self> {
        let n = Some(graph.vertices()).filter(|&n| n >= FEWEST_VERTICES)?;
        let mut sizes = (2..=LARGEST_NODE).rev().filter(|&size| n.is_multiple_of(size));
        let size = sizes.find(|&size| fits(graph, size as u32))? as u32;
        let nodes = (0..n as u32 / size).into_par_iter();
        let lists: Vec<_> = memory::par_collect(
            nodes.map(|node| neighbors(graph, node * size..(node + 1) * size, size)),
        );
        let mut offsets = vec![0];
        lists.iter().for_each(|list| offsets.append_one(offsets[offsets.len() - 1] + list.len()));
        Some(Self {
            graph: Graph { offsets, targets: lists.iter().flatten().copied().into_vec() },
            size,
        })
    }

    /// Turns an order of the nodes into one of the vertices.
    pub fn expand(&self, order: &[u32]) -> Vec<u32> {
        order.iter().flat_map(|node| node * self.size..(node + 1) * self.size).into_vec()
    }
}

/// The other nodes that some vertices of one node touch.
fn neighbors(graph: &Graph, vertices: std::ops::Range<u32>, size: u32) -> Vec<u32> {
    let (own, mut nodes) = (vertices.start / size, Vec::new());
    for vertex in vertices {
        nodes.extend(graph.neighbors(vertex).iter().map(|&v| v / size).filter(|&node| node != own));
        nodes.dedup();
    }
    nodes.sort();
    nodes.dedup();
    memory::copied(&nodes)
}

fn fits(graph: &Graph, size: u32) -> bool {
    let (mut of_nodes, mut of_rows, mut entries) = (0.0, 0.0, 0.0);
    for node in (0..SAMPLES).map(|k| scramble(k) % (graph.vertices() as u32 / size)) {
        let vertices = node * size..(node + 1) * size;
        of_nodes += f64::from(size) * neighbors(graph, vertices.clone(), size).len() as f64;
        for vertex in vertices {
            of_rows += neighbors(graph, vertex..vertex + 1, size).len() as f64;
            entries += graph.neighbors(vertex).iter().filter(|&&v| v / size != node).count() as f64;
        }
    }
    of_rows >= SHARED * of_nodes && entries > FILLED * f64::from(size) * of_nodes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Pattern;
    use sparsum_matrix::Csr;

    #[test]
    fn nodes_are_found_despite_missing_entries_and_only_where_there_are_some() {
        for size in [1, 2, 3, 6] {
            let points = 21_600 / size;
            let row = |i: usize| {
                let (p, own) = (i / size, i % size);
                let later = [(p + 1, p % 150 < 149), (p + 150, p + 150 < points)];
                let places = later.into_iter().filter(|near| near.1).flat_map(move |(q, _)| {
                    (0..size).filter(move |k| (own * size + k) % 4 != 1).map(move |k| size * q + k)
                });
                places.map(|j| (j, 1.0))
            };
            let a = Csr::from_rows(21_600, (0..21_600).map(row)).unwrap();
            let nodes = Nodes::find(&Graph::symmetrized(Pattern::of(&a)));
            assert_eq!(nodes.as_ref().map_or(1, |nodes| nodes.size as usize), size);
            if let Some(nodes) = nodes {
                assert_eq!(nodes.graph.neighbors(151), [1, 150, 152, 301]);
                assert!(
                    nodes
                        .expand(&[1, 0])
                        .into_iter()
                        .eq((size..2 * size).chain(0..size).map(|v| v as u32))
                );
            }
        }
    }
}
