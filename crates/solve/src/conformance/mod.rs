//! The property that defines each method, tested on any backend.

pub mod composite;
mod harness;
pub mod krylov;
pub mod methods;
pub mod multigrid;
pub mod smoothers;

/// Defines the tests of the methods on a backend: `method_tests!(backend, #[attribute])`.
#[macro_export]
macro_rules! method_tests {
    ($backend:expr $(, #[$attribute:meta])*) => {
        sparsum_backend::conformance_tests!($crate [$(#[$attribute])*] $backend;
            krylov::optimal_methods krylov::finite_methods krylov::restarted_methods krylov::stationary_methods
            smoothers::approximate_inverses smoothers::splittings smoothers::factorizations
            smoothers::blockwise
            multigrid::aggregations multigrid::ruge_stuben multigrid::cycles
            composite::schur composite::cpr composite::hiptmair
            methods::named_methods);
    };
}

#[cfg(test)]
mod on_the_cpu {
    method_tests!(sparsum_cpu::Cpu);
}
