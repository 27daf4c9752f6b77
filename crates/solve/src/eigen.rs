//! The least eigenpair of a small definite matrix, by inverse iteration on its Cholesky factor.

use sparsum_backend::random_unit;

const STEPS: usize = 30;

/// The eigenvalue and a unit vector, given the lower triangle; none if there is no such factor.
pub fn least_eigenpair(n: usize, entry: &dyn Fn(usize, usize) -> f64) -> Option<(f64, Vec<f64>)> {
    let mut factor: Vec<Vec<f64>> = Vec::new();
    for i in 0..n {
        let mut row = Vec::new();
        for (j, earlier) in factor.iter().enumerate() {
            row.push((entry(i, j) - dot(&row, earlier)) / earlier[j]);
        }
        row.push(Some(entry(i, i) - dot(&row, &row)).filter(|&pivot| pivot > 0.0)?.sqrt());
        factor.push(row);
    }
    let (mut x, mut growth) = (Vec::from_iter((0..n).map(|i| random_unit(i, 1))), 1.0);
    for _ in 0..STEPS {
        for (i, row) in factor.iter().enumerate() {
            x[i] = (x[i] - dot(&row[..i], &x)) / row[i];
        }
        for (i, row) in factor.iter().enumerate().rev() {
            x[i] /= row[i];
            (0..i).for_each(|j| x[j] -= row[j] * x[i]);
        }
        growth = dot(&x, &x).sqrt();
        x.iter_mut().for_each(|x| *x /= growth);
    }
    Some((1.0 / growth, x))
}

/// Over the length of the shorter.
pub fn dot(u: &[f64], v: &[f64]) -> f64 {
    u.iter().zip(v).map(|(u, v)| u * v).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_has_its_known_tone_and_an_indefinite_matrix_none() {
        let string = |i: usize, j: usize| [2.0, -1.0, 0.0][(i - j).min(2)];
        let (value, vector) = least_eigenpair(9, &string).unwrap();
        let angle = std::f64::consts::PI / 10.0;
        assert!((value - 2.0 + 2.0 * angle.cos()).abs() < 1e-12);
        assert!((vector[0] / vector[4] - angle.sin()).abs() < 1e-12);
        assert_eq!(least_eigenpair(9, &|i, j| string(i, j) - f64::from(u8::from(i == j))), None);
    }
}
