//! Vector updates and reductions, and the products with a matrix.

pub mod reduce;

use std::cell::Cell;
use std::ops::Range;

use sparsum_backend::{Coefficient, Epilogue, Kernels, Result, random_unit};
use sparsum_matrix::Scalar;
use sparsum_matrix::parallel::{self, Grain};

use crate::Cpu;
use crate::parallel::{PIECE, for_pieces, map_ranges, vectorized};
use crate::spmv::epilogue::SharedEpilogue;
use crate::spmv::operator::Operator;
use crate::spmv::triangle::Triangle;
use reduce::{lane_dot, total, weighted_squares};

fn evaluate<T: Scalar>(coefficient: Coefficient<'_, Cpu, T>) -> T {
    let [above, below] =
        [coefficient.numerator, coefficient.denominator].map(|part| part.map_or(T::ONE, Cell::get));
    if below == T::ZERO { T::ZERO } else { coefficient.factor * above.over(below) }
}

/// Applies `update(&mut y[i], x[i])` to every element.
#[inline(always)]
fn update<T: Scalar, U: Scalar>(x: &[T], y: &mut [U], update: impl Fn(&mut U, T) + Sync + Copy) {
    assert_eq!(x.len(), y.len());
    for_pieces(y, PIECE, |range, y| {
        vectorized(
            #[inline(always)]
            move || y.iter_mut().zip(&x[range]).for_each(|(y, &x)| update(y, x)),
        )
    });
}

/// The largest modulus among the elements that `piece` gives for each range.
#[inline(always)]
fn largest_of<T: Scalar, I: Iterator<Item = T>>(
    len: usize,
    piece: impl Fn(Range<usize>) -> I + Sync,
) -> f64 {
    // Non-negative doubles are ordered like their bits, with NaN above infinity.
    let of_piece = |range: Range<usize>| {
        vectorized(
            #[inline(always)]
            || {
                let mut most = 0;
                for x in piece(range) {
                    most = x.modulus().abs().to_bits().max(most);
                }
                most
            },
        )
    };
    let bits = map_ranges(len, PIECE, of_piece).into_iter().max().unwrap_or(0);
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}

/// A product with its epilogue. `of_step` gets the dot product of a step of relaxation with its right-hand side.
fn multiply<T: Scalar>(
    a: &Operator<T>,
    x: &[T],
    y: &mut [T],
    epilogue: Epilogue<'_, Cpu, T>,
    of_step: Option<&Cell<T>>,
) {
    let (shared, result) = match epilogue {
        Epilogue::Set => (SharedEpilogue::Set, None),
        Epilogue::Add => (SharedEpilogue::Add, None),
        Epilogue::Residual(b) => (SharedEpilogue::Residual(b), None),
        Epilogue::Dot(with, result) => (SharedEpilogue::Dot(with), Some(result)),
        Epilogue::Relax { b, weights, keep, recall, gain } => {
            let (shares, is_summed) = ([keep, recall, gain], of_step.is_some());
            (SharedEpilogue::Relax { x, b, weights, shares, is_summed }, of_step)
        }
    };
    let sums = a.multiply(
        x,
        y,
        #[inline(always)]
        |first, products, y, sums| shared.finish(first, products, y, sums),
    );
    if let Some(result) = result {
        result.set(total(sums.into_iter().map(total)));
    }
}

impl Kernels for Cpu {
    fn fill<T: Scalar>(&self, x: &mut Vec<T>, value: T) {
        for_pieces(x, PIECE, |_, x| x.fill(value));
    }

    fn randomize<T: Scalar>(&self, x: &mut Vec<T>, seed: u32) {
        for_pieces(x, PIECE, |range, x| {
            vectorized(
                #[inline(always)]
                || range.zip(x).for_each(|(i, x)| *x = T::from_real(random_unit(i, seed))),
            )
        });
    }

    fn convert<T: Scalar, U: Scalar>(&self, factor: f64, x: &Vec<T>, y: &mut Vec<U>) {
        update(x, y, move |y, x| *y = U::from_parts(x.re() * factor, x.im() * factor));
    }

