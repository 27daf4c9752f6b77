//! The methods that suit edge and face elements.

use super::multigrid::{scalar_multigrid, system_multigrid};

use super::{Recipe, diagonal, krylov, recipe};
use crate::auto::analysis::Analysis;
use crate::config::Plan;
use crate::krylov::KrylovKind::Minres;
use crate::precond::amg::Precision;
use crate::precond::composite::{Elements, WoodburyParams};
use crate::precond::{Class, Composite, PrecondParams, Symmetry};

/// `hiptmair`, `ams` or `ads`.
pub fn with_potentials(analysis: &Analysis, class: Class) -> PrecondParams {
    let (mut precond, mut fields) = (PrecondParams::of(class), system_multigrid(analysis));
    // This hierarchy is real for a complex matrix too.
    (fields.amg.coarsening.finds_rotations, fields.amg.precision) = (false, Precision::Single);
    let Composite::Hiptmair(sum) = &mut precond.parts else {
        unreachable!("a class with potentials")
    };
    sum.nodes = if class == Class::Ads { fields.clone() } else { scalar_multigrid(analysis) };
    // A conductor in the air floats on couplings that single precision would round away.
    sum.nodes.amg.precision = Precision::Double;
    sum.edges = if class == Class::Hiptmair { diagonal() } else { fields };
    precond
}

fn on_cells(analysis: &Analysis) -> PrecondParams {
    let cells = scalar_multigrid(analysis);
    let parts = Composite::Woodbury(WoodburyParams { cells, cycles: 0 }.into());
    PrecondParams { parts, ..PrecondParams::of(Class::Woodbury) }
}

pub fn for_elements(analysis: &Analysis, elements: Elements) -> Recipe {
    let method = |class| Plan::new(krylov(analysis), with_potentials(analysis, class));
    match (elements, analysis.resonances) {
        (Elements::Faces, _) if analysis.has_operators => recipe(method(Class::Ads), 800, 0.24),
        (Elements::Faces, _) => recipe(Plan::new(krylov(analysis), on_cells(analysis)), 800, 0.33),
        (Elements::Edges, None) => recipe(method(Class::Ams), 1600, 0.12),
        // Multigrid on the edges would be indefinite, and each mode below the frequency is an
        // eigenvalue that the Krylov method has to find.
        (Elements::Edges, Some(count)) => {
            let (mut plan, is_lossless) =
                (method(Class::Hiptmair), analysis.symmetry == Symmetry::Hermitian);
            plan.solver.kind = if is_lossless { Minres } else { plan.solver.kind };
            recipe(plan, if is_lossless { 20_000 } else { 3000 }, 0.2 + 0.04 * count)
        }
    }
}
