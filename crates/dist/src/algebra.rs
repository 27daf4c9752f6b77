//! Matrices from matrices, across the ranks.

use std::sync::Arc;

use sparsum_backend::{Algebra, Backend, Diagonal, Result, Shape, Survey};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar};

use crate::layout::{Layout, Numbering};
use crate::matrix::{Entry, from_cpu, on_cpu};
use crate::vector::Vector;
use crate::{Dist, Matrix};

/// What `work` makes of the own rows of two matrices in one numbering of their columns, and that.
pub fn alike<T: Scalar, V>(
    [a, b]: [&Matrix<T>; 2],
    work: impl FnOnce(&sparsum_cpu::Matrix<T>, &sparsum_cpu::Matrix<T>) -> Result<V>,
) -> Result<(V, Numbering)> {
    let wide = a.frame.columns.with(b.frame.columns.ghosts.iter().copied());
    let [left, right] = Matrix::lend_both([a, b].map(|a| (a, a.widening(a.rows(), &wide, vec![]))));
    Ok((work(&on_cpu(left.csr())?, &on_cpu(right.csr())?)?, wide))
}

impl<B: Backend> Dist<B> {
    /// Has the inner backend make some product of local matrices.
    pub(crate) fn local_product<T: Scalar, const N: usize>(
        &self,
        factors: [Arc<Csr<T>>; N],
        work: impl FnOnce([&B::Matrix<T>; N]) -> Result<B::Matrix<T>>,
    ) -> Result<Csr<T>> {
        if factors.iter().any(|factor| factor.entries() == 0) {
            let empty = (0..factors[0].rows()).map(|_| []);
            return Ok(Csr::from_rows(factors[N - 1].cols(), empty).expect("it has no entries"));
        }
        let multiply = || {
            let factors =
                factors.iter().map(|a| self.inner.upload(a)).collect::<Result<Vec<_>>>()?;
            self.inner.download(&work(std::array::from_fn(|place| &factors[place]))?)
        };
        self.alone(multiply()).map(Arc::unwrap_or_clone)
    }

    /// The identity matrix from one layout of the same indices to another.
    fn mover<T: Scalar>(&self, from: &Layout, to: &Layout) -> Result<Matrix<T>> {
        let (offsets, ids): (_, Vec<u64>) = ((0..=to.len()).collect(), to.own().collect());
        Matrix::from_global(&self.world, [to, from], offsets, &ids, vec![T::ONE; to.len()])
    }
}

impl<B: Backend> Algebra for Dist<B> {
    type Products = ();

    fn survey<T: Scalar>(&self, a: &Matrix<T>) -> Result<Survey> {
        let mut own = Cpu.survey(&a.on_cpu()?)?;
        own.empty -= (a.csr().rows() - a.rows()) as u64;
        Ok(Survey::of_parts(&self.world.each(own)))
    }

    fn diagonal<T: Scalar>(&self, a: &Matrix<T>, kind: Diagonal) -> Result<Vector<B, T>> {
        self.adopt(Cpu.diagonal(&a.on_cpu()?, kind)?, a.rows())
    }

    fn scale<T: Scalar>(
        &self,
        left: Option<&Vector<B, T>>,
        a: &Matrix<T>,
        right: Option<&Vector<B, T>>,
    ) -> Result<Matrix<T>> {
        let [left, right] = [left, right].map(|side| side.map(|x| self.on_host(x)).transpose());
        let (mut left, right) = (left?, right?.map(|right| a.frame.halo().extend(right)));
        left.iter_mut().for_each(|left| left.resize(a.csr().rows(), T::ZERO));
        a.derived(a.frame.columns.clone(), Cpu.scale(left.as_ref(), &a.on_cpu()?, right.as_ref())?)
    }

    fn add<T: Scalar>(&self, a: &Matrix<T>, factor: T, b: &Matrix<T>) -> Result<Matrix<T>> {
        let (sum, wide) = alike([a, b], |a, b| Cpu.add(a, factor, b))?;
        a.derived(wide, sum)
    }

