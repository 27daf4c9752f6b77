//! Halves a graph by merging the ends of heavy edges. Karypis and Kumar, "A fast and high quality
//! multilevel scheme for partitioning irregular graphs", 1998.

use std::hint::select_unpredictable;

use sparsum_matrix::memory;

use crate::NONE;
use crate::graph::Graph;

/// A graph whose vertices and edges each stand for several of the original's.
#[derive(Clone, Copy)]
pub struct Weighted<'a> {
    pub graph: &'a Graph,
    pub weights: &'a [u32],
    /// The weight of each edge; empty if all are one.
    pub strengths: &'a [u32],
}

impl Weighted<'_> {
    #[inline]
    fn edges(&self, vertex: u32) -> impl Iterator<Item = (u32, u32)> {
        let first = self.graph.offsets[vertex as usize];
        let strength = |edge: usize| self.strengths.get(edge).copied().unwrap_or(1);
        (self.graph.neighbors(vertex).iter().zip(first..))
            .map(move |(&v, edge)| (v, strength(edge)))
    }
}

pub struct Coarse {
    graph: Graph,
    weights: Vec<u32>,
    strengths: Vec<u32>,
    /// The coarse vertex of each fine one.
    pub group_of: Vec<u32>,
}

impl Coarse {
    /// No merged vertex weighs more than `heaviest`. Ties are broken by `seed`.
    pub fn new(fine: Weighted, heaviest: u32, seed: u32) -> Self {
        let (pairs, group_of) = pair_up(fine, heaviest, seed);
        let mut offsets = memory::with_capacity(pairs.len() + 1);
        let mut weights = memory::with_capacity(pairs.len());
        // Edge 0 takes the loops. A slot below the start of the current list is out of date.
        let room = fine.graph.targets.len() + 1;
        let (mut targets, mut strengths) = (memory::zeroed(room), memory::zeroed::<u32>(room));
        let (mut slot_of, mut end) = (memory::zeroed(pairs.len()), 1);
        for (group, pair) in pairs.iter().enumerate() {
            let start = end;
            offsets.push(start - 1);
            let members = &pair[..if pair[0] == pair[1] { 1 } else { 2 }];
            weights.push(members.iter().map(|&v| fine.weights[v as usize]).sum());
            for &member in members {
                // Whether an edge is new cannot be predicted, so this loop does not branch on it.
                for (neighbor, strength) in fine.edges(member) {
                    let other = group_of[neighbor as usize];
                    let (known, is_loop) = (slot_of[other as usize], other as usize == group);
                    let is_new = (known < start) & !is_loop;
                    let slot = select_unpredictable(is_new, end, known * usize::from(!is_loop));
                    end += usize::from(is_new);
                    (slot_of[other as usize], targets[slot]) = (slot, other);
                    strengths[slot] = strengths[slot].wrapping_add(strength);
                }
            }
        }
        offsets.push(end - 1);
        for list in [&mut targets, &mut strengths] {
            list.truncate(end);
            list.remove(0);
        }
        Self { graph: Graph { offsets, targets }, weights, strengths, group_of }
    }

    pub fn view(&self) -> Weighted<'_> {
        Weighted { graph: &self.graph, weights: &self.weights, strengths: &self.strengths }
    }
}

/// The pairs, in which a vertex left alone is named twice, and the pair of each vertex.
fn pair_up(fine: Weighted, heaviest: u32, seed: u32) -> (Vec<[u32; 2]>, Vec<u32>) {
    let n = fine.weights.len();
    let (mut pairs, mut group_of) = (memory::with_capacity(n), memory::filled(NONE, n));
    for vertex in 0..n as u32 {
        if group_of[vertex as usize] != NONE {
            continue;
        }
        let room = heaviest.saturating_sub(fine.weights[vertex as usize]);
        let salt = scramble(vertex ^ scramble(seed));
        let merits = fine.edges(vertex).map(|(other, strength)| {
            let is_free =
                (group_of[other as usize] == NONE) & (fine.weights[other as usize] <= room);
            let merit =
                (strength.min(0xF_FFFF) << 12) | ((other ^ salt).wrapping_mul(0x9E37_79B9) >> 20);
            ((u64::from(merit) << 32) | u64::from(other)) * u64::from(is_free)
        });
        let partner = merits.max().filter(|&best| best > 0).map_or(vertex, |best| best as u32);
        group_of[vertex as usize] = pairs.len() as u32;
        group_of[partner as usize] = pairs.len() as u32;
        pairs.push([vertex, partner]);
    }
    (pairs, group_of)
}

/// A number that looks random.
pub fn scramble(number: u32) -> u32 {
    let mixed = number.wrapping_add(1).wrapping_mul(0x9E37_79B9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA6B);
    mixed ^ (mixed >> 13)
}
