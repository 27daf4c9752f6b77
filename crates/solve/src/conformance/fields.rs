//! The automatic choice on edge and face elements, in any order and orientation.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use sparsum_backend::conformance::reference::apply;
use sparsum_backend::{Backend, Result, random_unit};
use sparsum_matrix::{Complex64, Csr, Dense};

use super::whitney::{Space, Whitney};
use crate::precond::Solvable;
use crate::structure::recover_gradient;
use crate::{Family, Options, Sink, Solver, Source, Status};

fn solver<B: Backend, T: Solvable>(
    backend: &B,
    a: &Csr<T>,
    options: Options<T>,
) -> Result<Solver<B, T>> {
    let options = Options { family: Family::Iterative, ..options };
    Solver::new(backend.clone(), a.clone().into(), options, u64::MAX)
}

/// Asserts one attempt by this method, for a load that even a singular matrix can balance.
#[track_caller]
fn converges<B: Backend, T: Solvable>(
    solver: &mut Solver<B, T>,
    a: &Csr<T>,
    (method, most): (&str, usize),
) -> Result<()> {
    let b = apply(a, &Vec::from_iter((0..a.rows()).map(|row| T::from_real(random_unit(row, 9)))));
    let (x, go_on) = (&mut vec![T::ZERO; b.len()], ControlFlow::Continue(()));
    let report = solver.solve(Source::Host(&b), Sink::Host(x), false, &mut |_| go_on)?;
    assert_eq!((report.status, report.attempts.len()), (Status::Converged, 1), "{report:?}");
    assert!(report.method.contains(method) && report.iterations <= most, "{report:?}");
    Ok(())
}

#[track_caller]
fn solves<B: Backend, T: Solvable>(backend: &B, a: &Csr<T>, bound: (&str, usize)) -> Result<()> {
    converges(&mut solver(backend, a, Options::default())?, a, bound)
}

/// Iron, a conductor, no mass at all, a long tube and a higher order need nothing but the matrix.
pub fn edges<B: Backend>(backend: &B) -> Result<()> {
    let is_core = |point: [f64; 3]| point.iter().all(|x| (3.0..6.0).contains(x));
    for (seed, has_walls) in [(1, true), (2, false)] {
        let mesh = Whitney::new([9; 3], Space::Edges, has_walls, seed);
        let iron = |point| [if is_core(point) { 1e-3 } else { 1.0 }, 1e-6];
        solves(backend, &mesh.assemble(iron), ("cg + ams", 45))?;
        solves(backend, &mesh.assemble(|_| [1.0, 0.0]), ("cg + ams", 35))?;
        let eddy =
            |point| [1.0.into(), Complex64::new(1e-6, if is_core(point) { -30.0 } else { 0.0 })];
        solves(backend, &mesh.assemble(eddy), ("bicgstab + ams", 50))?;
    }
    let tube = Whitney::new([150, 2, 2], Space::Edges, false, 3);
    solves(backend, &tube.assemble(|_| [1.0, 1e-4]), ("cg + ams", 45))?;
    let mesh = Whitney::new([7; 3], Space::EdgesOfFirstOrder, true, 4);
    solves(backend, &mesh.assemble(|_| [1.0, 1e-4]), ("cg + ams", 70))?;

    let mesh = Whitney::new([7; 3], Space::Edges, true, 5);
    let matrices =
        [1e-4, 1e-3].map(|mass| mesh.assemble(|_| [1.0.into(), Complex64::new(0.0, mass)]));
    let mut solver =
        solver(backend, &matrices[0], Options { expects_updates: true, ..Options::default() })?;
    converges(&mut solver, &matrices[0], ("ams", 45))?;
    solver.update(matrices[1].clone().into())?;
    converges(&mut solver, &matrices[1], ("ams", 45))
}

/// So do faces whose mass jumps, vanishes, or outweighs the divergence in places.
pub fn faces<B: Backend>(backend: &B) -> Result<()> {
    for (seed, has_walls) in [(1, true), (2, false)] {
        let mesh = Whitney::new([8; 3], Space::Faces, has_walls, seed);
        for masses in [[1e-3; 2], [1e-5, 1e-2], [0.0, 1e-3], [1e3, 1e-3]] {
            let a = mesh.assemble(|point| [1.0, masses[usize::from(point[0] >= 3.0)]]);
            solves(backend, &a, ("cg + woodbury", 50))?;
        }
    }
    Ok(())
}

