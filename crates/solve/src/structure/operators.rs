//! The discrete gradient and curl that a user gives, checked against each other and the matrix.

use sparsum_backend::{Error, Result};
use sparsum_graph::Buckets;
use sparsum_matrix::{Csr, Dense, Scalar};

use super::stars::{Curl, Search};
use crate::rows::RowView;

/// A wrong numbering or convention shows in this many columns.
const SAMPLES: usize = 2048;
/// A mass term may cancel by chance, but not down to such a step.
const CERTAIN: f64 = 0.01;
/// Two nodes taken at random are about a third of the diagonal apart.
const RANDOM_EDGE: f64 = 0.15;
/// In a smaller mesh, true edges may be as long.
const FEWEST_NODES: usize = 1000;

/// The operators of a mesh, whole on every rank.
pub struct Operators {
    /// From the nodes to the edges.
    pub gradient: Csr<f64>,
    /// From the edges to the faces, if those are the unknowns.
    pub curl: Option<Csr<f64>>,
    /// A row for each node.
    pub coordinates: Option<Dense<f64>>,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Input(fault())) }
}

impl Operators {
    /// Drops their stored zeros, and names what does not fit the whole matrix `a`.
    pub fn checked<T: Scalar>(self, a: &Csr<T>) -> Result<Self> {
        let gradient = cleaned("gradient", &self.gradient)?;
        let curl = self.curl.as_ref().map(|curl| cleaned("curl", curl)).transpose()?;
        let (name, potential) =
            curl.as_ref().map_or(("gradient", &gradient), |curl| ("curl", curl));
        require(potential.rows() == a.rows(), || {
            let hint = if potential.cols() == a.rows() { "; is it transposed?" } else { "" };
            let (rows, all) = (potential.rows(), a.rows());
            format!("the {name} has {rows} rows, but the matrix has {all}{hint}")
        })?;
        require(
            curl.is_none() || self.coordinates.as_ref().is_some_and(|points| points.cols() == 3),
            || "a curl needs three coordinates for each node beside it".into(),
        )?;
        curl.iter().try_for_each(|curl| check_sequence(curl, &gradient))?;
        self.coordinates.iter().try_for_each(|points| check_coordinates(points, &gradient))?;
        check_columns(name, potential, a)?;
        Ok(Self { gradient, curl, ..self })
    }
}

fn cleaned(name: &str, operator: &Csr<f64>) -> Result<Csr<f64>> {
    let rows = 0..operator.rows();
    let faulty = rows.clone().find(|&row| operator.row(row).any(|entry| !entry.1.is_finite()));
    require(faulty.is_none(), || {
        format!("the {name} has NaN or an infinity in row {}", faulty.unwrap_or(0) + 1)
    })?;
    require(operator.is_canonical(), || {
        format!("the rows of the {name} must be sorted and free of duplicates")
    })?;
    let rows = rows.map(|row| operator.row(row).filter(|entry| entry.1 != 0.0));
    let cleaned = Csr::from_rows(operator.cols(), rows).expect("part of a valid matrix");
    require(cleaned.entries() > 0, || format!("the {name} is zero"))?;
    Ok(cleaned)
}

/// A gradient has no curl.
fn check_sequence(curl: &Csr<f64>, gradient: &Csr<f64>) -> Result<()> {
    require(curl.cols() == gradient.rows(), || {
        format!(
            "the curl has {} columns, but the gradient has {} rows",
            curl.cols(),
            gradient.rows()
        )
    })?;
    let field = |edge| {
        gradient.row(edge).map(|(node, g)| g * sparsum_backend::random_unit(node, 1)).sum::<f64>()
    };
    (0..curl.rows()).try_for_each(|face| {
        let terms = curl.row(face).map(|(edge, c)| c * field(edge));
        require(terms.clone().sum::<f64>().abs() <= 1e-5 * terms.map(f64::abs).sum::<f64>(), || {
            format!("the curl of the gradient is not zero in row {}; do both number and orient the edges alike?", face + 1)
        })
    })
}

