//! A system of a few dozen rows, for a caller who wants x and no report.
//!
//! Analysis and ordering would take several times as long as LU with partial pivoting that skips zeros.
//! Its solution is held to a stricter test than any other, and whatever is in doubt is left to the solver.

use sparsum_backend::random_unit;
use sparsum_direct::dense::accurate_row;
use sparsum_matrix::{Csr, Scalar};

use super::verdict::ERROR_SLACK;

/// Dense factors of more rows take longer than the solver does.
pub const MOST_SMALL_ROWS: usize = 160;
/// Squares and products of numbers in this range are in range too.
const SAFE: std::ops::Range<f64> = 1e-70..1e70;

/// The factors by rows, which stay in their places: `order` has the pivot row of each column.
struct Factors<T> {
    values: Vec<T>,
    order: Vec<usize>,
    /// The columns of each row outside which it is zero.
    spans: Vec<[usize; 2]>,
}

impl<T: Scalar> Factors<T> {
    /// Pivots are compared as if each row had a largest entry of one.
    fn new(a: &Csr<T>, largest: &[f64]) -> Option<Self> {
        let (n, mut values, mut spans) = (a.rows(), vec![T::ZERO; a.rows().pow(2)], Vec::new());
        for i in 0..n {
            a.row(i).for_each(|(j, value)| values[i * n + j] = value);
            let columns = &a.columns()[a.span(i)];
            spans.push([*columns.first()? as usize, *columns.last()? as usize + 1]);
        }
        let mut waiting: Vec<usize> = (0..n).rev().collect();
        waiting.sort_by_key(|&i| std::cmp::Reverse(spans[i][0]));
        let (mut active, mut order) = (Vec::new(), Vec::with_capacity(n));
        for k in 0..n {
            active.extend(std::iter::from_fn(|| waiting.pop_if(|&mut i| spans[i][0] <= k)));
            let size = |at: usize| values[active[at] * n + k].modulus() / largest[active[at]];
            let (at, size) = (0..active.len())
                .map(|at| (at, size(at)))
                .reduce(|a, b| if b.1 > a.1 { b } else { a })?;
            let pivot = Some(active.swap_remove(at)).filter(|_| size > f64::EPSILON)?;
            let (inverse, end) = (T::ONE / values[pivot * n + k], spans[pivot][1]);
            values[pivot * n + k] = inverse;
            for &i in active.iter() {
                if values[i * n + k] != T::ZERO {
                    let [row, above] = values
                        .get_disjoint_mut([i * n + k..i * n + end, pivot * n + k..pivot * n + end])
                        .ok()?;
                    let factor = row[0] * inverse;
                    row[0] = factor;
                    row[1..]
                        .iter_mut()
                        .zip(&above[1..])
                        .for_each(|(value, &above)| *value -= factor * above);
                    spans[i][1] = spans[i][1].max(end);
                }
            }
            order.push(pivot);
        }
        Some(Self { values, order, spans })
    }

    /// Solves for `N` vectors in one pass.
    fn solve<const N: usize>(&self, b: impl Fn(usize) -> [T; N]) -> Vec<[T; N]> {
        let (n, mut x) = (self.order.len(), Vec::from_iter(self.order.iter().map(|&i| b(i))));
        let less = |x: &[[T; N]], k: usize, columns: std::ops::Range<usize>| {
            let terms = self.values[self.order[k] * n..][columns.clone()].iter().zip(&x[columns]);
            terms.fold(x[k], |sum, (&value, x)| std::array::from_fn(|at| sum[at] - value * x[at]))
        };
        for (k, &i) in self.order.iter().enumerate() {
            x[k] = less(&x, k, self.spans[i][0]..k);
        }
        for (k, &i) in self.order.iter().enumerate().rev() {
            x[k] = less(&x, k, k + 1..self.spans[i][1]).map(|sum| sum * self.values[i * n + k]);
        }
        x
    }
}

