//! The library as the guest of a program that starts and ends MPI itself.

#![cfg(feature = "mpi")]

use std::process::Command;

use mpi::Threading;
use mpi::ffi::{RSMPI_COMM_NULL, RSMPI_Comm_c2f};
use mpi::raw::AsRaw;
use mpi::topology::Color;
use mpi::traits::{Communicator, Destination, Source};
use sparsum::dist::{Matrix, Partition, World};
use sparsum::{Backend, Family, Options, Solver, Status};

const LEVEL: &str = "TEST_THREAD_LEVEL";

/// Starts itself again under `mpirun`, where it is that program.
#[test]
fn two_groups_of_ranks_solve_a_system_each() {
    if let Ok(level) = std::env::var(LEVEL) {
        return host(if level == "funneled" { Threading::Funneled } else { Threading::Serialized });
    }
    for level in ["funneled", "serialized"] {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(["--oversubscribe", "--timeout", "100", "-n", "5"]);
        mpirun
            .arg(std::env::current_exe().unwrap())
            .envs([(LEVEL, level), ("RAYON_NUM_THREADS", "1")]);
        assert!(mpirun.status().unwrap().success(), "{level}");
    }
}

fn host(level: Threading) {
    // SAFETY: here and below, a handle is null or live, and one thread at a time calls MPI.
    let from_null = || unsafe { World::from_communicator(RSMPI_COMM_NULL) }.err().unwrap();
    assert!(from_null().to_string().contains("not running"));
    let (universe, level) = mpi::initialize_with_threading(level).unwrap();
    assert!(from_null().to_string().contains("MPI_COMM_NULL") && World::start().is_none());

    let colour = universe.world().rank() % 2;
    let group = universe.world().split_by_color(Color::with_value(colour)).unwrap();
    // SAFETY: as above.
    let world = unsafe {
        match colour {
            0 => World::from_communicator(group.as_raw()),
            _ => World::from_fortran(RSMPI_Comm_c2f(group.as_raw())),
        }
    };
    let world = world.unwrap();
    assert_eq!([world.rank(), world.ranks()], [group.rank(), group.size()].map(|n| n as usize));

    // A message of the host's is under way all the while, and must reach nobody else.
    if group.rank() == 1 {
        group.process_at_rank(0).send(&42u64);
    }
    let (mut solver, b) = chain(&world, 3000 + 500 * colour as usize);
    let (x, report) = solver.solve(&b).unwrap();
    assert!(report.status == Status::Converged && x.iter().all(|x| (x - 1.0).abs() < 1e-6));
    if group.rank() == 0 {
        assert_eq!(group.process_at_rank(1).receive::<u64>().0, 42);
    }

    moved_rows_take_new_values(&world);

    let clone = world.clone();
    let elsewhere =
        std::thread::spawn(move || Matrix::<f64>::from_rows(&clone, vec![0], &[], vec![]).is_ok());
    assert_eq!(elsewhere.join().unwrap(), level >= Threading::Serialized);

    drop((solver, world));
    // SAFETY: as above.
    let survivor = unsafe { World::from_communicator(universe.world().as_raw()) }.unwrap();
    assert_eq!(survivor.each(1u8), [1; 5]);
    drop((group, universe));
    drop(survivor);
}

/// A solver for a tridiagonal matrix, and this rank's part of the b whose solution is ones.
fn chain(world: &World, rows: usize) -> (Solver<f64>, Vec<f64>) {
    let partition =
        Partition::balanced(world, rows, Partition::grain(rows, &[], &[]), |row| 3 * row);
    let (mut offsets, mut columns, mut values, mut b) = (vec![0], vec![], vec![], vec![]);
    for row in partition.rows_of(world.rank()) {
        let near = row.saturating_sub(1)..rows.min(row + 2);
        b.push(3.1 - near.len() as f64);
        values.extend(near.clone().map(|column| if column == row { 2.1 } else { -1.0 }));
        columns.extend(near.map(|column| column as u64));
        offsets.push(columns.len());
    }
    let a = Matrix::from_rows(world, offsets, &columns, values).unwrap();
    (Solver::distributed(a, &Backend::Cpu, Options::default()).unwrap(), b)
}

/// An unsymmetric ring, numbered in leaps, so that nearly every row reaches another rank.
fn moved_rows_take_new_values(world: &World) {
    const ROWS: usize = 6000;
    let own = Partition::balanced(world, ROWS, 1, |row| row).rows_of(world.rank());
    let columns_of = |row: usize| {
        let mut columns = [row, (row + 2477) % ROWS, (row + ROWS - 2477) % ROWS];
        columns.sort_unstable();
        columns
    };
    let entry = |i: usize, j: usize, step: f64| {
        if i == j { 2.0 + step } else { -(((3 * i + j) % 7 + 1) as f64) / 7.0 }
    };
    let values =
        |step| Vec::from_iter(own.clone().flat_map(|i| columns_of(i).map(|j| entry(i, j, step))));
    let columns = Vec::from_iter(own.clone().flat_map(columns_of).map(|column| column as u64));
    let a = Matrix::from_rows(
        world,
        (0..=own.len()).map(|row| 3 * row).collect(),
        &columns,
        values(0.1),
    )
    .unwrap();
    let mut options = Options::default();
    options.family = Family::Iterative;
    let mut solver = Solver::distributed(a, &Backend::Cpu, options).unwrap();
    solver.update_values(&values(0.3)).unwrap();

    let exact = |row: usize| 1.0 + (row % 13) as f64;
    let times = |entry: &dyn Fn(usize, usize) -> f64| {
        Vec::from_iter(
            own.clone().map(|i| columns_of(i).map(|j| entry(i, j) * exact(j)).iter().sum::<f64>()),
        )
    };
    let b = times(&|i, j| entry(i, j, 0.3));
    let plain = solver.solve(&b).unwrap();
    assert!(
        plain.1.reason.contains("repartitioned")
            && solver.check(&b, &plain.0).unwrap().shortfall.is_none()
    );
    for (x, _) in [plain, solver.solve_transpose(&times(&|i, j| entry(j, i, 0.3))).unwrap()] {
        assert!(
            x.len() == own.len()
                && x.iter().zip(own.clone()).all(|(x, row)| (x - exact(row)).abs() < 1e-5)
        );
    }
}
