//! The order in which methods are tried, with the direct solver where it becomes the cheapest.

use std::collections::VecDeque;

use sparsum_matrix::{Csr, Scalar};

use super::Analysis;
use super::recipes::{self, Recipe};
use crate::driver::{Family, Plan};
use crate::precond::Class;
use crate::{Error, Parameters, Result, host_memory};

/// A model of the direct solver's time. It ignores the number of threads, so that the choice, and
/// with it every bit of the result, does too.
const DIRECT_SECONDS_PER_ENTRY: f64 = 3e-7;
const DIRECT_SECONDS_PER_FLOP: f64 = 2e-11;
const DIRECT_SECONDS_PER_BYTE: f64 = 1e-9;
/// How many times faster a device iterates than the host, and what any iterative solve costs.
const DEVICE_SPEEDUP: f64 = 20.0;
const ITERATIVE_START_SECONDS: f64 = 5e-3;

/// One method to try.
#[derive(Debug, Clone)]
pub struct Rung {
    pub plan: Plan,
    pub reason: String,
    /// Whether slow progress should end it, because there is something else to try.
    pub impatient: bool,
}

pub struct Ladder {
    iterative: VecDeque<Recipe>,
    /// The direct solver, until it has been tried.
    direct: Option<Plan>,
    /// Its estimated seconds, once they matter; infinite if it will not fit in memory.
    direct_seconds: Option<f64>,
    findings: String,
    tolerance: f64,
    iteration_limit: Option<usize>,
    named: bool,
    has_alternatives: bool,
    on_host: bool,
    climbed: usize,
}

impl Ladder {
    pub fn new(
        analysis: &Analysis,
        family: Family,
        parameters: &Parameters,
        on_host: bool,
    ) -> Result<Self> {
        let named = parameters.keys().any(|key| !matches!(key, "solver.tol" | "solver.maxiter"));
        let mut first = match family {
            Family::Direct => recipes::direct(),
            _ if named => recipes::starting_point(analysis, parameters),
            _ => Plan::default(),
        };
        parameters.apply(&mut first)?;
        first.check()?;
        let is_direct = first.precond.class == Class::Direct;
        if named && family != Family::Auto && is_direct != (family == Family::Direct) {
            return Err(Error::Parameter(format!(
                "{first} is not of the kind of method asked for"
            )));
        }
        if analysis.candidates > 0 && (named || is_direct) && first.aggregation().is_none() {
            return Err(Error::Parameter(format!(
                "{first} cannot use near-null-space vectors; only smoothed_aggregation does"
            )));
        }
        let (tolerance, limit) = (first.tolerance, first.max_iterations);
        let (iterative, direct) = match family {
            _ if named || is_direct => {
                (vec![Recipe { plan: first, seconds_per_entry: 0.0, on_host: false }], None)
            }
            Family::Iterative => (recipes::iterative(analysis), None),
            _ => (recipes::iterative(analysis), Some(recipes::direct())),
        };
        Ok(Self {
            has_alternatives: iterative.len() + usize::from(direct.is_some()) > 1,
            iterative: iterative.into(),
            direct,
            direct_seconds: None,
            findings: analysis.summary(),
            tolerance,
            iteration_limit: parameters.get("solver.maxiter").map(|_| limit),
            named: named || is_direct,
            on_host,
            climbed: 0,
        })
    }

    pub fn is_named(&self) -> bool {
        self.named
    }

    pub fn has_alternatives(&self) -> bool {
        self.has_alternatives
    }

    /// The user's limit on the iterations of all attempts together.
    pub fn iteration_limit(&self) -> Option<usize> {
        self.iteration_limit
    }

    pub fn next<T: Scalar>(&mut self, a: &Csr<T>) -> Option<Rung> {
        let entries = a.entries() as f64;
        let iterative_seconds = self.iterative.front().map_or(f64::INFINITY, |recipe| {
            let speedup = if self.on_host || recipe.on_host { 1.0 } else { DEVICE_SPEEDUP };
            ITERATIVE_START_SECONDS + entries * recipe.seconds_per_entry / speedup
        });
        // The estimate costs a pass over the graph, so it is made only where it could win.
        let direct_wins = self.direct.is_some()
            && entries * DIRECT_SECONDS_PER_ENTRY < iterative_seconds
            && *self.direct_seconds.get_or_insert_with(|| direct_seconds(a)) <= iterative_seconds;
        let mut plan =
            if direct_wins { self.direct.take()? } else { self.iterative.pop_front()?.plan };
        plan.tolerance = self.tolerance;
        let why = match self.climbed {
            0 if self.named => "; as asked",
            0 if direct_wins => "; a factorisation is the cheapest",
            0 => "",
            _ => "; earlier attempts failed",
        };
        self.climbed += 1;
        let impatient = !self.iterative.is_empty() || self.direct.is_some();
        if !impatient && !direct_wins {
            plan.max_iterations = self.iteration_limit.unwrap_or(plan.max_iterations);
        }
        Some(Rung { plan, reason: format!("{}{why}", self.findings), impatient })
    }
}

fn direct_seconds<T: Scalar>(a: &Csr<T>) -> f64 {
    let cost = sparsum_direct::rough_cost(a);
    if host_memory::check_room(cost.bytes).is_err() {
        return f64::INFINITY;
    }
    a.entries() as f64 * DIRECT_SECONDS_PER_ENTRY
        + cost.flops * DIRECT_SECONDS_PER_FLOP
        + cost.bytes as f64 * DIRECT_SECONDS_PER_BYTE
}
