//! How far new values lie from those that a hierarchy was computed for, told by one random vector.
//!
//! The caller may have overwritten the old values, so only the hierarchy's own copy can tell.

use sparsum_backend::{Backend, Epilogue, Result};
use sparsum_matrix::Scalar;

use super::cycle::Stage;
use crate::precond::relax::Sweep;

/// The relative change up to which old coarse levels serve: in the mean, and in any one row. A matrix that has grown
/// by a fifth takes a tenth more iterations with them.
const SMALL: [f64; 2] = [0.2, 1.5];

#[derive(Default)]
pub struct Drift {
    /// In the mean and at most, summed over the updates.
    sizes: [f64; 2],
}

impl Drift {
    /// Adds the step from a level's matrix to `new`. The smoother evens out the rows.
    pub fn add<B: Backend, U: Scalar>(
        &mut self,
        backend: &B,
        old: &mut Stage<B, U>,
        new: &B::Operator<U>,
        rows: usize,
    ) -> Result<()> {
        let (Stage { a, smoother, iterate, .. }, mut change) = (old, backend.zeros(rows)?);
        backend.randomize::<U>(&mut iterate.x, 2);
        backend.apply::<U>(a, &iterate.x, &mut iterate.spare, Epilogue::Set);
        backend.apply::<U>(new, &iterate.x, &mut change, Epilogue::Residual(&iterate.spare));
        let size = backend.norm::<U>(&iterate.x)?;
        smoother.smooth(a, &change, iterate, Sweep::FromZero);
        self.sizes[0] += backend.norm::<U>(&iterate.x)? / size;
        self.sizes[1] += backend.largest::<U>(&iterate.x)?;
        Ok(())
    }

    pub fn is_small(&self) -> bool {
        self.sizes[0] <= SMALL[0] && self.sizes[1] <= SMALL[1]
    }

    pub fn has_stood_still(&self) -> bool {
        self.sizes == [0.0; 2]
    }
}
