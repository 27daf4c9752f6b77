//! Householder's reduction of one front, stored by columns. Schreiber and Van Loan, "A storage-efficient WY
//! representation for products of Householder transformations", 1989.

use faer::{MatMut, MatRef};
use sparsum_matrix::memory;

use crate::element::Element;
use crate::kernels::{SERIAL_PRODUCT, for_each, inner, subtract_multiple, vectorized};

/// The columns that are reduced one by one, and the later ones that a thread takes at a time.
const PANEL: usize = 32;
const COLUMNS_PER_TASK: usize = 128;

pub struct Stack<T> {
    pub values: Vec<T>,
    pub rows: usize,
}

impl<T: Element> Stack<T> {
    pub fn column(&self, column: usize) -> &[T] {
        &self.values[column * self.rows..][..self.rows]
    }

    /// Makes it upper triangular. Each column is zero from its row in `ends` on, and those rise.
    pub fn reduce(&mut self, ends: &[usize]) {
        let (rows, steps) = (self.rows, self.rows.min(ends.len()));
        for first in (0..steps).step_by(PANEL) {
            let width = PANEL.min(steps - first);
            let end = |k: usize| ends[first + k].max(first + k + 1);
            let height = end(width - 1) - first;
            let (panel, later) = self.values[first * rows..].split_at_mut(width * rows);
            // The product of the reflections is I - V Wᴴ.
            let [mut v, mut w] = [(); 2].map(|()| memory::zeroed::<T>(width * height));
            vectorized(
                #[inline(always)]
                || {
                    for k in 0..width {
                        let (column, rest) = panel[k * rows..].split_at_mut(rows);
                        let own = &mut v[k * height..][k..end(k) - first];
                        reflect(&mut column[first + k..end(k)], own);
                        for other in rest.chunks_exact_mut(rows) {
                            apply(own, &mut other[first + k..]);
                        }
                        if !later.is_empty() {
                            let (earlier, new) = w.split_at_mut(k * height);
                            new[k..][..own.len()].copy_from_slice(own);
                            for (j, old) in earlier.chunks_exact(height).enumerate() {
                                let overlap =
                                    inner(&v[j * height..][k..height], &v[k * height..][k..height]);
                                subtract_multiple(&mut new[..height], overlap, old);
                            }
                        }
                    }
                },
            );
            w.iter_mut().for_each(|value| *value = value.conj());
            let [v, w] =
                [&v, &w].map(|values| MatRef::from_column_major_slice(values, height, width));
            let is_large = later.len() / rows * height * width >= SERIAL_PRODUCT;
            for_each(later.chunks_mut(COLUMNS_PER_TASK * rows), is_large, |part| {
                let count = part.len() / rows;
                let part = MatMut::from_column_major_slice_mut(part, rows, count)
                    .subrows_mut(first, height);
                let mut weights = memory::zeroed::<T>(width * count);
                T::multiply(
                    MatMut::from_column_major_slice_mut(&mut weights, width, count),
                    w.transpose(),
                    part.as_ref(),
                );
                T::subtract_product(
                    part,
                    v,
                    MatRef::from_column_major_slice(&weights, width, count),
                );
            });
        }
    }

    /// Goes on from column `first` with the longest of the `pivots` each time, until none is longer than
    /// `negligible`. Moves the `labels` with the columns, and returns how many it has taken in all.
    pub fn reveal_rank(&mut self, first: usize, labels: &mut [u32], negligible: f64) -> usize {
        let (rows, pivots) = (self.rows, labels.len());
        let mut own = Vec::new();
        for k in first..pivots.min(rows) {
            let length = |j: usize| {
                self.column(j)[k..].iter().map(|value| value.modulus_squared()).sum::<f64>()
            };
            let (square, best) = (k..pivots)
                .map(|j| (length(j), j))
                .fold((0.0, k), |most, own| if own.0 > most.0 { own } else { most });
            if square.sqrt() <= negligible {
                return k;
            }
            labels.swap(k, best);
            (0..rows).for_each(|i| self.values.swap(k * rows + i, best * rows + i));
            let (column, rest) = self.values[k * rows..].split_at_mut(rows);
            // The rows below the pivots' triangle have nothing in these columns.
            own.resize(pivots.min(rows) - k, T::ZERO);
            reflect(&mut column[k..][..own.len()], &mut own);
            rest.chunks_exact_mut(rows).for_each(|other| apply(&own, &mut other[k..]));
        }
        pivots.min(rows)
    }
}

/// Sets `v` so that `I - v vᴴ` turns `x` into a multiple of the first unit vector, and does that.
#[inline(always)]
fn reflect<T: Element>(x: &mut [T], v: &mut [T]) {
    let (norm, first) = (inner(x, x).re().sqrt(), x[0].modulus());
    if norm < 1e-150 {
        return v.fill(T::ZERO);
    }
    let top = if first > 1e-150 { x[0].scaled(-norm / first) } else { T::from_real(-norm) };
    x[0] -= top;
    let shrink = 1.0 / (norm * (norm + first)).sqrt();
    v.iter_mut().zip(&*x).for_each(|(v, x)| *v = x.scaled(shrink));
    x.fill(T::ZERO);
    x[0] = top;
}

#[inline(always)]
fn apply<T: Element>(v: &[T], x: &mut [T]) {
    let weight = inner(v, x);
    subtract_multiple(&mut x[..v.len()], weight, v);
}
