//! Cuts the assembly tree into tasks: whole subtrees near the leaves, single fronts or chains above.
//! The cut depends on the tree alone, not on the number of threads.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use sparsum_graph::NONE;
use sparsum_matrix::memory::{self, Collect};

use super::Node;
use super::assembly_tree::subtree_work;

/// A subtree with less than this share of the work is one task.
const SHARE: f64 = 1.0 / 128.0;
/// Less work than this does not repay waking a thread.
const LEAST_WORK: f64 = 1e6;

/// Consecutive fronts whose updates go to each other or to one front of the parent task.
pub struct Task {
    pub nodes: Range<usize>,
    pub parent: u32,
    pub children: Vec<usize>,
}

pub fn split_into_tasks(nodes: &[Node]) -> Vec<Task> {
    let work = subtree_work(nodes);
    let grain = (SHARE * nodes.iter().map(Node::work).sum::<f64>()).max(LEAST_WORK);
    let is_heavy = |node: u32| node == NONE || work[node as usize] > grain;
    let mut tasks: Vec<Task> = Vec::new();
    let mut feeders = memory::zeroed::<u32>(nodes.len());
    // The work of the light subtrees that the last task took in since its last heavy front.
    let mut gathered = 0.0;
    for (at, node) in nodes.iter().enumerate().filter(|(_, node)| is_heavy(node.parent)) {
        let start = tasks.last().map_or(0, |task| task.nodes.end);
        let last_target = start.checked_sub(1).map(|last| nodes[last].parent);
        let (joins, light_work) = if is_heavy(at as u32) {
            (last_target == Some(at as u32) && feeders[at] == 1, 0.0)
        } else {
            let is_slight = work[at] < grain / 8.0 && gathered < grain;
            (last_target == Some(node.parent) && is_slight, work[at])
        };
        if let Some(count) = feeders.get_mut(node.parent as usize) {
            *count += u32::from(!joins || is_heavy(at as u32));
        }
        gathered = if joins && light_work > 0.0 { gathered + light_work } else { light_work };
        match tasks.last_mut() {
            Some(task) if joins => task.nodes.end = at + 1,
            _ => tasks.push(Task { nodes: start..at + 1, parent: NONE, children: Vec::new() }),
        }
    }
    for at in 0..tasks.len() {
        let target = nodes[tasks[at].nodes.end - 1].parent;
        if target != NONE {
            let parent = tasks.partition_point(|task| task.nodes.end <= target as usize);
            tasks[at].parent = parent as u32;
            tasks[parent].children.push(at);
        }
    }
    tasks
}

/// Runs every task after its children, in parallel. Nothing above a failed task runs.
pub fn bottom_up<E: Send>(
    tasks: &[Task],
    run: impl Fn(usize) -> Result<(), E> + Sync,
) -> Result<(), E> {
    if tasks.len() == 1 {
        return run(0);
    }
    let waiting: Vec<_> = tasks.iter().map(|task| AtomicUsize::new(task.children.len())).into_vec();
    let leaves = (0..tasks.len()).into_par_iter().filter(|&at| tasks[at].children.is_empty());
    leaves.try_for_each(|mut at| {
        // The last child to finish goes on with the parent.
        loop {
            run(at)?;
            at = tasks[at].parent as usize;
            if waiting.get(at).is_none_or(|count| count.fetch_sub(1, Ordering::AcqRel) > 1) {
                return Ok(());
            }
        }
    })
}

/// Runs every task after its parent, in parallel.
pub fn top_down(tasks: &[Task], run: impl Fn(usize) + Sync) {
    type Run<'a> = &'a (dyn Fn(usize) + Sync);
    fn spawn<'a>(scope: &rayon::Scope<'a>, tasks: &'a [Task], at: usize, run: Run<'a>) {
        scope.spawn(move |scope| {
            run(at);
            tasks[at].children.iter().for_each(|&child| spawn(scope, tasks, child, run));
        });
    }
    if tasks.len() == 1 {
        return run(0);
    }
    let roots = (0..tasks.len()).filter(|&at| tasks[at].parent == NONE);
    rayon::scope(|scope| roots.for_each(|root| spawn(scope, tasks, root, &run)));
}
