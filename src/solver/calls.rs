//! What a solver does with vectors and values on the host.

use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::{Error, Result, host_memory};
use sparsum_matrix::{Csr, Shared, float_env, memory};
use sparsum_solve::{
    Check, ColumnObserver, NullSpace, Observer, Operation, Preview, Report, Sink, Source,
};

use super::state::{BorrowingSolver, Solver};
use crate::backend::Backend;
use crate::engine::Field;

/// What a solve does with the values that `x` holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// It ignores them.
    Zero,
    /// They are the initial guess.
    Guess,
}

impl<T: Field, Loan> Solver<T, Loan> {
    /// Doubts about the matrix and the backend that do not stop a solve.
    pub fn warnings(&self) -> Vec<String> {
        self.engine.warnings().into_iter().chain(self.choice.warning.clone()).collect()
    }

    /// Makes the next solves aim at another relative residual, as `solver.tol` does. The setup stays.
    pub fn set_tolerance(&mut self, tolerance: f64) -> Result<()> {
        self.engine.set_tolerance(tolerance)?;
        self.retreat
            .iter_mut()
            .try_for_each(|(_, options)| options.parameters.set("solver.tol", tolerance))
    }

    /// Tells what the next solve would try first, without setting it up.
    pub fn preview(&mut self) -> Preview {
        self.context.install(|| self.engine.preview())
    }

    /// Up to 1,000 vectors that the matrix annihilates. Unless it is one of diffusion, that takes a
    /// factorisation; [`Family::Iterative`](crate::Family::Iterative) finds only those that are constant on a part.
    pub fn null_space(&mut self) -> Result<NullSpace<T>> {
        self.call(|engine| engine.null_space())
    }

    /// Judges a solution from elsewhere as [`Solver::solve`] judges its own, and sets nothing up.
    pub fn check(&self, b: &[T], x: &[T]) -> Result<Check> {
        self.check_thread()?;
        self.context.run(self.entries, || self.engine.check(b, x))
    }

    /// Takes a matrix that stores the same entries, with other values. After an error, the old
    /// matrix remains.
    ///
    /// The next solve keeps what still serves: the method, the coarse levels of its multigrid or their
    /// interpolations, or the ordering of its factors. When those cost more than they save, it starts afresh by itself.
    /// [`Options::expects_updates`](crate::Options::expects_updates) only makes the first large change cheaper.
    pub fn update(&mut self, a: impl Into<Arc<Csr<T>>>) -> Result<()> {
        if self.is_distributed() {
            return Err(Error::Input(
                "a solver on ranks takes new values by `update_values`".into(),
            ));
        }
        let a = a.into();
        self.call(|engine| engine.update(a.clone()))?;
        self.retreat.iter_mut().for_each(|(old, _)| *old = a.clone());
        Ok(())
    }

    /// The same from a value for each stored entry, in their order. They are copied.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        if self.is_distributed()
            || self.retreat.is_none() && matches!(self.backend(), Backend::Cuda(_))
        {
            // SAFETY: a rank or a device has its copy when the call returns, and keeps nothing of these.
            return self.take_values(unsafe { Shared::lent(values) });
        }
        let copy = host_memory::guarded(|| Ok(memory::copied(values)))?;
        self.take_values(copy.into())
    }

    fn take_values(&mut self, values: Shared<T>) -> Result<()> {
        self.call(|engine| engine.update_values(&values))?;
        if let Some((a, _)) = &mut self.retreat {
            *a = a.with_values(values).expect("the solver has counted them").into();
        }
        Ok(())
    }

    /// Solves `A x = b`. A missed tolerance is no error: see [`Report::status`].
    pub fn solve(&mut self, b: &[T]) -> Result<(Vec<T>, Report)> {
        self.solve_from(b, None, &mut |_| ControlFlow::Continue(()))
    }

    /// The same from an optional guess, telling `observer` how it goes. If that cancels the solve,
    /// the result is the best iterate so far.
    pub fn solve_from(
        &mut self,
        b: &[T],
        guess: Option<&[T]>,
        observer: &mut Observer<'_>,
    ) -> Result<(Vec<T>, Report)> {
        let own = || Ok(guess.map_or_else(|| memory::zeroed(b.len()), memory::copied));
        let mut x = host_memory::guarded(own)?;
        let report =
            self.solve_into(b, &mut x, guess.map_or(Start::Zero, |_| Start::Guess), observer)?;
        Ok((x, report))
    }

    /// The same into the caller's `x`. The observer is called on the caller's thread.
    pub fn solve_into(
        &mut self,
        b: &[T],
        x: &mut [T],
        start: Start,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        self.call(|engine| {
            let observer: &mut Observer<'_> = &mut |event| float_env::as_host(|| observer(event));
            engine.solve(
                Operation::Plain,
                Source::Host(b),
                Sink::Host(x),
                start == Start::Guess,
                observer,
            )
        })
    }

    /// Solves `Aᵀ x = b`. Factors, and any method of a symmetric matrix, serve both ways; other methods are
    /// set up for the transpose once. The solver then keeps a transposed copy of the matrix.
    pub fn solve_transpose(&mut self, b: &[T]) -> Result<(Vec<T>, Report)> {
        self.solve_many(&[b], Operation::Transpose).map(|mut solved| solved.remove(0))
    }

    /// The same for `Aᴴ x = b`.
    pub fn solve_adjoint(&mut self, b: &[T]) -> Result<(Vec<T>, Report)> {
        self.solve_many(&[b], Operation::Adjoint).map(|mut solved| solved.remove(0))
    }

    /// A solution and a report for each of several right-hand sides. Exact factors take sixteen at a time,
    /// whose seconds are all in the first of their reports.
    pub fn solve_many(
        &mut self,
        columns: &[&[T]],
        operation: Operation,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        self.solve_many_from(columns, None, operation, &mut |_, _| ControlFlow::Continue(()))
    }

    /// The same, telling `observer` how each goes. With a guess for each, they are solved one by one.
    pub fn solve_many_from(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        operation: Operation,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        self.call(|engine| {
            engine.solve_many(columns, guesses, operation, &mut |column, event| {
                float_env::as_host(|| observer(column, event))
            })
        })
    }

    /// Applies the preconditioner alone, `z ≈ A⁻¹ r`, for a Krylov method of the caller's own.
    ///
    /// It is that of the next solve, and is set up if it has not been. Nothing judges `z`. A hierarchy
    /// in single precision is linear only up to that precision; see [`Options::linear`](crate::Options::linear).
    pub fn precondition(&mut self, r: &[T], z: &mut [T]) -> Result<()> {
        self.call(|engine| engine.precondition(Source::Host(r), Sink::Host(z)))
    }
}

impl<'a, T: Field> BorrowingSolver<'a, T> {
    /// [`Solver::update_values`] without the copy.
    pub fn update_borrowed(&mut self, values: &'a [T]) -> Result<()> {
        // SAFETY: the solver does not outlive them.
        self.take_values(unsafe { Shared::lent(values) })
    }
}
