//! A preconditioner for `[A B; C D]` with a few dense rows `C` and columns `B`, from any method `M` for the rest:
//! the exact inverse of `[M⁻¹ B; C D]`. Keller, Gould and Wathen, "Constraint preconditioning for indefinite
//! linear systems", 2000.

use std::any::Any;
use std::sync::Arc;

use sparsum_backend::{Algebra, Backend, Epilogue, Error, Result, Shape, Storage};
use sparsum_matrix::Csr;

use super::method::{Method, Renewal};
use crate::auto::{Analysis, Border, FallbackChain};
use crate::config::Plan;
use crate::krylov::Map;
use crate::matrices::{own_rows, selection};
use crate::precond::{Boxed, Description, Hints, Preconditioner, Solvable, Work};
use crate::problem::Problem;

struct Bordered<B: Backend, T: Solvable> {
    rest: Problem<B, T>,
    method: Method<B, T>,
    /// The way to the rest and back, and the same for the border.
    ways: [B::Operator<T>; 4],
    /// `[C D]`.
    rows: B::Operator<T>,
    /// The columns of `[-M B; I]`.
    responses: Vec<B::Vector<T>>,
    of_rest: [B::Vector<T>; 2],
    /// For this rank's share of the border, which has so many rows.
    of_border: ([B::Vector<T>; 2], usize),
    /// That of `D - C M B`, which every rank has whole.
    inverse: Arc<Csr<T>>,
}

/// The `mirror` is what this has built for the transposed matrix.
pub fn build<B: Backend, T: Solvable>(
    problem: &Problem<B, T>,
    plan: &Plan,
    analysis: &Analysis,
    chain: &mut FallbackChain,
    (expects_updates, mirror): (bool, Option<&dyn Preconditioner<B, T>>),
) -> Result<Boxed<B, T>> {
    let Border { own: border, count, rest: of_rest } =
        analysis.border.as_deref().ok_or_else(|| {
            Error::Parameter("system.border needs a matrix with a few dense rows or columns".into())
        })?;
    let (backend, (rest, pick), count) = (&problem.backend, problem.without(border)?, *count);
    let mirror = mirror.and_then(|mirror| (mirror as &dyn Any).downcast_ref::<Bordered<B, T>>());
    let renewal =
        Renewal { expects_updates, mirror: mirror.map(|own| &own.method), ..Renewal::NONE };
    let method =
        Method::new(&rest, &Plan { border: false, ..plan.clone() }, of_rest, chain, renewal)?;
    let pick_border = selection::<B, T>(backend, border.clone(), problem.rows(), |_| 1.0)?;
    let convert = |matrix: &B::Matrix<T>| backend.to_solve_format::<T, T>(matrix, 1.0);
    let back = |matrix| convert(&backend.transpose(matrix, false)?);
    let mut own = Bordered {
        ways: [convert(&pick)?, back(&pick)?, convert(&pick_border)?, back(&pick_border)?],
        rows: convert(&backend.multiply(&pick_border, &problem.matrix)?)?,
        responses: Vec::new(),
        inverse: Csr::from_rows(0, [[]; 0]).expect("an empty matrix").into(),
        of_rest: [rest.vector()?, rest.vector()?],
        of_border: ([backend.zeros(border.len())?, backend.zeros(border.len())?], border.len()),
        rest,
        method,
    };
    let (mut unit, mut column, mut complement) = (problem.vector()?, problem.vector()?, Vec::new());
    for k in 0..count {
        let values = own_rows(&pick_border).map(|i| if i == k { -T::ONE } else { T::ZERO });
        let (values, mut response) = (Vec::from_iter(values), problem.vector()?);
        backend.apply::<T>(&own.ways[3], &backend.vector(&values)?, &mut unit, Epilogue::Set);
        backend.apply::<T>(&problem.operator, &unit, &mut column, Epilogue::Set);
        own.solve_rest(&column, &mut response)?;
        backend.add_scaled(-T::ONE, &unit, &mut response);
        backend.apply::<T>(&own.rows, &response, &mut own.of_border.0[0], Epilogue::Set);
        complement.push(own.gather_border()?);
        own.responses.push(response);
    }
    let rows = (0..count).map(|i| complement.iter().map(move |column| column[i]).enumerate());
    let (local, complement) =
        (backend.local(), Csr::from_rows(count, rows).expect("a small square"));
    own.inverse =
        local.download(&local.invert_blocks(&local.upload(&complement.into())?, count)?)?;
    Ok(Box::new(own))
}

impl<B: Backend, T: Solvable> Bordered<B, T> {
    /// The first vector of the border, from all ranks.
    fn gather_border(&self) -> Result<Vec<T>> {
        let (backend, ([values, _], len)) = (&self.rest.backend, &self.of_border);
        Ok(backend.communicator().concatenate(&backend.to_host::<T>(values, *len)?))
    }

    /// `x = [M 0; 0 0] b`.
    fn solve_rest(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, [r, spare]) = (&self.rest.backend, &mut self.of_rest);
        backend.apply::<T>(&self.ways[0], b, r, Epilogue::Set);
        self.method.precondition(&self.rest, [r, spare])?;
        backend.apply::<T>(&self.ways[1], r, x, Epilogue::Set);
        Ok(())
    }
}

impl<B: Backend, T: Solvable> Map<B, T> for Bordered<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.solve_rest(b, x)?;
        // t = (D - C M B)⁻¹ (b_border - C x);  x += [-M B; I] t
        let (backend, [rest, load]) = (&self.rest.backend, &mut self.of_border.0);
        backend.apply::<T>(&self.ways[2], b, load, Epilogue::Set);
        backend.apply::<T>(&self.rows, x, rest, Epilogue::Residual(load));
        let rest = self.gather_border()?;
        for (k, response) in self.responses.iter().enumerate() {
            let weight = self.inverse.row(k).fold(T::ZERO, |sum, (j, value)| sum + value * rest[j]);
            backend.add_scaled(weight, response, x);
        }
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        false
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Bordered<B, T> {
    fn update(self: Box<Self>, _: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        unreachable!("a method with a border does not expect updates")
    }

    fn describe(&self, description: &mut Description) {
        description.add(&Description { pivots: None, ..self.method.describe() });
        description.work +=
            Work::vectors::<T>(3, self.rest.matrix.all_rows()) * (3 + self.responses.len());
    }
}
