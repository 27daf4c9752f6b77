//! Everything that is decided before elimination: the form, the scaling, the order and the fronts.

use std::cmp::Ordering;
use std::sync::Arc;

use rayon::prelude::*;
use sparsum_graph::Error::StructurallySingular;
use sparsum_graph::{
    Buckets, Graph, Matching, NONE, Pattern, check_input, check_values, match_diagonal, match_most,
    of_rows, pieces, scramble,
};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use crate::frontal::form::Form;
use crate::frontal::low_rank::sizes::is_compressed;
use crate::frontal::memory::peak_bytes;
use crate::redundant::leave_out_redundant;
use crate::scaling::Scaling;
use crate::symbolic::{
    AssemblyTree, Clusters, Grouped, Node, Task, borders, cheapest_tree, split_into_tasks,
};
use crate::tally::{Tally, is_odd};
use crate::weak_pivots::WeakPivots;
use crate::{Cost, Error};

/// A mesh in three dimensions takes fewer flops than this for each square of its rows.
const MESH_FLOPS: f64 = 150.0;
/// A scaled matrix that is this close to its transpose is factorised as if it were equal.
const ASYMMETRY: f64 = 1e-10;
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

/// Where the elimination is to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// Here, with or without compression.
    Host,
    /// Level by level, which wants a shallow tree; and with little choice of pivots, so that none is moved
    /// for the sake of compression.
    Device,
}

/// The ordering and the fronts of a pattern, and the scaling of its latest values. Clones share them.
#[derive(Clone)]
pub struct Symbolic {
    pub(crate) fronts: Arc<Fronts>,
    pub(crate) scaling: Arc<Scaling>,
    log_scale: f64,
}

/// What outlasts the values. Pivots are numbered in the planned order.
pub struct Fronts {
    /// Which factors are computed.
    pub form: Form,
    /// The row of the matrix that starts out as each pivot's.
    pub row_order: Vec<u32>,
    /// The same for the columns.
    pub column_order: Vec<u32>,
    /// Children come before their parents.
    pub nodes: Vec<Node>,
    /// The later pivots that each front updates, in their order.
    pub borders: Buckets<u32>,
    pub(crate) children: Buckets<u32>,
    pub(crate) tasks: Arc<[Task]>,
    /// Present if some front is large enough to be compressed.
    pub(crate) clusters: Option<Clusters>,
    /// If the rows were matched to the columns, whether by an odd permutation.
    matching: Option<bool>,
    fingerprint: u64,
    cost: Cost,
}

impl Symbolic {
    /// The cost of the factorisation, unless pivoting has to depart from the order.
    pub fn cost(&self) -> Cost {
        self.fronts.cost
    }

    /// The plan, for a machine that eliminates by itself.
    pub fn fronts(&self) -> &Fronts {
        &self.fronts
    }

    /// What the elimination expects to have been done to the matrix.
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    /// Turns what the pivots tell of the scaled and permuted matrix into the same of the given one.
    pub fn unscaled(&self, tally: Tally) -> Tally {
        let half_turns = tally.half_turns + f64::from(self.fronts.matching == Some(true));
        Tally { log_modulus: tally.log_modulus - self.log_scale, half_turns, ..tally }
    }

    /// Whether [compression](crate::Accuracy::Compressed) is likely to find
    /// low ranks: there are large fronts, but no larger than the separators of a mesh.
    pub fn suits_compression(&self) -> bool {
        let Fronts { nodes, clusters, row_order, .. } = &*self.fronts;
        let flops: f64 = nodes.iter().map(Node::flops).sum();
        clusters.is_some() && flops <= MESH_FLOPS * (row_order.len() as f64).powi(2)
    }

    pub(crate) fn check<T: Scalar>(&self, a: &Csr<T>) -> Result<(), Error> {
        let is_same =
            a.rows() == a.cols() && self.fronts.fingerprint == fingerprint(Pattern::of(a));
        if is_same { Ok(check_values(a)?) } else { Err(Error::OtherPattern) }
    }

    fn scaled(fronts: Arc<Fronts>, scaling: Scaling) -> Self {
        Self { fronts, log_scale: scaling.log_determinant(), scaling: scaling.into() }
    }

    /// A plan for LU with large entries moved to the diagonal.
    pub(crate) fn matched<T: Scalar>(a: &Csr<T>, target: Target) -> Result<Symbolic, Error> {
        Self::with_matching(a, match_diagonal(a)?, target)
    }

    fn with_matching<T: Scalar>(
        a: &Csr<T>,
        matching: Matching,
        target: Target,
    ) -> Result<Symbolic, Error> {
        let moved = matching.apply(a);
        let Matching { row_order, row_scale, column_scale } = matching;
        let mut scaling = Scaling { rows: memory::zeroed::<f64>(a.rows()), columns: column_scale };
        for (&old, scale) in row_order.iter().zip(row_scale) {
            scaling.rows[old as usize] = scale;
        }
        let weak = WeakPivots::none(a.rows());
        let grouped = Grouped::new(Pattern::of(&moved), &weak.is_weak)?;
        let mut fronts = Fronts::new(
            a,
            (Form::Unsymmetric, fingerprint(Pattern::of(a))),
            (&grouped, &weak),
            target,
        )?;
        fronts.row_order.iter_mut().for_each(|row| *row = row_order[*row as usize]);
        fronts.matching = Some(is_odd(&row_order));
        Ok(Self::scaled(fronts.into(), scaling))
    }
}

