//! Each operation of the seam, passed on to the ranks.

use sparsum_backend::{
    Algebra, Coarsening, Coefficient, Diagonal, EntryMap, Epilogue, Incidence, Kernels, Reach,
    Result, Rowwise, Shape, Storage, Strength, Subsets, Survey, Truncation,
};
use sparsum_cpu::Cpu;
use sparsum_matrix::Scalar;

use super::whole::{Full, Whole};
use crate::Dist;
use crate::coarsening::Links as OnRanks;
use crate::number::Number;

type Labels = crate::labels::Labels<sparsum_cpu::Labels>;

fn on_ranks<T: Scalar>(given: Coefficient<'_, Whole, T>) -> Coefficient<'_, Dist<Cpu>, T> {
    Coefficient { factor: given.factor, numerator: given.numerator, denominator: given.denominator }
}

impl Kernels for Whole {
    fn fill<T: Scalar>(&self, x: &mut Vec<T>, value: T) {
        self.change(x, |x| self.0.fill(x, value));
    }

    fn randomize<T: Scalar>(&self, x: &mut Vec<T>, seed: u32) {
        self.change(x, |x| self.0.randomize(x, seed));
    }

    fn convert<T: Scalar, U: Scalar>(&self, factor: f64, x: &Vec<T>, y: &mut Vec<U>) {
        self.change(y, |y| self.0.convert(factor, &self.deal(x), y));
    }

    fn axpby<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        x: &Vec<T>,
        beta: Coefficient<'_, Self, T>,
        y: &mut Vec<T>,
    ) {
        self.change(y, |y| self.0.axpby(on_ranks(alpha), &self.deal(x), on_ranks(beta), y));
    }

    fn multiply_pointwise<T: Scalar>(
        &self,
        factor: f64,
        weights: &Vec<T>,
        x: &Vec<T>,
        y: &mut Vec<T>,
    ) {
        self.change(y, |y| {
            self.0.multiply_pointwise(factor, &self.deal(weights), &self.deal(x), y)
        });
    }

    fn cg_update<T: Scalar>(
        &self,
        alpha: Coefficient<'_, Self, T>,
        direction: [&Vec<T>; 2],
        x: &mut Vec<T>,
        r: &mut Vec<T>,
        squared: &Number<T>,
    ) {
        let direction = direction.map(|vector| self.deal(vector));
        self.change(x, |x| {
            self.change(r, |r| {
                self.0.cg_update(on_ranks(alpha), direction.each_ref(), x, r, squared)
            })
        });
    }

    fn gram_schmidt_step<T: Scalar>(
        &self,
        along: &Number<T>,
        v: &Vec<T>,
        w: &mut Vec<T>,
        next: Option<&Vec<T>>,
        result: &Number<T>,
    ) {
        let next = next.map(|next| self.deal(next));
        self.change(w, |w| {
            self.0.gram_schmidt_step(along, &self.deal(v), w, next.as_ref(), result)
        });
    }

    fn dot<T: Scalar>(&self, x: &Vec<T>, y: &Vec<T>, result: &Number<T>) {
        self.0.dot(&self.deal(x), &self.deal(y), result);
    }

    fn assign<T: Scalar>(&self, value: Coefficient<'_, Self, T>, result: &Number<T>) {
        self.0.assign(on_ranks(value), result);
    }

    fn largest<T: Scalar>(&self, x: &Vec<T>) -> Result<f64> {
        self.0.largest(&self.deal(x))
    }

    fn apply<T: Scalar>(
        &self,
        a: &Self::Operator<T>,
        x: &Vec<T>,
        y: &mut Vec<T>,
        epilogue: Epilogue<'_, Self, T>,
    ) {
        let epilogue = match epilogue {
            Epilogue::Set => Epilogue::Set,
            Epilogue::Add => Epilogue::Add,
            Epilogue::Residual(b) => Epilogue::Residual(&self.deal(b)),
            Epilogue::Dot(with, result) => Epilogue::Dot(&self.deal(with), result),
            Epilogue::Relax { b, weights, keep, recall, gain } => Epilogue::Relax {
                b: &self.deal(b),
                weights: &self.deal(weights),
                keep,
                recall,
                gain,
            },
        };
        self.change(y, |y| self.0.apply(a, &self.deal(x), y, epilogue));
    }

    fn substitute<T: Scalar>(&self, (): &(), _: &Vec<T>, _: &mut Vec<T>) {
        unreachable!("a triangle lies within one rank")
    }
}

impl Algebra for Whole {
    type Products = ();

    fn survey<T: Scalar>(&self, a: &Full<T>) -> Result<Survey> {
        let (found, out_of_order) = (self.0.survey(&self.spread(a))?, Cpu.survey(a)?.out_of_order);
        // A rank sorts the rows that have ghosts as it takes them, and counts the disorder of the others.
        assert!(found.out_of_order <= out_of_order);
        Ok(Survey { out_of_order, ..found })
    }

