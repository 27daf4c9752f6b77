//! Functions of the nodes that can stand for their coordinates, from the gradient alone.
//!
//! In a ball, x, y and z are the lowest Steklov modes: harmonic inside, with a flux through the boundary
//! in proportion to their value. So each function comes from inverse iteration on `L u = λ W u`, where
//! `L` is the Laplacian of the edges and `W` weighs the boundary. In a long domain all low modes vary
//! along it, so each must also have no mean wherever the earlier ones are constant (Blau and Michaeli,
//! "Non-redundant spectral dimensionality reduction", 2017).

use std::ops::Range;

use sparsum_backend::{Backend, Coefficient, Epilogue, Result, priority, random_unit};
use sparsum_graph::{Pattern, of_rows};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::part::Nestable;
use crate::matrices::{diagonal_matrix, own_rows, spread};
use crate::precond::interface::Hints;

/// Twice as many save no further iterations; with six, some meshes take twice the iterations.
const STEPS: usize = 8;
/// A cycle falls short on smooth functions. These two make up for it as well as twice the steps do.
const GAIN: f64 = 1.5;
const MOMENTUM: f64 = 0.45;
/// The boundary nodes over which the last function has no mean.
const GROUP: f64 = 40.0;
/// Far below the lowest eigenvalue, which is about one over the nodes across the domain.
const SHIFT: f64 = 1e-4;

/// The nodes on the boundary.
struct Boundary {
    /// Of each node: its edges that end on a wall, or else those that lie in the surface.
    weights: Vec<f64>,
    /// Those with a weight, by connected component.
    nodes: Vec<u32>,
    components: Vec<Range<usize>>,
}

/// The differences of three such functions along each edge. `a` is whole, with a row for each edge.
pub fn edge_vectors<B: Backend, T: Scalar, P: Nestable>(
    backend: &B,
    gradient: &Csr<f64>,
    a: &Csr<T>,
    own_edges: Range<usize>,
) -> Result<Dense<f64>> {
    let is_inner = |edge: usize| ends(gradient, edge).is_some();
    let inner = (0..gradient.rows()).map(|edge| {
        gradient.row(edge).map(|(node, g)| (node, g.signum())).take(2 * usize::from(is_inner(edge)))
    });
    let inner = Csr::from_rows(gradient.cols(), inner).expect("part of a valid matrix");
    let mut boundary = Boundary::new(gradient, a);
    let inner = spread::<B, f64>(backend, &inner, own_edges, 1)?;
    let laplacian = backend.multiply(&backend.transpose(&inner, false)?, &inner)?;
    let own = own_rows(&laplacian);
    let springs = boundary.weights[own.clone()].iter().map(|weight| SHIFT * weight).into_vec();
    let laplacian = backend.add(&laplacian, 1.0, &diagonal_matrix(backend, springs)?)?;
    let mut cycle = P::default().build(backend, &laplacian, Hints::plain(backend, &laplacian)?)?;
    let laplacian = backend.to_solve_format::<f64, f64>(&laplacian, 1.0)?;

    let vector = || backend.zeros::<f64>(own.len());
    let (mut u, mut b, mut r, mut change) = (vector()?, vector()?, vector()?, vector()?);
    let mut direction = vector()?;
    let (mut groups, mut modes) = (boundary.components.clone(), Vec::<[Vec<f64>; 2]>::new());
    for axis in 0..3 {
        // The load that `values` answer.
        let mut load = memory::zeroed::<f64>(gradient.cols());
        let mut values = (0..gradient.cols()).map(|node| random_unit(node, axis + 1)).into_vec();
        backend.fill(&mut u, 0.0);
        for step in 0..STEPS {
            boundary.load(&groups, &values, &mut load);
            // d = ω M (λ W u - L u) + β d;  u += d
            backend.write_vector(&load[own.clone()], &mut b)?;
            backend.apply::<f64>(&laplacian, &u, &mut r, Epilogue::Residual(&b));
            cycle.apply(&r, &mut change)?;
            let [gain, momentum] =
                [GAIN, if step < 2 { 0.0 } else { MOMENTUM }].map(Coefficient::real);
            backend.axpby(gain, &change, momentum, &mut direction);
            backend.add_scaled(1.0, &direction, &mut u);
            values = backend.communicator().concatenate(&backend.to_host(&u, own.len())?);
        }
        groups = boundary.split(&groups, &values, axis == 0);
        modes.push([values, load]);
    }
    let along = |edge: usize, axis: usize| {
        let [values, load] = &modes[axis];
        match gradient.row(edge).next() {
            _ if is_inner(edge) => gradient.row(edge).map(|(node, g)| g * values[node]).sum(),
            // The load is the flux through the edges that end on the wall.
            Some((node, g)) if gradient.span(edge).len() == 1 => {
                -g * load[node] / boundary.weights[node]
            }
            _ => 0.0,
        }
    };
    let vectors = of_rows(Pattern::of(gradient), |edge| [0, 1, 2].map(|axis| along(edge, axis)));
    Ok(Dense::new(gradient.rows(), 3, vectors.into_flattened())
        .expect("three values for each edge"))
}

/// A node of bricks has six edges, and one of tetrahedra 11 to 14 in the mean.
pub fn has_bricks(gradient: &Csr<f64>) -> bool {
    gradient.entries() < 8 * gradient.cols()
}

