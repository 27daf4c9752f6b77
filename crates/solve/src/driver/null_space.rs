//! Null vectors from factors `F` of a singular matrix: `v - F⁻¹ A v` keeps the part of `v` that `A` annihilates,
//! and next to nothing of the rest.

use sparsum_backend::{Backend, Diagonal, Epilogue, Error, Result, Shape, random_unit};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Dense, Scalar};

use super::method::{Method, Renewal};
use super::solver::Solver;
use crate::auto::direct_plan;
use crate::config::Family;
use crate::matrices::own_columns;
use crate::precond::{Exact, Solvable};
use crate::problem::{Goal, Problem};

const ROUNDS: usize = 3;
/// What a matrix with rows of size one may leave of a null vector.
const NULL: f64 = 1e-11;
/// A verdict counts so many null vectors itself, and takes the word of the zero pivots for more.
const COUNTED: usize = 8;
/// The most vectors that are handed out, and the most values in them.
const MOST: [usize; 2] = [1000, 1 << 27];
/// A row takes part in a conflict from this share of the largest weight on. So many are named.
const INVOLVED: f64 = 1e-6;
const NAMED_ROWS: usize = 6;

/// Null vectors of a matrix.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct NullSpace<T> {
    /// They are orthonormal, one to a column. A regular matrix has none.
    pub vectors: Dense<T>,
    /// Whether the search has shown that there are no more.
    pub is_complete: bool,
}

/// A matrix, and the scale of its rows.
type Side<'a, B, T> = (
    &'a <B as sparsum_backend::Storage>::Operator<T>,
    &'a <B as sparsum_backend::Storage>::Vector<T>,
);

impl<B: Backend, T: Solvable> Method<B, T> {
    /// Turns `v` into a null vector of length one that is orthogonal to those `known`, if it holds one.
    fn purify(
        &mut self,
        problem: &Problem<B, T>,
        (a, scales): Side<'_, B, T>,
        known: &[B::Vector<T>],
        v: &mut B::Vector<T>,
    ) -> Result<bool> {
        let (backend, mut image, mut spare) =
            (&problem.backend, problem.vector()?, problem.vector()?);
        backend.apply::<T>(a, v, &mut image, Epilogue::Set);
        for _ in 0..ROUNDS {
            self.precondition(problem, [&mut image, &mut spare])?;
            backend.add_scaled(-T::ONE, &image, v);
            let mut norms = [0.0; 2];
            for norm in &mut norms {
                for other in known {
                    backend.add_scaled(-backend.inner::<T>(other, v)?, other, v);
                }
                *norm = problem.norm(None, v, &mut spare)?;
            }
            // What shrinks again was only rounding along the known vectors.
            let [first, norm] = norms;
            if !norm.is_normal() || norm < 0.5 * first {
                return Ok(false);
            }
            backend.convert::<T, T>(1.0 / norm, v, &mut spare);
            std::mem::swap(v, &mut spare);
            backend.apply::<T>(a, v, &mut image, Epilogue::Set);
        }
        Ok(problem.norm(Some(scales), &image, &mut spare)? <= NULL)
    }

    fn null_vectors(&mut self, problem: &Problem<B, T>, most: usize) -> Result<Vec<B::Vector<T>>> {
        let scales = problem.backend.diagonal(&problem.matrix, Diagonal::InverseLargest)?;
        let mut found = Vec::new();
        while found.len() < most {
            let mut v = problem.vector()?;
            problem.backend.randomize::<T>(&mut v, 11 + found.len() as u32);
            if !self.purify(problem, (&problem.operator, &scales), &found, &mut v)? {
                break;
            }
            found.push(v);
        }
        Ok(found)
    }

