//! The operations of the solve phase, in full precision and in that of a hierarchy.

use sparsum_matrix::{Csr, Scalar, SystemScalar};

use super::reference::{apply, assert_close, dot, fetch, poisoned};
use super::samples::{
    LARGE, SIZES, arrow, banded, blocked, full_blocks, long_nodes, scattered, squares, stepped,
    value, values,
};
use crate::{Backend, Coefficient, Epilogue, Result, random_unit};

fn each<T>(len: usize, element: impl Fn(usize) -> T) -> Vec<T> {
    (0..len).map(element).collect()
}

/// A vector in the precision `U`.
fn stored<B: Backend, T: Scalar, U: Scalar>(backend: &B, values: &[T]) -> Result<B::Vector<U>> {
    let mut x = poisoned::<B, U>(backend, values.len())?;
    backend.convert::<T, U>(1.0, &backend.vector(values)?, &mut x);
    Ok(x)
}

/// Updates, reductions and conversions.
pub fn vector_updates<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    // The last size takes several trips through a staging buffer.
    let long = values::<T>(3_400_001, 1);
    assert!(fetch::<B, T>(backend, &backend.vector(&long)?, long.len())? == long);
    SIZES.into_iter().chain([5 * LARGE]).try_for_each(|n| {
        updates::<B, T, T>(backend, n)?;
        updates::<B, T, T::Low>(backend, n)
    })
}

fn updates<B: Backend, T: Scalar, U: Scalar>(backend: &B, n: usize) -> Result<()> {
    let [p, q, x, r] = [1, 2, 3, 4].map(|seed| values::<T>(n, seed));
    let store = |values| stored::<B, T, U>(backend, values);
    let check = |what, found: &B::Vector<U>, expected: Vec<T>| {
        fetch::<B, U>(backend, found, n).map(|found| assert_close(what, &found, &expected, 10.0))
    };
    let [above, below, zero, result] = [(); 4].map(|()| backend.number::<U>().expect("a number"));
    let check_result = |what, expected: T| {
        backend
            .read(&[&zero, &result])
            .map(|found| assert_close(what, &found, &[T::ZERO, expected], n as f64))
    };
    let (top, bottom) = (value::<T>(1, 9), T::from_parts(2.0, 1.0));
    backend.assign(Coefficient::of(top.cast()), &above);
    backend.assign(Coefficient::of(bottom.cast()), &below);
    let (stored_p, stored_q, alpha) = (store(&p)?, store(&q)?, top / bottom);

    let mut y = poisoned::<B, U>(backend, n)?;
    assert_eq!(backend.largest::<U>(&y)?, f64::INFINITY);
    backend.multiply_pointwise::<U>(0.5, &stored_p, &stored_q, &mut y);
    check("multiply_pointwise", &y, each(n, |i| (p[i] * q[i]).scaled(0.5)))?;
    backend.randomize::<U>(&mut y, 5);
    check("randomize", &y, each(n, |i| T::from_real(random_unit(i, 5))))?;
    backend.fill::<U>(&mut y, top.cast());
    backend.axpby(
        Coefficient::ratio(&above, &below).negated(),
        &stored_p,
        Coefficient::real(3.0),
        &mut y,
    );
    check("axpby", &y, each(n, |i| top.scaled(3.0) - alpha * p[i]))?;
    backend.axpby(
        Coefficient::stored(&above),
        &stored_p,
        Coefficient::ratio(&above, &zero),
        &mut y,
    );
    check("a zero denominator", &y, each(n, |i| top * p[i]))?;
    let mut wide = poisoned::<B, T>(backend, n)?;
    backend.convert::<U, T>(1e100, &stored_p, &mut wide);
    backend.convert::<T, U>(1e-100, &wide, &mut y);
    check("convert", &y, p.clone())?;
    let (mut real, mut back) = (backend.zeros::<f64>(n)?, store(&q)?);
    backend.convert::<U, f64>(4.0, &stored_p, &mut real);
    backend.convert::<f64, U>(0.5, &real, &mut back);
    check("real part", &back, each(n, |i| T::from_real(2.0 * p[i].re())))?;
    let largest = p.iter().map(|value| value.modulus()).fold(0.0, f64::max);
    assert!((backend.largest::<U>(&y)? - largest).abs() < 1e-6);
    let products = each(n, |i| p[i] * q[i]);
    let most = products.iter().map(|value| value.modulus()).fold(0.0, f64::max);
    assert!((backend.weighted_largest::<U>([&stored_p, &stored_q], &mut y)? - most).abs() < 1e-5);
    let norm = dot(&products, &products).re().sqrt();
    assert!(
        (backend.weighted_norm::<U>([&stored_p, &stored_q], &mut y)? - norm).abs() <= 1e-4 * norm
    );

    backend.dot(&stored_p, &stored_q, &result);
    check_result("dot", dot(&p, &q))?;
    let (mut stored_x, mut stored_r) = (store(&x)?, store(&r)?);
    backend.cg_update(
        Coefficient::ratio(&above, &below),
        [&stored_p, &stored_q],
        &mut stored_x,
        &mut stored_r,
        &result,
    );
    let mut r = each(n, |i| r[i] - alpha * q[i]);
    check("cg_update", &stored_x, each(n, |i| x[i] + alpha * p[i]))?;
    check_result("cg_update", dot(&r, &r))?;
    for next in [None, Some(&stored_q)] {
        backend.gram_schmidt_step(&above, &stored_p, &mut stored_r, next, &result);
        r = each(n, |i| r[i] - top * p[i]);
        check_result("gram_schmidt_step", dot(if next.is_some() { &q } else { &r }, &r))?;
    }
    check("gram_schmidt_step", &stored_r, r)
}

