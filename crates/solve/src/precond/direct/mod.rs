//! A sparse factorisation as a preconditioner. The host orders, the backend eliminates if it can, and the
//! Krylov method around it does the iterative refinement.

mod device;
pub mod gathered;
pub mod local;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sparsum_backend::{Backend, Error, Result, Shape, host_memory};
use sparsum_direct::{Accuracy, Factorization, Form, Symbolic, SymmetryHint, Tally, Target};
use sparsum_graph::Error::{StructurallySingular, TooLarge};
use sparsum_matrix::{Csr, LANES};

use super::interface::{Boxed, Description, Exact, Hints, Preconditioner, Solvable, Symmetry};
use super::work::Work;
use crate::first_rank;
use crate::keys::{Keys, choice};
use crate::krylov::Map;
use crate::matrices::sorted_on_host;
use device::OnDevice;

choice! {
    /// The precision of exact factors.
    Precision { Auto = "auto", Single = "single", Double = "double" }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DirectParams {
    /// The tolerance of the low-rank blocks; zero for factors without.
    pub compression: f64,
    pub precision: Precision,
}

impl DirectParams {
    pub const EXACT: Self = Self { compression: 0.0, precision: Precision::Auto };
    pub const DOUBLE: Self = Self { compression: 0.0, precision: Precision::Double };

    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "direct: the error allowed in each block of the scaled factors, which are then compressed and in single precision; 0 for exact ones";
        keys.within("compression", &mut self.compression, 0.0..=1.0, help);
        keys.when(self.compression == 0.0, |keys| {
            let help = "direct: the precision of exact factors; single ones that fail a test are replaced by double ones";
            keys.any("factors", &mut self.precision, help);
        });
    }

    /// Where such factors are computed.
    pub fn target(self, is_on_host: bool) -> Target {
        if is_on_host || self.compression > 0.0 { Target::Host } else { Target::Device }
    }

    fn accuracy(self, is_refined: bool) -> Accuracy {
        match self.precision {
            _ if self.compression > 0.0 => Accuracy::Compressed(self.compression),
            Precision::Single => Accuracy::Single,
            Precision::Auto if is_refined => Accuracy::Refinable,
            Precision::Auto | Precision::Double => Accuracy::Double,
        }
    }
}

pub fn order<T: Solvable>(a: &Csr<T>, symmetry: Symmetry, target: Target) -> Result<Symbolic> {
    let hint = if symmetry == Symmetry::Hermitian {
        SymmetryHint::Hermitian
    } else {
        SymmetryHint::General
    };
    Symbolic::new(a, hint, target).map_err(failure)
}

/// What is asked of the factors, whatever the values.
#[derive(Clone, Copy)]
pub struct Request {
    pub params: DirectParams,
    /// Whether an outer method refines what they give.
    pub is_refined: bool,
}

pub struct Direct<B: Backend, T: Solvable> {
    backend: B,
    request: Request,
    /// The solver of the transposed matrix may share them.
    factors: Arc<Mutex<Factors<B, T>>>,
    is_transposed: bool,
}

enum Factors<B: Backend, T: Solvable> {
    Host(Box<Factorization<T>>),
    Device(Box<OnDevice<B, T>>),
}

/// The factors of a part of another preconditioner.
pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: DirectParams,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let request = Request { params, is_refined: false };
    if const { B::IS_SPREAD } {
        let whole = first_rank::whole::<B, T>(backend, a, hints.budget)?;
        return gathered::build(backend, (a, whole), None, request, hints);
    }
    Ok(Box::new(Direct::ordered(backend, (a, &sorted_on_host(backend, a)?), None, request, hints)?))
}

impl<B: Backend, T: Solvable> Direct<B, T> {
    /// Follows a `plan` for these very values, if there is one already.
    pub fn ordered(
        backend: &B,
        (a, host): (&B::Matrix<T>, &Arc<Csr<T>>),
        plan: Option<Symbolic>,
        request: Request,
        hints: Hints<'_, B, T>,
    ) -> Result<Self> {
        let (target, room) = (request.params.target(B::IS_HOST), room(hints.budget, a.rows()));
        let plan = plan.map_or_else(|| order(host, hints.symmetry, target), Ok)?;
        let device = if target == Target::Device { OnDevice::new(backend, &plan)? } else { None };
        let factors = match device
            .map(|device| device.factorized(backend, a, request, room))
            .transpose()?
            .flatten()
        {
            Some(device) => Factors::Device(device.into()),
            None => {
                let factors = Factorization::new(
                    host,
                    &plan,
                    request.params.accuracy(request.is_refined),
                    room,
                );
                Factors::Host(factors.map_err(failure)?.into())
            }
        };
        Ok(Self::of(backend, request, factors))
    }

    /// Follows a plan that was made without the entries off the diagonal. None if those do not suit it, or if the
    /// host would have to eliminate.
    pub fn outlined(
        backend: &B,
        a: &B::Matrix<T>,
        plan: &Symbolic,
        request: Request,
        budget: u64,
    ) -> Result<Option<Self>> {
        let device = match OnDevice::new(backend, plan)? {
            Some(device) if device.suits(a)? => {
                device.factorized(backend, a, request, room(budget, a.rows()))?
            }
            _ => None,
        };
        Ok(device.map(|device| Self::of(backend, request, Factors::Device(device.into()))))
    }

    fn of(backend: &B, request: Request, factors: Factors<B, T>) -> Self {
        Self {
            backend: backend.clone(),
            request,
            factors: Arc::new(factors.into()),
            is_transposed: false,
        }
    }

