//! The auxiliary spaces of edges and faces (Hiptmair and Xu, "Nodal auxiliary space preconditioning
//! in H(curl) and H(div) spaces", 2007): the potentials, and the vector fields on the nodes.

use std::ops::Range;

use sparsum_backend::{Backend, CANCELLATION, Diagonal, Error, Result, Shape};
use sparsum_graph::{Buckets, Graph, NONE, pieces, tabulate};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::harmonic::{edge_vectors, has_bricks};
use super::part::Nestable;
use crate::matrices::{diagonal_matrix, gathered, own_rows, spread};

use crate::structure::{Operators, gradient};

/// The share of its terms by which rounding may leave a potential's energy negative.
const ROUNDING: f64 = 1e-14;

/// What outlasts the values of the matrix, whole on every rank.
pub struct Spaces {
    /// The gradient of edges, or the curl of faces.
    potential: Csr<f64>,
    /// From three components on each node to the unknowns.
    pub fields: Option<Csr<f64>>,
    /// For faces, the same to the edges.
    to_potentials: Option<Csr<f64>>,
}

/// The potentials that have any energy.
pub struct Potentials<B: Backend, T: Scalar> {
    /// From them to the unknowns, and its transpose.
    pub operators: [B::Matrix<T>; 2],
    pub matrix: B::Matrix<T>,
    /// For edges, from three components on each node to them.
    pub fields: Option<Csr<f64>>,
}

/// The energy of each potential, and what the diagonal adds to it.
type Energies<T> = Vec<[T; 2]>;

impl Spaces {
    /// Takes what is given and recovers the rest from the matrix; the vector fields only if `has_fields`.
    pub fn new<B: Backend, T: Scalar, P: Nestable>(
        backend: &B,
        a: &B::Matrix<T>,
        given: Option<&Operators>,
        has_fields: bool,
    ) -> Result<Self> {
        let whole = &*gathered(backend, a, backend.whole_rows(a)?);
        let fault =
            "this method needs the curl-curl matrix of edge elements, or the mesh's gradient";
        let gradient = match given {
            Some(given) => given.gradient.clone(),
            None => gradient::recover(whole).ok_or_else(|| Error::Parameter(fault.into()))?,
        };
        let (curl, points) =
            given.map_or((None, None), |given| (given.curl.as_ref(), given.coordinates.as_ref()));
        let (mut fields, mut to_potentials) = (None, None);
        if has_fields && gradient.cols() > 0 {
            let vectors = match points {
                Some(points) => along_edges(&gradient, points),
                None => edge_vectors::<B, T, P>(backend, &gradient, whole, own_rows(a))?,
            };
            let sites = sites(&gradient);
            fields = Some(to_edges(&gradient, &sites, &vectors));
            if let Some((curl, points)) = curl.zip(points) {
                to_potentials =
                    fields.replace(to_faces([curl, &gradient], &sites, points, &vectors));
            }
        }

        Ok(Self { potential: curl.cloned().unwrap_or(gradient), fields, to_potentials })
    }

    /// None if every potential is a null vector.
    pub fn potentials<B: Backend, T: Scalar>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
    ) -> Result<Option<Potentials<B, T>>> {
        if self.potential.cols() == 0 {
            return Ok(None);
        }
        let (mut potentials, mut energies) = Potentials::new(backend, a, &self.potential)?;
        // Where nothing conducts, a gradient is a null vector.
        let is_kept = |pair: &[T; 2]| pair[0].modulus() > CANCELLATION * pair[1].modulus();
        let kept = energies.iter().map(is_kept).into_vec();
        if !kept.contains(&true) {
            return Ok(None);
        }
        if kept.contains(&false) {
            drop(potentials);
            let potential = columns_of(&self.potential, kept.iter().copied());
            (potentials, energies) = Potentials::new(backend, a, &potential)?;
        }
        let own = own_rows(&potentials.matrix);
        let noise = energies[own].iter().map(|pair| pair[1].scaled(ROUNDING)).into_vec();
        potentials.matrix =
            backend.add(&potentials.matrix, T::ONE, &diagonal_matrix(backend, noise)?)?;
        if let Some(fields) = &self.to_potentials {
            let rows = (0..fields.rows()).filter(|&edge| kept[edge]).map(|edge| fields.row(edge));
            let fields = Csr::from_rows(fields.cols(), rows).expect("rows of a valid matrix");
            potentials.fields = Some(without_unused(fields));
        }
        Ok(Some(potentials))
    }
}

