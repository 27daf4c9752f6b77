//! Orders a leaf of a dissection by the fill that each step would cause, counting the separators
//! around it. Rothberg and Eisenstat, "Node selection strategies for bottom-up sparse matrix ordering",
//! 1998; Pellegrini, Roman and Amestoy, "Hybridizing nested dissection and halo approximate minimum
//! degree for efficient sparse matrix ordering", 2000.

use sparsum_matrix::memory::{self, Collect};

use crate::graph::Graph;

/// A key holds a vertex of the leaf in so many bits, below its score.
const VERTEX_BITS: u32 = 10;
const ELIMINATED: u32 = u32::MAX;

/// A piece of a row of the elimination graph.
type Bits = [u64; 4];
const BITS: usize = 256;

/// Puts at most 1,024 vertices into the order of elimination.
pub fn order_leaf(graph: &Graph, vertices: &mut [u32]) {
    assert!(vertices.len() <= 1 << VERTEX_BITS);
    let (lists, count) = local_lists(graph, vertices);
    let width = count.div_ceil(BITS).max(1);
    let (mut rows, mut lists) = (memory::zeroed::<Bits>(width * vertices.len()), &lists[..]);
    for (own, (row, &vertex)) in rows.chunks_exact_mut(width).zip(&*vertices).enumerate() {
        let list = lists.split_off(..graph.neighbors(vertex).len()).expect("each has its list");
        for place in list.iter().map(|&place| place as usize).chain([own]) {
            row.as_flattened_mut()[place / 64] |= 1 << (place % 64);
        }
    }
    let order = pulp::Arch::new().dispatch(
        #[inline(always)]
        || eliminate(&mut rows, width),
    );
    let ordered = order.iter().map(|&at| vertices[at]).into_vec();
    vertices.copy_from_slice(&ordered);
}

/// The neighbours of the vertices end to end, renumbered from the vertices themselves on; and how many
/// numbers that takes.
fn local_lists(graph: &Graph, vertices: &[u32]) -> (Vec<u32>, usize) {
    let edges = vertices.iter().map(|&v| graph.neighbors(v).len()).sum::<usize>();
    // Each slot is a vertex plus one, and its new number.
    let mut table =
        memory::zeroed::<[u32; 2]>((edges + 2 * vertices.len() + 1).next_power_of_two());
    let (mask, mut count) = (table.len() - 1, 0);
    let mut number = |vertex: u32| {
        let mut slot =
            (u64::from(vertex).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize & mask;
        while table[slot][0] != vertex + 1 {
            if table[slot][0] == 0 {
                table[slot] = [vertex + 1, count];
                count += 1;
                break;
            }
            slot = (slot + 1) & mask;
        }
        table[slot][1]
    };
    vertices.iter().for_each(|&vertex| _ = number(vertex));
    let mut lists = memory::with_capacity(edges);
    vertices.iter().for_each(|&v| lists.extend(graph.neighbors(v).iter().map(|&v| number(v))));
    (lists, count as usize)
}

/// Each row holds its own vertex too.
#[inline(always)]
fn eliminate(rows: &mut [Bits], width: usize) -> Vec<usize> {
    let n = rows.len() / width;
    let mut keys = vec![0; n];
    for (vertex, row) in rows.chunks_exact(width).enumerate() {
        keys[vertex] = key(vertex, size(row), 1);
    }
    let (mut order, mut clique) = (Vec::with_capacity(n), vec![[0; 4]; width]);
    while order.len() < n {
        let mut least = ELIMINATED;
        keys.iter().for_each(|&key| least = least.min(key));
        let pivot = (least % (1 << VERTEX_BITS)) as usize;
        order.push(pivot);
        keys[pivot] = ELIMINATED;
        clique.copy_from_slice(&rows[pivot * width..][..width]);
        let (word, others) = (pivot / 64, !(1 << (pivot % 64)));
        clique.as_flattened_mut()[word] &= others;
        let members = size(&clique);
        for (first, &bits) in (0..n).step_by(64).zip(clique.as_flattened()) {
            let mut bits = bits & u64::MAX >> (first + 64).saturating_sub(n);
            while bits != 0 {
                let vertex = first + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let row = &mut rows[vertex * width..][..width];
                let mut joined = 0;
                for (own, more) in row.iter_mut().zip(&clique) {
                    *own = std::array::from_fn(|k| own[k] | more[k]);
                    joined += own.iter().map(|word| word.count_ones()).sum::<u32>();
                }
                row.as_flattened_mut()[word] &= others;
                keys[vertex] = key(vertex, joined - 1, members);
            }
        }
    }
    order
}

#[inline(always)]
fn size(row: &[Bits]) -> u32 {
    let mut size = 0;
    row.as_flattened().iter().for_each(|word| size += word.count_ones());
    size
}

/// The pairs of a vertex's neighbours, less those that the latest clique has joined already.
#[inline(always)]
fn key(vertex: usize, row: u32, clique: u32) -> u32 {
    let pairs = |size: u32| u64::from(size - 1) * u64::from(size.saturating_sub(2)) / 2;
    let fill = (pairs(row) - pairs(clique)).min(u64::from(ELIMINATED >> VERTEX_BITS) - 1);
    (fill as u32) << VERTEX_BITS | vertex as u32
}
