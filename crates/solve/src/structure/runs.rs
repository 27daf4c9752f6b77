//! Finds nodes whose unknowns stand side by side, where entries that cancel are not stored.
//!
//! On a regular mesh that may be half of them, and a node's rows then store different columns. But each column of one
//! still lies within a node's length of a column of the next, which fails between two nodes.

use rayon::prelude::*;
use sparsum_backend::priority;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::rows::RowView;

const SAMPLES: usize = 16;
/// How many times wider a gap is between two nodes than within one. On bricks and tetrahedra of the first and second
/// order, the medians are 0.08 to 0.4, and zero.
const CONTRAST: f64 = 2.0;
/// A node's rows share more of their columns than this, unless its unknowns do not act on each other.
const SHARED: f64 = 0.1;
/// What beginning a node costs, as a share of the usual gap between two. From 0.6 short nodes are joined, and below
/// 0.5 whole ones are split.
const NODE_PRICE: f64 = 0.53;

/// The share of the columns of a row and the next that have none of the other's within a node of `size`. An
/// identity row tells nothing.
fn gap<T: Scalar>(a: RowView<'_, T>, row: usize, size: usize) -> Option<f64> {
    let strays = |own: &[u32], mut other: &[u32]| {
        let is_stray = |&&j: &&u32| {
            while other.first().is_some_and(|&k| k + size as u32 <= j) {
                other = &other[1..];
            }
            other.first().is_none_or(|&k| k >= j + size as u32)
        };
        own.iter().filter(is_stray).count()
    };
    let [this, next] = [row, row + 1].map(|row| a.slices(row).0);
    let count = strays(this, next) + strays(next, this);
    (this.len().min(next.len()) > 1).then(|| count as f64 / (this.len() + next.len()) as f64)
}

/// The lesser of the gaps on either side of `size` rows, and the widest among them.
fn gaps<T: Scalar>(a: RowView<'_, T>, first: usize, size: usize) -> [f64; 2] {
    let last = first + size - 1;
    let outer =
        first.checked_sub(1).into_iter().chain(Some(last).filter(|last| last + 1 < a.rows()));
    [
        outer.filter_map(|row| gap(a, row, size)).fold(1.0, f64::min),
        (first..last).filter_map(|row| gap(a, row, size)).fold(0.0, f64::max),
    ]
}

/// Whether most of some `members` lie in such nodes of `size` unknowns.
pub fn are_usual<T: Scalar>(
    a: RowView<'_, T>,
    size: usize,
    members: &dyn Fn(usize) -> bool,
) -> bool {
    let is_node = |first: usize| {
        let [outer, inner] = gaps(a, first, size);
        let [one, other] = [first, first + 1].map(|row| a.slices(row).0);
        let own = one.iter().filter(|&&j| members(j as usize));
        let shared = own.clone().filter(|j| other.binary_search(j).is_ok()).count();
        outer > CONTRAST * inner
            && shared as f64 > SHARED * own.count() as f64
            && (first..first + size).all(members)
    };
    // An edge or a face may have several functions of one component, but a vertex has one.
    let vertex = |row: usize| {
        a.row(row).map(|entry| entry.0).filter(|&j| members(j)).max_by_key(|&j| a.row(j).len())
    };
    let rows = (0..4 * SAMPLES as u32)
        .map(|k| priority(k) as usize % a.rows())
        .filter(|&row| members(row));
    let (mut tried, mut found, mut uneven) = (0, 0, 0);
    for row in rows.take(SAMPLES).filter_map(vertex) {
        if tried == SAMPLES / 4 && found == 0 {
            break;
        }
        tried += 1;
        let mut firsts =
            (row + 1).saturating_sub(size)..(row + 1).min((a.rows() + 1).saturating_sub(size));
        if let Some(first) = firsts.find(|&first| is_node(first)) {
            found += 1;
            uneven += usize::from((1..size).any(|k| a.slices(first + k).0 != a.slices(first).0));
        }
    }
    // Rows that all store the same columns tell their nodes more surely by that.
    2 * found > tried && uneven > 0
}

/// Whether a node ends among these `size` rows, and not after them.
pub fn is_shifted<T: Scalar>(a: RowView<'_, T>, first: usize, size: usize) -> bool {
    let [outer, inner] = gaps(a, first, size);
    inner > CONTRAST * CONTRAST * outer
}

/// The number of rows of each node in turn: the division that leaves the least gaps within nodes, and few nodes.
pub fn lengths<T: Scalar>(a: &Csr<T>, size: usize) -> Vec<u8> {
    let rows = (0..a.rows() - 1).into_par_iter().with_min_len(1024);
    // The root makes a narrow gap count, as between two short nodes.
    let gaps = memory::par_collect(
        rows.map(|row| gap(RowView::Whole(a), row, size).map_or(0.0, f64::sqrt)),
    );
    let widest = |k: u32| {
        gaps[priority(k) as usize % gaps.len()..].iter().take(size).copied().fold(0.0, f64::max)
    };
    let mut usual = Vec::from_iter((0..4 * SAMPLES as u32).map(widest));
    usual.sort_by(f64::total_cmp);
    let price = NODE_PRICE * usual[usual.len() / 2];
    // For the rows from each one on: the least cost, and the length of the first node then.
    let mut best = memory::filled((0.0, 0), a.rows() + 1);
    for first in (0..a.rows()).rev() {
        let cost = |len: usize| {
            price + gaps[first..first + len - 1].iter().sum::<f64>() + best[first + len].0
        };
        let choices = (1..=size.min(a.rows() - first)).rev().map(|len| (cost(len), len as u8));
        best[first] = choices.min_by(|u, v| u.0.total_cmp(&v.0)).expect("one row is a choice");
    }
    let firsts = std::iter::successors(Some(0), |&first| Some(first + best[first].1 as usize));
    firsts.take_while(|&first| first < a.rows()).map(|first| best[first].1).into_vec()
}
