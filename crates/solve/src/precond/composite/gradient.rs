//! Recovers the discrete gradient of edge elements from their curl-curl matrix alone.
//!
//! The gradient of a node's hat function is ±1 on the edges that meet there, and the curl cancels
//! on it. Such a star is grown from one edge by adding the edge that lowers the energy most.

use sparsum_backend::{CANCELLATION, priority, random_unit};
use sparsum_matrix::memory::{Collect, Grow};
use sparsum_matrix::{Csr, Scalar, memory};

use crate::rows::RowView;

/// A star is complete once no Jacobi step would change an edge by this much. A missing edge calls
/// for a step of about one.
const CLOSED: f64 = 0.25;
/// The edges at a node.
const SIZES: std::ops::RangeInclusive<usize> = 3..=48;
/// A longer row is no edge of a mesh, and would make the search slow.
const LONGEST_ROW: usize = 200;
const RETRIES: usize = 8;
const SAMPLES: u32 = 24;

/// Edges in rising order, with their signs.
type Star = Vec<(u32, f32)>;

struct Search<'a, T> {
    a: RowView<'a, T>,
    stars: Vec<Star>,
    /// One more than the star at each end of an edge; zero while there is none.
    ends: Vec<[u32; 2]>,
    /// One more than a row's place in `near`; zero if it has none.
    places: Vec<u32>,
    near: Vec<Near<T>>,
    /// Unless zero, the seed of a random factor on each row's weight.
    salt: u32,
}

/// A row that the growing star touches.
struct Near<T> {
    row: usize,
    inverse_diagonal: T,
    weight: f64,
    /// The row times the star, over its diagonal.
    step: T,
    is_free: bool,
}

/// What a sample of the stars shows.
#[derive(Debug, Clone, Copy)]
pub struct Stars {
    /// The usual number of edges at a node.
    size: usize,
    /// If the mass term opposes the curl: about how many modes have a lower frequency.
    pub resonances: Option<f64>,
}

impl Stars {
    /// None unless the rows of `a` are edges.
    pub fn sample<T: Scalar>(a: RowView<'_, T>) -> Option<Self> {
        let mut search = Search::new(a);
        let seeds = (0..SAMPLES).map(|sample| priority(sample) as usize % a.rows());
        let mut stars: Vec<_> = seeds.filter_map(|seed| search.grow(seed, *SIZES.end())).into_vec();
        stars.sort_by_key(Vec::len);
        // Weyl's law, with the energy of a star for the square of the wavenumber.
        let waves = stars.iter().map(|star| -energy(a, star).re()).filter(|&e| e > CANCELLATION);
        let density = waves.map(|energy| 0.1 * energy.powf(1.5)).reduce(|sum, more| sum + more);
        (6 * stars.len() >= SAMPLES as usize).then(|| Self {
            // From the small side, since a search that strays closes around several nodes.
            size: stars[stars.len() / 4].len(),
            resonances: density.map(|sum| sum / stars.len() as f64 * a.rows() as f64),
        })
    }
}

/// The transposed gradient: a row for each node whose gradient has any energy.
pub fn divergence<T: Scalar>(a: &Csr<T>) -> Option<Csr<T>> {
    let a = RowView::Whole(a);
    let (usual, mut search) = (Stars::sample(a)?.size, Search::new(a));
    // Small stars first: their edges then fence in the searches that would stray.
    let larger = std::iter::successors(Some(usual), |limit| Some(limit + limit / 2));
    for limit in [usual].into_iter().chain(larger).map(|limit| limit.min(*SIZES.end())) {
        let before = search.stars.len();
        (0..a.rows()).for_each(|seed| search.claim(seed, limit));
        if limit >= (2 * usual).min(*SIZES.end()) && search.stars.len() == before {
            break;
        }
    }
    // Slivers mislead the search, so the edges that are left get tries with other preferences.
    for _ in 0..RETRIES {
        let before = search.stars.len();
        search.salt += 1;
        (0..a.rows()).for_each(|seed| search.claim(seed, (2 * usual).min(*SIZES.end())));
        if search.stars.len() == before {
            break;
        }
    }
    search.orient();
    // Where nothing conducts, a gradient is a null vector and needs no correction.
    let rows = (search.stars.iter().filter(|star| energy(a, star).modulus() > CANCELLATION))
        .map(|star| star.iter().map(|&(edge, sign)| (edge as usize, T::from_real(sign.into()))));
    Some(Csr::from_rows(a.rows(), rows).expect("edges are rows of the matrix"))
}

