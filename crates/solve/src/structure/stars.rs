//! Finds the edges that meet at a node, from the curl-curl matrix alone.
//!
//! The gradient of a node's hat function is ±1 on those edges, and the curl cancels on it. Such a
//! star is grown from one edge, by adding the edge that lowers the energy most.

use std::ops::RangeInclusive;

use sparsum_backend::incidence::{EdgeBasis, STAR_SIZES, TIGHTLY_CLOSED};
use sparsum_backend::{CANCELLATION, priority, random_unit};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Scalar, memory};

use super::edge_basis::Basis;
use super::incidence::{Member, sign};
use crate::rows::RowView;

/// A star can be complete once no Jacobi step would change an edge by this much. A missing edge calls
/// for a step of about one.
pub const CLOSED: f64 = 0.25;

/// The edges at a node.
pub const SIZES: RangeInclusive<usize> = STAR_SIZES[0]..=STAR_SIZES[1];
/// A search that touches more rows has left the mesh's edges.
const MOST_NEAR: usize = 1 << 10;

/// On tetrahedra 40 to 80% of the searches succeed, so as many failures in a row rule out edges.
const FIRST_SAMPLES: usize = 16;
const SAMPLES: usize = 32;
const ROWS_PER_TASK: usize = 1 << 12;

/// Edges in rising order.
pub type Star = Vec<Member>;

/// The real matrix in which stars are looked for.
pub struct Curl<'a, T> {
    a: RowView<'a, T>,
    /// Whether that is the imaginary part. The other one holds the conductivity, which may be large.
    is_imaginary: bool,
    basis: Basis,
    /// The [`Curl::weights`] of every row, or of none.
    known: Vec<[f64; 2]>,
}

/// The scratch memory of a search.
pub struct Search<'a, T> {
    curl: &'a Curl<'a, T>,
    /// A hash table of one more than a row, and of its place in `near`.
    places: [[u32; 2]; 2 * MOST_NEAR],
    /// The places of one row's columns, and which of those are still to be found.
    found: [u16; MOST_NEAR],
    missing: [u16; MOST_NEAR],
    near: Vec<Near>,
    /// For each of those, the leading bits of what its joining would gain, and then its place.
    gains: [i32; MOST_NEAR],
    /// Unless zero, the seed of a random factor on each row's weight.
    pub salt: u32,
    /// The step below which a star counts as complete.
    pub closed: f64,
    /// Whether the steps of rows that are softer than the seed count for less. A part of a star may then
    /// be closed, so the search goes on, and keeps what had the least energy.
    pub is_lenient: bool,
}

/// A row that the growing star touches.
struct Near {
    row: u32,
    slot: u16,
    /// The edges of the star that touch it.
    members: u16,
    inverse_diagonal: f64,

    /// Zero if it may not join.
    weight: f64,
    /// The square of the step from which it leaves the star open.
    open: f64,
    /// The row times the star, over its diagonal.
    step: f64,
}

/// What a sample of the stars shows.
#[derive(Debug, Clone, Copy)]
pub struct Stars {
    /// The usual number of edges at a node.
    pub size: usize,
    /// The step below which most are complete.
    pub closed: f64,

    /// Whether each edge of one touches just two others, as in the plane. So do the faces round an edge.
    pub are_rings: bool,
    /// If the mass term opposes the curl: about how many modes have a lower frequency.
    pub resonances: Option<f64>,
    basis: Basis,
    is_imaginary: bool,
}

impl Stars {
    /// None unless some rows of `a` are edges.
    pub fn sample<T: Scalar>(a: RowView<'_, T>) -> Option<Self> {
        let basis = Basis::sample(a);
        let parts = [false, true].into_iter().take(1 + usize::from(T::IS_COMPLEX));
        parts
            .map(|is_imaginary| Curl { a, is_imaginary, basis, known: Vec::new() })
            .find_map(|curl| Self::of(&curl))
    }

