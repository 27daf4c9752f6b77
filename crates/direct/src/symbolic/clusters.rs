//! Orders the pivots of each large front so that runs of them lie close together in the graph, which
//! is what gives the blocks between runs a low rank. No geometry is needed: the dissection of the
//! domain beside a separator also cuts the separator into patches, and those into smaller ones.

use std::ops::Range;

use rayon::prelude::*;
use sparsum_graph::{Graph, inverse};
use sparsum_matrix::memory::{self, Collect};

use super::AssemblyTree;

/// The pivots of a front with fewer than this keep their order.
const FEWEST_PIVOTS: u32 = 48;

/// For each pivot, how good a place for a cut lies just before it.
pub struct Clusters(Vec<u32>);

impl Clusters {
    /// Reorders the pivots within the fronts of `tree`, which changes no fill.
    pub fn new(tree: &mut AssemblyTree, graph: &Graph) -> Self {
        let AssemblyTree { order, nodes, .. } = tree;
        let position = inverse(order);
        let earliest = |vertex: u32| {
            let around = graph.neighbors(vertex).iter().map(|&other| position[other as usize]);
            around.fold(position[vertex as usize], u32::min)
        };
        let earliest: Vec<u32> =
            memory::par_collect((0..order.len() as u32).into_par_iter().map(earliest));
        let owner = |pivot: u32| nodes.partition_point(|node| node.first_pivot <= pivot) as u32 - 1;
        let mut seams = memory::zeroed(order.len());
        for node in nodes.iter() {
            let (first, end) = (node.first_pivot as usize, node.pivot_range().end);
            seams[first] = u32::MAX;
            if node.pivots < FEWEST_PIVOTS {
                continue;
            }
            // Two steps, since the first may end on another separator.
            let anchor = |vertex: u32| {
                let inside =
                    graph.neighbors(vertex).iter().filter(|&&v| position[v as usize] < end);
                inside.map(|&v| earliest[v as usize]).fold(earliest[vertex as usize], u32::min)
            };
            let pivots = &mut order[first..end as usize];
            let mut anchored: Vec<_> = pivots.iter().map(|&v| (owner(anchor(v)), v)).into_vec();
            anchored.sort_by_key(|&(anchor, _)| anchor);
            pivots.iter_mut().zip(&anchored).for_each(|(pivot, &(_, vertex))| *pivot = vertex);
            for (seam, pair) in seams[first + 1..].iter_mut().zip(anchored.windows(2)) {
                // The later the first common ancestor, the larger the patches that meet here.
                *seam = pair[0].0;
                while *seam < pair[1].0 {
                    *seam = nodes[*seam as usize].parent;
                }
                *seam *= u32::from(pair[0].0 != pair[1].0);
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
