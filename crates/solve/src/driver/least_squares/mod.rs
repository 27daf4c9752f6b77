//! Least squares: of all `x` with the least residual, the shortest. Methods are tried from the cheapest on,
//! and each must pass a [test](null) before it is used.

mod method;
mod null;
mod qr;
mod refine;
mod report;
mod system;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_matrix::Csr;

use super::clock::Clock;
use super::report::{Attempt, Event, Observer, Report, Seconds};
use super::solver::{Solver, recovering};
use crate::config::{Family, Options, Parameters};
use crate::input;
use crate::krylov::Stop;
use crate::precond::{Description, Solvable};
use crate::problem::unit_scale;
use method::{Inverse, Method};
use null::{Null, TOO_SLOW, Trial};
use refine::Fit;
use report::name_of;
use system::{SparsePart, System};

/// Dense QR of up to so many flops is over before anything else has been set up.
const SMALL_FLOPS: f64 = 1e8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The diagonal of `BᴴB`, for as long as that is quick.
    Scaled,
    /// No preconditioner, for as long as that is quick or to the end.
    Quick,
    Patient,
    /// A method of this family for `BᴴB`.
    Normal(Family),
    Qr,
}

/// Solves least-squares problems with one matrix, of any shape and rank.
pub struct LeastSquares<B: Backend, T: Solvable> {
    system: System<B, T>,
    kinds: VecDeque<Kind>,
    method: Option<(Method<B, T>, Trial)>,
    sparse_part: Option<SparsePart<B, T>>,
    tolerance: f64,
    iteration_limit: Option<usize>,
    budget: u64,
    clock: Clock,
}

/// Counts the iterations of a right-hand side for its observer.
struct Counter<'a, 'o> {
    observer: &'a mut Observer<'o>,
    count: usize,
    limit: usize,
    is_cancelled: bool,
}

impl Counter<'_, '_> {
    fn tell(&mut self, event: Event<'_>) -> ControlFlow<()> {
        self.is_cancelled |= (self.observer)(event).is_break();
        if self.is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn step(&mut self, residual: f64) -> ControlFlow<()> {
        self.count += 1;
        self.tell(Event::Iteration(self.count, residual))
    }

    fn is_over(&self) -> bool {
        self.is_cancelled || self.count >= self.limit
    }
}

impl<B: Backend, T: Solvable> LeastSquares<B, T> {
    /// The rows must be sorted and free of duplicates. No factors take over about `budget` bytes on the host.
    pub fn new(
        backend: B,
        a: Arc<Csr<T>>,
        family: Family,
        parameters: &Parameters,
        budget: u64,
    ) -> Result<Self> {
        let since = Instant::now();
        check_matrix([a.rows(), a.cols()], a.is_canonical())?;
        let matrix = backend.upload(&a)?;
        Self::start(backend, (matrix, &a), (family, parameters), budget, since)
    }

    /// The same for a matrix that is spread over ranks. Every vector is then this rank's share.
    pub fn on_backend(
        backend: B,
        a: B::Matrix<T>,
        family: Family,
        parameters: &Parameters,
        budget: u64,
    ) -> Result<Self> {
        let (since, own) = (Instant::now(), backend.whole_rows(&a)?);
        check_matrix(
            [a.all_rows(), a.all_cols()],
            !backend.communicator().on_any_rank(!own.is_canonical()),
        )?;
        let a = backend.take_over(a)?;
        Self::start(backend, (a, &own), (family, parameters), budget, since)
    }

    fn start(
        backend: B,
        (a, own): (B::Matrix<T>, &Csr<T>),
        (family, parameters): (Family, &Parameters),
        budget: u64,
        since: Instant,
    ) -> Result<Self> {
        if !parameters.suit_dense_lu() {
            return Err(Error::Parameter(
                "least squares takes only solver.tol and solver.maxiter".into(),
            ));
        }
        let (limits, mut clock) =
            (parameters.limits()?, Clock { since, seconds: Seconds::default() });
        let system = System::new(backend, a, own)?;
        clock.charge(&system.backend, |seconds| &mut seconds.setup)?;
        clock.seconds.analysis = clock.seconds.setup;
        let is_small =
            system.whole_shape[0] as f64 * (system.whole_shape[1] as f64).powi(2) <= SMALL_FLOPS;
        let kinds = match family {
            Family::Iterative => {
                vec![Kind::Scaled, Kind::Quick, Kind::Normal(family), Kind::Patient]
            }
            _ if is_small => vec![Kind::Qr],
            Family::Direct => vec![Kind::Normal(family), Kind::Qr],
            _ => vec![
                Kind::Scaled,
                Kind::Quick,
                Kind::Normal(family),
                Kind::Normal(Family::Direct),
                Kind::Qr,
                Kind::Patient,
            ],
        };
        let iteration_limit = parameters.get("solver.maxiter").map(|_| limits.iterations);
        Ok(Self {
            system,
            kinds: kinds.into(),
            method: None,
            sparse_part: None,
            tolerance: limits.tolerance,
            iteration_limit,
            budget,
            clock,
        })
    }

