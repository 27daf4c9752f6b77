//! A Krylov method as a preconditioner: the inner-outer iteration of Saad, "A flexible inner-outer
//! preconditioned GMRES algorithm" (1993).

use std::fmt;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::part::Nestable;
use crate::keys::Keys;
use crate::krylov::{
    Krylov, KrylovKind, KrylovParams, Limits, Map, Monitor, Product, System, Unwatched,
};
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable};

/// A solver inside a preconditioner.
#[derive(Debug, Clone, PartialEq)]
pub struct InnerParams<P> {
    pub solver: KrylovParams,
    limits: Limits,
    pub precond: P,
}

impl<P: Nestable> Default for InnerParams<P> {
    fn default() -> Self {
        Self::once(P::default())
    }
}

impl<P: Nestable> InnerParams<P> {
    /// One application of a preconditioner.
    pub fn once(precond: P) -> Self {
        let solver = KrylovParams::of(KrylovKind::Preonly);
        Self { solver, limits: Limits { iterations: 100, ..Limits::default() }, precond }
    }

    pub fn iterates(&self) -> bool {
        self.solver.kind != KrylovKind::Preonly
    }

    pub fn is_linear(&self) -> bool {
        !self.iterates() && self.precond.is_linear()
    }

    pub fn is_symmetric(&self) -> bool {
        !self.iterates() && self.precond.is_symmetric()
    }

    /// `role` starts the help of both trees.
    pub fn visit(&mut self, keys: &mut Keys, role: &str) {
        keys.like(["solver.", "solver."], &format!("{role} Krylov method"), |keys| {
            self.solver.visit(keys);
            keys.when(self.iterates(), |keys| self.limits.visit(keys));
            keys.inert("ns_search", "an inner solve starts from zero");
            keys.inert("verbose", "only the outer iteration is shown");
        });
        let help = format!("{role} preconditioner");
        keys.like(["precond.", "precond."], &help, |keys| self.precond.visit(keys));
        self.solver.check_pairing(
            &self.precond,
            [self.precond.is_linear(), self.precond.is_symmetric()],
            keys,
        );
    }
}

impl<P: Nestable> fmt::Display for InnerParams<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.iterates() {
            write!(f, "{} + ", self.solver.kind.name())?;
        }
        self.precond.fmt(f)
    }
}

/// An inner iteration, which is given its matrix and its preconditioner for each solve.
pub struct Iteration<B: Backend, T: Scalar> {
    backend: B,
    rows: usize,
    limits: Limits,
    krylov: Krylov<B, T>,
    r: B::Vector<T>,
    correction: B::Vector<T>,
}

impl<B: Backend, T: Scalar> Iteration<B, T> {
    pub fn new<P>(backend: &B, rows: usize, params: &InnerParams<P>) -> Result<Self> {
        Ok(Self {
            backend: backend.clone(),
            rows,
            limits: params.limits,
            krylov: Krylov::new(&params.solver),
            r: backend.zeros(rows)?,
            correction: backend.zeros(rows)?,
        })
    }

    /// Solves from zero. However it ends, the outer method judges the result.
    pub fn solve<'a>(
        &'a mut self,
        a: Product<'a, B, T>,
        preconditioner: &'a mut dyn Map<B, T>,
        b: &B::Vector<T>,
        x: &mut B::Vector<T>,
    ) -> Result<()> {
        let Self { backend, rows, limits, krylov, r, correction } = self;
        let (backend, rows) = (&*backend, *rows);
        let norm = backend.norm::<T>(b)?;
        backend.fill(correction, T::ZERO);
        if norm.is_normal() && norm > limits.absolute {
            backend.convert::<T, T>(1.0 / norm, b, r);
            let (target, mut unwatched) = (limits.tolerance.max(limits.absolute / norm), Unwatched);
            let mut monitor =
                Monitor::new((backend, rows), [1.0, target], limits.iterations, &mut unwatched);
            // A recording would serve this one short solve, and cost more than it saves.
            let system = System { backend, rows, a, preconditioner, replays: false };
            krylov.solve(system, r, correction, &mut monitor)?;
            monitor.finish(correction);
        }
        backend.convert::<T, T>(norm, correction, x);
        Ok(())
    }
}

struct Nested<B: Backend, T: Scalar> {
    params: InnerParams<()>,
    a: B::Operator<T>,
    preconditioner: Boxed<B, T>,
    iteration: Iteration<B, T>,
}

pub fn build<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &InnerParams<P>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let preconditioner = params.precond.build(backend, a, hints)?;
    if !params.iterates() {
        return Ok(preconditioner);
    }
    let params = InnerParams { solver: params.solver.clone(), limits: params.limits, precond: () };
    Nested::around(backend, a, params, preconditioner)
}

impl<B: Backend, T: Scalar> Nested<B, T> {
    fn around(
        backend: &B,
        a: &B::Matrix<T>,
        params: InnerParams<()>,
        preconditioner: Boxed<B, T>,
    ) -> Result<Boxed<B, T>> {
        let iteration = Iteration::new(backend, a.rows(), &params)?;
        let a = backend.to_solve_format::<T, T>(a, 1.0)?;
        Ok(Box::new(Self { params, a, preconditioner, iteration }))
    }
}

impl<B: Backend, T: Scalar> Map<B, T> for Nested<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.iteration.solve(Product::Stored(&self.a), &mut *self.preconditioner, b, x)
    }

    fn is_replayable(&self) -> bool {
        false
    }
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Nested<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { params, a: old, preconditioner, iteration } = *self;
        let backend = iteration.backend.clone();
        drop((old, iteration));
        Self::around(&backend, a, params, preconditioner.update(a, hints)?)
    }

    fn for_transpose(&self, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let preconditioner = self.preconditioner.for_transpose(a, hints)?;
        Self::around(&self.iteration.backend, a, self.params.clone(), preconditioner)
    }

    fn describe(&self, description: &mut Description) {
        self.preconditioner.describe(description);
    }
}
