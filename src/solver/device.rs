//! A solver whose matrix or vectors never leave the GPU.

use sparsum_backend::{Error, Result, Shape};
use sparsum_gpu::{Cuda, DeviceArray, DeviceCsr};
use sparsum_matrix::float_env;
use sparsum_solve::{Observer, Operation, Options, Report, Sink, Source};

use super::calls::Start;
use super::state::{BorrowingSolver, Solver};
use crate::backend::{Backend, Choice};
use crate::context::Context;
use crate::engine::{Engine, Field, Sparse};

impl<'a, T: Field> BorrowingSolver<'a, T> {
    /// A solver on the card that holds the matrix, with the threads and the budget of a context.
    ///
    /// The analysis fetches a few rows. The host gets a copy of the matrix only if a method needs one.
    pub fn on_device(a: DeviceCsr<'a, T>, context: &Context, options: Options<T>) -> Result<Self> {
        // SAFETY: the solver has the arrays' lifetime, and hands out no matrix.
        let (cuda, a) = unsafe { a.into_parts() };
        let mut solver = Self::start(
            Sparse::Device(a.clone()),
            a.entries(),
            context,
            Choice::of(Backend::Cuda(cuda)),
            options,
        )?;
        solver.on_device = Some(a);
        Ok(solver)
    }

    /// [`Solver::update_values`] for a matrix that was given on the device. They are copied there.
    pub fn update_on_device(&mut self, values: &DeviceArray<T>) -> Result<()> {
        let Some(a) = self.on_device.clone() else {
            return Err(Error::Input(
                "only a matrix that was given on the device takes values there".into(),
            ));
        };
        self.call_on_device(|engine, cuda| engine.update_on_backend(&cuda.with_values(&a, values)?))
    }
}

impl<T: Field, Loan> Solver<T, Loan> {
    fn call_on_device<V>(
        &mut self,
        call: impl FnOnce(&mut dyn Engine<T>, &Cuda) -> Result<V>,
    ) -> Result<V> {
        let Backend::Cuda(cuda) = &self.choice.backend else {
            return Err(Error::Input("arrays on a device need a solver on that device".into()));
        };
        self.context.run(self.entries, || call(&mut *self.engine, cuda))
    }

    /// [`Solver::solve_into`] for vectors on the solver's card. `x` is complete when it returns.
    pub fn solve_on_device(
        &mut self,
        b: &DeviceArray<T>,
        x: &mut DeviceArray<T>,
        start: Start,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        self.solve_on_device_as(Operation::Plain, b, x, start, observer)
    }

    /// The same with the matrix, its transpose or its adjoint.
    pub fn solve_on_device_as(
        &mut self,
        operation: Operation,
        b: &DeviceArray<T>,
        x: &mut DeviceArray<T>,
        start: Start,
        observer: &mut Observer<'_>,
    ) -> Result<Report> {
        self.call_on_device(|engine, cuda| {
            let (b, x) = (b.vector_of(cuda)?, x.vector_mut_of(cuda)?);
            let observer: &mut Observer<'_> = &mut |event| float_env::as_host(|| observer(event));
            engine.solve(
                operation,
                Source::Resident(b.0, b.1),
                Sink::Resident(x.0, x.1),
                start == Start::Guess,
                observer,
            )
        })
    }

    /// [`Solver::precondition`] for vectors on the solver's card.
    pub fn precondition_on_device(
        &mut self,
        r: &DeviceArray<T>,
        z: &mut DeviceArray<T>,
    ) -> Result<()> {
        self.call_on_device(|engine, cuda| {
            let (r, z) = (r.vector_of(cuda)?, z.vector_mut_of(cuda)?);
            engine.precondition(Source::Resident(r.0, r.1), Sink::Resident(z.0, z.1))
        })
    }
}
