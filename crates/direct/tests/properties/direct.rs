use sparsum_direct::{Accuracy, Error, Factorable, Factorization, Symbolic, SymmetryHint, Target};
use sparsum_matrix::{Complex64, Csr, Lanes, Scalar};

use crate::support::{
    Entries, Random, grid_edges, laplacian, matrix, mirrored, product, saddle_point, shifted_grid,
};

fn factorize<T: Factorable>(a: &Csr<T>, symmetry: SymmetryHint) -> Factorization<T> {
    Factorization::new(
        a,
        &Symbolic::new(a, symmetry, Target::Host).unwrap(),
        Accuracy::Double,
        u64::MAX,
    )
    .unwrap()
}

/// Checks that one substitution meets every row of a consistent system, and returns the solution.
#[track_caller]
fn assert_solves<T: Factorable>(a: &Csr<T>, factors: &Factorization<T>) -> Vec<T> {
    let mut random = Random(7);
    let b = product(a, &Vec::from_iter((0..a.rows()).map(|_| random.scalar())));
    let mut x = vec![T::from_real(f64::NAN); a.rows()];
    factors.solve(&b, &mut x, false);
    for (i, (&wanted, got)) in b.iter().zip(product(a, &x)).enumerate() {
        let size: f64 = a.row(i).map(|(_, value)| value.modulus()).sum();
        assert!((wanted - got).modulus() <= 1e-9 * size, "row {i}: {got:?}, not {wanted:?}");
    }
    x
}

#[test]
fn definite_matrices_get_cholesky_whatever_their_scaling() {
    for shape in [[1, 1, 1], [5000, 1, 1], [70, 60, 1], [14, 15, 16]] {
        let unit = |i: usize| 10f64.powi(i as i32 % 3 - 1);
        for size in [1e-150, 1.0, 1e150] {
            let a = shifted_grid(shape, 0.01).map(|i, j, value| size * unit(i) * unit(j) * value);
            let factors = factorize(&a, SymmetryHint::Hermitian);
            assert_eq!((&*factors.name(), factors.tally().perturbed), ("Cholesky", 0));
            assert_solves(&a, &factors);
        }
    }
}

#[test]
fn an_indefinite_matrix_with_a_positive_diagonal_gets_ldlt() {
    let a = shifted_grid([13, 14, 15], -2.1);
    let factors = factorize(&a, SymmetryHint::Hermitian);
    assert_eq!(&*factors.name(), "LDLT");
    assert_solves(&a, &factors);
}

#[test]
fn symmetric_forms_need_no_diagonal() {
    fn check<T: Factorable>(n: usize, mirror: fn(T) -> T, symmetry: SymmetryHint) {
        let a = mirrored(n, Random(n as u64).entries(n, 3), mirror);
        let factors = factorize(&a, symmetry);
        assert_eq!(&*factors.name(), "LDLT", "{n} rows");
        assert_solves(&a, &factors);
    }
    for n in (4..60).chain([300, 1500]) {
        check::<f64>(n, |value| value, SymmetryHint::Hermitian);
        check::<Complex64>(n, Scalar::conj, SymmetryHint::Hermitian);
        check::<Complex64>(n, |value| value, SymmetryHint::General);
    }
}

/// `[εI A; A -εI]`, as in a problem that is coupled to its adjoint.
#[test]
fn a_mesh_without_a_diagonal_is_not_taken_for_singular() {
    let grid = shifted_grid([40, 41, 1], 2.0);
    let n = grid.rows();
    for place in [|i, half, _| 2 * i + half, |i, half, n| i + half * n] {
        let place: fn(usize, usize, usize) -> usize = place;
        for epsilon in [0.0, 1e-17, 1e-9] {
            let pairs = (0..n).flat_map(|i| grid.row(i).map(move |(j, value)| (i, j, value)));
            let upper = pairs.map(|(i, j, value)| (place(i, 0, n), place(j, 1, n), value));
            let both = upper.flat_map(|(i, j, value)| [(i, j, value), (j, i, value)]);
            let diagonal =
                (0..n).flat_map(|i| [(place(i, 0, n), epsilon), (place(i, 1, n), -epsilon)]);
            let a = matrix(2 * n, both.chain(diagonal.map(|(i, value)| (i, i, value))));
            let factors = factorize(&a, SymmetryHint::Hermitian);
            assert_eq!((&*factors.name(), factors.tally().perturbed), ("LDLT", 0));
            assert_solves(&a, &factors);
        }
    }
}

