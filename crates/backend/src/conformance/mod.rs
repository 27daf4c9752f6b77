//! One suite for every backend: each operation of the seam against a naive reference, on empty
//! rows, huge rows, sizes around the widths of SIMD lanes, warps and blocks, and poisoned outputs.

#![expect(missing_docs, reason = "the helpers serve only tests")]

pub mod algebra;
pub mod borders;
pub mod coarsening;
pub mod incidence;
pub mod kernels;
pub mod reference;
pub mod rowwise;
pub mod samples;
pub mod subsets;

#[doc(hidden)]
pub use sparsum_matrix::Complex64;

/// Defines the tests of a backend's operations: `operation_tests!(backend, #[attribute])`.
#[macro_export]
macro_rules! operation_tests {
    ($backend:expr $(, #[$attribute:meta])*) => {
        $crate::conformance_tests!($crate [$(#[$attribute])*] $backend;
            kernels::vector_updates kernels::products kernels::substitution kernels::replay
            algebra::row_measures algebra::sums_and_transposes algebra::sparse_products algebra::block_inverses
            subsets::partitions subsets::singular_components algebra::sparsification
            coarsening::aggregation coarsening::wide_aggregation coarsening::candidates coarsening::classical
            rowwise::accurate_residuals rowwise::blocks rowwise::row_sums_and_minima rowwise::vertices rowwise::block_traces rowwise::rigid_body_modes rowwise::fitted_inverses rowwise::factor_sweeps
            incidence::entries_and_fields);
    };
}

/// The same for what a backend needs as one of several ranks.
#[macro_export]
macro_rules! border_tests {
    ($backend:expr $(, #[$attribute:meta])*) => {
        $crate::conformance_tests!($crate [$(#[$attribute])*] $backend; borders::halos borders::splices borders::labels);
    };
}

/// Makes a test, for real and complex values, of each check in a crate's `conformance` module.
#[macro_export]
macro_rules! conformance_tests {
    (@one $suite:ident [$($attribute:tt)*] $backend:expr; $module:ident::$check:ident) => {
        #[test]
        $($attribute)*
        fn $check() {
            let backend = $backend;
            $suite::conformance::$module::$check::<_, f64>(&backend).unwrap();
            $suite::conformance::$module::$check::<_, $crate::conformance::Complex64>(&backend).unwrap();
        }
    };
    ($suite:ident $attributes:tt $backend:expr; $($module:ident::$check:ident)*) => {
        $($crate::conformance_tests!(@one $suite $attributes $backend; $module::$check);)*
    };
}
