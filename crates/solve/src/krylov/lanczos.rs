//! The Lanczos matrix that the steps of conjugate gradients define. Its eigenvalues approach those of
//! the preconditioned matrix, the outermost first (Saad, 2003, section 6.7.3).

/// Each row is a diagonal entry and the square of the entry to its left.
#[derive(Default)]
pub struct Lanczos {
    rows: Vec<(f64, f64)>,
    /// The last step's `(r, z)` and `1 / α`.
    last: Option<(f64, f64)>,
}

impl Lanczos {
    /// Takes a step's `(r, z)` and `(p, A p)`. Refuses one that no definite matrix can give.
    pub fn push(&mut self, rho: f64, curvature: f64) -> bool {
        let inverse_alpha = curvature / rho;
        if !(inverse_alpha.is_normal() && inverse_alpha > 0.0) {
            return false;
        }
        let (beta, last_inverse) =
            self.last.map_or((0.0, 0.0), |(last_rho, inverse)| (rho / last_rho, inverse));
        self.rows.push((inverse_alpha + beta * last_inverse, beta * last_inverse * last_inverse));
        self.last = Some((rho, inverse_alpha));
        true
    }

    /// The pivots of `shift I - T` times `sign` are all positive just where `shift` lies beyond that end
    /// of the spectrum.
    fn is_beyond(&self, sign: f64, shift: f64) -> bool {
        let pivot = |last: f64, &(diagonal, left): &(f64, f64)| {
            Some(sign * (shift - diagonal) - left / last).filter(|&pivot| pivot > 0.0)
        };
        self.rows.iter().try_fold(1.0, pivot).is_some()
    }

    /// Zero before the first step.
    pub fn largest(&self) -> f64 {
        let (mut below, mut above) = (0.0, self.rows.iter().map(|row| row.0).sum());
        for _ in 0..40 {
            let middle = (below + above) / 2.0;
            *(if self.is_beyond(1.0, middle) { &mut above } else { &mut below }) = middle;
        }
        above
    }

    /// The ratio of the outermost eigenvalues so far, which the true one exceeds.
    pub fn condition(&self) -> Option<f64> {
        let largest = Some(self.largest()).filter(|largest| largest.is_normal())?;
        let [mut low, mut high] = [1.0, 1.0 / f64::EPSILON];
        for _ in 0..12 {
            let middle = f64::sqrt(low * high);
            *(if self.is_beyond(-1.0, largest / middle) { &mut high } else { &mut low }) = middle;
        }
        Some(high)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_both_ends_of_a_spectrum_of_either_sign() {
        for sign in [1.0, -1.0] {
            let values = Vec::from_iter((0..30).map(|k| 0.01 + 0.1 * f64::from(k)));
            let (mut r, mut p, mut lanczos) = (vec![1.0; 30], vec![1.0; 30], Lanczos::default());
            assert_eq!(lanczos.condition(), None);
            for _ in 0..25 {
                let rho = r.iter().map(|r| r * r).sum::<f64>();
                let curvature = p.iter().zip(&values).map(|(p, a)| a * p * p).sum::<f64>();
                assert!(lanczos.push(sign * rho, sign * curvature));
                (0..30).for_each(|i| r[i] -= rho / curvature * values[i] * p[i]);
                let beta = r.iter().map(|r| r * r).sum::<f64>() / rho;
                (0..30).for_each(|i| p[i] = r[i] + beta * p[i]);
            }
            assert!((lanczos.largest() - 2.91).abs() < 1e-4);
            assert!((lanczos.condition().unwrap() / 291.0 - 1.0).abs() < 0.02);
            assert!(!lanczos.push(1.0, -1.0));
        }
    }
}
