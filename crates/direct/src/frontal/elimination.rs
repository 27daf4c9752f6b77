//! The walk up the assembly tree: each front is summed, factorised, and hands the rest to its parent.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use sparsum_graph::NONE;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Csr, Scalar, memory};

use super::arrowheads::{Arrowheads, Source};
use super::assembly::{gather_indices, place_children};
use super::factors::{Factors, PivotSequence};
use super::front::{Front, Indices, Outcome};
use super::low_rank::sizes::{is_compressed, is_packed};
use super::low_rank::strip::Strip;
use super::memory::{SPARE_SHARE, peak_bytes, plain_entries};
use super::segment::Segment;
use super::shared::Elimination;
use super::spares::{Spares, lock};
use super::update::{Contribution, Update};
use crate::analysis::Symbolic;
use crate::element::Element;
use crate::error::Error;
use crate::kernels;
use crate::symbolic::{Node, Task, bottom_up};

/// What an elimination accepts.
#[derive(Clone, Copy)]
pub struct Tests {
    /// No pivot is smaller than this times its column, unless that is harmless.
    pub threshold: f64,
    /// Factors in single precision are compressed if there is one.
    pub tolerance: Option<f64>,
    /// It gives up after so many [tiny](super::front::TINY_PIVOT) pivots.
    pub most_tiny: usize,
}

impl Tests {
    pub fn exact(threshold: f64) -> Self {
        Self { threshold, tolerance: None, most_tiny: usize::MAX }
    }
}

pub fn eliminate<T: Element>(
    a: &Csr<impl Scalar>,
    plan: &Symbolic,
    Tests { threshold, tolerance, most_tiny }: Tests,
    limit: u64,
) -> Result<(Factors<T>, PivotSequence), Error> {
    let (source, plan) = (Source::new(a, plan), &*plan.fronts);
    let tasks = &plan.tasks;
    let planned = peak_bytes::<T>((&plan.nodes, &plan.children), plan.form, a, tolerance.is_some());
    let elimination = Elimination {
        plan,
        threshold,
        tolerance,
        limit,
        needed: AtomicU64::new(0),
        tiny_left: AtomicUsize::new(most_tiny),

        contributions: plan.nodes.iter().map(|_| Mutex::new(None)).into_vec(),
        spare_maps: Mutex::new(Vec::new()),
        spare_updates: Spares::new(planned / SPARE_SHARE),
        spare_accumulators: Mutex::new(Vec::new()),
    };
    elimination.reserve(planned)?;
    let segments: Vec<_> = tasks.iter().map(|_| Mutex::new(None)).into_vec();
    bottom_up(tasks, |at| {
        elimination
            .run(&tasks[at], &source.arrowheads(at))
            .map(|done| *lock(&segments[at]) = Some(done))
    })?;
    let segments = segments.iter().filter_map(|segment| lock(segment).take());
    Ok(Factors::new(plan.form, tasks.clone(), segments.into_vec()))
}

impl<T: Element> Elimination<'_, T> {
    fn run(&self, task: &Task, arrowheads: &Arrowheads<T>) -> Result<Segment<T>, Error> {
        let (form, tree) = (self.plan.form, self.plan);
        let spare = lock(&self.spare_maps).pop();
        let mut places = spare.unwrap_or_else(|| memory::zeroed(tree.row_order.len()));
        let (nodes, packs) = (tree.nodes[task.nodes.clone()].iter(), self.tolerance.is_some());
        let planned: usize = nodes.clone().map(|node| form.planned_entries(node)).sum();
        let plain = nodes.map(|node| plain_entries(form, node, packs)).sum();
        let mut segment = Segment::with_capacity(form, plain, planned - plain);
        for at in task.nodes.clone() {
            let node = &tree.nodes[at];
            let children: Vec<_> = (tree.children.get(at).iter())
                .filter_map(|&child| {
                    lock(&self.contributions[child as usize]).take().map(|boxed| *boxed)
                })
                .into_vec();
            let indices = gather_indices(node, tree.borders.get(at), &children, &mut places);
            let entries = form.panel_entries(indices.rows.len(), indices.border.len());
            // Delayed columns are held by the child, by its contribution and by this front.
            let unplanned = entries.saturating_sub(form.planned_entries(node));
            self.reserve((2 * unplanned * size_of::<T>()) as u64)?;

            let compression = self.plan.clusters.as_ref().zip(self.tolerance);
            let contribution = if const { kernels::is_single::<T>() }
                && let Some(compression) = compression.filter(|_| is_compressed(node))
            {
                self.sweep(
                    (node, &indices, &places, arrowheads),
                    children,
                    compression,
                    &mut segment,
                )?
            } else {
                self.eliminate_whole((node, indices, &places, arrowheads), children, &mut segment)?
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
        (node, indices, places, arrowheads): (&Node, Indices, &[u32], &Arrowheads<T>),
        children: Vec<Contribution<T>>,
        segment: &mut Segment<T>,
    ) -> Result<Option<Contribution<T>>, Error> {
        let (form, spares) = (self.plan.form, &self.spare_updates);
        let entries = form.panel_entries(indices.rows.len(), indices.border.len());
        let factor = |front: &mut Front<T>| {
            front.add_arrowheads(node, arrowheads, places);
            let children = place_children(children, places);
            front.add_children(&children);
            children.into_iter().for_each(|child| child.recycle(spares));
            front.factor(self.threshold)
        };
        let update = Update::zeroed(form, indices.border.len(), spares);
        if self.tolerance.is_none() || !is_packed(node) {
            let mut front = Front::new(form, indices, segment.allocate(entries), update);
            let outcome = factor(&mut front);
            let (indices, contribution) = front.finish(outcome.eliminated);
            self.count_tiny(outcome.tiny)?;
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
}
