//! The factors of a matrix that is spread over ranks. The first has them all; the others send it their right-hand sides.

use std::sync::Arc;

use sparsum_backend::{Backend, Communicator, Error, Result, Shape};
use sparsum_direct::{Symbolic, Tally};
use sparsum_matrix::{Csr, memory};

use super::Request;
use super::local::LocalFactors;
use crate::first_rank::{self, Shares, on_first};
use crate::krylov::Map;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Exact, Hints, Preconditioner, Solvable};

struct Gathered<B: Backend, T: Solvable> {
    backend: B,
    request: Request,
    shares: Shares,
    factors: Option<LocalFactors<B::Local, T>>,
    /// This rank's share of a vector, and on the first the whole.
    buffers: [Vec<T>; 2],
    description: Description,
    is_hermitian: bool,
}

/// The first rank gives the `whole` of `a`, and any `plan` for these very values.
pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    (a, whole): (&B::Matrix<T>, Option<Arc<Csr<T>>>),
    plan: Option<Symbolic>,
    request: Request,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    renew(backend, (a, whole), (None, plan), request, hints)
}

fn renew<B: Backend, T: Solvable>(
    backend: &B,
    (a, whole): (&B::Matrix<T>, Option<Arc<Csr<T>>>),
    earlier: (Option<LocalFactors<B::Local, T>>, Option<Symbolic>),
    request: Request,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let ranks = backend.communicator();
    let mut factors = on_first(ranks, || {
        LocalFactors::new(
            backend.local(),
            &whole.expect("the first rank has it"),
            earlier,
            request,
            hints.into(),
        )
    })?;
    let (mut description, shares) = (Description::default(), Shares::new(ranks, a.rows()));
    factors.iter().for_each(|factors| factors.direct.describe(&mut description));
    let is_hermitian = factors
        .as_mut()
        .and_then(|factors| factors.direct.as_exact())
        .is_some_and(|exact| exact.is_hermitian());
    Ok(Box::new(Gathered {
        backend: backend.clone(),
        request,
        buffers: [a.rows(), shares.gathered_len(ranks)].map(memory::zeroed),
        shares,
        factors,
        description: of_first_rank(ranks, description),
        is_hermitian: ranks.on_any_rank(is_hermitian),
    }))
}

/// All ranks steer by it, and report it.
fn of_first_rank(ranks: &dyn Communicator, own: Description) -> Description {
    let lines = Vec::from_iter(own.factorization.into_iter().chain(own.host_work)).join("\n");
    let text = String::from_utf8_lossy(&ranks.concatenate(lines.as_bytes())).into_owned();
    let ((tally, is_hermitian), Work { bytes, chained_bytes, steps }) =
        (own.pivots.unwrap_or_default(), own.work);
    let counts =
        [own.perturbed_pivots, tally.negative, own.pivots.is_some().into(), is_hermitian.into()];
    let [perturbed, negative, has_pivots, is_hermitian] = ranks.each_rank(counts)[0];
    let [log_modulus, half_turns, bytes, chained_bytes, steps] =
        ranks.each_rank([tally.log_modulus, tally.half_turns, bytes, chained_bytes, steps])[0];
    let mut lines = text.lines().map(String::from);
    Description {
        factorization: lines
            .next()
            .map(|name| if ranks.ranks() > 1 { name + " on one rank" } else { name }),
        host_work: lines.collect(),
        pivots: (has_pivots == 1)
            .then_some((Tally { perturbed, negative, log_modulus, half_turns }, is_hermitian == 1)),
        perturbed_pivots: perturbed,
        work: Work { bytes, chained_bytes, steps },
        ..Description::default()
    }
}

impl<B: Backend, T: Solvable> Map<B, T> for Gathered<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (ranks, [own, all]) = (self.backend.communicator(), &mut self.buffers);
        self.backend.read_vector(b, own)?;
        self.shares.gather(ranks, own, all);
        let solved = self.factors.iter_mut().try_for_each(|factors| factors.solve(all));
        self.shares.scatter(ranks, all, own);
        // The others know nothing of it, so no other method may be tried.
        solved.map_err(|error| Error::Device(error.to_string()))?;
        self.backend.write_vector(own, x)
    }

    fn is_replayable(&self) -> bool {
        false
    }
}

impl<B: Backend, T: Solvable> Exact<B, T> for Gathered<B, T> {
    fn is_hermitian(&self) -> bool {
        self.is_hermitian
    }

    fn transpose(&mut self) {
        self.factors
            .iter_mut()
            .filter_map(|factors| factors.direct.as_exact())
            .for_each(Exact::transpose);
    }

    fn apply_to_block(&mut self, _: &B::Vector<T>, _: &mut B::Vector<T>) -> Result<()> {
        Err(Error::not_distributed("a block of vectors"))
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Gathered<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { backend, request, factors, .. } = *self;
        let whole = first_rank::whole::<B, T>(&backend, a, hints.budget)?;
        renew(&backend, (a, whole), (factors, None), request, hints)
    }

    fn as_exact(&mut self) -> Option<&mut dyn Exact<B, T>> {
        if self.request.params.compression == 0.0 { Some(self) } else { None }
    }

    fn describe(&self, description: &mut Description) {
        description.add(&self.description);
    }
}
