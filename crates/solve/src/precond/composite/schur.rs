//! Schur pressure correction for saddle points `[Kuu Kup; Kpu Kpp]`, after Elman, Silvester and
//! Wathen, "Finite elements and fast iterative solvers" (2014), chapters 4 and 9.

use std::fmt;
use std::rc::Rc;

use sparsum_backend::{Backend, Diagonal, Epilogue, Error, MAX_CANDIDATES, Result, Shape};
use sparsum_matrix::Scalar;

use super::InnerParams;
use super::commutator::Commutator;
use super::mask::Mask;
use super::nested::{self, Iteration};
use super::split::{Side, split};
use crate::keys::{Keys, choice};
use crate::krylov::Map;
use crate::precond::{Boxed, Class, Context, Description, Preconditioner, Solvable};

choice! {
    /// The part of the block factorisation that is applied: all of it, its upper triangle, or its
    /// diagonal with the pressure's sign turned, which makes it definite.
    SchurForm { Full = "1", Triangular = "2", Diagonal = "3" }
}

choice! {
    /// What the pressure's preconditioner stands for: the inverse of its matrix, or the
    /// least-squares commutator around that.
    SchurApproximation { Simple = "simple", Commutator = "lsc" }
}

choice! {
    /// How much of `Kpu D⁻¹ Kup` the pressure's matrix takes from `Kpp`.
    Adjustment { Nothing = "0", Diagonal = "1", All = "2" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SchurParams {
    pub mask: Mask,
    pub form: SchurForm,
    pub approximation: SchurApproximation,
    pub adjustment: Adjustment,
    /// Whether `D` holds the absolute row sums of `Kuu`, or else its diagonal.
    pub row_sums: bool,
    /// Whether `D⁻¹` stands for the flow solver in the matrix of a pressure iteration.
    pub cheap_complement: bool,
    pub flow: InnerParams,
    pub pressure: InnerParams,
}

impl Default for SchurParams {
    fn default() -> Self {
        Self {
            mask: Mask::default(),
            form: SchurForm::Triangular,
            approximation: SchurApproximation::Simple,
            adjustment: Adjustment::All,
            row_sums: false,
            cheap_complement: false,
            flow: InnerParams::default(),
            pressure: InnerParams::default(),
        }
    }
}

impl SchurParams {
    pub fn is_symmetric(&self) -> bool {
        self.form != SchurForm::Triangular
            && self.flow.is_symmetric()
            && self.pressure.is_symmetric()
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        self.mask.visit(keys);
        let help = "schur: 1 is pressure correction, with two flow solves; 2 is block triangular; 3 is block diagonal and definite, for minres";
        keys.any("type", &mut self.form, help);
        let help = "schur: lsc wraps the pressure preconditioner in the least-squares commutator";
        keys.any("approximation", &mut self.approximation, help);
        let help = "schur: the pressure preconditioner's matrix is Kpp less nothing (0), the diagonal (1) or all (2) of Kpu D^-1 Kup";
        keys.any("adjust_p", &mut self.adjustment, help);
        let help = "schur: D holds the absolute row sums of Kuu; false for its diagonal";
        keys.any("simplec_dia", &mut self.row_sums, help);
        keys.inert("verbose", "inner solves are not shown; -v shows the outer iteration");
        keys.group("usolver", |keys| visit_block(&mut self.flow, keys, "schur: the flow block's"));
        let role = "schur: the pressure block's";
        keys.group("psolver", |keys| visit_block(&mut self.pressure, keys, role));
        keys.when(self.pressure.iterates(), |keys| {
            let help = "schur: a pressure iteration multiplies by Kpp - Kpu D^-1 Kup; false puts the flow solver in place of D^-1";
            keys.any("approx_schur", &mut self.cheap_complement, help);
        });
    }
}

fn visit_block(block: &mut InnerParams, keys: &mut Keys, role: &str) {
    let mut size = None;
    keys.any("block_size", &mut size, &format!("{role} unknowns of a node, for aggregation"));
    let is_sound = size.is_none_or(|size| (1..=MAX_CANDIDATES).contains(&size));
    keys.require("block_size", is_sound, &format!("from 1 to {MAX_CANDIDATES}"));
    let coarsening = &mut block.precond.amg.coarsening;
    coarsening.block = size.unwrap_or(coarsening.block);
    block.visit(keys, role);
    let used = block.precond.aggregation().map_or(1, |precond| precond.amg.coarsening.block);
    if let Some(size) = size.filter(|&size| size != used) {
        keys.warn(format!("{block} makes no use of the block size {size}"));
    }
}

impl fmt::Display for SchurParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; u: {}; p: {}", self.approximation.name(), self.flow, self.pressure)
    }
}

