//! What the old parts of a hierarchy cost in iterations. Each is renewed once it has cost as much as that does,
//! which takes at most twice as long as the best moment would.

use crate::precond::Age;

/// What new coarse matrices cost, and a whole setup, in applications of the hierarchy. On the standard workloads both
/// backends take 5 to 12 and 15 to 40.
const UPDATE: f64 = 8.0;
const SETUP: f64 = 30.0;
/// Old coarse levels slow a solve by a share of its applications. So a shorter one than this bears more change, up to so
/// many times the usual.
const LONG_SOLVE: f64 = 16.0;
const MOST_LEEWAY: f64 = 4.0;

/// One part of a hierarchy.
#[derive(Default)]
struct Part {
    /// The applications while it was new, and the digits that they gained.
    new: [f64; 2],
    /// By how many the later ones have exceeded that pace.
    excess: f64,
}

impl Part {
    fn note(&mut self, is_old: bool, applications: f64, digits: f64) {
        if !is_old || self.new[1] == 0.0 {
            self.new = [self.new[0] + applications, self.new[1] + digits];
        } else {
            self.excess =
                (self.excess + applications - digits * self.new[0] / self.new[1]).max(0.0);
        }
    }
}

#[derive(Default)]
pub struct Wear {
    age: Age,
    /// The applications of the last solve.
    last: f64,
    transfers: Part,
    levels: Part,
}

impl Wear {
    pub fn note_setup(&mut self, age: Age) {
        self.age = age;
        if age < Age::OldLevels {
            self.levels = Part::default();
        }
        if age < Age::OldTransfers {
            self.transfers = Part::default();
        }
    }

    /// Takes the applications of one solve, and the digits that they gained.
    pub fn note(&mut self, applications: usize, digits: f64) {
        self.last = applications as f64;
        self.levels.note(self.age == Age::OldLevels, applications as f64, digits);
        self.transfers.note(self.age > Age::Fresh, applications as f64, digits);
        // What old levels have cost, an update will mend.
        if self.age == Age::OldLevels {
            self.transfers.excess = self.transfers.excess.min(SETUP - 1.0);
        }
    }

    /// How far the values may move under old coarse levels, in times the usual limit.
    pub fn leeway(&self) -> f64 {
        if self.may_keep_levels() { (LONG_SOLVE / self.last).clamp(1.0, MOST_LEEWAY) } else { 0.0 }
    }

    fn may_keep_levels(&self) -> bool {
        self.levels.excess < UPDATE
    }

    pub fn may_keep_transfers(&self) -> bool {
        self.transfers.excess < SETUP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_kept_until_it_has_cost_its_price() {
        let solves_until = |age, applications, is_kept: fn(&Wear) -> bool| {
            let mut wear = Wear::default();
            wear.note(12, 6.0);
            (1..100).find(|_| {
                wear.note_setup(age);
                wear.note(applications, 3.0);
                !is_kept(&wear)
            })
        };
        assert_eq!(solves_until(Age::OldLevels, 6, Wear::may_keep_levels), None);
        assert_eq!(solves_until(Age::OldLevels, 8, Wear::may_keep_levels), Some(4));
        assert_eq!(solves_until(Age::OldLevels, 8, Wear::may_keep_transfers), None);
        assert_eq!(solves_until(Age::OldTransfers, 8, Wear::may_keep_levels), None);
        assert_eq!(solves_until(Age::OldTransfers, 8, Wear::may_keep_transfers), Some(15));
        assert_eq!(solves_until(Age::Fresh, 50, Wear::may_keep_transfers), None);
    }
}
