//! Says why a tolerance was missed, and what to try.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::Status;
use super::problem::Measure;

/// What the attempts have shown.
pub struct Evidence {
    pub measure: Measure,
    pub tolerance: f64,
    /// The residual that rounding alone would leave for this solution.
    pub floor: f64,
    /// The share of the right-hand side that lies along null vectors.
    pub unreachable: f64,
    pub out_of_iterations: bool,
    /// The finding of a factorisation that the matrix is singular.
    pub singular: Option<String>,
    pub named: bool,
    pub direct_was_tried: bool,
}

/// `ε ‖|A| |x| + |b|‖ / ‖b‖`, for a right-hand side with elements up to about `1 / scale`.
pub fn rounding_floor<T: Scalar>(a: &Csr<T>, x: &[T], b: &[T], scale: f64) -> f64 {
    let term = |row: usize| {
        a.row(row).map(|(j, value)| (value * x[j]).modulus()).sum::<f64>() + b[row].modulus()
    };
    let terms: Vec<f64> = (0..a.rows()).into_par_iter().with_min_len(1 << 12).map(term).collect();
    let norm = |sizes: &mut dyn Iterator<Item = f64>| {
        sizes.map(|size| (size * scale).powi(2)).sum::<f64>().sqrt()
    };
    f64::EPSILON * norm(&mut terms.into_iter()) / norm(&mut b.iter().map(|value| value.modulus()))
}

impl Evidence {
    /// Whether the residual is as small as rounding lets it be, for a solution of sane size.
    pub fn is_at_floor(&self) -> bool {
        self.measure.residual > self.tolerance
            && self.measure.residual <= 4.0 * self.floor
            && self.floor < 1e-3
    }

    pub fn verdict(&self) -> (Status, String) {
        let Self { measure: Measure { residual, weighted }, tolerance, unreachable, floor, .. } =
            *self;
        if self.measure.error() <= tolerance {
            return (Status::Converged, String::new());
        }
        let missed = if residual <= tolerance {
            format!(
                "the residual {residual:.1e} meets the tolerance only because large rows hide the others: with evenly scaled rows it is {weighted:.1e}"
            )
        } else {
            format!("the residual {residual:.1e} misses the tolerance {tolerance:.1e}")
        };
        let next = match (self.named, self.direct_was_tried) {
            (true, _) => {
                "leave out the method's parameters, so that one is chosen and replaced if it fails"
            }
            (false, false) => "try the direct method",
            (false, true) => "check the matrix, or give near-null-space vectors or coordinates",
        };
        let (status, cause) = if unreachable > tolerance {
            let cause = format!(
                "incompatible right-hand side: the matrix is singular, with constants in its null space, and {unreachable:.1e} of the right-hand side lies along them. Make it sum to zero on each connected part, or fix one unknown in each"
            );
            (Status::Incompatible, cause)
        } else if let Some(finding) = &self.singular {
            let cause = format!(
                "singular matrix: {finding}. Check the boundary conditions and constraints, and that the right-hand side is in the matrix's range"
            );
            (Status::Singular, cause)
        } else if self.is_at_floor() {
            let cause = format!(
                "the limit of double precision: rounding alone leaves about {floor:.0e} for this solution. Ask for a tolerance above {residual:.0e}"
            );
            (Status::PrecisionLimit, cause)
        } else if self.out_of_iterations {
            (Status::OutOfIterations, format!("out of iterations. Allow more, or {next}"))
        } else {
            (
                Status::Stagnation,
                format!("stagnation: the residual stopped falling. To go further, {next}"),
            )
        };
        (status, format!("{missed}; {cause}"))
    }
}
