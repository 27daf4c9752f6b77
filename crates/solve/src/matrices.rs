//! Matrices that several methods need, made by operations of the seam.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::{Backend, EntryMap, Epilogue, Error, Result, Shape};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

/// A matrix on the host with sorted rows, as factorisations need it.
pub fn sorted_on_host<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<Arc<Csr<T>>> {
    let host = backend.download(a)?;
    if host.is_canonical() {
        return Ok(host);
    }
    backend.download(&sorted(backend, a)?)
}

/// A matrix with sorted rows.
pub fn sorted<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<B::Matrix<T>> {
    backend.transpose(&backend.transpose(a, false)?, false)
}

/// The same for a search on a device. The host sorts the copy that it searches.
pub fn sorted_on_device<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
) -> Result<B::Matrix<T>> {
    let is_searched_there = !B::IS_HOST && backend.communicator().ranks() == 1;
    if is_searched_there && backend.survey(a)?.out_of_order > 0 {
        sorted(backend, a)
    } else {
        Ok(a.clone())
    }
}

/// A real matrix in the type of a system.
pub fn promoted<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<f64>) -> Result<B::Matrix<T>> {
    match (a as &dyn Any).downcast_ref::<B::Matrix<T>>() {
        Some(same) => Ok(same.clone()),
        None => backend.map_entries::<f64, T>(a, EntryMap::Parts([1.0, 0.0])),
    }
}

/// `a x`, for a matrix that is multiplied once.
pub fn product<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    x: &B::Vector<T>,
) -> Result<B::Vector<T>> {
    let mut y = backend.zeros(a.rows())?;
    backend.apply::<T>(&backend.to_solve_format::<T, T>(a, 1.0)?, x, &mut y, Epilogue::Set);
    Ok(y)
}

/// The matrices that pick the elements where a mask is not zero, and put them back.
pub fn subset<B: Backend, T: Scalar>(
    backend: &B,
    mask: &B::Vector<f64>,
) -> Result<[B::Matrix<T>; 2]> {
    let place = backend.tentative::<T>(&backend.partition::<f64>(mask)?[1], 1)?;
    Ok([backend.transpose(&place, false)?, place])
}

/// The matrix whose row `i` picks element `picked[i]` of `len`, times `weight(i)`.
pub fn selection<B: Backend, T: Scalar>(
    backend: &B,
    picked: Vec<u32>,
    len: usize,
    weight: impl Fn(usize) -> f64,
) -> Result<B::Matrix<T>> {
    let values = (0..picked.len()).map(|row| T::from_real(weight(row))).into_vec();
    let matrix = Csr::new(len, (0..=picked.len()).into_vec(), picked, values);
    backend.upload(&Arc::new(matrix.expect("picks lie inside the vector")))
}

/// `diag(values)`.
pub fn diagonal_matrix<B: Backend, T: Scalar>(backend: &B, values: Vec<T>) -> Result<B::Matrix<T>> {
    let len = values.len();
    let matrix = Csr::new(len, (0..=len).into_vec(), (0..len as u32).into_vec(), values);
    backend.upload(&Arc::new(matrix.expect("a value for each row")))
}

/// The matrices that pick one of the `size` unknowns of every node, and put it back.
pub fn component<B: Backend, T: Scalar>(
    backend: &B,
    rows: usize,
    [which, size]: [usize; 2],
) -> Result<[B::Matrix<T>; 2]> {
    let picked = (which as u32..rows as u32).step_by(size).into_vec();
    let pick = selection::<B, T>(backend, picked, rows, |_| 1.0)?;
    let place = backend.transpose(&pick, false)?;
    Ok([pick, place])
}

/// The labelled nodes' share of a vector that has `width` values for each node.
pub fn labelled_part<B: Backend, T: Scalar>(
    backend: &B,
    labels: &B::Labels,
    all: &B::Vector<T>,
    width: usize,
) -> Result<B::Vector<T>> {
    product(backend, &backend.transpose(&backend.tentative::<T>(labels, width)?, false)?, all)
}

/// All rows of a square matrix on every rank, from this rank's `own` whole rows.
pub fn gathered<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    own: Arc<Csr<T>>,
) -> Arc<Csr<T>> {
    if backend.communicator().ranks() == 1 && own.is_canonical() {
        return own;
    }
    shared_rows(backend, (a.all_cols(), &column_numbers(backend, a)), &own, 0..a.rows()).into()
}

/// The number across all ranks of each column of this rank's whole rows.
pub fn column_numbers<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Vec<usize> {
    let own = own_columns(backend, a).map(|column| T::from_real(column as f64));
    backend.with_ghosts(a, own.into_vec()).into_iter().map(|number| number.re() as usize).into_vec()
}

