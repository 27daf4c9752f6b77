//! Says why a tolerance was missed, and what to try.

use sparsum_direct::HIDDEN_ROW_SLACK;

use super::report::Status;
use crate::problem::Measure;

/// An error of up to this many times the tolerance is what a residual of that size leads one to expect.
pub const ERROR_SLACK: f64 = 1e4;
/// A solution whose rounding leaves more than this may be huge because the matrix is singular.
const SANE_FLOOR: f64 = 1e-3;

/// Whether rounding explains each part of a measure that misses the tolerance.
pub fn is_near_floor(measure: Measure, floor: Measure, tolerance: f64) -> bool {
    measure.residual <= tolerance.max(4.0 * floor.residual)
        && measure.weighted <= (HIDDEN_ROW_SLACK * tolerance).max(4.0 * floor.weighted)
}

/// What the attempts have shown.
#[derive(Default)]
pub struct Evidence {
    pub measure: Measure,
    pub tolerance: f64,
    /// The residual that rounding alone would leave for this solution.
    pub floor: Measure,
    /// Whether the matrix has been shown to be regular.
    pub is_regular: bool,
    /// The share of the right-hand side that lies along null vectors.
    pub unreachable: f64,
    pub out_of_iterations: bool,
    pub cancelled: bool,
    /// A finding that the matrix is singular.
    pub singular: Option<String>,
    /// Whether that finding shows that there is no solution.
    pub has_conflict: bool,
    /// Whether the nodes have several unknowns, as those of a solid do.
    pub is_body: bool,
    /// Why the last attempt ended, if it did not simply stall.
    pub failure: Option<String>,
    /// Whether the solution is too large or too small for a double.
    pub out_of_range: bool,
    pub named: bool,
    pub direct_was_tried: bool,
    /// Whether the method was dense LU, which has no fallback chain.
    pub is_dense: bool,
}

impl Evidence {
    /// Whether the residual is as small as rounding lets it be, for a solution of sane size.
    pub fn is_at_floor(&self) -> bool {
        self.measure.error() > self.tolerance
            && is_near_floor(self.measure, self.floor, self.tolerance)
            && (self.floor.error() < SANE_FLOOR || self.is_regular)
    }

    /// A tolerance that another solve will meet, with room for its own rounding.
    fn reachable_tolerance(&self) -> Option<f64> {
        let wanted = self.floor.error().max(2.0 * self.measure.error());
        let unit = 10f64.powi(wanted.log10().floor() as i32);
        Some((wanted / unit).ceil() * unit).filter(|&tolerance| tolerance < 1.0)
    }

    /// The warning for a solution that passes although it may be wrong by `error`.
    pub fn doubt(&self, error: f64) -> Option<String> {
        let passes = self.measure.error() <= self.tolerance && !self.cancelled;
        let cause = match self.named && !self.direct_was_tried || self.out_of_iterations {
            true => {
                "a small residual hides that error. Ask for a lower tolerance, or allow an automatic solve to go on"
            }
            false => {
                "the matrix is singular or nearly so, and that error could not be brought down"
            }
        };
        let size = if error < 1.0 {
            format!("by about {error:.0e} of its size")
        } else {
            "in every digit".into()
        };
        (passes && error > ERROR_SLACK * self.tolerance).then(|| {
            format!(
                "the residual meets the tolerance, but the solution may be wrong {size}: {cause}"
            )
        })
    }

    pub fn verdict(&self) -> (Status, String) {
        let Self { tolerance, unreachable, floor, .. } = *self;
        let Some(missed) = shortfall(self.measure, tolerance) else {
            return (Status::Converged, String::new());
        };
        let next = match (self.named, self.direct_was_tried) {
            _ if self.is_dense => "try the iterative methods",
            (true, _) => {
                "leave out the method's parameters, so that one is chosen and replaced if it fails"
            }
            (false, false) => "try the direct method",
            (false, true) => "check the matrix, or give near-null-space vectors or coordinates",
        };
        let (status, cause) = if self.cancelled {
            (Status::Cancelled, "the solve was cancelled".into())
        } else if unreachable > tolerance && self.is_body {
            let finding = match &self.singular {
                Some(conflict) if self.has_conflict => conflict.clone(),
                _ => format!(
                    "nothing holds the body, and its loads add up to {unreachable:.1e} of their size"
                ),
            };
            let cause = format!(
                "incompatible right-hand side: the matrix is singular; {finding}. Balance the forces and their moments, or fix one unknown for each rigid-body motion: three in the plane, and six in space"
            );
            (Status::Incompatible, cause)
        } else if unreachable > tolerance {
            let cause = format!(
                "incompatible right-hand side: the matrix is singular, with constants in its null space, and {unreachable:.1e} of the right-hand side lies along them. Make it sum to zero on each connected part, or fix one unknown in each"
            );
            (Status::Incompatible, cause)
        } else if self.out_of_range {
            (Status::PrecisionLimit, "the limit of double precision: the solution lies outside its range. Rescale the system".into())
        } else if let Some(finding) = self
            .singular
            .as_ref()
            .filter(|_| !self.is_regular && !self.out_of_iterations && !self.is_at_floor())
        {
            let cause = format!(
                "singular matrix: {finding}. Check the boundary conditions and constraints, and that the right-hand side is in the matrix's range; or ask for least squares"
            );
            (Status::Singular, cause)
        } else if self.is_at_floor() {
            let remedy = match self.reachable_tolerance() {
                Some(tolerance) => format!("Ask for a tolerance above {tolerance:.0e}"),
                None => "Give the rows and the unknowns more even units, or weaken the stiffest couplings".into(),
            };
            let cause = format!(
                "the limit of double precision: rounding alone may leave {:.0e} for this solution. {remedy}",
                floor.error()
            );
            (Status::PrecisionLimit, cause)
        } else if self.out_of_iterations {
            (Status::OutOfIterations, format!("out of iterations. Allow more, or {next}"))
        } else if let Some(failure) = self.failure.as_ref().filter(|_| self.named) {
            (Status::Stagnation, format!("the method failed: {failure}. To go further, {next}"))
        } else {
            (
                Status::Stagnation,
                format!("stagnation: the residual stopped falling. To go further, {next}"),
            )
        };
        (status, format!("{missed}; {cause}"))
    }
}

/// How a solution misses the tolerance, if it does.
pub fn shortfall(measure: Measure, tolerance: f64) -> Option<String> {
    let Measure { residual, weighted } = measure;
    (measure.error() > tolerance).then(|| match residual <= tolerance {
        true => format!(
            "the residual {residual:.1e} meets the tolerance only because large rows hide the others: with evenly scaled rows it is {weighted:.1e}"
        ),
        false => format!("the residual {residual:.1e} misses the tolerance {tolerance:.1e}"),
    })
}
