//! Substitution along the block triangular form, on the host. A small block is factorised, and a large one
//! gets a solver of its own, with the whole automatic choice. Davis and Palamadai Natarajan, "KLU, a direct
//! sparse solver for circuit simulation problems", 2010.

use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result};
use sparsum_direct::{Accuracy, Factorization, Target};
use sparsum_graph::{BlockOrder, inverse};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::direct::{failure, order};
use super::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};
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

/// Sets the second vector to the solution for the first.
pub type Solve<T> = Box<dyn FnMut(&[T], &mut [T]) -> Result<()> + Send>;
/// Makes that for a large block, within a budget of bytes.
pub type BlockSolver<B, T> = fn(&B, Csr<T>, BlockMethod, u64) -> Result<Solve<T>>;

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
    blocks: Vec<(Range<usize>, Block<T>)>,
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
    let dense = parallel::map(blocks.iter(), Grain::Even, |block| {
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
            (_, Some(solver_for)) => {
                Block::Large(solver_for(backend, matrix_of(block), method, budget)?)
            }
            _ => Block::Factors(factors.next().expect("one for each such block")?.into()),
        };
        built.push((block.clone(), solver));
    }
    let steps = columns.iter().map(|&column| [row_of[column as usize], column]).into_vec();
    Ok(Box::new(Triangular {
        backend: backend.clone(),
        method,
        a: a.clone(),
        steps,
        blocks: built,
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
        for (block, solver) in &mut self.blocks {
            one_by_one(std::mem::replace(&mut done, block.end)..block.start, x);
            let rest = |&[row, _]: &[u32; 2]| {
                a.row(row as usize).fold(b[row as usize], |rest, (j, value)| rest - value * x[j])
            };
            load.clear();
            load.append_all(steps[block.clone()].iter().map(rest));
            solution.set_length(block.len(), T::ZERO);
            match solver {
                Block::Dense(factors) => factors.solve(&load, &mut solution),
                Block::Factors(factors) => factors.solve(&load, &mut solution, false),
                Block::Large(_) if !load.iter().all(|value| value.is_finite()) => {
                    return Err(Error::Breakdown("the substitution overflowed".into()));
                }
                Block::Large(solve) => solve(&load, &mut solution)?,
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

    fn describe(&self, description: &mut Description) {
        description.note_host_work("substitution");
        description.work += Work::substitution::<T>(self.a.entries());
    }
}

/// LU with partial pivoting of a small block, by rows, each scaled to a largest entry of one.
struct DenseLu<T> {
    values: Vec<T>,
    /// The old number and the scale of each row.
    rows: Vec<(usize, f64)>,
}

impl<T: Scalar> DenseLu<T> {
    fn new(a: &Csr<T>) -> Result<Self> {
        let n = a.rows();
        let scale = |i: usize| {
            1.0 / a.row(i).map(|entry| entry.1.modulus()).fold(f64::MIN_POSITIVE, f64::max)
        };
        let (mut rows, mut values) =
            (Vec::from_iter((0..n).map(|i| (i, scale(i)))), memory::zeroed::<T>(n * n));
        rows.iter().for_each(|&(i, scale)| {
            a.row(i).for_each(|(j, value)| values[i * n + j] = value.scaled(scale))
        });
        for k in 0..n {
            let best = (k..n).max_by_key(|&i| values[i * n + k].modulus().to_bits()).unwrap_or(k);
            rows.swap(k, best);
            (0..n).for_each(|j| values.swap(k * n + j, best * n + j));
            let (pivot_row, later) = values[k * n..].split_at_mut(n);
            if pivot_row[k] == T::ZERO {
                return Err(Error::Singular("a diagonal block is singular".into()));
            }
            for row in later.chunks_exact_mut(n) {
                let factor = row[k].over(pivot_row[k]);
                row[k] = factor;
                (k + 1..n).for_each(|j| row[j] -= factor * pivot_row[j]);
            }
        }
        Ok(Self { values, rows })
    }

    fn solve(&self, b: &[T], x: &mut [T]) {
        let (n, rows) = (self.rows.len(), self.values.chunks_exact(self.rows.len()).enumerate());
        for ((i, row), &(old, scale)) in rows.clone().zip(&self.rows) {
            x[i] = (0..i).fold(b[old].scaled(scale), |rest, j| rest - row[j] * x[j]);
        }
        for (i, row) in rows.rev() {
            x[i] = (i + 1..n).fold(x[i], |rest, j| rest - row[j] * x[j]).over(row[i]);
        }
    }
}
