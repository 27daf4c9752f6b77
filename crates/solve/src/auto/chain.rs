//! The order in which methods are tried, with the direct solver where it becomes the cheapest.

use std::collections::VecDeque;

use sparsum_backend::{Error, Result};
use sparsum_direct::{Symbolic, Target};

use super::analysis::Analysis;
use super::cost::{CostModel, HostCopy};
use super::machine::Machine;
use super::recipes::{self, Recipe};
use super::shortcut::Shortcut;

use crate::config::{Family, Parameters, Plan};
use crate::krylov::Limits;
use crate::precond::triangular::BlockMethod;
use crate::precond::{Class, Solvable};

/// A matrix that defeats one method is harder than those on which the next was timed.
const FALLBACK_DOUBT: f64 = 2.5;

/// One method to try.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub plan: Plan,
    pub reason: String,
    /// Whether slow progress should end it, because there is something else to try.
    pub impatient: bool,
    /// For a [`Shortcut`], the condition that it faces.
    pub shortcut: Option<f64>,
}

pub struct FallbackChain {
    iterative: VecDeque<Recipe>,
    /// What may go before the first candidate, and that candidate while it does.
    pub shortcut: Option<Shortcut>,
    postponed: Option<Candidate>,
    /// The direct solver, until it has been tried.
    direct: Option<Plan>,
    /// A method that needs little memory, until another has run out of it.
    lean: Option<Recipe>,
    costs: CostModel,
    pub machine: Machine,
    findings: String,
    /// What there is to say of the parameters.
    pub warnings: Vec<String>,
    pub tolerance: f64,
    absolute: f64,
    seeks_null_vector: bool,
    iteration_limit: Option<usize>,
    named: bool,
    has_alternatives: bool,
    tried: usize,
}

impl FallbackChain {
    pub fn new(
        analysis: &Analysis,
        family: Family,
        parameters: &Parameters,
        machine: Machine,
        budget: u64,
    ) -> Result<Self> {
        let (named, on_host) = (parameters.names_method(), machine.is_host());
        let mut first = match family {
            Family::Direct => recipes::direct(),
            _ if named => super::named::starting_point(analysis, parameters),
            _ => Plan::default(),
        };
        let warnings = parameters.apply(&mut first)?;
        first.check()?;
        if analysis.is_distributed {
            first.check_distributed()?;
        }
        let is_direct = first.precond.class == Class::Direct;
        if named
            && family != Family::Auto
            && first.precond.class != Class::Triangular
            && is_direct != (family == Family::Direct)
        {
            return Err(Error::Parameter(format!(
                "{first} is not of the kind of method asked for"
            )));
        }
        let has_real_part = matches!(first.precond.class, Class::Ams | Class::Ads);
        let asks_for_single = |key: &str| {
            key.ends_with(".precision")
                && !(has_real_part && key == "precond.eprecond.precision")
                && parameters.get(key) == Some("single")
        };
        if analysis.is_complex && parameters.keys().any(asks_for_single) {
            return Err(Error::Parameter(
                "a complex hierarchy is always in double precision".into(),
            ));
        }
        let Plan {
            limits: Limits { tolerance, absolute, iterations: limit },
            seeks_null_vector,
            ..
        } = first;
        // A smaller matrix is factorised whole, which tells its determinant too.
        let is_reducible = analysis.block_order.is_some() && analysis.rows > 20_000;
        let by_blocks = |blocks| {
            let mut recipe = recipes::triangular();
            recipe.plan.precond.blocks = blocks;
            recipe
        };
        let (iterative, direct) = match family {
            Family::Direct if !named && is_reducible => {
                (vec![by_blocks(BlockMethod::Direct)], Some(first))
            }
            Family::Iterative if !named && analysis.block_order.is_some() => {
                let others = recipes::iterative(analysis, on_host).into_iter().skip(1);
                ([by_blocks(BlockMethod::Iterative)].into_iter().chain(others).collect(), None)
            }
            _ if named || is_direct => (vec![Recipe { plan: first, seconds_per_entry: 0.0 }], None),
            Family::Iterative => (recipes::iterative(analysis, on_host), None),
            _ => (recipes::iterative(analysis, on_host), Some(recipes::direct())),
        };
        let can_run =
            |recipe: &Recipe| !analysis.is_distributed || recipe.plan.check_distributed().is_ok();
        let iterative = VecDeque::from_iter(iterative.into_iter().filter(can_run));
        Ok(Self {
            has_alternatives: iterative.len() + usize::from(direct.is_some()) > 1,
            iterative,
            shortcut: Shortcut::new(analysis, on_host)
                .filter(|_| !named && !is_direct && !seeks_null_vector),
            postponed: None,
            direct,
            lean: Some(recipes::lean(analysis)),
            costs: CostModel::new(analysis, machine, budget),
            machine,
            findings: analysis.summary(),
            warnings,
            tolerance,
            absolute,
            seeks_null_vector,
            iteration_limit: parameters.get("solver.maxiter").map(|_| limit),
            named: named || is_direct && !is_reducible,
            tried: 0,
        })
    }

    pub fn is_named(&self) -> bool {
        self.named
    }

    /// Whether a candidate has been given up.
    pub fn has_advanced(&self) -> bool {
        self.tried > 1
    }

    pub fn has_alternatives(&self) -> bool {
        self.has_alternatives
    }

    /// Puts a method that needs little memory next.
    pub fn note_shortage(&mut self) {
        self.lean.take().into_iter().for_each(|lean| self.iterative.push_front(lean));
    }

