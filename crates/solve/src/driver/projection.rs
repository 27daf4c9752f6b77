//! A guess from earlier solutions: the combination whose right-hand sides come nearest to the new one
//! (Fischer, "Projection techniques for iterative solution of Ax = b with successive right-hand sides", 1998).
//!
//! The vectors are kept as they came, with their inner products, so that the oldest can simply go. That
//! costs half of the digits, which the tolerance of the earlier solves would mostly have taken anyway.

use std::collections::VecDeque;

use sparsum_backend::{Backend, Epilogue, Result};
use sparsum_matrix::Scalar;

use crate::problem::Problem;

/// A moving source of heat takes a third of the iterations with so many.
pub const DEPTH: usize = 8;
/// A vector with no more than this share of its square outside the newer ones is left out.
const DEPENDENT: f64 = 1e-14;
/// A guess is of use if it leaves this share of the other start's residual.
const USEFUL: f64 = 0.3;
/// After so many in a row that were not, with at least so many vectors, it rests: for twice as many solves each time.
const PATIENCE: usize = 3;
const FIRST_REST: usize = 32;

struct Earlier<V, T> {
    b: V,
    x: V,
    /// The inner products of `b` with itself and with the older ones, in that order.
    products: Vec<T>,
}

pub struct Projection<B: Backend, T: Scalar> {
    /// The newest first.
    earlier: VecDeque<Earlier<B::Vector<T>, T>>,
    /// The right-hand side in hand, with its products.
    coming: Option<(B::Vector<T>, Vec<T>)>,
    useless: usize,
    /// The solves left of this rest, and the length of the next.
    rest: [usize; 2],
}

impl<B: Backend, T: Scalar> Default for Projection<B, T> {
    fn default() -> Self {
        Self { earlier: VecDeque::new(), coming: None, useless: 0, rest: [0, FIRST_REST] }
    }
}

impl<B: Backend, T: Scalar> Projection<B, T> {
    pub fn is_empty(&self) -> bool {
        self.earlier.is_empty()
    }

    pub fn forget(&mut self) {
        (self.earlier, self.coming) = (VecDeque::new(), None);
    }

    /// Replaces `guess`, where nothing is zero, if a combination leaves a smaller residual.
    pub fn improve(
        &mut self,
        problem: &Problem<B, T>,
        b: &B::Vector<T>,
        guess: &mut Option<B::Vector<T>>,
    ) -> Result<()> {
        let backend = &problem.backend;
        self.coming = None;
        if self.rest[0] > 0 {
            self.rest[0] -= 1;
            return Ok(());
        }
        let others = [b].into_iter().chain(self.earlier.iter().map(|earlier| &earlier.b));
        let products =
            others.map(|other| backend.inner::<T>(other, b)).collect::<Result<Vec<T>>>()?;
        if !(1e-200..1e200).contains(&products[0].re()) {
            return Ok(());
        }
        let mut spare = problem.scratch()?;
        if !self.earlier.is_empty() {
            let mut combined = problem.vector()?;
            for (earlier, share) in self.earlier.iter().zip(self.shares(&products[1..])) {
                backend.add_scaled(share, &earlier.x, &mut combined);
            }
            let mut left = |x: &B::Vector<T>| {
                backend.apply::<T>(&problem.operator, x, &mut spare, Epilogue::Residual(b));
                backend.norm::<T>(&spare)
            };
            let (own, other) =
                (left(&combined)?, guess.as_ref().map_or(Ok(products[0].re().sqrt()), &mut left)?);
            self.useless = if own < USEFUL * other || self.earlier.len() < PATIENCE {
                0
            } else {
                self.useless + 1
            };
            problem.spares.give(if own < other { guess.replace(combined) } else { Some(combined) });
        }
        if self.useless >= PATIENCE {
            (self.useless, self.rest) = (0, [self.rest[1], 2 * self.rest[1]]);
            self.forget();
            return Ok(());
        }
        backend.copy::<T>(b, &mut spare);
        self.coming = Some((spare, products));
        Ok(())
    }

    /// Keeps the solution of the right-hand side in hand.
    pub fn keep(&mut self, problem: &Problem<B, T>, x: B::Vector<T>) {
        let Some((b, products)) = self.coming.take() else { return problem.spares.give([x]) };
        self.earlier.push_front(Earlier { b, x, products });
        problem.spares.give(
            self.earlier.drain(DEPTH.min(self.earlier.len())..).flat_map(|old| [old.b, old.x]),
        );
    }

    /// Solves the normal equations by elimination, the newest vector first.
    fn shares(&self, products: &[T]) -> Vec<T> {
        let count = products.len();
        let gram = |i: usize, j: usize| {
            if i >= j {
                self.earlier[j].products[i - j]
            } else {
                self.earlier[i].products[j - i].conj()
            }
        };
        let mut rows = Vec::from_iter(
            (0..count).map(|i| Vec::from_iter((0..count).map(|j| gram(i, j)).chain([products[i]]))),
        );
        let mut kept = Vec::new();
        for k in 0..count {
            let (done, later) = rows.split_at_mut(k + 1);
            if done[k][k].re() > DEPENDENT * gram(k, k).re() {
                kept.push(k);
                for row in later {
                    let factor = row[k].scaled(1.0 / done[k][k].re());
                    row.iter_mut()
                        .zip(&done[k])
                        .for_each(|(value, &above)| *value -= factor * above);
                }
            }
        }
        let mut shares = vec![T::ZERO; count];
        for k in kept.into_iter().rev() {
            let rest = (k + 1..count).fold(rows[k][count], |rest, j| rest - rows[k][j] * shares[j]);
            shares[k] = rest.scaled(1.0 / rows[k][k].re());
        }
        shares
    }
}
