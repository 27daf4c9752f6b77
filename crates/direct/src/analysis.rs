//! Everything that is decided before elimination: the form, the scaling, the order and the fronts.

use rayon::prelude::*;
use sparsum_graph::Error::{Overflow, StructurallySingular};
use sparsum_graph::{
    Graph, Matching, Nodes, Pattern, check_input, match_diagonal, minimum_degree, nested_dissection,
};
use sparsum_matrix::{Csr, Scalar, memory};

use crate::cost::estimate;
use crate::frontal::form::Form;
use crate::frontal::low_rank::sizes::is_compressed;
use crate::frontal::memory::peak_bytes;
use crate::scaling::Scaling;
use crate::symbolic::{AssemblyTree, Clusters, EliminationTree};
use crate::weak_pivots::WeakPivots;
use crate::{Cost, Error};

/// Nested dissection is tried when minimum degree leaves more flops than this for each edge, a
/// vertex counting as ten: below it, finding the separators takes longer than they can save.
const FLOPS_WORTH_DISSECTING: f64 = 1.5e4;
/// A mesh in three dimensions takes fewer flops than this for each square of its rows.
const MESH_FLOPS: f64 = 150.0;
/// Rows keep their places if the graph of `A + Aᵀ` is at most this much larger than that of `A`.
const NEARLY_SYMMETRIC: f64 = 1.25;

/// What the caller believes of a matrix. A wrong belief costs time, not accuracy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymmetryHint {
    /// Hermitian, which for real numbers is symmetric.
    Hermitian,
    /// Anything else. Complex symmetric matrices are recognised without a hint.
    General,
}

/// The scaling, ordering and symbolic analysis of one matrix.
pub struct Symbolic {
    pub(crate) form: Form,
    pub(crate) scaling: Scaling,
    /// The row of the matrix that starts out as each pivot row; `tree.order` has the columns.
    pub(crate) row_order: Vec<u32>,
    pub(crate) tree: AssemblyTree,
    /// Present if some front is large enough to be compressed.
    pub(crate) clusters: Option<Clusters>,
    pub(crate) fingerprint: u64,
    cost: Cost,
}

impl Symbolic {
    /// The cost of the factorisation, unless pivoting has to depart from the order.
    pub fn cost(&self) -> Cost {
        self.cost
    }

    /// Whether [`Factorization::compressed`](crate::Factorization::compressed) is likely to find
    /// low ranks: there are large fronts, but no larger than the separators of a mesh.
    pub fn suits_compression(&self) -> bool {
        let flops: f64 = self.tree.nodes.iter().map(|node| node.flops()).sum();
        self.clusters.is_some() && flops <= MESH_FLOPS * (self.row_order.len() as f64).powi(2)
    }

    /// A plan for LU with large entries moved to the diagonal.
    pub(crate) fn matched<T: Scalar>(a: &Csr<T>) -> Result<Symbolic, Error> {
        let matching = match_diagonal(a)?;
        let graph = Graph::symmetrized(Pattern::of(&matching.apply(a)));
        let Matching { row_order, row_scale, column_scale } = matching;
        let mut scaling = Scaling { rows: memory::zeroed::<f64>(a.rows()), columns: column_scale };
        for (&old, scale) in row_order.iter().zip(row_scale) {
            scaling.rows[old as usize] = scale;
        }
        let mut plan = Self::order(a, Form::Unsymmetric, scaling, &graph, &WeakPivots::default())?;
        plan.row_order.iter_mut().for_each(|row| *row = row_order[*row as usize]);
        Ok(plan)
    }

    fn order<T: Scalar>(
        a: &Csr<T>,
        form: Form,
        scaling: Scaling,
        graph: &Graph,
        weak: &WeakPivots,
    ) -> Result<Symbolic, Error> {
        let weight = form.flops_per_cholesky_flop::<T>();
        let mut tree = cheapest_tree(graph, weak, weight)?;
        let clusters =
            tree.nodes.iter().any(is_compressed).then(|| Clusters::new(&mut tree, graph));
        let flops = weight * tree.nodes.iter().map(|node| node.flops()).sum::<f64>();
        let cost = Cost { flops, bytes: peak_bytes::<T>(&tree, form, a, false) };
        let (row_order, fingerprint) = (memory::copied(&tree.order), fingerprint(Pattern::of(a)));
        Ok(Symbolic { form, scaling, row_order, tree, clusters, fingerprint, cost })
    }
}

