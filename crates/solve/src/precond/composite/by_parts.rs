//! A real preconditioner for a complex matrix `K + i M` whose two parts are semidefinite.
//!
//! The eigenvalues of `(K + M)⁻¹ (K + i M)` lie on the line from 1 to i, whatever the conductivity. So a
//! real method for `K + M` serves, applied to the real and the imaginary part in turn.

use sparsum_backend::{Backend, Coefficient, Diagonal, EntryMap, Result, Shape};
use sparsum_matrix::Scalar;

use crate::krylov::Map;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};

struct ByParts<B: Backend, T: Scalar> {
    backend: B,
    real: Boxed<B, f64>,
    /// The first step of its hierarchy, if updates are expected.
    interpolation: Option<B::Matrix<f64>>,
    b: B::Vector<f64>,
    x: B::Vector<f64>,
    spare: B::Vector<T>,
    rows: usize,
}

/// `real` builds a preconditioner whose hierarchy starts with `interpolation`.
pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    (hints, interpolation): (Hints<'_, B, T>, Option<B::Matrix<f64>>),
    real: impl FnOnce(&B::Matrix<f64>, Hints<'_, B, f64>) -> Result<Boxed<B, f64>>,
) -> Result<Boxed<B, T>> {
    let sum = sum_of_parts(backend, a, hints.symmetry)?;
    let (expects_updates, budget) = (hints.expects_updates, hints.budget);
    let hints = Hints {
        interpolation: interpolation.as_ref(),
        expects_updates,
        budget,
        ..Hints::plain(backend, &sum)?
    };
    Ok(Box::new(ByParts {
        backend: backend.clone(),
        real: real(&sum, hints)?,
        interpolation: interpolation.filter(|_| expects_updates),
        b: backend.zeros(a.rows())?,
        x: backend.zeros(a.rows())?,
        spare: backend.zeros(a.rows())?,
        rows: a.all_rows(),
    }))
}

/// `±K ± M`, since conventions differ in the sign of either. A Hermitian matrix has no such `M`.
fn sum_of_parts<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    symmetry: Symmetry,
) -> Result<B::Matrix<f64>> {
    let mut ones = backend.zeros(a.rows())?;
    backend.fill(&mut ones, T::ONE);
    let trace = backend.inner::<T>(&ones, &backend.diagonal(a, Diagonal::Plain)?)?;
    let weights = [
        trace.re().signum(),
        if symmetry == Symmetry::Hermitian { 0.0 } else { trace.im().signum() },
    ];
    backend.map_entries(a, EntryMap::Parts(weights))
}

impl<B: Backend, T: Scalar> Map<B, T> for ByParts<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, i) = (&self.backend, T::from_parts(0.0, 1.0));
        // x = M Re b
        backend.convert::<T, f64>(1.0, b, &mut self.b);
        self.real.apply(&self.b, &mut self.x)?;
        backend.convert::<f64, T>(1.0, &self.x, x);
        // x += i M Re(-i b)
        backend.copy::<T>(b, &mut self.spare);
        backend.axpby(Coefficient::of(-i), b, Coefficient::of(T::ZERO), &mut self.spare);
        backend.convert::<T, f64>(1.0, &self.spare, &mut self.b);
        self.real.apply(&self.b, &mut self.x)?;
        backend.convert::<f64, T>(1.0, &self.x, &mut self.spare);
        backend.add_scaled(i, &self.spare, x);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.real.is_replayable()
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for ByParts<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { backend, real, interpolation, .. } = *self;
        build(&backend, a, (hints, interpolation), |sum, hints| real.update(sum, hints))
    }

    fn describe(&self, description: &mut Description) {
        let mut real = Description::default();
        self.real.describe(&mut real);
        real.work = (real.work + Work::vectors::<T>(2, self.rows) * 3) * 2;
        description.add(&real);
    }
}
