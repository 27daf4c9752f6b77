//! The user's matrix on the backend, and the kinds of row that need special care.

use std::cell::OnceCell;
use std::sync::Arc;

use sparsum_backend::{Backend, Diagonal, Migration, Result, Shape, Survey, host_memory};
use sparsum_graph::{Pattern, of_rows};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::goal::RowWeights;
use super::spares::Spares;
use crate::matrices::selection;
use crate::rows::{RowView, look_across_ranks, look_from_afar};
use crate::structure::{Nodes, Operators};
use crate::{first_rank, input};
use sparsum_matrix::memory::Collect;

/// A rank with fewer rows has most of them on its border.
const FEWEST_TYPICAL_ROWS: usize = 2000;

/// The matrix as it was given.
pub struct Problem<B: Backend, T: Scalar> {
    pub backend: B,
    /// Empty until a method needs it, for a matrix that was given on a device.
    host: OnceCell<Arc<Csr<T>>>,
    /// Whether an [outline](Self::outline) serves orderings in its place, and that once it is fetched.
    pub has_outline: bool,
    outline: OnceCell<Option<Arc<Csr<T>>>>,
    /// On the first of several ranks, the rows of all, once a factorisation has been weighed.
    whole: OnceCell<Option<Arc<Csr<T>>>>,
    /// The way from the caller's rows, if they have been repartitioned.
    pub migration: Option<Arc<dyn Migration>>,
    /// The most bytes that a solve may take on the host.
    pub budget: u64,
    pub matrix: B::Matrix<T>,
    pub operator: B::Operator<T>,
    pub survey: Survey,
    pub candidates: Option<Dense<T>>,
    pub operators: Option<Operators>,
    /// Those that came with the coordinates, unless they stand side by side.
    pub nodes: Option<Nodes>,
    /// Those that a failed attempt has found.
    pub slow_modes: Option<Dense<T>>,
    pub spares: Spares<B, T>,
    pub single_spares: Spares<B, f32>,
    /// Scales that even out the rows, where those differ enough to hide each other.
    pub(super) row_weights: RowWeights<B, T>,
    /// For the plain rows and then for each of those scales, a bound on the norm of `|A| 1`.
    pub(super) row_sums: Vec<f64>,
    /// The inverse diagonal of identity and penalty rows, and the mask of all other rows.
    decoupled: Option<[B::Vector<T>; 2]>,
    /// The parts on which constants solve `A x = 0`, once they have been looked for.
    singular_components: Option<B::Labels>,
}

impl<B: Backend, T: Scalar> Problem<B, T> {
    /// Checks the values of a matrix that is on the backend.
    pub fn new(
        backend: B,
        host: Option<Arc<Csr<T>>>,
        (matrix, migration): (B::Matrix<T>, Option<Arc<dyn Migration>>),
        budget: u64,
    ) -> Result<Self> {
        let host = match host {
            None if B::IS_HOST || backend.communicator().ranks() > 1 => {
                Some(backend.whole_rows(&matrix)?)
            }
            host => host,
        };
        let mut survey = backend.survey(&matrix)?;
        input::check_values(&backend, &matrix, &survey, &|row| {
            name_of(&matrix, migration.as_deref(), row)
        })?;
        // An empty row is solved apart, like an identity row.
        for count in [&mut survey.decoupled, &mut survey.dominant, &mut survey.very_dominant] {
            *count += survey.empty;
        }
        let diagonal = |kind| backend.diagonal(&matrix, kind);
        let decoupled = match survey.decoupled {
            0 => None,
            _ => Some([diagonal(Diagonal::InverseDecoupled)?, diagonal(Diagonal::Coupled)?]),
        };
        let operator = backend.to_solve_format::<T, T>(&matrix, 1.0)?;
        let all_sum_to_zero =
            survey.zero_sum > 0 && survey.zero_sum + survey.decoupled == matrix.all_rows() as u64;
        let singular_components =
            all_sum_to_zero.then(|| backend.singular_components(&matrix)).transpose()?;
        Ok(Self {
            backend,
            host: host.map_or_else(OnceCell::new, OnceCell::from),
            has_outline: false,
            outline: OnceCell::new(),
            whole: OnceCell::new(),
            migration,
            budget,
            matrix,
            operator,
            survey,
            candidates: None,
            operators: None,
            nodes: None,
            slow_modes: None,
            spares: Spares::default(),
            single_spares: Spares::default(),
            row_weights: RowWeights(Vec::new()),
            row_sums: Vec::new(),
            decoupled,
            singular_components,
        })
    }

