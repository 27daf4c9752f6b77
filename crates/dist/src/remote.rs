//! The ghost block of an operator: its entries in other ranks' columns. It corrects the border rows
//! of a product that was made without them.

use std::sync::Mutex;

use sparsum_backend::{Borders, Epilogue, Result};
use sparsum_matrix::Scalar;

use crate::change::compressed;
use crate::exchange::Ghosts;
use crate::{Dist, Matrix, lock};

pub struct Remote<B: Borders, T: Scalar> {
    /// With a row for each of the border's.
    entries: B::Operator<T>,
    border: B::Places,
    /// The ghosts, and their product.
    vectors: Mutex<[B::Vector<T>; 2]>,
}

impl<B: Borders, U: Scalar> Remote<B, U> {
    pub fn new<T: Scalar>(inner: &B, a: &Matrix<T>, factor: f64) -> Result<Self> {
        let ghosts = a.frame.columns.ghosts.len();
        let (border, rows) = compressed(ghosts, &a.ghost_block());
        Ok(Self {
            entries: inner.to_solve_format::<T, U>(&inner.upload(&rows.into())?, factor)?,
            border: inner.places(&border)?,
            vectors: [inner.zeros(ghosts)?, inner.zeros(border.len())?].into(),
        })
    }

    /// Corrects `y`, and returns the correction of a dot product that is asked for.
    pub fn correct(
        &self,
        inner: &B,
        arrived: Ghosts<'_, B>,
        y: &mut B::Vector<U>,
        epilogue: &Epilogue<'_, Dist<B>, U>,
    ) -> Result<Option<B::Number<U>>> {
        let ([ghosts, sums], mut dot) = (&mut *lock(&self.vectors), None);
        arrived.store::<U>(ghosts, 0);
        inner.apply::<U>(&self.entries, ghosts, sums, Epilogue::Set);
        let (factor, weights) = match *epilogue {
            Epilogue::Residual(_) => (-1.0, None),
            Epilogue::Relax { weights, gain, .. } => (-gain, Some(weights.inner())),
            _ => (1.0, None),
        };
        inner.add_at::<U>(&self.border, factor, weights.as_deref(), sums, y);
        if let Epilogue::Dot(with, _) = epilogue {
            inner.dot_at::<U>(&self.border, &with.inner(), sums, dot.insert(inner.number()?));
        }
        Ok(dot)
    }
}
