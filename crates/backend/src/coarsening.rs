//! The operations that build a multigrid level.

use sparsum_matrix::Scalar;

use crate::{Result, Storage};

/// The flag of an entry whose row depends strongly on its column.
pub const DEPENDS: u8 = 1;
/// The flag of an entry that is strong by the measure of its column's row too.
pub const MUTUAL: u8 = 2;
/// The label of a row that belongs to no aggregate, or is no coarse point.
pub const NO_LABEL: u32 = u32::MAX;
/// How many links away from a root's neighbourhood a row may be and still join it.
pub const JOINING_PASSES: usize = 3;
/// The most near-null-space vectors that [`Coarsening::fit_candidates`] takes.
pub const MAX_CANDIDATES: usize = 32;
/// A candidate that orthogonalisation shrinks below this share adds nothing to its aggregate.
pub const DEPENDENT_CANDIDATE: f64 = 1e-9;

/// When an off-diagonal entry is strong.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Strength {
    /// `|a_ij| > threshold √|a_ii a_jj|`. Such links are always mutual.
    Diagonal(f64),
    /// The entry's pull is at least this share of the largest in its row.
    ///
    /// The pull of a real entry is its size if its sign opposes the diagonal's, else zero; that
    /// of a complex entry is its modulus. Rows whose diagonal is over ten times the absolute sum
    /// of the others have no links and receive none: the smoother solves them.
    Relative(f64),
}

/// How far from its root an aggregate reaches before the remaining rows join.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The root's mutual neighbours. Roots are tried by falling [`priority`] on every backend.
    OneLink,
    /// Their free neighbours too, which makes about half as many aggregates. Roots are tried in an
    /// order that suits the backend.
    TwoLinks,
}

/// Which weights a row of an interpolation keeps. The row's sum is preserved.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Truncation {
    /// Keep at most this many of the largest; zero for any number.
    pub most: usize,
    /// Drop those below this share of the largest.
    pub threshold: f64,
}

impl Truncation {
    /// Keeps everything.
    pub const NONE: Self = Self { most: 0, threshold: 0.0 };
}

/// Strength, aggregation, splitting and interpolation, on `f64` and complex values.
pub trait Coarsening: Storage {
    /// [`DEPENDS`] and [`MUTUAL`] for each entry of one matrix.
    type StrengthGraph;
    /// A coarse index or [`NO_LABEL`] for each row.
    type Labels: Send + Sync + 'static;

    /// The number of coarse indices.
    fn label_count(&self, labels: &Self::Labels) -> usize;
    /// One in each row that has a label, else zero.
    fn indicator<T: Scalar>(&self, labels: &Self::Labels) -> Result<Self::Vector<T>>;
    /// Takes flags that the host has found.
    fn upload_strength_graph(&self, flags: &[u8]) -> Result<Self::StrengthGraph>;
    /// Flags the strong entries.
    fn strength<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        rule: Strength,
    ) -> Result<Self::StrengthGraph>;
    /// Groups rows into aggregates, numbered in the order of their roots.
    ///
    /// A row with mutual links becomes a root and takes what is within reach, unless it or a mutual
    /// neighbour is taken. Then, [`JOINING_PASSES`] times, each free row joins the taken row on which
    /// it depends most.
    fn aggregate<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        links: &Self::StrengthGraph,
        reach: Reach,
    ) -> Result<Self::Labels>;
    /// Picks coarse points by PMIS, weighing a row by its dependants and then its [`priority`].
    fn cf_split<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        links: &Self::StrengthGraph,
    ) -> Result<Self::Labels>;
    /// Piecewise constant interpolation of each of a node's `block` unknowns.
    fn tentative<T: Scalar>(&self, labels: &Self::Labels, block: usize) -> Result<Self::Matrix<T>>;
    /// Interpolation that reproduces `width` candidate vectors, stored row by row, and their
    /// coarse images: the QR factorisation of the candidates on each aggregate.
    fn fit_candidates<T: Scalar>(
        &self,
        labels: &Self::Labels,
        block: usize,
        candidates: &Self::Vector<T>,
        width: usize,
    ) -> Result<(Self::Matrix<T>, Self::Vector<T>)>;
    /// `(I - damping D⁻¹ a) tentative`, truncated.
    ///
    /// With links, `tentative` is piecewise constant, weak entries are first moved to the diagonal,
    /// and no element of `D` is less in
    /// modulus than the absolute sum of its row's strong entries.
    fn smooth_prolongator<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        links: Option<&Self::StrengthGraph>,
        damping: f64,
        tentative: &Self::Matrix<T>,
        truncation: Truncation,
    ) -> Result<Self::Matrix<T>>;
    /// What a truncation keeps of an interpolation.
    fn truncate<T: Scalar>(
        &self,
        p: &Self::Matrix<T>,
        truncation: Truncation,
    ) -> Result<Self::Matrix<T>>;
    /// Extended+i interpolation from the coarse points up to two strong links away, truncated.
    fn interpolate<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        links: &Self::StrengthGraph,
        coarse: &Self::Labels,
        truncation: Truncation,
    ) -> Result<Self::Matrix<T>>;
}

/// A rank in `1..=2³¹` that looks random and differs for any two rows.
#[inline(always)]
pub fn priority(row: u32) -> u32 {
    const MASK: u32 = u32::MAX >> 1;
    let mut x = row.wrapping_add(0x3c6e_f372).wrapping_mul(0x85eb_ca6b) & MASK;
    x = (x ^ (x >> 15)).wrapping_mul(0xc2b2_ae35) & MASK;
    x = (x ^ (x >> 13)).wrapping_mul(0x27d4_eb2f) & MASK;
    (x ^ (x >> 16)) + 1
}
