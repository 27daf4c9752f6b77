//! The direct solver: eliminates by a plan, tests the result, and starts again with stricter
//! pivoting if it is inaccurate.

use std::ops::Range;

use sparsum_graph::pieces;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Lanes, Scalar, memory};

use crate::element::{Double, Element};
use crate::frontal::{self, Factors, Kernels, Tests};
use crate::kernels::prefetch;
use crate::probe::{ACCURATE, Probe};
use crate::{Error, Symbolic, Tally, Target};

/// The least size of a pivot relative to its column: at first, after an inaccurate attempt, and
/// when nothing else fits in memory.
const USUAL_THRESHOLD: f64 = 0.01;
const STRICT_THRESHOLD: f64 = 0.5;
const LAX_THRESHOLD: f64 = 1e-6;
/// Single precision has fewer digits to lose to growth.
const SINGLE_THRESHOLD: f64 = 0.1;
/// Each pivot that it loses costs a step of refinement, unless it stands for a null vector. Those of edge
/// elements with a small mass show in the first fronts, so giving up early costs next to nothing.
const MOST_TINY: usize = 64;
/// The first attempt stops at this many times the planned bytes, or at a size too small to matter.
const OVERRUN: u64 = 5;
const SMALL_OVERRUN: u64 = 64 << 20;
const ROWS_AHEAD: usize = 16;

/// How exact the factors must be.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Accuracy {
    /// To double precision.
    Double,
    /// Enough for a caller that refines by a Krylov method. Costly factors, and those that would not fit
    /// otherwise, are then in single precision, if a test shows that a few steps make up for it.
    Refinable,
    /// In single precision whatever their cost, if they pass that test.
    Single,
    /// Enough for a caller that iterates: in single precision, with the large fronts in block low-rank
    /// form. Each block of the scaled matrix may be wrong by about this much. Nothing tests whether that
    /// leaves enough of the matrix.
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
    plan: Symbolic,
    /// The row and the column of each step.
    orders: [Vec<u32>; 2],
    /// The task and the step of each row and of each column.
    steps: [Vec<[u32; 2]>; 2],
}

impl<T: Double> Factorization<T> {
    /// How the factors fall short of double precision, if they do: `"single"` or `"compressed"`.
    pub fn shortcut(&self) -> Option<&'static str> {
        match self.factors {
            Stored::Double(_) => None,
            Stored::Single(_) => Some("single"),
            Stored::Compressed(_) => Some("compressed"),
        }
    }

    /// The [name of the form](crate::Form::name), and then that.
    pub fn name(&self) -> String {
        self.plan.fronts.form.name(self.tally(), self.shortcut())
    }

    /// What the pivots tell of the matrix.
    pub fn tally(&self) -> Tally {
        self.plan.unscaled(with_factors!(&self.factors, factors => factors.tally()))
    }

    /// The plan that was followed: the given one, unless its pivots called for a matching.
    pub fn plan(&self) -> &Symbolic {
        &self.plan
    }

    pub(crate) fn substitute(&self, b: &[T], x: &mut [T], is_transposed: bool) {
        let ([from, to], order, steps) = self.axes([b.len(), x.len()], is_transposed);
        let load = |step: usize| b[order[step] as usize].scaled(from[order[step] as usize]);
        with_factors!(&self.factors, factors => {
            let solution = factors.solve(&Kernels::<_, T>::ONE, is_transposed, load);
            fill(x, |j| solution.at(steps[j]).scaled(to[j]));
        });
    }

    pub(crate) fn substitute_block(&self, b: &[Lanes<T>], x: &mut [Lanes<T>], is_transposed: bool) {
        assert!(!matches!(self.factors, Stored::Compressed(_)), "strips take one vector at a time");
        let ([from, to], order, steps) = self.axes([b.len(), x.len()], is_transposed);
        with_factors!(&self.factors, factors => {
            let row = |step: usize| {
                // The rows lie all over the block, and each fills whole lines of the cache.
                order.get(step + ROWS_AHEAD).into_iter().for_each(|&i| prefetch(&b[i as usize].0, 0));
                b[order[step] as usize].map(|value| value.scaled(from[order[step] as usize]).cast())
            };
            let solution = factors.solve(&Kernels::BLOCK, is_transposed, row);
            fill(x, |j| {
                steps.get(j + ROWS_AHEAD).into_iter().for_each(|&step| solution.prefetch(step));
                solution.at(steps[j]).map(|value| value.cast::<T>().scaled(to[j]))
            });
        });
    }

    /// The scales of the equations and of the unknowns, the equation of each step, and the step of each unknown.
    fn axes(&self, lengths: [usize; 2], is_transposed: bool) -> ([&[f64]; 2], &[u32], &[[u32; 2]]) {
        let (n, scales) =
            (self.orders[0].len(), [&self.plan.scaling.rows, &self.plan.scaling.columns]);
        assert!(lengths == [n; 2], "the vectors must have {n} entries");
        let [from, to] = [is_transposed, !is_transposed].map(usize::from);
        ([scales[from], scales[to]], &self.orders[from], &self.steps[to])
    }

    pub(crate) fn bytes(&self) -> u64 {
        with_factors!(&self.factors, factors => factors.bytes())
    }

    fn attempt<S: Element>(
        a: &Csr<T>,
        plan: &Symbolic,
        tests: Tests,
        limit: u64,
        store: fn(Factors<S>) -> Stored<T>,
    ) -> Result<Self, Error> {
        let (factors, sequence) = frontal::eliminate(a, plan, tests, limit)?;
        let owners = factors.owners();
        let of_axis = |planned: &[u32], given: &[u32]| {
            let (order, mut steps) =
                (planned.iter().map(|&i| given[i as usize]).into_vec(), memory::zeroed(a.rows()));
            order
                .iter()
                .zip(&owners)
                .zip(0..)
                .for_each(|((&i, &task), step)| steps[i as usize] = [task, step]);
            (order, steps)
        };
        let (rows, columns) = rayon::join(
            || of_axis(&sequence.rows, &plan.fronts.row_order),
            || of_axis(&sequence.columns, &plan.fronts.column_order),
        );
        Ok(Self {
            factors: store(factors),
            plan: plan.clone(),
            orders: [rows.0, columns.0],
            steps: [rows.1, columns.1],
        })
    }

    fn probe<R>(&self, a: &Csr<T>, test: fn(&Probe<T>) -> R) -> R {
        let multiply = |x: &[T], y: &mut [T]| {
            fill(y, |i| a.row(i).fold(T::ZERO, |sum, (j, v)| sum + v * x[j]))
        };
        test(&Probe {
            multiply: &multiply,
            scaling: &self.plan.scaling,
            solve: &|b, x| self.substitute(b, x, false),
        })
    }
}

