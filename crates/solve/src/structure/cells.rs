//! Finds the cells of lowest-order face elements, from their grad-div matrix alone.
//!
//! A cell adds `w s sᵀ` to the rows of its faces, where `s` holds the signs of their fluxes. Two faces
//! share one cell at most, so each entry off the diagonal tells of one `w`, up to the mass term.

use sparsum_backend::incidence::{CELL_SPREAD, Cells, MOST_FACES};
use sparsum_backend::{Backend, CANCELLATION, Result, Shape, priority};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::parallel::{self, Grain};

use super::incidence::{Member, gradient_of, sign};
use crate::matrices::{gathered, own_columns, own_rows, sorted_on_device, spread};
use crate::rows::{RowView, look_at};

const SAMPLES: usize = 24;
const ROWS_PER_TASK: usize = 1 << 12;

#[derive(Clone, Copy)]
struct Cell<T> {
    /// In rising order.
    faces: [Member; MOST_FACES],
    count: usize,
    weight: T,
}

impl<T: Scalar> Cell<T> {
    /// Its row of the divergence.
    fn faces(&self) -> impl Iterator<Item = (usize, f64)> + Clone {
        self.faces[..self.count].iter().map(|&(face, is_turned)| (face as usize, sign(is_turned)))
    }

    /// That of two coupled faces.
    fn between(a: RowView<'_, T>, face: usize, other: usize) -> Option<Self> {
        let (diagonal, coupling) = (a.entry(face, face), a.entry(face, other));
        let is_opposed = |value: T| (value * diagonal.conj()).re() < 0.0;
        let mut cell = Self { faces: [(0, false); MOST_FACES], count: 0, weight: T::ZERO };
        for (row, value) in a.row(face).filter(|entry| entry.1 != T::ZERO) {
            // Three faces round an edge are coupled in pairs too, but their signs do not close.
            let closes = || {
                let third = a.entry(other, row);
                third != T::ZERO && is_opposed(third) == (is_opposed(value) != is_opposed(coupling))
            };
            if row == face || row == other || closes() {
                *cell.faces.get_mut(cell.count)? = (row as u32, is_opposed(value));
                cell.count += 1;
            }
        }
        let found = cell;
        let faces = found.faces();
        // Where the mass upsets the signs, this is only a part of a cell.
        let is_left_out = |row: usize| {
            faces.clone().all(|(face, _)| face != row && a.entry(face, row) != T::ZERO)
        };
        if a.row(face).any(|(row, _)| is_left_out(row)) {
            return None;
        }
        let entries = faces.clone().enumerate().flat_map(|(place, (i, s))| {
            faces.clone().take(place).map(move |(j, t)| a.entry(i, j).scaled(s * t))
        });
        // On a simplex, the mean leaves a mass matrix that is definite.
        let sum = entries.clone().fold(T::ZERO, |sum, entry| sum + entry);
        let weight = sum.scaled(2.0 / (cell.count * (cell.count - 1)) as f64);
        let fits =
            entries.into_iter().all(|e| (e - weight).modulus() < CELL_SPREAD * weight.modulus());
        fits.then_some(Self { weight, ..cell })
    }

    /// Those on the two sides of a face; with `is_first`, only if it has their lowest number.
    fn beside(a: RowView<'_, T>, face: usize, is_first: bool) -> [Option<Self>; 2] {
        let (mut cells, mut count) = ([None::<Self>; 2], 0);
        let others = a.row(face).filter(|&(row, value)| row != face && value != T::ZERO);
        if others.clone().count() > 2 * (MOST_FACES - 1)
            || is_first && others.clone().all(|e| e.0 < face)
        {
            return cells;
        }
        for (other, _) in others {
            let is_known = cells.iter().flatten().any(|cell| cell.faces().any(|f| f.0 == other));
            if let Some(cell) = (!is_known).then(|| Self::between(a, face, other)).flatten() {
                let Some(place) = cells.get_mut(count) else { return [None; 2] };
                (*place, count) = (Some(cell), count + 1);
            }
        }
        cells.map(|cell| cell.filter(|cell| !is_first || cell.faces[0].0 as usize == face))
    }
}

/// Whether many rows are faces whose diagonal is mostly that of their cells, and no less.
pub fn are_faces<T: Scalar>(a: RowView<'_, T>) -> bool {
    let is_face = |&face: &usize| {
        let (cells, diagonal) = (Cell::beside(a, face, false), a.entry(face, face));
        let mass = cells.iter().flatten().fold(diagonal, |rest, cell| rest - cell.weight);
        cells.iter().flatten().any(|cell| cell.count > 2)
            && (-CANCELLATION..CELL_SPREAD).contains(&mass.over(diagonal).re())
    };
    let seeds = (0..SAMPLES as u32).map(|sample| priority(sample) as usize % a.rows());
    3 * seeds.filter(is_face).count() >= SAMPLES
}

/// The cells in which the divergence outweighs the mass, and whether the host has searched. None unless the rows are faces.
pub fn find<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
) -> Result<Option<(Cells<B, T>, bool)>> {
    let sorted = sorted_on_device(backend, a)?;
    if let Some(cells) = backend.cells(&sorted)? {
        // Where most faces lie in cells of three or more, a sample could only agree.
        let is_plain = cells.0.entries() > a.rows().max(5 * cells.0.cols() / 2);
        return Ok((is_plain || look_at::<B, T, _>(backend, &sorted, &are_faces)?)
            .then_some((cells, false)));
    }
    let whole = gathered(backend, a, backend.whole_rows(a)?);
    let Some(whole) = Some(RowView::Whole(&whole)).filter(|&whole| are_faces(whole)) else {
        return Ok(None);
    };
    let of_task = |start: usize| {
        let faces = start..whole.rows().min(start + ROWS_PER_TASK);
        faces.flat_map(|face| Cell::beside(whole, face, true)).flatten().into_vec()
    };
    let tasks = parallel::map((0..whole.rows()).step_by(ROWS_PER_TASK), Grain::Small, of_task);
    let cells = tasks.iter().flatten().into_vec();
    let gradient = gradient_of(whole.rows(), cells.len(), |k| &cells[k].faces[..cells[k].count]);
    let gradient = spread::<B, f64>(backend, &gradient, own_rows(a), 1)?;
    let weights = cells[own_columns(backend, &gradient)].iter().map(|cell| cell.weight).into_vec();
    Ok(Some(((gradient, backend.vector(&weights)?), true)))
}
