//! The dense solver, and the choice of its machine and its precision.

use std::ops::ControlFlow;

use sparsum_backend::{Error, Result, host_memory};
use sparsum_direct::dense::{Machine, Precision, operations};
use sparsum_gpu::{DenseCard, DenseSpeed};
use sparsum_matrix::{Csr, Dense, float_env};
use sparsum_solve::{DenseFactors, Family, Limits, Observer, Parameters, Report, Status};

use crate::backend::{Backend, Choice};
use crate::context::Context;
use crate::engine::{DenseEngine, Field, Full};
use crate::least_squares::{LeastSquares, LeastSquaresOptions};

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

/// Solves systems with one dense matrix, by LU with partial pivoting and iterative refinement. Where that fails,
/// QR on the host takes over.
pub struct DenseSolver<'a, T: Field> {
    engine: Box<dyn DenseEngine<T> + 'a>,
    context: Context,
    entries: usize,
    choice: Choice,
    /// What the CPU needs to take over, if it may.
    retreat: Option<(&'a Dense<T>, Limits)>,
    /// The matrix, if the host has it, and its QR factors once LU has failed.
    a: Option<&'a Dense<T>>,
    fallback: Option<LeastSquares<T>>,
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
                a: Some(a),
                fallback: None,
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
        Ok(Self {
            engine,
            context: context.clone(),
            entries,
            choice,
            retreat: None,
            a: Some(a),
            fallback: None,
        })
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
            a: None,
            fallback: None,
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
            let retry = |(b, solved): (&&[T], _)| self.with_fallback(b, solved);
            return columns.iter().zip(result?).map(retry).collect();
        };
        *self = Self::on_host(a, &self.context, Choice::cpu_because(error), limits)?;
        self.solve_columns(columns, guesses, observer)
    }

    /// Tries QR where the entries of LU have grown, or where it has met a singular matrix.
    fn with_fallback(
        &mut self,
        b: &[T],
        (x, mut report): (Vec<T>, Report),
    ) -> Result<(Vec<T>, Report)> {
        let has_failed =
            matches!(report.status, Status::Singular | Status::Stagnation | Status::PrecisionLimit);
        let Some(a) = self.a.filter(|_| has_failed) else { return Ok((x, report)) };
        let mut by_qr = || {
            if self.fallback.is_none() {
                let rows = (0..a.rows()).map(|i| a.row(i).iter().copied().enumerate());
                let sparse = self.context.run(self.entries, || {
                    Ok(Csr::from_rows(a.cols(), rows).expect("it is square"))
                })?;
                let options = LeastSquaresOptions {
                    family: Family::Direct,
                    ..LeastSquaresOptions::default()
                };
                self.fallback = Some(LeastSquares::in_context(
                    sparse,
                    &self.context.clone().with_backend(Backend::Cpu),
                    &options,
                )?);
            }
            self.fallback.as_mut().expect("it has been made").solve(b)
        };
        let (guess, fit) = match by_qr() {
            Err(Error::OutOfMemory(_)) => return Ok((x, report)),
            result => result?,
        };
        if fit.status == Status::PrecisionLimit && !guess.iter().all(|value| value.is_finite()) {
            return Ok((x, report));
        }
        // It is judged like any guess.
        let judge = || self.engine.solve(&[b], Some(&[&guess]), &mut |_| ControlFlow::Continue(()));
        let (better, verdict) = self.context.run(self.entries, judge)?.remove(0);
        report.seconds.setup += fit.seconds.setup;
        report.seconds.solve += fit.seconds.solve + verdict.seconds.solve;
        report.iterations += fit.iterations;
        for mut attempt in fit.attempts {
            attempt.residual = fit.residual;
            if verdict.status != Status::Converged && fit.status == Status::Converged {
                attempt.outcome = "not even the least residual meets the tolerance".into();
            }
            report.attempts.push(attempt);
        }
        if verdict.status != Status::Converged {
            return Ok((x, report));
        }
        let singular = (report.status == Status::Singular).then(|| {
            "the matrix is singular or nearly so, and this solution may be one of many".into()
        });
        (report.status, report.advice, report.residual) =
            (verdict.status, verdict.advice, verdict.residual);
        (report.method, report.reason) = (fit.method, "an array that LU did not solve".into());
        (report.error_estimate, report.warnings) =
            (fit.error_estimate, fit.warnings.into_iter().chain(singular).collect());
        Ok((better, report))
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
