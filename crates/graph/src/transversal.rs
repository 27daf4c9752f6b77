//! A nonzero in each row and each column, whatever its size. Rows with one choice go first (Karp and
//! Sipser, 1981). The others take columns from each other, always towards a free one: Kaya, Langguth, Manne and
//! Uçar, "Push-relabel based algorithms for the maximum transversal problem", 2013.

use std::collections::VecDeque;

use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

use crate::NONE;
use crate::graph::{Buckets, Pattern, of_rows};

/// The row of each column; none if the matrix is structurally singular. Its rows must be sorted.
pub fn transversal<T: Scalar>(a: &Csr<T>) -> Option<Vec<u32>> {
    let n = a.rows();
    if !of_rows(Pattern::of(a), |i| a.get(i, i).is_some_and(|value| value != T::ZERO))
        .contains(&false)
    {
        return Some((0..n as u32).into_vec());
    }
    let entries = (0..n as u32).flat_map(|i| nonzeros(a, i as usize).map(move |j| (j, i)));
    let (columns, mut row_of) = (Buckets::new(n, 0, entries), memory::filled(NONE, n));
    let mut free = match_singletons(a, &columns, &mut row_of);
    // A row's largest entry is mostly its pivot.
    free.retain(|&row| {
        let (column, _) = a
            .row(row as usize)
            .max_by_key(|entry| entry.1.modulus().to_bits())
            .unwrap_or((0, T::ZERO));
        let is_taken = row_of[column] != NONE
            || a.get(row as usize, column).is_none_or(|value| value == T::ZERO);
        row_of[column] = if is_taken { row_of[column] } else { row };
        is_taken
    });
    let (mut free, mut distances, mut pushes) = (VecDeque::from(free), Vec::new(), 0);
    while let Some(row) = free.pop_front() {
        if pushes % n == 0 {
            distances = distances_to_free(&columns, &row_of);
        }
        pushes += 1;
        let nearest = nonzeros(a, row as usize)
            .min_by_key(|&j| distances[j])
            .filter(|&j| (distances[j] as usize) < n)?;
        let others = nonzeros(a, row as usize).filter(|&j| j != nearest);
        distances[nearest] = others.map(|j| distances[j]).min().unwrap_or(NONE).saturating_add(1);
        free.extend(Some(std::mem::replace(&mut row_of[nearest], row)).filter(|&old| old != NONE));
    }
    Some(row_of)
}

/// For each column, how many rows must move on so that it becomes free.
fn distances_to_free(columns: &Buckets<u32>, row_of: &[u32]) -> Vec<u32> {
    let (mut distances, mut column_of) =
        (memory::filled(NONE, row_of.len()), memory::filled(NONE, row_of.len()));
    let mut queue = memory::with_capacity(row_of.len());
    for (column, &row) in row_of.iter().enumerate() {
        match column_of.get_mut(row as usize) {
            Some(own) => *own = column as u32,
            None => {
                distances[column] = 0;
                queue.push(column);
            }
        }
    }
    for next in 0..row_of.len() {
        let Some(&column) = queue.get(next) else { break };
        for held in columns.get(column).iter().map(|&row| column_of[row as usize] as usize) {
            if distances.get(held) == Some(&NONE) {
                distances[held] = distances[column] + 1;
                queue.push(held);
            }
        }
    }
    distances
}

fn nonzeros<T: Scalar>(a: &Csr<T>, row: usize) -> impl Iterator<Item = usize> + Clone {
    let columns = a.columns()[a.span(row)].iter().zip(&a.values()[a.span(row)]);
    columns.filter(|entry| *entry.1 != T::ZERO).map(|entry| *entry.0 as usize)
}

/// That is all of a permuted triangle. Returns the other rows.
fn match_singletons<T: Scalar>(a: &Csr<T>, columns: &Buckets<u32>, row_of: &mut [u32]) -> Vec<u32> {
    let rows = 0..a.rows() as u32;
    let mut choices = of_rows(Pattern::of(a), |i| nonzeros(a, i).count() as u32);
    let mut ready = rows.clone().filter(|&i| choices[i as usize] == 1).into_vec();
    while let Some(row) = ready.pop() {
        let Some(column) = nonzeros(a, row as usize).find(|&j| row_of[j] == NONE) else { continue };
        for &other in columns.get(column) {
            choices[other as usize] -= 1;
            ready.append_all((choices[other as usize] == 1).then_some(other));
        }
        (row_of[column], choices[row as usize]) = (row, NONE);
    }
    rows.filter(|&i| choices[i as usize] != NONE).into_vec()
}
