//! What methods are expected to cost before they are built. The constants are seconds on two cores.

use std::cell::OnceCell;
use std::sync::Arc;

use sparsum_backend::{Backend, Communicator, host_memory};
use sparsum_direct::{Cost, Symbolic, Target, rough_cost};
use sparsum_matrix::{Csr, Scalar, memory};

use super::analysis::Analysis;
use super::machine::Machine;
use crate::precond::direct::order;
use crate::precond::{Solvable, Symmetry};
use crate::problem::Problem;

/// An ordering's time for each node, for each coupling of two nodes, and for each entry.
const ORDERING_SECONDS: [f64; 3] = [5e-7, 4.5e-8, 6e-9];
/// The least that factors and their refinement take for each entry of the matrix, on meshes of any kind.
const LEAST_SECONDS_PER_ENTRY: f64 = 3.5e-8;
const SECONDS_PER_FLOP: f64 = 5.5e-12;
const SECONDS_PER_FACTOR_BYTE: f64 = 5e-10;
/// What single precision leaves of a factorisation's time and memory.
const SINGLE_SHARE: f64 = 0.6;
/// The tolerances of compressed factorisations, in the order of trying, and the relative time of
/// each. The second is about all that single precision holds.
const COMPRESSIONS: [(f64, f64); 2] = [(3e-5, 1.0), (1e-6, 1.7)];
/// The first one's time with its iterations, by the flops and bytes of
/// the exact factorisation.
const COMPRESSED_SECONDS_PER_FLOP: f64 = 1.6e-13;
const COMPRESSED_SECONDS_PER_BYTE: f64 = 7e-10;

/// What compression leaves of the memory.
const COMPRESSED_SHARE: f64 = 0.3;
/// It may fail, so it must promise to take no more than this share of the exact time.
const WORTH_COMPRESSING: f64 = 0.65;
/// How many times too high the quick look at the graph is on an unstructured mesh, as a rule: in the flops
/// and in the bytes. It may be so many times worse again.
const ROUGH_ERROR: [f64; 2] = [8.0, 2.0];
const FURTHER_ERROR: f64 = 4.0;

/// Factors must promise to make a solve so many times as fast, for the memory that they take.
const WORTH_FACTORISING: f64 = 1.2;

const SETUP_OVERHEAD_SECONDS: f64 = 5e-3;

/// A matrix that is fetched when an estimate needs it.
pub trait Orderable<T> {
    /// Nothing if the host has no room for it, and on every rank but the first. All must ask.
    fn fetch(&self) -> Option<Arc<Csr<T>>>;
    fn ranks(&self) -> &dyn Communicator;
}

pub type HostCopy<'a, T> = &'a dyn Orderable<T>;

impl<B: Backend, T: Scalar> Orderable<T> for Problem<B, T> {
    fn fetch(&self) -> Option<Arc<Csr<T>>> {
        match self.ranks().ranks() {
            1 => self.outline().or_else(|| self.host_copy()),
            _ => self.whole().ok()?,
        }
    }

    fn ranks(&self) -> &dyn Communicator {
        self.backend.communicator()
    }
}

pub struct CostModel {
    entries: f64,
    symmetry: Symmetry,
    has_hubs: bool,
    /// The time of the ordering.
    least_direct: f64,
    machine: Machine,
    /// The direct solver's cost by a quick look at the graph, once it has mattered; and whether that is tight.
    rough: Option<(Cost, bool)>,
    /// Its cost by a real ordering, once that has mattered too, and whether compression would help.
    planned: Option<(Cost, bool)>,
    compressions_tried: usize,
    /// The free memory, when it first mattered.
    room: OnceCell<u64>,
    budget: u64,
    /// That ordering, for the direct solver to use.
    pub ordering: Option<Symbolic>,
    /// Where it is made for.
    pub target: Target,
}

impl CostModel {
    pub fn new(analysis: &Analysis, machine: Machine, budget: u64) -> Self {
        let (node, entries) =
            (analysis.block.max(analysis.field.node) as f64, analysis.entries as f64);
        let sizes = [analysis.rows as f64 / node, entries / (node * node), entries];
        Self {
            entries,
            symmetry: analysis.symmetry,
            has_hubs: analysis.has_hubs(),
            least_direct: machine.host_share()
                * (0..3).map(|k| sizes[k] * ORDERING_SECONDS[k]).sum::<f64>(),
            machine,
            rough: None,
            planned: None,
            compressions_tried: 0,
            room: OnceCell::new(),
            budget,
            ordering: None,
            target: machine.target(),
        }
    }

    pub fn attempt(&self, seconds_per_entry: f64, is_at_host_speed: bool) -> f64 {
        let share = if is_at_host_speed { 1.0 } else { self.machine.method_share() };
        SETUP_OVERHEAD_SECONDS + self.entries * seconds_per_entry * share
    }

