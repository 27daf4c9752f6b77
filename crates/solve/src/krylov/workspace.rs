//! What conjugate gradients and BiCGStab iterate in, and how they keep a device busy.

use sparsum_backend::{Backend, Coefficient, Result, Storage};
use sparsum_matrix::Scalar;

use super::system::System;

/// A method's own vectors and numbers. Runs that share it, their system, `r` and `x` also share one recording.
pub struct Workspace<B: Backend, T: Scalar> {
    vectors: Vec<B::Vector<T>>,
    numbers: Vec<B::Number<T>>,
    recording: B::Recording,
}

impl<B: Backend, T: Scalar> Default for Workspace<B, T> {
    fn default() -> Self {
        Self { vectors: Vec::new(), numbers: Vec::new(), recording: B::Recording::default() }
    }
}

type Parts<'a, B, T, const V: usize, const N: usize> =
    (&'a mut [<B as Storage>::Vector<T>; V], &'a [<B as Storage>::Number<T>; N], Iteration<'a, B>);

impl<B: Backend, T: Scalar> Workspace<B, T> {
    /// With some vectors of zeros, to which a method adds what it lacks.
    pub fn beginning_with(vectors: Vec<B::Vector<T>>) -> Self {
        Self { vectors, ..Self::default() }
    }

    pub fn into_vectors(self) -> Vec<B::Vector<T>> {
        self.vectors
    }

    /// The numbers start as zero. The vectors hold what the last run has left, and at first zeros.
    pub(super) fn start<const V: usize, const N: usize>(
        &mut self,
        system: &System<'_, B, T>,
    ) -> Result<Parts<'_, B, T, V, N>> {
        let Self { vectors, numbers, recording } = self;
        numbers.iter().for_each(|number| system.backend.assign(Coefficient::of(T::ZERO), number));
        if numbers.is_empty() {
            vectors.extend(system.vectors(V.saturating_sub(vectors.len()))?);
            *numbers = (0..N).map(|_| system.backend.number()).collect::<Result<_>>()?;
        }
        let (vectors, numbers) =
            vectors.first_chunk_mut().zip(numbers.first_chunk()).expect("one method has it");
        Ok((vectors, numbers, Iteration { recording, is_ahead: false }))
    }
}

/// An iteration that is the same every time.
pub(super) struct Iteration<'a, B: Backend> {
    recording: &'a mut B::Recording,
    /// Whether the next has been started.
    is_ahead: bool,
}

impl<B: Backend> Iteration<'_, B> {
    /// Runs it, and reads its numbers. If another `is_due` anyway, a device starts on that without waiting for the host.
    pub fn run<T: Scalar>(
        &mut self,
        system: &mut System<'_, B, T>,
        numbers: &[&B::Number<T>],
        is_due: bool,
        mut work: impl FnMut(&mut System<'_, B, T>) -> Result<()>,
    ) -> Result<Vec<T>> {
        if !self.is_ahead {
            system.repeat(self.recording, &mut work)?;
        }
        self.is_ahead = is_due && !B::IS_HOST && system.replays;
        let backend = system.backend;
        backend.read_before(numbers, &mut || {
            if self.is_ahead { system.repeat(self.recording, &mut work) } else { Ok(()) }
        })
    }
}
