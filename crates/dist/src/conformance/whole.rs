//! The suite gives every rank all the data. This backend deals out the operands of each operation,
//! runs it on the ranks, and gathers the result.

use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::{Communicator, Result, Shape, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar, Shared};

use crate::layout::Layout;
use crate::number::Number;
use crate::operator::Operator;
use crate::vector::Vector;
use crate::{Dist, Matrix};

#[derive(Clone)]
pub struct Whole(pub Dist<Cpu>);

pub type Full<T> = sparsum_cpu::Matrix<T>;

impl Whole {
    /// This rank's uneven share of so many indices, in whole groups. It is empty on some for a few.
    pub fn share(&self, len: usize, group: usize) -> Range<usize> {
        let (rank, ranks) = (self.0.world.rank(), self.0.world.ranks());
        let bound = |rank: usize| {
            if rank == ranks { len } else { len / group * rank * rank / (ranks * ranks) * group }
        };
        bound(rank)..bound(rank + 1)
    }

    pub fn deal<T: Scalar>(&self, x: &[T]) -> Vector<Cpu, T> {
        self.0.vector(&x[self.share(x.len(), 1)]).unwrap()
    }

    pub fn gather<T: Scalar>(&self, x: &Vector<Cpu, T>) -> Vec<T> {
        self.0.communicator().concatenate(&self.0.on_host(x).unwrap())
    }

    /// Lets the ranks change their shares of a vector.
    pub fn change<T: Scalar, R>(
        &self,
        x: &mut Vec<T>,
        work: impl FnOnce(&mut Vector<Cpu, T>) -> R,
    ) -> R {
        let mut own = self.deal(x);
        let result = work(&mut own);
        *x = self.gather(&own);
        result
    }

    pub fn spread<T: Scalar>(&self, a: &Full<T>) -> Matrix<T> {
        self.spread_in_groups(a, 1)
    }

    pub fn spread_in_groups<T: Scalar>(&self, a: &Full<T>, group: usize) -> Matrix<T> {
        let (world, a) = (&self.0.world, Cpu.download(a).unwrap());
        let own = self.share(a.rows(), group);
        let [rows, cols] =
            [a.rows(), a.cols()].map(|len| Layout::of(world, self.share(len, group).len()));
        let places = a.offsets()[own.start]..a.offsets()[own.end];
        let offsets =
            a.offsets()[own.start..=own.end].iter().map(|offset| offset - places.start).collect();
        let columns = Vec::from_iter(a.columns()[places.clone()].iter().map(|&j| u64::from(j)));
        Matrix::from_global(world, [&rows, &cols], offsets, &columns, a.values()[places].to_vec())
            .unwrap()
    }

    /// The whole matrix, with sorted rows.
    pub fn join<T: Scalar>(&self, a: Result<Matrix<T>>) -> Result<Full<T>> {
        let (a, ranks) = (a?, self.0.communicator());
        let own = a.csr();
        let entries = 0..own.offsets()[a.rows()];
        let lengths =
            ranks.concatenate(&Vec::from_iter((0..a.rows()).map(|row| own.span(row).len())));
        let global = own.columns()[entries.clone()]
            .iter()
            .map(|&j| a.frame.columns.global(j as usize) as usize);
        let mut all = ranks
            .concatenate(&Vec::from_iter(global))
            .into_iter()
            .zip(ranks.concatenate(&own.values()[entries]));
        let row = |&len: &usize| {
            let mut row = Vec::from_iter(all.by_ref().take(len));
            row.sort_by_key(|entry| entry.0);
            row
        };
        Ok(Csr::from_rows(a.all_cols(), lengths.iter().map(row)).unwrap().into())
    }
}

impl Storage for Whole {
    type Vector<T: Scalar> = Vec<T>;
    type Number<T: Scalar> = Number<T>;
    type Matrix<T: Scalar> = Full<T>;
    type Operator<T: Scalar> = Operator<Cpu, T>;
    type Triangle<T: Scalar> = ();
    type Recording = ();
    type Local = Cpu;

    const IS_HOST: bool = true;

    fn local(&self) -> &Cpu {
        &Cpu
    }

    fn zeros<T: Scalar>(&self, len: usize) -> Result<Vec<T>> {
        Ok(self.gather(&self.0.zeros(self.share(len, 1).len())?))
    }

    fn number<T: Scalar>(&self) -> Result<Number<T>> {
        self.0.number()
    }

    fn read<T: Scalar>(&self, numbers: &[&Number<T>]) -> Result<Vec<T>> {
        self.0.read(numbers)
    }

    fn write_vector<T: Scalar>(&self, values: &[T], x: &mut Vec<T>) -> Result<()> {
        Cpu.write_vector(values, x)
    }

    fn read_vector<T: Scalar>(&self, x: &Vec<T>, values: &mut [T]) -> Result<()> {
        Cpu.read_vector(x, values)
    }

    fn upload<T: Scalar>(&self, a: &Arc<Csr<T>>) -> Result<Full<T>> {
        Cpu.upload(a)
    }

    fn upload_values<T: Scalar>(&self, values: &Shared<T>, like: &Full<T>) -> Result<Full<T>> {
        Cpu.upload_values(values, like)
    }

    fn download<T: Scalar>(&self, a: &Full<T>) -> Result<Arc<Csr<T>>> {
        Cpu.download(a)
    }

    fn to_solve_format<T: Scalar, U: Scalar>(
        &self,
        a: &Full<T>,
        factor: f64,
    ) -> Result<Operator<Cpu, U>> {
        self.0.to_solve_format(&self.spread(a), factor)
    }

    fn triangle<T: Scalar>(&self, _: Csr<T>, _: Vec<T>, _: bool) -> Result<()> {
        unreachable!("a triangle lies within one rank")
    }

    fn transposed_triangle<T: Scalar>(&self, (): &()) -> Result<()> {
        unreachable!("a triangle lies within one rank")
    }

    fn replay(&self, (): &mut (), work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.0.replay(&mut (), work)
    }

    fn communicator(&self) -> &dyn Communicator {
        self.0.communicator()
    }

    fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        self.0.check_room(bytes)
    }
}
