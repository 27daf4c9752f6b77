//! Vector updates and reductions, and the finishing of products.

use std::cell::Cell;
use std::ops::Range;

use rayon::prelude::*;
use sparsum_matrix::Scalar;

use super::Cpu;
use super::operator::Operator;
use super::parallel::{PIECE, for_pieces, map_ranges, vectorized};
use super::sliced::LANES;
use super::triangle::Triangle;
use crate::Result;
use crate::seam::{Coefficient, Finish, Kernels, random_unit};

fn evaluate<T: Scalar>(coefficient: Coefficient<'_, Cpu, T>) -> T {
    let [above, below] =
        [coefficient.numerator, coefficient.denominator].map(|part| part.map_or(T::ONE, Cell::get));
    if below == T::ZERO { T::ZERO } else { coefficient.factor * above.over(below) }
}

/// Adds the terms of a dot product to fixed lanes, so that it vectorises and always adds in one order.
#[inline(always)]
fn add_to_lanes<T: Scalar>(x: &[T], y: &[T], sums: &mut [T; LANES]) {
    let ((x_groups, x_rest), (y_groups, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    for (x, y) in x_groups.iter().zip(y_groups) {
        for lane in 0..LANES {
            sums[lane] += x[lane].conj() * y[lane];
        }
    }
    if !x_rest.is_empty() {
        sums[0] += total(x_rest.iter().zip(y_rest).map(|(&x, &y)| x.conj() * y));
    }
}

#[inline(always)]
fn lane_dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    let mut sums = [T::ZERO; LANES];
    add_to_lanes(x, y, &mut sums);
    total(sums)
}

#[inline(always)]
fn total<T: Scalar>(terms: impl IntoIterator<Item = T>) -> T {
    terms.into_iter().fold(T::ZERO, |sum, term| sum + term)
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

    fn combine<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        x: &Vec<T>,
        beta: Coefficient<'_, Self, T>,
        y: &mut Vec<T>,
    ) {
        let (alpha, beta) = (evaluate(alpha), evaluate(beta));
        update(x, y, move |y, x| *y = alpha * x + beta * *y);
    }

    fn weigh<T: Scalar>(&self, factor: f64, weights: &Vec<T>, x: &Vec<T>, y: &mut Vec<T>) {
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

    fn descend<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        [p, q]: [&Vec<T>; 2],
        x: &mut Vec<T>,
        r: &mut Vec<T>,
        squared: &Cell<T>,
    ) {
        let alpha = evaluate(alpha);
        let pieces = (
            x.par_chunks_mut(PIECE),
            r.par_chunks_mut(PIECE),
            p.par_chunks(PIECE),
            q.par_chunks(PIECE),
        );
        let sums = pieces.into_par_iter().map(|(x, r, p, q)| {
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
        squared.set(total(sums.collect::<Vec<_>>()));
    }

    fn deflate<T: Scalar>(
        &self,
        along: &Cell<T>,
        v: &Vec<T>,
        w: &mut Vec<T>,
        next: Option<&Vec<T>>,
        result: &Cell<T>,
    ) {
        let along = along.get();
        let sums =
            w.par_chunks_mut(PIECE).zip(v.par_chunks(PIECE)).enumerate().map(|(piece, (w, v))| {
                vectorized(
                    #[inline(always)]
                    move || {
                        w.iter_mut().zip(v).for_each(|(w, &v)| *w -= along * v);
                        lane_dot(next.map_or(&*w, |next| &next[piece * PIECE..][..w.len()]), w)
                    },
                )
            });
        result.set(total(sums.collect::<Vec<_>>()));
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
        // Non-negative doubles are ordered like their bits, with NaN above infinity.
        let of_piece = |range: Range<usize>| {
            vectorized(
                #[inline(always)]
                || x[range].iter().fold(0, |most, x| x.modulus().abs().to_bits().max(most)),
            )
        };
        let bits = map_ranges(x.len(), PIECE, of_piece).into_iter().max().unwrap_or(0);
        Ok(f64::from_bits(bits.min(f64::INFINITY.to_bits())))
    }

    fn apply<T: Scalar>(
        &self,
        a: &Operator<T>,
        x: &Vec<T>,
        y: &mut Vec<T>,
        finish: Finish<'_, Self, T>,
    ) {
        let (ending, result) = match finish {
            Finish::Set => (Ending::Set, None),
            Finish::Add => (Ending::Add, None),
            Finish::Residual(b) => (Ending::Residual(b), None),
            Finish::Dot(with, result) => (Ending::Dot(with), Some(result)),
            Finish::Relax { b, weights, keep, recall, gain } => {
                (Ending::Relax { x, b, weights, shares: [keep, recall, gain] }, None)
            }
        };
        let sums = a.multiply(
            x,
            y,
            #[inline(always)]
            |first, products, y, sums| ending.finish(first, products, y, sums),
        );
        if let Some(result) = result {
            result.set(total(sums.into_iter().map(total)));
        }
    }

    fn substitute<T: Scalar>(&self, a: &Triangle<T>, b: &Vec<T>, x: &mut Vec<T>) {
        a.substitute(b, x);
    }
}

/// A [`Finish`] that threads can share.
enum Ending<'a, T> {
    Set,
    Add,
    Residual(&'a [T]),
    Dot(&'a [T]),
    Relax { x: &'a [T], b: &'a [T], weights: &'a [T], shares: [f64; 3] },
}

impl<T: Scalar> Ending<'_, T> {
    /// Finishes the rows from `first` on, and adds their part of the dot product to `sums`.
    #[inline(always)]
    fn finish(&self, first: usize, products: &[T], y: &mut [T], sums: &mut [T; LANES]) {
        let (y, len) = (&mut y[..products.len()], products.len());
        // Plain loops: `for_each` may be left out of line, without the wide vector instructions.
        match *self {
            Self::Set => y.copy_from_slice(products),
            Self::Add => {
                for i in 0..len {
                    y[i] += products[i];
                }
            }
            Self::Residual(b) => {
                let b = &b[first..][..len];
                for i in 0..len {
                    y[i] = b[i] - products[i];
                }
            }
            Self::Dot(with) => {
                y.copy_from_slice(products);
                add_to_lanes(&with[first..][..len], products, sums);
            }
            Self::Relax { x, b, weights, shares: [keep, recall, gain] } => {
                let [x, b, weights] =
                    [&x[first..][..len], &b[first..][..len], &weights[first..][..len]];
                let next =
                    |i: usize| x[i].scaled(keep) + (weights[i] * (b[i] - products[i])).scaled(gain);
                if recall == 0.0 {
                    for (i, y) in y.iter_mut().enumerate() {
                        *y = next(i);
                    }
                } else {
                    for (i, y) in y.iter_mut().enumerate() {
                        *y = next(i) + y.scaled(recall);
                    }
                }
            }
        }
    }
}
