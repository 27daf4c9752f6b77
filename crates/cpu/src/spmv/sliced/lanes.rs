//! The rows of one slice in a compressed matrix, read side by side.
//!
//! Going step by step has no ends of short rows to mispredict, and makes whole vectors.

use bytemuck::Pod;
#[cfg(target_arch = "x86_64")]
use bytemuck::pod_read_unaligned;
use sparsum_matrix::{Csr, Scalar};

use super::shape::{LANES, WINDOW};
#[cfg(target_arch = "x86_64")]
use crate::simd::{LINE, turned::Turner};

/// Where each lane's row begins among the entries, and its length.
pub struct Lanes {
    starts: [usize; LANES],
    lengths: [usize; LANES],
    /// No row goes beyond this.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    end: usize,
}

impl Lanes {
    /// The rows at these places of the window that begins at row `first`. One beyond the last is empty.
    #[inline(always)]
    pub fn new<T: Scalar>(a: &Csr<T>, first: usize, places: [u8; LANES]) -> Self {
        let offsets = &a.offsets()[first..];
        let end = offsets[WINDOW.min(offsets.len() - 1)];
        let mut lanes = Self { starts: [0; LANES], lengths: [0; LANES], end };
        let mut fill = |offsets: &[usize], last: usize| {
            for (lane, place) in places.into_iter().map(usize::from).enumerate() {
                // SAFETY: it is a reference. A volatile read keeps the compiler from gather instructions.
                let offset =
                    |place: usize| unsafe { std::ptr::read_volatile(&offsets[place.min(last)]) };
                lanes.starts[lane] = offset(place);
                lanes.lengths[lane] = offset(place + 1) - lanes.starts[lane];
            }
        };
        match offsets.first_chunk::<{ WINDOW + 1 }>() {
            Some(whole) => fill(whole, WINDOW),
            None => fill(offsets, offsets.len() - 1),
        }
        lanes
    }

    /// Calls `take(step, entries)` with each row's entry at each of so many steps, or `filler` where the row has ended.
    #[inline(always)]
    pub fn for_steps<E: Pod>(
        &self,
        entries: &[E],
        steps: usize,
        filler: E,
        mut take: impl FnMut(usize, &[E; LANES]),
    ) {
        #[cfg(target_arch = "x86_64")]
        if let (4 | 8, Some(turner)) = (size_of::<E>(), Turner::detect())
            && self.end + steps + LINE <= entries.len()
        {
            let (from, filler) = (entries.as_ptr(), bytemuck::bytes_of(&filler));
            let rows = [&self.starts, &self.lengths];
            let half = |half: usize| rows.map(|all| &all.as_chunks::<LINE>().0[half]);
            for first in (0..steps).step_by(LINE) {
                // SAFETY: no row starts beyond the end, and enough entries follow that.
                let halves = unsafe {
                    match size_of::<E>() {
                        4 => {
                            [turner.narrow(from.cast(), rows, first, pod_read_unaligned(filler)); 2]
                        }
                        _ => [
                            turner.wide(from.cast(), half(0), first, pod_read_unaligned(filler)),
                            turner.wide(from.cast(), half(1), first, pod_read_unaligned(filler)),
                        ],
                    }
                };
                for (step, (&low, &high)) in halves[0].iter().zip(&halves[1]).enumerate() {
                    if first + step < steps {
                        let own = [low, high];
                        take(
                            first + step,
                            bytemuck::cast_slice(&own).first_chunk().expect("one or two vectors"),
                        );
                    }
                }
            }
            return;
        }
        for step in 0..steps {
            let (mut own, last) =
                ([filler; LANES], entries.len().checked_sub(1).expect("an entry"));
            for (lane, own) in own.iter_mut().enumerate() {
                // SAFETY: the index is at most the last.
                let entry = unsafe { *entries.get_unchecked((self.starts[lane] + step).min(last)) };
                *own = std::hint::select_unpredictable(step < self.lengths[lane], entry, filler);
            }
            take(step, &own);
        }
    }

    /// Writes the rows side by side, padded with zeros, which stand for a valid column or no value.
    #[inline(always)]
    pub fn pack<E: Pod, I: Pod>(&self, entries: &[E], slice: &mut [I], convert: impl Fn(E) -> I) {
        let steps = slice.as_chunks_mut::<LANES>().0;
        self.for_steps(
            entries,
            steps.len(),
            E::zeroed(),
            #[inline(always)]
            |step, own| {
                let mut converted = [I::zeroed(); LANES];
                for lane in 0..LANES {
                    converted[lane] = convert(own[lane]);
                }
                steps[step] = converted;
            },
        );
    }

    /// Empties the lanes whose length does not pass.
    #[inline(always)]
    pub fn keeping(mut self, passes: impl Fn(usize) -> bool) -> Self {
        self.lengths = self.lengths.map(|len| len * usize::from(passes(len)));
        self
    }

    #[inline(always)]
    pub fn lengths(&self) -> [usize; LANES] {
        self.lengths
    }

    /// The entries, one row after another.
    #[inline(always)]
    pub fn in_turn<E: Copy>(&self, entries: &[E]) -> impl Iterator<Item = E> {
        let rows = self.starts.into_iter().zip(self.lengths);
        rows.flat_map(|(start, len)| entries[start..][..len].iter().copied())
    }
}
