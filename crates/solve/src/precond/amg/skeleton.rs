//! What hierarchies keep, so that a matrix with new values needs no new coarsening.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use sparsum_backend::{Backend, Result, Shape};
use sparsum_matrix::Scalar;

use super::coarsener::Step;

/// The way from one level to the next.
pub struct Joint<B: Backend, T: Scalar> {
    pub step: Step<B, T>,
    /// The unknowns of a node on the next level.
    pub block: usize,
    pub products: Option<B::Products>,
    /// The coarse matrix, if it was sparsified.
    pub sparsified: Option<B::Matrix<T>>,
    /// The restriction and the interpolation, frozen in the hierarchy's precision.
    pub converted: Option<Rc<dyn Any>>,
}

/// The joints of one hierarchy, finest first.
pub type Skeleton<B, T> = VecDeque<Joint<B, T>>;

/// What the parts of a preconditioner keep, in the order in which it builds them.
pub struct Skeletons<B: Backend, T: Scalar> {
    hierarchies: Handover<Skeleton<B, T>>,
    others: Handover<Rc<dyn Any>>,
}

/// What the last setup has left, and what this one leaves.
struct Handover<V> {
    old: RefCell<VecDeque<V>>,
    new: RefCell<VecDeque<V>>,
}

impl<V> Handover<V> {
    fn of(old: RefCell<VecDeque<V>>) -> Self {
        Self { old, new: RefCell::default() }
    }
}

impl<B: Backend, T: Scalar> Default for Skeletons<B, T> {
    fn default() -> Self {
        Self {
            hierarchies: Handover::of(RefCell::default()),
            others: Handover::of(RefCell::default()),
        }
    }
}

impl<B: Backend, T: Scalar> Skeletons<B, T> {
    /// Offers what one setup has kept to the next.
    pub fn handed_on(self) -> Self {
        Self {
            hierarchies: Handover::of(self.hierarchies.new),
            others: Handover::of(self.others.new),
        }
    }

    /// What `make` gave at this point of the first setup.
    pub fn remember<V: 'static>(&self, make: impl FnOnce() -> Result<V>) -> Result<Rc<V>> {
        let old = self.others.old.borrow_mut().pop_front().and_then(|old| old.downcast().ok());
        let value = old.map_or_else(|| make().map(Rc::new), Ok)?;
        self.others.new.borrow_mut().push_back(value.clone());
        Ok(value)
    }

    /// The skeleton for the next hierarchy, if there is one of its size.
    pub(super) fn take(&self, rows: usize) -> Option<Skeleton<B, T>> {
        let skeleton = self.hierarchies.old.borrow_mut().pop_front()?;
        (skeleton.front()?.step.p.rows() == rows).then_some(skeleton)
    }

    pub(super) fn keep(&self, skeleton: Skeleton<B, T>) {
        self.hierarchies.new.borrow_mut().push_back(skeleton);
    }
}
