//! Multilevel nested dissection, from METIS.
//! Karypis and Kumar, "A fast and high quality multilevel scheme for partitioning irregular
//! graphs", 1998.

use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use crate::graph::Graph;
use crate::{Error, NONE};

/// METIS seeds and draws from the C library's one random generator.
static METIS: Mutex<()> = Mutex::new(());

/// Vertices with very many neighbours come last.
pub fn nested_dissection(graph: &Graph) -> Result<Vec<u32>, Error> {
    let limit = graph.pattern().dense_row_length();
    let (sparse, dense): (Vec<u32>, Vec<u32>) =
        (0..graph.vertices() as u32).partition(|&vertex| graph.neighbors(vertex).len() <= limit);
    let mut label = vec![NONE; graph.vertices()];
    for (at, &vertex) in sparse.iter().enumerate() {
        label[vertex as usize] = at as u32;
    }
    let (mut offsets, mut targets) = (vec![0], Vec::with_capacity(graph.targets.len()));
    for &vertex in &sparse {
        let labels = graph.neighbors(vertex).iter().map(|&other| label[other as usize]);
        targets.extend(labels.filter(|&other| other != NONE).map(|other| other as i32));
        offsets.push(i32::try_from(targets.len()).or(Err(Error::TooLarge))?);
    }
    let mut count = sparse.len() as i32;
    let (mut order, mut position) = (vec![0; sparse.len()], vec![0; sparse.len()]);
    let _alone = METIS.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the arrays describe a symmetric graph without loops on `count` vertices, and both
    // outputs have that length. Null selects unit weights and the default options.
    let status = unsafe {
        metis_sys::METIS_NodeND(
            &mut count,
            offsets.as_mut_ptr(),
            targets.as_mut_ptr(),
            null_mut(),
            null_mut(),
            order.as_mut_ptr(),
            position.as_mut_ptr(),
        )
    };
    if status != metis_sys::rstatus_et_METIS_OK {
        return Err(Error::TooLarge);
    }
    Ok(order.iter().map(|&at| sparse[at as usize]).chain(dense).collect())
}
