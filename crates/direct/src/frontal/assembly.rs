//! Sums a front from the entries of the matrix and the contributions of its children.

use std::ops::Range;

use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect};

use super::arrowheads::Arrowheads;
use super::front::{Front, Indices};
use super::spares::Spares;
use super::update::{Contribution, Tile};
use crate::element::Element;
use crate::kernels::for_each;
use crate::symbolic::Node;

/// A front with fewer rows than this is summed on one thread.
const SERIAL_SIZE: usize = 400;
/// Runs of rows that are this long on average are added as vectors.
const LONG_RUN: usize = 12;

/// A contribution, with the place in the front of each of its rows. The places increase.
pub struct Child<T> {
    part: Contribution<T>,
    places: Vec<u32>,
    /// Where each run of consecutive places ends; empty if the runs are too short to be of use.
    run_ends: Vec<u32>,
}

pub fn place_children<T>(children: Vec<Contribution<T>>, places: &[u32]) -> Vec<Child<T>> {
    let mut next_delayed = 0;
    let children = children.into_iter().map(|part| {
        let delayed = next_delayed..next_delayed + part.rows.len() as u32;
        next_delayed = delayed.end;
        let places: Vec<_> =
            delayed.chain(part.border.iter().map(|&i| places[i as usize])).into_vec();
        let ends = (1..=places.len()).filter(|&at| places.get(at) != Some(&(places[at - 1] + 1)));
        let are_long = LONG_RUN * ends.clone().count() <= places.len();
        let run_ends = if are_long { ends.map(|end| end as u32).into_vec() } else { Vec::new() };
        Child { part, places, run_ends }
    });
    children.into_vec()
}

impl<T: Element> Front<'_, T> {
    pub fn add_arrowheads(&mut self, node: &Node, arrowheads: &Arrowheads<T>, places: &[u32]) {
        for pivot in node.pivot_range() {
            let (k, size) = (places[pivot as usize] as usize, self.size());
            for &(i, value) in arrowheads.column(pivot) {
                self.panel[k * size + places[i as usize] as usize] = value;
            }
            for &(j, value) in arrowheads.row(pivot) {
                *self.in_summed_row(k, places[j as usize] as usize) = value;
            }
        }
    }

    pub fn add_children(&mut self, children: &[Child<T>]) {
        let (summed, size) = (self.summed(), self.size());
        let width = 64;
        let panel = self.panel.chunks_mut(width * size).enumerate().map(|(at, values)| Tile {
            first_row: 0,
            first_column: at * width,
            height: size,
            values,
        });
        let update = self.update.tiles().map(|tile| Tile {
            first_row: tile.first_row + summed,
            first_column: tile.first_column + summed,
            ..tile
        });
        for_each(panel.chain(update), size >= SERIAL_SIZE, |mut tile| {
            let top = tile.first_row;
            children.iter().for_each(|child| child.add_to(&mut tile, top));
        });
        if !self.form.is_symmetric() {
            children.iter().for_each(|child| self.add_upper_rows(child));
        }
    }

    /// Adds what lies in no tile or in no column of the child: parts of the fully summed rows.
    fn add_upper_rows(&mut self, child @ Child { part, places, .. }: &Child<T>) {
        let (summed, border, delayed) = (self.summed(), self.indices.border.len(), part.rows.len());
        self.add_delayed_rows(child, self.size());
        let split = places.partition_point(|&place| (place as usize) < summed);
        // Strips of rows keep the transposed writes in the cache.
        let strips = self.side.chunks_mut(32 * border.max(1)).zip((0..).step_by(32));
        for_each(strips, summed + border >= SERIAL_SIZE, |(strip, top)| {
            let (first, end) =
                (child.first_at(top).max(delayed), child.first_at(top + 32).min(split));
            for (column, &j) in places.iter().enumerate().skip(split).take_while(|_| first < end) {
                for (&i, &value) in
                    places[first..end].iter().zip(&part.column(column).1[first - delayed..])
                {
                    strip[(i as usize - top) * border + j as usize - summed] += value;
                }
            }
        });
    }

    /// Adds a child's delayed rows, from its border up to the column `end` of this front.
    pub fn add_delayed_rows(&mut self, child @ Child { part, places, .. }: &Child<T>, end: usize) {
        let columns = &places[part.rows.len()..child.first_at(end)];
        for (&i, values) in places.iter().zip(part.top.chunks_exact(part.border.len().max(1))) {
            for (&j, &value) in columns.iter().zip(values) {
                *self.in_summed_row(i as usize, j as usize) += value;
            }
        }
    }

    pub fn in_summed_row(&mut self, row: usize, column: usize) -> &mut T {
        let (summed, size) = (self.summed(), self.size());
        match column.checked_sub(summed) {
            Some(column) => &mut self.side[row * (size - summed) + column],
            None => &mut self.panel[column * size + row],
        }
    }
}

