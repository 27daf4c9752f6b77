//! The finished factors, and substitution along the tree of tasks.

use std::convert::Infallible;
use std::ops::AddAssign;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use sparsum_graph::inverse;
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Lanes, Scalar};

use super::form::Form;
use super::segment::Segment;
use super::spares::lock;
use crate::element::Element;
use crate::kernels::{for_each, prefetch};
use crate::symbolic::{Task, bottom_up, top_down};
use crate::tally::Tally;

/// Rows and columns are numbered by the step that eliminated them.
pub struct Factors<T: Element> {
    form: Form,
    tasks: Arc<[Task]>,
    segments: Vec<Segment<T>>,
    /// The steps that each segment took.
    steps: Vec<Range<u32>>,
}

/// The planned number of the row and of the column that each step eliminated.
pub struct PivotSequence {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
}

impl<T: Element> Factors<T> {
    pub(super) fn new(
        form: Form,
        tasks: Arc<[Task]>,
        mut segments: Vec<Segment<T>>,
    ) -> (Self, PivotSequence) {
        let (mut rows, mut columns, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for segment in &mut segments {
            let start = rows.len() as u32;
            columns.append_slice(&segment.axis(true).pivots);
            rows.append_all(std::mem::take(&mut segment.rows.pivots));
            segment.columns.pivots = Vec::new();
            steps.push(start..rows.len() as u32);
        }
        let (row_step, column_step) = (inverse(&rows), inverse(&columns));
        for_each(segments.iter_mut().zip(&steps), tasks.len() > 1, |(segment, steps)| {
            segment.rows.localize(steps, &row_step);
            segment.columns.localize(steps, &column_step);
        });
        (Self { form, tasks, segments, steps }, PivotSequence { rows, columns })
    }

    pub fn tally(&self) -> Tally {
        self.segments.iter().fold(Tally::default(), |sum, segment| sum + segment.tally)
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes() as u64).sum()
    }

    /// Reads the right-hand side through `load`, by steps. Only LU has a transpose of its own.
    pub fn solve<R: Row>(
        &self,
        kernels: &Kernels<T, R>,
        is_transposed: bool,
        load: impl Fn(usize) -> R + Sync,
    ) -> Solution<'_, T, R> {
        let is_transposed = is_transposed && !self.form.is_symmetric();
        let empty =
            || -> Vec<OnceLock<Vec<R>>> { self.tasks.iter().map(|_| OnceLock::new()).into_vec() };
        let (halfway, solved) = (empty(), empty());
        let Ok(()) = bottom_up::<Infallible>(&self.tasks, |at| {
            halfway[at].get_or_init(|| self.forward(at, (kernels, is_transposed), &load, &halfway));
            Ok(())
        });
        let halfway = halfway
            .into_iter()
            .map(|x| Mutex::new(x.into_inner().expect("every task has run")))
            .into_vec();
        top_down(&self.tasks, |at| {
            let x = std::mem::take(&mut *lock(&halfway[at]));
            solved[at].get_or_init(|| self.backward(at, (kernels, is_transposed), x, &solved));
        });
        let solved =
            solved.into_iter().map(|x| x.into_inner().expect("every task has run")).into_vec();
        Solution { factors: self, solved, mirror: kernels.mirror }
    }

    /// The task that took each step.
    pub fn owners(&self) -> Vec<u32> {
        self.steps
            .iter()
            .zip(0..)
            .flat_map(|(steps, task)| steps.clone().map(move |_| task))
            .into_vec()
    }

    fn forward<R: Row>(
        &self,
        at: usize,
        (kernels, is_transposed): (&Kernels<T, R>, bool),
        load: impl Fn(usize) -> R,
        done: &[OnceLock<Vec<R>>],
    ) -> Vec<R> {
        let (steps, axis) =
            (&self.steps[at], |task: usize| self.segments[task].axis(is_transposed));
        let mut x = memory::with_capacity(steps.len() + axis(at).later.len());
        x.extend(steps.clone().map(|step| load(step as usize)));
        x.set_length(steps.len() + axis(at).later.len(), R::zeroed());
        for &child in &self.tasks[at].children {
            let changes = &done[child].wait()[self.steps[child].len()..];
            for (place, &change) in axis(at).places(steps, &axis(child).later).zip(changes) {
                x[place] += change;
            }
        }
        (kernels.forward)(&self.segments[at], &mut x, is_transposed);
        x
    }

    /// In the Hermitian form this finds the conjugate of the solution, so that L is read as it is.
    fn backward<R: Row>(
        &self,
        at: usize,
        (kernels, is_transposed): (&Kernels<T, R>, bool),
        mut x: Vec<R>,
        done: &[OnceLock<Vec<R>>],
    ) -> Vec<R> {
        let (own, parent) = (self.steps[at].len(), self.tasks[at].parent as usize);
        let axis = |task: usize| self.segments[task].axis(!is_transposed);
        x.truncate(own);
        x.make_room(axis(at).later.len());
        if T::IS_COMPLEX {
            x.iter_mut().for_each(|y| *y = (kernels.mirror)(self.form, *y));
        }
        if let Some(known) = done.get(parent) {
            x.extend(
                axis(parent)
                    .places(&self.steps[parent], &axis(at).later)
                    .map(|place| known.wait()[place]),
            );
        }
        (kernels.backward)(&self.segments[at], &mut x, is_transposed);
        x
    }
}

/// A solution as the tasks have left it.
pub struct Solution<'a, T: Element, R> {
    factors: &'a Factors<T>,
    solved: Vec<Vec<R>>,
    mirror: fn(Form, R) -> R,
}

impl<T: Element, R: Row> Solution<'_, T, R> {
    /// The unknown of a step, which that task took.
    #[inline]
    pub fn at(&self, step: [u32; 2]) -> R {
        let value = *self.stored(step);
        if T::IS_COMPLEX { (self.mirror)(self.factors.form, value) } else { value }
    }

    #[inline]
    pub fn prefetch(&self, step: [u32; 2]) {
        prefetch(std::slice::from_ref(self.stored(step)), 0);
    }

    #[inline]
    fn stored(&self, [task, step]: [u32; 2]) -> &R {
        &self.solved[task as usize][(step - self.factors.steps[task as usize].start) as usize]
    }
}

/// An element of one vector, or of each in a block.
pub trait Row: bytemuck::Pod + AddAssign + Send + Sync {}

impl<R: bytemuck::Pod + AddAssign + Send + Sync> Row for R {}

/// What differs between those two.
pub struct Kernels<T: Element, R> {
    mirror: fn(Form, R) -> R,
    forward: fn(&Segment<T>, &mut [R], bool),
    backward: fn(&Segment<T>, &mut [R], bool),
}

impl<T: Element, U: Scalar> Kernels<T, U> {
    /// Working in `U` keeps rounded factors a linear map to the precision of the caller.
    pub const ONE: Self =
        Self { mirror: Form::mirror, forward: Segment::forward, backward: Segment::backward };
}

impl<T: Element> Kernels<T, Lanes<T>> {
    pub const BLOCK: Self = Self {
        mirror: |form, row| row.map(|value| form.mirror(value)),
        forward: Segment::forward_block,
        backward: Segment::backward_block,
    };
}
