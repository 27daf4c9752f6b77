//! The auxiliary spaces of edges and faces (Hiptmair and Xu, "Nodal auxiliary space preconditioning
//! in H(curl) and H(div) spaces", 2007): the potentials, and the vector fields on the nodes.

use sparsum_backend::{Backend, CANCELLATION, Diagonal, EntryMap, Error, Result, Shape};
use sparsum_graph::{NONE, tabulate};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::harmonic::{edge_vectors, has_bricks};
use super::part::Nestable;
use crate::matrices::{
    diagonal_matrix, gathered, own_columns, own_rows, product, promoted, spread, subset,
};
use crate::precond::interface::Hints;
use crate::structure::{Operators, recover_gradient};

/// The share of its terms by which rounding may leave a potential's energy negative.
const ROUNDING: f64 = 1e-14;
/// A conductor amid null potentials floats, and its constant would magnify rounding by 1e14. This share of each
/// energy holds it, and is far below that of the smoothest other mode.
const TETHER: f64 = 1e-8;

/// What outlasts the values of the matrix.
pub struct Spaces<B: Backend> {
    /// The gradient of edges or the curl of faces, and its transpose.
    potential: [B::Matrix<f64>; 2],
    /// From three components on each node to the unknowns.
    pub fields: Option<B::Matrix<f64>>,
    /// For faces, the same to the edges.
    to_potentials: Option<B::Matrix<f64>>,
    pub host_work: Option<&'static str>,
}

/// The potentials that have any energy.
pub struct Potentials<B: Backend, T: Scalar> {
    /// From them to the unknowns, and its transpose.
    pub operators: [B::Matrix<T>; 2],
    pub matrix: B::Matrix<T>,
    /// For edges, from three components on each node to them.
    pub fields: Option<B::Matrix<f64>>,
}

impl<B: Backend> Spaces<B> {
    /// Takes what is given and recovers the rest from the matrix; the vector fields only if `has_fields`.
    pub fn new<T: Scalar, P: Nestable>(
        backend: &B,
        a: &B::Matrix<T>,
        hints: Hints<'_, B, T>,
        has_fields: bool,
    ) -> Result<Self> {
        let fault =
            "this method needs the curl-curl matrix of edge elements, or the mesh's gradient";
        let (potential, host_work) = match hints.operators {
            Some(given) => {
                let whole = given.curl.as_ref().unwrap_or(&given.gradient);
                (
                    spread::<B, f64>(backend, whole, own_rows(a), 1)?,
                    Some("preparing the mesh's operators"),
                )
            }
            None => {
                let found = recover_gradient(backend, a, hints.stars)?;
                let (gradient, has_searched) =
                    found.ok_or_else(|| Error::Parameter(fault.into()))?;
                (gradient, has_searched.then_some("search for the discrete gradient"))
            }
        };
        let transposed = backend.transpose(&potential, false)?;
        let mut spaces = Self {
            potential: [potential, transposed],
            fields: None,
            to_potentials: None,
            host_work,
        };
        if !has_fields || spaces.potential[0].all_cols() == 0 {
            return Ok(spaces);
        }
        let [there, back] = &spaces.potential;
        match hints.operators {
            Some(Operators { gradient, curl, coordinates: Some(points) }) => {
                let (edges, along) = (
                    own_rows(if curl.is_some() { back } else { there }),
                    along_edges(gradient, points),
                );
                let own = spread::<B, f64>(backend, gradient, edges.clone(), 1)?;
                let sites = sites(backend, [&own, &backend.transpose(&own, false)?])?;
                spaces.fields = Some(fields(backend, &sites, columns(backend, &along[edges])?)?);
                if let Some(curl) = curl {
                    let areas = tabulate(there.rows(), 20 * there.rows(), |face| {
                        area([curl, gradient], points, &along, there.first_row() + face)
                    });
                    let corners = without_unused(backend, backend.multiply(there, &sites)?)?;
                    spaces.to_potentials = spaces.fields.replace(fields(
                        backend,
                        &corners,
                        columns(backend, &areas)?,
                    )?);
                }
            }
            _ => {
                let vectors = edge_vectors::<B, T, P>(backend, [there, back], a)?;
                spaces.fields = Some(fields(backend, &sites(backend, [there, back])?, vectors)?);
            }
        }
        Ok(spaces)
    }

    /// None if every potential is a null vector.
    pub fn potentials<T: Scalar>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
    ) -> Result<Option<Potentials<B, T>>> {
        if self.potential[0].all_cols() == 0 {
            return Ok(None);
        }
        let [there, back] = self.potential.each_ref().map(|own| promoted::<B, T>(backend, own));
        let (mut there, mut back) = (there?, back?);
        let mut matrix = backend.galerkin(&back, a, &there)?;
        // The energy of each potential, and what the diagonal adds to it.
        let squares = backend.map_entries::<f64, T>(&self.potential[1], EntryMap::Square)?;
        let terms = product(backend, &squares, &backend.diagonal(a, Diagonal::Plain)?)?;
        let [energies, terms] = [backend.diagonal(&matrix, Diagonal::Plain)?, terms]
            .map(|own| backend.to_host::<T>(&own, matrix.rows()));
        let (energies, terms) = (energies?, terms?);
        // Where nothing conducts, a gradient is a null vector.
        let is_kept = |at: &usize| energies[*at].modulus() > CANCELLATION * terms[*at].modulus();
        let kept = (0..terms.len()).filter(is_kept);
        if !backend.communicator().on_any_rank(kept.clone().next().is_some()) {
            return Ok(None);
        }
        let has_null = backend.communicator().on_any_rank(kept.clone().count() < terms.len());
        let tether = if has_null { TETHER } else { 0.0 };
        let noise =
            kept.map(|at| terms[at].scaled(ROUNDING) + energies[at].scaled(tether)).into_vec();
        let mut fields = self.to_potentials.clone();
        if has_null {
            let mask =
                backend.vector(&(0..terms.len()).map(|at| f64::from(is_kept(&at))).into_vec())?;
            let [pick, place] = subset::<B, T>(backend, &mask)?;
            matrix = backend.submatrix(&pick, &matrix, &place)?;
            (there, back) = (backend.multiply(&there, &place)?, backend.multiply(&pick, &back)?);
            if let Some(all) = &fields {
                let rows = backend.multiply(&subset::<B, f64>(backend, &mask)?[0], all)?;
                fields = Some(without_unused(backend, rows)?);
            }
        }
        let matrix = backend.add(&matrix, T::ONE, &diagonal_matrix(backend, noise)?)?;
        Ok(Some(Potentials { operators: [there, back], matrix, fields }))
    }
}

