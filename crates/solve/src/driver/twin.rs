//! The second solver, which judges by the transposed matrix itself. It borrows the method of the first if that can
//! serve, or else transposes its setup. It makes a choice of its own only if that fails.

use std::time::Instant;

use sparsum_backend::{Backend, Coefficient, Error, Result};
use sparsum_matrix::Dense;

use super::clock::Clock;
use super::learning::Experience;
use super::many::Operation;
use super::method::{Method, Renewal};
use super::report::{Observer, Report, Seconds};
use super::reuse::Reuse;
use super::solver::{Solver, recovering};
use super::vectors::{Sink, Source};
use crate::auto::FallbackChain;
use crate::precond::{Solvable, Symmetry};
use crate::problem::Problem;

/// Work for the second solver, which is told whether it must conjugate its vectors.
type Work<'a, B, T, V> = &'a mut dyn FnMut(&mut Solver<B, T>, bool) -> Result<V>;

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// [`Solver::solve`] with the matrix, its transpose or its adjoint.
    pub fn solve_as(
        &mut self,
        operation: Operation,
        b: Source<'_, T>,
        mut x: Sink<'_, T>,
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        if operation == Operation::Plain {
            return self.solve(b, x, from_guess, observer);
        }
        b.check_length(&self.problem, "the right-hand side")?;
        x.as_source().check_length(&self.problem, "the solution")?;
        let work: Work<B, T, Report> = &mut |twin, conjugates| {
            if !conjugates {
                return twin.solve(b, x.reborrow(), from_guess, observer);
            }
            let (problem, rows) = (&twin.problem, twin.problem.rows());
            let b = conjugated(problem, b.load(problem)?)?;
            let mut own = conjugated(problem, x.as_source().load(problem)?)?;
            let sink = Sink::Resident(&mut own, rows);
            let mut report = twin.solve(Source::Resident(&b, rows), sink, from_guess, observer)?;
            conjugate_report(&mut report);
            x.store(&twin.problem, &conjugated(&twin.problem, own)?).map(|()| report)
        };
        self.guarded(|solver| solver.with_twin(operation == Operation::Adjoint, work))
    }

    pub(super) fn with_twin<V>(&mut self, is_adjoint: bool, work: Work<'_, B, T, V>) -> Result<V> {
        let may_serve =
            self.analysis.symmetry != Symmetry::General || self.candidate.plan.precond.is_exact();
        if may_serve && self.twin.as_ref().is_none_or(|twin| twin.0.method.is_none()) {
            // Any other failure, the second solver will meet and report.
            if let Err(error @ Error::Device(_)) = self.set_up_any() {
                return Err(error);
            }
        }
        // The method of a Hermitian matrix serves its adjoint, and any other its transpose.
        let of_factors =
            self.method.as_mut().and_then(Method::as_exact).map(|factors| factors.is_hermitian());
        let has_adjoint =
            T::IS_COMPLEX && of_factors.unwrap_or(self.analysis.symmetry == Symmetry::Hermitian);
        let kept = self.twin.take().filter(|twin| twin.1 == has_adjoint || twin.0.method.is_some());
        let (mut twin, has_adjoint) = match kept {
            Some(twin) => twin,
            None => (self.new_twin(has_adjoint)?, has_adjoint),
        };
        let is_lent = twin.method.is_none() && self.lend_method(&mut twin);
        if twin.method.is_none() {
            self.mirror_method(&mut twin)?;
        }
        twin.clock.seconds.setup += std::mem::take(&mut self.clock.seconds.setup);
        let result = work(&mut twin, T::IS_COMPLEX && is_adjoint != has_adjoint);
        if is_lent && twin.reuse.is_stale {
            self.method = twin.method.take().map(Method::transposed);
        }
        self.twin = Some((twin, has_adjoint));
        result
    }

    /// Unless it is given a method, its first solve starts with an analysis.
    fn new_twin(&self, is_adjoint: bool) -> Result<Box<Self>> {
        let (own, options, since) = (&self.problem, self.options.clone(), Instant::now());
        let matrix = own.backend.transpose(&own.matrix, is_adjoint)?;
        let mut problem =
            Problem::new(own.backend.clone(), None, (matrix, own.migration.clone()), own.budget)?;
        let copy = |given: &Dense<T>| {
            Dense::from_fn(given.rows(), given.cols(), |row, k| given.row(row)[k])
        };
        problem.candidates = own.candidates.as_ref().map(copy);
        problem.choose_row_weights(self.analysis.may_be_definite())?;
        let (analysis, mut clock) =
            (self.analysis.of_transpose(), Clock { since, seconds: Seconds::default() });
        let chain = FallbackChain::new(
            &analysis,
            options.family,
            &options.parameters,
            self.chain.machine,
            own.budget,
        )?;
        clock.charge(&problem.backend, |seconds| &mut seconds.setup)?;
        Ok(Box::new(Self {
            problem,
            analysis,
            chain,
            candidate: self.candidate.clone(),
            method: None,
            options,
            reuse: Reuse { is_spoilt: true, ..Reuse::default() },
            experience: Experience::default(),
            clock,
            twin: None,
            doubt: None,
        }))
    }

    /// Tells whether it has.
    fn lend_method(&mut self, twin: &mut Self) -> bool {
        let is_symmetric = self.analysis.symmetry != Symmetry::General;
        let Some(method) =
            self.method.take_if(|method| is_symmetric || method.as_exact().is_some())
        else {
            return false;
        };
        self.hand_over(method.transposed(), twin);
        true
    }

    /// Sets the twin up with the orderings, the factors and the coarse levels of this one, if they have been kept.
    fn mirror_method(&mut self, twin: &mut Self) -> Result<()> {
        let Some(own) = &self.method else { return Ok(()) };
        let Self { problem, chain, clock, .. } = &mut *twin;
        clock.since = Instant::now();
        let (renewal, analysis) = (Renewal { mirror: Some(own), ..Renewal::NONE }, &self.analysis);
        let built = recovering(&problem.backend, || {
            Method::new(problem, &own.plan, analysis, chain, renewal)
        });
        clock.charge(&problem.backend, |seconds| &mut seconds.setup)?;
        match built {
            Ok(mut method) => {
                method.blindness = own.blindness;
                self.hand_over(method, twin);
                twin.candidate.reason += "; the setup is transposed along with the matrix";
            }
            Err(error @ Error::Device(_)) => return Err(error),
            // The twin's own choice will meet the fault too, or do without.
            Err(_) => {}
        }
        Ok(())
    }

    fn hand_over(&self, method: Method<B, T>, twin: &mut Self) {
        (twin.method, twin.candidate) = (Some(method), self.candidate.clone());
        // As after new values, a method that fails is followed by a fresh start.
        let fresh_iterations = match self.reuse.fresh_iterations {
            0 => self.candidate.plan.limits.iterations,
            known => known,
        };
        twin.reuse = Reuse { is_stale: true, fresh_iterations, ..Reuse::default() };
    }
}

/// `2 Re x - x`, which is exact.
fn conjugated<B: Backend, T: Solvable>(
    problem: &Problem<B, T>,
    mut x: B::Vector<T>,
) -> Result<B::Vector<T>> {
    let (backend, mut twice) = (&problem.backend, problem.vector()?);
    let mut real = backend.zeros::<f64>(problem.rows())?;
    backend.convert::<T, f64>(1.0, &x, &mut real);
    backend.convert::<f64, T>(2.0, &real, &mut twice);
    backend.axpby::<T>(Coefficient::real(1.0), &twice, Coefficient::real(-1.0), &mut x);
    Ok(x)
}

pub fn conjugate_report(report: &mut Report) {
    report
        .determinant
        .iter_mut()
        .for_each(|determinant| determinant.sign = determinant.sign.conj());
}
