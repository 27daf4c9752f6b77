//! The property that defines each smoother, written out as a matrix.

use super::harness::{Rig, assert_equal_where, drifting, identity, tabulate};
use super::reference::{Rows, entry, multiply, to_csr, to_rows, transpose};
use crate::seam::Backend;
use crate::{Field, Result};

const SIDE: usize = 6;
const N: usize = SIDE * SIDE;

fn smoother<'a, B: Backend, T: Field>(
    backend: &'a B,
    a: &Rows<T>,
    kind: &str,
) -> Result<Rig<'a, B, T>> {
    let settings = format!("precond.class=relaxation precond.type={kind}");
    Rig::new(backend, &to_csr(N, a), &settings)
}

/// No change within its pattern brings a sparse approximate inverse closer.
pub fn approximate_inverses<B: Backend, T: Field>(backend: &B) -> Result<()> {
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
pub fn splittings<B: Backend, T: Field>(backend: &B) -> Result<()> {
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
pub fn factorizations<B: Backend, T: Field>(backend: &B) -> Result<()> {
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
    let complete = smoother(backend, &a, "ilut precond.tau=0 precond.p=100")?.inverse()?;
    assert_equal_where("ilut", [&complete, &a], |_, _| true);
    Ok(())
}
