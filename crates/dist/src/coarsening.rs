//! The operations that build a level, across the ranks.

use sparsum_matrix::{Csr, Scalar};
use sparsum_solve::seam::{
    Algebra, Coarsening, DEPENDS, MUTUAL, Parts, Reach, Shape, Storage, Strength, Truncation,
};
use sparsum_solve::{Cpu, Result};

use crate::halo::Halo;
use crate::labels::{Labels, NONE};
use crate::matrix::{from_cpu, on_cpu};
use crate::storage::Vector;
use crate::{Dist, Inner, Matrix, aggregate, split, strength};

/// The CPU backend's labels for a list that is cut at `offsets`: the aggregates of a graph in which
/// each item depends on the first of its run.
fn runs(offsets: &[usize]) -> Result<<Cpu as Coarsening>::Labels> {
    let firsts = || offsets.windows(2).flat_map(|run| (run[0]..run[1]).map(|_| run[0]));
    let stars = Csr::from_rows(offsets[offsets.len() - 1], firsts().map(|first| [(first, 1.0)]));
    let flag = |(item, first)| if item == first { DEPENDS | MUTUAL } else { DEPENDS };
    let flags = firsts().enumerate().map(flag).collect();
    Cpu.aggregate::<f64>(
        &on_cpu(stars.expect("a run starts inside the list"))?,
        &flags,
        Reach::OneLink,
    )
}

impl<B: Inner> Coarsening for Dist<B> {
    type Links = Vec<u8>;
    type Labels = Labels;

    fn label_count(&self, labels: &Labels) -> usize {
        labels.coarse.total() as usize
    }

    fn indicator<T: Scalar>(&self, labels: &Labels) -> Result<Vector<B, T>> {
        let flag = |&label: &u64| if label == NONE { T::ZERO } else { T::ONE };
        self.vector(&labels.of_row.iter().map(flag).collect::<Vec<_>>())
    }

    fn strength<T: Scalar>(&self, a: &Matrix<T>, rule: Strength) -> Result<Vec<u8>> {
        strength::flags(a, rule)
    }

    fn aggregate<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>, reach: Reach) -> Result<Labels> {
        Ok(aggregate::aggregate(a, links, reach))
    }

    fn split<T: Scalar>(&self, a: &Matrix<T>, links: &Vec<u8>) -> Result<Labels> {
        Ok(split::split(a, links))
    }

    fn tentative<T: Scalar>(&self, labels: &Labels, block: usize) -> Result<Matrix<T>> {
        labels.interpolation(&self.world, [block; 2], |_, unknown| [(unknown, T::ONE)].into_iter())
    }

    /// The owner of an aggregate fetches its nodes' candidates, and sends back their rows of Q.
    fn fit<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Vector<B, T>,
        width: usize,
    ) -> Result<(Matrix<T>, Vector<B, T>)> {
        let members = self.transpose(&self.tentative::<T>(labels, 1)?, false)?;
        let (halo, per_node) = (members.frame.halo(), block * width);
        let mut nodes = halo.extend(self.on_host(candidates)?, per_node);
        let spans = || {
            let starts = members.csr.columns().iter().map(|&node| node as usize * per_node);
            starts.map(|start| start..start + per_node)
        };
        let listed = spans().flat_map(|span| &nodes[span]).copied().collect();
        let aggregates = runs(&members.csr.offsets()[..=members.rows()])?;
        let (q, r) = Cpu.fit::<T>(&aggregates, block, &listed, width)?;
        let q = from_cpu(q)?;
        spans().zip(q.values().chunks(per_node)).for_each(|(to, q)| nodes[to].copy_from_slice(q));
        halo.push(&mut nodes, per_node, |_, fitted| fitted);
        let row = |node: usize, unknown: usize| {
            nodes[node * per_node + unknown * width..][..width].iter().copied().enumerate()
        };
        Ok((labels.interpolation(&self.world, [block, width], row)?, self.vector(&r)?))
    }

    fn smooth<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: Option<&Vec<u8>>,
        damping: f64,
        tentative: &Matrix<T>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (tentative, columns) = tentative.rows_for(&a.frame);
        a.derived(
            columns,
            Cpu.smooth(&a.on_cpu()?, links, damping, &on_cpu(tentative)?, truncation)?,
        )
    }

    fn truncate<T: Scalar>(&self, p: &Matrix<T>, truncation: Truncation) -> Result<Matrix<T>> {
        p.derived(p.frame.columns.clone(), Cpu.truncate(&p.on_cpu()?, truncation)?)
    }

    /// Coarse points lie up to two links away, so this takes the ghosts' rows and their links.
    fn interpolate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Vec<u8>,
        coarse: &Labels,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (rows, wide) = a.overlapped();
        let fetched = a.fetch(a.frame.halo(), |row| links[a.csr.span(row)].iter().copied());
        let links = [&links[..], &fetched].concat();
        let mut labels = Halo::new(&self.world, &wide).extend(coarse.of_row.clone(), 1);
        let mask = labels.iter().map(|&label| f32::from(label != NONE)).collect();
        let [_, points] = Cpu.partition::<f32>(&mask)?;
        labels.retain(|&label| label != NONE);

        let p = from_cpu(Cpu.interpolate(&on_cpu(rows)?, &links, &points, truncation)?)?;
        let (mut offsets, columns, mut values) = p.into_parts();
        offsets.truncate(a.rows() + 1);
        values.truncate(offsets[a.rows()]);
        let ids: Vec<u64> = columns[..values.len()].iter().map(|&j| labels[j as usize]).collect();
        Matrix::from_global(&self.world, [&a.frame.rows, &coarse.coarse], offsets, &ids, values)
    }
}
