//! Turns what a solve has found into its report.

use sparsum_backend::{Backend, Shape};

use super::report::{Attempt, Report, Seconds, read_pivots};
use super::solver::Solver;
use super::verdict::Evidence;
use crate::auto::Candidate;
use crate::precond::{Age, Class, Description, Solvable};

pub struct Outcome {
    pub evidence: Evidence,
    /// The estimate of the relative error in x.
    pub error: f64,
    pub attempts: Vec<Attempt>,
}

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// The report, without the times, on an iterate that this method has made.
    pub(super) fn report(
        &self,
        (candidate, description): (Candidate, Description),
        outcome: Outcome,
    ) -> Report {
        let (Candidate { mut plan, reason, .. }, Outcome { evidence, error, attempts }) =
            (candidate, outcome);
        plan.limits.iterations = self.chain.iteration_limit().unwrap_or(plan.limits.iterations);
        let method = match &description.factorization {
            Some(name) if plan.precond.class == Class::Direct => {
                plan.to_string().replace("direct", &format!("direct({name})"))
            }
            _ => plan.to_string(),
        };
        let reason = match description.age {
            Age::Fresh => reason,
            Age::OldTransfers => reason + "; the interpolations are those of earlier values",
            Age::OldLevels => reason + "; the coarse levels are those of earlier values",
        };
        let mut warnings =
            if attempts.is_empty() { Vec::new() } else { self.analysis.unused_by(&mut plan) };
        warnings.extend(evidence.doubt(error));
        let ((status, advice), (inertia, determinant)) =
            (evidence.verdict(), read_pivots(&description, self.problem.matrix.all_rows()));
        Report {
            warnings,
            error_estimate: error,
            status,
            advice,
            residual: evidence.measure.residual,
            normal_residual: None,
            iterations: attempts.iter().map(|attempt| attempt.iterations).sum(),
            method,
            reason,
            parameters: plan.to_json(),
            levels: description.levels,
            host_work: if B::IS_HOST { Vec::new() } else { description.host_work },
            inertia,
            determinant,
            attempts,
            seconds: Seconds::default(),
        }
    }
}
