//! A solver of any kind for one type of value, with the arrays that it reads.

use std::ops::ControlFlow;
use std::sync::Arc;

use pyo3::prelude::*;
use rayon::prelude::*;
use serde_json::Value;
use sparsum::{
    Backend, BorrowingSolver, ColumnObserver, Context, Csr, Cuda, Dense, DenseOptions, DenseSolver,
    Error, Event, Family, Field, LeastSquares, LeastSquaresOptions, Operation, Options, Report,
    Solver, Start,
};
use sparsum_bindings::{DevicePattern, Layout, Resident, Settings};
use sparsum_matrix::memory;

use crate::arrays::{Array, Matrix, PIECE};

/// What the caller knows beyond the matrix.
#[derive(FromPyObject, Default)]
pub struct Hints(
    Option<Matrix>,
    Option<Matrix>,
    Option<Matrix>,
    Option<Matrix>,
    Option<Array>,
    Option<Array>,
);

impl Hints {
    fn give_to<T: Field>(&self, options: &mut Options<T>) -> Result<(), Error> {
        let Self(coordinates, near_null_space, gradient, curl, mask, weights) = self;
        // SAFETY: nothing is lent.
        let rows = |a: &Matrix| unsafe { a.rows(false) }.map(Arc::unwrap_or_clone);
        options.coordinates = coordinates.as_ref().map(Matrix::dense).transpose()?;
        options.near_null_space = near_null_space.as_ref().map(Matrix::dense).transpose()?;
        (options.gradient, options.curl) =
            (gradient.as_ref().map(rows).transpose()?, curl.as_ref().map(rows).transpose()?);
        options.pressure_mask = mask
            .as_ref()
            .map(Array::slice::<u8>)
            .transpose()?
            .map(|flags| flags.iter().map(|&flag| flag != 0).collect());
        options.cpr_weights = weights.as_ref().map(Array::slice).transpose()?.map(memory::copied);
        Ok(())
    }
}

