//! The constrained pressure residual preconditioner (Wallis, Kendall and Little, 1985), for cells
//! whose first unknown is a pressure: a smoother on everything, then multigrid on one combination of
//! each cell's equations. The combination cancels the cell's other unknowns (quasi-IMPES weights).

use std::fmt;

use sparsum_backend::{Backend, Epilogue, Error, MAX_CANDIDATES, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::cpr_drs;
use super::part::Nestable;
use crate::input::check_blocks;
use crate::keys::Keys;
use crate::krylov::Map;
use crate::matrices::selection;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable, Symmetry};

#[derive(Debug, Clone, PartialEq)]
pub struct CprParams<P> {
    pub block: usize,
    /// The rows that belong to cells, before those of wells; zero for all.
    active_rows: usize,
    /// Dynamic row sums, in place of the weights above.
    row_sums: Option<cpr_drs::Params>,
    pub pressure: P,
    pub whole: P,
}

impl<P: Nestable> CprParams<P> {
    pub fn new(with_row_sums: bool, whole: P) -> Self {
        Self {
            block: 2,
            active_rows: 0,
            row_sums: with_row_sums.then(cpr_drs::Params::default),
            pressure: P::default(),
            whole,
        }
    }

    /// The rows of a cell, unless some parameter refers to particular rows.
    pub fn node_size(&self) -> Option<usize> {
        let has_weights = self.row_sums.as_ref().is_some_and(|params| params.weights.is_some());
        (self.active_rows == 0 && !has_weights).then_some(self.block)
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "cpr, cpr_drs: the unknowns of a cell, of which the first is the pressure";
        keys.within("block_size", &mut self.block, 1..=MAX_CANDIDATES, help);
        let help = "cpr, cpr_drs: the leading rows that belong to cells; 0 for all";
        keys.any("active_rows", &mut self.active_rows, help);
        self.row_sums.iter_mut().for_each(|params| params.visit(keys));
        let help = "cpr, cpr_drs: the pressure preconditioner (class amg)";
        keys.like(["pprecond.", "precond."], help, |keys| self.pressure.visit(keys));
        let help = "cpr, cpr_drs: the preconditioner of everything (class relaxation)";
        keys.like(["sprecond.", "precond."], help, |keys| self.whole.visit(keys));
    }
}

impl<P: Nestable> fmt::Display for CprParams<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{0}x{0} blocks; p: {1}; s: {2}", self.block, self.pressure, self.whole)
    }
}

struct Cpr<B: Backend, T: Scalar, P> {
    backend: B,
    params: CprParams<P>,
    whole: Boxed<B, T>,
    pressure: Boxed<B, T>,
    /// The weights `W`, and `W A`: together they give the pressure residual in one short pass each.
    weights: B::Operator<T>,
    minus_weighted: B::Operator<T>,
    scatter: B::Operator<T>,
    /// `W` and `C`, from which a transposed solve starts.
    matrices: [B::Matrix<T>; 2],
    /// That of the products between the two stages.
    work: Work,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

pub fn build<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: CprParams<P>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    assemble(backend, a, params, [None, None], hints)
}

fn assemble<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: CprParams<P>,
    [old_whole, old_pressure]: [Option<Boxed<B, T>>; 2],
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let (rows, block) = (a.rows(), params.block);
    let active = if params.active_rows == 0 { rows } else { params.active_rows };
    if active > rows {
        return Err(Error::Parameter(format!(
            "active_rows is {active}, but the matrix has {rows}"
        )));
    }
    check_blocks(backend, active, block)?;
    let pick = |stride, len| {
        selection::<B, T>(backend, (0..active as u32).step_by(stride).into_vec(), len, |_| 1.0)
    };
    let weights = match &params.row_sums {
        Some(row_sums) => row_sums.weighting::<B, T>(backend, a, [block, active])?,
        None if active == rows => {
            backend.multiply(&pick(block, rows)?, &backend.invert_blocks(a, block)?)?
        }
        None => {
            let cells = pick(1, rows)?;
            let inner = backend.submatrix(&cells, a, &backend.transpose(&cells, false)?)?;
            backend.submatrix(
                &pick(block, active)?,
                &backend.invert_blocks(&inner, block)?,
                &cells,
            )?
        }
    };
    let scatter = backend.transpose(&pick(block, rows)?, false)?;
    let weighted = backend.multiply(&weights, a)?;
    let matrix = backend.multiply(&weighted, &scatter)?;
    let known = Hints { symmetry: Symmetry::General, ..hints.of_part(backend, &matrix, None)? };
    Ok(Box::new(Cpr {
        backend: backend.clone(),
        whole: params.whole.renew(old_whole, backend, a, hints)?,
        pressure: params.pressure.renew(old_pressure, backend, &matrix, known)?,
        weights: backend.to_solve_format::<T, T>(&weights, 1.0)?,
        minus_weighted: backend.to_solve_format::<T, T>(&weighted, -1.0)?,
        scatter: backend.to_solve_format::<T, T>(&scatter, 1.0)?,
        work: Work::product::<T>(&weighted, 1) + Work::product::<T>(&weights, 1) * 2,
        b: backend.zeros(matrix.rows())?,
        x: backend.zeros(matrix.rows())?,
        matrices: [weights, scatter],
        params,
    }))
}

