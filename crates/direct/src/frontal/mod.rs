//! Multifrontal elimination with threshold pivoting: a pivot that is too small in its own front is
//! delayed to the parent's. Duff and Reid, "The multifrontal solution of indefinite sparse
//! symmetric linear equations", 1983, and "... of unsymmetric sets of linear equations", 1984.

mod assembly;
mod factors;
mod front;
pub mod low_rank;
mod segment;
mod spares;
mod symmetric;
mod unsymmetric;
mod update;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use assembly::{Arrowheads, gather_indices, place_children};
pub use factors::{Factors, PivotSequence};
use front::{Front, Indices, Outcome};
use low_rank::{Accumulator, Strip};
use segment::Segment;
use spares::Spares;
use sparsum_matrix::{Csr, Scalar, memory};
use update::{Contribution, Update};

use crate::field::Element;
use crate::kernels;
use crate::symbolic::{AssemblyTree, Node, Task, bottom_up, split_into_tasks};
use crate::{Error, NONE, Plan};

/// Spent updates may hold one part in this many of the planned memory.
const SPARE_SHARE: u64 = 8;
/// The least tolerance that lets factors be stored in 16 bits.
const SHORT_TOLERANCE: f64 = 1e-5;

/// Which factors are computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// `L D Lᴴ`.
    Hermitian,
    /// `L D Lᵀ`.
    ComplexSymmetric,
    /// `L U`.
    Unsymmetric,
}

impl Form {
    pub fn flops_per_cholesky_flop<T: Scalar>(self) -> f64 {
        (if self.is_symmetric() { 1.0 } else { 2.0 }) * (if T::IS_COMPLEX { 4.0 } else { 1.0 })
    }

    fn is_symmetric(self) -> bool {
        self != Form::Unsymmetric
    }

    /// The entry across the diagonal of a symmetric form.
    #[inline(always)]
    fn mirror<T: Scalar>(self, value: T) -> T {
        if self == Form::Hermitian { value.conj() } else { value }
    }

    /// The entries in the first rows and columns of a front.
    fn panel_entries(self, summed: usize, border: usize) -> usize {
        summed * (summed + if self.is_symmetric() { border + 2 } else { 2 * border })
    }

    fn planned_entries(self, node: &Node) -> usize {
        self.panel_entries(node.pivots as usize, node.border as usize)
    }

    /// Those that are stored as they are, and not in strips.
    fn plain_entries(self, node: &Node, packs: bool) -> usize {
        let d = if self.is_symmetric() { 2 * node.pivots as usize } else { 0 };
        if packs && low_rank::is_packed(node) {
            low_rank::unpacked_entries(node) + d
        } else {
            self.planned_entries(node)
        }
    }
}

/// The memory that [`eliminate`] needs for factors in `T` if no pivot is delayed. If it `packs`,
/// the strips come on top.
pub fn peak_bytes<T: Scalar>(
    tree: &AssemblyTree,
    form: Form,
    a: &Csr<impl Scalar>,
    packs: bool,
) -> u64 {
    let overhead = 4 * size_of::<Contribution<T>>() / size_of::<T>();
    let update = |node: &Node| (Update::<T>::entries(form, node.border as usize) + overhead) as f64;
    let (mut stored, mut indices, mut stack, mut highest) = (0.0, 0.0, 0.0, 0.0f64);
    for (at, node) in tree.nodes.iter().enumerate() {
        let plain = form.plain_entries(node, packs) as f64;
        stored += plain;
        indices += 2.0 * f64::from(node.pivots + node.border);
        stack += update(node);
        highest = highest.max(stack + form.planned_entries(node) as f64 - plain);
        stack -=
            tree.children.get(at).iter().map(|&c| update(&tree.nodes[c as usize])).sum::<f64>();
    }
    // Threads in other subtrees hold updates too, but the largest ones exist near the root only.
    let values = stored + 1.25 * highest + 2.0 * a.entries() as f64 + 4.0 * a.rows() as f64;
    let bookkeeping = 4.0 * indices + 64.0 * a.rows() as f64;
    let bytes = (values * size_of::<T>() as f64 + bookkeeping) as u64;
    bytes.saturating_add(bytes / (SPARE_SHARE - 1))
}

/// Factorises `a`, with no pivot smaller than `threshold` times its column unless that is harmless.
/// Factors in single precision are compressed if there is a `tolerance`.
pub fn eliminate<T: Element>(
    a: &Csr<impl Scalar>,
    plan: &Plan,
    (threshold, tolerance): (f64, Option<f64>),
    limit: u64,
) -> Result<(Factors<T>, PivotSequence), Error> {
    let tasks = split_into_tasks(&plan.tree.nodes);
    let planned = peak_bytes::<T>(&plan.tree, plan.form, a, tolerance.is_some());
    let elimination = Elimination {
        plan,
        threshold,
        tolerance,
        limit,
        needed: AtomicU64::new(0),
        arrowheads: Arrowheads::new(a, plan),
        contributions: plan.tree.nodes.iter().map(|_| Mutex::new(None)).collect(),
        spare_maps: Mutex::new(Vec::new()),
        spare_updates: Spares::new(planned / SPARE_SHARE),
        spare_accumulators: Mutex::new(Vec::new()),
    };
    elimination.reserve(planned)?;
    let segments: Vec<_> = tasks.iter().map(|_| Mutex::new(None)).collect();
    bottom_up(&tasks, |at| {
        elimination.run(&tasks[at]).map(|done| *lock(&segments[at]) = Some(done))
    })?;
    let segments = segments.iter().filter_map(|segment| lock(segment).take());
    Ok(Factors::new(plan.form, tasks, segments.collect()))
}

