//! The operations of the solve phase.

use sparsum_matrix::Scalar;

use crate::{Result, Storage};

/// `factor * numerator / denominator`, evaluated where the numbers live.
///
/// A missing part is one. A denominator of zero makes the whole zero.
pub struct Coefficient<'a, B: Storage, T: Scalar> {
    /// The part that the host knows.
    pub factor: T,
    /// A stored multiplier.
    pub numerator: Option<&'a B::Number<T>>,
    /// A stored divisor.
    pub denominator: Option<&'a B::Number<T>>,
}

impl<'a, B: Storage, T: Scalar> Coefficient<'a, B, T> {
    /// A value that the host knows.
    pub fn of(factor: T) -> Self {
        Self { factor, numerator: None, denominator: None }
    }

    /// A real value that the host knows.
    pub fn real(factor: f64) -> Self {
        Self::of(T::from_real(factor))
    }

    /// The value of a stored number.
    pub fn stored(number: &'a B::Number<T>) -> Self {
        Self { factor: T::ONE, numerator: Some(number), denominator: None }
    }

    /// The quotient of two stored numbers.
    pub fn ratio(numerator: &'a B::Number<T>, denominator: &'a B::Number<T>) -> Self {
        Self { factor: T::ONE, numerator: Some(numerator), denominator: Some(denominator) }
    }

    /// The same with the opposite sign.
    pub fn negated(self) -> Self {
        Self { factor: -self.factor, ..self }
    }
}

/// What a matrix-vector product does with `A x` in the same pass.
pub enum Epilogue<'a, B: Storage, T: Scalar> {
    /// `y = A x`.
    Set,
    /// `y += A x`.
    Add,
    /// `y = b - A x`.
    Residual(&'a B::Vector<T>),
    /// `y = A x`, and the number becomes the dot product of the vector with `y`.
    Dot(&'a B::Vector<T>, &'a B::Number<T>),
    /// `y = keep x + recall y + gain weights (b - A x)`: one step of a polynomial smoother.
    Relax {
        /// The right-hand side.
        b: &'a B::Vector<T>,
        /// A diagonal approximation of the inverse.
        weights: &'a B::Vector<T>,
        /// The share of the current iterate.
        keep: f64,
        /// The share of the previous iterate; when it is zero, `y` is not read.
        recall: f64,
        /// The share of the weighted residual.
        gain: f64,
    },
}

