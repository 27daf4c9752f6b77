//! The automatic choice on finite elements: it finds their structure however they are numbered, and
//! so takes one attempt and few iterations.

use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::conformance::reference::{Rows, to_csr};
use sparsum_backend::conformance::samples::diffusion;
use sparsum_backend::{Backend, Result, priority, random_unit};
use sparsum_matrix::{Csr, Dense};

use super::elements::{Mesh, Shape, dot, hooke};
use super::harness::parameters;
use crate::{Family, Options, Report, Sink, Solver, Source, Status};

/// The matrix of these unknowns, in this order.
fn picked(a: &Rows<f64>, unknowns: &[usize]) -> Arc<Csr<f64>> {
    let mut places = vec![None; a.len()];
    unknowns.iter().enumerate().for_each(|(place, &old)| places[old] = Some(place));
    let row = |&old: &usize| a[old].iter().filter_map(|(&j, &v)| Some((places[j]?, v))).collect();
    to_csr(unknowns.len(), &unknowns.iter().map(row).collect())
}

/// The unknowns node by node, component by component, and at random.
fn orders(unknowns: impl Iterator<Item = usize>, size: usize) -> [Vec<usize>; 3] {
    let unknowns: Vec<usize> = unknowns.collect();
    let keys: [&dyn Fn(usize) -> usize; 3] =
        [&|i| i, &|i| i % size, &|i| priority(i as u32) as usize];
    keys.map(|key| {
        let mut order = unknowns.clone();
        order.sort_by_key(|&i| key(i));
        order
    })
}

fn solver<B: Backend>(
    backend: &B,
    a: &Arc<Csr<f64>>,
    options: Options<f64>,
) -> Result<Solver<B, f64>> {
    Solver::new(
        backend.clone(),
        a.clone(),
        Options { family: Family::Iterative, ..options },
        u64::MAX,
    )
}

/// Solves for a load that is the same in every numbering.
fn run<B: Backend>(solver: &mut Solver<B, f64>, unknowns: &[usize]) -> Result<Report> {
    let b: Vec<f64> = unknowns.iter().map(|&i| (i % 7) as f64).collect();
    let (x, go_on) = (&mut vec![0.0; b.len()], ControlFlow::Continue(()));
    let report = solver.solve(Source::Host(&b), Sink::Host(x), false, &mut |_| go_on)?;
    assert_eq!((report.status, report.attempts.len()), (Status::Converged, 1), "{report:?}");
    Ok(report)
}

fn solve<B: Backend>(
    backend: &B,
    a: &Rows<f64>,
    unknowns: &[usize],
    options: Options<f64>,
) -> Result<Report> {
    run(&mut solver(backend, &picked(a, unknowns), options)?, unknowns)
}

fn named(settings: &str) -> Result<Options<f64>> {
    Ok(Options {
        parameters: parameters(&format!("solver.maxiter=2000 {settings}"))?,
        ..Options::default()
    })
}

fn placed(mesh: &Mesh, nodes: &[usize]) -> Options<f64> {
    let points = Dense::from_fn(nodes.len(), 3, |row, axis| mesh.points[nodes[row]][axis]);
    Options { coordinates: Some(points), ..Options::default() }
}

