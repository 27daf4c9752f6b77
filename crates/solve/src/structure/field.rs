//! What a sample of rows tells of the field that they stand for: the whole system, or the flow or
//! the displacement of a saddle point.

use sparsum_backend::is_strict_subset;
use sparsum_matrix::Scalar;
use sparsum_matrix::parallel::{self, Grain};

use super::blocks::{Order, fill};
use super::{patches, runs};
use crate::rows::RowView;

const SAMPLES: usize = 31;
/// A longer row belongs to no mesh, or to so high an order that a look at it would take long.
const LONGEST_ROW: usize = 1500;
/// A look at such rows is over before other threads have woken.
const SHORT_ROW: usize = 24;
/// The most unknowns of a node: those of a shell.
const LARGEST_NODE: usize = 6;
/// A sum below this share of the diagonal is a small mass term at most.
pub const NEARLY_ZERO: f64 = 0.01;

/// The entries of a row for each node beside it, from which components count as coupled. Uniform bricks leave 1.6.
const COUPLED: f64 = 1.3;

/// Tells the rows of a field from the others.
type Members<'a> = &'a (dyn Fn(usize) -> bool + Sync);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Field {
    /// The unknowns of a node that act on each other.
    pub node: usize,
    /// Whether a node has several that do not, and zeros are stored between them.
    pub stores_zeros: bool,
    /// In a hierarchical basis, the share of a row's neighbours that are vertices.
    pub vertex_share: Option<f64>,
    /// Whether the unknowns between the vertices are slopes, as in a plate.
    pub has_slopes: bool,
    /// The usual size of a row's sum, over its diagonal: zero for a stiffness, and about one for a mass.
    pub row_sum: f64,
    /// Whether many rows belong to flat elements, as in a boundary layer of prisms.
    pub has_layers: bool,
    /// The share of the rows that other unknowns enter.
    pub constrained_share: f64,
}

impl Field {
    /// What is assumed without a look.
    pub const SCALAR: Self = Self {
        node: 1,
        stores_zeros: false,
        vertex_share: None,
        has_slopes: false,
        row_sum: 0.0,
        has_layers: false,
        constrained_share: 1.0,
    };

    /// For a message to other ranks.
    pub fn to_numbers(self) -> Vec<f64> {
        let [zeros, slopes, layers] =
            [self.stores_zeros, self.has_slopes, self.has_layers].map(f64::from);
        vec![
            self.node as f64,
            zeros,
            self.vertex_share.unwrap_or(f64::NAN),
            slopes,
            self.row_sum,
            layers,
            self.constrained_share,
        ]
    }

    pub fn from_numbers(numbers: &[f64]) -> Self {
        Self {
            node: numbers[0] as usize,
            stores_zeros: numbers[1] != 0.0,
            vertex_share: Some(numbers[2]).filter(|share| !share.is_nan()),
            has_slopes: numbers[3] != 0.0,
            row_sum: numbers[4],
            has_layers: numbers[5] != 0.0,
            constrained_share: numbers[6],
        }
    }

    /// The field of the rows that are `members`.
    pub fn sample<T: Scalar>(a: RowView<'_, T>, members: Members<'_>) -> Self {
        let tries = a.samples(4 * SAMPLES as u32, a.rows());
        let suits = |&i: &usize| (2..LONGEST_ROW).contains(&a.row(i).len()) && members(i);
        let rows: Vec<usize> = tries.filter(suits).take(SAMPLES).collect();
        if rows.is_empty() {
            return Self::SCALAR;
        }
        let least = if a.row(rows[0]).len() < SHORT_ROW { SAMPLES } else { 4 };
        let samples =
            parallel::map(rows.iter(), Grain::Runs(least), |&row| Sample::of(a, row, members));
        let share = |holds: fn(&Sample) -> bool| {
            samples.iter().filter(|sample| holds(sample)).count() as f64 / rows.len() as f64
        };
        let node = median(samples.iter().map(|sample| sample.node as f64)) as usize;
        let stores_zeros = node > 1 && share(|sample| sample.is_alone) > 0.75;
        let row_sum = median(samples.iter().map(|sample| sample.sum));
        let vertices = (row_sum > NEARLY_ZERO).then(|| vertex_share(a, &rows, members)).flatten();
        let has_slopes = vertices.is_some()
            && node == 1
            && !patches::splits_at_vertices(a, &rows, members, &mut |i| is_vertex(a, i, members));
        Self {
            node: match node {
                _ if stores_zeros => 1,
                3..=LARGEST_NODE => node,
                // Where entries that cancel are left out, only some of a node's rows are twins.
                _ => [3, 2]
                    .into_iter()
                    .find(|&size| {
                        size == node || is_strided(a, size) || runs::are_usual(a, size, members)
                    })
                    .unwrap_or(1),
            },
            stores_zeros,
            vertex_share: vertices.filter(|_| !has_slopes),
            has_slopes,
            row_sum,
            has_layers: share(|sample| sample.is_flat) > 0.2,
            constrained_share: share(|sample| sample.is_constrained),
        }
    }
}

