//! A model of what methods cost, in seconds on two host cores.
//!
//! It ignores the number of threads, so that the choice, and with it every bit of the result,
//! does too.

use sparsum_direct::{Cost, Plan, rough_cost};
use sparsum_matrix::Csr;

use super::Analysis;
use crate::composite::order;
use crate::host_memory;
use crate::precond::{Field, Symmetry};

const ORDERING_SECONDS_PER_ENTRY: f64 = 3e-7;
const SECONDS_PER_FLOP: f64 = 1.5e-11;
const SECONDS_PER_FACTOR_BYTE: f64 = 1e-9;
/// What single precision leaves of a factorisation's time and memory.
const SINGLE_SHARE: f64 = 0.55;
/// How many times too high the quick look at the graph may be on a mesh.
const ROUGH_ERROR: f64 = 10.0;
/// One product and one application of a typical preconditioner.
const ITERATION_SECONDS_PER_ENTRY: f64 = 4e-9;
const ITERATION_OVERHEAD_SECONDS: f64 = 5e-5;
const SETUP_OVERHEAD_SECONDS: f64 = 5e-3;
/// How many times faster a device iterates than the host.
const DEVICE_SPEEDUP: f64 = 60.0;

pub struct CostModel {
    entries: f64,
    symmetry: Symmetry,
    has_hubs: bool,
    on_host: bool,
    /// The direct solver's time by a quick look at the graph, once it has mattered.
    rough: Option<f64>,
    /// Its time by a real ordering, once that has mattered too.
    planned: Option<f64>,
    /// That ordering, for the direct solver to use.
    pub ordering: Option<Plan>,
}

impl CostModel {
    pub fn new(analysis: &Analysis, on_host: bool) -> Self {
        Self {
            entries: analysis.entries as f64,
            symmetry: analysis.symmetry,
            has_hubs: analysis.has_hubs(),
            on_host,
            rough: None,
            planned: None,
            ordering: None,
        }
    }

    fn at_speed(&self, seconds_per_entry: f64, is_sequential: bool) -> f64 {
        self.entries * seconds_per_entry
            / if self.on_host || is_sequential { 1.0 } else { DEVICE_SPEEDUP }
    }

    pub fn attempt(&self, seconds_per_entry: f64, is_sequential: bool) -> f64 {
        SETUP_OVERHEAD_SECONDS + self.at_speed(seconds_per_entry, is_sequential)
    }

    pub fn iteration(&self, applications: usize, is_sequential: bool) -> f64 {
        applications as f64
            * (ITERATION_OVERHEAD_SECONDS
                + self.at_speed(ITERATION_SECONDS_PER_ENTRY, is_sequential))
    }

    /// A bound from below on [`CostModel::direct`] that takes no pass over the matrix.
    pub fn least_direct(&self) -> f64 {
        self.entries * ORDERING_SECONDS_PER_ENTRY
    }

    /// The direct solver's time, known well enough to compare it with `rival`; infinite if it will
    /// not fit in memory.
    pub fn direct<T: Field>(&mut self, a: &Csr<T>, rival: f64) -> f64 {
        let rough = self.rough.unwrap_or_else(|| {
            let (cost, halves) =
                (rough_cost(a), if self.symmetry == Symmetry::General { 2 } else { 1 });
            self.factorization(Cost {
                flops: cost.flops * halves as f64,
                bytes: cost.bytes.saturating_mul(halves),
            })
        });
        self.rough = Some(rough);
        // The quick look errs by up to ten times on meshes, and by hundreds where there are hubs.
        // The benefit of that doubt costs an ordering, so only a far dearer rival calls for it.
        let doubt = if rival > 4.0 * self.least_direct() { ROUGH_ERROR } else { 1.0 };
        let could_win = self.has_hubs || rough < doubt * rival;
        if self.planned.is_none() && could_win && rival > 2.0 * self.least_direct() {
            self.ordering = order(a, self.symmetry).ok();
            self.planned =
                Some(self.ordering.as_ref().map_or(rough, |plan| self.factorization(plan.cost())));
        }
        self.planned.unwrap_or(rough)
    }

    /// The direct solver's memory; zero if the matrix cannot be ordered.
    pub fn direct_bytes<T: Field>(&mut self, a: &Csr<T>) -> f64 {
        self.ordering = self.ordering.take().or_else(|| order(a, self.symmetry).ok());
        self.ordering.as_ref().map(Plan::cost).map_or(0.0, |cost| {
            cost.bytes as f64 * if cost.suits_single_precision() { SINGLE_SHARE } else { 1.0 }
        })
    }

    fn factorization(&self, cost: Cost) -> f64 {
        if host_memory::check_room((cost.bytes as f64 * SINGLE_SHARE) as u64).is_err() {
            return f64::INFINITY;
        }
        let double = cost.flops * SECONDS_PER_FLOP + cost.bytes as f64 * SECONDS_PER_FACTOR_BYTE;
        self.least_direct()
            + double * if cost.suits_single_precision() { SINGLE_SHARE } else { 1.0 }
    }
}
