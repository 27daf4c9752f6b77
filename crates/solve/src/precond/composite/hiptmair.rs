//! A preconditioner for curl-curl matrices, after Hiptmair, "Multigrid method for Maxwell's
//! equations" (1998): the sum of one for the edges and one for the nodal potentials, whose
//! gradients have too little energy for any smoother of the edges to see.

use sparsum_backend::{Backend, Epilogue, Error, Result, Shape};
use sparsum_matrix::Scalar;

use super::gradient;
use super::part::Nestable;
use crate::keys::Keys;
use crate::krylov::Map;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HiptmairParams<P> {
    pub edges: P,
    pub nodes: P,
}

impl<P: Nestable> HiptmairParams<P> {
    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "hiptmair: the preconditioner of the edges";
        keys.like(["eprecond.", "precond."], help, |keys| self.edges.visit(keys));
        let help = "hiptmair: the preconditioner of the nodal potentials";
        keys.like(["nprecond.", "precond."], help, |keys| self.nodes.visit(keys));
    }
}

struct Hiptmair<B: Backend, T: Scalar, P> {
    backend: B,
    params: HiptmairParams<P>,
    edges: Boxed<B, T>,
    /// Absent if every gradient is a null vector.
    nodes: Option<Nodes<B, T>>,
}

struct Nodes<B: Backend, T: Scalar> {
    divergence: B::Operator<T>,
    gradient: B::Operator<T>,
    solver: Boxed<B, T>,
    /// That of the way to the nodes and back.
    work: Work,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

pub fn build<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: HiptmairParams<P>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    assemble(backend, a, params, None, hints)
}

fn assemble<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: HiptmairParams<P>,
    old_edges: Option<Boxed<B, T>>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let divergence = gradient::divergence(&*backend.download(a)?).ok_or_else(|| {
        Error::Parameter("hiptmair needs the curl-curl matrix of lowest-order edges".into())
    })?;
    let nodes = (divergence.rows() > 0).then(|| -> Result<_> {
        let divergence = backend.upload(&divergence.into())?;
        let gradient = backend.transpose(&divergence, false)?;
        let matrix = backend.galerkin(&divergence, a, &gradient)?;
        // New values may give other nodes, which an old coarsening would not fit.
        let known = Hints { expects_updates: false, ..hints.of_part(backend, &matrix, None)? };
        // In waves the two terms differ in sign, and MINRES needs their sum definite.
        let is_negative = |matrix: &B::Matrix<T>| {
            backend.survey(matrix).map(|rows| 2 * rows.negative_diagonal > matrix.rows() as u64)
        };
        let turns =
            hints.symmetry == Symmetry::Hermitian && is_negative(a)? != is_negative(&matrix)?;
        Ok(Nodes {
            solver: params.nodes.build(backend, &matrix, known)?,
            work: Work::product::<T>(&gradient, 1) * 2,
            divergence: backend.to_solve_format::<T, T>(&divergence, 1.0)?,
            gradient: backend.to_solve_format::<T, T>(&gradient, if turns { -1.0 } else { 1.0 })?,
            b: backend.zeros(matrix.rows())?,
            x: backend.zeros(matrix.rows())?,
        })
    });
    let (nodes, edges) = (nodes.transpose()?, params.edges.renew(old_edges, backend, a, hints)?);
    Ok(Box::new(Hiptmair { backend: backend.clone(), params, edges, nodes }))
}

impl<B: Backend, T: Scalar, P> Map<B, T> for Hiptmair<B, T, P> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        // x = M_e b + G M_n Gᵀ b
        self.edges.apply(b, x)?;
        if let Some(nodes) = &mut self.nodes {
            self.backend.apply::<T>(&nodes.divergence, b, &mut nodes.b, Epilogue::Set);
            nodes.solver.apply(&nodes.b, &mut nodes.x)?;
            self.backend.apply::<T>(&nodes.gradient, &nodes.x, x, Epilogue::Add);
        }
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.edges.is_replayable() && self.nodes.iter().all(|nodes| nodes.solver.is_replayable())
    }
}

impl<B: Backend, T: Solvable, P: Nestable> Preconditioner<B, T> for Hiptmair<B, T, P> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { backend, params, edges, nodes } = *self;
        drop(nodes);
        assemble(&backend, a, params, Some(edges), hints)
    }

    fn describe(&self, description: &mut Description) {
        description.note_host_work("search for the discrete gradient");
        self.edges.describe(description);
        if let Some(nodes) = &self.nodes {
            nodes.solver.describe(description);
            description.work += nodes.work;
        }
    }
}
