//! Scalars on the device. They share one array, so that any set of them is read in one copy.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use sparsum_backend::{Error, Result};
use sparsum_matrix::Scalar;

use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{Grid, MOST_BLOCKS, NULL};
use crate::runtime::launch::{Argument, Words, fields, launch};
use crate::runtime::stream::Stream;

const REGISTERS: usize = 1 << 14;

/// Room for the widest scalar.
type Slot = [f64; 2];

pub struct Registers {
    stream: Arc<Stream>,
    slots: Buffer<Slot>,
    used: Mutex<BTreeSet<usize>>,
    /// The scratch of a sum over a grid: one slot for each block, and their count. No kernel
    /// leaves anything in it, and the stream runs one at a time.
    partials: Buffer<Slot>,
    arrivals: Buffer<u32>,
}

/// One scalar on the device.
pub struct Number<T>(Arc<Claim>, PhantomData<T>);

/// The right to one slot.
struct Claim {
    index: usize,
    registers: Arc<Registers>,
}

impl Registers {
    pub fn new(stream: &Arc<Stream>) -> Result<Self> {
        Ok(Self {
            stream: stream.clone(),
            slots: Buffer::zeroed(stream, REGISTERS)?,
            used: Mutex::default(),
            partials: Buffer::new(stream, MOST_BLOCKS)?,
            arrivals: Buffer::zeroed(stream, 1)?,
        })
    }

    pub fn read<T: Scalar>(
        &self,
        numbers: &[&Number<T>],
        next: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Vec<T>> {
        assert!(numbers.iter().all(|number| std::ptr::eq(&*number.0.registers, self)));
        let end = numbers.iter().map(|number| number.0.index + 1).max().unwrap_or(0);
        let mut slots = vec![[0.0; 2]; end];
        self.slots.read_before(0, &mut slots, next)?;
        Ok(numbers.iter().map(|number| bytemuck::cast_slice(&slots[number.0.index])[0]).collect())
    }
}

impl<T: Scalar> Number<T> {
    pub(super) fn new(registers: &Arc<Registers>) -> Result<Self> {
        let mut used = registers.used.lock();
        let index =
            used.iter().zip(0..).position(|(&taken, place)| taken != place).unwrap_or(used.len());
        if index == REGISTERS {
            return Err(Error::OutOfMemory(format!(
                "more than {REGISTERS} scalars are in use on the GPU"
            )));
        }
        used.insert(index);
        drop(used);
        let number = Self(Arc::new(Claim { index, registers: registers.clone() }), PhantomData);
        number.set(&fields![0.0, 0.0, NULL, NULL]);
        Ok(number)
    }

    /// `value` is the kernels' `Coefficient`.
    pub(super) fn set(&self, value: &impl Argument) {
        let warp = Grid { threads: 32, ..Grid::threads(1) };
        launch!(self.0.registers, Vector::<T>::fill, warp, 1usize, value, self);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.registers.used.lock().remove(&self.index);
    }
}

impl<T> Argument for Number<T> {
    fn push(&self, words: &mut Words) {
        let Claim { index, registers } = &*self.0;
        let owner = || Arc::<Claim>::downgrade(&self.0) as _;
        words.push_address(registers.slots.at(*index), &registers.stream, owner);
    }
}

/// The kernels' `Total`: where a sum over the grid goes, if one is wanted.
pub struct Total<'a, T>(pub Option<&'a Number<T>>);

impl<T> Argument for Total<'_, T> {
    fn push(&self, words: &mut Words) {
        let registers = self.0.map(|result| &result.0.registers);
        let (partials, arrivals) = registers.map(|all| (&all.partials, &all.arrivals)).unzip();
        fields![self.0, partials, arrivals].push(words);
    }
}
