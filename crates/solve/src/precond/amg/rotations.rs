//! Recovers the places of a solid's nodes from its stiffness matrix, and so its rigid-body modes.
//!
//! Places `x` give the three rotations `e_k × x`, whose energies add up to `xᵀ B x`. That vanishes only
//! where `∇x` is a multiple of the identity: for the true places, up to their scale and origin.
//! The traces of the blocks form a Laplacian `L`. Against it, any other field has an energy of order
//! one, also in a slender body, where the stiffness itself has many soft modes. So the places
//! are an eigenvector of `L⁻¹ B` that stands well apart, and take about twenty steps to find.
//!
//! Supports are taken out of both matrices by making each row sum to zero. That bends the places
//! a little beside them, where nothing rotates anyway.

use std::sync::Arc;

use sparsum_backend::{Backend, Coefficient, Diagonal, Epilogue, Result, Shape, SingleProcess};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Dense, Scalar};

use crate::eigen::{dot, least_eigenpair};
use crate::krylov::Map;
use crate::matrices::{component, diagonal_matrix};
use crate::precond::relax::Target;
use crate::structure::rigid::modes_on_ranks;

const MOST_STEPS: usize = 32;
/// The residual of the eigenvector from which multigrid is as quick as with the true places. Solids
/// of 10⁵ nodes take up to twice the iterations at 4e-3.
const RESIDUAL: f64 = 1.2e-3;
/// The eigenvalue is about the square of the strain in a rotation, and supports leave up to 0.02 of
/// it. A matrix that leaves this much, or twice as much after the trial steps, is no solid's.
const USELESS: f64 = 0.05;
const TRIAL_STEPS: usize = 10;
const ROWS_PER_TASK: usize = 1 << 13;

/// Builds a multigrid cycle for a scalar matrix, times the target's factor.
pub type ScalarCycle<'a, B, T, U> =
    &'a dyn Fn(&<B as sparsum_backend::Storage>::Matrix<T>) -> Result<Box<dyn Map<B, U>>>;

/// The six modes of a matrix with three unknowns a node, if it is a solid's.
pub fn rigid_body_modes<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    scalar_cycle: ScalarCycle<'_, B, T, U>,
) -> Result<Option<Dense<T>>> {
    let (backend, rows) = (target.backend, target.a.rows());
    // A penalty would drown its row's sum in rounding, and a roller leaves its node no rotations. So a
    // node with any such support counts as removed.
    let is_free = backend.to_host::<T>(&backend.diagonal(target.a, Diagonal::Coupled)?, rows)?;
    let is_whole = |node: usize| !is_free[3 * node..][..3].contains(&T::ZERO);
    let masked = is_free.contains(&T::ZERO).then(|| -> Result<_> {
        let mask = (0..rows).map(|row| if is_whole(row / 3) { T::ONE } else { T::ZERO });
        let mask = backend.vector(&mask.into_vec())?;
        let a = backend.scale(Some(&mask), target.a, Some(&mask))?;
        Ok((backend.to_solve_format::<T, U>(&a, target.factor)?, a))
    });
    let masked = masked.transpose()?;
    let (stiffness, a) = match &masked {
        Some((operator, a)) => (operator, a),
        None => (target.operator()?, target.a),
    };
    let mut metric = Laplacian::new(backend, a, target.factor, scalar_cycle)?;
    let mut energy = RotationEnergy::new::<T>(backend, stiffness, rows)?;
    let Some(x) = softest_field(backend, rows, &mut energy, &mut metric)? else { return Ok(None) };
    let x = backend.to_host::<U>(&x, rows)?;
    let mut places = Dense::from_fn(rows / 3, 3, |node, axis| x[3 * node + axis].re());
    if masked.is_some() {
        places = among_neighbours::<B, T>(backend, target.a, &places, &is_whole)?;
    }
    let modes = modes_on_ranks::<T>(&SingleProcess, &places, 3)?;
    Ok(Some(match masked {
        Some(_) => Dense::from_fn(rows, modes.cols(), |row, k| modes.row(row)[k] * is_free[row]),
        None => modes,
    }))
}

