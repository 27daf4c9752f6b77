//! The backend's data, and its transfers.

use std::sync::Arc;

use sparsum_backend::{Borders, Communicator, Grouping, Repartitioned, Result, Shape, Storage};
use sparsum_matrix::{Csr, Scalar, Shared};

use crate::Dist;
use crate::Matrix;
use crate::layout::{Layout, Numbering};
use crate::matrix::sorted;
use crate::number::Number;
use crate::operator::Operator;
use crate::repartition;
use crate::vector::Vector;

impl<B: Borders> Storage for Dist<B> {
    type Vector<T: Scalar> = Vector<B, T>;
    type Number<T: Scalar> = Number<T>;
    type Matrix<T: Scalar> = Matrix<T>;
    type Operator<T: Scalar> = Operator<B, T>;
    type Triangle<T: Scalar> = Option<B::Triangle<T>>;
    type Recording = ();
    type Local = B;

    const IS_HOST: bool = B::IS_HOST;
    const IS_SPREAD: bool = true;

    fn local(&self) -> &B {
        &self.inner
    }

    fn zeros<T: Scalar>(&self, len: usize) -> Result<Vector<B, T>> {
        self.alone(Vector::zeros(&self.inner, len))
    }

    fn number<T: Scalar>(&self) -> Result<Number<T>> {
        Ok(Number::zero())
    }

    fn read<T: Scalar>(&self, numbers: &[&Number<T>]) -> Result<Vec<T>> {
        let values = numbers.iter().map(|number| self.value(number)).collect();
        self.check().map(|()| values)
    }

    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Vector<B, T>) -> Result<()> {
        if x.len == 0 { Ok(()) } else { self.alone(self.inner.write_vector(values, x.inner_mut())) }
    }

    fn read_vector<T: Scalar>(&self, x: &Vector<B, T>, values: &mut [T]) -> Result<()> {
        self.check()?;
        if x.len == 0 { Ok(()) } else { self.alone(self.inner.read_vector(&x.inner(), values)) }
    }

    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Matrix<T>> {
        let [rows, cols] = [a.rows(), a.cols()].map(|len| Layout::of(&self.world, len));
        self.take_over(Matrix::new(
            &self.world,
            &rows,
            Numbering::spanning(&cols, []),
            Csr::clone(a),
        ))
    }

    fn upload_rows<T: Scalar>(&self, a: &Arc<Csr<T>>, own: usize) -> Result<Matrix<T>> {
        let [rows, cols] = [a.rows(), own].map(|len| Layout::of(&self.world, len));
        let (offsets, columns, values) = Csr::clone(a).into_parts();
        let columns = Vec::from_iter(columns.into_iter().map(u64::from));
        self.take_over(Matrix::from_global(&self.world, [&rows, &cols], offsets, &columns, values)?)
    }

    fn take_over<T: Scalar>(&self, a: Matrix<T>) -> Result<Matrix<T>> {
        if !self.is_resident || a.resident.is_some() {
            return Ok(a);
        }
        let rows = self.keep(self.operand(&a.local())?)?;
        Ok(a.also_on(rows))
    }

    fn upload_values<T: Scalar>(&self, values: &Shared<T>, like: &Matrix<T>) -> Result<Matrix<T>> {
        self.take_over(like.with_values(values))
    }

    fn download<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        Ok(match a.on_host().block(false).csr() {
            block if block.is_canonical() => block,
            block => sorted(Arc::unwrap_or_clone(block), 0..a.rows()).into(),
        })
    }

    fn to_solve_format<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<Operator<B, U>> {
        self.alone(Operator::new(self, a, factor))
    }

    fn triangle<T: Scalar>(
        &self,
        strict: Csr<T>,
        inverse_diagonal: Vec<T>,
        upper: bool,
    ) -> Result<Self::Triangle<T>> {
        let has_rows = strict.rows() > 0;
        self.alone(
            has_rows.then(|| self.inner.triangle(strict, inverse_diagonal, upper)).transpose(),
        )
    }

    fn transposed_triangle<T: Scalar>(&self, a: &Self::Triangle<T>) -> Result<Self::Triangle<T>> {
        self.alone(a.as_ref().map(|own| self.inner.transposed_triangle::<T>(own)).transpose())
    }

    fn replay(&self, (): &mut (), work: impl FnOnce() -> Result<()>) -> Result<()> {
        // Messages cannot be recorded.
        work()
    }

    fn synchronize(&self) -> Result<()> {
        self.check().and(self.alone(self.inner.synchronize()))
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        if B::IS_HOST {
            self.world.check_room(bytes)?;
        }
        self.communicator().agree(self.inner.check_room(bytes))
    }

    fn device_bandwidth(&self) -> Option<f64> {
        self.inner.device_bandwidth()
    }

    fn communicator(&self) -> &dyn Communicator {
        &self.world
    }

    fn is_scattered<T: Scalar>(&self, a: &Matrix<T>) -> bool {
        repartition::is_scattered(&a.frame)
    }

    fn repartition<T: Scalar>(
        &self,
        a: &Matrix<T>,
        grouping: Grouping<'_>,
    ) -> Option<Repartitioned<Self, T>> {
        repartition::repartition(a, grouping)
            .map(|(matrix, migration)| (matrix, Arc::new(migration) as _))
    }

    fn whole_rows<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        Ok(a.csr())
    }

    fn with_ghosts<T: Scalar>(&self, a: &Matrix<T>, x: Vec<T>) -> Vec<T> {
        a.frame.halo().extend(x)
    }
}
