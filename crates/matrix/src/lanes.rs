//! One row of a block of vectors, which are stored row by row so that a matrix is read once for all.

use std::ops::{AddAssign, SubAssign};

use crate::Scalar;

/// The vectors in a block: they fill the widest registers, and make a product with dense factors as
/// much arithmetic as memory traffic.
pub const LANES: usize = 16;

/// An element of each vector.
#[derive(Debug, Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Lanes<T>(pub [T; LANES]);

impl<T: Scalar> Lanes<T> {
    /// All zeros.
    pub const ZERO: Self = Self([T::ZERO; LANES]);

    /// The result of `change` on each.
    #[inline(always)]
    pub fn map<U: Scalar>(self, change: impl Fn(T) -> U) -> Lanes<U> {
        let mut changed = Lanes::ZERO;
        (0..LANES).for_each(|lane| changed.0[lane] = change(self.0[lane]));
        changed
    }

    /// Each times `factor`.
    #[inline(always)]
    pub fn times(self, factor: T) -> Self {
        self.map(|value| value * factor)
    }
}

impl<T: Scalar> AddAssign for Lanes<T> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        (0..LANES).for_each(|lane| self.0[lane] += other.0[lane]);
    }
}

impl<T: Scalar> SubAssign for Lanes<T> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        (0..LANES).for_each(|lane| self.0[lane] -= other.0[lane]);
    }
}
