//! Finds how many unknowns share a node, from a sample of the pattern. Only the first `rows` rows
//! and columns count: the others belong to other ranks.

use sparsum_backend::priority;
use sparsum_matrix::Scalar;

use crate::rows::RowView;

const SAMPLES: usize = 100;
/// The functions of triangles, quadrilaterals, tetrahedra and bricks of higher orders.
const ELEMENT_SIZES: [usize; 6] = [9, 10, 15, 16, 20, 27];
/// A sum below this share of its terms is zero, but for the digits of a file.
const CANCELLED: f64 = 1e-5;
/// The share of a block that is left where entries that cancel are not stored.
const NEARLY_FULL: f64 = 0.72;
const FULL: f64 = 0.98;
const FULL_COLUMN: f64 = 0.95;
/// Blocks that are no fuller than this after so many samples are not looked at further.
const HOPELESS: f64 = 0.55;
const FIRST_SAMPLES: usize = 16;
/// Blocks that begin a row later are 3/5 as full as the true ones of linear bricks, and 5/7 with twice the reach. In a band, or in the stencil
/// of a spline, only the ends of the grid's lines tell the two apart.
const MISALIGNED: f64 = 0.85;

/// The regular ways to number the unknowns of nodes.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// x, y and z of the first node, then those of the next.
    ByNode,
    /// Every x, then every y, then every z.
    ByComponent,
}

/// The block size whose blocks are nearly full, or one.
pub fn block_size<T: Scalar>(a: RowView<'_, T>, rows: usize) -> usize {
    let mut best = (1, 0.0);
    // The elements of discontinuous Galerkin, whose rows hold two blocks or more.
    let length = a.row(priority(0) as usize % rows).len();
    let fits = |&block: &usize| rows.is_multiple_of(block) && length >= 2 * block;
    for block in sizes(rows).chain(ELEMENT_SIZES.into_iter().filter(fits)) {
        let fill = aligned_fill(a, rows, block, block, NEARLY_FULL);
        // A divisor of the true size fills its blocks as well, and a multiple of it does not.
        if fill >= if block < ELEMENT_SIZES[0] { NEARLY_FULL } else { FULL }
            && fill >= 0.95 * best.1
        {
            best = (block, fill);
        }
    }
    best.0
}

/// The largest block size whose blocks all have a full first column. Upwinding leaves the others,
/// those of saturations, half empty. A size that the caller has `given` is the only one tried.
pub fn cell_size<T: Scalar>(a: RowView<'_, T>, rows: usize, given: Option<usize>) -> Option<usize> {
    sizes(rows)
        .rev()
        .filter(|&block| given.is_none_or(|given| block == given))
        .find(|&block| aligned_fill(a, rows, block, 1, FULL_COLUMN) > 0.0)
}

fn sizes(rows: usize) -> impl DoubleEndedIterator<Item = usize> {
    (2..=8).filter(move |&block| rows.is_multiple_of(block) && rows > block)
}

/// The [`fill`] of nodes that stand side by side; zero if it is below `least`, or owes nothing to where they begin.
fn aligned_fill<T: Scalar>(
    a: RowView<'_, T>,
    rows: usize,
    block: usize,
    width: usize,
    least: f64,
) -> f64 {
    let own = fill(a, rows, block, width, Order::ByNode);
    let later = || {
        let row_of = |node: usize, k| (node * block + k + 1) % rows;
        let place = |j: usize| ((j + rows - 1) % rows / block, (j + block - 1) % block);
        fill_by(a, rows, [block, width], row_of, place)
    };
    let is_true = own >= 1.0 || own >= least && later() < MISALIGNED * own;
    if is_true { own } else { 0.0 }
}

/// The share of places that hold an entry, in the first `width` columns of the off-diagonal blocks.
pub fn fill<T: Scalar>(
    a: RowView<'_, T>,
    rows: usize,
    block: usize,
    width: usize,
    order: Order,
) -> f64 {
    let nodes = rows / block;
    let row_of = |node, k| if order == Order::ByNode { node * block + k } else { k * nodes + node };
    let place =
        |j| if order == Order::ByNode { (j / block, j % block) } else { (j % nodes, j / nodes) };
    fill_by(a, rows, [block, width], row_of, place)
}

