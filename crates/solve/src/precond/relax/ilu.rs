//! Incomplete LU factors as a smoother. All but Chow and Patel's factorisation of single entries run
//! on the host; the triangular solves run on the backend.

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_direct::{BlockIncomplete, Fill, Incomplete, block_ilu};
use sparsum_matrix::Scalar;

use super::params::{RelaxKind, RelaxParams};
use super::smoother::{Iterate, Smoother, Sweep, Target};
use super::triangles::{Substitution, Triangular};
use crate::matrices::sorted_on_host;
use crate::precond::direct::failure;
use crate::precond::interface::{Description, Solvable};

struct Ilu<B: Backend, U: Scalar> {
    backend: B,
    lower: Substitution<B, U>,
    upper: Substitution<B, U>,
    halfway: B::Vector<U>,
    damping: f64,
    host_work: &'static str,
}

pub fn build<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
    block: usize,
) -> Result<Box<dyn Smoother<B, U>>> {
    let [lower, upper] =
        if block == 1 { by_entries(params, target) } else { by_blocks(params, target, block) }?;
    let host_work = match (params.kind, block) {
        (RelaxKind::ChowPatel, 1) => "splitting the factors into triangles",
        _ => "incomplete factorisation",
    };
    Ok(Box::new(Ilu::<B, U> {
        backend: target.backend.clone(),
        lower,
        upper,
        halfway: target.backend.zeros(target.a.rows())?,
        damping: params.damping(),
        host_work,
    }))
}

fn by_entries<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
) -> Result<[Substitution<B, U>; 2]> {
    let backend = target.backend;
    let a = || sorted_on_host(backend, target.a);
    let factorize = || {
        Ok(match params.kind {
            RelaxKind::Iluk => sparsum_direct::iluk(&*a()?, params.level).map_err(failure)?,
            RelaxKind::Ilup => sparsum_direct::ilup(&*a()?, params.level).map_err(failure)?,
            RelaxKind::Ilut => {
                sparsum_direct::ilut(&*a()?, params.fill, params.tau).map_err(failure)?
            }
            RelaxKind::ChowPatel => params.chow_patel.factorize::<B, T>(backend, target.a)?,
            _ => sparsum_direct::ilu0(&*a()?).map_err(failure)?,
        })
    };
    // Each rank factorises its own diagonal block, and only some may fail.
    let Incomplete { lower, upper, inverse_diagonal } = backend.communicator().agree(factorize())?;
    let upper = Triangular(upper, &inverse_diagonal, true);
    Ok([
        Substitution::unit(backend, lower, false, params.triangles)?,
        Substitution::new(backend, upper, target.factor, params.triangles)?,
    ])
}

fn by_blocks<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
    block: usize,
) -> Result<[Substitution<B, U>; 2]> {
    let fill = match params.kind {
        RelaxKind::Iluk => Fill::Level(params.level),
        RelaxKind::Ilup => Fill::Power(params.level),
        RelaxKind::Ilut => Fill::Threshold { fill: params.fill, tau: params.tau },
        RelaxKind::ChowPatel => params.chow_patel.fill(),
        _ => Fill::Level(0),
    };
    let backend = target.backend;
    let factors = block_ilu(&*sorted_on_host(backend, target.a)?, block, fill);
    let BlockIncomplete { lower, upper, inverse_pivots } =
        backend.communicator().agree(factors.map_err(failure))?;
    let inverse = backend.upload(&inverse_pivots.into())?;
    let unit = |strict, is_upper| Substitution::unit(backend, strict, is_upper, params.triangles);
    Ok([unit(lower, false)?, unit(upper, true)?.after(backend, &inverse, target.factor)?])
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
            backend.apply::<U>(a, x, spare, Epilogue::Residual(b));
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
