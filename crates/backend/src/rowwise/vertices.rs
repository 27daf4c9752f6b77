//! The vertices of a hierarchical basis, on the host's threads.

use sparsum_matrix::{Csr, Scalar};

use super::host::for_rows;

/// How often rows are promoted to vertices. One round takes only one of two neighbours.
pub const PROMOTIONS: usize = 2;
/// The pull on a row that is promoted lies within this share of its diagonal: it is the diagonal
/// itself, unless a neighbouring vertex is missing too.
pub const PROMOTION_WINDOW: f64 = 0.3;

/// Whether a rising list has all of another's items, and more.
pub fn is_strict_subset(part: &[u32], whole: &[u32]) -> bool {
    const STEP: usize = 8;
    let mut rest = whole;
    part.len() < whole.len()
        && part.iter().all(|item| {
            // Counting in a window is one comparison of vectors, where a search would wait for each load.
            while let Some(window) = rest.first_chunk::<STEP>() {
                let below =
                    window.iter().map(|other| u32::from(other < item)).sum::<u32>() as usize;
                rest = &rest[below..];
                if below < STEP {
                    return rest[0] == *item;
                }
            }
            rest.contains(item)
        })
}

/// [`Rowwise::vertices`](super::Rowwise::vertices) for the first `rows`. The others are their neighbours, whose values
/// the two functions append.
pub fn vertices_among<T: Scalar>(
    a: &Csr<T>,
    rows: usize,
    with_flags: &dyn Fn(Vec<f32>) -> Vec<f32>,
    with_gains: &dyn Fn(Vec<f64>) -> Vec<f64>,
) -> Vec<T> {
    let columns = |row: usize| &a.columns()[a.span(row)];
    let mut flags = for_rows::<f32>(rows, &|row| {
        let covers = |&j: &u32| is_strict_subset(columns(row), columns(j as usize));
        f64::from(u8::from(!columns(row).iter().any(covers)))
    });
    for _ in 0..PROMOTIONS {
        flags = with_flags(flags);
        // What a one in the row would take from the energy of the flags.
        let gains = for_rows::<f64>(rows, &|row| {
            if flags[row] > 0.0 {
                return 0.0;
            }
            let pull = a.row(row).map(|(j, value)| -value.re() * f64::from(flags[j])).sum::<f64>();
            let diagonal = if pull == 0.0 { 0.0 } else { a.get(row, row).map_or(0.0, T::re) };
            let is_gap = (pull - diagonal).abs() < PROMOTION_WINDOW * diagonal.abs();
            if is_gap { (2.0 * pull - diagonal).abs() } else { 0.0 }
        });
        let gains = with_gains(gains);
        flags = for_rows(rows, &|row| {
            let is_best = || columns(row).iter().all(|&j| gains[j as usize] <= gains[row]);
            f64::from(u8::from(flags[row] > 0.0 || gains[row] > 0.0 && is_best()))
        });
    }
    for_rows(rows, &|row| f64::from(flags[row]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::priority;

    #[test]
    fn a_subset_is_told_from_a_list_with_one_stranger() {
        for seed in 0..400 {
            let whole = Vec::from_iter(
                (0..seed / 3).filter(|item| !priority(item + seed).is_multiple_of(3)),
            );
            let mut part = Vec::from_iter(
                whole.iter().copied().filter(|&item| priority(item).is_multiple_of(2 + seed % 17)),
            );
            assert_eq!(is_strict_subset(&part, &whole), part.len() < whole.len());
            let item = priority(seed) % (seed / 3 + 2);
            part.insert(part.partition_point(|&other| other < item), item);
            assert_eq!(
                is_strict_subset(&part, &whole),
                part.len() < whole.len() && whole.contains(&item)
            );
        }
    }
}
