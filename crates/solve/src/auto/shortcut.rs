//! A polynomial smoother alone, where that is done before a hierarchy would be: on a matrix with a large mass term,
//! or when little is asked and the residual is rough.
//!
//! Costs are in its iterations, each of which multiplies by the matrix three or four times for each use of the preconditioner.

use sparsum_matrix::Scalar;

use super::analysis::Analysis;
use super::recipes::{diagonal, krylov, relaxation};
use crate::config::{Arithmetic, Plan};
use crate::krylov::KrylovKind;

use crate::precond::amg::Precision;
use crate::precond::relax::{RelaxKind, RelaxParams};
use crate::rows::RowView;

/// What the setup of multigrid costs, and each digit that it then gains. On seven-point grids and on tetrahedra,
/// two cores took 40 to 55 and 2 to 4.
const MULTIGRID_SETUP: f64 = 45.0;
const MULTIGRID_DIGIT: f64 = 3.0;
/// Without a mass term, a smoother alone does not see the error. That matters below this tolerance.
const TIGHTEST_BLIND_TOLERANCE: f64 = 1e-4;
/// And it gains no more digits than these before it slows down.
const MOST_BLIND_DIGITS: f64 = 2.5;
/// A smaller system takes no time either way.
const FEWEST_ROWS: usize = 20_000;
const SAMPLES: u32 = 300;
/// Chebyshev's polynomial bears couplings that differ from their mirror images by this share of the diagonal.
const SLIGHT_SKEW: f64 = 0.03;
/// The plain sweeps of one application.
const SWEEPS: usize = 4;

#[derive(Debug, Clone)]
pub struct Shortcut {
    plan: Plan,
    /// About that of the matrix with a unit diagonal.
    pub condition: f64,
    /// The iterations for each digit, if a mass term bounds them.
    pace: Option<f64>,
    /// What the margin promises of a plain sweep, where an iteration may end halfway.
    digits_of_sweep: f64,
}

/// By what share of itself the diagonal exceeds the other entries, in all but one in fifty of some rows. In a
/// symmetric matrix those of its own sign count for it, as they do on a smooth vector.
pub fn margin<T: Scalar>(a: RowView<'_, T>, rows: usize, is_symmetric: bool) -> f64 {
    let of_row = |row: usize| {
        let diagonal = a.entry(row, row);
        let others = a
            .row(row)
            .filter(|entry| entry.0 != row)
            .map(|entry| (entry.1 * diagonal.inverse_or_zero()).re());
        1.0 + others.map(|share| if is_symmetric { share } else { -share.abs() }).sum::<f64>()
    };
    let mut margins = Vec::from_iter(a.samples(SAMPLES, rows).map(of_row));
    margins.sort_by(f64::total_cmp);
    margins[margins.len() / 50].clamp(0.0, 1.0)
}

/// Whether some rows are so nearly symmetric that the eigenvalues are nearly real.
pub fn is_nearly_symmetric<T: Scalar>(a: RowView<'_, T>, rows: usize) -> bool {
    a.samples(SAMPLES, rows).all(|i| {
        let allowed = SLIGHT_SKEW * a.entry(i, i).modulus();
        a.row(i).all(|(j, value)| j >= rows || (value - a.entry(j, i)).modulus() <= allowed)
    })
}

impl Shortcut {
    /// Whether a matrix is of a kind on which the rows' margin tells how a smoother will do.
    pub fn suits(analysis: &Analysis) -> bool {
        let is_mesh = analysis.elements.is_none()
            && analysis.border.is_none()
            && analysis.block_order.is_none()
            && !analysis.is_expanding
            && !analysis.has_hubs();
        let is_scalar = analysis.candidates == 0
            && analysis.cell.is_none()
            && !analysis.is_complex
            && !analysis.has_operators;
        is_mesh
            && is_scalar
            && analysis.rows >= FEWEST_ROWS
            && analysis.is_diffusion_like()
            && analysis.has_one_sign()
    }

    pub fn new(analysis: &Analysis, on_host: bool) -> Option<Self> {
        let margin = analysis.margin?;
        let mut precond = relaxation(RelaxParams::default());
        (precond.relax.chebyshev.degree, precond.relax.chebyshev.lower) =
            (3, (margin / 2.0).clamp(0.03, 0.3));
        if !analysis.is_nearly_symmetric {
            // Complex eigenvalues lie in a disc, and there no polynomial beats the plain sweeps.
            precond = diagonal();
            precond.relax.sweeps = SWEEPS;
        }
        precond.relax.precision = Precision::Single;
        let mut plan = Plan::new(krylov(analysis), precond);
        plan.arithmetic = if on_host { Arithmetic::Mixed } else { Arithmetic::Double };
        let condition = (2.0 / margin).min((analysis.rows as f64).powf(2.0 / 3.0));
        // A digit takes about the root of the condition in products; along a flow, about the condition itself.
        let products = if analysis.is_convective { 2.0 / margin } else { (2.0 / margin).sqrt() };
        let pace = products / if plan.solver.kind == KrylovKind::Cg { 3.0 } else { 6.0 };
        let digits_of_sweep = if on_host && !analysis.is_distributed {
            -(1.0 - margin).log10()
        } else {
            f64::INFINITY
        };
        Some(Self { plan, condition, digits_of_sweep, pace: pace.is_finite().then_some(pace) })
    }

    /// Its plan for so many digits. If plain sweeps are sure to gain them in less than an iteration of BiCGStab, the first
    /// half of one takes them all. Its step length is worth one of them.
    pub fn plan_for(&self, digits: f64) -> Plan {
        let mut plan = self.plan.clone();
        let sweeps = (digits / self.digits_of_sweep).ceil() - 1.0;
        if plan.precond.relax.kind == RelaxKind::Jacobi && sweeps < 2.0 * SWEEPS as f64 {
            plan.precond.relax.sweeps = SWEEPS.max(sweeps as usize);
        }
        plan
    }

    /// What multigrid would take to gain so many digits, without its setup.
    pub fn rival(digits: f64) -> f64 {
        MULTIGRID_DIGIT * digits.max(0.5)
    }

    /// The most that it may take, when earlier solves have `lost` so much against multigrid.
    pub fn budget(digits: f64, lost: f64) -> f64 {
        MULTIGRID_SETUP + Self::rival(digits) - lost
    }

    /// Whether the mass term promises that it keeps to its budget, whatever the residual.
    pub fn is_promising(&self, digits: f64, lost: f64) -> bool {
        self.pace.is_some_and(|pace| pace * digits <= Self::budget(digits, lost))
    }

    /// Whether it may do so on a rough residual.
    pub fn has_a_chance(tolerance: f64, digits: f64, lost: f64) -> bool {
        tolerance >= TIGHTEST_BLIND_TOLERANCE
            && digits <= MOST_BLIND_DIGITS
            && lost < MULTIGRID_SETUP
    }
}
