//! The safeguarded step of least residual that BiCGStab(L) and IDR(s) share.

use sparsum_matrix::Scalar;

/// The multiple of `t` to take from `r`, given `tᴴ t`, `tᴴ r` and `rᴴ r`: the one that leaves the
/// least, lengthened where the cosine between them is below `least_cosine`. Short steps cost the
/// next coefficients their accuracy (Sleijpen and van der Vorst, 1995).
pub fn step_length<T: Scalar>([t_t, t_r, r_r]: [T; 3], least_cosine: f64) -> T {
    let least = least_cosine * t_t.re().abs().sqrt() * r_r.re().abs().sqrt();
    let size = t_r.modulus();
    let phase = if size == 0.0 { T::ONE } else { t_r.scaled(1.0 / size) };
    phase.scaled(size.max(least) * t_t.re().inverse_or_zero())
}
