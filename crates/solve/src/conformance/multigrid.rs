//! The property that defines each coarsening and each cycle.

use std::cell::OnceCell;
use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::conformance::reference::{
    Rows, assert_close, dot, entry, multiply, sum, to_rows, transpose,
};
use sparsum_backend::conformance::samples::{diffusion, values};
use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::{Csr, Dense};

use super::harness::{Rig, assert_equal_where, drifting, parameters, plan, residual, tabulate};
use crate::precond::Symmetry;
use crate::precond::amg::Coarsener;
use crate::precond::relax::Target;
use crate::{Event, Options, Sink, Solvable, Solver, Source, Status};

/// The interpolation, and the adjoint of the restriction.
fn transfers<B: Backend, T: Solvable>(
    backend: &B,
    a: &Arc<Csr<T>>,
    kind: &str,
) -> Result<[Rows<T>; 2]> {
    let settings = format!("type={kind}").replace(' ', " precond.coarsening.");
    let params = plan(&format!("precond.coarsening.{settings}"))?.precond.amg.coarsening;
    let target = Target::<B, T, T> {
        backend,
        a: &backend.upload(a)?,
        converted: &OnceCell::new(),
        factor: 1.0,
        block: 1,
        symmetry: Symmetry::General,
        is_finest: true,
        coarse_points: None,
    };
    let step = Coarsener::new(backend, &params, a.rows(), None)?
        .coarsen(&target, &|_| unreachable!("no solid"))?
        .expect("a level");
    Ok([to_rows(&*backend.download(&step.p)?), transpose(&*backend.download(&step.r)?, true)])
}

/// A lone near-null-space vector costs no more than the constant does in the matrix that it scales.
pub fn lone_candidates<B: Backend>(backend: &B) -> Result<()> {
    let plain = diffusion::<f64>(40, 3.0, 0.0, 1.0);
    let unit = |row: usize| [1.0, -4.0, 0.5][row % 3];
    let scaled = Arc::new(plain.map(|i, j, entry| entry / (unit(i) * unit(j))));
    let levels = |a: &Arc<Csr<f64>>, near_null_space| {
        let parameters = parameters(
            "precond.coarsening.type=smoothed_aggregation precond.coarsening.relax=1.2",
        )?;
        let options = Options { parameters, near_null_space, ..Options::default() };
        let mut solver = Solver::new(backend.clone(), a.clone(), options, u64::MAX)?;
        let (b, mut x) = (values::<f64>(a.rows(), 1), vec![0.0; a.rows()]);
        let go_on = &mut |_: Event<'_>| ControlFlow::Continue(());
        let report = solver.solve(Source::Host(&b), Sink::Host(&mut x), false, go_on)?;
        assert!(report.status == Status::Converged && report.iterations < 40, "{report:?}");
        Ok::<_, Error>(report.levels)
    };
    let given = Dense::from_fn(plain.rows(), 1, |row, _| unit(row));
    assert_eq!(levels(&scaled, Some(given))?[1], levels(&plain, None)?[1]);
    Ok(())
}

/// Each aggregation damps one Jacobi step on the same aggregates in its own way.
pub fn aggregations<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let csr = diffusion::<T>(7, 1.0, 1.0, 1.0);
    let (a, n) = (to_rows(&csr), csr.rows());
    let all_strong = |kind: &str| transfers(backend, &csr, &format!("{kind} aggr.eps_strong=0"));
    let [tentative, _] = all_strong("aggregation")?;
    assert!(tentative.iter().all(|row| row.values().eq([&T::ONE])));

    let step = |a: &Rows<T>| {
        let product = multiply(a, &tentative);
        let size = |i: usize| {
            let others = a[i].iter().filter(|entry| *entry.0 != i).map(|entry| entry.1.modulus());
            others.sum::<f64>().max(entry(a, i, i).modulus())
        };
        tabulate(n, |i, j| entry(&product, i, j).scaled(1.0 / size(i)))
    };
    let damped = |step: &Rows<T>, damping: &dyn Fn(usize) -> f64| {
        tabulate(n, |i, j| entry(&tentative, i, j) - entry(step, i, j).scaled(damping(i)))
    };
    for (keys, damping) in [("relax=0.9", 0.6), ("estimate_spectral_radius=true", 2.0 / 3.0)] {
        let [p, _] = all_strong(&format!("smoothed_aggregation do_trunc=false {keys}"))?;
        assert_equal_where(keys, [&p, &damped(&step(&a), &|_| damping)], |_, _| true);
    }

    for (found, a) in
        all_strong("smoothed_aggr_emin")?.iter().zip([a.clone(), transpose(&csr, true)])
    {
        let step = step(&a);
        let (start, change) = (multiply(&a, &tentative), multiply(&a, &step));
        let column = |a: &Rows<T>, j| (0..n).map(|i| entry(a, i, j)).collect::<Vec<_>>();
        let best = |j| {
            let change = column(&change, j);
            dot(&change, &column(&start, j)).re() / dot(&change, &change).re()
        };
        let least = |i: usize| {
            let reaching = step[i].iter().filter(|entry| entry.1.modulus() > 1e-12);
            reaching.map(|entry| best(*entry.0)).reduce(f64::min).unwrap_or(0.0).max(0.0)
        };
        assert_equal_where("emin", [found, &damped(&step, &least)], |_, _| true);
    }
    Ok(())
}

