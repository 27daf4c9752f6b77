//! Sparse matrix algebra.

use std::collections::BTreeMap;
use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar, SystemScalar};

use super::reference::{
    self, Rows, assert_close, assert_matrix, entry, fetch, gather, identity, to_csr, to_rows,
};
use super::samples::{
    LARGE, arrow, banded, blocked, diffusion, even, full_blocks, scattered, squares, value, values,
};
use crate::{
    Backend, DECOUPLED, Diagonal, Epilogue, MAX_DENSE_BLOCK, Result, Shape, Survey, WEAK_DIAGONAL,
};

/// Diagonals and the survey.
pub fn row_measures<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    use Diagonal::*;
    for a in squares::<T>() {
        let (matrix, rows) = (backend.upload(&a)?, to_rows(&a));
        let backwards =
            Csr::from_rows(a.cols(), rows.iter().map(|row| row.clone().into_iter().rev()))
                .expect("the same columns");
        let pairs = rows.iter().map(|row| row.len().saturating_sub(1) as u64).sum::<u64>();
        assert_eq!(backend.survey(&backend.upload(&Arc::new(backwards))?)?.out_of_order, pairs);
        for kind in [
            Inverse,
            LeastSquares,
            InverseAbsoluteSum,
            InverseLargest,
            InverseRoot,
            InverseDecoupled,
            Coupled,
            NotPositive,
            NotNegative,
            Weak,
            Mass,
            InverseSmallest,
            Plain,
        ] {
            let expected = (0..a.rows()).map(|i| {
                let (diagonal, sizes) =
                    (entry(&rows, i, i), rows[i].values().map(|value| value.modulus()));
                let (size, total, largest) = (
                    diagonal.modulus(),
                    sizes.clone().sum::<f64>(),
                    sizes.clone().fold(0.0, f64::max),
                );
                let inverse = |size: f64| T::from_real(size.inverse_or_zero());
                match (kind, total - size <= DECOUPLED * size) {
                    (Inverse, _) | (InverseDecoupled, true) => diagonal.inverse_or_zero(),
                    (LeastSquares, _) => {
                        diagonal.conj() * inverse(sizes.map(|size| size * size).sum())
                    }
                    (InverseAbsoluteSum, _) if size == 0.0 => inverse(total),
                    (InverseAbsoluteSum, _) => diagonal.conj() * inverse(size * total),
                    (InverseLargest, _) => inverse(largest),
                    (InverseRoot, _) => inverse(if size == 0.0 { largest } else { size }.sqrt()),
                    (InverseDecoupled, false) | (Coupled, true) => T::ZERO,
                    (Coupled, false) => T::ONE,
                    (NotPositive, _) => T::from_real((size == 0.0 || diagonal.re() < 0.0).into()),
                    (NotNegative, _) => T::from_real((diagonal.re() >= 0.0).into()),
                    (Plain, _) => diagonal,
                    (Weak, _) => T::from_real((size < WEAK_DIAGONAL * largest).into()),
                    (InverseSmallest, _) => T::from_real(
                        sizes.filter(|&size| size > 0.0).map(|size| 1.0 / size).fold(0.0, f64::max),
                    ),
                    (Mass, _) => {
                        let sum = reference::sum(rows[i].values().copied()).re();
                        T::from_real(if diagonal.re() < 0.0 { sum } else { -sum }.max(0.0))
                    }
                }
            });
            let found = fetch::<B, T>(backend, &backend.diagonal(&matrix, kind)?, a.rows())?;
            assert_close(&format!("{kind:?}"), &found, &expected.collect::<Vec<_>>(), 100.0);
        }
    }
    // Each kind of row, repeated so that the counts cross blocks and threads.
    let kinds: [&[f64]; 8] = [
        &[f64::NAN],
        &[],
        &[0.0, 1.0],
        &[-2.0, 1.0, 1.0],
        &[0.01, -1.0],
        &[4.0, 1.0, 1.0, 1.0],
        &[1e30, -1.0],
        &[-0.5],
    ];
    let (count, n) = (5000, 8 * 5000);
    let row = |i: usize| {
        kinds[i % 8]
            .iter()
            .enumerate()
            .map(|(k, &value)| ((i + k) % n, T::from_real(value)))
            .collect()
    };
    let expected = Survey {
        not_finite: count,
        empty: count,
        zero_diagonal: count,
        negative_diagonal: 2 * count,
        weak_diagonal: 2 * count,
        dominant: 4 * count,
        very_dominant: 3 * count,
        decoupled: 2 * count,
        negative_decoupled: count,
        zero_sum: count,
        mixed_signs: 2 * count,
        out_of_order: 0,
        longest_row: 4,
        largest_scale: 1e30,
        smallest_scale: 0.5,
    };
    assert_eq!(
        backend.survey(&backend.upload(&to_csr::<T>(n, &(0..n).map(row).collect()))?)?,
        expected
    );
    Ok(())
}

