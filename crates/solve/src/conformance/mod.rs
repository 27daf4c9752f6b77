//! One suite for every backend: each operation of the seam against a naive reference, on empty
//! rows, huge rows, sizes around the widths of SIMD lanes, warps and blocks, and poisoned outputs.

pub mod algebra;
pub mod coarsening;
pub mod composite;
mod harness;
pub mod kernels;
pub mod krylov;
pub mod methods;
pub mod multigrid;
pub mod parts;
mod reference;
pub mod rowwise;
mod samples;
pub mod smoothers;

#[doc(hidden)]
pub use sparsum_matrix::Complex64;

/// Defines the suite's tests for a backend: `conformance_tests!(backend, #[attribute])`.
#[macro_export]
macro_rules! conformance_tests {
    ($backend:expr $(, #[$attribute:meta])*) => {
        $crate::conformance_tests!(@each [$(#[$attribute])*] $backend;
            kernels::vector_updates kernels::products kernels::substitution kernels::replay
            algebra::row_measures algebra::sums_and_transposes algebra::sparse_products algebra::block_inverses
            parts::partitions parts::floating_parts algebra::thinning
            coarsening::aggregation coarsening::wide_aggregation coarsening::candidates coarsening::classical
            rowwise::row_sums_and_minima rowwise::fitted_inverses rowwise::factor_sweeps
            krylov::optimal_methods krylov::finite_methods krylov::restarted_methods krylov::stationary_methods
            smoothers::approximate_inverses smoothers::splittings smoothers::factorizations
            smoothers::blockwise
            multigrid::aggregations multigrid::ruge_stuben multigrid::cycles
            composite::schur composite::cpr composite::hiptmair
            methods::named_methods);
    };
    (@each $attributes:tt $backend:expr; $($module:ident::$check:ident)*) => {
        $($crate::conformance_tests!(@one $attributes $backend; $module::$check);)*
    };
    (@one [$($attribute:tt)*] $backend:expr; $module:ident::$check:ident) => {
        #[test]
        $($attribute)*
        fn $check() {
            let backend = $backend;
            $crate::conformance::$module::$check::<_, f64>(&backend).unwrap();
            $crate::conformance::$module::$check::<_, $crate::conformance::Complex64>(&backend).unwrap();
        }
    };
}

#[cfg(test)]
mod on_the_cpu {
    conformance_tests!(crate::Cpu);
}
