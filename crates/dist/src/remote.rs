//! The entries of an operator that lie in the ghosts' columns. They stay on the host, and
//! correct the border rows of a product that was made without them.

use std::sync::Mutex;

use sparsum_backend::{Backend, Epilogue, Kernels, Result, Shape, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar};

use crate::selection::Selection;
use crate::vector::Vector;
use crate::{Dist, Matrix, lock};

pub struct Remote<B: Backend, T: Scalar> {
    entries: <Cpu as Storage>::Operator<T>,
    border: Selection<B, T>,
    /// For each border row, its product with the ghosts, and another vector's element.
    buffers: Mutex<[Vec<T>; 2]>,
}

impl<B: Backend, U: Scalar> Remote<B, U> {
    pub fn new<T: Scalar>(inner: &B, a: &Matrix<T>, factor: f64) -> Result<Self> {
        let (csr, own, border) = (a.csr(), a.cols(), &a.frame.border);
        let beyond = |&row: &u32| {
            csr.row(row as usize).filter_map(|(j, value)| Some((j.checked_sub(own)?, value)))
        };
        let rows = Csr::from_rows(a.frame.columns.ghosts.len(), border.iter().map(beyond));
        Ok(Self {
            entries: Cpu
                .to_solve_format::<T, U>(&rows.expect("part of a valid matrix").into(), factor)?,
            border: Selection::new::<T>(inner, border.clone(), a.rows())?,
            buffers: [(); 2].map(|()| vec![U::ZERO; border.len()]).into(),
        })
    }

    /// Corrects `y`, and returns the correction of a dot product that is asked for.
    pub fn correct(
        &self,
        inner: &B,
        ghosts: &Vec<U>,
        y: &mut Vector<B, U>,
        epilogue: &Epilogue<'_, Dist<B>, U>,
    ) -> Result<U> {
        let ([sums, factors], mut dot) = (&mut *lock(&self.buffers), U::ZERO);
        Cpu.apply(&self.entries, ghosts, sums, Epilogue::Set);
        match *epilogue {
            Epilogue::Set | Epilogue::Add => {}
            Epilogue::Residual(_) => sums.iter_mut().for_each(|sum| *sum = -*sum),
            Epilogue::Dot(with, _) => {
                self.border.read(inner, &with.inner(), factors)?;
                dot = Cpu.inner(factors, sums)?;
            }
            Epilogue::Relax { weights, gain, .. } => {
                self.border.read(inner, &weights.inner(), factors)?;
                sums.iter_mut().zip(factors).for_each(|(sum, w)| *sum = (*w * *sum).scaled(-gain));
            }
        }
        self.border.add(inner, sums, y.inner_mut()).map(|()| dot)
    }
}
