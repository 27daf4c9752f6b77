use sparsum_graph::{Error, match_diagonal, match_most};
use sparsum_matrix::{Complex64, Csr, Scalar};

use crate::support::{Random, matrix, shifted_grid};

/// By duality, such a scaling also proves that no other order has a larger product.
#[test]
fn the_scaled_matrix_has_a_unit_diagonal_and_nothing_larger() {
    fn check<T: Scalar>(n: usize, decades: usize) {
        let mut random = Random(n as u64);
        let mut entries = random.entries::<T>(n, 4);
        entries.iter_mut().for_each(|e| e.2 = e.2.scaled(10f64.powi(random.below(decades) as i32)));
        let a = matrix(n, entries);
        let matching = match_diagonal(&a).unwrap();
        let mut rows = matching.row_order.clone();
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..n as u32));
        let scaled = matching.apply(&a);
        for i in 0..n {
            assert!(scaled.row(i).all(|(_, v)| v.modulus() < 1.0 + 1e-10));
            assert!(scaled.row(i).any(|(j, v)| j == i && v.modulus() > 1.0 - 1e-10));
        }
    }
    for n in (0..80).chain([2000]) {
        check::<f64>(n, 1);
        check::<f64>(n, 12);
        check::<Complex64>(n, 3);
    }
}

#[test]
fn a_dominant_diagonal_stays_even_in_a_tie() {
    let matching = match_diagonal(&shifted_grid([50, 1, 1], 0.0)).unwrap();
    assert!(matching.row_order.into_iter().eq(0..50));
}

#[test]
fn structural_singularity_names_a_guilty_row() {
    let crowded = [(0, 0, 1.0), (0, 2, 1.0), (1, 1, 2.0), (2, 1, 1.0), (2, 2, 0.0)];
    let refusal = match_diagonal(&matrix(3, crowded));
    assert!(matches!(refusal, Err(Error::StructurallySingular { row: 1 | 2 })));
    let empty = match_diagonal(&matrix(2, [(0, 0, 1.0), (0, 1, 1.0)]));
    assert_eq!(empty, Err(Error::StructurallySingular { row: 1 }));
}

/// Whether a path from `row` frees a column for it.
fn augments(a: &Csr<f64>, row: usize, seen: &mut [bool], row_of: &mut [Option<usize>]) -> bool {
    a.row(row).any(|(j, _)| {
        let is_free = !std::mem::replace(&mut seen[j], true)
            && row_of[j].is_none_or(|other| augments(a, other, seen, row_of));
        row_of[j] = if is_free { Some(row) } else { row_of[j] };
        is_free
    })
}

#[test]
fn a_singular_pattern_gets_as_many_matches_as_it_has() {
    for n in 1..120 {
        let mut random = Random(n as u64);
        let entry = |_| (random.below(n), random.below(n), 1.0 + random.below(9) as f64);
        let a = matrix(n, Vec::from_iter((0..2 * n).map(entry)));
        let mut row_of = vec![None; n];
        let rank =
            (0..n).filter(|&row| augments(&a, row, &mut vec![false; n], &mut row_of)).count();
        let (matching, unmatched) = match_most(&a).unwrap();
        let moved = matching.apply(&a);
        assert_eq!((0..n).filter(|&i| moved.get(i, i).is_some()).count(), rank);
        assert_eq!((unmatched.len(), moved.entries()), (n - rank, a.entries()));
        assert!(moved.values().iter().all(|value| value.abs() < 1.0 + 1e-10));
    }
}
