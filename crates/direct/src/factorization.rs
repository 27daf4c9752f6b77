//! The direct solver: eliminates by a plan, tests the result, and starts again with stricter
//! pivoting if it is inaccurate.

use sparsum_matrix::{Csr, memory};

use crate::error::check_input;
use crate::frontal::{self, Factors, Form};
use crate::graph::Pattern;
use crate::plan::fingerprint;
use crate::scaling::Scaling;
use crate::{Error, Field, Plan};

/// The least size of a pivot relative to its column: at first, after an inaccurate attempt, and
/// when nothing else fits in memory.
const USUAL_THRESHOLD: f64 = 0.01;
const STRICT_THRESHOLD: f64 = 0.5;
const LAX_THRESHOLD: f64 = 1e-6;
/// The first attempt stops at this many times the planned bytes, or at a size too small to matter.
const OVERRUN: u64 = 5;
const SMALL_OVERRUN: u64 = 64 << 20;
/// The scaled residual of a probe that shows the factors to be sound.
const ACCURATE: f64 = 1e-10;
const PROBE_STEPS: usize = 3;

/// The triangular factors of a scaled and permuted matrix.
pub struct Factorization<T> {
    factors: Factors<T>,
    scaling: Scaling,
    row_order: Vec<u32>,
    column_order: Vec<u32>,
}

impl<T: Field> Factorization<T> {
    /// Factorises `a`, for which `plan` was made, in at most `memory_limit` bytes.
    ///
    /// A singular matrix is no error: its null pivots are replaced, so that a consistent system
    /// gets one of its solutions.
    pub fn new(a: &Csr<T>, plan: Plan, memory_limit: u64) -> Result<Self, Error> {
        T::factorize(a, plan, memory_limit)
    }

    /// `"Cholesky"` if a Hermitian matrix had only positive pivots, `"LDLT"` for other Hermitian
    /// and complex symmetric matrices, or `"LU"`.
    pub fn name(&self) -> &'static str {
        match self.factors.form() {
            Form::Unsymmetric => "LU",
            Form::Hermitian if self.factors.is_positive() => "Cholesky",
            Form::Hermitian | Form::ComplexSymmetric => "LDLT",
        }
    }

    /// Sets `x` to `A⁻¹ b` by one forward and one backward substitution, with no refinement.
    ///
    /// # Panics
    /// If `b` or `x` has another length than the matrix.
    pub fn solve(&self, b: &[T], x: &mut [T]) {
        T::substitute(self, b, x);
    }

    /// The number of pivots that were zero to working precision and were replaced. This is not
    /// the nullity: rounding can lift a null pivot above that level, where it does no harm.
    pub fn perturbed_pivots(&self) -> usize {
        self.factors.perturbed_pivots()
    }

    pub(crate) fn substitute(&self, b: &[T], x: &mut [T]) {
        let n = self.row_order.len();
        assert!(b.len() == n && x.len() == n, "the vectors must have {n} entries");
        let (rows, columns) = (&self.row_order, &self.column_order);
        self.factors.solve(
            |step| b[rows[step] as usize].scaled(self.scaling.rows[rows[step] as usize]),
            |step, value| {
                let j = columns[step] as usize;
                x[j] = value.scaled(self.scaling.columns[j]);
            },
        );
    }

    fn attempt(a: &Csr<T>, plan: &Plan, threshold: f64, limit: u64) -> Result<Self, Error> {
        let (factors, sequence) = frontal::eliminate(a, plan, threshold, limit)?;
        let row_order = sequence.rows.iter().map(|&i| plan.row_order[i as usize]).collect();
        let column_order = sequence.columns.iter().map(|&j| plan.tree.order[j as usize]).collect();
        Ok(Self { factors, scaling: plan.scaling.clone(), row_order, column_order })
    }

    /// The least relative residual, in the scaled system, that refinement reaches on a right-hand
    /// side known to be consistent. Infinite if the factors overflow.
    fn probe(&self, a: &Csr<T>) -> f64 {
        let subtract_product = |x: &[T], residual: &mut [T]| {
            for (i, entry) in residual.iter_mut().enumerate() {
                *entry = a.row(i).fold(*entry, |sum, (j, v)| sum - v * x[j]);
            }
        };
        let norm = |residual: &[T]| {
            let scaled = residual.iter().zip(&self.scaling.rows).map(|(r, &s)| r.scaled(s));
            scaled.map(T::modulus_squared).sum::<f64>().sqrt().max(f64::MIN_POSITIVE)
        };
        let scatter =
            |j: usize| 0.5 + f64::from((j as u32).wrapping_mul(0x9E37_79B9)) / 2f64.powi(32);
        let columns = self.scaling.columns.iter().enumerate();
        let mut x: Vec<T> = columns.map(|(j, scale)| T::from_real(scale * scatter(j))).collect();
        let mut residual = memory::zeroed(a.rows());
        subtract_product(&x, &mut residual);
        let (initial, mut least) = (norm(&residual).max(1.0), f64::INFINITY);
        for _ in 0..PROBE_STEPS {
            self.solve(&residual, &mut x);
            if !x.iter().all(|value| value.is_finite()) {
                break;
            }
            subtract_product(&x, &mut residual);
            least = least.min(norm(&residual) / initial);
            if least <= ACCURATE {
                break;
            }
        }
        least
    }
}

pub(crate) fn factorize<T: Field>(
    a: &Csr<T>,
    plan: Plan,
    limit: u64,
) -> Result<Factorization<T>, Error> {
    check_input(a)?;
    if plan.fingerprint != fingerprint(Pattern::of(a)) {
        return Err(Error::ForeignPlan);
    }
    let planned = plan.cost().bytes;
    if planned > limit {
        return Err(Error::MemoryLimit { needed: planned, limit });
    }
    let judged = |plan: &Plan, threshold, limit| {
        let factorization = Factorization::attempt(a, plan, threshold, limit)?;
        let residual = factorization.probe(a);
        if residual.is_finite() { Ok((factorization, residual)) } else { Err(Error::Overflow) }
    };
    // When delayed pivots outgrow the plan, large entries on the diagonal are the cheaper cure.
    let allowance = limit.min(planned.saturating_mul(OVERRUN).max(SMALL_OVERRUN));
    let first = match judged(&plan, USUAL_THRESHOLD, allowance) {
        Ok((factorization, residual)) if residual <= ACCURATE => return Ok(factorization),
        doubtful => doubtful,
    };
    let outgrown = matches!(first, Err(Error::MemoryLimit { .. }));
    let threshold = if outgrown { USUAL_THRESHOLD } else { STRICT_THRESHOLD };
    // Poor factors still make a preconditioner, so they are kept until better ones exist.
    let held = first.as_ref().map_or(0, |(factorization, _)| factorization.factors.bytes());
    let second =
        Plan::matched(a).and_then(|plan| judged(&plan, threshold, limit.saturating_sub(held)));
    match (first, second) {
        (Ok(first), Ok(second)) => Ok(if first.1 <= second.1 { first.0 } else { second.0 }),
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only.0),
        (Err(_), Err(_)) if outgrown => Ok(judged(&plan, LAX_THRESHOLD, limit)?.0),
        (Err(error), Err(_)) => Err(error),
    }
}
