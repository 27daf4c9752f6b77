//! The property that defines each smoother, written out as a matrix.

use std::cmp::Ordering;

use sparsum_backend::conformance::reference::{
    Rows, entry, identity, multiply, to_csr, to_rows, transpose,
};
use sparsum_backend::conformance::samples::value;
use sparsum_backend::{Backend, Result};

use super::harness::{Rig, assert_equal_where, drifting, tabulate};
use crate::Solvable;

const SIDE: usize = 6;
const N: usize = SIDE * SIDE;

fn smoother<'a, B: Backend, T: Solvable>(
    backend: &'a B,
    a: &Rows<T>,
    kind: &str,
) -> Result<Rig<'a, B, T>> {
    let settings = format!("precond.class=relaxation precond.type={kind}");
    Rig::new(backend, &to_csr(a.len(), a), &settings)
}

/// No change within its pattern brings a sparse approximate inverse closer.
pub fn approximate_inverses<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let csr = drifting::<T>(SIDE);
    let (a, adjoint) = (to_rows(&csr), transpose(&csr, true));
    for (kind, pattern) in [("spai0", &identity(N)), ("spai1", &a)] {
        let (m, is_free) =
            (smoother(backend, &a, kind)?.matrix()?, |i: usize, j| pattern[i].contains_key(&j));
        assert_equal_where(kind, [&m, &vec![Default::default(); N]], |i, j| !is_free(i, j));
        assert_equal_where(kind, [&multiply(&multiply(&m, &a), &adjoint), &adjoint], is_free);
    }
    Ok(())
}

/// Jacobi and Gauss-Seidel invert their parts of the matrix, and Chebyshev leaves its polynomial.
pub fn splittings<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let a = to_rows(&drifting::<T>(SIDE));
    let part = |keep: fn(usize, usize) -> bool, value: &dyn Fn(T) -> T| {
        tabulate(N, |i, j| if keep(i, j) { value(entry(&a, i, j)) } else { T::ZERO })
    };
    let inverse = part(|i, j| i == j, &T::inverse_or_zero);
    let jacobi = smoother(backend, &a, "damped_jacobi precond.damping=0.5")?.inverse()?;
    assert_equal_where("jacobi", [&jacobi, &part(|i, j| i == j, &|d| d + d)], |_, _| true);
    let (lower, upper) = (part(|i, j| i >= j, &|v| v), part(|i, j| i <= j, &|v| v));
    let both_ways = multiply(&multiply(&lower, &inverse), &upper);
    let found = smoother(backend, &a, "gauss_seidel")?.inverse()?;
    assert_equal_where("gauss_seidel", [&found, &both_ways], |_, _| true);

    for (scale, matrix) in [(false, a.clone()), (true, multiply(&inverse, &a))] {
        let sums = matrix.iter().map(|row| row.values().map(|value| value.modulus()).sum());
        let largest = sums.fold(0.0, f64::max);
        let (centre, radius) = (0.7 * largest, 0.5 * largest);
        let unit = |i, j| T::from_real(f64::from(u8::from(i == j)));
        let t = tabulate(N, |i, j| {
            (unit(i, j).scaled(centre) - entry(&matrix, i, j)).scaled(1.0 / radius)
        });
        // The error is T₃(t) / T₃(1.4), and T₃(t) = 4 t³ - 3 t.
        let (cube, height) = (multiply(&multiply(&t, &t), &t), 4.0 * 1.4f64.powi(3) - 4.2);
        let error = |i, j| {
            (entry(&cube, i, j).scaled(4.0) - entry(&t, i, j).scaled(3.0)).scaled(1.0 / height)
        };
        let kind = format!(
            "chebyshev precond.degree=3 precond.lower=0.2 precond.higher=1.2 precond.scale={scale}"
        );
        let product = multiply(&smoother(backend, &a, &kind)?.matrix()?, &a);
        assert_equal_where(
            &kind,
            [&product, &tabulate(N, |i, j| unit(i, j) - error(i, j))],
            |_, _| true,
        );
    }
    Ok(())
}