/// A five-point stencil splits like a chessboard, on which direct interpolation is exact.
pub fn ruge_stuben<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let turn = T::from_parts(-3.0, 1.0);
    let csr = Arc::new(diffusion::<T>(9, 0.3, 0.0, 1.0).map(|_, _, value| value * turn));
    let [p, _] = transfers(backend, &csr, "ruge_stuben do_trunc=false")?;
    let colour = |i: usize| (i / 9 + i % 9) % 2;
    let coarse: Vec<usize> = (0..81).filter(|&i| p[i].len() == 1).collect();
    assert!(coarse.len() >= 40 && coarse.iter().all(|&i| colour(i) == colour(coarse[0])));
    let (product, zero) = (multiply(&to_rows(&csr), &p), vec![Default::default(); 81]);
    assert_equal_where("fine rows", [&product, &zero], |i, _| !coarse.contains(&i));

    // On any graph, constants are interpolated where rows sum to zero.
    let rough = diffusion::<T>(20, 4.0, 0.5, 0.0);
    let sums: Vec<T> = transfers(backend, &rough, "ruge_stuben eps_trunc=0.5")?[0]
        .iter()
        .map(|row| sum(row.values().copied()))
        .collect();
    assert_close("constants", &sums, &[T::ONE; 400], 1.0);
    Ok(())
}

/// Further cycles repeat the first on its residual, and over-interpolation scales the correction.
pub fn cycles<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let (a, b) = (drifting::<T>(12), values(144, 1));
    let apply = |a: &Arc<Csr<T>>, keys: &str, b: &[T]| {
        let settings =
            format!("precond.precision=double precond.coarsening.type=aggregation {keys}");
        Rig::new(backend, a, &settings)?.precondition(b)
    };
    let twice = |a: &Arc<Csr<T>>, keys: &str| -> Result<Vec<T>> {
        let first = apply(a, keys, &b)?;
        let second = apply(a, keys, &residual(a, &b, &first))?;
        Ok(first.into_iter().zip(second).map(|(first, second)| first + second).collect())
    };
    // With two levels a W-cycle is two V-cycles; with more it also works harder below.
    assert_close("W", &apply(&a, "precond.ncycle=2", &b)?, &twice(&a, "")?, 1.0);
    let deep = twice(&a, "precond.coarse_enough=1")?;
    assert_close(
        "two V",
        &apply(&a, "precond.coarse_enough=1 precond.pre_cycles=2", &b)?,
        &deep,
        1.0,
    );
    let w = apply(&a, "precond.coarse_enough=1 precond.ncycle=2", &b)?;
    assert!(w.iter().zip(&deep).any(|(&w, &v)| (w - v).modulus() > 1e-6));
    assert_eq!(apply(&a, "precond.pre_cycles=0", &b)?, b);
    // A large share repeats the coarse levels, and a small one none.
    let repeating = |share: &str| {
        let keys =
            format!("precond.coarse_enough=1 precond.pre_cycles=2 precond.repeat_share={share}");
        apply(&a, &keys, &b)
    };
    assert_close("no repeats", &repeating("1e-3")?, &deep, 1.0);
    assert!(repeating("1e6")?.iter().zip(&deep).any(|(&w, &v)| (w - v).modulus() > 1e-6));
    // Sweeps that stand alone repeat in the same way.
    let jacobi = |sweeps: usize, b: &[T]| {
        let keys =
            format!("precond.class=relaxation precond.type=damped_jacobi precond.iters={sweeps}");
        Rig::new(backend, &a, &keys)?.precondition(b)
    };
    let first = jacobi(2, &b)?;
    let both = first.iter().zip(jacobi(1, &residual(&a, &b, &first))?).map(|(&x, more)| x + more);
    assert_close("sweeps", &jacobi(3, &b)?, &Vec::from_iter(both), 1.0);

    // Without smoothing, what the coarse level can represent comes back times the factor.
    let sums = to_rows(&a).iter().map(|row| sum(row.values().copied())).collect::<Vec<_>>();
    let keys = "precond.npre=0 precond.npost=0 precond.coarsening.over_interp=1.7 precond.coarsening.aggr.eps_strong=0";
    assert_close("over_interp", &apply(&a, keys, &sums)?, &[T::from_real(1.7); 144], 1.0);
    Ok(())
}
