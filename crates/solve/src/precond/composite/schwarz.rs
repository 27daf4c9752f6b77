//! Restricted additive Schwarz (Cai and Sarkis, "A restricted additive Schwarz preconditioner for general sparse linear
//! systems", 1999), after a correction from a coarse space:
//!
//! ```text
//! x = C b;    x += Σ R̃ᵢᵀ (Rᵢ A Rᵢᵀ)⁻¹ Rᵢ (b - A x)
//! ```
//!
//! `Rᵢ` picks a [subdomain](super::subdomains) with its overlap, and `R̃ᵢ` the same without. Each rank factorises its own.

use std::fmt;

use sparsum_backend::{Backend, Epilogue, Error, Result, Shape, host_memory};
use sparsum_matrix::memory;

use super::part::Nestable;
use super::subdomains::Subdomains;
use crate::keys::Keys;
use crate::krylov::Map;
use crate::precond::Work;
use crate::precond::direct::local::LocalFactors;
use crate::precond::direct::{DirectParams, Request};
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable};

#[derive(Debug, Clone, PartialEq)]
pub struct SchwarzParams<P> {
    pub overlap: usize,
    pub most_rows: usize,
    pub has_coarse: bool,
    pub coarse: P,
}

impl<P: Nestable> Default for SchwarzParams<P> {
    fn default() -> Self {
        Self { overlap: 2, most_rows: 100_000, has_coarse: true, coarse: P::default() }
    }
}

impl<P: Nestable> SchwarzParams<P> {
    pub fn coarse(&self) -> Option<&P> {
        self.has_coarse.then_some(&self.coarse)
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        keys.within(
            "overlap",
            &mut self.overlap,
            0..=100,
            "schwarz: the layers of neighbours that a subdomain takes in",
        );
        let help = "schwarz: a rank's rows are divided into subdomains of about so many at most; there are always two or more in all";
        keys.within("subdomain_rows", &mut self.most_rows, 1..=1 << 31, help);
        keys.any(
            "two_level",
            &mut self.has_coarse,
            "schwarz: whether a correction from a coarse space comes first",
        );
        keys.when(self.has_coarse, |keys| {
            let help = "schwarz: the preconditioner whose coarse levels are that space";
            keys.like(["coarse.", "precond."], help, |keys| self.coarse.visit(keys));
        });
    }
}

impl<P: Nestable> fmt::Display for SchwarzParams<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "overlap {}", self.overlap)?;
        self.coarse().map_or(Ok(()), |coarse| write!(f, "; coarse: {coarse}"))
    }
}

struct Coarse<B: Backend, T: Solvable> {
    solver: Boxed<B, T>,
    a: B::Operator<T>,
    r: B::Vector<T>,
}

struct Schwarz<B: Backend, T: Solvable, P> {
    backend: B,
    params: SchwarzParams<P>,
    subdomains: Subdomains<B, T>,
    /// Those of all this rank's subdomains, if it has rows.
    factors: Option<LocalFactors<B::Local, T>>,
    coarse: Option<Coarse<B, T>>,
    /// A value for each member of a subdomain, on the backend and on the host.
    members: (B::Vector<T>, Vec<T>),
    work: Work,
}

type Earlier<B, T> =
    (Option<LocalFactors<<B as sparsum_backend::Storage>::Local, T>>, Option<Boxed<B, T>>);

pub fn build<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: SchwarzParams<P>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let subdomains = Subdomains::new(backend, a, params.most_rows, params.overlap)?;
    assemble(backend, a, (params, subdomains), (None, None), hints)
}

fn assemble<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    (params, subdomains): (SchwarzParams<P>, Subdomains<B, T>),
    (old_factors, old_coarse): Earlier<B, T>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let coarse = params.coarse().map(|coarse| {
        let solver = coarse.renew(old_coarse, backend, a, hints)?;
        Ok::<_, Error>(Coarse {
            solver,
            a: backend.to_solve_format::<T, T>(a, 1.0)?,
            r: backend.zeros(a.rows())?,
        })
    });
    let (coarse, blocks) = (coarse.transpose()?, subdomains.blocks(backend, a)?.into());
    let (request, count) =
        (Request { params: DirectParams::DOUBLE, is_refined: true }, subdomains.members());
    let factorize =
        || LocalFactors::new(backend.local(), &blocks, (old_factors, None), request, hints.into());
    let factors = (count > 0).then(|| host_memory::guarded(factorize)).transpose();
    let factors = backend.communicator().agree(factors).map_err(|error| match error {
        Error::Singular(_) => Error::Breakdown("the matrix of a subdomain is singular".into()),
        other => other,
    })?;
    Ok(Box::new(Schwarz {
        backend: backend.clone(),
        work: Work::vectors::<T>(8, a.all_rows())
            + Work::product::<T>(a, 1) * usize::from(params.has_coarse),
        params,
        subdomains,
        factors,
        coarse,
        members: (backend.zeros(count)?, memory::zeroed(count)),
    }))
}

impl<B: Backend, T: Solvable, P> Map<B, T> for Schwarz<B, T, P> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, (members, on_host), mut epilogue) =
            (&self.backend, &mut self.members, Epilogue::Set);
        let mut rest = b;
        if let Some(Coarse { solver, a, r }) = &mut self.coarse {
            solver.apply(b, x)?;
            backend.apply::<T>(a, x, r, Epilogue::Residual(b));
            (rest, epilogue) = (r, Epilogue::Add);
        }
        backend.apply::<T>(&self.subdomains.gather, rest, members, Epilogue::Set);
        backend.read_vector(members, on_host)?;
        self.factors.iter_mut().try_for_each(|factors| factors.solve(on_host))?;
        backend.write_vector(on_host, members)?;
        backend.apply::<T>(&self.subdomains.scatter, members, x, epilogue);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        false
    }
}

impl<B: Backend, T: Solvable, P: Nestable> Preconditioner<B, T> for Schwarz<B, T, P> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { backend, params, subdomains, factors, coarse, .. } = *self;
        assemble(
            &backend,
            a,
            (params, subdomains),
            (factors, coarse.map(|coarse| coarse.solver)),
            hints,
        )
    }

    fn describe(&self, description: &mut Description) {
        self.coarse.iter().for_each(|coarse| coarse.solver.describe(description));
        // The pivots of a subdomain say nothing of the matrix.
        let mut own = Description::default();
        self.factors.iter().for_each(|factors| factors.direct.describe(&mut own));
        description.note_host_work("the subdomains' orderings");
        description.add(&Description {
            host_work: own.host_work,
            work: own.work + self.work,
            ..Description::default()
        });
    }
}
