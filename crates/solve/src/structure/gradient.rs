//! The host's search for the discrete gradient of edge elements: the [stars](super::stars) of all nodes.
//!
//! Most are found in [clusters](super::cluster), and the rest by [passes](super::passes) over the edges that lack an end.
//! A search may close around several nodes, or on a part of one. So the smallest and the most tightly
//! closed stars are taken first, and their edges fence in later searches. Two true stars share one edge
//! at most; where two share more, the worse is dropped. Batches of searches run in parallel, and their
//! results are taken in order, so that the threads do not matter.

use std::ops::Range;

use sparsum_backend::Result;
use sparsum_backend::incidence::{FEW_SEARCHES, LOOSENING, MOST_TRIES, StarPass, TIGHTLY_CLOSED};
use sparsum_graph::pieces;
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::cluster::Cluster;
use super::incidence::{gradient_of, sign};
use super::passes::fill_gaps;
use super::stars::{Curl, SIZES, Search, Star, Stars};
use crate::rows::RowView;

/// In a batch, about one search in ten finds the same star as another.
const BATCHES: usize = 32;
/// But a batch with fewer open edges than this is not worth the threads' meeting.
const SEEDS_PER_BATCH: usize = 1000;
/// Clusters start from one edge in so many. Those that lie on walls would all fail.
const SEED_SHARE: usize = 4;
const FEWEST_CLUSTERS: usize = 32;
const CLUSTER_BATCHES: usize = 20;
const SEEDS_PER_TASK: usize = 64;
struct Nodes {
    /// Empty where one was dropped.
    stars: Vec<Star>,
    /// The largest step that each has left.
    steps: Vec<f64>,
    /// One more than the star at each end of an edge; zero while there is none, and then last.
    ends: Vec<[u32; 2]>,
}

/// The search of a whole matrix on the host.
pub fn search_on_host<T: Scalar>(a: &Csr<T>, sample: Stars) -> Result<Csr<f64>> {
    let curl = sample.curl(RowView::Whole(a));
    let mut nodes = Nodes { stars: Vec::new(), steps: Vec::new(), ends: memory::zeroed(a.rows()) };
    nodes.search_in_clusters(&curl, sample);
    fill_gaps(sample, &mut |pass| Ok(nodes.search(&curl, pass)))?;
    nodes.join_parts(&curl);
    // Nodes in the order of their edges keep what locality those have.
    let middle = |star: &Star| star.get(star.len() / 2).map(|member| member.0);
    let mut order =
        nodes.stars.iter().enumerate().filter_map(|(k, star)| Some((middle(star)?, k))).into_vec();
    order.sort_unstable();
    Ok(gradient_of(a.rows(), order.len(), |node| &nodes.stars[order[node].1]))
}

impl Nodes {
    /// Finds nearly all stars that close tightly.
    fn search_in_clusters<T: Scalar>(&mut self, curl: &Curl<'_, T>, sample: Stars) {
        let rows = self.ends.len();
        let limits = [3 * sample.size / 2, 2 * sample.size].map(|limit| limit.min(*SIZES.end()));
        let (mut has_failed, mut count) = (memory::zeroed::<bool>(rows), FEWEST_CLUSTERS);
        // A batch is to find this many stars, so that few of its clusters overlap.
        let wanted = 2 * rows / sample.size / CLUSTER_BATCHES;
        // Steps of the golden ratio keep the seeds of a batch apart.
        let stride = ((0.618_033_988_749_895 * rows as f64) as usize..)
            .find(|&stride| gcd(stride, rows) == 1)
            .expect("there are primes");
        let mut scattered = std::iter::successors(Some(0), |row| {
            Some(if row + stride < rows { row + stride } else { row + stride - rows })
        })
        .take(rows / SEED_SHARE);
        loop {
            let is_seed = |&row: &usize| {
                self.ends[row][1] == 0 && !has_failed[row] && curl.diagonal(row) != 0.0
            };
            let seeds = scattered.by_ref().filter(is_seed).take(count).into_vec();
            if seeds.is_empty() {
                return;
            }
            let found =
                parallel::map(seeds.chunks(seeds.len().div_ceil(64)), Grain::One, |seeds| {
                    let (mut search, mut cluster) = (Search::new(curl), Cluster::new(&self.ends));
                    search.closed = sample.closed;
                    seeds
                        .iter()
                        .flat_map(|&seed| cluster.grow(&mut search, seed, limits))
                        .into_vec()
                });
            let mut results = found.into_iter().flatten().into_vec().into_iter();
            let searches = results.len();
            while let Some(result) = results.next() {
                // Other threads have had these in their caches, and now wait for this one.
                let ahead = |steps: usize| results.as_slice().iter().skip(steps).take(1).flatten();
                ahead(6).for_each(|(star, _)| memory::prefetch(star, 0));
                for &(edge, _) in ahead(2).flat_map(|(star, _)| star) {
                    memory::prefetch(&self.ends[edge as usize], 0);
                }
                match result {
                    Ok((star, step)) => self.offer(star, step),
                    Err(tried) => tried.iter().for_each(|edge| has_failed[edge.0 as usize] = true),
                }
            }
            count = (count * wanted / searches).clamp(FEWEST_CLUSTERS, 2 * count);
        }
    }