    fn diagonal<T: Scalar>(&self, a: &Full<T>, kind: Diagonal) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.diagonal(&self.spread(a), kind)?))
    }

    fn scale<T: Scalar>(
        &self,
        left: Option<&Vec<T>>,
        a: &Full<T>,
        right: Option<&Vec<T>>,
    ) -> Result<Full<T>> {
        let [left, right] = [left, right].map(|side| side.map(|side| self.deal(side)));
        self.join(self.0.scale(left.as_ref(), &self.spread(a), right.as_ref()))
    }

    fn add<T: Scalar>(&self, a: &Full<T>, factor: T, b: &Full<T>) -> Result<Full<T>> {
        self.join(self.0.add(&self.spread(a), factor, &self.spread(b)))
    }

    fn transpose<T: Scalar>(&self, a: &Full<T>, conjugate: bool) -> Result<Full<T>> {
        self.join(self.0.transpose(&self.spread(a), conjugate))
    }

    fn multiply<T: Scalar>(&self, a: &Full<T>, b: &Full<T>) -> Result<Full<T>> {
        self.join(self.0.multiply(&self.spread(a), &self.spread(b)))
    }

    fn galerkin<T: Scalar>(&self, r: &Full<T>, a: &Full<T>, p: &Full<T>) -> Result<Full<T>> {
        self.join(self.0.galerkin(&self.spread(r), &self.spread(a), &self.spread(p)))
    }

    fn repeated_galerkin<T: Scalar>(
        &self,
        memory: &mut Option<()>,
        r: &Full<T>,
        a: &Full<T>,
        p: &Full<T>,
    ) -> Result<Full<T>> {
        self.join(self.0.repeated_galerkin(
            memory,
            &self.spread(r),
            &self.spread(a),
            &self.spread(p),
        ))
    }

    fn sparsify<T: Scalar>(&self, a: &Full<T>, share: f64) -> Result<Full<T>> {
        self.join(self.0.sparsify(&self.spread(a), share))
    }

    /// Only updates call this, and ranks take none.
    fn sparsify_again<T: Scalar>(
        &self,
        a: &Full<T>,
        share: f64,
        earlier: &Full<T>,
    ) -> Result<Full<T>> {
        Cpu.sparsify_again(a, share, earlier)
    }

    fn amalgamate<T: Scalar>(&self, a: &Full<T>, block: usize) -> Result<Full<T>> {
        self.join(self.0.amalgamate(&self.spread_in_groups(a, block), block))
    }

    fn invert_blocks<T: Scalar>(&self, a: &Full<T>, block: usize) -> Result<Full<T>> {
        self.join(self.0.invert_blocks(&self.spread(a), block))
    }

    fn submatrix<T: Scalar>(
        &self,
        pick: &Full<T>,
        a: &Full<T>,
        place: &Full<T>,
    ) -> Result<Full<T>> {
        self.join(self.0.submatrix(&self.spread(pick), &self.spread(a), &self.spread(place)))
    }
}

/// The flags of a rank's own entries, or those of the whole matrix.
pub enum Links {
    Own(Vec<u8>),
    All(Vec<u8>),
}

impl Whole {
    /// A rank orders the entries of a row in its own way.
    fn own_links<T: Scalar>(&self, links: &Links, whole: &Full<T>) -> Result<OnRanks<Vec<u8>>> {
        let all = match links {
            Links::Own(own) => return Ok(OnRanks::Host(own.clone())),
            Links::All(all) => all,
        };
        let (a, whole) = (self.spread(whole), Cpu.download(whole)?);
        let (own, first) = (a.csr(), a.first_row());
        let flag = |row: usize, column: usize| {
            let place = whole
                .row(first + row)
                .position(|entry| entry.0 as u64 == a.frame.columns.global(column));
            all[whole.span(first + row).start + place.unwrap()]
        };
        Ok(OnRanks::Host(
            (0..a.rows())
                .flat_map(|row| own.row(row).map(move |entry| flag(row, entry.0)))
                .collect(),
        ))
    }
}

impl Coarsening for Whole {
    type StrengthGraph = Links;
    type Labels = Labels;

    fn label_count(&self, labels: &Labels) -> usize {
        self.0.label_count(labels)
    }

