//! The shifted Laplacian for wave problems (Erlangga, Oosterlee and Vuik, 2006): multigrid, which
//! fails on undamped waves, is set up for a damped version of the matrix.

use sparsum_matrix::Scalar;

use crate::precond::{Boxed, Description, Preconditioner};
use crate::seam::Backend;
use crate::{Error, Result};

/// `a` with `shift` times its mass term added to the imaginary part of the diagonal.
///
/// The mass term `k² M` shows as the amount by which a row's sum opposes its diagonal.
pub fn damp<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    shift: f64,
) -> Result<B::Matrix<T>> {
    if !T::IS_COMPLEX {
        return Err(Error::Parameter("precond.shift needs a complex system".into()));
    }
    let a = backend.download(a)?;
    // With the sign of the damping that is there already, which it must not cancel.
    let shift = shift.copysign(a.values().iter().map(|value| value.im()).sum());
    let damped = a.map(|row, column, value| {
        if row != column {
            return value;
        }
        let mass = -a.row(row).map(|entry| entry.1.re()).sum::<f64>() * value.re().signum();
        value + T::from_parts(0.0, shift * mass.max(0.0))
    });
    backend.upload(&damped.into())
}

/// A preconditioner that was set up for a damped matrix.
pub struct Shifted<B, T>(pub Boxed<B, T>);

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Shifted<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.0.apply(b, x)
    }

    fn is_replayable(&self) -> bool {
        self.0.is_replayable()
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work("shift");
        self.0.describe(description);
    }
}
