//! How much of the factors the card can keep, beside what the elimination of any level needs.

use sparsum_backend::{Error, Result};

use super::front::Front;
use super::tree::Tree;

/// Delayed pivots, the vectors of a solve and the pool's gaps may take this share more than is planned.
const MARGIN: f64 = 0.1;

/// The bytes of the factors that may stay on a card with `room` bytes left. The host may keep so many.
pub fn resident_bytes(tree: &Tree, entry: usize, room: u64, on_host: u64) -> Result<u64> {
    let (sides, mut kept, mut indices, mut inherited) = (tree.sides(), 0, 0, 0);
    // The peak if all factors stay, and that if none do.
    let [mut whole, mut least] = [0, 0];
    for level in tree.plan.levels.iter().rev() {
        let sum = |size: &dyn Fn(&Front) -> usize| {
            tree.plan.fronts[level.clone()].iter().map(size).sum::<usize>()
        };
        let (own, updates) =
            (entry * sum(&|front| front.kept(sides)), entry * sum(&Front::update_entries));
        indices += 4 * sum(&Front::indices);
        let passing =
            indices + own + inherited + updates + entry * (2 - sides) * sum(&Front::panel);
        (whole, least) = (whole.max(kept + passing), least.max(passing));
        (kept, inherited) = (kept + own, updates);
    }
    let room = (room as f64 / (1.0 + MARGIN)) as usize;
    if whole <= room {
        return Ok(u64::MAX);
    }
    match room.checked_sub(least) {
        Some(resident) if kept.saturating_sub(resident) as u64 <= on_host => Ok(resident as u64),
        _ => Err(Error::OutOfMemory(format!(
            "the factorisation needs {} MB on the GPU",
            whole.div_ceil(1_000_000)
        ))),
    }
}