    fn indicator<T: Scalar>(&self, labels: &Labels) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.indicator(labels)?))
    }

    fn upload_strength_graph(&self, flags: &[u8]) -> Result<Links> {
        Ok(Links::All(flags.to_vec()))
    }

    fn strength<T: Scalar>(&self, a: &Full<T>, rule: Strength) -> Result<Links> {
        match self.0.strength(&self.spread(a), rule)? {
            OnRanks::Host(flags) | OnRanks::Device(flags, _) => Ok(Links::Own(flags)),
        }
    }

    fn aggregate<T: Scalar>(&self, a: &Full<T>, links: &Links, reach: Reach) -> Result<Labels> {
        self.0.aggregate(&self.spread(a), &self.own_links(links, a)?, reach)
    }

    fn cf_split<T: Scalar>(&self, a: &Full<T>, links: &Links) -> Result<Labels> {
        self.0.cf_split(&self.spread(a), &self.own_links(links, a)?)
    }

    fn tentative<T: Scalar>(&self, labels: &Labels, block: usize) -> Result<Full<T>> {
        self.join(self.0.tentative(labels, block))
    }

    fn fit_candidates<T: Scalar>(
        &self,
        labels: &Labels,
        block: usize,
        candidates: &Vec<T>,
        width: usize,
    ) -> Result<(Full<T>, Vec<T>)> {
        let own = self.0.vector(&candidates[self.share(candidates.len(), block * width)])?;
        let (p, coarse) = self.0.fit_candidates(labels, block, &own, width)?;
        Ok((self.join(Ok(p))?, self.gather(&coarse)))
    }

    fn smooth_prolongator<T: Scalar>(
        &self,
        a: &Full<T>,
        links: Option<&Links>,
        damping: f64,
        tentative: &Full<T>,
        truncation: Truncation,
    ) -> Result<Full<T>> {
        let links = links.map(|links| self.own_links(links, a)).transpose()?;
        self.join(self.0.smooth_prolongator(
            &self.spread(a),
            links.as_ref(),
            damping,
            &self.spread(tentative),
            truncation,
        ))
    }

    fn truncate<T: Scalar>(&self, p: &Full<T>, truncation: Truncation) -> Result<Full<T>> {
        self.join(self.0.truncate(&self.spread(p), truncation))
    }

    fn interpolate<T: Scalar>(
        &self,
        a: &Full<T>,
        links: &Links,
        coarse: &Labels,
        truncation: Truncation,
    ) -> Result<Full<T>> {
        self.join(self.0.interpolate(
            &self.spread(a),
            &self.own_links(links, a)?,
            coarse,
            truncation,
        ))
    }
}

impl Subsets for Whole {
    fn partition<T: Scalar>(&self, mask: &Vec<T>) -> Result<[Labels; 2]> {
        self.0.partition(&self.deal(mask))
    }

    fn singular_components<T: Scalar>(&self, a: &Full<T>) -> Result<Labels> {
        self.0.singular_components(&self.spread(a))
    }

    fn project_out_null_space<T: Scalar>(&self, parts: &Labels, x: &mut Vec<T>) -> Result<f64> {
        self.change(x, |x| self.0.project_out_null_space(parts, x))
    }
}

impl sparsum_backend::Factoring for Whole {}

impl Incidence for Whole {
    fn map_entries<T: Scalar, U: Scalar>(&self, a: &Full<T>, map: EntryMap) -> Result<Full<U>> {
        self.join(self.0.map_entries::<T, U>(&self.spread(a), map))
    }

    fn rate_lengths<T: Scalar>(
        &self,
        a: &Full<T>,
        among: Option<&Vec<f64>>,
        table: &[f64],
    ) -> Result<Vec<f64>> {
        let among = among.map(|among| self.deal(among));
        Ok(self.gather(&self.0.rate_lengths(&self.spread(a), among.as_ref(), table)?))
    }

    fn vector_fields(&self, nodes: &Full<f64>, vectors: &[Vec<f64>; 3]) -> Result<Full<f64>> {
        self.join(
            self.0
                .vector_fields(&self.spread(nodes), &vectors.each_ref().map(|own| self.deal(own))),
        )
    }
}

impl Rowwise for Whole {
    fn accurate_residual<T: Scalar>(
        &self,
        a: &Full<T>,
        x: &Vec<T>,
        b: &Vec<T>,
    ) -> Result<[Vec<T>; 2]> {
        Ok(self
            .0
            .accurate_residual(&self.spread(a), &self.deal(x), &self.deal(b))?
            .map(|own| self.gather(&own)))
    }

    fn absolute_sums<T: Scalar>(&self, a: &Full<T>) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.absolute_sums(&self.spread(a))?))
    }

    fn project_rows<T: Scalar>(&self, u: &Full<T>, v: &Full<T>) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.project_rows(&self.spread(u), &self.spread(v))?))
    }

    fn least_in_rows<T: Scalar>(&self, a: &Full<T>, x: &Vec<T>) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.least_in_rows(&self.spread(a), &self.deal(x))?))
    }

    fn vertices<T: Scalar>(&self, a: &Full<T>) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.vertices(&self.spread(a))?))
    }

    fn block_traces<T: Scalar>(
        &self,
        a: &Full<T>,
        weights: [f64; 2],
        cut: Option<&[f64]>,
    ) -> Result<[Full<T>; 2]> {
        let cut = cut.map(|signs| &signs[self.share(signs.len(), 1)]);
        let [traces, blocks] = self.0.block_traces(&self.spread_in_groups(a, 3), weights, cut)?;
        Ok([self.join(Ok(traces))?, self.join(Ok(blocks))?])
    }

    fn fit_inverse<T: Scalar>(&self, a: &Full<T>, longest: usize) -> Result<Full<T>> {
        self.join(self.0.fit_inverse(&self.spread(a), longest))
    }
}
