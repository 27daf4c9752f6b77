//! What a solver gains from being used again: a guess from its earlier solutions, and factors once they are repaid.

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::projection::{DEPTH, Projection};
use super::report::{Report, Status};
use super::solver::Solver;
use crate::auto::Shortcut;
use crate::precond::{Class, Solvable};

/// Nothing is learnt from so many first solves, as most solvers see no more.
const FIRST_SOLVES: usize = 2;
/// A guess costs two products in double precision and some 25 passes over vectors, which is about two applications of a
/// preconditioner. A solve with fewer than these has too little to save.
const FEWEST_APPLICATIONS_TO_GUESS: usize = 6;

pub struct Experience<B: Backend, T: Scalar> {
    pub projection: Projection<B, T>,
    solves: usize,
    /// How often the last one applied its preconditioner.
    applications: usize,
    /// Since the values last changed: the solves, and the counted seconds of their iterations.
    served: (usize, f64),
    /// Those seconds for one solve, of late.
    each: f64,
    /// The solves after which factors took over, if they ever have.
    factorised_after: Option<usize>,
    has_factors: bool,
    /// The iterations by which a smoother alone has taken longer than multigrid would have; infinite once it has failed.
    pub lost_to_shortcut: f64,
}

impl<B: Backend, T: Scalar> Default for Experience<B, T> {
    fn default() -> Self {
        Self {
            projection: Projection::default(),
            solves: 0,
            applications: 0,
            served: (0, 0.0),
            each: 0.0,
            factorised_after: None,
            has_factors: false,
            lost_to_shortcut: 0.0,
        }
    }
}

impl<B: Backend, T: Scalar> Experience<B, T> {
    /// Takes the iterations of a smoother alone and the digits that they gained, unless it has failed.
    pub fn note_shortcut(&mut self, outcome: Option<(usize, f64)>) {
        let lost = outcome.map_or(f64::INFINITY, |(iterations, digits)| {
            iterations as f64 - Shortcut::rival(digits)
        });
        self.lost_to_shortcut = (self.lost_to_shortcut + lost).max(0.0);
    }

    /// Notes new values, and tells whether they come too often for factors that were made to be used long.
    pub fn note_update(&mut self) -> bool {
        let (solves, _) = std::mem::take(&mut self.served);
        let is_early =
            self.has_factors && self.factorised_after.is_some_and(|needed| solves < needed);
        self.has_factors &= !is_early;
        is_early
    }
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Offers a better guess to an automatic, iterative method.
    pub(super) fn improve_guess(
        &mut self,
        b: &B::Vector<T>,
        guess: &mut Option<B::Vector<T>>,
    ) -> Result<()> {
        let (problem, projection) = (&self.problem, &mut self.experience.projection);
        let bytes = ((2 * DEPTH + 2) * problem.rows() * size_of::<T>()) as u64;
        let is_wanted = self.experience.solves >= FIRST_SOLVES
            && (!projection.is_empty()
                || self.experience.applications >= FEWEST_APPLICATIONS_TO_GUESS)
            && !(self.chain.is_named()
                || self.candidate.plan.seeks_null_vector
                || self.candidate.plan.precond.is_exact())
            && !problem
                .backend
                .communicator()
                .on_any_rank(B::IS_HOST && bytes > problem.budget / 4)
            && (!projection.is_empty() || problem.backend.check_room(2 * bytes).is_ok());
        if !is_wanted {
            projection.forget();
            return Ok(());
        }
        projection.improve(problem, b, guess)
    }

    /// Takes in how a solve has gone.
    pub(super) fn learn(&mut self, x: B::Vector<T>, report: &Report) {
        let Self { experience, method: Some(method), problem, chain, .. } = self else { return };
        if report.status != Status::Converged {
            return experience.projection.forget();
        }
        if experience.solves > 0 {
            problem.expect_more_solves();
        }
        experience.projection.keep(problem, x);
        // Those of a method that has been given up will not come again.
        let own = report.attempts.last().map_or(0, |attempt| attempt.iterations);
        experience.applications = own * method.plan.solver.traffic().0;
        experience.solves += 1;
        // The estimate of the error costs about another iteration.
        let seconds =
            (report.iterations + 1) as f64 * method.iteration_seconds(problem, chain.machine);
        experience.each =
            if experience.served.0 == 0 { seconds } else { experience.each.midpoint(seconds) };
        experience.served = (experience.served.0 + 1, experience.served.1 + seconds);
    }

    /// Goes over to factors once the iterations with these values have cost as much as those would, if they
    /// make a solve faster. However many solves follow, that takes at most twice as long as the better choice.
    pub(super) fn factorise_if_repaid(&mut self) -> Result<()> {
        let Self { experience, chain, problem, candidate, .. } = self;
        let (solves, spent) = experience.served;
        let may_pay = solves > FIRST_SOLVES
            && !experience.has_factors
            && candidate.plan.precond.class != Class::Direct;
        if !(may_pay && chain.repays_factors(&*problem, spent, experience.each)) {
            return Ok(());
        }
        (experience.factorised_after, experience.has_factors) = (Some(solves), true);
        // An ordering that has been made for other values has their scaling.
        if self.reuse.is_stale {
            self.start_afresh()?;
        }
        if let Some(direct) = self.chain.take_direct() {
            (self.candidate, self.method) = (direct, None);
        }
        Ok(())
    }
}