impl<B: Backend, T: Scalar> Potentials<B, T> {
    fn new(backend: &B, a: &B::Matrix<T>, potential: &Csr<f64>) -> Result<(Self, Energies<T>)> {
        let there = spread::<B, T>(backend, potential, own_rows(a), 1)?;
        let back = backend.transpose(&there, false)?;
        let matrix = backend.galerkin(&back, a, &there)?;
        let diagonal = |a: &B::Matrix<T>| {
            let inverse =
                backend.to_host::<T>(&backend.diagonal(a, Diagonal::Inverse)?, a.rows())?;
            Ok::<_, Error>(
                backend.communicator().concatenate(&inverse).into_iter().map(T::inverse_or_zero),
            )
        };
        let mut energies = diagonal(&matrix)?.map(|energy| [energy, T::ZERO]).into_vec();
        for (row, value) in diagonal(a)?.enumerate() {
            potential.row(row).for_each(|(j, g)| energies[j][1] += value.scaled(g * g));
        }
        Ok((Self { operators: [there, back], matrix, fields: None }, energies))
    }
}

fn columns_of(operator: &Csr<f64>, kept: impl Iterator<Item = bool>) -> Csr<f64> {
    let mut count = 0;
    let next = |is_kept| if is_kept { (count, count += 1).0 } else { NONE };
    let numbers = kept.map(next).into_vec();
    let row = |row| operator.row(row).map(|(j, value)| (numbers[j] as usize, value));
    let rows = (0..operator.rows()).map(|i| row(i).filter(|entry| entry.0 != NONE as usize));
    Csr::from_rows(count as usize, rows).expect("part of a valid matrix")
}

/// Without the nodes that no row takes from, whose coarse rows would be empty.
fn without_unused(fields: Csr<f64>) -> Csr<f64> {
    let mut is_used = memory::zeroed::<bool>(fields.cols());
    fields.columns().iter().for_each(|&j| is_used[j as usize] = true);
    if is_used.contains(&false) { columns_of(&fields, is_used.into_iter()) } else { fields }
}

/// `G x`, `G y` and `G z`.
fn along_edges(gradient: &Csr<f64>, points: &Dense<f64>) -> Dense<f64> {
    Dense::from_fn(gradient.rows(), 3, |edge, axis| {
        gradient.row(edge).map(|(node, g)| g * place(points, node)[axis]).sum()
    })
}

fn place(points: &Dense<f64>, node: usize) -> [f64; 3] {
    std::array::from_fn(|axis| points.row(node).get(axis).copied().unwrap_or(0.0))
}

/// The node that holds each node's vector. That is itself, unless there would then be about as many
/// components as edges: in bricks, a node and its neighbours share one.
fn sites(gradient: &Csr<f64>) -> Vec<u32> {
    let nodes = 0..gradient.cols() as u32;
    if !has_bricks(gradient) {
        return nodes.into_vec();
    }
    let pairs = (0..gradient.rows())
        .filter_map(|edge| <[u32; 2]>::try_from(&gradient.columns()[gradient.span(edge)]).ok());
    let both_ways = pairs.flat_map(|[from, to]| [(from as usize, to), (to as usize, from)]);
    let (neighbours, mut sites) =
        (Buckets::new(nodes.len(), 0, both_ways), memory::filled(NONE, nodes.len()));
    let beside = |node: u32| neighbours.get(node as usize).iter().map(|&other| other as usize);
    for root in nodes.clone() {
        if beside(root).chain([root as usize]).all(|node| sites[node] == NONE) {
            beside(root).chain([root as usize]).for_each(|node| sites[node] = root);
        }
    }
    let site = |node: u32| {
        [node as usize]
            .into_iter()
            .chain(beside(node))
            .map(|node| sites[node])
            .find(|&site| site != NONE)
    };
    nodes
        .map(|node| site(node).expect("a node that is no root has a neighbour with one"))
        .into_vec()
}

