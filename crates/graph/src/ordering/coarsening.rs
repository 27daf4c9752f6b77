//! Ever coarser copies of a graph, in each of which a vertex has joined the neighbour that it is most
//! heavily tied to. Urschel, Hu, Xu and Zikatanov, "A cascadic multigrid algorithm for computing the
//! Fiedler vector of graph Laplacians", 2015.

use std::hint::select_unpredictable;

use sparsum_matrix::memory;
use sparsum_matrix::parallel::{self, Grain};

use crate::NONE;
use crate::graph::{Buckets, Graph, of_rows, thread_shares};

/// Coarsening stops at this many vertices.
pub const COARSEST: usize = 60;
/// A group takes in further vertices up to this many times the mean weight. A level then keeps about 0.6 of
/// the vertices; with 3 it keeps fewer, and the factors take 6% more flops.
const GROWTH: f64 = 2.5;

/// A graph whose vertices and edges each stand for several of the original's.
#[derive(Clone, Copy)]
pub struct Weighted<'a> {
    pub graph: &'a Graph,
    pub weights: &'a [u32],
    /// The weight of each edge; empty if all are one.
    pub strengths: &'a [u32],
}

/// The arrays of such a graph.
pub struct Owned {
    graph: Graph,
    weights: Vec<u32>,
    strengths: Vec<u32>,
}

impl Owned {
    pub fn view(&self) -> Weighted<'_> {
        Weighted { graph: &self.graph, weights: &self.weights, strengths: &self.strengths }
    }
}

impl Weighted<'_> {
    #[inline]
    fn edges(&self, vertex: u32) -> impl Iterator<Item = (u32, u32)> {
        let first = self.graph.offsets[vertex as usize];
        let strength = |edge: usize| self.strengths.get(edge).copied().unwrap_or(1);
        (self.graph.neighbors(vertex).iter().zip(first..))
            .map(move |(&v, edge)| (v, strength(edge)))
    }

    /// The graph of some vertices, with new weights. `places` are zeros, and are left so.
    pub fn restricted(&self, members: &[u32], weights: Vec<u32>, places: &mut [u32]) -> Owned {
        members.iter().zip(1..).for_each(|(&v, place)| places[v as usize] = place);
        let room = members.iter().map(|&v| self.graph.neighbors(v).len()).sum::<usize>() + 1;
        let mut offsets = memory::with_capacity(members.len() + 1);
        let (mut targets, mut end) = (memory::zeroed(room), 0);
        let mut strengths = memory::zeroed(if self.strengths.is_empty() { 0 } else { room });
        for &vertex in members {
            offsets.push(end);
            for (other, strength) in self.edges(vertex) {
                let place = places[other as usize];
                targets[end] = place.wrapping_sub(1);
                strengths.get_mut(end).into_iter().for_each(|slot| *slot = strength);
                end += usize::from(place > 0);
            }
        }
        offsets.push(end);
        targets.truncate(end);
        strengths.truncate(end);
        members.iter().for_each(|&v| places[v as usize] = 0);
        Owned { graph: Graph { offsets, targets }, weights, strengths }
    }
}

pub struct Hierarchy<'a> {
    finest: Weighted<'a>,
    /// Each coarser graph, and the vertex in it of each vertex of the one before.
    coarser: Vec<(Owned, Vec<u32>)>,
}

impl<'a> Hierarchy<'a> {
    /// Ties are broken by `seed`.
    pub fn new(finest: Weighted<'a>, seed: u32) -> Self {
        let heaviest = (finest.weights.iter().sum::<u32>() / COARSEST as u32 * 2).max(2);
        let mut hierarchy = Self { finest, coarser: Vec::new() };
        for level in 0.. {
            let fine = hierarchy.level(level);
            let n = fine.weights.len();
            if n <= COARSEST {
                break;
            }
            let (weights, group_of) = group(fine, heaviest, seed + level as u32);
            if weights.len() >= n - n / 8 {
                break;
            }
            let coarse = contract(fine, weights, &group_of);
            hierarchy.coarser.push((coarse, group_of));
        }

        hierarchy
    }

    pub fn levels(&self) -> usize {
        self.coarser.len() + 1
    }

    pub fn level(&self, level: usize) -> Weighted<'_> {
        level.checked_sub(1).map_or(self.finest, |at| self.coarser[at].0.view())
    }

    /// The vertex on the next level of each vertex of this one, unless it is the last.
    pub fn groups(&self, level: usize) -> Option<&[u32]> {
        self.coarser.get(level).map(|(_, group_of)| &group_of[..])
    }
}

