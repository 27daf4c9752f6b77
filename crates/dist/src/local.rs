//! One rank's rows in a local numbering, on the host or on its device, and the inner backend's work on them.

use std::any::Any;
use std::panic::{AssertUnwindSafe, RefUnwindSafe};
use std::sync::{Arc, Mutex};

use sparsum_backend::{Borders, Result, Shape, Splice, Triplet};
use sparsum_matrix::{Csr, Scalar};

use crate::{Dist, lock};

#[derive(Clone)]
pub enum Local<T> {
    Host(Arc<Csr<T>>),
    Device(Arc<dyn Resident<T>>),
}

/// Rows that stay on the inner backend. A failure leaves them empty, and is kept for the next call that can report it.
pub trait Resident<T>: Any + Send + Sync + RefUnwindSafe {
    fn shape(&self) -> &dyn Shape;
    fn download(&self) -> Arc<Csr<T>>;
    fn rows_at(&self, rows: &[u32]) -> Arc<Csr<T>>;
    fn beyond(&self, rows: usize, own: usize) -> Vec<Triplet<T>>;
    fn spliced(&self, change: Splice<'_, T>) -> Local<T>;
    fn plus(&self, other: &Local<T>) -> Local<T>;
}

struct OnDevice<B: Borders, T: Scalar> {
    backend: Mutex<Dist<B>>,
    matrix: AssertUnwindSafe<B::Matrix<T>>,
}

fn empty<T: Scalar>(rows: usize, cols: usize) -> Arc<Csr<T>> {
    Csr::from_rows(cols, (0..rows).map(|_| [])).expect("it has no entries").into()
}

impl<B: Borders, T: Scalar> OnDevice<B, T> {
    fn with<V>(&self, work: impl FnOnce(&Dist<B>, &B::Matrix<T>) -> Result<V>) -> Option<V> {
        let backend = lock(&self.backend).clone();
        backend.deferred(work(&backend, &self.matrix))
    }
}

impl<B: Borders, T: Scalar> Resident<T> for OnDevice<B, T> {
    fn shape(&self) -> &dyn Shape {
        &*self.matrix
    }

    fn download(&self) -> Arc<Csr<T>> {
        self.with(|backend, a| backend.inner.download(a))
            .unwrap_or_else(|| empty(self.matrix.rows(), self.matrix.cols()))
    }

    fn rows_at(&self, rows: &[u32]) -> Arc<Csr<T>> {
        let pick = |Dist { inner, .. }: &Dist<B>, a: &B::Matrix<T>| {
            let ones = Csr::from_rows(a.rows(), rows.iter().map(|&row| [(row as usize, T::ONE)]));
            let ones = inner.upload(&ones.expect("rows of the matrix").into())?;
            inner.download(&inner.multiply(&ones, a)?)
        };
        let has_entries = !rows.is_empty() && self.matrix.entries() > 0;
        has_entries
            .then(|| self.with(pick))
            .flatten()
            .unwrap_or_else(|| empty(rows.len(), self.matrix.cols()))
    }

    fn beyond(&self, rows: usize, own: usize) -> Vec<Triplet<T>> {
        let may_have = rows > 0 && own < self.matrix.cols();
        may_have
            .then(|| self.with(|backend, a| backend.inner.beyond(a, rows, own)))
            .flatten()
            .unwrap_or_default()
    }

    fn spliced(&self, change: Splice<'_, T>) -> Local<T> {
        self.with(|backend, a| backend.keep(backend.inner.splice(a, change)?))
            .unwrap_or_else(|| Local::Host(empty(change.rows, change.gains.cols())))
    }

    fn plus(&self, other: &Local<T>) -> Local<T> {
        self.with(|backend, a| {
            backend.keep(backend.inner.add(a, T::ONE, &backend.operand(other)?)?)
        })
        .unwrap_or_else(|| Local::Host(empty(other.rows(), other.cols())))
    }
}

impl<T: Scalar> Local<T> {
    pub fn csr(&self) -> Arc<Csr<T>> {
        match self {
            Self::Host(csr) => csr.clone(),
            Self::Device(rows) => rows.download(),
        }
    }

    /// Some rows on the host: a matrix, and the row of each in it.
    pub fn rows_at(&self, rows: &[u32]) -> (Arc<Csr<T>>, Vec<u32>) {
        match self {
            Self::Host(csr) => (csr.clone(), rows.to_vec()),
            Self::Device(all) => (all.rows_at(rows), (0..rows.len() as u32).collect()),
        }
    }

    fn sizes(&self) -> [usize; 3] {
        match self {
            Self::Host(csr) => [csr.rows(), csr.cols(), csr.entries()],
            Self::Device(rows) => {
                let shape = rows.shape();
                [shape.rows(), shape.cols(), shape.entries()]
            }
        }
    }
}

impl<T: Scalar> Shape for Local<T> {
    fn rows(&self) -> usize {
        self.sizes()[0]
    }
    fn cols(&self) -> usize {
        self.sizes()[1]
    }
    fn entries(&self) -> usize {
        self.sizes()[2]
    }
}

impl<T> From<Csr<T>> for Local<T> {
    fn from(csr: Csr<T>) -> Self {
        Self::Host(csr.into())
    }
}

impl<B: Borders> Dist<B> {
    /// Hands rows to the inner backend.
    pub(crate) fn operand<T: Scalar>(&self, a: &Local<T>) -> Result<B::Matrix<T>> {
        self.check()?;
        match a {
            Local::Host(csr) => self.alone(self.inner.upload(csr)),
            Local::Device(rows) => {
                let own: Option<&OnDevice<B, T>> = (&**rows as &dyn Any).downcast_ref();
                Ok(own.expect("rows of this backend").matrix.clone())
            }
        }
    }

    /// Takes rows from the inner backend.
    pub(crate) fn keep<T: Scalar>(&self, a: B::Matrix<T>) -> Result<Local<T>> {
        if !self.is_resident {
            return self.alone(self.inner.download(&a)).map(Local::Host);
        }
        let rows = OnDevice { backend: self.clone().into(), matrix: AssertUnwindSafe(a) };
        Ok(Local::Device(Arc::new(rows)))
    }

    /// What the inner backend finds in some local matrices.
    pub(crate) fn with_local<T: Scalar, V, const N: usize>(
        &self,
        operands: [Local<T>; N],
        work: impl FnOnce([&B::Matrix<T>; N]) -> Result<V>,
    ) -> Result<V> {
        let operands = operands.iter().map(|a| self.operand(a)).collect::<Result<Vec<_>>>()?;
        self.alone(work(std::array::from_fn(|place| &operands[place])))
    }

    /// The matrix that it makes of them.
    pub(crate) fn local_matrix<T: Scalar, const N: usize>(
        &self,
        operands: [Local<T>; N],
        work: impl FnOnce([&B::Matrix<T>; N]) -> Result<B::Matrix<T>>,
    ) -> Result<Local<T>> {
        self.keep(self.with_local(operands, work)?)
    }

    /// The same for a product, which is empty if a factor is.
    pub(crate) fn local_product<T: Scalar, const N: usize>(
        &self,
        factors: [Local<T>; N],
        work: impl FnOnce([&B::Matrix<T>; N]) -> Result<B::Matrix<T>>,
    ) -> Result<Local<T>> {
        if factors.iter().any(|factor| factor.entries() == 0) {
            return Ok(Local::Host(empty(factors[0].rows(), factors[N - 1].cols())));
        }
        self.local_matrix(factors, work)
    }
}
