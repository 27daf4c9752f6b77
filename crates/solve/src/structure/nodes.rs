//! Which rows form a node, in any numbering. The rows of a node store the same columns (Ashcraft,
//! "Compressed graphs and the minimum degree algorithm", 1995).

use rayon::prelude::*;
use sparsum_backend::{Backend, Result, Shape, priority};
use sparsum_graph::NONE;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use super::components::arrange;
use super::layout::Layout;
use super::runs;
use crate::matrices::sorted_on_host;
use crate::rows::look_at;

pub struct Nodes {
    pub size: usize,
    /// The row of each unknown of each node; [`NONE`] where a support has removed it.
    pub rows: Vec<u32>,
}

impl Nodes {
    /// The nodes of a matrix, unless it is numbered node by node already. Each rank finds them among its own rows.
    pub fn find<B: Backend, T: Scalar>(
        backend: &B,
        a: &B::Matrix<T>,
        size: usize,
    ) -> Result<Option<Self>> {
        let layout = look_at::<B, T, _>(backend, a, &|a| {
            if a.rows() > 0 { Layout::sample(a, size) } else { Layout::Interleaved }
        })?;
        let is_wanted = backend.communicator().on_any_rank(layout != Layout::Interleaved);
        Ok(match layout {
            Layout::Interleaved => is_wanted.then(|| Self::interleaved(a.rows(), size)),
            Layout::Strided => {
                let nodes = a.rows() / size;
                let rows = (0..a.rows()).map(|place| (place % size * nodes + place / size) as u32);
                Some(Self { size, rows: rows.into_vec() })
            }
            Layout::Runs => Some(Self::in_runs(&*sorted_on_host(backend, a)?, size)),
            Layout::Scattered => Some(Self::scattered(&*sorted_on_host(backend, a)?, size)),
        })
    }

    pub fn copy(&self) -> Self {
        Self { size: self.size, rows: memory::copied(&self.rows) }
    }

    pub fn interleaved(rows: usize, size: usize) -> Self {
        Self { size, rows: (0..rows as u32).into_vec() }
    }

    pub fn count(&self) -> usize {
        self.rows.len() / self.size
    }

    fn scattered<T: Scalar>(a: &Csr<T>, size: usize) -> Self {
        let first = first_twins(a);
        let mut by_twin = (0..a.rows() as u32).into_vec();
        memory::sort_by_key(&mut by_twin, |&row| first[row as usize]);
        let groups = by_twin.chunk_by(|&i, &j| first[i as usize] == first[j as usize]).into_vec();
        Self::of_groups(a, &groups, size)
    }

    fn in_runs<T: Scalar>(a: &Csr<T>, size: usize) -> Self {
        let rows = (0..a.rows() as u32).into_vec();
        let mut rest = &rows[..];
        let lengths = runs::lengths(a, size).into_iter();
        Self::of_groups(a, &lengths.filter_map(|len| rest.split_off(..len.into())).into_vec(), size)
    }

    /// Those of a matrix with sorted rows, given groups of rising rows that each belong to one node or to a few.
    pub fn of_groups<T: Scalar>(a: &Csr<T>, groups: &[&[u32]], size: usize) -> Self {
        Self { size, rows: arrange(a, groups, size) }.in_given_order(a.rows())
    }

    /// Numbers the nodes so that each component's rows rise, as a table of coordinates would have
    /// them. Where no order does that, they follow their first rows.
    fn in_given_order(self, rows: usize) -> Self {
        let Self { size, rows: table } = self;
        let node = |index: u32| &table[index as usize * size..][..size];
        let mut places = memory::filled(NONE, rows);
        for (place, &row) in table.iter().enumerate().filter(|entry| *entry.1 != NONE) {
            places[row as usize] = place as u32;
        }
        let queue = |k| places.iter().filter(move |&&place| place as usize % size == k);
        let mut queues: Vec<_> =
            (0..size).map(|k| queue(k).map(|&place| place / size as u32).peekable()).collect();
        let (mut ordered, mut is_placed) =
            (memory::with_capacity(table.len()), memory::zeroed::<bool>(table.len() / size));
        loop {
            let heads = queues.iter_mut().map(|queue| {
                while queue.next_if(|&index| is_placed[index as usize]).is_some() {}
                queue.peek().copied()
            });
            let heads: Vec<_> = heads.collect();
            let waits = |index: u32| {
                node(index)
                    .iter()
                    .zip(&heads)
                    .any(|(&row, &head)| row != NONE && head != Some(index))
            };
            let rank = |&index: &u32| (waits(index), node(index).iter().min());
            let Some(next) = heads.iter().flatten().copied().min_by_key(rank) else { break };
            is_placed[next as usize] = true;
            ordered.extend_from_slice(node(next));
        }
        Self { size, rows: ordered }
    }
}

/// For each row, the first that stores the same columns.
fn first_twins<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    let columns = |row: usize| &a.columns()[a.span(row)];
    let rows = || (0..a.rows()).into_par_iter().with_min_len(1024);
    let hash = |row| columns(row).iter().fold(0u32, |sum, &j| sum.wrapping_add(priority(j)));
    let hashes = memory::par_collect(rows().map(hash));
    memory::par_collect(rows().map(|row| {
        let earlier = columns(row).iter().map(|&j| j as usize).take_while(|&j| j < row);
        let mut twins = earlier.filter(|&j| hashes[j] == hashes[row] && columns(j) == columns(row));
        twins.next().unwrap_or(row) as u32
    }))
}
