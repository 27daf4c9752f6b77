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
/// Blocks that are no fuller than this after so many samples are not looked at further.
const HOPELESS: f64 = 0.55;
const FIRST_SAMPLES: usize = 16;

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
        let fill = fill(a, rows, block, block, Order::ByNode);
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
        .find(|&block| fill(a, rows, block, 1, Order::ByNode) >= 0.95)
}

fn sizes(rows: usize) -> impl DoubleEndedIterator<Item = usize> {
    (2..=8).filter(move |&block| rows.is_multiple_of(block) && rows > block)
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
