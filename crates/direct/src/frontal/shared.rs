//! What the tasks of one elimination share.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::front::{Front, Outcome};
use super::low_rank::accumulator::Accumulator;
use super::low_rank::strip::Strip;
use super::segment::Segment;
use super::spares::Spares;
use super::update::Contribution;
use crate::analysis::Fronts;
use crate::element::Element;
use crate::error::Error;

/// The least tolerance that lets factors be stored in 16 bits.
const SHORT_TOLERANCE: f64 = 1e-5;

/// The state that tasks share.
pub struct Elimination<'a, T> {
    pub plan: &'a Fronts,
    pub threshold: f64,
    pub tolerance: Option<f64>,
    pub limit: u64,
    pub needed: AtomicU64,
    pub tiny_left: AtomicUsize,

    /// What each front leaves, until its parent takes it.
    pub contributions: Vec<Mutex<Option<Box<Contribution<T>>>>>,
    /// Maps from pivots to places in a front, one for each task that has run at once.
    pub spare_maps: Mutex<Vec<Vec<u32>>>,
    pub spare_updates: Spares<T>,
    pub spare_accumulators: Mutex<Vec<Accumulator<T>>>,
}

impl<T: Element> Elimination<'_, T> {
    /// Adds a front to `segment`, with these strips for its border.
    pub fn pack<'a>(
        &self,
        front: &Front<T>,
        outcome: Outcome,
        strips: impl Iterator<Item = Strip<'a, T>>,
        segment: &mut Segment<T>,
    ) -> Result<(), Error> {
        // An error in a finished Cholesky factor grows by only the root of the condition number.
        let are_short = outcome.is_positive && self.tolerance >= Some(SHORT_TOLERANCE);
        self.reserve(segment.push_packed(front, outcome, strips, are_short))
    }

    pub fn count_tiny(&self, pivots: usize) -> Result<(), Error> {
        let take = || {
            self.tiny_left
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(pivots))
        };
        if pivots == 0 || take().is_ok() { Ok(()) } else { Err(Error::Imprecise) }
    }

    pub fn reserve(&self, bytes: u64) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        let needed = self.needed.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        if needed > self.limit {
            Err(Error::MemoryLimit { needed, limit: self.limit })
        } else {
            Ok(())
        }
    }
}