fn ends(gradient: &Csr<f64>, edge: usize) -> Option<[usize; 2]> {
    <[u32; 2]>::try_from(&gradient.columns()[gradient.span(edge)])
        .ok()
        .map(|e| e.map(|n| n as usize))
}

impl Boundary {
    fn new<T: Scalar>(gradient: &Csr<f64>, a: &Csr<T>) -> Self {
        let (edges, count) = (0..gradient.rows(), gradient.cols());
        let mut weights = memory::zeroed::<f64>(count);
        for edge in edges.clone().filter(|&edge| gradient.span(edge).len() == 1) {
            gradient.row(edge).for_each(|(node, _)| weights[node] += 1.0);
        }
        let is_at_wall = weights.iter().map(|&weight| weight > 0.0).into_vec();
        let mut roots = (0..count as u32).into_vec();
        let root = |roots: &mut [u32], mut node: usize| {
            while roots[node] as usize != node {
                roots[node] = roots[roots[node] as usize];
                node = roots[node] as usize;
            }
            node
        };

        // A hierarchical basis has further rows, which no node takes.
        let is_edge = |row: usize| !gradient.span(row).is_empty();
        let is_hierarchical =
            4 * edges.clone().filter(|&row| is_edge(row)).count() < 3 * edges.len();
        let lengths = of_rows(Pattern::of(a), |row| match is_hierarchical {
            true if is_edge(row) => a.row(row).filter(|entry| is_edge(entry.0)).count(),
            _ => a.span(row).len(),
        });
        let sampled = (0..63).map(|sample| priority(sample) as usize % a.rows());
        let mut usual = Vec::from_iter(sampled.filter(|&row| is_edge(row)).map(|row| lengths[row]));
        usual.sort_unstable();
        let usual_len = usual.get(3 * usual.len() / 4).copied().unwrap_or(0);
        for (edge, [from, to]) in edges.filter_map(|edge| Some((edge, ends(gradient, edge)?))) {
            // Each tetrahedron round an inner edge adds three more. Of bricks, it has the usual four.
            let len = lengths[edge];
            let is_in_surface = if has_bricks(gradient) { len < usual_len } else { len % 3 != 1 };
            if is_in_surface && !is_at_wall[from] && !is_at_wall[to] {
                [from, to].into_iter().for_each(|node| weights[node] += 1.0);
            }
            let (from, to) = (root(&mut roots, from), root(&mut roots, to));
            roots[from.max(to)] = from.min(to) as u32;
        }
        let roots = (0..count).map(|node| root(&mut roots, node)).into_vec();
        let mut totals = memory::zeroed::<f64>(count);
        (0..count).for_each(|node| totals[roots[node]] += weights[node]);
        // A periodic mesh has no boundary.
        (0..count).filter(|&node| totals[roots[node]] == 0.0).for_each(|node| weights[node] = 1.0);
        let mut nodes = (0..count as u32).filter(|&node| weights[node as usize] > 0.0).into_vec();
        memory::sort_by_key(&mut nodes, |&node| roots[node as usize]);
        let parts = nodes.chunk_by(|&one, &other| roots[one as usize] == roots[other as usize]);
        let run =
            |end: &mut usize, part: &[u32]| Some(std::mem::replace(end, *end + part.len())..*end);
        let components = parts.scan(0, run).into_vec();
        Self { weights, nodes, components }
    }

    /// `load = λ W u`, less its mean on each group, with each component's Rayleigh quotient for `λ`.
    fn load(&self, groups: &[Range<usize>], u: &[f64], load: &mut [f64]) {
        let nodes = |run: &Range<usize>| self.nodes[run.clone()].iter().map(|&node| node as usize);
        let work = |run, load: &[f64]| nodes(run).map(|node| load[node] * u[node]).sum::<f64>();
        let energies = self.components.iter().map(|run| work(run, load)).into_vec();
        for group in groups {
            let total = nodes(group).map(|node| self.weights[node]).sum::<f64>();
            let mean = nodes(group).map(|node| self.weights[node] * u[node]).sum::<f64>() / total;
            nodes(group).for_each(|node| load[node] = self.weights[node] * (u[node] - mean));
        }
        for (run, energy) in self.components.iter().zip(energies) {
            let quotient = Some(energy / work(run, load)).filter(|q| q.is_normal()).unwrap_or(1.0);
            nodes(run).for_each(|node| load[node] *= quotient);
        }
    }

    /// Cuts each group into level sets of `u`. Two cuts leave groups of about [`GROUP`] nodes.
    fn split(&mut self, groups: &[Range<usize>], u: &[f64], is_first: bool) -> Vec<Range<usize>> {
        let cut = |group: &Range<usize>| {
            let nodes = &mut self.nodes[group.clone()];
            nodes
                .sort_unstable_by(|&i, &j| u[i as usize].total_cmp(&u[j as usize]).then(i.cmp(&j)));
            let (start, len, count) = (group.start, group.len(), group.len() as f64 / GROUP);
            let count = (if is_first { count.sqrt() } else { count } as usize).max(1);
            (0..count).map(move |k| start + len * k / count..start + len * (k + 1) / count)
        };
        groups.iter().flat_map(cut).into_vec()
    }
}
