//! The small problems in each row, against their definitions.

use std::sync::Arc;

use sparsum_matrix::{Csr, LANES, Scalar};

use super::reference::{
    Rows, assert_close, assert_matrix, entry, fetch, gather, sum, to_csr, to_rows,
};
use super::samples::{
    LARGE, SIZES, banded, blocked, full_blocks, scattered, squares, value, values,
};
use crate::{Backend, Result, random_unit};

fn moderate<T: Scalar>() -> impl Iterator<Item = Arc<Csr<T>>> {
    let small = SIZES.into_iter().map(|n| scattered(n, n, 9));
    small.chain([scattered(40, 40, 0), scattered(100, 100, 70), banded(LARGE)])
}

/// With integers whose products are too long for a double, the residual is still exact.
pub fn accurate_residuals<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    let whole = |z: T| T::from_parts((z.re() * 1e9).round(), (z.im() * 1e9).round());
    for a in squares::<T>() {
        let (n, a) = (a.rows(), Arc::new(a.map(|_, _, value| whole(value))));
        let x: Vec<T> = values(n, 1).into_iter().map(whole).collect();
        let product = |i: usize| {
            a.row(i).fold([0, 0], |[re, im], (j, v)| {
                let [p, q, s, t] = [v.re(), v.im(), x[j].re(), x[j].im()].map(|part| part as i128);
                [re + p * s - q * t, im + p * t + q * s]
            })
        };
        let b: Vec<T> =
            (0..n).map(product).map(|[re, im]| T::from_parts(re as f64, im as f64)).collect();
        let lost = |i: usize| {
            let [re, im] = product(i).map(|exact: i128| (exact as f64 as i128 - exact) as f64);
            T::from_parts(re, im)
        };
        let [r, floor] = backend.accurate_residual(
            &backend.upload(&a)?,
            &backend.vector(&x)?,
            &backend.vector(&b)?,
        )?;
        assert_eq!(fetch::<B, T>(backend, &r, n)?, (0..n).map(lost).collect::<Vec<_>>());
        for (i, floor) in fetch::<B, T>(backend, &floor, n)?.into_iter().enumerate() {
            let size = a.row(i).map(|(j, v)| (v * x[j]).modulus()).sum::<f64>() + b[i].modulus();
            assert!((floor.re() / f64::EPSILON - size).abs() <= 1e-10 * size, "floor of row {i}");
        }
    }
    Ok(())
}

/// Each vector of a block gets what it would get alone.
pub fn blocks<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for a in moderate::<T>() {
        let (n, matrix) = (a.rows(), backend.upload(&a)?);
        let (x, b, scales) = (
            values::<T>(LANES * n, 1),
            values::<T>(LANES * n, 2),
            [3, 4].map(|seed| values::<f64>(n, seed)),
        );
        let weights = scales.iter().map(|scales| {
            backend.vector(&scales.iter().map(|&scale| T::from_real(scale)).collect::<Vec<_>>())
        });
        let (weights, blocks) =
            (weights.collect::<Result<Vec<_>>>()?, [backend.vector(&x)?, backend.vector(&b)?]);
        let (mut r, mut noise) = (backend.vector(&x)?, backend.vector(&x)?);
        let plain = backend.block_residual(
            &matrix,
            (blocks.each_ref(), false),
            &[],
            [&mut r, &mut noise],
        )?;
        let norms = backend.block_residual(
            &matrix,
            (blocks.each_ref(), true),
            &weights,
            [&mut r, &mut noise],
        )?;
        let of_x = backend.block_norms::<T>(&blocks[0], weights.first())?;
        let (r, noise) =
            (fetch::<B, T>(backend, &r, LANES * n)?, fetch::<B, T>(backend, &noise, LANES * n)?);
        let is_near = |found: f64, expected: f64| (found - expected).abs() <= 1e-12 * expected;
        for lane in [0, 5, LANES - 1] {
            let own =
                |block: &[T]| block.iter().skip(lane).step_by(LANES).copied().collect::<Vec<_>>();
            let [left, floor] = backend.accurate_residual(
                &matrix,
                &backend.vector(&own(&x))?,
                &backend.vector(&own(&b))?,
            )?;
            let alone = [fetch::<B, T>(backend, &left, n)?, fetch::<B, T>(backend, &floor, n)?];
            assert!(
                own(&r)
                    .into_iter()
                    .zip(&alone[0])
                    .all(|(r, &alone)| (r - alone).modulus() <= 1e-15 * alone.modulus())
            );
            assert!((0..n).all(|i| is_near(
                noise[LANES * i + lane].re() / random_unit(i, 3),
                alone[1][i].re()
            )));
            let sizes = |x: &[T], at: usize| {
                (0..n)
                    .map(|i| {
                        x[i].modulus() * at.checked_sub(1).map_or(1.0, |at| scales[at][i].abs())
                    })
                    .collect::<Vec<_>>()
            };
            let norm = |x: &[T], at: usize| {
                sizes(x, at).iter().map(|size| size * size).sum::<f64>().sqrt()
            };
            assert!((0..6).all(|k| is_near(norms[k / 2][k % 2][lane], norm(&alone[k % 2], k / 2))));
            assert!((0..2).all(|kind| is_near(plain[0][kind][lane], norms[0][kind][lane])));
            assert!(is_near(of_x[0][lane], norm(&own(&x), 1)));
            assert!(is_near(of_x[1][lane], sizes(&own(&x), 1).into_iter().fold(0.0, f64::max)));
        }
    }
    Ok(())
}

