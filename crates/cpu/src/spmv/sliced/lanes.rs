//! The rows of one slice in a compressed matrix, read side by side.
//!
//! Going step by step has no ends of short rows to mispredict, and makes whole vectors.

use bytemuck::Pod;

use super::shape::LANES;

/// Where each lane's row begins among the entries, and its length.
pub struct Lanes {
    starts: [usize; LANES],
    pub lengths: [usize; LANES],
}

impl Lanes {
    /// A row beyond the last is empty.
    #[inline(always)]
    pub fn new(offsets: &[usize], row_of: impl Fn(usize) -> usize) -> Self {
        let (mut lanes, last) =
            (Self { starts: [0; LANES], lengths: [0; LANES] }, offsets.len() - 1);
        for lane in 0..LANES {
            let row = row_of(lane);
            lanes.starts[lane] = offsets[row.min(last)];
            lanes.lengths[lane] = offsets[(row + 1).min(last)] - lanes.starts[lane];
        }
        lanes
    }

    /// Each row's entry at one step, or `filler` where the row has ended. Some row has not.
    #[inline(always)]
    pub fn step<E: Pod>(&self, entries: &[E], step: usize, filler: E) -> [E; LANES] {
        #[cfg(target_arch = "x86_64")]
        if let (4 | 8, Some(gather)) = (size_of::<E>(), super::gather::FastGather::detect()) {
            return gather.step([&self.starts, &self.lengths], entries, step, filler);
        }
        let (mut own, last) = ([filler; LANES], entries.len().checked_sub(1).expect("an entry"));
        for (lane, own) in own.iter_mut().enumerate() {
            // SAFETY: the index is at most the last.
            let entry = unsafe { *entries.get_unchecked((self.starts[lane] + step).min(last)) };
            *own = std::hint::select_unpredictable(step < self.lengths[lane], entry, filler);
        }
        own
    }

    /// Writes the rows side by side, padded with zeros, which stand for a valid column or no value.
    #[inline(always)]
    pub fn pack<E: Pod, I>(&self, entries: &[E], slice: &mut [I], convert: impl Fn(E) -> I) {
        for (step, to) in slice.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let own = self.step(entries, step, E::zeroed());
            for lane in 0..LANES {
                to[lane] = convert(own[lane]);
            }
        }
    }

    /// The entries, one row after another.
    #[inline(always)]
    pub fn in_turn<E: Copy>(&self, entries: &[E]) -> impl Iterator<Item = E> {
        let rows = self.starts.into_iter().zip(self.lengths);
        rows.flat_map(|(start, len)| entries[start..][..len].iter().copied())
    }
}
