//! What a solve tells its caller.

use std::f64::consts::PI;
use std::ops::ControlFlow;

use sparsum_direct::Tally;
use sparsum_matrix::Complex64;

use crate::precond::{Description, Level};

/// The verdict on a solve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The residual meets the tolerance, and no large rows hide unsolved ones.
    Converged,
    /// The iteration limit came first.
    OutOfIterations,
    /// The residual stopped falling, or grew.
    Stagnation,
    /// The matrix is singular, and no solution was found.
    Singular,
    /// The matrix is singular, and the right-hand side lies outside its range.
    Incompatible,
    /// Rounding in double precision keeps the residual above the tolerance.
    PrecisionLimit,
    /// The observer ended the solve.
    Cancelled,
}

impl Status {
    /// The name that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Converged => "converged",
            Self::OutOfIterations => "out_of_iterations",
            Self::Stagnation => "stagnation",
            Self::Cancelled => "cancelled",
            Self::Singular => "singular",
            Self::Incompatible => "incompatible",
            Self::PrecisionLimit => "precision_limit",
        }
    }
}

/// One method that was tried.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Attempt {
    /// A short name for the method.
    pub method: String,
    /// The iterations that it ran.
    pub iterations: usize,
    /// The relative residual that it left.
    pub residual: f64,
    /// How it ended, in a few words.
    pub outcome: String,
    /// The time of its setup, unless an earlier solve did that, and of its iterations.
    pub seconds: f64,
}

/// Where the time went. Each phase ends with the backend idle.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Seconds {
    /// Moving the matrix and the vectors to the backend, and the solution back.
    pub upload: f64,
    /// Analysis, and the setup of every method tried.
    pub setup: f64,
    /// The part of `setup` that looked at the matrix and chose the first method.
    pub analysis: f64,
    /// Iterations and the verdict.
    pub solve: f64,
}

/// How many eigenvalues of a Hermitian matrix have each sign.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inertia {
    /// Those above zero.
    pub positive: usize,
    /// Those below.
    pub negative: usize,
    /// The pivots that were zero to working precision. Rounding can give a null one either sign instead.
    pub zero: usize,
}

/// The determinant, which is `sign * exp(log_modulus)`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Determinant {
    /// The natural logarithm of its modulus.
    pub log_modulus: f64,
    /// A number of modulus one; 1 or -1 for a real or a Hermitian matrix.
    pub sign: Complex64,
}

/// What the pivots of a factorisation of so many rows tell.
pub(super) fn read_pivots(
    description: &Description,
    rows: usize,
) -> (Option<Inertia>, Option<Determinant>) {
    let Some((Tally { perturbed: zero, negative, log_modulus, half_turns }, is_hermitian)) =
        description.pivots
    else {
        return (None, None);
    };
    let sign = match half_turns {
        _ if is_hermitian => Complex64::from(if negative % 2 == 0 { 1.0 } else { -1.0 }),
        turns if turns.fract() == 0.0 => (turns * PI).cos().round().into(),
        turns => Complex64::cis(turns * PI),
    };
    (
        is_hermitian.then(|| Inertia { positive: rows - negative - zero, negative, zero }),
        (zero == 0).then_some(Determinant { log_modulus, sign }),
    )
}

/// The result of solving for one right-hand side.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The verdict.
    pub status: Status,
    /// Why the tolerance was missed and what to try; empty when it was met.
    pub advice: String,
    /// The options that the method had no use for, and doubts about a solution that passes.
    pub warnings: Vec<String>,
    /// `‖b - A x‖₂ / ‖b‖₂`, recomputed in double precision from the caller's `A` and `b`.
    pub residual: f64,
    /// For least squares, what the tolerance is for: `‖Aᴴ(b - A x)‖₂` over `‖Aᴴb‖₂`, or over `10⁻⁶ ‖A‖ ‖b‖₂` if that is more.
    pub normal_residual: Option<f64>,
    /// An estimate of the error in `x` relative to `x`, in the 2-norm or in the largest element,
    /// whichever is more. It includes what rounding `A` and `b` to doubles does, and is infinite
    /// if no method could be set up.
    pub error_estimate: f64,
    /// The iterations of all attempts.
    pub iterations: usize,
    /// A short name for the method that gave the solution.
    pub method: String,
    /// Why that method was chosen.
    pub reason: String,
    /// The parameters that name that method.
    pub parameters: serde_json::Value,
    /// Its multigrid levels, finest first, if it has any.
    pub levels: Vec<Level>,
    /// The parts of it that ran on the host although the backend is a device.
    pub host_work: Vec<String>,
    /// That of a Hermitian matrix, if the method is a sparse factorisation in double precision.
    pub inertia: Option<Inertia>,
    /// That of the matrix that was solved with, if such a factorisation met no zero pivot.
    pub determinant: Option<Determinant>,
    /// Every method tried, in order.
    pub attempts: Vec<Attempt>,
    /// The time since the previous report, or since the solver was created.
    pub seconds: Seconds,
}

/// News from a solve in progress.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The setup of a method begins.
    Setup(&'a str),
    /// The setup has ended, with these multigrid levels.
    Levels(&'a [Level]),
    /// An attempt begins with a method that is already set up.
    Resumed,
    /// An iteration has ended, with this estimate of the relative residual.
    Iteration(usize, f64),
}

/// Is told how a solve goes, and may cancel it by returning [`ControlFlow::Break`].
pub type Observer<'a> = dyn FnMut(Event<'_>) -> ControlFlow<()> + 'a;
