//! Schur pressure correction for saddle points `[Kuu Kup; Kpu Kpp]`, after Elman, Silvester and
//! Wathen, "Finite elements and fast iterative solvers" (2014), chapters 4 and 9.

use std::fmt;
use std::sync::Arc;

use sparsum_backend::{
    Algebra, Backend, Diagonal, Epilogue, Error, MAX_CANDIDATES, Result, Shape, Storage,
};
use sparsum_matrix::Scalar;

use super::mask::Mask;
use super::nested::{self, InnerParams, Iteration};
use super::part::Nestable;
use super::schur_inverse::SchurInverse;
use super::split::{Unknowns, split};
use crate::keys::{Keys, choice};
use crate::krylov::{Map, Product};
use crate::matrices::check_fill;
use crate::precond::Work;
use crate::precond::interface::{Boxed, Description, Hints, Preconditioner, Solvable};

choice! {
    /// The part of the block factorisation that is applied: all of it, its upper triangle, or its
    /// diagonal with the pressure's sign turned, which makes it definite.
    SchurForm { Full = "1", Triangular = "2", Diagonal = "3" }
}

choice! {
    /// What stands for the inverse of the Schur complement: the pressure's preconditioner alone, inside
    /// the least-squares commutator, or in a sum with a diagonal; or a penalty that the flow's block
    /// gets too (Golub and Greif, "On solving block-structured indefinite linear systems", 2003).
    SchurApproximation { Simple = "simple", Commutator = "lsc", Sum = "cahouet_chabard", Augmented = "augmented" }
}

choice! {
    /// How much of `Kpu D⁻¹ Kup` the pressure's matrix takes from `Kpp`.
    Adjustment { Nothing = "0", Diagonal = "1", All = "2" }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SchurParams<P> {
    pub mask: Mask,
    pub form: SchurForm,
    pub approximation: SchurApproximation,
    pub gamma: f64,
    pub adjustment: Adjustment,
    /// Whether `D` holds the absolute row sums of `Kuu`, or else its diagonal.
    pub row_sums: bool,
    /// Whether `D⁻¹` stands for the flow solver in the matrix of a pressure iteration.
    pub cheap_complement: bool,
    pub flow: InnerParams<P>,
    pub pressure: InnerParams<P>,
}

impl<P: Nestable> Default for SchurParams<P> {
    fn default() -> Self {
        Self {
            mask: Mask::default(),
            form: SchurForm::Triangular,
            approximation: SchurApproximation::Simple,
            gamma: 2.0,
            adjustment: Adjustment::All,
            row_sums: false,
            cheap_complement: false,
            flow: InnerParams::default(),
            pressure: InnerParams::default(),
        }
    }
}

impl<P: Nestable> SchurParams<P> {
    pub fn is_symmetric(&self) -> bool {
        self.form != SchurForm::Triangular
            && self.flow.is_symmetric()
            && self.pressure.is_symmetric()
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        self.mask.visit(keys);
        let help = "schur: 1 is pressure correction, with two flow solves; 2 is block triangular; 3 is block diagonal and definite, for minres";
        keys.any("type", &mut self.form, help);
        let help = "schur: lsc wraps the pressure preconditioner in the least-squares commutator; cahouet_chabard adds a diagonal to it; augmented adds the constraints to the flow block as springs";
        keys.any("approximation", &mut self.approximation, help);
        keys.when(self.approximation == SchurApproximation::Augmented, |keys| {
            let help = "schur, augmented: the stiffness of the springs, as a multiple of the flow block's diagonal";
            keys.within("gamma", &mut self.gamma, 1e-6..=1e12, help);
        });
        let help = "schur: the pressure preconditioner's matrix is Kpp less nothing (0), the diagonal (1) or all (2) of Kpu D^-1 Kup";
        keys.any("adjust_p", &mut self.adjustment, help);
        let help = "schur: D holds the absolute row sums of Kuu; false for its diagonal";
        keys.any("simplec_dia", &mut self.row_sums, help);
        keys.inert("verbose", "only the outer iteration is shown");
        keys.group("usolver", |keys| visit_block(&mut self.flow, keys, "schur: the flow block's"));
        let role = "schur: the pressure block's";
        keys.group("psolver", |keys| visit_block(&mut self.pressure, keys, role));
        keys.when(self.pressure.iterates(), |keys| {
            let help = "schur: a pressure iteration multiplies by Kpp - Kpu D^-1 Kup; false puts the flow solver in place of D^-1";
            keys.any("approx_schur", &mut self.cheap_complement, help);
        });
    }
}

fn visit_block(block: &mut InnerParams<impl Nestable>, keys: &mut Keys, role: &str) {
    let mut size = None;
    keys.any("block_size", &mut size, &format!("{role} unknowns of a node, for aggregation"));
    let is_sound = size.is_none_or(|size| (1..=MAX_CANDIDATES).contains(&size));
    keys.require("block_size", is_sound, &format!("from 1 to {MAX_CANDIDATES}"));
    size.into_iter().for_each(|size| block.precond.set_aggregated_block(size));
    block.visit(keys, role);
    let used = block.precond.aggregated_block();
    if let Some(size) = size.filter(|&size| size != used) {
        keys.warn(format!("{block} makes no use of the block size {size}"));
    }
}

impl<P: Nestable> fmt::Display for SchurParams<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; u: {}; p: {}", self.approximation.name(), self.flow, self.pressure)
    }
}

