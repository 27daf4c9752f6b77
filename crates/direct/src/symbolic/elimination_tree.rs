//! The elimination tree and the length of each column of the factor, in nearly linear time.
//! Gilbert, Ng and Peyton, "An efficient algorithm to compute row and column counts for sparse
//! Cholesky factorization", 1994.

use sparsum_graph::{Buckets, Graph, NONE, inverse};
use sparsum_matrix::memory::{self, Collect};

use super::postorder::postorder;

/// Columns are numbered in a postorder of the tree. Each stands for as many as its vertex weighs.
pub struct EliminationTree {
    /// The vertex of each column.
    pub order: Vec<u32>,
    pub parent: Vec<u32>,
    pub weights: Vec<u32>,
    /// The entries in each column of the factor, the diagonal included.
    pub counts: Vec<u32>,
}

impl EliminationTree {
    pub fn new(graph: &Graph, weights: &[u32], order: &[u32]) -> Self {
        let (permuted, weights) =
            (Permuted::new(graph, order), order.iter().map(|&v| weights[v as usize]).into_vec());
        let parent = parents(&permuted, order.len());
        let post = postorder(&parent, 0..order.len() as u32);
        let renamed = inverse(&post);
        let rename = |node: u32| if node == NONE { NONE } else { renamed[node as usize] };
        let in_post = |values: &[u32]| post.iter().map(|&node| values[node as usize]).into_vec();
        let parent: Vec<u32> = post.iter().map(|&node| rename(parent[node as usize])).into_vec();
        let counts = column_counts(&permuted, &weights, &post, &parent);
        Self { order: in_post(order), parent, weights: in_post(&weights), counts }
    }

    /// The additions and multiplications of a real Cholesky factorisation.
    pub fn flops(&self) -> f64 {
        let of_column = |(&count, &weight): (&u32, &u32)| {
            (count - weight + 1..=count).map(|rows| f64::from(rows).powi(2))
        };
        self.counts.iter().zip(&self.weights).flat_map(of_column).sum()
    }
}

/// The graph in the order of elimination, which threads prepare for the two sequential passes. Each
/// list starts with the number of earlier neighbours, and has those first.
struct Permuted(Buckets<u32>);

impl Permuted {
    fn new(graph: &Graph, order: &[u32]) -> Self {
        let position = inverse(order);
        let mut lists = Buckets::shaped(order.iter().map(|&v| graph.neighbors(v).len() + 1));
        lists.fill(|column, list| {
            let (mut front, mut back) = (1, list.len() - 1);
            for other in graph.neighbors(order[column]).iter().map(|&v| position[v as usize]) {
                (list[front], list[back]) = (other, other);
                let is_earlier = usize::from((other as usize) < column);
                (front, back) = (front + is_earlier, back + is_earlier - 1);
            }
            list[0] = front as u32 - 1;
        });
        Self(lists)
    }

    /// The earlier and the later neighbours.
    fn around(&self, column: u32) -> (&[u32], &[u32]) {
        let list = self.0.get(column as usize);
        list[1..].split_at(list[0] as usize)
    }
}

fn parents(graph: &Permuted, n: usize) -> Vec<u32> {
    let (mut parent, mut shortcut) = (memory::filled(NONE, n), memory::filled(NONE, n));
    for column in 0..n as u32 {
        for mut node in graph.around(column).0.iter().copied() {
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

/// Each row of the factor is a subtree. It adds its weight at its leaves, and takes it away where their
/// paths meet and above its root, so that sums over descendants count the rows through a column.
/// Rows keep the numbers that they had before the postorder.
fn column_counts(graph: &Permuted, weights: &[u32], post: &[u32], parent: &[u32]) -> Vec<u32> {
    let n = post.len();
    let mut first_descendant: Vec<u32> = (0..n as u32).into_vec();
    let mut ancestor = memory::copied(&first_descendant);
    let (mut last_entry, mut last_leaf) = (memory::filled(NONE, n), memory::filled(NONE, n));
    let mut counts = memory::zeroed::<i32>(n);
    for column in 0..n {
        let (first, own) = (first_descendant[column], weights[post[column] as usize] as i32);
        counts[column] += own * i32::from(first as usize == column);
        for row in graph.around(post[column]).1.iter().map(|&row| row as usize) {
            let previous = std::mem::replace(&mut last_entry[row], column as u32);
            if previous == NONE || previous < first {
                counts[column] += weights[row] as i32;
                let leaf = std::mem::replace(&mut last_leaf[row], column as u32);
                if leaf != NONE {
                    counts[find_root(&mut ancestor, leaf as usize)] -= weights[row] as i32;
                }
            }
        }
        if parent[column] != NONE {
            let above = parent[column] as usize;
            ancestor[column] = parent[column];
            first_descendant[above] = first_descendant[above].min(first);
            counts[above] += counts[column] - own;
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
            let weights = Vec::from_iter((0..n as u32).map(|v| 1 + v % 3));
            let tree = EliminationTree::new(&graph, &weights, &Vec::from_iter((0..n as u32).rev()));
            let position = inverse(&tree.order);
            let mut below = vec![BTreeSet::new(); n];
            for j in 0..n {
                let mut rows = std::mem::take(&mut below[j]);
                rows.extend(graph.neighbors(tree.order[j]).iter().map(|&v| position[v as usize]));
                rows.retain(|&i| i as usize > j);
                let weight = |i: &u32| weights[tree.order[*i as usize] as usize];
                assert_eq!(tree.counts[j], rows.iter().chain([&(j as u32)]).map(weight).sum());
                assert_eq!(tree.parent[j], rows.first().copied().unwrap_or(NONE));
                if let Some(&parent) = rows.first() {
                    below[parent as usize].extend(rows);
                }
            }
        }
    }
}
