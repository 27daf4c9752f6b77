//! The direct solver: every form with its pivoting, new values, blocks, transposes, and what the pivots tell.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::conformance::reference::apply;
use sparsum_backend::conformance::samples::{value, values};
use sparsum_backend::{Backend, MAX_DENSE_BLOCK, Result};
use sparsum_graph::scramble;
use sparsum_matrix::{Complex64, Csr, Scalar};

use super::harness::{norm, parameters, residual};
use crate::{Family, Operation, Options, Report, Solvable, Solver, Status};

type Entry<T> = (usize, usize, T);

fn matrix<T: Scalar>(n: usize, entries: impl IntoIterator<Item = Entry<T>>) -> Csr<T> {
    let mut rows = vec![BTreeMap::new(); n];
    entries.into_iter().for_each(|(i, j, value)| *rows[i].entry(j).or_insert(T::ZERO) += value);
    Csr::from_rows(n, rows).expect("the entries lie inside")
}

fn edges(side: usize) -> impl Iterator<Item = (usize, usize)> {
    let steps = move |i: usize| {
        [1, side, side * side].into_iter().filter(move |step| i / step % side + 1 < side)
    };
    (0..side.pow(3)).flat_map(move |i| steps(i).map(move |step| (i, i + step)))
}

/// Couplings of about minus one in a cube, each with `mirror` of it across the diagonal.
pub fn cube<T: Scalar>(side: usize, diagonal: f64, mirror: fn(T) -> T) -> Csr<T> {
    let couplings = edges(side).flat_map(|(i, j)| {
        let coupling = value::<T>(3 * i + j, 2).scaled(0.05) - T::ONE;
        [(i, j, coupling), (j, i, mirror(coupling))]
    });
    matrix(side.pow(3), couplings.chain((0..side.pow(3)).map(|i| (i, i, T::from_real(diagonal)))))
}

/// Scattered entries and no diagonal, so that pivots lie far from it and are delayed.
fn hollow<T: Scalar>(n: usize, mirror: fn(T) -> T) -> Csr<T> {
    let other = |k: usize| if k < n { (k + 1) % n } else { scramble(k as u32) as usize % n };
    let pairs = (0..3 * n).map(|k| (k % n, other(k), value::<T>(k, 7))).filter(|(i, j, _)| i != j);
    matrix(n, pairs.flat_map(|(i, j, value)| [(i, j, value), (j, i, mirror(value))]))
}

/// A flux on each edge of a cube, conserved at each point but the first.
fn darcy<T: Scalar>(side: usize) -> Csr<T> {
    let points = side.pow(3) - 1;
    let entries = edges(side).zip(points..).flat_map(|((i, j), e)| {
        let ends = [(i, T::ONE), (j, -T::ONE)].into_iter().filter(|end| end.0 > 0);
        ends.flat_map(move |(p, sign)| [(e, p - 1, sign), (p - 1, e, sign)]).chain([(
            e,
            e,
            T::from_real(2.0 + value::<f64>(e, 1)),
        )])
    });
    matrix(points + edges(side).count(), entries)
}

/// Each with the name of its factors.
fn forms<T: Scalar>(side: usize, n: usize) -> Vec<(&'static str, Csr<T>)> {
    let drift: fn(T) -> T = |value| value.scaled(0.6) + T::from_real(0.1);
    vec![
        ("Cholesky", cube(side, 6.5, T::conj)),
        ("LDLT", cube(side, 1.3, T::conj)),
        ("LDLT", cube(side, 2.7, |value| value)),
        ("LU", cube(side, 5.0, drift)),
        ("LU", cube(side, 0.9, drift).map(|i, _, value| value.scaled(10f64.powi(i as i32 % 7)))),
        ("LDLT", darcy(2 * side / 3)),
        ("LDLT", hollow(n, T::conj)),
        ("LDLT", hollow(n, |value| value)),
        ("LU", hollow(n, drift)),
    ]
}