/// The solver of the flow or of the pressure.
struct Part<B: Backend, T: Scalar> {
    solver: Boxed<B, T>,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

/// What an iteration on the Schur complement needs.
struct PressureIteration<B: Backend, T: Scalar> {
    iteration: Iteration<B, T>,
    kpp: B::Operator<T>,
    /// `D⁻¹`, if it stands for the flow solver.
    inverse: Option<B::Vector<T>>,
    force: B::Vector<T>,
}

struct Schur<B: Backend, T: Scalar> {
    backend: B,
    form: SchurForm,
    sides: Rc<[Side<B, T>; 2]>,
    flow: Part<B, T>,
    pressure: Part<B, T>,
    minus_kup: B::Operator<T>,
    /// Absent where nothing multiplies by it.
    minus_kpu: Option<B::Operator<T>>,
    inner: Option<PressureIteration<B, T>>,
}

pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: &SchurParams,
    context: Context<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let sign = if params.form == SchurForm::Diagonal { -1.0 } else { 1.0 };
    let divide = || split(backend, a, &params.mask, sign);
    let sides = match context.skeletons {
        Some(skeletons) => skeletons.remember(divide)?,
        None => Rc::new(divide()?),
    };
    let [u, p] = &*sides;
    let candidates = context.candidates.map(|all| u.candidates(backend, all)).transpose()?;
    let candidates = candidates.as_ref().map(|(picked, width)| (picked, *width));
    let (kuu, kup) = (u.block(backend, a, u)?, u.block(backend, a, p)?);
    let (kpu, kpp) = (p.block(backend, a, u)?, p.block(backend, a, p)?);
    let kind = if params.row_sums { Diagonal::InverseAbsoluteSum } else { Diagonal::Inverse };
    let inverse = backend.diagonal(&kuu, kind)?;
    let gradient = backend.scale(Some(&inverse), &kup, None)?;
    let complement = pressure_matrix::<B, T>(backend, [&kpp, &kpu, &gradient], params)?;

    let known = |matrix, candidates| context.of_part(backend, matrix, candidates);
    let flow = nested::build(backend, &kuu, &params.flow, known(&kuu, candidates)?)?;
    let mut pressure =
        params.pressure.precond.build(backend, &complement, known(&complement, None)?)?;
    if params.approximation == SchurApproximation::Commutator {
        let factors = [&backend.scale(None, &kpu, Some(&inverse))?, &kuu, &gradient];
        pressure = Box::new(Commutator::new(backend, factors, pressure)?);
    }
    let to_solve_format =
        |matrix: &B::Matrix<T>, factor| backend.to_solve_format::<T, T>(matrix, factor);
    let part = |rows, solver| -> Result<_> {
        Ok(Part { solver, b: backend.zeros(rows)?, x: backend.zeros(rows)? })
    };
    let inner = params.pressure.iterates().then(|| -> Result<_> {
        Ok(PressureIteration {
            iteration: Iteration::new(backend, kpp.rows(), &params.pressure)?,
            kpp: to_solve_format(&kpp, 1.0)?,
            inverse: params.cheap_complement.then_some(inverse),
            force: backend.zeros(kuu.rows())?,
        })
    });
    let needs_kpu = params.form == SchurForm::Full || inner.is_some();
    Ok(Box::new(Schur {
        backend: backend.clone(),
        form: params.form,
        sides,
        flow: part(kuu.rows(), flow)?,
        pressure: part(kpp.rows(), pressure)?,
        minus_kup: to_solve_format(&kup, -1.0)?,
        minus_kpu: needs_kpu.then(|| to_solve_format(&kpu, -1.0)).transpose()?,
        inner: inner.transpose()?,
    }))
}

