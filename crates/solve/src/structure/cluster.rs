//! Finds the [stars](super::stars) around a seed's, each from an edge of an earlier one.
//!
//! Their rows are then in the cache. And a search hardly strays, since it takes only one edge from each
//! node that is known.

use sparsum_matrix::Scalar;

use super::stars::{SIZES, Search, Star};

/// The slots for the edges of a cluster, which fill up to half of them.
const SLOTS: usize = 1 << 10;

/// What is known of the ends of the edges while a cluster grows.
pub struct Cluster<'a> {
    /// As in the search for the gradient: a number for each end that was known before, or zero.
    earlier: &'a [[u32; 2]],
    /// A hash table of one more than an edge, and of its ends with the cluster's own.
    own: [(u32, [u32; 2]); SLOTS],
}

impl<'a> Cluster<'a> {
    pub fn new(earlier: &'a [[u32; 2]]) -> Self {
        Self { earlier, own: [(0, [0; 2]); SLOTS] }
    }

    #[inline(always)]
    fn slot(&self, edge: usize) -> usize {
        let mut slot = ((edge as u32).wrapping_mul(0x9e37_79b9) >> 16) as usize % SLOTS;
        while ![0, edge as u32 + 1].contains(&self.own[slot].0) {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }

    #[inline(always)]
    fn ends(&self, edge: usize) -> [u32; 2] {
        let (key, ends) = self.own[self.slot(edge)];
        if key == 0 { self.earlier[edge] } else { ends }
    }

    /// Some stars, each with the largest step that it leaves; or the edges that were tried in vain.
    /// The first has at most `limits[0]` edges, and the others `limits[1]`.
    pub fn grow<T: Scalar>(
        &mut self,
        search: &mut Search<'_, T>,
        seed: usize,
        limits: [usize; 2],
    ) -> Vec<Result<(Star, f64), Star>> {
        let (mut results, mut seeds, mut slots) = (Vec::new(), vec![seed], Vec::new());
        let mut failures = 0;
        for next in 0.. {
            let is_full = slots.len() + SIZES.end() > SLOTS / 2;
            let Some(&seed) =
                seeds.get(next).filter(|_| !is_full && 2 * failures <= results.len() + 2)
            else {
                break;
            };
            let [known, 0] = self.ends(seed) else { continue };
            let (mut neighbours, mut count) = ([0; *SIZES.end() + 1], 1);
            neighbours[0] = known;
            let may_join = |edge: usize| {
                let [end, other] = self.ends(edge);
                let is_free = other == 0 && (end == 0 || !neighbours[..count].contains(&end));
                neighbours[count] = end;
                count += usize::from(is_free && count < *SIZES.end());
                is_free
            };
            let result = search.grow(seed, limits[usize::from(known != 0)], may_join);
            failures += usize::from(result.is_err());
            for edge in result.iter().flatten().map(|member| member.0 as usize) {
                let (slot, mut ends) = (self.slot(edge), self.ends(edge));
                ends[usize::from(ends[0] != 0)] = u32::MAX - next as u32;
                self.own[slot] = (edge as u32 + 1, ends);
                slots.push(slot);
                seeds.push(edge);
            }
            results.push(result.map(|star| (star, search.largest_step())));
        }
        slots.into_iter().for_each(|slot| self.own[slot].0 = 0);
        results
    }
}