pub(crate) fn analyze<T: Scalar>(a: &Csr<T>, symmetry: SymmetryHint) -> Result<Symbolic, Error> {
    check_input(a)?;
    let (form, scaling) = match symmetry {
        SymmetryHint::General if T::IS_COMPLEX && equals_transpose(a) => {
            (Form::ComplexSymmetric, Scaling::symmetric(a))
        }
        SymmetryHint::General => (Form::Unsymmetric, Scaling::general(a)),
        _ => (Form::Hermitian, Scaling::symmetric(a)),
    };
    let graph = Graph::symmetrized(Pattern::of(a));
    let weak = WeakPivots::find(a, &scaling);
    // Matching would spoil a symmetric pattern, where delayed pivots serve as well.
    let needs_matching = || !is_nearly_symmetric(a, &graph) || is_badly_scaled(a, &scaling, &weak);
    if form == Form::Unsymmetric && !weak.is_empty() && needs_matching() {
        match Symbolic::matched(a) {
            Err(Error::Graph(StructurallySingular { .. } | Overflow)) => {}
            result => return result,
        }
    }
    Symbolic::order(a, form, scaling, &graph, &weak)
}

fn cheapest_tree(graph: &Graph, weak: &WeakPivots, weight: f64) -> Result<AssemblyTree, Error> {
    let nodes = Nodes::find(graph);
    let eliminate = |order: Vec<u32>| {
        let order = nodes.as_ref().map(|nodes| nodes.expand(&order)).unwrap_or(order);
        EliminationTree::new(graph, &weak.postpone(order))
    };
    let ordered = nodes.as_ref().map_or(graph, |nodes| &nodes.graph);
    let by_degree = || minimum_degree(ordered).map(eliminate);
    let by_dissection = || nested_dissection(ordered).map(eliminate);
    let size = (ordered.targets.len() + 10 * ordered.vertices()) as f64;
    let is_worth_dissecting = |flops: f64| weight * flops > FLOPS_WORTH_DISSECTING * size;
    let (first, second) = if is_mesh(graph) && is_worth_dissecting(estimate(graph.pattern()).0) {
        // Minimum degree and the first separators each keep only one thread busy.
        rayon::join(by_degree, || Some(by_dissection()))
    } else {
        let first = by_degree()?;
        let second = is_worth_dissecting(first.flops()).then(by_dissection);
        (Ok(first), second)
    };
    let first = first?;
    let better = second.transpose()?.filter(|second| second.flops() < first.flops());
    Ok(AssemblyTree::new(&better.unwrap_or(first)))
}

/// Whether the graph is large and its degrees even, so that a rough cost can be trusted.
fn is_mesh(graph: &Graph) -> bool {
    let most = 4 * graph.targets.len() / graph.vertices().max(1);
    graph.vertices() > 20_000 && graph.offsets.windows(2).all(|ends| ends[1] - ends[0] <= most)
}

fn is_nearly_symmetric<T: Scalar>(a: &Csr<T>, graph: &Graph) -> bool {
    let off_diagonal: usize = (0..a.rows()).map(|i| a.row(i).filter(|e| e.0 != i).count()).sum();
    graph.targets.len() as f64 <= NEARLY_SYMMETRIC * off_diagonal as f64
}

/// Whether many diagonals look weak that pass a test which no scaling can change.
fn is_badly_scaled<T: Scalar>(a: &Csr<T>, scaling: &Scaling, weak: &WeakPivots) -> bool {
    let size = |i: usize, j: usize| scaling.entry(i, j, a.get(i, j).unwrap_or(T::ZERO)).modulus();
    let is_sound = |&i: &usize| {
        let own = size(i, i);
        own > 0.0 && a.row(i).all(|(j, _)| size(i, j) * size(j, i) <= 2.0 * own * size(j, j))
    };
    weak.rows().filter(is_sound).count() > a.rows() / 100
}

fn equals_transpose<T: Scalar>(a: &Csr<T>) -> bool {
    (0..a.rows()).into_par_iter().with_min_len(1 << 13).all(|i| {
        let tolerance = 1e-14 * a.get(i, i).unwrap_or(T::ZERO).modulus();
        a.row(i).all(|(j, v)| {
            (v - a.get(j, i).unwrap_or(T::ZERO)).modulus() <= tolerance + 1e-14 * v.modulus()
        })
    })
}

/// A hash of the pattern, which tells a plan that it has been given another matrix.
pub(crate) fn fingerprint(pattern: Pattern) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(5) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let hash = pattern.offsets.iter().map(|&offset| offset as u64).fold(1, mix);
    pattern.columns.iter().map(|&column| u64::from(column)).fold(hash, mix)
}
