//! Moves each row with a tiny diagonal behind a neighbour whose elimination fills that diagonal.
//! Pivoting would delay such rows anyway; doing it in the order keeps the predicted cost true.
//! After de Niet and Wubs, "Numerically stable LDLᵀ-factorization of F-type saddle point
//! matrices", 2009.

use sparsum_graph::inverse;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::scaling::Scaling;

/// A scaled diagonal entry below this is likely to fail the pivot test.
const WEAK: f64 = 0.01;
/// A scaled entry above this leaves a diagonal that is not weak.
const STRONG: f64 = 0.1;
const ROWS_PER_TASK: usize = 1 << 13;

/// The rows with weak diagonals, each with the columns that could fill it.
#[derive(Default)]
pub struct WeakPivots(Vec<(u32, Vec<u32>)>);

impl WeakPivots {
    pub fn find<T: Scalar>(a: &Csr<T>, scaling: &Scaling) -> Self {
        let of_row = |i| {
            let sizes = a.row(i).map(|(j, v)| (j, scaling.entry(i, j, v).modulus()));
            let is_weak = !sizes.clone().any(|(j, size)| j == i && size >= WEAK);
            let partners = sizes.filter(|&(_, size)| size >= STRONG).map(|(j, _)| j as u32);
            is_weak.then(|| (i as u32, partners.collect()))
        };
        let starts = (0..a.rows()).step_by(ROWS_PER_TASK);
        let of_task = |start: usize| {
            (start..a.rows().min(start + ROWS_PER_TASK)).filter_map(of_row).into_vec()
        };
        Self(parallel::map(starts, Grain::Even, of_task).into_iter().flatten().into_vec())
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|&(row, _)| row as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives each weak row the earliest partner that is still free, and puts it no earlier.
    pub fn postpone(&self, mut order: Vec<u32>) -> Vec<u32> {
        if self.is_empty() {
            return order;
        }
        let position = inverse(&order);
        let mut rank: Vec<u32> = position.iter().map(|&at| 2 * at).into_vec();
        let mut paired = memory::zeroed::<bool>(order.len());
        let mut is_weak = memory::zeroed::<bool>(order.len());
        self.0.iter().for_each(|&(row, _)| is_weak[row as usize] = true);
        let mut weak: Vec<_> = self.0.iter().into_vec();
        weak.sort_unstable_by_key(|(row, _)| position[*row as usize]);
        for (row, partners) in weak {
            let row = *row as usize;
            let free = partners.iter().map(|&j| j as usize).filter(|&j| !paired[j]);
            if !paired[row]
                && let Some(partner) = free.min_by_key(|&j| position[j])
            {
                (paired[row], paired[partner]) = (true, true);
                if !is_weak[partner] || position[partner] > position[row] {
                    rank[row] = rank[row].max(2 * position[partner] + 1);
                } else {
                    // Two weak rows can only be eliminated together.
                    rank[partner] = 2 * position[row] + 1;
                }
            }
        }
        memory::sort_by_key(&mut order, |&vertex| rank[vertex as usize]);
        order
    }
}