/// Gives each node without a known place the mean of its neighbours'.
fn among_neighbours<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    places: &Dense<f64>,
    is_known: &dyn Fn(usize) -> bool,
) -> Result<Dense<f64>> {
    let (nodes, links) =
        (places.rows(), backend.to_solve_format::<T, T>(&backend.amalgamate(a, 3)?, 1.0)?);
    let sum = |value: &dyn Fn(usize) -> f64| {
        let known =
            (0..nodes).map(|node| if is_known(node) { T::from_real(value(node)) } else { T::ZERO });
        let mut sums = backend.zeros(nodes)?;
        backend.apply::<T>(&links, &backend.vector(&known.into_vec())?, &mut sums, Epilogue::Set);
        backend.to_host::<T>(&sums, nodes)
    };
    let weights = sum(&|_| 1.0)?;
    let sums =
        (0..3).map(|axis| sum(&|node| places.row(node)[axis])).collect::<Result<Vec<_>>>()?;
    Ok(Dense::from_fn(nodes, 3, |node, axis| match is_known(node) {
        true => places.row(node)[axis],
        false => (sums[axis][node] * weights[node].inverse_or_zero()).re(),
    }))
}

/// `B = Σ E_kᵀ A E_k`, where `E_k x = e_k × x` at each node, less its row sums. It is never formed.
struct RotationEnergy<'a, B: Backend, U: Scalar> {
    backend: &'a B,
    stiffness: &'a B::Operator<U>,
    turns: Vec<B::Operator<U>>,
    sums: B::Operator<U>,
    motion: B::Vector<U>,
    force: B::Vector<U>,
}

impl<'a, B: Backend, U: Scalar> RotationEnergy<'a, B, U> {
    fn new<T: Scalar>(backend: &'a B, stiffness: &'a B::Operator<U>, rows: usize) -> Result<Self> {
        // A stored zero along the axis gives every row one entry.
        let turn = |axis: usize, i: usize| {
            [[(i % 3, 0.0)], [((i + 1) % 3, -1.0)], [((i + 2) % 3, 1.0)]][(i + 3 - axis) % 3]
        };
        let (mut motion, mut force) = (backend.zeros(rows)?, backend.zeros(rows)?);
        let mut forces = Vec::new();
        for axis in 0..3 {
            let shift = (0..rows).map(|i| if i % 3 == axis { U::ONE } else { U::ZERO });
            backend.write_vector(&shift.into_vec(), &mut motion)?;
            backend.apply::<U>(stiffness, &motion, &mut force, Epilogue::Set);
            forces.push(backend.to_host::<U>(&force, rows)?);
        }
        // A block R of the stiffness gives tr(R) I - Rᵀ.
        let sums = |i: usize| {
            let first = i - i % 3;
            let trace = (0..3).map(|k| forces[k][first + k].re()).sum::<f64>();
            [0, 1, 2]
                .map(|k| (k, if k == i % 3 { trace } else { 0.0 } - forces[i % 3][first + k].re()))
        };
        let convert = |matrix: Csr<T>| {
            backend.to_solve_format::<T, U>(&backend.upload(&Arc::new(matrix))?, 1.0)
        };
        let turns = (0..3).map(|axis| convert(block_diagonal::<T, 1>(rows, &|i| turn(axis, i))));
        let (turns, sums) =
            (turns.collect::<Result<_>>()?, convert(block_diagonal::<T, 3>(rows, &sums))?);
        Ok(Self { backend, stiffness, turns, sums, motion, force })
    }

    fn apply(&mut self, x: &B::Vector<U>, y: &mut B::Vector<U>) {
        let Self { backend, stiffness, turns, sums, motion, force } = self;
        // E_kᵀ = -E_k, so this adds up -B x.
        backend.apply::<U>(sums, x, y, Epilogue::Set);
        for turn in turns.iter() {
            backend.apply::<U>(turn, x, motion, Epilogue::Set);
            backend.apply::<U>(stiffness, motion, force, Epilogue::Set);
            backend.apply::<U>(turn, force, y, Epilogue::Add);
        }
        backend.axpby(Coefficient::real(0.0), x, Coefficient::<B, U>::real(-1.0), y);
    }
}

