//! LU with partial pivoting by panels. faer cannot be interrupted, so it gets a large matrix a part at a time.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor::{lu_in_place, lu_in_place_scratch};
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::{MatMut, Par};
use rayon::prelude::*;
use sparsum_matrix::{interrupt, memory};

use crate::element::{Element, reserve_packing_buffer};
use crate::kernels::subtract_product;

/// The most columns that are factorised, or updated, between two checkpoints.
const AT_ONCE: usize = 2048;
const PANEL: usize = 512;

/// Overwrites `a` with its factors, and gives the order of its rows.
pub(crate) fn factorize<T: Element + faer::traits::ComplexField>(mut a: MatMut<T>) -> Vec<u32> {
    rayon::broadcast(|_| reserve_packing_buffer());
    let (n, threads) = (a.nrows(), Par::rayon(0));
    let width = if n <= AT_ONCE { n.max(1) } else { PANEL };
    let mut order = Vec::from_iter(0..n as u32);
    let (mut sources, mut places) = (memory::zeroed::<u32>(n), memory::zeroed::<u32>(n));
    let mut scratch =
        MemBuffer::new(lu_in_place_scratch::<u32, T>(n, width, threads, Default::default()));
    for k in (0..n).step_by(width) {
        let (left, rest) = a.as_mut().subrows_mut(k, n - k).split_at_col_mut(k);
        let (mut panel, mut right) = rest.split_at_col_mut(width.min(n - k));
        let stack = MemStack::new(&mut scratch);
        lu_in_place(
            panel.as_mut(),
            &mut sources[k..],
            &mut places[k..],
            threads,
            stack,
            Default::default(),
        );

        let moves = sources[k..].iter().map(|&from| from as usize).enumerate();
        let moves = Vec::from_iter(moves.filter(|(to, from)| to != from));
        let rows = Vec::from_iter(moves.iter().map(|&(_, from)| order[k + from]));
        moves.iter().zip(rows).for_each(|(&(to, _), row)| order[k + to] = row);
        let others = Vec::from_iter(left.col_iter_mut().chain(right.as_mut().col_iter_mut()));
        others.into_par_iter().for_each(|mut column| {
            let values = Vec::from_iter(moves.iter().map(|&(_, from)| column[from]));
            moves.iter().zip(values).for_each(|(&(to, _), value)| column[to] = value);
        });

        let (corner, below) = panel.as_ref().split_at_row(panel.ncols());
        for start in (0..right.ncols()).step_by(AT_ONCE) {
            interrupt::checkpoint();
            let count = AT_ONCE.min(right.ncols() - start);
            let (mut upper, rest) =
                right.as_mut().subcols_mut(start, count).split_at_row_mut(panel.ncols());
            solve_unit_lower_triangular_in_place(corner, upper.as_mut(), threads);
            subtract_product(rest, below, upper.as_ref());
        }
    }
    order
}
