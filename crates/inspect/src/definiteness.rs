//! What the diagonal of a symmetric or Hermitian matrix shows of the signs of its eigenvalues, by
//! Gershgorin's circles and by minors of one and two rows.

use crate::Census;

/// A hint, since settling the question would take a factorisation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Definiteness {
    /// The diagonal has one sign and dominates every row with room to spare.
    Definite,
    /// It has one sign and dominates every row that is not empty, if only just.
    AtLeastSemidefinite,
    /// It has one sign, which a definite matrix needs, and no more is known.
    Possible,
    /// It has both signs, or a zero in a row that is not empty.
    Indefinite,
}

impl Definiteness {
    /// The hint for a matrix that is known to be symmetric or Hermitian.
    pub fn of(census: &Census) -> Option<Self> {
        let diagonal = census.diagonal?;
        let signed = diagonal.positive + diagonal.negative;
        Some(if diagonal.positive.min(diagonal.negative) > 0 || diagonal.zero > census.empty_rows {
            Self::Indefinite
        } else if diagonal.very_dominant == signed + diagonal.zero {
            Self::Definite
        } else if diagonal.dominant == signed {
            Self::AtLeastSemidefinite
        } else {
            Self::Possible
        })
    }
}
