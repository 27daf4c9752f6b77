//! Damped Jacobi with a full step on the fine points before the coarse correction, as in
//! reduction-based multigrid (MacLachlan, Manteuffel and McCormick, 2006).
//!
//! Once the fine points' equations hold, the error is one that interpolation from upstream can
//! represent. Smoothing all points alike would mostly move it along the flow.

use sparsum_backend::{Backend, Diagonal, Result, Shape};
use sparsum_matrix::Scalar;

use super::polynomial::{Polynomial, Step, Weights};
use super::smoother::{Iterate, Smoother, Sweep, Target};
use crate::precond::Work;

struct SplitJacobi<B: Backend, U: Scalar> {
    everywhere: Polynomial<B, U>,
    /// Absent on a level without coarse points.
    fine_points: Option<Polynomial<B, U>>,
    is_transposed: bool,
}

pub fn build<B: Backend, T: Scalar, U: Scalar>(
    target: &Target<'_, B, T, U>,
    damping: f64,
    is_transposed: bool,
) -> Result<Box<dyn Smoother<B, U>>> {
    let backend = target.backend;
    // Twice the inverse absolute row sum is the inverse diagonal of a balanced row, and safe in others.
    let weights = target.diagonal(Diagonal::InverseAbsoluteSum)?;
    let step = |weights, gain: f64| Polynomial {
        backend: backend.clone(),
        weights: Weights::Diagonal(weights),
        steps: Step::single(2.0 * gain),
    };
    let fine_points = target.coarse_points.map(|labels| -> Result<_> {
        let mut fine = backend.zeros(target.a.rows())?;
        backend.multiply_pointwise::<U>(
            -1.0,
            &backend.indicator::<U>(labels)?,
            &weights,
            &mut fine,
        );
        backend.add_scaled(U::ONE, &weights, &mut fine);
        Ok(step(fine, 1.0))
    });
    Ok(Box::new(SplitJacobi {
        fine_points: fine_points.transpose()?,
        everywhere: step(weights, damping),
        is_transposed,
    }))
}

impl<B: Backend, U: Scalar> Smoother<B, U> for SplitJacobi<B, U> {
    fn smooth(
        &mut self,
        a: &B::Operator<U>,
        b: &B::Vector<U>,
        iterate: &mut Iterate<B::Vector<U>>,
        sweep: Sweep,
    ) {
        let is_after = sweep == Sweep::After;
        let mut fine_points = self.fine_points.as_mut().filter(|_| is_after == self.is_transposed);
        if let Some(fine_points) = fine_points.take_if(|_| is_after) {
            fine_points.smooth(a, b, iterate, sweep);
        }
        self.everywhere.smooth(a, b, iterate, sweep);
        if let Some(fine_points) = fine_points {
            fine_points.smooth(a, b, iterate, Sweep::Before);
        }
    }

    fn work(&self, product: Work) -> Work {
        self.everywhere.work(product) + product * usize::from(self.fine_points.is_some())
    }
}
