//! What hierarchies keep, so that a matrix with new values needs no new coarsening.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use sparsum_matrix::Scalar;

use super::coarsener::Step;
use crate::seam::{Backend, Shape};

/// The way from one level to the next.
pub struct Joint<B: Backend, T: Scalar> {
    pub step: Step<B, T>,
    /// The unknowns of a node on the next level.
    pub block: usize,
    pub products: Option<B::Products>,
    /// The restriction and the interpolation, frozen in the hierarchy's precision.
    pub frozen: Option<Rc<dyn Any>>,
}

/// The joints of one hierarchy, finest first.
pub type Skeleton<B, T> = VecDeque<Joint<B, T>>;

/// The skeletons of a preconditioner's hierarchies, in the order in which it builds them.
pub struct Skeletons<B: Backend, T: Scalar> {
    old: RefCell<VecDeque<Skeleton<B, T>>>,
    new: RefCell<VecDeque<Skeleton<B, T>>>,
}

impl<B: Backend, T: Scalar> Default for Skeletons<B, T> {
    fn default() -> Self {
        Self { old: RefCell::default(), new: RefCell::default() }
    }
}

impl<B: Backend, T: Scalar> Skeletons<B, T> {
    /// Offers what one setup has kept to the next.
    pub fn handed_on(self) -> Self {
        Self { old: self.new, new: RefCell::default() }
    }

    /// The skeleton for the next hierarchy, if there is one of its size.
    pub(super) fn take(&self, rows: usize) -> Option<Skeleton<B, T>> {
        let skeleton = self.old.borrow_mut().pop_front()?;
        (skeleton.front()?.step.p.rows() == rows).then_some(skeleton)
    }

    pub(super) fn keep(&self, skeleton: Skeleton<B, T>) {
        self.new.borrow_mut().push_back(skeleton);
    }
}
