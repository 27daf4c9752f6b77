//! What the GMRES family shares: Arnoldi's process, and the least-squares problem over its basis.

use std::iter::repeat_n;

use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::monitor::{Monitor, Stop};
use super::system::System;

/// Classical Gram-Schmidt loses orthogonality as ε over the square of a cycle's gain. From this gain on, it is done twice.
const REPEATED_BELOW: f64 = 1e-5;

/// An orthonormal basis of the Krylov space, which takes memory only as it grows.
pub struct Arnoldi<B: Backend, T: Scalar> {
    basis: Vec<B::Vector<T>>,
    /// The preconditioned basis, in the flexible form.
    images: Option<Vec<B::Vector<T>>>,
    /// The next basis vector and its image: fixed places, so that the step can be replayed.
    newest: B::Vector<T>,
    image: B::Vector<T>,
    /// What the last cycle added to the solution.
    pub update: B::Vector<T>,
    column: Vec<B::Number<T>>,
    recording: B::Recording,
}

impl<B: Backend, T: Scalar> Arnoldi<B, T> {
    pub fn new(system: &System<'_, B, T>, flexible: bool) -> Result<Self> {
        Ok(Self {
            basis: Vec::new(),
            images: flexible.then(Vec::new),
            newest: system.vector()?,
            image: system.vector()?,
            update: system.vector()?,
            column: vec![system.backend.number()?],
            recording: B::Recording::default(),
        })
    }

    pub fn restart_until_done(
        mut self,
        system: &mut System<'_, B, T>,
        [r, x]: [&mut B::Vector<T>; 2],
        monitor: &mut Monitor<'_, B, T>,
        steps: usize,
    ) -> Result<Stop> {
        loop {
            if let Some(stop) = self.cycle(system, [r, x], monitor, steps, &[])? {
                return Ok(stop);
            }
        }
    }

    /// Adds to `x` the best correction from so many Krylov steps and the `extra` directions.
    /// Unless that ends the solve, `r` becomes the new residual.
    pub fn cycle(
        &mut self,
        system: &mut System<'_, B, T>,
        [r, x]: [&mut B::Vector<T>; 2],
        monitor: &mut Monitor<'_, B, T>,
        steps: usize,
        extra: &[B::Vector<T>],
    ) -> Result<Option<Stop>> {
        let backend = system.backend;
        // v₀ = r / ‖r‖
        let norm = backend.norm::<T>(r)?;
        backend.convert::<T, T>(norm.inverse_or_zero(), r, &mut self.newest);
        let mut problem = LeastSquares::new(norm);
        let mut stop = None;
        for (step, direction) in repeat_n(None, steps).chain(extra.iter().map(Some)).enumerate() {
            let column =
                self.extend(system, step, direction, problem.residual() < REPEATED_BELOW * norm)?;
            let exhausted = column.last() == Some(&T::ZERO);
            let is_stuck = !problem.push(column) || exhausted;
            // An extra direction may well lie in the space already.
            stop = monitor
                .check(problem.residual())
                .or((is_stuck && direction.is_none()).then_some(Stop::Breakdown));
            if stop.is_some() || is_stuck {
                break;
            }
        }
        // y minimises ‖ ‖r‖ e₀ - H y ‖;  x += M V y
        let coordinates = problem.solve();
        let (krylov, rest) = coordinates.split_at(steps.min(coordinates.len()));
        self.add_to_iterate(system, krylov)?;
        rest.iter()
            .zip(extra)
            .for_each(|(&share, z)| backend.add_scaled(share, z, &mut self.update));
        backend.add_scaled(T::ONE, &self.update, x);
        if stop.is_none() {
            // r -= A M V y
            system.residual(r, &self.update, &mut self.newest)?;
            backend.copy::<T>(&self.newest, r);
        }
        Ok(stop)
    }

