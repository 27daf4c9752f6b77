//! What a Krylov method iterates on: a matrix, stored or not, and its preconditioner.

use sparsum_backend::{Backend, Coefficient, Epilogue, Result};
use sparsum_matrix::Scalar;

use super::map::Map;

/// How a system multiplies by its matrix.
pub enum Product<'a, B: Backend, T: Scalar> {
    Stored(&'a B::Operator<T>),
    /// One that is known only by what it does to a vector.
    Implicit(&'a mut dyn Map<B, T>),
}

/// A matrix with its preconditioner.
pub struct System<'a, B: Backend, T: Scalar> {
    pub backend: &'a B,
    pub rows: usize,
    pub a: Product<'a, B, T>,
    pub preconditioner: &'a mut dyn Map<B, T>,
    /// Whether iterations are recorded and replayed.
    pub replays: bool,
}

impl<'a, B: Backend, T: Scalar> System<'a, B, T> {
    pub fn new(
        backend: &'a B,
        rows: usize,
        a: &'a B::Operator<T>,
        preconditioner: &'a mut dyn Map<B, T>,
    ) -> Self {
        let replays = preconditioner.is_replayable();
        Self { backend, rows, a: Product::Stored(a), preconditioner, replays }
    }

    pub(super) fn vector(&self) -> Result<B::Vector<T>> {
        self.backend.zeros(self.rows)
    }

    pub(super) fn vectors(&self, count: usize) -> Result<Vec<B::Vector<T>>> {
        (0..count).map(|_| self.vector()).collect()
    }

    pub(super) fn copy_of(&self, x: &B::Vector<T>) -> Result<B::Vector<T>> {
        let mut copy = self.vector()?;
        self.backend.copy::<T>(x, &mut copy);
        Ok(copy)
    }

    /// `y = A x`.
    pub(super) fn multiply(&mut self, x: &B::Vector<T>, y: &mut B::Vector<T>) -> Result<()> {
        match &mut self.a {
            Product::Stored(a) => self.backend.apply::<T>(a, x, y, Epilogue::Set),
            Product::Implicit(a) => a.apply(x, y)?,
        }
        Ok(())
    }

    /// `y = A x` and `result = withᴴ y`.
    pub(super) fn multiply_and_dot(
        &mut self,
        x: &B::Vector<T>,
        y: &mut B::Vector<T>,
        with: &B::Vector<T>,
        result: &B::Number<T>,
    ) -> Result<()> {
        if let Product::Stored(a) = self.a {
            self.backend.apply(a, x, y, Epilogue::Dot(with, result));
            return Ok(());
        }
        self.multiply(x, y).map(|()| self.backend.dot(with, y, result))
    }

    /// `r = b - A x`.
    pub(super) fn residual(
        &mut self,
        b: &B::Vector<T>,
        x: &B::Vector<T>,
        r: &mut B::Vector<T>,
    ) -> Result<()> {
        if let Product::Stored(a) = self.a {
            self.backend.apply::<T>(a, x, r, Epilogue::Residual(b));
            return Ok(());
        }
        self.multiply(x, r).map(|()| self.mix(T::ONE, b, -T::ONE, r))
    }

    /// `y = alpha x + beta y`.
    pub(super) fn mix(&self, alpha: T, x: &B::Vector<T>, beta: T, y: &mut B::Vector<T>) {
        self.backend.axpby(Coefficient::of(alpha), x, Coefficient::of(beta), y);
    }

    /// `xᴴ y` for each pair, in one round trip.
    pub(super) fn dots(&self, pairs: &[[&B::Vector<T>; 2]]) -> Result<Vec<T>> {
        let numbers = pairs.iter().map(|_| self.backend.number()).collect::<Result<Vec<_>>>()?;
        pairs.iter().zip(&numbers).for_each(|([x, y], number)| self.backend.dot::<T>(x, y, number));
        self.backend.read(&numbers.iter().collect::<Vec<_>>())
    }

    /// Runs an iteration that is the same every time, as a replay where that is possible.
    pub(super) fn repeat(
        &mut self,
        recording: &mut B::Recording,
        iteration: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let backend = self.backend;
        if self.replays { backend.replay(recording, || iteration(self)) } else { iteration(self) }
    }
}

/// The preconditioner between two fixed vectors, so that it is replayed whatever it is applied to.
pub(super) struct Staged<B: Backend, T: Scalar> {
    input: B::Vector<T>,
    output: B::Vector<T>,
    recording: B::Recording,
}

impl<B: Backend, T: Scalar> Staged<B, T> {
    pub fn new(system: &System<'_, B, T>) -> Result<Self> {
        Ok(Self {
            input: system.vector()?,
            output: system.vector()?,
            recording: Default::default(),
        })
    }

    /// `M x`.
    pub fn apply(
        &mut self,
        system: &mut System<'_, B, T>,
        x: &B::Vector<T>,
    ) -> Result<&B::Vector<T>> {
        if system.replays {
            system.backend.copy::<T>(x, &mut self.input);
        }
        let input = if system.replays { &self.input } else { x };
        system.repeat(&mut self.recording, |system| {
            system.preconditioner.apply(input, &mut self.output)
        })?;
        Ok(&self.output)
    }
}

/// `factor M A`: the matrix of a system that is preconditioned from the left.
pub(super) struct Left<'a, B: Backend, T: Scalar> {
    pub system: System<'a, B, T>,
    pub factor: f64,
    pub product: B::Vector<T>,
}

impl<B: Backend, T: Scalar> Map<B, T> for Left<'_, B, T> {
    fn apply(&mut self, x: &B::Vector<T>, y: &mut B::Vector<T>) -> Result<()> {
        self.system.multiply(x, y)?;
        self.system.backend.convert::<T, T>(self.factor, y, &mut self.product);
        self.system.preconditioner.apply(&self.product, y)
    }
}
