//! Many right-hand sides, for the matrix, its transpose or its adjoint.

use std::ops::ControlFlow;
use std::time::Instant;

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Dense, LANES, memory};

use super::block::Solved;
use super::method::{Method, Renewal};
use super::report::{Event, Report};
use super::reuse::Reuse;
use super::solver::{Solver, recovering};
use super::vectors::{Sink, Source};
use crate::config::Scaling;
use crate::precond::{Class, Solvable, Symmetry};

/// A block costs about as much as so many single solves.
const FEWEST_IN_BLOCK: usize = 3;

/// The matrix to solve with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// `A`.
    #[default]
    Plain,
    /// `Aᵀ`.
    Transpose,
    /// `Aᴴ`, the conjugate of that.
    Adjoint,
}

/// An [`Observer`](super::Observer) that is also told the number of the right-hand side, from 0 and in their order.
pub type ColumnObserver<'a> = dyn FnMut(usize, Event<'_>) -> ControlFlow<()> + 'a;

type Columns<'a, T> = &'a [&'a [T]];

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// A solution and a report for each column, from zero or from a guess for each.
    pub fn solve_many(
        &mut self,
        columns: Columns<T>,
        guesses: Option<Columns<T>>,
        operation: Operation,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        if let Some(count) = guesses.map(<[_]>::len).filter(|&count| count != columns.len()) {
            return Err(Error::Input(format!(
                "there are {count} guesses for {} right-hand sides",
                columns.len()
            )));
        }
        for column in columns {
            Source::Host(column).check_length(&self.problem, "the right-hand side")?;
        }
        self.guarded(|solver| match operation {
            Operation::Plain => solver.solve_columns(columns, guesses, observer),
            _ => {
                solver.solve_transposed(columns, guesses, operation == Operation::Adjoint, observer)
            }
        })
    }

    fn solve_columns(
        &mut self,
        columns: Columns<T>,
        guesses: Option<Columns<T>>,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        let (mut results, mut blocks, mut may_block) = (Vec::new(), None, guesses.is_none());
        while results.len() < columns.len() {
            let (next, backend) = (
                &columns[results.len()..columns.len().min(results.len() + LANES)],
                self.problem.backend.clone(),
            );
            let mut solved = Vec::from([None]);
            if may_block && next.len() >= FEWEST_IN_BLOCK && self.takes_blocks() {
                let block = recovering(&backend, || {
                    let blocks = if let Some(blocks) = &mut blocks {
                        blocks
                    } else {
                        blocks.insert(self.blocks()?)
                    };
                    self.solve_block(next, blocks)
                });
                match block {
                    Err(Error::OutOfMemory(_)) => blocks = None,
                    block => solved = block?,
                }
                may_block = solved.iter().any(Option::is_some);
            }
            for solved in solved {
                let column = results.len();
                let observer = &mut |event: Event<'_>| observer(column, event);
                results.push(if let Some(Solved { x, mut report, residuals }) = solved {
                    let steps = residuals
                        .into_iter()
                        .zip(1..)
                        .map(|(residual, step)| Event::Iteration(step, residual));
                    may_block &= [Event::Resumed]
                        .into_iter()
                        .chain(steps)
                        .try_for_each(observer)
                        .is_continue();
                    report.seconds = std::mem::take(&mut self.clock.seconds);
                    (x, report)
                } else {
                    let guess = guesses.map(|guesses| guesses[column]);
                    let mut x =
                        guess.map_or_else(|| memory::zeroed(columns[column].len()), memory::copied);
                    let report = self.solve(
                        Source::Host(columns[column]),
                        Sink::Host(&mut x),
                        guess.is_some(),
                        observer,
                    )?;
                    (x, report)
                });
            }
        }
        Ok(results)
    }

    /// A second solver judges by the transposed matrix itself. It borrows the method of this one if that can
    /// serve, or else what an update would keep of it, and chooses its own otherwise.
    fn solve_transposed(
        &mut self,
        columns: Columns<T>,
        guesses: Option<Columns<T>>,
        is_adjoint: bool,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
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
        let (mut twin, has_adjoint) = match self
            .twin
            .take()
            .filter(|twin| twin.1 == has_adjoint || twin.0.method.is_some())
        {
            Some(twin) => twin,
            None => {
                let (backend, mut options) = (self.problem.backend.clone(), self.options.clone());
                let copy = |given: &Dense<T>| {
                    Dense::from_fn(given.rows(), given.cols(), |row, k| {
                        given.values()[row * given.cols() + k]
                    })
                };
                options.near_null_space = self.problem.candidates.as_ref().map(copy);
                let matrix = backend.transpose(&self.problem.matrix, has_adjoint)?;
                (
                    Box::new(Self::on_backend(backend, matrix, options, self.problem.budget)?),
                    has_adjoint,
                )
            }
        };
        let is_lent = twin.method.is_none() && self.lend_method(&mut twin);
        if twin.method.is_none() {
            self.mirror_method(&mut twin)?;
        }
        twin.clock.seconds.setup += std::mem::take(&mut self.clock.seconds.setup);
        let conjugates = T::IS_COMPLEX && is_adjoint != has_adjoint;
        let copy = |given: Columns<T>| {
            given.iter().map(|column| column.iter().map(|value| value.conj()).into_vec()).into_vec()
        };
        let copies = conjugates.then(|| (copy(columns), guesses.map(copy)));
        let views = copies
            .as_ref()
            .map(|(columns, guesses)| (slices(columns), guesses.as_deref().map(slices)));
        let (columns, guesses) = views
            .as_ref()
            .map_or((columns, guesses), |(columns, guesses)| (columns, guesses.as_deref()));
        let mut results = twin.solve_many(columns, guesses, Operation::Plain, observer);
        if is_lent && twin.reuse.is_stale {
            self.method = twin.method.take().map(Method::transposed);
        }
        self.twin = Some((twin, has_adjoint));
        for (x, report) in results.iter_mut().flatten().filter(|_| conjugates) {
            x.iter_mut().for_each(|value| *value = value.conj());
            report
                .determinant
                .iter_mut()
                .for_each(|determinant| determinant.sign = determinant.sign.conj());
        }
        results
    }

    /// Tells whether it has.
    fn lend_method(&mut self, twin: &mut Self) -> bool {
        let is_symmetric = self.analysis.symmetry != Symmetry::General
            && self.analysis.symmetry == twin.analysis.symmetry;
        let Some(method) =
            self.method.take_if(|method| is_symmetric || method.as_exact().is_some())
        else {
            return false;
        };
        self.hand_over(method.transposed(), twin);
        true
    }

    /// Sets the twin up with the orderings and the interpolations of this one, if they have been kept.
    fn mirror_method(&mut self, twin: &mut Self) -> Result<()> {
        let plan = &self.candidate.plan;
        let is_kept =
            self.options.expects_updates && plan.scaling != Scaling::Matching && !plan.border;
        let is_possible =
            matches!(plan.precond.class, Class::Amg | Class::Relaxation | Class::Schur);
        let Some(own) = self.method.as_ref().filter(|_| is_kept && is_possible) else {
            return Ok(());
        };
        let Self { problem, analysis, chain, clock, .. } = &mut *twin;
        clock.since = Instant::now();
        let renewal = Renewal { mirror: Some(own), ..Renewal::NONE };
        let built =
            recovering(&problem.backend, || Method::new(problem, plan, analysis, chain, renewal));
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
        let fresh_iterations = if self.reuse.fresh_iterations > 0 {
            self.reuse.fresh_iterations
        } else {
            self.candidate.plan.limits.iterations
        };
        twin.reuse = Reuse { is_stale: true, fresh_iterations, ..Reuse::default() };
    }
}

fn slices<T>(columns: &[Vec<T>]) -> Vec<&[T]> {
    columns.iter().map(Vec::as_slice).collect()
}
