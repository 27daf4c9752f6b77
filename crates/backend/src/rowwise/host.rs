//! Small problems in each row, on the host's threads.

use sparsum_matrix::memory::{self, cut};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::algebra::SMALLEST_PIVOT;

const ROWS_PER_TASK: usize = 256;

pub fn absolute_sums<T: Scalar>(a: &Csr<T>) -> Vec<T> {
    for_rows(a.rows(), &|row| a.row(row).map(|entry| entry.1.modulus()).sum())
}

pub fn project_rows<T: Scalar>(u: &Csr<T>, v: &Csr<T>) -> Vec<T> {
    for_rows(u.rows(), &|row| {
        let shrink =
            u.row(row).map(|entry| entry.1.modulus()).fold(0.0, f64::max).inverse_or_zero();
        let (mut along, mut squares) = (0.0, 0.0);
        for (column, value) in u.row(row) {
            let (value, place) =
                (value.scaled(shrink), v.columns()[v.span(row)].binary_search(&(column as u32)));
            let other = place.map_or(T::ZERO, |place| v.values()[v.span(row)][place]);
            along += (value.conj() * other.scaled(shrink)).re();
            squares += value.modulus_squared();
        }
        along * f64::inverse_or_zero(squares)
    })
}

pub fn least_in_rows<T: Scalar>(a: &Csr<T>, x: &[T]) -> Vec<T> {
    for_rows(a.rows(), &|row| {
        let values = a.row(row).filter(|entry| entry.1 != T::ZERO).map(|entry| x[entry.0].re());
        values.reduce(f64::min).map_or(0.0, |least| least.max(0.0))
    })
}

pub fn rigid_body_modes<T: Scalar>(places: &[T], weights: &[T]) -> Vec<T> {
    let mut modes = memory::zeroed(6 * places.len());
    parallel::for_each(
        modes.chunks_mut(6 * ROWS_PER_TASK).enumerate(),
        Grain::Small,
        |(task, own)| {
            for (row, modes) in (task * ROWS_PER_TASK..).zip(own.chunks_mut(6)) {
                let (place, [axis, next, last]) =
                    (&places[row - row % 3..], [0, 1, 2].map(|k| (row + k) % 3));
                modes[axis] = weights[row];
                (modes[3 + next], modes[3 + last]) =
                    (weights[row] * place[last], -weights[row] * place[next]);
            }
        },
    );
    modes
}

pub fn fit_inverse<T: Scalar>(a: &Csr<T>) -> Csr<T> {
    rewrite(a, &|row, weights| {
        let mut equations = normal_equations(a, row);
        solve_semidefinite(&mut equations, weights);
    })
}

pub fn sweep_factors<T: Scalar>(a: &Csr<T>, f: &Csr<T>, w: &[T], omega: f64) -> Csr<T> {
    rewrite(a, &|row, values| {
        let columns = &a.columns()[a.span(row)];
        for (place, (k, left)) in f.row(row).enumerate().take_while(|entry| entry.1.0 < row) {
            let (multiplier, mut place) = (left * w[k], place);
            for (j, right) in f.row(k).skip_while(|entry| entry.0 <= k) {
                place += columns[place..].iter().take_while(|&&c| (c as usize) < j).count();
                if columns.get(place) == Some(&(j as u32)) {
                    values[place] -= multiplier * right;
                }
            }
        }
        let moved = values.iter_mut().zip(f.row(row));
        moved.for_each(|(new, (_, old))| *new = old + (*new - old).scaled(omega));
    })
}

