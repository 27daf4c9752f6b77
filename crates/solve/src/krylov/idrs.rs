//! IDR(s) with bi-orthogonal vectors (van Gijzen and Sonneveld, 2011): it forces the residual into
//! ever smaller spaces with short recurrences. An iteration applies the matrix and the
//! preconditioner once, and n + n/s of them end it.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::step_length::step_length;
use super::system::{Staged, System};
use crate::keys::Keys;

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    pub shadows: usize,
    least_cosine: f64,
    smoothing: bool,
    replacement: bool,
}

impl Default for Params {
    fn default() -> Self {
        Self { shadows: 4, least_cosine: 0.7, smoothing: false, replacement: false }
    }
}

impl Params {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.within("s", &mut self.shadows, 1..=200, "idrs: the dimension of the shadow space");
        let help = "idrs: lengthen a least-residual step whose cosine is below this";
        keys.within("omega", &mut self.least_cosine, 0.0..=1.0, help);
        let help = "idrs: average the iterates, so that the residual never rises";
        keys.any("smoothing", &mut self.smoothing, help);
        keys.any(
            "replacement",
            &mut self.replacement,
            "idrs: recompute the residual in every cycle",
        );
    }
}

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    params: &Params,
) -> Result<Stop> {
    let backend = system.backend;
    let s = params.shadows.min(backend.communicator().each_rank(system.rows).iter().sum());
    let shadows = shadow_space(system, s)?;
    let b = params.replacement.then(|| system.copy_of(r)).transpose()?;
    let mut smoothed = params.smoothing.then(|| Smoothed::new(system, r)).transpose()?;
    let mut judge = |system: &System<'_, B, T>, r: &B::Vector<T>, x: &B::Vector<T>| {
        let [r, x] = smoothed.as_mut().map_or(Ok([r, x]), |mean| mean.follow(system, r, x))?;
        let stop = monitor.check(backend.norm::<T>(r)?);
        monitor.remember(x).map(|()| stop)
    };
    let mut preconditioner = Staged::new(system)?;
    // `g[k] = A u[k]` is orthogonal to the shadows before `k`; `m[k]` has its products with the rest.
    let (mut u, mut g, mut v) = (system.vectors(s)?, system.vectors(s)?, system.vector()?);
    let mut m: Vec<Vec<T>> = (0..s).map(|k| vec![T::ZERO; s - k]).collect();
    m.iter_mut().for_each(|column| column[0] = T::ONE);
    let mut omega = T::ONE;
    let stop = 'cycles: loop {
        // f = Pᴴ r, for the shadows P
        let mut f = system.dots(&shadows.iter().map(|p| [p, &*r]).collect::<Vec<_>>())?;
        for k in 0..s {
            // c solves m c = f;  v = r - G c
            let shares = substitute(&m[k..], &f[k..]);
            backend.copy::<T>(r, &mut v);
            shares.iter().zip(&g[k..]).for_each(|(&c, g)| backend.add_scaled(-c, g, &mut v));
            // u_k = ω M v + U c;  g_k = A u_k
            let ((earlier_u, rest_u), (earlier_g, rest_g)) = (u.split_at_mut(k), g.split_at_mut(k));
            let ((new_u, later_u), new_g) = (rest_u.split_at_mut(1), &mut rest_g[0]);
            let (new_u, image) = (&mut new_u[0], preconditioner.apply(system, &v)?);
            system.mix(omega, image, shares[0], new_u);
            shares[1..].iter().zip(later_u).for_each(|(&c, u)| backend.add_scaled(c, u, new_u));
            system.multiply(new_u, new_g)?;
            for i in 0..k {
                // α = (p_i, g_k) / m_ii;  g_k -= α g_i;  u_k -= α u_i
                let alpha = backend.inner::<T>(&shadows[i], new_g)?.over(m[i][0]);
                backend.add_scaled(-alpha, &earlier_g[i], new_g);
                backend.add_scaled(-alpha, &earlier_u[i], new_u);
            }
            // m_ik = (p_i, g_k) for i ≥ k;  β = f_k / m_kk
            m[k] = system.dots(&shadows[k..].iter().map(|p| [p, &*new_g]).collect::<Vec<_>>())?;
            let beta = f[k].over(m[k][0]);
            if !beta.is_finite() {
                break 'cycles Stop::Breakdown;
            }
            // r -= β g_k;  x += β u_k;  f -= β m_k
            backend.add_scaled(-beta, new_g, r);
            backend.add_scaled(beta, new_u, x);
            f[k..].iter_mut().zip(&m[k]).for_each(|(f, &m)| *f -= beta * m);
            if let Some(stop) = judge(system, r, x)? {
                break 'cycles stop;
            }
        }

        // The residual is orthogonal to every shadow, so any step leads into the next space.
        // v = A M r;  ω ≈ (v, r) / (v, v)
        let image = preconditioner.apply(system, r)?;
        system.multiply(image, &mut v)?;
        let products = system.dots(&[[&v, &v], [&v, r], [r, r]])?;
        omega = step_length([products[0], products[1], products[2]], params.least_cosine);
        if omega == T::ZERO || !omega.is_finite() {
            break Stop::Breakdown;
        }
        // x += ω M r;  r -= ω v
        backend.add_scaled(omega, image, x);
        match &b {
            Some(b) => system.residual(b, x, r)?,
            None => backend.add_scaled(-omega, &v, r),
        }
        if let Some(stop) = judge(system, r, x)? {
            break stop;
        }
    };
    smoothed.iter().for_each(|mean| backend.copy::<T>(&mean.x, x));
    Ok(stop)
}