/// An edge takes the mean of a field at its ends, along its own vector.
fn to_edges(gradient: &Csr<f64>, sites: &[u32], vectors: &Dense<f64>) -> Csr<f64> {
    interpolation(sites, vectors, |edge| gradient.row(edge).map(|entry| entry.0))
}

/// A face takes the mean of a field at its corners, through its own area.
fn to_faces(
    [curl, gradient]: [&Csr<f64>; 2],
    sites: &[u32],
    points: &Dense<f64>,
    vectors: &Dense<f64>,
) -> Csr<f64> {
    let ends = |face| curl.row(face).flat_map(|(edge, _)| gradient.row(edge).map(|entry| entry.0));
    // The area is half the integral of x × dl round the face.
    let areas = Dense::from_fn(curl.rows(), 3, |face, axis| {
        let origin = ends(face).next().map_or([0.0; 3], |node| place(points, node));
        let (p, q) = ((axis + 1) % 3, (axis + 2) % 3);
        let term = |(edge, c): (usize, f64)| {
            let x = gradient.row(edge).next().map_or(origin, |end| place(points, end.0));
            c * ((x[p] - origin[p]) * vectors.row(edge)[q]
                - (x[q] - origin[q]) * vectors.row(edge)[p])
        };
        curl.row(face).map(term).sum()
    });
    interpolation(sites, &areas, ends)
}

/// Row `i` weighs component `k` of each of its nodes' sites by `vectors[i][k]`, scaled to a usual size of one.
fn interpolation<I: Iterator<Item = usize>>(
    sites: &[u32],
    vectors: &Dense<f64>,
    nodes_of: impl Fn(usize) -> I + Sync,
) -> Csr<f64> {
    let mut sizes = [0.0; 3];
    for vector in vectors.values().as_chunks::<3>().0 {
        (0..3).for_each(|axis| sizes[axis] += vector[axis].abs());
    }
    let scales = sizes.map(|size: f64| (size / vectors.rows() as f64).inverse_or_zero());
    let of_piece = |rows: Range<usize>| {
        let (mut ends, mut all, mut nodes) =
            (memory::with_capacity(rows.len()), Vec::new(), Vec::new());
        for row in rows {
            nodes.clear();
            nodes.extend(nodes_of(row).map(|node| sites[node]));
            nodes.sort_unstable();
            nodes.dedup();
            all.append_slice(&nodes);
            ends.push(all.len());
        }
        (ends, all)
    };
    let runs = pieces(vectors.rows(), 6 * vectors.rows());
    let lists = Graph::joined(parallel::map(runs.clone(), Grain::Even, of_piece));
    let entries = 3 * lists.targets.len();
    let columns = tabulate(entries, entries, |at| 3 * lists.targets[at / 3] + (at % 3) as u32);
    let mut values = memory::zeroed::<f64>(entries);
    let lengths = runs.clone().map(|rows| lists.offsets[rows.end] - lists.offsets[rows.start]);
    let parts = memory::cut(values.as_chunks_mut::<3>().0, lengths);
    parallel::for_each(runs.zip(parts), Grain::Even, |(rows, mut part)| {
        for row in rows {
            let count = lists.neighbors(row as u32).len();
            let weights = [0, 1, 2].map(|k| vectors.row(row)[k] * scales[k] / count as f64);
            part.split_off_mut(..count).expect("counted above").fill(weights);
        }
    });
    let offsets = lists.offsets.iter().map(|offset| 3 * offset).into_vec();
    without_unused(
        Csr::new(3 * sites.len(), offsets, columns, values).expect("nodes lie inside the mesh"),
    )
}
