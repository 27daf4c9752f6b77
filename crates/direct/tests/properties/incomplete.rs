use sparsum_direct::{Error, Factorable, Fill, Incomplete, block_ilu, ilu0, ilut};
use sparsum_matrix::{Complex64, Csr, Scalar};

use crate::support::{Random, matrix, shifted_grid};

/// Row `i` of `L U - A`.
fn defect<T: Scalar>(a: &Csr<T>, factors: &Incomplete<T>, i: usize) -> Vec<T> {
    let mut row = vec![T::ZERO; a.rows()];
    for (k, l) in factors.lower.row(i).chain([(i, T::ONE)]) {
        row[k] += l / factors.inverse_diagonal[k];
        factors.upper.row(k).for_each(|(j, u)| row[j] += l * u);
    }
    a.row(i).for_each(|(j, value)| row[j] -= value);
    row
}

#[test]
fn ilu0_has_the_pattern_of_a_and_equals_it_there() {
    fn check<T: Factorable>(n: usize) {
        let a = Random(n as u64).dominant::<T>(n);
        let factors = ilu0(&a).unwrap();
        for i in 0..n {
            let entries = factors.lower.row(i).chain([(i, T::ONE)]).chain(factors.upper.row(i));
            assert!(entries.map(|e| e.0).eq(a.row(i).map(|e| e.0)));
            let defect = defect(&a, &factors, i);
            assert!(a.row(i).all(|(j, _)| defect[j].modulus() < 1e-13));
        }
    }
    for n in 1..60 {
        check::<f64>(n);
        check::<Complex64>(n);
    }
}

#[test]
fn ilu0_names_a_missing_or_cancelled_pivot() {
    let ones = [(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0)];
    assert_eq!(ilu0(&matrix(2, ones)), Err(Error::ZeroPivot { row: 1 }));
    assert_eq!(ilu0(&matrix(2, ones[1..].to_vec())), Err(Error::ZeroPivot { row: 0 }));
}

#[test]
fn ilut_without_limits_is_exact() {
    fn check<T: Factorable>(n: usize) {
        let a = Random(n as u64).dominant::<T>(n);
        let factors = ilut(&a, f64::INFINITY, 0.0).unwrap();
        assert!((0..n).flat_map(|i| defect(&a, &factors, i)).all(|d| d.modulus() < 1e-13));
    }
    for n in 1..60 {
        check::<f64>(n);
        check::<Complex64>(n);
    }
}

#[test]
fn ilut_keeps_to_its_fill_and_its_threshold() {
    let a = shifted_grid([7, 8, 9], 0.1);
    let (tight, dropped) = (ilut(&a, 2.0, 0.0).unwrap(), ilut(&a, 1e3, 0.01).unwrap());
    assert!(tight.lower.is_canonical() && tight.upper.is_canonical());
    assert!(tight.lower.entries() + tight.upper.entries() > a.entries());
    for i in 0..a.rows() {
        assert!(tight.lower.row(i).len() <= 2 * a.row(i).filter(|e| e.0 < i).count().max(1));
        assert!(tight.upper.row(i).len() <= 2 * a.row(i).filter(|e| e.0 > i).count().max(1));
        let tolerance = 0.01 * a.row(i).map(|e| e.1.abs()).sum::<f64>() / a.row(i).len() as f64;
        assert!(dropped.upper.row(i).all(|(_, u)| u.abs() > tolerance));
        assert!(defect(&a, &dropped, i).iter().all(|d| d.abs() <= 1.001 * tolerance));
    }
}

#[test]
fn ilut_drops_the_same_entries_at_any_scale() {
    let a = Random(5).dominant::<f64>(100);
    let (plain, huge) = (ilut(&a, 2.0, 0.01), ilut(&a.map(|_, _, v| v * 2f64.powi(90)), 2.0, 0.01));
    assert_eq!(plain.unwrap().lower, huge.unwrap().lower);
}

#[test]
fn ilut_replaces_zero_pivots() {
    let factors = ilut(&matrix(3, [(0, 1, 1.0), (1, 0, 1.0)]), 2.0, 0.01).unwrap();
    assert!(factors.inverse_diagonal.iter().all(|d: &f64| d.is_normal()));
}

#[test]
fn a_singular_tile_is_named_by_ilu0_and_lifted_by_ilut() {
    let ones = [(2, 2), (2, 3), (3, 2), (3, 3), (0, 1), (1, 0)].map(|(i, j)| (i, j, 1.0));
    let a = matrix(4, ones);
    assert_eq!(block_ilu(&a, 2, Fill::Level(0)), Err(Error::ZeroPivot { row: 2 }));
    let factors = block_ilu(&a, 2, Fill::Threshold { fill: 2.0, tau: 0.01 }).unwrap();
    assert!(factors.inverse_pivots.row(0).eq([(1, 1.0)]));
    assert!(factors.inverse_pivots.row(2).all(|(_, value)| (10.0..100.0).contains(&value.abs())));
}