    /// Tells whether it has found any star.
    fn search<T: Scalar>(&mut self, curl: &Curl<'_, T>, pass: StarPass) -> bool {
        let (rows, before) = (self.ends.len(), self.stars.len());
        let is_open = |&row: &usize| self.ends[row][1] == 0 && curl.diagonal(row) != 0.0;
        // Such an edge joins nodes that are hard to find, or one of them to a wall.
        let is_gap = |row: usize| {
            let beside = curl.beside(row).filter(|&other| curl.diagonal(other) != 0.0);
            2 * beside.clone().filter(|&other| self.ends[other][0] != 0).count() >= beside.count()
        };
        let of_piece = |rows: Range<usize>| {
            let open = rows
                .filter(is_open)
                .map(|row| (row, pass.number > 0 && self.ends[row][0] == 0 && is_gap(row)));
            open.filter(|seed| seed.1 || !pass.is_narrow).into_vec()
        };
        let open = parallel::map(pieces(rows, 8 * rows), Grain::Small, of_piece)
            .into_iter()
            .flatten()
            .into_vec();
        let gaps = open.iter().filter(|seed| seed.1).count();
        let tries = (FEW_SEARCHES / gaps.max(1)).clamp(1, MOST_TRIES);
        // Other edges on a wall or in a good conductor have no star, and one failure speaks for many.
        let mut has_failed = memory::zeroed::<bool>(rows);
        let batches = (open.len() / SEEDS_PER_BATCH).clamp(BATCHES / 4, BATCHES);
        let turn = 13 * pass.number % batches;
        for batch in (turn..batches).chain(0..turn) {
            let Self { ends, steps, .. } = &*self;
            let is_seed = |&&(row, is_gap): &&(usize, bool)| {
                ends[row][usize::from(!is_gap)] == 0 && (is_gap || !has_failed[row])
            };
            let seeds = open.iter().skip(batch).step_by(batches).filter(is_seed);
            let seeds = seeds
                .flat_map(|&(row, is_gap)| {
                    (0..if is_gap { tries } else { 1 }).map(move |attempt| (row, attempt))
                })
                .into_vec();
            let is_open = |end: u32| {
                end == 0
                    || pass.number > 1 && !pass.is_lenient && steps[end as usize - 1] > pass.closed
            };
            let found = parallel::map(
                seeds.chunks(SEEDS_PER_TASK.min(seeds.len() / 32 + 4)),
                Grain::One,
                |seeds| {
                    let mut search = Search::new(curl);
                    (search.closed, search.is_lenient) = (pass.closed, pass.is_lenient);
                    let grow = |&(seed, attempt): &(usize, usize)| {
                        search.salt = (MOST_TRIES * pass.number + attempt) as u32;
                        // An edge with no end may lie inside a star of several nodes.
                        let is_unfenced = (pass.number + attempt) % 4 == 3 && ends[seed][0] == 0;
                        let may_join = |row: usize| {
                            is_unfenced || is_open(ends[row][1]) || is_open(ends[row][0])
                        };
                        search
                            .grow(seed, pass.limit, may_join)
                            .map(|star| (star, search.largest_step()))
                    };
                    seeds.iter().map(grow).into_vec()
                },
            );
            for result in found.into_iter().flatten() {
                match result {
                    Ok((star, step)) if pass.is_trial => {
                        if self.rivals(&star, step).is_some() {
                            return true;
                        }
                    }
                    Ok((star, step)) => self.offer(star, step),
                    Err(tried) => tried.iter().for_each(|edge| has_failed[edge.0 as usize] = true),
                }
            }
        }
        self.stars.len() > before
    }

