//! The choice of a preconditioner at run time, which may also be a part of a composite one.

use std::fmt;

use sparsum_backend::{Backend, Result};

use super::amg::{self, AmgParams};
use super::composite::{self, Elements, Nestable};
use super::direct::{self, DirectParams};
use super::interface::{Boxed, Hints, Solvable};
use super::relax::{self, RelaxKind, RelaxParams};
use super::triangular::{self, BlockMethod};
use crate::keys::{Keys, choice};
use crate::krylov::Identity;

pub type InnerParams = composite::InnerParams<PrecondParams>;
pub type SchurParams = composite::SchurParams<PrecondParams>;
pub type CprParams = composite::CprParams<PrecondParams>;
pub type HiptmairParams = composite::HiptmairParams<PrecondParams>;

choice! {
    /// The kinds of preconditioner.
    Class {
        Amg = "amg", Relaxation = "relaxation", Dummy = "dummy", Nested = "nested",
        Schur = "schur", Cpr = "cpr", CprDrs = "cpr_drs", Hiptmair = "hiptmair", Ams = "ams", Ads = "ads", Woodbury = "woodbury",
        Schwarz = "schwarz",
        Direct = "direct", Triangular = "triangular",
    }
}

/// The parameters of a preconditioner, which may be made of others.
#[derive(Debug, Clone, PartialEq)]
pub struct PrecondParams {
    pub class: Class,
    pub amg: AmgParams,
    /// The smoother of multigrid, or the whole of a relaxation.
    pub relax: RelaxParams,
    pub parts: Composite,
    pub direct: DirectParams,
    pub blocks: BlockMethod,
}

/// The parameters that only a composite class has.
#[derive(Debug, Clone, PartialEq)]
pub enum Composite {
    None,
    Nested(Box<InnerParams>),
    Schur(Box<SchurParams>),
    Cpr(Box<CprParams>),
    Hiptmair(Box<HiptmairParams>),
    Woodbury(Box<composite::WoodburyParams<PrecondParams>>),
    Schwarz(Box<composite::SchwarzParams<PrecondParams>>),
}

impl Default for PrecondParams {
    fn default() -> Self {
        Self::of(Class::Amg)
    }
}

impl PrecondParams {
    pub fn of(class: Class) -> Self {
        let parts = match class {
            Class::Nested => Composite::Nested(Box::default()),
            Class::Schur => Composite::Schur(Box::default()),
            Class::Woodbury => Composite::Woodbury(Box::default()),
            Class::Schwarz => Composite::Schwarz(Box::default()),
            Class::Cpr | Class::CprDrs => Composite::Cpr(Self::cpr(class == Class::CprDrs).into()),
            Class::Hiptmair | Class::Ams | Class::Ads => {
                let elements = if class == Class::Ams { Elements::Edges } else { Elements::Faces };
                let auxiliary = (class != Class::Hiptmair).then_some(elements);
                Composite::Hiptmair(
                    HiptmairParams { auxiliary, ..HiptmairParams::default() }.into(),
                )
            }
            Class::Amg | Class::Relaxation | Class::Dummy | Class::Direct | Class::Triangular => {
                Composite::None
            }
        };
        Self {
            class,
            amg: AmgParams::default(),
            relax: RelaxParams::default(),
            parts,
            direct: DirectParams::EXACT,
            blocks: BlockMethod::Auto,
        }
    }

    pub fn cpr(with_row_sums: bool) -> CprParams {
        let relax = RelaxParams::of(RelaxKind::Ilu0);
        CprParams::new(with_row_sums, Self { relax, ..Self::of(Class::Relaxation) })
    }

    /// Whether it is a factorisation that nothing but rounding keeps from being the inverse.
    pub fn is_exact(&self) -> bool {
        self.class == Class::Direct && self.direct.compression == 0.0
    }

    /// Whether it keeps its matrix in single precision.
    pub fn is_single(&self) -> bool {
        match self.class {
            Class::Amg => self.amg.precision == amg::Precision::Single && self.amg.pre_cycles > 0,
            Class::Relaxation => {
                self.relax.precision == amg::Precision::Single
                    && !self.relax.kind.is_factorization()
            }
            _ => false,
        }
    }

    /// Puts every part in double precision, with exact factors.
    pub fn widen(&mut self) {
        (self.amg.precision, self.relax.precision) =
            (amg::Precision::Double, amg::Precision::Double);
        self.direct = DirectParams::DOUBLE;
        let parts = match &mut self.parts {
            Composite::None => vec![],
            Composite::Nested(inner) => vec![&mut inner.precond],
            Composite::Woodbury(inverse) => vec![&mut inverse.cells],
            Composite::Schwarz(schwarz) => vec![&mut schwarz.coarse],
            Composite::Schur(schur) => vec![&mut schur.flow.precond, &mut schur.pressure.precond],
            Composite::Cpr(cpr) => vec![&mut cpr.pressure, &mut cpr.whole],
            Composite::Hiptmair(sum) => vec![&mut sum.edges, &mut sum.nodes],
        };
        parts.into_iter().for_each(Self::widen);
    }

