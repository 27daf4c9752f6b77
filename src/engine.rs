//! The solvers, compiled once for each backend and type of value. Were they generic all the way, every
//! program that uses them would compile them again, which takes minutes.

use std::any::Any;
use std::sync::Arc;

use sparsum_backend::{Error, Result, Storage};
use sparsum_cpu::Cpu;
use sparsum_direct::dense::{Host, Machine, Precision};
#[cfg(feature = "mpi")]
use sparsum_dist::{Dist, Matrix as Spread};
use sparsum_gpu::{Cuda, DenseCard};
use sparsum_matrix::{Complex64, Csr, Dense, Shared};
use sparsum_solve::{
    Check, ColumnObserver, DenseFactors, DenseSolver, LeastSquares, Limits, NullSpace, Observer,
    Operation, Options, Preview, Report, Sink, Solver, Source,
};

use crate::backend::Backend;
use crate::least_squares::LeastSquaresOptions;

pub type OnDevice<T> = <Cuda as Storage>::Matrix<T>;

/// A sparse matrix, where the caller has it.
pub enum Sparse<T: Field> {
    Host(Arc<Csr<T>>),
    Device(OnDevice<T>),
    #[cfg(feature = "mpi")]
    Spread(Spread<T>),
}

/// A dense matrix, with the machine that is to factor it.
pub enum Full<'a, T> {
    Host(&'a Dense<T>),
    Card(&'a Dense<T>, DenseCard),
    Other(Box<dyn Machine<T, Error> + 'a>),
}

/// The type of a system's values: `f64` or [`Complex64`].
pub trait Field: sparsum_solve::Solvable {
    #[doc(hidden)]
    fn engine(
        a: Sparse<Self>,
        backend: &Backend,
        options: Options<Self>,
        budget: u64,
    ) -> Result<Box<dyn Engine<Self>>>;

    #[doc(hidden)]
    fn fitting_engine(
        a: Sparse<Self>,
        backend: &Backend,
        options: &LeastSquaresOptions,
        budget: u64,
    ) -> Result<Box<dyn FittingEngine<Self>>>;

    #[doc(hidden)]
    fn dense_engine<'a>(
        a: Full<'a, Self>,
        precision: Precision,
        limits: Limits,
    ) -> Result<Box<dyn DenseEngine<Self> + 'a>>;
}

macro_rules! fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline(never)]
            fn engine(a: Sparse<Self>, backend: &Backend, options: Options<Self>, budget: u64) -> Result<Box<dyn Engine<Self>>> {
                engine(a, backend, options, budget)
            }

            #[inline(never)]
            fn fitting_engine(a: Sparse<Self>, backend: &Backend, options: &LeastSquaresOptions, budget: u64) -> Result<Box<dyn FittingEngine<Self>>> {
                fitting_engine(a, backend, options, budget)
            }

            #[inline(never)]
            fn dense_engine<'a>(a: Full<'a, Self>, precision: Precision, limits: Limits) -> Result<Box<dyn DenseEngine<Self> + 'a>> {
                dense_engine(a, precision, limits)
            }
        }
    )*};
}

fields!(f64, Complex64);

fn engine<T: Field>(
    a: Sparse<T>,
    backend: &Backend,
    options: Options<T>,
    budget: u64,
) -> Result<Box<dyn Engine<T>>> {
    Ok(match (a, backend.clone()) {
        (Sparse::Host(a), Backend::Cpu) => Box::new(Solver::new(Cpu, a, options, budget)?),
        (Sparse::Host(a), Backend::Cuda(cuda)) => Box::new(Solver::new(cuda, a, options, budget)?),
        (Sparse::Device(a), Backend::Cuda(cuda)) => {
            Box::new(Solver::on_backend(cuda, a, options, budget)?)
        }
        (Sparse::Device(_), Backend::Cpu) => unreachable!("such a matrix brings its backend"),
        #[cfg(feature = "mpi")]
        (Sparse::Spread(a), Backend::Cpu) => {
            Box::new(Solver::on_backend(Dist::new(a.world().clone(), Cpu), a, options, budget)?)
        }
        #[cfg(feature = "mpi")]
        (Sparse::Spread(a), Backend::Cuda(cuda)) => {
            Box::new(Solver::on_backend(Dist::new(a.world().clone(), cuda), a, options, budget)?)
        }
    })
}

fn fitting_engine<T: Field>(
    a: Sparse<T>,
    backend: &Backend,
    options: &LeastSquaresOptions,
    budget: u64,
) -> Result<Box<dyn FittingEngine<T>>> {
    let (family, parameters) = (options.family, &options.parameters);
    Ok(match (a, backend.clone()) {
        (Sparse::Host(a), Backend::Cpu) => {
            Box::new(LeastSquares::new(Cpu, a, family, parameters, budget)?)
        }
        (Sparse::Host(a), Backend::Cuda(cuda)) => {
            Box::new(LeastSquares::new(cuda, a, family, parameters, budget)?)
        }
        (Sparse::Device(_), _) => unreachable!("least squares takes no such matrix"),
        #[cfg(feature = "mpi")]
        (Sparse::Spread(a), Backend::Cpu) => Box::new(LeastSquares::on_backend(
            Dist::new(a.world().clone(), Cpu),
            a,
            family,
            parameters,
            budget,
        )?),
        #[cfg(feature = "mpi")]
        (Sparse::Spread(a), Backend::Cuda(cuda)) => Box::new(LeastSquares::on_backend(
            Dist::new(a.world().clone(), cuda),
            a,
            family,
            parameters,
            budget,
        )?),
    })
}