/// The product of incomplete factors equals the matrix on their pattern, and not just beyond it.
pub fn factorizations<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let a = to_rows(&drifting::<T>(SIDE));
    let mut levels: Vec<Vec<usize>> = a
        .iter()
        .map(|row| (0..N).map(|j| if row.contains_key(&j) { 0 } else { 999 }).collect())
        .collect();
    for (k, i, j) in
        (0..N).flat_map(|k| (k + 1..N).flat_map(move |i| (k + 1..N).map(move |j| (k, i, j))))
    {
        levels[i][j] = levels[i][j].min(levels[i][k] + levels[k][j] + 1);
    }
    let by_level = |i: usize, j: usize| levels[i][j];
    let by_power = |i: usize, j: usize| {
        ((i / SIDE).abs_diff(j / SIDE) + (i % SIDE).abs_diff(j % SIDE)).saturating_sub(1)
    };
    let cases: [(_, &dyn Fn(usize, usize) -> usize, _); 7] = [
        ("ilu0", &by_level, 0),
        ("ilu0 precond.solve.iters=11 precond.solve.damping=1", &by_level, 0),
        ("ilu0_chow_patel precond.sweeps=60", &by_level, 0),
        ("iluk", &by_level, 1),
        ("iluk precond.k=3", &by_level, 3),
        ("ilup", &by_power, 1),
        ("ilup precond.k=2", &by_power, 2),
    ];
    for (kind, level, most) in cases {
        let product = smoother(backend, &a, kind)?.inverse()?;
        assert_equal_where(kind, [&product, &a], |i, j| level(i, j) <= most);
        let mut beyond =
            (0..N * N).map(|at| (at / N, at % N)).filter(|&(i, j)| level(i, j) == most + 1);
        assert!(beyond.any(|(i, j)| entry(&product, i, j).modulus() > 1e-6), "{kind}");
    }
    // With triangles in its graph, the diagonal ILU is no ILU(0). It keeps the diagonal, and so is defined.
    let wide = multiply(&a, &a);
    let mut pivots = Vec::<T>::new();
    for i in 0..N {
        let term = |j: usize| (entry(&wide, i, j) * entry(&wide, j, i)).over(pivots[j]);
        pivots.push((0..i).fold(entry(&wide, i, i), |rest, j| rest - term(j)));
    }
    let lower = tabulate(N, |i, j| match i.cmp(&j) {
        Ordering::Less => T::ZERO,
        Ordering::Equal => T::ONE,
        Ordering::Greater => entry(&wide, i, j).over(pivots[j]),
    });
    let upper = tabulate(N, |i, j| {
        if i < j {
            entry(&wide, i, j)
        } else if i == j {
            pivots[i]
        } else {
            T::ZERO
        }
    });
    for kind in ["dilu", "dilu precond.solve.iters=40 precond.solve.damping=1"] {
        let product = smoother(backend, &wide, kind)?.inverse()?;
        assert_equal_where(kind, [&product, &multiply(&lower, &upper)], |_, _| true);
        assert_equal_where(kind, [&product, &wide], |i, j| i == j);
    }
    let complete = smoother(backend, &a, "ilut precond.tau=0 precond.p=100")?.inverse()?;
    assert_equal_where("ilut", [&complete, &a], |_, _| true);
    Ok(())
}

/// With a block size, each smoother has its defining property block by block, on a matrix whose blocks
/// are not full and whose diagonal is zero.
pub fn blockwise<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    const WIDTH: usize = 4;
    let nodes = to_rows(&drifting::<T>(WIDTH));
    for size in [2, 3, 5] {
        let n = size * nodes.len();
        let mut a = tabulate(n, |i, j| {
            let (is_own, coupling) = (i / size == j / size, entry(&nodes, i / size, j / size));
            match (j % size + size - i % size) % size {
                1 => coupling,
                0 if is_own => T::ZERO,
                _ if (i + j) % 3 == 0 => T::ZERO,
                _ => coupling * value::<T>(i * n + j, 7).scaled(0.1),
            }
        });
        a.iter_mut().for_each(|row| row.retain(|_, value| *value != T::ZERO));
        let blocked =
            |kind: &str| smoother(backend, &a, &format!("{kind} precond.block_size={size}"));
        let part = |keep: fn(usize, usize) -> bool| {
            tabulate(n, |i, j| if keep(i / size, j / size) { entry(&a, i, j) } else { T::ZERO })
        };
        let (diagonal, everywhere) = (part(|i, j| i == j), |_, _| true);

        let mut jacobi = blocked("damped_jacobi precond.damping=1")?;
        assert_equal_where("jacobi", [&jacobi.inverse()?, &diagonal], everywhere);
        let lower = multiply(&part(|i, j| i >= j), &jacobi.matrix()?);
        let both_ways = multiply(&lower, &part(|i, j| i <= j));
        let found = blocked("gauss_seidel")?.inverse()?;
        assert_equal_where("gauss_seidel", [&found, &both_ways], everywhere);

        let scaled = multiply(&jacobi.matrix()?, &a);
        let sums = scaled.iter().map(|row| row.values().map(|value| value.modulus()).sum());
        let centre = sums.fold(0.0, f64::max) / 2.0;
        let mut found = blocked("chebyshev precond.scale=true precond.degree=1 precond.lower=0")?;
        let expected = tabulate(n, |i, j| entry(&diagonal, i, j).scaled(centre));
        assert_equal_where("chebyshev", [&found.inverse()?, &expected], everywhere);

        let squares = |node: usize| -> f64 {
            a[node * size..][..size].iter().flatten().map(|(_, v)| v.modulus_squared()).sum()
        };
        let spai0 =
            tabulate(n, |i, j| entry(&diagonal, j, i).conj().scaled(1.0 / squares(i / size)));
        assert_equal_where("spai0", [&blocked("spai0")?.matrix()?, &spai0], everywhere);

        let steps = |i: usize, j: usize| {
            let (p, q) = (i / size, j / size);
            ((p / WIDTH).abs_diff(q / WIDTH) + (p % WIDTH).abs_diff(q % WIDTH), p.abs_diff(q))
        };
        let own = |i, j| steps(i, j).0 <= 1;
        let cases: [(_, &dyn Fn(usize, usize) -> bool); 6] = [
            ("ilu0", &own),
            ("ilu0 precond.solve.iters=7 precond.solve.damping=1", &own),
            ("ilu0_chow_patel precond.sweeps=60", &own),
            ("iluk", &|i, j| own(i, j) || steps(i, j) == (2, WIDTH - 1)),
            ("ilup", &|i, j| steps(i, j).0 <= 2),
            ("ilut precond.tau=1 precond.p=0", &|i, j| steps(i, j).0 == 0),
        ];
        for (kind, is_kept) in cases {
            let product = blocked(kind)?.inverse()?;
            assert_equal_where(kind, [&product, &a], is_kept);
            let differs = |i, j| (entry(&product, i, j) - entry(&a, i, j)).modulus() > 1e-6;
            assert!((0..n * n).any(|at| differs(at / n, at % n)), "{kind}");
        }
        let complete = blocked("ilut precond.tau=0 precond.p=100")?.inverse()?;
        assert_equal_where("ilut", [&complete, &a], everywhere);
    }
    Ok(())
}
