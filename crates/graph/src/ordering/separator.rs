//! A small set of vertices that cuts a part of a graph about in half: found on a coarse copy, then
//! improved on each finer one. Hendrickson and Rothberg, "Improving the run time and quality of nested
//! dissection ordering", 1998.
//!
//! The coarse copies are those of the whole graph. A coarse vertex counts for what it holds of the
//! part, and its edges can only be too many, so that a separator of it is one of the part.

use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::parallel::{self, Grain};

use super::coarsening::{COARSEST, Hierarchy, Owned, Weighted, scramble};
use super::refinement::{Cells, Cut, Part, Refiner};

/// The separators grown on the coarsest graph.
const STARTS: u32 = 3;
/// The trials begin at one vertex for so many unknowns, or at the least size.
const TRIAL_SHRINKAGE: usize = 48;
const LEAST_TRIAL_SIZE: usize = 200;

/// The scratch for the separators in one hierarchy. Between searches, no vertex takes part.
pub struct Workspace {
    levels: Vec<Cells>,
    refiner: Refiner,
    places: Vec<u32>,
}

/// How hard a separator is looked for.
#[derive(Clone, Copy)]
pub struct Effort {
    /// The independent searches, each with a coarsening of its own.
    trials: u32,
    /// The share of a separator that a pass moves in vain before it gives up.
    pub patience: f64,
    /// The share of the weight that no side may exceed.
    pub largest_side: f64,
}

impl Effort {
    /// The first separators decide most of the flops, and the many small ones most of the time. On fourteen
    /// meshes, twice the trials or the patience saved 1% of the flops.
    pub fn for_part(vertices: usize, whole: usize) -> Self {
        let share = vertices as f64 / whole as f64;
        let trials = if vertices < 10 * LEAST_TRIAL_SIZE { 1.0 } else { 8.0 * share.powf(0.75) };
        // An uneven first cut looks cheap, and costs some meshes a tenth more flops in the end.
        let largest_side = if share > 0.2 { 0.6 } else { 0.68 };
        Self { trials: trials.round() as u32, patience: 2.0 * share.powf(0.4), largest_side }
    }
}

struct Search<'a> {
    hierarchy: &'a Hierarchy<'a>,
    refiner: &'a mut Refiner,
    places: &'a mut [u32],
    effort: Effort,
    /// The trials begin at so many vertices.
    trial_size: usize,
    seed: u32,
}

impl Workspace {
    pub fn new(hierarchy: &Hierarchy) -> Self {
        let vertices = |level: usize| hierarchy.level(level).weights.len();
        let levels = (0..hierarchy.levels()).map(|level| Cells::new(vertices(level))).collect();
        Self { levels, refiner: Refiner::new(), places: memory::zeroed(vertices(0)) }
    }

    /// The graph of some vertices.
    pub fn restrict(&mut self, whole: Weighted, vertices: &[u32]) -> Owned {
        let weights = vertices.iter().map(|&v| whole.weights[v as usize]).into_vec();
        whole.restricted(vertices, weights, &mut self.places)
    }

    /// The part of each of the vertices, of which no edge joins the left to the right; and how bad that is.
    pub fn separate(
        &mut self,
        hierarchy: &Hierarchy,
        vertices: &[u32],
        effort: Effort,
        seed: u32,
    ) -> (Vec<Part>, u64) {
        let Self { levels, refiner, places } = self;
        let weights = hierarchy.level(0).weights;
        vertices.iter().for_each(|&v| levels[0].add_weight(v, weights[v as usize]));
        let unknowns = || vertices.iter().map(|&v| weights[v as usize] as usize).sum::<usize>();
        let trial_size = if effort.trials > 1 {
            (unknowns() / TRIAL_SHRINKAGE).max(LEAST_TRIAL_SIZE)
        } else {
            0
        };
        let mut search = Search { hierarchy, refiner, places, effort, trial_size, seed };
        let badness = search.cut(0, levels, vertices).badness();
        let parts = vertices.iter().map(|&v| levels[0].part(v)).into_vec();
        levels[0].leave_out(vertices);
        (parts, badness)
    }
}

impl Search<'_> {
    /// The first of `levels` holds the weights of the vertices, and gets their parts.
    fn cut(&mut self, level: usize, levels: &mut [Cells], vertices: &[u32]) -> Cut {
        let (cells, coarser) = levels.split_first_mut().expect("each level has its cells");
        let (graph, n) = (self.hierarchy.level(level).graph, vertices.len());
        if n <= self.trial_size {
            return self.best_trial(level, cells, vertices);
        }
        let Some(group_of) = self.hierarchy.groups(level).filter(|_| n > COARSEST) else {
            return self.best_start(level, cells, vertices);
        };
        let (mut groups, mut count) = (memory::zeroed(n), 0);
        for &vertex in vertices {
            groups[count] = group_of[vertex as usize];
            let is_new = coarser[0].weight(groups[count]) == 0;
            coarser[0].add_weight(groups[count], cells.weight(vertex));
            count += usize::from(is_new);
        }
        self.cut(level + 1, coarser, &groups[..count]);
        let parts = vertices.iter().map(|&v| coarser[0].part(group_of[v as usize]));
        let mut cut = Cut::new(cells, vertices, parts);
        coarser[0].leave_out(&groups[..count]);
        self.refiner.improve(graph, cells, &mut cut, n, self.effort);
        cut
    }

    fn best_trial(&mut self, level: usize, cells: &mut Cells, vertices: &[u32]) -> Cut {
        let weights = vertices.iter().map(|&v| cells.weight(v)).into_vec();
        let own = self.hierarchy.level(level).restricted(vertices, weights, self.places);
        let (all, effort) =
            ((0..vertices.len() as u32).into_vec(), Effort { trials: 1, ..self.effort });
        let trials = parallel::map(1..=self.effort.trials, Grain::One, |trial| {
            let hierarchy = Hierarchy::new(own.view(), trial << 8);
            Workspace::new(&hierarchy).separate(&hierarchy, &all, effort, trial)
        });
        let (parts, _) = trials.into_iter().min_by_key(|trial| trial.1).expect("there is a trial");
        Cut::new(cells, vertices, parts.into_iter())
    }

    fn best_start(&mut self, level: usize, cells: &mut Cells, vertices: &[u32]) -> Cut {
        let (graph, n) = (self.hierarchy.level(level).graph, vertices.len());
        let grow = |start: u32| {
            let root = scramble((self.seed << 8) + start) as usize % n;
            let mut cut = Cut::grown(graph, cells, vertices, root);
            self.refiner.improve(graph, cells, &mut cut, n, self.effort);
            (cut.badness(), vertices.iter().map(|&v| cells.part(v)).into_vec())
        };
        let (_, parts) =
            (0..STARTS).map(grow).min_by_key(|start| start.0).expect("there is a start");
        Cut::new(cells, vertices, parts.into_iter())
    }
}
