//! The solver, compiled once for each backend and type of value. Were it generic all the way, every
//! program that uses it would compile it again, which takes minutes.

use std::sync::Arc;

use sparsum_backend::Result;
use sparsum_cpu::Cpu;
#[cfg(feature = "mpi")]
use sparsum_dist::{Dist, Matrix as Spread};

use crate::{Backend, Check, Complex64, Csr, Observer, Options, Preview, Report};

/// The type of a system's values: `f64` or [`Complex64`].
pub trait Field: sparsum_solve::Solvable {
    #[doc(hidden)]
    fn engine(a: Arc<Csr<Self>>, backend: &Backend, options: Options<Self>) -> Built<Self>;

    #[cfg(feature = "mpi")]
    #[doc(hidden)]
    fn distributed(a: Spread<Self>, backend: &Backend, options: Options<Self>) -> Built<Self>;
}

type Built<T> = Result<Box<dyn Engine<T>>>;

macro_rules! fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline(never)]
            fn engine(a: Arc<Csr<Self>>, backend: &Backend, options: Options<Self>) -> Built<Self> {
                Ok(match backend {
                    Backend::Cpu => Box::new(sparsum_solve::Solver::new(Cpu, a, options)?),
                    Backend::Cuda(cuda) => Box::new(sparsum_solve::Solver::new(cuda.clone(), a, options)?),
                })
            }

            #[cfg(feature = "mpi")]
            #[inline(never)]
            fn distributed(a: Spread<Self>, backend: &Backend, options: Options<Self>) -> Built<Self> {
                let world = a.world().clone();
                Ok(match backend {
                    Backend::Cpu => Box::new(sparsum_solve::Solver::on_backend(Dist::new(world, Cpu), a, options)?),
                    Backend::Cuda(cuda) => Box::new(sparsum_solve::Solver::on_backend(Dist::new(world, cuda.clone()), a, options)?),
                })
            }
        }
    )*};
}

fields!(f64, Complex64);

/// A solver on any backend.
pub trait Engine<T> {
    fn warnings(&self) -> Vec<String>;
    fn preview(&mut self) -> Preview;
    fn check(&self, b: &[T], x: &[T]) -> Result<Check>;
    fn update(&mut self, a: Arc<Csr<T>>) -> Result<()>;
    fn solve(
        &mut self,
        b: &[T],
        x: &mut [T],
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report>;
}

impl<B: sparsum_backend::Backend, T: Field> Engine<T> for sparsum_solve::Solver<B, T> {
    fn warnings(&self) -> Vec<String> {
        self.warnings()
    }

    fn preview(&mut self) -> Preview {
        self.preview()
    }

    fn check(&self, b: &[T], x: &[T]) -> Result<Check> {
        self.check(b, x)
    }

    fn update(&mut self, a: Arc<Csr<T>>) -> Result<()> {
        self.update(a)
    }

    fn solve(
        &mut self,
        b: &[T],
        x: &mut [T],
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        self.solve(b, x, from_guess, observer)
    }
}
