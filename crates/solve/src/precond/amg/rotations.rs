//! Recovers the places of a solid's nodes from its stiffness matrix, and so its rigid-body modes.
//!
//! Places `x` give the three rotations `e_k × x`, whose energies add up to `xᵀ B x`, where `B` has
//! the block `tr(R) I - Rᵀ` for each block `R` of the stiffness. That vanishes only
//! where `∇x` is a multiple of the identity: for the true places, up to their scale and origin.
//! The traces of the blocks form a Laplacian `L`. Against it, any other field has an energy of order
//! one, also in a slender body, where the stiffness itself has many soft modes. So the places
//! are an eigenvector of `L⁻¹ B` that stands well apart, and take about twenty steps to find.
//!
//! Supports are taken out of both matrices by making each row sum to zero. That bends the places
//! a little beside them, where nothing rotates anyway.

use sparsum_backend::{Backend, Diagonal, Epilogue, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use crate::eigen::{dot, least_eigenpair};
use crate::krylov::Map;
use crate::matrices::{component, product, sorted};
use crate::precond::relax::Target;
use crate::structure::NEARLY_ZERO;

const USUAL_STEPS: usize = 32;
/// For a search whose start was unlucky: one that is still far from [`RESIDUAL`] after the usual steps.
const MOST_STEPS: usize = 48;
/// The residual of the eigenvector from which multigrid is as quick as with the true places. Solids
/// of 10⁵ nodes take up to twice the iterations at 4e-3.
const RESIDUAL: f64 = 1.2e-3;

const TRIAL_STEPS: usize = 10;

/// An energy that the true places nearly lack.
struct Form {
    /// Those of `Rᵀ` and of `R` in its blocks.
    weights: [f64; 2],
    /// A matrix that leaves an eigenvalue of this size, or twice as much after the trial steps, is not of
    /// the kind.
    useless: f64,
    /// Whether they keep an eigenvalue above zero, so that one below it comes from the supports.
    is_positive: bool,
}

/// The eigenvalue is about the square of the strain in a rotation, and supports leave up to 0.02 of it.
const ANY_SOLID: Form = Form { weights: [1.0, 0.0], useless: 0.05, is_positive: false };
/// In rubber every field without curl has next to none of that energy. But there `R` is little more than
/// `(div x)²`, and that reaches `3 |∇x|²` only for the true places. They keep `10 μ / 3 (λ + 4 μ)`, which is
/// 0.12 at a Poisson's ratio of 0.48.
const RUBBER: Form = Form { weights: [0.0, 1.0 / 3.0], useless: 0.15, is_positive: true };

/// Builds a multigrid cycle for a scalar matrix, times the target's factor.
pub type ScalarCycle<'a, B, T, U> =
    &'a dyn Fn(&<B as sparsum_backend::Storage>::Matrix<T>) -> Result<Box<dyn Map<B, U>>>;

/// The six modes of a matrix with three unknowns a node, if it is a solid's.
pub fn rigid_body_modes<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    is_incompressible: bool,
    scalar_cycle: ScalarCycle<'_, B, T, U>,
) -> Result<Option<B::Vector<T>>> {
    let (backend, rows, survey) =
        (target.backend, target.a.rows(), target.backend.survey(target.a)?);
    let mut a = if survey.out_of_order > 0 { sorted(backend, target.a)? } else { target.a.clone() };
    // A penalty would drown its row's sum in rounding, and a roller leaves its node no rotations. So a
    // node with any such support counts as removed.
    let is_free = backend.diagonal(&a, Diagonal::Coupled)?;
    let supports =
        (survey.decoupled > 0).then(|| backend.to_host::<T>(&is_free, rows)).transpose()?;
    let is_whole = |node: usize| {
        supports.as_ref().is_none_or(|is_free| !is_free[3 * node..][..3].contains(&T::ZERO))
    };
    if supports.is_some() {
        let mask = (0..rows).map(|row| if is_whole(row / 3) { T::ONE } else { T::ZERO });
        let mask = backend.vector(&mask.into_vec())?;
        a = backend.scale(Some(&mask), &a, Some(&mask))?;
    }
    let (mut metric, mut found) = (None, None);
    // In bricks of 20 nodes, what a support leaves of an element pushes harder than it pulls, and both matrices
    // turn indefinite. Without those pushes they are definite again, and the places bend a little more.
    let tries = [(&RUBBER, false), (&ANY_SOLID, false), (&ANY_SOLID, true)];
    for (form, cuts_pushes) in tries.into_iter().skip(usize::from(!is_incompressible)) {
        let cut = cuts_pushes.then(|| beside_supports::<B, T>(backend, &a)).transpose()?;
        let has_supports = |signs: &Vec<f64>| {
            backend.communicator().on_any_rank(signs.iter().any(|&sign| sign != 0.0))
        };
        if cut.as_ref().is_some_and(|signs| !has_supports(signs)) {
            break;
        }
        metric.take_if(|_| cuts_pushes);
        let [traces, blocks] = backend.block_traces(&a, form.weights, cut.as_deref())?;
        let energy = backend.to_solve_format::<T, U>(&blocks, target.factor)?;
        drop(blocks);
        let metric = match &mut metric {
            Some(metric) => metric,
            None => metric.insert(Laplacian::new(backend, &traces, target.factor, scalar_cycle)?),
        };
        found = softest_field(backend, rows, (&energy, form), metric)?;
        if found.is_some() {
            break;
        }
    }
    let (Some(x), mut places) = (found, backend.zeros(rows)?) else { return Ok(None) };
    backend.convert::<U, T>(1.0, &x, &mut places);
    if supports.is_some() {
        let known = backend.to_host::<T>(&places, rows)?;
        backend.write_vector(
            &among_neighbours::<B, T>(backend, target.a, &known, &is_whole)?,
            &mut places,
        )?;
    }
    backend.rigid_body_modes::<T>(&places, &is_free, rows).map(Some)
}

