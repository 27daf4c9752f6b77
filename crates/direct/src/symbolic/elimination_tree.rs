//! The elimination tree and the length of each column of the factor, in nearly linear time.
//! Gilbert, Ng and Peyton, "An efficient algorithm to compute row and column counts for sparse
//! Cholesky factorization", 1994.

use sparsum_graph::{Graph, NONE, inverse};
use sparsum_matrix::memory::{self, Collect};

use super::postorder::postorder;

/// Columns are numbered in a postorder of the tree.
pub struct EliminationTree {
    /// The vertex of each column.
    pub order: Vec<u32>,
    pub parent: Vec<u32>,
    /// The entries in each column of the factor, the diagonal included.
    pub counts: Vec<u32>,
}

impl EliminationTree {
    pub fn new(graph: &Graph, order: &[u32]) -> Self {
        let parent = parents(graph, order);
        let post = postorder(&parent, 0..order.len() as u32);
        let renamed = inverse(&post);
        let rename = |node: u32| if node == NONE { NONE } else { renamed[node as usize] };
        let order: Vec<u32> = post.iter().map(|&node| order[node as usize]).into_vec();
        let parent: Vec<u32> = post.iter().map(|&node| rename(parent[node as usize])).into_vec();
        let counts = column_counts(graph, &order, &parent);
        Self { order, parent, counts }
    }

    /// The additions and multiplications of a real Cholesky factorisation.
    pub fn flops(&self) -> f64 {
        self.counts.iter().map(|&count| f64::from(count).powi(2)).sum()
    }
}

fn parents(graph: &Graph, order: &[u32]) -> Vec<u32> {
    let position = inverse(order);
    let (mut parent, mut shortcut) =
        (memory::filled(NONE, order.len()), memory::filled(NONE, order.len()));
    for (column, &vertex) in (0..).zip(order) {
        for &neighbor in graph.neighbors(vertex) {
            let mut node = position[neighbor as usize];
            while node < column {
                let next = std::mem::replace(&mut shortcut[node as usize], column);
                if next == NONE {
                    parent[node as usize] = column;
                }
                node = next;
            }
        }
    }
    parent
}

/// Each row of the factor is a subtree. It adds one at its leaves, and takes one away where their
/// paths meet and above its root, so that sums over descendants count the rows through a column.
fn column_counts(graph: &Graph, order: &[u32], parent: &[u32]) -> Vec<u32> {
    let n = order.len();
    let position = inverse(order);
    let mut first_descendant: Vec<u32> = (0..n as u32).into_vec();
    let mut ancestor = memory::copied(&first_descendant);
    let (mut last_entry, mut last_leaf) = (memory::filled(NONE, n), memory::filled(NONE, n));
    let mut counts = memory::zeroed::<i32>(n);
    for column in 0..n {
        let first = first_descendant[column];
        counts[column] += i32::from(first as usize == column);
        let rows = graph.neighbors(order[column]).iter().map(|&v| position[v as usize] as usize);
        for row in rows.filter(|&row| row > column) {
            let previous = std::mem::replace(&mut last_entry[row], column as u32);
            if previous == NONE || previous < first {
                counts[column] += 1;
                let leaf = std::mem::replace(&mut last_leaf[row], column as u32);
                if leaf != NONE {
                    counts[find_root(&mut ancestor, leaf as usize)] -= 1;
                }
            }
        }
        if parent[column] != NONE {
            let above = parent[column] as usize;
            ancestor[column] = parent[column];
            first_descendant[above] = first_descendant[above].min(first);
            counts[above] += counts[column] - 1;
        }
    }
    counts.into_iter().map(|count| count as u32).into_vec()
}

fn find_root(ancestor: &mut [u32], mut node: usize) -> usize {
    while ancestor[node] as usize != node {
        ancestor[node] = ancestor[ancestor[node] as usize];
        node = ancestor[node] as usize;
    }
    node
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use sparsum_matrix::Csr;

    use super::*;
    use sparsum_graph::Pattern;

    #[test]
    fn the_tree_and_the_counts_agree_with_plain_elimination() {
        for n in 1..60usize {
            let row = |i: usize| BTreeSet::from([(i * i + 3) % n, (7 * i + n / 2) % n]);
            let rows = (0..n).map(|i| row(i).into_iter().map(|j| (j, 1.0)));
            let graph = Graph::symmetrized(Pattern::of(&Csr::from_rows(n, rows).unwrap()));
            let tree = EliminationTree::new(&graph, &Vec::from_iter((0..n as u32).rev()));
            let position = inverse(&tree.order);
            let mut below = vec![BTreeSet::new(); n];
            for j in 0..n {
                let mut rows = std::mem::take(&mut below[j]);
                rows.extend(graph.neighbors(tree.order[j]).iter().map(|&v| position[v as usize]));
                rows.retain(|&i| i as usize > j);
                assert_eq!(tree.counts[j] as usize, rows.len() + 1);
                assert_eq!(tree.parent[j], rows.first().copied().unwrap_or(NONE));
                if let Some(&parent) = rows.first() {
                    below[parent as usize].extend(rows);
                }
            }
        }
    }
}
