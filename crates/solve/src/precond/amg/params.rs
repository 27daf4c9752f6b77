//! The parameters of a hierarchy and its cycle.

use std::fmt;

use super::coarsening_params::{CoarseningKind, CoarseningParams};
use crate::keys::{Keys, choice};
use crate::precond::relax::{RelaxKind, RelaxParams};

choice! {
    /// The precision in which a real hierarchy is stored and applied.
    Precision { Single = "single", Double = "double" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct AmgParams {
    pub coarsening: CoarseningParams,
    pub coarse_enough: usize,
    pub direct_coarse: bool,
    pub max_levels: usize,
    pub npre: usize,
    pub npost: usize,
    pub ncycle: usize,
    /// The share of the finest level's work that a coarse one may take by being passed through twice.
    pub repeat_share: f64,
    pub pre_cycles: usize,
    pub precision: Precision,
    pub shift: f64,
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
            repeat_share: 0.0,
            pre_cycles: 1,
            precision: Precision::Single,
            shift: 0.0,
        }
    }
}

impl AmgParams {
    /// Those of a hierarchy that is nothing but the sweeps of a smoother. One that has a direction takes each back.
    pub fn one_level(relax: &RelaxParams) -> Self {
        let npost = usize::from(relax.kind == RelaxKind::GaussSeidel);
        Self {
            max_levels: 1,
            direct_coarse: false,
            npost,
            pre_cycles: relax.sweeps,
            ..Self::default()
        }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        keys.group("coarsening", |keys| self.coarsening.visit(keys));
        keys.any("coarse_enough", &mut self.coarse_enough, "stop coarsening at this many rows");
        keys.any(
            "direct_coarse",
            &mut self.direct_coarse,
            "solve the last level exactly; false only smooths it",
        );
        let help = "the most levels; a last level that is still large is only smoothed";
        keys.any("max_levels", &mut self.max_levels, help);
        keys.require("max_levels", self.max_levels > 0, "1 or more");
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
            "passes through a level for each visit, on the finest too: 1 is a V-cycle, 2 a W-cycle",
        );
        keys.when(self.ncycle == 1, |keys| {
    let help = "with ncycle=1: a coarse level is passed through twice if its work then is at most this share of the finest level's";
    keys.within("repeat_share", &mut self.repeat_share, 0.0..=1e6, help);
});
        let help = "cycles in one application; 0 leaves the system unpreconditioned";
        keys.within("pre_cycles", &mut self.pre_cycles, 0..=1000, help);
        keys.inert("allow_rebuild", "the command never changes the values of its matrix, and the library has Options::expects_updates");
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
            && self.coarsening.eps_coarse == 0.0
            && self.coarsening.restriction_weights().is_none()
    }
}

impl fmt::Display for AmgParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.coarsening.kind.name())?;
        if self.coarsening.kind.aggregates() && self.coarsening.block > 1 {
            write!(f, ", {0}x{0} blocks", self.coarsening.block)?;
        }
        if self.coarsening.keeps_vertices {
            f.write_str(", from vertices")?;
        }
        if self.shift > 0.0 {
            f.write_str(", shifted")?;
        }
        Ok(())
    }
}
