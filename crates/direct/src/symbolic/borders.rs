//! The later rows that each front updates: those of its children and of its own entries.

use std::convert::Infallible;
use std::sync::{Mutex, OnceLock};

use sparsum_graph::{Buckets, Supervariables, inverse};
use sparsum_matrix::memory::{self, Collect, Grow};

use super::{AssemblyTree, Task, bottom_up};
use crate::frontal::spares::lock;

/// For each front, the pivots that make its border, in their order.
pub fn borders(tree: &AssemblyTree, tasks: &[Task], groups: &Supervariables) -> Buckets<u32> {
    let (order, graph) = (tree.members.items(), &groups.graph);
    let (position, idle_marks) = (inverse(order), Mutex::new(Vec::new()));
    let lists: Vec<OnceLock<Vec<u32>>> = tree.nodes.iter().map(|_| OnceLock::new()).into_vec();
    let Ok(()) = bottom_up::<Infallible>(tasks, |task| {
        let idle = lock(&idle_marks).pop();
        let (mut seen_by, mut list) =
            (idle.unwrap_or_else(|| memory::zeroed::<u32>(order.len())), Vec::new());
        for at in tasks[task].nodes.clone() {
            let (own, mark, mut count) = (tree.members.get(at), at as u32 + 1, 0);
            let last = position[own[own.len() - 1] as usize];
            list.set_length(list.len().max(tree.nodes[at].border as usize + 1), 0);
            let add = |place: u32| {
                list[count] = place;
                let is_new = std::mem::replace(&mut seen_by[place as usize], mark) != mark;
                count += usize::from(is_new & (place > last));
            };
            let inherited =
                tree.children.get(at).iter().flat_map(|&child| lists[child as usize].wait());
            let entries =
                own.iter().flat_map(|&v| graph.neighbors(v)).map(|&v| position[v as usize]);
            inherited.copied().chain(entries).for_each(add);
            list[..count].sort_unstable();
            lists[at].get_or_init(|| memory::copied(&list[..count]));
        }
        lock(&idle_marks).push(seen_by);
        Ok(())
    });
    let mut firsts = memory::zeroed::<u32>(order.len() + 1);
    (0..order.len())
        .for_each(|at| firsts[at + 1] = firsts[at] + groups.weights[order[at] as usize]);
    let mut borders = Buckets::shaped(tree.nodes.iter().map(|node| node.border as usize));
    borders.fill(|at, border| {
        let pivots =
            lists[at].wait().iter().flat_map(|&at| firsts[at as usize]..firsts[at as usize + 1]);
        pivots.enumerate().for_each(|(k, pivot)| border[k] = pivot);
    });
    borders
}
