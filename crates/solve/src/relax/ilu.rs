//! Incomplete LU factors as a smoother. All but Chow and Patel's factorisation are sequential, and
//! run on the host; the triangular solves run on the backend.

use sparsum_direct::Incomplete;
use sparsum_matrix::Scalar;

use super::triangles::{Substitution, Triangular};
use super::{Iterate, RelaxKind, RelaxParams, Smoother, Sweep, Target};
use crate::Result;
use crate::composite::sorted_on_host;
use crate::precond::{Description, Field};
use crate::seam::{Backend, Finish, Shape};

struct Ilu<B: Backend, U: Scalar> {
    backend: B,
    lower: Substitution<B, U>,
    upper: Substitution<B, U>,
    halfway: B::Vector<U>,
    damping: f64,
    host_work: &'static str,
}

pub fn build<B: Backend, T: Field, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
) -> Result<Box<dyn Smoother<B, U>>> {
    let (backend, rows) = (target.backend, target.a.rows());
    let (a, mut host_work) = (|| sorted_on_host(backend, target.a), "incomplete factorisation");
    let mut factorize = || {
        Ok(match params.kind {
            RelaxKind::Iluk => sparsum_direct::iluk(&*a()?, params.level)?,
            RelaxKind::Ilup => sparsum_direct::ilup(&*a()?, params.level)?,
            RelaxKind::Ilut => sparsum_direct::ilut(&*a()?, params.fill, params.tau)?,
            RelaxKind::ChowPatel => {
                host_work = "splitting the factors into triangles";
                params.chow_patel.factorize::<B, T>(backend, target.a)?
            }
            _ => sparsum_direct::ilu0(&*a()?)?,
        })
    };
    // Each rank factorises its own diagonal block, and only some may fail.
    let Incomplete { lower, upper, inverse_diagonal } = backend.agree(factorize())?;
    let prepare = |triangle: Triangular<'_, T>, factor| {
        Substitution::new(backend, triangle, factor, params.triangles)
    };
    Ok(Box::new(Ilu::<B, U> {
        backend: backend.clone(),
        lower: prepare(Triangular(lower, &vec![T::ONE; rows], false), 1.0)?,
        upper: prepare(Triangular(upper, &inverse_diagonal, true), target.factor)?,
        halfway: backend.zeros(rows)?,
        damping: params.damping(),
        host_work,
    }))
}

impl<B: Backend, U: Scalar> Smoother<B, U> for Ilu<B, U> {
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    ) {
        let from_zero = sweep == Sweep::FromZero;
        let (backend, Iterate { x, spare }) = (&self.backend, iterate);
        if !from_zero {
            backend.apply::<U>(a, x, spare, Finish::Residual(b));
        }
        self.lower.solve(backend, if from_zero { b } else { spare }, &mut self.halfway);
        self.upper.solve(backend, &self.halfway, spare);
        if from_zero {
            backend.convert::<U, U>(self.damping, spare, x);
        } else {
            backend.add_scaled(U::from_real(self.damping), spare, x);
        }
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work(self.host_work);
    }
}
