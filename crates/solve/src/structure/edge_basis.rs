//! Tells the functions of lowest order in a hierarchical basis of edge elements from the others, which a
//! smoother can take care of. Schöberl and Zaglmayr, "High order Nédélec elements with local complete
//! sequence properties", 2005.

use sparsum_backend::incidence::SOFT_TWIN;
use sparsum_backend::{is_strict_subset, priority};
use sparsum_matrix::Scalar;

use crate::rows::RowView;

const SAMPLES: usize = 16;
/// The share of a vertex's couplings that does not cancel. That of an edge is a third on a uniform grid, and about nothing on a mesh.
const VERTEX_PULL: f64 = 0.5;

/// The further functions that a basis seems to have.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Basis {
    /// Gradients of higher order, as rows of their own.
    pub has_soft_twins: bool,
    /// Functions of the faces or the cells.
    pub has_inner_functions: bool,
}

impl Basis {
    pub const LOWEST_ORDER: Self = Self { has_soft_twins: false, has_inner_functions: false };

    pub fn sample<T: Scalar>(a: RowView<'_, T>) -> Self {
        let rows = (0..SAMPLES as u32).map(|sample| priority(sample) as usize % a.rows());
        let differs = |&row: &usize| {
            // The longest row nearby is an edge's.
            let row =
                a.row(row).map(|entry| entry.0).max_by_key(|&j| a.row(j).len()).unwrap_or(row);
            let ratio = |twin| a.entry(twin, twin).modulus() / a.entry(row, row).modulus();
            a.twins(row).any(|twin| ratio(twin).ln().abs() > SOFT_TWIN.ln())
        };
        // A face has two such functions at least, and an edge in a corner has none.
        let is_of_face = |&row: &usize| a.twins(row).count() > 1 && is_inner(a, row);
        Self {
            has_soft_twins: 2 * rows.clone().filter(differs).count() > SAMPLES,
            has_inner_functions: 3 * rows.filter(is_of_face).count() > SAMPLES,
        }
    }

    /// Whether a row is the integral along an edge, given the curl's share of each diagonal entry.
    pub fn is_lowest_order<T: Scalar>(
        self,
        a: RowView<'_, T>,
        row: usize,
        stiffness: impl Fn(usize) -> f64,
    ) -> bool {
        let is_soft = || a.twins(row).any(|twin| stiffness(twin) > SOFT_TWIN * stiffness(row));
        !(self.has_inner_functions && is_inner(a, row) || self.has_soft_twins && is_soft())
    }
}

/// A face touches only part of what each of its edges touches.
fn is_inner<T: Scalar>(a: RowView<'_, T>, row: usize) -> bool {
    a.row(row).any(|(other, _)| is_strict_subset(a.slices(row).0, a.slices(other).0))
}

/// Whether the longest rows pull on each other as the vertices of a scalar field do. Edges push about as much.
pub fn has_vertices<T: Scalar>(a: RowView<'_, T>) -> bool {
    let is_vertex = |&sample: &u32| {
        let beside = a.row(priority(sample) as usize % a.rows()).map(|entry| entry.0);
        let Some(row) = beside.max_by_key(|&j| a.row(j).len()) else { return false };
        let (diagonal, len) = (a.entry(row, row), a.row(row).len());
        let peers = a.row(row).filter(|&(j, _)| j != row && 2 * a.row(j).len() > len);
        let pulls = peers.map(|(_, value)| -value.over(diagonal).re());
        pulls.clone().sum::<f64>() > VERTEX_PULL * pulls.map(f64::abs).sum::<f64>()
    };
    4 * (0..SAMPLES as u32).filter(is_vertex).count() >= 3 * SAMPLES
}
