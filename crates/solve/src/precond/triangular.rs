//! Substitution along the block triangular form, on the host. A small block is factorised, and a large one
//! gets a solver of its own, with the whole automatic choice. Davis and Palamadai Natarajan, "KLU, a direct
//! sparse solver for circuit simulation problems", 2010.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_direct::{Accuracy, Factorization, Target};
use sparsum_graph::{BlockOrder, inverse};
use sparsum_matrix::Csr;
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};

use super::direct::{failure, order};
use super::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};
use super::small_lu::DenseLu;
use super::work::Work;

use crate::keys::choice;
use crate::krylov::Map;
use crate::matrices::sorted_on_host;

choice! {
    /// The kinds of method for the large blocks.
    BlockMethod { Auto = "auto", Iterative = "iterative", Direct = "direct" }
}

/// The most rows of a block that is stored densely, and of one that is factorised whatever its fill.
const DENSE_ROWS: usize = 48;
const FACTORISED_ROWS: usize = 1000;

/// Sets the second vector to the solution for the first, with the block or on request its transpose.
pub type Solve<T> = Box<dyn FnMut(&[T], &mut [T], bool) -> Result<()> + Send>;
/// Makes that for a large block, within a budget of bytes. The flag is `expects_updates`.
pub type BlockSolver<B, T> = fn(&B, Csr<T>, BlockMethod, (u64, bool)) -> Result<Solve<T>>;

enum Block<T: Solvable> {
    Dense(DenseLu<T>),
    Factors(Box<Factorization<T>>),
    Large(Solve<T>),
}

struct Triangular<B: Backend, T: Solvable> {
    backend: B,
    method: BlockMethod,
    a: Arc<Csr<T>>,
    /// The row and the column of each step.
    steps: Vec<[u32; 2]>,
    /// The steps of each block, and what solves it. The substitution of the transpose shares the second.
    blocks: Vec<Range<usize>>,
    solvers: Arc<Mutex<Vec<Block<T>>>>,
    is_transposed: bool,
}

pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    method: BlockMethod,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let a = sorted_on_host(backend, a)?;
    let own = hints.block_order.is_none().then(|| BlockOrder::find(&a)).flatten();
    let BlockOrder { columns, row_of, blocks } = hints
        .block_order
        .or(own.as_ref())
        .ok_or_else(|| Error::Singular("some rows have their entries in too few columns".into()))?;
    if blocks.first().is_some_and(|block| block.len() == a.rows()) {
        return Err(Error::Parameter("the matrix has no block triangular form".into()));
    }
    let places = if blocks.is_empty() { Vec::new() } else { inverse(columns) };
    let matrix_of = |block: &Range<usize>| {
        let row = |&column: &u32| {
            let entries = a
                .row(row_of[column as usize] as usize)
                .map(|(j, value)| (places[j] as usize, value));
            entries
                .filter(|entry| block.contains(&entry.0))
                .map(|(step, value)| (step - block.start, value))
        };
        Csr::from_rows(block.len(), columns[block.clone()].iter().map(row))
            .expect("part of a valid matrix")
    };
    let (budget, solver_for) = (hints.budget, hints.block_solver);
    let is_large = |block: &Range<usize>| block.len() > FACTORISED_ROWS && solver_for.is_some();
    let dense = parallel::map(blocks.iter(), Grain::Small, |block| {
        (block.len() <= DENSE_ROWS).then(|| DenseLu::new(&matrix_of(block)))
    });
    let mut factors = parallel::map(
        blocks.iter().filter(|block| block.len() > DENSE_ROWS && !is_large(block)),
        Grain::One,
        |block| {
            let own = matrix_of(block);
            Factorization::new(
                &own,
                &order(&own, Symmetry::General, Target::Host)?,
                Accuracy::Double,
                budget,
            )
            .map_err(failure)
        },
    )
    .into_iter();
    let mut built = memory::with_capacity(blocks.len());
    for (block, dense) in blocks.iter().zip(dense) {
        let solver = match (dense, solver_for.filter(|_| is_large(block))) {
            (Some(dense), _) => Block::Dense(dense?),
            (_, Some(solver_for)) => Block::Large(solver_for(
                backend,
                matrix_of(block),
                method,
                (budget, hints.expects_updates),
            )?),
            _ => Block::Factors(factors.next().expect("one for each such block")?.into()),
        };
        built.push(solver);
    }
    let steps = columns.iter().map(|&column| [row_of[column as usize], column]).into_vec();
    Ok(Box::new(Triangular {
        backend: backend.clone(),
        method,
        a: a.clone(),
        steps,
        blocks: memory::copied(blocks),
        solvers: Arc::new(built.into()),
        is_transposed: false,
    }))
}

