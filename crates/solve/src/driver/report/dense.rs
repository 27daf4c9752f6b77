//! The report on a dense solve, by the same verdict as a sparse one.

use serde_json::json;
use sparsum_direct::dense::{self, Ending, Goal, Precision, Solution};

use super::{Attempt, Report, Seconds, Status};

use crate::driver::verdict::Evidence;
use crate::krylov::Stop;

impl Report {
    /// Judges a solution by dense LU, for which `asked` was the first precision. The times are
    /// left for the caller to fill in.
    #[doc(hidden)]
    pub fn of_dense<T>(solution: &Solution<T>, goal: Goal, asked: Precision) -> Self {
        let Solution { attempts, floor, suspect, .. } = solution;
        let last = attempts.last().expect("every column is attempted");
        let evidence = Evidence {
            measure: last.measure,
            tolerance: goal.tolerance,
            floor: *floor,
            out_of_iterations: last.ending == Ending::OutOfIterations,
            singular: suspect.map(|pivot| format!("{pivot}, so that column depends on the others")),
            is_dense: true,
            direct_was_tried: true,

            ..Evidence::default()
        };
        let (status, advice) = evidence.verdict();
        let unnamed = suspect.filter(|_| status != Status::Singular);
        let warning = unnamed.map(|pivot| {
            format!("{pivot}: the matrix may be singular, and this solution one of many")
        });
        let reason = match last.precision == asked {
            true => "an array",
            false => "an array that mixed precision did not solve",
        };
        Self {
            status,
            advice,
            warnings: warning.or(evidence.doubt(solution.error_estimate)).into_iter().collect(),
            error_estimate: solution.error_estimate,
            residual: last.measure.residual,
            iterations: attempts.iter().map(|attempt| attempt.iterations).sum(),
            method: last.precision.method().into(),
            reason: reason.into(),
            parameters: json!({
                "solver": {"tol": goal.tolerance, "maxiter": goal.max_iterations},
                "dense": {"precision": asked.name()},
            }),
            levels: Vec::new(),
            host_work: Vec::new(),
            attempts: attempts.iter().map(describe).collect(),
            seconds: Seconds::default(),
        }
    }
}

fn describe(attempt: &dense::Attempt) -> Attempt {
    let stop = match attempt.ending {
        Ending::Converged => Stop::Converged,
        Ending::OutOfIterations => Stop::OutOfIterations,
        Ending::Stalled => Stop::Stalled,
    };
    Attempt {
        method: attempt.precision.method().into(),
        iterations: attempt.iterations,
        residual: attempt.measure.residual,
        outcome: stop.name().into(),
    }
}