    /// Says why there is no solution, if some rows add up to nothing and their right-hand sides do not.
    pub fn conflict(
        &mut self,
        problem: &Problem<B, T>,
        goal: &Goal<B, T>,
    ) -> Result<Option<String>> {
        let Some(is_hermitian) = self.as_exact().map(|factors| factors.is_hermitian()) else {
            return Ok(None);
        };
        let (backend, ranks, rows) =
            (&problem.backend, problem.backend.communicator(), problem.rows());
        let transpose = backend.transpose(&problem.matrix, is_hermitian)?;
        let (operator, scales) = (
            backend.to_solve_format::<T, T>(&transpose, 1.0)?,
            backend.diagonal(&transpose, Diagonal::InverseLargest)?,
        );
        // The weights of such a sum, or their conjugates if the factors serve the adjoint.
        let (b, mirror) = (backend.to_host::<T>(&goal.b, rows)?, |value: &T| {
            if is_hermitian { *value } else { value.conj() }
        });
        let mut found = None;
        // From the right-hand side comes a sum without the rows that agree; but nothing, if it is zero in some.
        for noise in [0.0, goal.norms[0]] {
            let start = b
                .iter()
                .zip(problem.matrix.first_row()..)
                .map(|(value, row)| mirror(value) + T::from_real(noise * random_unit(row, 5)));
            let mut weights = backend.vector(&start.into_vec())?;
            self.as_exact().into_iter().for_each(Exact::transpose);
            let is_null = self.purify(problem, (&operator, &scales), &[], &mut weights);
            self.as_exact().into_iter().for_each(Exact::transpose);
            let weights = backend.to_host::<T>(&weights, rows)?;
            let sum = weights
                .iter()
                .zip(&b)
                .fold(T::ZERO, |sum, (weight, &b)| sum + mirror(weight).conj() * b);
            let sum = ranks.each_rank(sum).into_iter().fold(T::ZERO, |all, own| all + own);
            if is_null? && sum.modulus() > goal.tolerance * goal.norms[0] {
                found = Some((weights, sum.modulus() / goal.norms[0]));
                break;
            }
        }
        let Some((weights, share)) = found else { return Ok(None) };
        let (counted, zero_pivots) =
            (self.null_vectors(problem, COUNTED)?.len(), self.describe().perturbed_pivots);
        let dimension = match counted {
            COUNTED => format!("at least {}", zero_pivots.max(COUNTED)),
            counted => counted.max(1).to_string(),
        };
        let largest = weights.iter().map(|weight| weight.modulus()).fold(0.0, f64::max);
        let least = INVOLVED * ranks.each_rank(largest).into_iter().fold(0.0, f64::max);
        let mut involved = (0..rows)
            .filter(|&row| weights[row].modulus() > least)
            .map(|row| problem.name_of(row))
            .into_vec();
        involved.sort_unstable();
        let mut first = ranks.concatenate(&involved[..involved.len().min(NAMED_ROWS)]);
        first.sort_unstable();
        let named = Vec::from_iter(first.iter().take(NAMED_ROWS).map(usize::to_string)).join(", ");
        let which = match ranks.total(involved.len()) {
            count if count == problem.matrix.all_rows() && count > NAMED_ROWS => "all rows".into(),
            count if count > NAMED_ROWS => format!("rows {named} and {} more", count - NAMED_ROWS),
            _ => format!("rows {named}"),
        };
        Ok(Some(format!(
            "its null space has dimension {dimension}, and there is no solution: a weighted sum of {which} is zero, but leaves {share:.1e} of the right-hand side"
        )))
    }
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// From the factors in use, or else from new ones. Diffusion needs none, since its null vectors are
    /// constant on a part; and where factors are ruled out or do not fit, those are all that is found.
    pub fn null_space(&mut self) -> Result<NullSpace<T>> {
        self.guarded(|solver| {
            let Self { problem, analysis, chain, method, options, .. } = solver;
            let (rows, survey) = (problem.matrix.all_rows(), problem.survey);
            let most = MOST[0].min(MOST[1] / rows).max(1);
            let is_diffusion = analysis.may_be_definite()
                && survey.dominant as usize == rows
                && survey.mixed_signs + survey.empty == 0
                && analysis.is_diffusion_like();
            let mut own = None;
            if method.as_mut().and_then(Method::as_exact).is_none() {
                if is_diffusion || options.family == Family::Iterative {
                    return constants(problem, most, is_diffusion);
                }
                own = match Method::new(problem, &direct_plan(), analysis, chain, Renewal::NONE) {
                    Err(Error::OutOfMemory(_)) => return constants(problem, most, false),
                    built => Some(built?),
                };
            }
            let factors = own.as_mut().or(method.as_mut()).expect("one of them has factors");
            let found = factors.null_vectors(problem, most)?;
            side_by_side(problem, &found, found.len() < most)
        })
    }
}

/// The constant on each singular component. `are_all` tells whether there can be no other null vectors.
fn constants<B: Backend, T: Scalar>(
    problem: &mut Problem<B, T>,
    most: usize,
    are_all: bool,
) -> Result<NullSpace<T>> {
    problem.look_for_singular_components()?;
    let parts = match problem.singular_components() {
        Some(parts) if !problem.are_constants_regular(parts)? => parts,
        _ => return side_by_side(problem, &[], are_all),
    };
    let (backend, members) = (&problem.backend, problem.backend.tentative::<T>(parts, 1)?);
    let (count, own, members) = (
        members.all_cols(),
        own_columns(backend, &members),
        backend.to_solve_format::<T, T>(&members, 1.0)?,
    );
    let constant = |part: usize| {
        let unit = backend
            .vector(&own.clone().map(|other| T::from_real((other == part).into())).into_vec())?;
        let (mut ones, mut vector) = (problem.vector()?, problem.vector()?);
        backend.apply::<T>(&members, &unit, &mut ones, Epilogue::Set);
        backend.convert::<T, T>(1.0 / backend.norm::<T>(&ones)?, &ones, &mut vector);
        Ok(vector)
    };
    side_by_side(
        problem,
        &(0..count.min(most)).map(constant).collect::<Result<Vec<_>>>()?,
        are_all && count <= most,
    )
}

fn side_by_side<B: Backend, T: Scalar>(
    problem: &Problem<B, T>,
    vectors: &[B::Vector<T>],
    is_complete: bool,
) -> Result<NullSpace<T>> {
    let columns = vectors.iter().map(|v| problem.as_given(v)).collect::<Result<Vec<_>>>()?;
    Ok(NullSpace {
        vectors: Dense::from_fn(problem.given_rows(), columns.len(), |i, k| columns[k][i]),
        is_complete,
    })
}
