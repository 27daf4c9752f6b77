//! A matrix of the setup, and what is known of its pattern.

use std::sync::{Arc, OnceLock};

use sparsum_backend::Shape;
use sparsum_matrix::{Csr, Scalar};

use crate::rows::forecast::Forecast;
use crate::spmv::{Layout, is_nodal};

/// A setup matrix on the host.
#[derive(Clone)]
pub struct Matrix<T> {
    pub(crate) csr: Arc<Csr<T>>,
    pub(crate) pattern: Arc<Pattern>,
    /// Whether the caller holds it anyway, so that multiplying it in place takes no memory.
    pub(crate) is_input: bool,
    pub(crate) forecast: Arc<Forecast<T>>,
}

/// What has been found out about a pattern. Matrices that are known to have the same one share this.
#[derive(Default)]
pub struct Pattern {
    pub(crate) layout: OnceLock<Arc<Layout>>,
    is_nodal: OnceLock<bool>,
    /// What a survey says of it.
    pub(crate) counts: OnceLock<[u64; 2]>,
}

impl<T: Scalar> Matrix<T> {
    pub(crate) fn is_nodal(&self) -> bool {
        *self.pattern.is_nodal.get_or_init(|| is_nodal(&self.csr))
    }
}

impl<T> From<Csr<T>> for Matrix<T> {
    fn from(csr: Csr<T>) -> Self {
        Self {
            csr: Arc::new(csr),
            pattern: Arc::default(),
            is_input: false,
            forecast: Arc::default(),
        }
    }
}

impl<T: Scalar> Shape for Matrix<T> {
    fn rows(&self) -> usize {
        self.csr.rows()
    }
    fn cols(&self) -> usize {
        self.csr.cols()
    }
    fn entries(&self) -> usize {
        self.csr.entries()
    }
}