/// The mesh's operators are used where they fit, and what does not fit is named.
pub fn given_operators<B: Backend>(backend: &B) -> Result<()> {
    let edited = |a: &Csr<f64>, row: &dyn Fn(usize) -> (usize, f64)| {
        let rows =
            (0..a.rows()).map(row).map(|(old, sign)| a.row(old).map(move |(j, v)| (j, sign * v)));
        Csr::from_rows(a.cols(), rows).ok()
    };
    for (space, method) in [(Space::Edges, "cg + ams"), (Space::Faces, "cg + ads")] {
        let mesh = Whitney::new([10; 3], space, true, 6);
        let (a, (gradient, curl)) = (mesh.assemble(|_| [1.0, 1e-4]), mesh.operators());
        let (points, n) = (mesh.coordinates(), a.rows());
        let given = Options {
            gradient: Some(gradient.clone()),
            curl: curl.clone(),
            coordinates: Some(points.clone()),
            ..Options::default()
        };
        converges(&mut solver(backend, &a, given.clone())?, &a, (method, 40))?;
        let potential = curl.as_ref().unwrap_or(&gradient);
        let with_potential = |operator| match space {
            Space::Faces => Options { curl: operator, ..given.clone() },
            _ => Options { gradient: operator, ..given.clone() },
        };
        let with_points = |rows, node: &dyn Fn(usize) -> usize| {
            let coordinates =
                Some(Dense::from_fn(rows, 3, |row, axis| points.row(node(row))[axis]));
            Options { coordinates, ..given.clone() }
        };
        let mut faults = vec![
            (
                with_potential(edited(potential, &|row| ((row + 1) % n, 1.0))),
                "number the unknowns alike",
            ),
            (
                with_potential(edited(potential, &|row| {
                    (row, if row % 9 == 0 { -1.0 } else { 1.0 })
                })),
                "orient the unknowns alike",
            ),
            (
                with_potential(edited(potential, &|row| {
                    (row, if row == 4 { f64::NAN } else { 1.0 })
                })),
                "NaN or an infinity in row 5",
            ),
            (
                with_potential(
                    Csr::from_rows(potential.cols(), (1..n).map(|row| potential.row(row))).ok(),
                ),
                "rows, but the matrix has",
            ),
            (with_points(1330, &|row| row), "is 1330 by 3"),
            (with_points(1331, &|row| row * 580 % 1331), "in the order of the gradient's columns"),
        ];
        let without_points = Options { coordinates: None, ..given.clone() };
        if space == Space::Faces {
            let turned = edited(&gradient, &|row| (row, if row % 2 == 0 { -1.0 } else { 1.0 }));
            faults.push((
                Options { gradient: turned, ..given.clone() },
                "curl of the gradient is not zero",
            ));
            faults.push((Options { gradient: None, ..given.clone() }, "needs the gradient"));
            faults.push((without_points, "needs three coordinates"));
        } else {
            converges(&mut solver(backend, &a, without_points)?, &a, (method, 45))?;
        }
        for (options, words) in faults {
            let fault = solver(backend, &a, options).err().expect(words).to_string();
            assert!(fault.contains(words), "{fault}");
        }
    }
    Ok(())
}

/// The recovered gradient is the mesh's, whatever the seed, and the same every time.
pub fn gradients<B: Backend>(backend: &B) -> Result<()> {
    let columns = |gradient: &Csr<f64>| {
        let mut columns = vec![Vec::new(); gradient.cols()];
        (0..gradient.rows())
            .for_each(|row| gradient.row(row).for_each(|(j, g)| columns[j].push((row, g))));
        let from_first = |star: &Vec<(usize, f64)>| {
            Vec::from_iter(star.iter().map(|&(row, g)| (row, g == star[0].1)))
        };
        BTreeSet::from_iter(columns.iter().map(from_first))
    };
    for seed in 0..8 {
        let has_walls = seed % 2 == 0;
        let mesh = Whitney::new([4 + seed as usize, 5, 6], Space::Edges, has_walls, seed);
        let a = mesh.assemble(|point| [if point[0] < 2.0 { 1e-3 } else { 1.0 }, 1e-7]);
        let matrix = backend.upload(&a.clone().into())?;
        let recover =
            || backend.download(&recover_gradient(backend, &matrix, None)?.expect("edges").0);
        let found = recover()?;
        // A node inside this mesh has 14 edges, and one on a wall has fewer that are free.
        let mut expected = columns(&mesh.operators().0);
        expected.retain(|star| !has_walls || star.len() == 14);
        assert!(columns(&found) == expected && found == recover()?, "seed {seed}");
        let is_oriented =
            |row| found.row(row).len() < 2 || found.row(row).map(|e| e.1).sum::<f64>() == 0.0;
        assert!((0..a.rows()).all(is_oriented), "seed {seed}");
    }
    Ok(())
}
