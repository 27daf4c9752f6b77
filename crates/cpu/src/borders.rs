//! The CPU as one of several ranks.

use std::cell::Cell;

use bytemuck::{cast_slice, cast_slice_mut};
use sparsum_backend::{
    Borders, Coarsening, DROPPED, NO_LABEL, Result, Splice, Strength, Triplet, random_unit,
};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::parallel::{PIECE, copy, tabulate, zeros};
use crate::{Cpu, Labels, Matrix};

/// Aligned for every scalar, and a whole number of each.
type Word = [f64; 2];

impl Borders for Cpu {
    type Places = Vec<u32>;
    type HaloBuffers = [Vec<Word>; 2];

    fn places(&self, indices: &[u32]) -> Result<Vec<u32>> {
        Ok(memory::copied(indices))
    }

    fn halo_buffers(&self, bytes: usize, _: bool) -> Result<Self::HaloBuffers> {
        Ok([(); 2].map(|()| memory::zeroed(bytes.div_ceil(size_of::<Word>()))))
    }

    fn pack<T: Scalar>(&self, x: &Vec<T>, places: &Vec<u32>, buffers: &mut Self::HaloBuffers) {
        let packed: &mut [T] = &mut cast_slice_mut(&mut buffers[0])[..places.len()];
        packed.iter_mut().zip(places).for_each(|(to, &place)| *to = x[place as usize]);
    }

    fn exchange(&self, buffers: &mut Self::HaloBuffers, send: &mut dyn FnMut(*const u8, *mut u8)) {
        send(buffers[0].as_ptr().cast(), buffers[1].as_mut_ptr().cast());
    }

    fn unpack<T: Scalar>(&self, buffers: &Self::HaloBuffers, x: &mut Vec<T>, first: usize) {
        let ghosts = &mut x[first..];
        ghosts.copy_from_slice(&cast_slice(&buffers[1])[..ghosts.len()]);
    }

    fn add_at<T: Scalar>(
        &self,
        places: &Vec<u32>,
        factor: f64,
        weights: Option<&Vec<T>>,
        terms: &Vec<T>,
        y: &mut Vec<T>,
    ) {
        for (place, &term) in places.iter().map(|&place| place as usize).zip(terms) {
            y[place] += weights.map_or(term, |weights| weights[place] * term).scaled(factor);
        }
    }

    fn dot_at<T: Scalar>(&self, places: &Vec<u32>, x: &Vec<T>, terms: &Vec<T>, result: &Cell<T>) {
        let products = places.iter().zip(terms).map(|(&at, &term)| x[at as usize].conj() * term);
        result.set(products.fold(T::ZERO, |sum, product| sum + product));
    }

    fn resized<T: Scalar>(&self, x: &Vec<T>, len: usize) -> Result<Vec<T>> {
        let (mut resized, kept) = (zeros(len), len.min(x.len()));
        copy(&x[..kept], &mut resized[..kept]);
        Ok(resized)
    }

    fn randomize_from<T: Scalar>(&self, x: &mut Vec<T>, first: usize, seed: u32) {
        (first..).zip(x).for_each(|(row, x)| *x = T::from_real(random_unit(row, seed)));
    }

    fn beyond<T: Scalar>(&self, a: &Matrix<T>, rows: usize, own: usize) -> Result<Vec<Triplet<T>>> {
        let of_row = |row: usize| {
            let entries = a.csr.row(row).filter(|entry| entry.0 >= own);
            entries.map(move |(j, value)| (row as u32, (j - own) as u32, value))
        };
        Ok((0..rows).flat_map(of_row).into_vec())
    }

    fn splice<T: Scalar>(&self, a: &Matrix<T>, change: Splice<'_, T>) -> Result<Matrix<T>> {
        let Splice { kept, rows, ghosts, grown, gains } = change;
        let own = a.csr.cols() - ghosts.len();
        let row = |row: usize| {
            let old = (row < kept).then(|| a.csr.row(row)).into_iter().flatten();
            let gained = grown.binary_search(&(row as u32)).into_iter().flat_map(|k| gains.row(k));
            old.map(|(j, value)| (j.checked_sub(own).map_or(j, |j| ghosts[j] as usize), value))
                .filter(|entry| entry.0 != DROPPED as usize)
                .chain(gained)
        };
        Ok(Csr::from_rows(gains.cols(), (0..rows).map(row))
            .expect("columns of the new shape")
            .into())
    }

    fn strength_across<T: Scalar>(
        &self,
        a: &Matrix<T>,
        rule: Strength,
        complete: &dyn Fn(&mut Vec<f64>),
    ) -> Result<Vec<u8>> {
        Ok(crate::coarsen::strength::flags(&a.csr, rule, complete))
    }

    fn upload_labels(&self, of_row: Vec<u32>, count: usize) -> Result<Labels> {
        Ok(Labels::new(of_row, count))
    }

    fn labels_at(&self, labels: &Labels, rows: &[u32]) -> Result<Vec<u32>> {
        Ok(rows.iter().map(|&row| labels.of_row()[row as usize]).into_vec())
    }

    fn relabeled(
        &self,
        labels: &Labels,
        kept: usize,
        renamed: &[u32],
        more: &[u32],
        count: usize,
    ) -> Result<Labels> {
        let (old, first) = (&labels.of_row()[..kept], self.label_count(labels) - renamed.len());
        let label = |row: usize| match old.get(row) {
            Some(&label) => *renamed.get((label as usize).wrapping_sub(first)).unwrap_or(&label),
            None => more[row - kept],
        };
        Ok(Labels::new(tabulate(kept + more.len(), PIECE, label), count))
    }

    fn sums_by_label<T: Scalar>(&self, labels: &Labels, x: &Vec<T>) -> Result<Vec<[T; 2]>> {
        let mut totals = memory::zeroed::<[T; 2]>(self.label_count(labels));
        for (&label, &value) in labels.of_row().iter().zip(x).filter(|row| *row.0 != NO_LABEL) {
            let [sum, size] = totals[label as usize];
            totals[label as usize] = [sum + value, size + T::ONE];
        }
        Ok(totals)
    }

    fn subtract_by_label<T: Scalar>(
        &self,
        labels: &Labels,
        values: &[T],
        x: &mut Vec<T>,
    ) -> Result<()> {
        let rows = labels.of_row().iter().zip(x).filter(|row| *row.0 != NO_LABEL);
        rows.for_each(|(&label, x)| *x -= values[label as usize]);
        Ok(())
    }
}
