//! Masks, and the singular components of a matrix, which may span many ranks.

use sparsum_backend::{Backend, NO_LABEL, Result, Shape, Storage, Subsets, ZERO_SUM};
use sparsum_matrix::{Csr, Scalar};

use crate::halo::Halo;
use crate::labels::{Labels, NONE};
use crate::layout::Layout;
use crate::vector::Vector;
use crate::{Dist, Matrix};

/// For each own row and each ghost, one that stands for all that the own rows connect it to.
fn local_parts<T: Scalar>(a: &Csr<T>) -> Vec<usize> {
    let mut leaders: Vec<usize> = (0..a.cols()).collect();
    let find = |leaders: &mut [usize], mut row: usize| {
        while leaders[row] != row {
            leaders[row] = leaders[leaders[row]];
            row = leaders[row];
        }
        row
    };
    for row in 0..a.rows() {
        for (column, _) in a.row(row).filter(|entry| entry.1 != T::ZERO) {
            let (one, other) = (find(&mut leaders, row), find(&mut leaders, column));
            leaders[one.max(other)] = one.min(other);
        }
    }
    // A leader comes before its followers.
    (0..leaders.len()).for_each(|row| leaders[row] = leaders[leaders[row]]);
    leaders
}

impl<B: Backend> Subsets for Dist<B> {
    fn partition<T: Scalar>(&self, mask: &Vector<B, T>) -> Result<[Labels; 2]> {
        let (rows, mask) = (Layout::of(&self.world, mask.len), self.on_host(mask)?);
        let number =
            |side| Labels::number(&self.world, &rows, |row| (mask[row] != T::ZERO) == side);
        Ok([false, true].map(number))
    }

    /// The least name spreads through each part, one rank further in each round. A row's name is
    /// its number plus one, or zero if it is anchored.
    fn singular_components<T: Scalar>(&self, a: &Matrix<T>) -> Result<Labels> {
        let (frame, csr) = (&a.frame, a.csr());
        let leaders = local_parts(&csr);
        let name = |row: usize| {
            let add = |(sum, size), (_, value): (_, T)| (sum + value, size + value.modulus());
            let (sum, size) = csr.row(row).fold((T::ZERO, 0.0), add);
            if sum.modulus() > ZERO_SUM * size { 0 } else { frame.columns.global(row) + 1 }
        };
        let mut names: Vec<u64> = (0..leaders.len()).map(name).collect();
        loop {
            for (row, &leader) in leaders.iter().enumerate() {
                names[leader] = names[leader].min(names[row]);
            }
            leaders.iter().enumerate().for_each(|(row, &leader)| names[row] = names[leader]);
            let before = names.clone();
            frame.halo().unify(&mut names, u64::min);
            if !frame.has_work(names != before) {
                break;
            }
        }
        let roots = names[..a.rows()].iter().map(|name| name.checked_sub(1).unwrap_or(NONE));
        Ok(Labels::of_roots(&self.world, &frame.rows, &roots.collect::<Vec<_>>()))
    }

    fn project_out_null_space<T: Scalar>(
        &self,
        parts: &Labels,
        x: &mut Vector<B, T>,
    ) -> Result<f64> {
        let (known, labels) = (&parts.coarse, parts.local.of_row().iter().enumerate());
        let labelled = labels.filter(|row| *row.1 != NO_LABEL);
        let rows = || labelled.clone().map(|(row, &label)| (row, label as usize));
        // The sum and the size of each part.
        let (mut values, mut totals) = (self.on_host(x)?, vec![[T::ZERO; 2]; known.len()]);
        let add = |a: [T; 2], b: [T; 2]| [a[0] + b[0], a[1] + b[1]];
        rows().for_each(|(row, part)| totals[part] = add(totals[part], [values[row], T::ONE]));
        Halo::new(&self.world, known).unify(&mut totals, add);
        rows().for_each(|(row, part)| values[row] -= totals[part][0].over(totals[part][1]));
        self.write_vector(&values, x)?;
        let norms =
            totals[..known.own()].iter().map(|[sum, size]| sum.modulus() / size.re().sqrt());
        Ok(self.world.each(norms.fold(0.0, f64::hypot)).into_iter().fold(0.0, f64::hypot))
    }
}
