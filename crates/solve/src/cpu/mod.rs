//! The backend on the host's cores.
//!
//! Work is cut into pieces whose bounds depend on the data alone, or whose results do not depend
//! on the cut, so any number of threads gives the same bits.

mod aggregate;
mod algebra;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod buffer;
mod builder;
mod claims;
mod coarsening;
mod galerkin;
mod in_place;
#[cfg(target_arch = "x86_64")]
mod instructions;
mod interpolate;
mod inverse;
mod kernels;
mod nodal;
mod operator;
pub(crate) mod parallel;
mod parts;
mod prefetch;
mod product;
mod replay;
mod row_sum;
mod rows;
mod rowwise;
mod sliced;
mod split;
mod strength;
mod sweep;
mod tentative;
mod tile_row;
mod tile_sum;
mod tiled;
mod transpose;
mod triangle;
mod trimming;
mod truncate;

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use sparsum_matrix::{Csr, Scalar};

pub use coarsening::Labels;
pub use sweep::Sweep;

use crate::Result;
use crate::seam::{Shape, Storage};

/// The CPU backend. It runs on the current rayon pool.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cpu;

/// A setup matrix on the host.
#[derive(Clone)]
pub struct Matrix<T> {
    csr: Arc<Csr<T>>,
    pattern: Arc<Pattern>,
    /// Whether the caller holds it anyway, so that multiplying it in place takes no memory.
    is_input: bool,
}

/// What has been found out about a pattern. Matrices that are known to have the same one share this.
#[derive(Default)]
struct Pattern {
    layout: OnceLock<Arc<sliced::Layout>>,
    is_nodal: OnceLock<bool>,
}

impl<T: Scalar> Matrix<T> {
    fn is_nodal(&self) -> bool {
        *self.pattern.is_nodal.get_or_init(|| in_place::is_nodal(&self.csr))
    }
}

impl<T> From<Csr<T>> for Matrix<T> {
    fn from(csr: Csr<T>) -> Self {
        Self { csr: Arc::new(csr), pattern: Arc::default(), is_input: false }
    }
}

impl<T: Scalar> Shape for Matrix<T> {
    fn rows(&self) -> usize {
        self.csr.rows()
    }
    fn cols(&self) -> usize {
        self.csr.cols()
    }
    fn entries(&self) -> usize {
        self.csr.entries()
    }
}

impl Storage for Cpu {
    type Vector<T: Scalar> = Vec<T>;
    type Number<T: Scalar> = Cell<T>;
    type Matrix<T: Scalar> = Matrix<T>;
    type Operator<T: Scalar> = operator::Operator<T>;
    type Triangle<T: Scalar> = triangle::Triangle<T>;
    type Recording = ();

    const IS_HOST: bool = true;

    fn zeros<T: Scalar>(&self, len: usize) -> Result<Vec<T>> {
        Ok(parallel::zeros(len))
    }

    fn number<T: Scalar>(&self) -> Result<Cell<T>> {
        Ok(Cell::new(T::ZERO))
    }

    fn read<T: Scalar>(&self, numbers: &[&Cell<T>]) -> Result<Vec<T>> {
        Ok(numbers.iter().map(|number| number.get()).collect())
    }

    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Vec<T>) -> Result<()> {
        parallel::copy(values, x);
        Ok(())
    }

    fn read_vector<T: Scalar>(&self, x: &Vec<T>, values: &mut [T]) -> Result<()> {
        parallel::copy(x, values);
        Ok(())
    }

    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Matrix<T>> {
        Ok(Matrix { csr: a.clone(), pattern: Arc::default(), is_input: true })
    }

    fn upload_values<T: Scalar>(&self, a: &Arc<Csr<T>>, like: &Matrix<T>) -> Result<Matrix<T>> {
        Ok(Matrix { csr: a.clone(), pattern: like.pattern.clone(), is_input: true })
    }

    fn download<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        Ok(a.csr.clone())
    }

    fn freeze<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<operator::Operator<U>> {
        Ok(operator::Operator::new(a, factor))
    }

    fn triangle<T: Scalar>(
        &self,
        strict: Csr<T>,
        inverse_diagonal: Vec<T>,
        upper: bool,
    ) -> Result<triangle::Triangle<T>> {
        Ok(triangle::Triangle { strict, inverse_diagonal, upper })
    }

    fn replay(&self, _: &mut (), work: impl FnOnce() -> Result<()>) -> Result<()> {
        work()
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        crate::host_memory::check_room(bytes)
    }
}