impl<T: Scalar> Child<T> {
    pub fn recycle(self, spares: &Spares<T>) {
        self.part.update.recycle(spares);
    }

    fn first_at(&self, place: usize) -> usize {
        self.places.partition_point(|&other| (other as usize) < place)
    }

    fn columns_in(&self, tile: &Tile<T>) -> Range<usize> {
        self.first_at(tile.first_column)..self.first_at(tile.first_column + tile.width())
    }

    /// For LU, adds to a tile of the transposed front that lies below the delayed pivots.
    pub fn add_transposed_to(&self, tile: &mut Tile<T>) {
        let (rows, delayed) = (self.columns_in(tile), self.part.rows.len());
        for column in self.first_at(tile.first_row)..self.places.len() {
            let (values, j) =
                (self.part.column(column).1, self.places[column] as usize - tile.first_row);
            for row in rows.clone() {
                let top = || self.part.top[row * self.part.border.len() + column - delayed];
                let i = self.places[row] as usize - tile.first_column;
                tile.values[i * tile.height + j] +=
                    row.checked_sub(delayed).map_or_else(top, |at| values[at]);
            }
        }
    }

    /// Adds to the rows of a tile from `top` down.
    pub fn add_to(&self, tile: &mut Tile<T>, top: usize) {
        let top = self.first_at(top);
        for column in self.columns_in(tile) {
            let offset = (self.places[column] as usize - tile.first_column) * tile.height;
            let target = &mut tile.values[offset..][..tile.height];
            let (first, values) = self.part.column(column);
            let skipped = top.saturating_sub(first);
            let mut row = first + skipped;
            for &end in &self.run_ends[self.run_ends.partition_point(|&end| end as usize <= row)..]
            {
                let run = &values[row - first..end as usize - first];
                let sums = &mut target[self.places[row] as usize - tile.first_row..];
                sums.iter_mut().zip(run).for_each(|(sum, &value)| *sum += value);
                row = end as usize;
            }
            for (&i, &value) in self.places[row..].iter().zip(&values[row - first..]) {
                target[i as usize - tile.first_row] += value;
            }
        }
    }
}

/// Lists the delayed pivots, the node's own and the border, and notes the last two in `places`,
/// which may hold anything before.
pub fn gather_indices<T: Scalar>(
    node: &Node,
    border: &[u32],
    children: &[Contribution<T>],
    places: &mut [u32],
) -> Indices {
    let own = node.pivot_range();
    let delayed_rows = children.iter().flat_map(|child| &child.rows).copied();
    let delayed_columns = children.iter().flat_map(|child| &child.columns).copied();
    let rows: Vec<u32> = delayed_rows.chain(own.clone()).into_vec();
    let columns = delayed_columns.chain(own.clone()).into_vec();

    let first = rows.len() as u32 - node.pivots;
    for (place, i) in (first..).zip(own.chain(border.iter().copied())) {
        places[i as usize] = place;
    }
    Indices { rows, columns, border: memory::copied(border) }
}