    /// When the tolerance is missed, the report says why and `x` is the best that was found.
    pub fn solve(&mut self, b: &[T], observer: &mut Observer<'_>) -> Result<(Vec<T>, Report)> {
        let (backend, side) = (self.system.backend.clone(), usize::from(self.system.is_adjoint));
        let ranks = backend.communicator();
        ranks.agree(input::check_length(
            "the right-hand side",
            b.len(),
            self.system.shape[side],
        ))?;
        input::check_finite(ranks, "the right-hand side", b)?;
        self.clock.since = Instant::now();
        let (given, mut b) = (backend.vector(b)?, backend.zeros::<T>(b.len())?);
        self.clock.charge(&backend, |seconds| &mut seconds.upload)?;
        let scale = unit_scale(backend.largest::<T>(&given)?);
        backend.convert::<T, T>(scale, &given, &mut b);
        let mut counter = Counter {
            observer,
            count: 0,
            limit: self.iteration_limit.unwrap_or(usize::MAX),
            is_cancelled: false,
        };
        let mut best = self.judge(&b, backend.zeros(self.system.shape[1 - side])?)?.0;
        let (mut attempts, mut author) =
            (Vec::new(), (String::from("none"), Description::default()));
        best.error = if best.normal_residual == 0.0 { 0.0 } else { 1.0 };
        while best.normal_residual > 0.0 && !counter.is_over() {
            let (since, before, mut name) = (Instant::now(), counter.count, String::new());
            let result = recovering(&backend, || self.attempt(&b, &mut counter, &mut name));
            let (is_done, outcome, residual) = match result {
                Ok(None) => break,
                Ok(Some(fit)) => {
                    let (passes, residual) =
                        (fit.normal_residual <= self.tolerance, fit.normal_residual);
                    let is_done = passes
                        || residual <= fit.floor
                            && self.method.as_ref().is_some_and(|own| own.0.is_factorised());
                    if residual < best.normal_residual {
                        (best, author) = (fit, (name.clone(), self.describe()));
                    }
                    (
                        is_done,
                        if passes { Stop::Converged } else { Stop::Stalled }.name().into(),
                        residual,
                    )
                }
                Err(Error::OutOfMemory(why)) if self.kinds.is_empty() && author.0 == "none" => {
                    return Err(Error::OutOfMemory(why));
                }
                Err(
                    Error::OutOfMemory(why)
                    | Error::Breakdown(why)
                    | Error::Singular(why)
                    | Error::Input(why),
                ) => (false, why, best.normal_residual),
                Err(error) => return Err(error),
            };
            attempts.push(Attempt {
                method: name,
                iterations: counter.count - before,
                residual,
                outcome,
                seconds: since.elapsed().as_secs_f64(),
            });
            // The last method stays, for the next right-hand side.
            if is_done || self.kinds.is_empty() || counter.is_over() {
                break;
            }
            self.method = None;
        }
        self.clock.charge(&backend, |seconds| &mut seconds.solve)?;
        let mut x = backend.to_host::<T>(&best.x, self.system.shape[1 - side])?;
        x.iter_mut().for_each(|x| *x = x.scaled(self.system.scale).scaled(1.0 / scale));
        self.clock.charge(&backend, |seconds| &mut seconds.upload)?;
        let is_in_range = !ranks.on_any_rank(x.iter().any(|x| !x.is_finite()))
            && (best.error == 0.0
                || author.0 == "none"
                || ranks.on_any_rank(x.iter().any(|x| x.modulus().is_normal())));
        let report = self.report(&best, (&counter, is_in_range), author, attempts);
        Ok((x, report))
    }

