//! Functions of the nodes that can stand for their coordinates, from the gradient alone.
//!
//! In a ball, x, y and z are the lowest Steklov modes: harmonic inside, with a flux through the boundary
//! in proportion to their value. So each function comes from inverse iteration on `L u = λ W u`, where
//! `L` is the Laplacian of the edges and `W` weighs the boundary. In a long domain all low modes vary
//! along it, so each must also have no mean wherever the earlier ones are constant (Blau and Michaeli,
//! "Non-redundant spectral dimensionality reduction", 2017).

use std::ops::Range;

use sparsum_backend::{
    Backend, Coefficient, EntryMap, Epilogue, Result, Shape, priority, random_unit,
};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect};

use super::part::Nestable;
use crate::matrices::{diagonal_matrix, own_columns, own_rows, product, selection};
use crate::precond::interface::Hints;

/// The usual and the most steps. An unlucky start, which holds little of the lowest mode, would double the iterations.
const STEPS: [usize; 2] = [8, 20];
/// The angle between two loads below which the mode has settled. Near modes keep it at up to 0.07, and a wrong one above 0.2.
const SETTLED: f64 = 0.1;
/// A cycle falls short on smooth functions. These two make up for it as well as twice the steps do.
const GAIN: f64 = 1.5;
const MOMENTUM: f64 = 0.45;
/// The boundary nodes over which the last function has no mean.
const GROUP: f64 = 40.0;
/// Far below the lowest eigenvalue, which is about one over the nodes across the domain.
const SHIFT: f64 = 1e-4;

/// Rows of up to so many entries are told apart by their lengths.
const LONGEST: usize = 255;

/// The nodes on the boundary, of all ranks. They are numbered among themselves.
struct Boundary {
    /// Of each: its edges that end on a wall, or else those that lie in the surface.
    weights: Vec<f64>,
    /// By connected component.
    nodes: Vec<u32>,
    components: Vec<Range<usize>>,
}

