//! Compressed factorisations of small matrices, which have many clusters in this build.

use sparsum_matrix::{Complex64, Csr};

use crate::support::{
    Random, grid_edges, laplacian, matrix, mirrored, product, saddle_point, shifted_grid,
};
use crate::{Accuracy, Error, Factorable, Factorization, Symbolic, SymmetryHint, Target};

fn compressed<T: Factorable>(
    a: &Csr<T>,
    symmetry: SymmetryHint,
    tolerance: f64,
) -> Factorization<T> {
    let plan = Symbolic::new(a, symmetry, Target::Host).unwrap();
    assert!(plan.fronts.clusters.is_some());
    Factorization::new(a, &plan, Accuracy::Compressed(tolerance), u64::MAX).unwrap()
}

/// What some steps of refinement leave of the residual of a consistent system.
fn refined<T: Factorable>(a: &Csr<T>, factors: &Factorization<T>, steps: usize) -> f64 {
    let norm = |x: &[T]| x.iter().map(|x| x.modulus_squared()).sum::<f64>().sqrt();
    let mut random = Random(5);
    let mut residual = product(a, &Vec::from_iter((0..a.rows()).map(|_| random.scalar())));
    let (initial, mut x) = (norm(&residual), vec![T::ZERO; a.rows()]);
    for _ in 0..steps {
        factors.solve(&residual, &mut x, false);
        residual.iter_mut().zip(product(a, &x)).for_each(|(r, change)| *r -= change);
    }
    norm(&residual) / initial
}

#[track_caller]
fn assert_refines<T: Factorable>(a: &Csr<T>, symmetry: SymmetryHint, name: &str) {
    let factors = compressed(a, symmetry, 1e-6);
    let left = refined(a, &factors, 6);
    assert!(factors.name() == name && left < 1e-11, "{}: {left}", factors.name());
}

#[test]
fn every_form_refines_to_full_accuracy() {
    let grid = |shift| shifted_grid([11, 12, 13], shift);
    assert_refines(&grid(0.01), SymmetryHint::Hermitian, "Cholesky, compressed");
    assert_refines(&grid(-2.1), SymmetryHint::Hermitian, "LDLT, compressed");
    let drift = grid(-0.4).map(|i, j, value| if i < j { 0.7 * value } else { value });
    assert_refines(&drift, SymmetryHint::General, "LU, compressed");
    let turned = |a: Csr<f64>, angle: fn(f64, f64) -> f64| {
        a.map(|i, j, value| Complex64::from_polar(value, angle(i as f64, j as f64)))
    };
    let magnetic = |shift| turned(grid(shift), |i, j| (i * i - j * j).sin());
    assert_refines(&magnetic(0.01), SymmetryHint::Hermitian, "Cholesky, compressed");
    assert_refines(&magnetic(-3.0), SymmetryHint::Hermitian, "LDLT, compressed");
    assert_refines(
        &turned(grid(-2.0), |i, j| (i + j).sin()),
        SymmetryHint::General,
        "LDLT, compressed",
    );
    assert_refines(
        &turned(grid(-2.0), |i, j| (i - 2.0 * j).sin()),
        SymmetryHint::General,
        "LU, compressed",
    );
}

#[test]
fn failed_pivots_pass_from_panel_to_panel_and_to_the_parent() {
    for n in (400..500).step_by(10) {
        let entries = Random(n as u64).entries::<f64>(n, 4);
        assert_refines(
            &mirrored(n, entries.clone(), |v| v),
            SymmetryHint::Hermitian,
            "LDLT, compressed",
        );
        assert_refines(&mirrored(n, entries, |v| 0.3 - v), SymmetryHint::General, "LU, compressed");
    }
}

#[test]
fn consistent_singular_systems_are_approached() {
    let floating = matrix(1000, laplacian(grid_edges([10, 10, 10])));
    for (a, symmetry) in [
        (floating, SymmetryHint::Hermitian),
        (saddle_point([7, 8, 9], 0.0), SymmetryHint::Hermitian),
        (saddle_point([7, 8, 9], 0.7), SymmetryHint::General),
    ] {
        let left = refined(&a, &compressed(&a, symmetry, 1e-6), 1);
        assert!(left < 1e-4, "{left}");
    }
}

#[test]
fn the_error_follows_the_tolerance_and_the_size_falls() {
    let a = shifted_grid([16, 16, 16], 0.01);
    for symmetry in [SymmetryHint::Hermitian, SymmetryHint::General] {
        let outcomes = [1e-6, 1e-4, 1e-2].map(|tolerance| {
            let factors = compressed(&a, symmetry, tolerance);
            let left = refined(&a, &factors, 1);
            assert!(tolerance / 100.0 < left && left < 10.0 * tolerance, "{tolerance}: {left}");
            factors.bytes()
        });
        assert!(outcomes.is_sorted_by(|a, b| a > b), "{outcomes:?}");
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let a = shifted_grid([15, 16, 17], -0.3);
    for symmetry in [SymmetryHint::Hermitian, SymmetryHint::General] {
        let solve = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| refined(&a, &compressed(&a, symmetry, 1e-4), 2).to_bits())
        };
        assert_eq!(solve(1), solve(5));
    }
}

#[test]
fn strips_count_towards_the_memory_limit() {
    let a = shifted_grid([16, 16, 16], 0.01);
    let within = |limit| {
        Factorization::new(
            &a,
            &Symbolic::new(&a, SymmetryHint::Hermitian, Target::Host).unwrap(),
            Accuracy::Compressed(1e-4),
            limit,
        )
        .err()
    };
    let Some(Error::MemoryLimit { needed: planned, .. }) = within(0) else { panic!("it fits") };
    assert!(matches!(within(planned), Some(Error::MemoryLimit { needed, .. }) if needed > planned));
    assert_eq!(within(planned + compressed(&a, SymmetryHint::Hermitian, 1e-4).bytes()), None);
}
