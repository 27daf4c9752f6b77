//! The CPU's sparse matrix algebra.

use std::sync::Arc;

use sparsum_backend::{Algebra, Diagonal, Result, Survey};
use sparsum_matrix::{Csr, Scalar};

use crate::Cpu;
use crate::coarsen::truncate;
use crate::matrix::{Matrix, Pattern};
use crate::parallel::per_entry;
use crate::rows::{inverse, survey};
use crate::spgemm::galerkin::{self, Extra};
use crate::spgemm::picks::Picks;
use crate::spgemm::replay::fingerprint;
use crate::spgemm::{product, transpose};

/// What is kept of a Galerkin product or of a submatrix.
pub struct Products {
    /// Of the fine matrix, and of the result.
    patterns: [Arc<Pattern>; 2],
    /// Of the restriction and the interpolation.
    transfers: [Arc<Pattern>; 2],
    /// Recognises a fine matrix that was derived anew.
    fingerprint: Option<u128>,
    recipe: Recipe,
}

enum Recipe {
    Anew,
    Sums(galerkin::Recording),
    Picks(Picks),
}

impl Products {
    fn new<T: Scalar>([r, a, p]: [&Matrix<T>; 3], product: &Matrix<T>, recipe: Recipe) -> Self {
        Self {
            patterns: [a.pattern.clone(), product.pattern.clone()],
            transfers: [r, p].map(|transfer| transfer.pattern.clone()),
            fingerprint: (!a.is_input).then(|| fingerprint(&a.csr)),
            recipe,
        }
    }

    /// Whether the three have the patterns that it was made for. Then `a` inherits its layout.
    fn fits<T: Scalar>(&self, [r, a, p]: [&Matrix<T>; 3]) -> bool {
        let fine = &self.patterns[0];
        let fits =
            self.transfers.iter().zip([r, p]).all(|(old, new)| Arc::ptr_eq(old, &new.pattern))
                && (Arc::ptr_eq(fine, &a.pattern)
                    || self.fingerprint.is_some_and(|old| old == fingerprint(&a.csr)));
        if let Some(layout) = fine.layout.get().filter(|_| fits) {
            a.pattern.layout.get_or_init(|| layout.clone());
        }
        fits
    }

    fn result<T: Scalar>(&self, product: Csr<T>) -> Matrix<T> {
        Matrix { pattern: self.patterns[1].clone(), ..product.into() }
    }
}

impl Algebra for Cpu {
    type Products = Products;

    fn survey<T: Scalar>(&self, a: &Matrix<T>) -> Result<Survey> {
        let [out_of_order, longest_row] =
            *a.pattern.counts.get_or_init(|| survey::of_pattern(&a.csr));
        Ok(Survey { out_of_order, longest_row, ..a.forecast.survey(&a.csr) })
    }

    fn diagonal<T: Scalar>(&self, a: &Matrix<T>, kind: Diagonal) -> Result<Vec<T>> {
        Ok(a.forecast.vector(&a.csr, survey::Kind::Diagonal(kind)))
    }

    fn scale<T: Scalar>(
        &self,
        left: Option<&Vec<T>>,
        a: &Matrix<T>,
        right: Option<&Vec<T>>,
    ) -> Result<Matrix<T>> {
        let csr = &*a.csr;
        let factor = |side: Option<&Vec<T>>, index: usize| side.map_or(T::ONE, |side| side[index]);
        let values = per_entry(csr, |row, values| {
            for (to, (column, value)) in values.iter_mut().zip(csr.row(row)) {
                *to = factor(left, row) * value * factor(right, column);
            }
        });
        let scaled = csr.with_values(values).expect("a value for each entry");
        Ok(Matrix { pattern: a.pattern.clone(), ..scaled.into() })
    }

    fn add<T: Scalar>(&self, a: &Matrix<T>, factor: T, b: &Matrix<T>) -> Result<Matrix<T>> {
        Ok(product::add(&a.csr, factor, &b.csr).into())
    }

    fn transpose<T: Scalar>(&self, a: &Matrix<T>, conjugate: bool) -> Result<Matrix<T>> {
        Ok(transpose::transpose(&a.csr, conjugate).into())
    }

    fn multiply<T: Scalar>(&self, a: &Matrix<T>, b: &Matrix<T>) -> Result<Matrix<T>> {
        Ok(product::multiply(&a.csr, &b.csr).into())
    }

    fn galerkin<T: Scalar>(
        &self,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        Ok(galerkin::galerkin([&r.csr, &a.csr, &p.csr], Extra::Nothing).0.into())
    }

    fn repeated_galerkin<T: Scalar>(
        &self,
        memory: &mut Option<Products>,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let Some(known) = memory else {
            let (product, recording) = galerkin::galerkin([&r.csr, &a.csr, &p.csr], Extra::Record);
            let product = Matrix::from(product);
            *memory = Some(Products::new(
                [r, a, p],
                &product,
                recording.map_or(Recipe::Anew, Recipe::Sums),
            ));
            return Ok(product);
        };
        match &known.recipe {
            Recipe::Sums(sums) if known.fits([r, a, p]) => {
                Ok(known.result(sums.replay(&r.csr, &a.csr, &p.csr)))
            }
            Recipe::Anew if known.fits([r, a, p]) => {
                Ok(known.result(galerkin::galerkin([&r.csr, &a.csr, &p.csr], Extra::Nothing).0))
            }
            _ => self.galerkin(r, a, p),
        }
    }

    fn repeated_submatrix<T: Scalar>(
        &self,
        memory: &mut Option<Products>,
        pick: &Matrix<T>,
        a: &Matrix<T>,
        place: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let Some(known) = memory else {
            let Some(picks) = Picks::new(&pick.csr, &a.csr, &place.csr) else {
                return self.submatrix(pick, a, place);
            };
            let part = Matrix::from(picks.gather(&a.csr));
            *memory = Some(Products::new([pick, a, place], &part, Recipe::Picks(picks)));
            return Ok(part);
        };
        match &known.recipe {
            Recipe::Picks(picks) if known.fits([pick, a, place]) => {
                Ok(known.result(picks.gather(&a.csr)))
            }
            _ => self.submatrix(pick, a, place),
        }
    }

    fn sparsify_again<T: Scalar>(
        &self,
        a: &Matrix<T>,
        _: f64,
        earlier: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let sparsified = truncate::sparsify_like(&a.csr, &earlier.csr);
        Ok(Matrix { pattern: earlier.pattern.clone(), ..sparsified.into() })
    }

    fn sparsify<T: Scalar>(&self, a: &Matrix<T>, share: f64) -> Result<Matrix<T>> {
        Ok(truncate::sparsify(&a.csr, share).into())
    }

    fn sparsified_galerkin<T: Scalar>(
        &self,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
        share: f64,
    ) -> Result<Matrix<T>> {
        Ok(galerkin::galerkin([&r.csr, &a.csr, &p.csr], Extra::Sparsify(share)).0.into())
    }

    fn submatrix<T: Scalar>(
        &self,
        pick: &Matrix<T>,
        a: &Matrix<T>,
        place: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        Ok(product::submatrix(&pick.csr, &a.csr, &place.csr).into())
    }

    fn amalgamate<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        Ok(product::amalgamate(&a.csr, block).into())
    }

    fn invert_blocks<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        Ok(inverse::invert_blocks(&a.csr, block).into())
    }
}
