//! Multifrontal elimination with threshold pivoting: a pivot that is too small in its own front is
//! delayed to the parent's. Duff and Reid, "The multifrontal solution of indefinite sparse
//! symmetric linear equations", 1983, and "... of unsymmetric sets of linear equations", 1984.

mod assembly;
mod factors;
mod front;
pub mod kernels;
mod segment;
mod spares;
mod symmetric;
mod unsymmetric;
mod update;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use assembly::{Arrowheads, gather_indices};
pub use factors::{Factors, PivotSequence};
use front::Front;
use segment::Segment;
use spares::Spares;
use sparsum_matrix::{Csr, Scalar, memory};
use update::{Contribution, Update};

use crate::field::Element;
use crate::symbolic::{AssemblyTree, Node, Task, bottom_up, split_into_tasks};
use crate::{Error, NONE, Plan};

/// Spent updates may hold one part in this many of the planned memory.
const SPARE_SHARE: u64 = 8;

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
}

/// The memory that [`eliminate`] needs for factors in `T` if no pivot is delayed.
pub fn peak_bytes<T: Scalar>(tree: &AssemblyTree, form: Form, a: &Csr<impl Scalar>) -> u64 {
    let overhead = 4 * size_of::<Contribution<T>>() / size_of::<T>();
    let update = |node: &Node| (Update::<T>::entries(form, node.border as usize) + overhead) as f64;
    let (mut stored, mut indices, mut stack, mut highest) = (0.0, 0.0, 0.0, 0.0f64);
    for (at, node) in tree.nodes.iter().enumerate() {
        stored += form.planned_entries(node) as f64;
        indices += 2.0 * f64::from(node.pivots + node.border);
        stack += update(node);
        highest = highest.max(stack);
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
pub fn eliminate<T: Element>(
    a: &Csr<impl Scalar>,
    plan: &Plan,
    threshold: f64,
    limit: u64,
) -> Result<(Factors<T>, PivotSequence), Error> {
    let tasks = split_into_tasks(&plan.tree.nodes);
    let planned = peak_bytes::<T>(&plan.tree, plan.form, a);
    let elimination = Elimination {
        plan,
        threshold,
        limit,
        needed: AtomicU64::new(0),
        arrowheads: Arrowheads::new(a, plan),
        contributions: plan.tree.nodes.iter().map(|_| Mutex::new(None)).collect(),
        spare_maps: Mutex::new(Vec::new()),
        spare_updates: Spares::new(planned / SPARE_SHARE),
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
    limit: u64,
    needed: AtomicU64,
    arrowheads: Arrowheads<T>,
    /// What each front leaves, until its parent takes it.
    contributions: Vec<Mutex<Option<Box<Contribution<T>>>>>,
    /// Maps from pivots to places in a front, one for each task that has run at once.
    spare_maps: Mutex<Vec<Vec<u32>>>,
    spare_updates: Spares<T>,
}

impl<T: Element> Elimination<'_, T> {
    fn run(&self, task: &Task) -> Result<Segment<T>, Error> {
        let (form, tree) = (self.plan.form, &self.plan.tree);
        let spare = lock(&self.spare_maps).pop();
        let mut places = spare.unwrap_or_else(|| memory::zeroed(tree.order.len()));
        let planned = tree.nodes[task.nodes.clone()].iter().map(|node| form.planned_entries(node));
        let mut segment = Segment::with_capacity(planned.sum());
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

            let mut front =
                Front::new(form, indices, segment.allocate(entries), &self.spare_updates);
            front.add_arrowheads(node, &self.arrowheads, &places);
            front.add_contributions(children, &places, &self.spare_updates);
            let outcome = if form.is_symmetric() {
                symmetric::factor(&mut front, self.threshold)
            } else {
                unsymmetric::factor(&mut front, self.threshold)
            };
            if node.parent == NONE && outcome.eliminated < front.summed() {
                return Err(Error::Overflow);
            }
            let (indices, contribution) = front.finish(outcome.eliminated);
            segment.push(form, &indices, outcome);
            *lock(&self.contributions[at]) = contribution.map(Box::new);
        }
        lock(&self.spare_maps).push(places);
        Ok(segment)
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
