//! Which plans can run on rows that are spread over ranks.

use sparsum_backend::{Error, Result};

use super::plan::Plan;
use crate::precond::amg::CoarseningKind;
use crate::precond::relax::RelaxKind;
use crate::precond::{Class, Composite, PrecondParams};

impl Plan {
    /// Refuses a plan that has a part which needs the whole matrix in one place.
    pub fn check_distributed(&self) -> Result<()> {
        obstacle(&self.precond).map_or(Ok(()), |part| Err(Error::not_distributed(&part)))
    }
}

fn obstacle(precond: &PrecondParams) -> Option<String> {
    let (amg, smoother) = (&precond.amg, precond.relax.kind);
    match (&precond.parts, precond.class) {
        (Composite::Nested(inner), _) => obstacle(&inner.precond),
        (Composite::Schur(schur), _) => {
            obstacle(&schur.flow.precond).or(obstacle(&schur.pressure.precond))
        }
        (Composite::Cpr(cpr), Class::Cpr) if cpr.node_size().is_none() => {
            Some("cpr with active_rows".into())
        }
        (Composite::Cpr(cpr), Class::Cpr) => obstacle(&cpr.pressure).or(obstacle(&cpr.whole)),
        (Composite::Schwarz(schwarz), _) => schwarz.coarse().and_then(obstacle),
        (Composite::Woodbury(inverse), _) => obstacle(&inverse.cells),
        (Composite::Hiptmair(sum), _) => obstacle(&sum.edges).or(obstacle(&sum.nodes)),
        (_, Class::Amg) if amg.coarsening.kind == CoarseningKind::RugeStuben => {
            Some(amg.coarsening.kind.name().into())
        }
        (_, Class::Amg | Class::Relaxation) => {
            (smoother == RelaxKind::ChowPatel).then(|| smoother.name().into())
        }
        (_, Class::Dummy | Class::Direct) => None,
        (_, class) => Some(format!("the method {}", class.name())),
    }
}
