//! Orders the pivots of each large front so that runs of them lie close together in the graph, which
//! is what gives the blocks between runs a low rank. No geometry is needed: the dissection of the
//! domain beside a separator also cuts the separator into patches, and those into smaller ones.

use std::ops::Range;

use sparsum_graph::{Supervariables, of_rows};
use sparsum_matrix::memory::{self, Collect};

use super::AssemblyTree;

/// The pivots of a front with fewer than this keep their order.
const FEWEST_PIVOTS: u32 = 48;

/// For each pivot, how good a place for a cut lies just before it.
pub struct Clusters(Vec<u32>);

impl Clusters {
    /// Reorders the vertices within the fronts of `tree`, which changes no fill.
    pub fn new(tree: &mut AssemblyTree, groups: &Supervariables) -> Self {
        let (AssemblyTree { members, nodes, .. }, graph) = (tree, &groups.graph);
        let mut owner = memory::zeroed::<u32>(graph.vertices());
        (0..nodes.len())
            .for_each(|at| members.get(at).iter().for_each(|&v| owner[v as usize] = at as u32));
        let earliest = of_rows(graph.pattern(), |vertex| {
            let around = graph.neighbors(vertex as u32).iter().map(|&other| owner[other as usize]);
            around.fold(owner[vertex], u32::min)
        });
        let is_reordered = |at: usize| nodes[at].pivots >= FEWEST_PIVOTS;
        // Two steps, since the first may end on another separator.
        let anchors = of_rows(graph.pattern(), |vertex| {
            let around = if is_reordered(owner[vertex] as usize) {
                graph.neighbors(vertex as u32)
            } else {
                return 0;
            };
            let inside = around.iter().filter(|&&v| owner[v as usize] <= owner[vertex]);
            inside.map(|&v| earliest[v as usize]).fold(earliest[vertex], u32::min)
        });
        members.fill(|at, own| {
            if is_reordered(at) {
                memory::sort_by_key(own, |&v| anchors[v as usize]);
            }
        });
        let mut seams = memory::zeroed(groups.group_of.len());
        for (at, node) in nodes.iter().enumerate() {
            let mut pivot = node.first_pivot as usize;
            seams[pivot] = u32::MAX;
            for pair in members.get(at).windows(2) {
                let [before, after] = [0, 1].map(|k| anchors[pair[k] as usize]);
                pivot += groups.weights[pair[0] as usize] as usize;
                // The later the first common ancestor, the larger the patches that meet here.
                let mut seam = before;
                while seam < after {
                    seam = nodes[seam as usize].parent;
                }
                seams[pivot] = seam * u32::from(before != after);
            }
        }
        Self(seams)
    }

    /// Cuts an increasing list of pivots into runs of at most `longest`, and returns their lengths.
    pub fn split(&self, pivots: &[u32], longest: usize) -> Vec<usize> {
        let between = |pair: &[u32]| {
            let mut passed = self.0[pair[0] as usize + 1..=pair[1] as usize].iter();
            let best = passed.try_fold(0, |best, &seam| (seam < u32::MAX).then(|| seam.max(best)));
            best.unwrap_or(u32::MAX)
        };
        let seams: Vec<u32> = [0].into_iter().chain(pivots.windows(2).map(between)).into_vec();
        let (mut lengths, mut open) = (Vec::new(), Vec::from_iter(Some(0..pivots.len())));
        while let Some(Range { start, end }) = open.pop() {
            if end - start <= longest {
                lengths.extend((end > start).then_some(end - start));
                continue;
            }
            let merit = |&at: &usize| (seams[at], (at - start).min(end - at));
            let cut = (start + longest / 4..end - longest / 4).max_by_key(merit);
            let cut = cut.expect("the run is longer than its margins");
            open.extend([cut..end, start..cut]);
        }
        lengths
    }
}