    /// Runs the method in use, or else the next one; none if there is none.
    fn attempt(
        &mut self,
        b: &B::Vector<T>,
        counter: &mut Counter,
        name: &mut String,
    ) -> Result<Option<Fit<B::Vector<T>>>> {
        if let Some((method, _)) = &self.method {
            *name = name_of(method, self.system.is_adjoint);
            _ = counter.tell(Event::Resumed);
            return self.refine(b, counter).map(Some);
        }
        let Some(&kind) = self.kinds.front() else { return Ok(None) };
        *name = match kind {
            Kind::Scaled | Kind::Quick | Kind::Patient => "cgls",
            Kind::Normal(_) => "a method for the normal equations",
            Kind::Qr => "qr",
        }
        .into();
        self.clock.charge(&self.system.backend, |seconds| &mut seconds.solve)?;
        _ = counter.tell(Event::Setup(name));
        let tested = recovering(&self.system.backend.clone(), || {
            let mut method = self.build(kind)?;
            *name = name_of(&method, self.system.is_adjoint);
            _ = counter.tell(Event::Levels(&[]));
            // The test's iterations are part of the setup, and only look whether to go on.
            let is_last = matches!(kind, Kind::Qr | Kind::Patient);
            let trial =
                method.test(&self.system, is_last, &mut |_| counter.tell(Event::Levels(&[])))?;
            Ok((method, trial))
        });
        self.clock.charge(&self.system.backend, |seconds| &mut seconds.setup)?;
        if !counter.is_cancelled {
            self.kinds.retain(|&other| other != kind);
        }
        if kind == Kind::Scaled && matches!(&tested, Err(Error::Breakdown(why)) if why == TOO_SLOW)
        {
            self.kinds.retain(|&other| other != Kind::Quick);
        }
        let (mut method, trial) = tested?;
        (method.is_impatient, method.limit) = (false, method.limit.saturating_mul(3));
        self.method = Some((method, trial));
        self.refine(b, counter).map(Some)
    }

    fn build(&mut self, kind: Kind) -> Result<Method<B, T>> {
        let method = |inverse, limit, is_impatient| Method {
            inverse,
            null: Null::NONE,
            limit,
            is_impatient,
        };
        match kind {
            Kind::Scaled => return Ok(method(Inverse::Diagonal, 150, true)),
            Kind::Quick => return Ok(method(Inverse::Identity, 150, true)),
            Kind::Patient => {
                return Ok(method(
                    Inverse::Identity,
                    self.iteration_limit.unwrap_or(20_000),
                    false,
                ));
            }
            _ => {}
        }
        let (system, backend) = (&self.system, &self.system.backend);
        let part @ SparsePart { normal, dense_rows, .. } = &*match &mut self.sparse_part {
            Some(known) => known,
            unknown => unknown.insert(system.sparse_part()?),
        };
        if let Kind::Normal(family) = kind {
            let normal = normal.clone().ok_or_else(|| {
                Error::Breakdown("dense rows would fill the normal equations".into())
            })?;
            let mut solver = Solver::on_backend(
                backend.clone(),
                normal,
                Options { family, keeps_rows: true, ..Options::default() },
                self.budget,
            )?;
            solver.set_up_any()?;
            let mut method = method(Inverse::Chosen(solver.into()), 400 + *dense_rows, true);
            if method.is_factorised() {
                (method.limit, method.is_impatient) = (20 + 3 * *dense_rows, false);
                self.kinds.retain(|&other| other != Kind::Normal(Family::Direct));
            }
            return Ok(method);
        }
        let factors = qr::Factors::new(backend, part, self.budget)?;
        let mut method = method(Inverse::Qr(factors), 6 + 3 * *dense_rows, false);
        // The null vectors of a part of the rows are no more than candidates, so the test finds the true ones.
        if *dense_rows == 0 {
            method.take_dependent(system)?;
        }
        Ok(method)
    }
}

fn check_matrix([rows, cols]: [usize; 2], is_canonical: bool) -> Result<()> {
    Err(Error::Input(match (rows.min(cols), is_canonical) {
        (0, _) => format!("the matrix has {rows} rows and {cols} columns"),
        (_, false) => {
            "the rows of the matrix must be sorted by column and free of duplicates".into()
        }
        _ => return Ok(()),
    }))
}