    fn factors(&self) -> MutexGuard<'_, Factors<B, T>> {
        self.factors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn description(&self) -> Description {
        match &*self.factors() {
            Factors::Device(device) => device.description(),
            Factors::Host(factors) => {
                // As measured against the rows of a sparse triangle, which are read more slowly than dense panels.
                let share = if self.request.params.compression > 0.0 { 0.3 } else { 0.6 };
                Description {
                    host_work: vec!["factorisation and its substitutions".into()],
                    work: Work {
                        chained_bytes: share * factors.plan().cost().bytes as f64,
                        ..Work::default()
                    },
                    ..described(factors.plan(), factors.tally(), factors.shortcut())
                }
            }
        }
    }

    fn substitute(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>, is_block: bool) -> Result<()> {
        let is_transposed = self.is_transposed;
        match &mut *self.factors() {
            Factors::Device(device) => device.eliminator.substitute(b, x, is_transposed),
            Factors::Host(factors) => {
                let len =
                    factors.plan().fronts().row_order.len() * if is_block { LANES } else { 1 };
                let solve = |b: &[T], x: &mut [T]| match is_block {
                    true => factors.solve_block(
                        bytemuck::cast_slice(b),
                        bytemuck::cast_slice_mut(x),
                        is_transposed,
                    ),
                    false => factors.solve(b, x, is_transposed),
                };
                let mut written = Ok(());
                self.backend.show_to_host::<T>(b, len, &mut |b| {
                    written = self.backend.fill_from_host::<T>(x, len, &mut |x| solve(b, x))
                })?;
                written
            }
        }
    }
}

/// `shortcut` says how the factors fall short of double precision, if they do.
fn described(plan: &Symbolic, tally: Tally, shortcut: Option<&str>) -> Description {
    let form = plan.fronts().form;
    Description {
        factorization: Some(form.name(tally, shortcut)),
        perturbed_pivots: tally.perturbed,
        // Rounding to single precision may turn a small pivot's sign.
        pivots: shortcut.is_none().then_some((tally, form == Form::Hermitian)),
        ..Description::default()
    }
}

/// The memory that the factors of so many rows may take.
fn room(budget: u64, rows: usize) -> u64 {
    // Looking costs more than a small solve does, and even dense factors of so few rows are small.
    if rows <= 1 << 10 { budget } else { budget.min(host_memory::available() / 10 * 9) }
}

impl<B: Backend, T: Solvable> Map<B, T> for Direct<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.substitute(b, x, false)
    }

    fn is_replayable(&self) -> bool {
        matches!(*self.factors(), Factors::Device(_))
    }
}

impl<B: Backend, T: Solvable> Exact<B, T> for Direct<B, T> {
    fn is_hermitian(&self) -> bool {
        let form = match &*self.factors() {
            Factors::Host(factors) => factors.plan().fronts().form,
            Factors::Device(device) => device.plan.fronts().form,
        };
        form == Form::Hermitian
    }

    fn transpose(&mut self) {
        self.is_transposed = !self.is_transposed;
    }

    fn apply_to_block(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        self.substitute(b, x, true)
    }
}

impl<B: Backend, T: Solvable> Preconditioner<B, T> for Direct<B, T> {
    /// Keeps the ordering and the fronts. The host sees the new values only if it eliminates, or if they
    /// need another scaling.
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let Self { backend, request, factors, .. } = *self;
        let old = match Arc::into_inner(factors).and_then(|factors| factors.into_inner().ok()) {
            None => None,
            Some(Factors::Host(factors)) => Some(factors.plan().clone()),
            Some(Factors::Device(device)) => {
                let is_same_size = device.plan.fronts().row_order.len() == a.rows();
                let rescaled = if is_same_size { device.rescaled(&backend, a)? } else { None };
                let renewed = rescaled.map(|device| {
                    device.factorized(&backend, a, request, room(hints.budget, a.rows()))
                });
                if let Some(device) = renewed.transpose()?.flatten() {
                    return Ok(Box::new(Self::of(
                        &backend,
                        request,
                        Factors::Device(device.into()),
                    )));
                }
                None
            }
        };
        let host = sorted_on_host(&backend, a)?;
        let plan = old.and_then(|old| old.rescaled(&host).ok());
        Ok(Box::new(Self::ordered(&backend, (a, &host), plan, request, hints)?))
    }

    fn for_transpose(&self, _: &B::Matrix<T>, _: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        if T::IS_COMPLEX && self.is_hermitian() {
            return Err(Error::Parameter("Hermitian factors serve the adjoint instead".into()));
        }
        let (backend, factors) = (self.backend.clone(), self.factors.clone());
        Ok(Box::new(Self { backend, factors, is_transposed: !self.is_transposed, ..*self }))
    }

    fn as_exact(&mut self) -> Option<&mut dyn Exact<B, T>> {
        if self.request.params.compression == 0.0 { Some(self) } else { None }
    }

    fn describe(&self, description: &mut Description) {
        description.add(&self.description());
    }
}

/// What a failure of the host's factorisations and orderings means for a solve.
pub fn failure(error: impl Into<sparsum_direct::Error>) -> Error {
    let error = error.into();
    match error {
        sparsum_direct::Error::MemoryLimit { .. } | sparsum_direct::Error::Graph(TooLarge) => {
            Error::OutOfMemory(error.to_string())
        }
        sparsum_direct::Error::Graph(StructurallySingular { row }) => Error::Singular(format!(
            "row {} and others have their entries in too few columns",
            row + 1
        )),
        _ => Error::Breakdown(error.to_string()),
    }
}
