//! The conformance suite on the first GPU. Run with `--ignored`; without a GPU it fails.

use sparsum_backend::conformance::algebra;
use sparsum_cpu::Cpu;
use sparsum_gpu::{Cuda, Device};
use sparsum_matrix::Complex64;
use sparsum_solve::conformance::methods::same_iterations;

fn cuda() -> Cuda {
    Device::open(0).and_then(Cuda::new).unwrap_or_else(|error| panic!("{error}"))
}

sparsum_backend::operation_tests!(cuda(), #[ignore = "needs a GPU"]);
sparsum_backend::border_tests!(cuda(), #[ignore = "needs a GPU"]);
sparsum_solve::method_tests!(cuda(), #[ignore = "needs a GPU"]);

#[test]
#[ignore = "needs a GPU"]
fn methods_take_the_iterations_of_the_cpu() {
    same_iterations::<f64>(&cuda(), &Cpu).unwrap();
    same_iterations::<Complex64>(&cuda(), &Cpu).unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn factors_that_do_not_fit_shrink_or_use_the_host() {
    let within = |budget| Cuda::with_budget(Device::open(0).unwrap(), budget).unwrap();
    sparsum_solve::conformance::direct::short_of_room(&within, &Cuda::peak_bytes).unwrap();
}

#[test]
#[ignore = "needs a GPU"]
fn sparse_products_conform_without_room_for_a_draft() {
    let cuda = Cuda::with_budget(Device::open(0).unwrap(), Some(1 << 32)).unwrap();
    algebra::sparse_products::<_, f64>(&cuda).unwrap();
    algebra::sparse_products::<_, Complex64>(&cuda).unwrap();
}
