//! The choice between minimum degree and nested dissection.

use std::collections::HashSet;

use sparsum_graph::{Graph, Pattern, Supervariables, minimum_degree, nested_dissection, scramble};

use super::EliminationTree;
use crate::Error;
use crate::weak_pivots::WeakPivots;

/// Nested dissection is tried when minimum degree leaves more flops than this for each edge, a
/// vertex counting as ten: below it, finding the separators takes longer than they can save.
const FLOPS_WORTH_DISSECTING: f64 = 3e3;
/// A mesh has so many unknowns, and a search of so many vertices in it comes to a level this wide.
const FEWEST_UNKNOWNS: usize = 20_000;
const SEARCHED: usize = 2000;
const LEAST_WIDTH: usize = 40;

/// The groups of a pattern's rows, and all of their order that needs no values.
pub struct Grouped {
    pub groups: Supervariables,
    /// Only for a mesh.
    dissection: Option<Vec<u32>>,
}

impl Grouped {
    pub fn new(a: Pattern, is_apart: &[bool]) -> Result<Self, Error> {
        let groups = Supervariables::find(a, is_apart);
        let Supervariables { graph, weights, .. } = &groups;
        let is_large_mesh = a.rows() > FEWEST_UNKNOWNS && is_mesh(graph);
        let dissection = is_large_mesh.then(|| nested_dissection(graph, weights)).transpose()?;
        Ok(Self { groups, dissection })
    }

    /// Whether each weak row can be moved by itself.
    pub fn suits(&self, weak: &WeakPivots) -> bool {
        weak.rows().all(|row| self.groups.weights[self.groups.group_of[row] as usize] == 1)
    }
}

/// A flop of Cholesky's stands for `weight` of the factorisation's. A tree that `is_shallow` comes from a
/// dissection wherever that costs few flops, or no more than twice as many.
pub fn cheapest_tree(
    Grouped { groups, dissection }: &Grouped,
    weak: &WeakPivots,
    weight: f64,
    is_shallow: bool,
) -> Result<EliminationTree, Error> {
    let Supervariables { graph, weights, .. } = groups;
    let eliminate =
        |order: &[u32]| EliminationTree::new(graph, weights, &weak.postpone(groups, order));
    if let Some(order) = dissection {
        return Ok(eliminate(order));
    }
    let first = eliminate(&minimum_degree(graph)?);
    let size = (graph.targets.len() + 10 * graph.vertices()) as f64;
    let free = FLOPS_WORTH_DISSECTING * size / weight;
    if first.flops() <= free && !is_shallow {
        return Ok(first);
    }
    let second = eliminate(&nested_dissection(graph, weights)?);
    let allowance = if is_shallow { (2.0 * first.flops()).max(free) } else { first.flops() };
    Ok(if second.flops() < allowance { second } else { first })
}

/// Whether the degrees are even, and the graph is neither a tree nor a thin band, on which minimum
/// degree does better.
fn is_mesh(graph: &Graph) -> bool {
    let (n, edges) = (graph.vertices(), graph.targets.len());
    let is_even = graph.offsets.windows(2).all(|ends| ends[1] - ends[0] <= 8 * edges / n);
    let is_wide = |&seed: &u32| {
        let mut level = vec![scramble(seed) % n as u32];
        let mut seen = HashSet::from([level[0]]);
        while (1..LEAST_WIDTH).contains(&level.len()) && seen.len() < SEARCHED {
            level = level
                .iter()
                .flat_map(|&v| graph.neighbors(v))
                .copied()
                .filter(|&v| seen.insert(v))
                .collect();
        }
        level.len() >= LEAST_WIDTH
    };
    is_even && edges >= 7 * n / 2 && (0..5).filter(is_wide).count() >= 3
}
