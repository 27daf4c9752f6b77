//! Writes a block as a sum of ever smaller terms of rank one, by Gram-Schmidt with column pivoting.
//! Businger and Golub, "Linear least squares solutions by Householder transformations", 1965.

use faer::{Mat, MatMut, MatRef};
use sparsum_matrix::memory::{self, Collect, Grow};

use super::columns::{aligned, columns, columns_mut};
use super::strip::Strip;
use crate::element::Element;
use crate::kernels::{flushed, squared_norm, subtract_combination, vectorized};

/// The terms must be smaller than this share of the block, since they are slower to work with.
const WORTHWHILE_SHARE: f64 = 0.85;
/// Squared norms that subtraction has shrunk by this much have few digits left.
const STALE: f64 = 1e-4;
/// Columns are interleaved in bands of this many, so that their sums run side by side in registers.
const BAND: usize = 32;

pub struct Expansion<T> {
    /// The terms, as `left rightᵀ`. The columns of `left` are orthonormal.
    pub left: Mat<T>,
    pub right: Mat<T>,
    /// The block itself if the terms fall short of it, and otherwise empty.
    pub whole: Mat<T>,
    /// The weighted norm of what is left after 0, 1, ... of the terms; zero at last if they suffice.
    remainders: Vec<f64>,
}

impl<T: Element> Expansion<T> {
    /// Ends at the first term below `tolerance`, with each column multiplied by its weight, or when
    /// more terms would save nothing.
    pub fn new(block: MatRef<T>, weights: &[f64], tolerance: f64, scratch: &mut Vec<T>) -> Self {
        vectorized(
            #[inline(always)]
            || {
                let bands = interleave(block, weights, scratch);
                Self::of_bands(bands, block, weights, tolerance)
            },
        )
    }

    pub fn norm(&self) -> f64 {
        self.remainders[0]
    }

    /// The terms if they suffice, and otherwise the block.
    pub fn strip(&self) -> Strip<'_, T> {
        match self.whole.ncols() {
            0 => Strip { left: self.left.as_ref(), right: Some(self.right.as_ref()) },
            _ => Strip { left: self.whole.as_ref(), right: None },
        }
    }

    /// The fewest terms that leave no more than `error`, if there are enough.
    pub fn terms_within(&self, error: f64) -> Option<usize> {
        Some(self.remainders.partition_point(|&left| left > error))
            .filter(|&terms| terms < self.remainders.len())
    }

    #[inline(always)]
    fn of_bands(bands: &mut [T], block: MatRef<T>, weights: &[f64], tolerance: f64) -> Self {
        let ((height, width), padded) = (block.shape(), bands.len() / block.nrows());
        let most = (WORTHWHILE_SHARE * (height * width) as f64 / (height + width) as f64) as usize;
        let (mut left, mut right) = (Vec::<T>::new(), Vec::<T>::new());
        let (mut column, mut factors, mut norms) =
            (Vec::new(), Vec::new(), memory::zeroed::<f64>(padded));
        // The first `applied` terms have been subtracted from the bands, the others only from the norms.
        let (mut gains, mut applied, mut trusted) = (Vec::new(), 0, f64::INFINITY);
        let last = loop {
            let (rank, mut pivot) = (gains.len(), place_of_largest(&norms));
            if norms[pivot] < trusted {
                subtract_terms(
                    bands,
                    &left[applied * height..],
                    &right[applied * padded..],
                    &mut norms,
                );
                pivot = place_of_largest(&norms);
                (applied, trusted) = (rank, STALE * norms[pivot]);
            }
            let band = &bands.as_chunks::<BAND>().0[pivot / BAND * height..][..height];
            column.clear();
            column.extend(band.iter().map(|row| row[pivot % BAND]));
            factors.clear();
            factors.extend((applied..rank).map(|k| right[k * padded + pivot]));
            subtract_combination(&mut column, &left[applied * height..], &factors, |_| ());
            let scale = T::from_real(1.0 / squared_norm(&column).sqrt().max(1e-30));
            column.iter_mut().for_each(|entry| *entry = flushed(*entry * scale));
            for band in bands.as_chunks().0.chunks_exact(height) {
                right.extend(project(band, &column).map(flushed));
            }
            let row = &right[rank * padded..];
            let gain = squared_norm(row);
            if gain <= tolerance * tolerance {
                break 0.0;
            } else if rank == most {
                break norms.iter().sum::<f64>().max(gain);
            }
            norms.iter_mut().zip(row).for_each(|(norm, entry)| *norm -= entry.modulus_squared());
            left.extend_from_slice(&column);
            gains.push(gain);
        };

        let inverses: Vec<T> = weights.iter().map(|weight| T::from_real(1.0 / weight)).into_vec();
        let left = aligned(MatRef::from_column_major_slice(&left, height, gains.len()));
        let right = MatRef::from_column_major_slice(&right, padded, gains.len() + 1);
        let mut right = aligned(right.get(..width, ..gains.len()));
        for row in columns_mut(right.as_mut()) {
            row.iter_mut().zip(&inverses).for_each(|(entry, &inverse)| *entry *= inverse);
        }
        let whole = if last == 0.0 { Mat::new() } else { aligned(block) };
        gains.push(last);
        (1..gains.len()).rev().for_each(|k| gains[k - 1] += gains[k]);
        Self { left, right, whole, remainders: gains.into_iter().map(f64::sqrt).into_vec() }
    }
}

