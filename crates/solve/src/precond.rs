//! What every preconditioner offers, and the choice of one at run time.

use std::fmt;

use sparsum_matrix::{Complex64, Dense, Scalar};

use crate::amg::{self, AmgParams};
use crate::composite::{self, SchurParams};
use crate::params::{Keys, choice};
use crate::relax::{self, RelaxParams};
use crate::seam::Backend;
use crate::{Error, Result};

/// The type of a system's values: `f64` or [`Complex64`].
pub trait Field: sparsum_direct::Field {
    /// The type of a hierarchy in single precision, where there is one.
    type Low: Scalar;
}

impl Field for f64 {
    type Low = f32;
}

impl Field for Complex64 {
    type Low = Complex64;
}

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

    /// Adds what a report should say about this preconditioner.
    fn describe(&self, _: &mut Description) {}
}

pub type Boxed<B, T> = Box<dyn Preconditioner<B, T>>;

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
#[derive(Clone, Copy)]
pub struct Context<'a, T> {
    pub symmetry: Symmetry,
    /// Vectors that the matrix nearly annihilates.
    pub candidates: Option<&'a Dense<T>>,
    /// The smallest and the largest of the rows' largest entries.
    pub scales: [f64; 2],
}

choice! {
    /// The kinds of preconditioner.
    Class { Amg = "amg", Relaxation = "relaxation", Dummy = "dummy", Schur = "schur", Direct = "direct" }
}

/// The parameters of any preconditioner but Schur's, which is made of these.
#[derive(Debug, Clone, PartialEq)]
pub struct PrecondParams {
    pub class: Class,
    pub amg: AmgParams,
    /// The smoother of multigrid, or the whole of a relaxation.
    pub relax: RelaxParams,
}

impl Default for PrecondParams {
    fn default() -> Self {
        Self { class: Class::Amg, amg: AmgParams::default(), relax: RelaxParams::default() }
    }
}

impl PrecondParams {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.any("class", &mut self.class, "the kind of preconditioner");
        keys.when(self.class == Class::Amg, |keys| {
            self.amg.visit(keys);
            keys.group("relax", |keys| self.relax.visit(keys));
        });
        keys.when(self.class == Class::Relaxation, |keys| self.relax.visit(keys));
    }

    /// Whether the preconditioner of a symmetric matrix is symmetric.
    pub fn is_symmetric(&self) -> bool {
        match self.class {
            Class::Amg => self.amg.is_symmetric() && self.relax.is_symmetric(),
            Class::Relaxation => self.relax.is_symmetric(),
            Class::Dummy | Class::Direct => true,
            Class::Schur => false,
        }
    }

    /// Whether its smoother needs coarse points that nothing picks.
    pub fn lacks_coarse_points(&self) -> bool {
        let splits =
            self.class == Class::Amg && self.amg.coarsening.kind == amg::CoarseningKind::Pmis;
        self.relax.kind == relax::RelaxKind::SplitJacobi
            && matches!(self.class, Class::Amg | Class::Relaxation)
            && !splits
    }

    pub fn build<B: Backend, T: Field>(
        &self,
        schur: Option<&SchurParams>,
        backend: &B,
        a: &B::Matrix<T>,
        context: Context<'_, T>,
    ) -> Result<Boxed<B, T>> {
        match (self.class, schur) {
            (Class::Amg, _) if self.amg.shift > 0.0 => {
                let damped = composite::damp::<B, T>(backend, a, self.amg.shift)?;
                Ok(Box::new(composite::Shifted(amg::build(
                    backend,
                    &damped,
                    &self.amg,
                    &self.relax,
                    context,
                )?)))
            }
            (Class::Amg, _) => amg::build(backend, a, &self.amg, &self.relax, context),
            (Class::Relaxation, _) => relax::standalone(backend, a, &self.relax, context.symmetry),
            (Class::Dummy, _) => Ok(Box::new(Identity(backend.clone()))),
            (Class::Direct, _) => composite::direct::<B, T, T>(backend, a, 1.0, context.symmetry),
            (Class::Schur, Some(params)) => composite::schur(backend, a, params, context),
            (Class::Schur, None) => Err(Error::Parameter(
                "a block of a Schur preconditioner cannot be split again".into(),
            )),
        }
    }
}

impl fmt::Display for PrecondParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            Class::Amg => write!(f, "amg({}, {})", self.amg, self.relax.kind.name()),
            Class::Relaxation => f.write_str(self.relax.kind.name()),
            other => f.write_str(other.name()),
        }
    }
}

struct Identity<B>(B);

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Identity<B> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.0.copy::<T>(b, x);
        Ok(())
    }
}