/// Operators with every epilogue.
pub fn products<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for a in squares::<T>().into_iter().chain([
        scattered(LARGE, 100, 4),
        scattered(100, LARGE, 80),
        scattered(5, 2 * LARGE, LARGE),
        blocked(9000, 9000),
        blocked(1026, 60),
        full_blocks(999),
        long_nodes(33, 200, 900),
        long_nodes(3 * LARGE, 3 * LARGE, 40),
        stepped(1000),
    ]) {
        let matrix = backend.upload(&a)?;
        // A matrix that is converted unchanged may be multiplied in place.
        finishes::<B, T, T>(backend, &a, &matrix, 1.0)?;
        finishes::<B, T, T>(backend, &a, &matrix, -2.0)?;
        finishes::<B, T, T::Low>(backend, &a, &matrix, -2.0)?;
    }
    Ok(())
}

fn finishes<B: Backend, T: Scalar, U: Scalar>(
    backend: &B,
    a: &Csr<T>,
    matrix: &B::Matrix<T>,
    factor: f64,
) -> Result<()> {
    let (n, operator) = (a.rows(), backend.to_solve_format::<T, U>(matrix, factor)?);
    let (x, [y, b, w]) = (values::<T>(a.cols(), 1), [2, 3, 4].map(|seed| values::<T>(n, seed)));
    let ax: Vec<T> = apply(a, &x).into_iter().map(|value| value.scaled(factor)).collect();
    let store = |values| stored::<B, T, U>(backend, values);
    let (stored_x, stored_b, weights, result) =
        (store(&x)?, store(&b)?, store(&w)?, backend.number::<U>()?);
    let longest = (0..n).map(|i| a.span(i).len()).max().unwrap_or(0) as f64;
    let check =
        |what: &str, epilogue, reads_y: bool, expected: &dyn Fn(usize) -> T| -> Result<()> {
            let mut found = if reads_y { store(&y)? } else { poisoned::<B, U>(backend, n)? };
            backend.apply::<U>(&operator, &stored_x, &mut found, epilogue);
            let what = format!("{what} with {n} rows and {} entries", a.entries());
            assert_close(
                &what,
                &fetch::<B, U>(backend, &found, n)?,
                &each(n, expected),
                10.0 + longest,
            );
            Ok(())
        };
    // A backend may change its format once a matrix has been used a lot.
    for _ in 0..if n < 2000 { 60 } else { 1 } {
        check("set", Epilogue::Set, false, &|i| ax[i])?;
    }
    check("add", Epilogue::Add, true, &|i| y[i] + ax[i])?;
    check("residual", Epilogue::Residual(&stored_b), false, &|i| b[i] - ax[i])?;
    check("dot", Epilogue::Dot(&stored_b, &result), false, &|i| ax[i])?;
    assert_close("dot", &backend.read(&[&result])?, &[dot(&b, &ax)], a.entries() as f64);
    for recall in [0.0, -0.25].into_iter().filter(|_| n == a.cols()) {
        let epilogue =
            Epilogue::Relax { b: &stored_b, weights: &weights, keep: 1.25, recall, gain: 0.5 };
        check("relax", epilogue, recall != 0.0, &|i| {
            x[i].scaled(1.25) + y[i].scaled(recall) + (w[i] * (b[i] - ax[i])).scaled(0.5)
        })?;
    }
    if n == a.cols() {
        let step =
            Epilogue::Relax { b: &stored_b, weights: &weights, keep: 1.0, recall: 0.0, gain: 1.0 };
        let mut found = poisoned::<B, U>(backend, n)?;
        backend.relax_and_dot::<U>(&operator, &stored_x, &mut found, step, &result);
        let expected = each(n, |i| x[i] + w[i] * (b[i] - ax[i]));
        assert_close("last step", &fetch::<B, U>(backend, &found, n)?, &expected, 10.0 + longest);
        assert_close(
            "its dot",
            &backend.read(&[&result])?,
            &[dot(&b, &expected)],
            (n + a.entries()) as f64,
        );
    }
    Ok(())
}

