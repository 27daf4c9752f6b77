//! The traces of a solid's blocks, on the host's threads.

use sparsum_matrix::memory::{self, Collect, cut};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

const NODES_PER_TASK: usize = 1 << 10;

pub fn block_traces<T: Scalar>(
    a: &Csr<T>,
    [alpha, beta]: [f64; 2],
    signs: Option<&[f64]>,
) -> [Csr<T>; 2] {
    let nodes = a.rows() / 3;
    let tasks =
        || (0..nodes).step_by(NODES_PER_TASK).map(|first| first..nodes.min(first + NODES_PER_TASK));
    let counts = parallel::map(tasks(), Grain::Small, |own| {
        let mut near = Vec::new();
        own.map(|node| neighbours(a, node, &mut near).len()).into_vec()
    });
    let ends = counts.into_iter().flatten().scan(0, |end, count| {
        *end += count;
        Some(*end)
    });
    let offsets: Vec<usize> = [0].into_iter().chain(ends).into_vec();
    let offsets_of_blocks = (0..=a.rows()).map(|row| {
        let (node, i) = (row / 3, row % 3);
        9 * offsets[node] + 3 * i * (offsets[node + usize::from(i > 0)] - offsets[node])
    });
    let [(mut columns, mut traces), (mut block_columns, mut blocks)] = [1, 9].map(|area| {
        (memory::zeroed::<u32>(area * offsets[nodes]), memory::zeroed::<T>(area * offsets[nodes]))
    });
    let offsets_of = &offsets;
    let sizes =
        |area: usize| tasks().map(move |own| area * (offsets_of[own.end] - offsets_of[own.start]));
    let scalar = cut(&mut columns, sizes(1)).into_iter().zip(cut(&mut traces, sizes(1)));
    let blocked = cut(&mut block_columns, sizes(9)).into_iter().zip(cut(&mut blocks, sizes(9)));
    parallel::for_each(
        tasks().zip(scalar.zip(blocked)),
        Grain::Small,
        |(own, (scalar, blocked))| {
            let (base, mut near, mut found) = (offsets[own.start], Vec::new(), Vec::new());
            for node in own {
                let (near, first) = (neighbours(a, node, &mut near), offsets[node] - base);
                load(a, node, near, signs, &mut found);
                for (k, (&column, r)) in near.iter().zip(&found).enumerate() {
                    let trace = r[0][0] + r[1][1] + r[2][2];
                    (scalar.0[first + k], scalar.1[first + k]) = (column, trace);
                    for (i, own) in r.iter().enumerate() {
                        let place = 9 * first + 3 * (i * near.len() + k);
                        blocked.0[place..][..3].copy_from_slice(&[0, 1, 2].map(|j| 3 * column + j));
                        blocked.1[place..][..3].copy_from_slice(&[0, 1, 2].map(|j| {
                            (if i == j { trace } else { T::ZERO })
                                - r[j][i].scaled(alpha)
                                - own[j].scaled(beta)
                        }));
                    }
                }
            }
        },
    );
    let blocks = Csr::new(a.rows(), offsets_of_blocks.into_vec(), block_columns, blocks);
    [Csr::new(nodes, offsets, columns, traces), blocks]
        .map(|matrix| matrix.expect("the blocks are the matrix's"))
}

/// The nodes that a node's rows have entries for, in order.
fn neighbours<'n, T: Scalar>(a: &Csr<T>, node: usize, near: &'n mut Vec<u32>) -> &'n [u32] {
    let rows = [0, 1, 2].map(|i| &a.columns()[a.span(3 * node + i)]);
    near.clear();
    near.extend(rows[0].iter().map(|j| j / 3));
    if rows[1] != rows[0] || rows[2] != rows[0] {
        near.extend(rows[1].iter().chain(rows[2]).map(|j| j / 3));
        near.sort_unstable();
    }
    near.dedup();
    near
}

/// Their blocks, with minus the sum of the others on the diagonal.
fn load<T: Scalar>(
    a: &Csr<T>,
    node: usize,
    near: &[u32],
    cut: Option<&[f64]>,
    blocks: &mut Vec<[[T; 3]; 3]>,
) {
    blocks.clear();
    blocks.resize(near.len(), [[T::ZERO; 3]; 3]);
    for i in 0..3 {
        let values = &a.values()[a.span(3 * node + i)];
        if values.len() == 3 * near.len() {
            blocks.iter_mut().zip(values.as_chunks().0).for_each(|(block, row)| block[i] = *row);
        } else {
            let mut place = 0;
            for (j, value) in a.row(3 * node + i) {
                place +=
                    near[place..].iter().take_while(|&&other| (other as usize) < j / 3).count();
                blocks[place][i][j % 3] = value;
            }
        }
    }
    if let Some(signs) = cut.filter(|signs| signs[node] != 0.0) {
        for (r, _) in blocks.iter_mut().zip(near).filter(|block| signs[*block.1 as usize] != 0.0) {
            if signs[node] * (r[0][0] + r[1][1] + r[2][2]).re() > 0.0 {
                *r = [[T::ZERO; 3]; 3];
            }
        }
    }
    if let Ok(diagonal) = near.binary_search(&(node as u32)) {
        let less = |sum: [[T; 3]; 3], r: &[[T; 3]; 3]| {
            [0, 1, 2].map(|i| [0, 1, 2].map(|j| sum[i][j] - r[i][j]))
        };
        blocks[diagonal] = [[T::ZERO; 3]; 3];
        blocks[diagonal] = blocks.iter().fold([[T::ZERO; 3]; 3], less);
    }
}
