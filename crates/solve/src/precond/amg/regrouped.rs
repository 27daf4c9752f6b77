//! A preconditioner for the matrix with each node's unknowns side by side, where the system has them
//! in another order. An unknown that a support has removed comes back as a row of its own.

use std::sync::Arc;

use sparsum_backend::{Backend, Diagonal, Epilogue, Result, Shape};
use sparsum_graph::NONE;
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Csr, Scalar};

use crate::krylov::Map;
use crate::matrices::{diagonal_matrix, sorted};
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable};
use crate::structure::Nodes;

/// The way to the nodes' order and back, which outlasts the values.
struct Order<B: Backend, T: Scalar> {
    backend: B,
    nodes: Nodes,
    pick: B::Matrix<T>,
    place: B::Matrix<T>,
    gather: B::Operator<T>,
    scatter: B::Operator<T>,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

struct Regrouped<B: Backend, T: Scalar> {
    order: Order<B, T>,
    inner: Boxed<B, T>,
}

pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    nodes: Nodes,
    hints: Hints<'_, B, T>,
    inner: impl FnOnce(&B::Matrix<T>, Hints<'_, B, T>) -> Result<Boxed<B, T>>,
) -> Result<Boxed<B, T>> {
    let picks = nodes.rows.iter().map(|&row| (row != NONE).then_some((row as usize, T::ONE)));
    let pick = Csr::from_rows(a.rows(), picks).expect("a node's unknowns are rows");
    let pick = backend.upload(&Arc::new(pick))?;
    let place = backend.transpose(&pick, false)?;
    let order = Order {
        backend: backend.clone(),
        gather: backend.to_solve_format::<T, T>(&pick, 1.0)?,
        scatter: backend.to_solve_format::<T, T>(&place, 1.0)?,
        b: backend.zeros(pick.rows())?,
        x: backend.zeros(pick.rows())?,
        nodes,
        pick,
        place,
    };
    order.around(a, hints, inner)
}

impl<B: Backend, T: Solvable> Order<B, T> {
    fn around(
        self,
        a: &B::Matrix<T>,
        hints: Hints<'_, B, T>,
        inner: impl FnOnce(&B::Matrix<T>, Hints<'_, B, T>) -> Result<Boxed<B, T>>,
    ) -> Result<Boxed<B, T>> {
        let moved = hints.candidates.map(|(given, width)| {
            let given = self.backend.to_host::<T>(given, a.rows() * width)?;
            let of_row = |row: u32, k| given.get(row as usize * width + k).map_or(T::ZERO, |&v| v);
            let rows = self.nodes.rows.iter();
            self.backend
                .vector(&rows.flat_map(|&row| (0..width).map(move |k| of_row(row, k))).into_vec())
        });
        let moved = moved.transpose()?;
        let candidates = moved.as_ref().zip(hints.candidates.map(|given| given.1));
        let inner = inner(&self.matrix(a)?, Hints { candidates, ..hints })?;
        Ok(Box::new(Regrouped { order: self, inner }))
    }

    fn matrix(&self, a: &B::Matrix<T>) -> Result<B::Matrix<T>> {
        let Self { backend, nodes, pick, place, .. } = self;
        if pick.all_rows() == a.all_rows() {
            let moved = backend.submatrix(pick, a, place)?;
            // Products go by blocks only where the rows are sorted, as the host leaves them.
            return if B::IS_HOST { Ok(moved) } else { sorted(backend, &moved) };
        }
        // A removed unknown gets the diagonal of one that its node has kept.
        let inverses = backend.to_host::<T>(&backend.diagonal(a, Diagonal::Inverse)?, a.rows())?;
        let padding = nodes.rows.chunks(nodes.size).flat_map(|rows| {
            let kept =
                rows.iter().min().map_or(T::ONE, |&row| inverses[row as usize].inverse_or_zero());
            rows.iter().map(move |&row| if row == NONE { kept } else { T::ZERO })
        });
        let padding = diagonal_matrix::<B, T>(backend, padding.into_vec())?;
        backend.add(&backend.multiply(pick, &backend.multiply(a, place)?)?, T::ONE, &padding)
    }
}

impl<B: Backend, T: Scalar> Map<B, T> for Regrouped<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let own = &mut self.order;
        own.backend.apply::<T>(&own.gather, b, &mut own.b, Epilogue::Set);
        self.inner.apply(&own.b, &mut own.x)?;
        own.backend.apply::<T>(&own.scatter, &own.x, x, Epilogue::Set);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.inner.is_replayable()
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Regrouped<B, T> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { order, inner } = *self;
        order.around(a, hints, |a, hints| inner.update(a, hints))
    }

    fn for_transpose(&self, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Order { backend, nodes, .. } = &self.order;
        build(backend, a, nodes.copy(), hints, |a, hints| self.inner.for_transpose(a, hints))
    }

    fn describe(&self, description: &mut Description) {
        self.inner.describe(description);
    }
}
