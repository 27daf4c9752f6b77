//! Fills in what the user's parameters leave open, to suit the matrix and the keys given.
//!
//! Each function sees the keys under its own part, without their prefix.

use sparsum_backend::Truncation;

use super::analysis::Analysis;
use super::recipes::{
    aggregation, classical_multigrid, coarse_space, compressed, diagonal, direct, krylov,
    multigrid, relaxation, scalar_multigrid, schur, system_multigrid, unsymmetric_pressure,
    with_potentials,
};
use crate::config::{AMGCL_SCHUR_KEYS, Parameters, Plan};
use crate::krylov::KrylovKind;
use crate::precond::amg::{CoarseningKind, CoarseningParams, Precision};
use crate::precond::composite::{Adjustment, Nestable, SchurApproximation, SchurForm};
use crate::precond::relax::{RelaxKind, RelaxParams};
use crate::precond::{Class, Composite, InnerParams, PrecondParams, SchurParams, Symmetry};

/// The plan that the parameters are written over.
pub fn starting_point(analysis: &Analysis, given: &Parameters) -> Plan {
    let (solver, precond) = (given.under("solver."), given.under("precond."));
    let kind = implied_krylov(&solver);
    let is_saddle_point = analysis.pressure_rows.is_some() && kind != Some(KrylovKind::Cg);
    let class = match precond.class() {
        Some(Class::Direct) => {
            let compression = precond.value("compression").filter(|&tolerance| tolerance > 0.0);
            return compression.map_or_else(direct, compressed);
        }
        None if is_saddle_point && precond.keys().next().is_none() => Class::Schur,
        class => class.unwrap_or(Class::Amg),
    };
    let filler = Filler { analysis, kind, smoother_block: analysis.smoother_block };
    let precond = filler.of_class(class, &precond, multigrid(analysis));
    let drops_zeros = class == Class::Schur && analysis.field.stores_zeros;
    let mut plan =
        Plan { block: analysis.block, drops_zeros, ..Plan::new(KrylovKind::Gmres, precond) };
    // Which methods are allowed depends on the preconditioner as the user has changed it.
    let mut changed = plan.clone();
    let is_sound = given.apply(&mut changed).is_ok();
    plan.solver.kind = match kind {
        Some(KrylovKind::Gmres) | None if !changed.precond.is_linear() => KrylovKind::Fgmres,
        Some(kind) => kind,
        None if matches!(class, Class::Schur | Class::Schwarz) => KrylovKind::Gmres,
        None if is_sound && changed.precond.is_symmetric() && changed.keeps_symmetry() => {
            krylov(analysis)
        }
        None => KrylovKind::Bicgstab,
    };
    plan
}

fn implied_krylov(given: &Parameters) -> Option<KrylovKind> {
    let choices: [(_, &[_]); 6] = [
        (KrylovKind::Lgmres, &["K", "always_reset"]),
        (KrylovKind::Gmres, &["M"]),
        (KrylovKind::BicgstabL, &["L", "delta", "convex"]),
        (KrylovKind::Idrs, &["s", "omega", "smoothing", "replacement"]),
        (KrylovKind::Richardson, &["damping"]),
        (KrylovKind::Bicgstab, &["pside", "check_after"]),
    ];
    given.value("type").or(given.implied(&choices))
}

/// Fills in the preconditioner of one Krylov method.
#[derive(Clone, Copy)]
struct Filler<'a> {
    analysis: &'a Analysis,
    kind: Option<KrylovKind>,
    /// The side of the blocks that smoothers are to take for single values.
    smoother_block: usize,
}