/// Without the columns that no row takes from, whose coarse rows would be empty.
fn without_unused<B: Backend>(backend: &B, a: B::Matrix<f64>) -> Result<B::Matrix<f64>> {
    used_part(backend, [&a, &backend.transpose(&a, false)?])
}

fn used_part<B: Backend>(
    backend: &B,
    [a, transposed]: [&B::Matrix<f64>; 2],
) -> Result<B::Matrix<f64>> {
    let is_used = backend.rate_lengths(transposed, None, &[0.0, 1.0])?;
    match backend.inner::<f64>(&is_used, &is_used)? < a.all_cols() as f64 {
        true => backend.multiply(a, &subset::<B, f64>(backend, &is_used)?[1]),
        false => Ok(a.clone()),
    }
}

/// `G x`, `G y` and `G z`.
fn along_edges(gradient: &Csr<f64>, points: &Dense<f64>) -> Vec<[f64; 3]> {
    tabulate(gradient.rows(), 3 * gradient.entries(), |edge| {
        [0, 1, 2]
            .map(|axis| gradient.row(edge).map(|(node, g)| g * place(points, node)[axis]).sum())
    })
}

fn place(points: &Dense<f64>, node: usize) -> [f64; 3] {
    std::array::from_fn(|axis| points.row(node).get(axis).copied().unwrap_or(0.0))
}

/// The integral of x × dl round a face, which is twice its area.
fn area(
    [curl, gradient]: [&Csr<f64>; 2],
    points: &Dense<f64>,
    along: &[[f64; 3]],
    face: usize,
) -> [f64; 3] {
    let end = |edge| gradient.row(edge).next().map(|end| place(points, end.0));
    let origin = curl.row(face).find_map(|(edge, _)| end(edge)).unwrap_or([0.0; 3]);
    [(1, 2), (2, 0), (0, 1)].map(|(p, q)| {
        let term = |(edge, c): (usize, f64)| {
            let x = end(edge).unwrap_or(origin);
            c * ((x[p] - origin[p]) * along[edge][q] - (x[q] - origin[q]) * along[edge][p])
        };
        curl.row(face).map(term).sum()
    })
}

fn columns<B: Backend>(backend: &B, vectors: &[[f64; 3]]) -> Result<[B::Vector<f64>; 3]> {
    let [x, y, z] =
        [0, 1, 2].map(|axis| backend.vector(&vectors.iter().map(|own| own[axis]).into_vec()));
    Ok([x?, y?, z?])
}

/// For each edge, the nodes that hold the vectors of its ends. Those are the ends, unless there would then be about
/// as many components as edges: in bricks, a node and its neighbours share one.
fn sites<B: Backend>(
    backend: &B,
    [gradient, transposed]: [&B::Matrix<f64>; 2],
) -> Result<B::Matrix<f64>> {
    if !has_bricks(gradient) {
        return used_part(backend, [gradient, transposed]);
    }
    let graph = backend.multiply(transposed, gradient)?;
    let graph = gathered(backend, &graph, backend.whole_rows(&graph)?);
    let (beside, mut sites) =
        (|node| graph.row(node).map(|entry| entry.0), memory::filled(NONE, graph.rows()));
    let mut count = 0;
    for root in (0..graph.rows()).filter(|&root| !graph.span(root).is_empty()) {
        if beside(root).all(|node| sites[node] == NONE) {
            beside(root).for_each(|node| sites[node] = count);
            count += 1;
        }
    }
    let site = |node: usize| {
        [node].into_iter().chain(beside(node)).map(|node| sites[node]).find(|&site| site != NONE)
    };
    let shared = Csr::from_rows(
        count as usize,
        (0..graph.rows()).map(|node| site(node).map(|site| (site as usize, 1.0))),
    );
    let shared = spread::<B, f64>(
        backend,
        &shared.expect("sites have been counted"),
        own_columns(backend, gradient),
        1,
    )?;
    backend.multiply(gradient, &shared)
}

/// An edge takes the mean of a field at its sites along its own vector, and a face through its own area. Each
/// axis is scaled to a usual size of one.
fn fields<B: Backend>(
    backend: &B,
    sites: &B::Matrix<f64>,
    mut vectors: [B::Vector<f64>; 3],
) -> Result<B::Matrix<f64>> {
    let mut spare = backend.zeros(sites.rows())?;
    for vector in &mut vectors {
        let scale =
            (sites.all_rows() as f64).sqrt() * backend.norm::<f64>(vector)?.inverse_or_zero();
        backend.convert::<f64, f64>(scale, vector, &mut spare);
        std::mem::swap(vector, &mut spare);
    }
    backend.vector_fields(sites, &vectors)
}
