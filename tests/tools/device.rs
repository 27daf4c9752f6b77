//! Matrices and vectors that stay on a GPU, and the CPU that takes over from a full one.

use sparsum::{
    Backend, Context, Csr, Cuda, Device, DeviceArray, DeviceCsr, Error, Family, Index, Solver,
    Start, Status,
};
use sparsum_solve::gallery::poisson;

use crate::arrays::{cells, go_on, indices, options, stiffer};

pub fn cuda(budget: Option<u64>) -> Cuda {
    Cuda::with_budget(Device::open(0).unwrap(), budget).unwrap()
}

fn matches_the_host<I: Index + TryFrom<usize>>(cuda: &Cuda, a: &Csr<f64>, family: Family) {
    let (b, new, mut options) = (vec![1.0; a.rows()], stiffer(a), options(""));
    options.family = family;
    let mut from_host =
        Solver::with_options(a.clone(), &Backend::Cuda(cuda.clone()), options.clone()).unwrap();

    let offsets = DeviceArray::from_host(cuda, &indices::<I>(a.offsets().iter().copied())).unwrap();
    let columns =
        DeviceArray::from_host(cuda, &indices::<I>(a.columns().iter().map(|&j| j as usize)))
            .unwrap();
    let [owner, new_values, on_device, mut x] = [a.values(), new.values(), &b, &b]
        .map(|values| DeviceArray::from_host(cuda, values).unwrap());
    // SAFETY: the owner outlives the solver, and nothing changes it.
    let values = unsafe { DeviceArray::from_raw(cuda, owner.as_ptr(), a.entries()) }.unwrap();
    let matrix = DeviceCsr::new(a.cols(), &offsets, &columns, &values).unwrap();
    // No copy of the matrix fits this budget, which only the direct solver would need.
    let budget = if family == Family::Direct { u64::MAX } else { 1000 };
    let mut solver =
        Solver::on_device(matrix, &Context::default().with_memory_budget(budget), options).unwrap();
    for _ in 0..2 {
        let (found, (expected, report)) = (
            solver.solve_on_device(&on_device, &mut x, Start::Zero, &mut go_on).unwrap(),
            from_host.solve(&b).unwrap(),
        );
        assert_eq!(
            (found.status, found.reason, x.to_host().unwrap()),
            (Status::Converged, report.reason, expected)
        );

        let mut z = b.clone();
        solver
            .precondition_on_device(&on_device, &mut x)
            .and(from_host.precondition(&b, &mut z))
            .unwrap();
        assert_eq!(x.to_host().unwrap(), z);
        solver.update_on_device(&new_values).and(from_host.update(new.clone())).unwrap();
    }
    assert!(matches!(solver.update_on_device(&x), Err(Error::Input(_))));
    drop(solver);
    drop(values);
    assert_eq!(owner.to_host().unwrap(), a.values());
}

#[test]
#[ignore = "needs a GPU"]
fn a_matrix_on_the_device_is_solved_as_one_from_the_host() {
    let (cuda, grid) = (cuda(None), poisson(24).unwrap());
    // Its rows neither balance nor form blocks, so the analysis looks for edges.
    let mass = grid.map(|i, j, value| if i == j { 6.5 } else { -value });
    for a in [&grid, &mass, &cells(3)] {
        matches_the_host::<i32>(&cuda, a, Family::Iterative);
        matches_the_host::<i64>(&cuda, a, Family::Iterative);
    }
    matches_the_host::<u32>(&cuda, &grid, Family::Direct);
}

#[test]
#[ignore = "needs a GPU"]
fn bad_device_arrays_are_refused() {
    let (cuda, other) = (cuda(None), cuda(None));
    let values = DeviceArray::from_host(&cuda, &[1.0, 1.0]).unwrap();
    let fault = |offsets: &[i64], columns: &[i64]| {
        let [offsets, columns] =
            [offsets, columns].map(|indices| DeviceArray::from_host(&cuda, indices).unwrap());
        DeviceCsr::new(2, &offsets, &columns, &values).err().unwrap().to_string()
    };
    assert!(fault(&[0, 1, 2], &[0, 2]).contains("row 2 has an entry in column 3"));
    assert!(fault(&[0, 1, 2], &[0, 1 << 32]).contains("row 2 has an entry"));
    assert!(fault(&[0, -1, 2], &[0, 1]).contains("the offsets of row 1"));
    assert!(fault(&[0, 1, 3], &[0, 1]).contains("lengths"));
    let on_host = [1.0; 2];
    // SAFETY: an address that CUDA does not know is refused before it is used.
    assert!(unsafe { DeviceArray::from_raw(&cuda, on_host.as_ptr(), 2) }.is_err());

    let a = Csr::from_rows(2, [[(0, 1.0)], [(1, 1.0)]]).unwrap();
    for backend in [Backend::Cpu, Backend::Cuda(other)] {
        let (mut solver, mut x) = (
            Solver::with_options(a.clone(), &backend, options("")).unwrap(),
            DeviceArray::from_host(&cuda, &on_host).unwrap(),
        );
        assert!(matches!(
            solver.solve_on_device(&values, &mut x, Start::Zero, &mut go_on),
            Err(Error::Input(_))
        ));
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_lean_method_follows_one_that_the_card_has_no_room_for() {
    let a = poisson(100).unwrap();
    let cuda = cuda(Some(300 * a.rows() as u64));
    let mut solver =
        Solver::with_options(a.clone(), &Backend::Cuda(cuda.clone()), options("")).unwrap();
    let (_, report) = solver.solve(&vec![1.0; a.rows()]).unwrap();
    assert!(
        report.status == Status::Converged && report.method == "cg + damped_jacobi",
        "{report:?}"
    );
    drop(solver);
    assert!(cuda.bytes_in_use() < 1 << 20);
}

#[test]
#[ignore = "needs a GPU"]
fn the_automatic_backend_takes_what_repays_the_card_and_what_fits() {
    let context = Context::default().with_threads(1).with_automatic_backend(Some(0));
    let solve = |side| {
        let a = poisson(side).unwrap();
        let b = vec![1.0; a.rows()];
        let mut solver = Solver::in_context(a, &context, options("")).unwrap();
        assert_eq!(solver.solve(&b).unwrap().1.status, Status::Converged);
        (matches!(solver.backend(), Backend::Cuda(_)), solver.why_on_cpu().unwrap_or("").to_owned())
    };
    assert!(matches!(solve(10), (false, why) if why.contains("too small")));
    assert_eq!(solve(100), (true, String::new()));

    // Another program takes all the memory.
    let (other, mut taken) = (cuda(None), Vec::new());
    context.open_gpu_for(usize::MAX).unwrap().unwrap().release_idle_memory().unwrap();
    for megabytes in [4096, 256, 16] {
        taken.extend(std::iter::from_fn(|| {
            sparsum_backend::Storage::zeros::<f64>(&other, megabytes << 17).ok()
        }));
    }
    assert!(matches!(solve(100), (false, why) if why.contains("solving on the CPU, because")));
}