fn entry<T: Scalar>(a: RowView<'_, T>, row: usize, column: usize) -> T {
    a.row(row).find(|entry| entry.0 == column).map_or(T::ZERO, |entry| entry.1)
}

/// `sᵀ A s` as a share of what the diagonal adds to it.
fn energy<T: Scalar>(a: RowView<'_, T>, star: &Star) -> T {
    let (mut energy, mut diagonal) = (T::ZERO, T::ZERO);
    for &(edge, sign) in star {
        for (column, value) in a.row(edge as usize) {
            if let Ok(at) = star.binary_search_by_key(&(column as u32), |member| member.0) {
                energy += value.scaled((sign * star[at].1).into());
                diagonal += if column == edge as usize { value } else { T::ZERO };
            }
        }
    }
    energy.over(diagonal)
}

impl<'a, T: Scalar> Search<'a, T> {
    fn new(a: RowView<'a, T>) -> Self {
        let (ends, places) = (memory::zeroed::<[u32; 2]>(a.rows()), memory::zeroed(a.rows()));
        Self { a, stars: Vec::new(), ends, places, near: Vec::new(), salt: 0 }
    }

    /// Finds the stars at the ends of an edge that have none yet.
    fn claim(&mut self, seed: usize, limit: usize) {
        while self.ends[seed][1] == 0 {
            let Some(star) = self.grow(seed, limit) else { return };
            for &(edge, _) in &star {
                let ends = &mut self.ends[edge as usize];
                ends[usize::from(ends[0] != 0)] = self.stars.len() as u32 + 1;
            }
            self.stars.append_one(star);
        }
    }

    fn touch(&mut self, row: usize) -> &mut Near<T> {
        if self.places[row] == 0 {
            let diagonal = entry(self.a, row, row);
            let bias = if self.salt == 0 { 1.0 } else { random_unit(row, self.salt).exp() };
            self.near.push(Near {
                row,
                inverse_diagonal: T::ONE.over(diagonal),
                weight: diagonal.modulus() * bias,
                step: T::ZERO,
                is_free: self.ends[row][1] == 0,
            });
            self.places[row] = self.near.len() as u32;
        }
        &mut self.near[self.places[row] as usize - 1]
    }

    fn grow(&mut self, seed: usize, limit: usize) -> Option<Star> {
        self.near.drain(..).for_each(|near| self.places[near.row] = 0);
        let (mut star, mut edge, mut sign) = (Star::new(), seed, 1.0);
        while star.len() < limit && self.a.row(edge).len() <= LONGEST_ROW {
            self.touch(edge).is_free = false;
            // Two nodes share one edge at most.
            if let Some(other) = (self.ends[edge][0] as usize).checked_sub(1) {
                for at in 0..self.stars[other].len() {
                    self.touch(self.stars[other][at].0 as usize).is_free = false;
                }
            }
            star.push((edge as u32, sign as f32));
            for (row, value) in self.a.row(edge) {
                let near = self.touch(row);
                near.step += (value * near.inverse_diagonal).scaled(sign);
            }
            if self.near.iter().all(|near| near.step.modulus_squared() < CLOSED * CLOSED) {
                star.sort_unstable_by_key(|member| member.0);
                return SIZES.contains(&star.len()).then_some(star);
            }
            let gain = |near: &&Near<T>| (near.step.modulus_squared() * near.weight).to_bits();
            let best = self.near.iter().filter(|near| near.is_free).max_by_key(gain)?;
            (edge, sign) = (best.row, -best.step.re().signum());
        }
        None
    }

    /// Turns stars so that each edge leaves one node and enters the other. Only then do the nodes'
    /// constants have no gradient, as multigrid expects.
    fn orient(&mut self) {
        let mut is_settled = memory::zeroed::<bool>(self.stars.len());
        for root in 0..self.stars.len() {
            let mut pending = memory::filled(root, usize::from(!is_settled[root]));
            is_settled[root] = true;
            while let Some(node) = pending.pop() {
                for at in 0..self.stars[node].len() {
                    let (edge, sign) = self.stars[node][at];
                    for end in self.ends[edge as usize].into_iter().filter(|&end| end != 0) {
                        let other = end as usize - 1;
                        if !std::mem::replace(&mut is_settled[other], true) {
                            if self.stars[other].contains(&(edge, sign)) {
                                self.stars[other].iter_mut().for_each(|member| member.1 *= -1.0);
                            }
                            pending.push(other);
                        }
                    }
                }
            }
        }
    }
}
