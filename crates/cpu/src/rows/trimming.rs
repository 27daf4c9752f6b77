//! The rules by which rows are truncated and sparsified, in the portable loops and the AVX-512 ones.

use sparsum_matrix::Scalar;

/// Moves round weights away from the borders between ranks, where rounding would decide.
pub const NUDGE: f64 = 1.001;
/// A factor on the column that breaks ties without a favoured direction.
pub const SCRAMBLE: u32 = 0x9e37_79b1;

/// The factor that gives the kept weights the sum of all, unless they nearly cancel.
#[inline(always)]
pub fn stretch_to<T: Scalar>(total: T, kept: T) -> T {
    if kept.modulus() > 0.1 * total.modulus() { total.over(kept) } else { T::ONE }
}

/// The least size to keep and the factor on what is kept, given the sum of all and of that above `bar`.
#[inline(always)]
pub fn sparsification<T: Scalar>(bar: f64, total: T, kept: T) -> (f64, T) {
    if kept.modulus() > 2.0 * (total - kept).modulus() {
        (bar, total.over(kept))
    } else {
        (0.0, T::ONE)
    }
}
