//! A solver on a backend that is chosen at run time.

use std::ops::ControlFlow;
use std::sync::Arc;

use sparsum_backend::Result;

use crate::engine::Engine;
use crate::{Check, Csr, Cuda, Field, Observer, Options, Preview, Report};

/// Where a solver runs.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Backend {
    /// On the threads of the current rayon pool.
    #[default]
    Cpu,
    /// On one NVIDIA card.
    Cuda(Cuda),
}

/// Solves systems with one matrix. One setup serves every right-hand side.
pub struct Solver<T: Field>(Box<dyn Engine<T>>);

impl<T: Field> Solver<T> {
    /// A solver on the CPU that chooses its own method.
    ///
    /// The matrix must be square, with rows that are sorted and free of duplicates.
    pub fn new(a: impl Into<Arc<Csr<T>>>) -> Result<Self> {
        Self::with_options(a, &Backend::Cpu, Options::default())
    }

    /// The same on any backend, and with options.
    pub fn with_options(
        a: impl Into<Arc<Csr<T>>>,
        backend: &Backend,
        options: Options<T>,
    ) -> Result<Self> {
        T::engine(a.into(), backend, options).map(Self)
    }

    /// A solver for rows that are spread over MPI ranks, each of which makes the same calls. Every
    /// vector, in the options too, is the rank's own rows. It cannot [update](Self::update).
    #[cfg(feature = "mpi")]
    pub fn distributed(
        a: crate::dist::Matrix<T>,
        backend: &Backend,
        options: Options<T>,
    ) -> Result<Self> {
        T::distributed(a, backend, options).map(Self)
    }

    /// Doubts about the matrix that do not stop a solve.
    pub fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }

    /// Tells what the next solve would try first, without setting it up.
    pub fn preview(&mut self) -> Preview {
        self.0.preview()
    }

    /// Judges a solution from elsewhere as [`Solver::solve`] judges its own, and sets nothing up.
    pub fn check(&self, b: &[T], x: &[T]) -> Result<Check> {
        self.0.check(b, x)
    }

    /// Takes a matrix that stores the same entries, with other values. After an error, the old
    /// matrix remains.
    ///
    /// With [`Options::expects_updates`], the next solve keeps the method and the interpolations of
    /// its multigrid, and computes only the rest anew. When those no longer serve, it starts afresh
    /// by itself.
    pub fn update(&mut self, a: impl Into<Arc<Csr<T>>>) -> Result<()> {
        self.0.update(a.into())
    }

    /// Solves `A x = b`. A missed tolerance is no error: see [`Report::status`].
    pub fn solve(&mut self, b: &[T]) -> Result<(Vec<T>, Report)> {
        self.solve_from(b, None, &mut |_| ControlFlow::Continue(()))
    }

    /// The same from an optional guess, telling `observer` how it goes. If that cancels the solve,
    /// the result is the best iterate so far.
    pub fn solve_from(
        &mut self,
        b: &[T],
        guess: Option<&[T]>,
        observer: &mut Observer<'_>,
    ) -> Result<(Vec<T>, Report)> {
        let mut x = guess.map_or_else(|| sparsum_matrix::memory::zeroed(b.len()), <[T]>::to_vec);
        let report = self.0.solve(b, &mut x, guess.is_some(), observer)?;
        Ok((x, report))
    }
}