/// Scaling, sums, transposes and amalgamation.
pub fn sums_and_transposes<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for a in squares::<T>().into_iter().chain([
        scattered(LARGE, 3, 2),
        scattered(5, 2000, 300),
        full_blocks(999),
    ]) {
        let (n, matrix, rows) = (a.rows(), backend.upload(&a)?, to_rows(&a));
        for conjugate in [false, true] {
            let transposed = backend.download(&backend.transpose(&matrix, conjugate)?)?;
            assert!(
                transposed == to_csr(n, &reference::transpose(&a, conjugate)),
                "transpose of {n} rows"
            );
        }
        let (left, right) = (values::<T>(n, 1), values::<T>(a.cols(), 2));
        let scaled = backend.scale(
            Some(&backend.vector(&left)?),
            &matrix,
            Some(&backend.vector(&right)?),
        )?;
        assert_matrix::<B, T>(
            "scale",
            backend,
            &scaled,
            &to_rows(&a.map(|i, j, value| left[i] * value * right[j])),
        )?;

        let (b, factor) = (scattered::<T>(n, a.cols(), 3), value::<T>(0, 1));
        let sums =
            (0..n).map(|i| gather(a.row(i).chain(b.row(i).map(|(j, value)| (j, factor * value)))));
        assert_matrix::<B, T>(
            "add",
            backend,
            &backend.add(&matrix, factor, &backend.upload(&b)?)?,
            &sums.collect(),
        )?;

        if let Some(block) = [4, 3].into_iter().find(|&block| n == a.cols() && n % block == 0) {
            let node = |(node, rows): (usize, &[BTreeMap<usize, T>])| {
                let squares = gather(
                    rows.iter().flatten().map(|(&j, value)| (j / block, value.modulus_squared())),
                );
                squares
                    .into_iter()
                    .map(|(j, sum)| {
                        (j, T::from_real(if j == node { sum.sqrt() } else { -sum.sqrt() }))
                    })
                    .collect()
            };
            let expected = rows.chunks(block).enumerate().map(node).collect();
            assert_matrix::<B, T>(
                "amalgamate",
                backend,
                &backend.amalgamate(&matrix, block)?,
                &expected,
            )?;
        }
    }
    Ok(())
}