    /// Whether the next iterative method would use what the current one is slow on.
    pub fn wants_slow_mode(&self) -> bool {
        self.iterative.front().is_some_and(|recipe| recipe.plan.takes_slow_mode)
    }

    /// The user's limit on the iterations of all attempts together.
    pub fn iteration_limit(&self) -> Option<usize> {
        self.iteration_limit
    }

    /// What the next iterative method is expected to take; zero if there is none.
    pub fn next_iterative_seconds(&self) -> f64 {
        self.iterative.front().map_or(0.0, |recipe| self.expected(recipe))
    }

    fn expected(&self, recipe: &Recipe) -> f64 {
        // A card's speed says little of a matrix that has defeated two methods already.
        let is_at_host_speed = recipe.plan.is_sequential() || self.tried >= 2;
        let doubt = if self.tried > 0 { FALLBACK_DOUBT } else { 1.0 };
        doubt * self.costs.attempt(recipe.seconds_per_entry, is_at_host_speed)
    }

    /// What the direct solver would take, for comparison with `rival`; infinite if it is not to be had.
    pub fn direct_seconds<T: Solvable>(&mut self, a: HostCopy<'_, T>, rival: f64) -> f64 {
        if self.direct.is_some() { self.costs.direct(a, rival) } else { f64::INFINITY }
    }

    /// Whether exact factors would cost no more than has been `spent`, and then a solve clearly less than `each`.
    pub fn repays_factors<T: Solvable>(
        &mut self,
        a: HostCopy<'_, T>,
        spent: f64,
        each: f64,
    ) -> bool {
        self.direct.is_some() && !self.named && self.costs.repays_factors(a, spent, each)
    }

    /// The shortcut for so many digits, if it may go before this candidate.
    pub fn shortcut_before(&self, first: &Candidate, digits: f64) -> Option<Candidate> {
        let is_first = self.tried == 1 && first.shortcut.is_none();
        let is_iterative = matches!(first.plan.precond.class, Class::Amg | Class::Relaxation);
        let shortcut = self.shortcut.as_ref().filter(|_| is_first && is_iterative)?;
        let plan = shortcut.plan_for(digits);
        Some(Candidate {
            plan: Plan {
                limits: Limits { iterations: plan.limits.iterations, ..first.plan.limits },
                ..plan
            },
            reason: format!(
                "{}; a smoother alone is the cheapest to this tolerance",
                self.findings
            ),
            impatient: true,
            shortcut: Some(shortcut.condition),
        })
    }

    /// Makes a candidate that has not been tried the next one.
    pub fn postpone(&mut self, first: Candidate) {
        self.postponed = Some(first);
    }

    /// The direct solver out of its turn, unless it has had that.
    pub fn take_direct(&mut self) -> Option<Candidate> {
        let mut plan = self.direct.take()?;
        self.postponed = None;
        (plan.limits.tolerance, plan.limits.absolute, plan.seeks_null_vector) =
            (self.tolerance, self.absolute, self.seeks_null_vector);
        self.tried += 1;
        let reason = format!("{}; so many solves repay a factorisation", self.findings);
        Some(Candidate { plan, reason, impatient: !self.iterative.is_empty(), shortcut: None })
    }

    /// The direct solver's ordering, if estimating its cost has produced one.
    pub fn take_ordering(&mut self, target: Target) -> Option<Symbolic> {
        let made_for = self.costs.target;
        self.costs.ordering.take().filter(|_| target == made_for)
    }

    /// The memory of the direct solver, by an ordering that is kept for it.
    pub fn direct_bytes<T: Solvable>(&mut self, a: HostCopy<'_, T>, plan: &Plan) -> f64 {
        self.costs.direct_bytes(a, plan.precond.is_exact())
    }

    pub fn next<T: Solvable>(&mut self, a: HostCopy<'_, T>) -> Option<Candidate> {
        if let Some(mut first) = self.postponed.take() {
            first.plan.limits.tolerance = self.tolerance;
            return Some(first);
        }
        let direct_wins = self.direct.is_some()
            && self.iterative.front().map(|recipe| self.expected(recipe)).is_none_or(|seconds| {
                // The estimate costs a pass over the graph, so it is made only where it could win.
                self.costs.worth_weighing() < seconds && self.costs.direct(a, seconds) <= seconds
            });
        // The exact factorisation stays in reserve behind a compressed one.
        let compression = direct_wins.then(|| self.costs.take_compression(a)).flatten();
        let mut plan = match compression {
            Some(tolerance) => recipes::compressed(tolerance),
            None if direct_wins => self.direct.take()?,
            None => self.iterative.pop_front()?.plan,
        };
        (plan.limits.tolerance, plan.limits.absolute) = (self.tolerance, self.absolute);
        plan.seeks_null_vector = self.seeks_null_vector;

        let why = match self.tried {
            0 if self.named => "; as asked",
            0 if direct_wins => "; a factorisation is the cheapest",
            0 => "",
            _ => "; earlier attempts failed",
        };
        self.tried += 1;
        let impatient = !self.iterative.is_empty() || self.direct.is_some();
        if !impatient && !direct_wins {
            plan.limits.iterations = self.iteration_limit.unwrap_or(plan.limits.iterations);
        }

        Some(Candidate {
            plan,
            reason: format!("{}{why}", self.findings),
            impatient,
            shortcut: None,
        })
    }
}
