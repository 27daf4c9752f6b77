//! Masks, singular components and means.

use std::collections::BTreeMap;

use sparsum_matrix::SystemScalar;

use super::reference::{Rows, assert_close, fetch, sum, to_csr, to_rows};
use super::samples::{LARGE, SIZES, values};
use crate::{Backend, Result, priority};

/// The label of each row, read from the interpolation that the labels give.
fn labels_of<B: Backend, T: SystemScalar>(
    backend: &B,
    labels: &B::Labels,
) -> Result<Vec<Option<usize>>> {
    let rows = to_rows(&*backend.download(&backend.tentative::<T>(labels, 1)?)?);
    Ok(rows.iter().map(|row| row.keys().next().copied()).collect())
}

/// Both sides of a mask are numbered in order.
pub fn partitions<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for n in SIZES.into_iter().chain([LARGE]) {
        let mask: Vec<T> = (0..n).map(|i| T::from_real((priority(i as u32) % 3).into())).collect();
        for (side, labels) in backend.partition(&backend.vector(&mask)?)?.iter().enumerate() {
            let mut numbers = 0..;
            let number =
                |&value| (usize::from(value != T::ZERO) == side).then(|| numbers.next())?;
            assert_eq!(
                labels_of::<B, T>(backend, labels)?,
                mask.iter().map(number).collect::<Vec<_>>()
            );
            assert_eq!(Some(backend.label_count(labels)), numbers.next());
        }
    }
    Ok(())
}

/// Random trees that are shuffled among each other; every third is anchored.
pub fn singular_components<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for (n, trees) in [(1, 1), (33, 4), (1025, 300), (LARGE, 1), (LARGE, 7), (LARGE, 9000)] {
        let tree_of = |i: usize| priority(i as u32) as usize % trees;
        let (mut rows, mut members): (Rows<T>, _) = (vec![BTreeMap::new(); n], vec![vec![]; trees]);
        let mut add = |i: usize, j: usize, value: f64| {
            *rows[i].entry(j).or_insert(T::ZERO) += T::from_real(value)
        };
        // In a shuffled order, so that a row's smallest neighbour need not lead to its root.
        for i in (0..n).map(|i| i * 7919 % n) {
            let earlier: &mut Vec<usize> = &mut members[tree_of(i)];
            // A stored zero joins nothing.
            add(i, (i + 1) % n, 0.0);
            match earlier.iter().rev().nth(i % 3).or(earlier.first()) {
                None => add(i, i, f64::from(tree_of(i) % 3 == 1)),
                Some(&j) => [(i, i, 0.3), (i, j, -0.3), (j, j, 0.3), (j, i, -0.3)]
                    .into_iter()
                    .for_each(|(i, j, value)| add(i, j, value)),
            }
            earlier.push(i);
        }
        let mut numbers = BTreeMap::new();
        let label = |i| {
            let next = numbers.len();
            (tree_of(i) % 3 != 1).then(|| *numbers.entry(tree_of(i)).or_insert(next))
        };
        let expected: Vec<_> = (0..n).map(label).collect();
        let parts = backend.singular_components(&backend.upload(&to_csr(n, &rows))?)?;
        assert_eq!(labels_of::<B, T>(backend, &parts)?, expected, "{trees} trees on {n} rows");

        for scale in [1.0, 1e-200, 1e200] {
            let x: Vec<T> = values::<T>(n, 3).iter().map(|&value| value + T::ONE).collect();
            let means: Vec<T> = members
                .iter()
                .map(|rows| sum(rows.iter().map(|&i| x[i])).scaled(1.0 / rows.len() as f64))
                .collect();
            let mean = |i: usize| expected[i].map_or(T::ZERO, |_| means[tree_of(i)]);
            let mut stored =
                backend.vector(&x.iter().map(|value| value.scaled(scale)).collect::<Vec<_>>())?;
            let removed = backend.project_out_null_space(&parts, &mut stored)? / scale;
            let found: Vec<T> = fetch::<B, T>(backend, &stored, n)?
                .iter()
                .map(|value| value.scaled(1.0 / scale))
                .collect();
            assert_close(
                "projected",
                &found,
                &(0..n).map(|i| x[i] - mean(i)).collect::<Vec<_>>(),
                1.0,
            );
            let norm = (0..n).map(|i| mean(i).modulus_squared()).sum::<f64>().sqrt();
            assert_close("removed", &[removed], &[norm], 100.0);
        }
    }
    Ok(())
}
