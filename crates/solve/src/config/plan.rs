//! A complete description of one way to solve a system.

use std::fmt;

use super::Parameters;
use crate::keys::{Keys, choice};
use crate::krylov::{KrylovKind, KrylovParams, Limits};

use crate::precond::composite::Nestable;
use crate::precond::{Class, Composite, PrecondParams};
use sparsum_backend::MAX_CANDIDATES;
use sparsum_backend::{Error, Result};

/// The kinds of method that the automatic choice may use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Whichever looks cheapest, and then the others.
    #[default]
    Auto,
    /// No factorisation of the whole matrix.
    Iterative,
    /// Only that.
    Direct,
}

choice! {
    /// How the system is rewritten before the method sees it.
    Scaling { None = "none", Rows = "rows", Symmetric = "symmetric", Blocks = "blocks", Matching = "matching" }
}

choice! {
    /// The precision of the Krylov method. The residual that corrects it is always double.
    Arithmetic { Double = "double", Mixed = "mixed" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub solver: KrylovParams,
    pub arithmetic: Arithmetic,
    pub limits: Limits,
    pub seeks_null_vector: bool,

    pub precond: PrecondParams,
    pub scaling: Scaling,
    /// The size of the blocks that [`Scaling::Blocks`] inverts, and that move downwind together.
    pub block: usize,
    pub reorder: bool,
    /// Whether the nodes are numbered along the flow, after any other renumbering.
    pub downwind: bool,
    /// Whether they are numbered at random, short rows first.
    pub shuffle: bool,
    /// Whether they are numbered by fronts from two ends.
    pub twist: bool,
    pub drops_zeros: bool,
    /// Whether a few dense rows and columns are split off, and all else is for the rest.
    pub border: bool,
    /// Whether its aggregates also span what an earlier attempt was slow to reduce.
    pub takes_slow_mode: bool,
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
            arithmetic: Arithmetic::Double,
            limits: Limits::default(),
            seeks_null_vector: false,

            precond,
            scaling: Scaling::None,
            block: 1,
            reorder: false,
            downwind: false,
            shuffle: false,
            twist: false,
            drops_zeros: false,
            border: false,
            takes_slow_mode: false,
        }
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        keys.group("solver", |keys| {
            self.solver.visit(keys);
            self.limits.visit(keys);
            let help = "when b is zero, iterate from the guess towards a null vector";
            keys.any("ns_search", &mut self.seeks_null_vector, help);
            // The observer sees every iteration; showing them is up to the caller.
            keys.any(
                "verbose",
                &mut None::<bool>,
                "the solve command shows the residual at every iteration",
            );
        });
        keys.group("precond", |keys| self.precond.visit(keys));
        keys.when(self.can_mix(), |keys| {
            let help = "cg and bicgstab around a single-precision hierarchy or smoother: mixed iterates in single too, for a few digits at a time and as long as that works";
            keys.any("solver.precision", &mut self.arithmetic, help);
        });
        self.solver.check_pairing(
            &self.precond,
            [self.precond.is_linear(), self.precond.is_symmetric()],
            keys,
        );
        keys.group("system", |keys| {
            keys.any(
                "scale",
                &mut self.scaling,
                "how the system is scaled; matching also moves large entries to the diagonal",
            );
            let was_reordered = self.reorder;
            keys.any("reorder", &mut self.reorder, "renumber the unknowns by reverse Cuthill-McKee");
            // An order that the user names replaces the recipe's.
            self.twist &= was_reordered || !self.reorder;
            keys.any("downwind",
                &mut self.downwind,
                "renumber the nodes along the flow, for an ILU or Gauss-Seidel",
            );
            keys.any("shuffle", &mut self.shuffle, "renumber the unknowns at random, short rows first, so that a GPU substitutes in few steps");
            let help = "renumber the unknowns by fronts from two ends, so that two threads substitute";
            keys.any("twist", &mut self.twist, help);
            keys.when(self.scaling == Scaling::Blocks || self.downwind, |keys| {
                keys.within(
                    "block_size",
                    &mut self.block,
                    1..=MAX_CANDIDATES,
                    "blocks, downwind: the unknowns of a node",
                );
            });
            let help = "split off up to 48 dense rows and columns; the preconditioner and the other system keys are for the rest";
keys.any("border", &mut self.border, help);
keys.any(
                "drop_zeros",
                &mut self.drops_zeros,
                "the method gets the matrix without its stored zeros",
            );
        });
    }

    /// The parameters that repeat it.
    pub fn to_json(&self) -> serde_json::Value {
        let mut keys = Keys::default();
        self.clone().visit(&mut keys);
        keys.into_json()
    }

    /// Makes the preconditioner linear to double precision, unless the user's `parameters` ask for another.
    pub fn make_linear(&mut self, parameters: &Parameters) -> Result<()> {
        let is_coarse = |key: &&str| match parameters.get(key) {
            Some("single" | "mixed") => true,
            value => {
                key.ends_with(".compression") && value.and_then(|it| it.parse().ok()) != Some(0.0)
            }
        };
        let inner = (!self.precond.is_linear()).then_some("an inner Krylov method");
        if let Some(cause) = parameters.keys().find(is_coarse).or(inner) {
            return Err(Error::Parameter(format!(
                "the preconditioner must be linear, and {cause} makes one that is not"
            )));
        }
        self.precond.widen();
        self.arithmetic = Arithmetic::Double;
        Ok(())
    }

    /// Whether the preconditioner has a single-precision copy of the matrix that the method could use.
    pub fn can_mix(&self) -> bool {
        self.solver.restarts_cheaply() && !self.border && self.precond.is_single()
    }

    /// Whether the scaled matrix is symmetric when the user's is.
    pub fn keeps_symmetry(&self) -> bool {
        matches!(self.scaling, Scaling::None | Scaling::Symmetric)
    }

    /// Whether the method is a chain of small steps, which a device does not speed up.
    pub fn is_sequential(&self) -> bool {
        match &self.precond.parts {
            _ if self.shuffle => false,
            Composite::Schur(schur) => schur.flow.precond.relax.kind.is_factorization(),
            _ => self.precond.relax.kind.is_factorization(),
        }
    }

    pub fn renumbers(&self) -> bool {
        self.reorder
            || self.twist
            || self.downwind
            || self.shuffle
            || self.scaling == Scaling::Matching
    }

    /// Whether the method sees another matrix than the user's.
    pub fn is_transformed(&self) -> bool {
        self.scaling != Scaling::None || self.renumbers() || self.drops_zeros
    }

    /// The preconditioner that near-null-space vectors and blocks would go to, if it takes them.
    pub fn aggregation(&self) -> Option<&PrecondParams> {
        self.precond.aggregation()
    }

    /// Catches parts that cannot work together.
    pub fn check(&self) -> Result<()> {
        let node_size = self.precond.node_size();
        let fault = if self.border && self.precond.class == Class::Direct {
            "the direct solver takes dense rows as they are"
        } else if self.solver.kind.needs_symmetry() && !self.keeps_symmetry() {
            "this scaling destroys symmetry; use solver.type=bicgstab or gmres"
        } else if self.scaling == Scaling::Matching && node_size != Some(1) {
            "matching would tear apart blocks and pressure patterns"
        } else if (self.reorder || self.twist || self.shuffle) && node_size.is_none()
            || self.downwind && node_size.is_none_or(|size| !self.block.is_multiple_of(size))
        {
            "reordering would tear apart what the parameters say of particular rows"
        } else {
            return Ok(());
        };
        Err(Error::Parameter(format!("{self}: {fault}")))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} + {}", self.solver.kind.name(), self.precond)?;
        f.write_str(match self.scaling {
            Scaling::None => "",
            Scaling::Rows => ", rows scaled",
            Scaling::Symmetric => ", scaled",
            Scaling::Blocks => ", blocks scaled",
            Scaling::Matching => ", matched",
        })?;
        f.write_str(if self.reorder { ", reordered" } else { "" })?;
        f.write_str(if self.border { ", bordered" } else { "" })?;
        f.write_str(if self.twist { ", twisted" } else { "" })?;
        f.write_str(if self.shuffle { ", shuffled" } else { "" })?;
        f.write_str(if self.takes_slow_mode { ", with a slow mode" } else { "" })?;
        f.write_str(if self.downwind { ", downwind" } else { "" })
    }
}
