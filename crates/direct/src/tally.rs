//! What the pivots tell of the matrix: its inertia, by Sylvester's law, and its determinant.

use std::f64::consts::PI;
use std::ops::Add;

use sparsum_matrix::{Scalar, memory};

/// Sums over pivots.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    /// Those that were zero to working precision and were replaced. This is not the nullity: rounding
    /// can lift a null pivot above that level, where it does no harm.
    pub perturbed: usize,
    /// The negative eigenvalues of a Hermitian matrix.
    pub negative: usize,
    /// The natural logarithm of the determinant's modulus.
    pub log_modulus: f64,
    /// Its argument over π, which is a whole number for a real determinant.
    pub half_turns: f64,
}

impl Tally {
    /// Takes in the determinant of a pivot, and how many of its eigenvalues are negative.
    pub(crate) fn note<T: Scalar>(&mut self, determinant: T, negative: usize) {
        self.negative += negative;
        self.log_modulus += determinant.modulus().ln();
        self.half_turns += match determinant.im() {
            0.0 => f64::from(determinant.re() < 0.0),
            im => im.atan2(determinant.re()) / PI,
        };
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            perturbed: self.perturbed + other.perturbed,
            negative: self.negative + other.negative,
            log_modulus: self.log_modulus + other.log_modulus,
            half_turns: (self.half_turns + other.half_turns) % 2.0,
        }
    }
}

/// Whether a permutation takes an odd number of exchanges.
pub fn is_odd(order: &[u32]) -> bool {
    let (mut order, mut is_odd) = (memory::copied(order), false);
    for at in 0..order.len() {
        while order[at] as usize != at {
            let home = order[at] as usize;
            order.swap(at, home);
            is_odd = !is_odd;
        }
    }
    is_odd
}
