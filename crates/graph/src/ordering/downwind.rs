//! An order in which each vertex follows those upstream of it, so that the matrix of a flow is nearly
//! triangular. Bey and Wittum, "Downwind numbering: robust multigrid for convection-diffusion
//! problems", 1997.

use rayon::prelude::*;
use sparsum_matrix::memory::{self, Grow, cut};
use sparsum_matrix::{Csr, Scalar};

/// The share of a row's strongest inflow from which an entry counts as upstream. Weaker ones lie
/// across the flow, and would close circles.
const UPSTREAM: f64 = 0.3;

/// An order of the sorted rows of `a` along its flow: new row `i` is old row `order[i]`. A closed
/// streamline is cut where the search meets it again.
pub fn downwind<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    let (n, is_upstream) = (a.rows(), upstream_entries(a));
    let (mut order, mut seen, mut path) =
        (memory::with_capacity(n), memory::zeroed::<bool>(n), Vec::new());
    for seed in 0..n {
        if !std::mem::replace(&mut seen[seed], true) {
            path.append_one((seed, a.span(seed)));
        }
        while let Some((row, entries)) = path.last_mut() {
            let column = |entry: usize| a.columns()[entry] as usize;
            match entries.find(|&entry| is_upstream[entry] && !seen[column(entry)]).map(column) {
                Some(next) => {
                    seen[next] = true;
                    path.append_one((next, a.span(next)));
                }
                None => {
                    order.push(*row as u32);
                    path.pop();
                }
            }
        }
    }

    order
}

fn upstream_entries<T: Scalar>(a: &Csr<T>) -> Vec<bool> {
    let mut flags = memory::zeroed(a.entries());
    let rows = cut(&mut flags, (0..a.rows()).map(|row| a.span(row).len()));
    rows.into_par_iter().enumerate().with_min_len(1024).for_each_init(
        Vec::new,
        |pairs, (i, flags)| {
            pairs.clear();
            pairs.extend(
                a.row(i).map(|(j, value)| (value.modulus(), a.get(j, i).map_or(0.0, T::modulus))),
            );
            let strongest = pairs.iter().map(|(there, back)| there - back).fold(0.0, f64::max);
            for (flag, &(there, back)) in flags.iter_mut().zip(&*pairs) {
                // However weak, an entry without a mirror is all that keeps an upwind scheme from exactness.
                *flag = there > back && (back == 0.0 || there - back >= UPSTREAM * strongest);
            }
        },
    );
    flags
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{inverse, scramble};

    #[test]
    fn a_shuffled_flow_comes_out_in_order_despite_diffusion() {
        let mut order = Vec::from_iter(0..900);
        order.sort_by_key(|&cell| scramble(cell));
        let places = inverse(&order);
        for diffusion in [0.0, 0.2] {
            let row = |&cell: &u32| {
                let (cell, back) = (cell as usize, -diffusion);
                let near = [
                    (cell % 30 > 0, -1, back - 1.0),
                    (cell >= 30, -30, back - 0.5),
                    (true, 0, 3.0),
                    (cell % 30 < 29, 1, back),
                    (cell < 870, 30, back),
                ];
                let near = near.into_iter().filter(|near| near.0);
                let mut row = Vec::from_iter(
                    near.map(|(_, step, v)| (places[cell.wrapping_add_signed(step)] as usize, v)),
                );
                row.sort_by_key(|entry| entry.0);
                row
            };
            let a = Csr::from_rows(900, order.iter().map(row)).unwrap();
            let new = inverse(&downwind(&a));
            let follows = |i: usize| a.row(i).all(|(j, v)| (v <= -0.5) == (new[j] < new[i]));
            assert!((0..900).all(follows));
        }
    }
}
