//! The backend's data types, and their transfers.

use std::sync::Arc;

use sparsum_backend::{Result, Storage};
use sparsum_matrix::{Csr, Scalar, Shared, memory};

use super::cuda::Cuda;
use super::matrix::Matrix;
use super::operator::Operator;
use super::registers::Number;
use super::triangle::Triangle;
use crate::runtime::buffer::Buffer;
use crate::runtime::recording::Recording;

impl Storage for Cuda {
    type Vector<T: Scalar> = Buffer<T>;
    type Number<T: Scalar> = Number<T>;
    type Matrix<T: Scalar> = Matrix<T>;
    type Operator<T: Scalar> = Operator<T>;
    type Triangle<T: Scalar> = Triangle<T>;
    type Recording = Recording;
    type Local = Self;

    const IS_HOST: bool = false;

    fn local(&self) -> &Self {
        self
    }

    fn zeros<T: Scalar>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeroed(len)
    }

    fn number<T: Scalar>(&self) -> Result<Number<T>> {
        Number::new(&self.registers)
    }

    fn read<T: Scalar>(&self, numbers: &[&Number<T>]) -> Result<Vec<T>> {
        self.registers.read(numbers, &mut || Ok(()))
    }

    fn read_before<T: Scalar>(
        &self,
        numbers: &[&Number<T>],
        next: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<T>> {
        self.registers.read(numbers, next)
    }

    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Buffer<T>) -> Result<()> {
        x.write(values)
    }

    fn read_vector<T: Scalar>(&self, x: &Buffer<T>, values: &mut [T]) -> Result<()> {
        x.read(0, values)
    }

    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Matrix<T>> {
        let early = std::mem::take(&mut *self.early.lock());
        Matrix::from_host(&self.stream, a, early).map(Matrix::into_input)
    }

    fn upload_values<T: Scalar>(&self, values: &Shared<T>, like: &Matrix<T>) -> Result<Matrix<T>> {
        assert_eq!(values.len(), like.values.len());
        Ok(like.with_values(Buffer::from_host(&self.stream, values)?).into_input())
    }

    fn download<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        a.on_host(a.values.to_host()?).map(Arc::new)
    }

    fn download_pattern<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        a.on_host(memory::zeroed(a.values.len())).map(Arc::new)
    }

    fn to_solve_format<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<Operator<U>> {
        self.new_operator(a, factor)
    }

    fn triangle<T: Scalar>(
        &self,
        strict: Csr<T>,
        inverse_diagonal: Vec<T>,
        upper: bool,
    ) -> Result<Triangle<T>> {
        self.new_triangle(&strict, &inverse_diagonal, upper)
    }

    fn transposed_triangle<T: Scalar>(&self, a: &Triangle<T>) -> Result<Triangle<T>> {
        self.transpose_triangle(a)
    }

    fn replay(&self, recording: &mut Recording, work: impl FnOnce() -> Result<()>) -> Result<()> {
        recording.replay(&self.stream, work)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    fn device_bandwidth(&self) -> Option<f64> {
        Some(self.stream.device.properties.bandwidth)
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        self.stream.check_room(bytes)
    }
}
