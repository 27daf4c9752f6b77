//! Preconditioners for edge and face elements: the sum of one for the unknowns and one for the
//! potentials, whose gradients or curls have too little energy for any smoother to see.
//!
//! With a smoother for the first, that is Hiptmair's "Multigrid method for Maxwell's equations" (1998).
//! With multigrid from the [vector fields on the nodes](super::auxiliary), it is the method of Kolev and
//! Vassilevski, "Parallel auxiliary space AMG for H(curl) problems" (2009) and "for H(div) problems" (2012).

use sparsum_backend::{Backend, Epilogue, Error, Result, Shape};
use sparsum_matrix::Scalar;

use super::auxiliary::{Potentials, Spaces};
use super::by_parts;
use super::part::Nestable;
use crate::keys::Keys;
use crate::krylov::Map;
use crate::matrices::promoted;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};

/// The unknowns whose multigrid starts from vector fields on the nodes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Elements {
    Edges,
    Faces,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct HiptmairParams<P> {
    pub auxiliary: Option<Elements>,
    pub edges: P,
    pub nodes: P,
}

impl<P: Nestable> HiptmairParams<P> {
    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "hiptmair, ams, ads: the preconditioner of the edges or faces";
        keys.like(["eprecond.", "precond."], help, |keys| self.edges.visit(keys));
        let help = "hiptmair, ams, ads: the preconditioner of their potentials";
        keys.like(["nprecond.", "precond."], help, |keys| self.nodes.visit(keys));
    }
}

struct Hiptmair<B: Backend, T: Scalar, P> {
    backend: B,
    params: HiptmairParams<P>,
    /// Only if updates are expected.
    spaces: Option<Spaces<B>>,
    host_work: Option<&'static str>,
    edges: Boxed<B, T>,
    /// Absent if no potential needs a correction.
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
    let has_curl = hints.operators.is_some_and(|given| given.curl.is_some());
    match params.auxiliary {
        Some(Elements::Edges) if has_curl => {
            Err("ams is for edges, but a curl says that the unknowns are faces")
        }
        Some(Elements::Faces) if !has_curl => {
            Err("ads needs the mesh's curl, gradient and coordinates")
        }
        _ => Ok(()),
    }
    .map_err(|fault| Error::Parameter(fault.into()))?;
    let spaces = Spaces::new::<T, P>(backend, a, hints, params.auxiliary.is_some())?;
    assemble(backend, a, (params, spaces), None, hints)
}

fn assemble<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    (params, spaces): (HiptmairParams<P>, Spaces<B>),
    old_edges: Option<Boxed<B, T>>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let nodes = spaces.potentials(backend, a)?.map(|potentials| -> Result<_> {
        let Potentials { operators: [gradient, divergence], matrix, fields } = potentials;
        // New values may give other potentials, which an old coarsening would not fit.
        let known = Hints { expects_updates: false, ..hints.of_part(backend, &matrix, None)? };
        // In waves the two terms differ in sign, and MINRES needs their sum definite.
        let is_negative = |matrix: &B::Matrix<T>| {
            backend.survey(matrix).map(|rows| 2 * rows.negative_diagonal > matrix.all_rows() as u64)
        };
        let turns =
            hints.symmetry == Symmetry::Hermitian && is_negative(a)? != is_negative(&matrix)?;
        Ok(Nodes {
            solver: from_fields(backend, &matrix, (&params.nodes, fields.as_ref()), None, known)?,
            work: Work::product::<T>(&gradient, 1) * 2,
            divergence: backend.to_solve_format::<T, T>(&divergence, 1.0)?,
            gradient: backend.to_solve_format::<T, T>(&gradient, if turns { -1.0 } else { 1.0 })?,
            b: backend.zeros(matrix.rows())?,
            x: backend.zeros(matrix.rows())?,
        })
    });
    let nodes = nodes.transpose()?;
    let edges = from_fields(backend, a, (&params.edges, spaces.fields.as_ref()), old_edges, hints)?;
    let host_work = spaces.host_work;
    let spaces = hints.expects_updates.then_some(spaces);
    Ok(Box::new(Hiptmair { backend: backend.clone(), params, spaces, host_work, edges, nodes }))
}

/// A part whose hierarchy starts from the vector `fields`, if there are any.
fn from_fields<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    (params, fields): (&P, Option<&B::Matrix<f64>>),
    old: Option<Boxed<B, T>>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    if const { T::IS_COMPLEX }
        && let Some(fields) = fields
    {
        // Complex coarse levels take twice the iterations beside a conductor.
        let build = || {
            let interpolation = Some(fields.clone());
            by_parts::build(backend, a, (hints, interpolation), |a, hints| {
                params.build(backend, a, hints)
            })
        };
        return old.map_or_else(build, |old| old.update(a, hints));
    }
    let interpolation = fields.map(|fields| promoted::<B, T>(backend, fields)).transpose()?;
    params.renew(old, backend, a, Hints { interpolation: interpolation.as_ref(), ..hints })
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
        let Self { backend, params, spaces, edges, nodes, .. } = *self;
        drop(nodes);
        match spaces {
            Some(spaces) => assemble(&backend, a, (params, spaces), Some(edges), hints),
            None => {
                drop(edges);
                build(&backend, a, params, hints)
            }
        }
    }

    fn describe(&self, description: &mut Description) {
        self.host_work.into_iter().for_each(|work| description.note_host_work(work));
        self.edges.describe(description);
        if let Some(nodes) = &self.nodes {
            nodes.solver.describe(description);
            description.work += nodes.work;
        }
    }
}
