//! Incidence matrices of edges and faces on the device.

use sparsum_backend::incidence::{Cells, EdgeBasis, StarSearch};
use sparsum_backend::{EntryMap, Incidence, Result, Shape, Storage};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::matrix::Matrix;
use super::stars::Stars;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::launch;

/// A slot has room for the name of a set, which is up to twice a row, and a sign.
const MOST_ROWS: usize = (1 << 30) - 1;

/// Hooking mostly ends within so many rounds. Looking at its flag costs more than a spare round does.
const USUAL_ROUNDS: usize = 8;

/// The two sets that each row lies in, as the kernels describe them.
pub type Slots = Buffer<[u32; 2]>;

impl Cuda {
    /// A column for each set, and the name of each.
    pub(super) fn incidence_of(&self, slots: &Slots) -> Result<(Matrix<f64>, Buffer<u32>)> {
        let (rows, grid) = (slots.len(), self.looping(slots.len()));
        let (lengths, is_named) = (self.buffer(rows)?, self.zeroed(2 * rows)?);
        launch!(self, Incidence::<f64>::count_sets, grid, rows, slots, lengths, is_named);
        let (numbers, count) = self.scan(&is_named)?;
        let (g, names) = (self.shaped(&lengths, count)?, self.buffer(count)?);
        launch!(self, Incidence::<f64>::fill_sets, grid, slots, numbers, g, names);
        Ok((g, names))
    }

    /// Turns the columns so that each row leaves one set and enters the other.
    pub(super) fn oriented(&self, g: Matrix<f64>) -> Result<Matrix<f64>> {
        let (n, grid) = (g.cols(), self.looping(g.cols()));
        let (links, next) = (self.buffer::<u32>(n)?, self.buffer::<u32>(n)?);
        launch!(self, Incidence::<f64>::first_links, grid, n, links, next);
        let last_busy_round = self.zeroed::<u32>(1)?;
        for round in 1usize.. {
            launch!(
                self,
                Incidence::<f64>::hook_roots,
                self.looping(g.rows()),
                g,
                links,
                next,
                round,
                last_busy_round
            );
            launch!(self, Incidence::<f64>::reach_roots, grid, n, next, links);
            if round >= USUAL_ROUNDS
                && round % 2 == 0
                && last_busy_round.element(0)? as usize != round
            {
                break;
            }
        }
        launch!(
            self,
            Incidence::<f64>::turn_columns,
            self.looping(g.entries()),
            g.entries(),
            g.columns,
            links,
            g.values
        );
        Ok(g)
    }
}

impl Incidence for Cuda {
    fn map_entries<T: Scalar, U: Scalar>(&self, a: &Matrix<T>, map: EntryMap) -> Result<Matrix<U>> {
        assert!(size_of::<U>() >= size_of::<f64>());
        let (kind, [re, im]) = match map {
            EntryMap::Parts(weights) => (0usize, weights),
            EntryMap::Sign => (1, [0.0; 2]),
            EntryMap::Square => (2, [0.0; 2]),
        };
        let (n, values, parts) = (a.entries(), self.buffer::<U>(a.entries())?, size_of::<U>() / 8);
        launch!(
            self,
            Incidence::<T>::map_entries,
            self.looping(n),
            n,
            a.values,
            kind,
            re,
            im,
            parts,
            values
        );
        Ok(Matrix::new(a.cols(), a.offsets.clone(), a.columns.clone(), values))
    }

    fn rate_lengths<T: Scalar>(
        &self,
        a: &Matrix<T>,
        among: Option<&Buffer<f64>>,
        table: &[f64],
    ) -> Result<Buffer<f64>> {
        assert!(among.is_none_or(|among| among.len() == a.cols()) && !table.is_empty());
        let (rates, last, table) = (self.buffer(a.rows())?, table.len() - 1, self.vector(table)?);
        launch!(self, Incidence::<T>::rate_lengths, a.grid(), a, among, table, last, rates);
        Ok(rates)
    }

    fn vector_fields(
        &self,
        nodes: &Matrix<f64>,
        [x, y, z]: &[Buffer<f64>; 3],
    ) -> Result<Matrix<f64>> {
        assert_eq!([x.len(), y.len(), z.len()], [nodes.rows(); 3]);
        let fields = self.blank(nodes.rows(), 3 * nodes.cols(), 3 * nodes.entries())?;
        launch!(self, Incidence::<f64>::vector_fields, nodes.grid(), nodes, x, y, z, fields);
        Ok(fields)
    }

    fn star_search<T: Scalar>(
        &self,
        a: &Matrix<T>,
        basis: EdgeBasis,
    ) -> Result<Option<Box<dyn StarSearch<Self>>>> {
        (a.rows() <= MOST_ROWS).then(|| Ok(Box::new(Stars::new(self, a, basis)?) as _)).transpose()
    }

    fn cells<T: Scalar>(&self, a: &Matrix<T>) -> Result<Option<Cells<Self, T>>> {
        let rows = a.rows();
        if rows > MOST_ROWS {
            return Ok(None);
        }
        let (slots, by_name) = (self.zeroed::<[u32; 2]>(rows)?, self.buffer::<T>(2 * rows)?);
        launch!(self, Incidence::<T>::find_cells, Grid::threads(rows), a, slots, by_name);
        launch!(self, Incidence::<f64>::settle_claims, self.looping(rows), rows, slots);
        let (g, names) = self.incidence_of(&slots)?;
        let (n, weights) = (g.cols(), self.buffer(g.cols())?);
        launch!(self, Incidence::<T>::gather_named, self.looping(n), n, names, by_name, weights);
        Ok(Some((self.oriented(g)?, weights)))
    }
}
