//! The number types that kernels are written for.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

use num_complex::{Complex32, Complex64};

/// Vector kernels tell the types apart by their size, so there must be no others.
mod sealed {
    pub trait Sealed {}

    impl Sealed for f32 {}
    impl Sealed for f64 {}
    impl Sealed for super::Complex32 {}
    impl Sealed for super::Complex64 {}
}

/// The type of a system's values: `f64` or [`Complex64`].
pub trait SystemScalar: Scalar {
    /// The type of a hierarchy in single precision, where there is one.
    type Low: Scalar;
}

impl SystemScalar for f64 {
    type Low = f32;
}

impl SystemScalar for Complex64 {
    type Low = Complex64;
}

/// `f32`, `f64` or [`Complex64`]; and for factors alone, a complex `f32`.
pub trait Scalar:
    sealed::Sealed
    + bytemuck::Pod
    + Debug
    + PartialEq
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    /// The additive identity.
    const ZERO: Self;
    /// The multiplicative identity.
    const ONE: Self;
    /// Whether the type has an imaginary part.
    const IS_COMPLEX: bool;

    /// The nearest value to `re + i im`; real types drop `im`.
    fn from_parts(re: f64, im: f64) -> Self;
    /// The real part.
    fn re(self) -> f64;
    /// The imaginary part.
    fn im(self) -> f64;
    /// The complex conjugate.
    fn conj(self) -> Self;
    /// The absolute value.
    fn modulus(self) -> f64;
    /// The product with a real number.
    fn scaled(self, factor: f64) -> Self;

    /// The nearest value to a real number.
    #[inline(always)]
    fn from_real(re: f64) -> Self {
        Self::from_parts(re, 0.0)
    }

    /// The nearest value of another scalar type.
    #[inline(always)]
    fn cast<U: Scalar>(self) -> U {
        U::from_parts(self.re(), self.im())
    }

    /// The square of the absolute value.
    #[inline(always)]
    fn modulus_squared(self) -> f64 {
        let real = self.re() * self.re();
        if Self::IS_COMPLEX { real + self.im() * self.im() } else { real }
    }

    /// The quotient, also where the square of a complex divisor would overflow or vanish.
    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        if Self::IS_COMPLEX {
            let shrink = 1.0 / divisor.modulus();
            self.scaled(shrink) * divisor.conj().scaled(shrink)
        } else {
            self / divisor
        }
    }

    /// The reciprocal, or zero for zero.
    #[inline(always)]
    fn inverse_or_zero(self) -> Self {
        if self == Self::ZERO { Self::ZERO } else { Self::ONE.over(self) }
    }

    /// Whether the value is neither NaN nor infinite.
    #[inline(always)]
    fn is_finite(self) -> bool {
        self.re().is_finite() && self.im().is_finite()
    }
}

macro_rules! real_scalar {
    ($type:ty) => {
        impl Scalar for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const IS_COMPLEX: bool = false;

            #[inline(always)]
            fn from_parts(re: f64, _: f64) -> Self {
                re as $type
            }
            #[inline(always)]
            fn re(self) -> f64 {
                f64::from(self)
            }
            #[inline(always)]
            fn im(self) -> f64 {
                0.0
            }
            #[inline(always)]
            fn conj(self) -> Self {
                self
            }
            #[inline(always)]
            fn modulus(self) -> f64 {
                f64::from(self.abs())
            }
            #[inline(always)]
            fn scaled(self, factor: f64) -> Self {
                self * factor as $type
            }
        }
    };
}

real_scalar!(f32);
real_scalar!(f64);

macro_rules! complex_scalar {
    ($type:ty, $part:ty) => {
        impl Scalar for $type {
            const ZERO: Self = Self::new(0.0, 0.0);
            const ONE: Self = Self::new(1.0, 0.0);
            const IS_COMPLEX: bool = true;

            #[inline(always)]
            fn from_parts(re: f64, im: f64) -> Self {
                Self::new(re as $part, im as $part)
            }
            #[inline(always)]
            fn re(self) -> f64 {
                f64::from(self.re)
            }
            #[inline(always)]
            fn im(self) -> f64 {
                f64::from(self.im)
            }
            #[inline(always)]
            fn conj(self) -> Self {
                Self::new(self.re, -self.im)
            }
            #[inline(always)]
            fn modulus(self) -> f64 {
                // `hypot` is slow, so it serves only where the squares leave the range of a double.
                let squared = self.modulus_squared();
                if squared.is_normal() { squared.sqrt() } else { self.re().hypot(self.im()) }
            }
            #[inline(always)]
            fn scaled(self, factor: f64) -> Self {
                self * factor as $part
            }
        }
    };
}

complex_scalar!(Complex32, f32);
complex_scalar!(Complex64, f64);