#[test]
fn lu_solves_random_matrices_with_rows_in_mixed_units() {
    fn check<T: Factorable>(n: usize) {
        let a = matrix::<T>(n, Random(n as u64).entries(n, 5));
        let a = a.map(|i, _, value| value.scaled(10f64.powi(i as i32 % 19 - 9)));
        let factors = factorize(&a, SymmetryHint::General);
        assert_eq!(&*factors.name(), "LU");
        assert_solves(&a, &factors);
    }
    for n in (2..60).chain([300, 2000]) {
        check::<f64>(n);
        check::<Complex64>(n);
    }
}

#[test]
fn columns_in_mixed_units_delay_no_pivots() {
    let a = shifted_grid([16, 16, 16], 0.1);
    let a = a.map(|_, j, value| value * 10f64.powi((j * j % 11) as i32 - 5));
    let plan = Symbolic::new(&a, SymmetryHint::General, Target::Host).unwrap();
    let planned = plan.cost().bytes;
    assert_solves(&a, &Factorization::new(&a, &plan, Accuracy::Double, planned).unwrap());
}

#[test]
fn lu_delays_pivots_when_the_pattern_is_symmetric() {
    for n in (4..60).chain([300, 1500]) {
        let a = mirrored::<f64>(n, Random(n as u64).entries(n, 4), |value| 0.3 - value);
        assert_solves(&a, &factorize(&a, SymmetryHint::General));
    }
}

#[test]
fn enclosed_flow_gets_a_modest_pressure() {
    for (skew, symmetry, name) in
        [(0.0, SymmetryHint::Hermitian, "LDLT"), (0.7, SymmetryHint::General, "LU")]
    {
        let a = saddle_point([6, 7, 8], skew);
        let factors = factorize(&a, symmetry);
        assert_eq!(&*factors.name(), name);
        assert!(assert_solves(&a, &factors).iter().all(|x| x.abs() < 10.0));
    }
}

#[test]
fn each_floating_part_has_one_null_pivot() {
    // Ten separate 8 x 8 squares, and a point with an empty row.
    let edges = grid_edges([8, 8, 10]).filter(|(i, j)| j - i < 64);
    let a = matrix(641, laplacian(edges));
    for symmetry in [SymmetryHint::Hermitian, SymmetryHint::General] {
        let factors = factorize(&a, symmetry);
        assert_eq!(factors.tally().perturbed, 11);
        assert!(assert_solves(&a, &factors).iter().all(|x| x.abs() < 10.0));
    }
}

#[test]
fn a_large_null_space_is_harmless() {
    let edges: Vec<_> = grid_edges([9, 9, 9]).collect();
    let mut random = Random(1);
    // The edge Laplacian: every loop of edges is a null vector.
    let mut meeting = vec![Vec::new(); 729];
    for (e, &(i, j)) in edges.iter().enumerate() {
        meeting[i].push((e, 1.0));
        meeting[j].push((e, -1.0));
    }
    let mut entries = Vec::new();
    for star in &meeting {
        let weight = 2.0 + random.scalar::<f64>();
        entries.extend(
            star.iter().flat_map(|&(e, s)| star.iter().map(move |&(f, t)| (e, f, weight * s * t))),
        );
    }
    let a = matrix(edges.len(), entries);
    for symmetry in [SymmetryHint::Hermitian, SymmetryHint::General] {
        let factors = factorize(&a, symmetry);
        assert!(factors.tally().perturbed > edges.len() / 3);
        assert_solves(&a, &factors);
    }
}