/// The differences of three such functions along each edge. `a` has a row for each edge.
pub fn edge_vectors<B: Backend, T: Scalar, P: Nestable>(
    backend: &B,
    [gradient, transposed]: [&B::Matrix<f64>; 2],
    a: &B::Matrix<T>,
) -> Result<[B::Vector<f64>; 3]> {
    let is_inner = backend.rate_lengths(gradient, None, &[0.0, 0.0, 1.0, 0.0])?;
    let is_wall = backend.rate_lengths(gradient, None, &[0.0, 1.0, 0.0])?;
    let [signs, back] =
        [gradient, transposed].map(|own| backend.map_entries::<f64, f64>(own, EntryMap::Sign));
    let laplacian = backend.multiply(&back?, &backend.scale(Some(&is_inner), &signs?, None)?)?;
    let mut weights = boundary_weights(backend, [gradient, transposed], a, [&is_inner, &is_wall])?;
    let (mut boundary, own, pick) = Boundary::new(backend, &laplacian, &mut weights)?;
    let springs = weights.into_iter().map(|weight| SHIFT * weight).into_vec();
    let laplacian = backend.add(&laplacian, 1.0, &diagonal_matrix(backend, springs)?)?;
    let mut cycle = P::default().build(backend, &laplacian, Hints::plain(backend, &laplacian)?)?;

    let convert = |matrix| backend.to_solve_format::<f64, f64>(matrix, 1.0);
    let place = backend.transpose(&pick, false)?;
    let (place, pick, operator, differences) =
        (convert(&place)?, convert(&pick)?, convert(&laplacian)?, convert(gradient)?);
    let [of_nodes, of_edges] =
        [laplacian.rows(), gradient.rows()].map(|len| move || backend.zeros::<f64>(len));
    let (mut u, mut b, mut r, mut change, mut direction) =
        (of_nodes()?, of_nodes()?, of_nodes()?, of_nodes()?, of_nodes()?);
    let (mut on_boundary, mut spare) = (backend.zeros::<f64>(own.len())?, of_edges()?);
    let (mut groups, mut recording) = (boundary.components.clone(), B::Recording::default());
    let mut vectors = [of_edges()?, of_edges()?, of_edges()?];
    for (axis, vector) in vectors.iter_mut().enumerate() {
        // The load that `values` answer.
        let mut load = memory::zeroed::<f64>(boundary.nodes.len());
        let mut values = (0..load.len()).map(|node| random_unit(node, axis as u32 + 1)).into_vec();
        backend.fill(&mut u, 0.0);
        for step in 0..STEPS[1] {
            let mut next = memory::copied(&load);
            boundary.load(&groups, &values, &mut next);
            if step >= STEPS[0] && boundary.angle([&load, &next]) < SETTLED {
                break;
            }
            load = next;
            backend.write_vector(&load[own.clone()], &mut on_boundary)?;
            if step < 2 {
                backend.fill(&mut direction, 0.0);
            }
            let is_replayable = cycle.is_replayable();
            // d = ω M (λ W u - L u) + β d;  u += d
            let mut work = || {
                backend.apply::<f64>(&place, &on_boundary, &mut b, Epilogue::Set);
                backend.apply::<f64>(&operator, &u, &mut r, Epilogue::Residual(&b));
                cycle.apply(&r, &mut change)?;
                backend.axpby(
                    Coefficient::real(GAIN),
                    &change,
                    Coefficient::real(MOMENTUM),
                    &mut direction,
                );
                backend.add_scaled(1.0, &direction, &mut u);
                backend.apply::<f64>(&pick, &u, &mut on_boundary, Epilogue::Set);
                Ok(())
            };
            if is_replayable { backend.replay(&mut recording, work) } else { work() }?;
            values = backend.communicator().concatenate(&backend.to_host(&on_boundary, own.len())?);
        }
        if axis < 2 {
            groups = boundary.split(&groups, &values, axis == 0);
        }
        backend.apply::<f64>(&differences, &u, &mut spare, Epilogue::Set);
        backend.multiply_pointwise::<f64>(1.0, &is_inner, &spare, vector);
        // The load is the flux through the edges that end on the wall.
        let fluxes = own.clone().map(|node| load[node] / boundary.weights[node]).into_vec();
        backend.apply::<f64>(&place, &backend.vector(&fluxes)?, &mut r, Epilogue::Set);
        let mut through_wall = of_edges()?;
        backend.apply::<f64>(&differences, &r, &mut through_wall, Epilogue::Set);
        backend.multiply_pointwise::<f64>(-1.0, &is_wall, &through_wall, &mut spare);
        backend.add_scaled(1.0, &spare, vector);
    }
    Ok(vectors)
}

/// A node of bricks has six edges, and one of tetrahedra 11 to 14 in the mean.
pub fn has_bricks(gradient: &impl Shape) -> bool {
    gradient.all_entries() < 8 * gradient.all_cols()
}