fn fill<R: Send>(x: &mut [R], value: impl Fn(usize) -> R + Sync) {
    let rows = pieces(x.len(), size_of_val(x));
    let parts = memory::cut(x, rows.clone().map(|rows| rows.len()));
    parallel::for_each(rows.zip(parts), Grain::Small, |(rows, x): (Range<usize>, &mut [R])| {
        x.iter_mut().zip(rows).for_each(|(x, row)| *x = value(row));
    });
}

pub(crate) fn factorize<T: Double>(
    a: &Csr<T>,
    plan: &Symbolic,
    limit: u64,
    accuracy: Accuracy,
) -> Result<Factorization<T>, Error> {
    plan.check(a)?;
    if let Accuracy::Compressed(tolerance) = accuracy {
        let tests = Tests { tolerance: Some(tolerance), ..Tests::exact(SINGLE_THRESHOLD) };
        // As below, pivots that are delayed without end call for a matching instead.
        let allowance = limit.min(plan.cost().bytes.max(SMALL_OVERRUN));
        return match Factorization::attempt(a, plan, tests, allowance, Stored::Compressed) {
            Err(Error::MemoryLimit { .. }) if allowance < limit => Err(Error::Incompressible),
            result => result,
        };
    }
    let planned = plan.cost().bytes;
    let fits = planned <= limit;
    if accuracy == Accuracy::Single
        || accuracy == Accuracy::Refinable && (!fits || plan.cost().suits_single_precision())
    {
        // Delayed pivots may take what the precision saves, and no more.
        let allowance = limit.min(planned);
        let tests = Tests {
            most_tiny: if fits { MOST_TINY } else { usize::MAX },
            ..Tests::exact(SINGLE_THRESHOLD)
        };
        match Factorization::attempt(a, plan, tests, allowance, Stored::Single) {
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
            Factorization::attempt(a, plan, Tests::exact(threshold), limit, Stored::Double)?;
        let is_stable = plan.fronts.form.is_stable(factorization.tally());
        let residual =
            if is_stable { 0.0 } else { factorization.probe(a, |probe| probe.residual()) };
        if residual.is_finite() { Ok((factorization, residual)) } else { Err(Error::Overflow) }
    };
    // When delayed pivots outgrow the plan, large entries on the diagonal are the cheaper cure.
    let allowance = limit.min(planned.saturating_mul(OVERRUN).max(SMALL_OVERRUN));
    let first = match judged(plan, USUAL_THRESHOLD, allowance) {
        Ok((factorization, residual)) if residual <= ACCURATE => return Ok(factorization),
        doubtful => doubtful,
    };
    let outgrown = matches!(first, Err(Error::MemoryLimit { .. }));
    let threshold = if outgrown { USUAL_THRESHOLD } else { STRICT_THRESHOLD };
    // Poor factors still make a preconditioner, so they are kept until better ones exist.
    let held = first.as_ref().map_or(0, |(factorization, _)| factorization.bytes());
    let second = Symbolic::matched(a, Target::Host)
        .and_then(|plan| judged(&plan, threshold, limit.saturating_sub(held)));
    match (first, second) {
        (Ok(first), Ok(second)) => Ok(if first.1 <= second.1 { first.0 } else { second.0 }),
        (Ok(only), Err(_)) | (Err(_), Ok(only)) => Ok(only.0),
        (Err(_), Err(_)) if outgrown => Ok(judged(plan, LAX_THRESHOLD, limit)?.0),
        (Err(error), Err(_)) => Err(error),
    }
}
