//! The least-squares solver, and its move to the CPU.

use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::{Error, Result};
use sparsum_matrix::{Csr, float_env};
use sparsum_solve::{Family, Observer, Parameters, Report};

use crate::backend::{Backend, Choice, repays_gpu};
use crate::context::Context;
use crate::engine::{Field, FittingEngine, Sparse};

/// What the user may say about a least-squares problem.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LeastSquaresOptions {
    /// The kinds of method to choose from.
    pub family: Family,
    /// `solver.tol`, for [`Report::normal_residual`], and `solver.maxiter`.
    pub parameters: Parameters,
}

/// Finds the shortest `x` among those that make `‖b - A x‖₂` least, for a matrix of any shape and rank.
/// One setup serves every right-hand side.
///
/// ```
/// use sparsum::{Csr, LeastSquares};
///
/// let a = Csr::from_slices(2, &[0, 2, 4], &[0, 1, 0, 1], &[1.0, 1.0, 1.0, 1.0])?;
/// let (x, _) = LeastSquares::new(a)?.solve(&[1.0, 3.0])?;
/// assert!(x.iter().all(|x: &f64| (x - 1.0).abs() < 1e-12));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct LeastSquares<T: Field> {
    engine: Box<dyn FittingEngine<T>>,
    entries: usize,
    /// What the CPU needs to take over, if it may.
    retreat: Option<(Arc<Csr<T>>, LeastSquaresOptions)>,
    #[cfg(feature = "mpi")]
    world: Option<sparsum_dist::World>,
    context: Context,
    choice: Choice,
}

impl<T: Field> LeastSquares<T> {
    /// A solver on the CPU that chooses its own method. The rows must be sorted and free of duplicates.
    pub fn new(a: impl Into<Arc<Csr<T>>>) -> Result<Self> {
        Self::in_context(a, &Context::default(), &LeastSquaresOptions::default())
    }

    /// The same with the threads, the memory budget and the backend of a context, and with options.
    pub fn in_context(
        a: impl Into<Arc<Csr<T>>>,
        context: &Context,
        options: &LeastSquaresOptions,
    ) -> Result<Self> {
        let a = a.into();
        let choice = context.choose(|threads| repays_gpu(a.entries(), threads), T::IS_COMPLEX)?;
        let may_retreat =
            context.optional_card().is_some() && matches!(choice.backend, Backend::Cuda(_));
        let start =
            |choice| Self::start((Sparse::Host(a.clone()), a.entries()), context, choice, options);
        match start(choice) {
            Err(error @ Error::OutOfMemory(_)) if may_retreat => start(Choice::cpu_because(error)),
            started => {
                Ok(Self { retreat: may_retreat.then(|| (a.clone(), options.clone())), ..started? })
            }
        }
    }

    /// The same for rows that are spread over MPI ranks, each of which makes the same calls. A right-hand side is the
    /// rank's own rows, and a solution its [own columns](sparsum_dist::Matrix::rectangular). An automatic backend is the CPU.
    #[cfg(feature = "mpi")]
    pub fn distributed(
        a: sparsum_dist::Matrix<T>,
        context: &Context,
        options: &LeastSquaresOptions,
    ) -> Result<Self> {
        let (entries, world) = (sparsum_backend::Shape::entries(&a), a.world().clone());
        let choice = context.choose_on_ranks(&world, T::IS_COMPLEX)?;
        Ok(Self {
            world: Some(world),
            ..Self::start((Sparse::Spread(a), entries), context, choice, options)?
        })
    }

    fn start(
        (a, entries): (Sparse<T>, usize),
        context: &Context,
        choice: Choice,
        options: &LeastSquaresOptions,
    ) -> Result<Self> {
        let engine = context
            .run(entries, || T::fitting_engine(a, &choice.backend, options, context.budget()))?;
        Ok(Self {
            engine,
            entries,
            retreat: None,
            #[cfg(feature = "mpi")]
            world: None,
            context: context.clone(),
            choice,
        })
    }

    /// A missed tolerance is no error: see [`Report::status`].
    pub fn solve(&mut self, b: &[T]) -> Result<(Vec<T>, Report)> {
        self.solve_observed(b, &mut |_| ControlFlow::Continue(()))
    }

    /// The same, telling `observer` how it goes. If that cancels the solve, the result is the best so far.
    pub fn solve_observed(
        &mut self,
        b: &[T],
        observer: &mut Observer<'_>,
    ) -> Result<(Vec<T>, Report)> {
        #[cfg(feature = "mpi")]
        self.world.iter().try_for_each(sparsum_dist::World::check_thread)?;
        let solve = || self.engine.solve(b, &mut |event| float_env::as_host(|| observer(event)));
        match (self.context.run(self.entries, solve), self.retreat.clone()) {
            (Err(error @ Error::OutOfMemory(_)), Some((a, options))) => {
                *self = Self::start(
                    (Sparse::Host(a), self.entries),
                    &self.context,
                    Choice::cpu_because(error),
                    &options,
                )?;
                self.solve_observed(b, observer)
            }
            (result, _) => result,
        }
    }

    /// Where it runs now.
    pub fn backend(&self) -> &Backend {
        &self.choice.backend
    }

    /// Why an automatic backend is the CPU, where there was reason to expect a GPU.
    pub fn why_on_cpu(&self) -> Option<&str> {
        self.choice.why_on_cpu.as_deref()
    }
}