/// The solver of the flow or of the pressure.
struct Part<B: Backend, T: Scalar, S = Boxed<B, T>> {
    solver: S,
    b: B::Vector<T>,
    x: B::Vector<T>,
}

impl<B: Backend, T: Scalar, S> Part<B, T, S> {
    fn new(backend: &B, rows: usize, solver: S) -> Result<Self> {
        Ok(Self { solver, b: backend.zeros(rows)?, x: backend.zeros(rows)? })
    }
}

/// What an iteration on the Schur complement needs.
struct PressureIteration<B: Backend, T: Scalar> {
    iteration: Iteration<B, T>,
    kpp: B::Operator<T>,
    /// `D⁻¹`, if it stands for the flow solver.
    inverse: Option<B::Vector<T>>,
    force: B::Vector<T>,
}

struct Schur<B: Backend, T: Scalar, P> {
    backend: B,
    params: SchurParams<P>,
    halves: Arc<[Unknowns<B, T>; 2]>,
    /// How each of the four blocks was taken, if new values are expected.
    picks: [Option<B::Products>; 4],
    flow: Part<B, T>,
    pressure: Part<B, T, SchurInverse<B, T>>,
    minus_kup: B::Operator<T>,
    /// Absent where nothing multiplies by it.
    minus_kpu: Option<B::Operator<T>>,
    inner: Option<PressureIteration<B, T>>,
    /// That of the products between the two solvers.
    work: Work,
}

pub fn build<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: SchurParams<P>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let sign = if params.form == SchurForm::Diagonal { -1.0 } else { 1.0 };
    let halves = split(backend, a, &params.mask, sign)?;
    assemble(backend, a, (params, halves.into(), Default::default()), &mut |_, _, _| None, hints)
}

/// Makes the preconditioner of the flow (0) or of the pressure (1) from an earlier one, if there is one.
type Inherit<'a, B, T> = &'a mut dyn FnMut(
    usize,
    &<B as Storage>::Matrix<T>,
    Hints<'_, B, T>,
) -> Option<Result<Boxed<B, T>>>;

/// What outlasts the values.
type Kept<B, T, P> =
    (SchurParams<P>, Arc<[Unknowns<B, T>; 2]>, [Option<<B as Algebra>::Products>; 4]);

fn assemble<B: Backend, T: Solvable, P: Nestable>(
    backend: &B,
    a: &B::Matrix<T>,
    (params, halves, mut picks): Kept<B, T, P>,
    inherit: Inherit<'_, B, T>,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let [u, p] = &*halves;
    let candidates = hints.candidates.map(|all| u.candidates(backend, all)).transpose()?;
    let candidates = candidates.as_ref().map(|(picked, width)| (picked, *width));
    let [uu, up, pu, pp] = picks.each_mut().map(|memory| hints.expects_updates.then_some(memory));
    let (mut kuu, kup) = (u.block(backend, a, u, uu)?, u.block(backend, a, p, up)?);
    let (kpu, kpp) = (p.block(backend, a, u, pu)?, p.block(backend, a, p, pp)?);
    let kind = if params.row_sums { Diagonal::InverseAbsoluteSum } else { Diagonal::Inverse };
    let inverse = backend.diagonal(&kuu, kind)?;
    let gradient = backend.scale(Some(&inverse), &kup, None)?;
    if hints.has_hubs && params.adjustment != Adjustment::Nothing {
        check_fill::<B, T>(backend, [&kpu, &gradient], false)?;
    }
    let mut complement = pressure_matrix::<B, T>(backend, [&kpp, &kpu, &gradient], &params)?;
    let bare = (params.approximation == SchurApproximation::Augmented).then(|| kuu.clone());
    if bare.is_some() {
        let mut shrink = backend.zeros(kpp.rows())?;
        backend.fill(&mut shrink, T::from_real(1.0 / params.gamma));
        complement = backend.scale(Some(&shrink), &complement, None)?;
        let springs =
            backend.scale(Some(&backend.diagonal(&complement, Diagonal::Inverse)?), &kpu, None)?;
        if hints.has_hubs {
            check_fill::<B, T>(backend, [&kup, &springs], false)?;
        }
        kuu = backend.add(&kuu, -T::ONE, &backend.multiply(&kup, &springs)?)?;
    }

    let known = hints.of_part(backend, &kuu, candidates)?;
    let flow = inherit(0, &kuu, known).unwrap_or_else(|| {
        nested::build(backend, &kuu, &params.flow, Hints { bare: bare.as_ref(), ..known })
    })?;
    let known = hints.of_part(backend, &complement, None)?;
    let pressure = inherit(1, &complement, known)
        .unwrap_or_else(|| params.pressure.precond.build(backend, &complement, known))?;
    let mut pressure = SchurInverse::plain(backend, pressure);
    if params.approximation == SchurApproximation::Commutator {
        pressure.add_commutator([&backend.scale(None, &kpu, Some(&inverse))?, &kuu, &gradient])?;
    }
    let to_solve_format =
        |matrix: &B::Matrix<T>, factor| backend.to_solve_format::<T, T>(matrix, factor);

    let (mut flow, minus_kup) =
        (Part::new(backend, kuu.rows(), flow)?, to_solve_format(&kup, -1.0)?);
    if params.approximation == SchurApproximation::Sum {
        let blocks = [&to_solve_format(&kpp, 1.0)?, &to_solve_format(&kpu, -1.0)?, &minus_kup];
        let (force, flow) = (&mut backend.zeros(kuu.rows())?, &mut flow);
        pressure.add_diagonal(
            &complement,
            &mut Complement { backend, blocks, inverse: None, force, flow },
        )?;
    }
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
        halves,
        picks,
        flow,
        pressure: Part::new(backend, kpp.rows(), pressure)?,
        minus_kup,
        minus_kpu: needs_kpu.then(|| to_solve_format(&kpu, -1.0)).transpose()?,
        inner: inner.transpose()?,
        work: Work::vectors::<T>(4, a.all_rows()) * 4
            + Work::product::<T>(
                if params.approximation == SchurApproximation::Commutator { a } else { &kup },
                1,
            ),
        params,
    }))
}