/// A solver with settings like `precond.factors=single`.
pub fn solver<B: Backend, T: Solvable>(
    backend: &B,
    a: &Csr<T>,
    family: Family,
    settings: &str,
) -> Result<Solver<B, T>> {
    let options = Options { family, parameters: parameters(settings)?, ..Options::default() };
    Solver::new(backend.clone(), Arc::new(a.clone()), options, u64::MAX)
}

/// Solves for so many columns, and checks each against the matrix that `operation` makes of `a`.
#[track_caller]
pub fn solved<B: Backend, T: Solvable>(
    solver: &mut Solver<B, T>,
    a: &Csr<T>,
    count: usize,
    operation: Operation,
) -> Result<Vec<(Vec<T>, Report)>> {
    let entries = (0..a.rows()).flat_map(|i| {
        a.row(i).map(move |(j, value)| match operation {
            Operation::Plain => (i, j, value),
            Operation::Transpose => (j, i, value),
            Operation::Adjoint => (j, i, value.conj()),
        })
    });
    let a = matrix(a.rows(), entries);
    let column = |k: usize| {
        apply(&a, &values::<T>(a.rows(), k as u32 + 1))
            .into_iter()
            .map(|b| b.scaled(8f64.powi(k as i32)))
            .collect()
    };
    let columns: Vec<Vec<T>> = (0..count).map(column).collect();
    let slices: Vec<&[T]> = columns.iter().map(Vec::as_slice).collect();
    let results =
        solver.solve_many(&slices, None, operation, &mut |_, _| ControlFlow::Continue(()))?;
    for (b, (x, report)) in columns.iter().zip(&results) {
        let left = norm(&residual(&a, b, x)) / norm(b);
        assert!(
            report.status == Status::Converged && left <= 1e-8,
            "{operation:?}: {left:e}, {report:?}"
        );
        assert!((report.residual - left).abs() <= 1e-13 + 1e-3 * left, "{left:e}, {report:?}");
    }
    Ok(results)
}

/// Whether a device has left more to the host than the ordering and some pivots.
fn is_on_host(report: &Report) -> bool {
    report.host_work.iter().any(|work| work.contains("substitutions"))
}

/// One substitution solves each form, with the same bits each time; in single precision, a few do.
pub fn factors<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    for (case, (name, a)) in [forms::<T>(4, 20), forms(14, 700)].concat().into_iter().enumerate() {
        for (settings, suffix, most) in [("", "", 2), ("precond.factors=single", ", single", 8)] {
            let run = || {
                solved(&mut solver(backend, &a, Family::Direct, settings)?, &a, 1, Operation::Plain)
            };
            let (x, report) = run()?.remove(0);
            assert!(
                report.method.ends_with(&format!("({name}{suffix})")),
                "case {case}: {report:?}"
            );
            assert!(report.iterations <= most && !is_on_host(&report), "case {case}: {report:?}");
            assert_eq!(report.determinant.is_some(), suffix.is_empty());
            assert!(run()?[0].0 == x, "case {case}");
        }
    }
    Ok(())
}

/// The logarithm of the determinant, by Gaussian elimination.
fn log_determinant<T: Scalar>(a: &Csr<T>) -> Complex64 {
    let n = a.rows();
    let row = |i: usize| (0..n).map(|j| a.get(i, j).map_or(Complex64::ZERO, T::cast)).collect();
    let (mut rows, mut sum): (Vec<Vec<Complex64>>, _) =
        ((0..n).map(row).collect(), Complex64::ZERO);
    for k in 0..n {
        let best = (k..n).max_by_key(|&i| rows[i][k].norm().to_bits()).expect("a row is left");
        rows.swap(k, best);
        let (done, rest) = rows.split_at_mut(k + 1);
        sum += if best == k { done[k][k] } else { -done[k][k] }.ln();
        for row in rest {
            let factor = row[k] / done[k][k];
            row.iter_mut().zip(&done[k]).for_each(|(entry, above)| *entry -= factor * above);
        }
    }
    sum
}

