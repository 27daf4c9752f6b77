//! Norms, also where the squares leave the range of a double.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

/// The power of two that brings a largest element to about one.
pub fn unit_scale(largest: f64) -> f64 {
    if largest == 0.0 { 1.0 } else { power_of_two(-largest.log2()) }
}

pub fn power_of_two(exponent: f64) -> f64 {
    2f64.powi(exponent.round().clamp(-1000.0, 1000.0) as i32)
}

/// `‖weights x‖∞`.
pub fn largest<B: Backend, T: Scalar>(
    backend: &B,
    weights: Option<&B::Vector<T>>,
    x: &B::Vector<T>,
    spare: &mut B::Vector<T>,
) -> Result<f64> {
    match weights {
        Some(weights) => backend.weighted_largest::<T>([weights, x], spare),
        None => backend.largest::<T>(x),
    }
}

/// `‖weights x‖₂`.
pub fn norm<B: Backend, T: Scalar>(
    backend: &B,
    weights: Option<&B::Vector<T>>,
    x: &B::Vector<T>,
    spare: &mut B::Vector<T>,
) -> Result<f64> {
    let norm = match weights {
        Some(weights) => backend.weighted_norm::<T>([weights, x], spare)?,
        None => backend.norm::<T>(x)?,
    };
    if (1e-140..1e140).contains(&norm) {
        return Ok(norm);
    }
    let largest = largest::<B, T>(backend, weights, x, spare)?;
    if largest == 0.0 || largest.is_infinite() {
        return Ok(largest);
    }
    let scale = unit_scale(largest);
    match weights {
        Some(weights) => backend.multiply_pointwise::<T>(scale, weights, x, spare),
        None => backend.convert::<T, T>(scale, x, spare),
    }
    Ok(backend.norm::<T>(spare)? / scale)
}
