//! The property that defines each method, tested on any backend.

pub mod composite;
pub mod direct;
mod elements;
pub mod fields;
mod harness;
pub mod krylov;
pub mod meshes;
pub mod methods;
pub mod multigrid;
pub mod smoothers;
pub mod transposes;
mod whitney;

/// Defines the tests of the methods on a backend: `method_tests!(backend, #[attribute])`.
#[macro_export]
macro_rules! method_tests {
    (@real $attributes:tt $backend:expr; $module:ident: $($check:ident)*) => {
        $($crate::method_tests!(@one $attributes $backend; $module $check);)*
    };
    (@one [$($attribute:tt)*] $backend:expr; $module:ident $check:ident) => {
        #[test]
        $($attribute)*
        fn $check() {
            $crate::conformance::$module::$check(&$backend).unwrap();
        }
    };
    ($backend:expr $(, #[$attribute:meta])*) => {
        sparsum_backend::conformance_tests!($crate [$(#[$attribute])*] $backend;
            krylov::optimal_methods krylov::finite_methods krylov::restarted_methods krylov::stationary_methods
            smoothers::approximate_inverses smoothers::splittings smoothers::factorizations
            smoothers::blockwise
            multigrid::aggregations multigrid::ruge_stuben multigrid::cycles
            composite::schur composite::cpr composite::hiptmair composite::schwarz
            direct::factors direct::pivots direct::blocks_and_transposes direct::new_values direct::coarsest_level
            methods::named_methods transposes::setups);
        $crate::method_tests!(@real [$(#[$attribute])*] $backend;
            meshes: solids supports cancelled_entries hierarchical_bases mixed_pairs multipliers soft_solids flows slow_modes);
        $crate::method_tests!(@real [$(#[$attribute])*] $backend; fields: gradients edges faces given_operators);
        $crate::method_tests!(@real [$(#[$attribute])*] $backend; multigrid: lone_candidates);
    };
}

#[cfg(test)]
mod on_the_cpu {
    method_tests!(sparsum_cpu::Cpu);
}
