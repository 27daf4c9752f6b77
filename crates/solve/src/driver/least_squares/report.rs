//! The report of a least-squares solve.

use serde_json::json;
use sparsum_backend::Backend;

use super::method::{Inverse, Method};
use super::refine::Fit;
use super::{Counter, LeastSquares};
use crate::driver::report::{Attempt, Report, Status};
use crate::driver::verdict::ERROR_SLACK;
use crate::precond::{Description, Solvable};

impl<B: Backend, T: Solvable> LeastSquares<B, T> {
    pub(super) fn describe(&self) -> Description {
        match self.method.as_ref().map(|own| &own.0.inverse) {
            Some(Inverse::Chosen(solver)) => solver
                .method
                .as_ref()
                .map(crate::driver::method::Method::describe)
                .unwrap_or_default(),
            Some(Inverse::Qr(_)) => Description {
                host_work: vec!["factorisation and its substitutions".into()],
                ..Description::default()
            },
            _ => Description::default(),
        }
    }

    pub(super) fn report(
        &mut self,
        fit: &Fit<B::Vector<T>>,
        (counter, is_in_range): (&Counter, bool),
        (method, description): (String, Description),
        attempts: Vec<Attempt>,
    ) -> Report {
        let (tolerance, passes) = (self.tolerance, fit.normal_residual <= self.tolerance);
        let (status, cause) = match () {
            _ if !is_in_range => (Status::PrecisionLimit, "the solution lies outside the range of a double. Rescale the system".into()),
            _ if passes => (Status::Converged, String::new()),
            _ if counter.is_cancelled => (Status::Cancelled, "the solve was cancelled".into()),
            _ if counter.is_over() => (Status::OutOfIterations, "out of iterations. Allow more".into()),
            _ if fit.normal_residual <= fit.floor => (Status::PrecisionLimit, format!("the limit of double precision: rounding alone may leave {:.0e} for this solution", fit.floor)),
            _ => (Status::Stagnation, "stagnation: no method brought it down. Try the direct method, or give the columns even units".into()),
        };
        let missed = format!(
            "the residual of the normal equations, {:.1e}, misses the tolerance {tolerance:.1e}; ",
            fit.normal_residual
        );
        let doubt = format!(
            "the tolerance is met, but the solution may be wrong by {:.0e} of its size: the matrix has singular values that are nearly zero",
            fit.error
        );
        let shape = if self.system.is_adjoint {
            "fewer rows than columns"
        } else {
            "at least as many rows as columns"
        };
        Report {
            status,
            advice: if passes { cause } else { missed + &cause },
            warnings: Vec::from_iter(
                (passes && fit.error > ERROR_SLACK * tolerance).then_some(doubt),
            ),
            residual: fit.residual,
            normal_residual: Some(fit.normal_residual),
            error_estimate: fit.error,
            iterations: counter.count,
            method,
            reason: format!(
                "least squares, {shape}{}",
                if attempts.len() > 1 { "; earlier attempts failed" } else { "" }
            ),
            parameters: match self.iteration_limit {
                Some(limit) => json!({"solver": {"tol": tolerance, "maxiter": limit}}),
                None => json!({"solver": {"tol": tolerance}}),
            },
            levels: description.levels,
            host_work: if B::IS_HOST { Vec::new() } else { description.host_work },
            inertia: None,
            determinant: None,
            attempts,
            seconds: std::mem::take(&mut self.clock.seconds),
        }
    }
}

pub fn name_of<B: Backend, T: Solvable>(method: &Method<B, T>, is_adjoint: bool) -> String {
    let (krylov, normal) = if is_adjoint { ("craig", "A A'") } else { ("cgls", "A'A") };
    match &method.inverse {
        Inverse::Identity => "cgls".into(),
        Inverse::Diagonal => format!("{krylov} + diagonal of {normal}"),
        Inverse::Chosen(solver) => {
            format!("{krylov} + {} of {normal}", solver.candidate.plan.precond)
        }
        Inverse::Qr(_) => format!("{krylov} + qr"),
    }
}
