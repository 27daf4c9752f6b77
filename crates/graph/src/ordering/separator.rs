//! A small set of vertices that cuts a graph about in half: found on a coarse copy, then improved
//! on each finer one. Hendrickson and Rothberg, "Improving the run time and quality of nested
//! dissection ordering", 1998.

use std::collections::BinaryHeap;

use rayon::prelude::*;
use sparsum_matrix::memory::{self, Collect, Grow};

use super::coarsening::{Coarse, Weighted, scramble};
use crate::graph::Graph;

/// Coarsening stops at this many vertices.
const COARSEST: usize = 60;
/// No side may have more than this share of the weight.
const LARGEST_SIDE: f64 = 0.68;
/// The separators grown on the coarsest graph.
const STARTS: u32 = 2;
/// The independent searches in a large graph, which begin once it is this many times smaller.
const TRIALS: u32 = 6;
const TRIAL_SHRINKAGE: usize = 24;
const LEAST_TRIAL_SIZE: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Left,
    Right,
    Separator,
}

/// The part of each vertex. No edge joins the left to the right.
pub fn separate(graph: &Graph) -> Vec<Part> {
    let n = graph.vertices();
    let level = Weighted { graph, weights: &memory::filled(1, n), strengths: &[] };
    let trial_size = Some(n / TRIAL_SHRINKAGE).filter(|&size| size > LEAST_TRIAL_SIZE);
    search(level, n as u32, trial_size, 0).parts
}

fn search(level: Weighted, total: u32, trial_size: Option<usize>, seed: u32) -> Cut {
    let n = level.weights.len();
    if trial_size.is_some_and(|size| n <= size) {
        let trials =
            (1..=TRIALS).into_par_iter().map(|trial| search(level, total, None, trial << 8));
        return trials.min_by_key(Cut::badness).expect("there is a trial");
    }
    if n > COARSEST {
        let coarse = Coarse::new(level, (2 * total / COARSEST as u32).max(2), seed);
        if coarse.view().weights.len() < n - n / 8 {
            let cut = search(coarse.view(), total, trial_size, seed + 1);
            let parts = coarse.group_of.iter().map(|&group| cut.parts[group as usize]).into_vec();
            return Cut { parts, ..cut }.improved(level);
        }
    }
    let root = |start: u32| scramble((seed << 8) + start) % n as u32;
    let cuts = (0..STARTS).map(|start| Cut::grown(level, total, root(start)).improved(level));
    cuts.min_by_key(Cut::badness).expect("there is a start")
}

struct Cut {
    parts: Vec<Part>,
    /// The weight of each part.
    weights: [u32; 3],
}

impl Cut {
    /// Grows the left side breadth first until it outweighs the right.
    fn grown(level: Weighted, total: u32, root: u32) -> Self {
        let n = level.weights.len() as u32;
        let mut cut =
            Self { parts: memory::filled(Part::Right, n as usize), weights: [0, total, 0] };
        let (mut queue, mut next) = (Vec::new(), 0);
        let mut roots = (root..n).chain(0..root);
        while cut.weights[0] < cut.weights[1] {
            if next == queue.len() {
                queue.extend(roots.find(|&v| cut.parts[v as usize] == Part::Right));
            }
            cut.assign(level, queue[next], Part::Left);
            for &neighbor in level.graph.neighbors(queue[next]) {
                if cut.parts[neighbor as usize] == Part::Right {
                    cut.assign(level, neighbor, Part::Separator);
                    queue.push(neighbor);
                }
            }
            next += 1;
        }
        cut
    }

    /// The weight of the separator, with a mild penalty for uneven sides, as bits that order alike.
    fn badness(&self) -> u64 {
        let [left, right, separator] = self.weights.map(f64::from);
        let skew = (left - right) / (left + right + separator);
        ((separator + 0.5) * (1.0 + 0.8 * skew * skew)).to_bits()
    }

