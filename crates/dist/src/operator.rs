//! A matrix in its solve format. The ghosts travel while the inner backend multiplies without them, and the
//! [remote](Remote) entries follow.
//!
//! A device gets a copy of the diagonal block. A host backend needs none: it takes the whole rows,
//! and an `x` that is padded with zeros in the place of the ghosts.

use std::sync::Arc;

use sparsum_backend::{Borders, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;

use crate::exchange::Shared;
use crate::matrix::Frame;
use crate::remote::Remote;
use crate::vector::Vector;
use crate::{Dist, Matrix};

/// A host waits for the ghosts if more than one row in so many reaches them: a second pass over
/// those rows would cost more than the overlap saves.
const WIDE_BORDER: usize = 4;

pub struct Operator<B: Borders, T: Scalar> {
    frame: Arc<Frame>,
    /// Absent on a rank without rows.
    local: Option<B::Operator<T>>,
    /// The columns of that operator, if the ghosts' are among them.
    padded: Option<usize>,
    /// Absent where there are no ghosts, or the product waits for them.
    remote: Option<Remote<B, T>>,
    /// The elements of `x` that others need.
    shared: Shared<B>,
}

impl<B: Borders, U: Scalar> Operator<B, U> {
    pub(crate) fn new<T: Scalar>(backend: &Dist<B>, a: &Matrix<T>, factor: f64) -> Result<Self> {
        let (inner, frame) = (&backend.inner, a.frame.clone());
        let (shared, has_ghosts) =
            (backend.shared::<U>(frame.halo())?, !frame.columns.ghosts.is_empty());
        let is_padded = Vector::<B, U>::is_plain() && !backend.is_resident && has_ghosts;
        let waits = is_padded && WIDE_BORDER * frame.border.len() > a.rows();
        let rows = if is_padded { a.local() } else { a.block(true) };
        let convert = || inner.to_solve_format::<T, U>(&backend.operand(&rows)?, factor);
        Ok(Self {
            local: (a.rows() > 0).then(convert).transpose()?,
            padded: is_padded.then(|| rows.cols()),
            remote: (has_ghosts && !waits).then(|| Remote::new(inner, a, factor)).transpose()?,
            shared,
            frame,
        })
    }

    /// Multiplies and finishes, and returns this rank's part of a dot product that is asked for.
    pub(crate) fn apply(
        &self,
        backend: &Dist<B>,
        x: &Vector<B, U>,
        y: &mut Vector<B, U>,
        epilogue: &Epilogue<'_, Dist<B>, U>,
    ) -> Result<U> {
        let (inner, halo) = (&backend.inner, (self.frame.halo(), &self.shared));
        let (mut own, mut other) = (Ok(None), None);
        self.padded.into_iter().for_each(|cols| x.pad(cols));
        if self.padded.is_some() && self.remote.is_none() {
            let ghosts = backend.exchange::<U>(halo, &x.inner(), &mut || ());
            ghosts.store::<U>(&mut x.ghosts_mut(), x.len);
            own = self.multiply(inner, x, y, epilogue);
        } else {
            let interior = &mut || own = self.multiply(inner, x, y, epilogue);
            let ghosts = backend.exchange::<U>(halo, &x.inner(), interior);
            other = self
                .remote
                .as_ref()
                .map(|remote| remote.correct(inner, ghosts, y.inner_mut(), epilogue));
        }
        x.unpad();
        let (own, other) = (own?, other.transpose()?.flatten());
        let parts = Vec::from_iter(own.iter().chain(&other));
        let parts = if parts.is_empty() { Vec::new() } else { inner.read::<U>(&parts)? };
        Ok(parts.into_iter().fold(U::ZERO, |sum, part| sum + part))
    }

    /// The inner backend's share of that.
    fn multiply(
        &self,
        inner: &B,
        x: &Vector<B, U>,
        y: &mut Vector<B, U>,
        epilogue: &Epilogue<'_, Dist<B>, U>,
    ) -> Result<Option<B::Number<U>>> {
        let Some(local) = &self.local else { return Ok(None) };
        let operands = match *epilogue {
            Epilogue::Set | Epilogue::Add => [None; 2],
            Epilogue::Residual(other) | Epilogue::Dot(other, _) => [Some(other), None],
            Epilogue::Relax { b, weights, .. } => [Some(b), Some(weights)],
        };
        let number = matches!(epilogue, Epilogue::Dot(..)).then(|| inner.number()).transpose()?;

        let borrowed = operands.map(|operand| operand.map(Vector::inner));
        let operand = |place: usize| borrowed[place].as_deref().expect("listed above");
        let epilogue = match (epilogue, &number) {
            (Epilogue::Add, _) => Epilogue::Add,
            (Epilogue::Residual(_), _) => Epilogue::Residual(operand(0)),
            (&Epilogue::Relax { keep, recall, gain, .. }, _) => {
                Epilogue::Relax { b: operand(0), weights: operand(1), keep, recall, gain }
            }
            (_, Some(number)) => Epilogue::Dot(operand(0), number),
            (_, None) => Epilogue::Set,
        };
        inner.apply::<U>(local, &x.inner(), y.inner_mut(), epilogue);
        Ok(number)
    }
}
