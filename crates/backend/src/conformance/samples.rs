//! Seeded test data.

use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar};

use super::reference::{Rows, to_csr};
use crate::{priority, random_unit};

pub const SIZES: [usize; 9] = [1, 15, 31, 32, 33, 257, 1023, 1024, 1025];
/// Large enough for several threads, and for the formats that small matrices do not get.
pub const LARGE: usize = 40_003;

pub fn value<T: Scalar>(index: usize, seed: u32) -> T {
    T::from_parts(random_unit(index, seed), random_unit(index, seed + 1000))
}

pub fn values<T: Scalar>(len: usize, seed: u32) -> Vec<T> {
    (0..len).map(|index| value(index, seed)).collect()
}

fn pick(row: usize, k: usize, below: usize) -> usize {
    priority(priority(row as u32) ^ k as u32) as usize % below
}

fn from_columns<T: Scalar, C: IntoIterator<Item = usize>>(
    rows: usize,
    cols: usize,
    columns: impl Fn(usize) -> C,
) -> Arc<Csr<T>> {
    let row = |i| {
        columns(i).into_iter().filter(|&j| j < cols).map(|j| (j, value(31 * i + j, 7))).collect()
    };
    to_csr(cols, &(0..rows).map(row).collect())
}

/// Rows of up to `longest` entries anywhere, some of them empty.
pub fn scattered<T: Scalar>(rows: usize, cols: usize, longest: usize) -> Arc<Csr<T>> {
    from_columns(rows, cols, |i| (0..pick(i, 0, longest + 1)).map(move |k| pick(i, k + 1, cols)))
}

/// A few diagonals with gaps in them.
pub fn banded<T: Scalar>(n: usize) -> Arc<Csr<T>> {
    from_columns(n, n, |i| {
        [-70, -1, 0, 1, 70]
            .into_iter()
            .filter(move |&d| (i as isize + d) % 41 != 0)
            .map(move |d| i.wrapping_add_signed(d))
    })
}

/// Rows of one length with irregular columns.
pub fn even<T: Scalar>(n: usize) -> Arc<Csr<T>> {
    from_columns(n, n, |i| (0..6).map(move |k| (i + 50 * k + pick(i, k, 50)) % n))
}

/// Nearly full blocks of three by three.
pub fn blocked<T: Scalar>(rows: usize, cols: usize) -> Arc<Csr<T>> {
    from_columns(rows, cols, |i| {
        let blocks = (0..pick(i / 3, 0, 7)).map(move |k| pick(i / 3, k + 1, cols / 3));
        blocks
            .flat_map(|block| 3 * block..3 * block + 3)
            .filter(move |j| !(i + j).is_multiple_of(11))
    })
}

/// Square, with full 3 by 3 blocks.
pub fn full_blocks<T: Scalar>(n: usize) -> Arc<Csr<T>> {
    from_columns(n, n, |i| {
        let blocks = (0..pick(i / 3, 0, 15)).map(move |k| pick(i / 3, k + 1, n / 3));
        blocks.flat_map(|block| 3 * block..3 * block + 3)
    })
}

/// Every three rows store the same columns, up to `longest` of them.
pub fn long_nodes<T: Scalar>(rows: usize, cols: usize, longest: usize) -> Arc<Csr<T>> {
    from_columns(rows, cols, |i| {
        (0..pick(i / 3, 0, longest + 1)).map(move |k| pick(i / 3, k + 1, cols))
    })
}

/// Rows far wider than 16 bits, whose k-th entries lie close together, except in every 100th row.
pub fn stepped<T: Scalar>(rows: usize) -> Arc<Csr<T>> {
    from_columns(rows, 300_000, |i| {
        let skipped = 2 * usize::from(i % 100 == 0);
        (skipped..4 + pick(i, 0, 2)).map(move |k| 60_000 * k + pick(i, k + 1, 60_000))
    })
}

/// Short rows, one full row and one full column.
pub fn arrow<T: Scalar>(n: usize) -> Arc<Csr<T>> {
    from_columns(
        n,
        n,
        |i| if i == n / 3 { (0..n).collect() } else { vec![i, n / 2, pick(i, 0, n)] },
    )
}

/// Square matrices of every shape of pattern.
pub fn squares<T: Scalar>() -> Vec<Arc<Csr<T>>> {
    let small = SIZES.into_iter().flat_map(|n| [scattered(n, n, 9), banded(n)]);
    small
        .chain([
            scattered(40, 40, 0),
            scattered(300, 300, 150),
            arrow(33),
            arrow(LARGE),
            banded(LARGE),
            even(LARGE),
            scattered(LARGE, LARGE, 5),
        ])
        .collect()
}

/// Diffusion on a grid with coefficients over `decades`, a drift of the given strength, and
/// closed walls unless `anchor` is positive.
pub fn diffusion<T: Scalar>(side: usize, decades: f64, drift: f64, anchor: f64) -> Arc<Csr<T>> {
    let mut rows: Rows<T> = vec![Default::default(); side * side];
    let mut add = |i: usize, j: usize, value: f64| {
        *rows[i].entry(j).or_insert(T::ZERO) += T::from_real(value)
    };
    for i in 0..side * side {
        add(i, i, if i < side { anchor } else { 0.0 });
        for j in [i + 1, i + side]
            .into_iter()
            .filter(|&j| j < side * side && (j % side != 0 || j == i + side))
        {
            let weight = 10f64.powf(decades / 2.0 * random_unit(i + j, 3));
            for (row, other, weight) in [(i, j, weight), (j, i, weight + drift)] {
                add(row, row, weight);
                add(row, other, -weight);
            }
        }
    }
    to_csr(side * side, &rows)
}