/// The state that tasks share.
struct Elimination<'a, T> {
    plan: &'a Plan,
    threshold: f64,
    tolerance: Option<f64>,
    limit: u64,
    needed: AtomicU64,
    arrowheads: Arrowheads<T>,
    /// What each front leaves, until its parent takes it.
    contributions: Vec<Mutex<Option<Box<Contribution<T>>>>>,
    /// Maps from pivots to places in a front, one for each task that has run at once.
    spare_maps: Mutex<Vec<Vec<u32>>>,
    spare_updates: Spares<T>,
    spare_accumulators: Mutex<Vec<Accumulator<T>>>,
}

impl<T: Element> Elimination<'_, T> {
    fn run(&self, task: &Task) -> Result<Segment<T>, Error> {
        let (form, tree) = (self.plan.form, &self.plan.tree);
        let spare = lock(&self.spare_maps).pop();
        let mut places = spare.unwrap_or_else(|| memory::zeroed(tree.order.len()));
        let (nodes, packs) = (tree.nodes[task.nodes.clone()].iter(), self.tolerance.is_some());
        let planned: usize = nodes.clone().map(|node| form.planned_entries(node)).sum();
        let plain = nodes.map(|node| form.plain_entries(node, packs)).sum();
        let mut segment = Segment::with_capacity(form, plain, planned - plain);
        for at in task.nodes.clone() {
            let node = &tree.nodes[at];
            let children: Vec<_> = (tree.children.get(at).iter())
                .filter_map(|&child| {
                    lock(&self.contributions[child as usize]).take().map(|boxed| *boxed)
                })
                .collect();
            let indices = gather_indices(node, &self.arrowheads, &children, &mut places);
            let entries = form.panel_entries(indices.rows.len(), indices.border.len());
            // Delayed columns are held by the child, by its contribution and by this front.
            let unplanned = entries.saturating_sub(form.planned_entries(node));
            self.reserve((2 * unplanned * size_of::<T>()) as u64)?;

            let compression = self.plan.clusters.as_ref().zip(self.tolerance);
            let contribution = if const { kernels::is_single::<T>() }
                && let Some(compression) = compression.filter(|_| low_rank::is_compressed(node))
            {
                self.sweep((node, &indices, &places), children, compression, &mut segment)?
            } else {
                self.eliminate_whole((node, indices, &places), children, &mut segment)?
            };
            if node.parent == NONE && contribution.is_some() {
                return Err(Error::Overflow);
            }
            *lock(&self.contributions[at]) = contribution.map(Box::new);
        }
        lock(&self.spare_maps).push(places);
        segment.shrink();
        Ok(segment)
    }

    /// Adds a front's factors to `segment`, and returns what is left for the parent.
    fn eliminate_whole(
        &self,
        (node, indices, places): (&Node, Indices, &[u32]),
        children: Vec<Contribution<T>>,
        segment: &mut Segment<T>,
    ) -> Result<Option<Contribution<T>>, Error> {
        let (form, spares) = (self.plan.form, &self.spare_updates);
        let entries = form.panel_entries(indices.rows.len(), indices.border.len());
        let factor = |front: &mut Front<T>| {
            front.add_arrowheads(node, &self.arrowheads, places);
            let children = place_children(children, places);
            front.add_children(&children);
            children.into_iter().for_each(|child| child.recycle(spares));
            front.factor(self.threshold)
        };
        let update = Update::zeroed(form, indices.border.len(), spares);
        if self.tolerance.is_none() || !low_rank::is_packed(node) {
            let mut front = Front::new(form, indices, segment.allocate(entries), update);
            let outcome = factor(&mut front);
            let (indices, contribution) = front.finish(outcome.eliminated);
            segment.push(&indices, outcome);
            return Ok(contribution);
        }
        let mut storage = spares.zeroed(entries);
        let mut front = Front::new(form, indices, &mut storage, update);
        let outcome @ Outcome { eliminated, .. } = factor(&mut front);
        if eliminated > 0 {
            let strips = front.border_sides(eliminated).map(|left| Strip { left, right: None });
            self.pack(&front, outcome, strips, segment)?;
        }
        let contribution = front.finish(eliminated).1;
        spares.keep(storage);
        Ok(contribution)
    }

    /// Adds a front to `segment`, with these strips for its border.
    fn pack<'a>(
        &self,
        front: &Front<T>,
        outcome: Outcome,
        strips: impl Iterator<Item = Strip<'a, T>>,
        segment: &mut Segment<T>,
    ) -> Result<(), Error> {
        // An error in a finished Cholesky factor grows by only the root of the condition number.
        let are_short = outcome.is_positive && self.tolerance >= Some(SHORT_TOLERANCE);
        self.reserve(segment.push_packed(front, outcome, strips, are_short))
    }

    fn reserve(&self, bytes: u64) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        let needed = self.needed.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        if needed > self.limit {
            Err(Error::MemoryLimit { needed, limit: self.limit })
        } else {
            Ok(())
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