    /// The problem of all rows and columns but those of a rising `border`, and the matrix that picks them.
    pub fn without(&self, border: &[u32]) -> Result<(Self, B::Matrix<T>)> {
        let (backend, is_kept) = (&self.backend, |row: &u32| border.binary_search(row).is_err());
        let kept = (0..self.rows() as u32).filter(is_kept).into_vec();
        let candidates = self
            .candidates
            .as_ref()
            .map(|all| Dense::from_fn(kept.len(), all.cols(), |i, k| all.row(kept[i] as usize)[k]));
        let pick = selection::<B, T>(backend, kept, self.rows(), |_| 1.0)?;
        let matrix = backend.submatrix(&pick, &self.matrix, &backend.transpose(&pick, false)?)?;
        Ok((
            Self { candidates, ..Self::new(backend.clone(), None, (matrix, None), self.budget)? },
            pick,
        ))
    }

    /// The matrix on the host. Of one that is spread over ranks, this rank's
    /// [whole rows](sparsum_backend::Storage::whole_rows).
    pub fn host(&self) -> Result<&Arc<Csr<T>>> {
        if let Some(host) = self.host.get() {
            return Ok(host);
        }
        host_memory::check_budget(self.host_bytes(), self.budget)?;
        let host = host_memory::guarded(|| self.backend.whole_rows(&self.matrix))?;
        Ok(self.host.get_or_init(|| host))
    }

    pub fn host_copy(&self) -> Option<Arc<Csr<T>>> {
        self.host().ok().cloned()
    }

    pub fn is_on_host(&self) -> bool {
        self.host.get().is_some()
    }

    /// The pattern with the diagonal and zeros, for a matrix whose other values can stay on their device.
    pub fn outline(&self) -> Option<Arc<Csr<T>>> {
        let (backend, a) = (&self.backend, &self.matrix);
        let fetch = || {
            host_memory::check_budget(self.host_bytes(), self.budget)?;
            let inverses =
                backend.to_host::<T>(&backend.diagonal(a, Diagonal::Inverse)?, a.rows())?;
            let mut outline = Arc::unwrap_or_clone(backend.download_pattern(a)?);
            let places = of_rows(Pattern::of(&outline), |row| {
                let own = outline.span(row);
                own.start + outline.columns()[own].partition_point(|&j| (j as usize) < row)
            });
            let values = outline.values_mut();
            places
                .into_iter()
                .zip(inverses)
                .for_each(|(at, inverse)| values[at] = inverse.inverse_or_zero());
            Ok(Arc::new(outline))
        };
        self.has_outline
            .then(|| self.outline.get_or_init(|| host_memory::guarded(fetch).ok()).clone())?
    }