/// For each of this rank's nodes, its edges that end on a wall, or else those that lie in the surface.
fn boundary_weights<B: Backend, T: Scalar>(
    backend: &B,
    [gradient, transposed]: [&B::Matrix<f64>; 2],
    a: &B::Matrix<T>,
    [is_inner, is_wall]: [&B::Vector<f64>; 2],
) -> Result<Vec<f64>> {
    let table = |rate: &dyn Fn(usize) -> f64| Vec::from_iter((0..=LONGEST).map(rate));
    let counts = table(&|len| len as f64);
    let both = |one: &B::Vector<f64>, other: &B::Vector<f64>| {
        let mut mask = backend.zeros(a.rows())?;
        backend.multiply_pointwise::<f64>(1.0, one, other, &mut mask);
        Ok::<_, sparsum_backend::Error>(mask)
    };
    // A hierarchical basis has further rows, which no node takes.
    let is_edge = backend.rate_lengths(gradient, None, &[0.0, 1.0])?;
    let is_hierarchical =
        4.0 * backend.inner::<f64>(&is_edge, &is_edge)? < 3.0 * a.all_rows() as f64;
    let rate = |table: &[f64]| backend.rate_lengths(a, is_hierarchical.then_some(&is_edge), table);
    // Each tetrahedron round an inner edge adds three more. Of bricks, it has the usual four.
    let is_in_surface = if has_bricks(gradient) {
        let lengths = backend.to_host::<f64>(&both(&rate(&counts)?, &is_edge)?, a.rows())?;
        let sampled = (0..63).filter_map(|sample| {
            (priority(sample) as usize % a.all_rows()).checked_sub(a.first_row())
        });
        let own =
            sampled.filter_map(|row| Some(*lengths.get(row)? as usize)).filter(|&len| len > 0);
        let mut usual = backend.communicator().concatenate(&own.into_vec());
        usual.sort_unstable();
        rate(&table(&|len| {
            f64::from(usual.get(3 * usual.len() / 4).is_some_and(|&usual| len < usual))
        }))?
    } else {
        rate(&table(&|len| f64::from(len % 3 != 1)))?
    };
    let mut weights = backend.rate_lengths(transposed, Some(is_wall), &counts)?;
    let is_off_wall =
        both(&backend.rate_lengths(gradient, Some(&weights), &[1.0, 0.0])?, is_inner)?;
    let in_surface =
        backend.rate_lengths(transposed, Some(&both(&is_in_surface, &is_off_wall)?), &counts)?;
    backend.add_scaled(1.0, &in_surface, &mut weights);
    backend.to_host(&weights, transposed.rows())
}

impl Boundary {
    /// With this rank's share of it, and the matrix that picks that. A periodic mesh has no boundary, and gets
    /// `weights` of one throughout.
    fn new<B: Backend>(
        backend: &B,
        laplacian: &B::Matrix<f64>,
        weights: &mut [f64],
    ) -> Result<(Self, Range<usize>, B::Matrix<f64>)> {
        let (ranks, count) = (backend.communicator(), weights.len());
        let members = backend.tentative::<f64>(&backend.singular_components(laplacian)?, 1)?;
        let mut parts = memory::zeroed::<f64>(count);
        if members.all_cols() > 1 {
            let numbers = own_columns(backend, &members).map(|part| part as f64).into_vec();
            backend.read_vector(
                &product(backend, &members, &backend.vector(&numbers)?)?,
                &mut parts,
            )?;
        }
        let bounded = |weights: &[f64]| {
            (0..count as u32).filter(|&node| weights[node as usize] > 0.0).into_vec()
        };
        let of_all = |own: &[f64], nodes: &[u32]| {
            ranks.concatenate(&nodes.iter().map(|&node| own[node as usize]).into_vec())
        };
        let mut has_boundary = memory::zeroed::<bool>(members.all_cols().max(1));
        of_all(&parts, &bounded(weights))
            .into_iter()
            .for_each(|part| has_boundary[part as usize] = true);
        (0..count)
            .filter(|&node| !has_boundary[parts[node] as usize])
            .for_each(|node| weights[node] = 1.0);

        let own = bounded(weights);
        let (weights, parts) = (of_all(weights, &own), of_all(&parts, &own));
        let mut nodes = (0..weights.len() as u32).into_vec();
        memory::sort_by_key(&mut nodes, |&node| parts[node as usize] as u32);
        let runs = nodes.chunk_by(|&one, &other| parts[one as usize] == parts[other as usize]);
        let run =
            |end: &mut usize, part: &[u32]| Some(std::mem::replace(end, *end + part.len())..*end);
        let components = runs.scan(0, run).into_vec();
        let pick = selection::<B, f64>(backend, own, count, |_| 1.0)?;
        Ok((Self { weights, nodes, components }, own_rows(&pick), pick))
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

    /// The sine of that between two loads; zero if one is zero.
    fn angle(&self, [one, other]: [&[f64]; 2]) -> f64 {
        let product = |u: &[f64], v: &[f64]| {
            (0..u.len()).map(|node| u[node] * v[node] / self.weights[node]).sum::<f64>()
        };
        (1.0 - product(one, other).powi(2) / (product(one, one) * product(other, other)))
            .max(0.0)
            .sqrt()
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