/// The matrix that the pressure's preconditioner is built for.
fn pressure_matrix<B: Backend, T: Scalar>(
    backend: &B,
    [kpp, kpu, gradient]: [&B::Matrix<T>; 3],
    params: &SchurParams<impl Nestable>,
) -> Result<B::Matrix<T>> {
    if params.adjustment == Adjustment::Nothing {
        if !params.pressure.precond.is_identity() && backend.survey(kpp)?.empty > 0 {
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

impl<B: Backend, T: Scalar> Map<B, T> for Complement<'_, B, T> {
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

impl<B: Backend, T: Scalar, P> Map<B, T> for Schur<B, T, P> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        let (backend, u, p) = (&self.backend, &mut self.flow, &mut self.pressure);
        let [flow, pressure] = &*self.halves;
        backend.apply::<T>(&flow.gather, b, &mut u.b, Epilogue::Set);
        backend.apply::<T>(&pressure.gather, b, &mut p.b, Epilogue::Set);
        if let (SchurForm::Full, Some(minus_kpu)) = (self.params.form, &self.minus_kpu) {
            // b_p -= Kpu Kuu⁻¹ b_u
            u.solver.apply(&u.b, &mut u.x)?;
            backend.apply::<T>(minus_kpu, &u.x, &mut p.b, Epilogue::Add);
        }
        // p = S⁻¹ b_p
        match self.inner.as_mut().zip(self.minus_kpu.as_ref()) {
            None => p.solver.apply(&p.b, &mut p.x)?,
            Some((PressureIteration { iteration, kpp, inverse, force }, minus_kpu)) => {
                let (blocks, inverse) = ([&*kpp, minus_kpu, &self.minus_kup], inverse.as_ref());
                let mut complement = Complement { backend, blocks, inverse, force, flow: u };
                iteration.solve(
                    Product::Implicit(&mut complement),
                    &mut p.solver,
                    &p.b,
                    &mut p.x,
                )?;
            }
        }
        // u = Kuu⁻¹ (b_u - Kup p)
        let is_augmented = self.params.approximation == SchurApproximation::Augmented;
        let times = match self.params.form {
            SchurForm::Diagonal => 0,
            // The springs' share of the right-hand side is that term once more.
            SchurForm::Triangular if is_augmented => 2,
            _ => 1,
        };
        for _ in 0..times {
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
}

impl<B: Backend, T: Solvable, P: Nestable> Preconditioner<B, T> for Schur<B, T, P> {
    fn update(self: Box<Self>, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        // The block ends the life of everything else.
        let (backend, kept, old) = {
            let own = *self;
            (
                own.backend,
                (own.params, own.halves, own.picks),
                [own.flow.solver, own.pressure.solver.solver],
            )
        };
        let mut old = old.map(Some);
        assemble(&backend, a, kept, &mut |k, a, hints| Some(old[k].take()?.update(a, hints)), hints)
    }

    fn for_transpose(&self, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (kept, parts) = (
            (self.params.clone(), self.halves.clone(), Default::default()),
            [&self.flow.solver, &self.pressure.solver.solver],
        );
        assemble(
            &self.backend,
            a,
            kept,
            &mut |k, a, hints| Some(parts[k].for_transpose(a, hints)),
            hints,
        )
    }

    fn describe(&self, description: &mut Description) {
        self.flow.solver.describe(description);
        self.pressure.solver.solver.describe(description);
        description.work += self.work;
    }
}
