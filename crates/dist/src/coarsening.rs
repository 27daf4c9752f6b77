//! The operations that build a level, across the ranks.
//!
//! A device finds the aggregates and the coarse points of its own rows without asking its neighbours: each round of
//! bids would stall it. Links, interpolation and products cross the borders as they do on the host.

use sparsum_backend::{Borders, Coarsening, Reach, Result, Shape, Storage, Strength, Truncation};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use crate::halo::Halo;
use crate::labels::Labels;
use crate::matrix::on_cpu;
use crate::vector::Vector;
use crate::{Dist, Matrix, aggregate, pmis, tentative};

/// With more than one row in so many on a border, too many aggregates would be cut, and the host finds them.
const WIDE_BORDER: usize = 3;

/// The flags of a rank's entries, where they will be coarsened.
pub enum Links<G> {
    Host(Vec<u8>),
    Device(G, Strength),
}

impl<B: Borders> Dist<B> {
    /// The strong links of rows whose last ones are a halo's ghosts.
    fn links<T: Scalar>(
        &self,
        a: &B::Matrix<T>,
        rule: Strength,
        halo: &Halo,
    ) -> Result<B::StrengthGraph> {
        let (shared, own) = (self.shared::<f64>(halo)?, a.rows() - halo.ghosts());
        self.inner.strength_across(a, rule, &|measures| {
            self.exchange::<f64>((halo, &shared), measures, &mut || ()).store::<f64>(measures, own)
        })
    }
}

impl<B: Borders> Coarsening for Dist<B> {
    type StrengthGraph = Links<B::StrengthGraph>;
    type Labels = Labels<B::Labels>;

    fn label_count(&self, labels: &Self::Labels) -> usize {
        labels.coarse.layout.total() as usize
    }

    fn indicator<T: Scalar>(&self, labels: &Self::Labels) -> Result<Vector<B, T>> {
        self.leading(self.alone(self.inner.indicator::<T>(&labels.local))?, labels.rows.len())
    }

    fn upload_strength_graph(&self, flags: &[u8]) -> Result<Self::StrengthGraph> {
        Cpu.upload_strength_graph(flags).map(Links::Host)
    }

    fn strength<T: Scalar>(&self, a: &Matrix<T>, rule: Strength) -> Result<Self::StrengthGraph> {
        let halo = a.frame.halo();
        if self.is_resident && WIDE_BORDER * a.frame.all_border <= a.all_rows() {
            return Ok(Links::Device(
                self.with_local([a.local()], |[a]| self.links(a, rule, halo))?,
                rule,
            ));
        }
        Cpu.strength_across(&on_cpu(a.csr())?, rule, &|measures| halo.pull(measures))
            .map(Links::Host)
    }

    fn aggregate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Self::StrengthGraph,
        reach: Reach,
    ) -> Result<Self::Labels> {
        self.gathered(match links {
            Links::Host(flags) => self.upload_labels(aggregate::aggregate(a, flags, reach))?,
            // A ghost has no links, and so is no root. It may join an aggregate here, but that is not kept.
            Links::Device(links, _) => {
                let found =
                    self.with_local([a.local()], |[a]| self.inner.aggregate(a, links, reach));
                self.joined(&a.frame.rows, &found?)?
            }
        })
    }

    fn cf_split<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Self::StrengthGraph,
    ) -> Result<Self::Labels> {
        self.gathered(match links {
            Links::Host(flags) => self.upload_labels(pmis::split(a, flags))?,
            Links::Device(links, _) => {
                let found = self.with_local([a.local()], |[a]| self.inner.cf_split(a, links));
                self.joined(&a.frame.rows, &found?)?
            }
        })
    }

    fn tentative<T: Scalar>(&self, labels: &Self::Labels, block: usize) -> Result<Matrix<T>> {
        let rows = labels.rows.map(|start| start * block as u64);
        let local = self.keep(self.alone(self.inner.tentative::<T>(&labels.local, block))?)?;
        Ok(Matrix::new(&self.world, &rows, labels.coarse.in_blocks(block), local))
    }

    fn fit_candidates<T: Scalar>(
        &self,
        labels: &Self::Labels,
        block: usize,
        candidates: &Vector<B, T>,
        width: usize,
    ) -> Result<(Matrix<T>, Vector<B, T>)> {
        let Labels { local, rows, coarse, are_own } = labels;
        if !are_own {
            let local =
                self.alone(self.inner.labels_at(local, &(0..rows.len() as u32).into_vec()))?;
            let listed =
                Labels { local, rows: rows.clone(), coarse: coarse.clone(), are_own: false };
            let (q, r) =
                tentative::fit(&self.world, listed, [block, width], self.on_host(candidates)?)?;
            return Ok((self.take_over(q)?, self.vector(&r)?));
        }
        let candidates = self.padded(candidates, candidates.len)?;
        let (q, r) =
            self.alone(self.inner.fit_candidates::<T>(local, block, &candidates, width))?;
        let rows = rows.map(|start| start * block as u64);
        let q = Matrix::new(&self.world, &rows, coarse.in_blocks(width), self.keep(q)?);
        Ok((q, self.leading(r, coarse.own() * width * width)?))
    }

    fn smooth_prolongator<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: Option<&Self::StrengthGraph>,
        damping: f64,
        tentative: &Matrix<T>,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (left, (right, columns)) = (a.local(), tentative.rows_for(&a.frame));
        if left.entries() == 0 {
            return Ok(a.derived(columns, right.local()));
        }
        let smoothed = self.local_product([left, right.local()], |[a, tentative]| {
            let smooth =
                |links| self.inner.smooth_prolongator(a, links, damping, tentative, truncation);
            match links {
                Some(Links::Host(flags)) => smooth(Some(&self.inner.upload_strength_graph(flags)?)),
                Some(Links::Device(links, _)) => smooth(Some(links)),
                None => smooth(None),
            }
        });
        Ok(a.derived(columns, smoothed?))
    }

    fn truncate<T: Scalar>(&self, p: &Matrix<T>, truncation: Truncation) -> Result<Matrix<T>> {
        self.row_by_row(p, |p| self.inner.truncate(p, truncation))
    }

    /// Coarse points lie up to two links away, so this takes the ghosts' rows and their links.
    fn interpolate<T: Scalar>(
        &self,
        a: &Matrix<T>,
        links: &Self::StrengthGraph,
        coarse: &Self::Labels,
        truncation: Truncation,
    ) -> Result<Matrix<T>> {
        let (mut own, halo, mut flags) = (a.clone(), a.frame.halo(), Vec::new());
        if let Links::Host(links) = links {
            own = a.on_host();
            let csr = own.csr();
            let (_, fetched) =
                halo.gather_lists(&halo.shared, |row| links[csr.span(row)].iter().copied());
            flags = [&links[..], &fetched].concat();
        }
        let (rows, wide) = own.overlapped();
        let halo = Halo::new(&self.world, &wide);
        let (points, columns) = self.labels_with_ghosts(coarse, &halo)?;
        let p = self.local_matrix([rows.local()], |[a]| {
            let links = match *links {
                Links::Host(_) => self.inner.upload_strength_graph(&flags)?,
                // A device has sorted those rows, and judges them again.
                Links::Device(_, rule) => self.links(a, rule, &halo)?,
            };
            self.inner.interpolate(a, &links, &points, truncation)
        })?;
        Ok(a.derived(columns, p))
    }
}
