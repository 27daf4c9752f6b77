//! The order of rows that maximises the product of the diagonal, and the scaling given by its dual.
//! Duff and Koster, "On algorithms for permuting large entries to the diagonal of a sparse
//! matrix", 2001.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

use crate::error::check_input;
use crate::graph::Pattern;
use crate::{Error, NONE};

const SCALES: std::ops::Range<f64> = 1e-100..1e100;

/// A row order and a scaling that leave entries of modulus one on the diagonal and none larger. Where that
/// takes extreme scales, only the rows are scaled, each to a largest entry of one.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matching {
    /// New row `i` is old row `row_order[i]`.
    pub row_order: Vec<u32>,
    /// The factor of each **new** row: the new right-hand side is `row_scale[i] * b[row_order[i]]`.
    pub row_scale: Vec<f64>,
    /// The factor of each column: the old solution is `column_scale[j]` times the new one.
    pub column_scale: Vec<f64>,
}

impl Matching {
    /// The permuted and scaled matrix.
    ///
    /// # Panics
    /// If `a` has another shape than the matrix that was matched.
    pub fn apply<T: Scalar>(&self, a: &Csr<T>) -> Csr<T> {
        let rows = self.row_order.iter().zip(&self.row_scale).map(|(&old, &scale)| {
            a.row(old as usize).map(move |(j, v)| (j, v.scaled(scale).scaled(self.column_scale[j])))
        });
        Csr::from_rows(a.cols(), rows).expect("the columns are those of a valid matrix")
    }
}

/// Finds the [`Matching`] of `a`. Stored zeros count as absent.
pub fn match_diagonal<T: Scalar>(a: &Csr<T>) -> Result<Matching, Error> {
    let (matching, unmatched) = match_most(a)?;
    let has_entries = |&row: &usize| a.row(row).any(|entry| entry.1 != T::ZERO);
    let plainest = unmatched.into_iter().min_by_key(has_entries);
    plainest.map_or(Ok(matching), |row| Err(Error::StructurallySingular { row }))
}

/// The same for as many rows as can be matched, and the others, which get the columns that are left.
pub fn match_most<T: Scalar>(a: &Csr<T>) -> Result<(Matching, Vec<usize>), Error> {
    check_input(a)?;
    let (mut matching, unmatched) =
        assign(Pattern::of(a), a.values().iter().map(|value| -value.modulus().ln()).into_vec());
    // Along a chain the duals can grow with every link, to scales that no double holds or that drown a solution.
    let mut scales = matching.row_scale.iter().chain(&matching.column_scale);
    if !unmatched.is_empty() || !scales.all(|scale| SCALES.contains(scale)) {
        let scale = |&row: &u32| {
            let largest = a.row(row as usize).map(|entry| entry.1.modulus()).fold(0.0, f64::max);
            if largest > 0.0 { 1.0 / largest.max(f64::MIN_POSITIVE) } else { 1.0 }
        };
        matching.row_scale = matching.row_order.iter().map(scale).into_vec();
        matching.column_scale.fill(1.0);
    }
    Ok((matching, unmatched))
}

fn assign(pattern: Pattern, costs: Vec<f64>) -> (Matching, Vec<usize>) {
    let mut assignment = Assignment::greedy(pattern, &costs);
    let mut search = Search::new(pattern.rows());
    let unmatched = (0..pattern.rows())
        .filter(|&row| assignment.column_of[row] == NONE && !search.augment(&mut assignment, row))
        .into_vec();
    let left = assignment.row_of.iter_mut().filter(|row| **row == NONE);
    left.zip(&unmatched).for_each(|(place, &row)| *place = row as u32);
    // A constant may move between the duals; centring them keeps both scales in range.
    let middle = |duals: &[f64]| {
        let bounds = |(low, high): (f64, f64), &dual: &f64| (low.min(dual), high.max(dual));
        let (low, high) = duals.iter().fold((f64::INFINITY, f64::NEG_INFINITY), bounds);
        (low + high) / 2.0
    };
    let Assignment { row_of, row_dual, column_dual, .. } = assignment;
    let shift = (middle(&row_dual) - middle(&column_dual)) / 2.0;
    let matching = Matching {
        row_scale: row_of.iter().map(|&row| (row_dual[row as usize] - shift).exp()).into_vec(),
        column_scale: column_dual.iter().map(|dual| (dual + shift).exp()).into_vec(),
        row_order: row_of,
    };
    (matching, unmatched)
}

/// A partial matching with duals: no entry has a negative slack, and matched entries have none.
struct Assignment<'a> {
    pattern: Pattern<'a>,
    costs: &'a [f64],
    row_dual: Vec<f64>,
    column_dual: Vec<f64>,
    row_of: Vec<u32>,
    column_of: Vec<u32>,
}