#[test]
fn a_wrong_hint_ends_in_lu() {
    let a = Random(3).dominant::<f64>(200);
    let factors = factorize(&a, SymmetryHint::Hermitian);
    assert_eq!(&*factors.name(), "LU");
    assert_solves(&a, &factors);
}

#[test]
fn a_negligible_entry_needs_no_mirror_image() {
    let extra = (0..100).flat_map(|i| [(i, i, 1.0), (i, (i * 37 + 5) % 100, 1e-17)]);
    let a = matrix(100, laplacian(grid_edges([10, 10, 1])).into_iter().chain(extra));
    let factors = factorize(&a, SymmetryHint::Hermitian);
    assert_eq!(&*factors.name(), "Cholesky");
    assert_solves(&a, &factors);
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    for symmetry in [SymmetryHint::Hermitian, SymmetryHint::General] {
        let a = shifted_grid([30, 30, 30], -0.3);
        let solve = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| assert_solves(&a, &factorize(&a, symmetry)))
        };
        assert!(solve(1) == solve(5));
    }
}

#[test]
fn the_memory_limit_covers_the_plan_and_delayed_pivots() {
    let plan = |a: &Csr<f64>| Symbolic::new(a, SymmetryHint::Hermitian, Target::Host).unwrap();
    let a = shifted_grid([10, 10, 10], 1.0);
    let needed = plan(&a).cost().bytes;
    assert!(Factorization::new(&a, &plan(&a), Accuracy::Double, needed).is_ok());
    let refusal = Factorization::new(&a, &plan(&a), Accuracy::Double, needed - 1).err();
    assert_eq!(refusal, Some(Error::MemoryLimit { needed, limit: needed - 1 }));

    let a = mirrored(1500, Random(1).entries(1500, 3), |value| value);
    let refusal = Factorization::new(&a, &plan(&a), Accuracy::Double, plan(&a).cost().bytes).err();
    assert!(matches!(refusal, Some(Error::MemoryLimit { .. })), "{refusal:?}");
}

#[test]
fn single_precision_fits_where_double_does_not_and_refines_to_the_same() {
    fn check<T: Factorable>(a: Csr<T>, symmetry: SymmetryHint, name: &str) {
        let plan = Symbolic::new(&a, symmetry, Target::Host).unwrap();
        let limit = plan.cost().bytes * 3 / 4;
        let factors = Factorization::new(&a, &plan, Accuracy::Refinable, limit).unwrap();
        assert_eq!(&*factors.name(), name);
        let mut random = Random(2);
        let mut error = Vec::from_iter((0..a.rows()).map(|_| random.scalar::<T>()));
        let mut step = error.clone();
        for _ in 0..6 {
            factors.solve(&product(&a, &error), &mut step, false);
            error.iter_mut().zip(&step).for_each(|(error, &step)| *error -= step);
        }
        assert!(error.iter().all(|error| error.modulus() < 1e-12), "{name}");
    }
    let grid = |shift| shifted_grid([13, 14, 15], shift);
    check(grid(0.1).map(|_, _, value| 1e200 * value), SymmetryHint::Hermitian, "Cholesky, single");
    check(grid(-0.4), SymmetryHint::Hermitian, "LDLT, single");
    check(grid(-0.4), SymmetryHint::General, "LU, single");
    let damped = grid(-0.4).map(|i, j, value| Complex64::new(value, 0.01 * f64::from(i == j)));
    check(damped, SymmetryHint::General, "LDLT, single");
}

