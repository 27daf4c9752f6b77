//! The choice of the pivoting that suits a front.

use super::front::{Front, Outcome};
use super::{symmetric, unsymmetric};
use crate::element::Element;

impl<T: Element> Front<'_, T> {
    /// Eliminates what passes the pivot test, and subtracts that from the update.
    pub fn factor(&mut self, threshold: f64) -> Outcome {
        if self.form.is_symmetric() {
            symmetric::factor(self, threshold)
        } else {
            unsymmetric::factor(self, threshold)
        }
    }
}
