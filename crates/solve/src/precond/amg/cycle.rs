//! V- and W-cycles over a hierarchy, in the hierarchy's own precision.

use std::any::Any;
use std::sync::Arc;

use sparsum_backend::{Backend, Epilogue, Result, Storage};
use sparsum_matrix::Scalar;

use super::coarsest::Coarsest;
use super::transfer::Operators;
use crate::krylov::Map;
use crate::precond::interface::Description;
use crate::precond::relax::{Iterate, Smoother, Sweep};

pub struct Hierarchy<B: Backend, U: Scalar> {
    pub backend: B,
    /// The levels that are smoothed, finest first.
    pub stages: Vec<Stage<B, U>>,
    /// The level below them, if one is solved exactly.
    pub last: Option<Last<B, U>>,
    pub description: Description,
    /// The finest right-hand side.
    pub b: B::Vector<U>,
    /// The hierarchy is that of the matrix times this.
    pub factor: f64,
    /// The unknowns of a node on the finest level.
    pub finest_block: usize,
    pub sweeps: [usize; 2],
    /// The cycles of one application.
    pub cycles: usize,
}

/// The solver of the coarsest level, and its solution.
type Last<B, U> = (Coarsest<B, U>, <B as Storage>::Vector<U>);

pub struct Stage<B: Backend, U: Scalar> {
    pub a: Arc<B::Operator<U>>,
    pub smoother: Box<dyn Smoother<B, U>>,
    pub iterate: Iterate<B::Vector<U>>,
    pub correction: Option<Correction<B, U>>,
}

/// What the coarse correction of a level needs.
pub struct Correction<B: Backend, U: Scalar> {
    pub operators: Operators<B, U>,
    pub coarse_b: B::Vector<U>,
    /// How often the level is gone through for each visit.
    pub passes: usize,
}

struct Cycle<'a, B: Backend, U: Scalar> {
    backend: &'a B,
    last: &'a mut Option<Last<B, U>>,
    sweeps: [usize; 2],
}

impl<B: Backend, U: Scalar> Cycle<'_, B, U> {
    /// Solves approximately on the first of `stages`, or exactly below them all. It `ends_early` without its last sweep.
    fn solve<'s>(
        &'s mut self,
        stages: &'s mut [Stage<B, U>],
        b: &B::Vector<U>,
        cycles: usize,
        ends_early: bool,
    ) -> Result<&'s B::Vector<U>> {
        let Some((stage, coarser)) = stages.split_first_mut() else {
            let (solver, x) = self.last.as_mut().expect("a transfer leads to a level");
            solver.apply(b, x)?;
            return Ok(x);
        };
        let (backend, Stage { a, smoother, iterate, correction }) = (self.backend, stage);
        if self.sweeps[0] == 0 {
            backend.fill(&mut iterate.x, U::ZERO);
        }
        let visits = cycles * correction.as_ref().map_or(1, |correction| correction.passes);
        for visit in 0..visits {
            for sweep in 0..self.sweeps[0] {
                smoother.smooth(
                    a,
                    b,
                    iterate,
                    if visit + sweep == 0 { Sweep::FromZero } else { Sweep::Before },
                );
            }
            if let Some(Correction { operators, coarse_b, .. }) = correction {
                let [restriction, interpolation] = &**operators;
                // b_c = R (b - A x)
                backend.apply::<U>(a, &iterate.x, &mut iterate.spare, Epilogue::Residual(b));
                backend.apply::<U>(restriction, &iterate.spare, coarse_b, Epilogue::Set);
                // x += P A_c⁻¹ b_c
                let coarse_x = self.solve(coarser, coarse_b, 1, false)?;
                backend.apply::<U>(interpolation, coarse_x, &mut iterate.x, Epilogue::Add);
            }
            for _ in usize::from(ends_early && visit + 1 == visits)..self.sweeps[1] {
                smoother.smooth(a, b, iterate, Sweep::After);
            }
        }
        Ok(&iterate.x)
    }
}

impl<B: Backend, T: Scalar, U: Scalar> Map<B, T> for Hierarchy<B, U> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let backend = &self.backend;
        // In its own precision it serves its own matrix, which has the factor too.
        let (b, factor) = match (b as &dyn Any).downcast_ref() {
            Some(b) => (b, 1.0),
            None => {
                backend.convert::<T, U>(1.0, b, &mut self.b);
                (&self.b, self.factor)
            }
        };
        let mut cycle = Cycle { backend, last: &mut self.last, sweeps: self.sweeps };
        if B::IS_HOST
            && factor == 1.0
            && !self.stages.is_empty()
            && let Some(x) = (x as &mut dyn Any).downcast_mut()
        {
            // This spares a copy. A device cannot do it, as its recordings hold addresses.
            cycle.solve(&mut self.stages, b, self.cycles, false)?;
            std::mem::swap(x, &mut self.stages[0].iterate.x);
            return Ok(());
        }
        backend.convert::<U, T>(factor, cycle.solve(&mut self.stages, b, self.cycles, false)?, x);
        Ok(())
    }

    /// The last sweep writes straight into `x` and sums on its way.
    fn apply_and_dot(
        &mut self,
        backend: &B,
        b: &B::Vector<T>,
        x: &mut B::Vector<T>,
        result: &B::Number<T>,
    ) -> Result<()> {
        let ends_in_step =
            self.stages.first().is_some_and(|finest| finest.smoother.as_one_step().is_some());
        if ends_in_step
            && self.sweeps[1] * self.cycles > 0
            && let Some(b) = (b as &dyn Any).downcast_ref()
            && let Some(x) = (x as &mut dyn Any).downcast_mut()
            && let Some(result) = (result as &dyn Any).downcast_ref()
        {
            let mut cycle = Cycle { backend, last: &mut self.last, sweeps: self.sweeps };
            cycle.solve(&mut self.stages, b, self.cycles, true)?;
            let Stage { a, smoother, iterate, .. } = &self.stages[0];
            let (weights, gain) = smoother.as_one_step().expect("asked above");
            let step = Epilogue::Relax { b, weights, keep: 1.0, recall: 0.0, gain };
            backend.relax_and_dot::<U>(a, &iterate.x, x, step, result);
            return Ok(());
        }
        Map::<B, T>::apply(self, b, x).map(|()| backend.dot::<T>(b, x, result))
    }

    fn is_replayable(&self) -> bool {
        self.last.as_ref().is_none_or(|(solver, _)| solver.is_replayable())
    }
}
