//! The assembly tree on the device. Fronts are numbered breadth first, so that the children of each, and
//! each level, lie side by side; and an update lives only until the next level has taken it.

use std::ops::Range;

use sparsum_backend::{Analysis, Result};
use sparsum_direct::Form;
use sparsum_matrix::memory::{self, Collect, Grow};

use super::front::{Front, SIDE};
use crate::Cuda;
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::{Argument, Words, fields};

/// What an H100 waits for each level, each block of pivots in it, and each child of one front.
const SECONDS_PER_LEVEL: f64 = 1e-4;
const SECONDS_PER_BLOCK: f64 = 3e-5;
const SECONDS_PER_CHILD: f64 = 5e-6;
/// What the host takes for a flop and for a row, and a wait that nobody minds.
const HOST_SECONDS: [f64; 3] = [5e-12, 2e-7, 2e-2];

/// The fronts as they are if no pivot is delayed, without their addresses.
pub struct Levels {
    pub fronts: Vec<Front>,
    /// From the roots on.
    pub levels: Vec<Range<usize>>,
    /// The number that each has in the analysis.
    numbers: Vec<u32>,
}

impl Levels {
    pub fn new(analysis: &Analysis) -> Self {
        let (given, count) = (&analysis.fronts, analysis.fronts.len());
        // The roots are the children of a front past the last.
        let (mut eldest, mut next) =
            (memory::filled(u32::MAX, count + 1), memory::zeroed::<u32>(count));
        for (number, front) in given.iter().enumerate().rev() {
            let parent = front.parent.map_or(count, |parent| parent as usize);
            next[number] = std::mem::replace(&mut eldest[parent], number as u32);
        }
        let listed = |number: u32| (number != u32::MAX).then_some(number);
        let children = |parent: usize| {
            std::iter::successors(listed(eldest[parent]), |&child| listed(next[child as usize]))
        };
        let (mut numbers, mut fronts, mut levels) =
            (children(count).into_vec(), memory::with_capacity(count), Vec::new());
        while fronts.len() < numbers.len() {
            let level = fronts.len()..numbers.len();
            for at in level.clone() {
                let (number, first_child) = (numbers[at] as usize, numbers.len());
                numbers.append_all(children(number));
                let (summed, first_pivot) =
                    (given[number].pivots.len(), given[number].pivots.start as usize);
                let (size, children) =
                    (summed + given[number].border.len(), numbers.len() - first_child);
                fronts.push(Front {
                    summed,
                    size,
                    eliminated: summed,
                    first_pivot,
                    first_child,
                    children,
                    ..Front::default()
                });
            }
            levels.append_one(level);
        }
        Self { fronts, levels, numbers }
    }

    /// Those of a real symmetric elimination.
    pub fn flops(&self) -> f64 {
        let cube = |side: usize| (side as f64).powi(3) / 3.0;
        self.fronts.iter().map(|front| cube(front.size) - cube(front.size - front.summed)).sum()
    }

    /// Whether the tree is bushy enough for a card: long chains and huge families are one thread's work.
    pub fn suit_a_card(&self, rows: usize) -> bool {
        let of_level = |level: &Range<usize>| {
            let most = |size: fn(&Front) -> usize| {
                self.fronts[level.clone()].iter().map(size).max().unwrap_or(0) as f64
            };
            SECONDS_PER_LEVEL
                + SECONDS_PER_BLOCK * most(|front| front.summed.div_ceil(SIDE))
                + SECONDS_PER_CHILD * most(|front| front.children)
        };
        let [per_flop, per_row, slack] = HOST_SECONDS;
        self.levels.iter().map(of_level).sum::<f64>()
            < per_flop * self.flops() + per_row * rows as f64 + slack
    }
}

/// What outlasts the values.
pub struct Tree {
    pub form: Form,
    /// With the addresses of their borders.
    pub plan: Levels,
    /// Those of the latest elimination.
    pub fronts: Buffer<Front>,
    /// For the rows and for the columns: the one of each planned number, the number of each, and its scale.
    pub orders: [Buffer<u32>; 2],
    pub places: [Buffer<u32>; 2],
    pub scales: [Buffer<f64>; 2],
    _borders: Buffer<u32>,
}

impl Tree {
    pub fn new(cuda: &Cuda, analysis: &Analysis, mut plan: Levels) -> Result<Self> {
        let (stream, rows) = (&cuda.stream, analysis.orders[0].len());
        let border = |&number: &u32| analysis.fronts[number as usize].border;
        let mut all =
            memory::with_capacity(plan.numbers.iter().map(|number| border(number).len()).sum());
        plan.numbers.iter().for_each(|number| all.extend_from_slice(border(number)));
        let (borders, mut start) = (Buffer::from_host(stream, &all)?, 0);
        for front in &mut plan.fronts {
            front.border = borders.at(start);
            start += front.size - front.summed;
        }
        let [rows_in_order, columns_in_order] =
            analysis.orders.map(|order| Buffer::from_host(stream, order));
        let [row_places, column_places] = analysis.orders.map(|order| {
            let mut places = memory::zeroed(rows);
            order.iter().zip(0..).for_each(|(&line, place)| places[line as usize] = place);
            Buffer::from_host(stream, &places)
        });
        Ok(Self {
            form: match (analysis.is_symmetric, analysis.is_hermitian) {
                (false, _) => Form::Unsymmetric,
                (true, false) => Form::ComplexSymmetric,
                (true, true) => Form::Hermitian,
            },
            fronts: Buffer::new(stream, plan.fronts.len())?,
            plan,
            orders: [rows_in_order?, columns_in_order?],
            places: [row_places?, column_places?],
            scales: [Buffer::zeroed(stream, rows)?, Buffer::zeroed(stream, rows)?],
            _borders: borders,
        })
    }

    /// One in the symmetric forms, two for LU.
    pub fn sides(&self) -> usize {
        1 + usize::from(!self.form.is_symmetric())
    }
}

/// The kernels' `Tree`.
impl Argument for Tree {
    fn push(&self, words: &mut Words) {
        fields![self.fronts, self.form.is_symmetric(), self.form == Form::Hermitian].push(words);
    }
}
