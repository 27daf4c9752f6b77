//! A submatrix of a known pattern, taken again from new values.

use sparsum_matrix::{Csr, Scalar};

use super::product::submatrix;
use crate::parallel::{PIECE, tabulate};

/// The submatrix, with the place that each entry has in the whole for its value.
pub struct Picks(Csr<f32>);

impl Picks {
    /// Absent where the places do not fit in 32 bits.
    pub fn new<T: Scalar>(pick: &Csr<T>, a: &Csr<T>, place: &Csr<T>) -> Option<Self> {
        u32::try_from(a.entries()).ok()?;
        let places = tabulate(a.entries(), PIECE, |entry| T::from_real(entry as f64));
        let part = submatrix(pick, &a.with_values(places).ok()?, place);
        let bits = |entry: usize| f32::from_bits(part.values()[entry].re() as u32);
        part.with_values(tabulate(part.entries(), PIECE, bits)).ok().map(Self)
    }

    pub fn gather<T: Scalar>(&self, a: &Csr<T>) -> Csr<T> {
        let (places, values): (&[u32], _) = (bytemuck::cast_slice(self.0.values()), a.values());
        let picked = tabulate(places.len(), PIECE, |entry| values[places[entry] as usize]);
        self.0.with_values(picked).expect("a value for each entry")
    }
}