/// Copies the weighted columns into bands, each stored by rows and filled up with zeros.
#[inline(always)]
fn interleave<'a, T: Element>(
    block: MatRef<T>,
    weights: &[f64],
    scratch: &'a mut Vec<T>,
) -> &'a mut [T] {
    let (height, width) = block.shape();
    let length = height * width.next_multiple_of(BAND);
    scratch.clear();
    scratch.set_length(length + BAND, T::ZERO);
    // A load that straddles two cache lines costs two.
    let start = scratch.as_ptr().align_offset(64).min(BAND);
    let bands = &mut scratch[start..][..length];
    for (j, (column, &weight)) in columns(block).zip(weights).enumerate() {
        let (rows, weight) =
            (&mut bands.as_chunks_mut::<BAND>().0[j / BAND * height..], T::from_real(weight));
        rows.iter_mut().zip(column).for_each(|(row, &entry)| row[j % BAND] = entry * weight);
    }
    bands
}

/// Subtracts `left rightᵀ` from the bands, and finds the squared norm of each column anew.
#[inline(always)]
fn subtract_terms<T: Element>(bands: &mut [T], left: &[T], right: &[T], norms: &mut [f64]) {
    let (height, terms) = (bands.len() / norms.len(), right.len() / norms.len());
    let left = MatRef::from_row_major_slice(left, terms, height);
    let right = MatRef::from_column_major_slice(right, norms.len(), terms);
    for (at, band) in bands.chunks_exact_mut(BAND * height).enumerate() {
        let target = MatMut::from_column_major_slice_mut(band, BAND, height);
        T::subtract_product(target, right.subrows(at * BAND, BAND), left);
        let mut sums = [T::ZERO; BAND];
        for row in band.as_chunks::<BAND>().0 {
            (0..BAND).for_each(|lane| sums[lane] += row[lane] * row[lane].conj());
        }
        let sums = std::hint::black_box(sums);
        norms[at * BAND..].iter_mut().zip(sums).for_each(|(norm, sum)| *norm = sum.re());
    }
}

/// `columnᴴ band`.
#[inline(always)]
fn project<T: Element>(band: &[[T; BAND]], column: &[T]) -> [T; BAND] {
    let ((rows, last_row), (factors, last_factor)) =
        (band.as_chunks::<2>(), column.as_chunks::<2>());
    let mut sums = [T::ZERO; BAND];
    for ([first, second], [p, q]) in rows.iter().zip(factors) {
        (0..BAND).for_each(|lane| sums[lane] += p.conj() * first[lane] + q.conj() * second[lane]);
    }
    let mut sums = std::hint::black_box(sums);
    for (row, p) in last_row.iter().zip(last_factor) {
        (0..BAND).for_each(|lane| sums[lane] += p.conj() * row[lane]);
    }
    sums
}

/// To within rounding, for fewer than 2¹⁶ values.
#[inline(always)]
fn place_of_largest(values: &[f64]) -> usize {
    let tagged = values.iter().zip(0..).map(|(value, at)| value.to_bits() as i64 & !0xFFFF | at);
    (tagged.fold(0, i64::max) & 0xFFFF) as usize
}
