//! Masks, and the singular components of a matrix, which may span many ranks.

use sparsum_backend::{Borders, NO_LABEL, Result, Shape, Subsets};
use sparsum_matrix::{Scalar, memory};

use crate::halo::Halo;
use crate::labels::{Labels, Listed, NONE};
use crate::layout::Layout;
use crate::vector::Vector;
use crate::{Dist, Matrix};

impl<B: Borders> Subsets for Dist<B> {
    fn partition<T: Scalar>(&self, mask: &Vector<B, T>) -> Result<[Self::Labels; 2]> {
        let (rows, mask) = (Layout::of(&self.world, mask.len), self.padded(mask, mask.len)?);
        let [zero, set] = self.alone(self.inner.partition::<T>(&mask))?;
        Ok([self.joined(&rows, &zero)?, self.joined(&rows, &set)?])
    }

    /// Each rank finds the parts of its rows and ghosts that nothing there anchors. The least name then spreads among
    /// those that touch, one rank further in each round. A part's name is its number plus one, or zero if it is anchored.
    fn singular_components<T: Scalar>(&self, a: &Matrix<T>) -> Result<Self::Labels> {
        let (frame, halo) = (&a.frame, a.frame.halo());
        let found = self.with_local([a.local()], |[a]| self.inner.singular_components(a))?;
        let parts = Layout::of(&self.world, self.inner.label_count(&found));
        let copies = halo.shared.iter().copied().chain(a.rows() as u32..frame.columns.len() as u32);
        let copies = Vec::from_iter(copies);
        let of_copies = self.alone(self.inner.labels_at(&found, &copies))?;
        let links = || copies.iter().zip(&of_copies).filter(|link| *link.1 != NO_LABEL);
        let links = || links().map(|(&row, &part)| (row as usize, part as usize));
        let mut names = Vec::from_iter(parts.own().map(|part| part + 1));
        let mut of_row = memory::zeroed::<u64>(frame.columns.len());
        loop {
            links().for_each(|(row, part)| of_row[row] = names[part]);
            halo.unify(&mut of_row, u64::min);
            let before = names.clone();
            links().for_each(|(row, part)| names[part] = names[part].min(of_row[row]));
            if !frame.has_work(names != before) {
                break;
            }
        }
        let roots = Vec::from_iter(names.iter().map(|name| name.checked_sub(1).unwrap_or(NONE)));
        let Labels { local: renamed, coarse, .. } = Listed::of_roots(&self.world, &parts, &roots);
        let local =
            self.alone(self.inner.relabeled(&found, a.rows(), &renamed, &[], coarse.len()))?;
        Ok(Labels { local, rows: frame.rows.clone(), coarse, are_own: false })
    }

    fn project_out_null_space<T: Scalar>(
        &self,
        parts: &Self::Labels,
        x: &mut Vector<B, T>,
    ) -> Result<f64> {
        let mut totals = self.alone(self.inner.sums_by_label::<T>(&parts.local, &x.inner()))?;
        Halo::new(&self.world, &parts.coarse).unify(&mut totals, |a, b| [a[0] + b[0], a[1] + b[1]]);
        let means = Vec::from_iter(totals.iter().map(|[sum, size]| sum.over(*size)));
        self.alone(self.inner.subtract_by_label(&parts.local, &means, x.inner_mut()))?;
        let norms =
            totals[..parts.coarse.own()].iter().map(|[sum, size]| sum.modulus() / size.re().sqrt());
        Ok(self.world.each(norms.fold(0.0, f64::hypot)).into_iter().fold(0.0, f64::hypot))
    }
}
