//! A matrix in its solve format. The ghosts travel while the inner backend multiplies without them, and the
//! [remote](Remote) entries follow.
//!
//! A device gets a copy of the diagonal block. A host backend needs none: it takes the whole rows,
//! and an `x` that is padded with zeros in the place of the ghosts.

use std::sync::{Arc, Mutex};

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;

use crate::matrix::Frame;
use crate::remote::Remote;
use crate::selection::Selection;
use crate::vector::Vector;
use crate::{Dist, Matrix, lock};

/// A host waits for the ghosts if more than one row in so many reaches them: a second pass over
/// those rows would cost more than the overlap saves.
const WIDE_BORDER: usize = 4;

pub struct Operator<B: Backend, T: Scalar> {
    frame: Arc<Frame>,
    /// Absent on a rank without rows.
    local: Option<B::Operator<T>>,
    /// The columns of that operator, if the ghosts' are among them.
    padded: Option<usize>,
    /// Absent where there are no ghosts, or the product waits for them.
    remote: Option<Remote<B, T>>,
    /// The elements of `x` that others need.
    shared: Selection<B, T>,
    /// Those elements, and the ghosts.
    buffers: Mutex<[Vec<T>; 2]>,
}

impl<B: Backend, U: Scalar> Operator<B, U> {
    pub(crate) fn new<T: Scalar>(inner: &B, a: &Matrix<T>, factor: f64) -> Result<Self> {
        let (frame, own) = (a.frame.clone(), a.cols());
        let (shared, ghosts) = (frame.halo().shared.clone(), frame.columns.ghosts.len());
        let is_padded = Vector::<B, U>::is_plain() && ghosts > 0;
        let waits = is_padded && WIDE_BORDER * frame.border.len() > a.rows();
        let rows = match (is_padded, own) {
            (true, _) => a.csr(),
            (false, 0) => a.narrowing((a.rows(), 1), vec![]).copy(&a.csr()).into(),
            (false, _) => a.block(),
        };
        let local =
            (a.rows() > 0).then(|| inner.to_solve_format::<T, U>(&inner.upload(&rows)?, factor));
        Ok(Self {
            local: local.transpose()?,
            padded: is_padded.then(|| rows.cols()),
            remote: (ghosts > 0 && !waits).then(|| Remote::new(inner, a, factor)).transpose()?,
            buffers: [shared.len(), ghosts].map(|len| vec![U::ZERO; len]).into(),
            shared: Selection::new::<T>(inner, shared, own)?,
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
        let (inner, halo) = (&backend.inner, self.frame.halo());
        let [outgoing, ghosts] = &mut *lock(&self.buffers);
        // The neighbours wait for a message whatever happens here.
        backend.deferred(self.shared.read(inner, &x.inner(), outgoing));
        if self.padded.is_some() && self.remote.is_none() {
            halo.overlap(outgoing, ghosts, &mut || ());
            x.append(ghosts);
            return self.multiply(inner, x, y, epilogue);
        }
        let mut dot = Ok(U::ZERO);
        halo.overlap(outgoing, ghosts, &mut || dot = self.multiply(inner, x, y, epilogue));
        let Some(remote) = &self.remote else { return dot };
        Ok(dot? + remote.correct(inner, ghosts, y, epilogue)?)
    }

    /// The inner backend's share of that.
    fn multiply(
        &self,
        inner: &B,
        x: &Vector<B, U>,
        y: &mut Vector<B, U>,
        epilogue: &Epilogue<'_, Dist<B>, U>,
    ) -> Result<U> {
        let Some(local) = &self.local else { return Ok(U::ZERO) };
        let operands = match *epilogue {
            Epilogue::Set | Epilogue::Add => [None; 2],
            Epilogue::Residual(other) | Epilogue::Dot(other, _) => [Some(other), None],
            Epilogue::Relax { b, weights, .. } => [Some(b), Some(weights)],
        };
        let number = matches!(epilogue, Epilogue::Dot(..)).then(|| inner.number()).transpose()?;
        if let Some(cols) = self.padded {
            x.pad(cols);
        }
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
        drop(borrowed);
        x.unpad();
        number.map_or(Ok(U::ZERO), |number| Ok(inner.read(&[&number])?[0]))
    }
}
