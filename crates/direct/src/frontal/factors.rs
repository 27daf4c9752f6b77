//! The finished factors, and substitution along the tree of tasks.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::OnceLock;

use sparsum_graph::inverse;
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect, Grow};

use super::form::Form;
use super::segment::Segment;
use crate::element::Element;
use crate::kernels::for_each;
use crate::symbolic::{Task, bottom_up, top_down};

/// Rows and columns are numbered by the step that eliminated them.
pub struct Factors<T: Element> {
    form: Form,
    tasks: Vec<Task>,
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
        tasks: Vec<Task>,
        mut segments: Vec<Segment<T>>,
    ) -> (Self, PivotSequence) {
        let (mut rows, mut columns, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        for segment in &mut segments {
            let start = rows.len() as u32;
            columns.append_slice(&segment.column_axis().pivots);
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

    pub fn form(&self) -> Form {
        self.form
    }

    pub fn is_positive(&self) -> bool {
        self.segments.iter().all(|segment| segment.is_positive)
    }

    pub fn perturbed_pivots(&self) -> usize {
        self.segments.iter().map(|segment| segment.perturbed).sum()
    }

    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.bytes() as u64).sum()
    }

    /// Reads the right-hand side through `load`, and gives the solution to `store`, both by steps.
    /// Working in `U` keeps rounded factors a linear map to the precision of the caller.
    pub fn solve<U: Scalar>(
        &self,
        load: impl Fn(usize) -> U + Sync,
        mut store: impl FnMut(usize, U),
    ) {
        let empty =
            || -> Vec<OnceLock<Vec<U>>> { self.tasks.iter().map(|_| OnceLock::new()).into_vec() };
        let (halfway, solved) = (empty(), empty());
        let Ok(()) = bottom_up::<Infallible>(&self.tasks, |at| {
            halfway[at].get_or_init(|| self.forward(at, &load, &halfway));
            Ok(())
        });
        top_down(&self.tasks, |at| {
            solved[at].get_or_init(|| self.backward(at, halfway[at].wait(), &solved));
        });
        for (steps, x) in self.steps.iter().zip(&solved) {
            for (step, &value) in steps.clone().zip(x.wait()) {
                store(step as usize, self.form.mirror(value));
            }
        }
    }

    fn forward<U: Scalar>(
        &self,
        at: usize,
        load: impl Fn(usize) -> U,
        done: &[OnceLock<Vec<U>>],
    ) -> Vec<U> {
        let (segment, steps) = (&self.segments[at], &self.steps[at]);
        let mut x = memory::with_capacity(steps.len() + segment.rows.later.len());
        x.extend(steps.clone().map(|step| load(step as usize)));
        x.set_length(steps.len() + segment.rows.later.len(), U::ZERO);
        for &child in &self.tasks[at].children {
            let changes = &done[child].wait()[self.steps[child].len()..];
            for (&step, &change) in self.segments[child].rows.later.iter().zip(changes) {
                x[segment.rows.place(steps, step)] += change;
            }
        }
        segment.forward(&mut x);
        x
    }

    /// In the Hermitian form this finds the conjugate of the solution, so that L is read as it is.
    fn backward<U: Scalar>(&self, at: usize, halfway: &[U], done: &[OnceLock<Vec<U>>]) -> Vec<U> {
        let (own, parent) = (self.steps[at].len(), self.tasks[at].parent as usize);
        let columns = |task: usize| self.segments[task].column_axis();
        let known = columns(at)
            .later
            .iter()
            .map(|&step| done[parent].wait()[columns(parent).place(&self.steps[parent], step)]);
        let mut x: Vec<U> =
            halfway[..own].iter().map(|&y| self.form.mirror(y)).chain(known).into_vec();
        self.segments[at].backward(&mut x);
        x
    }
}
