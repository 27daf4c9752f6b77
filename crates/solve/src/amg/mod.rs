//! Algebraic multigrid: its parameters, the level loop, the coarsenings and the cycle.

mod classical;
mod coarsest;
mod cycle;
mod setup;
mod smoothed;

use std::fmt;

use crate::Result;
use crate::params::{Keys, choice};
use crate::precond::{Boxed, Context, Field};
use crate::relax::RelaxParams;
use crate::seam::{Backend, MAX_CANDIDATES, Truncation};

choice! {
    /// The ways to make a coarser level.
    CoarseningKind { SmoothedAggregation = "smoothed_aggregation", Pmis = "pmis" }
}

choice! {
    /// The precision in which a real hierarchy is stored and applied.
    Precision { Single = "single", Double = "double" }
}

/// The widest ratio of row scales that fits single precision, with room for the vectors.
const SINGLE_RANGE: f64 = 1e32;

#[derive(Debug, Clone, PartialEq)]
pub struct AmgParams {
    pub coarsening: CoarseningParams,
    pub coarse_enough: usize,
    pub direct_coarse: bool,
    pub max_levels: usize,
    pub npre: usize,
    pub npost: usize,
    pub ncycle: usize,
    pub precision: Precision,
    pub shift: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct CoarseningParams {
    pub kind: CoarseningKind,
    /// The threshold against the row's strongest entry.
    pub eps_strong: f64,
    /// The threshold against the diagonal, which replaces the other when it is given.
    pub aggr_eps_strong: Option<f64>,
    pub block: usize,
    /// Whether near-null-space vectors will be given, which rules out truncation.
    pub has_candidates: bool,
    pub relax: f64,
    pub truncation: Truncation,
    /// The most weights of an interpolation row that the restriction takes over; zero for all.
    pub r_max: usize,
}

impl Default for AmgParams {
    fn default() -> Self {
        Self {
            coarsening: CoarseningParams::of(CoarseningKind::SmoothedAggregation),
            coarse_enough: 128,
            direct_coarse: true,
            max_levels: 40,
            npre: 1,
            npost: 1,
            ncycle: 1,
            precision: Precision::Single,
            shift: 0.0,
        }
    }
}

impl AmgParams {
    pub fn visit(&mut self, keys: &mut Keys) {
        keys.group("coarsening", |keys| self.coarsening.visit(keys));
        keys.any("coarse_enough", &mut self.coarse_enough, "stop coarsening at this many rows");
        keys.any(
            "direct_coarse",
            &mut self.direct_coarse,
            "solve the last level exactly; false only smooths it",
        );
        keys.within("max_levels", &mut self.max_levels, 1..=usize::MAX, "the most levels");
        keys.within(
            "npre",
            &mut self.npre,
            0..=1000,
            "smoothing sweeps before the coarse correction",
        );
        keys.within("npost", &mut self.npost, 0..=1000, "smoothing sweeps after it");
        keys.within(
            "ncycle",
            &mut self.ncycle,
            1..=4,
            "visits to each coarser level: 1 is a V-cycle, 2 a W-cycle",
        );
        keys.within(
            "shift",
            &mut self.shift,
            0.0..=10.0,
            "complex waves: build the hierarchy for a matrix with this much more damping",
        );
        keys.any("precision", &mut self.precision, "how a real hierarchy is stored");
    }

    pub fn is_symmetric(&self) -> bool {
        self.npre == self.npost
            && self.shift == 0.0
            && self.coarsening.restriction_weights().is_none()
    }
}

impl CoarseningParams {
    pub fn of(kind: CoarseningKind) -> Self {
        let truncation = Truncation { most: 4, threshold: 0.0 };
        Self {
            kind,
            eps_strong: 0.25,
            aggr_eps_strong: None,
            block: 1,
            has_candidates: false,
            relax: 1.0,
            truncation,
            r_max: 0,
        }
    }

    fn restriction_weights(&self) -> Option<usize> {
        (self.kind == CoarseningKind::Pmis && self.r_max > 0).then_some(self.r_max)
    }

    fn visit(&mut self, keys: &mut Keys) {
        keys.any("type", &mut self.kind, "how levels are coarsened");
        let aggregates = self.kind == CoarseningKind::SmoothedAggregation;
        keys.when(aggregates, |keys| {
            keys.group("aggr", |keys| {
                let help = "smoothed_aggregation: strong means |a_ij| > eps sqrt|a_ii a_jj|, with eps halved on each level; replaces coarsening.eps_strong";
                keys.any("eps_strong", &mut self.aggr_eps_strong, help);
                let is_share = |eps: f64| (0.0..=1.0).contains(&eps);
                keys.require("eps_strong", self.aggr_eps_strong.is_none_or(is_share), "from 0 to 1");
                keys.within("block_size", &mut self.block, 1..=MAX_CANDIDATES, "smoothed_aggregation: the unknowns of a node");
            });
            keys.within("relax", &mut self.relax, 0.0..=3.0, "smoothed_aggregation: a factor on the damping of the interpolation's smoother");
        });
        keys.when(!aggregates || self.aggr_eps_strong.is_none(), |keys| {
            keys.within(
                "eps_strong",
                &mut self.eps_strong,
                0.0..=1.0,
                "strong means at least this share of the row's strongest entry",
            );
        });
        keys.when(!aggregates, |keys| {
let help = "pmis: the most weights of an interpolation row that the restriction takes over; 0 for all, which keeps symmetry";
keys.any("r_max", &mut self.r_max, help);
});
        keys.when(!aggregates || (self.block == 1 && !self.has_candidates), |keys| {
            keys.any(
                "p_max",
                &mut self.truncation.most,
                "the most interpolation weights in a row; 0 for any number",
            );
            keys.within(
                "eps_trunc",
                &mut self.truncation.threshold,
                0.0..=1.0,
                "drop weights below this share of the row's largest",
            );
        });
    }
}

impl fmt::Display for AmgParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.coarsening.kind.name())?;
        if self.coarsening.kind == CoarseningKind::SmoothedAggregation && self.coarsening.block > 1
        {
            write!(f, ", {0}x{0} blocks", self.coarsening.block)?;
        }
        if self.shift > 0.0 {
            f.write_str(", shifted")?;
        }
        Ok(())
    }
}

pub fn build<B: Backend, T: Field>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &AmgParams,
    relax: &RelaxParams,
    context: Context<'_, T>,
) -> Result<Boxed<B, T>> {
    let [smallest, largest] = context.scales;
    if params.precision == Precision::Single && largest <= SINGLE_RANGE * smallest {
        // A power of four, so that it and its root are exact.
        let factor = 4f64.powi(-((smallest.log2() + largest.log2()) / 4.0).round() as i32);
        Ok(Box::new(setup::hierarchy::<B, T, T::Low>(
            backend,
            a,
            factor,
            (params, relax),
            context,
        )?))
    } else {
        Ok(Box::new(setup::hierarchy::<B, T, T>(backend, a, 1.0, (params, relax), context)?))
    }
}
