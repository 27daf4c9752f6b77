//! Which rank each row should go to, and in what order.

use sparsum_backend::{Grouping, Shape};
use sparsum_graph::partition::{Link, Parts, Peers, border, commonest, partition, summed};
use sparsum_graph::{NONE, Pattern};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::Matrix;
use crate::matrix::Frame;
use crate::migration::{Address, Move};

/// With fewer rows on a rank, every partition is all border.
const FEWEST_ROWS: usize = 500;
/// The share of a cube of n rows that lies on its border is 6 / ∛n. Meshes of higher order have twice that.
const USUAL_BORDER: f64 = 14.0;
/// Below the first share, moving the rows costs more than their messages do. Above the second it always repays a look.
const SCATTERED: [f64; 2] = [0.4, 0.9];
/// A new partition must leave no more than this share of the border.
const WORTH_MOVING: f64 = 0.6;
/// The most entries of a rank over their mean, where the constraints have drawn the parts, and where cells have. Cells that
/// grow around hubs can take in most of the matrix.
const IMBALANCE: [f64; 2] = [1.1, 1.5];

impl Peers for Frame {
    fn unify(&self, labels: &mut [u32]) {
        self.halo().unify(labels, u32::min);
    }

    fn pull(&self, labels: &mut [u32]) {
        self.halo().pull(labels);
    }

    fn count(&self, own: usize) -> [usize; 2] {
        let all = self.world.each(own);
        [all[..self.world.rank()].iter().sum(), all.iter().sum()]
    }

    fn all_links(&self, own: Vec<Link>) -> Vec<Link> {
        // Every rank may have seen every link, so each is summed in one place first.
        let mut outgoing = vec![Vec::new(); self.world.ranks()];
        own.into_iter()
            .for_each(|link| outgoing[(link[0] >> 32) as usize % self.world.ranks()].push(link));
        let sums = summed(self.world.exchange(outgoing).concat());
        <dyn sparsum_backend::Communicator>::concatenate(&self.world, &sums)
    }
}

/// The rows on borders that are no reason to move any.
fn tolerated(frame: &Frame) -> f64 {
    let rows = frame.rows.total() as f64;
    rows * (USUAL_BORDER / (rows / frame.world.ranks() as f64).cbrt())
        .clamp(SCATTERED[0], SCATTERED[1])
}

pub fn is_scattered(frame: &Frame) -> bool {
    frame.rows.total() as usize >= FEWEST_ROWS * frame.world.ranks()
        && frame.all_border as f64 > tolerated(frame)
}

pub fn repartition<T: Scalar>(a: &Matrix<T>, grouping: Grouping<'_>) -> Option<(Matrix<T>, Move)> {
    let (csr, frame, block) = (a.csr(), &*a.frame, grouping.block);
    let mesh = grouping.hubs.map(|hubs| without(hubs, frame, &csr, a.rows()));
    let own = match &mesh {
        Some((offsets, columns)) => Pattern { offsets, columns },
        None => Pattern { offsets: &csr.offsets()[..=a.rows()], columns: csr.columns() },
    };
    let cut = |parts: &[u32]| frame.world.count(border(own, parts).len()) as f64;
    let old_cut = mesh.as_ref().map_or(frame.all_border as f64, |_| {
        cut(&(0..frame.columns.len()).map(|j| (j < a.rows()).into()).into_vec())
    });
    if old_cut <= tolerated(frame) {
        return None;
    }
    // Where the constraints are in a good order, so are the other fields, and that is worth keeping.
    let led = grouping.constraints.map(|constraints| by_constraints(frame, own, constraints));
    let led = led.filter(|parts| {
        imbalance(frame, own, parts) <= IMBALANCE[0] && cut(parts) < WORTH_MOVING * tolerated(frame)
    });
    let (parts, cells) = match led {
        Some(parts) => (parts, None),
        None => {
            let Parts { parts, cells } =
                partition(own, frame.columns.len(), frame.world.ranks(), frame);
            if cut(&parts) > WORTH_MOVING * old_cut || imbalance(frame, own, &parts) > IMBALANCE[1]
            {
                return None;
            }
            (parts, (!grouping.keeps_order).then_some(cells))
        }
    };
    let address = |row: usize| {
        let row = row - row % block;
        let Some(cells) = &cells else { return Address { rank: parts[row], cell: 0 } };
        // Rows that store the same columns agree on the least of them, on whichever ranks they are.
        let columns = own.row(row).iter().map(|&j| j as usize);
        let firsts = [0, own.row(row).partition_point(|&j| (j as usize) < a.rows())];
        let least = firsts
            .into_iter()
            .filter_map(|at| columns.clone().nth(at))
            .min_by_key(|&j| frame.columns.global(j));
        Address { rank: parts[row], cell: cells[least.unwrap_or(row)] }
    };
    Some(Move::new(a, &(0..a.rows()).map(address).into_vec()))
}

/// The offsets and columns of so many rows, less the entries in the rows and columns of all ranks' hubs.
fn without<T: Scalar>(
    hubs: &[u32],
    frame: &Frame,
    a: &Csr<T>,
    rows: usize,
) -> (Vec<usize>, Vec<u32>) {
    let mut marks = memory::zeroed::<u32>(frame.columns.len());
    hubs.iter().for_each(|&hub| marks[hub as usize] = 1);
    frame.pull(&mut marks);
    let (mut offsets, mut columns) = (memory::zeroed(rows + 1), memory::with_capacity(a.entries()));
    for row in 0..rows {
        let own = a.columns()[a.span(row)].iter();
        columns.extend(own.filter(|&&j| marks[row] == 0 && marks[j as usize] == 0));
        offsets[row + 1] = columns.len();
    }
    (offsets, columns)
}

/// Deals the constraints out in their order. Every other row follows those that it has, or else its neighbours.
fn by_constraints(frame: &Frame, a: Pattern, constraints: &[bool]) -> Vec<u32> {
    let leaders = (0..a.rows()).filter(|&row| constraints[row]).into_vec();
    let ([before, count], mut parts) =
        (frame.count(leaders.len()), memory::filled(NONE, frame.columns.len()));
    for (row, place) in leaders.into_iter().zip(before..) {
        parts[row] = (place * frame.world.ranks() / count) as u32;
    }
    let mut counts = Vec::new();
    for fallback in [NONE, frame.world.rank() as u32] {
        frame.pull(&mut parts);
        let open = (0..a.rows()).filter(|&row| parts[row] == NONE);
        let votes = open.map(|row| (row, commonest(a.row(row), &parts, &mut counts))).into_vec();
        votes.into_iter().for_each(|(row, part)| parts[row] = part.unwrap_or(fallback));
    }
    frame.pull(&mut parts);
    parts
}

/// The most entries of a part over their mean.
fn imbalance(frame: &Frame, a: Pattern, parts: &[u32]) -> f64 {
    let mut loads = vec![0.0; frame.world.ranks()];
    (0..a.rows()).for_each(|row| loads[parts[row] as usize] += a.row(row).len() as f64);
    let loads = frame.world.sums(&loads);
    let mean = loads.iter().sum::<f64>() / loads.len() as f64;
    loads.into_iter().fold(0.0, f64::max) / mean
}
