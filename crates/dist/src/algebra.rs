//! Matrices from matrices, across the ranks.

use sparsum_backend::{Algebra, Borders, Diagonal, Result, Shape, Survey};
use sparsum_matrix::Scalar;

use crate::layout::{Layout, Numbering};
use crate::matrix::Entry;
use crate::vector::Vector;
use crate::{Dist, Matrix};

impl<B: Borders> Dist<B> {
    /// What `work` makes of the own rows of two matrices in one numbering of their columns, and that.
    pub(crate) fn alike<T: Scalar, V>(
        &self,
        [a, b]: [&Matrix<T>; 2],
        work: impl FnOnce([&B::Matrix<T>; 2]) -> Result<V>,
    ) -> Result<(V, Numbering)> {
        let wide = a.frame.columns.with(b.frame.columns.ghosts.iter().copied());
        let loans = Matrix::lend_both([a, b].map(|a| (a, a.widening(a.rows(), &wide, vec![]))));
        Ok((self.with_local(loans.each_ref().map(|loan| loan.local()), work)?, wide))
    }

    /// The matrix that the inner backend makes of the own rows, in the same columns.
    pub(crate) fn row_by_row<T: Scalar>(
        &self,
        a: &Matrix<T>,
        work: impl FnOnce(&B::Matrix<T>) -> Result<B::Matrix<T>>,
    ) -> Result<Matrix<T>> {
        Ok(a.derived(a.frame.columns.clone(), self.local_matrix([a.local()], |[a]| work(a))?))
    }

    /// The same for a value in each row.
    pub(crate) fn of_rows<T: Scalar>(
        &self,
        a: &Matrix<T>,
        work: impl FnOnce(&B::Matrix<T>) -> Result<B::Vector<T>>,
    ) -> Result<Vector<B, T>> {
        self.leading(self.with_local([a.local()], |[a]| work(a))?, a.rows())
    }

    /// The identity matrix from one layout of the same indices to another.
    fn mover<T: Scalar>(&self, from: &Layout, to: &Layout) -> Result<Matrix<T>> {
        let (offsets, ids): (_, Vec<u64>) = ((0..=to.len()).collect(), to.own().collect());
        Matrix::from_global(&self.world, [to, from], offsets, &ids, vec![T::ONE; to.len()])
    }
}

impl<B: Borders> Algebra for Dist<B> {
    type Products = ();

    fn survey<T: Scalar>(&self, a: &Matrix<T>) -> Result<Survey> {
        let mut own = self.with_local([a.local()], |[a]| self.inner.survey(a))?;
        own.empty -= (a.local().rows() - a.rows()) as u64;
        Ok(Survey::of_parts(&self.world.each(own)))
    }

    fn diagonal<T: Scalar>(&self, a: &Matrix<T>, kind: Diagonal) -> Result<Vector<B, T>> {
        self.of_rows(a, |a| self.inner.diagonal(a, kind))
    }

    fn scale<T: Scalar>(
        &self,
        left: Option<&Vector<B, T>>,
        a: &Matrix<T>,
        right: Option<&Vector<B, T>>,
    ) -> Result<Matrix<T>> {
        let right = right.map(|right| self.extended(a.frame.halo(), right)).transpose()?;
        let left = left.map(|left| self.padded(left, a.local().rows())).transpose()?;
        let scaled = self
            .local_matrix([a.local()], |[a]| self.inner.scale(left.as_ref(), a, right.as_ref()));
        Ok(Matrix::in_frame(a.frame.clone(), scaled?))
    }

    fn add<T: Scalar>(&self, a: &Matrix<T>, factor: T, b: &Matrix<T>) -> Result<Matrix<T>> {
        let (sum, wide) = self.alike([a, b], |[a, b]| self.inner.add(a, factor, b))?;
        Ok(a.derived(wide, self.keep(sum)?))
    }

    fn transpose<T: Scalar>(&self, a: &Matrix<T>, conjugate: bool) -> Result<Matrix<T>> {
        let part = self.local_matrix([a.local()], |[a]| self.inner.transpose(a, conjugate))?;
        let (columns, partners) =
            (Numbering::spanning(&a.frame.rows, []), a.frame.neighbours.to_owners());
        Ok(Matrix::assemble(&self.world, &a.frame.columns, &columns, part, partners))
    }

    fn multiply<T: Scalar>(&self, a: &Matrix<T>, b: &Matrix<T>) -> Result<Matrix<T>> {
        let (left, (right, columns)) = (a.local(), b.rows_for(&a.frame));
        let product = self.local_product([left, right.local()], |[a, b]| self.inner.multiply(a, b));
        Ok(a.derived(columns, product?))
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
            ([pick.local(), a.local()], place.rows_for(&a.frame));
        let part = self.local_matrix([left, middle, right.local()], |[pick, a, place]| {
            self.inner.submatrix(pick, a, place)
        });
        Ok(pick.derived(columns, part?))
    }

    /// Each rank multiplies with its own rows of `a`, the largest factor, which so stays in place.
    /// It needs the rows of `p` that those reach and the columns of `r` that reach them.
    fn galerkin<T: Scalar>(
        &self,
        r: &Matrix<T>,
        a: &Matrix<T>,
        p: &Matrix<T>,
    ) -> Result<Matrix<T>> {
        let (middle, fine) = (a.local(), Numbering::spanning(&a.frame.rows, []));
        let neighbours = &r.frame.neighbours;
        let arrived = Entry::route(
            &self.world,
            &a.frame.rows,
            r.ghost_entries(),
            |e| e.column,
            neighbours.to_owners(),
        );
        let (widening, columns) = p.fetching(&a.frame);
        // With as many rows as columns, the inner backend can go by blocks.
        let mirrored = columns.ghosts.iter().copied().filter(|_| r.frame.rows == columns.layout);
        let arrived_rows = arrived.iter().flatten().map(|entry| entry.row);
        let rows = Numbering::spanning(&r.frame.rows, arrived_rows.chain(mirrored));
        let narrowing =
            r.narrowing((rows.len(), middle.rows()), Entry::localize(arrived, &rows, &fine));
        let [left, right] = Matrix::lend_both([(r, narrowing), (p, widening)]);
        let part = self.local_product([left.local(), middle, right.local()], |[r, a, p]| {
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
        self.row_by_row(a, |a| self.inner.sparsify(a, share))
    }

    fn amalgamate<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        let (nodes, loan) = a.in_whole_nodes(block)?;
        let graph = self.local_matrix([loan.local()], |[a]| self.inner.amalgamate(a, block))?;
        Ok(Matrix::new(&self.world, &nodes.layout.clone(), nodes, graph))
    }

    fn invert_blocks<T: Scalar>(&self, a: &Matrix<T>, block: usize) -> Result<Matrix<T>> {
        let layout = &a.frame.rows;
        if layout.keeps_whole(block) {
            let (rows, columns) = match a.local() {
                // The ghosts' empty rows make blocks of their own, which spares a copy.
                whole if whole.rows().is_multiple_of(block) => (whole, a.frame.columns.clone()),
                _ => (a.block(false), Numbering::spanning(layout, [])),
            };
            return Ok(a.derived(
                columns,
                self.local_matrix([rows], |[a]| self.inner.invert_blocks(a, block))?,
            ));
        }
        let whole = layout.map(|start| start.next_multiple_of(block as u64));
        let (there, back) = (self.mover(layout, &whole)?, self.mover(&whole, layout)?);
        let inverse = self.invert_blocks(&self.submatrix(&there, a, &back)?, block)?;
        self.submatrix(&back, &inverse, &there)
    }
}