/// The matrix whose rows have `N` entries each, given as a component of their own node and a value.
fn block_diagonal<T: Scalar, const N: usize>(
    rows: usize,
    row: &(dyn Fn(usize) -> [(usize, f64); N] + Sync),
) -> Csr<T> {
    let (mut columns, mut values) =
        (memory::zeroed::<u32>(N * rows), memory::zeroed::<T>(N * rows));
    let tasks = columns.chunks_mut(N * ROWS_PER_TASK).zip(values.chunks_mut(N * ROWS_PER_TASK));
    parallel::for_each(tasks.enumerate(), Grain::Even, |(task, (columns, values))| {
        let entries = (task * ROWS_PER_TASK..rows)
            .flat_map(|i| row(i).map(|(k, value)| (i - i % 3 + k, value)));
        for ((column, value), entry) in columns.iter_mut().zip(values).zip(entries) {
            (*column, *value) = (entry.0 as u32, T::from_real(entry.1));
        }
    });
    Csr::new(rows, (0..=rows).map(|i| N * i).into_vec(), columns, values)
        .expect("the blocks lie on the diagonal")
}

/// `L` and its cycle, which act on each component alone.
struct Laplacian<'a, B: Backend, U: Scalar> {
    backend: &'a B,
    operator: B::Operator<U>,
    cycle: Box<dyn Map<B, U>>,
    /// The way to each component and back.
    components: Vec<[B::Operator<U>; 2]>,
    diagonal: B::Vector<U>,
    scratch: [B::Vector<U>; 2],
    nodes: usize,
}

impl<'a, B: Backend, U: Scalar> Laplacian<'a, B, U> {
    fn new<T: Scalar>(
        backend: &'a B,
        a: &B::Matrix<T>,
        factor: f64,
        scalar_cycle: ScalarCycle<'_, B, T, U>,
    ) -> Result<Self> {
        let (nodes, mut components, mut traces) = (a.rows() / 3, Vec::new(), None);
        for axis in 0..3 {
            let [pick, place] = component::<B, T>(backend, a.rows(), [axis, 3])?;
            let part = backend.submatrix(&pick, a, &place)?;
            traces = Some(traces.map_or(Ok(part.clone()), |sum| backend.add(&sum, T::ONE, &part))?);
            let convert = |matrix| backend.to_solve_format::<T, U>(matrix, 1.0);
            components.push([convert(&pick)?, convert(&place)?]);
        }
        let traces = traces.expect("there are three components");
        let (ones, mut sums) =
            (backend.vector(&memory::filled(T::ONE, nodes))?, backend.zeros(nodes)?);
        backend.apply::<T>(
            &backend.to_solve_format::<T, T>(&traces, 1.0)?,
            &ones,
            &mut sums,
            Epilogue::Set,
        );
        let sums = diagonal_matrix::<B, T>(backend, backend.to_host(&sums, nodes)?)?;
        let matrix = backend.add(&traces, -T::ONE, &sums)?;
        let mut diagonal = backend.zeros(nodes)?;
        backend.convert::<T, U>(factor, &backend.absolute_sums(&matrix)?, &mut diagonal);
        Ok(Self {
            backend,
            operator: backend.to_solve_format::<T, U>(&matrix, factor)?,
            cycle: scalar_cycle(&matrix)?,
            components,
            diagonal,
            scratch: [backend.zeros(nodes)?, backend.zeros(nodes)?],
            nodes,
        })
    }

    /// `y = L x`, or the cycle's `L⁻¹ x`.
    fn apply(&mut self, inverts: bool, x: &B::Vector<U>, y: &mut B::Vector<U>) -> Result<()> {
        let Self { backend, operator, cycle, components, scratch: [from, to], .. } = self;
        for (axis, [pick, place]) in components.iter().enumerate() {
            backend.apply::<U>(pick, x, from, Epilogue::Set);
            match inverts {
                true => cycle.apply(from, to)?,
                false => backend.apply::<U>(operator, from, to, Epilogue::Set),
            }
            backend.apply::<U>(place, to, y, if axis == 0 { Epilogue::Set } else { Epilogue::Add });
        }
        Ok(())
    }

    /// Adds a smooth random field, of which the true places are a good part.
    fn add_smooth_field(&mut self, x: &mut B::Vector<U>) -> Result<()> {
        let Self { backend, cycle, components, diagonal, scratch: [load, field], nodes, .. } = self;
        let mut ones = backend.zeros(*nodes)?;
        backend.fill(&mut ones, U::ONE);
        let total = backend.inner::<U>(diagonal, &ones)?;
        for ([_, place], seed) in components.iter().zip(1..) {
            backend.randomize::<U>(field, seed);
            for _ in 0..2 {
                // The load must balance, as nothing holds the body.
                backend.add_scaled(-backend.inner::<U>(diagonal, field)?.over(total), &ones, field);
                let shrink = backend.largest::<U>(field)?.inverse_or_zero();
                backend.multiply_pointwise::<U>(shrink, diagonal, field, load);
                cycle.apply(load, field)?;
            }
            backend.add_scaled(-backend.inner::<U>(diagonal, field)?.over(total), &ones, field);
            backend.apply::<U>(place, field, x, Epilogue::Add);
        }
        Ok(())
    }
}

