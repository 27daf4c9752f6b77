//! Some elements of the inner backend's vectors, as the host reaches them.

use std::any::Any;
use std::sync::{Arc, Mutex};

use sparsum_backend::{Algebra, Backend, Epilogue, Result};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar};

use crate::lock;
use crate::matrix::{from_cpu, on_cpu};
use crate::vector::Vector;

pub struct Selection<B: Backend, T: Scalar> {
    places: Vec<u32>,
    device: Option<Staging<B, T>>,
}

struct Staging<B: Backend, T: Scalar> {
    gather: B::Operator<T>,
    scatter: B::Operator<T>,
    packed: Mutex<B::Vector<T>>,
}

impl<B: Backend, U: Scalar> Selection<B, U> {
    pub fn new<T: Scalar>(inner: &B, places: Vec<u32>, len: usize) -> Result<Self> {
        if places.is_empty() || Vector::<B, U>::is_plain() {
            return Ok(Self { places, device: None });
        }
        let pick = Csr::from_rows(len, places.iter().map(|&place| [(place as usize, T::ONE)]));
        let pick = Arc::new(pick.expect("the places lie inside the vector"));
        let place = from_cpu(Cpu.transpose(&on_cpu(pick.clone())?, false)?)?;
        let to_solve_format = |matrix| inner.to_solve_format::<T, U>(&inner.upload(&matrix)?, 1.0);
        let packed = inner.zeros(places.len())?.into();
        let device = Some(Staging {
            gather: to_solve_format(pick)?,
            scatter: to_solve_format(place.into())?,
            packed,
        });
        Ok(Self { places, device })
    }

    pub fn read(&self, inner: &B, x: &B::Vector<U>, values: &mut [U]) -> Result<()> {
        if let Some(Staging { gather, packed, .. }) = &self.device {
            inner.apply::<U>(gather, x, &mut lock(packed), Epilogue::Set);
            inner.read_vector(&lock(packed), values)?;
        } else if let Some(x) = (x as &dyn Any).downcast_ref::<Vec<U>>() {
            values.iter_mut().zip(&self.places).for_each(|(to, &place)| *to = x[place as usize]);
        }
        Ok(())
    }

    pub fn add(&self, inner: &B, values: &[U], y: &mut B::Vector<U>) -> Result<()> {
        if let Some(Staging { scatter, packed, .. }) = &self.device {
            inner.write_vector(values, &mut lock(packed))?;
            inner.apply::<U>(scatter, &lock(packed), y, Epilogue::Add);
        } else if let Some(y) = (y as &mut dyn Any).downcast_mut::<Vec<U>>() {
            self.places.iter().zip(values).for_each(|(&place, &value)| y[place as usize] += value);
        }
        Ok(())
    }
}