/// Absolute sums, projections and minima.
pub fn row_sums_and_minima<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for a in squares::<T>() {
        let (n, other) = (a.rows(), scattered::<T>(a.rows(), a.rows(), 12));
        let (rows, others, x) = (to_rows(&a), to_rows(&other), values::<T>(n, 1));
        let x: Vec<T> = x.into_iter().map(|x| x + T::from_real(0.9)).collect();
        let check = |what, found: B::Vector<T>, expected: &dyn Fn(usize) -> f64| {
            let expected: Vec<T> = (0..n).map(|i| T::from_real(expected(i))).collect();
            fetch::<B, T>(backend, &found, n)
                .map(|found| assert_close(what, &found, &expected, 1.0))
        };
        let matrix = backend.upload(&a)?;
        check("sums", backend.absolute_sums(&matrix)?, &|i| a.row(i).map(|e| e.1.modulus()).sum())?;
        check("projections", backend.project_rows(&matrix, &backend.upload(&other)?)?, &|i| {
            let along = sum(a.row(i).map(|(j, u)| u.conj() * entry(&others, i, j))).re();
            along * a.row(i).map(|e| e.1.modulus_squared()).sum::<f64>().inverse_or_zero()
        })?;
        check("minima", backend.least_in_rows(&matrix, &backend.vector(&x)?)?, &|i| {
            rows[i].keys().map(|&j| x[j].re()).reduce(f64::min).unwrap_or(0.0).max(0.0)
        })?;
    }
    Ok(())
}

/// On a line of quadratic elements, each end looks like the bubble beside it, and is no vertex by the
/// pattern. Only the free end is one by the values.
pub fn vertices<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for (elements, sign) in [(3, 1.0), (LARGE, -1.0)] {
        let mut rows: Rows<T> = vec![Default::default(); 2 * elements + 1];
        let local = [[1.0, 0.0, -1.0], [0.0, 0.3, 0.0], [-1.0, 0.0, 1.0]];
        for (first, i, j) in (0..9 * elements).map(|k| (k / 9 * 2, k % 9 / 3, k % 3)) {
            *rows[first + i].entry(first + j).or_insert(T::ZERO) +=
                T::from_real(sign * local[i][j]);
        }
        rows[0].insert(0, T::from_real(5.0 * sign));
        let flags = backend.vertices(&backend.upload(&to_csr(rows.len(), &rows))?)?;
        let expected = (0..rows.len()).map(|i| if i > 0 && i % 2 == 0 { T::ONE } else { T::ZERO });
        assert_eq!(fetch::<B, T>(backend, &flags, rows.len())?, Vec::from_iter(expected));
    }
    Ok(())
}

