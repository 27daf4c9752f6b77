//! The dense solver, and the choice of its machine and its precision.

use std::ops::ControlFlow;

use sparsum_backend::{Error, Result, host_memory};
use sparsum_direct::dense::{Machine, Precision, operations};
use sparsum_gpu::{DenseCard, DenseSpeed};
use sparsum_matrix::{Dense, float_env};
use sparsum_solve::{DenseFactors, Limits, Observer, Parameters, Report};

use crate::backend::{Backend, Choice};
use crate::context::Context;
use crate::engine::{DenseEngine, Field, Full};

/// What one host thread computes while a GPU and its libraries start.
const OPERATIONS_FOR_ONE_THREAD: f64 = 1e10;

/// What the user may say about a dense solve.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DenseOptions {
    /// `solver.tol` and `solver.maxiter`.
    pub parameters: Parameters,
    /// The arithmetic of the factors; by default the faster one that fits. Mixed needs a GPU.
    pub precision: Option<Precision>,
    /// How many right-hand sides will come, if more than one. Mixed precision pays less for many.
    pub columns: usize,
}

impl DenseOptions {
    fn limits(&self) -> Result<Limits> {
        if !self.parameters.suit_dense_lu() {
            return Err(Error::Parameter(
                "dense LU takes only solver.tol and solver.maxiter".into(),
            ));
        }
        self.parameters.limits()
    }
}

/// Solves systems with one dense matrix, by LU with partial pivoting and iterative refinement.
pub struct DenseSolver<'a, T: Field> {
    engine: Box<dyn DenseEngine<T> + 'a>,
    context: Context,
    entries: usize,
    choice: Choice,
    /// What the CPU needs to take over, if it may.
    retreat: Option<(&'a Dense<T>, Limits)>,
}

impl<'a, T: Field> DenseSolver<'a, T> {
    /// A solver on the CPU for a square matrix.
    pub fn new(a: &'a Dense<T>) -> Result<Self> {
        Self::in_context(a, &Context::default(), &DenseOptions::default())
    }

    /// The same with the threads, the memory budget and the backend of a context, and with options.
    pub fn in_context(a: &'a Dense<T>, context: &Context, options: &DenseOptions) -> Result<Self> {
        sparsum_solve::check_shape(a.rows(), a.cols())?;
        float_env::by_default(|_| Self::choose(a, context, options, options.limits()?))
    }

    fn choose(
        a: &'a Dense<T>,
        context: &Context,
        options: &DenseOptions,
        limits: Limits,
    ) -> Result<Self> {
        let (side, columns) = (a.rows(), options.columns.max(1));
        let is_mixed = options.precision == Some(Precision::Mixed);
        let repays = |threads| {
            is_mixed
                || operations(side, T::IS_COMPLEX) / threads as f64 >= OPERATIONS_FOR_ONE_THREAD
        };
        let choice = context.choose(repays, false)?;
        let Backend::Cuda(cuda) = &choice.backend else {
            let lack =
                Error::Device("dense.precision=mixed needs a GPU; see 'gpucheck info'".into());
            return if is_mixed { Err(lack) } else { Self::on_host(a, context, choice, limits) };
        };
        let (speed, optional) =
            (DenseSpeed::of(cuda), context.optional_card().filter(|_| !is_mixed));
        let precision =
            options.precision.unwrap_or(speed.faster_precision(side, T::IS_COMPLEX, columns));
        if let Some(card) = optional.filter(|_| !speed.beats_host(precision, context.threads())) {
            let named =
                card.ordinal.map(|_| Choice::cpu_because("this GPU is slower in double precision"));
            return Self::on_host(a, context, named.unwrap_or_default(), limits);
        }
        let card = context.timed(|| DenseCard::new(cuda, T::IS_COMPLEX));
        let (lacks_libraries, entries) = (card.is_err(), side * side);
        let engine = context.run(entries, || {
            let card = card?;
            let precision =
                options.precision.map_or_else(|| card.precision::<T>(side, columns), Ok)?;
            T::dense_engine(Full::Card(a, card), precision, limits)
        });
        match engine {
            Err(error)
                if optional.is_some()
                    && (lacks_libraries || matches!(error, Error::OutOfMemory(_))) =>
            {
                Self::on_host(a, context, Choice::cpu_because(error), limits)
            }
            engine => Ok(Self {
                engine: engine?,
                context: context.clone(),
                entries,
                choice,
                retreat: optional.map(|_| (a, limits)),
            }),
        }
    }

    fn on_host(a: &'a Dense<T>, context: &Context, choice: Choice, limits: Limits) -> Result<Self> {
        let (entries, bytes) = (a.values().len(), size_of_val(a.values()) as u64);
        let engine = context.run(entries, || {
            host_memory::check_budget(bytes, context.budget())
                .and_then(|()| host_memory::check_room(bytes))?;
            T::dense_engine(Full::Host(a), Precision::Double, limits)
        })?;
        Ok(Self { engine, context: context.clone(), entries, choice, retreat: None })
    }

    /// A solver for a matrix that only a machine has, for the checks of a card.
    #[doc(hidden)]
    pub fn of_machine(
        machine: impl Machine<T, Error> + 'a,
        options: &DenseOptions,
    ) -> Result<Self> {
        let precision = options.precision.unwrap_or(Precision::Double);
        let engine = T::dense_engine(Full::Other(Box::new(machine)), precision, options.limits()?)?;
        Ok(Self {
            engine,
            context: Context::default(),
            entries: 0,
            choice: Choice::default(),
            retreat: None,
        })
    }

    /// Solves `A x = b`. A missed tolerance is no error: see [`Report::status`].
    pub fn solve(&mut self, b: &[T]) -> Result<(Vec<T>, Report)> {
        Ok(self.solve_columns(&[b], None, &mut |_| ControlFlow::Continue(()))?.remove(0))
    }

    /// The same for several right-hand sides in few passes over the factors, from optional guesses.
    /// The first report has the times of all. The observer can cancel a column after an iteration.
    pub fn solve_columns(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        observer: &mut Observer<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        let result = self.context.run(self.entries, || {
            self.engine.solve(columns, guesses, &mut |event| float_env::as_host(|| observer(event)))
        });
        let (Err(error @ Error::OutOfMemory(_)), Some((a, limits))) = (&result, self.retreat)
        else {
            return result;
        };
        *self = Self::on_host(a, &self.context, Choice::cpu_because(error), limits)?;
        self.solve_columns(columns, guesses, observer)
    }

    /// The factorisation, once a solve has made it.
    pub fn factors(&self) -> Option<DenseFactors> {
        self.engine.factors()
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
