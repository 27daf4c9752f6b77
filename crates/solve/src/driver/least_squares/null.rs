//! The null space of `B`, and the test of a method on a system whose solution is known. A small residual
//! proves nothing about small singular values, and a preconditioner lets iterates stray into the null space.
//! What a method cannot recover of a random vector shows both.

use std::ops::ControlFlow;

use sparsum_backend::{Backend, Epilogue, Error, Result};
use sparsum_direct::Qr;
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect};

use super::method::{Inverse, Method, Progress};
use super::system::System;
use crate::krylov::Stop;
use crate::precond::Solvable;

/// What a matrix of norm one may leave of a null vector. LAPACK's drivers usually cut off about there.
const NULL: f64 = 1e-13;
/// The gain of each round of the test, and the most rounds.
pub const ROUND_GAIN: f64 = 1e-8;
const ROUNDS: usize = 4;
/// What may be left of the vector, with an iterative method and with factors. A null vector would leave more.
const RECOVERED: [f64; 2] = [1e-4, 1e-9];
/// So many null vectors are worth a few solves each, with an iterative method and with factors.
const MOST_FOUND: [usize; 2] = [4, 16];
/// QR's null vectors are stored while orthogonalising them takes at most so many terms.
const STORED_TERMS: f64 = 2e9;
const PROJECTION_STEPS: usize = 5000;
pub const TOO_SLOW: &str = "too slow";

pub struct Null<B: Backend, T: Scalar> {
    /// Orthonormal.
    pub known: Vec<B::Vector<T>>,
    /// Whether it is spanned by QR's dependent columns instead, which are too many to store.
    pub is_implicit: bool,
}

impl<B: Backend, T: Scalar> Null<B, T> {
    pub const NONE: Self = Self { known: Vec::new(), is_implicit: false };

    pub fn remove_known(&self, backend: &B, x: &mut B::Vector<T>) -> Result<()> {
        for vector in &self.known {
            backend.add_scaled(-backend.inner::<T>(vector, x)?, vector, x);
        }
        Ok(())
    }

    fn add(&mut self, backend: &B, mut vector: B::Vector<T>, len: usize) -> Result<()> {
        (0..2).try_for_each(|_| self.remove_known(backend, &mut vector))?;
        let mut unit = backend.zeros(len)?;
        backend.convert::<T, T>(backend.norm::<T>(&vector)?.inverse_or_zero(), &vector, &mut unit);
        self.known.push(unit);
        Ok(())
    }
}

/// What the test has shown.
pub struct Trial {
    /// The rounds that a solve needs.
    pub rounds: usize,
    /// The relative error that they leave.
    pub error: f64,
}

impl<B: Backend, T: Solvable> Method<B, T> {
    /// Takes the null space from factors of all of `B`.
    pub fn take_dependent(&mut self, system: &System<B, T>) -> Result<()> {
        let (Inverse::Qr(factors), len) = (&self.inverse, system.shape[1]) else { return Ok(()) };
        self.null.is_implicit =
            system.whole_shape[1] as f64 * (factors.dependent as f64).powi(2) > STORED_TERMS;
        for which in 0..if self.null.is_implicit { 0 } else { factors.dependent } {
            let mut vector = system.backend.zeros(len)?;
            factors.change(&system.backend, &mut vector, |qr, values| {
                values[qr.dependent()[which] as usize] = T::ONE;
                qr.solve(values);
                Ok(())
            })?;
            self.null.add(&system.backend, vector, len)?;
        }
        // Those were nearly parallel if the independent columns are, and have lost digits by now.
        for mut vector in std::mem::take(&mut self.null.known) {
            let (backend, mut image) = (&system.backend, system.backend.zeros(system.shape[0])?);
            backend.apply::<T>(&system.operators[0], &vector, &mut image, Epilogue::Set);
            if backend.norm::<T>(&image)? > 0.01 * NULL * system.norm {
                let (stray, _) =
                    self.correction(system, false, (image, ROUND_GAIN), &mut |_| {
                        ControlFlow::Continue(())
                    })?;
                backend.add_scaled(-T::ONE, &stray, &mut vector);
            }
            self.null.add(backend, vector, len)?;
        }
        Ok(())
    }

