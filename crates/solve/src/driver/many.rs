//! Many right-hand sides, for the matrix, its transpose or its adjoint.

use std::ops::ControlFlow;

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{LANES, memory};

use super::block::Solved;
use super::report::{Event, Report};
use super::solver::{Solver, recovering};
use super::twin::conjugate_report;
use super::vectors::{Sink, Source};
use crate::precond::Solvable;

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

    fn solve_transposed(
        &mut self,
        columns: Columns<T>,
        guesses: Option<Columns<T>>,
        is_adjoint: bool,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        self.with_twin(is_adjoint, &mut |twin, conjugates| {
            if !conjugates {
                return twin.solve_many(columns, guesses, Operation::Plain, observer);
            }
            let copy = |given: Columns<T>| {
                given
                    .iter()
                    .map(|column| column.iter().map(|value| value.conj()).into_vec())
                    .into_vec()
            };
            let (columns, guesses) = (copy(columns), guesses.map(copy));
            let guesses = guesses.as_deref().map(slices);
            let mut results =
                twin.solve_many(&slices(&columns), guesses.as_deref(), Operation::Plain, observer)?;
            for (x, report) in &mut results {
                x.iter_mut().for_each(|value| *value = value.conj());
                conjugate_report(report);
            }
            Ok(results)
        })
    }
}

fn slices<T>(columns: &[Vec<T>]) -> Vec<&[T]> {
    columns.iter().map(Vec::as_slice).collect()
}
