//! The CPU backend and its data.

use std::cell::Cell;
use std::sync::Arc;

use sparsum_backend::{Incidence, Result, Rowwise, Storage, host_memory};
use sparsum_matrix::{Csr, Scalar, Shared};

use crate::matrix::Matrix;
use crate::parallel;
use crate::rows::forecast::Forecast;
use crate::rows::survey::Kind;
use crate::spmv::operator::Operator;
use crate::spmv::triangle::Triangle;

/// The CPU backend. It runs on the current rayon pool.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cpu;

impl Rowwise for Cpu {
    fn absolute_sums<T: Scalar>(&self, a: &Matrix<T>) -> Result<Vec<T>> {
        Ok(a.forecast.vector(&a.csr, Kind::AbsoluteSum))
    }
}

impl Incidence for Cpu {}

impl Storage for Cpu {
    type Vector<T: Scalar> = Vec<T>;
    type Number<T: Scalar> = Cell<T>;
    type Matrix<T: Scalar> = Matrix<T>;
    type Operator<T: Scalar> = Operator<T>;
    type Triangle<T: Scalar> = Triangle<T>;
    type Recording = ();
    type Local = Self;

    const IS_HOST: bool = true;

    fn local(&self) -> &Self {
        self
    }

    fn zeros<T: Scalar>(&self, len: usize) -> Result<Vec<T>> {
        Ok(parallel::zeros(len))
    }

    fn number<T: Scalar>(&self) -> Result<Cell<T>> {
        Ok(Cell::new(T::ZERO))
    }

    fn read<T: Scalar>(&self, numbers: &[&Cell<T>]) -> Result<Vec<T>> {
        Ok(numbers.iter().map(|number| number.get()).collect())
    }

    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Vec<T>) -> Result<()> {
        parallel::copy(values, x);
        Ok(())
    }

    fn read_vector<T: Scalar>(&self, x: &Vec<T>, values: &mut [T]) -> Result<()> {
        parallel::copy(x, values);
        Ok(())
    }

    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Matrix<T>> {
        Ok(Matrix {
            csr: a.clone(),
            pattern: Arc::default(),
            is_input: true,
            forecast: Forecast::first().into(),
        })
    }

    fn upload_values<T: Scalar>(&self, values: &Shared<T>, like: &Matrix<T>) -> Result<Matrix<T>> {
        let csr = like.csr.with_values(values.clone()).expect("a value for each entry").into();
        Ok(Matrix {
            csr,
            pattern: like.pattern.clone(),
            is_input: true,
            forecast: like.forecast.next().into(),
        })
    }

    fn download<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        Ok(a.csr.clone())
    }

    fn to_solve_format<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<Operator<U>> {
        Ok(Operator::new(a, factor))
    }

    fn triangle<T: Scalar>(
        &self,
        strict: Csr<T>,
        inverse_diagonal: Vec<T>,
        upper: bool,
    ) -> Result<Triangle<T>> {
        Ok(Triangle::new(&strict, &inverse_diagonal, upper))
    }

    fn transposed_triangle<T: Scalar>(&self, a: &Triangle<T>) -> Result<Triangle<T>> {
        Ok(a.transposed())
    }

    fn triangles_in_place<T: Scalar>(
        &self,
        a: &Csr<T>,
        inverse_diagonal: &Arc<Vec<T>>,
    ) -> Option<[Triangle<T>; 2]> {
        Some(
            [false, true]
                .map(|upper| Triangle::in_place(a.clone(), inverse_diagonal.clone(), upper)),
        )
    }

    fn replay(&self, _: &mut (), work: impl FnOnce() -> Result<()>) -> Result<()> {
        work()
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        host_memory::check_room(bytes)
    }
}
