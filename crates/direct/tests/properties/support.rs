use std::collections::BTreeMap;

use sparsum_matrix::{Csr, Scalar};

pub type Entries<T> = Vec<(usize, usize, T)>;

/// A linear congruential generator, so that a failure repeats.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    /// Parts between -1 and 1.
    pub fn scalar<T: Scalar>(&mut self) -> T {
        let mut part = || (self.below(1 << 30) as f64 + 0.5) / f64::from(1 << 29) - 1.0;
        T::from_parts(part(), part())
    }

    pub fn permutation(&mut self, n: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..n).collect();
        (1..n).for_each(|i| order.swap(i, self.below(i + 1)));
        order
    }

    /// A few entries in each row, one of them on a hidden diagonal.
    pub fn entries<T: Scalar>(&mut self, n: usize, per_row: usize) -> Entries<T> {
        let mut entries = Vec::new();
        for (i, j) in self.permutation(n).into_iter().enumerate() {
            entries.push((i, j, self.scalar()));
            entries.extend((1..per_row).map(|_| (i, self.below(n), self.scalar())));
        }
        entries
    }

    pub fn dominant<T: Scalar>(&mut self, n: usize) -> Csr<T> {
        matrix(n, self.entries(n, 4).into_iter().chain((0..n).map(|i| (i, i, T::from_real(8.0)))))
    }
}

/// Sums duplicates.
pub fn matrix<T: Scalar>(n: usize, entries: impl IntoIterator<Item = (usize, usize, T)>) -> Csr<T> {
    let mut rows = vec![BTreeMap::new(); n];
    for (i, j, value) in entries {
        *rows[i].entry(j).or_insert(T::ZERO) += value;
    }
    Csr::from_rows(n, rows).unwrap()
}

/// The pairs of neighbours in a box of points.
pub fn grid_edges([nx, ny, nz]: [usize; 3]) -> impl Iterator<Item = (usize, usize)> {
    (0..nx * ny * nz).flat_map(move |i| {
        let axes = [(1, nx), (nx, ny), (nx * ny, nz)].into_iter();
        axes.filter(move |(step, size)| i / step % size + 1 < *size)
            .map(move |(step, _)| (i, i + step))
    })
}

pub fn laplacian(edges: impl Iterator<Item = (usize, usize)>) -> Entries<f64> {
    edges.flat_map(|(i, j)| [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)]).collect()
}

/// The Laplacian of a box with insulated walls, plus `shift` times the identity.
pub fn shifted_grid(shape: [usize; 3], shift: f64) -> Csr<f64> {
    let n = shape.iter().product();
    matrix(n, laplacian(grid_edges(shape)).into_iter().chain((0..n).map(|i| (i, i, shift))))
}

pub fn product<T: Scalar>(a: &Csr<T>, x: &[T]) -> Vec<T> {
    (0..a.rows()).map(|i| a.row(i).fold(T::ZERO, |sum, (j, value)| sum + value * x[j])).collect()
}

pub fn mirrored<T: Scalar>(n: usize, entries: Entries<T>, mirror: fn(T) -> T) -> Csr<T> {
    let off_diagonal = entries.into_iter().filter(|(i, j, _)| i != j);
    matrix(n, off_diagonal.flat_map(|(i, j, value)| [(i, j, value), (j, i, mirror(value))]))
}

/// Flow along the edges of a grid, conserved at each point: pressures are free up to a constant.
pub fn saddle_point(shape: [usize; 3], skew: f64) -> Csr<f64> {
    let points: usize = shape.iter().product();
    let edges: Vec<_> = grid_edges(shape).collect();
    let entries = edges.iter().zip(points..).flat_map(|(&(i, j), e)| {
        let next = points + (e + 1 - points) % edges.len();
        let flow = [(e, e, 3.0), (e, next, skew - 1.0), (next, e, -skew - 1.0)];
        [(e, i, 1.0), (i, e, 1.0), (e, j, -1.0), (j, e, -1.0)].into_iter().chain(flow)
    });
    matrix(points + edges.len(), entries)
}