    /// A method that is expected to take less than this is not worth weighing against the direct solver.
    pub fn worth_weighing(&self) -> f64 {
        self.least_direct + self.entries * LEAST_SECONDS_PER_ENTRY * self.machine.method_share()
    }

    /// The direct solver's time, compressed or not, known well enough to compare it with `rival`;
    /// infinite if it will not fit in memory.
    pub fn direct<T: Solvable>(&mut self, a: HostCopy<'_, T>, rival: f64) -> f64 {
        // Beside a card the ordering is most of the price, and the quick look would add a third to it.
        if !self.machine.is_host() && self.planned.is_none() && rival > 2.0 * self.worth_weighing()
        {
            self.plan(a);
        }
        self.rough = self.rough.or(self.planned.map(|(cost, _)| (cost, true)));
        if self.rough.is_none() {
            let found = a.fetch().and_then(|a| memory::catch(|| rough_cost(&a)).ok());
            let halves = if self.symmetry == Symmetry::General { 2 } else { 1 };
            let whole = |(cost, is_tight): (Cost, bool)| {
                (
                    Cost {
                        flops: cost.flops * halves as f64,
                        bytes: cost.bytes.saturating_mul(halves),
                    },
                    is_tight,
                )
            };
            self.rough = self.of_first_rank(a.ranks(), found.map(whole));
        }
        let Some((rough, is_tight)) = self.rough else { return f64::INFINITY };
        // The benefit of the doubt costs an ordering, so only a far dearer rival gets all of it. Where there
        // are hubs, the quick look errs by hundreds of times.
        let [flops, bytes] = if is_tight { [1.0; 2] } else { ROUGH_ERROR };
        let hopeful =
            Cost { flops: rough.flops / flops, bytes: (rough.bytes as f64 / bytes) as u64 };
        let doubt = if rival > 10.0 * self.worth_weighing() { FURTHER_ERROR } else { 1.0 };
        let could_win = self.has_hubs
            || self.least_direct + self.exact(hopeful).min(self.compressed(hopeful))
                < doubt * rival;
        if self.planned.is_none() && could_win && rival > self.worth_weighing() {
            self.plan(a);
            self.planned.get_or_insert((rough, false));
        }
        let (cost, compresses) = self.planned.unwrap_or((rough, false));
        let compressed = if compresses { self.compressed(cost) } else { f64::INFINITY };
        self.least_direct + compressed.min(self.exact(cost))
    }

    /// Whether exact factors fit twice, cost no more than has been `spent`, and make a solve take clearly less than `each`.
    pub fn repays_factors<T: Solvable>(
        &mut self,
        a: HostCopy<'_, T>,
        spent: f64,
        each: f64,
    ) -> bool {
        if spent <= self.worth_weighing() || self.direct(a, spent) > spent {
            return false;
        }
        self.planned.is_some_and(|(cost, _)| {
            // Single factors may need a second pass.
            let share = if cost.suits_single_precision() { 1.25 * SINGLE_SHARE } else { 1.0 };
            let solve = self.machine.substitution(share * cost.bytes as f64, self.target);
            self.fits(cost, 2.0) && self.exact(cost) <= spent && WORTH_FACTORISING * solve < each
        })
    }

    /// The tolerance of a compressed factorisation that is worth trying before the exact one.
    pub fn take_compression<T: Solvable>(&mut self, a: HostCopy<'_, T>) -> Option<f64> {
        if self.planned.is_none() {
            self.plan(a);
        }
        self.planned
            .filter(|&(cost, compresses)| compresses && self.compressed(cost).is_finite())?;
        self.compressions_tried += 1;
        Some(COMPRESSIONS[self.compressions_tried - 1].0)
    }

    /// The direct solver's memory; zero if the matrix cannot be ordered.
    pub fn direct_bytes<T: Solvable>(&mut self, a: HostCopy<'_, T>, is_exact: bool) -> f64 {
        if !a.ranks().on_any_rank(self.ordering.is_some()) {
            self.ordering = self.order(a);
        }
        self.ordering.as_ref().map(Symbolic::cost).map_or(0.0, |cost| {
            let exact_share = if cost.suits_single_precision() { SINGLE_SHARE } else { 1.0 };
            cost.bytes as f64 * if is_exact { exact_share } else { COMPRESSED_SHARE }
        })
    }

    fn order<T: Solvable>(&self, a: HostCopy<'_, T>) -> Option<Symbolic> {
        let a = a.fetch()?;
        memory::catch(|| order(&a, self.symmetry, self.target).ok()).ok()?
    }

