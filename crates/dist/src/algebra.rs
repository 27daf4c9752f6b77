//! Matrices from matrices, across the ranks.

use sparsum_matrix::Scalar;
use sparsum_solve::seam::{Algebra, Diagonal, Shape, Storage, Survey};
use sparsum_solve::{Cpu, Error, Result};

use crate::layout::{Layout, Numbering};
use crate::matrix::{Entry, from_cpu, on_cpu};
use crate::storage::Vector;
use crate::{Dist, Inner, Matrix};

/// The own rows of two matrices, in one numbering of their columns.
pub fn alike<T: Scalar>(
    pair: [&Matrix<T>; 2],
) -> Result<([sparsum_solve::cpu::Matrix<T>; 2], Numbering)> {
    let wide = pair[0].frame.columns.with(pair[1].frame.columns.ghosts.iter().copied());
    let [a, b] = pair.map(|a| on_cpu(a.widened(a.rows(), &wide, Vec::new())));
    Ok(([a?, b?], wide))
}

impl<B: Inner> Dist<B> {
    /// The identity matrix from one layout of the same indices to another.
    fn mover<T: Scalar>(&self, from: &Layout, to: &Layout) -> Result<Matrix<T>> {
        let (offsets, ids): (_, Vec<u64>) = ((0..=to.len()).collect(), to.own().collect());
        Matrix::from_global(&self.world, [to, from], offsets, &ids, vec![T::ONE; to.len()])
    }
}

impl<B: Inner> Algebra for Dist<B> {
    type Products = ();

    fn survey<T: Scalar>(&self, a: &Matrix<T>) -> Result<Survey> {
        let mut own = Cpu.survey(&a.on_cpu()?)?;
        own.empty -= (a.csr.rows() - a.rows()) as u64;
        Ok(Survey::of_parts(&self.world.each(own)))
    }

    fn diagonal<T: Scalar>(&self, a: &Matrix<T>, kind: Diagonal) -> Result<Vector<B, T>> {
        self.vector(&Cpu.diagonal(&a.on_cpu()?, kind)?[..a.rows()])
    }

    fn scale<T: Scalar>(
        &self,
        left: Option<&Vector<B, T>>,
        a: &Matrix<T>,
        right: Option<&Vector<B, T>>,
    ) -> Result<Matrix<T>> {
        let [left, right] = [left, right].map(|side| side.map(|x| self.on_host(x)).transpose());
        let (mut left, right) = (left?, right?.map(|right| a.frame.halo().extend(right, 1)));
        left.iter_mut().for_each(|left| left.resize(a.csr.rows(), T::ZERO));
        a.derived(a.frame.columns.clone(), Cpu.scale(left.as_ref(), &a.on_cpu()?, right.as_ref())?)
    }

    fn add<T: Scalar>(&self, a: &Matrix<T>, factor: T, b: &Matrix<T>) -> Result<Matrix<T>> {
        let ([left, right], wide) = alike([a, b])?;
        a.derived(wide, Cpu.add(&left, factor, &right)?)
    }

    fn transpose<T: Scalar>(&self, a: &Matrix<T>, conjugate: bool) -> Result<Matrix<T>> {
        let (offsets, columns, values) =
            from_cpu(Cpu.transpose(&a.on_cpu()?, conjugate)?)?.into_parts();
        // SAFETY: the rows after the own ones are empty, so no entry has come from them.
        let part =
            unsafe { sparsum_matrix::Csr::new_unchecked(a.rows(), offsets, columns, values) };
        let columns = Numbering::spanning(&a.frame.rows, []);
        Ok(Matrix::assemble(&self.world, &a.frame.columns, &columns, &part))
    }

    fn multiply<T: Scalar>(&self, a: &Matrix<T>, b: &Matrix<T>) -> Result<Matrix<T>> {
        let (right, columns) = b.rows_for(&a.frame);
        a.derived(columns, Cpu.multiply(&a.on_cpu()?, &on_cpu(right)?)?)
    }

    /// Each rank multiplies with its own rows of `a`, the largest factor, which so stays in place.
    /// It needs the rows of `p` that those reach and the columns of `r` that reach them.
    fn galerkin<T: Scalar>(
        &self,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let (right, columns) = p.rows_for(&a.frame);
        let (fine, own) = (Numbering::spanning(&a.frame.rows, []), a.frame.rows.own());
        let border = r.frame.border.iter().flat_map(|&row| r.global_row(row as usize));
        let foreign = border.filter(|entry| !own.contains(&{ entry.column }));
        let arrived = Entry::route(&self.world, &a.frame.rows, foreign, |entry| entry.column);
        // With as many rows as columns, the CPU backend can go by tiles.
        let mirrored = columns.ghosts.iter().copied().filter(|_| r.frame.rows == columns.layout);
        let rows =
            Numbering::spanning(&r.frame.rows, arrived.iter().map(|e| e.row).chain(mirrored));
        let left = r.narrowed((rows.len(), a.csr.rows()), Entry::localize(&arrived, &rows, &fine));
        let part = Cpu.galerkin(&on_cpu(left)?, &a.on_cpu()?, &on_cpu(right)?)?;
        Ok(Matrix::assemble(&self.world, &rows, &columns, &from_cpu(part)?))
    }

    fn repeated_galerkin<T: Scalar>(
        &self,
        _: &mut Option<()>,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        self.galerkin(r, a, p)
    }

    fn thin<T: Scalar>(&self, a: &Matrix<T>, share: f64) -> Result<Matrix<T>> {
        a.derived(a.frame.columns.clone(), Cpu.thin(&a.on_cpu()?, share)?)
    }

    fn condense<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        let (columns, size) = (&a.frame.columns, block as u64);
        if !columns.layout.keeps_whole(block) {
            return Err(Error::Parameter(format!(
                "a node of {block} unknowns is split between two ranks; give the block size with -b"
            )));
        }
        let layout = columns.layout.map(|start| start / size);
        let nodes = Numbering::spanning(&layout, columns.ghosts.iter().map(|id| id / size));
        let whole =
            columns.with(nodes.ghosts.iter().flat_map(|node| node * size..(node + 1) * size));
        let rows = if whole == *columns {
            a.on_cpu()
        } else {
            on_cpu(a.widened(whole.len(), &whole, vec![]))
        };
        Ok(Matrix::new(&self.world, &layout, nodes, from_cpu(Cpu.condense(&rows?, block)?)?))
    }

    fn invert_blocks<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        let layout = &a.frame.rows;
        if layout.keeps_whole(block) {
            let inverse = Cpu.invert_blocks(&on_cpu(a.block())?, block)?;
            return a.derived(Numbering::spanning(layout, []), inverse);
        }
        let whole = layout.map(|start| start.next_multiple_of(block as u64));
        let (there, back) = (self.mover(layout, &whole)?, self.mover(&whole, layout)?);
        let inverse = self.invert_blocks(&self.submatrix(&there, a, &back)?, block)?;
        self.submatrix(&back, &inverse, &there)
    }
}