#[test]
fn costly_factors_are_single_unless_that_loses_the_solution() {
    // Random links make one large dense front.
    let mut random = Random(4);
    let n = 6000;
    let links: Vec<_> = (0..16 * n).map(|k| (k % n, random.below(n))).collect();
    let name = |a: Csr<f64>| {
        let plan = Symbolic::new(&a, SymmetryHint::Hermitian, Target::Host).unwrap();
        assert!(plan.cost().suits_single_precision());
        Factorization::new(&a, &plan, Accuracy::Refinable, u64::MAX).unwrap().name()
    };
    let floating = || laplacian(links.iter().copied());
    assert!(name(matrix(n, floating())).ends_with("single"));
    // Each pair of unknowns differs by less than single precision can tell.
    let twins = (0..100).flat_map(|k| {
        let (i, j, gap) = (n + 2 * k, n + 2 * k + 1, 1e-11 * (1 + k * k) as f64);
        [(i, i, 1.0), (i, j, 1.0), (j, i, 1.0), (j, j, 1.0 + gap)]
    });
    let a = matrix(n + 200, floating().into_iter().chain(twins).chain([(0, 0, 1.0)]));
    let plan = Symbolic::new(&a, SymmetryHint::Hermitian, Target::Host).unwrap();
    let limit = plan.cost().bytes - 1;
    let refusal = Factorization::new(&a, &plan, Accuracy::Refinable, limit).err();
    assert!(matches!(refusal, Some(Error::MemoryLimit { .. })), "{refusal:?}");
    assert_eq!(name(a), "Cholesky");
}

#[test]
fn only_the_separators_of_a_large_mesh_suit_compression() {
    let suits = |a: &Csr<f64>| {
        Symbolic::new(a, SymmetryHint::Hermitian, Target::Host).unwrap().suits_compression()
    };
    assert!(suits(&shifted_grid([44, 44, 44], 0.1)) && !suits(&shifted_grid([200, 200, 1], 0.1)));
    let mut random = Random(4);
    assert!(!suits(&matrix(6000, laplacian((0..96_000).map(|k| (k % 6000, random.below(6000)))))));
}

#[test]
fn bad_input_is_named() {
    let refusal = |a: Csr<f64>| Symbolic::new(&a, SymmetryHint::General, Target::Host).err();
    assert_eq!(
        refusal(Csr::from_rows(2, [[(0, 1.0)]]).unwrap()),
        Some(Error::Graph(sparsum_graph::Error::NotSquare))
    );
    assert_eq!(
        refusal(Csr::from_rows(1, [[(0, 1.0); 2]]).unwrap()),
        Some(Error::Graph(sparsum_graph::Error::NotCanonical))
    );
    assert_eq!(
        refusal(matrix(3, [(0, 0, 1.0), (2, 1, f64::NAN)])),
        Some(Error::Graph(sparsum_graph::Error::NotFinite { row: 2 }))
    );

    let plan =
        Symbolic::new(&shifted_grid([4, 6, 1], 1.0), SymmetryHint::General, Target::Host).unwrap();
    let refusal =
        Factorization::new(&shifted_grid([6, 4, 1], 1.0), &plan, Accuracy::Double, u64::MAX).err();
    assert_eq!(refusal, Some(Error::OtherPattern));
}

#[test]
fn matrices_without_entries_are_factorised() {
    for (n, symmetry) in
        [(0, SymmetryHint::General), (3, SymmetryHint::General), (3, SymmetryHint::Hermitian)]
    {
        let a = matrix::<f64>(n, []);
        let factors = factorize(&a, symmetry);
        assert_eq!(factors.tally().perturbed, n);
        assert_eq!(assert_solves(&a, &factors), vec![0.0; n]);
    }
}

#[test]
fn exact_cancellation_and_rank_deficiency_leave_consistent_systems_solvable() {
    for seed in 0..3000 {
        let mut random = Random(seed);
        let n = 1 + random.below(70);
        let mut sign = || (random.below(n), random.below(n), random.below(3) as f64 - 1.0);
        let entries: Entries<f64> = (0..n * (1 + seed as usize % 4)).map(|_| sign()).collect();
        let a = matrix(n, entries.clone());
        assert_solves(&a, &factorize(&a, SymmetryHint::General));
        let a = matrix(n, entries.into_iter().flat_map(|(i, j, v)| [(i, j, v), (j, i, v)]));
        assert_solves(&a, &factorize(&a, SymmetryHint::Hermitian));
    }
}

