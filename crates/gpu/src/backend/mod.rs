//! The backend seam on a CUDA card. After the upload, only counts and scalars come back.

mod algebra;
mod coarsening;
mod early;
mod interpolation;
mod kernels;
mod matrix;
mod numbers;
mod operator;
mod parts;
mod product;
mod replay;
mod rowwise;
mod triangle;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use sparsum_backend::{Result, Storage};
use sparsum_matrix::{Csr, Scalar};

use crate::Device;
use crate::launch::{Grid, MOST_BLOCKS};
use crate::memory::{self, Buffer};
use crate::sources::Unit;
use crate::stream::{Recording, Stream};
use matrix::Matrix;
use numbers::{Number, Registers};

/// The CUDA backend: a handle to one card, for use on one thread.
#[derive(Clone)]
pub struct Cuda {
    stream: Rc<Stream>,
    registers: Rc<Registers>,
    multiprocessors: usize,
    early: Rc<RefCell<Vec<early::Early>>>,
}

impl Cuda {
    /// Takes over an open card.
    pub fn new(device: Device) -> Result<Self> {
        let multiprocessors = device.multiprocessors;
        let stream = Rc::new(Stream::new(device)?);
        Ok(Self {
            registers: Rc::new(Registers::new(&stream)?),
            stream,
            multiprocessors,
            early: Rc::default(),
        })
    }

    /// Loads the kernels for complex systems all at once; otherwise each is loaded when needed.
    pub fn load_complex_kernels(&self) -> Result<()> {
        self.stream.device.borrow_mut().load(Unit::all(true))
    }

    /// The card's product name.
    pub fn name(&self) -> String {
        self.stream.device.borrow().name().into()
    }

    /// The most device memory that was allocated at one time, in bytes.
    pub fn peak_bytes(&self) -> u64 {
        self.stream.peak_bytes.get()
    }

    fn buffer<T>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::new(&self.stream, len)
    }

    fn zeroed<T>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeroed(&self.stream, len)
    }

    /// A grid that fills the card, for a kernel that loops over `count` items.
    fn looping(&self, count: usize) -> Grid {
        let grid = Grid::threads(count);
        // A multiple of every number of blocks that a multiprocessor commonly holds at once.
        Grid { blocks: grid.blocks.clamp(1, (24 * self.multiprocessors).min(MOST_BLOCKS)), ..grid }
    }
}

impl Storage for Cuda {
    type Vector<T: Scalar> = Buffer<T>;
    type Number<T: Scalar> = Number<T>;
    type Matrix<T: Scalar> = Matrix<T>;
    type Operator<T: Scalar> = operator::Operator<T>;
    type Triangle<T: Scalar> = triangle::Triangle<T>;
    type Recording = Recording;

    const IS_HOST: bool = false;

    fn zeros<T: Scalar>(&self, len: usize) -> Result<Buffer<T>> {
        self.zeroed(len)
    }

    fn number<T: Scalar>(&self) -> Result<Number<T>> {
        self.new_number()
    }

    fn read<T: Scalar>(&self, numbers: &[&Number<T>]) -> Result<Vec<T>> {
        self.registers.read(numbers)
    }

    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Buffer<T>) -> Result<()> {
        x.write(values)
    }

    fn read_vector<T: Scalar>(&self, x: &Buffer<T>, values: &mut [T]) -> Result<()> {
        x.read(0, values)
    }

    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Matrix<T>> {
        self.send_matrix(&mut self.early.take(), a)
    }

    fn upload_values<T: Scalar>(&self, a: &Arc<Csr<T>>, like: &Matrix<T>) -> Result<Matrix<T>> {
        assert_eq!(a.entries(), like.values.len());
        Ok(like.with_values(Buffer::from_host(&self.stream, a.values())?))
    }

    fn download<T: Scalar>(&self, a: &Matrix<T>) -> Result<Arc<Csr<T>>> {
        a.to_host().map(Arc::new)
    }

    fn to_solve_format<T: Scalar, U: Scalar>(
        &self,
        a: &Matrix<T>,
        factor: f64,
    ) -> Result<operator::Operator<U>> {
        self.new_operator(a, factor)
    }

    fn triangle<T: Scalar>(
        &self,
        strict: Csr<T>,
        inverse_diagonal: Vec<T>,
        upper: bool,
    ) -> Result<triangle::Triangle<T>> {
        self.new_triangle(&strict, &inverse_diagonal, upper)
    }

    fn replay(&self, recording: &mut Recording, work: impl FnOnce() -> Result<()>) -> Result<()> {
        recording.replay(&self.stream, work)
    }

    fn synchronize(&self) -> Result<()> {
        self.stream.synchronize()
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        memory::check_room(&self.stream, bytes)
    }
}
