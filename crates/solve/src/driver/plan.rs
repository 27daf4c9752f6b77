//! A complete description of one way to solve a system.

use std::fmt;

use crate::amg::CoarseningKind;
use crate::composite::SchurParams;
use crate::krylov::{KrylovKind, KrylovParams};
use crate::params::{Keys, choice};
use crate::precond::{Class, PrecondParams};
use crate::relax::RelaxKind;
use crate::seam::MAX_CANDIDATES;
use crate::{Error, Result};

choice! {
    /// How the system is rewritten before the method sees it.
    Scaling { None = "none", Rows = "rows", Symmetric = "symmetric", Blocks = "blocks", Matching = "matching" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub solver: KrylovParams,
    pub tolerance: f64,
    pub max_iterations: usize,
    pub precond: PrecondParams,
    pub schur: SchurParams,
    pub scaling: Scaling,
    /// The size of the blocks that [`Scaling::Blocks`] inverts.
    pub block: usize,
    pub reorder: bool,
}

impl Default for Plan {
    fn default() -> Self {
        Self::new(KrylovKind::Cg, PrecondParams::default())
    }
}

impl Plan {
    pub fn new(krylov: KrylovKind, precond: PrecondParams) -> Self {
        Self {
            solver: KrylovParams::of(krylov),
            tolerance: 1e-8,
            max_iterations: 1000,
            precond,
            schur: SchurParams::default(),
            scaling: Scaling::None,
            block: 1,
            reorder: false,
        }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        keys.group("solver", |keys| {
            self.solver.visit(keys);
            keys.within("tol", &mut self.tolerance, 0.0..=1.0, "the relative residual to reach");
            keys.within(
                "maxiter",
                &mut self.max_iterations,
                1..=usize::MAX,
                "the most iterations, over all attempts",
            );
        });
        keys.group("precond", |keys| {
            self.precond.visit(keys);
            keys.when(self.precond.class == Class::Schur, |keys| self.schur.visit(keys));
        });
        keys.group("system", |keys| {
            keys.any(
                "scale",
                &mut self.scaling,
                "how the system is scaled; matching also moves large entries to the diagonal",
            );
            keys.when(self.scaling == Scaling::Blocks, |keys| {
                keys.within(
                    "block_size",
                    &mut self.block,
                    1..=MAX_CANDIDATES,
                    "blocks: their size",
                );
            });
            keys.any(
                "reorder",
                &mut self.reorder,
                "renumber the unknowns by reverse Cuthill-McKee",
            );
        });
    }

    /// Whether the scaled matrix is symmetric when the user's is.
    pub fn keeps_symmetry(&self) -> bool {
        matches!(self.scaling, Scaling::None | Scaling::Symmetric)
    }

    /// Whether the method is a chain of small steps, which a device does not speed up.
    pub fn is_sequential(&self) -> bool {
        matches!(self.precond.relax.kind, RelaxKind::Ilu0 | RelaxKind::Ilut)
    }

    pub fn renumbers(&self) -> bool {
        self.reorder || self.scaling == Scaling::Matching
    }

    /// The preconditioner that near-null-space vectors and blocks would go to, if it takes them.
    pub fn aggregation(&mut self) -> Option<&mut PrecondParams> {
        let precond = if self.precond.class == Class::Schur {
            &mut self.schur.flow
        } else {
            &mut self.precond
        };
        let aggregates = precond.class == Class::Amg
            && precond.amg.coarsening.kind == CoarseningKind::SmoothedAggregation;
        aggregates.then_some(precond)
    }

    /// An estimate from below of the bytes that setting up and iterating take on the backend.
    pub fn memory<T>(&self, rows: usize, entries: usize, on_host: bool) -> u64 {
        let is_transformed = self.scaling != Scaling::None || self.reorder;
        let has_levels = usize::from(matches!(self.precond.class, Class::Amg | Class::Schur));
        // A device also stores the matrix times the interpolation, about a dozen entries a row.
        let extra_entries = (usize::from(is_transformed) + has_levels) * entries
            + has_levels * usize::from(!on_host) * 12 * rows;
        (extra_entries * (4 + size_of::<T>()) + self.solver.vectors() * rows * size_of::<T>())
            as u64
    }

    /// Catches parts that cannot work together.
    pub fn check(&mut self) -> Result<()> {
        self.schur.check()?;
        let has_blocks = self.aggregation().is_some_and(|precond| precond.amg.coarsening.block > 1);
        let fault = if self.solver.kind == KrylovKind::Cg
            && !(self.precond.is_symmetric() && self.keeps_symmetry())
        {
            "cg needs a symmetric preconditioner and symmetric scaling; use solver.type=bicgstab or gmres"
        } else if [&self.precond, &self.schur.flow, &self.schur.pressure]
            .into_iter()
            .any(PrecondParams::lacks_coarse_points)
        {
            "cf_jacobi needs the coarse points of pmis coarsening"
        } else if self.renumbers() && (has_blocks || self.schur.pattern.is_some()) {
            "reordering and matching would tear apart blocks and pressure patterns"
        } else {
            return Ok(());
        };
        Err(Error::Parameter(format!("{self}: {fault}")))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} + {}", self.solver.kind.name(), self.precond)?;
        if self.precond.class == Class::Schur {
            let SchurParams { approximation, flow, pressure, .. } = &self.schur;
            write!(f, "({}; u: {flow}; p: {pressure})", approximation.name())?;
        }
        f.write_str(match self.scaling {
            Scaling::None => "",
            Scaling::Rows => ", rows scaled",
            Scaling::Symmetric => ", scaled",
            Scaling::Blocks => ", blocks scaled",
            Scaling::Matching => ", matched",
        })?;
        f.write_str(if self.reorder { ", reordered" } else { "" })
    }
}