    /// Returns the part that the vertex leaves.
    #[inline]
    fn assign(&mut self, level: Weighted, vertex: u32, part: Part) -> Part {
        let old = std::mem::replace(&mut self.parts[vertex as usize], part);
        self.weights[old as usize] -= level.weights[vertex as usize];
        self.weights[part as usize] += level.weights[vertex as usize];
        old
    }

    /// Pushes the separator one way and the other until neither helps.
    fn improved(mut self, level: Weighted) -> Self {
        let vertices = 0..self.parts.len() as u32;
        let members = vertices.filter(|&v| self.parts[v as usize] == Part::Separator).into_vec();
        let mut pass =
            Pass { level, members, gains: memory::zeroed(self.parts.len()), log: Vec::new() };
        let mut sides = [Part::Left, Part::Right];
        sides.sort_by_key(|&side| self.weights[side as usize]);
        for round in 0..20 {
            if !pass.run(&mut self, sides) && round > 0 {
                break;
            }
            sides.reverse();
        }
        self
    }
}

/// Moves vertices from the separator to one side, which draws their neighbours in from the other.
struct Pass<'a> {
    level: Weighted<'a>,
    /// The separator.
    members: Vec<u32>,
    /// By how much the move of each member would lighten the separator.
    gains: Vec<i32>,
    /// Each vertex moved, with the part that it left.
    log: Vec<(u32, Part)>,
}

impl Pass<'_> {
    /// Keeps the best cut met on the way, and tells whether it is a new one.
    fn run(&mut self, cut: &mut Cut, [growing, shrinking]: [Part; 2]) -> bool {
        let level @ Weighted { graph, weights, .. } = self.level;
        let weight = |vertex: u32| weights[vertex as usize] as i32;
        let gain = |cut: &Cut, vertex: u32| {
            let drawn = |&v: &u32| weight(v) * i32::from(cut.parts[v as usize] == shrinking);
            weight(vertex) - graph.neighbors(vertex).iter().map(drawn).sum::<i32>()
        };
        self.members.iter().for_each(|&v| self.gains[v as usize] = gain(cut, v));
        // Among equal gains the latest goes first, so that one step spreads over a whole layer.
        let mut queue: BinaryHeap<(i32, u32, u32)> =
            self.members.iter().map(|&v| (self.gains[v as usize], 0, v)).into_vec().into();
        let largest = (LARGEST_SIDE * f64::from(cut.weights.iter().sum::<u32>())) as u32;
        // A gain may appear only when most of a layer has moved.
        let patience = 10 + self.members.len() * 3 / 4;
        let (mut best, mut best_length, mut idle) = (cut.badness(), 0, 0);
        while let Some((queued_gain, _, vertex)) = queue.pop() {
            if cut.parts[vertex as usize] != Part::Separator
                || queued_gain != self.gains[vertex as usize]
            {
                continue;
            }
            if idle > patience || cut.weights[growing as usize] + weights[vertex as usize] > largest
            {
                break;
            }
            self.log.append_one((vertex, cut.assign(level, vertex, growing)));
            for &drawn in graph.neighbors(vertex) {
                if cut.parts[drawn as usize] != shrinking {
                    continue;
                }
                let time = self.log.len() as u32;
                for &other in graph.neighbors(drawn) {
                    if cut.parts[other as usize] == Part::Separator {
                        self.gains[other as usize] += weight(drawn);
                        queue.push((self.gains[other as usize], time, other));
                    }
                }
                self.log.append_one((drawn, cut.assign(level, drawn, Part::Separator)));
                self.gains[drawn as usize] = gain(cut, drawn);
                queue.push((self.gains[drawn as usize], time, drawn));
            }
            idle += 1;
            if cut.badness() < best {
                (best, best_length, idle) = (cut.badness(), self.log.len(), 0);
            }
        }
        for (vertex, part) in self.log.drain(best_length..).rev() {
            cut.assign(level, vertex, part);
        }
        self.members
            .extend(self.log.drain(..).filter(|entry| entry.1 == shrinking).map(|entry| entry.0));
        self.members.retain(|&v| cut.parts[v as usize] == Part::Separator);
        best_length > 0
    }
}
