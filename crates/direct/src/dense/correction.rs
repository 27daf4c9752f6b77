//! One correction of a refinement, by generalised conjugate residuals (Eisenstat, Elman and
//! Schultz, 1983) with the factors as the preconditioner. Plain refinement diverges once rounding
//! has spoilt a single direction of the factors; this spends a step on each such direction.

use sparsum_matrix::Scalar;

use super::{Machine, Rows, norm};
use crate::kernels::{inner, subtract_multiple};

fn shrink<T: Scalar>(x: &mut [T], divisor: f64) {
    x.iter_mut().for_each(|x| *x = T::from_parts(x.re() / divisor, x.im() / divisor));
}

/// A residual with scaled rows at length one, and the length that it had.
fn normalized<T: Scalar>(rows: &Rows, r: &[T]) -> (Vec<T>, f64) {
    let mut r = rows.weigh(r);
    let size = norm(&r);
    shrink(&mut r, if size == 0.0 { 1.0 } else { size });
    (r, size)
}

/// An iterate and its product with the matrix.
pub type Step<T> = [Vec<T>; 2];

/// One substitution for each column, all in one pass over the factors.
pub fn substitute_all<T: Scalar, E>(
    machine: &mut dyn Machine<T, E>,
    rows: &Rows,
    columns: &[Vec<T>],
) -> Result<Vec<T>, E> {
    let (scaled, sizes): (Vec<_>, Vec<_>) = columns.iter().map(|b| normalized(rows, b)).unzip();
    let (mut x, n) = (machine.substitute(&scaled.concat())?, rows.weights.len());
    for (x, size) in x.chunks_mut(n).zip(sizes) {
        x.iter_mut().for_each(|value| *value = value.scaled(size));
    }
    Ok(x)
}

/// The same, each with its product.
pub fn first_steps<T: Scalar, E>(
    machine: &mut dyn Machine<T, E>,
    rows: &Rows,
    columns: &[Vec<T>],
) -> Result<Vec<Step<T>>, E> {
    let (x, n) = (substitute_all(machine, rows, columns)?, rows.weights.len());
    let products = machine.multiply(&x)?;
    Ok(x.chunks(n).zip(products.chunks(n)).map(|(x, ax)| [x.to_vec(), ax.to_vec()]).collect())
}

/// Moves `x`, whose residual is `r`, towards the solution. Returns the substitutions used, which
/// are at most `most_steps`; with one, this is plain refinement.
pub fn correct<T: Scalar, E>(
    machine: &mut dyn Machine<T, E>,
    rows: &Rows,
    x: &mut [T],
    r: &[T],
    most_steps: usize,
) -> Result<usize, E> {
    let (mut r, size) = normalized(rows, r);
    if most_steps == 1 {
        subtract_multiple(x, T::from_real(-size), &machine.substitute(&r)?);
        return Ok(1);
    }
    let mut earlier: Vec<[Vec<T>; 2]> = Vec::new();
    for step in 1..=most_steps {
        let mut direction = machine.substitute(&r)?;
        let mut image = rows.weigh(&machine.multiply(&direction)?);
        for [old_direction, old_image] in &earlier {
            let overlap = inner(old_image, &image);
            subtract_multiple(&mut image, overlap, old_image);
            subtract_multiple(&mut direction, overlap, old_direction);
        }
        let length = norm(&image);
        if !length.is_normal() {
            return Ok(step);
        }
        shrink(&mut image, length);
        shrink(&mut direction, length);
        let along = inner(&image, &r);
        subtract_multiple(&mut r, along, &image);
        subtract_multiple(x, -along.scaled(size), &direction);
        let (left, floor) = (norm(&r), f64::EPSILON * rows.frobenius * norm(x));
        if left <= 0.01 && left * size <= floor / 2.0 {
            return Ok(step);
        }
        earlier.push([direction, image]);
    }
    Ok(most_steps)
}