impl Fronts {
    /// Those of a Hermitian matrix, whatever its values.
    pub(crate) fn of_pattern<T: Scalar>(a: &Csr<T>) -> Result<Self, Error> {
        let weak = WeakPivots::none(a.rows());
        Self::new(
            a,
            (Form::Hermitian, 0),
            (&Grouped::new(Pattern::of(a), &weak.is_weak)?, &weak),
            Target::Host,
        )
    }

    /// A single front.
    pub(crate) fn dense(rows: usize) -> Self {
        let nodes = vec![Node { first_pivot: 0, pivots: rows as u32, border: 0, parent: NONE }];
        let (order, none) = (|| (0..rows as u32).into_vec(), || Buckets::shaped([0].into_iter()));
        Self {
            form: Form::Hermitian,
            row_order: order(),
            column_order: order(),
            borders: none(),
            children: none(),
            tasks: split_into_tasks(&nodes).into(),
            clusters: None,
            matching: None,
            fingerprint: 0,
            cost: Cost { flops: nodes[0].flops(), bytes: 0 },
            nodes,
        }
    }

    fn new<T: Scalar>(
        a: &Csr<T>,
        (form, fingerprint): (Form, u64),
        (grouped, weak): (&Grouped, &WeakPivots),
        target: Target,
    ) -> Result<Self, Error> {
        let (groups, weight) = (&grouped.groups, form.flops_per_cholesky_flop::<T>());
        let mut tree =
            AssemblyTree::new(&cheapest_tree(grouped, weak, weight, target == Target::Device)?);
        let has_clusters = target == Target::Host && tree.nodes.iter().any(is_compressed);
        let clusters = has_clusters.then(|| Clusters::new(&mut tree, groups));
        let tasks: Arc<[Task]> = split_into_tasks(&tree.nodes).into();
        let (borders, column_order) =
            rayon::join(|| borders(&tree, &tasks, groups), || groups.expand(tree.members.items()));
        let AssemblyTree { nodes, children, .. } = tree;
        let row_order = memory::copied(&column_order);
        let flops = weight * nodes.iter().map(Node::flops).sum::<f64>();
        let bytes = peak_bytes::<T>((&nodes, &children), form, a, false);
        Ok(Self {
            form,
            row_order,
            column_order,
            nodes,
            borders,
            children,
            tasks,
            clusters,
            matching: None,
            fingerprint,
            cost: Cost { flops, bytes },
        })
    }
}

pub(crate) fn analyze<T: Scalar>(
    a: &Csr<T>,
    symmetry: SymmetryHint,
    target: Target,
) -> Result<Symbolic, Error> {
    check_input(a)?;
    let on_values = || {
        let may_be_symmetric = symmetry == SymmetryHint::Hermitian || T::IS_COMPLEX;
        let symmetric = may_be_symmetric
            .then(|| Scaling::symmetric(a))
            .map(|scaling| (form_of(a, &scaling), scaling));
        let (form, mut scaling) = symmetric
            .filter(|found| found.0.is_symmetric())
            .unwrap_or_else(|| (Form::Unsymmetric, Scaling::general(a)));
        leave_out_redundant(a, &mut scaling);
        (form, WeakPivots::find(a, &scaling), scaling, fingerprint(Pattern::of(a)))
    };
    // The passes over the values fill the threads that wait for the coarsening and the first separators.
    let (early, (form, weak, scaling, fingerprint)) = match foreseen_weak_rows(a, symmetry) {
        Some(is_weak) => rayon::join(|| Some(Grouped::new(Pattern::of(a), &is_weak)), on_values),
        None => (None, on_values()),
    };
    // Matching would spoil a symmetric pattern, where delayed pivots serve as well.
    if form == Form::Unsymmetric && weak.rows().next().is_some() {
        // In a singular matrix too: rows that are far from their places would be delayed up to the root.
        if !is_nearly_symmetric(a) {
            return Symbolic::with_matching(a, match_most(a)?.0, target);
        }
        match is_badly_scaled(a, &scaling, &weak).then(|| Symbolic::matched(a, target)) {
            None | Some(Err(Error::Graph(StructurallySingular { .. }))) => {}
            Some(result) => return result,
        }
    }
    let grouped = match early.transpose()?.filter(|early| early.suits(&weak)) {
        Some(early) => early,
        None => Grouped::new(Pattern::of(a), &weak.is_weak)?,
    };
    let fronts = Fronts::new(a, (form, fingerprint), (&grouped, &weak), target)?;
    Ok(Symbolic::scaled(fronts.into(), scaling))
}

