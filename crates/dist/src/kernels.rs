//! Vector updates on the inner backend, and reductions over the ranks.

use std::cell::Cell;

use sparsum_backend::{Borders, Coefficient, Epilogue, Kernels, Result};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

use crate::Dist;
use crate::layout::Layout;
use crate::number::Number;
use crate::operator::Operator;
use crate::vector::Vector;

impl<B: Borders> Dist<B> {
    pub(crate) fn value<T: Scalar>(&self, number: &Number<T>) -> T {
        number.get(&self.world, &self.pending)
    }

    fn evaluate<T: Scalar>(&self, value: Coefficient<'_, Self, T>) -> T {
        let (Coefficient { factor, numerator, denominator }, result) = (value, Cell::new(T::ZERO));
        let [numerator, denominator] =
            [numerator, denominator].map(|part| Some(Cell::new(self.value(part?))));
        Cpu.assign(
            Coefficient {
                factor,
                numerator: numerator.as_ref(),
                denominator: denominator.as_ref(),
            },
            &result,
        );
        result.get()
    }

    /// Makes `result` the sum over the ranks of what a kernel on `len` elements leaves in a number.
    fn reduce<T: Scalar>(
        &self,
        len: usize,
        result: &Number<T>,
        kernel: impl FnOnce(&B::Number<T>) -> Result<()>,
    ) {
        let own = self.inner.number().and_then(|number| {
            kernel(&number)?;
            Ok(self.inner.read(&[&number])?[0])
        });
        result.set_share(self.deferred(own).filter(|_| len > 0).unwrap_or(T::ZERO), &self.pending);
    }
}

impl<B: Borders> Kernels for Dist<B> {
    fn fill<T: Scalar>(&self, x: &mut Vector<B, T>, value: T) {
        self.inner.fill(x.inner_mut(), value);
    }

    fn randomize<T: Scalar>(&self, x: &mut Vector<B, T>, seed: u32) {
        let first = Layout::of(&self.world, x.len).own().start as usize;
        self.inner.randomize_from::<T>(x.inner_mut(), first, seed);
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
        let [alpha, beta] = [alpha, beta].map(|value| Coefficient::of(self.evaluate(value)));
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
        squared: &Number<T>,
    ) {
        let (alpha, direction) =
            (Coefficient::of(self.evaluate(alpha)), direction.map(Vector::inner));
        self.reduce(x.len, squared, |own| {
            self.inner.cg_update(
                alpha,
                [&direction[0], &direction[1]],
                x.inner_mut(),
                r.inner_mut(),
                own,
            );
            Ok(())
        });
    }

    fn gram_schmidt_step<T: Scalar>(
        &self,
        along: &Number<T>,
        v: &Vector<B, T>,
        w: &mut Vector<B, T>,
        next: Option<&Vector<B, T>>,
        result: &Number<T>,
    ) {
        let along = self.value(along);
        self.reduce(w.len, result, |own| {
            let (stored, next) = (self.inner.number()?, next.map(Vector::inner));
            self.inner.assign(Coefficient::of(along), &stored);
            self.inner.gram_schmidt_step::<T>(
                &stored,
                &v.inner(),
                w.inner_mut(),
                next.as_deref(),
                own,
            );
            Ok(())
        });
    }

    fn dot<T: Scalar>(&self, x: &Vector<B, T>, y: &Vector<B, T>, result: &Number<T>) {
        self.reduce(x.len, result, |own| {
            self.inner.dot::<T>(&x.inner(), &y.inner(), own);
            Ok(())
        });
    }

    fn assign<T: Scalar>(&self, value: Coefficient<'_, Self, T>, result: &Number<T>) {
        result.set(self.evaluate(value));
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
            result.set_share(own.unwrap_or(T::ZERO), &self.pending);
        }
    }

    fn substitute<T: Scalar>(&self, a: &Self::Triangle<T>, b: &Vector<B, T>, x: &mut Vector<B, T>) {
        a.iter().for_each(|a| self.inner.substitute::<T>(a, &b.inner(), x.inner_mut()));
    }
}
