//! What one pass over the rows of a matrix tells.

/// A row is decoupled when its other entries sum to at most this share of its diagonal.
pub const DECOUPLED: f64 = 1e-6;
/// A diagonal entry is weak when it is below this share of its row's largest entry.
pub const WEAK_DIAGONAL: f64 = 0.05;
/// Sums within this share of a row's absolute sum count as equal.
pub const ROUNDING: f64 = 1e-12;

/// Counts of rows by kind. All are exact, so every backend finds the same.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[repr(C)]
#[derive(bytemuck::Pod, bytemuck::Zeroable)]
pub struct Survey {
    /// Rows with a NaN or an infinity. They count nowhere else.
    pub not_finite: u64,
    /// Rows with no nonzero value. They count nowhere else.
    pub empty: u64,
    /// Rows whose diagonal is zero or not stored.
    pub zero_diagonal: u64,
    /// Rows whose diagonal has a negative real part.
    pub negative_diagonal: u64,
    /// Rows whose diagonal is [weak](WEAK_DIAGONAL), zero included.
    pub weak_diagonal: u64,
    /// Rows whose diagonal is at least the absolute sum of the others.
    pub dominant: u64,
    /// Rows whose diagonal is at least 1.25 times the absolute sum of the others.
    pub very_dominant: u64,
    /// Identity and penalty rows: see [`DECOUPLED`].
    pub decoupled: u64,
    /// Decoupled rows whose diagonal has a negative real part.
    pub negative_decoupled: u64,
    /// Rows that sum to zero.
    pub zero_sum: u64,
    /// Coupled rows where entries of the diagonal's sign make over a quarter of the others' weight.
    pub mixed_signs: u64,
    /// Entries whose column is not above that of the entry before them in their row.
    pub out_of_order: u64,
    /// The entries of the longest row.
    pub longest_row: u64,
    /// The largest modulus in the matrix.
    pub largest_scale: f64,
    /// The smallest of the rows' largest moduli.
    pub smallest_scale: f64,
}
