//! The direct solver: eliminates by a plan, tests the result, and starts again with stricter
//! pivoting if it is inaccurate.

use sparsum_graph::{Pattern, check_input};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Csr, memory};

use crate::analysis::fingerprint;
use crate::element::{Double, Element};
use crate::frontal::form::Form;
use crate::frontal::{self, Factors};
use crate::probe::{ACCURATE, Probe};
use crate::scaling::Scaling;
use crate::{Error, Symbolic};

/// The least size of a pivot relative to its column: at first, after an inaccurate attempt, and
/// when nothing else fits in memory.
const USUAL_THRESHOLD: f64 = 0.01;
const STRICT_THRESHOLD: f64 = 0.5;
const LAX_THRESHOLD: f64 = 1e-6;
/// Single precision has fewer digits to lose to growth.
const SINGLE_THRESHOLD: f64 = 0.1;
/// The first attempt stops at this many times the planned bytes, or at a size too small to matter.
const OVERRUN: u64 = 5;
const SMALL_OVERRUN: u64 = 64 << 20;

/// What each constructor of [`Factorization`] asks for.
#[derive(Clone, Copy, PartialEq)]
pub enum Accuracy {
    Double,
    Refinable,
    Compressed(f64),
}

enum Stored<T: Double> {
    Double(Factors<T>),
    Single(Factors<T::Single>),
    Compressed(Factors<T::Single>),
}

/// Evaluates `$body` with factors of either precision.
macro_rules! with_factors {
    ($stored:expr, $factors:ident => $body:expr) => {
        match $stored {
            Stored::Double($factors) => $body,
            Stored::Single($factors) | Stored::Compressed($factors) => $body,
        }
    };
}

/// The triangular factors of a scaled and permuted matrix.
pub struct Factorization<T: Double> {
    factors: Stored<T>,
    scaling: Scaling,
    row_order: Vec<u32>,
    column_order: Vec<u32>,
}

impl<T: Double> Factorization<T> {
    /// `"Cholesky"` if a Hermitian matrix had only positive pivots, `"LDLT"` for other Hermitian
    /// and complex symmetric matrices, or `"LU"`; with `", single"` or `", compressed"` after it.
    pub fn name(&self) -> &'static str {
        let names = with_factors!(&self.factors, factors => match factors.form() {
            Form::Unsymmetric => ["LU", "LU, single", "LU, compressed"],
            Form::Hermitian if factors.is_positive() => ["Cholesky", "Cholesky, single", "Cholesky, compressed"],
            Form::Hermitian | Form::ComplexSymmetric => ["LDLT", "LDLT, single", "LDLT, compressed"],
        });
        match self.factors {
            Stored::Double(_) => names[0],
            Stored::Single(_) => names[1],
            Stored::Compressed(_) => names[2],
        }
    }

    /// The number of pivots that were zero to working precision and were replaced. This is not
    /// the nullity: rounding can lift a null pivot above that level, where it does no harm.
    pub fn perturbed_pivots(&self) -> usize {
        with_factors!(&self.factors, factors => factors.perturbed_pivots())
    }

    pub(crate) fn substitute(&self, b: &[T], x: &mut [T]) {
        let n = self.row_order.len();
        assert!(b.len() == n && x.len() == n, "the vectors must have {n} entries");
        let (rows, columns) = (&self.row_order, &self.column_order);
        let load =
            |step: usize| b[rows[step] as usize].scaled(self.scaling.rows[rows[step] as usize]);
        let store = |step: usize, value: T| {
            let j = columns[step] as usize;
            x[j] = value.scaled(self.scaling.columns[j]);
        };
        with_factors!(&self.factors, factors => factors.solve(load, store));
    }

    pub(crate) fn bytes(&self) -> u64 {
        with_factors!(&self.factors, factors => factors.bytes())
    }

    fn attempt<S: Element>(
        a: &Csr<T>,
        plan: &Symbolic,
        tests: (f64, Option<f64>),
        limit: u64,
        store: fn(Factors<S>) -> Stored<T>,
    ) -> Result<Self, Error> {
        let (factors, sequence) = frontal::eliminate(a, plan, tests, limit)?;
        let row_order = sequence.rows.iter().map(|&i| plan.row_order[i as usize]).into_vec();
        let column_order = sequence.columns.iter().map(|&j| plan.tree.order[j as usize]).into_vec();
        Ok(Self {
            factors: store(factors),
            scaling: Scaling {
                rows: memory::copied(&plan.scaling.rows),
                columns: memory::copied(&plan.scaling.columns),
            },
            row_order,
            column_order,
        })
    }

    fn probe<R>(&self, a: &Csr<T>, test: fn(&Probe<T>) -> R) -> R {
        test(&Probe { a, scaling: &self.scaling, solve: &|b, x| self.substitute(b, x) })
    }
}

pub(crate) fn factorize<T: Double>(
    a: &Csr<T>,
    plan: Symbolic,
    limit: u64,
    accuracy: Accuracy,
) -> Result<Factorization<T>, Error> {
    check_input(a)?;
    if plan.fingerprint != fingerprint(Pattern::of(a)) {
        return Err(Error::OtherPattern);
    }
    if let Accuracy::Compressed(tolerance) = accuracy {
        let tests = (SINGLE_THRESHOLD, Some(tolerance));
        // As below, pivots that are delayed without end call for a matching instead.
        let allowance = limit.min(plan.cost().bytes.max(SMALL_OVERRUN));
        return match Factorization::attempt(a, &plan, tests, allowance, Stored::Compressed) {
            Err(Error::MemoryLimit { .. }) if allowance < limit => Err(Error::Incompressible),
            result => result,
        };
    }
    let planned = plan.cost().bytes;
    let fits = planned <= limit;
    if accuracy == Accuracy::Refinable && (!fits || plan.cost().suits_single_precision()) {
        // Delayed pivots may take what the precision saves, and no more.
        let allowance = limit.min(planned);
        match Factorization::attempt(a, &plan, (SINGLE_THRESHOLD, None), allowance, Stored::Single)
        {
            Ok(single) if single.probe(a, |probe| probe.converges()) => return Ok(single),
            Err(error) if !fits => return Err(error),
            _ => {}
        }
    }
    if !fits {
        return Err(Error::MemoryLimit { needed: planned, limit });
    }
    let judged = |plan: &Symbolic, threshold, limit| {
        let factorization =
            Factorization::attempt(a, plan, (threshold, None), limit, Stored::Double)?;
        let residual = factorization.probe(a, |probe| probe.residual());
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
    let held = first.as_ref().map_or(0, |(factorization, _)| factorization.bytes());
    let second =
        Symbolic::matched(a).and_then(|plan| judged(&plan, threshold, limit.saturating_sub(held)));
    match (first, second) {
        (Ok(first), Ok(second)) => Ok(if first.1 <= second.1 { first.0 } else { second.0 }),
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only.0),
        (Err(_), Err(_)) if outgrown => Ok(judged(&plan, LAX_THRESHOLD, limit)?.0),
        (Err(error), Err(_)) => Err(error),
    }
}