/// The matrix that the pressure's preconditioner is built for.
fn pressure_matrix<B: Backend, T: Scalar>(
    backend: &B,
    [kpp, kpu, gradient]: [&B::Matrix<T>; 3],
    params: &SchurParams,
) -> Result<B::Matrix<T>> {
    if params.adjustment == Adjustment::Nothing {
        if params.pressure.precond.class != Class::Dummy && backend.survey(kpp)?.empty > 0 {
            let fault = "the pressure block has empty rows, so adjust_p must be 1 or 2";
            return Err(Error::Parameter(fault.into()));
        }
        return Ok(kpp.clone());
    }
    let mut product = backend.multiply(kpu, gradient)?;
    if params.adjustment == Adjustment::Diagonal {
        // Inverting the diagonal twice leaves it alone in the matrix.
        product = backend.invert_blocks(&backend.invert_blocks(&product, 1)?, 1)?;
    }
    backend.add(kpp, -T::ONE, &product)
}

/// `Kpp - Kpu Kuu⁻¹ Kup`, which is never formed.
struct Complement<'a, B: Backend, T: Scalar> {
    backend: &'a B,
    /// `Kpp`, `-Kpu` and `-Kup`.
    blocks: [&'a B::Operator<T>; 3],
    inverse: Option<&'a B::Vector<T>>,
    force: &'a mut B::Vector<T>,
    flow: &'a mut Part<B, T>,
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Complement<'_, B, T> {
    fn apply(&mut self, x: &B::Vector<T>, y: &mut B::Vector<T>) -> Result<()> {
        let (backend, [kpp, minus_kpu, minus_kup], u) =
            (self.backend, self.blocks, &mut *self.flow);
        backend.apply::<T>(minus_kup, x, self.force, Epilogue::Set);
        match self.inverse {
            Some(inverse) => backend.multiply_pointwise::<T>(1.0, inverse, self.force, &mut u.x),
            None => u.solver.apply(self.force, &mut u.x)?,
        }
        backend.convert::<T, T>(-1.0, &u.x, self.force);
        backend.apply::<T>(kpp, x, y, Epilogue::Set);
        backend.apply::<T>(minus_kpu, self.force, y, Epilogue::Add);
        Ok(())
    }
}

impl<B: Backend, T: Scalar> Preconditioner<B, T> for Schur<B, T> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, u, p) = (&self.backend, &mut self.flow, &mut self.pressure);
        let [flow, pressure] = &*self.sides;
        backend.apply::<T>(&flow.gather, b, &mut u.b, Epilogue::Set);
        backend.apply::<T>(&pressure.gather, b, &mut p.b, Epilogue::Set);
        if let (SchurForm::Full, Some(minus_kpu)) = (self.form, &self.minus_kpu) {
            u.solver.apply(&u.b, &mut u.x)?;
            backend.apply::<T>(minus_kpu, &u.x, &mut p.b, Epilogue::Add);
        }
        match self.inner.as_mut().zip(self.minus_kpu.as_ref()) {
            None => p.solver.apply(&p.b, &mut p.x)?,
            Some((PressureIteration { iteration, kpp, inverse, force }, minus_kpu)) => {
                let (blocks, inverse) = ([&*kpp, minus_kpu, &self.minus_kup], inverse.as_ref());
                let mut complement = Complement { backend, blocks, inverse, force, flow: u };
                iteration.solve(Map::Implicit(&mut complement), &mut *p.solver, &p.b, &mut p.x)?;
            }
        }
        if self.form != SchurForm::Diagonal {
            backend.apply::<T>(&self.minus_kup, &p.x, &mut u.b, Epilogue::Add);
        }
        u.solver.apply(&u.b, &mut u.x)?;
        backend.apply::<T>(&flow.scatter, &u.x, x, Epilogue::Set);
        backend.apply::<T>(&pressure.scatter, &p.x, x, Epilogue::Add);
        Ok(())
    }

    fn is_replayable(&self) -> bool {
        self.inner.is_none()
            && self.flow.solver.is_replayable()
            && self.pressure.solver.is_replayable()
    }

    fn describe(&self, description: &mut Description) {
        self.flow.solver.describe(description);
        self.pressure.solver.describe(description);
    }
}
