//! Incomplete LU factors as a smoother. A backend may compute ILU(0) and Chow and Patel's
//! factors of single entries, and the host does the others; the triangular solves run on the backend.

use std::any::Any;
use std::sync::Arc;

use sparsum_backend::{Backend, Epilogue, Result, Shape};
use sparsum_direct::{BlockIncomplete, Fill, Incomplete, block_ilu};
use sparsum_matrix::Scalar;

use super::params::{RelaxKind, RelaxParams};
use super::smoother::{Iterate, Smoother, Sweep, Target};
use super::triangles::{Substitution, Triangular, side};
use crate::matrices::sorted_on_host;
use crate::precond::Work;
use crate::precond::direct::failure;
use crate::precond::interface::{Description, Solvable};

pub struct Ilu<B: Backend, U: Scalar> {
    backend: B,
    lower: Substitution<B, U>,
    upper: Substitution<B, U>,
    rows: usize,
    halfway: B::Vector<U>,
    damping: f64,
    host_work: Option<&'static str>,
    work: Work,
}

/// The two triangles, and their entries on this rank.
type Factors<B, U> = ([Substitution<B, U>; 2], usize);

pub fn build<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
    block: usize,
) -> Result<Ilu<B, U>> {
    let is_plain = (params.kind, block, params.triangles.sweeps) == (RelaxKind::Ilu0, 1, None);
    let own = is_plain.then(|| target.backend.incomplete_factors::<T, U>(target.a, target.factor));
    let (([lower, upper], entries), host_work) =
        match (own.transpose()?.flatten(), params.kind, block) {
            (Some(triangles), ..) => {
                ((triangles.map(Substitution::Exact), target.a.entries()), None)
            }
            (None, RelaxKind::ChowPatel, 1) => {
                (by_entries(params, target)?, Some("splitting the factors into triangles"))
            }
            (None, RelaxKind::Dilu, _) => {
                (by_diagonal(params, target)?, Some("incomplete factorisation"))
            }
            (None, _, 1) => (by_entries(params, target)?, Some("incomplete factorisation")),
            _ => (by_blocks(params, target, block)?, Some("incomplete factorisation")),
        };
    let entries = target.backend.communicator().each_rank(entries as f64).into_iter().sum::<f64>();
    Ok(Ilu {
        backend: target.backend.clone(),
        lower,
        upper,
        rows: target.a.rows(),
        halfway: target.backend.zeros(target.a.rows())?,
        damping: params.damping(),
        host_work,
        work: Work::substitution::<U>(entries as usize + 3 * target.a.all_rows()),
    })
}

fn by_entries<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
) -> Result<Factors<B, U>> {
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
    in_triangles(params, target, backend.communicator().agree(factorize())?)
}

/// Diagonal ILU, whose triangles are the matrix's own.
fn by_diagonal<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
) -> Result<Factors<B, U>> {
    let backend = target.backend;
    let a = sorted_on_host(backend, target.a)?;
    let inverses =
        Arc::new(backend.communicator().agree(sparsum_direct::dilu(&a).map_err(failure))?);
    let unchanged = (&*a as &dyn Any).downcast_ref().zip((&inverses as &dyn Any).downcast_ref());
    let unchanged = unchanged.filter(|_| target.factor == 1.0 && params.triangles.sweeps.is_none());
    if let Some(triangles) =
        unchanged.and_then(|(a, inverses)| backend.triangles_in_place::<U>(a, inverses))
    {
        return Ok((triangles.map(Substitution::Exact), a.entries()));
    }
    let lower = side(&a, 1, false).map(|_, j, value| value * inverses[j]);
    in_triangles(
        params,
        target,
        Incomplete {
            lower,
            upper: side(&a, 1, true),
            inverse_diagonal: Arc::unwrap_or_clone(inverses),
        },
    )
}

fn in_triangles<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
    Incomplete { lower, upper, inverse_diagonal }: Incomplete<T>,
) -> Result<Factors<B, U>> {
    let backend = target.backend;
    let entries = lower.entries() + upper.entries();
    let upper = Triangular(upper, &inverse_diagonal, true);
    let lower = Substitution::unit(backend, lower, false, params.triangles)?;
    Ok(([lower, Substitution::new(backend, upper, target.factor, params.triangles)?], entries))
}

fn by_blocks<B: Backend, T: Solvable, U: Scalar>(
    params: &RelaxParams,
    target: &Target<'_, B, T, U>,
    block: usize,
) -> Result<Factors<B, U>> {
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
    let entries = lower.entries() + upper.entries();
    Ok((
        [unit(lower, false)?, unit(upper, true)?.after(backend, &inverse, target.factor)?],
        entries,
    ))
}

impl<B: Backend, U: Scalar> Ilu<B, U> {
    /// The same factors for the transposed matrix, unless they are swept.
    pub fn for_transpose(&self) -> Result<Option<Self>> {
        let (backend, factors) = (self.backend.clone(), [&self.lower, &self.upper]);
        let Some([lower, upper]) = Substitution::transposed(&backend, factors, self.rows)? else {
            return Ok(None);
        };
        Ok(Some(Self { halfway: backend.zeros(self.rows)?, backend, lower, upper, ..*self }))
    }

    /// `x = damping (L U)⁻¹ b`, which needs no product.
    pub fn solve(&mut self, b: &B::Vector<U>, x: &mut B::Vector<U>) {
        self.lower.solve(&self.backend, b, &mut self.halfway);
        self.upper.solve(&self.backend, &self.halfway, x);
        if self.damping != 1.0 {
            self.backend.convert::<U, U>(self.damping, x, &mut self.halfway);
            self.backend.copy::<U>(&self.halfway, x);
        }
    }
}

impl<B: Backend, U: Scalar> Smoother<B, U> for Ilu<B, U> {
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    ) {
        let Iterate { x, spare } = iterate;
        if sweep == Sweep::FromZero {
            return self.solve(b, x);
        }
        let backend = &self.backend;
        backend.apply::<U>(a, x, spare, Epilogue::Residual(b));
        self.lower.solve(backend, spare, &mut self.halfway);
        self.upper.solve(backend, &self.halfway, spare);
        backend.add_scaled(U::from_real(self.damping), spare, x);
    }

    fn transposed(&self) -> Result<Option<Box<dyn Smoother<B, U>>>> {
        Ok(self.for_transpose()?.map(|factors| Box::new(factors) as _))
    }

    fn work(&self, _: Work) -> Work {
        self.work
    }

    fn describe(&self, description: &mut Description) {
        self.host_work.into_iter().for_each(|work| description.note_host_work(work));
    }
}