/// For each node with a row that does not sum to zero, the sign of its diagonal; else zero.
fn beside_supports<B: Backend, T: Scalar>(backend: &B, a: &B::Matrix<T>) -> Result<Vec<f64>> {
    let mut ones = backend.zeros(a.rows())?;
    backend.fill(&mut ones, T::ONE);
    let sums = backend.to_host::<T>(&product(backend, a, &ones)?, a.rows())?;
    let diagonal = backend.to_host::<T>(&backend.diagonal(a, Diagonal::Plain)?, a.rows())?;
    let is_held = |row: &usize| sums[*row].modulus() > NEARLY_ZERO * diagonal[*row].modulus();
    let sign = |node: usize| {
        (3 * node..3 * node + 3).find(is_held).map_or(0.0, |row| diagonal[row].re().signum())
    };
    Ok((0..a.rows() / 3).map(sign).into_vec())
}

/// Gives each node without a known place the mean of its neighbours'.
fn among_neighbours<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    places: &[T],
    is_known: &dyn Fn(usize) -> bool,
) -> Result<Vec<T>> {
    let (nodes, links) =
        (places.len() / 3, backend.to_solve_format::<T, T>(&backend.amalgamate(a, 3)?, 1.0)?);
    let sum = |value: &dyn Fn(usize) -> f64| {
        let known =
            (0..nodes).map(|node| if is_known(node) { T::from_real(value(node)) } else { T::ZERO });
        let mut sums = backend.zeros(nodes)?;
        backend.apply::<T>(&links, &backend.vector(&known.into_vec())?, &mut sums, Epilogue::Set);
        backend.to_host::<T>(&sums, nodes)
    };
    let weights = sum(&|_| 1.0)?;
    let sums =
        (0..3).map(|axis| sum(&|node| places[3 * node + axis].re())).collect::<Result<Vec<_>>>()?;
    let place = |row: usize| match is_known(row / 3) {
        true => places[row],
        false => sums[row % 3][row / 3] * weights[row / 3].inverse_or_zero(),
    };
    Ok((0..places.len()).map(place).into_vec())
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
        matrix: &B::Matrix<T>,
        factor: f64,
        scalar_cycle: ScalarCycle<'_, B, T, U>,
    ) -> Result<Self> {
        let nodes = matrix.rows();
        let ways = |axis| {
            let [pick, place] = component::<B, T>(backend, 3 * nodes, [axis, 3])?;
            Ok([
                backend.to_solve_format::<T, U>(&pick, 1.0)?,
                backend.to_solve_format::<T, U>(&place, 1.0)?,
            ])
        };
        let components = (0..3).map(ways).collect::<Result<_>>()?;
        let mut diagonal = backend.zeros(nodes)?;
        backend.convert::<T, U>(factor, &backend.absolute_sums(matrix)?, &mut diagonal);
        Ok(Self {
            backend,
            operator: backend.to_solve_format::<T, U>(matrix, factor)?,
            cycle: scalar_cycle(matrix)?,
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
    (energy, &Form { useless, is_positive, .. }): (&B::Operator<U>, &Form),
    metric: &mut Laplacian<'_, B, U>,
) -> Result<Option<B::Vector<U>>> {
    let (mut w, mut scratch) = (backend.zeros::<U>(rows)?, backend.zeros::<U>(rows)?);
    let numbers = (0..MOST_STEPS).map(|_| backend.number::<U>()).collect::<Result<Vec<_>>>()?;
    metric.add_smooth_field(&mut scratch)?;
    backend.convert::<U, U>(backend.largest::<U>(&scratch)?.inverse_or_zero(), &scratch, &mut w);
    // Each vector of the basis with its image under L, and the columns of the Hessenberg matrix.
    let (mut basis, mut columns) = (Vec::<[B::Vector<U>; 2]>::new(), Vec::<Vec<f64>>::new());
    let (mut weights, [mut theta, mut residual]) = (Vec::new(), [f64::INFINITY; 2]);
    let mut recording = B::Recording::default();
    // The step with the least residual so far.
    let mut steadiest = (Vec::new(), [f64::INFINITY; 2]);
    loop {
        metric.apply(false, &w, &mut scratch)?;
        let norm = backend.inner::<U>(&w, &scratch)?.re().sqrt();
        let steps = columns.len();
        if let Some(last) = columns.last_mut() {
            last.push(norm);
            let Some(best) = shortest_image(&columns) else { break };
            if is_positive && best.1[0] < 0.0 && steadiest.1[0].hypot(steadiest.1[1]) < useless {
                (weights, [theta, residual]) = steadiest;
                break;
            }
            if best.1[1] < steadiest.1[1] {
                steadiest = best.clone();
            }
            (weights, [theta, residual]) = best;
        }
        let is_hopeless = steps >= TRIAL_STEPS && theta.hypot(residual) > 2.0 * useless;
        // Below zero, the supports have bent the places by more than further steps would gain.
        let enough = if steps < USUAL_STEPS { RESIDUAL } else { 2.5 * RESIDUAL };
        let is_close = residual < enough.max(-theta);
        if !norm.is_normal() || is_close || steps == MOST_STEPS || is_hopeless {
            break;
        }
        let mut pair = [backend.zeros(rows)?, backend.zeros(rows)?];
        backend.convert::<U, U>(1.0 / norm, &w, &mut pair[0]);
        backend.convert::<U, U>(1.0 / norm, &scratch, &mut pair[1]);
        // w = L⁻¹ B v;  h_i = (L v_i, w);  w -= Σ h_i v_i
        backend.copy::<U>(&pair[0], &mut w);
        backend.replay(&mut recording, || {
            backend.apply::<U>(energy, &w, &mut scratch, Epilogue::Set);
            metric.apply(true, &scratch, &mut w)
        })?;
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
    Ok((theta.hypot(residual) < useless).then_some(w))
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
