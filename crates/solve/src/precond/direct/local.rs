//! Factors that one rank computes and applies alone, on its own backend.

use std::sync::Arc;

use sparsum_backend::{Backend, Result};
use sparsum_direct::Symbolic;
use sparsum_matrix::Csr;

use super::{Direct, Request};
use crate::precond::interface::{Boxed, Hints, Solvable, Symmetry};

pub struct LocalFactors<L: Backend, T: Solvable> {
    backend: L,
    pub direct: Boxed<L, T>,
    b: L::Vector<T>,
    x: L::Vector<T>,
}

/// What the factors take from the hints for a matrix on another backend.
#[derive(Clone, Copy)]
pub struct Terms {
    symmetry: Symmetry,
    budget: u64,
}

impl<B: Backend, T: Solvable> From<Hints<'_, B, T>> for Terms {
    fn from(Hints { symmetry, budget, .. }: Hints<'_, B, T>) -> Self {
        Self { symmetry, budget }
    }
}

impl<L: Backend, T: Solvable> LocalFactors<L, T> {
    /// The rows must be sorted. `old` are factors of the same pattern, and `plan` is an ordering for these very values.
    pub fn new(
        backend: &L,
        a: &Arc<Csr<T>>,
        (old, plan): (Option<Self>, Option<Symbolic>),
        request: Request,
        Terms { symmetry, budget }: Terms,
    ) -> Result<Self> {
        let (matrix, rows) = (backend.upload(a)?, a.rows());
        let hints = Hints { symmetry, budget, ..Hints::plain(backend, &matrix)? };
        let direct = match old {
            Some(old) => old.direct.update(&matrix, hints)?,
            None => Box::new(Direct::ordered(backend, (&matrix, a), plan, request, hints)?),
        };
        Ok(Self {
            backend: backend.clone(),
            direct,
            b: backend.zeros(rows)?,
            x: backend.zeros(rows)?,
        })
    }

    /// Overwrites a right-hand side with the solution.
    pub fn solve(&mut self, values: &mut [T]) -> Result<()> {
        self.backend.write_vector(values, &mut self.b)?;
        self.direct.apply(&self.b, &mut self.x)?;
        self.backend.read_vector(&self.x, values)
    }
}