    fn plan<T: Solvable>(&mut self, a: HostCopy<'_, T>) {
        self.ordering = self.order(a);
        let is_too_large = |plan: &Symbolic| !self.fits(plan.cost(), SINGLE_SHARE);
        if self.target == Target::Device && self.ordering.as_ref().is_some_and(is_too_large) {
            // Only the host compresses, and it needs an order of its own for that.
            self.target = Target::Host;
            self.ordering = self.order(a);
        }
        let found = self.ordering.as_ref().map(|plan| (plan.cost(), plan.suits_compression()));
        self.planned = self.of_first_rank(a.ranks(), found);
    }

    /// What the rank has found that would factorise. All take over its memory too, so that they decide alike.
    fn of_first_rank(
        &mut self,
        ranks: &dyn Communicator,
        own: Option<(Cost, bool)>,
    ) -> Option<(Cost, bool)> {
        if ranks.ranks() == 1 {
            return own;
        }
        let [flops, bytes, flag] = own
            .map_or([0; 3], |(cost, flag)| [cost.flops.to_bits(), cost.bytes, 1 + u64::from(flag)]);
        let (room, is_on_host) =
            (*self.room.get_or_init(host_memory::available), self.target == Target::Host);
        let [flops, bytes, flag, room, budget, is_on_host] =
            ranks.each_rank([flops, bytes, flag, room, self.budget, is_on_host.into()])[0];
        (self.room, self.budget) = (room.into(), budget);
        self.target = if is_on_host == 1 { Target::Host } else { Target::Device };
        (flag > 0).then_some((Cost { flops: f64::from_bits(flops), bytes }, flag == 2))
    }

    /// The time of an exact factorisation, after the ordering.
    fn exact(&self, cost: Cost) -> f64 {
        if !self.fits(cost, SINGLE_SHARE) {
            return f64::INFINITY;
        }
        if let Some(seconds) = self.machine.device_elimination(cost) {
            return seconds;
        }
        let double = cost.flops * SECONDS_PER_FLOP + cost.bytes as f64 * SECONDS_PER_FACTOR_BYTE;
        self.machine.host_share()
            * double
            * if cost.suits_single_precision() { SINGLE_SHARE } else { 1.0 }
    }

    /// That of the next compressed one; infinite if there is none that is worth its risk.
    fn compressed(&self, cost: Cost) -> f64 {
        let first = cost.flops * COMPRESSED_SECONDS_PER_FLOP
            + cost.bytes as f64 * COMPRESSED_SECONDS_PER_BYTE;
        let seconds = COMPRESSIONS
            .get(self.compressions_tried)
            .map(|(_, times)| self.machine.host_share() * times * first);
        let is_worthwhile = |&seconds: &f64| {
            self.fits(cost, COMPRESSED_SHARE) && seconds < WORTH_COMPRESSING * self.exact(cost)
        };
        seconds.filter(is_worthwhile).unwrap_or(f64::INFINITY)
    }

    fn fits(&self, cost: Cost, share: f64) -> bool {
        // Looking costs more than a small solve does.
        let bytes = (cost.bytes as f64 * share) as u64;
        bytes <= self.budget
            && (bytes < 1 << 26 || bytes <= *self.room.get_or_init(host_memory::available))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Orderable<f64> for Csr<f64> {
        fn fetch(&self) -> Option<Arc<Self>> {
            Some(self.clone().into())
        }

        fn ranks(&self) -> &dyn Communicator {
            &sparsum_backend::SingleProcess
        }
    }

    /// The tolerances that are tried on a matrix of this cost, and whether its exact factors fit.
    fn compressions(flops: f64, bytes: u64, room: u64) -> (Vec<f64>, bool) {
        let mut model = CostModel {
            entries: 1e7,
            symmetry: Symmetry::Hermitian,
            has_hubs: false,
            least_direct: 1.0,
            machine: Machine::HOST,
            rough: None,
            planned: Some((Cost { flops, bytes }, true)),
            compressions_tried: 0,
            room: room.into(),
            budget: u64::MAX,
            ordering: None,
            target: Target::Host,
        };
        let a = Csr::from_rows(1, [[(0, 1.0)]]).unwrap();
        let tolerances = std::iter::from_fn(|| model.take_compression(&a)).collect();
        (tolerances, model.direct(&a, 0.0).is_finite())
    }

    #[test]
    fn compression_is_tried_where_it_saves_much_time_or_the_needed_memory() {
        assert_eq!(compressions(1e11, 1 << 30, 1 << 40), (vec![], true));
        assert_eq!(compressions(4e12, 10 << 30, 1 << 40), (vec![3e-5], true));
        assert_eq!(compressions(1e14, 50 << 30, 1 << 40), (vec![3e-5, 1e-6], true));
        assert_eq!(compressions(1e11, 10 << 30, 4 << 30), (vec![3e-5, 1e-6], false));
        assert_eq!(compressions(1e11, 10 << 30, 1 << 30), (vec![], false));
    }
}
