//! What a rank needs of its own backend to keep its rows there, and to show the host only those along its borders.

use sparsum_matrix::{Csr, Scalar};

use crate::{Backend, Result, Strength};

/// The new number of a column whose entries are left out.
pub const DROPPED: u32 = u32::MAX;

/// A row, a column and a value.
pub type Triplet<T> = (u32, u32, T);

/// A change of shape, of the last columns and of a few rows.
#[derive(Clone, Copy)]
pub struct Splice<'a, T> {
    /// The first rows, which keep their entries.
    pub kept: usize,
    /// The rows afterwards.
    pub rows: usize,
    /// A new number or [`DROPPED`] for each of the last columns.
    pub ghosts: &'a [u32],
    /// The rows that gain entries, in rising order.
    pub grown: &'a [u32],
    /// What each of them gains at its end. The result has as many columns.
    pub gains: &'a Csr<T>,
}

/// The operations that a backend needs to be one of several ranks.
pub trait Borders: Backend {
    /// Some indices into a vector.
    type Places: Send + Sync + 'static;
    /// Room for the outgoing and the incoming elements of one exchange at a time.
    type HaloBuffers: Send + 'static;

    /// Takes indices from the host.
    fn places(&self, indices: &[u32]) -> Result<Self::Places>;
    /// Buffers of so many bytes each. They lie in the host's memory, unless MPI can read a device's.
    fn halo_buffers(&self, bytes: usize, is_direct: bool) -> Result<Self::HaloBuffers>;
    /// Begins to copy some elements to the outgoing buffer.
    fn pack<T: Scalar>(
        &self,
        x: &Self::Vector<T>,
        places: &Self::Places,
        buffers: &mut Self::HaloBuffers,
    );
    /// Waits for that copy, but for no later work, and gives `send` the addresses of the outgoing and the incoming buffer.
    /// It does so even after a failure, since other ranks wait for the message.
    fn exchange(&self, buffers: &mut Self::HaloBuffers, send: &mut dyn FnMut(*const u8, *mut u8));
    /// Fills the elements from `first` on from the incoming buffer.
    fn unpack<T: Scalar>(&self, buffers: &Self::HaloBuffers, x: &mut Self::Vector<T>, first: usize);

    /// `y[p] += factor weights[p] terms[k]` for the `k`-th of some different places `p`.
    fn add_at<T: Scalar>(
        &self,
        places: &Self::Places,
        factor: f64,
        weights: Option<&Self::Vector<T>>,
        terms: &Self::Vector<T>,
        y: &mut Self::Vector<T>,
    );
    /// `result = Σ conj(x[p]) terms[k]`, over the same.
    fn dot_at<T: Scalar>(
        &self,
        places: &Self::Places,
        x: &Self::Vector<T>,
        terms: &Self::Vector<T>,
        result: &Self::Number<T>,
    );
    /// A copy that is cut off, or padded with zeros.
    fn resized<T: Scalar>(&self, x: &Self::Vector<T>, len: usize) -> Result<Self::Vector<T>>;
    /// The stretch of a [random](crate::Kernels::randomize) vector that begins at `first`.
    fn randomize_from<T: Scalar>(&self, x: &mut Self::Vector<T>, first: usize, seed: u32);

    /// The entries of the first `rows` beyond the first `own` columns, in their order, with columns that count from there.
    fn beyond<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        rows: usize,
        own: usize,
    ) -> Result<Vec<Triplet<T>>>;
    /// The matrix after a change. Entries keep their order.
    fn splice<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        change: Splice<'_, T>,
    ) -> Result<Self::Matrix<T>>;
    /// [Strength](crate::Coarsening::strength) where some rows lie elsewhere. A link is judged by one measure of each of
    /// its two rows, and `complete` fills in those that are missing.
    fn strength_across<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        rule: Strength,
        complete: &dyn Fn(&mut Self::Vector<f64>),
    ) -> Result<Self::StrengthGraph>;

    /// Takes labels that are below `count`, or [`NO_LABEL`](crate::NO_LABEL).
    fn upload_labels(&self, of_row: Vec<u32>, count: usize) -> Result<Self::Labels>;
    /// The labels of some rows.
    fn labels_at(&self, labels: &Self::Labels, rows: &[u32]) -> Result<Vec<u32>>;
    /// The labels of the first `kept` rows followed by `more`, all below `count`. The highest of the old labels become those of `renamed`.
    fn relabeled(
        &self,
        labels: &Self::Labels,
        kept: usize,
        renamed: &[u32],
        more: &[u32],
        count: usize,
    ) -> Result<Self::Labels>;
    /// For each label, the sum of its elements and their number.
    fn sums_by_label<T: Scalar>(
        &self,
        labels: &Self::Labels,
        x: &Self::Vector<T>,
    ) -> Result<Vec<[T; 2]>>;
    /// Takes from each element the value of its label.
    fn subtract_by_label<T: Scalar>(
        &self,
        labels: &Self::Labels,
        values: &[T],
        x: &mut Self::Vector<T>,
    ) -> Result<()>;
}