    pub fn remove_null(&self, system: &System<B, T>, x: &mut B::Vector<T>) -> Result<()> {
        let backend = &system.backend;
        match &self.inverse {
            Inverse::Qr(factors) if self.null.is_implicit => factors.change(backend, x, project),
            _ => {
                let mut used = backend.zeros(system.shape[1])?;
                backend.multiply_pointwise::<T>(1.0, &system.used, x, &mut used);
                *x = used;
                self.null.remove_known(backend, x)
            }
        }
    }

    /// Finds the null vectors that are left. Fails with the reason if the method is not to be trusted; one
    /// that `is_last` only tells how wrong it is.
    pub fn test(
        &mut self,
        system: &System<B, T>,
        is_last: bool,
        progress: Progress<'_>,
    ) -> Result<Trial> {
        let (backend, [rows, cols], kind) =
            (&system.backend, system.shape, usize::from(self.is_factorised()));
        let enough = RECOVERED[kind].min(0.03 / (system.whole_shape[1] as f64).sqrt());
        let fail = |why: &str| Err(Error::Breakdown(why.into()));
        for seed in 21.. {
            let mut left = backend.zeros::<T>(cols)?;
            backend.randomize::<T>(&mut left, seed);
            let (size, mut error, mut is_null) = (backend.norm::<T>(&left)?, 1.0, false);
            self.remove_null(system, &mut left)?;
            for round in 0..=ROUNDS {
                let mut image = backend.zeros::<T>(rows)?;
                backend.apply::<T>(&system.operators[0], &left, &mut image, Epilogue::Set);
                error = backend.norm::<T>(&left)? / size;
                is_null = backend.norm::<T>(&image)? <= NULL * system.norm * error * size;
                if error <= enough || is_null && matches!(self.inverse, Inverse::Identity) {
                    return Ok(Trial {
                        rounds: round.saturating_sub(usize::from(error > enough)).max(1),
                        error: error.min(enough),
                    });
                } else if is_null || round == ROUNDS {
                    break;
                }
                let (found, stop) =
                    self.correction(system, false, (image, ROUND_GAIN), &mut |gain| {
                        progress(gain)
                    })?;
                match stop {
                    Stop::Cancelled => return fail(stop.name()),
                    Stop::OutOfIterations if self.is_impatient => return fail(TOO_SLOW),
                    _ => backend.add_scaled(-T::ONE, &found, &mut left),
                }
                self.remove_null(system, &mut left)?;
            }
            let most = match self.inverse {
                _ if is_last => STORED_TERMS.cbrt() as usize,
                // No preconditioner is the next method, and needs to know none.
                Inverse::Diagonal => 0,
                _ => MOST_FOUND[kind],
            };
            match is_null {
                true if self.null.known.len() < most && !self.null.is_implicit => {
                    self.null.add(backend, left, cols)?
                }
                true => return fail("too many null vectors"),
                false if is_last => return Ok(Trial { rounds: ROUNDS, error }),
                false => return fail("it loses the small singular values"),
            }
        }
        unreachable!("the null vectors are counted")
    }
}

/// Takes from `x` its part in the span of `N = D R⁻¹ E`, where `E` picks the dependent columns, by CGLS.
fn project<T: Solvable>(factors: &Qr<T>, x: &mut [T]) -> Result<()> {
    let squares = |values: &[T]| values.iter().map(|value| value.modulus_squared()).sum::<f64>();
    let (mut p, mut before, size) =
        (memory::zeroed::<T>(factors.dependent().len()), f64::INFINITY, squares(x));
    for _ in 0..PROJECTION_STEPS {
        let mut work = memory::copied(x);
        factors.solve_adjoint(&mut work);
        let g = factors.dependent().iter().map(|&j| work[j as usize]).into_vec();
        let rho = squares(&g);
        let beta = rho / std::mem::replace(&mut before, rho);
        work.fill(T::ZERO);
        for ((p, g), &j) in p.iter_mut().zip(g).zip(factors.dependent()) {
            *p = g + p.scaled(beta);
            work[j as usize] = *p;
        }
        factors.solve(&mut work);
        let alpha = rho * squares(&work).inverse_or_zero();
        x.iter_mut().zip(&work).for_each(|(x, change)| *x -= change.scaled(alpha));
        // That is the square of the step.
        if alpha * rho <= 1e-26 * size {
            return Ok(());
        }
    }
    Err(Error::Breakdown("the projection off the null space did not converge".into()))
}
