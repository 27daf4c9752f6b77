//! Parts of equal weight with short borders, of a graph whose rows may be spread over ranks.
//!
//! Cells grow from random seeds, all at once, which takes one pass over the entries and few rounds of messages. The graph
//! of the cells is small, and every rank bisects it alike. Then the rows along the borders follow their neighbours.

mod bisection;

use sparsum_matrix::memory::{self, Collect, Grow};

use crate::{NONE, Pattern, mix};
use bisection::Weighted;

/// A cell of so many rows fits a core's cache.
const CELL_ROWS: usize = 1500;
/// So many cells in a part let it be balanced to a percent.
const CELLS_PER_PART: usize = 64;
/// Every rank bisects them all.
const MOST_CELLS: usize = 1 << 16;
/// The rows of a cell whose links are counted.
const SAMPLED_ROWS: u64 = 300;
/// Further rounds shorten a border by under a percent.
const SMOOTHING_ROUNDS: usize = 3;

/// Two cells in one word, and the weight of their link. That of a cell with itself is its own weight.
pub type Link = [u64; 2];

/// What the ranks do for each other. A rank's labels are those of its own rows, and then those of the other
/// columns that they have. The defaults are for a single process.
pub trait Peers {
    /// Gives every copy of a label the least of them.
    fn unify(&self, _labels: &mut [u32]) {}
    /// Gives every copy the owner's.
    fn pull(&self, _labels: &mut [u32]) {}
    /// The sums of a count over the earlier ranks, and over all.
    fn count(&self, own: usize) -> [usize; 2] {
        [0, own]
    }
    /// The [sums](summed) of the links of all ranks.
    fn all_links(&self, own: Vec<Link>) -> Vec<Link> {
        own
    }
}

/// A single process.
pub struct Alone;

impl Peers for Alone {}

/// For each column.
pub struct Parts {
    /// Its part.
    pub parts: Vec<u32>,
    /// Its cell. Those with near numbers lie near each other.
    pub cells: Vec<u32>,
}

/// Divides the rows of a square matrix, of which `a` has this rank's, with `cols` columns. Rows that store the same
/// columns get the same part.
pub fn partition(a: Pattern, cols: usize, parts: usize, peers: &dyn Peers) -> Parts {
    let [first, all_rows] = peers.count(a.rows());
    let wanted = (all_rows / CELL_ROWS).max(CELLS_PER_PART * parts).min(MOST_CELLS.max(8 * parts));
    let (spacing, luck) =
        ((all_rows / wanted).max(1) as u64, |row: usize| mix((first + row) as u64));
    let seeds = (0..a.rows()).filter(|&row| luck(row).is_multiple_of(spacing)).into_vec();
    let ([before, count], mut cells) = (peers.count(seeds.len()), memory::filled(NONE, cols));
    seeds.iter().zip(before as u32..).for_each(|(&row, cell)| cells[row] = cell);
    grow(a, &mut cells, peers);
    let count = count.max(1);
    // No seed reaches a small component, nor what lies downstream of them all.
    for row in 0..a.rows() {
        if cells[row] == NONE {
            let beside =
                a.row(row).iter().map(|&j| cells[j as usize]).min().filter(|&cell| cell != NONE);
            cells[row] =
                beside.unwrap_or(((first + row) as u128 * count as u128 / all_rows as u128) as u32);
        }
    }
    peers.pull(&mut cells);

    let (mut weights, mut links) = (memory::zeroed::<u64>(count), Vec::new());
    let key = |from: u32, to: u32| u64::from(from.min(to)) << 32 | u64::from(from.max(to));
    for (row, &own) in cells[..a.rows()].iter().enumerate() {
        // A row's vectors cost as much as a few entries.
        weights[own as usize] += a.row(row).len() as u64 + 4;
        if (luck(row) >> 32).is_multiple_of(spacing.div_ceil(SAMPLED_ROWS)) {
            let others = a.row(row).iter().map(|&j| cells[j as usize]).filter(|&cell| cell != own);
            others.for_each(|cell| links.append_one([key(own, cell), 1]));
        }
    }
    let loaded = (0..).zip(weights).filter(|cell| cell.1 > 0);
    loaded.for_each(|(cell, weight)| links.append_one([key(cell, cell), weight]));
    let mut places = memory::zeroed::<[u32; 2]>(count);
    let divided = Weighted::new(count, &peers.all_links(summed(links))).divide(parts);
    divided
        .into_iter()
        .zip(0..)
        .for_each(|([cell, part], place)| places[cell as usize] = [part, place]);
    let [mut parts, cells] =
        [0, 1].map(|k| cells.iter().map(|&cell| places[cell as usize][k]).into_vec());
    smooth(a, &mut parts, peers);
    Parts { parts, cells }
}

