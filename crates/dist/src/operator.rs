//! A frozen matrix: the diagonal block on the inner backend, and on the host the few rows that
//! reach the ghosts. The ghosts travel while the diagonal block is multiplied.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar};
use sparsum_solve::seam::{Algebra, Finish, Kernels, Shape, Storage};
use sparsum_solve::{Cpu, Result, cpu};

use crate::matrix::{Frame, from_cpu, on_cpu};
use crate::storage::Vector;
use crate::{Dist, Inner, Matrix};

pub struct Operator<B: Inner, T: Scalar> {
    frame: Rc<Frame>,
    /// Absent on a rank without rows.
    local: Option<B::Operator<T>>,
    /// The border rows in the ghosts' columns, if there are any.
    remote: Option<<Cpu as Storage>::Operator<T>>,
    /// The elements of `x` that others need, and the border rows of `y`.
    shared: Subset<B, T>,
    border: Subset<B, T>,
    buffers: RefCell<Buffers<T>>,
}

struct Buffers<T> {
    outgoing: Vec<T>,
    ghosts: Vec<T>,
    /// For each border row, its product with the ghosts, and another vector's element.
    sums: Vec<T>,
    factors: Vec<T>,
}

impl<B: Inner, U: Scalar> Operator<B, U> {
    pub(crate) fn new<T: Scalar>(inner: &B, a: &Matrix<T>, factor: f64) -> Result<Self> {
        let (frame, own) = (a.frame.clone(), a.cols());
        let (shared, ghosts) = (frame.halo().shared.clone(), frame.columns.ghosts.len());
        let block = || if own > 0 { a.block() } else { a.narrowed((a.rows(), 1), vec![]).into() };
        let local = (a.rows() > 0).then(|| inner.freeze::<T, U>(&inner.upload(&block())?, factor));
        let remote = (ghosts > 0).then(|| {
            let beyond = |&row: &u32| {
                a.csr.row(row as usize).filter_map(|(j, value)| Some((j.checked_sub(own)?, value)))
            };
            let rows = Csr::from_rows(ghosts, frame.border.iter().map(beyond));
            Cpu.freeze::<T, U>(&cpu::Matrix::from(rows.expect("part of a valid matrix")), factor)
        });
        let [outgoing, ghosts, sums, factors] =
            [shared.len(), ghosts, frame.border.len(), frame.border.len()]
                .map(|len| vec![U::ZERO; len]);
        Ok(Self {
            local: local.transpose()?,
            remote: remote.transpose()?,
            shared: Subset::new::<T>(inner, shared, own)?,
            border: Subset::new::<T>(inner, frame.border.clone(), a.rows())?,
            buffers: Buffers { outgoing, ghosts, sums, factors }.into(),
            frame,
        })
    }

    /// Multiplies and finishes, and returns this rank's part of a dot product that is asked for.
    pub(crate) fn apply(
        &self,
        backend: &Dist<B>,
        x: &Vector<B, U>,
        y: &mut Vector<B, U>,
        finish: &Finish<'_, Dist<B>, U>,
    ) -> Result<U> {
        let (inner, Buffers { outgoing, ghosts, sums, factors }) =
            (&backend.inner, &mut *self.buffers.borrow_mut());
        // The neighbours wait for a message whatever happens here.
        backend.deferred(self.shared.read(inner, &x.inner, outgoing));
        let mut dot = Ok(U::ZERO);
        self.frame
            .halo()
            .overlap(outgoing, ghosts, &mut || dot = self.multiply(inner, x, y, finish));
        let Some(remote) = &self.remote else { return dot };
        let mut dot = dot?;
        Cpu.apply(remote, ghosts, sums, Finish::Set);
        match *finish {
            Finish::Set | Finish::Add => {}
            Finish::Residual(_) => sums.iter_mut().for_each(|sum| *sum = -*sum),
            Finish::Dot(with, _) => {
                self.border.read(inner, &with.inner, factors)?;
                dot += Cpu.inner(factors, sums)?;
            }
            Finish::Relax { weights, gain, .. } => {
                self.border.read(inner, &weights.inner, factors)?;
                sums.iter_mut().zip(factors).for_each(|(sum, w)| *sum = (*w * *sum).scaled(-gain));
            }
        }
        self.border.add(inner, sums, &mut y.inner).map(|()| dot)
    }

