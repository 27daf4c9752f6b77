//! Makes a separator lighter by moving its vertices to one side, which draws their neighbours in from
//! the other. Ashcraft and Liu, "A partition improvement algorithm for generalized nested dissection", 1994.

use sparsum_matrix::memory::{self, Grow};

use super::separator::Effort;
use crate::NONE;
use crate::graph::Graph;

/// The fewest moves that a pass makes in vain.
const LEAST_PATIENCE: usize = 25;

/// The buckets of the queue: so many for a vertex of average weight, and the one for no gain.
const BUCKETS: usize = 128;
const BUCKETS_PER_VERTEX: f32 = 4.0;
const NO_GAIN: f32 = 112.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Left = 1,
    Right,
    Separator,
}

/// The state of each vertex of a graph, of which only some take part.
pub struct Cells {
    /// Four times the weight, plus the part; zero for those that are left out.
    states: Vec<u32>,
    /// By how much the move of each vertex of the separator would lighten it.
    gains: Vec<i32>,
}

impl Cells {
    pub fn new(vertices: usize) -> Self {
        Self { states: memory::zeroed(vertices), gains: memory::zeroed(vertices) }
    }

    #[inline]
    pub fn weight(&self, vertex: u32) -> u32 {
        self.states[vertex as usize] >> 2
    }

    #[inline]
    pub fn is_in(&self, vertex: u32, part: Part) -> bool {
        self.states[vertex as usize] & 3 == part as u32
    }

    #[inline]
    pub fn part(&self, vertex: u32) -> Part {
        [Part::Left, Part::Left, Part::Right, Part::Separator]
            [self.states[vertex as usize] as usize & 3]
    }

    #[inline]
    pub fn add_weight(&mut self, vertex: u32, weight: u32) {
        self.states[vertex as usize] += weight << 2;
    }

    #[inline]
    pub fn set_part(&mut self, vertex: u32, part: Part) {
        self.states[vertex as usize] = self.states[vertex as usize] & !3 | part as u32;
    }

    pub fn leave_out(&mut self, vertices: &[u32]) {
        vertices.iter().for_each(|&v| self.states[v as usize] = 0);
    }
}

/// A separator, and the weight of each part.
pub struct Cut {
    pub separator: Vec<u32>,
    weights: [u32; 4],
}

impl Cut {
    /// Puts each of the vertices in its part.
    pub fn new(cells: &mut Cells, vertices: &[u32], parts: impl Iterator<Item = Part>) -> Self {
        let (mut separator, mut sides) = (Vec::new(), [0; 2]);
        let mut total = 0;
        for (&vertex, part) in vertices.iter().zip(parts) {
            cells.set_part(vertex, part);
            let weight = cells.weight(vertex);
            total += weight;
            sides[0] += weight * u32::from(part == Part::Left);
            if part == Part::Separator {
                separator.append_one(vertex);
                sides[1] += weight;
            }
        }
        Self { separator, weights: [0, sides[0], total - sides[0] - sides[1], sides[1]] }
    }

    /// Grows the left side breadth first from the vertex at `root`, until it outweighs the right.
    pub fn grown(graph: &Graph, cells: &mut Cells, vertices: &[u32], root: usize) -> Self {
        let mut cut = Self::new(cells, vertices, std::iter::repeat(Part::Right));
        let (mut queue, mut next) = (Vec::new(), 0);
        let mut roots = vertices[root..].iter().chain(&vertices[..root]);
        while cut.weights[Part::Left as usize] < cut.weights[Part::Right as usize] {
            if next == queue.len() {
                queue.append_all(roots.find(|&&v| cells.is_in(v, Part::Right)).copied());
            }
            cut.assign(cells, queue[next], Part::Left);
            for &neighbor in graph.neighbors(queue[next]) {
                if cells.is_in(neighbor, Part::Right) {
                    cut.assign(cells, neighbor, Part::Separator);
                    queue.append_one(neighbor);
                }
            }
            next += 1;
        }
        queue.drain(..next);
        Self { separator: queue, ..cut }
    }

    /// The weight of the separator, with a mild penalty for uneven sides, as bits that order alike.
    #[inline]
    pub fn badness(&self) -> u64 {
        let [_, left, right, separator] = self.weights.map(f64::from);
        let skew = (left - right) / (left + right + separator);
        ((separator + 0.5) * (1.0 + 0.8 * skew * skew)).to_bits()
    }

    /// Returns the part that the vertex leaves.
    #[inline]
    fn assign(&mut self, cells: &mut Cells, vertex: u32, part: Part) -> Part {
        let old = cells.part(vertex);
        cells.set_part(vertex, part);
        self.weights[old as usize] -= cells.weight(vertex);
        self.weights[part as usize] += cells.weight(vertex);
        old
    }
}

/// Vertices by their gain. Among equal gains the latest goes first, so that one step spreads over a
/// whole layer. An entry stays behind when its vertex is queued again with a higher gain.
struct Queue {
    heads: [u32; BUCKETS],
    occupied: u128,
    /// Each vertex, and the entry below it in its bucket.
    entries: Vec<[u32; 2]>,
    buckets_per_weight: f32,
}