/// A cantilever needs no coordinates, and takes them in any order, with rollers too.
pub fn solids<B: Backend>(backend: &B) -> Result<()> {
    let mesh = Mesh::new([40, 4, 4], false);
    let a = mesh.assemble(3, hooke);
    let is_clamped = |i: usize| mesh.points[i / 3][0] == 0.0;
    let is_on_rollers = |i: usize| i.is_multiple_of(3) && mesh.points[i / 3][0] == 40.0;
    let nodes: Vec<usize> = (0..mesh.vertices).filter(|node| !is_clamped(3 * node)).collect();
    for has_rollers in [false, true] {
        let free = (0..a.len()).filter(|&i| !(is_clamped(i) || has_rollers && is_on_rollers(i)));
        for (kind, order) in orders(free, 3).iter().enumerate() {
            let of_unknowns = Vec::from_iter(order.iter().map(|i| i / 3));
            let mut options = vec![Options::default(), placed(&mesh, &of_unknowns)];
            options.extend((kind < 2).then(|| placed(&mesh, &nodes)));
            for (given, options) in options.into_iter().enumerate() {
                let iterations = solve(backend, &a, order, options)?.iterations;
                assert!(
                    iterations <= 45,
                    "{iterations}: rollers {has_rollers}, order {kind}, options {given}"
                );
            }
        }
    }
    // So many rollers leave a multiple of three rows, and all other nodes in their places.
    let is_removed = |i: usize| is_clamped(i) || is_on_rollers(i) && i / 3 != 40;
    let mut order = Vec::from_iter((0..a.len()).filter(|&i| !is_removed(i)));
    order.sort_by_key(|i| i / 3 % 41);
    assert_eq!(3 * nodes.len() - order.len(), 24);
    let reason = solve(backend, &a, &order, Options::default())?.reason;
    assert!(reason.contains("nodes of 3 unknowns that stand apart"), "{reason}");

    let [by_node, strided, _] = orders((0..a.len()).filter(|&i| !is_clamped(i)), 3);

    let without =
        solve(backend, &a, &by_node, named("precond.coarsening.aggr.find_rotations=false")?)?;
    assert!(without.iterations > 60, "the test is too easy: {}", without.iterations);

    solve(backend, &a, &strided, named("system.reorder=true solver.tol=1e-3")?)?;

    let scalar = picked(&mesh.assemble(1, |_, v, _, u| dot(u.gradient, v.gradient)), &nodes[1..]);
    let fault =
        solver(backend, &scalar, placed(&mesh, &nodes[1..])).err().expect("no solid").to_string();
    assert!(fault.contains("do not fit 1 unknowns a node"), "{fault}");

    let all_nodes = placed(&mesh, &Vec::from_iter(0..mesh.vertices));
    let fault =
        solver(backend, &picked(&a, &strided), all_nodes).err().expect("a misfit").to_string();
    assert!(
        fault.contains("coordinates of 1025 nodes") && fault.contains("belong to 1000"),
        "{fault}"
    );
    Ok(())
}

/// A penalty on the supports, or their identity rows, hides no rotation.
pub fn supports<B: Backend>(backend: &B) -> Result<()> {
    let mesh = Mesh::new([40, 4, 4], false);
    let is_clamped = |i: usize| mesh.points[i / 3][0] == 0.0;
    for is_penalty in [false, true] {
        let mut a = mesh.assemble(3, hooke);
        for (i, j, value) in a
            .iter_mut()
            .enumerate()
            .flat_map(|(i, row)| row.iter_mut().map(move |(&j, v)| (i, j, v)))
        {
            match is_penalty {
                true if i == j && is_clamped(i) => *value = 1e30,
                false if is_clamped(i) || is_clamped(j) => *value = f64::from(u8::from(i == j)),
                _ => {}
            }
        }
        for order in &orders(0..a.len(), 3)[..2] {
            let iterations = solve(backend, &a, order, Options::default())?.iterations;
            assert!(iterations <= 35, "{iterations}: penalty {is_penalty}");
        }
    }
    Ok(())
}

/// On a regular mesh many entries cancel, and some packages leave them out.
pub fn cancelled_entries<B: Backend>(backend: &B) -> Result<()> {
    let mut mesh = Mesh::new([40, 4, 4], false);
    mesh.points.iter_mut().for_each(|point| *point = point.map(f64::round));
    let mut a = mesh.assemble(3, hooke);
    a.iter_mut().for_each(|row| row.retain(|_, value| value.abs() > 1e-12));
    let nodes = Vec::from_iter((0..mesh.vertices).filter(|&node| mesh.points[node][0] > 0.0));
    // The second kind of rollers leaves a multiple of three rows.
    for (axis, place, spared) in [(0, 40.0, 0), (0, 40.0, 40), (1, 0.0, 0)] {
        let is_on_rollers =
            |i: usize| i % 3 == axis && mesh.points[i / 3][axis] == place && i / 3 != spared;
        let free = (0..a.len()).filter(|&i| mesh.points[i / 3][0] > 0.0 && !is_on_rollers(i));
        let [by_node, others @ ..] = orders(free, 3);
        for options in [Options::default(), placed(&mesh, &nodes)] {
            let report = solve(backend, &a, &by_node, options)?;
            assert!(report.iterations <= 55, "rollers along {axis}: {report:?}");
        }
        // In the other orders, only the places tell the nodes.
        for order in others {
            let options = placed(&mesh, &Vec::from_iter(order.iter().map(|i| i / 3)));
            let [given, without] = [options, Options::default()].map(|options| {
                solver(backend, &picked(&a, &order), options)
                    .and_then(|mut solver| run(&mut solver, &order))
                    .map(|report| report.iterations)
            });
            let (given, without) = (given?, without?);
            assert!(2 * given <= without, "rollers along {axis}: {given} against {without}");
        }
    }
    // Rollers that stay as identity rows leave every node in its place.
    let is_held =
        |i: usize| mesh.points[i / 3][0] == 0.0 || i % 3 == 1 && mesh.points[i / 3][1] == 0.0;
    for (i, row) in a.iter_mut().enumerate() {
        row.retain(|&j, _| i == j || !(is_held(i) || is_held(j)));
    }
    let report = solve(backend, &a, &Vec::from_iter(0..a.len()), Options::default())?;
    assert!(report.reason.contains("3x3 blocks") && report.iterations <= 55, "{report:?}");
    Ok(())
}