fn check_coordinates(points: &Dense<f64>, gradient: &Csr<f64>) -> Result<()> {
    let (nodes, axes) = (points.rows(), points.cols());
    require(nodes == gradient.cols() && (2..=3).contains(&axes), || {
        format!(
            "the table of coordinates is {nodes} by {axes}, but needs two or three for each of the gradient's {} columns",
            gradient.cols()
        )
    })?;
    let faulty = points.values().iter().position(|value| !value.is_finite());
    require(faulty.is_none(), || {
        format!(
            "the table of coordinates has NaN or an infinity in row {}",
            faulty.unwrap_or(0) / axes + 1
        )
    })?;
    let extent = |axis| {
        let values = || points.column(axis);
        values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
    };
    let diagonal = (0..axes).map(extent).fold(0.0, f64::hypot);
    let length = |edge: usize| match gradient.columns()[gradient.span(edge)] {
        [from, to] => {
            let ends = points.row(from as usize).iter().zip(points.row(to as usize));
            Some(ends.map(|(from, to)| to - from).fold(0.0, f64::hypot))
        }
        _ => None,
    };
    let edges = (0..gradient.rows()).step_by(gradient.rows().div_ceil(SAMPLES));
    let mut lengths = Vec::from_iter(edges.filter_map(length));
    lengths.sort_by(f64::total_cmp);
    let Some(&usual) = lengths.get(lengths.len() / 2) else { return Ok(()) };
    require(usual > 0.0, || "by the coordinates, most edges have no length".into())?;
    require(nodes < FEWEST_NODES || usual < RANDOM_EDGE * diagonal, || {
        "by the coordinates, most edges cross the domain; are they in the order of the gradient's columns?".into()
    })
}

/// The rows of a column lie side by side in the mesh, and the matrix cancels on no other signs.
fn check_columns<T: Scalar>(name: &str, potential: &Csr<f64>, a: &Csr<T>) -> Result<()> {
    let (a, stride) = (RowView::Whole(a), potential.cols().div_ceil(SAMPLES));
    let entries = (0..potential.rows()).flat_map(|row| potential.row(row).map(move |e| (row, e)));
    let sampled = entries.filter(|(_, (column, _))| column % stride == 0);
    let count = potential.cols().div_ceil(stride);
    let columns =
        Buckets::new(count, (0, 0.0), sampled.map(|(row, (j, v))| (j / stride, (row, v))));
    let curl = Curl::new(a);
    let (mut search, mut apart, mut several) = (Search::new(&curl), Vec::new(), 0);
    search.closed = CERTAIN;
    for (column, entries) in (0..count).map(|at| (at * stride, columns.get(at))) {
        let value = |row: usize| entries.iter().find(|entry| entry.0 == row).map(|entry| entry.1);
        // An identity row stands for a fixed unknown.
        let mut free = entries.iter().map(|entry| entry.0).filter(|&row| a.row(row).len() > 1);
        let (Some(seed), Some(_)) = (free.next(), free.next()) else { continue };
        several += 1;
        if !a.row(seed).any(|(row, _)| row != seed && value(row).is_some()) {
            apart.push((column, seed));
        }
        let Ok(star) = search.grow(seed, entries.len(), |row| value(row).is_some()) else {
            continue;
        };
        let agrees =
            |&(row, is_turned): &(u32, bool)| (value(row as usize) < Some(0.0)) == is_turned;
        let (same, other): (Vec<_>, Vec<_>) = star.into_iter().partition(agrees);
        if let Some((row, _)) = if same.len() < other.len() { same } else { other }.first() {
            return Err(Error::Input(format!(
                "the sign in row {}, column {} of the {name} does not fit the matrix; do both orient the unknowns alike?",
                row + 1,
                column + 1
            )));
        }
    }
    require(2 * apart.len() <= several, || {
        let (column, row) = (apart[0].0 + 1, apart[0].1 + 1);
        format!(
            "the matrix does not couple row {row} to the others in column {column} of the {name}, nor most like it; do both number the unknowns alike?"
        )
    })
}
