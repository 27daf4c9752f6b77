//! A sparse factorisation as a preconditioner. It lives on the host, whatever the backend, and the
//! Krylov method around it does the iterative refinement.

use sparsum_backend::{Backend, Error, Result, host_memory};
use sparsum_direct::{Factorization, Symbolic, SymmetryHint};
use sparsum_graph::Error::{StructurallySingular, TooLarge};
use sparsum_matrix::{Csr, Scalar};

use super::{Boxed, Description, Preconditioner, Solvable, Symmetry};
use crate::matrices::sorted_on_host;

struct Direct<B, T: Solvable, U> {
    backend: B,
    factors: Factorization<T>,
    factor: f64,
    staged: Vec<U>,
    b: Vec<T>,
    x: Vec<T>,
}

pub fn order<T: Solvable>(a: &Csr<T>, symmetry: Symmetry) -> Result<Symbolic> {
    Symbolic::new(
        a,
        if symmetry == Symmetry::Hermitian {
            SymmetryHint::Hermitian
        } else {
            SymmetryHint::General
        },
    )
    .map_err(failure)
}

/// The inverse of `factor * a`, applied to vectors of `U`. It is approximate if `compression` is not
/// zero.
pub fn build<B: Backend, T: Solvable, U: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    factor: f64,
    symmetry: Symmetry,
    compression: f64,
) -> Result<Boxed<B, U>> {
    let a = sorted_on_host(backend, a)?;
    let factors = match order(&a, symmetry)? {
        ordering if compression > 0.0 => {
            Factorization::compressed(&a, ordering, compression, room())
        }
        ordering => Factorization::new(&a, ordering, room()),
    };
    Ok(wrap(backend, factors.map_err(failure)?, a.rows(), factor))
}

/// The same for the system's own matrix, once ordered. The outer method refines what this gives, so
/// the factors may be in single precision.
pub fn factorize<B: Backend, T: Solvable>(
    backend: &B,
    a: &Csr<T>,
    ordering: Symbolic,
    compression: f64,
) -> Result<Boxed<B, T>> {
    let factors = if compression > 0.0 {
        Factorization::compressed(a, ordering, compression, room())
    } else {
        Factorization::for_refinement(a, ordering, room())
    };
    Ok(wrap(backend, factors.map_err(failure)?, a.rows(), 1.0))
}

fn room() -> u64 {
    host_memory::available() / 10 * 9
}

fn wrap<B: Backend, T: Solvable, U: Scalar>(
    backend: &B,
    factors: Factorization<T>,
    rows: usize,
    factor: f64,
) -> Boxed<B, U> {
    let (staged, b, x) = (vec![U::ZERO; rows], vec![T::ZERO; rows], vec![T::ZERO; rows]);
    Box::new(Direct { backend: backend.clone(), factors, factor, staged, b, x })
}

impl<B: Backend, T: Solvable, U: Scalar> Preconditioner<B, U> for Direct<B, T, U> {
    fn apply(&mut self, b: &B::Vector<U>, x: &mut B::Vector<U>) -> Result<()> {
        self.backend.read_vector(b, &mut self.staged)?;
        self.b.iter_mut().zip(&self.staged).for_each(|(to, from)| *to = from.cast());
        self.factors.solve(&self.b, &mut self.x);
        self.staged
            .iter_mut()
            .zip(&self.x)
            .for_each(|(to, from)| *to = from.scaled(1.0 / self.factor).cast());
        self.backend.write_vector(&self.staged, x)
    }

    fn is_replayable(&self) -> bool {
        false
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work("factorisation and its substitutions");
        description.factorization = Some(self.factors.name());
        description.perturbed_pivots += self.factors.perturbed_pivots();
    }
}

/// What a failure of the host's factorisations and orderings means for a solve.
pub fn failure(error: impl Into<sparsum_direct::Error>) -> Error {
    let error = error.into();
    match error {
        sparsum_direct::Error::MemoryLimit { .. } | sparsum_direct::Error::Graph(TooLarge) => {
            Error::OutOfMemory(error.to_string())
        }
        sparsum_direct::Error::Graph(StructurallySingular { row }) => Error::Singular(format!(
            "row {} and others have their entries in too few columns",
            row + 1
        )),
        _ => Error::Breakdown(error.to_string()),
    }
}
