//! Tentative interpolation from aggregates.

use rayon::prelude::*;
use sparsum_backend::{DEPENDENT_CANDIDATE, NO_LABEL};
use sparsum_matrix::memory::cut;
use sparsum_matrix::{Csr, Scalar};

use super::labels::Labels;
use crate::parallel::{PIECE, duplicate, tabulate, zeros};
use crate::rows::builder::build;
use crate::spgemm::transpose::transpose;

pub fn piecewise_constant<T: Scalar>(labels: &Labels, block: usize) -> Csr<T> {
    let shape = (labels.of_row.len() * block, labels.count * block);
    if block == 1 && !labels.of_row.par_chunks(PIECE).any(|labels| labels.contains(&NO_LABEL)) {
        let (offsets, ones) =
            (tabulate(shape.0 + 1, PIECE, |row| row), tabulate(shape.0, PIECE, |_| T::ONE));
        // SAFETY: each row has one entry, and a label is below the count.
        return unsafe { Csr::new_unchecked(shape.1, offsets, duplicate(&labels.of_row), ones) };
    }
    build(
        shape,
        PIECE * block,
        || (),
        |(), rows, out| {
            for &label in &labels.of_row[rows.start / block..rows.end / block] {
                for unknown in 0..block as u32 {
                    if label != NO_LABEL {
                        out.push(label * block as u32 + unknown, T::ONE);
                    }
                    out.end_row();
                }
            }
        },
    )
}

pub fn fit<T: Scalar>(
    labels: &Labels,
    block: usize,
    candidates: &[T],
    width: usize,
) -> (Csr<T>, Vec<T>) {
    let members = transpose(&piecewise_constant::<f32>(labels, 1), false);
    let per_node = block * width;
    // The rows of the candidates, gathered aggregate by aggregate, become those of Q.
    let mut gathered = zeros(members.entries() * per_node);
    let mut coarse = zeros(labels.count * width * width);
    let parts =
        cut(&mut gathered, (0..labels.count).map(|label| members.span(label).len() * per_node));
    let aggregates = parts.into_par_iter().zip(coarse.par_chunks_mut(width * width)).enumerate();
    aggregates.with_min_len(16).for_each(|(label, (q, r))| {
        for (to, (node, _)) in q.chunks_mut(per_node).zip(members.row(label)) {
            to.copy_from_slice(&candidates[node * per_node..][..per_node]);
        }
        orthonormalize(q, r, width);
    });
    let shape = (labels.of_row.len() * block, labels.count * width);
    let tentative = build(
        shape,
        PIECE / width,
        || (),
        |(), rows, out| {
            for row in rows {
                let (node, label) = (row / block, labels.of_row[row / block]);
                if label != NO_LABEL {
                    let span = members.span(label as usize);
                    let place = span.start
                        + members.columns()[span].partition_point(|&j| (j as usize) < node);
                    let values = &gathered[place * per_node + row % block * width..][..width];
                    (label * width as u32..)
                        .zip(values)
                        .for_each(|(column, &value)| out.push(column, value));
                }
                out.end_row();
            }
        },
    );
    (tentative, coarse)
}

/// Modified Gram-Schmidt on the columns of `q`. A dependent column becomes zero.
fn orthonormalize<T: Scalar>(q: &mut [T], r: &mut [T], width: usize) {
    let dot = |q: &[T], i: usize, j: usize| {
        q.chunks(width).fold(T::ZERO, |sum, row| sum + row[i].conj() * row[j])
    };
    for j in 0..width {
        let before = dot(q, j, j).re().sqrt();
        for i in 0..j {
            let along = dot(q, i, j);
            r[i * width + j] = along;
            q.chunks_mut(width).for_each(|row| row[j] -= along * row[i]);
        }
        let after = dot(q, j, j).re().sqrt();
        let norm = if after > DEPENDENT_CANDIDATE * before { after } else { 0.0 };
        r[j * width + j] = T::from_real(norm);
        q.chunks_mut(width).for_each(|row| row[j] = row[j].scaled(norm.inverse_or_zero()));
    }
}