/// The same for any numbering, given the row of a node's unknown and the reverse.
fn fill_by<T: Scalar>(
    a: RowView<'_, T>,
    rows: usize,
    [block, width]: [usize; 2],
    row_of: impl Fn(usize, usize) -> usize + Copy,
    place: impl Fn(usize) -> (usize, usize) + Copy,
) -> f64 {
    let nodes = rows / block;
    let (mut entries, mut blocks, mut scratch) = (0, 0, Vec::new());
    let first_nodes = (0..FIRST_SAMPLES as u32).map(|sample| priority(sample) as usize % nodes);
    a.prefetch(first_nodes.flat_map(|node| (0..block).map(move |k| row_of(node, k))));
    for sample in 0..SAMPLES.min(nodes) {
        if sample == FIRST_SAMPLES && (entries as f64) < HOPELESS * (blocks * block * width) as f64
        {
            break;
        }
        let node = priority(sample as u32) as usize % nodes;
        let columns = (0..block).flat_map(|k| a.slices(row_of(node, k)).0);
        let places = columns.take(8192).map(|&j| j as usize).filter(|&j| j < rows).map(place);
        let outside = places.filter(|place| place.0 != node);
        entries += outside.clone().filter(|place| place.1 < width).count();
        scratch.clear();
        scratch.extend(outside.map(|place| place.0));
        scratch.sort_unstable();
        scratch.dedup();
        blocks += scratch.len();
    }
    entries as f64 / (blocks * block * width).max(1) as f64
}

/// A node's values in the only vector that the matrix annihilates, if its unknowns are functions of
/// one scalar field, as in discontinuous Galerkin: all ones in a nodal basis, and one in a modal one.
pub fn constant<T: Scalar>(a: RowView<'_, T>, block: usize) -> Option<Vec<f64>> {
    let annihilates = |values: &Vec<f64>| {
        let cancels = |&sample: &u32| {
            let terms = a
                .row(priority(sample) as usize % a.rows())
                .map(|(j, v)| v.scaled(values[j % block]));
            let sum = terms.clone().fold(T::ZERO, |sum, term| sum + term);
            sum.modulus() <= CANCELLED * terms.map(T::modulus).sum::<f64>()
        };
        2 * (0..SAMPLES as u32).filter(cancels).count() > SAMPLES
    };
    let unit = |k: usize| (0..block).map(|i| f64::from(u8::from(i == k))).collect();
    let mut units: Vec<_> = (0..block).map(unit).filter(annihilates).collect();
    match units.len() {
        0 => Some(vec![1.0; block]).filter(annihilates),
        1 => units.pop(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use sparsum_matrix::Csr;

    use super::*;

    /// A square of nodes with `block` unknowns, each coupled to those within `reach`. One entry in `gaps` is missing.
    fn stencil(side: usize, reach: usize, block: usize, gaps: u32) -> Csr<f64> {
        let near = move |at: usize| at.saturating_sub(reach)..side.min(at + reach + 1);
        let row = |i: usize| {
            let (x, y) = (i / block % side, i / block / side);
            let nodes = near(y).flat_map(move |y| near(x).map(move |x| y * side + x));
            let columns = nodes.flat_map(move |node| node * block..(node + 1) * block);
            columns
                .filter(move |&j| !priority((7 * i + j) as u32).is_multiple_of(gaps))
                .map(|j| (j, 1.0))
        };
        let rows = side * side * block;
        Csr::from_rows(rows, (0..rows).map(row)).unwrap()
    }

    #[test]
    fn wide_stencils_have_no_blocks_and_nodes_keep_theirs() {
        for reach in 1..=6 {
            let a = stencil(120, reach, 1, u32::MAX);
            assert_eq!(block_size(RowView::Whole(&a), a.rows()), 1, "{reach}");
        }
        for (reach, block, gaps) in [(1, 2, 5), (1, 3, 5), (2, 3, 10), (1, 6, 10), (4, 2, u32::MAX)]
        {
            let a = stencil(31, reach, block, gaps);
            assert_eq!(block_size(RowView::Whole(&a), a.rows()), block, "{reach} {gaps}");
        }
        let band =
            Csr::from_rows(840, (0..840).map(|i| (i + 800..=i + 880).map(|j| (j % 840, 1.0))));
        let band = RowView::Whole(band.as_ref().unwrap());
        assert_eq!((block_size(band, 840), cell_size(band, 840, None)), (1, None));
    }
}
