//! BiCGStab(L) (Sleijpen and Fokkema, 1993): L steps of BiCG, then a polynomial of degree L that
//! shrinks the residual. It copes with the complex eigenvalues that stall BiCGStab. Each BiCG step
//! counts as an iteration, and applies the matrix and the preconditioner twice.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::step_length::step_length;
use super::system::{Staged, System};
use crate::keys::Keys;

/// The least cosine of the convex combination of Sleijpen and van der Vorst (1995).
const LEAST_COSINE: f64 = 0.7;

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    pub degree: usize,
    delta: f64,
    convex: bool,
}

impl Default for Params {
    fn default() -> Self {
        Self { degree: 2, delta: 0.0, convex: true }
    }
}

impl Params {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.within("L", &mut self.degree, 1..=32, "bicgstabl: the degree of the polynomial");
        let help = "bicgstabl: recompute the residual when it falls below this share of its peak; 0 for never";
        keys.within("delta", &mut self.delta, 0.0..=1.0, help);
        let help = "bicgstabl: blend the least-residual polynomial with the orthogonal one; false takes the first alone";
        keys.any("convex", &mut self.convex, help);
    }
}

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    params: &Params,
) -> Result<Stop> {
    let (backend, degree) = (system.backend, params.degree);
    let mut preconditioner = Staged::new(system)?;
    let mut multiply = |system: &mut System<'_, B, T>, powers: &mut [B::Vector<T>], j: usize| {
        let (lower, higher) = powers.split_at_mut(j + 1);
        let image = preconditioner.apply(system, &lower[j])?;
        system.multiply(image, &mut higher[0])
    };
    // The residual and the search direction under the powers of `A M`.
    let (mut residuals, mut directions) =
        (system.vectors(degree + 1)?, system.vectors(degree + 1)?);
    backend.copy::<T>(r, &mut residuals[0]);
    // The solution is `x + M y`, and `r` stays the residual of `x`.
    let (shadow, mut y, mut update) = (system.copy_of(r)?, system.vector()?, system.vector()?);
    let (mut rho, mut alpha, mut peak) = (-T::ONE, T::ZERO, 1f64);
    let stop = 'cycles: loop {
        for j in 0..degree {
            // ρ = (shadow, r_j);  β = α ρ / ρ'
            let last_rho = std::mem::replace(&mut rho, backend.inner(&shadow, &residuals[j])?);
            let beta = alpha * rho.over(last_rho);
            if rho == T::ZERO || !beta.is_finite() {
                break 'cycles Stop::Breakdown;
            }
            // u_i = r_i - β u_i for i ≤ j;  u_(j+1) = A M u_j
            (0..=j).for_each(|i| system.mix(T::ONE, &residuals[i], -beta, &mut directions[i]));
            multiply(system, &mut directions, j)?;
            // α = ρ / (shadow, u_(j+1))
            alpha = rho.over(backend.inner(&shadow, &directions[j + 1])?);
            if !alpha.is_finite() {
                break 'cycles Stop::Breakdown;
            }
            // y += α u₀;  r_i -= α u_(i+1) for i ≤ j
            backend.add_scaled(alpha, &directions[0], &mut y);
            (0..=j).for_each(|i| backend.add_scaled(-alpha, &directions[i + 1], &mut residuals[i]));
            if j + 1 < degree
                && let Some(stop) = monitor.check(backend.norm::<T>(&residuals[0])?)
            {
                break 'cycles stop;
            }
            // r_(j+1) = A M r_j
            multiply(system, &mut residuals, j)?;
        }

        // γ makes Σ γ_i r_i small, with γ₀ = 1
        let pairs = (0..=degree).flat_map(|i| (0..=i).map(move |j| [i, j]));
        let pairs: Vec<_> = pairs.map(|pair| pair.map(|i| &residuals[i])).collect();
        let least_cosine = if params.convex && degree > 1 { LEAST_COSINE } else { 0.0 };
        let shares = polynomial(&system.dots(&pairs)?, degree, least_cosine);
        // y -= Σ γ_i r_(i-1);  r₀ = Σ γ_i r_i;  u₀ = Σ γ_i u_i
        (1..=degree).for_each(|i| backend.add_scaled(-shares[i], &residuals[i - 1], &mut y));
        for powers in [&mut residuals, &mut directions] {
            let (first, higher) = powers.split_at_mut(1);
            let terms = shares[1..].iter().zip(higher);
            terms.for_each(|(&share, power)| backend.add_scaled(share, power, &mut first[0]));
        }
        rho *= shares[degree];

        let norm = backend.norm::<T>(&residuals[0])?;
        if let Some(stop) = monitor.check(norm) {
            break stop;
        }
        peak = peak.max(norm);
        if norm < params.delta * peak {
            // The rounding errors of the peak are about to outweigh the residual.
            system.preconditioner.apply(&y, &mut update)?;
            backend.add_scaled(T::ONE, &update, x);
            system.residual(r, &update, &mut residuals[0])?;
            backend.copy::<T>(&residuals[0], r);
            backend.fill(&mut y, T::ZERO);
            peak = norm;
        }
    };
    // x += M y
    system.preconditioner.apply(&y, &mut update)?;
    backend.add_scaled(T::ONE, &update, x);
    Ok(stop)
}

/// The shares of the residual's powers in the next residual, of which the first is one. `gram`
/// holds the lower triangle of their inner products, row by row.
fn polynomial<T: Scalar>(gram: &[T], degree: usize, least_cosine: f64) -> Vec<T> {
    let entry = |i: usize, j: usize| match j <= i {
        true => gram[i * (i + 1) / 2 + j],
        false => gram[j * (j + 1) / 2 + i].conj(),
    };
    let inner = |u: &[T], v: &[T]| {
        let places = (0..=degree).flat_map(|i| (0..=degree).map(move |j| (i, j)));
        places.fold(T::ZERO, |sum, (i, j)| sum + u[i].conj() * entry(i, j) * v[j])
    };
    let unit = |i| (0..=degree).map(|j| if i == j { T::ONE } else { T::ZERO }).collect::<Vec<_>>();
    // Gram-Schmidt on the coefficients: each power leaves those above it, and the residual.
    let mut vectors: Vec<Vec<T>> = (1..=degree).chain([0]).map(unit).collect();
    for step in 0..degree {
        let (done, rest) = vectors.split_at_mut(step + 1);
        let (t, least_cosine) = (&done[step], if step + 1 == degree { least_cosine } else { 0.0 });
        for v in rest {
            let length = step_length([inner(t, t), inner(t, v), inner(v, v)], least_cosine);
            v.iter_mut().zip(t).for_each(|(v, &t)| *v -= length * t);
        }
    }
    vectors.swap_remove(degree)
}