/// Sparsifying keeps the diagonal, the large entries and the rows' sums.
pub fn sparsification<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for a in squares::<T>() {
        let sparsified = |(i, row): (usize, &BTreeMap<usize, T>)| {
            let others = || row.iter().filter(move |entry| *entry.0 != i).map(|entry| *entry.1);
            let bar = 0.3 * others().map(Scalar::modulus).fold(0.0, f64::max);
            let total = reference::sum(others());
            let kept = reference::sum(others().filter(|value| value.modulus() >= bar));
            if kept.modulus() <= 2.0 * (total - kept).modulus() {
                return row.clone();
            }
            let large = row.iter().filter(|(j, value)| **j == i || value.modulus() >= bar);
            large
                .map(|(&j, &value)| (j, if j == i { value } else { value * total.over(kept) }))
                .collect()
        };
        let expected: Rows<T> = to_rows(&a).iter().enumerate().map(sparsified).collect();
        let found = backend.sparsify(&backend.upload(&a)?, 0.3)?;
        assert_eq!(found.entries(), expected.iter().map(|row| row.len()).sum::<usize>());
        assert_matrix::<B, T>("sparsify", backend, &found, &expected)?;

        // Columns that grow unevenly would keep other entries by themselves.
        let changed = Arc::new(a.map(|_, j, old| old.scaled(1.0 + (j % 5) as f64 / 2.0)));
        let again = |(i, row): (usize, BTreeMap<usize, T>)| {
            let kept = &expected[i];
            let total =
                reference::sum(row.iter().filter(|entry| *entry.0 != i).map(|entry| *entry.1));
            let rest = reference::sum(kept.keys().filter(|&&j| j != i).map(|j| row[j]));
            let stretch = if rest.modulus() > 2.0 * (total - rest).modulus() {
                total.over(rest)
            } else {
                T::ONE
            };
            kept.keys().map(|&j| (j, if j == i { row[&j] } else { row[&j] * stretch })).collect()
        };
        let expected: Rows<T> = to_rows(&changed).into_iter().enumerate().map(again).collect();
        let found = backend.sparsify_again(&backend.upload(&changed)?, 0.3, &found)?;
        assert_matrix::<B, T>("sparsify again", backend, &found, &expected)?;
    }
    Ok(())
}

