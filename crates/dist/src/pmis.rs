//! The PMIS splitting across the ranks, with the coarse points that one process picks.

use sparsum_backend::{DEPENDS, Shape, priority};
use sparsum_matrix::{Scalar, memory};

use crate::Matrix;
use crate::labels::Listed;

/// The weights of the points that are decided. Those of the open ones lie between.
const FINE: u64 = 0;
const COARSE: u64 = u64::MAX;
const MOST_DEPENDANTS: u64 = (1 << 23) - 1;

pub fn split<T: Scalar>(a: &Matrix<T>, flags: &[u8]) -> Listed {
    let (csr, frame, halo) = (&*a.csr(), &a.frame, a.frame.halo());
    let sources = |row: usize| {
        let links = csr.columns()[csr.span(row)].iter().zip(&flags[csr.span(row)]);
        links.filter(|(_, flags)| *flags & DEPENDS != 0).map(|(&j, _)| j as usize)
    };
    let mut weights = memory::zeroed::<u64>(frame.columns.len());
    (0..a.rows()).flat_map(sources).for_each(|source| weights[source] += 1);
    halo.push(&mut weights, |own, other| own + other);
    for ((row, id), weight) in frame.rows.own().enumerate().zip(&mut weights) {
        // The last bits tell apart the rows beyond 2³¹ that share a priority.
        let luck = u64::from(priority(id as u32)) << 8 | (id >> 31) & 0xff;
        let is_open = *weight > 0 && sources(row).next().is_some();
        *weight = if is_open { MOST_DEPENDANTS.min(*weight) << 40 | luck } else { FINE };
    }
    let mut open: Vec<usize> = (0..a.rows()).filter(|&row| weights[row] != FINE).collect();
    let mut beaten = vec![0u8; weights.len()];
    while frame.has_work(!open.is_empty()) {
        halo.pull(&mut weights);
        beaten.fill(0);
        for &row in &open {
            sources(row).for_each(|j| beaten[if weights[j] > weights[row] { row } else { j }] = 1);
        }
        halo.push(&mut beaten, u8::max);
        open.extract_if(.., |row| beaten[*row] == 0).for_each(|row| weights[row] = COARSE);
        halo.pull(&mut weights);
        let fine = open.extract_if(.., |row| sources(*row).any(|j| weights[j] == COARSE));
        fine.collect::<Vec<_>>().into_iter().for_each(|row| weights[row] = FINE);
    }
    Listed::number(&frame.world, &frame.rows, |row| weights[row] == COARSE)
}
