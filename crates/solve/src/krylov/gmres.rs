//! Restarted GMRES (Saad and Schultz, 1986) and its flexible form (Saad, 1993), which stores the
//! preconditioned basis and so allows a preconditioner that is not a fixed linear map.

use sparsum_matrix::Scalar;

use super::{Monitor, Stop, System};
use crate::Result;
use crate::seam::{Backend, Coefficient, Finish};

pub fn solve<B: Backend, T: Scalar>(
    system: &mut System<'_, B, T>,
    r: &mut B::Vector<T>,
    x: &mut B::Vector<T>,
    monitor: &mut Monitor<'_, B, T>,
    restart: usize,
    flexible: bool,
) -> Result<Stop> {
    let (backend, a) = (system.backend, system.a);
    let mut arnoldi = Arnoldi::<B, T>::new(system, flexible)?;
    let mut update = system.vector()?;
    loop {
        let norm = backend.norm::<T>(r)?;
        backend.convert::<T, T>(norm.inverse_or_zero(), r, &mut arnoldi.newest);
        let mut problem = LeastSquares::new(norm);
        let mut stop = None;
        while stop.is_none() && problem.columns.len() < restart {
            let column = arnoldi.extend(system, problem.columns.len())?;
            let exhausted = column.last() == Some(&T::ZERO);
            let usable = problem.push(column);
            stop = monitor
                .check(problem.residual())
                .or((exhausted || !usable).then_some(Stop::Breakdown));
        }
        arnoldi.combine(system, &problem.solve(), &mut update)?;
        backend.add_scaled(T::ONE, &update, x);
        if let Some(stop) = stop {
            return Ok(stop);
        }
        backend.apply::<T>(a, &update, &mut arnoldi.newest, Finish::Residual(r));
        backend.copy::<T>(&arnoldi.newest, r);
    }
}

/// An orthonormal basis of the Krylov space, which takes memory only as it grows.
struct Arnoldi<B: Backend, T: Scalar> {
    basis: Vec<B::Vector<T>>,
    /// The preconditioned basis, in the flexible form.
    images: Option<Vec<B::Vector<T>>>,
    /// The next basis vector and its image: fixed places, so that the step can be replayed.
    newest: B::Vector<T>,
    image: B::Vector<T>,
    column: Vec<B::Number<T>>,
    recording: B::Recording,
}

impl<B: Backend, T: Scalar> Arnoldi<B, T> {
    fn new(system: &System<'_, B, T>, flexible: bool) -> Result<Self> {
        Ok(Self {
            basis: Vec::new(),
            images: flexible.then(Vec::new),
            newest: system.vector()?,
            image: system.vector()?,
            column: vec![system.backend.number()?],
            recording: B::Recording::default(),
        })
    }

    /// Takes step number `step` by modified Gram-Schmidt, and returns its Hessenberg column.
    fn extend(&mut self, system: &mut System<'_, B, T>, step: usize) -> Result<Vec<T>> {
        let (backend, a) = (system.backend, system.a);
        if step == self.basis.len() {
            self.basis.push(system.vector()?);
            self.column.push(backend.number()?);
            if let Some(images) = &mut self.images {
                images.push(system.vector()?);
            }
        }
        let (w, image) = (&mut self.newest, &mut self.image);
        backend.copy::<T>(w, &mut self.basis[step]);
        system.repeat(&mut self.recording, |preconditioner| {
            preconditioner.apply(w, image)?;
            backend.apply::<T>(a, image, w, Finish::Set);
            Ok(())
        })?;
        if let Some(images) = &mut self.images {
            backend.copy::<T>(image, &mut images[step]);
        }
        backend.dot(&self.basis[0], w, &self.column[0]);
        for i in 0..=step {
            let next = self.basis[..=step].get(i + 1);
            backend.deflate(&self.column[i], &self.basis[i], w, next, &self.column[i + 1]);
        }
        let mut column = backend.read(&self.column[..step + 2].iter().collect::<Vec<_>>())?;
        let norm = column[step + 1].re().sqrt();
        column[step + 1] = T::from_real(norm);
        let shrink = Coefficient::real(norm.inverse_or_zero());
        backend.combine(Coefficient::of(T::ZERO), &self.basis[step], shrink, w);
        Ok(column)
    }

    /// The correction that has the given coordinates.
    fn combine(
        &mut self,
        system: &mut System<'_, B, T>,
        coordinates: &[T],
        update: &mut B::Vector<T>,
    ) -> Result<()> {
        let backend = system.backend;
        let sum = |vectors: &[B::Vector<T>], sum: &mut B::Vector<T>| {
            backend.fill(sum, T::ZERO);
            coordinates
                .iter()
                .zip(vectors)
                .for_each(|(&share, vector)| backend.add_scaled(share, vector, sum));
        };
        if let Some(images) = &self.images {
            sum(images, update);
            return Ok(());
        }
        sum(&self.basis, &mut self.image);
        system.preconditioner.apply(&self.image, update)
    }
}

/// The small least-squares problem, kept triangular by Givens rotations.
struct LeastSquares<T> {
    columns: Vec<Vec<T>>,
    rotations: Vec<(T, T)>,
    right: Vec<T>,
}

impl<T: Scalar> LeastSquares<T> {
    fn new(norm: f64) -> Self {
        Self { columns: Vec::new(), rotations: Vec::new(), right: vec![T::from_real(norm)] }
    }

    /// Adds a column, unless it is zero or not finite.
    fn push(&mut self, mut column: Vec<T>) -> bool {
        let rotate = |(c, s): (T, T), pair: &mut [T]| {
            (pair[0], pair[1]) =
                (c.conj() * pair[0] + s.conj() * pair[1], c * pair[1] - s * pair[0]);
        };
        let last = self.columns.len();
        self.rotations
            .iter()
            .enumerate()
            .for_each(|(i, &rotation)| rotate(rotation, &mut column[i..]));
        let length = column[last].modulus().hypot(column[last + 1].modulus());
        if !length.is_normal() {
            return false;
        }
        let rotation = (column[last].scaled(1.0 / length), column[last + 1].scaled(1.0 / length));
        self.right.push(T::ZERO);
        rotate(rotation, &mut column[last..]);
        rotate(rotation, &mut self.right[last..]);
        self.rotations.push(rotation);
        self.columns.push(column);
        true
    }

    fn residual(&self) -> f64 {
        self.right[self.columns.len()].modulus()
    }

    fn solve(mut self) -> Vec<T> {
        self.right.pop();
        for (j, column) in self.columns.iter().enumerate().rev() {
            let value = self.right[j].over(column[j]);
            self.right[j] = value;
            self.right[..j]
                .iter_mut()
                .zip(column)
                .for_each(|(right, &entry)| *right -= entry * value);
        }
        self.right
    }
}