    fn of<T: Scalar>(curl: &Curl<'_, T>) -> Option<Self> {
        let seeds = seeds(curl.a.rows(), 16 * SAMPLES).filter(|&seed| curl.diagonal(seed) != 0.0);
        let (mut stars, mut steps) = (Vec::new(), Vec::new());
        // In parallel, since a card solves other kinds of matrix in ten times what their failures take.
        for seeds in Vec::from_iter(seeds.take(SAMPLES)).chunks(FIRST_SAMPLES) {
            let found = parallel::map(seeds.iter(), Grain::One, |&seed| {
                let mut search = Search::new(curl);
                search.grow(seed, *SIZES.end(), |_| true).map(|star| (star, search.largest_step()))
            });
            for (star, step) in found.into_iter().flatten() {
                stars.push(star);
                steps.push(step);
            }
            if stars.is_empty() {
                return None;
            }
        }
        stars.sort_by_key(Vec::len);
        steps.sort_by(f64::total_cmp);
        // Weyl's law, with the energy of a star for the square of the wavenumber.
        let waves = stars.iter().map(|star| -curl.energy(star)).filter(|&e| e > CANCELLATION);
        let density = waves.map(|energy| 0.1 * energy.powf(1.5)).reduce(|sum, more| sum + more);
        (8 * stars.len() >= SAMPLES).then(|| Self {
            // From the small side, since a search that strays closes around several nodes.
            size: stars[stars.len() / 4].len(),
            are_rings: 2 * stars.iter().filter(|star| curl.is_ring(star)).count() > stars.len(),
            closed: (3.0 * steps[steps.len() / 2]).clamp(TIGHTLY_CLOSED, CLOSED),

            resonances: density.map(|sum| sum / stars.len() as f64 * curl.a.rows() as f64),
            basis: curl.basis,
            is_imaginary: curl.is_imaginary,
        })
    }

    pub fn edge_basis(self) -> EdgeBasis {
        let Basis { has_soft_twins, has_inner_functions } = self.basis;
        EdgeBasis { is_imaginary: self.is_imaginary, has_soft_twins, has_inner_functions }
    }

    /// The matrix, ready for searches all over it.
    pub fn curl<T: Scalar>(self, a: RowView<'_, T>) -> Curl<'_, T> {
        let Self { is_imaginary, basis, .. } = self;
        let curl = Curl { a, is_imaginary, basis, known: Vec::new() };
        let mut known = memory::zeroed(a.rows());
        parallel::for_each(
            known.chunks_mut(ROWS_PER_TASK).enumerate(),
            Grain::Small,
            |(task, part)| {
                (task * ROWS_PER_TASK..)
                    .zip(part)
                    .for_each(|(row, known)| *known = curl.weights(row));
            },
        );
        Curl { known, ..curl }
    }
}

#[inline(always)]
fn first_slot(row: u32) -> usize {
    (row.wrapping_mul(0x9e37_79b9) >> 16) as usize % (2 * MOST_NEAR)
}

fn seeds(rows: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count as u32).map(move |sample| priority(sample) as usize % rows)
}

impl<'a, T: Scalar> Curl<'a, T> {
    /// The real part of a matrix, for a few searches.
    pub fn new(a: RowView<'a, T>) -> Self {
        Self { a, is_imaginary: false, basis: Basis::LOWEST_ORDER, known: Vec::new() }
    }

    #[inline]
    fn part(&self, value: T) -> f64 {
        if T::IS_COMPLEX && self.is_imaginary { value.im() } else { value.re() }
    }

    /// Zero for a row that takes no part.
    #[inline]
    pub fn diagonal(&self, row: usize) -> f64 {
        self.weights(row)[0]
    }

    /// A row's diagonal, and a preference for it. Taking the edges with many cells round them
    /// first lets up to a third more searches succeed.
    #[inline(always)]
    fn weights(&self, row: usize) -> [f64; 2] {
        if let Some(&known) = self.known.get(row) { known } else { self.find_weights(row) }
    }

