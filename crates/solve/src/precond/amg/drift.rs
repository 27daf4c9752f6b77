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

pub struct Drift<B: Backend, U: Scalar> {
    /// The product of that vector with the matrix that the coarse levels were computed for.
    image: Option<B::Vector<U>>,
    /// In the mean and at most.
    sizes: [f64; 2],
    has_moved: bool,
}

impl<B: Backend, U: Scalar> Drift<B, U> {
    pub const NONE: Self = Self { image: None, sizes: [0.0; 2], has_moved: false };

    /// Measures the way to `new`. At the first call, `finest` has the old values. Its smoother evens out the rows.
    pub fn measure(
        &mut self,
        backend: &B,
        finest: &mut Stage<B, U>,
        new: &B::Operator<U>,
        (change, rows): (&mut B::Vector<U>, usize),
    ) -> Result<()> {
        let Stage { a, smoother, iterate, .. } = finest;
        backend.randomize::<U>(&mut iterate.x, 2);
        let image = match &mut self.image {
            Some(image) => image,
            none => {
                let image = none.insert(backend.zeros(rows)?);
                backend.apply::<U>(a, &iterate.x, image, Epilogue::Set);
                image
            }
        };
        backend.apply::<U>(new, &iterate.x, change, Epilogue::Residual(image));
        let size = backend.norm::<U>(&iterate.x)?;
        smoother.smooth(a, change, iterate, Sweep::FromZero);
        self.sizes = [backend.norm::<U>(&iterate.x)? / size, backend.largest::<U>(&iterate.x)?];
        self.has_moved |= self.sizes != [0.0; 2];
        Ok(())
    }

    /// Whether it is within so many times the usual limit.
    pub fn is_small(&self, leeway: f64) -> bool {
        leeway > 0.0 && self.sizes[0] <= leeway * SMALL[0] && self.sizes[1] <= leeway * SMALL[1]
    }

    pub fn has_stood_still(&self) -> bool {
        !self.has_moved
    }
}
