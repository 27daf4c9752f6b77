//! Where data lives, and how it gets there and back.

use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar};

use crate::Result;

/// The size of a matrix, known without asking the device.
pub trait Shape {
    /// The number of rows.
    fn rows(&self) -> usize;
    /// The number of columns.
    fn cols(&self) -> usize;
    /// The number of stored entries.
    fn entries(&self) -> usize;
}

/// A backend's data types and transfers. A backend is a cheap handle.
pub trait Storage: Clone + 'static {
    /// A dense vector.
    type Vector<T: Scalar>: 'static;
    /// One scalar that stays beside the vectors, so that using it costs no round trip.
    type Number<T: Scalar>: 'static;
    /// A shared sparse matrix for setup. A row has no duplicates and need not be sorted.
    type Matrix<T: Scalar>: Shape + Clone + 'static;
    /// A sparse matrix frozen into the format that multiplies fastest.
    type Operator<T: Scalar>: 'static;
    /// A triangular matrix, ready for substitution.
    type Triangle<T: Scalar>: 'static;
    /// What [`Storage::replay`] remembers.
    type Recording: Default + 'static;

    /// Whether the backend's data lives in the host's memory.
    const IS_HOST: bool;

    /// A vector of zeros.
    fn zeros<T: Scalar>(&self, len: usize) -> Result<Self::Vector<T>>;
    /// A number that is zero.
    fn number<T: Scalar>(&self) -> Result<Self::Number<T>>;
    /// Fetches numbers in one round trip, which waits for all earlier work.
    fn read<T: Scalar>(&self, numbers: &[&Self::Number<T>]) -> Result<Vec<T>>;
    /// Overwrites a vector with as many values from the host.
    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Self::Vector<T>) -> Result<()>;
    /// Copies a vector into as many values on the host.
    fn read_vector<T: Scalar>(&self, x: &Self::Vector<T>, values: &mut [T]) -> Result<()>;
    /// Takes a matrix from the host.
    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Self::Matrix<T>>;
    /// Takes a matrix that has exactly the pattern of `like`, which it will share.
    fn upload_values<T: Scalar>(
        &self,
        a: &Arc<Csr<T>>,
        like: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;
    /// Brings a matrix to the host.
    fn download<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Arc<Csr<T>>>;
    /// Freezes `factor * a`. `U` is `T`, or `f32` when `T` is `f64`.
    fn freeze<T: Scalar, U: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        factor: f64,
    ) -> Result<Self::Operator<U>>;
    /// Prepares `D + strict`, given `D⁻¹` and a strictly lower or strictly upper triangle.
    fn triangle<T: Scalar>(
        &self,
        strict: Csr<T>,
        inverse_diagonal: Vec<T>,
        upper: bool,
    ) -> Result<Self::Triangle<T>>;
    /// Runs `work`, or replays what it did when this recording first saw it.
    ///
    /// So `work` must issue the same kernels on the same data every time, and neither allocate
    /// nor transfer.
    fn replay(
        &self,
        recording: &mut Self::Recording,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()>;
    /// Waits for all earlier work.
    fn synchronize(&self) -> Result<()>;
    /// Refuses work that is estimated to need `bytes` more than the backend can allocate.
    fn check_room(&self, bytes: u64) -> Result<()>;

    /// A vector with the given values.
    fn vector<T: Scalar>(&self, values: &[T]) -> Result<Self::Vector<T>> {
        let mut x = self.zeros(values.len())?;
        self.write_vector(values, &mut x)?;
        Ok(x)
    }
}
