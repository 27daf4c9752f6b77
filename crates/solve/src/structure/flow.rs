//! How far a sample of the couplings acts one way only, as in a strong flow. Only the first `rows`
//! rows count: the others belong to other ranks.

use sparsum_matrix::Scalar;

use crate::rows::RowView;

const SAMPLES: u32 = 300;
const ENTRIES: usize = 100;
const MOST_COUPLINGS: usize = 3000;

fn neighbours<T: Scalar>(a: RowView<'_, T>, row: usize) -> impl Iterator<Item = usize> {
    a.row(row).take(ENTRIES).map(|entry| entry.0)
}

/// `a_ij / a_ii` and `a_ji / a_jj` for rows of different nodes of `block` unknowns.
fn couplings<T: Scalar>(
    a: RowView<'_, T>,
    rows: usize,
    block: usize,
) -> impl Iterator<Item = [T; 2]> {
    let of_row = move |i: usize| {
        let diagonal = a.entry(i, i);
        let others = a.row(i).take(ENTRIES).filter(move |entry| entry.0 / block != i / block);
        others.filter_map(move |(j, value)| {
            let other = a.entry(j, j);
            (diagonal * other != T::ZERO).then(|| [value.over(diagonal), a.entry(j, i).over(other)])
        })
    };
    let samples = a.samples(SAMPLES, rows);
    a.prefetch(samples.clone().flat_map(|i| neighbours(a, i)).take(MOST_COUPLINGS));
    samples.flat_map(of_row).take(MOST_COUPLINGS)
}

/// From zero to one: how much the two directions of a coupling differ.
pub fn skew<T: Scalar>(a: RowView<'_, T>, rows: usize) -> f64 {
    let (mut difference, mut size) = (0.0, 0.0);
    for [there, back] in couplings(a, rows, 1) {
        let weight = 1.0 / (there.modulus() + back.modulus()).max(1.0);
        difference += weight * (there - back).modulus();
        size += weight * (there.modulus() + back.modulus());
    }
    difference * size.inverse_or_zero()
}

/// The share of the couplings between nodes that have no way back, as in upwinding without diffusion.
pub fn one_way_share<T: Scalar>(a: RowView<'_, T>, rows: usize, block: usize) -> f64 {
    let (mut one_way, mut all) = (0.0, 0.0);
    for [_, back] in couplings(a, rows, block).filter(|[there, _]| *there != T::ZERO) {
        (one_way, all) = (one_way + f64::from(u8::from(back == T::ZERO)), all + 1.0);
    }
    one_way * f64::inverse_or_zero(all)
}

/// The share of the entries off the diagonal that have no mirror image, wherever the pivots are.
pub fn unmirrored_share<T: Scalar>(a: RowView<'_, T>) -> f64 {
    let of_row = |i: usize| {
        let others = a.row(i).take(ENTRIES).filter(move |&(j, value)| j != i && value != T::ZERO);
        others.map(move |(j, _)| a.entry(j, i) == T::ZERO)
    };
    let rows = a.samples(SAMPLES / 4, a.rows());
    let are_alone = Vec::from_iter(rows.flat_map(of_row));
    are_alone.iter().filter(|&&is_alone| is_alone).count() as f64 / are_alone.len().max(1) as f64
}
