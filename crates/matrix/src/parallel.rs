//! Parallel loops over coarse pieces of work.
//!
//! rayon's iterators compile its scheduler anew for each closure, which was a third of the solver's
//! build time. These loops share one copy, for an indirect call and a lock on each item.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::memory;

/// How many items a thread takes at a time.
#[derive(Clone, Copy)]
pub enum Grain {
    /// Long runs, for items of about equal cost. Two items are not worth a second thread.
    Even,
    /// Runs of at least so many.
    AtLeast(usize),
    /// One, for items whose costs differ.
    One,
}

#[inline(never)]
fn for_indices(count: usize, grain: Grain, work: &(dyn Fn(usize) + Sync)) {
    let (least, most) = match grain {
        Grain::Even if count <= 2 => return (0..count).for_each(work),
        Grain::Even => (1, usize::MAX),
        Grain::AtLeast(least) => (least, usize::MAX),
        Grain::One => (1, 1),
    };
    (0..count).into_par_iter().with_min_len(least).with_max_len(most).for_each(work);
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