/// The determinant is that of dense elimination, and the inertia that of the known eigenvalues.
pub fn pivots<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let report_on = |a: &Csr<T>| {
        Ok(solved(&mut solver(backend, a, Family::Direct, "")?, a, 1, Operation::Plain)?
            .remove(0)
            .1)
    };
    let unmatched = |n: usize| {
        matrix(n, (0..3 * n).map(|k| (k % n, (7 * k + k / n * 5 + 1) % n, value::<T>(k, 4))))
    };
    let matrices = [forms::<T>(4, 21), forms(7, 300)].concat().into_iter().map(|form| form.1);
    for (case, a) in matrices.chain([30, 31, 32, 33].map(unmatched)).enumerate() {
        let (found, expected) =
            (report_on(&a)?.determinant.expect("it is regular"), log_determinant(&a));
        assert!(
            (found.log_modulus - expected.re).abs() < 1e-7,
            "case {case}: {found:?}, {expected}"
        );
        assert!(
            (found.sign - Complex64::cis(expected.im)).norm() < 1e-7,
            "case {case}: {found:?}, {expected}"
        );
    }
    let side = 11;
    let wave =
        |k: usize| 2.0 * (std::f64::consts::PI * (k % side + 1) as f64 / (side + 1) as f64).cos();
    for diagonal in [6.0, 3.1, 0.05, -7.0] {
        let a = cube::<T>(side, diagonal, T::conj)
            .map(|i, j, value| if i == j { value } else { -T::ONE });
        let negative = (0..a.rows())
            .filter(|k| diagonal < wave(*k) + wave(k / side) + wave(k / side / side))
            .count();
        let inertia = report_on(&a)?.inertia.expect("it is Hermitian");
        assert_eq!(
            [inertia.positive, inertia.negative, inertia.zero],
            [a.rows() - negative, negative, 0]
        );
    }
    assert_eq!(report_on(&darcy(9))?.inertia.map(|inertia| inertia.negative), Some(9 * 9 * 9 - 1));
    assert_eq!(report_on(&cube(5, 5.0, |value: T| value.scaled(0.5)))?.inertia, None);
    let chain = (1..50)
        .flat_map(|i| [(i, i, 1.0), (i - 1, i - 1, 1.0), (i, i - 1, -1.0), (i - 1, i, -1.0)]);
    let floating = report_on(&matrix(50, chain.map(|(i, j, value)| (i, j, T::from_real(value)))))?;
    assert_eq!(
        (floating.inertia.map(|inertia| inertia.zero), floating.determinant),
        (Some(1), None)
    );
    Ok(())
}

/// Blocks give what single solves give, for the matrix and both its transposes, with the factors of the first.
pub fn blocks_and_transposes<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    for (case, (_, a)) in forms::<T>(9, 300).into_iter().enumerate() {
        for settings in ["", "precond.factors=single"] {
            let mut solver = solver(backend, &a, Family::Direct, settings)?;
            for operation in [Operation::Adjoint, Operation::Plain, Operation::Transpose] {
                let (alone, many) = (
                    solved(&mut solver, &a, 2, operation)?,
                    solved(&mut solver, &a, 20, operation)?,
                );
                let gap: Vec<T> = many[1].0.iter().zip(&alone[1].0).map(|(&x, &y)| x - y).collect();
                assert!(norm(&gap) <= 1e-4 * norm(&alone[1].0), "case {case}, {settings}");
                // Only the first report of a block has its seconds, unless plain refinement was too slow.
                let is_block = many[1..16].iter().all(|(_, report)| report.seconds.solve == 0.0);
                assert!(is_block || case > 0 && !settings.is_empty(), "case {case}, {settings}");
                assert!(
                    many.iter().all(
                        |(_, report)| report.seconds.setup == 0.0 && report.attempts.len() == 1
                    )
                );
                assert!(
                    operation == Operation::Adjoint || alone[0].1.attempts.len() == 1,
                    "case {case}"
                );
                let (estimate, single) = (many[1].1.error_estimate, alone[1].1.error_estimate);
                // From their fifth single solve on, Hermitian factors give a bound, which may be far higher.
                let is_near = single < 1e3 * estimate || operation == Operation::Transpose;
                assert!(
                    !settings.is_empty() || estimate < 1e3 * single && is_near,
                    "{estimate:e}, {single:e}"
                );
            }
        }
    }
    for a in [
        cube::<T>(12, 6.4, T::conj),
        cube(12, 6.4, |value| value),
        cube(12, 6.0, |value| value.scaled(0.5)),
    ] {
        let mut solver = solver(backend, &a, Family::Iterative, "")?;
        for operation in
            [Operation::Transpose, Operation::Plain, Operation::Adjoint, Operation::Plain]
        {
            let results = solved(&mut solver, &a, 3, operation)?;
            assert!(
                results
                    .iter()
                    .all(|(_, report)| report.attempts.len() == 1
                        && !report.method.contains("direct"))
            );
        }
    }
    Ok(())
}