pub fn choose_equations<T: Scalar>(
    a: &Csr<T>,
    [block, active]: [usize; 2],
    [dominance, coupling]: [f64; 2],
) -> Vec<T> {
    let total = |row: usize, unknown: usize| -> f64 {
        let entries = a.row(row).filter(|entry| entry.0 < active && entry.0 % block == unknown);
        entries.map(|entry| entry.1.modulus()).sum()
    };
    for_rows(a.rows(), &|row| {
        let first = row - row % block;
        let [own, diagonal] = [row, first]
            .map(|row| a.row(row).find(|entry| entry.0 == first).map_or(T::ZERO, |entry| entry.1));
        let size = own.modulus().copysign((own * diagonal.conj()).re());
        let is_fit = size >= dominance * (total(row, 0) - own.modulus())
            && total(first, row - first) >= coupling * diagonal.modulus();
        f64::from(row == first || is_fit)
    })
}

/// The vector with a real number for each row.
pub fn for_rows<T: Scalar>(rows: usize, value: &(dyn Fn(usize) -> f64 + Sync)) -> Vec<T> {
    let mut values = memory::zeroed(rows);
    parallel::for_each(
        values.chunks_mut(ROWS_PER_TASK).enumerate(),
        Grain::Small,
        |(task, own)| {
            (task * ROWS_PER_TASK..)
                .zip(own)
                .for_each(|(row, own)| *own = T::from_real(value(row)));
        },
    );
    values
}

/// A copy of `a` in which each row's values have been changed.
fn rewrite<T: Scalar>(a: &Csr<T>, change: &(dyn Fn(usize, &mut [T]) + Sync)) -> Csr<T> {
    let mut result = a.clone();
    let tasks = || {
        (0..a.rows()).step_by(ROWS_PER_TASK).map(|first| first..a.rows().min(first + ROWS_PER_TASK))
    };
    let parts = cut(
        result.values_mut(),
        tasks().map(|rows| a.offsets()[rows.end] - a.offsets()[rows.start]),
    );
    parallel::for_each(tasks().zip(parts), Grain::One, |(rows, mut values)| {
        rows.for_each(|row| {
            change(row, values.split_off_mut(..a.span(row).len()).expect("a task holds its rows"))
        });
    });
    result
}

/// The upper triangle of the inner products of the rows that `row` has entries for. Each line ends
/// with its right-hand side.
fn normal_equations<T: Scalar>(a: &Csr<T>, row: usize) -> Vec<T> {
    let count = a.span(row).len();
    let mut entries = Vec::new();
    for (line, (source, _)) in a.row(row).enumerate() {
        entries.extend(a.row(source).map(|(column, value)| (column as u32, line as u32, value)));
    }
    // Stable, so that the lines of each column stay in order.
    entries.sort_by_key(|entry| entry.0);
    let mut equations = vec![T::ZERO; count * (count + 1)];
    for shared in entries.chunk_by(|a, b| a.0 == b.0) {
        for (place, &(column, line, value)) in shared.iter().enumerate() {
            let line = &mut equations[line as usize * (count + 1)..][..=count];
            shared[place..]
                .iter()
                .for_each(|other| line[other.1 as usize] += value.conj() * other.2);
            if column as usize == row {
                line[count] = value.conj();
            }
        }
    }
    equations
}

/// Elimination without pivoting, which sets the unknown of a vanishing pivot to zero.
fn solve_semidefinite<T: Scalar>(equations: &mut [T], x: &mut [T]) {
    let (count, width) = (x.len(), x.len() + 1);
    let inverse = |pivot: T| if pivot.re() > SMALLEST_PIVOT { 1.0 / pivot.re() } else { 0.0 };
    for p in 0..count {
        let (line, below) = equations[p * width..].split_at_mut(width);
        for (other, r) in below.chunks_exact_mut(width).zip(p + 1..) {
            let multiplier = line[r].conj().scaled(inverse(line[p]));
            other[r..].iter_mut().zip(&line[r..]).for_each(|(to, &from)| *to -= multiplier * from);
        }
    }
    for (p, line) in equations.chunks_exact(width).enumerate().rev() {
        let rest = (p + 1..count).fold(line[count], |rest, q| rest - line[q] * x[q]);
        x[p] = rest.scaled(inverse(line[p]));
    }
}
