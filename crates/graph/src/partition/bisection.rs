//! Recursive bisection of a small graph with weights: a side is grown greedily, and improved by the moves of Fiduccia
//! and Mattheyses, "A linear-time heuristic for improving network partitions" (1982).

use std::collections::BinaryHeap;
use std::ops::Range;

use super::Link;
use crate::{NONE, mix};

/// The seeds that a side is grown from.
const TRIES: u64 = 8;
const MOST_PASSES: usize = 8;
/// A pass ends after so many moves that gain nothing.
const IDLE_MOVES: usize = 100;
/// A side may be off by one part in so many of the whole.
const SLACK: i64 = 200;

pub struct Weighted {
    /// The number that each vertex has in the whole graph.
    names: Vec<u32>,
    weights: Vec<i64>,
    links: Vec<Vec<(u32, i64)>>,
}

/// Two sides, of which the second is to have the `target` weight.
struct Cut<'a> {
    graph: &'a Weighted,
    sides: Vec<bool>,
    /// What moving each vertex would take from the cut.
    gains: Vec<i64>,
    cut: i64,
    /// The second side's weight beyond its target.
    excess: i64,
    slack: i64,
}

impl Weighted {
    pub fn new(count: usize, links: &[Link]) -> Self {
        let mut graph = Self {
            names: (0..count as u32).collect(),
            weights: vec![0; count],
            links: vec![Vec::new(); count],
        };
        for &[key, weight] in links {
            let (from, to, weight) = ((key >> 32) as u32, key as u32, weight as i64);
            if from == to {
                graph.weights[from as usize] = weight;
            } else {
                graph.links[from as usize].push((to, weight));
                graph.links[to as usize].push((from, weight));
            }
        }
        graph
    }

    /// Each vertex with its part: part by part, and breadth first within one.
    pub fn divide(self, parts: usize) -> Vec<[u32; 2]> {
        let mut order = Vec::new();
        self.divide_into(0..parts as u32, &mut order);
        order
    }

    fn divide_into(self, parts: Range<u32>, order: &mut Vec<[u32; 2]>) {
        if parts.len() == 1 || self.names.len() < 2 {
            return order.extend(
                self.breadth_first().into_iter().map(|vertex| [self.names[vertex], parts.start]),
            );
        }
        let (middle, total) = (parts.start.midpoint(parts.end), self.weights.iter().sum::<i64>());
        let target =
            (i128::from(total) * i128::from(parts.end - middle) / parts.len() as i128) as i64;
        let tries = (0..TRIES).map(|seed| {
            Cut::grown(&self, mix(seed + 1) as usize % self.names.len(), target).improved()
        });
        let best = tries.min_by_key(Cut::score).expect("there are tries").sides;
        let [first, second] = [false, true].map(|side| self.part(|vertex| best[vertex] == side));
        first.divide_into(parts.start..middle, order);
        second.divide_into(middle..parts.end, order);
    }

    fn part(&self, is_in: impl Fn(usize) -> bool) -> Self {
        let members = Vec::from_iter((0..self.names.len()).filter(|&vertex| is_in(vertex)));
        let mut numbers = vec![NONE; self.names.len()];
        members.iter().zip(0..).for_each(|(&vertex, number)| numbers[vertex] = number);
        let inner = |&vertex: &usize| {
            let links =
                self.links[vertex].iter().map(|&(to, weight)| (numbers[to as usize], weight));
            links.filter(|link| link.0 != NONE).collect()
        };
        Self {
            names: members.iter().map(|&vertex| self.names[vertex]).collect(),
            weights: members.iter().map(|&vertex| self.weights[vertex]).collect(),
            links: members.iter().map(inner).collect(),
        }
    }

    fn breadth_first(&self) -> Vec<usize> {
        let (mut order, mut is_seen, mut next) = (Vec::new(), vec![false; self.names.len()], 0);
        for root in 0..self.names.len() {
            order.extend((!std::mem::replace(&mut is_seen[root], true)).then_some(root));
            while let Some(&vertex) = order.get(next) {
                let beside = self.links[vertex].iter().map(|link| link.0 as usize);
                order.extend(beside.filter(|&other| !std::mem::replace(&mut is_seen[other], true)));
                next += 1;
            }
        }
        order
    }
}

impl<'a> Cut<'a> {
    fn grown(graph: &'a Weighted, seed: usize, target: i64) -> Self {
        let (count, total) = (graph.names.len(), graph.weights.iter().sum::<i64>());
        let gains = graph.links.iter().map(|links| -links.iter().map(|link| link.1).sum::<i64>());
        let slack = (total / SLACK).max(total / count as i64 / 2);
        let mut cut = Self {
            graph,
            sides: vec![false; count],
            gains: gains.collect(),
            cut: 0,
            excess: -target,
            slack,
        };
        let (mut front, mut further_seeds) = (BinaryHeap::new(), (seed..count).chain(0..seed));
        while cut.excess < 0 {
            let is_current =
                |&(gain, vertex): &(i64, usize)| !cut.sides[vertex] && gain == cut.gains[vertex];
            let best = std::iter::from_fn(|| front.pop()).find(is_current).map(|best| best.1);
            let Some(vertex) = best.or_else(|| further_seeds.find(|&seed| !cut.sides[seed])) else {
                break;
            };
            cut.flip(vertex);
            front.extend(
                graph.links[vertex]
                    .iter()
                    .map(|link| (cut.gains[link.0 as usize], link.0 as usize)),
            );
        }
        cut
    }

    fn flip(&mut self, vertex: usize) {
        self.sides[vertex] ^= true;
        self.excess += if self.sides[vertex] { 1 } else { -1 } * self.graph.weights[vertex];
        self.cut -= self.gains[vertex];
        self.gains[vertex] *= -1;
        for &(other, weight) in &self.graph.links[vertex] {
            let is_joined = self.sides[other as usize] == self.sides[vertex];
            self.gains[other as usize] += if is_joined { -2 } else { 2 } * weight;
        }
    }

    /// The lower, the better.
    fn score(&self) -> [i64; 2] {
        [self.excess.abs().max(self.slack), self.cut]
    }

    fn improved(mut self) -> Self {
        for _ in 0..MOST_PASSES {
            let (count, start) = (self.sides.len(), self.score());
            let mut queues = [false, true].map(|side| {
                BinaryHeap::from_iter(
                    (0..count).filter(|&v| self.sides[v] == side).map(|v| (self.gains[v], v)),
                )
            });
            let (mut moves, mut is_moved, mut best) = (Vec::new(), vec![false; count], (start, 0));
            while moves.len() < best.1 + IDLE_MOVES {
                let heavier = &mut queues[usize::from(self.excess > 0)];
                let is_current = |&(gain, vertex): &(i64, usize)| {
                    !is_moved[vertex] && gain == self.gains[vertex]
                };
                let Some((_, vertex)) = std::iter::from_fn(|| heavier.pop()).find(is_current)
                else {
                    break;
                };
                self.flip(vertex);
                is_moved[vertex] = true;
                moves.push(vertex);
                for other in self.graph.links[vertex].iter().map(|link| link.0 as usize) {
                    queues[usize::from(self.sides[other])].push((self.gains[other], other));
                }
                best = best.min((self.score(), moves.len()));
            }
            moves[best.1..].iter().for_each(|&vertex| self.flip(vertex));
            if best.0 == start {
                break;
            }
        }
        self
    }
}
