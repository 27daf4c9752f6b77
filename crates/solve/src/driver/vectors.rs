//! The caller's vectors, on the host or already on the backend.

use std::any::Any;

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::Scalar;

use crate::input;
use crate::problem::Problem;

/// A vector to read.
#[derive(Clone, Copy)]
pub enum Source<'a, T> {
    /// On the host.
    Host(&'a [T]),
    /// A vector of the solver's own backend, with its length.
    Resident(&'a dyn Any, usize),
}

/// A vector to write.
pub enum Sink<'a, T> {
    /// On the host.
    Host(&'a mut [T]),
    /// A vector of the solver's own backend, with its length.
    Resident(&'a mut dyn Any, usize),
}

fn elsewhere() -> Error {
    Error::Input("the vector lies on another backend than the solver".into())
}

impl<T: Scalar> Source<'_, T> {
    pub(super) fn check_length<B: Backend>(
        self,
        problem: &Problem<B, T>,
        what: &str,
    ) -> Result<()> {
        let (len, rows) = match self {
            Self::Host(values) => (values.len(), problem.given_rows()),
            Self::Resident(_, len) => (len, problem.rows()),
        };
        problem.backend.communicator().agree(input::check_length(what, len, rows))
    }

    /// A copy on the backend.
    pub(super) fn load<B: Backend>(self, problem: &Problem<B, T>) -> Result<B::Vector<T>> {
        match self {
            Self::Host(values) => match &problem.migration {
                Some(migration) => problem.backend.vector(&migration.forward(values, 1)),
                None => {
                    let mut copy = problem.scratch()?;
                    problem.backend.write_vector(values, &mut copy).map(|()| copy)
                }
            },
            Self::Resident(given, _) => {
                let mut copy = problem.vector()?;
                problem.backend.copy::<T>(given.downcast_ref().ok_or_else(elsewhere)?, &mut copy);
                Ok(copy)
            }
        }
    }
}

impl<T: Scalar> Sink<'_, T> {
    pub(super) fn as_source(&self) -> Source<'_, T> {
        match self {
            Self::Host(values) => Source::Host(values),
            Self::Resident(given, len) => Source::Resident(&**given, *len),
        }
    }

    pub(super) fn reborrow(&mut self) -> Sink<'_, T> {
        match self {
            Self::Host(values) => Sink::Host(values),
            Self::Resident(given, len) => Sink::Resident(&mut **given, *len),
        }
    }

    pub(super) fn store<B: Backend>(
        &mut self,
        problem: &Problem<B, T>,
        x: &B::Vector<T>,
    ) -> Result<()> {
        let backend = &problem.backend;
        match self {
            Self::Host(values) if problem.migration.is_some() => {
                problem.as_given(x).map(|given| values.copy_from_slice(&given))
            }
            Self::Host(values) => backend.read_vector(x, values),
            Self::Resident(given, _) => {
                backend.copy::<T>(x, given.downcast_mut().ok_or_else(elsewhere)?);
                backend.synchronize()
            }
        }
    }
}

/// The largest modulus in a vector, all of which must be finite.
pub fn largest<B: Backend, T: Scalar>(
    problem: &Problem<B, T>,
    what: &str,
    x: &B::Vector<T>,
) -> Result<f64> {
    let (backend, largest) = (&problem.backend, problem.backend.largest::<T>(x)?);
    if largest.is_infinite() {
        input::check_finite(backend.communicator(), what, &problem.as_given(x)?)?;
    }
    Ok(largest)
}