    /// On the first rank, the rows of all.
    pub fn whole(&self) -> Result<Option<Arc<Csr<T>>>> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole.clone());
        }
        let whole = first_rank::whole::<B, T>(&self.backend, &self.matrix, self.budget)?;
        Ok(self.whole.get_or_init(|| whole).clone())
    }

    /// The number, from one, that the caller has for a row of this rank.
    pub fn name_of(&self, row: usize) -> usize {
        name_of(&self.matrix, self.migration.as_deref(), row)
    }

    /// The rows that the caller gave this rank.
    pub fn given_rows(&self) -> usize {
        self.migration.as_ref().map_or(self.rows(), |migration| migration.given()[0])
    }

    /// Those of a vector, on the host.
    pub fn as_given(&self, x: &B::Vector<T>) -> Result<Vec<T>> {
        let values = self.backend.to_host::<T>(x, self.rows())?;
        Ok(match &self.migration {
            Some(migration) => migration.back(&values),
            None => values,
        })
    }

    fn host_bytes(&self) -> u64 {
        (8 * self.rows() + (4 + size_of::<T>()) * self.matrix.entries()) as u64
    }

    /// What a look at a few rows finds.
    pub fn look<R>(&self, look: &dyn Fn(RowView<'_, T>) -> R) -> Result<R> {
        match self.host.get() {
            Some(host) => Ok(look(RowView::Whole(host))),
            None => look_from_afar::<B, T, R>(&self.backend, &self.matrix, look),
        }
    }

    /// The same for this rank's diagonal block, if it has rows.
    pub fn look_inside<R>(&self, look: &dyn Fn(RowView<'_, T>) -> R) -> Result<Option<R>> {
        match self.backend.communicator().ranks() {
            1 => self.look(look).map(Some),
            _ => Ok(Some(RowView::Leading(self.host()?, self.rows()))
                .filter(|a| a.rows() > 0)
                .map(look)),
        }
    }

    /// The numbers that such a look finds on the rank with the most rows. It stands for all, and costs no rounds of messages,
    /// unless its block is no likeness of the whole.
    pub fn look_at_largest(&self, look: &dyn Fn(RowView<'_, T>) -> Vec<f64>) -> Result<Vec<f64>> {
        let (ranks, rows) = (self.backend.communicator(), self.matrix.all_rows());
        if rows < FEWEST_TYPICAL_ROWS * ranks.ranks()
            || rows < 1 << 31 && self.backend.is_scattered(&self.matrix)
        {
            return self.look_anywhere(look);
        }
        let largest = ranks.each_rank(self.rows()).into_iter().zip(0..).max().map(|rank| rank.1);
        let own = if largest == Some(ranks.rank()) { self.look_inside(look)? } else { None };
        Ok(ranks.concatenate(&own.unwrap_or_default()))
    }

    /// The same for a look that may read the rows of any rank.
    pub fn look_anywhere<R>(&self, look: &dyn Fn(RowView<'_, T>) -> R) -> Result<R> {
        match self.backend.communicator().ranks() {
            1 => self.look(look),
            _ => look_across_ranks::<B, T, R>(&self.backend, (&self.matrix, self.host()?), look),
        }
    }

    /// The singular components, if any are known.
    pub fn singular_components(&self) -> Option<&B::Labels> {
        self.singular_components.as_ref().filter(|parts| self.backend.label_count(parts) > 0)
    }

    /// Makes the search that is skipped at first where some rows are anchored. Tells whether it
    /// has found anything new.
    pub fn look_for_singular_components(&mut self) -> Result<bool> {
        if self.singular_components.is_some() {
            return Ok(false);
        }
        self.singular_components = Some(self.backend.singular_components(&self.matrix)?);
        Ok(self.singular_components().is_some())
    }

    /// Whether the constants on those components are told from null vectors by more than the rounding
    /// of the entries: no row's exact sum opposes its diagonal, and together they outweigh rounding.
    pub fn are_constants_regular(&self, components: &B::Labels) -> Result<bool> {
        let (backend, a) = (&self.backend, &self.matrix);
        let ones = backend.indicator::<T>(components)?;
        let [negated, floor] = backend.accurate_residual(a, &ones, &self.vector()?)?;
        let inverse = backend.diagonal(a, Diagonal::Inverse)?;
        let on_host = |x| backend.to_host::<T>(x, self.rows());
        let [negated, floor, inverse, ones] = [&negated, &floor, &inverse, &ones].map(on_host);
        let (mut excess, mut least) = (0.0, 0.0f64);
        for (((negated, floor), inverse), one) in
            negated?.into_iter().zip(floor?).zip(inverse?).zip(ones?)
        {
            let (sum, floor) = (-(negated * inverse * one).re(), (floor * inverse * one).modulus());
            (excess, least) = (excess + sum - floor, least.min(sum + 0.5 * floor));
        }
        let ranks = backend.communicator().each_rank([excess, least]);
        Ok(ranks.iter().map(|own| own[0]).sum::<f64>() > 0.0
            && ranks.iter().all(|own| own[1] >= 0.0))
    }

    /// The rows of this rank.
    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    pub fn vector(&self) -> Result<B::Vector<T>> {
        self.spares.take_zeros(&self.backend, self.rows())
    }

    /// A vector that holds anything.
    pub fn scratch(&self) -> Result<B::Vector<T>> {
        self.spares.take(&self.backend, self.rows())
    }

    /// Keeps the vectors of solves from now on.
    pub fn expect_more_solves(&mut self) {
        self.spares.begin_to_keep();
        self.single_spares.begin_to_keep();
    }

    /// One for each row that is neither an identity row nor a penalty row, if some row is.
    pub fn coupled(&self) -> Option<&B::Vector<T>> {
        self.decoupled.as_ref().map(|[_, coupled]| coupled)
    }

    /// What a look at a sample of so many leading rows finds, on the rank that has the most.
    pub fn sample(&self, look: &dyn Fn(RowView<'_, T>, usize) -> usize) -> Result<usize> {
        let rows = self.rows();
        let own = if rows > 0 { self.look(&|a| look(a, rows))? } else { 0 };
        let findings = self.backend.communicator().each_rank([rows, own]);
        Ok(findings.into_iter().max().map_or(0, |[_, finding]| finding))
    }

    /// The same for a size of blocks, if those suit every rank.
    pub fn sample_blocks(
        &self,
        look: &dyn Fn(RowView<'_, T>, usize) -> Option<usize>,
    ) -> Result<Option<usize>> {
        let block = self.sample(&|a, rows| look(a, rows).unwrap_or(0))?;
        Ok(input::check_blocks(&self.backend, self.rows(), block).ok().map(|()| block))
    }

    /// Solves the identity and penalty rows by themselves, given the residual `r` of `x`.
    /// Returns whether there are any.
    pub fn settle(&self, x: &mut B::Vector<T>, [r, spare]: [&mut B::Vector<T>; 2]) -> bool {
        let Some([inverse, _]) = &self.decoupled else { return false };
        self.backend.multiply_pointwise::<T>(1.0, inverse, r, spare);
        self.backend.add_scaled(T::ONE, spare, x);
        true
    }
}

fn name_of(a: &impl Shape, migration: Option<&dyn Migration>, row: usize) -> usize {
    1 + migration.map_or(a.first_row() + row, |migration| migration.origins()[row] as usize)
}
