//! ILU(0) by fixed-point sweeps over all entries at once, after Chow and Patel, "Fine-grained
//! parallel incomplete LU factorization" (2015).
//!
//! Every sweep reads only the one before, so results repeat. The unknowns are those of `L D` and `U`:
//! they start as the matrix itself, stay symmetric if it is, and do not depend on its scaling.

use sparsum_backend::{Backend, Diagonal, Error, Result, Shape};
use sparsum_direct::{Fill, Incomplete};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::triangles;
use crate::keys::Keys;
use crate::matrices::{selection, sorted};

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    sweeps: usize,
    omega: f64,
}

impl Default for Params {
    fn default() -> Self {
        Self { sweeps: 5, omega: 0.8 }
    }
}

impl Params {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.within(
            "sweeps",
            &mut self.sweeps,
            0..=1000,
            "ilu0_chow_patel: sweeps over the factors",
        );
        keys.within("omega", &mut self.omega, 0.001..=2.0, "ilu0_chow_patel: their damping");
        keys.inert("symmetric_scaling", "these sweeps give the same factors under either scaling");
    }

    /// The same sweeps for a factorisation in blocks.
    pub fn fill(&self) -> Fill {
        Fill::Sweeps { count: self.sweeps, omega: self.omega }
    }

    pub fn factorize<B: Backend, T: Scalar>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
    ) -> Result<Incomplete<T>> {
        // A pivot needs its place even where the matrix stores none.
        let places =
            selection::<B, T>(backend, (0..a.rows() as u32).into_vec(), a.rows(), |_| 0.0)?;
        let a = sorted(backend, &backend.add(a, T::ONE, &places)?)?;
        let mut factors = a.clone();
        for _ in 0..self.sweeps {
            let pivots = backend.diagonal(&factors, Diagonal::Inverse)?;
            factors = backend.sweep_factors(&a, &factors, &pivots, self.omega)?;
        }
        let survey = backend.survey(&factors)?;
        if survey.not_finite + survey.empty + survey.zero_diagonal > 0 {
            let fault =
                "the sweeps of the incomplete factorisation overflowed or left a zero pivot";
            return Err(Error::Breakdown(fault.into()));
        }
        let mut parts = triangles::split(&*backend.download(&factors)?);
        parts.lower = parts.lower.map(|_, column, value| value * parts.inverse_diagonal[column]);
        Ok(parts)
    }
}
