//! A preconditioner for the grad-div matrix `M + Dᵀ W D` of face elements. With the diagonal `m` for
//! the mass matrix, Woodbury's identity leaves a Laplacian on the [cells](crate::structure::cells):
//!
//! ```text
//! (m + Dᵀ W D)⁻¹ = m⁻¹ - m⁻¹ Dᵀ S⁻¹ D m⁻¹,    S = W⁻¹ + D m⁻¹ Dᵀ
//! ```
//!
//! The two terms cancel down to `m / W`, so `S` must be solved as well as that. A Chebyshev polynomial in
//! a multigrid cycle does it, and never overshoots, which keeps the whole linear and definite.

use sparsum_backend::{Backend, Coefficient, Diagonal, EntryMap, Epilogue, Error, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::parallel::{self, Grain};

use super::part::Nestable;
use crate::keys::Keys;
use crate::krylov::Map;
use crate::matrices::{diagonal_matrix, product, promoted};
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable};
use crate::structure::cells;

/// The share of its diagonal that stands for a face's mass where that vanishes.
const LEAST_MASS: f64 = 1e-10;
/// Across greater jumps in the mass, rounding to single precision would let the cycle overshoot.
const SINGLE_CONTRAST: f64 = 1e4;
const POWER_STEPS: usize = 10;
/// The power method falls short of the slowest rate, and a cycle's largest eigenvalue is one.
const MARGINS: [f64; 2] = [0.8, 1.02];
const MOST_CYCLES: usize = 60;
const FACES_PER_TASK: usize = 1 << 14;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct WoodburyParams<P> {
    pub cells: P,
    /// Zero for as many as the matrix needs.
    pub cycles: usize,
}

impl<P: Nestable> WoodburyParams<P> {
    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "woodbury: the preconditioner of the cells";
        keys.like(["cprecond.", "precond."], help, |keys| self.cells.visit(keys));
        let help =
            "woodbury: its applications in one of the whole; 0 for as many as the mass term needs";
        keys.within("cycles", &mut self.cycles, 0..=1000, help);
    }
}

struct Woodbury<B: Backend, T: Scalar, P> {
    params: WoodburyParams<P>,
    /// Whether the host has found the cells.
    has_searched: bool,
    inverse_mass: B::Vector<T>,
    divergence: B::Operator<T>,
    /// `-m⁻¹ Dᵀ`, times the factor that keeps the polynomial from overshooting.
    gradient: B::Operator<T>,
    cells: Polynomial<B, T>,
    work: Work,
}

/// `p ≈ S⁻¹ g`.
struct Polynomial<B: Backend, T: Scalar> {
    backend: B,
    s: B::Operator<T>,
    cycle: Boxed<B, T>,
    /// Holds the eigenvalues of the cycle times `S`.
    interval: [f64; 2],
    degree: usize,
    g: B::Vector<T>,
    p: B::Vector<T>,
    scratch: [B::Vector<T>; 3],
}

pub fn build<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: WoodburyParams<P>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let ((gradient, weights), has_searched) = cells::find(backend, a)?.ok_or_else(|| {
        Error::Parameter("woodbury needs the grad-div matrix of lowest-order faces".into())
    })?;
    let stiffness =
        product(backend, &backend.map_entries::<f64, T>(&gradient, EntryMap::Square)?, &weights)?;
    let diagonal = backend.to_host::<T>(&backend.diagonal(a, Diagonal::Plain)?, a.rows())?;
    let (inverse_mass, [least_share, least, most]) =
        inverse_mass(backend, diagonal, &backend.to_host::<T>(&stiffness, a.rows())?);
    let jumps = most > SINGLE_CONTRAST * least;
    let cycle = if jumps { params.cells.in_double() } else { params.cells.clone() };
    let inverse_mass = backend.vector(&inverse_mass)?;
    let gradient = promoted::<B, T>(backend, &gradient)?;
    let divergence = backend.transpose(&gradient, false)?;
    let gradient = backend.scale(Some(&inverse_mass), &gradient, None)?;
    let s = backend.multiply(&divergence, &gradient)?;
    let compliances = backend.to_host::<T>(&weights, s.rows())?.into_iter().map(T::inverse_or_zero);
    let s = backend.add(&s, T::ONE, &diagonal_matrix(backend, compliances.into_vec())?)?;

    let known = Hints { expects_updates: false, ..hints.of_part(backend, &s, None)? };
    let vector = || backend.zeros::<T>(s.rows());
    let mut cells = Polynomial {
        backend: backend.clone(),
        cycle: cycle.build(backend, &s, known)?,
        s: backend.to_solve_format::<T, T>(&s, 1.0)?,
        interval: MARGINS,
        degree: params.cycles,
        g: vector()?,
        p: vector()?,
        scratch: [vector()?, vector()?, vector()?],
    };
    let peak = cells.fit(0.5 * least_share)?;
    let mut cycle = Description::default();
    cells.cycle.describe(&mut cycle);
    let step = cycle.work + Work::product::<T>(&s, 1) + Work::vectors::<T>(3, s.all_rows()) * 2;
    Ok(Box::new(Woodbury {
        params,
        has_searched,
        inverse_mass,
        work: step * (cells.degree - 1) + Work::product::<T>(&gradient, 1) * 2,
        divergence: backend.to_solve_format::<T, T>(&divergence, 1.0)?,
        gradient: backend.to_solve_format::<T, T>(&gradient, -peak / (peak + 1.0))?,
        cells,
    }))
}

