//! Vector updates on the inner backend, and reductions over the ranks. Numbers live on the host.

use std::cell::Cell;

use sparsum_backend::{Coefficient, Epilogue, Kernels, Result, Storage, random_unit};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Scalar, memory};

use crate::layout::Layout;
use crate::operator::Operator;
use crate::vector::Vector;
use crate::{Dist, Inner};

fn evaluate<B: Inner, T: Scalar>(value: Coefficient<'_, Dist<B>, T>) -> T {
    let (Coefficient { factor, numerator, denominator }, result) = (value, Cell::new(T::ZERO));
    Cpu.assign(Coefficient { factor, numerator, denominator }, &result);
    result.get()
}

impl<B: Inner> Dist<B> {
    /// The sum over the ranks of what a kernel on `len` elements leaves in a number.
    fn reduce<T: Scalar>(&self, len: usize, kernel: impl FnOnce(&B::Number<T>)) -> T {
        let own = self.inner.number().and_then(|number| {
            kernel(&number);
            Ok(self.inner.read(&[&number])?[0])
        });
        self.world.sum(self.deferred(own).filter(|_| len > 0).unwrap_or(T::ZERO))
    }
}

impl<B: Inner> Kernels for Dist<B> {
    fn fill<T: Scalar>(&self, x: &mut Vector<B, T>, value: T) {
        self.inner.fill(x.inner_mut(), value);
    }

    fn randomize<T: Scalar>(&self, x: &mut Vector<B, T>, seed: u32) {
        let first = Layout::of(&self.world, x.len).own().start as usize;
        let mut values = memory::with_capacity(x.len);
        values.extend((first..first + x.len).map(|row| T::from_real(random_unit(row, seed))));
        self.deferred(self.write_vector(&values, x));
    }

    fn convert<T: Scalar, U: Scalar>(&self, factor: f64, x: &Vector<B, T>, y: &mut Vector<B, U>) {
        self.inner.convert::<T, U>(factor, &x.inner(), y.inner_mut());
    }

    fn axpby<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        x: &Vector<B, T>,
        beta: Coefficient<'_, Self, T>,
        y: &mut Vector<B, T>,
    ) {
        let [alpha, beta] = [alpha, beta].map(|value| Coefficient::of(evaluate(value)));
        self.inner.axpby(alpha, &x.inner(), beta, y.inner_mut());
    }

    fn multiply_pointwise<T: Scalar>(
        &self,
        factor: f64,
        weights: &Vector<B, T>,
        x: &Vector<B, T>,
        y: &mut Vector<B, T>,
    ) {
        self.inner.multiply_pointwise::<T>(factor, &weights.inner(), &x.inner(), y.inner_mut());
    }

    fn cg_update<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        direction: [&Vector<B, T>; 2],
        x: &mut Vector<B, T>,
        r: &mut Vector<B, T>,
        squared: &Cell<T>,
    ) {
        let (alpha, direction) = (Coefficient::of(evaluate(alpha)), direction.map(Vector::inner));
        squared.set(self.reduce(x.len, |own| {
            self.inner.cg_update(
                alpha,
                [&direction[0], &direction[1]],
                x.inner_mut(),
                r.inner_mut(),
                own,
            );
        }));
    }

    fn gram_schmidt_step<T: Scalar>(
        &self,
        along: &Cell<T>,
        v: &Vector<B, T>,
        w: &mut Vector<B, T>,
        next: Option<&Vector<B, T>>,
        result: &Cell<T>,
    ) {
        let Some(stored) = self.deferred(self.inner.number()) else {
            return result.set(self.world.sum(T::ZERO));
        };
        self.inner.assign(Coefficient::of(along.get()), &stored);
        result.set(self.reduce(w.len, |own| {
            self.inner.gram_schmidt_step::<T>(
                &stored,
                &v.inner(),
                w.inner_mut(),
                next.map(Vector::inner).as_deref(),
                own,
            );
        }));
    }

    fn dot<T: Scalar>(&self, x: &Vector<B, T>, y: &Vector<B, T>, result: &Cell<T>) {
        result.set(self.reduce(x.len, |own| self.inner.dot::<T>(&x.inner(), &y.inner(), own)));
    }

    fn assign<T: Scalar>(&self, value: Coefficient<'_, Self, T>, result: &Cell<T>) {
        result.set(evaluate(value));
    }

    fn largest<T: Scalar>(&self, x: &Vector<B, T>) -> Result<f64> {
        let own = if x.len > 0 { self.alone(self.inner.largest::<T>(&x.inner()))? } else { 0.0 };
        Ok(self.world.each(own).into_iter().fold(0.0, f64::max))
    }

    fn apply<T: Scalar>(
        &self,
        a: &Operator<B, T>,
        x: &Vector<B, T>,
        y: &mut Vector<B, T>,
        epilogue: Epilogue<'_, Self, T>,
    ) {
        let own = self.deferred(a.apply(self, x, y, &epilogue));
        if let Epilogue::Dot(_, result) = epilogue {
            result.set(self.world.sum(own.unwrap_or(T::ZERO)));
        }
    }

    fn substitute<T: Scalar>(&self, a: &Self::Triangle<T>, b: &Vector<B, T>, x: &mut Vector<B, T>) {
        a.iter().for_each(|a| self.inner.substitute::<T>(a, &b.inner(), x.inner_mut()));
    }
}