/// The rows with a zero on the diagonal, if the scaling is unlikely to find other weak ones or to call for
/// a matching: the rest of the diagonal has one sign, and the pattern is symmetric.
fn foreseen_weak_rows<T: Scalar>(a: &Csr<T>, symmetry: SymmetryHint) -> Option<Vec<bool>> {
    let signs =
        of_rows(Pattern::of(a), |i| a.get(i, i).and_then(|value| value.re().partial_cmp(&0.0)));
    let has_both =
        signs.contains(&Some(Ordering::Less)) && signs.contains(&Some(Ordering::Greater));
    (!has_both && (symmetry == SymmetryHint::Hermitian || Pattern::of(a).is_symmetric()))
        .then(|| signs.iter().map(|sign| sign.is_none_or(Ordering::is_eq)).into_vec())
}

pub(crate) fn rescale<T: Scalar>(plan: &Symbolic, a: &Csr<T>) -> Result<Symbolic, Error> {
    plan.check(a)?;
    let form = plan.fronts.form;
    if plan.fronts.matching.is_some() && plan.scaling.suits(a) {
        return Ok(plan.clone());
    }
    let mut scaling = if form.is_symmetric() { Scaling::symmetric(a) } else { Scaling::general(a) };
    if form.is_symmetric() && form_of(a, &scaling) != form {
        return Err(Error::OtherPattern);
    }
    leave_out_redundant(a, &mut scaling);
    Ok(Symbolic::scaled(plan.fronts.clone(), scaling))
}

fn is_nearly_symmetric<T: Scalar>(a: &Csr<T>) -> bool {
    let off_diagonal =
        || (0..a.rows()).map(|i| a.row(i).filter(|e| e.0 != i).count()).sum::<usize>();
    Pattern::of(a).is_symmetric()
        || Graph::symmetrized(Pattern::of(a)).targets.len() as f64
            <= NEARLY_SYMMETRIC * off_diagonal() as f64
}

/// Whether many diagonals look weak that pass a test which no scaling can change.
fn is_badly_scaled<T: Scalar>(a: &Csr<T>, scaling: &Scaling, weak: &WeakPivots) -> bool {
    let size = |i: usize, j: usize| scaling.entry(i, j, a.get(i, j).unwrap_or(T::ZERO)).modulus();
    let is_sound = |&i: &usize| {
        let own = size(i, i);
        own > 0.0 && a.row(i).all(|(j, _)| size(i, j) * size(j, i) <= 2.0 * own * size(j, j))
    };
    weak.rows().into_vec().into_par_iter().filter(is_sound).count() > a.rows() / 100
}

/// Compares `uᵀ A v` with `vᵀ A u`, for scattered real vectors in the scaled unknowns.
fn form_of<T: Scalar>(a: &Csr<T>, scaling: &Scaling) -> Form {
    let unit = |key: usize| f64::from(scramble(key as u32)) / 2f64.powi(31) - 1.0;
    let vectors =
        of_rows(Pattern::of(a), |i| [2 * i, 2 * i + 1].map(|key| unit(key) * scaling.rows[i]));
    let add = |sums: [T; 2], terms: [T; 2]| [sums[0] + terms[0], sums[1] + terms[1]];
    let of_row = |i: usize| {
        let terms =
            a.row(i).map(|(j, value)| [value.scaled(vectors[j][1]), value.scaled(vectors[j][0])]);
        let sums = terms.fold([T::ZERO; 2], add);
        [sums[0].scaled(vectors[i][0]), sums[1].scaled(vectors[i][1])]
    };
    let sums = parallel::map(pieces(a.rows(), a.entries()), Grain::Small, |rows| {
        rows.map(of_row).fold([T::ZERO; 2], add)
    });
    let ([there, back], noise) =
        (sums.into_iter().fold([T::ZERO; 2], add), ASYMMETRY * (a.rows() as f64).sqrt());
    match [back.conj(), back].map(|back| (there - back).modulus() <= noise) {
        [true, _] => Form::Hermitian,
        [_, true] => Form::ComplexSymmetric,
        _ => Form::Unsymmetric,
    }
}

/// A hash of the pattern, which tells a plan that it has been given another matrix.
fn fingerprint(pattern: Pattern) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(5) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let of_rows = |rows: std::ops::Range<usize>| {
        let offsets = &pattern.offsets[rows.start..=rows.end];
        let (pairs, odd) = pattern.columns[offsets[0]..offsets[rows.len()]].as_chunks::<2>();
        let words = pairs.iter().map(|&[a, b]| u64::from(a) << 32 | u64::from(b));
        let hash = offsets.iter().map(|&offset| offset as u64).fold(1, mix);
        words.chain(odd.iter().map(|&last| last.into())).fold(hash, mix)
    };
    parallel::map(pieces(pattern.rows(), pattern.columns.len()), Grain::Small, of_rows)
        .into_iter()
        .fold(1, mix)
}
