//! What every preconditioner offers, and what its setup may know.

pub mod amg;
mod choice;
pub mod composite;
pub mod direct;
pub mod relax;

use std::rc::Rc;

use sparsum_direct::Factorable;
use sparsum_matrix::SystemScalar;

pub use choice::{Class, Composite, PrecondParams};
use sparsum_matrix::Scalar;

use crate::precond::amg::Skeletons;
use sparsum_backend::Result;
use sparsum_backend::{Backend, Storage};

/// The type of a system's values: `f64` or a complex `f64`.
pub trait Solvable: SystemScalar + Factorable {}

impl<T: SystemScalar + Factorable> Solvable for T {}

/// The size of one level of a multigrid hierarchy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Level {
    /// The unknowns of the level.
    pub rows: usize,
    /// The entries of its matrix.
    pub entries: usize,
}

/// An approximate inverse of a matrix.
pub trait Preconditioner<B: Backend, T: Scalar> {
    /// `x ≈ A⁻¹ b`. What `x` held does not matter.
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()>;

    /// Whether `apply` only issues kernels, always the same ones, so that it can be replayed.
    fn is_replayable(&self) -> bool {
        true
    }

    /// Itself and its matrix in single precision, if it keeps them so.
    fn in_single(&mut self) -> Option<Single<'_, B>> {
        None
    }

    /// Adds what a report should say about this preconditioner.
    fn describe(&self, _: &mut Description) {}
}

pub type Boxed<B, T> = Box<dyn Preconditioner<B, T>>;

/// A matrix times `factor`, and a preconditioner of that.
pub struct Single<'a, B: Backend> {
    pub a: Rc<B::Operator<f32>>,
    pub factor: f64,
    pub preconditioner: &'a mut dyn Preconditioner<B, f32>,
}

/// What a setup has built.
#[derive(Debug, Clone, Default)]
pub struct Description {
    pub levels: Vec<Level>,
    /// The parts that were computed by host code, whatever the backend.
    pub host_work: Vec<String>,
    pub factorization: Option<&'static str>,
    pub perturbed_pivots: usize,
}

impl Description {
    pub fn note_host_work(&mut self, work: &str) {
        if !self.host_work.iter().any(|known| known == work) {
            self.host_work.push(work.into());
        }
    }
}

/// Whether a matrix equals its transpose, conjugated or not. A real one can only be Hermitian.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Symmetry {
    Hermitian,
    ComplexSymmetric,
    General,
}

/// What a setup may know about its matrix.
pub struct Context<'a, B: Backend, T: Scalar> {
    pub symmetry: Symmetry,
    pub candidates: Option<NearNullSpace<'a, B, T>>,
    /// The smallest and the largest of the rows' largest entries.
    pub scales: [f64; 2],
    /// Where hierarchies find their old coarsenings and leave them, if the values may change.
    pub skeletons: Option<&'a Skeletons<B, T>>,
}

/// Vectors that a matrix nearly annihilates, stored row by row, and their number.
pub type NearNullSpace<'a, B, T> = (&'a <B as Storage>::Vector<T>, usize);

impl<B: Backend, T: Scalar> Clone for Context<'_, B, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend, T: Scalar> Copy for Context<'_, B, T> {}

impl<'a, B: Backend, T: Scalar> Context<'a, B, T> {
    /// The same for a matrix that a setup has made.
    pub fn of_part(
        self,
        backend: &B,
        a: &B::Matrix<T>,
        candidates: Option<NearNullSpace<'a, B, T>>,
    ) -> Result<Self> {
        let survey = backend.survey(a)?;
        Ok(Self { candidates, scales: [survey.smallest_scale, survey.largest_scale], ..self })
    }
}

/// No preconditioner.
pub struct Identity<B>(pub B);

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Identity<B> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.0.copy::<T>(b, x);
        Ok(())
    }
}
