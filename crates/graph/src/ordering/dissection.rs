//! Nested dissection: a separator comes after the two parts that it leaves, which are ordered the
//! same way and in parallel. George, "Nested dissection of a regular finite element mesh", 1973.

use sparsum_matrix::memory::{self, Collect, Grow};

use super::minimum_degree;
use super::separator::{Part, separate};
use crate::Error;
use crate::graph::Graph;

/// Parts of up to this many vertices are left to minimum degree.
const LEAF: usize = 600;

/// Vertices with very many neighbours come last.
pub fn nested_dissection(graph: &Graph) -> Result<Vec<u32>, Error> {
    let limit = graph.pattern().dense_row_length();
    let mut order: Vec<u32> = (0..graph.vertices() as u32).into_vec();
    let is_dense = |vertex: u32| graph.neighbors(vertex).len() > limit;
    let parts: Vec<_> =
        order.iter().map(|&v| if is_dense(v) { Part::Separator } else { Part::Left }).into_vec();
    if parts.contains(&Part::Separator) {
        order_parts(graph, &parts, &mut order)?;
    } else {
        dissect(graph, &mut order)?;
    }
    Ok(order)
}

/// Puts `labels`, which has one entry for each vertex, into the order of elimination.
fn dissect(graph: &Graph, labels: &mut [u32]) -> Result<(), Error> {
    if labels.len() > LEAF {
        let parts = separate(graph);
        if parts.contains(&Part::Left) && parts.contains(&Part::Right) {
            return order_parts(graph, &parts, labels);
        }
    }
    let ordered: Vec<u32> = minimum_degree(graph)?.iter().map(|&v| labels[v as usize]).into_vec();
    labels.copy_from_slice(&ordered);
    Ok(())
}

fn order_parts(graph: &Graph, parts: &[Part], labels: &mut [u32]) -> Result<(), Error> {
    let mut members: [Vec<u32>; 3] = Default::default();
    let mut place = memory::with_capacity(parts.len());
    for (vertex, &part) in (0..).zip(parts) {
        place.push(members[part as usize].len() as u32);
        members[part as usize].append_one(vertex);
    }
    let ordered: Vec<u32> = members.iter().flatten().map(|&v| labels[v as usize]).into_vec();
    labels.copy_from_slice(&ordered);

    let subgraph = |part: Part| {
        let members = &members[part as usize];
        let mut offsets = memory::with_capacity(members.len() + 1);
        let mut targets =
            memory::with_capacity(members.iter().map(|&v| graph.neighbors(v).len()).sum());
        offsets.push(0);
        for &vertex in members {
            let inside = graph.neighbors(vertex).iter().filter(|&&v| parts[v as usize] == part);
            targets.extend(inside.map(|&v| place[v as usize]));
            offsets.push(targets.len());
        }
        Graph { offsets, targets }
    };
    let (left, rest) = labels.split_at_mut(members[0].len());
    let right = &mut rest[..members[1].len()];
    let (first, second) = rayon::join(
        || dissect(&subgraph(Part::Left), left),
        || dissect(&subgraph(Part::Right), right),
    );
    first.and(second)
}
