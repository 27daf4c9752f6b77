//! A residual in twice the working precision (Ogita, Rump and Oishi, 2005).

use rayon::prelude::*;
use sparsum_matrix::{Dense, Scalar};

use crate::kernels::vectorized;

/// A sum, and the rounding errors made on the way to it.
struct Sum(f64, f64);

impl Sum {
    #[inline(always)]
    fn add_product(&mut self, a: f64, b: f64) {
        let (before, term) = (self.0, a * b);
        self.0 += term;
        let taken = self.0 - before;
        self.1 += (before - (self.0 - taken)) + (term - taken) + a.mul_add(b, -term);
    }
}

/// `b` less the products of some pairs.
pub fn row<T: Scalar>(b: T, pairs: impl Iterator<Item = (T, T)>) -> T {
    let (mut re, mut im) = (Sum(b.re(), 0.0), Sum(b.im(), 0.0));
    vectorized(
        #[inline(always)]
        || {
            for (a, x) in pairs {
                re.add_product(-a.re(), x.re());
                if T::IS_COMPLEX {
                    re.add_product(a.im(), x.im());
                    im.add_product(-a.re(), x.im());
                    im.add_product(-a.im(), x.re());
                }
            }
        },
    );
    T::from_parts(re.0 + re.1, im.0 + im.1)
}

/// `b - a x`.
pub fn residual<T: Scalar>(a: &Dense<T>, x: &[T], b: &[T]) -> Vec<T> {
    let of_row = |(a, &b): (&[T], &T)| row(b, a.iter().copied().zip(x.iter().copied()));
    a.values().par_chunks(x.len()).zip(b).map(of_row).collect()
}

#[cfg(test)]
mod tests {
    use sparsum_matrix::Complex64;

    use super::*;

    #[test]
    fn a_term_between_huge_ones_survives() {
        let (unit, huge) = (Complex64::new(1.0, 2.0), Complex64::new(1e20, -1e20));
        let (a, x) = (Dense::from_fn(1, 3, |_, _| unit), [huge, Complex64::new(3.0, 5.0), -huge]);
        assert_eq!(residual(&a, &x, &[unit]), [Complex64::new(8.0, -9.0)]);
    }
}