    #[inline(always)]
    fn prefetch(&self, row: usize) {
        if let Some(known) = self.known.get(row..=row) {
            let (columns, values) = self.a.slices(row);
            memory::prefetch(known, 0);
            memory::prefetch(columns, 0);
            memory::prefetch(values, 0);
        }
    }

    fn find_weights(&self, row: usize) -> [f64; 2] {
        let (of, len) = (|row| self.part(self.a.entry(row, row)), self.a.row(row).len() as f64);
        [
            if self.basis.is_lowest_order(self.a, row, |row| of(row).abs()) {
                of(row)
            } else {
                0.0
            },
            len * len.sqrt(),
        ]
    }

    /// The rows that one is coupled to.
    pub fn beside(&self, row: usize) -> impl Iterator<Item = usize> + Clone {
        self.a.row(row).map(|entry| entry.0)
    }

    /// The entries of `A s`, with repeated rows.
    pub fn forces(&self, star: &Star) -> impl Iterator<Item = (usize, f64)> {
        star.iter().flat_map(move |&(edge, is_turned)| {
            self.a
                .row(edge as usize)
                .map(move |(row, value)| (row, sign(is_turned) * self.part(value)))
        })
    }

    fn is_ring(&self, star: &Star) -> bool {
        let touches =
            |i: u32| star.iter().filter(move |j| self.a.entry(i as usize, j.0 as usize) != T::ZERO);
        star.iter().all(|member| touches(member.0).count() <= 3)
    }

    /// `sᵀ A s` as a share of what the diagonal adds to it.
    fn energy(&self, star: &Star) -> f64 {
        let value = |row: usize| {
            star.iter().find(|member| member.0 as usize == row).map_or(0.0, |member| sign(member.1))
        };
        self.forces(star).map(|(row, force)| value(row) * force).sum::<f64>()
            / star.iter().map(|member| self.diagonal(member.0 as usize)).sum::<f64>()
    }
}

impl<'a, T: Scalar> Search<'a, T> {
    pub fn new(curl: &'a Curl<'a, T>) -> Self {
        Self {
            curl,
            places: [[0; 2]; 2 * MOST_NEAR],
            found: [0; MOST_NEAR],
            missing: [0; MOST_NEAR],
            near: Vec::new(),
            gains: [0; MOST_NEAR],
            salt: 0,
            closed: CLOSED,
            is_lenient: false,
        }
    }

    /// The place of a row in `near`. Its weight is its diagonal in `unit`s.
    #[inline(always)]
    fn touch(&mut self, row: usize, unit: f64) -> usize {
        let mut slot = first_slot(row as u32);
        while self.places[slot][0] != 0 {
            if self.places[slot][0] == row as u32 + 1 {
                return self.places[slot][1] as usize;
            }
            slot = (slot + 1) % self.places.len();
        }
        let [diagonal, preference] = self.curl.weights(row);
        let bias =
            if self.salt == 0 { 1.0 } else { (1.0 + 0.5 * random_unit(row, self.salt)).powi(2) };
        self.near.push(Near {
            row: row as u32,
            slot: slot as u16,
            members: 0,
            inverse_diagonal: if diagonal == 0.0 { 0.0 } else { 1.0 / diagonal },
            weight: (diagonal * unit).abs() * preference * bias,
            step: 0.0,
            open: self.closed.powi(2)
                / if self.is_lenient { (diagonal * unit).abs().min(1.0) } else { 1.0 },
        });
        self.places[slot] = [row as u32 + 1, self.near.len() as u32 - 1];
        self.near.len() - 1
    }

    /// The place of the row that gains most, among those that may join.
    #[inline(always)]
    fn best_admitted(&mut self, may_join: &mut impl FnMut(usize) -> bool) -> Option<usize> {
        loop {
            // Whole vectors at a time: the gains beyond those in use are zero.
            let mut most = [0; 16];
            for gains in self.gains[..self.near.len().next_multiple_of(16)].as_chunks::<16>().0 {
                (0..16).for_each(|lane| most[lane] = most[lane].max(gains[lane]));
            }
            let most = most.into_iter().fold(0, i32::max) as usize;
            let best = (most >= MOST_NEAR).then_some(most % MOST_NEAR)?;
            if may_join(self.near[best].row as usize) {
                return Some(best);
            }
            (self.near[best].weight, self.gains[best]) = (0.0, 0);
        }
    }

