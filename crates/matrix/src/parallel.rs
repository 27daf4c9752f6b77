//! Parallel loops over coarse pieces of work.
//!
//! rayon's iterators compile its scheduler anew for each closure, which was a third of the solver's
//! build time. These loops share one copy, for an indirect call and a lock on each item.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::memory;

/// How many items a thread takes at a time.
#[derive(Clone, Copy)]
pub enum Grain {
    /// One.
    One,
    /// The same for items so small that two are not worth a second thread.
    Small,
    /// Runs of so many.
    Runs(usize),
}

/// The items that are left of one thread's share: the first in the low half, and the end in the high one.
#[repr(align(128))]
struct Share(AtomicU64);

impl Share {
    /// The owner takes from the front and others from the back, so that it keeps streaming.
    fn take(&self, most: usize, is_owner: bool) -> Option<Range<usize>> {
        let mut taken = 0..0;
        let shrink = |word: u64| {
            let (first, end) = (word as u32 as usize, (word >> 32) as usize);
            let count = most.min(end - first);
            taken = if is_owner { first..first + count } else { end - count..end };
            (count > 0)
                .then(|| if is_owner { word + count as u64 } else { word - ((count as u64) << 32) })
        };
        self.0.fetch_update(Relaxed, Relaxed, shrink).ok().map(|_| taken)
    }
}

/// Each thread begins with the same share every time, whose data may still be in its cache, and then helps the others.
/// rayon would split the range beforehand, and leave all threads waiting for the last large part.
#[inline(never)]
fn for_indices(count: usize, grain: Grain, work: &(dyn Fn(usize) + Sync)) {
    let run = if let Grain::Runs(len) = grain { len.max(1) } else { 1 };
    let threads = rayon::current_num_threads().min(count / run);
    if threads <= 1 || count == 2 && matches!(grain, Grain::Small) {
        return (0..count).for_each(work);
    }
    let count = u64::from(u32::try_from(count).expect("the pieces are coarse"));
    let bound = |thread: usize| count * thread as u64 / threads as u64;
    let shares =
        Vec::from_iter((0..threads).map(|k| Share((bound(k) | bound(k + 1) << 32).into())));
    (0..threads).into_par_iter().with_max_len(1).for_each(|_| {
        let own = rayon::current_thread_index().unwrap_or(0);
        for turn in 0..threads {
            while let Some(items) = shares[(own + turn) % threads].take(run, turn == 0) {
                items.for_each(work);
            }
        }
    });
}

fn listed<I>(items: impl Iterator<Item = I>) -> Vec<I> {
    let mut list = memory::with_capacity(items.size_hint().0);
    list.extend(items);
    list
}

/// Calls `work` on each item, on the current pool.
pub fn for_each<I: Send>(items: impl Iterator<Item = I>, grain: Grain, work: impl Fn(I) + Sync) {
    for_slots(&listed(items.map(|item| Mutex::new(Some(item)))), grain, &work);
}

fn for_slots<I: Send>(slots: &[Mutex<Option<I>>], grain: Grain, work: &(dyn Fn(I) + Sync)) {
    for_indices(slots.len(), grain, &|index| {
        crate::interrupt::checkpoint();
        let item = slots[index].lock().ok().and_then(|mut slot| slot.take());
        work(item.expect("each item is taken once"));
    });
}

/// The results of `work` on each item, in their order.
pub fn map<I: Send, R: Send>(
    items: impl Iterator<Item = I>,
    grain: Grain,
    work: impl Fn(I) -> R + Sync,
) -> Vec<R> {
    map_list(listed(items), grain, &work)
}

fn map_list<I: Send, R: Send>(
    items: Vec<I>,
    grain: Grain,
    work: &(dyn Fn(I) -> R + Sync),
) -> Vec<R> {
    let mut results = listed(items.iter().map(|_| None));
    for_each(items.into_iter().zip(&mut results), grain, |(item, result)| {
        *result = Some(work(item))
    });
    listed(results.into_iter().map(|result| result.expect("each item has been worked on")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_worked_on_once_also_in_nested_loops() {
        for threads in [1, 2, 5] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            for grain in [Grain::One, Grain::Small, Grain::Runs(0), Grain::Runs(7)] {
                let inner = |count: usize| {
                    let visits = Vec::from_iter((0..count).map(|_| AtomicU64::new(0)));
                    for_indices(count, grain, &|index| _ = visits[index].fetch_add(1, Relaxed));
                    Vec::from_iter(visits.into_iter().map(AtomicU64::into_inner))
                };
                let expected = Vec::from_iter((0..90).map(|count| vec![1; count]));
                assert_eq!(pool.install(|| map(0..90, grain, inner)), expected);
            }
        }
    }
}