/// New values are factorised exactly, whether they keep the old ones' size, signs and symmetry or not.
pub fn new_values<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let unit = |i: usize| 10f64.powi(i as i32 % 5 * 2);
    for (case, (_, first)) in forms::<T>(9, 300).into_iter().enumerate() {
        let mut solver = solver(backend, &first, Family::Direct, "")?;
        solved(&mut solver, &first, 1, Operation::Transpose)?;
        for a in [
            first.map(|i, j, value| value.scaled(if i == j { 0.7 } else { 1.1 })),
            first.map(|i, j, value| value.scaled(-unit(i) * unit(j))),
            first.map(|i, j, value| value.scaled(if i < j { 0.8 } else { 1.0 })),
        ] {
            solver.update(Arc::new(a.clone()))?;
            for operation in [Operation::Plain, Operation::Transpose] {
                let report = solved(&mut solver, &a, 1, operation)?.remove(0).1;
                assert!(report.iterations <= 2 && !is_on_host(&report), "case {case}: {report:?}");
            }
        }
    }
    Ok(())
}

/// A hierarchy's last level is factorised on the backend too.
pub fn coarsest_level<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let a = cube::<T>(20, 6.1, T::conj);
    let report = |settings: &str| {
        Ok(solved(&mut solver(backend, &a, Family::Auto, settings)?, &a, 1, Operation::Plain)?
            .remove(0)
            .1)
    };
    let (shallow, deep) =
        (report("precond.coarse_enough=4000")?, report("precond.coarse_enough=20")?);
    assert!(shallow.levels.len() == 2 && shallow.levels[1].rows > MAX_DENSE_BLOCK, "{shallow:?}");
    assert!(
        shallow.iterations <= deep.iterations
            && !is_on_host(&shallow)
            && shallow.determinant.is_none(),
        "{shallow:?}"
    );
    Ok(())
}

/// Where a device has too little room, its factors are single, then partly on the host, then the host's own.
/// `within` makes a backend that may take so many bytes, of which the plain solve takes `peak`.
pub fn short_of_room<B: Backend>(
    within: &dyn Fn(Option<u64>) -> B,
    peak: &dyn Fn(&B) -> u64,
) -> Result<()> {
    for a in [cube::<f64>(26, 6.0, |value| value), cube(26, 3.0, |value| 0.7 * value)] {
        let report = |backend: &B, settings: &str| {
            Ok(solved(
                &mut solver(backend, &a, Family::Direct, settings)?,
                &a,
                1,
                Operation::Plain,
            )?
            .remove(0)
            .1)
        };
        let ample = within(None);
        let determinant = report(&ample, "")?.determinant;
        let (mut was_single, mut was_shared, mut was_on_host) = (false, false, false);
        for share in [0.95, 0.85, 0.75, 0.6, 0.3] {
            let backend = within(Some((share * peak(&ample) as f64) as u64));
            let (chosen, double) =
                (report(&backend, "")?, report(&backend, "precond.factors=double")?);
            was_single |= chosen.method.contains("single") && !is_on_host(&chosen);
            was_on_host |= is_on_host(&double);
            if double.host_work.iter().any(|work| work.ends_with("MB of the factors")) {
                was_shared = true;
                assert!(double.iterations == 1 && double.determinant == determinant, "{double:?}");
            }
        }
        assert!(
            was_single && was_shared && was_on_host,
            "{was_single}, {was_shared}, {was_on_host}"
        );
    }
    Ok(())
}
