//! The forms in which an entry of the factors is stored.

use sparsum_matrix::Scalar;

/// A stored entry of the factors.
pub trait Entry: Copy {
    fn load<U: Scalar>(self) -> U;
}

impl<T: Scalar> Entry for T {
    #[inline(always)]
    fn load<U: Scalar>(self) -> U {
        self.cast()
    }
}

/// The real part of an entry, and its imaginary part if there is one, in a unit that a column shares.
#[derive(Clone, Copy)]
pub struct Short<const PARTS: usize>([i16; PARTS]);

impl<const PARTS: usize> Entry for Short<PARTS> {
    #[inline(always)]
    fn load<U: Scalar>(self) -> U {
        U::from_parts(self.0[0].into(), if PARTS == 2 { self.0[PARTS - 1].into() } else { 0.0 })
    }
}

pub trait Packed: Entry + Send + Sync {
    fn nearest(parts: [f32; 2]) -> Self;
}

impl<const PARTS: usize> Packed for Short<PARTS> {
    #[inline(always)]
    fn nearest(parts: [f32; 2]) -> Self {
        // The sum has the rounded integer in its low bits, and unlike a cast it vectorises.
        Self(std::array::from_fn(|k| (parts[k] + 12_582_912.0).to_bits() as i16))
    }
}
