//! The parameters of the smoothers.

use std::fmt;

use sparsum_backend::MAX_CANDIDATES;

use super::{chebyshev, chow_patel, triangles};
use crate::keys::{Keys, choice};
use crate::precond::amg::Precision;

choice! {
    /// The smoothers.
    RelaxKind {
        Spai0 = "spai0", Spai1 = "spai1", Jacobi = "damped_jacobi", SplitJacobi = "cf_jacobi",
        Chebyshev = "chebyshev", GaussSeidel = "gauss_seidel", Ilu0 = "ilu0", Iluk = "iluk",
        Ilup = "ilup", Ilut = "ilut", ChowPatel = "ilu0_chow_patel", Dilu = "dilu",
    }
}

impl RelaxKind {
    pub fn is_factorization(self) -> bool {
        matches!(
            self,
            Self::Ilu0 | Self::Iluk | Self::Ilup | Self::Ilut | Self::ChowPatel | Self::Dilu
        )
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct RelaxParams {
    pub kind: RelaxKind,
    /// The method's usual damping when absent.
    pub damping: Option<f64>,
    /// The side of the blocks that count as single values.
    pub block: usize,
    pub chebyshev: chebyshev::Params,
    /// The sweeps of one application, where it stands alone.
    pub sweeps: usize,
    /// That in which it is stored and applied, where it stands alone.
    pub precision: Precision,
    /// Whether it is part of a transposed cycle, whose steps come in the opposite order.
    pub is_transposed: bool,
    pub level: usize,
    pub fill: f64,
    pub tau: f64,
    pub chow_patel: chow_patel::Params,
    pub triangles: triangles::Params,
}

impl Default for RelaxParams {
    fn default() -> Self {
        Self::of(RelaxKind::Chebyshev)
    }
}

impl RelaxParams {
    pub fn of(kind: RelaxKind) -> Self {
        let ((chebyshev, chow_patel), triangles) = (Default::default(), triangles::Params::EXACT);
        Self {
            kind,
            damping: None,
            block: 1,
            chebyshev,
            sweeps: 1,
            precision: Precision::Double,
            is_transposed: false,
            level: 1,
            fill: 2.0,
            tau: 0.01,
            chow_patel,
            triangles,
        }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        use RelaxKind::{Chebyshev, ChowPatel, GaussSeidel, Iluk, Ilup, Ilut, Jacobi, SplitJacobi};
        keys.any("type", &mut self.kind, "the smoother");
        keys.when(matches!(self.kind, Jacobi | SplitJacobi) || self.kind.is_factorization(), |keys| {
            let mut damping = self.damping();
            let help = "every ILU, damped_jacobi (0.72), cf_jacobi (0.8): the share of the correction to take";
            keys.within("damping", &mut damping, 0.001..=2.0, help);
            self.damping = Some(damping);
        });
        keys.when(self.kind == Chebyshev, |keys| self.chebyshev.visit(keys));
        keys.when(self.takes_blocks(), |keys| {
            let help = "all but spai1, cf_jacobi, dilu and a chebyshev not scaled by the diagonal: the side of the blocks that count as single values";
            keys.within("block_size", &mut self.block, 1..=MAX_CANDIDATES, help);
        });
        keys.when(self.kind == GaussSeidel, |keys| {
            keys.inert("serial", triangles::SAME_IN_PARALLEL)
        });
        keys.when(matches!(self.kind, Iluk | Ilup), |keys| {
            let help =
                "iluk: the highest level of fill; ilup: the pattern is that of the power k + 1";
            keys.within("k", &mut self.level, 0..=1000, help);
        });
        keys.when(self.kind == Ilut, |keys| {
            let help = "ilut: entries kept in a row, as a multiple of the matrix's";
            keys.within("p", &mut self.fill, 0.0..=1e6, help);
            let help = "ilut: the drop threshold, relative to the row's mean entry";
            keys.within("tau", &mut self.tau, 0.0..=1.0, help);
        });
        keys.when(self.kind == ChowPatel, |keys| self.chow_patel.visit(keys));
        keys.when(self.kind.is_factorization(), |keys| {
            keys.group("solve", |keys| self.triangles.visit(keys));
        });
    }

    pub(super) fn damping(&self) -> f64 {
        self.damping.unwrap_or(match self.kind {
            RelaxKind::Jacobi => 0.72,
            RelaxKind::SplitJacobi => 0.8,
            _ => 1.0,
        })
    }

    fn takes_blocks(&self) -> bool {
        match self.kind {
            RelaxKind::Spai1 | RelaxKind::SplitJacobi | RelaxKind::Dilu => false,
            RelaxKind::Chebyshev => self.chebyshev.inverts_diagonal(),
            _ => true,
        }
    }

    /// The side of the blocks that the smoother works on.
    pub fn smoother_block_size(&self) -> usize {
        if self.takes_blocks() { self.block } else { 1 }
    }

    pub fn is_symmetric(&self) -> bool {
        !matches!(self.kind, RelaxKind::Ilut | RelaxKind::SplitJacobi | RelaxKind::Spai1)
    }
}

impl fmt::Display for RelaxParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Chebyshev takes the blocks of a hierarchy unasked.
        let is_blockwise = self.smoother_block_size() > 1 && self.kind != RelaxKind::Chebyshev;
        write!(f, "{}{}", if is_blockwise { "block " } else { "" }, self.kind.name())
    }
}
