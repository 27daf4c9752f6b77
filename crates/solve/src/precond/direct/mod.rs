//! A sparse factorisation as a preconditioner. It lives on the host, whatever the backend, and the
//! Krylov method around it does the iterative refinement.

use sparsum_backend::{Backend, Error, Result, host_memory};
use sparsum_direct::{Factorization, Symbolic, SymmetryHint};
use sparsum_graph::Error::{StructurallySingular, TooLarge};
use sparsum_matrix::{Csr, Scalar, memory};

use super::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};
use super::work::Work;
use crate::krylov::Map;
use crate::matrices::sorted_on_host;

pub struct Direct<B, T: Solvable, U> {
    backend: B,
    factors: Factorization<T>,
    factor: f64,
    compression: f64,
    work: Work,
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

impl<B: Backend, T: Solvable, U: Scalar> Direct<B, T, U> {
    /// The inverse of `factor * a`, applied to vectors of `U`. It is approximate if `compression` is not
    /// zero.
    pub fn new(
        backend: &B,
        a: &B::Matrix<T>,
        [factor, compression]: [f64; 2],
        hints: Hints<'_, B, T>,
    ) -> Result<Self> {
        let a = sorted_on_host(backend, a)?;
        let (ordering, room) = (order(&a, hints.symmetry)?, room(hints.budget));
        let work = substitution(&ordering, compression);
        let factors = match compression > 0.0 {
            true => Factorization::compressed(&a, ordering, compression, room),
            false => Factorization::new(&a, ordering, room),
        };
        Ok(Self::of(backend, (factors.map_err(failure)?, work), a.rows(), [factor, compression]))
    }

    /// The same for the system's own matrix, once ordered. The outer method refines what this gives, so
    /// the factors may be in single precision.
    pub fn for_refinement(
        backend: &B,
        a: &Csr<T>,
        ordering: Symbolic,
        compression: f64,
        budget: u64,
    ) -> Result<Self> {
        let work = substitution(&ordering, compression);
        let factors = match compression > 0.0 {
            true => Factorization::compressed(a, ordering, compression, room(budget)),
            false => Factorization::for_refinement(a, ordering, room(budget)),
        };
        Ok(Self::of(backend, (factors.map_err(failure)?, work), a.rows(), [1.0, compression]))
    }

    fn of(
        backend: &B,
        (factors, work): (Factorization<T>, Work),
        rows: usize,
        [factor, compression]: [f64; 2],
    ) -> Self {
        let (staged, b, x) = (memory::zeroed(rows), memory::zeroed(rows), memory::zeroed(rows));
        Self { backend: backend.clone(), factors, factor, compression, work, staged, b, x }
    }

    pub fn description(&self) -> Description {
        Description {
            levels: Vec::new(),
            host_work: vec!["factorisation and its substitutions".into()],
            factorization: Some(self.factors.name()),
            perturbed_pivots: self.factors.perturbed_pivots(),
            work: self.work,
        }
    }
}

/// As measured against the rows of a sparse triangle, which are read more slowly than dense panels.
fn substitution(ordering: &Symbolic, compression: f64) -> Work {
    let share = if compression > 0.0 { 0.3 } else { 0.6 };
    Work { chained_bytes: share * ordering.cost().bytes as f64, ..Work::default() }
}

fn room(budget: u64) -> u64 {
    budget.min(host_memory::available() / 10 * 9)
}

impl<B: Backend, T: Solvable, U: Scalar> Map<B, U> for Direct<B, T, U> {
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
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Direct<B, T, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, compression) = (self.backend.clone(), self.compression);
        drop(self);
        Ok(Box::new(Self::new(&backend, a, [1.0, compression], hints)?))
    }

    fn describe(&self, description: &mut Description) {
        description.add(&self.description());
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