/// Vector updates, reductions and products. Dot products conjugate their first argument.
pub trait Kernels: Storage {
    /// Sets every element.
    fn fill<T: Scalar>(&self, x: &mut Self::Vector<T>, value: T);
    /// Sets element `i` to [`random_unit`]`(i, seed)`.
    fn randomize<T: Scalar>(&self, x: &mut Self::Vector<T>, seed: u32);
    /// `y = factor x`. The types are equal, or one is `f64`. That takes the real part of a complex `x`.
    fn convert<T: Scalar, U: Scalar>(
        &self,
        factor: f64,
        x: &Self::Vector<T>,
        y: &mut Self::Vector<U>,
    );
    /// `y = alpha x + beta y`.
    fn axpby<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        x: &Self::Vector<T>,
        beta: Coefficient<'_, Self, T>,
        y: &mut Self::Vector<T>,
    );
    /// `y = factor weights x`, element by element.
    fn multiply_pointwise<T: Scalar>(
        &self,
        factor: f64,
        weights: &Self::Vector<T>,
        x: &Self::Vector<T>,
        y: &mut Self::Vector<T>,
    );
    /// `x += alpha p` and `r -= alpha q` for `direction = [p, q]`; then `squared = ‖r‖²`.
    fn cg_update<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        direction: [&Self::Vector<T>; 2],
        x: &mut Self::Vector<T>,
        r: &mut Self::Vector<T>,
        squared: &Self::Number<T>,
    );
    /// `w -= along v`; then `result = nextᴴ w`, or `‖w‖²` when there is no next vector.
    fn gram_schmidt_step<T: Scalar>(
        &self,
        along: &Self::Number<T>,
        v: &Self::Vector<T>,
        w: &mut Self::Vector<T>,
        next: Option<&Self::Vector<T>>,
        result: &Self::Number<T>,
    );
    /// `result = xᴴ y`.
    fn dot<T: Scalar>(&self, x: &Self::Vector<T>, y: &Self::Vector<T>, result: &Self::Number<T>);
    /// Stores the value of a coefficient.
    fn assign<T: Scalar>(&self, value: Coefficient<'_, Self, T>, result: &Self::Number<T>);
    /// The largest modulus of an element; infinite if one is not finite.
    fn largest<T: Scalar>(&self, x: &Self::Vector<T>) -> Result<f64>;
    /// Multiplies `a` by `x` and finishes into `y`.
    fn apply<T: Scalar>(
        &self,
        a: &Self::Operator<T>,
        x: &Self::Vector<T>,
        y: &mut Self::Vector<T>,
        epilogue: Epilogue<'_, Self, T>,
    );
    /// The same for a step of [relaxation](Epilogue::Relax); then `result = bᴴ y`.
    fn relax_and_dot<T: Scalar>(
        &self,
        a: &Self::Operator<T>,
        x: &Self::Vector<T>,
        y: &mut Self::Vector<T>,
        step: Epilogue<'_, Self, T>,
        result: &Self::Number<T>,
    ) {
        let Epilogue::Relax { b, .. } = step else { panic!("this is no step of relaxation") };
        self.apply(a, x, y, step);
        self.dot::<T>(b, y, result);
    }
    /// Solves a triangular system exactly.
    fn substitute<T: Scalar>(
        &self,
        a: &Self::Triangle<T>,
        b: &Self::Vector<T>,
        x: &mut Self::Vector<T>,
    );

    /// `y = x`.
    fn copy<T: Scalar>(&self, x: &Self::Vector<T>, y: &mut Self::Vector<T>) {
        self.convert::<T, T>(1.0, x, y);
    }

    /// `y += alpha x`.
    fn add_scaled<T: Scalar>(&self, alpha: T, x: &Self::Vector<T>, y: &mut Self::Vector<T>) {
        self.axpby(Coefficient::of(alpha), x, Coefficient::of(T::ONE), y);
    }

    /// `xᴴ y`, brought to the host.
    fn inner<T: Scalar>(&self, x: &Self::Vector<T>, y: &Self::Vector<T>) -> Result<T> {
        let result = self.number::<T>()?;
        self.dot(x, y, &result);
        Ok(self.read(&[&result])?[0])
    }

    /// `‖x‖₂`, brought to the host.
    fn norm<T: Scalar>(&self, x: &Self::Vector<T>) -> Result<f64> {
        Ok(self.inner::<T>(x, x)?.re().sqrt())
    }

    /// The [norm](Kernels::norm) of `weights x`, element by element. It may overwrite `spare`.
    fn weighted_norm<T: Scalar>(
        &self,
        [weights, x]: [&Self::Vector<T>; 2],
        spare: &mut Self::Vector<T>,
    ) -> Result<f64> {
        self.multiply_pointwise::<T>(1.0, weights, x, spare);
        self.norm::<T>(spare)
    }

    /// Likewise its [largest](Kernels::largest) modulus.
    fn weighted_largest<T: Scalar>(
        &self,
        [weights, x]: [&Self::Vector<T>; 2],
        spare: &mut Self::Vector<T>,
    ) -> Result<f64> {
        self.multiply_pointwise::<T>(1.0, weights, x, spare);
        self.largest::<T>(spare)
    }
}

/// A number in [-1, 1) that looks random but depends only on its place and the seed.
#[inline(always)]
pub fn random_unit(index: usize, seed: u32) -> f64 {
    let mixed = super::priority(super::priority(index as u32) ^ seed.wrapping_mul(0x9e37_79b9));
    f64::from(mixed - 1) / f64::from(1u32 << 30) - 1.0
}