#[test]
fn values_at_the_ends_of_the_range_give_factors_or_an_overflow() {
    for seed in 0..1000 {
        let mut random = Random(seed);
        let n = 1 + random.below(30);
        let a = matrix::<Complex64>(n, random.entries(n, 3));
        let sizes = [1e-320, 1e-300, 1.0, 1e300, 1e307];
        let a = a.map(|i, j, value| value * sizes[(i * j + seed as usize) % sizes.len()]);
        for symmetry in [SymmetryHint::General, SymmetryHint::Hermitian] {
            let refusal = Factorization::new(
                &a,
                &Symbolic::new(&a, symmetry, Target::Host).unwrap(),
                Accuracy::Double,
                u64::MAX,
            )
            .err();
            assert!(matches!(refusal, None | Some(Error::Overflow)), "{refusal:?}");
        }
    }
}

#[test]
fn new_values_keep_the_fronts_unless_they_lose_the_symmetry() {
    let a = shifted_grid([9, 10, 11], 0.5);
    let plan = Symbolic::new(&a, SymmetryHint::Hermitian, Target::Host).unwrap();
    let unit = |i: usize| 10f64.powi(i as i32 % 9);
    let scaled = a.map(|i, j, value| value * unit(i) * unit(j));
    let renewed = plan.rescaled(&scaled).unwrap();
    assert!(std::ptr::eq(renewed.fronts(), plan.fronts()));
    let factors =
        Factorization::new(&scaled, &renewed, Accuracy::Double, plan.cost().bytes).unwrap();
    assert_eq!(factors.name(), "Cholesky");
    assert_solves(&scaled, &factors);
    let drifting = a.map(|i, j, value| if (i, j) == (5, 6) { 0.9 * value } else { value });
    assert_eq!(plan.rescaled(&drifting).err(), Some(Error::OtherPattern));
}

/// The fronts are large enough for threads to share them.
#[test]
fn blocks_and_transposes_agree_with_single_substitutions() {
    let grid = shifted_grid([30, 30, 30], -0.3);
    let drifting = grid.map(|i, j, value| if i < j { 0.95 * value } else { value });
    let transposed = grid.map(|i, j, value| if i > j { 0.95 * value } else { value });
    for (a, transpose) in [(&grid, &grid), (&drifting, &transposed)] {
        let (factors, mut random) = (factorize(a, SymmetryHint::Hermitian), Random(3));
        let expected = Vec::from_iter((0..a.rows()).map(|_| random.scalar::<f64>()));
        for (matrix, is_transposed) in [(a, false), (transpose, true)] {
            let b = product(matrix, &expected);
            let block = Vec::from_iter(
                b.iter().map(|&b| Lanes(std::array::from_fn(|lane| b * lane as f64))),
            );
            let (mut x, mut solved) = (b.clone(), block.clone());
            factors.solve(&b, &mut x, is_transposed);
            factors.solve_block(&block, &mut solved, is_transposed);
            for ((x, row), expected) in x.iter().zip(&solved).zip(&expected) {
                assert!((x - expected).abs() < 1e-7 && (row.0[13] - 13.0 * expected).abs() < 1e-6);
            }
        }
    }
}

#[test]
fn fluxes_fill_the_diagonals_of_their_pressures_without_delays() {
    let a = saddle_point([12, 13, 14], 0.0);
    // Without its neighbours along the numbering, each flux is a mass of its own.
    let points = 12 * 13 * 14;
    let entries = (0..a.rows()).flat_map(|i| a.row(i).map(move |(j, value)| (i, j, value)));
    let a = matrix(
        a.rows(),
        entries.filter(|&(i, j, _)| i == j || i.min(j) < points).chain([(0, 0, -1.0)]),
    );
    let plan = Symbolic::new(&a, SymmetryHint::Hermitian, Target::Device).unwrap();
    let factors = Factorization::new(&a, &plan, Accuracy::Double, plan.cost().bytes).unwrap();
    assert_eq!(factors.tally().negative, points);
    assert_solves(&a, &factors);
}
