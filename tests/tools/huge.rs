//! A matrix with more entries than a 32-bit offset can count.

use rayon::prelude::*;
use sparsum::{Backend, Csr, Cuda, Device, Family, Options, Solver, Status};
use sparsum_matrix::memory;

const REACH: usize = 40;
const WIDTH: usize = 2 * REACH + 1;
const ROWS: usize = (1 << 31) / WIDTH + 100_003;

/// Diffusion on a ring, in which each point sees many neighbours.
fn ring() -> Csr<f64> {
    let (mut columns, mut values) = (memory::zeroed(ROWS * WIDTH), memory::zeroed(ROWS * WIDTH));
    let rows = columns.par_chunks_mut(WIDTH).zip(values.par_chunks_mut(WIDTH)).enumerate();
    rows.for_each(|(row, (columns, values)): (usize, (&mut [u32], &mut [f64]))| {
        (row + ROWS - REACH..).zip(&mut *columns).for_each(|(j, to)| *to = (j % ROWS) as u32);
        columns.sort_unstable();
        let diagonal = 2.0 * REACH as f64 + 0.01 + 0.01 * (row % 7) as f64;
        for (value, &column) in values.iter_mut().zip(&*columns) {
            *value = if column as usize == row { diagonal } else { -1.0 };
        }
    });
    Csr::new(ROWS, (0..=ROWS).map(|row| row * WIDTH).collect(), columns, values).unwrap()
}

#[test]
#[ignore = "needs a GPU with 80 GB, and 30 GB on the host"]
fn multigrid_solves_beyond_two_billion_entries() {
    let a = ring();
    assert!(a.entries() > 1 << 31);
    let exact = |row: usize| 1.0 + (row % 1000) as f64 / 1000.0;
    let product = |row| a.row(row).map(|(column, value)| value * exact(column)).sum();
    let b: Vec<f64> = (0..ROWS).into_par_iter().map(product).collect();
    let cuda = Device::open(0).and_then(Cuda::new).unwrap();
    // A band is cheap to factorise, which the automatic choice may see.
    let mut options = Options::default();
    options.family = Family::Iterative;
    let solver = Solver::with_options(a, &Backend::Cuda(cuda), options);
    let (x, report) = solver.unwrap().solve(&b).unwrap();
    assert!(report.status == Status::Converged && report.levels.len() > 1, "{report:?}");
    assert!((0..ROWS).all(|row| (x[row] - exact(row)).abs() < 1e-4));
}
