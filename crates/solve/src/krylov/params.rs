//! The parameters of the Krylov methods.

use std::fmt::Display;

use crate::keys::{Keys, choice};

choice! {
    /// The Krylov methods.
    KrylovKind {
        Cg = "cg", Bicgstab = "bicgstab", BicgstabL = "bicgstabl", Gmres = "gmres",
        Fgmres = "fgmres", Lgmres = "lgmres", Idrs = "idrs", Minres = "minres",
        Richardson = "richardson", Preonly = "preonly",
    }
}

choice! {
    /// The side of the matrix on which the preconditioner stands.
    Side { Left = "left", Right = "right" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct KrylovParams {
    pub kind: KrylovKind,
    pub side: Side,
    pub restart: usize,
    pub bicgstabl: super::bicgstabl::Params,
    pub lgmres: super::lgmres::Params,
    pub idrs: super::idrs::Params,
    pub damping: f64,
}

impl KrylovKind {
    pub fn needs_symmetry(self) -> bool {
        matches!(self, Self::Cg | Self::Minres)
    }

    /// Whether it loses little to a preconditioner that is linear only up to single precision.
    pub fn bears_rounding(self) -> bool {
        matches!(self, Self::Cg | Self::Minres | Self::Fgmres | Self::Richardson | Self::Preonly)
    }
}

impl KrylovParams {
    pub fn of(kind: KrylovKind) -> Self {
        let (bicgstabl, lgmres, idrs) = Default::default();
        Self { kind, side: Side::Right, restart: 30, bicgstabl, lgmres, idrs, damping: 1.0 }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        use KrylovKind::{Bicgstab, BicgstabL, Fgmres, Gmres, Idrs, Lgmres, Richardson};
        keys.any("type", &mut self.kind, "the Krylov method");
        keys.when(matches!(self.kind, Bicgstab | BicgstabL | Gmres | Lgmres), |keys| {
            let help = "bicgstab, bicgstabl, gmres, lgmres: where the preconditioner stands";
            keys.any("pside", &mut self.side, help);
        });
        keys.when(self.kind == Bicgstab, |keys| {
            keys.inert("check_after", "a start that meets the tolerance is returned as it is");
        });
        keys.when(self.kind == BicgstabL, |keys| self.bicgstabl.visit(keys));
        keys.when(matches!(self.kind, Gmres | Fgmres | Lgmres), |keys| {
            let help = "gmres, fgmres, lgmres: iterations between restarts";
            keys.within("M", &mut self.restart, 1..=2000, help);
        });
        keys.when(self.kind == Lgmres, |keys| self.lgmres.visit(keys));
        keys.when(self.kind == Idrs, |keys| self.idrs.visit(keys));
        keys.when(self.kind == Richardson, |keys| {
            let help = "richardson: the share of the correction to take";
            keys.within("damping", &mut self.damping, 0.0..=1e6, help);
        });
    }

    /// Warns of a preconditioner that lacks what the method's theory assumes.
    pub fn check_pairing(
        &self,
        precond: &dyn Display,
        [is_linear, is_symmetric]: [bool; 2],
        keys: &mut Keys,
    ) {
        use KrylovKind::{Fgmres, Gmres, Lgmres, Preonly, Richardson};
        let name = self.kind.name();
        if !is_linear && !matches!(self.kind, Fgmres | Richardson | Preonly) {
            let outcome = if matches!(self.kind, Gmres | Lgmres) { "stall" } else { "fail" };
            keys.warn(format!(
                "{name} may {outcome}, as an inner iteration changes the preconditioner from step to step; fgmres allows that"
            ));
        } else if self.kind.needs_symmetry() && !is_symmetric {
            keys.warn(format!(
                "{name} may fail, as {precond} is not symmetric; bicgstab and gmres allow that"
            ));
        }
    }

    /// Whether it keeps so little that a restart in mid-course costs it next to nothing.
    pub fn restarts_cheaply(&self) -> bool {
        matches!(self.kind, KrylovKind::Cg | KrylovKind::Bicgstab) && self.side == Side::Right
    }

    /// The vectors that the method needs for its first iteration.
    pub fn vectors(&self) -> usize {
        match self.kind {
            KrylovKind::Preonly => 1,
            KrylovKind::Cg | KrylovKind::Richardson => 2,
            KrylovKind::Gmres | KrylovKind::Lgmres => 4,
            KrylovKind::Bicgstab | KrylovKind::Fgmres => 5,
            KrylovKind::Minres => 8,
            KrylovKind::BicgstabL => 2 * self.bicgstabl.degree + 6,
            KrylovKind::Idrs => 3 * self.idrs.shadows + 3,
        }
    }

    /// The preconditioned products of an iteration, and about how many updates of a vector it takes.
    pub fn traffic(&self) -> (usize, usize) {
        match self.kind {
            KrylovKind::Bicgstab | KrylovKind::BicgstabL => (2, 8),
            KrylovKind::Gmres | KrylovKind::Lgmres | KrylovKind::Fgmres => {
                (1, 2 + self.restart / 2)
            }
            _ => (1, 2 * self.vectors()),
        }
    }
}

/// When an iteration ends.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// The relative residual to reach.
    pub tolerance: f64,
    /// A norm of the residual that is small enough whatever the right-hand side.
    pub absolute: f64,
    /// The most iterations.
    pub iterations: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { tolerance: 1e-8, absolute: 0.0, iterations: 1000 }
    }
}

impl Limits {
    pub(crate) fn visit(&mut self, keys: &mut Keys) {
        keys.within("tol", &mut self.tolerance, 0.0..=1.0, "the relative residual to reach");
        keys.any(
            "abstol",
            &mut self.absolute,
            "a norm of the residual that is enough, whatever that of b",
        );
        keys.require("abstol", self.absolute >= 0.0 && self.absolute.is_finite(), "0 or more");
        keys.any("maxiter", &mut self.iterations, "the most iterations, over all attempts");
        keys.require("maxiter", self.iterations > 0, "1 or more");
    }
}