/// The blocks are `Σ Eᵀ A E` over the cross products `E` with each axis, and here half of `A`, less their
/// row sums.
pub fn block_traces<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    let matrices =
        [full_blocks::<T>(3), full_blocks(3999), blocked(999, 999), scattered(300, 300, 70)];
    for (a, has_cut) in matrices.iter().flat_map(|a| [(a, false), (a, true)]) {
        let (n, mut rows) = (a.rows(), to_rows(a));
        let signs = Vec::from_iter((0..n / 3).map(|node| [1.0, 0.0, -1.0, 1.0][node % 4]));
        rows.iter_mut().enumerate().for_each(|(i, row)| _ = row.insert(i, T::ONE));
        let (mut traces, mut blocks) = (vec![Vec::new(); n / 3], vec![Vec::new(); n]);
        // The component that a cross product with an axis makes of another, and its sign.
        let turn = |axis: usize, k: usize| {
            [(k, 0.0), ((k + 1) % 3, 1.0), ((k + 2) % 3, -1.0)][(k + 3 - axis) % 3]
        };
        for (i, j, value) in
            rows.iter().enumerate().flat_map(|(i, row)| row.iter().map(move |(&j, &v)| (i, j, v)))
        {
            let [node, other] = [i / 3, j / 3];
            let trace = sum((0..3).map(|k| entry(&rows, 3 * node + k, 3 * other + k)));
            let is_cut = has_cut && signs[other] != 0.0 && signs[node] * trace.re() > 0.0;
            let value = if node == other || is_cut { T::ZERO } else { value };
            let own = if i % 3 == j % 3 { value } else { T::ZERO };
            traces[node].extend([(other, own), (node, -own)]);
            blocks[i].extend([(j, value.scaled(0.5)), (3 * node + j % 3, value.scaled(-0.5))]);
            (0..9).for_each(|k| blocks[3 * node + k / 3].push((3 * other + k % 3, T::ZERO)));
            for [(p, left), (q, right)] in (0..3).map(|axis| [turn(axis, i % 3), turn(axis, j % 3)])
            {
                let term = value.scaled(left * right);
                blocks[3 * node + p].extend([(3 * other + q, term), (3 * node + q, -term)]);
            }
        }
        let found = backend.block_traces(
            &backend.upload(&to_csr(n, &rows))?,
            [1.0, -0.5],
            has_cut.then_some(&signs[..]),
        )?;
        for (found, terms) in found.iter().zip([traces, blocks]) {
            assert_matrix(
                "block traces",
                backend,
                found,
                &terms.into_iter().map(gather).collect(),
            )?;
        }
    }
    Ok(())
}

/// A combination of the modes moves a node by `t + ω × x`.
pub fn rigid_body_modes<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for n in [3, 3 * LARGE] {
        let (x, weights, motion) = (values::<T>(n, 1), values::<T>(n, 2), values::<T>(6, 3));
        let modes =
            backend.rigid_body_modes::<T>(&backend.vector(&x)?, &backend.vector(&weights)?, n)?;
        let moved =
            |modes: &[T]| sum(modes.iter().zip(&motion).map(|(&mode, &share)| mode * share));
        let found = Vec::from_iter(fetch::<B, T>(backend, &modes, 6 * n)?.chunks(6).map(moved));
        let (t, w) = motion.split_at(3);
        let crossed = x.chunks(3).flat_map(|x| {
            [w[1] * x[2] - w[2] * x[1], w[2] * x[0] - w[0] * x[2], w[0] * x[1] - w[1] * x[0]]
        });
        let expected =
            Vec::from_iter(crossed.enumerate().map(|(i, turn)| weights[i] * (t[i % 3] + turn)));
        assert_close("rigid-body modes", &found, &expected, 10.0);
    }
    Ok(())
}

/// What a fitted row leaves is orthogonal to every row that it could use, dependent ones included.
pub fn fitted_inverses<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for a in moderate::<T>() {
        let largest = |i| a.row(i).map(|entry| entry.1.modulus()).fold(0.0, f64::max);
        let a = Arc::new(a.map(|i, _, value| value.scaled(1.0 / largest(i))));
        let longest = (0..a.rows()).map(|i| a.span(i).len()).max().unwrap_or(0);
        let m = backend.download(&backend.fit_inverse(&backend.upload(&a)?, longest)?)?;
        assert_eq!((m.offsets(), m.columns()), (a.offsets(), a.columns()));
        for i in 0..a.rows() {
            let terms =
                m.row(i).flat_map(|(k, weight)| a.row(k).map(move |(j, v)| (j, weight * v)));
            let left = vec![gather(terms.chain([(i, -T::ONE)]))];
            let along = |(k, _)| sum(a.row(k).map(|(j, v)| v.conj() * entry(&left, 0, j)));
            let found: Vec<T> = a.row(i).map(along).collect();
            assert_close("normal equations", &found, &vec![T::ZERO; found.len()], 1e4);
        }
    }
    Ok(())
}

/// One sweep of the fixed-point iteration for incomplete factors.
pub fn factor_sweeps<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for a in moderate::<T>() {
        let (f, w) =
            (to_rows(&a.map(|i, j, _| value::<T>(i + 3 * j, 9))), values::<T>(a.rows(), 2));
        let swept = |i: usize, (j, given): (usize, T)| {
            let terms = f[i].range(..i.min(j)).map(|(&k, &left)| left * w[k] * entry(&f, k, j));
            (j, entry(&f, i, j).scaled(0.3) + (given - sum(terms)).scaled(0.7))
        };
        let expected: Rows<T> =
            (0..a.rows()).map(|i| a.row(i).map(|e| swept(i, e)).collect()).collect();
        let (matrix, old) = (backend.upload(&a)?, backend.upload(&to_csr(a.cols(), &f))?);
        let found = backend.sweep_factors(&matrix, &old, &backend.vector(&w)?, 0.7)?;
        assert_matrix("sweep", backend, &found, &expected)?;
    }
    Ok(())
}