/// That of each face, from its diagonal and what its cells add to that. With the least share that a mass has of its
/// diagonal, and the least and the largest of the inverses.
fn inverse_mass<T: Scalar>(
    backend: &impl Backend,
    mut faces: Vec<T>,
    stiffness: &[T],
) -> (Vec<T>, [f64; 3]) {
    let tasks = faces.chunks_mut(FACES_PER_TASK).zip(stiffness.chunks(FACES_PER_TASK));
    let nothing = [1.0, f64::MAX, 0.0];
    let wider = |a: [f64; 3], b: [f64; 3]| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2])];
    let extremes = parallel::map(tasks, Grain::Small, |(faces, stiffness): (&mut [T], &[T])| {
        let of_face = |(face, &stiffness): (&mut T, &T)| {
            let share = ((*face - stiffness).modulus() / face.modulus()).max(LEAST_MASS);
            *face = face.scaled(share).inverse_or_zero();
            [share, face.modulus(), face.modulus()]
        };
        faces.iter_mut().zip(stiffness).map(of_face).fold(nothing, wider)
    });
    let own = extremes.into_iter().fold(nothing, wider);
    (faces, backend.communicator().each_rank(own).into_iter().fold(nothing, wider))
}

impl<B: Backend, T: Scalar> Polynomial<B, T> {
    /// Sets the interval, and unless it is given the degree that leaves about `error`. Returns the
    /// factor by which the error then falls.
    fn fit(&mut self, error: f64) -> Result<f64> {
        let (backend, [image, change, _]) = (&self.backend, &mut self.scratch);
        let mut slowest = 1.0;
        backend.randomize::<T>(&mut self.p, 1);
        for _ in 0..POWER_STEPS {
            backend.apply::<T>(&self.s, &self.p, image, Epilogue::Set);
            self.cycle.apply(image, change)?;
            // p* S M S p / p* S p
            let quotient =
                backend.inner::<T>(image, change)?.over(backend.inner::<T>(image, &self.p)?);
            slowest = quotient.modulus().min(slowest);
            backend.add_scaled(-T::ONE, change, &mut self.p);
        }
        let [lower, upper] = [MARGINS[0] * slowest.max(1e-3), MARGINS[1]];
        let rate = ((upper + lower) / (upper - lower)).acosh();
        self.interval = [lower, upper];
        if self.degree == 0 {
            self.degree = (((1.0 / error).acosh() / rate).ceil() as usize).clamp(1, MOST_CYCLES);
        }
        Ok((self.degree as f64 * rate).min(50.0).cosh())
    }

    /// Saad, "Iterative Methods for Sparse Linear Systems", 2003, algorithm 12.1.
    fn solve(&mut self) -> Result<()> {
        let (backend, [r, z, d], [lower, upper]) =
            (&self.backend, &mut self.scratch, self.interval);
        let (centre, radius) = ((upper + lower) / 2.0, (upper - lower) / 2.0);
        let mut rho = radius / centre;
        self.cycle.apply(&self.g, z)?;
        backend.convert::<T, T>(1.0 / centre, z, d);
        backend.copy::<T>(d, &mut self.p);
        for _ in 1..self.degree {
            // d = ρ' ρ d + (2 ρ' / δ) M (g - S p)
            let next = 1.0 / (2.0 * centre / radius - rho);
            backend.apply::<T>(&self.s, &self.p, r, Epilogue::Residual(&self.g));
            self.cycle.apply(r, z)?;
            backend.axpby::<T>(
                Coefficient::real(2.0 * next / radius),
                z,
                Coefficient::real(next * rho),
                d,
            );
            backend.add_scaled(T::ONE, d, &mut self.p);
            rho = next;
        }
        Ok(())
    }
}

impl<B: Backend, T: Scalar, P> Map<B, T> for Woodbury<B, T, P> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let cells = &mut self.cells;
        cells.backend.multiply_pointwise::<T>(1.0, &self.inverse_mass, b, x);
        cells.backend.apply::<T>(&self.divergence, x, &mut cells.g, Epilogue::Set);
        cells.solve()?;
        cells.backend.apply::<T>(&self.gradient, &cells.p, x, Epilogue::Add);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.cells.cycle.is_replayable()
    }
}

impl<B: Backend, T: Solvable, P: Nestable> Preconditioner<B, T> for Woodbury<B, T, P> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, params) = (self.cells.backend.clone(), self.params.clone());
        drop(self);
        build(&backend, a, params, hints)
    }

    fn describe(&self, description: &mut Description) {
        if self.has_searched {
            description.note_host_work("search for the cells");
        }
        self.cells.cycle.describe(description);
        description.work += self.work;
    }
}
