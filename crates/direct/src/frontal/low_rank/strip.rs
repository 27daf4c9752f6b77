//! Adjacent rows of a panel as the substitutions read them: as a product of two thin matrices where
//! that is smaller, and in 16 bits where that is harmless.

use std::ops::Range;

use faer::MatRef;
use sparsum_matrix::memory::Grow;
use sparsum_matrix::{Scalar, memory};

use super::columns::columns;
use crate::element::Element;
use crate::kernels::{AHEAD, dot, dot_four, prefetch, quarters, subtract_combination, vectorized};
use crate::packed::{Entry, Packed};

/// `left`, or `left rightᵀ`.
pub struct Strip<'a, T> {
    pub left: MatRef<'a, T>,
    pub right: Option<MatRef<'a, T>>,
}

/// The strips of a segment.
pub struct Strips<T: Element> {
    extents: Vec<Extent>,
    plain: Vec<T>,
    short: Vec<T::Packed>,
    /// What each term of a strip is to be multiplied by.
    units: Vec<f32>,
}

struct Extent {
    height: usize,
    is_short: bool,
    /// The columns of `left`, then those of `right`.
    values: Range<usize>,
    units: Range<usize>,
}

impl<T: Element> Strips<T> {
    pub fn with_capacity(entries: usize) -> Self {
        let (plain, short) = (memory::with_capacity(entries), memory::with_capacity(entries));
        Self { extents: Vec::new(), plain, short, units: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.extents.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.plain[..]) + size_of_val(&self.short[..]) + size_of_val(&self.units[..])
    }

    /// Gives back the room that compression has saved.
    pub fn shrink(&mut self) {
        self.plain.shrink_to_fit();
        self.short.shrink_to_fit();
    }

    pub fn push(&mut self, Strip { left, right }: Strip<T>, is_short: bool) {
        let end = |strips: &Self| if is_short { strips.short.len() } else { strips.plain.len() };
        let (start, units) = (end(self), self.units.len()..self.units.len() + left.ncols());
        self.units.resize(units.end, 1.0);
        vectorized(
            #[inline(always)]
            || {
                for factor in [left].into_iter().chain(right) {
                    for (column, unit) in columns(factor).zip(&mut self.units[units.clone()]) {
                        if is_short {
                            *unit *= pack(column, &mut self.short);
                        } else {
                            self.plain.append_slice(column);
                        }
                    }
                }
            },
        );
        self.extents.append_one(Extent {
            height: left.nrows(),
            is_short,
            values: start..end(self),
            units,
        });
    }

    /// `y -= S x`, for the strips of `S` from top to bottom.
    #[inline(always)]
    pub fn subtract_image<U: Scalar>(
        &self,
        strips: Range<usize>,
        x: &[U],
        mut y: &mut [U],
        spare: &mut Vec<U>,
    ) {
        for Extent { height, is_short, values, units } in &self.extents[strips] {
            let rows = y.split_off_mut(..*height).expect("the strips fill the border");
            let units = &self.units[units.clone()];
            if *is_short {
                subtract_image(&self.short[values.clone()], units, x, rows, spare);
            } else {
                subtract_image(&self.plain[values.clone()], units, x, rows, spare);
            }
        }
    }

    /// `x -= Sᵀ y`.
    #[inline(always)]
    pub fn subtract_transposed<U: Scalar>(
        &self,
        strips: Range<usize>,
        mut y: &[U],
        x: &mut [U],
        spare: &mut Vec<U>,
    ) {
        for Extent { height, is_short, values, units } in &self.extents[strips] {
            let rows = y.split_off(..*height).expect("the strips fill the border");
            let units = &self.units[units.clone()];
            if *is_short {
                subtract_transposed(&self.short[values.clone()], units, rows, x, spare);
            } else {
                subtract_transposed(&self.plain[values.clone()], units, rows, x, spare);
            }
        }
    }
}

/// Appends a column, and returns its unit.
#[inline(always)]
fn pack<T: Element>(column: &[T], values: &mut Vec<T::Packed>) -> f32 {
    let parts = |entry: &T| [entry.re() as f32, entry.im() as f32];
    let size = |entry| parts(entry)[0].abs().to_bits().max(parts(entry)[1].abs().to_bits());
    let largest = f32::from_bits(column.iter().map(size).fold(1e-20f32.to_bits(), u32::max));
    let (scale, start) = (f32::from(i16::MAX) / largest, values.len());
    values.resize(start + column.len(), Packed::nearest([0.0; 2]));
    for (value, entry) in values[start..].iter_mut().zip(column) {
        *value = Packed::nearest([scale * parts(entry)[0], scale * parts(entry)[1]]);
    }
    1.0 / scale
}

#[inline(always)]
fn subtract_image<S: Entry, U: Scalar>(
    values: &[S],
    units: &[f32],
    x: &[U],
    y: &mut [U],
    factors: &mut Vec<U>,
) {
    let (left, right) = values.split_at(y.len() * units.len());
    factors.clear();
    if right.is_empty() {
        factors.extend_from_slice(&x[..units.len()]);
    } else {
        append_dots(right, x, factors);
    }
    factors.iter_mut().zip(units).for_each(|(factor, &unit)| *factor = factor.scaled(unit.into()));
    subtract_combination(y, left, factors, |read| prefetch(read, AHEAD));
}

#[inline(always)]
fn subtract_transposed<S: Entry, U: Scalar>(
    values: &[S],
    units: &[f32],
    y: &[U],
    x: &mut [U],
    factors: &mut Vec<U>,
) {
    let (left, right) = values.split_at(y.len() * units.len());
    factors.clear();
    append_dots(left, y, factors);
    factors.iter_mut().zip(units).for_each(|(factor, &unit)| *factor = factor.scaled(unit.into()));
    if right.is_empty() {
        x.iter_mut().zip(&*factors).for_each(|(x, &product)| *x -= product);
    } else {
        subtract_combination(x, right, factors, |read| prefetch(read, AHEAD));
    }
}

/// The [`dot`] of `y` with each column of a matrix of its height.
#[inline(always)]
fn append_dots<S: Entry, U: Scalar>(columns: &[S], y: &[U], products: &mut Vec<U>) {
    let mut groups = columns.chunks_exact(4 * y.len());
    for group in &mut groups {
        prefetch(group, AHEAD);
        products.extend(dot_four(quarters(group), y));
    }
    for column in groups.remainder().chunks_exact(y.len()) {
        prefetch(column, AHEAD);
        products.push(dot(column, y));
    }
}