impl<B: Backend, T: Scalar, P> Map<B, T> for Cpr<B, T, P> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        // x = M_s b
        self.whole.apply(b, x)?;
        // x += C M_p W (b - A x), where C puts each pressure into its cell
        self.backend.apply::<T>(&self.weights, b, &mut self.b, Epilogue::Set);
        self.backend.apply::<T>(&self.minus_weighted, x, &mut self.b, Epilogue::Add);
        self.pressure.apply(&self.b, &mut self.x)?;
        self.backend.apply::<T>(&self.scatter, &self.x, x, Epilogue::Add);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.whole.is_replayable() && self.pressure.is_replayable()
    }
}

impl<B: Backend, T: Solvable, P: Nestable> Preconditioner<B, T> for Cpr<B, T, P> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self {
            backend,
            params,
            whole,
            pressure,
            weights,
            minus_weighted,
            scatter,
            matrices,
            b,
            x,
            ..
        } = *self;
        drop((weights, minus_weighted, scatter, matrices, b, x));
        assemble(&backend, a, params, [whole, pressure].map(Some), hints)
    }

    fn for_transpose(&self, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let backend = &self.backend;
        let [spread, gather] = self.matrices.each_ref().map(|own| backend.transpose(own, false));
        let (spread, gather) = (spread?, gather?);
        let response = backend.multiply(a, &spread)?;
        let matrix = backend.multiply(&gather, &response)?;
        let known = Hints { symmetry: Symmetry::General, ..hints.of_part(backend, &matrix, None)? };
        let convert = |matrix| backend.to_solve_format::<T, T>(matrix, 1.0);
        Ok(Box::new(Transposed {
            backend: backend.clone(),
            whole: self.whole.for_transpose(a, hints)?,
            pressure: self.pressure.for_transpose(&matrix, known)?,
            operators: [convert(&gather)?, convert(&response)?, convert(&spread)?],
            work: self.work,
            b: backend.zeros(matrix.rows())?,
            x: backend.zeros(matrix.rows())?,
            rest: backend.zeros(a.rows())?,
        }))
    }

    fn describe(&self, description: &mut Description) {
        self.pressure.describe(description);
        self.whole.describe(description);
        description.work += self.work;
    }
}

/// The transpose of the two stages, which takes the pressure first.
struct Transposed<B: Backend, T: Scalar> {
    backend: B,
    whole: Boxed<B, T>,
    pressure: Boxed<B, T>,
    /// `Cᵀ`, `Aᵀ Wᵀ` and `Wᵀ`.
    operators: [B::Operator<T>; 3],
    work: Work,
    b: B::Vector<T>,
    x: B::Vector<T>,
    rest: B::Vector<T>,
}

impl<B: Backend, T: Scalar> Map<B, T> for Transposed<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, [gather, response, spread]) = (&self.backend, &self.operators);
        // p = M_pᵀ Cᵀ b
        backend.apply::<T>(gather, b, &mut self.b, Epilogue::Set);
        self.pressure.apply(&self.b, &mut self.x)?;
        // x = M_sᵀ (b - Aᵀ Wᵀ p) + Wᵀ p
        backend.apply::<T>(response, &self.x, &mut self.rest, Epilogue::Residual(b));
        self.whole.apply(&self.rest, x)?;
        backend.apply::<T>(spread, &self.x, x, Epilogue::Add);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.whole.is_replayable() && self.pressure.is_replayable()
    }
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Transposed<B, T> {
    fn update(self: Box<Self>, _: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        unreachable!("new values end the solver of the transpose")
    }

    fn describe(&self, description: &mut Description) {
        self.pressure.describe(description);
        self.whole.describe(description);
        description.work += self.work;
    }
}