/// The field that `L⁻¹ B` shrinks most, if it nearly annihilates one: by Arnoldi's method in the inner
/// product of `L`. Beside supports `B` is neither quite symmetric nor definite, which would mislead a
/// search for the least energy.
fn softest_field<B: Backend, U: Scalar>(
    backend: &B,
    rows: usize,
    energy: &mut RotationEnergy<'_, B, U>,
    metric: &mut Laplacian<'_, B, U>,
) -> Result<Option<B::Vector<U>>> {
    let (mut w, mut scratch) = (backend.zeros::<U>(rows)?, backend.zeros::<U>(rows)?);
    let numbers = (0..MOST_STEPS).map(|_| backend.number::<U>()).collect::<Result<Vec<_>>>()?;
    metric.add_smooth_field(&mut scratch)?;
    backend.convert::<U, U>(backend.largest::<U>(&scratch)?.inverse_or_zero(), &scratch, &mut w);
    // Each vector of the basis with its image under L, and the columns of the Hessenberg matrix.
    let (mut basis, mut columns) = (Vec::<[B::Vector<U>; 2]>::new(), Vec::<Vec<f64>>::new());
    let (mut weights, [mut theta, mut residual]) = (Vec::new(), [f64::INFINITY; 2]);
    loop {
        metric.apply(false, &w, &mut scratch)?;
        let norm = backend.inner::<U>(&w, &scratch)?.re().sqrt();
        let steps = columns.len();
        if let Some(last) = columns.last_mut() {
            last.push(norm);
            let Some(best) = shortest_image(&columns) else { break };
            (weights, [theta, residual]) = best;
        }
        let is_hopeless = steps >= TRIAL_STEPS && theta.hypot(residual) > 2.0 * USELESS;
        // Below zero, the supports have bent the places by more than further steps would gain.
        let is_close = residual < RESIDUAL.max(-theta);
        if !norm.is_normal() || is_close || steps == MOST_STEPS || is_hopeless {
            break;
        }
        let mut pair = [backend.zeros(rows)?, backend.zeros(rows)?];
        backend.convert::<U, U>(1.0 / norm, &w, &mut pair[0]);
        backend.convert::<U, U>(1.0 / norm, &scratch, &mut pair[1]);
        // w = L⁻¹ B v;  h_i = (L v_i, w);  w -= Σ h_i v_i
        energy.apply(&pair[0], &mut scratch);
        metric.apply(true, &scratch, &mut w)?;
        basis.push(pair);
        basis.iter().zip(&numbers).for_each(|([_, image], h)| backend.dot(image, &w, h));
        let column = backend.read(&Vec::from_iter(&numbers[..basis.len()]))?;
        basis.iter().zip(&column).for_each(|([v, _], &h)| backend.add_scaled(-h, v, &mut w));
        columns.push(column.into_iter().map(U::re).collect());
    }
    backend.fill(&mut w, U::ZERO);
    basis
        .iter()
        .zip(weights)
        .for_each(|([v, _], y)| backend.add_scaled(U::from_real(y), v, &mut w));
    Ok((theta.hypot(residual) < USELESS).then_some(w))
}

/// The unit vector that a Hessenberg matrix shrinks most, with its eigenvalue and the residual of that.
fn shortest_image(columns: &[Vec<f64>]) -> Option<(Vec<f64>, [f64; 2])> {
    // The shift keeps an exact null vector from spoiling the factor.
    let gram =
        |i: usize, j: usize| dot(&columns[i], &columns[j]) + if i == j { 1e-12 } else { 0.0 };
    let (squared, y) = least_eigenpair(columns.len(), &gram)?;
    let theta =
        columns.iter().zip(&y).map(|(column, weight)| weight * dot(column, &y)).sum::<f64>();
    Some((y, [theta, (squared - theta * theta).max(0.0).sqrt()]))
}