/// Products with rows of every length, which must also repeat bit for bit.
pub fn sparse_products<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    // Every so many rows are stored backwards, which a product that merges must notice.
    let unsorted = |a: Arc<Csr<T>>, step: usize| {
        let row = |i: usize| {
            let mut entries = Vec::from_iter(a.row(i));
            if i.is_multiple_of(step) {
                entries.reverse();
            }
            entries
        };
        Arc::new(Csr::from_rows(a.cols(), (0..a.rows()).map(row)).expect("the same columns"))
    };
    let pairs = [
        (scattered::<T>(1, 1, 1), scattered(1, 1, 1)),
        (scattered(33, 31, 5), scattered(31, 40, 0)),
        (scattered(1025, 1023, 40), scattered(1023, 500, 2)),
        (scattered(1024, 257, 9), scattered(257, 5000, 9)),
        (scattered(60, 300, 100), scattered(300, 9000, 120)),
        (scattered(40, 5000, 2400), scattered(5000, 700, 6)),
        (scattered(40, 5000, 2400), unsorted(scattered(5000, 700, 6), 4001)),
        (scattered(60, 300, 100), unsorted(scattered(300, 9000, 120), 1)),
        (banded(LARGE), unsorted(even(LARGE), 30_001)),
        (banded(LARGE), even(LARGE)),
        (arrow(LARGE / 4), banded(LARGE / 4)),
        (banded(LARGE / 4), arrow(LARGE / 4)),
    ];
    for (a, b) in &pairs {
        let multiply = || backend.multiply(&backend.upload(a)?, &backend.upload(b)?);
        let (found, expected) = (multiply()?, reference::multiply(&to_rows(a), &to_rows(b)));
        assert_matrix::<B, T>("multiply", backend, &found, &expected)?;
        let found = backend.download(&found)?;
        assert_eq!(found.entries(), expected.iter().map(|row| row.len()).sum::<usize>());
        assert!(
            found == backend.download(&multiply()?)?,
            "a product of {} rows does not repeat",
            a.rows()
        );
    }
    let galerkin = |a: &Arc<Csr<T>>, p: &Arc<Csr<T>>| {
        let p = backend.upload(p)?;
        backend.galerkin(&backend.transpose(&p, true)?, &backend.upload(a)?, &p)
    };
    let runs = |n: usize, len: usize, weight| {
        to_csr(n.div_ceil(len), &(0..n).map(|i| [(i / len, weight)].into()).collect())
    };
    // Columns that share a pattern, as near-null-space vectors make them.
    let wide_in = |size: usize, n: usize, width: usize| {
        let row =
            |i: usize| (0..width).map(|k| (i / size * width + k, value(i, k as u32))).collect();
        to_csr(n.div_ceil(size) * width, &(0..n).map(row).collect())
    };
    let wide = |n: usize, width: usize| wide_in(9, n, width);
    for (a, p) in [
        (banded(LARGE), runs(LARGE, 5, value(1, 1))),
        (scattered(1025, 1025, 9), scattered(1025, 99, 4)),
        (arrow(300), scattered(300, 33, 3)),
        (banded(1025), wide(1025, 3)),
        (scattered(1025, 1025, 9), wide(1025, 6)),
        (blocked(9000, 9000), wide(9000, 6)),
        (full_blocks(999), wide(999, 6)),
        (Arc::new(wide_in(12, 1200, 12).map(|i, j, _| value(i + 7 * j, 2))), wide_in(18, 1200, 6)),
        (banded(3006), wide(3006, 3)),
        (banded(1026), wide_in(18, 1026, 6)),
        (banded(1024), wide_in(8, 1024, 3)),
    ] {
        let expected = reference::multiply(
            &reference::transpose(&p, true),
            &reference::multiply(&to_rows(&a), &to_rows(&p)),
        );
        assert_matrix::<B, T>("galerkin", backend, &galerkin(&a, &p)?, &expected)?;

        let (fine, right) = (backend.upload(&a)?, backend.upload(&p)?);
        let fused =
            backend.sparsified_galerkin(&backend.transpose(&right, true)?, &fine, &right, 0.2)?;
        let apart = to_rows(&*backend.download(&backend.sparsify(&galerkin(&a, &p)?, 0.2)?)?);
        assert_matrix::<B, T>("sparsified galerkin", backend, &fused, &apart)?;

        // New values in the old pattern, and then another pattern.
        let (mut memory, first, p) = (None, backend.upload(&a)?, backend.upload(&p)?);
        let changed = Arc::new(a.map(|i, j, old| old + value(i + 3 * j, 5)));
        let r = backend.transpose(&p, true)?;
        for a in [
            first.clone(),
            backend.upload_values(changed.shared_values(), &first)?,
            backend.upload(&banded(a.rows()))?,
        ] {
            let expected = to_rows(&*backend.download(&backend.galerkin(&r, &a, &p)?)?);
            let found = backend.repeated_galerkin(&mut memory, &r, &a, &p)?;
            assert_matrix::<B, T>("repeated galerkin", backend, &found, &expected)?;
        }
        // Derived matrices, of which the last has as many entries in other places.
        let mut memory = None;
        for (from, turns) in [(&a, 2), (&changed, 2), (&changed, 1)] {
            let a =
                (0..turns).try_fold(backend.upload(from)?, |a, _| backend.transpose(&a, false))?;
            let expected = to_rows(&*backend.download(&backend.galerkin(&r, &a, &p)?)?);
            let found = backend.repeated_galerkin(&mut memory, &r, &a, &p)?;
            assert_matrix::<B, T>("galerkin of a derived matrix", backend, &found, &expected)?;
            // A matrix that was recognised shares the solve format's indices with the first.
            let (x, mut y) = (values::<T>(a.cols(), 2), backend.zeros(a.rows())?);
            backend.apply(
                &backend.to_solve_format::<T, T>(&a, 0.5)?,
                &backend.vector(&x)?,
                &mut y,
                Epilogue::Set,
            );
            let half = backend.download(&a)?.map(|_, _, value| value.scaled(0.5));
            let y = fetch::<B, T>(backend, &y, a.rows())?;
            assert_close("product of a derived matrix", &y, &reference::apply(&half, &x), 100.0);
        }
        // Other transfers of the same shape must not be taken for the remembered ones.
        let (a, other) = (backend.upload(&changed)?, backend.transpose(&r, false)?);
        let other = backend.multiply(&a, &other)?;
        let expected = to_rows(&*backend.download(&backend.galerkin(&r, &a, &other)?)?);
        let mut memory = None;
        backend.repeated_galerkin(&mut memory, &r, &a, &p)?;
        let found = backend.repeated_galerkin(&mut memory, &r, &a, &other)?;
        assert_matrix::<B, T>("galerkin with another interpolation", backend, &found, &expected)?;
    }
    let (a, odd) = (
        scattered::<T>(1025, 1025, 9),
        to_csr(1025, &(0..512).map(|i| [(2 * i + 1, T::ONE)].into()).collect()),
    );
    let pick = backend.upload(&odd)?;
    let expected = reference::multiply(
        &reference::multiply(&to_rows(&odd), &to_rows(&a)),
        &reference::transpose(&odd, false),
    );
    let found =
        backend.submatrix(&pick, &backend.upload(&a)?, &backend.transpose(&pick, false)?)?;
    assert_matrix::<B, T>("submatrix", backend, &found, &expected)?;
    let (first, place, mut memory) = (backend.upload(&a)?, backend.transpose(&pick, false)?, None);
    let other = a.map(|i, j, value| value.scaled((1 + (i + 2 * j) % 5) as f64));
    let second = backend.upload_values(other.shared_values(), &first)?;
    for a in [first, second, backend.upload(&scattered::<T>(1025, 1025, 4))?] {
        let expected = to_rows(&*backend.download(&backend.submatrix(&pick, &a, &place)?)?);
        let found = backend.repeated_submatrix(&mut memory, &pick, &a, &place)?;
        assert_matrix::<B, T>("repeated submatrix", backend, &found, &expected)?;
    }
    for (anchor, is_zero) in [(0.0, true), (1e-6, false)] {
        let point = backend.download(&galerkin(
            &diffusion(9, 2.0, 0.0, anchor),
            &runs(81, 81, T::from_real(0.3)),
        )?)?;
        assert_eq!(point.values() == [T::ZERO], is_zero, "a floating component shrunk to a point");
    }
    Ok(())
}

