//! Approximate minimum degree, from faer.
//! Amestoy, Davis and Duff, "An approximate minimum degree ordering algorithm", 1996.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;
use sparsum_matrix::memory;

use crate::Error;
use crate::graph::Graph;

/// Every vertex counts as one unknown.
pub fn minimum_degree(graph: &Graph) -> Result<Vec<u32>, Error> {
    let n = graph.vertices();
    // faer indexes a workspace of 1.2 times the edges with signed 32-bit numbers.
    if graph.targets.len() + n > i32::MAX as usize / 4 * 3 {
        return Err(Error::TooLarge);
    }
    let mut offsets = memory::with_capacity(n + 1);
    let mut upper = memory::with_capacity(graph.targets.len() / 2);
    offsets.push(0);
    for vertex in 0..n as u32 {
        let start = upper.len();
        upper.extend(graph.neighbors(vertex).iter().filter(|&&other| other < vertex));
        upper[start..].sort_unstable();
        offsets.push(upper.len() as u32);
    }
    let pattern = SymbolicSparseColMatRef::new_checked(n, n, &offsets, None, &upper);
    let needed = amd::order_scratch::<u32>(n, upper.len());
    let mut scratch = memory::foreign(needed.size_bytes(), || MemBuffer::try_new(needed));
    let dense = graph.pattern().dense_row_length() as f64 / (n.max(1) as f64).sqrt();
    let control = amd::Control { dense, aggressive: true };
    let (mut order, mut position) = (memory::zeroed(n), memory::zeroed(n));
    amd::order(&mut order, &mut position, pattern, control, MemStack::new(&mut scratch))
        .or(Err(Error::TooLarge))?;
    Ok(order)
}