    /// The part that near-null-space vectors and blocks would go to, if it takes them.
    pub fn aggregation(&self) -> Option<&Self> {
        match &self.parts {
            Composite::None => {
                (self.class == Class::Amg && self.amg.coarsening.kind.aggregates()).then_some(self)
            }
            Composite::Nested(inner) => inner.precond.aggregation(),
            Composite::Schur(schur) => schur.flow.precond.aggregation(),
            Composite::Cpr(cpr) => cpr.whole.aggregation(),
            Composite::Woodbury(_) => None,
            Composite::Schwarz(schwarz) => schwarz.coarse()?.aggregation(),
            Composite::Hiptmair(sum) => sum.edges.aggregation().filter(|_| sum.auxiliary.is_none()),
        }
    }

    /// Whether the mesh's gradient would go to it.
    pub fn takes_operators(&self) -> bool {
        match &self.parts {
            Composite::Nested(inner) => inner.precond.takes_operators(),
            parts => matches!(parts, Composite::Hiptmair(_)),
        }
    }

    /// The side of the blocks that the smoother of the whole matrix works on.
    pub fn smoother_block_size(&self) -> usize {
        match (&self.parts, self.class) {
            (Composite::Nested(inner), _) => inner.precond.smoother_block_size(),
            (_, Class::Amg | Class::Relaxation) => self.relax.smoother_block_size(),
            _ => 1,
        }
    }

    /// The size of the groups of rows that a renumbering must keep together; none if the
    /// parameters refer to the numbers themselves.
    pub fn node_size(&self) -> Option<usize> {
        let block = self.aggregated_block();
        match &self.parts {
            Composite::None
                if self.class == Class::Amg && self.amg.coarsening.node_to_find().is_some() =>
            {
                None
            }
            Composite::None => {
                let smoother_block = self.smoother_block_size();
                (1..=smoother_block)
                    .map(|times| times * block)
                    .find(|size| size.is_multiple_of(smoother_block))
            }
            Composite::Nested(inner) => inner.precond.node_size(),
            Composite::Schur(schur) => {
                let is_scalar = |part: &InnerParams| part.precond.smoother_block_size() == 1;
                let are_scalar = block == 1 && is_scalar(&schur.flow) && is_scalar(&schur.pressure);
                (schur.mask.is_automatic() && are_scalar).then_some(1)
            }
            Composite::Cpr(cpr) => cpr.node_size(),
            Composite::Woodbury(_) => Some(1),
            Composite::Schwarz(schwarz) => schwarz.coarse().map_or(Some(1), Self::node_size),
            Composite::Hiptmair(sum) => sum.edges.node_size(),
        }
    }

    /// Whether its smoother needs coarse points that nothing picks.
    fn lacks_coarse_points(&self) -> bool {
        let splits =
            self.class == Class::Amg && self.amg.coarsening.kind == amg::CoarseningKind::Pmis;
        self.relax.kind == RelaxKind::SplitJacobi
            && matches!(self.class, Class::Amg | Class::Relaxation)
            && !splits
    }
}

impl Nestable for PrecondParams {
    fn visit(&mut self, keys: &mut Keys) {
        let before = self.class;
        keys.any("class", &mut self.class, "the kind of preconditioner");
        if self.class != before {
            self.parts = Self::of(self.class).parts;
        }
        keys.when(self.class == Class::Amg, |keys| {
            self.amg.visit(keys);
            keys.group("relax", |keys| self.relax.visit(keys));
        });
        keys.when(self.class == Class::Relaxation, |keys| {
            keys.like(["", "precond.relax."], "relaxation: the smoother", |keys| {
                self.relax.visit(keys)
            });
            keys.when(!self.relax.kind.is_factorization(), |keys| {
                let help = "relaxation, but for the ILUs: the sweeps of one application";
                keys.within("iters", &mut self.relax.sweeps, 1..=10_000, help);
                keys.any(
                    "precision",
                    &mut self.relax.precision,
                    "relaxation, but for the ILUs: how a real smoother and its matrix are stored",
                );
            });
        });
        keys.when(self.class == Class::Direct, |keys| self.direct.visit(keys));
        keys.when(self.class == Class::Triangular, |keys| {
            keys.any(
                "blocks",
                &mut self.blocks,
                "triangular: the kinds of method for a diagonal block of over 1000 rows",
            );
        });
        if self.lacks_coarse_points() {
            keys.refuse("cf_jacobi needs the coarse points of pmis coarsening".into());
        }
        self.parts.visit(keys);
        if let Composite::Hiptmair(sum) = &self.parts
            && sum.auxiliary.is_some()
            && sum.edges.class != Class::Amg
        {
            keys.refuse(format!(
                "{} needs multigrid for eprecond; with anything else it is hiptmair",
                self.class.name()
            ));
        }
        keys.in_listing(|keys| {
            for class in [
                Class::Nested,
                Class::Schur,
                Class::CprDrs,
                Class::Hiptmair,
                Class::Woodbury,
                Class::Schwarz,
            ] {
                Self::of(class).parts.visit(keys);
            }
        });
    }

