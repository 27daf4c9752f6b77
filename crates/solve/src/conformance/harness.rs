//! Runs one part of a method alone, as settings like `precond.type=ilu0` describe it.

use std::sync::Arc;

use sparsum_backend::conformance::reference::{
    Rows, apply, assert_close, dot, entry, fetch, poisoned, to_csr, to_rows,
};
use sparsum_backend::conformance::samples::{diffusion, value};
use sparsum_backend::{Backend, Result};
use sparsum_matrix::{Csr, Scalar};

use crate::config::Plan;
use crate::krylov::{Krylov, Monitor, System, Watcher};
use crate::precond::composite::Nestable;
use crate::precond::{Boxed, Hints, Symmetry};
use crate::{Parameters, Solvable};

pub fn parameters(settings: &str) -> Result<Parameters> {
    let mut parameters = Parameters::default();
    for (key, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        parameters.set(key, value)?;
    }
    Ok(parameters)
}

/// The plan of the settings, all of which must count.
pub fn plan(settings: &str) -> Result<Plan> {
    let mut plan = Plan::default();
    let warnings = parameters(settings)?.apply(&mut plan)?;
    assert!(!warnings.iter().any(|warning| warning.contains(" has no ")), "{warnings:?}");
    Ok(plan)
}

/// An unsymmetric matrix on a grid, whose couplings are complex where they can be.
pub fn drifting<T: Scalar>(side: usize) -> Arc<Csr<T>> {
    let turn = |i, j, entry: T| entry * (T::ONE + value::<T>(97 * i + j, 5).scaled(0.2));
    let shift = |i, j| T::from_real(if i == j { 1.5 } else { 0.0 });
    Arc::new(diffusion::<T>(side, 0.5, 1.0, 1.0).map(|i, j, entry| turn(i, j, entry) + shift(i, j)))
}

pub fn norm<T: Scalar>(x: &[T]) -> f64 {
    dot(x, x).re().sqrt()
}

pub fn residual<T: Scalar>(a: &Csr<T>, b: &[T], x: &[T]) -> Vec<T> {
    apply(a, x).into_iter().zip(b).map(|(ax, &b)| b - ax).collect()
}

/// The square matrix with the given entries.
pub fn tabulate<T: Scalar>(n: usize, entry: impl Fn(usize, usize) -> T) -> Rows<T> {
    (0..n).map(|i| (0..n).map(|j| (j, entry(i, j))).collect()).collect()
}

/// Two matrices agree in the places that `counts` picks.
#[track_caller]
pub fn assert_equal_where<T: Scalar>(
    what: &str,
    [found, expected]: [&Rows<T>; 2],
    counts: impl Fn(usize, usize) -> bool,
) {
    for i in 0..found.len() {
        let columns = || (0..found.len()).filter(|&j| counts(i, j));
        let [found, expected] =
            [found, expected].map(|a| columns().map(|j| entry(a, i, j)).collect::<Vec<_>>());
        assert_close(&format!("{what}, row {i}"), &found, &expected, 1e3);
    }
}

/// A Krylov method and its preconditioner, set up for one matrix.
pub struct Rig<'a, B: Backend, T: Scalar> {
    backend: &'a B,
    rows: usize,
    a: B::Operator<T>,
    krylov: Krylov<B, T>,
    preconditioner: Boxed<B, T>,
}

impl<'a, B: Backend, T: Solvable> Rig<'a, B, T> {
    pub fn new(backend: &'a B, a: &Arc<Csr<T>>, settings: &str) -> Result<Self> {
        let (plan, matrix) = (plan(settings)?, backend.upload(a)?);
        let hints = Hints { symmetry: Symmetry::General, ..Hints::plain(backend, &matrix)? };
        Ok(Self {
            backend,
            rows: a.rows(),
            a: backend.to_solve_format::<T, T>(&matrix, 1.0)?,
            krylov: Krylov::new(&plan.solver),
            preconditioner: plan.precond.build(backend, &matrix, hints)?,
        })
    }

    pub fn precondition(&mut self, b: &[T]) -> Result<Vec<T>> {
        let mut x = poisoned::<B, T>(self.backend, self.rows)?;
        self.preconditioner.apply(&self.backend.vector(b)?, &mut x)?;
        fetch(self.backend, &x, self.rows)
    }

    /// The preconditioner, written out.
    pub fn matrix(&mut self) -> Result<Rows<T>> {
        let n = self.rows;
        let unit = |j| (0..n).map(|i| if i == j { T::ONE } else { T::ZERO }).collect::<Vec<_>>();
        let columns = (0..n).map(|j| self.precondition(&unit(j))).collect::<Result<Vec<_>>>()?;
        Ok(tabulate(n, |i, j| columns[j][i]))
    }

    /// The matrix of which the preconditioner is the inverse.
    pub fn inverse(&mut self) -> Result<Rows<T>> {
        let matrix = self.backend.upload(&to_csr(self.rows, &self.matrix()?))?;
        Ok(to_rows(&*self.backend.download(&self.backend.invert_blocks(&matrix, self.rows)?)?))
    }

    /// The iterate after at most `limit` iterations towards a relative residual of 1e-11, and the
    /// method's own account of that residual after each.
    pub fn iterate(&mut self, b: &[T], limit: usize) -> Result<(Vec<T>, Vec<f64>)> {
        let (backend, rows, size) = (self.backend, self.rows, norm(b));
        let mut r = backend.vector(&b.iter().map(|b| b.scaled(1.0 / size)).collect::<Vec<_>>())?;
        let (mut x, mut history) = (backend.zeros(rows)?, History(Vec::new()));
        let mut monitor = Monitor::new((backend, rows), [1.0, 1e-11], limit, &mut history);
        let system = System::new(backend, rows, &self.a, &mut *self.preconditioner);
        self.krylov.solve(system, &mut r, &mut x, &mut monitor)?;
        drop(monitor);
        Ok((fetch::<B, T>(backend, &x, rows)?.iter().map(|x| x.scaled(size)).collect(), history.0))
    }
}

struct History(Vec<f64>);

impl Watcher for History {
    fn iteration(&mut self, residual: f64) {
        self.0.push(residual);
    }
}