    fn axpby<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        x: &Vec<T>,
        beta: Coefficient<'_, Self, T>,
        y: &mut Vec<T>,
    ) {
        let (alpha, beta) = (evaluate(alpha), evaluate(beta));
        update(x, y, move |y, x| *y = alpha * x + beta * *y);
    }

    fn multiply_pointwise<T: Scalar>(
        &self,
        factor: f64,
        weights: &Vec<T>,
        x: &Vec<T>,
        y: &mut Vec<T>,
    ) {
        for_pieces(y, PIECE, |range, y| {
            let terms = weights[range.clone()].iter().zip(&x[range]);
            vectorized(
                #[inline(always)]
                move || {
                    y.iter_mut().zip(terms).for_each(|(y, (&w, &x))| *y = (w * x).scaled(factor))
                },
            )
        });
    }

    fn cg_update<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        [p, q]: [&Vec<T>; 2],
        x: &mut Vec<T>,
        r: &mut Vec<T>,
        squared: &Cell<T>,
    ) {
        let alpha = evaluate(alpha);
        let pieces =
            x.chunks_mut(PIECE).zip(r.chunks_mut(PIECE)).zip(p.chunks(PIECE).zip(q.chunks(PIECE)));
        let sums = parallel::map(pieces, Grain::One, |((x, r), (p, q))| {
            vectorized(
                #[inline(always)]
                move || {
                    for ((x, &p), (r, &q)) in x.iter_mut().zip(p).zip(r.iter_mut().zip(q)) {
                        *x += alpha * p;
                        *r -= alpha * q;
                    }
                    lane_dot(r, r)
                },
            )
        });
        squared.set(total(sums));
    }

    fn gram_schmidt_step<T: Scalar>(
        &self,
        along: &Cell<T>,
        v: &Vec<T>,
        w: &mut Vec<T>,
        next: Option<&Vec<T>>,
        result: &Cell<T>,
    ) {
        let along = along.get();
        let pieces = w.chunks_mut(PIECE).zip(v.chunks(PIECE)).enumerate();
        let sums = parallel::map(pieces, Grain::One, |(piece, (w, v))| {
            vectorized(
                #[inline(always)]
                move || {
                    w.iter_mut().zip(v).for_each(|(w, &v)| *w -= along * v);
                    lane_dot(next.map_or(&*w, |next| &next[piece * PIECE..][..w.len()]), w)
                },
            )
        });
        result.set(total(sums));
    }

    fn dot<T: Scalar>(&self, x: &Vec<T>, y: &Vec<T>, result: &Cell<T>) {
        assert_eq!(x.len(), y.len());
        result.set(total(map_ranges(x.len(), PIECE, |range| {
            vectorized(
                #[inline(always)]
                || lane_dot(&x[range.clone()], &y[range]),
            )
        })));
    }

    fn assign<T: Scalar>(&self, value: Coefficient<'_, Self, T>, result: &Cell<T>) {
        result.set(evaluate(value));
    }

    fn largest<T: Scalar>(&self, x: &Vec<T>) -> Result<f64> {
        Ok(largest_of(
            x.len(),
            #[inline(always)]
            |range| x[range].iter().copied(),
        ))
    }

    fn weighted_largest<T: Scalar>(
        &self,
        [weights, x]: [&Vec<T>; 2],
        _: &mut Vec<T>,
    ) -> Result<f64> {
        Ok(largest_of(
            x.len(),
            #[inline(always)]
            |range| weights[range.clone()].iter().zip(&x[range]).map(|(&w, &x)| w * x),
        ))
    }

    fn weighted_norm<T: Scalar>(&self, [weights, x]: [&Vec<T>; 2], _: &mut Vec<T>) -> Result<f64> {
        let of_piece = |range: Range<usize>| {
            vectorized(
                #[inline(always)]
                || weighted_squares(&weights[range.clone()], &x[range]),
            )
        };
        Ok(total(map_ranges(x.len(), PIECE, of_piece)).re().sqrt())
    }

    fn apply<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Vec<T>,
        y: &mut Vec<T>,
        epilogue: Epilogue<'_, Self, T>,
    ) {
        multiply(a, x, y, epilogue, None);
    }

    fn relax_and_dot<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Vec<T>,
        y: &mut Vec<T>,
        step: Epilogue<'_, Self, T>,
        result: &Cell<T>,
    ) {
        assert!(matches!(step, Epilogue::Relax { .. }), "this is no step of relaxation");
        multiply(a, x, y, step, Some(result));
    }

    fn substitute<T: Scalar>(&self, a: &Triangle<T>, b: &Vec<T>, x: &mut Vec<T>) {
        a.substitute(b, x);
    }
}
