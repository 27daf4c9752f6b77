//! How a solver is made, and how it moves to the CPU.

use std::marker::PhantomData;
use std::sync::Arc;

use sparsum_backend::{Error, Result};
use sparsum_matrix::{Csr, CsrView};
use sparsum_solve::Options;

use crate::backend::{Backend, Choice, repays_gpu};
use crate::context::Context;
use crate::engine::{Engine, Field, OnDevice, Sparse};

/// Solves systems with one matrix. One setup serves every right-hand side.
///
/// The matrix must be square, with rows that are sorted and free of duplicates. A solver may move to
/// another thread. `Loan` only carries the lifetime of a [`BorrowingSolver`].
pub struct Solver<T: Field, Loan = ()> {
    pub(super) engine: Box<dyn Engine<T>>,
    pub(super) context: Context,
    /// How much work there is to share among threads.
    pub(super) entries: usize,
    pub(super) choice: Choice,
    /// What the CPU needs to take over, if it may.
    pub(super) retreat: Option<(Arc<Csr<T>>, Options<T>)>,
    /// The matrix, if it was given on a device.
    pub(super) on_device: Option<OnDevice<T>>,
    #[cfg(feature = "mpi")]
    world: Option<sparsum_dist::World>,
    pub(super) loan: PhantomData<Loan>,
}

/// A solver that reads the caller's arrays where they are.
pub type BorrowingSolver<'a, T> = Solver<T, &'a ()>;

impl<T: Field> Solver<T> {
    /// A solver on the CPU that chooses its own method.
    pub fn new(a: impl Into<Arc<Csr<T>>>) -> Result<Self> {
        Self::with_options(a, &Backend::Cpu, Options::default())
    }

    /// The same on any backend, and with options.
    pub fn with_options(
        a: impl Into<Arc<Csr<T>>>,
        backend: &Backend,
        options: Options<T>,
    ) -> Result<Self> {
        Self::in_context(a, &Context::default().with_backend(backend.clone()), options)
    }

    /// The same with the threads, the memory budget and the backend of a context.
    pub fn in_context(
        a: impl Into<Arc<Csr<T>>>,
        context: &Context,
        options: Options<T>,
    ) -> Result<Self> {
        Self::from_host(a.into(), context, options)
    }

    /// A solver for rows that are spread over MPI ranks, each of which makes the same calls. Every
    /// vector, in the options too, is the rank's own rows. It takes new values by
    /// [`update_values`](Self::update_values), in the order of rows that were sorted by their global columns.
    #[cfg(feature = "mpi")]
    pub fn distributed(
        a: sparsum_dist::Matrix<T>,
        backend: &Backend,
        options: Options<T>,
    ) -> Result<Self> {
        Self::distributed_in_context(a, &Context::default().with_backend(backend.clone()), options)
    }

    /// The same in a context. An automatic backend is the CPU.
    #[cfg(feature = "mpi")]
    pub fn distributed_in_context(
        a: sparsum_dist::Matrix<T>,
        context: &Context,
        options: Options<T>,
    ) -> Result<Self> {
        let (entries, world) = (sparsum_backend::Shape::entries(&a), a.world().clone());
        let choice = context.choose_on_ranks(&world, T::IS_COMPLEX)?;
        let solver = Self::start(Sparse::Spread(a), entries, context, choice, options)?;
        Ok(Self { world: Some(world), ..solver })
    }
}

impl<T: Field> From<Solver<T>> for BorrowingSolver<'_, T> {
    fn from(solver: Solver<T>) -> Self {
        let Solver { engine, context, entries, choice, retreat, on_device, .. } = solver;
        Self {
            engine,
            context,
            entries,
            choice,
            retreat,
            on_device,
            #[cfg(feature = "mpi")]
            world: solver.world,
            loan: PhantomData,
        }
    }
}

impl<'a, T: Field> BorrowingSolver<'a, T> {
    /// A solver for a matrix in the caller's arrays.
    pub fn borrowing(a: CsrView<'a, T>, context: &Context, options: Options<T>) -> Result<Self> {
        // SAFETY: the solver has the view's lifetime, and hands out no matrix.
        Self::from_host(unsafe { a.into_csr() }.into(), context, options)
    }
}

impl<T: Field, Loan> Solver<T, Loan> {
    fn from_host(a: Arc<Csr<T>>, context: &Context, options: Options<T>) -> Result<Self> {
        let entries = a.entries();
        let choice = context.choose(|threads| repays_gpu(entries, threads), T::IS_COMPLEX)?;
        if context.optional_card().is_none() || matches!(choice.backend, Backend::Cpu) {
            return Self::start(Sparse::Host(a), entries, context, choice, options);
        }
        match Self::start(Sparse::Host(a.clone()), entries, context, choice, options.clone()) {
            Err(error @ Error::OutOfMemory(_)) => {
                Self::start(Sparse::Host(a), entries, context, Choice::cpu_because(error), options)
            }
            started => started.map(|solver| Self { retreat: Some((a, options)), ..solver }),
        }
    }

    pub(super) fn start(
        a: Sparse<T>,
        entries: usize,
        context: &Context,
        choice: Choice,
        options: Options<T>,
    ) -> Result<Self> {
        let engine =
            context.run(entries, || T::engine(a, &choice.backend, options, context.budget()))?;
        Ok(Self {
            engine,
            context: context.clone(),
            entries,
            choice,
            retreat: None,
            on_device: None,
            #[cfg(feature = "mpi")]
            world: None,
            loan: PhantomData,
        })
    }

    pub(super) fn is_distributed(&self) -> bool {
        #[cfg(feature = "mpi")]
        return self.world.is_some();
        #[cfg(not(feature = "mpi"))]
        false
    }

    /// Refuses a thread that may not call the MPI under this solver.
    pub(super) fn check_thread(&self) -> Result<()> {
        #[cfg(feature = "mpi")]
        self.world.iter().try_for_each(sparsum_dist::World::check_thread)?;
        Ok(())
    }

    /// Makes a call, and makes it again on the CPU if that may take over from a GPU without memory.
    pub(super) fn call<V>(
        &mut self,
        mut call: impl FnMut(&mut dyn Engine<T>) -> Result<V>,
    ) -> Result<V> {
        self.check_thread()?;
        let result = self.context.run(self.entries, || call(&mut *self.engine));
        let Err(error @ Error::OutOfMemory(_)) = &result else { return result };
        let Some((a, options)) = self.retreat.clone() else { return result };
        *self = Self::start(
            Sparse::Host(a),
            self.entries,
            &self.context,
            Choice::cpu_because(error),
            options,
        )?;
        self.context.run(self.entries, || call(&mut *self.engine))
    }

    /// Where it runs now.
    pub fn backend(&self) -> &Backend {
        &self.choice.backend
    }

    /// Why an automatic backend is the CPU, where there was reason to expect a GPU.
    pub fn why_on_cpu(&self) -> Option<&str> {
        self.choice.why_on_cpu.as_deref()
    }
}
