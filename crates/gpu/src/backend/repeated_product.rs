//! Records how a sparse product was summed, and repeats it for new values.

use std::sync::Arc;

use sparsum_backend::{Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use super::product::lane_bits_for;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{BLOCK, Grid};
use crate::runtime::launch::launch;

/// The entries of a row's sum that shared memory holds, for each lane that works on the row.
const ROOM_FOR_A_LANE: usize = 6;

/// The pattern of a product, and for each row where the places of its terms begin.
pub struct Record {
    pattern: Matrix<()>,
    first_terms: Buffer<usize>,
    places: Buffer<u16>,
}

impl Cuda {
    pub(super) fn pattern<T>(&self, a: &Matrix<T>) -> Result<Matrix<()>> {
        Ok(a.with_values(self.buffer(0)?))
    }

    /// Whether `a` stores the entries of `known` in the same order. If so, they share their slices.
    pub(super) fn recognize<T: Scalar>(&self, a: &Matrix<T>, known: &Matrix<()>) -> Result<bool> {
        if (a.rows(), a.cols(), a.entries()) != (known.rows(), known.cols(), known.entries()) {
            return Ok(false);
        }
        if Arc::ptr_eq(&a.offsets, &known.offsets) && Arc::ptr_eq(&a.columns, &known.columns) {
            return Ok(true);
        }
        let (differs, grid) = (self.zeroed::<u32>(1)?, self.looping(a.entries().max(a.rows())));
        launch!(self, RepeatedProduct::<T>::compare_patterns, grid, a, known, a.entries(), differs);
        let is_same = differs.element(0)? == 0;
        if let Some(layout) = known.layout.get().filter(|_| is_same) {
            a.layout.get_or_init(|| layout.clone());
        }
        Ok(is_same)
    }

    /// Records `c = a b`. Finding a place takes a search of its row, so the rows must be short.
    pub(super) fn record<T: Scalar>(&self, [a, b, c]: [&Matrix<T>; 3]) -> Result<Record> {
        let (terms, lane_bits) = (self.buffer(a.rows())?, lane_bits_for(b));
        launch!(self, RepeatedProduct::<T>::count_terms, a.grid(), a, b, terms);
        let (first_terms, count) = self.scan(&terms)?;
        let (places, grid) = (self.buffer(count)?, Grid::threads(a.rows() << lane_bits));
        launch!(
            self,
            RepeatedProduct::<T>::record_places,
            grid,
            a,
            b,
            c,
            lane_bits,
            first_terms,
            places
        );
        Ok(Record { pattern: self.pattern(c)?, first_terms, places })
    }

    /// The product of factors with the recorded patterns.
    pub(super) fn repeat_product<T: Scalar>(
        &self,
        record: &Record,
        a: &Matrix<T>,
        b: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let Record { pattern, first_terms, places } = record;
        let (c, lane_bits) =
            (pattern.with_values(self.buffer(pattern.entries())?), lane_bits_for(b));
        let shared_bytes = BLOCK * ROOM_FOR_A_LANE * size_of::<T>();
        let (grid, room) = (
            Grid { shared_bytes, ..Grid::threads(a.rows() << lane_bits) },
            ROOM_FOR_A_LANE << lane_bits,
        );
        launch!(
            self,
            RepeatedProduct::<T>::repeat_product,
            grid,
            a,
            b,
            c,
            lane_bits,
            room,
            first_terms,
            places
        );
        Ok(c)
    }
}
