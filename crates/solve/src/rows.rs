//! A look at single rows of a matrix, of which the host may have only some.

use std::collections::{BTreeSet, HashMap};
use std::hint::black_box;
use std::sync::{Arc, Mutex};

use sparsum_backend::{Backend, Result, Shape, priority};
use sparsum_matrix::{Csr, Scalar};

use crate::matrices::{column_numbers, selection, shared_rows};

/// Sorted rows on the host.
#[derive(Clone, Copy)]
pub enum RowView<'a, T> {
    Whole(&'a Csr<T>),
    /// So many leading rows and columns: a rank's diagonal block.
    Leading(&'a Csr<T>, usize),
    Fetched(&'a Fetched<T>),
}

/// Some rows of a matrix. Any other reads as empty, and is noted.
pub struct Fetched<T> {
    rows: usize,
    known: HashMap<usize, (Vec<u32>, Vec<T>)>,
    missed: Mutex<BTreeSet<u32>>,
}

impl<'a, T: Scalar> RowView<'a, T> {
    pub fn rows(self) -> usize {
        match self {
            Self::Whole(a) => a.rows(),
            Self::Leading(_, rows) => rows,
            Self::Fetched(fetched) => fetched.rows,
        }
    }

    /// The columns and the values of a row.
    #[inline(always)]
    pub fn slices(self, row: usize) -> (&'a [u32], &'a [T]) {
        match self {
            Self::Whole(a) => (&a.columns()[a.span(row)], &a.values()[a.span(row)]),
            Self::Leading(a, rows) => {
                let (columns, values) = (&a.columns()[a.span(row)], &a.values()[a.span(row)]);
                let len = columns.partition_point(|&j| (j as usize) < rows);
                (&columns[..len], &values[..len])
            }
            Self::Fetched(Fetched { known, missed, .. }) => match known.get(&row) {
                Some((columns, values)) => (columns, values),
                None => {
                    missed.lock().expect("inserting does not panic").insert(row as u32);
                    (&[], &[])
                }
            },
        }
    }

    #[inline]
    pub fn row(self, row: usize) -> impl ExactSizeIterator<Item = (usize, T)> + Clone + 'a {
        let (columns, values) = self.slices(row);
        columns.iter().zip(values).map(|(&column, &value)| (column as usize, value))
    }

    /// Starts to load some rows into the cache. A look would wait for them one after another, and a card for the look.
    pub fn prefetch(self, rows: impl Iterator<Item = usize>) {
        let (Self::Whole(a) | Self::Leading(a, _)) = self else { return };
        let spans = Vec::from_iter(rows.filter(|&row| row < a.rows()).map(|row| a.span(row)));
        let ends = spans
            .iter()
            .filter(|span| !span.is_empty())
            .flat_map(|span| [span.start, span.end - 1]);
        black_box(ends.fold(0.0, |sum, e| sum + a.values()[e].re() + f64::from(a.columns()[e])));
    }

    /// So many scattered rows among the first `rows`, which are prefetched.
    pub fn samples(self, count: u32, rows: usize) -> impl Iterator<Item = usize> + Clone {
        let samples = (0..count).map(move |sample| priority(sample) as usize % rows);
        self.prefetch(samples.clone());
        samples
    }

    /// The rows that store the same columns as this one, itself included.
    pub fn twins(self, row: usize) -> impl Iterator<Item = usize> + 'a {
        let own = self.slices(row).0;
        own.iter().map(|&j| j as usize).filter(move |&j| self.slices(j).0 == own)
    }

    /// The value at a place, or zero.
    pub fn entry(self, row: usize, column: usize) -> T {
        let (columns, values) = self.slices(row);
        columns.binary_search(&(column as u32)).map_or(T::ZERO, |place| values[place])
    }
}

/// What a look at a few rows of a backend's matrix finds; on a rank, of its diagonal block.
pub fn look_at<B: Backend, T: Scalar, R>(
    backend: &B,
    a: &B::Matrix<T>,
    look: &dyn Fn(RowView<'_, T>) -> R,
) -> Result<R> {
    if B::IS_HOST || B::IS_SPREAD {
        return Ok(look(RowView::Whole(&*backend.download(a)?)));
    }
    look_from_afar::<B, T, R>(backend, a, look)
}

/// What `look` would find in the whole of `a`, from only the rows that it reads.
///
/// Fetching each row as it is read would take thousands of round trips. So the look is repeated, with
/// all the rows that it missed fetched at once, until it misses none.
pub fn look_from_afar<B: Backend, T: Scalar, R>(
    backend: &B,
    a: &B::Matrix<T>,
    look: &dyn Fn(RowView<'_, T>) -> R,
) -> Result<R> {
    repeat(a.rows(), look, &|missed| {
        let pick = selection::<B, T>(backend, missed.to_vec(), a.rows(), |_| 1.0)?;
        backend.download(&backend.multiply(&pick, a)?)
    })
}

/// The same on every rank, given its `own` whole rows. All find the same.
pub fn look_across_ranks<B: Backend, T: Scalar, R>(
    backend: &B,
    (a, own): (&B::Matrix<T>, &Csr<T>),
    look: &dyn Fn(RowView<'_, T>) -> R,
) -> Result<R> {
    let numbers = column_numbers(backend, a);
    repeat(a.all_rows(), look, &|missed| {
        let rows = missed.iter().filter_map(|&row| (row as usize).checked_sub(a.first_row()));
        Ok(shared_rows(backend, (a.all_cols(), &numbers), own, rows.filter(|&row| row < a.rows()))
            .into())
    })
}

type Fetch<'a, T> = &'a dyn Fn(&[u32]) -> Result<Arc<Csr<T>>>;

fn repeat<T: Scalar, R>(
    rows: usize,
    look: &dyn Fn(RowView<'_, T>) -> R,
    fetch: Fetch<'_, T>,
) -> Result<R> {
    let mut fetched = Fetched { rows, known: HashMap::new(), missed: Mutex::default() };
    loop {
        let finding = look(RowView::Fetched(&fetched));
        let missed = Vec::from_iter(std::mem::take(
            fetched.missed.get_mut().expect("inserting does not panic"),
        ));
        if missed.is_empty() {
            return Ok(finding);
        }
        let picked = fetch(&missed)?;
        for (place, row) in missed.into_iter().enumerate() {
            let mut entries = Vec::from_iter(picked.row(place).map(|(j, value)| (j as u32, value)));
            entries.sort_unstable_by_key(|entry| entry.0);
            fetched.known.insert(row as usize, entries.into_iter().unzip());
        }
    }
}

#[cfg(test)]
mod tests {
    use sparsum_backend::Storage;
    use sparsum_cpu::Cpu;

    use super::*;

    #[test]
    fn a_look_that_follows_links_finds_the_same_in_a_few_rows() {
        let a = Arc::new(crate::gallery::poisson(12).unwrap());
        let walk = |a: RowView<'_, f64>| {
            let last = |&row: &usize| a.row(row).map(|entry| entry.0).max();
            let path: Vec<_> = std::iter::successors(Some(5), last).take(6).collect();
            let fetched = if let RowView::Fetched(fetched) = a { fetched.known.len() } else { 0 };
            (path.iter().map(|&row| (row, a.entry(row, row + 1))).collect::<Vec<_>>(), fetched)
        };
        let found = look_from_afar::<_, f64, _>(&Cpu, &Cpu.upload(&a).unwrap(), &walk).unwrap();
        assert_eq!(found, (walk(RowView::Whole(&a)).0, 6));
    }
}
