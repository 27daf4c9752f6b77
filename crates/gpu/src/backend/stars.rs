//! The search for the discrete gradient on the device, in batches of seeds.

use sparsum_backend::incidence::{
    EdgeBasis, FEW_SEARCHES, MOST_TRIES, STAR_SIZES, StarPass, StarSearch,
};
use sparsum_backend::{Algebra, EntryMap, Incidence, Result, Shape};
use sparsum_matrix::Scalar;

use super::cuda::Cuda;
use super::incidence::Slots;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::Grid;
use crate::runtime::launch::{Argument, Words, fields, launch};

/// A batch is fenced in by the stars of the earlier ones. So many seeds fill a card a few times.
const SEEDS_PER_BATCH: usize = 1 << 14;
/// With these, the first batch has about one seed for each node.
const MOST_BATCHES: usize = 8;
/// The second admits those that have lost to a candidate which then lost itself.
const CONTESTS: usize = 2;

pub struct Stars<T> {
    cuda: Cuda,
    a: Matrix<T>,
    is_imaginary: bool,
    weights: Buffer<[f64; 2]>,
    slots: Slots,
    /// By the stars' names.
    sizes: Buffer<u32>,
    steps: Buffer<f32>,
    is_dropped: Buffer<u32>,
}

/// The kernels' `Stars`.
impl<T> Argument for Stars<T> {
    fn push(&self, words: &mut Words) {
        fields![self.slots, self.sizes, self.steps, self.is_dropped].push(words);
    }
}

impl<T: Scalar> Stars<T> {
    pub fn new(cuda: &Cuda, a: &Matrix<T>, basis: EdgeBasis) -> Result<Self> {
        let EdgeBasis { is_imaginary, has_soft_twins, has_inner_functions } = basis;
        let (rows, weights) = (a.rows(), cuda.buffer(a.rows())?);
        launch!(
            cuda,
            Stars::<T>::weigh_edges,
            a.grid(),
            a,
            is_imaginary,
            has_soft_twins,
            has_inner_functions,
            weights
        );
        Ok(Self {
            cuda: cuda.clone(),
            a: a.clone(),
            is_imaginary,
            weights,
            slots: cuda.zeroed(rows)?,
            sizes: cuda.buffer(2 * rows)?,
            steps: cuda.zeroed(2 * rows)?,
            is_dropped: cuda.zeroed(2 * rows)?,
        })
    }
}

impl<T: Scalar> StarSearch<Cuda> for Stars<T> {
    fn search(&mut self, pass: StarPass) -> Result<bool> {
        let (cuda, a, rows, stars) = (&self.cuda, &self.a, self.a.rows(), &*self);
        assert!(pass.limit <= STAR_SIZES[1]);
        let (kinds, totals) = (cuda.buffer::<u8>(rows)?, cuda.zeroed::<u32>(2)?);
        launch!(
            cuda,
            Stars::<T>::mark_seeds,
            a.grid(),
            a,
            self.weights,
            self.slots,
            pass.number > 0,
            pass.is_narrow,
            kinds,
            totals
        );
        let [open, gaps] = totals.elements(0)?.map(|count| count as usize);
        if open == 0 {
            return Ok(false);
        }
        let tries = (FEW_SEARCHES / gaps.max(1)).clamp(1, MOST_TRIES);
        let batches = if pass.number == 0 {
            MOST_BATCHES
        } else {
            open.div_ceil(SEEDS_PER_BATCH).min(MOST_BATCHES)
        };
        let room = open.min(rows.div_ceil(batches)) + gaps * (tries - 1);
        let (count, seeds, members) = (
            cuda.buffer::<u32>(1)?,
            cuda.buffer::<[u32; 2]>(room)?,
            cuda.buffer::<u32>(room * STAR_SIZES[1])?,
        );
        let (sizes, steps, keys, has_won) = (
            cuda.buffer::<u32>(room)?,
            cuda.buffer::<f32>(room)?,
            cuda.buffer::<u64>(room)?,
            cuda.buffer::<u32>(room)?,
        );
        let all = fields![count, seeds, members, sizes, steps, keys, has_won];
        let (claims, has_found) = (cuda.buffer::<u64>(2 * rows)?, cuda.zeroed::<u32>(1)?);
        let warps = Grid {
            blocks: room.div_ceil(4).min(32 * cuda.multiprocessors),
            threads: 4 * 32,
            shared_bytes: 0,
        };
        let rules =
            fields![pass.number, pass.limit, pass.closed, pass.is_lenient, self.is_imaginary];
        for batch in (0..batches).map(|turn| (turn + 13 * pass.number) % batches) {
            count.clear();
            launch!(
                cuda,
                Stars::<T>::list_seeds,
                Grid::threads(rows.div_ceil(batches)),
                rows,
                batch,
                batches,
                tries,
                kinds,
                self.slots,
                all
            );
            launch!(cuda, Stars::<T>::grow_stars, warps, a, self.weights, stars, rules, kinds, all);
            if pass.is_trial {
                launch!(
                    cuda,
                    Stars::<T>::challenge_stars,
                    warps,
                    stars,
                    all,
                    None::<u64>,
                    has_found
                );
                continue;
            }
            for _ in 0..CONTESTS {
                claims.clear();
                launch!(cuda, Stars::<T>::challenge_stars, warps, stars, all, claims, has_found);
                launch!(cuda, Stars::<T>::drop_stars, cuda.looping(2 * rows), 2 * rows, stars);
                launch!(cuda, Stars::<T>::claim_second_ends, warps, all, claims);
                launch!(cuda, Stars::<T>::decide_stars, warps, self.slots, all, claims);
                launch!(cuda, Stars::<T>::place_stars, warps, stars, all);
            }
        }
        Ok(has_found.element(0)? != 0)
    }

    fn gradient(&mut self) -> Result<Matrix<f64>> {
        let (cuda, steps, has_loose) = (&self.cuda, &self.steps, self.cuda.zeroed::<u32>(1)?);
        launch!(
            cuda,
            Stars::<T>::find_loose,
            cuda.looping(steps.len()),
            steps.len(),
            steps,
            has_loose
        );
        let (g, names) = cuda.incidence_of(&self.slots)?;
        if has_loose.element(0)? == 0 {
            return cuda.oriented(g);
        }
        let weights = if self.is_imaginary { [0.0, 1.0] } else { [1.0, 0.0] };
        let (curl, edges_of) =
            (cuda.map_entries(&self.a, EntryMap::Parts(weights))?, cuda.transpose(&g, false)?);
        let (energies, partners) =
            (cuda.galerkin::<f64>(&edges_of, &curl, &g)?, cuda.buffer::<u32>(g.cols())?);
        launch!(
            cuda,
            Stars::<T>::find_partners,
            Grid::threads(g.cols()),
            energies,
            g,
            edges_of,
            names,
            steps,
            partners
        );
        launch!(cuda, Stars::<T>::join_partners, cuda.looping(g.rows()), g, partners, self.slots);
        cuda.oriented(cuda.incidence_of(&self.slots)?.0)
    }
}