/// Orthonormal vectors that look random, and are the same on every backend.
fn shadow_space<B: Backend, T: Scalar>(
    system: &System<'_, B, T>,
    count: usize,
) -> Result<Vec<B::Vector<T>>> {
    let (backend, mut shadows, mut drawn) = (system.backend, Vec::new(), system.vector()?);
    for seed in 0..count {
        backend.randomize::<T>(&mut drawn, 100 + seed as u32);
        for shadow in &shadows {
            backend.add_scaled(-backend.inner::<T>(shadow, &drawn)?, shadow, &mut drawn);
        }
        let mut shadow = system.vector()?;
        backend.convert::<T, T>(backend.norm::<T>(&drawn)?.inverse_or_zero(), &drawn, &mut shadow);
        shadows.push(shadow);
    }
    Ok(shadows)
}

/// Solves a lower triangular system whose columns start at the diagonal.
fn substitute<T: Scalar>(columns: &[Vec<T>], right: &[T]) -> Vec<T> {
    let mut solution = right.to_vec();
    for (j, column) in columns.iter().enumerate() {
        let value = solution[j].over(column[0]);
        solution[j..].iter_mut().zip(column).for_each(|(rest, &entry)| *rest -= entry * value);
        solution[j] = value;
    }
    solution
}

/// Minimal residual smoothing (Zhou and Walker, 1994): an iterate that moves towards each new one
/// just as far as shrinks its residual most.
struct Smoothed<B: Backend, T: Scalar> {
    r: B::Vector<T>,
    x: B::Vector<T>,
    gap: B::Vector<T>,
}

impl<B: Backend, T: Scalar> Smoothed<B, T> {
    fn new(system: &System<'_, B, T>, r: &B::Vector<T>) -> Result<Self> {
        Ok(Self { r: system.copy_of(r)?, x: system.vector()?, gap: system.vector()? })
    }

    /// The smoothed residual and iterate.
    fn follow(
        &mut self,
        system: &System<'_, B, T>,
        r: &B::Vector<T>,
        x: &B::Vector<T>,
    ) -> Result<[&B::Vector<T>; 2]> {
        system.backend.copy::<T>(&self.r, &mut self.gap);
        system.backend.add_scaled(-T::ONE, r, &mut self.gap);
        let products = system.dots(&[[&self.gap, &self.r], [&self.gap, &self.gap]])?;
        let share = products[0] * products[1].inverse_or_zero();
        system.backend.add_scaled(-share, &self.gap, &mut self.r);
        system.mix(share, x, T::ONE - share, &mut self.x);
        Ok([&self.r, &self.x])
    }
}