/// The first coarse level of a hierarchical basis is that of the vertices, and outlasts an update.
pub fn hierarchical_bases<B: Backend>(backend: &B) -> Result<()> {
    let mesh = Mesh::new([12, 4, 4], true);
    let laplace: fn(_, Shape, _, Shape) -> f64 = |_, v, _, u| dot(u.gradient, v.gradient);
    for (size, form, most) in [(1, laplace, 22), (3, hooke, 45)] {
        let a = mesh.assemble(size, form);
        for order in orders((0..a.len()).filter(|i| mesh.points[i / size][0] > 0.0), size) {
            let (matrix, options) =
                (picked(&a, &order), Options { expects_updates: true, ..Options::default() });
            let mut solver = solver(backend, &matrix, options)?;
            let first = run(&mut solver, &order)?;
            let vertices = first.levels[1].rows / size;
            assert!((300..340).contains(&vertices) && first.iterations <= most, "{first:?}");
            solver.update(Arc::new(matrix.map(|_, _, value| 3.0 * value)))?;
            let second = run(&mut solver, &order)?;
            assert!(second.iterations.abs_diff(first.iterations) <= 2, "{second:?}");
        }
    }
    Ok(())
}

/// Taylor-Hood flow and Biot's consolidation, with either sign.
pub fn mixed_pairs<B: Backend>(backend: &B) -> Result<()> {
    let mesh = Mesh::new([10, 4, 4], true);
    for (is_solid, name, most) in
        [(false, "cahouet_chabard", 60), (true, "3x3 blocks, from vertices", 70)]
    {
        let mut a = mesh.assemble(4, |i, v, j, u| match (i, j) {
            (3, 3) if is_solid => -0.1 * dot(u.gradient, v.gradient),
            (3, 3) => 0.0,
            (3, _) => -v.value * u.gradient[j],
            (_, 3) => -u.value * v.gradient[i],
            _ if is_solid => hooke(i, v, j, u),
            _ => f64::from(u8::from(i == j)) * dot(u.gradient, v.gradient),
        });
        let is_free = |&i: &usize| match mesh.points[i / 4] {
            _ if i % 4 == 3 => i / 4 < mesh.vertices,
            [x, y, z] => x > 0.0 && (is_solid || y % 4.0 > 0.0 && z % 4.0 > 0.0),
        };
        for order in orders((0..a.len()).filter(is_free), 4) {
            let report = solve(backend, &a, &order, Options::default())?;
            assert!(report.method.contains(name) && report.iterations <= most, "{report:?}");
            a.iter_mut().flat_map(|row| row.values_mut()).for_each(|value| *value = -*value);
        }
    }
    Ok(())
}

/// A body that only multipliers hold.
pub fn multipliers<B: Backend>(backend: &B) -> Result<()> {
    let mesh = Mesh::new([30, 4, 4], false);
    let mut a = mesh.assemble(3, hooke);
    for held in (0..a.len()).filter(|i| mesh.points[i / 3][0] == 0.0) {
        let multiplier = a.len();
        a[held].insert(multiplier, 1e-3);
        a.push([(held, 1e-3)].into());
    }
    for order in orders(0..a.len(), 3) {
        let report = solve(backend, &a, &order, Options::default())?;
        assert!(report.method.contains("augmented") && report.iterations <= 60, "{report:?}");
    }
    Ok(())
}

