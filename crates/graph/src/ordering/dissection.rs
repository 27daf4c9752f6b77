//! Nested dissection: a separator comes after the two parts that it leaves, which are ordered the
//! same way and in parallel. George, "Nested dissection of a regular finite element mesh", 1973.

use std::sync::{Mutex, OnceLock};

use sparsum_matrix::memory::{self, Collect};

use super::coarsening::{Hierarchy, Weighted};
use super::least_fill::order_leaf;
use super::minimum_degree;
use super::refinement::Part;
use super::separator::{Effort, Workspace};
use crate::Error;
use crate::graph::Graph;

/// Parts of up to this many vertices are ordered by their fill.
const LEAF: usize = 256;

/// Each vertex stands for as many unknowns as its weight. Those with very many neighbours come last.
pub fn nested_dissection(graph: &Graph, weights: &[u32]) -> Result<Vec<u32>, Error> {
    if weights.iter().map(|&weight| u64::from(weight)).sum::<u64>() >= 1 << 30 {
        return Err(Error::TooLarge);
    }
    let (n, limit) = (graph.vertices() as u32, graph.pattern().dense_row_length());
    let is_dense = |&vertex: &u32| graph.neighbors(vertex).len() > limit;
    let (dense, whole) =
        ((0..n).filter(is_dense).into_vec(), Weighted { graph, weights, strengths: &[] });
    if dense.is_empty() {
        return dissect(whole);
    }
    let sparse = (0..n).filter(|v| !is_dense(v)).into_vec();
    let weights = sparse.iter().map(|&v| weights[v as usize]).into_vec();
    let order =
        dissect(whole.restricted(&sparse, weights, &mut memory::zeroed(n as usize)).view())?;
    Ok(order.into_iter().map(|at| sparse[at as usize]).chain(dense).into_vec())
}

fn dissect(whole: Weighted) -> Result<Vec<u32>, Error> {
    let mut order = (0..whole.weights.len() as u32).into_vec();
    let (hierarchy, idle, failure) = (Hierarchy::new(whole, 0), Mutex::default(), OnceLock::new());
    let dissection = Dissection { hierarchy, idle, failure };
    rayon::scope(|scope| dissection.order(scope, &mut order));
    dissection.failure.into_inner().map_or(Ok(order), Err)
}

/// All parts share one coarsening, which on twenty meshes gave as little fill as one for each.
struct Dissection<'a> {
    hierarchy: Hierarchy<'a>,
    idle: Mutex<Vec<Workspace>>,
    failure: OnceLock<Error>,
}

impl Dissection<'_> {
    /// Puts some vertices into the order of elimination. Each part is a task that waits for no other, or a
    /// thread that has taken one while it waits for its trials would be gone for a whole subtree.
    fn order<'s>(&'s self, scope: &rayon::Scope<'s>, vertices: &'s mut [u32]) {
        let whole = self.hierarchy.level(0);
        if vertices.len() <= LEAF {
            return order_leaf(whole.graph, vertices);
        }
        let effort = Effort::for_part(vertices.len(), whole.weights.len());
        let (parts, _) = self
            .with_workspace(|workspace| workspace.separate(&self.hierarchy, vertices, effort, 0));
        let count = |side: Part| parts.iter().filter(|&&part| part == side).count();
        let (left, right, old) = (count(Part::Left), count(Part::Right), memory::copied(vertices));
        if left == 0 || right == 0 {
            let own = self.with_workspace(|workspace| workspace.restrict(whole, vertices));
            return match minimum_degree(own.view().graph) {
                Ok(order) => vertices
                    .iter_mut()
                    .zip(order)
                    .for_each(|(vertex, at)| *vertex = old[at as usize]),
                Err(error) => _ = self.failure.set(error),
            };
        }
        let mut next = [0, 0, left, left + right];
        for (vertex, part) in old.into_iter().zip(parts) {
            vertices[next[part as usize]] = vertex;
            next[part as usize] += 1;
        }
        let (left, right) = vertices[..left + right].split_at_mut(left);
        for part in [left, right] {
            scope.spawn(|scope| self.order(scope, part));
        }
    }

    fn with_workspace<R>(&self, work: impl FnOnce(&mut Workspace) -> R) -> R {
        let idle = || self.idle.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let spare = idle().pop();
        let mut workspace = spare.unwrap_or_else(|| Workspace::new(&self.hierarchy));
        let result = work(&mut workspace);
        idle().push(workspace);
        result
    }
}
