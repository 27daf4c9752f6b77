//! The conformance suite on the first GPU. Run with `--ignored`; without a GPU it fails.

use sparsum_gpu::{Cuda, Device};

fn cuda() -> Cuda {
    Device::open(0).and_then(Cuda::new).unwrap_or_else(|error| panic!("{error}"))
}

sparsum_solve::conformance_tests!(cuda(), #[ignore = "needs a GPU"]);
