//! Scalars on the device. They share one array, so that any set of them is read in one copy.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::rc::Rc;

use sparsum_backend::{Coefficient, Error, Result};
use sparsum_matrix::Scalar;

use super::Cuda;
use crate::launch::{Argument, Grid, MOST_BLOCKS, fields, launch};
use crate::memory::Buffer;
use crate::stream::Stream;

const REGISTERS: usize = 1 << 14;

/// Room for the widest scalar.
type Slot = [f64; 2];

pub struct Registers {
    slots: Buffer<Slot>,
    used: RefCell<BTreeSet<usize>>,
    /// The scratch of a sum over a grid: one slot for each block, and their count.
    partials: Buffer<Slot>,
    arrivals: Buffer<u32>,
}

/// One scalar on the device.
pub struct Number<T> {
    index: usize,
    registers: Rc<Registers>,
    scalar: PhantomData<T>,
}

impl Registers {
    pub fn new(stream: &Rc<Stream>) -> Result<Self> {
        Ok(Self {
            slots: Buffer::zeroed(stream, REGISTERS)?,
            used: RefCell::default(),
            partials: Buffer::new(stream, MOST_BLOCKS)?,
            arrivals: Buffer::zeroed(stream, 1)?,
        })
    }

    pub fn read<T: Scalar>(&self, numbers: &[&Number<T>]) -> Result<Vec<T>> {
        let end = numbers.iter().map(|number| number.index + 1).max().unwrap_or(0);
        let mut slots = vec![[0.0; 2]; end];
        self.slots.read(0, &mut slots)?;
        Ok(numbers.iter().map(|number| bytemuck::cast_slice(&slots[number.index])[0]).collect())
    }
}

impl Cuda {
    pub(super) fn new_number<T: Scalar>(&self) -> Result<Number<T>> {
        let mut used = self.registers.used.borrow_mut();
        let index =
            used.iter().zip(0..).position(|(&taken, place)| taken != place).unwrap_or(used.len());
        if index == REGISTERS {
            return Err(Error::OutOfMemory(format!(
                "more than {REGISTERS} scalars are in use on the GPU"
            )));
        }
        used.insert(index);
        let number = Number { index, registers: self.registers.clone(), scalar: PhantomData };
        self.set_number(&Coefficient::of(T::ZERO), &number);
        Ok(number)
    }

    pub(super) fn set_number<T: Scalar>(
        &self,
        value: &Coefficient<'_, Self, T>,
        number: &Number<T>,
    ) {
        launch!(
            self,
            Vector::<T>::fill,
            Grid { threads: 32, ..Grid::threads(1) },
            1usize,
            value,
            number
        );
    }
}

impl<T> Drop for Number<T> {
    fn drop(&mut self) {
        self.registers.used.borrow_mut().remove(&self.index);
    }
}

impl<T> Argument for Number<T> {
    fn push(&self, words: &mut Vec<u64>) {
        words.push(self.registers.slots.at(self.index));
    }
}

impl<T: Scalar> Argument for Coefficient<'_, Cuda, T> {
    fn push(&self, words: &mut Vec<u64>) {
        fields![self.factor.re(), self.factor.im(), self.numerator, self.denominator].push(words);
    }
}

/// The kernels' `Total`: where a sum over the grid goes, if one is wanted.
pub struct Total<'a, T>(pub Option<&'a Number<T>>);

impl<T> Argument for Total<'_, T> {
    fn push(&self, words: &mut Vec<u64>) {
        match self.0 {
            Some(result) => {
                fields![result, result.registers.partials, result.registers.arrivals].push(words)
            }
            None => words.extend([0; 3]),
        }
    }
}