/// Two chains that touch only the last row.
fn twisted<T: SystemScalar>(n: usize) -> Csr<T> {
    let touches = |i: usize, j: usize| i.max(j) == n - 1 || (i < n / 2) == (j < n / 2);
    let row = |i: usize| {
        let near = if i == n - 1 { 0..n - 1 } else { i.saturating_sub(2)..(i + 3).min(n - 1) };
        near.chain([n - 1]).filter(move |&j| touches(i, j)).map(move |j| (j, value(i + j, 3)))
    };
    Csr::from_rows(n, (0..n).map(row)).expect("sorted rows")
}

/// Triangular solves, twice each and once transposed, with long chains of dependence.
pub fn substitution<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for (a, upper) in [
        scattered::<T>(1, 1, 1),
        scattered(1025, 1025, 6),
        scattered(9000, 9000, 6),
        banded(9000),
        twisted(9001).into(),
        arrow(700),
    ]
    .iter()
    .flat_map(|a| [(a, false), (a, true)])
    {
        let n = a.rows();
        let side = |i| a.row(i).filter(move |&(j, _)| j != i && (j > i) == upper);
        let strict = Csr::from_rows(n, (0..n).map(side)).expect("part of a matrix");
        let diagonal = each(n, |i| value::<T>(i, 5) + T::from_real(4.0 + a.span(i).len() as f64));
        let triangle =
            backend.triangle(strict.clone(), each(n, |i| T::ONE / diagonal[i]), upper)?;
        for seed in [1, 2] {
            let (x, mut found) = (values::<T>(n, seed), poisoned::<B, T>(backend, n)?);
            let rest = apply(&strict, &x);
            backend.substitute::<T>(
                &triangle,
                &backend.vector(&each(n, |i| rest[i] + diagonal[i] * x[i]))?,
                &mut found,
            );
            assert_close("substitute", &fetch::<B, T>(backend, &found, n)?, &x, 10.0);
        }
        let (x, mut found) = (values::<T>(n, 3), poisoned::<B, T>(backend, n)?);
        let mut b = each(n, |i| diagonal[i] * x[i]);
        (0..n).for_each(|i| strict.row(i).for_each(|(j, value)| b[j] += value * x[i]));
        let transposed = backend.transposed_triangle::<T>(&triangle)?;
        backend.substitute::<T>(&transposed, &backend.vector(&b)?, &mut found);
        assert_close("transposed", &fetch::<B, T>(backend, &found, n)?, &x, 100.0);
    }
    Ok(())
}

/// A replay sees the current data and numbers, and does its work exactly once a call.
pub fn replay<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    let (ones, mut x) = (backend.vector(&[T::ONE; 4])?, backend.vector(&[T::ONE; 4])?);
    let (total, mut recording) = (backend.number::<T>()?, B::Recording::default());
    for expected in [4.0, 20.0, 100.0, 500.0] {
        backend.replay(&mut recording, || {
            backend.dot(&ones, &x, &total);
            backend.axpby(Coefficient::stored(&total), &ones, Coefficient::of(T::ONE), &mut x);
            Ok(())
        })?;
        assert_eq!(backend.read(&[&total])?, [T::from_real(expected)]);
    }
    Ok(())
}
