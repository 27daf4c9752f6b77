//! The operations of the solve phase on the device.

use sparsum_backend::{Coefficient, Epilogue, Kernels, Result};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::operator::Operator;
use super::registers::{Number, Total};
use super::triangle::Triangle;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{Argument, Words, fields, launch};

impl<T: Scalar> Argument for Coefficient<'_, Cuda, T> {
    fn push(&self, words: &mut Words) {
        fields![self.factor.re(), self.factor.im(), self.numerator, self.denominator].push(words);
    }
}

impl Cuda {
    /// The common length of some vectors, and a grid that gives each thread a few elements.
    fn over(&self, lengths: &[usize]) -> (usize, Grid) {
        assert!(lengths.iter().all(|&len| len == lengths[0]), "vectors differ in length");
        (lengths[0], self.looping(lengths[0].div_ceil(4)))
    }
}

impl Kernels for Cuda {
    fn fill<T: Scalar>(&self, x: &mut Buffer<T>, value: T) {
        let (n, grid) = self.over(&[x.len()]);
        launch!(self, Vector::<T>::fill, grid, n, Coefficient::<Self, T>::of(value), *x);
    }

    fn randomize<T: Scalar>(&self, x: &mut Buffer<T>, seed: u32) {
        let (n, grid) = self.over(&[x.len()]);
        launch!(self, Vector::<T>::randomize, grid, n, u64::from(seed), *x);
    }

    fn convert<T: Scalar, U: Scalar>(&self, factor: f64, x: &Buffer<T>, y: &mut Buffer<U>) {
        let (n, grid) = self.over(&[x.len(), y.len()]);
        if T::IS_COMPLEX != U::IS_COMPLEX {
            assert_eq!(size_of::<T>().min(size_of::<U>()), size_of::<f64>());
            match T::IS_COMPLEX {
                true => launch!(self, Vector::<T>::real_part, grid, n, factor, x, *y),
                false => launch!(self, Vector::<U>::from_real, grid, n, factor, x, *y),
            }
        } else if size_of::<T>() == size_of::<U>() {
            launch!(self, Vector::<U>::rescale, grid, n, factor, x, *y);
        } else {
            launch!(self, Vector::<U>::convert, grid, n, factor, x, *y);
        }
    }

    fn axpby<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        x: &Buffer<T>,
        beta: Coefficient<'_, Self, T>,
        y: &mut Buffer<T>,
    ) {
        let (n, grid) = self.over(&[x.len(), y.len()]);
        launch!(self, Vector::<T>::axpby, grid, n, alpha, x, beta, *y);
    }

    fn multiply_pointwise<T: Scalar>(
        &self,
        factor: f64,
        weights: &Buffer<T>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
    ) {
        let (n, grid) = self.over(&[weights.len(), x.len(), y.len()]);
        launch!(self, Vector::<T>::multiply_pointwise, grid, n, factor, weights, x, *y);
    }

    fn cg_update<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        [p, q]: [&Buffer<T>; 2],
        x: &mut Buffer<T>,
        r: &mut Buffer<T>,
        squared: &Number<T>,
    ) {
        let (n, grid) = self.over(&[p.len(), q.len(), x.len(), r.len()]);
        launch!(self, Vector::<T>::cg_update, grid, n, alpha, p, q, *x, *r, Total(Some(squared)));
    }

    fn gram_schmidt_step<T: Scalar>(
        &self,
        along: &Number<T>,
        v: &Buffer<T>,
        w: &mut Buffer<T>,
        next: Option<&Buffer<T>>,
        result: &Number<T>,
    ) {
        let (n, grid) = self.over(&[v.len(), w.len(), next.unwrap_or(v).len()]);
        launch!(
            self,
            Vector::<T>::gram_schmidt_step,
            grid,
            n,
            along,
            v,
            *w,
            next,
            Total(Some(result))
        );
    }

    fn dot<T: Scalar>(&self, x: &Buffer<T>, y: &Buffer<T>, result: &Number<T>) {
        let (n, grid) = self.over(&[x.len(), y.len()]);
        launch!(self, Vector::<T>::dot, grid, n, x, y, Total(Some(result)));
    }

    fn assign<T: Scalar>(&self, value: Coefficient<'_, Self, T>, result: &Number<T>) {
        result.set(&value);
    }

    fn largest<T: Scalar>(&self, x: &Buffer<T>) -> Result<f64> {
        let ((n, grid), bits) = (self.over(&[x.len()]), self.zeroed::<u64>(1)?);
        launch!(self, Vector::<T>::largest, grid, n, x, bits);
        Ok(f64::from_bits(bits.element(0)?.min(f64::INFINITY.to_bits())))
    }

    fn apply<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
        epilogue: Epilogue<'_, Self, T>,
    ) {
        self.apply_operator(a, x, y, epilogue, None);
    }

    fn relax_and_dot<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
        step: Epilogue<'_, Self, T>,
        result: &Number<T>,
    ) {
        assert!(matches!(step, Epilogue::Relax { .. }));
        self.apply_operator(a, x, y, step, Some(result));
    }

    fn substitute<T: Scalar>(&self, a: &Triangle<T>, b: &Buffer<T>, x: &mut Buffer<T>) {
        self.solve_triangle(a, b, x);
    }
}
