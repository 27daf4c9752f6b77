//! The ways in which one triangle can stand for a whole matrix.

use sparsum_matrix::Scalar;

use crate::Warning;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StoredSymmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl StoredSymmetry {
    /// The word in a MatrixMarket banner.
    pub fn name(self) -> &'static str {
        match self {
            Self::General => "general",
            Self::Symmetric => "symmetric",
            Self::Skew => "skew-symmetric",
            Self::Hermitian => "hermitian",
        }
    }

    /// The value across the diagonal from `value`.
    #[inline(always)]
    pub fn mirror<T: Scalar>(self, value: T) -> T {
        match self {
            Self::General | Self::Symmetric => value,
            Self::Skew => -value,
            Self::Hermitian => value.conj(),
        }
    }

    /// The error is the cause.
    pub fn check_shape(self, rows: usize, cols: usize) -> Result<(), String> {
        match self == Self::General || rows == cols {
            true => Ok(()),
            false => Err(format!("a {} matrix must be square, not {rows} by {cols}", self.name())),
        }
    }

    /// Warns of the first `(index, value)` on the diagonal that is not its own mirror image.
    pub fn check_diagonal<T: Scalar>(
        self,
        mut diagonal: impl Iterator<Item = (usize, T)>,
    ) -> Option<Warning> {
        let rule = match self {
            Self::Skew => "zero",
            Self::Hermitian if T::IS_COMPLEX => "real",
            _ => return None,
        };
        let at = diagonal.find(|&(_, value)| !agree(value, self.mirror(value)))?.0 + 1;
        let name = self.name();
        let cause =
            format!("declared {name}, but entry ({at},{at}) is not {rule}; kept as written");
        Some(Warning::new(None, cause))
    }
}

/// Equality in which NaN matches NaN.
pub(super) fn agree<T: Scalar>(a: T, b: T) -> bool {
    let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    same(a.re(), b.re()) && same(a.im(), b.im())
}
