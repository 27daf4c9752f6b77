//! How many threads a tool starts.

use crate::os;

/// Idle threads look for work in each other's queues, which takes longer than the work itself when
/// there are hundreds to a core.
const MOST_FOR_A_CORE: usize = 4;
/// So many do little harm even on one core.
const ALWAYS_ALLOWED: usize = 32;

/// The cores that a process may run on, as a bit for each.
pub type CoreSet = [u64; 16];

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(crate) fn most(cores: usize) -> usize {
    ALWAYS_ALLOWED.max(MOST_FOR_A_CORE * cores)
}

pub(crate) fn asked_by_environment() -> Option<usize> {
    std::env::var("RAYON_NUM_THREADS").ok()?.parse().ok().filter(|&threads| threads > 0)
}

/// The cores that this process may run on. Where the system binds none, they are the first ones.
pub fn own_cores() -> CoreSet {
    os::affinity().unwrap_or_else(|| set_of(0..cores()))
}

fn set_of(cores: std::ops::Range<usize>) -> CoreSet {
    let word =
        |word| (0..64).filter(|bit| cores.contains(&(64 * word + bit))).map(|b| 1 << b).sum();
    std::array::from_fn(word)
}

/// The threads of a process that is one of `all` on a machine: each core is divided among those
/// that may run on it. `usable` is less than the own cores under a quota, which they share too.
pub(crate) fn share(own: &CoreSet, all: &[CoreSet], usable: usize) -> usize {
    let has = |set: &CoreSet, core: usize| set[core / 64] >> (core % 64) & 1 == 1;
    let own: Vec<usize> = (0..64 * own.len()).filter(|&core| has(own, core)).collect();
    let part = |&core| 1.0 / all.iter().filter(|set| has(set, core)).count().max(1) as f64;
    let share = (own.iter().map(part).sum::<f64>() + 1e-6) as usize;
    if usable < own.len() { share.min(usable / all.len()) } else { share }.max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_core_is_divided_among_those_that_may_use_it() {
        let of_first = |all: &[CoreSet], usable| share(&all[0], all, usable);
        let bound = [0, 1, 2, 3].map(|rank| set_of(60 + 8 * rank..68 + 8 * rank));
        assert_eq!(of_first(&bound, 8), 8);
        assert_eq!(of_first(&[set_of(0..30); 3], 30), 10);
        let by_socket = [0..12, 0..12, 12..24, 12..24].map(set_of);
        assert_eq!(of_first(&by_socket, 12), 6);
        assert_eq!(of_first(&[set_of(0..2); 5], 2), 1);
        // A quota of eight cores on a larger machine.
        assert_eq!(of_first(&[set_of(0..64); 2], 8), 4);
    }
}
