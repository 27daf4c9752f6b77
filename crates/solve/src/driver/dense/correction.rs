//! Corrections by the factors: a plain substitution, or flexible GMRES around it. Plain refinement
//! diverges once rounding has spoilt a single direction of the factors; GMRES spends a step on each.

use std::cell::RefCell;

use sparsum_backend::{Error, Result};
use sparsum_direct::dense::{Machine, RowSize};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::rows::{OnHost, Rows};
use crate::krylov::{Krylov, KrylovKind, KrylovParams, Map, Monitor, Product, System, Unwatched};

pub type Lu<'a, T> = dyn Machine<T, Error> + 'a;

/// A residual with scaled rows at length one, and the length that it had.
fn normalized<B: OnHost<T>, T: Scalar>(rows: &Rows<B, T>, r: &[T]) -> (Vec<T>, f64) {
    let r = rows.scaled(r);
    let size = RowSize::of(&r).norm();
    let divisor = if size == 0.0 { 1.0 } else { size };
    (r.into_iter().map(|r| T::from_parts(r.re() / divisor, r.im() / divisor)).collect(), size)
}

/// One substitution for each column, all in one pass over the factors.
pub fn substitute<B: OnHost<T>, T: Scalar>(
    machine: &mut Lu<'_, T>,
    rows: &Rows<B, T>,
    columns: &[&[T]],
) -> Result<Vec<T>> {
    let (scaled, sizes): (Vec<_>, Vec<_>) = columns.iter().map(|b| normalized(rows, b)).unzip();
    let mut x = machine.substitute(&scaled.into_iter().flatten().into_vec())?;
    for (x, size) in x.chunks_mut(rows.scales.len()).zip(sizes) {
        x.iter_mut().for_each(|value| *value = value.scaled(size));
    }
    Ok(x)
}

struct Work<F>(F);

impl<B: OnHost<T>, T: Scalar, F: FnMut(&[T]) -> Result<Vec<T>>> Map<B, T> for Work<F> {
    fn apply(&mut self, x: &Vec<T>, y: &mut Vec<T>) -> Result<()> {
        self.0(x).map(|image| *y = image)
    }
}

/// Moves `x`, whose residual is `r`, towards the solution. Returns the substitutions used, which
/// are at most `most_steps`; with one, this is plain refinement.
pub fn correct<B: OnHost<T>, T: Scalar>(
    machine: &mut Lu<'_, T>,
    rows: &Rows<B, T>,
    x: &mut Vec<T>,
    r: &[T],
    most_steps: usize,
) -> Result<usize> {
    let (backend, n, (mut r, size)) = (&rows.backend, x.len(), normalized(rows, r));
    if most_steps == 1 {
        backend.add_scaled(T::from_real(size), &machine.substitute(&r)?, x);
        return Ok(1);
    }
    // Below this, the residual is the rounding of `A x`.
    let floor = f64::EPSILON * rows.frobenius * RowSize::of(x).norm();
    let (machine, mut unwatched, mut step) =
        (RefCell::new(machine), Unwatched, backend.zeros::<T>(n)?);
    let mut a = Work(|x: &[T]| Ok(rows.scaled(&machine.borrow_mut().multiply(x)?)));
    let mut factors = Work(|r: &[T]| machine.borrow_mut().substitute(r));
    let system = System {
        backend,
        rows: n,
        a: Product::Implicit(&mut a),
        preconditioner: &mut factors,
        replays: false,
    };
    let target = (floor / 2.0 / size).min(0.01);
    let mut monitor = Monitor::new((backend, n), [1.0, target], most_steps, &mut unwatched);
    let params = KrylovParams { restart: most_steps, ..KrylovParams::of(KrylovKind::Fgmres) };
    Krylov::<B, T>::new(&params).solve(system, &mut r, &mut step, &mut monitor)?;
    let steps = monitor.finish(&mut step);
    backend.add_scaled(T::from_real(size), &step, x);
    Ok(steps)
}