    /// The stars that this one would replace; none if it clashes with one that is as good.
    fn rivals(&self, star: &Star, step: f64) -> Option<Vec<u32>> {
        let mut neighbours = [0; 2 * *SIZES.end()];
        let neighbours = &mut neighbours[..2 * star.len()];
        for (ends, &(edge, _)) in neighbours.chunks_mut(2).zip(star) {
            ends.copy_from_slice(&self.ends[edge as usize]);
        }
        let shares_two =
            |end: u32| end != 0 && neighbours.iter().filter(|&&e| e == end).count() > 1;
        // Few stars have a rival, which a small table of bits mostly tells at once.
        let (_, may_share) = neighbours.iter().filter(|&&end| end != 0).fold(
            ([0u64; 16], false),
            |(mut seen, may_share), &end| {
                let (word, bit) = (end as usize / 64 % 16, 1 << (end % 64));
                let is_seen = seen[word] & bit != 0;
                seen[word] |= bit;
                (seen, may_share | is_seen)
            },
        );
        let rivals =
            Vec::from_iter(neighbours.iter().copied().filter(|&end| may_share && shares_two(end)));
        let has_room = |ends: &[u32]| ends[1] == 0 || ends.iter().any(|end| rivals.contains(end));
        let is_worse = |&end: &u32| {
            let [own, other] =
                [step, self.steps[end as usize - 1]].map(|step| step.max(TIGHTLY_CLOSED));
            2.0 * own < other
                || own < 2.0 * other && star.len() < self.stars[end as usize - 1].len()
        };
        // Nodes share their mass with their neighbours. Edges that end on a wall may close by chance.
        let is_tighter = |&end: &u32| {
            end != 0 && LOOSENING.powi(2) * self.steps[end as usize - 1].max(TIGHTLY_CLOSED) < step
        };
        let is_chance = neighbours.iter().step_by(2).all(is_tighter);
        (!is_chance && rivals.iter().all(is_worse) && neighbours.chunks(2).all(has_room))
            .then_some(rivals)
    }

    /// Takes a star, unless it clashes.
    fn offer(&mut self, star: Star, step: f64) {
        let Some(rivals) = self.rivals(&star, step) else { return };
        for rival in rivals {
            for (edge, _) in std::mem::take(&mut self.stars[rival as usize - 1]) {
                let ends = &mut self.ends[edge as usize];
                *ends = [ends[usize::from(ends[0] == rival)], 0];
            }
        }
        for &(edge, _) in &star {
            let ends = &mut self.ends[edge as usize];
            ends[usize::from(ends[0] != 0)] = self.stars.len() as u32 + 1;
        }
        self.stars.append_one(star);
        self.steps.append_one(step);
    }

    /// Joins each pair that has no edge in common, and whose energies mostly cancel: the parts of one
    /// node in iron and in air.
    fn join_parts<T: Scalar>(&mut self, curl: &Curl<'_, T>) {
        let Self { stars, ends, steps } = &*self;
        let loose = (0..stars.len()).filter(|&node| steps[node] > TIGHTLY_CLOSED).into_vec();
        let partner = |&node: &usize| {
            let (star, mut couplings) = (&stars[node], Vec::<(usize, f64)>::new());
            for (row, force) in curl.forces(star) {
                for other in ends[row].iter().filter_map(|&end| (end as usize).checked_sub(1)) {
                    let member = stars[other].iter().find(|member| member.0 as usize == row)?;
                    let known = couplings.iter().position(|known| known.0 == other);
                    let place =
                        known.unwrap_or_else(|| (couplings.len(), couplings.push((other, 0.0))).0);
                    couplings[place].1 += sign(member.1) * force;
                }
            }
            let energy = couplings.iter().find(|known| known.0 == node)?.1;
            let is_apart = |other: usize| {
                star.iter().all(|member| !ends[member.0 as usize].contains(&(other as u32 + 1)))
            };
            let cancels = |&(other, coupling): &(usize, f64)| {
                coupling.abs() > 0.5 * energy.abs() && is_apart(other)
            };
            couplings
                .into_iter()
                .find(cancels)
                .map(|(other, coupling)| (node, other, coupling * energy > 0.0))
        };
        let pairs = parallel::map(loose.chunks(SEEDS_PER_TASK), Grain::Small, |nodes| {
            nodes.iter().filter_map(partner).into_vec()
        });
        for (node, other, turns) in pairs.into_iter().flatten() {
            if !self.stars[other].is_empty() {
                let part = std::mem::take(&mut self.stars[node]);
                self.stars[other]
                    .extend(part.into_iter().map(|(edge, is_turned)| (edge, is_turned != turns)));
                self.stars[other].sort_unstable();
            }
        }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
