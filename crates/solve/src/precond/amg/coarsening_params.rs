//! The parameters of the coarsenings.

use std::sync::Arc;

use sparsum_backend::{MAX_CANDIDATES, Truncation};

use crate::keys::{Keys, choice};

choice! {
    /// The ways to make a coarser level.
    CoarseningKind {
        SmoothedAggregation = "smoothed_aggregation", Aggregation = "aggregation",
        Emin = "smoothed_aggr_emin", RugeStuben = "ruge_stuben", Pmis = "pmis",
    }
}

impl CoarseningKind {
    /// Whether it groups rows, where the others pick some.
    pub fn aggregates(self) -> bool {
        !matches!(self, Self::RugeStuben | Self::Pmis)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CoarseningParams {
    pub kind: CoarseningKind,
    /// The threshold against the row's strongest entry.
    pub eps_strong: f64,
    /// The threshold against the diagonal, which replaces the other when it is given.
    pub aggr_eps_strong: Option<f64>,
    pub block: usize,
    /// Whether the unknowns of a node may stand anywhere, and some may be missing.
    pub finds_nodes: bool,
    /// Whether a solid's rotations are recovered from the matrix, if no vectors are given.
    pub finds_rotations: bool,
    /// Whether that is first tried in the way that suits rubber.
    pub is_incompressible: bool,
    /// A node's values in the one near-null-space vector, if no others are given.
    pub constant: Option<Arc<[f64]>>,
    /// Whether the first coarse level is made of the vertices of a hierarchical basis.
    pub keeps_vertices: bool,
    /// The first levels whose aggregates reach two links from their root.
    pub wide_levels: usize,
    /// Whether near-null-space vectors will be given, which rules out truncation.
    pub has_candidates: bool,
    pub relax: f64,
    /// Whether the smoother's damping follows the spectral radius; when absent, only where needed.
    pub estimates_radius: Option<bool>,
    pub power_iters: usize,
    pub over_interp: f64,
    pub truncation: Truncation,
    /// The most weights of an interpolation row that the restriction takes over; zero for all.
    pub r_max: usize,
    /// The share of its row's largest coupling below which an entry of a coarse matrix is dropped.
    pub eps_coarse: f64,
}

impl CoarseningParams {
    pub fn of(kind: CoarseningKind) -> Self {
        let truncation = match kind {
            CoarseningKind::RugeStuben => Truncation { most: 0, threshold: 0.2 },
            _ => Truncation { most: 4, threshold: 0.0 },
        };
        Self {
            kind,
            eps_strong: 0.25,
            aggr_eps_strong: None,
            block: 1,
            constant: None,
            finds_nodes: false,
            finds_rotations: false,
            is_incompressible: false,
            keeps_vertices: false,
            wide_levels: 0,
            has_candidates: false,
            relax: 1.0,
            estimates_radius: None,
            power_iters: 0,
            over_interp: 1.5,
            truncation,
            r_max: 0,
            eps_coarse: 0.0,
        }
    }

    /// The unknowns of a node, if their rows have to be found.
    pub fn node_to_find(&self) -> Option<usize> {
        (self.finds_nodes && self.kind.aggregates() && self.block > 1).then_some(self.block)
    }

    pub fn recovers_rotations(&self) -> bool {
        self.finds_rotations
            && self.kind.aggregates()
            && self.block == 3
            && !self.has_candidates
            && self.constant.is_none()
    }

    pub(super) fn restriction_weights(&self) -> Option<usize> {
        (self.kind == CoarseningKind::Pmis && self.r_max > 0).then_some(self.r_max)
    }

    pub(super) fn visit(&mut self, keys: &mut Keys) {
        use CoarseningKind::{Aggregation, Pmis, SmoothedAggregation};
        keys.any("type", &mut self.kind, "how levels are coarsened");
        let help =
            "in a hierarchical basis of higher order, the vertices form the first coarse level";
        keys.any("vertices", &mut self.keeps_vertices, help);
        let aggregates = self.kind.aggregates();
        keys.when(aggregates, |keys| self.visit_aggregates(keys));
        keys.when(!aggregates || self.aggr_eps_strong.is_none(), |keys| {
            let help = "strong means at least this share of the row's strongest entry";
            keys.within("eps_strong", &mut self.eps_strong, 0.0..=1.0, help);
        });
        keys.when(self.kind == Aggregation, |keys| {
            let help = "aggregation: a factor on the coarse correction";
            keys.within("over_interp", &mut self.over_interp, 0.1..=10.0, help);
        });
        keys.when(self.kind == SmoothedAggregation, |keys| {
            let help =
                "smoothed_aggregation: a factor on the damping of the interpolation's smoother";
            keys.within("relax", &mut self.relax, 0.0..=3.0, help);
            let help = "smoothed_aggregation: damp by 4/3 over the spectral radius, not by 2/3; when absent, with blocks or near-null-space vectors";
            keys.any("estimate_spectral_radius", &mut self.estimates_radius, help);
            keys.when(self.estimates_radius == Some(true), |keys| {
                let help = "with estimate_spectral_radius: steps of the estimate; 0 bounds it by row sums";
                keys.within("power_iters", &mut self.power_iters, 0..=200, help);
            });
        });
        keys.when(self.kind == Pmis, |keys| {
            let help = "pmis: the most weights of an interpolation row that the restriction takes over; 0 for all, which keeps symmetry";
            keys.any("r_max", &mut self.r_max, help);
let help = "pmis: drop the entries of a coarse matrix below this share of their row's largest coupling, keeping its sum; times 0.7 on each level; 0 keeps symmetry";
keys.within("eps_coarse", &mut self.eps_coarse, 0.0..=1.0, help);
        });
        let is_scalar = self.block == 1 && !self.has_candidates;
        keys.when(!aggregates || (self.kind == SmoothedAggregation && is_scalar), |keys| {
            self.visit_truncation(keys);
        });
    }

    fn visit_aggregates(&mut self, keys: &mut Keys) {
        let help = "aggregations: strong means |a_ij| > eps sqrt|a_ii a_jj| instead; the smoothed kinds halve eps on each level";
        keys.any("aggr.eps_strong", &mut self.aggr_eps_strong, help);
        let is_share = self.aggr_eps_strong.is_none_or(|eps| (0.0..=1.0).contains(&eps));
        keys.require("aggr.eps_strong", is_share, "from 0 to 1");
        let help = "aggregations: the unknowns of a node";
        keys.within("aggr.block_size", &mut self.block, 1..=MAX_CANDIDATES, help);
        keys.when(self.block > 1, |keys| {
            let help =
                "aggregations with blocks: find the unknowns of each node, wherever they stand";
            keys.any("aggr.find_nodes", &mut self.finds_nodes, help);
        });
        keys.when(self.block > 1 && !self.has_candidates, |keys| {
            let help = "aggregations with blocks and no near-null-space vectors: a list of a node's values in the constant, where its unknowns belong to one field";
            keys.any("aggr.constant", &mut self.constant, help);
            let fits = |values: &Arc<[f64]>| values.len() == self.block && values.iter().any(|&v| v != 0.0);
            keys.require("aggr.constant", self.constant.as_ref().is_none_or(fits), "a value for each unknown of a node, not all zero");
        });
        keys.when(self.block == 3 && !self.has_candidates && self.constant.is_none(), |keys| {
            let help = "aggregations with blocks of 3 and no near-null-space vectors: recover a real symmetric solid's rotations from its matrix";
            keys.any("aggr.find_rotations", &mut self.finds_rotations, help);
keys.when(self.finds_rotations, |keys| {
let help = "with find_rotations: first try the way that suits a Poisson's ratio of 0.48 or more";
keys.any("aggr.incompressible", &mut self.is_incompressible, help);
});
        });
        let help = "aggregations: on this many of the finest levels, an aggregate reaches two links from its root, not one";
        keys.any("aggr.wide_levels", &mut self.wide_levels, help);
        for name in ["nullspace.cols", "nullspace.rows", "nullspace.B"] {
            keys.inert(name, "near-null-space vectors and coordinates bring their own shape");
        }
    }

    fn visit_truncation(&mut self, keys: &mut Keys) {
        let mut truncates = self.truncation != Truncation::NONE;
        let help = "ruge_stuben, pmis, smoothed_aggregation without blocks or near-null-space vectors: drop small interpolation weights, keeping each row's sum";
        if keys.any("do_trunc", &mut truncates, help) && !truncates {
            self.truncation = Truncation::NONE;
        }
        keys.when(truncates, |keys| {
            let help = "with do_trunc: the most weights in a row; 0 for any number";
            keys.any("p_max", &mut self.truncation.most, help);
            let help = "with do_trunc: drop weights below this share of the row's largest; 0.2 for ruge_stuben";
            keys.within("eps_trunc", &mut self.truncation.threshold, 0.0..=1.0, help);
        });
    }
}