    /// The diagonal block's share of that.
    fn multiply(
        &self,
        inner: &B,
        x: &Vector<B, U>,
        y: &mut Vector<B, U>,
        finish: &Finish<'_, Dist<B>, U>,
    ) -> Result<U> {
        let Some(local) = &self.local else { return Ok(U::ZERO) };
        let mut number = None;
        let finish = match *finish {
            Finish::Set => Finish::Set,
            Finish::Add => Finish::Add,
            Finish::Residual(b) => Finish::Residual(&b.inner),
            Finish::Dot(with, _) => Finish::Dot(&with.inner, &*number.insert(inner.number()?)),
            Finish::Relax { b, weights, keep, recall, gain } => {
                Finish::Relax { b: &b.inner, weights: &weights.inner, keep, recall, gain }
            }
        };
        inner.apply::<U>(local, &x.inner, &mut y.inner, finish);
        number.map_or(Ok(U::ZERO), |number| Ok(inner.read(&[&number])?[0]))
    }
}

/// Some elements of the inner backend's vectors, as the host reaches them.
struct Subset<B: Inner, T: Scalar> {
    places: Vec<u32>,
    device: Option<Staging<B, T>>,
}

struct Staging<B: Inner, T: Scalar> {
    gather: B::Operator<T>,
    scatter: B::Operator<T>,
    packed: RefCell<B::Vector<T>>,
}

impl<B: Inner, U: Scalar> Subset<B, U> {
    fn new<T: Scalar>(inner: &B, places: Vec<u32>, len: usize) -> Result<Self> {
        if places.is_empty() || TypeId::of::<B::Vector<U>>() == TypeId::of::<Vec<U>>() {
            return Ok(Self { places, device: None });
        }
        let pick = Csr::from_rows(len, places.iter().map(|&place| [(place as usize, T::ONE)]));
        let pick = Arc::new(pick.expect("the places lie inside the vector"));
        let place = from_cpu(Cpu.transpose(&on_cpu(pick.clone())?, false)?)?;
        let freeze = |matrix| inner.freeze::<T, U>(&inner.upload(&matrix)?, 1.0);
        let packed = inner.zeros(places.len())?.into();
        let device =
            Some(Staging { gather: freeze(pick)?, scatter: freeze(place.into())?, packed });
        Ok(Self { places, device })
    }

    fn read(&self, inner: &B, x: &B::Vector<U>, values: &mut [U]) -> Result<()> {
        if let Some(Staging { gather, packed, .. }) = &self.device {
            inner.apply::<U>(gather, x, &mut packed.borrow_mut(), Finish::Set);
            inner.read_vector(&packed.borrow(), values)?;
        } else if let Some(x) = (x as &dyn Any).downcast_ref::<Vec<U>>() {
            values.iter_mut().zip(&self.places).for_each(|(to, &place)| *to = x[place as usize]);
        }
        Ok(())
    }

    fn add(&self, inner: &B, values: &[U], y: &mut B::Vector<U>) -> Result<()> {
        if let Some(Staging { scatter, packed, .. }) = &self.device {
            inner.write_vector(values, &mut packed.borrow_mut())?;
            inner.apply::<U>(scatter, &packed.borrow(), y, Finish::Add);
        } else if let Some(y) = (y as &mut dyn Any).downcast_mut::<Vec<U>>() {
            self.places.iter().zip(values).for_each(|(&place, &value)| y[place as usize] += value);
        }
        Ok(())
    }
}
