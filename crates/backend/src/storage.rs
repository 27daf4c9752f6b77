//! Where data lives, and how it gets there and back.

use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar, Shared, memory};

use crate::communicator::{Communicator, SingleProcess};
use crate::{Backend, Grouping, Migration, Result};

/// The size of a matrix, known without asking the device.
///
/// Where the rows are spread over ranks, the first three are this rank's share, and so the lengths
/// of its vectors. Whatever steers a method must come from the totals, on which all ranks agree.
pub trait Shape {
    /// The number of rows.
    fn rows(&self) -> usize;
    /// The number of columns.
    fn cols(&self) -> usize;
    /// The number of stored entries.
    fn entries(&self) -> usize;

    /// The number of rows that earlier ranks hold.
    fn first_row(&self) -> usize {
        0
    }
    /// The rows of all ranks.
    fn all_rows(&self) -> usize {
        self.rows()
    }
    /// The columns of all ranks.
    fn all_cols(&self) -> usize {
        self.cols()
    }
    /// The entries of all ranks.
    fn all_entries(&self) -> usize {
        self.entries()
    }
}

/// A matrix whose rows have moved, and their way.
pub type Repartitioned<B, T> = (<B as Storage>::Matrix<T>, Arc<dyn Migration>);

/// A backend's data types and transfers. A backend is a cheap handle.
pub trait Storage: Clone + Send + 'static {
    /// A dense vector.
    type Vector<T: Scalar>: Send + 'static;
    /// One scalar that stays beside the vectors, so that using it costs no round trip.
    type Number<T: Scalar>: Send + 'static;
    /// A shared sparse matrix for setup. A row has no duplicates and need not be sorted.
    type Matrix<T: Scalar>: Shape + Clone + Send + Sync + 'static;
    /// A sparse matrix in the format that multiplies fastest.
    type Operator<T: Scalar>: Send + Sync + 'static;
    /// A triangular matrix, ready for substitution.
    type Triangle<T: Scalar>: Send + 'static;
    /// What [`Storage::replay`] remembers.
    type Recording: Default + 'static;

    /// What one process computes with alone.
    type Local: Backend;

    /// Whether the backend's data lives in the host's memory.
    const IS_HOST: bool;
    /// Whether its rows are spread over ranks, be it only one.
    const IS_SPREAD: bool = false;

    /// This rank's own backend, or else itself.
    fn local(&self) -> &Self::Local;

    /// A vector of zeros.
    fn zeros<T: Scalar>(&self, len: usize) -> Result<Self::Vector<T>>;
    /// A number that is zero.
    fn number<T: Scalar>(&self) -> Result<Self::Number<T>>;
    /// Fetches numbers in one round trip, which waits for all earlier work.
    fn read<T: Scalar>(&self, numbers: &[&Self::Number<T>]) -> Result<Vec<T>>;
    /// The same, and then runs `next`. A device may start on that while the numbers are on their way.
    fn read_before<T: Scalar>(
        &self,
        numbers: &[&Self::Number<T>],
        next: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<T>> {
        self.read(numbers).and_then(|values| next().map(|()| values))
    }
    /// Overwrites a vector with as many values from the host.
    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Self::Vector<T>) -> Result<()>;
    /// Copies a vector into as many values on the host.
    fn read_vector<T: Scalar>(&self, x: &Self::Vector<T>, values: &mut [T]) -> Result<()>;
    /// Takes a matrix from the host. Each rank gives one block of a block diagonal matrix.
    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Self::Matrix<T>>;
    /// Takes a value for each entry of `like`, whose pattern it will share.
    fn upload_values<T: Scalar>(
        &self,
        values: &Shared<T>,
        like: &Self::Matrix<T>,
    ) -> Result<Self::Matrix<T>>;
    /// Brings a matrix to the host. Each of several ranks gets its diagonal block, with sorted rows.
    fn download<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Arc<Csr<T>>>;
    /// The same for a caller that reads no values. They may be zeros, which spares a device their transfer.
    fn download_pattern<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Arc<Csr<T>>> {
        self.download(a)
    }
    /// Converts `factor * a` to the solve format. `U` is `T`, or `f32` when `T` is `f64`.
    fn to_solve_format<T: Scalar, U: Scalar>(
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
    /// The transpose of a triangle, not conjugated.
    fn transposed_triangle<T: Scalar>(&self, a: &Self::Triangle<T>) -> Result<Self::Triangle<T>>;
    /// `D + L` and `I + D⁻¹ U`, given `D⁻¹` and a matrix with sorted rows whose strict triangles are `L` and `U`,
    /// if the backend can substitute in that matrix where it lies.
    fn triangles_in_place<T: Scalar>(
        &self,
        _a: &Csr<T>,
        _inverse_diagonal: &Arc<Vec<T>>,
    ) -> Option<[Self::Triangle<T>; 2]> {
        None
    }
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

    /// A copy on the host of a vector with `len` elements.
    fn to_host<T: Scalar>(&self, x: &Self::Vector<T>, len: usize) -> Result<Vec<T>> {
        let mut values = memory::zeroed(len);
        self.read_vector(x, &mut values).map(|()| values)
    }

    /// Takes this rank's rows of a matrix, whose columns are numbered across all ranks. So many of the
    /// columns, after those of the lower ranks, are its own.
    fn upload_rows<T: Scalar>(&self, a: &Arc<Csr<T>>, _own: usize) -> Result<Self::Matrix<T>> {
        self.upload(a)
    }

    /// Readies a matrix that was made without the backend, as a rank's rows are: a device takes a copy.
    fn take_over<T: Scalar>(&self, a: Self::Matrix<T>) -> Result<Self::Matrix<T>> {
        Ok(a)
    }

    /// The bytes that a device's memory can deliver in a second; none on the host.
    fn device_bandwidth(&self) -> Option<f64> {
        None
    }

    /// The processes that share the rows.
    fn communicator(&self) -> &dyn Communicator {
        &SingleProcess
    }

    /// Whether so many rows of a matrix reach other ranks that a new partition might repay itself.
    fn is_scattered<T: Scalar>(&self, _: &Self::Matrix<T>) -> bool {
        false
    }

    /// A square matrix with each rank's rows in one part of its graph, if that cuts far fewer of them off.
    fn repartition<T: Scalar>(
        &self,
        _: &Self::Matrix<T>,
        _: Grouping<'_>,
    ) -> Option<Repartitioned<Self, T>> {
        None
    }

    /// This rank's rows in full, on the host. The columns of other ranks come last, and in a square
    /// matrix each has an empty row.
    fn whole_rows<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Arc<Csr<T>>> {
        self.download(a)
    }

    /// This rank's share of a vector, followed by the elements that those columns stand for.
    fn with_ghosts<T: Scalar>(&self, _: &Self::Matrix<T>, x: Vec<T>) -> Vec<T> {
        x
    }
}