/// A solution that would pass a solver's verdict at this tolerance without a warning, if one is found at once.
/// The rows must be sorted and free of duplicates.
pub fn solve_small<T: Scalar>(a: &Csr<T>, b: &[T], tolerance: f64) -> Option<Vec<T>> {
    let n = Some(b.len()).filter(|&n| n == a.rows() && n == a.cols() && n <= MOST_SMALL_ROWS)?;
    let most = |sizes: &mut dyn Iterator<Item = f64>| {
        sizes.fold(0.0, |most, size| {
            if size <= most {
                most
            } else if size > most {
                size
            } else {
                f64::INFINITY
            }
        })
    };
    let largest =
        Vec::from_iter((0..n).map(|i| most(&mut a.row(i).map(|entry| entry.1.modulus()))));
    if !largest
        .iter()
        .chain([&most(&mut b.iter().map(|b| b.modulus()))])
        .all(|size| SAFE.contains(size))
    {
        return None;
    }
    let factors = Factors::new(a, &largest)?;
    let x: Vec<T> = factors.solve(|i| [b[i]]).into_flattened();
    let r = Vec::from_iter(
        (0..n).map(|i| accurate_row(b[i], a.row(i).map(|(j, value)| (value, x[j])))),
    );

    // The scales under which the verdict looks again, here with no slack.
    let root = |i: usize| {
        a.get(i, i).map(T::modulus).filter(|size| SAFE.contains(size)).unwrap_or(largest[i]).sqrt()
    };
    let is_met = |scale: &dyn Fn(usize) -> f64| {
        let add = |[of_r, of_b]: [f64; 2], i: usize| {
            let inverse = 1.0 / scale(i);
            [of_r + (r[i].modulus() * inverse).powi(2), of_b + (b[i].modulus() * inverse).powi(2)]
        };
        let [of_r, of_b] = (0..n).fold([0.0; 2], add);
        of_r.sqrt() <= tolerance * of_b.sqrt()
    };
    // What the residual and the rounding of the data do to x, with random signs and with equal ones.
    let errors = factors.solve(|i| {
        let floor = f64::EPSILON
            * a.row(i).fold(b[i].modulus(), |sum, (j, value)| sum + (value * x[j]).modulus());
        [r[i] + T::from_real(floor * random_unit(i, 3)), T::from_real(floor)]
    });
    let (error, size) = (
        most(&mut errors.as_flattened().iter().map(|error| error.modulus())),
        most(&mut x.iter().map(|x| x.modulus())),
    );
    let is_trusted =
        SAFE.contains(&size) && error <= (0.1 * ERROR_SLACK * tolerance).min(1e-6) * size;
    (is_trusted && is_met(&|_| 1.0) && is_met(&|i| largest[i]) && is_met(&root)).then_some(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_systems_are_solved_and_doubtful_ones_left() {
        for seed in 0..300 {
            let (n, random) = (2 + seed as usize % 40, |at: usize| random_unit(at, seed));
            // Row `i` is strong in another column, so that rows must change places.
            let value = |i: usize, j: usize| {
                if j == (i + seed as usize) % n { 9.0 } else { random(i * n + j) }
            };
            let row = |i: usize| {
                (0..n).map(move |j| (j, value(i, j))).filter(|entry| entry.1.abs() > 0.9)
            };
            let a = Csr::from_rows(n, (0..n).map(row)).unwrap();
            let b = Vec::from_iter(
                (0..n).map(|i| a.row(i).map(|(j, value)| value * (j + 1) as f64).sum::<f64>()),
            );
            let x = solve_small(&a, &b, 1e-12).unwrap();
            assert!(
                x.iter().zip(1..).all(|(x, right)| (x - f64::from(right)).abs() < 1e-11),
                "seed {seed}"
            );
            assert_eq!(
                solve_small(&a, &b, 1e-20).filter(|x| x.iter().any(|x| x.fract() != 0.0)),
                None
            );

            let repeated = Csr::from_rows(
                n,
                (0..n).map(|i| {
                    row(i.max(1)).map(move |(j, value)| (j, value * (1.0 + 0.1 * i as f64)))
                }),
            )
            .unwrap();
            let in_range =
                Vec::from_iter((0..n).map(|i| repeated.row(i).map(|entry| entry.1).sum::<f64>()));
            assert_eq!(solve_small(&repeated, &in_range, 1e-8), None, "seed {seed}");
            assert_eq!(
                solve_small(&a.map(|i, _, value| if i == 1 { f64::NAN } else { value }), &b, 1e-8),
                None
            );
        }
    }
}
