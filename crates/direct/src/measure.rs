//! What every solution, sparse or dense, is judged by.

/// With every row scaled to a largest entry of one, the residual may be this many times the
/// tolerance. More than that means that large rows are hiding unsolved ones.
pub const HIDDEN_ROW_SLACK: f64 = 100.0;

/// How good a solution is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measure {
    /// `‖b - A x‖₂ / ‖b‖₂`.
    pub residual: f64,
    /// The same with evenly scaled rows, where that can differ much.
    pub weighted: f64,
}

impl Measure {
    /// This and `factor` times another.
    pub fn plus(self, factor: f64, other: Self) -> Self {
        Self {
            residual: self.residual + factor * other.residual,
            weighted: self.weighted + factor * other.weighted,
        }
    }

    /// What is held against the tolerance.
    pub fn error(self) -> f64 {
        let finite = self.residual.is_finite() && self.weighted.is_finite();
        if finite { self.residual.max(self.weighted / HIDDEN_ROW_SLACK) } else { f64::INFINITY }
    }
}
