//! Triangular solves inside a smoother: exact, or by a few Jacobi sweeps, after Anzt, Chow and
//! Dongarra, "Iterative sparse triangular solves for preconditioning" (2015).

use std::any::Any;

use sparsum_backend::{Backend, Epilogue, Result, Shape, Storage};
use sparsum_direct::Incomplete;
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::keys::Keys;

/// Why AMGCL's switches between serial and parallel substitution change nothing.
pub const SAME_IN_PARALLEL: &str =
    "substitution is exact, with rows in order on the CPU and level by level on a GPU";

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Params {
    /// Absent for an exact solve.
    pub sweeps: Option<usize>,
    damping: f64,
}

impl Params {
    pub const EXACT: Self = Self { sweeps: None, damping: 0.72 };

    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "every ILU: solve each triangle by this many Jacobi sweeps; exactly when absent";
        keys.any("iters", &mut self.sweeps, help);
        keys.require("iters", self.sweeps.is_none_or(|sweeps| sweeps <= 1000), "at most 1000");
        keys.when(self.sweeps.is_some(), |keys| {
            keys.within(
                "damping",
                &mut self.damping,
                0.001..=2.0,
                "every ILU: the damping of those sweeps",
            );
        });
        keys.inert("serial", SAME_IN_PARALLEL);
    }
}

/// What lies below or above the diagonal blocks.
pub fn side<T: Scalar>(a: &Csr<T>, block: usize, is_upper: bool) -> Csr<T> {
    let row = |i: usize| {
        let first = i - i % block;
        a.row(i).filter(move |&(j, _)| if is_upper { j >= first + block } else { j < first })
    };
    Csr::from_rows(a.cols(), (0..a.rows()).map(row)).expect("part of a valid matrix")
}

/// The strict triangles of a matrix, and the inverse of its diagonal or zero.
pub fn split<T: Scalar>(a: &Csr<T>) -> Incomplete<T> {
    let inverse =
        |i| a.row(i).find(|entry| entry.0 == i).map_or(T::ZERO, |e| e.1.inverse_or_zero());
    Incomplete {
        lower: side(a, 1, false),
        upper: side(a, 1, true),
        inverse_diagonal: (0..a.rows()).map(inverse).into_vec(),
    }
}

/// `D + strict`, given `D⁻¹`, and whether `strict` is an upper triangle.
pub struct Triangular<'a, T>(pub Csr<T>, pub &'a [T], pub bool);

pub enum Substitution<B: Backend, U: Scalar> {
    Exact(B::Triangle<U>),
    Sweeps {
        strict: B::Operator<U>,
        weights: B::Vector<U>,
        spare: B::Vector<U>,
        count: usize,
        damping: f64,
    },
    /// `D (I + strict)` for a block diagonal `D`.
    Blocked {
        inverse: B::Operator<U>,
        /// Absent in factors that are transposed already.
        transposed_inverse: Option<Conversion<B, U>>,
        divided: B::Vector<U>,
        unit: Box<Self>,
    },
}

type Conversion<B, U> = Box<dyn Fn(&B) -> Result<<B as Storage>::Operator<U>> + Send>;

impl<B: Backend, U: Scalar> Substitution<B, U> {
    /// For `factor` times the triangle.
    pub fn new<T: Scalar>(
        backend: &B,
        Triangular(strict, inverse, upper): Triangular<'_, T>,
        factor: f64,
        Params { sweeps, damping }: Params,
    ) -> Result<Self> {
        let inverse: Vec<U> =
            inverse.iter().map(|value| value.scaled(1.0 / factor).cast()).into_vec();
        let Some(count) = sweeps else {
            let unchanged = (&strict as &dyn Any).downcast_ref().filter(|_| factor == 1.0).cloned();
            let strict = unchanged
                .unwrap_or_else(|| strict.map(|_, _, value| value.scaled(factor).cast::<U>()));
            return backend.triangle(strict, inverse, upper).map(Self::Exact);
        };
        let strict = backend.to_solve_format::<T, U>(&backend.upload(&strict.into())?, factor)?;
        let (weights, spare) = (backend.vector(&inverse)?, backend.zeros(inverse.len())?);
        Ok(Self::Sweeps { strict, weights, spare, count, damping })
    }

    /// For `I + strict`.
    pub fn unit<T: Scalar>(
        backend: &B,
        strict: Csr<T>,
        upper: bool,
        params: Params,
    ) -> Result<Self> {
        let ones = memory::filled(T::ONE, strict.rows());
        Self::new(backend, Triangular(strict, &ones, upper), 1.0, params)
    }

    /// For `factor D` times this unit triangle, given `D⁻¹`.
    pub fn after<T: Scalar>(
        self,
        backend: &B,
        inverse: &B::Matrix<T>,
        factor: f64,
    ) -> Result<Self> {
        let kept = inverse.clone();
        Ok(Self::Blocked {
            transposed_inverse: Some(Box::new(move |backend: &B| {
                backend.to_solve_format::<T, U>(&backend.transpose(&kept, false)?, 1.0 / factor)
            })),
            inverse: backend.to_solve_format::<T, U>(inverse, 1.0 / factor)?,
            divided: backend.zeros(inverse.rows())?,
            unit: Box::new(self),
        })
    }

    /// The lower and the upper factor of the transposed product, unless they are swept.
    pub fn transposed(
        backend: &B,
        [lower, upper]: [&Self; 2],
        rows: usize,
    ) -> Result<Option<[Self; 2]>> {
        let turned = |triangle| backend.transposed_triangle::<U>(triangle).map(Self::Exact);
        Ok(match (lower, upper) {
            (Self::Exact(lower), Self::Exact(upper)) => Some([turned(upper)?, turned(lower)?]),
            // ((I + L) D (I + U))ᵀ = (I + Uᵀ) Dᵀ (I + Lᵀ)
            (
                Self::Exact(lower),
                Self::Blocked { transposed_inverse: Some(transposed_inverse), unit, .. },
            ) => {
                let Self::Exact(upper) = &**unit else { return Ok(None) };
                let blocked = Self::Blocked {
                    inverse: transposed_inverse(backend)?,
                    transposed_inverse: None,
                    divided: backend.zeros(rows)?,
                    unit: turned(lower)?.into(),
                };
                Some([turned(upper)?, blocked])
            }
            _ => None,
        })
    }

    pub fn solve(&mut self, backend: &B, b: &B::Vector<U>, x: &mut B::Vector<U>) {
        match self {
            Self::Exact(triangle) => backend.substitute::<U>(triangle, b, x),
            Self::Blocked { inverse, divided, unit, .. } => {
                backend.apply::<U>(inverse, b, divided, Epilogue::Set);
                unit.solve(backend, divided, x);
            }
            Self::Sweeps { strict, weights, spare, count, damping } => {
                // The sweeps go back and forth between two vectors, and must end in `x`.
                let (mut from, mut to) = if *count % 2 == 0 { (x, spare) } else { (spare, x) };
                let (keep, gain) = (1.0 - *damping, *damping);
                backend.multiply_pointwise::<U>(gain, weights, b, from);
                for _ in 0..*count {
                    let finish = Epilogue::Relax { b, weights, keep, recall: 0.0, gain };
                    backend.apply::<U>(strict, from, to, finish);
                    std::mem::swap(&mut from, &mut to);
                }
            }
        }
    }
}