impl Filler<'_> {
    /// `usual` is what suits the matrix when nothing is said.
    fn preconditioner(self, given: &Parameters, usual: PrecondParams) -> PrecondParams {
        self.of_class(given.class().unwrap_or(usual.class), given, usual)
    }

    fn of_class(self, class: Class, given: &Parameters, usual: PrecondParams) -> PrecondParams {
        let (mut precond, scalar) = (PrecondParams::of(class), Self { smoother_block: 1, ..self });
        match &mut precond.parts {
            Composite::None if class == Class::Amg => return self.multigrid(given, usual),
            Composite::None if class == Class::Relaxation => {
                let keeps_usual = usual.class == class && !given.mentions(&["class", "type"]);
                precond =
                    if keeps_usual { usual } else { relaxation(RelaxParams::of(RelaxKind::Spai0)) };
                self.adapt_smoother(given, &mut precond.relax);
            }
            Composite::None => {}
            Composite::Nested(inner) => **inner = self.inner(given, usual, true),
            Composite::Schur(schur) => **schur = self.schur(given),
            Composite::Cpr(cpr) => {
                cpr.block = self.analysis.cell.unwrap_or(self.analysis.block).max(2);
                let pressure = unsymmetric_pressure(self.analysis);
                cpr.pressure = scalar.preconditioner(&given.under("pprecond."), pressure);
                cpr.whole = scalar.preconditioner(&given.under("sprecond."), cpr.whole.clone());
            }
            Composite::Schwarz(schwarz) => {
                schwarz.coarse =
                    scalar.preconditioner(&given.under("coarse."), coarse_space(self.analysis));
            }
            Composite::Woodbury(inverse) => {
                inverse.cells = scalar
                    .preconditioner(&given.under("cprecond."), scalar_multigrid(self.analysis));
            }
            Composite::Hiptmair(sum) => {
                let Composite::Hiptmair(usual) = with_potentials(self.analysis, class).parts else {
                    unreachable!("a class with potentials")
                };
                sum.edges = scalar.preconditioner(&given.under("eprecond."), usual.edges);
                sum.nodes = scalar.preconditioner(&given.under("nprecond."), usual.nodes);
            }
        }
        precond
    }

    /// A solver that iterates if it `must`, or if it has keys.
    fn inner(self, given: &Parameters, usual: PrecondParams, must: bool) -> InnerParams {
        let iterates = must || given.mentions(&["solver"]);
        let kind =
            implied_krylov(&given.under("solver.")).or(iterates.then_some(KrylovKind::Bicgstab));
        // A lone preconditioner must suit the outer method.
        let user = kind.filter(|&kind| kind != KrylovKind::Preonly).or(self.kind);
        let precond = Self { kind: user, ..self }.preconditioner(&given.under("precond."), usual);
        let mut inner = InnerParams::once(precond);
        inner.solver.kind = kind.unwrap_or(KrylovKind::Preonly);
        inner
    }

    fn schur(self, given: &Parameters) -> SchurParams {
        let plan = schur(self.analysis, SchurApproximation::Simple, diagonal());
        let Composite::Schur(mut params) = plan.precond.parts else {
            unreachable!("a Schur recipe")
        };
        let needs_cycle = matches!(
            given.value("approximation"),
            Some(SchurApproximation::Commutator | SchurApproximation::Sum)
        );
        if given.mentions(&AMGCL_SCHUR_KEYS) && !given.mentions(&["approximation"]) {
            // Such a file was tuned under AMGCL's defaults.
            (params.form, params.adjustment) = (SchurForm::Full, Adjustment::Diagonal);
            params.row_sums = true;
        }
        match self.kind {
            Some(KrylovKind::Cg) => params.form = SchurForm::Full,
            Some(KrylovKind::Minres) => params.form = SchurForm::Diagonal,
            _ => {}
        }
        let block = |name, mut usual: PrecondParams| {
            let given = given.under(name);
            let size = given.value("block_size").filter(|&size| size > 1);
            if let Some(size) = size {
                if usual.class == Class::Amg {
                    let has_candidates = usual.amg.coarsening.has_candidates;
                    usual = system_multigrid(self.analysis);
                    usual.amg.coarsening.has_candidates = has_candidates;
                }
                usual.amg.coarsening.block = size;
            }
            let inner = |smoother_block| {
                Self { smoother_block, ..self }.inner(&given, usual.clone(), false)
            };
            // The size of a part's nodes goes to its aggregation, and with that to the smoother.
            inner(size.filter(|_| inner(1).precond.aggregation().is_some()).unwrap_or(1))
        };
        let pressure = if needs_cycle { scalar_multigrid(self.analysis) } else { diagonal() };
        params.flow = block("usolver.", params.flow.precond.clone());
        params.pressure = block("psolver.", pressure);
        *params
    }

    fn multigrid(self, given: &Parameters, usual: PrecondParams) -> PrecondParams {
        use CoarseningKind::{Aggregation, Pmis, RugeStuben, SmoothedAggregation};
        let (analysis, keys) = (self.analysis, given.under("coarsening."));
        let needs_symmetry = self.kind.is_some_and(KrylovKind::needs_symmetry);
        let choices: [(_, &[_]); 3] = [
            (Pmis, &["r_max", "eps_coarse"]),
            (Aggregation, &["over_interp"]),
            (SmoothedAggregation, &["aggr", "relax", "estimate_spectral_radius", "nullspace"]),
        ];
        let kind = (keys.value("type"))
            .or((given.value("relax.type") == Some(RelaxKind::SplitJacobi)).then_some(Pmis))
            .or(keys.implied(&choices))
            .or(needs_symmetry.then_some(SmoothedAggregation));
        // The part of the matrix that this is for may have other nodes than the whole.
        let CoarseningParams { block, has_candidates, finds_nodes, .. } = usual.amg.coarsening;
        let mut precond = match kind {
            Some(Pmis | RugeStuben) => classical_multigrid(analysis),
            _ if keys.value("aggr.block_size").is_some_and(|block: usize| block > 1) => {
                system_multigrid(analysis)
            }
            _ if usual.class != Class::Amg => scalar_multigrid(analysis),
            Some(_) if usual.aggregation().is_none() => aggregation(analysis),
            _ => usual,
        };
        let coarsening = &mut precond.amg.coarsening;
        if let Some(kind) = kind.filter(|&kind| kind != coarsening.kind) {
            *coarsening = CoarseningParams::of(kind);
        }
        if analysis.symmetry == Symmetry::General && block == 1 && coarsening.kind != Pmis {
            // Under a flow, these leave eigenvalues too far from the real axis for Chebyshev.
            precond.relax.kind = RelaxKind::Spai0;
            if coarsening.kind == SmoothedAggregation && !keys.mentions(&["eps_strong"]) {
                // Smoothing along the upstream links alone makes the coarse levels unstable.
                (coarsening.aggr_eps_strong, coarsening.relax) = (Some(0.08), 1.0);
            }
        }
        (coarsening.block, coarsening.has_candidates) = (block, has_candidates);
        coarsening.finds_nodes = finds_nodes;
        if keys.get("aggr.block_size").is_some() {
            coarsening.constant = None;
        }
        if keys.get("aggr.eps_strong").is_some() || keys.mentions(&["estimate_spectral_radius"]) {
            // These go with AMGCL's interpolation: ours is tuned to another threshold and damping.
            coarsening.relax = 1.0;
            if coarsening.kind.aggregates() && !keys.mentions(&["do_trunc", "p_max", "eps_trunc"]) {
                coarsening.truncation = Truncation::NONE;
            }
        }
        if needs_symmetry {
            (coarsening.r_max, coarsening.eps_coarse) = (0, 0.0);
        }
        if self.smoother_block > 1 {
            // Coarser levels than AMGCL would make often defeat a block smoother.
            precond.amg.coarse_enough = 3000;
        }
        if self.kind.is_some_and(|kind| !kind.bears_rounding()) {
            precond.amg.precision = Precision::Double;
        }
        if given.mentions(&["ncycle"]) {
            precond.amg.repeat_share = 0.0;
        }
        self.adapt_smoother(&given.under("relax."), &mut precond.relax);
        precond
    }

    /// A key of one smoother alone implies that smoother.
    fn adapt_smoother(self, given: &Parameters, relax: &mut RelaxParams) {
        use RelaxKind::{Chebyshev, ChowPatel, Ilu0, Iluk, Ilut, Jacobi, Spai0};
        let choices: [(_, &[_]); 5] = [
            (
                Chebyshev,
                &[
                    "degree",
                    "finest_degree",
                    "lower",
                    "higher",
                    "power_iters",
                    "scale",
                    "fourth_kind",
                ],
            ),
            (Ilut, &["p", "tau"]),
            (Iluk, &["k"]),
            (ChowPatel, &["sweeps", "omega", "symmetric_scaling"]),
            (Ilu0, &["solve"]),
        ];
        if let Some(kind) = given.value("type").or(given.implied(&choices)) {
            (relax.kind, relax.damping) = (kind, None);
        } else if self.kind.is_some_and(KrylovKind::needs_symmetry) && !relax.is_symmetric() {
            relax.kind = Chebyshev;
        } else if given.mentions(&["damping"]) && matches!(relax.kind, Chebyshev | Spai0) {
            relax.kind = Jacobi;
        }
        relax.block = self.smoother_block;
        if given.get("solve.damping").is_some() {
            relax.triangles.sweeps = Some(2);
        }
        if given.mentions(&["degree"]) || given.value("type") == Some(Chebyshev) {
            // Who asks for it by name expects AMGCL's, on every level.
            (relax.chebyshev.degree, relax.chebyshev.finest_degree) = (5, 0);
            relax.chebyshev.is_fourth_kind = false;
        }
        relax.chebyshev.is_fourth_kind &= !given.mentions(&["lower"]);
    }
}
