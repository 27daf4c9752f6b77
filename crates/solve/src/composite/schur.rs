//! Schur pressure correction for saddle points `[Kuu Kup; Kpu Kpp]`, after Elman, Silvester and
//! Wathen, "Finite elements and fast iterative solvers" (2014), chapters 4 and 9.

use sparsum_matrix::{Dense, Scalar};

use super::selection;
use crate::auto::pressure_rows;
use crate::params::{Keys, choice};
use crate::precond::{Boxed, Context, Description, Field, PrecondParams, Preconditioner};
use crate::seam::{Backend, Diagonal, Finish, Shape};
use crate::{Error, Result};

choice! {
    /// What stands for the inverse of the Schur complement. Both start from
    /// `S = Kpp - Kpu D⁻¹ Kup` with the diagonal `D` of `Kuu`: `S⁻¹` itself, or the least-squares
    /// commutator `-S⁻¹ (Kpu D⁻¹ Kuu D⁻¹ Kup) S⁻¹`, which follows convection.
    SchurApproximation { Simple = "simple", Commutator = "lsc" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SchurParams {
    /// Found from the matrix when absent.
    pub pattern: Option<String>,
    pub approximation: SchurApproximation,
    pub flow: PrecondParams,
    pub pressure: PrecondParams,
}

impl Default for SchurParams {
    fn default() -> Self {
        let (flow, pressure) = Default::default();
        Self { pattern: None, approximation: SchurApproximation::Simple, flow, pressure }
    }
}

impl SchurParams {
    pub fn check(&self) -> Result<()> {
        self.pattern.iter().try_for_each(|pattern| mask(pattern, 0).map(drop))
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "schur: the pressure rows, from 0: '<m', '>m' (m included) or '%start:stride'; found from the diagonal when absent";
        keys.any("pmask_pattern", &mut self.pattern, help);
        keys.any(
            "approximation",
            &mut self.approximation,
            "schur: what stands for the Schur complement",
        );
        keys.group("usolver.precond", |keys| self.flow.visit(keys));
        keys.group("psolver.precond", |keys| self.pressure.visit(keys));
    }
}

fn mask(pattern: &str, rows: usize) -> Result<Vec<bool>> {
    parse_pattern(pattern, rows).ok_or_else(|| {
        Error::Parameter(format!(
            "the pressure pattern '{pattern}' is none of '<m', '>m' and '%start:stride'"
        ))
    })
}

fn parse_pattern(pattern: &str, rows: usize) -> Option<Vec<bool>> {
    let (kind, rest) = pattern.split_at_checked(1)?;
    let (range, stride) = match kind {
        "<" => (0..rest.parse().ok()?, 1),
        ">" => (rest.parse().ok()?..rows, 1),
        "%" => rest
            .split_once(':')
            .and_then(|(start, stride)| Some((start.parse().ok()?..rows, stride.parse().ok()?)))?,
        _ => return None,
    };
    (stride > 0).then(|| {
        (0..rows).map(|row| range.contains(&row) && (row - range.start) % stride == 0).collect()
    })
}

/// The flow or the pressure unknowns.
struct Part<B: Backend, T: Scalar> {
    gather: B::Operator<T>,
    scatter: B::Operator<T>,
    solver: Boxed<B, T>,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

/// The factors of `Kpu D⁻¹ Kuu D⁻¹ Kup`, the last one negated.
struct Commutator<B: Backend, T: Scalar> {
    divergence: B::Operator<T>,
    momentum: B::Operator<T>,
    gradient: B::Operator<T>,
}

/// The block upper triangular preconditioner: one solve with each block.
struct Schur<B: Backend, T: Scalar> {
    backend: B,
    flow: Part<B, T>,
    pressure: Part<B, T>,
    minus_kup: B::Operator<T>,
    commutator: Option<Commutator<B, T>>,
}

pub fn build<B: Backend, T: Field>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &SchurParams,
    context: Context<'_, T>,
) -> Result<Boxed<B, T>> {
    let rows = a.rows();
    let is_pressure = match &params.pattern {
        None => pressure_rows::<B, T>(backend, a)?,
        Some(pattern) => mask(pattern, rows)?,
    };
    let (p_rows, u_rows): (Vec<u32>, Vec<u32>) =
        (0..rows as u32).partition(|&row| is_pressure[row as usize]);
    if p_rows.is_empty() || u_rows.is_empty() {
        let count = p_rows.len();
        return Err(Error::Parameter(format!(
            "{count} of {rows} rows are pressure rows; a Schur split needs some of each kind"
        )));
    }
    let candidates = context
        .candidates
        .map(|all| Dense::from_fn(u_rows.len(), all.cols(), |i, j| all.row(u_rows[i] as usize)[j]));
    let pick_u = selection::<B, T>(backend, u_rows, rows, |_| 1.0)?;
    let pick_p = selection::<B, T>(backend, p_rows, rows, |_| 1.0)?;
    let (place_u, place_p) =
        (backend.transpose(&pick_u, false)?, backend.transpose(&pick_p, false)?);
    let block = |pick, place| backend.submatrix::<T>(pick, a, place);
    let (kuu, kup, kpu) =
        (block(&pick_u, &place_u)?, block(&pick_u, &place_p)?, block(&pick_p, &place_u)?);
    let inverse = backend.diagonal(&kuu, Diagonal::Inverse)?;
    let gradient = backend.scale(Some(&inverse), &kup, None)?;
    let complement =
        backend.add(&block(&pick_p, &place_p)?, -T::ONE, &backend.multiply(&kpu, &gradient)?)?;

    let freeze = |matrix: &B::Matrix<T>, factor| backend.freeze::<T, T>(matrix, factor);
    let part = |pick,
                place,
                matrix: &B::Matrix<T>,
                params: &PrecondParams,
                candidates|
     -> Result<Part<B, T>> {
        let survey = backend.survey(matrix)?;
        let context = Context {
            candidates,
            scales: [survey.smallest_scale, survey.largest_scale],
            ..context
        };
        Ok(Part {
            gather: freeze(pick, 1.0)?,
            scatter: freeze(place, 1.0)?,
            solver: params.build(None, backend, matrix, context)?,
            b: backend.zeros(matrix.rows())?,
            x: backend.zeros(matrix.rows())?,
        })
    };
    let commutator = match params.approximation {
        SchurApproximation::Simple => None,
        SchurApproximation::Commutator => Some(Commutator {
            divergence: freeze(&backend.scale(None, &kpu, Some(&inverse))?, 1.0)?,
            momentum: freeze(&kuu, 1.0)?,
            gradient: freeze(&gradient, -1.0)?,
        }),
    };
    Ok(Box::new(Schur {
        backend: backend.clone(),
        flow: part(&pick_u, &place_u, &kuu, &params.flow, candidates.as_ref())?,
        pressure: part(&pick_p, &place_p, &complement, &params.pressure, None)?,
        minus_kup: freeze(&kup, -1.0)?,
        commutator,
    }))
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Schur<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (u, p) = (&mut self.flow, &mut self.pressure);
        let multiply = |a, x: &B::Vector<T>, y: &mut B::Vector<T>, finish| {
            self.backend.apply::<T>(a, x, y, finish)
        };
        multiply(&p.gather, b, &mut p.b, Finish::Set);
        p.solver.apply(&p.b, &mut p.x)?;
        if let Some(Commutator { divergence, momentum, gradient }) = &self.commutator {
            multiply(gradient, &p.x, &mut u.x, Finish::Set);
            multiply(momentum, &u.x, &mut u.b, Finish::Set);
            multiply(divergence, &u.b, &mut p.b, Finish::Set);
            p.solver.apply(&p.b, &mut p.x)?;
        }
        multiply(&u.gather, b, &mut u.b, Finish::Set);
        multiply(&self.minus_kup, &p.x, &mut u.b, Finish::Add);
        u.solver.apply(&u.b, &mut u.x)?;
        multiply(&u.scatter, &u.x, x, Finish::Set);
        multiply(&p.scatter, &p.x, x, Finish::Add);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.flow.solver.is_replayable() && self.pressure.solver.is_replayable()
    }

    fn describe(&self, description: &mut Description) {
        self.flow.solver.describe(description);
        self.pressure.solver.describe(description);
    }
}