/// The chosen rows of all ranks, in their order and sorted, with the columns' [numbers](column_numbers).
pub fn shared_rows<B: Backend, T: Scalar>(
    backend: &B,
    (cols, numbers): (usize, &[usize]),
    own: &Csr<T>,
    rows: impl Iterator<Item = usize> + Clone,
) -> Csr<T> {
    let ranks = backend.communicator();
    let entries = rows.clone().flat_map(|row| {
        let mut entries = Vec::from_iter(own.row(row).map(|(j, value)| (numbers[j] as u32, value)));
        entries.sort_unstable_by_key(|entry| entry.0);
        entries
    });
    let entries = entries.into_vec();
    let columns = ranks.concatenate(&entries.iter().map(|entry| entry.0).into_vec());
    let values = ranks.concatenate(&entries.iter().map(|entry| entry.1).into_vec());
    let mut offsets = ranks.concatenate(&rows.map(|row| own.span(row).len()).into_vec());
    offsets.append_one(0);
    offsets.iter_mut().fold(0, |start, offset| start + std::mem::replace(offset, start));
    Csr::new(cols, offsets, columns, values).expect("the ranks' rows, in order")
}

/// The `own` rows of a matrix that every rank has whole. They share its columns evenly, by `block`s.
pub fn spread<B: Backend, T: Scalar>(
    backend: &B,
    whole: &Csr<f64>,
    own: Range<usize>,
    block: usize,
) -> Result<B::Matrix<T>> {
    let ranks = backend.communicator();
    let before = |rank: usize| whole.cols() / block * rank / ranks.ranks() * block;
    let own_columns = before(ranks.rank() + 1) - before(ranks.rank());
    if let Some(same) =
        (whole as &dyn Any).downcast_ref::<Csr<T>>().filter(|_| own.len() == whole.rows())
    {
        return backend.upload_rows(&same.clone().into(), own_columns);
    }
    let offsets = &whole.offsets()[own.start..=own.end];
    let span = offsets[0]..offsets[own.len()];
    let rows = Csr::new(
        whole.cols(),
        offsets.iter().map(|offset| offset - span.start).into_vec(),
        memory::copied(&whole.columns()[span.clone()]),
        whole.values()[span].iter().map(|&value| T::from_real(value)).into_vec(),
    );
    backend.upload_rows(&rows.expect("rows of a valid matrix").into(), own_columns)
}

/// The numbers of this rank's rows.
pub fn own_rows(a: &impl Shape) -> Range<usize> {
    a.first_row()..a.first_row() + a.rows()
}

/// The numbers of this rank's columns.
pub fn own_columns(backend: &impl Backend, a: &impl Shape) -> Range<usize> {
    let ranks = backend.communicator();
    let first = ranks.each_rank(a.cols())[..ranks.rank()].iter().sum();
    first..first + a.cols()
}

/// Refuses `a b`, and `bᵀ a b` if it `is_galerkin`, if hubs could make it far larger than even rows would.
pub fn check_fill<B: Backend, T: Scalar>(
    backend: &B,
    [a, b]: [&B::Matrix<T>; 2],
    is_galerkin: bool,
) -> Result<()> {
    /// The times by which the bound may exceed that for even rows, and entries too few to matter.
    const ALLOWED: [f64; 2] = [8.0, 1e7];
    let (left, right) = (backend.whole_rows(a)?, backend.whole_rows(b)?);
    let lengths = (0..b.rows()).map(|row| T::from_real(right.span(row).len() as f64));
    let lengths = backend.with_ghosts(a, lengths.into_vec());
    let (mean, cols) =
        ((b.all_entries() as f64 / b.all_rows() as f64).max(1.0), b.all_cols() as f64);
    let mut own = [0.0; 2];
    for row in 0..a.rows() {
        let len = left.row(row).map(|(j, _)| lengths[j].re()).sum::<f64>().min(cols);
        own = [own[0] + len, own[1] + if is_galerkin { len * lengths[row].re() } else { 0.0 }];
    }
    let all = backend.communicator().each_rank(own);
    let [first, second] = [0, 1].map(|k| all.iter().map(|own| own[k]).sum::<f64>());
    let fits = |entries: f64, even: f64| {
        entries <= ALLOWED[0] * even * a.all_entries() as f64 + ALLOWED[1]
    };
    match fits(first, mean) && fits(second.min(cols * cols), mean * mean) {
        true => Ok(()),
        false => Err(Error::Breakdown("dense rows would fill a product".into())),
    }
}