/// Inverses that need pivoting, and generalised inverses of singular blocks.
pub fn block_inverses<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    let invert = |a: &Rows<T>, block| -> Result<Rows<T>> {
        Ok(to_rows(
            &*backend
                .download(&backend.invert_blocks(&backend.upload(&to_csr(a.len(), a))?, block)?)?,
        ))
    };
    let whole = [1, 17, 33, 64, 65, 128, 130, MAX_DENSE_BLOCK].map(|n| (n, n));
    for (n, block) in [(3000, 3), (66, 6), (96, 32)].into_iter().chain(whole) {
        // Large entries beside an empty diagonal, and others outside the block, to be ignored.
        let row = |i: usize| {
            let beside = |step: usize| i / block * block + (i + step) % block;
            gather([
                (beside(1), T::from_real(4.0)),
                (beside(2), value(i, 1)),
                ((i + block) % n, value(i, 2)),
            ])
        };
        let a: Rows<T> = (0..n).map(row).collect();
        let inside = |(i, row): (usize, &BTreeMap<usize, T>)| {
            gather(row.clone().into_iter().filter(|&(j, _)| j / block == i / block))
        };
        let product =
            reference::multiply(&a.iter().enumerate().map(inside).collect(), &invert(&a, block)?);
        assert_matrix::<B, T>(
            "inverse",
            backend,
            &backend.upload(&to_csr(n, &product))?,
            &identity(n),
        )?;
    }
    for side in [3, 5, 7, 11, 12] {
        let mut singular = to_rows(&diffusion::<T>(side, 2.0, 0.0, 0.0));
        singular.push(Default::default());
        let inverse = invert(&singular, singular.len())?;
        assert!(inverse.iter().flat_map(|row| row.values()).all(|value| value.modulus() < 1e3));
        let again = reference::multiply(&reference::multiply(&singular, &inverse), &singular);
        let again = backend.upload(&to_csr(again.len(), &again))?;
        assert_matrix::<B, T>("generalised inverse", backend, &again, &singular)?;
    }
    Ok(())
}
