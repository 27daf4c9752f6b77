//! The seam's eliminator on a card.

use sparsum_backend::{Analysis, Elimination, Eliminator, Pivoting, Result, Shape, Storage};
use sparsum_matrix::{Complex32, Scalar};

use super::elimination::eliminate;
use super::substitution::Factors;
use super::tree::{Levels, Tree};
use crate::Cuda;
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::launch;
use crate::runtime::sources::Variant;

/// The flops that a multiprocessor does in a second in single precision, of which double precision gets the
/// card's share; and what the substitutions that single precision adds take at least.
const FLOPS_PER_MULTIPROCESSOR: f64 = 3e11;
const REFINEMENT_SECONDS: f64 = 0.03;

struct OnCard<T> {
    cuda: Cuda,
    tree: Tree,
    factors: Option<Factors<T>>,
}

/// None for a tree that the host eliminates sooner.
pub fn eliminator<T: Scalar>(
    cuda: &Cuda,
    analysis: &Analysis,
) -> Result<Option<Box<dyn Eliminator<Cuda, T>>>> {
    let levels = Levels::new(analysis);
    if !levels.suit_a_card(analysis.orders[0].len()) {
        return Ok(None);
    }
    Ok(Some(Box::new(OnCard {
        cuda: cuda.clone(),
        tree: Tree::new(cuda, analysis, levels)?,
        factors: None,
    })))
}

impl<T: Scalar> Eliminator<Cuda, T> for OnCard<T> {
    fn set_scales(&mut self, scales: [&[f64]; 2]) -> Result<()> {
        self.factors = None;
        self.tree.scales.iter().zip(scales).try_for_each(|(buffer, scales)| buffer.write(scales))
    }

    fn scaled_range(&self, a: &<Cuda as Storage>::Matrix<T>) -> Result<[f64; 2]> {
        let (range, [rows, columns]) =
            (Buffer::<u64>::zeroed(&self.cuda.stream, 2)?, &self.tree.scales);
        assert_eq!([a.rows(), a.cols()], [rows.len(); 2]);
        launch!(self.cuda, FrontProducts::<T>::scaled_range, a.grid(), a, rows, columns, range);
        range.to_host().map(|bits| [!bits[0], bits[1]].map(f64::from_bits))
    }

    fn prefers_single(&self) -> bool {
        let card = &self.cuda.stream.device.properties;
        let flops =
            self.tree.plan.flops() * (self.tree.sides() * if T::IS_COMPLEX { 4 } else { 1 }) as f64;
        let in_single = flops / (FLOPS_PER_MULTIPROCESSOR * card.multiprocessors as f64);
        // Where the ratio is two, tensor cores make double precision as fast as single.
        card.precision_ratio > 2
            && in_single * (card.precision_ratio - 1) as f64 > REFINEMENT_SECONDS
    }

    fn factorize(
        &mut self,
        a: &<Cuda as Storage>::Matrix<T>,
        pivoting: Pivoting,
    ) -> Result<Elimination> {
        assert_eq!([a.rows(), a.cols()], [self.tree.orders[0].len(); 2]);
        self.factors = None;
        match (pivoting.is_single, T::IS_COMPLEX) {
            (false, _) => self.factorize_in::<T>(a, pivoting),
            (true, false) => self.factorize_in::<f32>(a, pivoting),
            (true, true) => self.factorize_in::<Complex32>(a, pivoting),
        }
    }

    fn substitute(&mut self, b: &Buffer<T>, x: &mut Buffer<T>, is_transposed: bool) -> Result<()> {
        self.factors.as_mut().expect("a factorisation comes first").substitute(
            &self.tree,
            b,
            x,
            is_transposed,
        )
    }
}

impl<T: Scalar> OnCard<T> {
    fn factorize_in<S: Scalar>(
        &mut self,
        a: &<Cuda as Storage>::Matrix<T>,
        pivoting: Pivoting,
    ) -> Result<Elimination> {
        let (fronts, stored, summary) = eliminate::<T, S>(&self.cuda, &self.tree, a, pivoting)?;
        self.factors =
            Some(Factors::new(&self.cuda.stream, &self.tree, &fronts, stored, Variant::of::<S>())?);
        Ok(summary)
    }
}