/// Each solver comes before what it reads, and so is dropped first.
pub enum Method<T: Field> {
    /// With its matrix, and the one before that, whose memory the next values take.
    Sparse(BorrowingSolver<'static, T>, Arc<Csr<T>>, Option<Csr<T>>),
    Resident(BorrowingSolver<'static, T>, Resident<T>),
    Dense(DenseSolver<'static, T>, #[expect(dead_code)] Arc<Dense<T>>),
    Fit(LeastSquares<T>),
}

/// What kind of solver is wanted.
#[derive(Clone, Copy)]
pub struct Wish {
    pub is_fit: bool,
    /// Whether a dense matrix may get dense LU.
    pub takes_lu: bool,
    /// Whether the caller's arrays are read where they are.
    pub is_lent: bool,
}

pub fn refusal(what: &str) -> Error {
    Error::Parameter(format!("this kind of solver has no {what}"))
}

impl<T: Field> Method<T> {
    /// `None` for rows on a card that only the host can assemble.
    ///
    /// # Safety
    /// If the arrays are lent, `a` must outlive the result.
    pub unsafe fn new(
        a: &Matrix,
        hints: &Hints,
        wish: Wish,
        settings: &Settings,
        context: &Context,
    ) -> Result<Option<Self>, Error> {
        if wish.takes_lu && a.2.is_none() && !wish.is_fit && suits_lu(settings) {
            let full = Arc::new(context.run(a.3.len(), || a.dense::<T>())?);
            let has_empty_row =
                || (0..full.rows()).any(|i| full.row(i).iter().all(|&value| value == T::ZERO));
            if settings.dense_precision.is_some() || !has_empty_row() {
                let mut options = DenseOptions::default();
                (options.parameters, options.precision) =
                    (settings.parameters.clone(), settings.dense_precision);
                // SAFETY: the matrix lies on the heap, and is dropped after the solver.
                let solver =
                    DenseSolver::in_context(unsafe { &*Arc::as_ptr(&full) }, context, &options)?;
                return Ok(Some(Self::Dense(solver, full)));
            }
        }
        let mut options = settings.options()?;
        if let (
            Some((Array::Device(start, offsets, width), Array::Device(first, entries, _))),
            false,
        ) = (&a.2, wish.is_fit)
        {
            let cuda = &context.open_gpu_for(usize::MAX)?.ok_or_else(|| refusal("GPU"))?;
            let pattern = DevicePattern {
                shape: a.1,
                layout: Layout::Rows,
                indices: [(*start, *offsets), (*first, *entries)],
                is_wide: *width == 8,
                base: 0,
                triangle: None,
            };
            // SAFETY: the caller's promise.
            let resident =
                unsafe { Resident::new(cuda, &pattern, a.3.on_device(cuda, 0, 1)?, wish.is_lent) }?;
            let Some(resident) = resident else { return Ok(None) };
            context.run(0, || hints.give_to(&mut options))?;
            // SAFETY: the solver is dropped first.
            return Ok(Some(Self::Resident(
                unsafe { resident.solver(context, options) }?,
                resident,
            )));
        }
        let a = context.run(a.3.len(), || {
            hints.give_to(&mut options)?;
            // SAFETY: the caller's promise.
            unsafe { a.rows(wish.is_lent) }
        })?;
        if !wish.is_fit {
            return Ok(Some(Self::Sparse(
                Solver::in_context(a.clone(), context, options)?.into(),
                a,
                None,
            )));
        } else if settings.block_size.is_some() || settings.expects_updates || settings.linear {
            return Err(Error::Parameter(
                "least squares takes none of block_size, expects_updates and linear".into(),
            ));
        }
        let mut fitting = LeastSquaresOptions::default();
        (fitting.family, fitting.parameters) = (options.family, options.parameters);
        Ok(Some(Self::Fit(LeastSquares::in_context(a, context, &fitting)?)))
    }

    pub fn sparse(&mut self, what: &str) -> Result<&mut BorrowingSolver<'static, T>, Error> {
        match self {
            Self::Sparse(solver, ..) | Self::Resident(solver, _) => Ok(solver),
            _ => Err(refusal(what)),
        }
    }

    /// Where it runs, and why on the CPU if that is unexpected.
    pub fn place(&self) -> (&Backend, Option<&str>) {
        match self {
            Self::Sparse(solver, ..) | Self::Resident(solver, _) => {
                (solver.backend(), solver.why_on_cpu())
            }
            Self::Dense(solver, _) => (solver.backend(), solver.why_on_cpu()),
            Self::Fit(solver) => (solver.backend(), solver.why_on_cpu()),
        }
    }

    pub fn cuda(&self) -> Result<Cuda, Error> {
        if let Backend::Cuda(cuda) = self.place().0 {
            Ok(cuda.clone())
        } else {
            Err(refusal("GPU"))
        }
    }

    /// The fields that only the report of dense LU has.
    pub fn more(&self) -> Vec<(&'static str, Value)> {
        let Self::Dense(solver, _) = self else { return Vec::new() };
        let fields = |factors: sparsum::DenseFactors| {
            vec![
                ("factor_seconds", factors.seconds.into()),
                ("singular_pivot", factors.singular_pivot.into()),
            ]
        };
        solver.factors().map(fields).unwrap_or_default()
    }

    /// `b` and `x` have their `columns` one after another. With `start`, `x` holds the guesses.
    pub fn solve(
        &mut self,
        (b, x): (&Array, &mut Array),
        columns: usize,
        start: Start,
        operation: Operation,
        observer: &mut ColumnObserver,
    ) -> Result<Vec<Report>, Error> {
        let mut each =
            |solve: &mut dyn FnMut(usize, &mut sparsum::Observer) -> Result<Report, Error>| {
                (0..columns)
                    .map(|column| solve(column, &mut |event| observer(column, event)))
                    .collect()
            };
        if let Array::Device(..) = b {
            let (cuda, solver) = (self.cuda()?, self.sparse("vectors on a GPU")?);
            return each(&mut |column, observer| {
                solver.solve_on_device_as(
                    operation,
                    &b.on_device(&cuda, column, columns)?,
                    &mut x.on_device(&cuda, column, columns)?,
                    start,
                    observer,
                )
            });
        }
        let (b, x): (&[T], &mut [T]) = (b.slice()?, x.slice_mut()?);
        let (sides, len) = (parts(b, columns), x.len() / columns);
        let guesses = (start == Start::Guess).then(|| parts(x, columns));
        let solved = match (self, operation) {
            (Self::Sparse(solver, ..) | Self::Resident(solver, _), Operation::Plain)
                if columns == 1 =>
            {
                return each(&mut |_, observer| solver.solve_into(b, x, start, observer));
            }
            (Self::Sparse(solver, ..) | Self::Resident(solver, _), _) => {
                solver.solve_many_from(&sides, guesses.as_deref(), operation, observer)?
            }
            (Self::Dense(solver, _), Operation::Plain) => {
                solver.solve_columns(&sides, guesses.as_deref(), &mut by_turns(observer))?
            }
            (Self::Fit(solver), Operation::Plain) if guesses.is_none() => {
                let solve = |(column, b): (usize, &&[T])| {
                    solver.solve_observed(b, &mut |event| observer(column, event))
                };
                sides.iter().enumerate().map(solve).collect::<Result<_, _>>()?
            }
            _ => return Err(refusal("guess or transposed solve")),
        };
        let store = |(column, (solution, report)): (usize, (Vec<T>, Report))| {
            x[column * len..][..len].copy_from_slice(&solution);
            report
        };
        Ok(solved.into_iter().enumerate().map(store).collect())
    }

    /// A matrix that lacks some of the entries takes zeros for them: scipy's arithmetic drops those that cancel.
    pub fn update(&mut self, new: &Matrix, context: &Context) -> Result<(), Error> {
        let cuda = self.cuda();
        match self {
            Self::Resident(solver, resident) => {
                resident.update(&new.3.on_device(&cuda?, 0, 1)?, Some(solver))
            }
            Self::Sparse(solver, a, older) => {
                let renewed = context.run(a.entries(), || {
                    let mut with = |values: &[T]| {
                        let Some(mut own) = older.take() else {
                            let copy = memory::concatenated(&Vec::from_iter(values.chunks(PIECE)));
                            return Ok(a.with_values(copy).expect("as many values"));
                        };
                        // Fresh pages would cost several times as much as the copy.
                        let pieces =
                            own.values_mut().par_chunks_mut(PIECE).zip(values.par_chunks(PIECE));
                        pieces.for_each(|(to, from)| to.copy_from_slice(from));
                        Ok(own)
                    };
                    if new.has_indices_of(a)? {
                        return with(new.3.slice()?);
                    }
                    // SAFETY: only its values are kept, and those are copied.
                    let new = unsafe { new.rows::<T>(true) }?;
                    if new.has_pattern_of(a) { with(new.values()) } else { within(&new, a) }
                })?;
                solver.update(renewed.clone())?;
                *older = Some(Arc::unwrap_or_clone(std::mem::replace(a, renewed.into())));
                Ok(())
            }
            _ => Err(refusal("update")),
        }
    }
}

fn suits_lu(settings: &Settings) -> bool {
    settings.method != Family::Iterative
        && settings.parameters.suit_dense_lu()
        && settings.block_size.is_none()
}

fn parts<T>(all: &[T], count: usize) -> Vec<&[T]> {
    (0..count).map(|at| &all[all.len() / count * at..][..all.len() / count]).collect()
}

/// Dense LU tells of one column after another, and counts the iterations of each from 1.
fn by_turns<'a>(observer: &'a mut ColumnObserver) -> impl FnMut(Event) -> ControlFlow<()> + 'a {
    let mut begun = 0usize;
    move |event| {
        begun += usize::from(matches!(event, Event::Iteration(1, _)));
        observer(begun.saturating_sub(1), event)
    }
}

/// `new` in the pattern of `old`, which has the same shape.
fn within<T: Field>(new: &Csr<T>, old: &Csr<T>) -> Result<Csr<T>, Error> {
    let is_foreign =
        |&(i, (j, value)): &(usize, (usize, T))| value != T::ZERO && old.get(i, j).is_none();
    match (0..new.rows()).flat_map(|i| new.row(i).map(move |entry| (i, entry))).find(is_foreign) {
        Some((i, (j, _))) => Err(Error::Input(format!(
            "the new matrix has an entry at [{i}, {j}], outside the old pattern; another pattern needs a new solver"
        ))),
        None => Ok(old.map(|i, j, _| new.get(i, j).unwrap_or(T::ZERO))),
    }
}