    fn is_symmetric(&self) -> bool {
        match (&self.parts, self.class) {
            (Composite::Nested(inner), _) => inner.is_symmetric(),
            (Composite::Schur(schur), _) => schur.is_symmetric(),
            (Composite::Cpr(_) | Composite::Schwarz(_), _) => false,
            (Composite::Woodbury(inverse), _) => inverse.cells.is_symmetric(),
            (Composite::Hiptmair(sum), _) => sum.edges.is_symmetric() && sum.nodes.is_symmetric(),
            (Composite::None, Class::Amg) => self.amg.is_symmetric() && self.relax.is_symmetric(),
            (Composite::None, Class::Triangular) => false,
            (Composite::None, class) => class != Class::Relaxation || self.relax.is_symmetric(),
        }
    }

    fn is_linear(&self) -> bool {
        match &self.parts {
            Composite::None => true,
            Composite::Nested(inner) => inner.is_linear(),
            Composite::Woodbury(inverse) => inverse.cells.is_linear(),
            Composite::Schwarz(schwarz) => schwarz.coarse().is_none_or(Self::is_linear),
            Composite::Schur(schur) => schur.flow.is_linear() && schur.pressure.is_linear(),
            Composite::Cpr(cpr) => cpr.pressure.is_linear() && cpr.whole.is_linear(),
            Composite::Hiptmair(sum) => sum.edges.is_linear() && sum.nodes.is_linear(),
        }
    }

    fn is_identity(&self) -> bool {
        self.class == Class::Dummy || self.class == Class::Amg && self.amg.pre_cycles == 0
    }

    fn in_double(&self) -> Self {
        Self {
            amg: AmgParams { precision: amg::Precision::Double, ..self.amg.clone() },
            relax: RelaxParams { precision: amg::Precision::Double, ..self.relax.clone() },
            ..self.clone()
        }
    }

    fn set_aggregated_block(&mut self, size: usize) {
        self.amg.coarsening.block = size;
    }

    fn aggregated_block(&self) -> usize {
        self.aggregation().map_or(1, |precond| precond.amg.coarsening.block)
    }

    fn build<B: Backend, T: Solvable>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
        hints: Hints<'_, B, T>,
    ) -> Result<Boxed<B, T>> {
        match (self.parts.clone(), self.class) {
            (Composite::Nested(inner), _) => composite::nested(backend, a, &inner, hints),
            (Composite::Schur(schur), _) => composite::schur(backend, a, *schur, hints),
            (Composite::Cpr(cpr), _) => composite::cpr(backend, a, *cpr, hints),
            (Composite::Hiptmair(sum), _) => composite::hiptmair(backend, a, *sum, hints),
            (Composite::Woodbury(inverse), _) => composite::woodbury(backend, a, *inverse, hints),
            (Composite::Schwarz(schwarz), _) => composite::schwarz(backend, a, *schwarz, hints),
            _ if self.is_identity() => Ok(Box::new(Identity(backend.clone()))),
            (_, Class::Relaxation) if self.is_single() => amg::build(
                backend,
                a,
                (AmgParams::one_level(&self.relax), self.relax.clone()),
                hints,
            ),
            (_, Class::Relaxation) => relax::standalone(backend, a, &self.relax, hints.symmetry),
            (_, Class::Direct) => direct::build(backend, a, self.direct, hints),
            (_, Class::Triangular) => triangular::build(backend, a, self.blocks, hints),
            _ => amg::build(backend, a, (self.amg.clone(), self.relax.clone()), hints),
        }
    }
}

impl Composite {
    fn visit(&mut self, keys: &mut Keys) {
        match self {
            Self::None => {}
            Self::Nested(inner) => inner.visit(keys, "nested: the inner"),
            Self::Schur(schur) => schur.visit(keys),
            Self::Cpr(cpr) => cpr.visit(keys),
            Self::Hiptmair(sum) => sum.visit(keys),
            Self::Woodbury(inverse) => inverse.visit(keys),
            Self::Schwarz(schwarz) => schwarz.visit(keys),
        }
    }
}

impl fmt::Display for PrecondParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = self.class.name();
        match (&self.parts, self.class) {
            (Composite::Nested(inner), _) => write!(f, "{class}({inner})"),
            (Composite::Schur(schur), _) => write!(f, "{class}({schur})"),
            (Composite::Cpr(cpr), _) => write!(f, "{class}({cpr})"),
            (Composite::Hiptmair(sum), _) => {
                write!(f, "{class}(e: {}; n: {})", sum.edges, sum.nodes)
            }
            (Composite::Woodbury(inverse), _) => write!(f, "{class}({})", inverse.cells),
            (Composite::Schwarz(schwarz), _) => write!(f, "{class}({schwarz})"),
            (_, Class::Amg) => write!(f, "{class}({}, {})", self.amg, self.relax),
            (_, Class::Relaxation) => self.relax.fmt(f),
            _ => f.write_str(class),
        }
    }
}