    /// The largest step that the last star has left.
    pub fn largest_step(&self) -> f64 {
        self.near.iter().map(|near| near.step.abs()).fold(0.0, f64::max)
    }

    /// A star through `seed` of at most `limit` edges, or else the edges that were tried. Each further edge that
    /// `may_join` does so at once.
    pub fn grow(
        &mut self,
        seed: usize,
        limit: usize,
        may_join: impl FnMut(usize) -> bool,
    ) -> Result<Star, Star> {
        // The baseline instructions have no maximum of integers.
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || self.grow_inline(seed, limit, may_join),
        )
    }

    #[inline(always)]
    fn grow_inline(
        &mut self,
        seed: usize,
        limit: usize,
        mut may_join: impl FnMut(usize) -> bool,
    ) -> Result<Star, Star> {
        self.gains[..self.near.len()].fill(0);
        self.near.drain(..).for_each(|near| self.places[near.slot as usize] = [0; 2]);
        let (curl, mut star, mut open_rows) = (self.curl, Star::with_capacity(limit.min(24)), 0);
        let unit = curl.diagonal(seed).inverse_or_zero();
        let (mut best, mut is_turned) = (self.touch(seed, unit), false);
        // The energy in `unit`s, and its least value on a closed star with that star's size.
        let (mut energy, mut least) = (0.0, (f64::INFINITY, 0));
        loop {
            let edge = self.near[best].row as usize;
            if star.len() == limit || self.near.len() + curl.a.row(edge).len() >= MOST_NEAR {
                break;
            }
            energy += (1.0 - 2.0 * self.near[best].step.abs()) * curl.diagonal(edge) * unit;
            star.push((edge as u32, is_turned));
            (self.near[best].weight, self.gains[best]) = (0.0, 0);
            // Whether a row is new cannot be predicted, so the new ones get a loop of their own.
            let ((rows, values), mut count) = (curl.a.slices(edge), 0);
            for (at, &row) in rows.iter().enumerate() {
                let [key, place] = self.places[first_slot(row)];
                (self.found[at], self.missing[count]) = (place as u16, at as u16);
                count += usize::from(key != row + 1);
            }
            // Each of them is about to join this star or the next.
            self.missing[..count].iter().for_each(|&at| curl.prefetch(rows[at as usize] as usize));
            for at in 0..count {
                let at = self.missing[at] as usize;
                self.found[at] = self.touch(rows[at] as usize, unit) as u16;
            }
            for (place, &value) in self.found.iter().map(|&place| place as usize).zip(values) {
                let near = &mut self.near[place];
                open_rows -= usize::from(near.step.powi(2) >= near.open);
                near.step += sign(is_turned) * curl.part(value) * near.inverse_diagonal;
                open_rows += usize::from(near.step.powi(2) >= near.open);
                near.members += 1;
                // An edge of the same node shares cells with many members; this halves the strays.
                let gain = (near.step * f64::from(near.members)).powi(2) * near.weight;
                self.gains[place] =
                    ((gain as f32).to_bits() as usize / MOST_NEAR * MOST_NEAR + place) as i32;
            }
            if open_rows == 0 && SIZES.contains(&star.len()) {
                least = if energy < least.0 { (energy, star.len()) } else { least };
                if !self.is_lenient {
                    break;
                }
            }
            let Some(next) = self.best_admitted(&mut may_join) else { break };
            best = next;
            is_turned = self.near[best].step > 0.0;
        }
        if least.1 == 0 {
            return Err(star);
        }
        star.truncate(least.1);
        star.sort_unstable();
        Ok(star)
    }
}
