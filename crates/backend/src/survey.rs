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

impl Survey {
    /// The survey of all the rows of several.
    pub fn of_parts(parts: &[Self]) -> Self {
        let sum = |count: fn(&Self) -> u64| parts.iter().map(count).sum();
        let scales = |scale: fn(&Self) -> f64| parts.iter().map(scale);
        Self {
            not_finite: sum(|part| part.not_finite),
            empty: sum(|part| part.empty),
            zero_diagonal: sum(|part| part.zero_diagonal),
            negative_diagonal: sum(|part| part.negative_diagonal),
            weak_diagonal: sum(|part| part.weak_diagonal),
            dominant: sum(|part| part.dominant),
            very_dominant: sum(|part| part.very_dominant),
            decoupled: sum(|part| part.decoupled),
            negative_decoupled: sum(|part| part.negative_decoupled),
            zero_sum: sum(|part| part.zero_sum),
            mixed_signs: sum(|part| part.mixed_signs),
            out_of_order: sum(|part| part.out_of_order),
            longest_row: parts.iter().map(|part| part.longest_row).max().unwrap_or(0),
            largest_scale: scales(|part| part.largest_scale).fold(0.0, f64::max),
            smallest_scale: scales(|part| part.smallest_scale).fold(f64::INFINITY, f64::min),
        }
    }
}