impl Queue {
    #[inline]
    fn push(&mut self, vertex: u32, gain: i32) {
        let bucket =
            ((gain as f32 * self.buckets_per_weight + NO_GAIN + 0.5) as usize).min(BUCKETS - 1);
        let below = std::mem::replace(&mut self.heads[bucket], self.entries.len() as u32);
        self.entries.append_one([vertex, below]);
        self.occupied |= 1 << bucket;
    }

    #[inline]
    fn pop(&mut self) -> Option<u32> {
        let bucket = self.occupied.checked_ilog2()? as usize;
        let [vertex, below] = self.entries[self.heads[bucket] as usize];
        self.heads[bucket] = below;
        self.occupied &= !(u128::from(below == NONE) << bucket);
        Some(vertex)
    }
}

/// The scratch of the passes.
pub struct Refiner {
    queue: Queue,
    /// Each vertex moved, with the part that it left.
    log: Vec<(u32, Part)>,
    /// The neighbours of a vertex on the shrinking side, and those of one of them in the separator.
    found: [Vec<u32>; 2],
}

impl Refiner {
    pub fn new() -> Self {
        let (heads, entries) = ([NONE; BUCKETS], Vec::new());
        let queue = Queue { heads, occupied: 0, entries, buckets_per_weight: 1.0 };
        Self { queue, log: Vec::new(), found: Default::default() }
    }

    /// Pushes the separator among so many vertices one way and the other, until neither helps.
    pub fn improve(
        &mut self,
        graph: &Graph,
        cells: &mut Cells,
        cut: &mut Cut,
        vertices: usize,
        effort: Effort,
    ) {
        let total = cut.weights.iter().sum::<u32>();
        self.queue.buckets_per_weight = BUCKETS_PER_VERTEX * vertices as f32 / total as f32;
        let mut sides = [Part::Left, Part::Right];
        sides.sort_by_key(|&side| cut.weights[side as usize]);
        for round in 0..20 {
            let before = cut.badness();
            self.pass(graph, cells, cut, sides, effort);
            if cut.badness() == before && round > 0 {
                break;
            }
            sides.reverse();
        }
    }

    /// Keeps the best cut met on the way.
    fn pass(
        &mut self,
        graph: &Graph,
        cells: &mut Cells,
        cut: &mut Cut,
        sides: [Part; 2],
        effort: Effort,
    ) {
        let ([growing, shrinking], Self { queue, log, found: [drawn, touched] }) = (sides, self);
        let if_shrinking = |state: u32| (state >> 2) * u32::from(state & 3 == shrinking as u32);
        (queue.heads, queue.occupied) = ([NONE; BUCKETS], 0);
        queue.entries.clear();
        for &vertex in &cut.separator {
            let around =
                graph.neighbors(vertex).iter().map(|&v| if_shrinking(cells.states[v as usize]));
            let gain = cells.weight(vertex) as i32 - around.sum::<u32>() as i32;
            cells.gains[vertex as usize] = gain;
            queue.push(vertex, gain);
        }
        let largest = (effort.largest_side * f64::from(cut.weights.iter().sum::<u32>())) as u32;
        // A gain may appear only when most of a layer has moved.
        let most_idle = LEAST_PATIENCE + (cut.separator.len() as f64 * effort.patience) as usize;
        let (mut best, mut best_length, mut idle) = (cut.badness(), 0, 0);
        while let Some(vertex) = queue.pop() {
            if !cells.is_in(vertex, Part::Separator) {
                continue;
            }
            if idle > most_idle || cut.weights[growing as usize] + cells.weight(vertex) > largest {
                break;
            }
            log.append_one((vertex, cut.assign(cells, vertex, growing)));
            let is_alone = cells.gains[vertex as usize] == cells.weight(vertex) as i32;
            let around = if is_alone { &[] } else { graph.neighbors(vertex) };
            for &next in select(around, drawn, |v| cells.is_in(v, shrinking)) {
                let (weight, mut behind) = (cells.weight(next) as i32, 0);
                let is_touched = |v: u32| {
                    behind += if_shrinking(cells.states[v as usize]);
                    cells.is_in(v, Part::Separator)
                };
                for &other in select(graph.neighbors(next), touched, is_touched) {
                    cells.gains[other as usize] += weight;
                    queue.push(other, cells.gains[other as usize]);
                }
                log.append_one((next, cut.assign(cells, next, Part::Separator)));
                cells.gains[next as usize] = weight - behind as i32;
                queue.push(next, weight - behind as i32);
            }
            idle += 1;
            if cut.badness() < best {
                (best, best_length, idle) = (cut.badness(), log.len(), 0);
            }
        }
        for (vertex, part) in log.drain(best_length..).rev() {
            cut.assign(cells, vertex, part);
        }
        cut.separator
            .append_all(log.drain(..).filter(|entry| entry.1 == shrinking).map(|entry| entry.0));
        cut.separator.retain(|&v| cells.is_in(v, Part::Separator));
    }
}

/// The vertices that pass a test, without a branch that could not be predicted.
#[inline(always)]
pub fn select<'a>(
    vertices: &[u32],
    scratch: &'a mut Vec<u32>,
    mut passes: impl FnMut(u32) -> bool,
) -> &'a [u32] {
    if scratch.len() < vertices.len() {
        scratch.set_length(vertices.len(), 0);
    }
    let mut count = 0;
    for &vertex in vertices {
        scratch[count] = vertex;
        count += usize::from(passes(vertex));
    }
    &scratch[..count]
}