fn contract(fine: Weighted, weights: Vec<u32>, group_of: &[u32]) -> Owned {
    let pairs = group_of.iter().zip(0..).map(|(&group, vertex)| (group as usize, vertex));
    let members = Buckets::new(weights.len(), 0, pairs);
    let of_piece = |groups: std::ops::Range<usize>| {
        let degree = |&v: &u32| fine.graph.neighbors(v).len();
        // Edge 0 takes the loops. A slot below the start of the current list is out of date.
        let room = members.run(groups.clone()).iter().map(degree).sum::<usize>() + 1;
        let (mut targets, mut strengths) = (memory::zeroed(room), memory::zeroed::<u32>(room));
        let (mut slot_of, mut end) = (memory::zeroed::<u32>(weights.len()), 1);
        let mut ends = memory::with_capacity(groups.len());
        for group in groups {
            let start = end;
            for &member in members.get(group) {
                // Whether an edge is new cannot be predicted, so this loop does not branch on it.
                for (neighbor, strength) in fine.edges(member) {
                    let other = group_of[neighbor as usize];
                    let (known, is_loop) = (slot_of[other as usize], other as usize == group);
                    let is_new = (known < start) & !is_loop;
                    let slot = select_unpredictable(is_new, end, known * u32::from(!is_loop));
                    end += u32::from(is_new);
                    (slot_of[other as usize], targets[slot as usize]) = (slot, other);
                    strengths[slot as usize] = strengths[slot as usize].wrapping_add(strength);
                }
            }
            ends.push(end - 1);
        }
        (ends, targets, strengths)
    };
    let parts =
        parallel::map(thread_shares(weights.len(), fine.graph.targets.len()), Grain::One, of_piece);
    let length = |ends: &Vec<u32>| ends.last().map_or(0, |&end| end as usize);

    let mut offsets = memory::with_capacity(weights.len() + 1);
    offsets.push(0);
    for (ends, ..) in &parts {
        let start = offsets[offsets.len() - 1];
        offsets.extend(ends.iter().map(|&end| start + end as usize));
    }
    let lists = parts.iter().map(|(ends, targets, strengths)| {
        (&targets[1..=length(ends)], &strengths[1..=length(ends)])
    });
    let (targets, strengths): (Vec<_>, Vec<_>) = lists.unzip();
    let (targets, strengths) =
        rayon::join(|| memory::concatenated(&targets), || memory::concatenated(&strengths));

    Owned { graph: Graph { offsets, targets }, weights, strengths }
}

/// The weight of each group, and the group of each vertex. Threads find the favourites, so that the pass
/// in order reads no edges.
fn group(fine: Weighted, heaviest: u32, seed: u32) -> (Vec<u32>, Vec<u32>) {
    let favourites = of_rows(fine.graph.pattern(), |vertex| {
        let (vertex, room) = (vertex as u32, heaviest.saturating_sub(fine.weights[vertex]));
        let salt = scramble(vertex ^ scramble(seed));
        let merits = fine.edges(vertex).map(|(other, strength)| {
            // Heavy vertices have heavy edges, and would grow at the cost of all others.
            let weight = fine.weights[other as usize];
            let tie = strength as f32 / weight as f32;
            let merit = tie.to_bits() & !0xFFF | (other ^ salt).wrapping_mul(0x9E37_79B9) >> 20;
            (u64::from(merit) << 32 | u64::from(other)) * u64::from(weight <= room)
        });
        merits.max().filter(|&best| best > 0).map_or(vertex, |best| best as u32)
    });
    let n = favourites.len();
    let total = fine.weights.iter().sum::<u32>();
    let most = heaviest.min((GROWTH * f64::from(total) / n as f64) as u32);
    let (mut weights, mut group_of) = (memory::with_capacity(n), memory::filled(NONE, n));

    for (vertex, favourite) in favourites.into_iter().map(|v| v as usize).enumerate() {
        if group_of[vertex] != NONE {
            continue;
        }
        let (own, joined) = (fine.weights[vertex], group_of[favourite]);
        match weights.get_mut(joined as usize) {
            Some(weight) if *weight + own <= most => {
                (group_of[vertex], *weight) = (joined, *weight + own)
            }
            Some(_) => {
                group_of[vertex] = weights.len() as u32;
                weights.push(own);
            }
            None => {
                (group_of[vertex], group_of[favourite]) =
                    (weights.len() as u32, weights.len() as u32);
                weights.push(own + fine.weights[favourite] * u32::from(favourite != vertex));
            }
        }
    }
    (weights, group_of)
}

/// A number that looks random.
pub fn scramble(number: u32) -> u32 {
    let mixed = number.wrapping_add(1).wrapping_mul(0x9E37_79B9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA6B);
    mixed ^ (mixed >> 13)
}
