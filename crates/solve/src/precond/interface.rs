//! What every preconditioner offers, and what its setup may know.

use std::any::Any;
use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result, Shape, Storage};
use sparsum_direct::{Factorable, Tally};
use sparsum_graph::BlockOrder;
use sparsum_matrix::{Scalar, SystemScalar};

use super::triangular::BlockSolver;
use super::work::Work;
use crate::krylov::{Identity, Map};
use crate::structure::hubs::hub_length;
use crate::structure::stars::Stars;
use crate::structure::{Nodes, Operators};

/// The type of a system's values: `f64` or a complex `f64`.
pub trait Solvable: SystemScalar + Factorable {}

impl<T: SystemScalar + Factorable> Solvable for T {}

/// An approximate inverse of a matrix.
pub trait Preconditioner<B: Backend, T: Scalar>: Map<B, T> + Send + Any {
    /// Becomes the preconditioner of `a`, which has the pattern of its own matrix and other values.
    ///
    /// It keeps what outlasts the values, and frees the rest before it builds that anew.
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>>;

    /// Makes that of `a`, which is the transpose of its own matrix, from its own factors and coarse levels.
    fn for_transpose(&self, _a: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        Err(Error::Parameter("this preconditioner has nothing for a transpose".into()))
    }

    /// Itself and its matrix in single precision, if it keeps them so.
    fn in_single(&mut self) -> Option<Single<'_, B>> {
        None
    }

    /// Itself, if it is an exact factorisation.
    fn as_exact(&mut self) -> Option<&mut dyn Exact<B, T>> {
        None
    }

    /// Adds what a report should say about this preconditioner.
    fn describe(&self, _: &mut Description) {}
}

/// What only factors can do.
pub trait Exact<B: Backend, T: Scalar> {
    /// Whether they are `L D Lᴴ`.
    fn is_hermitian(&self) -> bool;
    /// Turns LU into the inverse of the transposed matrix, or back. Symmetric factors stay as they are.
    fn transpose(&mut self);
    /// Applies it to a [block](sparsum_backend::Factoring) of vectors.
    fn apply_to_block(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()>;
}

pub type Boxed<B, T> = Box<dyn Preconditioner<B, T>>;

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Identity<B> {
    fn update(self: Box<Self>, _: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        Ok(self)
    }

    fn for_transpose(&self, _: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}

/// A matrix times `factor`, and a preconditioner of that.
pub struct Single<'a, B: Backend> {
    pub a: Arc<B::Operator<f32>>,
    pub factor: f64,
    pub preconditioner: &'a mut dyn Map<B, f32>,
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

/// What a hierarchy has from earlier values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    #[default]
    Fresh,
    OldTransfers,
    /// All but the finest level.
    OldLevels,
}

/// What a setup has built.
#[derive(Debug, Clone, Default)]
pub struct Description {
    /// Those of the first hierarchy.
    pub levels: Vec<Level>,
    /// The parts that were computed by host code, whatever the backend.
    pub host_work: Vec<String>,
    pub factorization: Option<String>,
    /// Those of factors in double precision, and whether the matrix is Hermitian.
    pub pivots: Option<(Tally, bool)>,
    pub perturbed_pivots: usize,
    /// That of the oldest hierarchy.
    pub age: Age,
    /// That of one application, inner iterations aside.
    pub work: Work,
}

impl Description {
    pub fn note_host_work(&mut self, work: &str) {
        if !self.host_work.iter().any(|known| known == work) {
            self.host_work.push(work.into());
        }
    }

    pub fn add(&mut self, part: &Self) {
        if self.levels.is_empty() {
            self.levels.clone_from(&part.levels);
        }
        part.host_work.iter().for_each(|work| self.note_host_work(work));
        self.factorization = part.factorization.clone().or(self.factorization.take());
        self.pivots = part.pivots.or(self.pivots);
        self.perturbed_pivots += part.perturbed_pivots;
        self.work += part.work;
        self.age = self.age.max(part.age);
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
pub struct Hints<'a, B: Backend, T: Scalar> {
    pub symmetry: Symmetry,
    pub candidates: Option<NearNullSpace<'a, B, T>>,
    /// The matrix without the springs that were added to it, which would hide its nodes.
    pub bare: Option<&'a B::Matrix<T>>,
    /// Those that stand apart, if they are known.
    pub nodes: Option<&'a Nodes>,
    /// Those of the mesh, if the user gave them.
    pub operators: Option<&'a Operators>,
    /// What the analysis has seen of the edges, if it has looked at this matrix.
    pub stars: Option<Stars>,
    /// From three components on each node to the unknowns: the first step of a hierarchy.
    pub interpolation: Option<&'a B::Matrix<T>>,
    /// The smallest and the largest of the rows' largest entries.
    pub scales: [f64; 2],
    /// Whether the values may change, so that a hierarchy keeps what makes an update cheap.
    pub expects_updates: bool,
    /// How many times the usual limit the values may have moved for an update to leave the coarse levels as they are.
    /// With zero it does not.
    pub leeway: f64,
    /// Whether some rows are so long that a product must be measured before it is formed.
    pub has_hubs: bool,
    /// The block triangular form, if the analysis has found it.
    pub block_order: Option<&'a BlockOrder>,
    /// What solves its large blocks. Without it they are factorised.
    pub block_solver: Option<BlockSolver<B, T>>,
    /// The most bytes that a factorisation may take on the host.
    pub budget: u64,
}

/// Vectors that a matrix nearly annihilates, stored row by row, and their number.
pub type NearNullSpace<'a, B, T> = (&'a <B as Storage>::Vector<T>, usize);

impl<B: Backend, T: Scalar> Clone for Hints<'_, B, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend, T: Scalar> Copy for Hints<'_, B, T> {}

impl<'a, B: Backend, T: Scalar> Hints<'a, B, T> {
    /// For a Hermitian matrix of which nothing else is known.
    pub fn plain(backend: &B, a: &B::Matrix<T>) -> Result<Self> {
        let survey = backend.survey(a)?;
        Ok(Self {
            symmetry: Symmetry::Hermitian,
            candidates: None,
            bare: None,
            nodes: None,
            operators: None,
            stars: None,
            interpolation: None,
            scales: [survey.smallest_scale, survey.largest_scale],
            has_hubs: survey.longest_row as usize > hub_length(a.all_rows(), a.all_entries()),
            block_order: None,
            block_solver: None,
            expects_updates: false,
            leeway: 0.0,
            budget: u64::MAX,
        })
    }

    /// The same for a matrix that a setup has made.
    pub fn of_part(
        self,
        backend: &B,
        a: &B::Matrix<T>,
        candidates: Option<NearNullSpace<'a, B, T>>,
    ) -> Result<Self> {
        let Self { symmetry, leeway, expects_updates, budget, block_solver, .. } = self;
        Ok(Self {
            symmetry,
            candidates,
            block_solver,
            expects_updates,
            leeway,
            budget,
            ..Self::plain(backend, a)?
        })
    }
}
