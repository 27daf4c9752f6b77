//! The suite of every backend, on real ranks.

mod operations;
mod whole;

use std::process::Command;

use sparsum_backend::Result;
use sparsum_backend::conformance::{algebra, coarsening, incidence, kernels, rowwise, subsets};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Complex64, SystemScalar};

use crate::{Dist, World};
use whole::Whole;

/// Substitution and replay are a rank's own affair, and sweeps of factors are not distributed.
fn suite<T: SystemScalar>(backend: &Whole) -> Result<()> {
    let checks: [fn(&Whole) -> Result<()>; 19] = [
        kernels::vector_updates::<_, T>,
        kernels::products::<_, T>,
        algebra::row_measures::<_, T>,
        algebra::sums_and_transposes::<_, T>,
        algebra::sparse_products::<_, T>,
        algebra::block_inverses::<_, T>,
        algebra::sparsification::<_, T>,
        subsets::partitions::<_, T>,
        subsets::singular_components::<_, T>,
        coarsening::aggregation::<_, T>,
        coarsening::wide_aggregation::<_, T>,
        coarsening::candidates::<_, T>,
        coarsening::classical::<_, T>,
        rowwise::accurate_residuals::<_, T>,
        rowwise::row_sums_and_minima::<_, T>,
        rowwise::vertices::<_, T>,
        rowwise::block_traces::<_, T>,
        rowwise::fitted_inverses::<_, T>,
        incidence::entries_and_fields::<_, T>,
    ];
    checks.iter().try_for_each(|check| check(backend))
}

/// Starts itself again under `mpirun`.
#[test]
fn ranks_pass_the_suite() {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        // The other ranks would wait for one that has failed.
        std::panic::set_hook(Box::new(|panic| {
            eprintln!("{panic}");
            std::process::exit(1);
        }));
        let backend = Whole(Dist::new(World::start().unwrap(), Cpu));
        return suite::<f64>(&backend).and(suite::<Complex64>(&backend)).unwrap();
    }
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--oversubscribe", "--timeout", "600", "-n", "3"]).env("RAYON_NUM_THREADS", "1");
    mpirun.arg(std::env::current_exe().unwrap()).args(["--nocapture", "ranks_pass_the_suite"]);
    assert!(mpirun.status().unwrap().success());
}