/// Spreads the labels breadth first over the rows that have none.
fn grow(a: Pattern, labels: &mut [u32], peers: &dyn Peers) {
    let mut waiting = (0..a.rows() as u32).into_vec();
    loop {
        // In the order of the rows, which streams them.
        let front = waiting.extract_if(.., |row| labels[*row as usize] != NONE).into_vec();
        if peers.count(front.len())[1] == 0 {
            return;
        }
        for (place, &row) in front.iter().enumerate() {
            a.prefetch_rows(&front[place..]);
            let own = labels[row as usize];
            for &j in a.row(row as usize) {
                let label = &mut labels[j as usize];
                *label = std::hint::select_unpredictable(*label == NONE, own, *label);
            }
        }
        peers.unify(labels);
    }
}

/// Sorts links, and adds up those of one pair.
pub fn summed(mut links: Vec<Link>) -> Vec<Link> {
    links.sort_unstable();
    links
        .chunk_by(|a, b| a[0] == b[0])
        .map(|same| [same[0][0], same.iter().map(|link| link[1]).sum()])
        .into_vec()
}

/// The label that most of these columns have, if any has one.
pub fn commonest(columns: &[u32], labels: &[u32], counts: &mut Vec<(u32, u32)>) -> Option<u32> {
    counts.clear();
    for label in columns.iter().map(|&j| labels[j as usize]).filter(|&label| label != NONE) {
        match counts.iter_mut().find(|count| count.0 == label) {
            Some(count) => count.1 += 1,
            None => counts.push((label, 1)),
        }
    }
    counts.iter().max_by_key(|&&(label, count)| (count, label)).map(|count| count.0)
}

/// The rows that have a column of another label than their own.
pub fn border(a: Pattern, labels: &[u32]) -> Vec<u32> {
    let differs = |&row: &u32| {
        let own = labels[row as usize];
        a.row(row as usize).iter().fold(0, |bits, &j| bits | (labels[j as usize] ^ own)) != 0
    };
    (0..a.rows() as u32).filter(differs).into_vec()
}

/// Gives each row along a border the commonest part of its columns.
fn smooth(a: Pattern, parts: &mut [u32], peers: &dyn Peers) {
    let (rows, mut counts) = (border(a, parts), Vec::new());
    for _ in 0..SMOOTHING_ROUNDS {
        let votes =
            rows.iter().map(|&row| commonest(a.row(row as usize), parts, &mut counts)).into_vec();
        for (&row, part) in rows.iter().zip(votes) {
            parts[row as usize] = part.expect("a row on a border has columns");
        }
        peers.pull(parts);
    }
}

#[cfg(test)]
mod tests {
    use sparsum_matrix::Csr;

    use super::*;

    #[test]
    fn a_shuffled_grid_gets_even_parts_with_short_borders_and_whole_nodes() {
        for (side, parts, stride) in [(24usize, 2, 7919), (30, 5, 104_729), (27, 8, 1)] {
            let nodes = side.pow(3);
            let mut rows = vec![Vec::new(); 2 * nodes];
            let number = |node: usize, k: usize| k * nodes + node * stride % nodes;
            for node in 0..nodes {
                let steps = [1, side, side * side].into_iter().flat_map(|step| {
                    let place = node / step % side;
                    [(place > 0).then(|| node - step), (place + 1 < side).then_some(node + step)]
                });
                let near = steps.flatten().chain([node]);
                let columns =
                    Vec::from_iter(near.flat_map(|j| [(number(j, 0), 1.0), (number(j, 1), 1.0)]));
                (0..2).for_each(|k| rows[number(node, k)].clone_from(&columns));
            }
            let a = Csr::from_rows(2 * nodes, rows).unwrap();
            let found = partition(Pattern::of(&a), a.cols(), parts, &Alone).parts;
            assert_eq!(found[..nodes], found[nodes..]);
            for part in 0..parts as u32 {
                let share = found.iter().filter(|&&own| own == part).count() * parts;
                assert!(share.abs_diff(a.rows()) < a.rows() / 10, "{share} of {}", a.rows());
            }
            // Planes that make cubes of it would cut off two layers each.
            let planes = 3.0 * ((parts as f64).cbrt() - 1.0).max(1.0 / 3.0);
            let cut = border(Pattern::of(&a), &found).len() as f64;
            assert!(cut < 1.6 * planes * (4 * side * side) as f64, "{cut} rows for {parts} parts");
        }
    }
}
