//! Eliminates a large front one cluster at a time: the cluster's panel is summed, updated by the
//! compressed panels before it, factorised with the usual pivoting, and compressed in turn.

use std::ops::Range;

use faer::{MatMut, MatRef};
use rayon::prelude::*;

use super::accumulator::{Accumulator, Multiplier};
use super::expansion::Expansion;
use super::sizes::CLUSTER;
use crate::Error;
use crate::element::Element;
use crate::frontal::arrowheads::Arrowheads;
use crate::frontal::assembly::{Child, place_children};
use crate::frontal::front::{Front, Indices};
use crate::frontal::segment::Segment;
use crate::frontal::shared::Elimination;
use crate::frontal::spares::lock;
use crate::frontal::update::{Contribution, Tile, Update};
use crate::symbolic::{Clusters, Node};

/// Columns are cleared and summed this many at a time, which stay in the cache in between.
const SUMMED_AT_ONCE: usize = 8;

/// A front on its way through elimination.
struct Sweep<'a, T: Element> {
    shared: &'a Elimination<'a, T>,
    tolerance: f64,
    indices: &'a Indices,
    places: &'a [u32],
    arrowheads: &'a Arrowheads<T>,
    children: &'a [Child<T>],
    /// The pivots that the children delayed, which come first.
    delayed: usize,
    /// The places in the front of each cluster.
    clusters: Vec<Range<usize>>,
    panels: Vec<Panel<T>>,
}

/// A finished panel.
struct Panel<T> {
    /// The first cluster after it.
    first: usize,
    /// The strips of L, and for LU those of the transpose of U.
    sides: Vec<Vec<Expansion<T>>>,
    /// In the symmetric forms, D.
    diagonal: Vec<[T; 2]>,
}

impl<T: Element> Panel<T> {
    fn strip(&self, is_upper: bool, cluster: usize) -> &Expansion<T> {
        &self.sides[usize::from(is_upper) % self.sides.len()][cluster - self.first]
    }
}

impl<T: Element> Elimination<'_, T> {
    /// Adds the front's factors to `segment`, and returns what is left for the parent.
    pub(in crate::frontal) fn sweep(
        &self,
        (node, indices, places, arrowheads): (&Node, &Indices, &[u32], &Arrowheads<T>),
        children: Vec<Contribution<T>>,
        (clusters, tolerance): (&Clusters, f64),
        segment: &mut Segment<T>,
    ) -> Result<Option<Contribution<T>>, Error> {
        let (form, children) = (self.plan.form, place_children(children, places));
        let delayed = indices.rows.len() - node.pivots as usize;
        let mut lengths = clusters.split(&indices.rows[delayed..], CLUSTER);
        lengths[0] += delayed;
        let summed = lengths.len();
        lengths.extend(clusters.split(&indices.border, CLUSTER));
        let clusters = lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end - length..*end)
        });
        let (clusters, panels) = (clusters.collect(), Vec::new());
        let mut sweep = Sweep {
            shared: self,
            tolerance,
            indices,
            places,
            arrowheads,
            children: &children,
            delayed,
            clusters,
            panels,
        };
        // Pivots that fail the test go on to the next panel, as they would to a parent.
        let mut rest = None;
        for at in 0..summed {
            rest = sweep.eliminate(
                at,
                rest.filter(|rest: &Contribution<T>| !rest.rows.is_empty()),
                segment,
            )?;
        }

        let widths = lengths[summed..].iter().copied();
        let mut update = Update::in_tiles(form, widths, |length| self.spare_updates.stale(length));
        let tiles: Vec<_> = update.tiles().zip(summed..).collect();
        tiles.into_par_iter().with_max_len(1).for_each(|(tile, at)| {
            let (first, height, width) =
                (if form.is_symmetric() { at } else { summed }, tile.height, tile.width());
            sweep.sum(tile.values, height, sweep.clusters[first].start, at, 0);
            sweep.update(
                MatMut::from_column_major_slice_mut(tile.values, height, width),
                first,
                at,
                false,
            );
        });
        drop(sweep);
        children.into_iter().for_each(|child| child.recycle(&self.spare_updates));
        Ok(rest.map(|rest| Contribution { update, ..rest }))
    }
}