/// Rubber and thin walls are told from each other, and rubber's rotations are found.
pub fn soft_solids<B: Backend>(backend: &B) -> Result<()> {
    let mut mesh = Mesh::new([16, 2, 2], true);
    mesh.is_nodal = true;
    let free = |mesh: &Mesh| {
        Vec::from_iter((0..3 * mesh.points.len()).filter(|i| mesh.points[i / 3][0] > 0.0))
    };
    let a =
        mesh.assemble(3, |i, v, j, u| hooke(i, v, j, u) + 500.0 * v.gradient[i] * u.gradient[j]);
    let unknowns = free(&mesh);
    solve(backend, &a, &unknowns, Options::default())?;
    // A named method gets the same cycle on every backend.
    let cg = || named("solver.type=cg");
    let found = solve(backend, &a, &unknowns, cg()?)?;
    let points = placed(&mesh, &Vec::from_iter(unknowns.iter().map(|i| i / 3))).coordinates;
    let given = solve(backend, &a, &unknowns, Options { coordinates: points, ..cg()? })?;
    assert!(found.reason.contains("nearly incompressible"), "{found:?}");
    let plain =
        solve(backend, &a, &unknowns, named("precond.coarsening.aggr.incompressible=false")?)?;
    let counts = [given, found, plain].map(|report| report.iterations);

    assert!(4 * counts[1] <= 5 * counts[0] && 5 * counts[1] <= 4 * counts[2], "{counts:?}");

    let mut mesh = Mesh::new([10, 10, 1], true);
    mesh.is_nodal = true;
    mesh.points.iter_mut().for_each(|point| point[2] *= 0.2);
    let a = mesh.assemble(3, hooke);
    solve(backend, &a, &free(&mesh), Options::default())?;
    let report = solve(backend, &a, &free(&mesh), cg()?)?;
    let plain = solve(
        backend,
        &a,
        &free(&mesh),
        named("precond.relax.degree=2 precond.ncycle=1 precond.coarsening.eps_strong=0.25")?,
    )?;
    assert!(
        !report.reason.contains("incompressible") && 4 * report.iterations <= 3 * plain.iterations,
        "{report:?}"
    );
    Ok(())
}

/// Oseen's equations in Taylor-Hood elements, and Stokes flow in stabilised linear ones.
pub fn flows<B: Backend>(backend: &B) -> Result<()> {
    for (is_quadratic, wind, name, most) in
        [(true, 6.0, "ilu0", 70), (false, 0.0, "cahouet_chabard", 50)]
    {
        let mesh = Mesh::new(if is_quadratic { [10, 4, 4] } else { [30, 6, 6] }, is_quadratic);
        let a = mesh.assemble(4, |i, v, j, u| match (i, j) {
            (3, 3) if is_quadratic => 0.0,
            (3, 3) => -0.1 * dot(u.gradient, v.gradient),
            (3, _) => -v.value * u.gradient[j],
            (_, 3) => -u.value * v.gradient[i],
            _ => {
                f64::from(u8::from(i == j))
                    * (dot(u.gradient, v.gradient) + wind * u.gradient[0] * v.value)
            }
        });
        let width = mesh.points[mesh.vertices - 1][1];
        let is_free = |&i: &usize| match mesh.points[i / 4] {
            _ if i % 4 == 3 => i / 4 < mesh.vertices,
            [x, y, z] => x > 0.0 && y % width > 0.0 && z % width > 0.0,
        };
        for order in orders((0..a.len()).filter(is_free), 4) {
            let report = solve(backend, &a, &order, Options::default())?;
            assert!(report.method.contains(name) && report.iterations <= most, "{report:?}");
        }
    }
    Ok(())
}

/// With each unknown in a unit and a sign of its own, only a failed attempt can show the smooth modes.
pub fn slow_modes<B: Backend>(backend: &B) -> Result<()> {
    let unit = |i: usize| 10f64.powf(random_unit(i, 1)).copysign(random_unit(i, 2));
    let a = Arc::new(diffusion::<f64>(260, 0.0, 0.0, 1.0).map(|i, j, v| unit(i) * v * unit(j)));
    let b = Vec::from_iter((0..a.rows()).map(unit));
    let (x, go_on) = (&mut vec![0.0; b.len()], ControlFlow::Continue(()));
    let report = solver(backend, &a, Options::default())?.solve(
        Source::Host(&b),
        Sink::Host(x),
        false,
        &mut |_| go_on,
    )?;
    assert_eq!((report.status, report.attempts.len()), (Status::Converged, 2), "{report:?}");
    assert!(
        report.method.contains("slow mode") && report.attempts[1].iterations < 150,
        "{report:?}"
    );
    Ok(())
}