impl<'a> Assignment<'a> {
    fn greedy(pattern: Pattern<'a>, costs: &'a [f64]) -> Self {
        let n = pattern.rows();
        let (mut row_dual, mut column_dual) =
            (memory::with_capacity(n), memory::filled(f64::INFINITY, n));
        for row in 0..n {
            let costs = &costs[pattern.offsets[row]..pattern.offsets[row + 1]];
            let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
            let least = if least.is_finite() { least } else { 0.0 };
            for (&j, cost) in pattern.row(row).iter().zip(costs) {
                column_dual[j as usize] = column_dual[j as usize].min(cost - least);
            }
            row_dual.push(least);
        }
        let (row_of, column_of) = (memory::filled(NONE, n), memory::filled(NONE, n));
        let mut this = Self { pattern, costs, row_dual, column_dual, row_of, column_of };
        // The diagonal goes first, so that ties leave rows where they are.
        for diagonal_only in [true, false] {
            for row in 0..n {
                let fits = |&(j, slack): &(usize, f64)| {
                    slack == 0.0 && this.row_of[j] == NONE && (j == row || !diagonal_only)
                };
                if this.column_of[row] == NONE
                    && let Some((column, _)) = { this.slacks(row).find(fits) }
                {
                    (this.row_of[column], this.column_of[row]) = (row as u32, column as u32);
                }
            }
        }
        this
    }

    /// The column and the reduced cost of each nonzero in a row.
    fn slacks(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let costs = &self.costs[self.pattern.offsets[row]..];
        let dual = self.row_dual[row];
        let nonzeros = self.pattern.row(row).iter().zip(costs).filter(|(_, c)| c.is_finite());
        nonzeros.map(move |(&j, cost)| {
            (j as usize, (cost - dual - self.column_dual[j as usize]).max(0.0))
        })
    }
}

/// Dijkstra's search over the columns, for the cheapest path from a free row to a free column.
struct Search {
    distance: Vec<f64>,
    reached_from: Vec<u32>,
    touched: Vec<u32>,
    /// The bits of a distance, which order as it does, and a place in `touched`: among equals the
    /// search is breadth first.
    queue: BinaryHeap<Reverse<(u64, u32)>>,
}

impl Search {
    fn new(n: usize) -> Self {
        let (distance, reached_from) = (memory::filled(f64::INFINITY, n), memory::filled(NONE, n));
        Self { distance, reached_from, touched: Vec::new(), queue: BinaryHeap::new() }
    }

    /// Whether there is such a path.
    fn augment(&mut self, assignment: &mut Assignment, root: usize) -> bool {
        let Some((mut column, length)) = self.shortest_path(assignment, root) else {
            // No later path leads through these columns either, so no search enters them again.
            self.touched.drain(..).for_each(|j| self.distance[j as usize] = f64::NEG_INFINITY);
            return false;
        };
        assignment.row_dual[root] += length;
        for j in self.touched.drain(..).map(|j| j as usize) {
            let gain = length - std::mem::replace(&mut self.distance[j], f64::INFINITY);
            if gain > 0.0 {
                assignment.column_dual[j] -= gain;
                assignment.row_dual[assignment.row_of[j] as usize] += gain;
            }
        }
        while column != NONE {
            let row = self.reached_from[column as usize];
            assignment.row_of[column as usize] = row;
            column = std::mem::replace(&mut assignment.column_of[row as usize], column);
        }
        true
    }

    fn shortest_path(&mut self, assignment: &Assignment, root: usize) -> Option<(u32, f64)> {
        self.queue.clear();
        let (mut end, mut length) = (None, f64::INFINITY);
        let (mut row, mut so_far) = (root, 0.0);
        loop {
            for (j, slack) in assignment.slacks(row) {
                let distance = so_far + slack;
                if distance < length && distance < self.distance[j] {
                    (self.distance[j], self.reached_from[j]) = (distance, row as u32);
                    if assignment.row_of[j] == NONE {
                        (end, length) = (Some(j as u32), distance);
                    } else {
                        self.queue.push(Reverse((distance.to_bits(), self.touched.len() as u32)));
                    }
                    self.touched.append_one(j as u32);
                }
            }
            let nearest = std::iter::from_fn(|| self.queue.pop())
                .map(|Reverse((bits, at))| (f64::from_bits(bits), self.touched[at as usize]))
                .find(|&(distance, j)| distance == self.distance[j as usize]);
            match nearest {
                Some((distance, j)) if distance < length => {
                    (row, so_far) = (assignment.row_of[j as usize] as usize, distance);
                }
                _ => return end.map(|column| (column, length)),
            }
        }
    }
}