    /// Takes step number `step` along `direction` or else along the preconditioned basis vector, and returns its
    /// Hessenberg column. It `is_late` once the cycle has gained many digits.
    fn extend(
        &mut self,
        system: &mut System<'_, B, T>,
        step: usize,
        direction: Option<&B::Vector<T>>,
        is_late: bool,
    ) -> Result<Vec<T>> {
        let backend = system.backend;
        if step == self.basis.len() {
            self.basis.push(system.vector()?);
            self.column.push(backend.number()?);
            if let Some(images) = &mut self.images {
                images.push(system.vector()?);
            }
        }
        let (w, image) = (&mut self.newest, &mut self.image);
        backend.copy::<T>(w, &mut self.basis[step]);
        // w = A M v_j
        match direction {
            Some(direction) => system.multiply(direction, w)?,
            None => system.repeat(&mut self.recording, |system| {
                system.preconditioner.apply(w, image)?;
                system.multiply(image, w)
            })?,
        }
        if let Some(images) = &mut self.images {
            backend.copy::<T>(image, &mut images[step]);
        }
        let (basis, numbers) = (&self.basis[..=step], &self.column[..step + 2]);
        let mut column = match backend.communicator().ranks() {
            1 => modified_gram_schmidt(backend, basis, w, numbers)?,
            _ => classical_gram_schmidt(backend, basis, w, numbers, 1 + usize::from(is_late))?,
        };
        // h_(j+1)j = ‖w‖;  v_(j+1) = w / ‖w‖
        let norm = column[step + 1].re().sqrt();
        column[step + 1] = T::from_real(norm);
        system.mix(T::ZERO, &self.basis[step], T::from_real(norm.inverse_or_zero()), w);
        Ok(column)
    }

    /// Sets the update to the correction that has the given coordinates.
    fn add_to_iterate(&mut self, system: &mut System<'_, B, T>, coordinates: &[T]) -> Result<()> {
        let backend = system.backend;
        let sum = |vectors: &[B::Vector<T>], sum: &mut B::Vector<T>| {
            backend.fill(sum, T::ZERO);
            coordinates
                .iter()
                .zip(vectors)
                .for_each(|(&share, vector)| backend.add_scaled(share, vector, sum));
        };
        if let Some(images) = &self.images {
            sum(images, &mut self.update);
            return Ok(());
        }
        sum(&self.basis, &mut self.image);
        system.preconditioner.apply(&self.image, &mut self.update)
    }
}

/// Takes the basis out of `w`. Returns its coordinates, and then the square of what is left.
fn modified_gram_schmidt<B: Backend, T: Scalar>(
    backend: &B,
    basis: &[B::Vector<T>],
    w: &mut B::Vector<T>,
    numbers: &[B::Number<T>],
) -> Result<Vec<T>> {
    // For i ≤ j:  h_ij = (v_i, w);  w -= h_ij v_i
    backend.dot(&basis[0], w, &numbers[0]);
    for (i, v) in basis.iter().enumerate() {
        backend.gram_schmidt_step(&numbers[i], v, w, basis.get(i + 1), &numbers[i + 1]);
    }
    backend.read(&Vec::from_iter(numbers))
}

/// The same for ranks, with one reduction for all coordinates instead of one for each.
fn classical_gram_schmidt<B: Backend, T: Scalar>(
    backend: &B,
    basis: &[B::Vector<T>],
    w: &mut B::Vector<T>,
    numbers: &[B::Number<T>],
    passes: usize,
) -> Result<Vec<T>> {
    let mut column = vec![T::ZERO; basis.len()];
    for _ in 0..passes {
        // h = Vᴴ w;  w -= V h
        basis.iter().zip(numbers).for_each(|(v, h)| backend.dot(v, w, h));
        let found = backend.read(&Vec::from_iter(&numbers[..basis.len()]))?;
        // Backwards, as the last vectors are still in the cache.
        for ((v, h), sum) in basis.iter().zip(found).zip(&mut column).rev() {
            backend.add_scaled(-h, v, w);
            *sum += h;
        }
    }
    column.push(backend.inner::<T>(w, w)?);
    Ok(column)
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
