//! The way from one level to the next, which can outlast the values of their matrices.

use std::sync::Arc;

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::coarsener::Step;

/// The restriction and the interpolation, in the solve format.
pub type Operators<B, U> = Arc<[<B as sparsum_backend::Storage>::Operator<U>; 2]>;

pub struct Transfer<B: Backend, T: Scalar, U: Scalar> {
    pub step: Step<B, T>,
    /// The unknowns of a node on the next level.
    pub block: usize,
    products: Option<B::Products>,
    /// The coarse matrix, if it was sparsified.
    sparsified: Option<B::Matrix<T>>,
    converted: Option<Operators<B, U>>,
    /// The last coarse matrix, if it is kept for a transposed solve.
    pub coarse: Option<B::Matrix<T>>,
    /// Whether that is the one to use, as it was made for these values.
    pub is_transposed: bool,
}

impl<B: Backend, T: Scalar, U: Scalar> Transfer<B, T, U> {
    pub fn new(step: Step<B, T>, block: usize) -> Self {
        Self {
            step,
            block,
            products: None,
            sparsified: None,
            converted: None,
            coarse: None,
            is_transposed: false,
        }
    }

    /// The same way between the transposes of the two levels' matrices.
    pub fn transposed(&self, backend: &B) -> Result<Self> {
        let Step { p, r, coarse_points, .. } = &self.step;
        let (p, r) = (backend.transpose(r, false)?, backend.transpose(p, false)?);
        let step = Step { p, r, coarse_points: coarse_points.clone(), ..self.step };
        let coarse =
            self.coarse.as_ref().map(|coarse| backend.transpose(coarse, false)).transpose()?;
        Ok(Self { coarse, is_transposed: true, ..Self::new(step, self.block) })
    }

    /// The Galerkin matrix of the next level, sparsified by `share`.
    pub fn coarse_matrix(
        &mut self,
        backend: &B,
        a: &B::Matrix<T>,
        share: f64,
        repeats: bool,
    ) -> Result<B::Matrix<T>> {
        if let Some(coarse) = self.coarse.take().filter(|_| self.is_transposed) {
            return Ok(coarse);
        }
        let Step { p, r, is_subset, .. } = &self.step;
        match (repeats, share > 0.0) {
            (true, _) if *is_subset => backend.repeated_submatrix(&mut self.products, r, a, p),
            _ if *is_subset => backend.submatrix(r, a, p),
            (false, false) => backend.galerkin(r, a, p),
            (true, false) => backend.repeated_galerkin(&mut self.products, r, a, p),
            (false, true) => backend.sparsified_galerkin(r, a, p, share),
            // The next level can only be repeated if this one keeps its pattern.
            (true, true) => {
                let whole = backend.repeated_galerkin(&mut self.products, r, a, p)?;
                let sparsified = match &self.sparsified {
                    Some(earlier) => backend.sparsify_again(&whole, share, earlier)?,
                    None => backend.sparsify(&whole, share)?,
                };
                Ok(self.sparsified.insert(sparsified).clone())
            }
        }
    }

    /// Converts it to the solve format, and leaves it in `kept` if that is given.
    pub fn convert(self, backend: &B, kept: Option<&mut Vec<Self>>) -> Result<Operators<B, U>> {
        let (r, p, gain) = (self.step.r.clone(), self.step.p.clone(), self.step.gain);
        // Unless it is kept, the restriction is freed before the interpolation is converted.
        let (known, kept) = (self.converted.clone(), kept.zip(Some(self)));
        let convert =
            |matrix: B::Matrix<T>, factor| backend.to_solve_format::<T, U>(&matrix, factor);
        let operators = match known {
            Some(operators) => operators,
            None => Arc::new([convert(r, 1.0)?, convert(p, gain)?]),
        };
        if let Some((all, own)) = kept {
            all.push(Self { converted: Some(operators.clone()), ..own });
        }
        Ok(operators)
    }
}
