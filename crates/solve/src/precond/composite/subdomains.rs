//! The overlapping subdomains of Schwarz's method: parts of a rank's rows, each with some layers of neighbours from any rank.

use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_graph::partition::{Alone, partition};
use sparsum_graph::{Buckets, NONE, Pattern};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, MAX_DIMENSION, Scalar};

use super::saddle::pressure_rows;
use crate::matrices::{column_numbers, own_rows, product, selection};

pub struct Subdomains<B: Backend, T: Scalar> {
    /// The rows of each, rising, and as all ranks count them.
    rows: Vec<Vec<u32>>,
    pick: B::Matrix<T>,
    /// To all their members, and back from those that are no overlap.
    pub gather: B::Operator<T>,
    pub scatter: B::Operator<T>,
}

impl<B: Backend, T: Scalar> Subdomains<B, T> {
    pub fn new(backend: &B, a: &B::Matrix<T>, most_rows: usize, overlap: usize) -> Result<Self> {
        if a.all_rows() > MAX_DIMENSION {
            return Err(Error::Parameter(format!("schwarz takes up to {MAX_DIMENSION} rows")));
        }
        let count = a.rows().div_ceil(most_rows).max(if backend.communicator().ranks() > 1 {
            1
        } else {
            2
        });
        let parts = match count.min(a.rows()) {
            0 | 1 => memory::zeroed(a.rows()),
            count => {
                partition(Pattern::of(&*backend.download_pattern(a)?), a.rows(), count, &Alone)
                    .parts
            }
        };
        let cores = Buckets::new(
            count,
            0,
            parts.iter().zip(own_rows(a)).map(|(&part, row)| (part as usize, row as u32)),
        );
        let mut rows = Vec::from_iter((0..count).map(|part| memory::copied(cores.get(part))));
        let mut fronts = rows.clone();
        for _ in 0..overlap {
            let (fetched, numbers) = fetch(backend, &picker::<B, T>(backend, a, &fronts)?, a)?;
            for (span, (front, all)) in
                spans(&fronts).into_iter().zip(fronts.iter_mut().zip(&mut rows))
            {
                let columns =
                    &fetched.columns()[fetched.offsets()[span.start]..fetched.offsets()[span.end]];
                let mut is_new = memory::zeroed::<bool>(numbers.len());
                let beside =
                    columns.iter().filter(|&&j| !std::mem::replace(&mut is_new[j as usize], true));
                *front = beside
                    .map(|&j| numbers[j as usize] as u32)
                    .filter(|row| all.binary_search(row).is_err())
                    .into_vec();
                all.append_slice(front);
                all.sort_unstable();
            }
        }
        if overlap > 0 && backend.survey(a)?.zero_diagonal > 0 {
            // A constraint on the rim may have none of its unknowns inside.
            let marks = product(
                backend,
                &picker::<B, T>(backend, a, &fronts)?,
                &pressure_rows::<B, T>(backend, a)?,
            )?;
            let marks = backend.to_host::<T>(&marks, fronts.iter().map(Vec::len).sum())?;
            for (span, (front, all)) in spans(&fronts).into_iter().zip(fronts.iter().zip(&mut rows))
            {
                let mut dropped = front
                    .iter()
                    .zip(&marks[span])
                    .filter(|row| *row.1 != T::ZERO)
                    .map(|row| *row.0)
                    .into_vec();
                dropped.sort_unstable();
                all.retain(|row| dropped.binary_search(row).is_err());
            }
        }
        let (pick, spans) = (picker::<B, T>(backend, a, &rows)?, spans(&rows));
        let place = |(&part, row): (&u32, usize)| {
            (spans[part as usize].start
                + rows[part as usize].partition_point(|&other| (other as usize) < row))
                as u32
        };
        let back = selection::<B, T>(
            backend,
            parts.iter().zip(own_rows(a)).map(place).into_vec(),
            pick.rows(),
            |_| 1.0,
        )?;
        Ok(Self {
            gather: backend.to_solve_format::<T, T>(&pick, 1.0)?,
            scatter: backend.to_solve_format::<T, T>(&back, 1.0)?,
            rows,
            pick,
        })
    }

    pub fn members(&self) -> usize {
        self.pick.rows()
    }

    /// The matrices of this rank's subdomains, along one diagonal and with sorted rows.
    pub fn blocks(&self, backend: &B, a: &B::Matrix<T>) -> Result<Csr<T>> {
        let (fetched, numbers) = fetch(backend, &self.pick, a)?;
        let mut by_number = (0..numbers.len() as u32).into_vec();
        memory::sort_by_key(&mut by_number, |&j| numbers[j as usize]);
        let (mut columns, mut values) =
            (memory::with_capacity(fetched.entries()), memory::with_capacity(fetched.entries()));
        let (mut offsets, mut places, mut entries) =
            (vec![0], memory::filled(NONE, numbers.len()), Vec::new());
        for (span, rows) in spans(&self.rows).into_iter().zip(&self.rows) {
            let column = |&row: &u32| {
                by_number.binary_search_by_key(&(row as usize), |&j| numbers[j as usize]).ok()
            };
            let own = rows
                .iter()
                .zip(span.clone())
                .filter_map(|(row, place)| Some((by_number[column(row)?] as usize, place as u32)))
                .into_vec();
            own.iter().for_each(|&(j, place)| places[j] = place);
            for row in span {
                entries.extend(
                    fetched
                        .row(row)
                        .map(|(j, value)| (places[j], value))
                        .filter(|entry| entry.0 != NONE),
                );
                entries.sort_by_key(|entry| entry.0);
                columns.extend(entries.iter().map(|entry| entry.0));
                values.extend(entries.drain(..).map(|entry| entry.1));
                offsets.append_one(columns.len());
            }
            own.iter().for_each(|&(j, _)| places[j] = NONE);
        }
        Ok(Csr::new(self.members(), offsets, columns, values).expect("columns among the members"))
    }
}

/// Where each list lies, if they stand end to end.
fn spans(lists: &[Vec<u32>]) -> Vec<Range<usize>> {
    lists
        .iter()
        .scan(0, |end, list| Some(std::mem::replace(end, *end + list.len())..*end))
        .collect()
}

/// The matrix that picks these rows of `a`.
fn picker<B: Backend, T: Scalar>(
    backend: &B,
    a: &impl Shape,
    lists: &[Vec<u32>],
) -> Result<B::Matrix<T>> {
    let picked = lists.iter().flatten().copied().into_vec();
    let (offsets, ones) = ((0..=picked.len()).into_vec(), memory::filled(T::ONE, picked.len()));
    backend.upload_rows(
        &Csr::new(a.all_rows(), offsets, picked, ones).expect("rows of the matrix").into(),
        a.rows(),
    )
}

/// The picked rows on the host, and the number that each of their columns has across all ranks.
fn fetch<B: Backend, T: Scalar>(
    backend: &B,
    pick: &B::Matrix<T>,
    a: &B::Matrix<T>,
) -> Result<(Arc<Csr<T>>, Vec<usize>)> {
    let rows = backend.multiply(pick, a)?;
    Ok((backend.whole_rows(&rows)?, column_numbers(backend, &rows)))
}