impl<T: Element> Sweep<'_, T> {
    /// Eliminates a cluster together with the pivots that `failed` before, as a front of its own.
    fn eliminate(
        &mut self,
        at: usize,
        failed: Option<Contribution<T>>,
        segment: &mut Segment<T>,
    ) -> Result<Option<Contribution<T>>, Error> {
        let (shared, own) = (self.shared, self.clusters[at].clone());
        let Indices { rows, columns, border } = self.indices;
        let (old_rows, old_columns) =
            failed.as_ref().map_or((&[][..], &[][..]), |f| (&f.rows, &f.columns));
        let indices = Indices {
            rows: [old_rows, &rows[own.clone()]].concat(),
            columns: [old_columns, &columns[own.clone()]].concat(),
            border: [&rows[own.end..], border].concat(),
        };
        let form = shared.plan.form;
        let entries = form.panel_entries(indices.rows.len(), indices.border.len());
        let mut storage = shared.spare_updates.stale(entries);
        let mut front = Front::new(form, indices, &mut storage, Update::none(form));
        self.assemble(&mut front, at, failed);
        let outcome = front.factor(shared.threshold);
        let eliminated = outcome.eliminated;
        if eliminated > 0 {
            let panel = self.compress(&front, eliminated, at);
            shared.pack(
                &front,
                outcome,
                panel.sides.iter().flatten().map(Expansion::strip),
                segment,
            )?;
            self.panels.push(panel);
        }
        let rest = front.finish(eliminated).1;
        shared.spare_updates.keep(storage);
        Ok(rest)
    }

    /// Fills the front of a cluster with what the earlier panels leave of its rows and columns.
    fn assemble(&self, front: &mut Front<T>, at: usize, failed: Option<Contribution<T>>) {
        let (own, size, border) =
            (self.clusters[at].clone(), front.size(), front.indices.border.len());
        let carried = front.summed() - own.len();
        self.sum(&mut front.panel[carried * size..], size, own.start, at, carried);
        front.side.fill(T::ZERO);
        if let Some(failed) = failed {
            front.panel[..carried * size].copy_from_slice(&failed.left);
            for (i, row) in failed.top.chunks_exact(size - carried).enumerate() {
                (carried..).zip(row).for_each(|(j, &value)| *front.in_summed_row(i, j) = value);
            }
        }
        if at == 0 {
            self.children.iter().for_each(|child| front.add_delayed_rows(child, own.end));
        }
        let place = |index: u32| self.places[index as usize] as usize + carried - own.start;
        for &pivot in &self.indices.rows[own.start.max(self.delayed)..own.end] {
            for &(i, value) in self.arrowheads.column(pivot) {
                front.panel[place(pivot) * size + place(i)] += value;
            }
            for &(j, value) in self.arrowheads.row(pivot) {
                *front.in_summed_row(place(pivot), place(j)) += value;
            }
        }
        let lower = MatMut::from_column_major_slice_mut(front.panel, size, carried + own.len());
        self.update(lower.get_mut(carried.., carried..), at, at, false);
        if !front.form.is_symmetric() && border > 0 {
            let rows = &mut front.side[carried * border..];
            rows.par_chunks_mut(32 * border).enumerate().for_each(|(k, values)| {
                let first_column = own.start + 32 * k;
                let mut tile = Tile { first_row: own.end, first_column, height: border, values };
                self.children.iter().for_each(|child| child.add_transposed_to(&mut tile));
            });
            self.update(
                MatMut::from_column_major_slice_mut(rows, border, own.len()),
                at + 1,
                at,
                true,
            );
        }
    }

    /// Sets the columns of a cluster to `gap` zeros and the children's sum from `first_row` down.
    fn sum(&self, values: &mut [T], height: usize, first_row: usize, cluster: usize, gap: usize) {
        values.par_chunks_mut(SUMMED_AT_ONCE * height).enumerate().for_each(|(k, values)| {
            values.fill(T::ZERO);
            let first_column = self.clusters[cluster].start + SUMMED_AT_ONCE * k;
            let mut tile = Tile { first_row: first_row - gap, first_column, height, values };
            self.children.iter().for_each(|child| child.add_to(&mut tile, first_row));
        });
    }

    /// Applies the finished panels to the columns of one cluster, in the rows from another on; in
    /// the transpose of the front if `is_upper`.
    fn update(&self, mut target: MatMut<T>, first_row: usize, column: usize, is_upper: bool) {
        let (form, spares) = (self.shared.plan.form, &self.shared.spare_accumulators);
        let multipliers = (self.panels.par_iter())
            .map(|panel| Multiplier::new(form, panel.strip(!is_upper, column), &panel.diagonal));
        let (multipliers, mut blocks) = (multipliers.collect::<Vec<_>>(), Vec::new());
        for row in first_row..self.clusters.len() {
            let block;
            (block, target) = target.split_at_row_mut(self.clusters[row].len());
            blocks.push((row, block));
        }
        blocks.into_par_iter().for_each(|(row, block)| {
            let mut accumulator = lock(spares).pop().unwrap_or_else(Accumulator::new);
            let strips = self.panels.iter().map(|panel| panel.strip(is_upper, row));
            let target = (block, row == column && form.is_symmetric());
            accumulator.subtract(target, strips.zip(&multipliers), self.tolerance);
            lock(spares).push(accumulator);
        });
    }

    fn compress(&self, front: &Front<T>, eliminated: usize, at: usize) -> Panel<T> {
        let is_symmetric = front.form.is_symmetric();
        let diagonal =
            front.side.as_chunks().0[..if is_symmetric { eliminated } else { 0 }].to_vec();
        let pivot = |k: usize| match is_symmetric {
            true => [diagonal[k][0], diagonal[k][1], diagonal[k.saturating_sub(1)][1]]
                .map(T::modulus)
                .into_iter()
                .fold(0.0, f64::max),
            false => front.panel[k * front.size() + k].modulus(),
        };
        // Each side takes half of the pivot, so that the norms of two strips bound their product.
        let expand = |(side, power): (MatRef<T>, f64)| {
            let weights: Vec<f64> = (0..eliminated).map(|k| pivot(k).powf(power)).collect();
            let strips = self.clusters[at + 1..].par_iter().map_init(Vec::new, |scratch, rows| {
                let block = side.subrows(rows.start - self.clusters[at].end, rows.len());
                Expansion::new(block, &weights, self.tolerance, scratch)
            });
            strips.collect()
        };
        let sides = front.border_sides(eliminated).zip([0.5, -0.5]).map(expand).collect();
        Panel { first: at + 1, sides, diagonal }
    }
}