impl<B: Backend, T: Solvable> Triangular<B, T> {
    /// The unknowns of later steps are still zero, so whole rows can be multiplied.
    fn substitute(&mut self, b: &[T], x: &mut [T]) -> Result<()> {
        let (a, steps) = (&self.a, &self.steps);
        let one_by_one = |run: Range<usize>, x: &mut [T]| {
            for [row, column] in steps[run].iter().map(|step| step.map(|index| index as usize)) {
                let (mut rest, mut pivot) = (b[row], T::ZERO);
                for (j, value) in a.row(row) {
                    rest -= value * x[j];
                    pivot = std::hint::select_unpredictable(j == column, value, pivot);
                }
                x[column] = rest.over(pivot);
            }
        };
        x.fill(T::ZERO);
        let (mut done, mut load, mut solution) = (0, Vec::new(), Vec::new());
        let mut solvers = self.solvers.lock().unwrap_or_else(PoisonError::into_inner);
        let (count, is_transposed) = (self.blocks.len(), self.is_transposed);
        for (turn, block) in self.blocks.iter().enumerate() {
            let solver = &mut solvers[if is_transposed { count - 1 - turn } else { turn }];
            one_by_one(std::mem::replace(&mut done, block.end)..block.start, x);
            let rest = |&[row, _]: &[u32; 2]| {
                a.row(row as usize).fold(b[row as usize], |rest, (j, value)| rest - value * x[j])
            };
            load.clear();
            load.append_all(steps[block.clone()].iter().map(rest));
            solution.set_length(block.len(), T::ZERO);
            match solver {
                Block::Dense(factors) if is_transposed => {
                    factors.solve_transposed(&mut load, &mut solution)
                }
                Block::Dense(factors) => factors.solve(&load, &mut solution),
                Block::Factors(factors) => factors.solve(&load, &mut solution, is_transposed),
                Block::Large(_) if !load.iter().all(|value| value.is_finite()) => {
                    return Err(Error::Breakdown("the substitution overflowed".into()));
                }
                Block::Large(solve) => solve(&load, &mut solution, is_transposed)?,
            }
            steps[block.clone()]
                .iter()
                .zip(&solution)
                .for_each(|(&[_, column], &value)| x[column as usize] = value);
        }
        one_by_one(done..steps.len(), x);
        Ok(())
    }
}

impl<B: Backend, T: Solvable> Map<B, T> for Triangular<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, len, mut results) =
            (self.backend.clone(), self.steps.len(), [Ok(()), Ok(())]);
        let [written, solved] = &mut results;
        backend.show_to_host::<T>(b, len, &mut |b| {
            *written = backend.fill_from_host::<T>(x, len, &mut |x| *solved = self.substitute(b, x))
        })?;
        results.into_iter().collect()
    }

    fn is_replayable(&self) -> bool {
        false
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Triangular<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, method) = (self.backend.clone(), self.method);
        drop(self);
        // Entries that were zero may have joined blocks.
        build(&backend, a, method, Hints { block_order: None, ..hints })
    }

    /// The same blocks from the last to the first.
    fn for_transpose(&self, a: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let mut steps = self.steps.iter().rev().map(|&[row, column]| [column, row]).into_vec();
        let mirrored = |block: &Range<usize>| a.rows() - block.end..a.rows() - block.start;
        let blocks = self.blocks.iter().rev().map(mirrored).into_vec();
        blocks.iter().for_each(|block| steps[block.clone()].reverse());
        Ok(Box::new(Self {
            backend: self.backend.clone(),
            method: self.method,
            a: sorted_on_host(&self.backend, a)?,
            steps,
            blocks,
            solvers: self.solvers.clone(),
            is_transposed: !self.is_transposed,
        }))
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work("substitution");
        description.work += Work::substitution::<T>(self.a.entries());
    }
}