/// What one row shows.
struct Sample {
    node: usize,
    /// Whether the other unknowns of that node enter it only by stored zeros.
    is_alone: bool,
    sum: f64,
    is_flat: bool,
    is_constrained: bool,
}

impl Sample {
    fn of<T: Scalar>(a: RowView<'_, T>, row: usize, members: Members<'_>) -> Self {
        let own = Vec::from_iter(a.row(row).filter(|entry| members(entry.0)));
        a.prefetch(own.iter().map(|entry| entry.0));
        // An edge or a face may have several functions of one component, but a vertex has one.
        let vertex = own.iter().map(|e| e.0).max_by_key(|&j| a.row(j).len()).unwrap_or(row);
        let twins = Vec::from_iter(a.twins(vertex).filter(|&j| members(j)));
        let zeros = own.iter().filter(|entry| entry.1 == T::ZERO).count();
        Self {
            node: twins.len(),
            is_alone: 2 * zeros >= own.len()
                && twins.iter().all(|&j| j == vertex || a.entry(vertex, j) == T::ZERO),
            is_flat: is_flat(a, row),
            is_constrained: a.row(row).filter(|entry| entry.1 != T::ZERO).count()
                > own.len() - zeros,
            sum: relative_sum(a, row, own.into_iter()),
        }
    }
}

/// Two neighbours balance most of such a row. The rest is a mass matrix along the layer, which couples
/// with both signs.
fn is_flat<T: Scalar>(a: RowView<'_, T>, row: usize) -> bool {
    let diagonal = a.entry(row, row);
    let others = a.row(row).filter(|entry| entry.0 != row);
    let mut pulls: Vec<f64> = others.map(|entry| -entry.1.over(diagonal).re()).collect();
    pulls.sort_by(f64::total_cmp);
    matches!(pulls[..], [push, .., second, first] if push < -0.05 && first + second > 0.9)
}

/// Whether there are nodes of `size` unknowns that are numbered by component.
fn is_strided<T: Scalar>(a: RowView<'_, T>, size: usize) -> bool {
    let rows = a.rows();
    rows.is_multiple_of(size)
        && rows > size
        && size as f64 * fill(a, rows, size, size, Order::ByComponent) >= COUPLED
}

fn is_vertex<T: Scalar>(a: RowView<'_, T>, row: usize, members: Members<'_>) -> bool {
    !a.row(row).any(|(j, _)| is_strict_subset(a.slices(row).0, a.slices(j).0) && members(j))
}

/// In a hierarchical basis the constant is one at the vertices and zero elsewhere, so the entries in
/// the vertices' columns sum to nothing, and not those of the whole row.
fn vertex_share<T: Scalar>(a: RowView<'_, T>, rows: &[usize], members: Members<'_>) -> Option<f64> {
    let is_vertex = |i: usize| is_vertex(a, i, members);
    let others: Vec<usize> = rows.iter().copied().filter(|&i| !is_vertex(i)).collect();
    if 2 * others.len() < rows.len() {
        return None;
    }
    // Each sample reads hundreds of rows that are in no cache.
    let samples = parallel::map(others.into_iter(), Grain::One, |i| {
        let own = a.row(i).filter(|entry| entry.1 != T::ZERO && members(entry.0));

        let at_vertices: Vec<_> = own.clone().filter(|entry| is_vertex(entry.0)).collect();
        let counts = [at_vertices.len(), own.clone().count()];
        let terms =
            at_vertices.iter().map(|&entry| relative_sum(a, i, [entry].into_iter())).sum::<f64>();
        let least = terms.min(relative_sum(a, i, own));
        let ratio = if least > NEARLY_ZERO {
            relative_sum(a, i, at_vertices.into_iter()) / least
        } else {
            1.0
        };
        (ratio, counts)
    });
    // Rows beside a support, or beside a vertex that looks like an edge, have a sum either way. So one
    // that cancels exactly is proof, and under a mass term it takes many that nearly do.
    let below = |bound: f64| samples.iter().filter(|sample| sample.0 < bound).count();
    let total = |which: usize| samples.iter().map(|sample| sample.1[which]).sum::<usize>() as f64;
    (below(1e-6) > 0 || 3 * below(0.05) >= samples.len()).then(|| total(0) / total(1))
}

fn relative_sum<T: Scalar>(
    a: RowView<'_, T>,
    row: usize,
    entries: impl Iterator<Item = (usize, T)>,
) -> f64 {
    let sum = entries.fold(T::ZERO, |sum, entry| sum + entry.1);
    sum.modulus() * a.entry(row, row).modulus().inverse_or_zero()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
