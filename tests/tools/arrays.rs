//! A solver on the caller's own arrays, and its typed options.

use std::ops::ControlFlow;

use sparsum::{
    Backend, Context, Csr, CsrView, Dense, DenseOptions, DenseSolver, Error, Event, Family,
    Options, Solver, Start, Status, rigid_body_modes,
};
use sparsum_backend::random_unit;
use sparsum_solve::gallery::poisson;

pub fn options(settings: &str) -> Options<f64> {
    let mut options = Options::default();
    (options.family, options.expects_updates) = (Family::Iterative, true);
    for (key, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        options.parameters.set(key, value).unwrap();
    }
    options
}

pub fn go_on(_: Event<'_>) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

pub fn indices<I: TryFrom<usize>>(from: impl IntoIterator<Item = usize>) -> Vec<I> {
    from.into_iter().map(|index| I::try_from(index).ok().unwrap()).collect()
}

/// The same pattern with a heavier diagonal.
pub fn stiffer(a: &Csr<f64>) -> Csr<f64> {
    a.map(|i, j, value| if i == j { value + 0.3 * random_unit(i, 1).abs() } else { value })
}

/// Unsymmetric, with full blocks of `size` unknowns on a grid.
pub fn cells(size: usize) -> Csr<f64> {
    let grid = &poisson(8).unwrap();
    let row = |i: usize| {
        let entry = move |j: usize, value: f64| {
            (j, value * if i % size == j % size { 1.0 } else { 0.05 * random_unit(i + 7 * j, 2) })
        };
        grid.row(i / size).flat_map(move |(node, value)| {
            (node * size..(node + 1) * size).map(move |j| entry(j, value))
        })
    };
    Csr::from_rows(grid.rows() * size, (0..grid.rows() * size).map(row)).unwrap()
}

fn own_arrays(backend: &Backend) {
    let (a, context) = (poisson(20).unwrap(), Context::default().with_backend(backend.clone()));
    let (b, new) = (vec![1.0; a.rows()], stiffer(&a));
    let mut owning = Solver::in_context(a.clone(), &context, options("")).unwrap();
    let first = owning.solve(&b).unwrap().0;
    owning.update(new.clone()).unwrap();
    let second = owning.solve(&b).unwrap().0;

    let (offsets, columns) =
        (|| a.offsets().iter().copied(), || a.columns().iter().map(|&j| j as usize));
    let narrow = (indices::<i32>(offsets()), indices::<i32>(columns()));
    let wide = (indices::<i64>(offsets()), indices::<i64>(columns()));
    let views = [
        CsrView::new(a.cols(), &narrow.0, &narrow.1, a.values()),
        CsrView::new(a.cols(), &wide.0, &wide.1, a.values()),
    ];
    for (view, copies) in views.into_iter().zip([true, false]) {
        let mut solver = Solver::borrowing(view.unwrap(), &context, options("")).unwrap();
        let mut x = vec![f64::NAN; a.rows()];
        solver.solve_into(&b, &mut x, Start::Zero, &mut go_on).unwrap();
        assert_eq!(x, first);
        assert_eq!(solver.solve_into(&b, &mut x, Start::Guess, &mut go_on).unwrap().iterations, 0);

        let refused =
            [solver.update_values(&b), solver.update_values(&vec![f64::NAN; a.entries()])];
        assert!(refused.iter().all(|result| matches!(result, Err(Error::Input(_)))), "{refused:?}");
        assert_eq!(solver.check(&b, &first).unwrap().shortfall, None);
        if copies {
            solver.update_values(new.values())
        } else {
            solver.update_borrowed(new.values())
        }
        .unwrap();
        assert_eq!(solver.solve(&b).unwrap().0, second);
    }
}

/// The caller's own conjugate gradients take as many iterations as the solver's.
fn preconditioner_alone(backend: &Backend) {
    let a = poisson(20).unwrap();
    let mut solver = Solver::with_options(a.clone(), backend, options("solver.type=cg")).unwrap();
    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
    let [mut r, mut z, mut p] = [1.0, 0.0, 0.0].map(|value| vec![value; a.rows()]);
    let (b, mut last_rho, mut iterations) = (r.clone(), 1.0, 0);
    while dot(&r, &r) > 1e-16 * dot(&b, &b) && iterations < 100 {
        solver.precondition(&r, &mut z).unwrap();
        let rho = dot(&r, &z);
        p.iter_mut().zip(&z).for_each(|(p, z)| *p = z + rho / last_rho * *p);
        let q: Vec<f64> =
            (0..a.rows()).map(|i| a.row(i).map(|(j, value)| value * p[j]).sum()).collect();
        let alpha = rho / dot(&p, &q);
        r.iter_mut().zip(q).for_each(|(r, q)| *r -= alpha * q);
        (last_rho, iterations) = (rho, iterations + 1);
    }
    assert!(solver.solve(&b).unwrap().1.iterations.abs_diff(iterations) <= 1, "{iterations}");
    assert!(matches!(solver.precondition(&b, &mut z[1..]), Err(Error::Input(_))));
}

/// Four times the values give a quarter of the preconditioner, whatever its parts.
fn every_kind_updates(backend: &Backend) {
    let a = cells(2);
    let (b, larger) = (vec![1.0; a.rows()], a.map(|_, _, value| 4.0 * value));
    for settings in [
        "precond.coarsening.type=pmis precond.relax.type=cf_jacobi",
        "precond.type=ilu0",
        "precond.class=nested precond.solver.maxiter=2",
        "precond.pmask_pattern=%0:2 precond.approximation=lsc solver.maxiter=8",
        "precond.class=cpr precond.sprecond.class=amg",
        "precond.class=cpr precond.pprecond.class=direct",
    ] {
        let mut solver = Solver::with_options(a.clone(), backend, options(settings)).unwrap();
        let [mut before, mut after] = [b.clone(), b.clone()];
        solver.precondition(&b, &mut before).unwrap();
        solver.update_values(larger.values()).unwrap();
        solver.precondition(&b, &mut after).unwrap();
        let largest = before.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        assert!(
            before.iter().zip(after).all(|(x, y)| (x - 4.0 * y).abs() <= 1e-4 * largest),
            "{settings}"
        );
    }
}

#[test]
fn on_the_cpu() {
    [own_arrays, preconditioner_alone, every_kind_updates]
        .iter()
        .for_each(|test| test(&Backend::Cpu));
}

#[test]
#[ignore = "needs a GPU"]
fn on_a_gpu() {
    let backend = Backend::Cuda(crate::device::cuda(None));
    [own_arrays, preconditioner_alone, every_kind_updates].iter().for_each(|test| test(&backend));
}

#[test]
fn typed_options_do_what_their_keys_do() {
    let a = cells(3);
    let solve = |settings: &str, set: &dyn Fn(&mut Options<f64>)| {
        let mut options = options(settings);
        set(&mut options);
        let (x, report) =
            Solver::with_options(a.clone(), &Backend::Cpu, options)?.solve(&vec![1.0; a.rows()])?;
        assert_eq!(report.status, Status::Converged);
        Ok::<_, Error>((report.method, x))
    };
    let mask = Vec::from_iter((0..a.rows()).map(|row| row % 3 == 1));
    let masked = solve("", &|options| options.pressure_mask = Some(mask.clone())).unwrap();
    assert_eq!(masked, solve("precond.pmask_pattern=%1:3", &|_| ()).unwrap());
    assert!(solve("", &|options| options.pressure_mask = Some(mask[1..].to_vec())).is_err());
    let weighted = solve("", &|options| options.cpr_weights = Some(vec![1.0; a.rows()])).unwrap();
    assert_eq!(weighted, solve("precond.class=cpr_drs", &|_| ()).unwrap());

    let nodes = Dense::from_fn(a.rows() / 3, 3, |node, axis| (node >> (3 * axis) & 7) as f64);
    let modes =
        |options: &mut Options<f64>| options.near_null_space = rigid_body_modes(&nodes, 3).ok();
    let placed = solve("", &|options| options.coordinates = Some(nodes.clone())).unwrap();
    assert_eq!(placed, solve("", &modes).unwrap());
    assert_ne!(placed, solve("", &|_| ()).unwrap());

    // The pattern says three.
    let (method, _) = solve("precond.class=cpr", &|options| options.block_size = Some(6)).unwrap();
    assert!(method.contains("cpr(6x6"), "{method}");
}

#[test]
fn a_dense_solver_factors_once() {
    let a = Dense::from_fn(40, 40, |i, j| random_unit(40 * i + j, 3));
    let (mut solver, mut setups) = (DenseSolver::new(&a).unwrap(), 0);
    for column in 0..3 {
        let mut count = |event: Event<'_>| {
            setups += usize::from(matches!(event, Event::Setup(_)));
            ControlFlow::Continue(())
        };
        let (x, report) = solver
            .solve_columns(&[&Vec::from_iter(a.column(column))], None, &mut count)
            .unwrap()
            .remove(0);
        let error = x
            .iter()
            .enumerate()
            .map(|(i, x)| (x - f64::from(i == column)).abs())
            .fold(0.0, f64::max);
        assert!(
            report.status == Status::Converged && error.max(report.error_estimate) < 1e-11,
            "{report:?}"
        );
    }
    assert!(setups == 1 && matches!(solver.solve(&[1.0]), Err(Error::Input(_))));
    let mut options = DenseOptions::default();
    options.parameters.set("solver.type", "cg").unwrap();
    assert!(matches!(
        DenseSolver::in_context(&a, &Context::default(), &options),
        Err(Error::Parameter(_))
    ));
}