    fn transpose<T: Scalar>(&self, a: &Matrix<T>, conjugate: bool) -> Result<Matrix<T>> {
        let (offsets, columns, values) =
            from_cpu(Cpu.transpose(&a.on_cpu()?, conjugate)?)?.into_parts();
        // SAFETY: the rows after the own ones are empty, so no entry has come from them.
        let part = unsafe { Csr::new_unchecked(a.rows(), offsets, columns, values) };
        let columns = Numbering::spanning(&a.frame.rows, []);
        Ok(Matrix::assemble(
            &self.world,
            &a.frame.columns,
            &columns,
            part,
            a.frame.neighbours.to_owners(),
        ))
    }

    fn multiply<T: Scalar>(&self, a: &Matrix<T>, b: &Matrix<T>) -> Result<Matrix<T>> {
        let (left, (right, columns)) = (a.csr(), b.rows_for(&a.frame));
        let product = self.local_product([left, right.csr()], |[a, b]| self.inner.multiply(a, b));
        Ok(Matrix::new(&self.world, &a.frame.rows, columns, product?))
    }

    fn submatrix<T: Scalar>(
        &self,
        pick: &Matrix<T>,
        a: &Matrix<T>,
        place: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        if pick.frame.neighbours.are_linked {
            return self.multiply(&self.multiply(pick, a)?, place);
        }
        let ([left, middle], (right, columns)) =
            ([pick.on_cpu()?, a.on_cpu()?], place.rows_for(&a.frame));
        pick.derived(columns, Cpu.submatrix(&left, &middle, &on_cpu(right.csr())?)?)
    }

    /// Each rank multiplies with its own rows of `a`, the largest factor, which so stays in place.
    /// It needs the rows of `p` that those reach and the columns of `r` that reach them.
    fn galerkin<T: Scalar>(
        &self,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let (middle, fine) = (a.csr(), Numbering::spanning(&a.frame.rows, []));
        let neighbours = &r.frame.neighbours;
        let arrived = Entry::route(
            &self.world,
            &a.frame.rows,
            r.ghost_entries(),
            |e| e.column,
            neighbours.to_owners(),
        );
        let (widening, columns) = p.fetching(&a.frame);
        // With as many rows as columns, the CPU backend can go by blocks.
        let mirrored = columns.ghosts.iter().copied().filter(|_| r.frame.rows == columns.layout);
        let arrived_rows = arrived.iter().flatten().map(|entry| entry.row);
        let rows = Numbering::spanning(&r.frame.rows, arrived_rows.chain(mirrored));
        let narrowing =
            r.narrowing((rows.len(), middle.rows()), Entry::localize(arrived, &rows, &fine));
        let [left, right] = Matrix::lend_both([(r, narrowing), (p, widening)]);
        let part = self.local_product([left.csr(), middle, right.csr()], |[r, a, p]| {
            self.inner.galerkin(r, a, p)
        });
        drop((left, right));
        Ok(Matrix::assemble(&self.world, &rows, &columns, part?, neighbours.to_readers()))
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

    fn sparsify<T: Scalar>(&self, a: &Matrix<T>, share: f64) -> Result<Matrix<T>> {
        a.derived(a.frame.columns.clone(), Cpu.sparsify(&a.on_cpu()?, share)?)
    }

    fn amalgamate<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        let (nodes, loan) = a.in_whole_nodes(block)?;
        let graph = from_cpu(Cpu.amalgamate(&on_cpu(loan.csr())?, block)?)?;
        Ok(Matrix::new(&self.world, &nodes.layout.clone(), nodes, graph))
    }

    fn invert_blocks<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        let layout = &a.frame.rows;
        if layout.keeps_whole(block) {
            let (rows, columns) = match a.csr() {
                // The ghosts' empty rows make blocks of their own, which spares a copy.
                whole if whole.rows().is_multiple_of(block) => (whole, a.frame.columns.clone()),
                _ => (a.block(), Numbering::spanning(layout, [])),
            };
            return a.derived(columns, Cpu.invert_blocks(&on_cpu(rows)?, block)?);
        }
        let whole = layout.map(|start| start.next_multiple_of(block as u64));
        let (there, back) = (self.mover(layout, &whole)?, self.mover(&whole, layout)?);
        let inverse = self.invert_blocks(&self.submatrix(&there, a, &back)?, block)?;
        self.submatrix(&back, &inverse, &there)
    }
}
