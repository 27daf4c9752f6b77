//! Conjugate gradients on `BᴴB`, with the residual of `B` itself: CGLS for a tall system, and Craig's method for
//! a wide one. Björck, "Numerical methods for least squares problems", 1996, chapter 7.

use std::ops::ControlFlow;

use sparsum_backend::{Backend, Coefficient, Epilogue, Result};
use sparsum_matrix::Scalar;

use super::null::Null;
use super::qr::Factors;
use super::system::System;
use crate::driver::Solver;
use crate::krylov::Stop;
use crate::precond::{Class, Solvable};

/// What stands for the inverse of `BᴴB`.
pub enum Inverse<B: Backend, T: Solvable> {
    /// Only this keeps the iterates out of the null space by itself.
    Identity,
    /// Evens out the units of the columns.
    Diagonal,
    /// The method that a solver chooses for it.
    Chosen(Box<Solver<B, T>>),
    Qr(Factors<T>),
}

pub struct Method<B: Backend, T: Solvable> {
    pub inverse: Inverse<B, T>,
    /// That of `B`, as far as it is known.
    pub null: Null<B, T>,
    /// The most iterations of a round, and whether one that will not make it ends early.
    pub limit: usize,
    pub is_impatient: bool,
}

/// Is told the factor by which each iteration has lowered the residual of the normal equations.
pub type Progress<'a> = &'a mut dyn FnMut(f64) -> ControlFlow<()>;

impl<B: Backend, T: Solvable> Method<B, T> {
    pub fn is_factorised(&self) -> bool {
        match &self.inverse {
            Inverse::Identity | Inverse::Diagonal => false,
            Inverse::Chosen(solver) => solver.candidate.plan.precond.class == Class::Direct,
            Inverse::Qr(_) => true,
        }
    }

    /// Overwrites `g` with `M g`.
    fn precondition(
        &mut self,
        system: &System<B, T>,
        g: &mut B::Vector<T>,
        spare: &mut B::Vector<T>,
    ) -> Result<()> {
        let backend = &system.backend;
        match &mut self.inverse {
            Inverse::Identity => return Ok(()),
            Inverse::Diagonal => {
                backend.multiply_pointwise::<T>(1.0, &system.weights, g, spare);
                std::mem::swap(g, spare);
            }
            Inverse::Chosen(solver) => {
                let Solver { problem, method, .. } = &mut **solver;
                method.as_mut().expect("it has been set up").precondition(problem, [g, spare])?;
            }
            Inverse::Qr(factors) => factors.change(backend, g, |qr, values| {
                qr.solve_adjoint(values);
                qr.solve(values);
                Ok(())
            })?,
        }
        self.null.remove_known(backend, g)
    }

    /// The least-squares solution of `B x = r`, or of `Bᴴ x = r` if `is_adjoint`, to a gain of `target`.
    pub fn correction(
        &mut self,
        system: &System<B, T>,
        is_adjoint: bool,
        (mut r, target): (B::Vector<T>, f64),
        progress: Progress<'_>,
    ) -> Result<(B::Vector<T>, Stop)> {
        let (backend, side) = (&system.backend, usize::from(is_adjoint));
        let (there, back, [rows, cols]) = (
            &system.operators[side],
            &system.operators[1 - side],
            [system.shape[side], system.shape[1 - side]],
        );
        let is_craig = is_adjoint && !matches!(self.inverse, Inverse::Identity);
        if is_craig {
            // What no solution can produce must go first.
            self.remove_null(system, &mut r)?;
        }
        let (mut x, mut p, mut q) =
            (backend.zeros::<T>(cols)?, backend.zeros::<T>(cols)?, backend.zeros::<T>(rows)?);
        let inner = if is_craig { rows } else { cols };
        let (mut g, mut z, mut spare) =
            (backend.zeros::<T>(inner)?, backend.zeros::<T>(inner)?, backend.zeros::<T>(inner)?);
        let (mut d, is_plain) = (
            backend.zeros::<T>(if is_craig { cols } else { 0 })?,
            matches!(self.inverse, Inverse::Identity),
        );
        let mut of_r = backend.norm::<T>(&r)?;
        let (mut first, mut before) = ([0.0; 2], f64::INFINITY);
        for step in 0.. {
            // g = Bᴴ r, or r itself;  z = M g
            match is_craig {
                true => backend.multiply_pointwise::<T>(1.0, &system.used, &r, &mut g),
                false => backend.apply::<T>(back, &r, &mut g, Epilogue::Set),
            }
            self.null.remove_known(backend, &mut g)?;
            let size = backend.norm::<T>(&g)?;
            if !is_plain {
                backend.copy::<T>(&g, &mut z);
                self.precondition(system, &mut z, &mut spare)?;
            }
            let z = if is_plain { &g } else { &z };
            let rho = if is_plain { size * size } else { backend.inner::<T>(&g, z)?.re() };
            first = if step == 0 { [size, rho] } else { first };
            // With factors, `rho` is the energy of the error, and that sees small singular values too.
            let gain =
                if self.is_factorised() { (rho / first[1]).abs().sqrt() } else { size / first[0] };
            if step > 0 && progress(size / first[0]).is_break() {
                return Ok((x, Stop::Cancelled));
            }
            let is_noise = !is_craig
                && size <= f64::EPSILON * system.norm * of_r
                && (step > 0 || !self.is_factorised());
            let is_late = self.is_impatient
                && 8 * step >= self.limit
                && gain > target.powf(step as f64 / self.limit as f64);
            match () {
                _ if size == 0.0 || gain <= target || is_noise => return Ok((x, Stop::Converged)),
                _ if !rho.is_normal() || rho < 0.0 => return Ok((x, Stop::Breakdown)),
                _ if step == self.limit || is_late => return Ok((x, Stop::OutOfIterations)),
                _ => {}
            }
            if is_craig {
                backend.apply::<T>(back, z, &mut d, Epilogue::Set);
            }
            let beta = rho / std::mem::replace(&mut before, rho);
            backend.axpby::<T>(
                Coefficient::real(1.0),
                if is_craig { &d } else { z },
                Coefficient::real(beta),
                &mut p,
            );
            backend.apply::<T>(there, &p, &mut q, Epilogue::Set);
            let alpha =
                rho * backend.norm::<T>(if is_craig { &p } else { &q })?.powi(2).inverse_or_zero();
            backend.add_scaled(T::from_real(alpha), &p, &mut x);
            backend.add_scaled(T::from_real(-alpha), &q, &mut r);
            of_r = backend.norm::<T>(&r)?;
        }
        unreachable!("the limit ends the loop")
    }
}
