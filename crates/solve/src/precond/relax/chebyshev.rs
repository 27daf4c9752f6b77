//! The Chebyshev smoother, after Adams, Brezina, Hu and Tuminaro, "Parallel multigrid smoothing:
//! polynomial versus Gauss-Seidel" (2003).

use sparsum_backend::{Backend, Diagonal, Result, Shape};
use sparsum_matrix::Scalar;

use super::polynomial::{Step, Weights};
use super::smoother::Target;
use super::spectrum;
use crate::keys::Keys;

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    pub degree: usize,
    /// Zero for the same as on the other levels.
    pub finest_degree: usize,
    pub higher: f64,
    pub lower: f64,
    /// Whether the polynomial is of the fourth kind, which has no lower end.
    pub is_fourth_kind: bool,
    pub power_iters: usize,
    /// Whether the polynomial is in `D⁻¹ A` or in `A`. When absent, `D` may hold absolute row sums.
    scale: Option<bool>,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            degree: 2,
            finest_degree: 0,
            higher: 1.0,
            lower: 0.15,
            is_fourth_kind: false,
            power_iters: 0,
            scale: None,
        }
    }
}

impl Params {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.within("degree", &mut self.degree, 1..=100, "chebyshev: the degree of the polynomial");
        keys.within(
            "finest_degree",
            &mut self.finest_degree,
            0..=100,
            "chebyshev: the degree on the finest level; 0 for the same",
        );
        keys.within(
            "higher",
            &mut self.higher,
            0.1..=10.0,
            "chebyshev: a safety factor on the largest eigenvalue",
        );
        let help = "chebyshev: take the polynomial of the fourth kind, which suits high degrees and needs no lower end";
        keys.any("fourth_kind", &mut self.is_fourth_kind, help);
        keys.when(!self.is_fourth_kind, |keys| {
            let help = "chebyshev: the lower end, as a share of the largest eigenvalue";
            keys.within("lower", &mut self.lower, 0.0..=0.99, help);
            keys.require("lower", self.lower < self.higher, "below higher");
        });
        keys.within(
            "power_iters",
            &mut self.power_iters,
            0..=200,
            "chebyshev: steps to estimate the largest eigenvalue; 0 bounds it by row sums",
        );
        let help = "chebyshev: scale the matrix by its diagonal; when absent, by its absolute row sums if power_iters is 0";
        keys.any("scale", &mut self.scale, help);
    }

    pub fn inverts_diagonal(&self) -> bool {
        self.scale.unwrap_or(self.power_iters > 0)
    }

    pub fn design<B: Backend, T: Scalar, U: Scalar>(
        &self,
        target: &Target<'_, B, T, U>,
        block: usize,
    ) -> Result<(Weights<B, U>, Vec<Step>)> {
        let (backend, a) = (target.backend, target.a);
        let weights = match (self.scale, self.power_iters) {
            (Some(false), _) => uniform_weights(target)?,
            (Some(true), 0) if block == 1 => Weights::diagonal(target, Diagonal::Inverse)?,
            (None, 0) => Weights::diagonal(target, Diagonal::InverseAbsoluteSum)?,
            _ => Weights::inverse(target)?,
        };
        let largest = match (self.scale, self.power_iters) {
            (Some(true), 0) if block == 1 => spectrum::eigenvalue_bound::<B, T>(backend, a)?,
            (Some(true), 0) => {
                let scaled = backend.multiply(&backend.invert_blocks(a, block)?, a)?;
                spectrum::eigenvalue_bound::<B, T>(backend, &scaled)?
            }
            (_, 0) => 1.0,
            (_, steps) => spectrum::estimate(target, &weights, steps)?,
        };
        let degree = if target.is_finest && self.finest_degree > 0 {
            self.finest_degree
        } else {
            self.degree
        };
        let steps = match self.is_fourth_kind {
            true => fourth_kind_steps(degree, self.higher * largest),
            false => steps(degree, self.lower * largest, self.higher * largest),
        };
        Ok((weights, steps))
    }
}

/// The same weight for every row, which brings the eigenvalues to at most one.
fn uniform_weights<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
) -> Result<Weights<B, U>> {
    let (backend, a) = (target.backend, target.a);
    let bound = target.factor * backend.largest::<T>(&backend.absolute_sums(a)?)?;
    let is_negative = 2 * backend.survey(a)?.negative_diagonal > a.all_rows() as u64;
    let mut weights = backend.zeros(a.rows())?;
    let weight = if is_negative { -bound } else { bound }.inverse_or_zero();
    backend.fill(&mut weights, U::from_real(weight));
    Ok(Weights::Diagonal(weights))
}

/// The three-term recurrence of the polynomial that is smallest on `[lower, upper]`.
fn steps(degree: usize, lower: f64, upper: f64) -> Vec<Step> {
    let (centre, radius) = ((upper + lower) / 2.0, (upper - lower) / 2.0);
    let mut rho = radius / centre;
    let later = std::iter::repeat_with(|| {
        let last = rho;
        rho = 1.0 / (2.0 * centre / radius - last);
        Step { momentum: rho * last, gain: 2.0 * rho / radius }
    });
    std::iter::once(Step { momentum: 0.0, gain: 1.0 / centre }).chain(later).take(degree).collect()
}

/// That of the polynomial `p` with the least `√λ |p(λ)|` up to `upper`, which is what bounds a cycle
/// (Lottes, "Optimal polynomial smoothers for multigrid V-cycles", 2023).
fn fourth_kind_steps(degree: usize, upper: f64) -> Vec<Step> {
    let step = |k: f64| Step {
        momentum: (2.0 * k - 1.0).max(0.0) / (2.0 * k + 3.0),
        gain: (8.0 * k + 4.0) / ((2.0 * k + 3.0) * upper),
    };
    (0..degree).map(|k| step(k as f64)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(steps: &[Step], eigenvalue: f64) -> f64 {
        let next = |(now, before): (f64, f64), step: &Step| {
            (now + step.momentum * (now - before) - step.gain * eigenvalue * now, now)
        };
        steps.iter().fold((1.0, 1.0), next).0.abs()
    }

    #[test]
    fn the_fourth_kind_reaches_its_weighted_bound_and_no_more() {
        for degree in 1..12 {
            let steps = fourth_kind_steps(degree, 4.0);
            let weighted = |root: f64| root / 2.0 * error(&steps, root * root);
            let worst = (0..=1000).map(|i| weighted(f64::from(i) * 0.002)).fold(0.0, f64::max);
            assert!(
                (worst * (2 * degree + 1) as f64 - 1.0).abs() < 1e-12,
                "degree {degree}: {worst}"
            );
        }
    }

    #[test]
    fn the_error_reaches_the_chebyshev_bound_and_no_more() {
        for degree in 1..8 {
            let steps = steps(degree, 0.2, 2.0);
            let error = |eigenvalue| error(&steps, eigenvalue);
            let worst = (0..=900).map(|i| error(0.2 + f64::from(i) * 0.002)).fold(0.0, f64::max);
            let bound = 1.0 / (degree as f64 * (2.2f64 / 1.8).acosh()).cosh();
            assert!((worst - bound).abs() < 1e-12, "degree {degree}: {worst} against {bound}");
        }
    }
}
