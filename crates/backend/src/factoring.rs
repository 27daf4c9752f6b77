//! The numeric phase of the direct solver, and the refinement of a block of vectors.

use sparsum_matrix::{LANES, Scalar};

use crate::{Error, Result, Storage};

/// What a symbolic analysis has found. Pivots are numbered in the planned order.
pub struct Analysis<'a> {
    /// Whether the factors are `L D Lᵀ` or `L D Lᴴ`, and not `L U`.
    pub is_symmetric: bool,
    /// Whether they are `L D Lᴴ`.
    pub is_hermitian: bool,
    /// The row of the matrix that starts out as each pivot's, and the column.
    pub orders: [&'a [u32]; 2],
    /// Children come before their parents.
    pub fronts: Vec<Front<'a>>,
}

/// A dense front, as it is when no pivot is delayed.
pub struct Front<'a> {
    /// Its own pivots.
    pub pivots: std::ops::Range<u32>,
    /// The later pivots that it updates, in their order.
    pub border: &'a [u32],
    /// The front that takes its update.
    pub parent: Option<u32>,
}

/// How to eliminate.
#[derive(Debug, Clone, Copy)]
pub struct Pivoting {
    /// Whether the factors are in single precision.
    pub is_single: bool,
    /// The least size of a pivot relative to its column.
    pub threshold: f64,
    /// The most bytes of the factors that may be kept on the host, for want of room.
    pub host_bytes: u64,
}

/// How an elimination went.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Elimination {
    /// The pivots that were zero to working precision and were replaced.
    pub perturbed: usize,
    /// The negative eigenvalues of a Hermitian matrix.
    pub negative: usize,
    /// The natural logarithm of the modulus of the scaled and permuted matrix's determinant.
    pub log_modulus: f64,
    /// Its argument over π.
    pub half_turns: f64,
    /// The fronts whose pivots the host had to choose.
    pub host_fronts: usize,
    /// The bytes of the factors that are kept on the host.
    pub host_bytes: u64,
    /// The bytes that a substitution reads, and its steps that wait for each other.
    pub substitution: [f64; 2],
}

/// An analysis on a backend, and the factors of the latest values. Every matrix must have the pattern
/// that was analysed; its rows need not be sorted.
pub trait Eliminator<B: Storage, T: Scalar>: Send {
    /// Sets the factor of each row and of each column, which the next elimination applies first.
    fn set_scales(&mut self, scales: [&[f64]; 2]) -> Result<()>;
    /// The least and the largest of the rows' largest entries, under those scales.
    fn scaled_range(&self, a: &B::Matrix<T>) -> Result<[f64; 2]>;
    /// Whether single precision would repay refining, by this machine's speed in each.
    fn prefers_single(&self) -> bool;
    /// Replaces the factors. After an error there are none.
    fn factorize(&mut self, a: &B::Matrix<T>, pivoting: Pivoting) -> Result<Elimination>;
    /// `x = A⁻¹ b`, or for LU `A⁻ᵀ b`, of one vector or of a block. Once it has run, it can be replayed.
    fn substitute(
        &mut self,
        b: &B::Vector<T>,
        x: &mut B::Vector<T>,
        is_transposed: bool,
    ) -> Result<()>;
}

/// A number for each vector of a block.
pub type PerVector = [f64; LANES];

/// A block is [`LANES`] vectors of `f64` or complex values, stored row by row in one. Their squares must
/// be in range. The defaults are for a backend whose matrices are never factorised whole.
pub trait Factoring: Storage {
    /// Takes over an analysis, unless the host's elimination is to be used, as by default.
    fn eliminator<T: Scalar>(&self, _: &Analysis) -> Result<Option<Box<dyn Eliminator<Self, T>>>> {
        Ok(None)
    }

    /// Lets the host's code read a vector of this length.
    fn show_to_host<T: Scalar>(
        &self,
        x: &Self::Vector<T>,
        len: usize,
        read: &mut dyn FnMut(&[T]),
    ) -> Result<()> {
        self.to_host::<T>(x, len).map(|values| read(&values))
    }

    /// Lets it overwrite one.
    fn fill_from_host<T: Scalar>(
        &self,
        x: &mut Self::Vector<T>,
        len: usize,
        fill: &mut dyn FnMut(&mut [T]),
    ) -> Result<()> {
        let mut values = sparsum_matrix::memory::zeroed(len);
        fill(&mut values);
        self.write_vector(&values, x)
    }

    /// The 2-norms of a block with each row times its weight, and the largest moduli.
    fn block_norms<T: Scalar>(
        &self,
        _x: &Self::Vector<T>,
        _weights: Option<&Self::Vector<T>>,
    ) -> Result<[PerVector; 2]> {
        Err(Error::not_distributed("a block of vectors"))
    }

    /// Returns the 2-norms of the two results of [`Rowwise::accurate_residual`](crate::Rowwise::accurate_residual)
    /// for blocks `x` and `b`: plain, and then under each of at most two weights. The first goes to
    /// `r`; and to `noise` the second, each row times [`random_unit`](crate::random_unit) with the seed 3.
    /// Unless it `is_accurate`, a backend may save time by ordinary arithmetic.
    fn block_residual<T: Scalar>(
        &self,
        _a: &Self::Matrix<T>,
        _x_b_and_is_accurate: ([&Self::Vector<T>; 2], bool),
        _weights: &[Self::Vector<T>],
        _r_and_noise: [&mut Self::Vector<T>; 2],
    ) -> Result<Vec<[PerVector; 2]>> {
        Err(Error::not_distributed("a block of vectors"))
    }
}