fn dense_engine<'a, T: Field>(
    a: Full<'a, T>,
    precision: Precision,
    limits: Limits,
) -> Result<Box<dyn DenseEngine<T> + 'a>> {
    let start = std::time::Instant::now();
    let (machine, on_host): (Box<dyn Machine<T, Error>>, _) = match a {
        Full::Host(a) => (Box::new(Host::new(a)), Some(a)),
        Full::Card(a, card) => (Box::new(card.upload(a)?), Some(a)),
        Full::Other(machine) => (machine, None),
    };
    Ok(Box::new(DenseSolver::new(
        Cpu,
        (machine, start.elapsed().as_secs_f64()),
        on_host,
        precision,
        limits,
    )?))
}

/// A sparse solver on any backend.
pub trait Engine<T>: Send {
    fn warnings(&self) -> Vec<String>;
    fn preview(&mut self) -> Preview;
    fn set_tolerance(&mut self, tolerance: f64) -> Result<()>;
    fn null_space(&mut self) -> Result<NullSpace<T>>;
    fn check(&self, b: &[T], x: &[T]) -> Result<Check>;
    fn update(&mut self, a: Arc<Csr<T>>) -> Result<()>;
    fn update_values(&mut self, values: &Shared<T>) -> Result<()>;
    fn update_on_backend(&mut self, matrix: &dyn Any) -> Result<()>;
    fn precondition(&mut self, r: Source<'_, T>, z: Sink<'_, T>) -> Result<()>;
    fn solve(
        &mut self,
        operation: Operation,
        b: Source<'_, T>,
        x: Sink<'_, T>,
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report>;
    fn solve_many(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        operation: Operation,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>>;
}

impl<B: sparsum_backend::Backend, T: Field> Engine<T> for Solver<B, T> {
    fn warnings(&self) -> Vec<String> {
        self.warnings()
    }

    fn preview(&mut self) -> Preview {
        self.preview()
    }

    fn set_tolerance(&mut self, tolerance: f64) -> Result<()> {
        self.set_tolerance(tolerance)
    }

    fn null_space(&mut self) -> Result<NullSpace<T>> {
        self.null_space()
    }

    fn check(&self, b: &[T], x: &[T]) -> Result<Check> {
        self.check(b, x)
    }

    fn update(&mut self, a: Arc<Csr<T>>) -> Result<()> {
        self.update(a)
    }

    fn update_values(&mut self, values: &Shared<T>) -> Result<()> {
        self.update_values(values)
    }

    fn update_on_backend(&mut self, matrix: &dyn Any) -> Result<()> {
        self.update_on_backend(
            matrix.downcast_ref::<B::Matrix<T>>().expect("a matrix of this backend").clone(),
        )
    }

    fn precondition(&mut self, r: Source<'_, T>, z: Sink<'_, T>) -> Result<()> {
        self.precondition(r, z)
    }

    fn solve(
        &mut self,
        operation: Operation,
        b: Source<'_, T>,
        x: Sink<'_, T>,
        from_guess: bool,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        self.solve_as(operation, b, x, from_guess, observer)
    }

    fn solve_many(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        operation: Operation,
        observer: &mut ColumnObserver<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        self.solve_many(columns, guesses, operation, observer)
    }
}

/// A dense solver on any machine.
pub trait DenseEngine<T>: Send {
    fn factors(&self) -> Option<DenseFactors>;
    fn solve(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        observer: &mut Observer<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>>;
}

impl<T: Field> DenseEngine<T> for DenseSolver<'_, Cpu, T> {
    fn factors(&self) -> Option<DenseFactors> {
        self.factors()
    }

    fn solve(
        &mut self,
        columns: &[&[T]],
        guesses: Option<&[&[T]]>,
        observer: &mut Observer<'_>,
    ) -> Result<Vec<(Vec<T>, Report)>> {
        self.solve(columns, guesses, observer)
    }
}

/// A least-squares solver on any backend.
pub trait FittingEngine<T>: Send {
    fn solve(&mut self, b: &[T], observer: &mut Observer<'_>) -> Result<(Vec<T>, Report)>;
}

impl<B: sparsum_backend::Backend, T: Field> FittingEngine<T> for LeastSquares<B, T> {
    fn solve(&mut self, b: &[T], observer: &mut Observer<'_>) -> Result<(Vec<T>, Report)> {
        self.solve(b, observer)
    }
}
