//! The reverse Cuthill-McKee order, which gathers the entries near the diagonal.
//! George and Liu, "An implementation of a pseudoperipheral node finder", 1979.

use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::graph::{Graph, Pattern};

/// A narrow-band order of the rows and columns of `a`: new row `i` is old row `order[i]`.
pub fn reverse_cuthill_mckee<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    let mut order = fronts(Pattern::of(a), usize::MAX);
    order.reverse();
    order
}

/// Each component front by front, from the far end that at most so many sweeps find.
pub fn fronts(pattern: Pattern, most_sweeps: usize) -> Vec<u32> {
    let is_symmetric =
        pattern.is_symmetric() && pattern.columns.iter().all(|&j| (j as usize) < pattern.rows());
    let symmetrized = (!is_symmetric).then(|| Graph::symmetrized(pattern));
    let graph = symmetrized.as_ref().map_or(pattern, Graph::pattern);
    let n = graph.rows();
    let (mut order, mut seen) = (memory::with_capacity(n), memory::zeroed::<bool>(n));
    for seed in 0..n as u32 {
        if seen[seed as usize] {
            continue;
        }
        let start = order.len();
        let (mut depth, mut far) = sweep(graph, seed, &mut seen, &mut order);
        for _ in 1..most_sweeps {
            order.drain(start..).for_each(|vertex| seen[vertex as usize] = false);
            let previous_depth = depth;
            (depth, far) = sweep(graph, far, &mut seen, &mut order);
            if depth <= previous_depth {
                break;
            }
        }
    }
    order
}

/// Appends the component of `root` level by level. Returns the number of levels, and the vertex of
/// least degree in the last one.
fn sweep(graph: Pattern, root: u32, seen: &mut [bool], order: &mut Vec<u32>) -> (usize, u32) {
    let degree = |vertex: &u32| graph.row(*vertex as usize).len();
    let (mut start, mut depth, mut far) = (order.len(), 0, root);
    seen[root as usize] = true;
    order.push(root);
    while let Some(least) = order[start..].iter().copied().min_by_key(degree) {
        let end = order.len();
        for at in start..end {
            graph.prefetch_rows(&order[at..]);
            let (found, neighbors) = (order.len(), graph.row(order[at] as usize));
            // Whether a neighbour is new cannot be predicted, so this loop does not branch on it.
            let mut count = found;
            order.set_length(found + neighbors.len(), 0);
            for &v in neighbors {
                order[count] = v;
                count += usize::from(!std::mem::replace(&mut seen[v as usize], true));
            }
            order.truncate(count);
            if count > found + 1 {
                order[found..].sort_by_key(degree);
            }
        }
        (start, depth, far) = (end, depth + 1, least);
    }
    (depth, far)
}
