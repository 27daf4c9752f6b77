//! Incomplete LU factors as a smoother: ILU(0), and ILUT after Saad (1994). The factorisation is
//! sequential and runs on the host; the substitutions are exact and run on the backend.

use sparsum_matrix::{Csr, Scalar};

use super::{Iterate, RelaxKind, RelaxParams, Smoother, Sweep, Target};
use crate::Result;
use crate::composite::sorted_on_host;
use crate::precond::{Description, Field};
use crate::seam::{Backend, Finish};

struct Ilu<B: Backend, U: Scalar> {
    backend: B,
    lower: B::Triangle<U>,
    upper: B::Triangle<U>,
    halfway: B::Vector<U>,
    damping: f64,
}

pub fn build<B: Backend, T: Field, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
) -> Result<Box<dyn Smoother<B, U>>> {
    let (backend, factor) = (target.backend, target.factor);
    let a = sorted_on_host(backend, target.a)?;
    let factors = match params.kind {
        RelaxKind::Ilut => sparsum_direct::ilut(&a, params.fill, params.tau)?,
        _ => sparsum_direct::ilu0(&a)?,
    };
    let convert = |triangle: Csr<T>, factor: f64| {
        triangle.map(|_, _, value| value.scaled(factor).cast::<U>())
    };
    let pivots =
        factors.inverse_diagonal.iter().map(|value| value.scaled(1.0 / factor).cast()).collect();
    Ok(Box::new(Ilu::<B, U> {
        backend: backend.clone(),
        lower: backend.triangle(convert(factors.lower, 1.0), vec![U::ONE; a.rows()], false)?,
        upper: backend.triangle(convert(factors.upper, factor), pivots, true)?,
        halfway: backend.zeros(a.rows())?,
        damping: params.damping(),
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
        backend.substitute::<U>(&self.lower, if from_zero { b } else { spare }, &mut self.halfway);
        backend.substitute::<U>(&self.upper, &self.halfway, spare);
        if from_zero {
            backend.convert::<U, U>(self.damping, spare, x);
        } else {
            backend.add_scaled(U::from_real(self.damping), spare, x);
        }
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work("incomplete factorisation");
    }
}
