//! Multigrid as a preconditioner: a hierarchy in the precision that suits it, and its updates.

use std::any::{Any, TypeId};
use std::cell::OnceCell;

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_matrix::Scalar;

use super::cycle::Hierarchy;
use super::drift::Drift;
use super::params::{AmgParams, Precision};
use super::setup::Inherited;
use super::transfer::Transfer;
use super::{regrouped, setup, shifted};
use crate::krylov::Map;
use crate::precond::interface::{Age, Boxed, Description, Hints, Preconditioner, Single, Solvable};
use crate::precond::relax::{RelaxKind, RelaxParams, Target};
use crate::structure::Nodes;

/// The widest ratio of row scales that fits single precision, with room for the vectors.
const SINGLE_RANGE: f64 = 1e32;

type Params = (AmgParams, RelaxParams);

/// A preconditioner for values of `T`, stored and applied in `U`.
struct Multigrid<B: Backend, T: Scalar, U: Scalar> {
    params: Params,
    hierarchy: Hierarchy<B, U>,
    /// What new values can use again, finest first. It is empty unless they are expected.
    reusable: Vec<Transfer<B, T, U>>,
    /// How far the finest level has moved since the others were computed.
    drift: Drift<B, U>,
    /// The rows' scales that chose the precision and the factor.
    scales: [f64; 2],
}

pub fn build<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: Params,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    let nodes = params.0.coarsening.node_to_find().map(|size| {
        match hints.nodes.filter(|known| known.size == size) {
            Some(known) => Ok(Some(known.copy())),
            None => Nodes::find::<B, T>(backend, hints.bare.unwrap_or(a), size),
        }
    });
    match nodes.transpose()?.flatten() {
        Some(nodes) => regrouped::build(backend, a, nodes, hints, |a, hints| {
            in_order(backend, a, params, hints)
        }),
        None => in_order(backend, a, params, hints),
    }
}

/// For a matrix that has each node's unknowns side by side.
fn in_order<B: Backend, T: Solvable>(
    backend: &B,
    a: &B::Matrix<T>,
    params: Params,
    hints: Hints<'_, B, T>,
) -> Result<Boxed<B, T>> {
    match single_factor(&params.0, hints.scales) {
        Some(_) => Multigrid::<B, T, T::Low>::build(backend, a, params, Inherited::NOTHING, hints),
        None => Multigrid::<B, T, T>::build(backend, a, params, Inherited::NOTHING, hints),
    }
}

/// The factor that brings a matrix into the range of single precision, if it is to be stored so.
fn single_factor(params: &AmgParams, [smallest, largest]: [f64; 2]) -> Option<f64> {
    let fits = params.precision == Precision::Single && largest <= SINGLE_RANGE * smallest;
    // A power of four, so that it and its root are exact.
    fits.then(|| 4f64.powi(-((smallest.log2() + largest.log2()) / 4.0).round() as i32))
}

impl<B: Backend, T: Solvable, U: Scalar> Multigrid<B, T, U> {
    fn build(
        backend: &B,
        a: &B::Matrix<T>,
        params: Params,
        old: Inherited<B, T, U>,
        hints: Hints<'_, B, T>,
    ) -> Result<Boxed<B, T>> {
        let (amg, relax) = &params;
        let damped =
            (amg.shift > 0.0).then(|| shifted::damp::<B, T>(backend, a, amg.shift)).transpose()?;
        let (a, factor) =
            (damped.as_ref().unwrap_or(a), single_factor(amg, hints.scales).unwrap_or(1.0));
        let (hierarchy, reusable) =
            setup::hierarchy(backend, (a, factor), (amg, relax), old, hints)?;
        Ok(Box::new(Self { params, hierarchy, reusable, drift: Drift::NONE, scales: hints.scales }))
    }

    /// Whether such a matrix would be stored in the same precision.
    fn has_type_for(&self, hints: Hints<'_, B, T>) -> bool {
        let factor = single_factor(&self.params.0, hints.scales);
        TypeId::of::<U>() == factor.map_or(TypeId::of::<T>(), |_| TypeId::of::<T::Low>())
    }

    /// Gives only the finest level the new values, if they are near enough to the old ones. Tells whether it has;
    /// if not, `converted` may have them.
    fn keep_levels(
        &mut self,
        a: &B::Matrix<T>,
        converted: &mut OnceCell<B::Operator<U>>,
        hints: Hints<'_, B, T>,
    ) -> Result<bool> {
        let Self { params: (amg, relax), hierarchy, reusable, drift, .. } = self;
        let Hierarchy { backend, stages, factor, finest_block, description, b, .. } = hierarchy;
        let coarse_points =
            reusable.first().and_then(|transfer| transfer.step.coarse_points.as_deref());
        let can_smooth = relax.kind != RelaxKind::SplitJacobi || coarse_points.is_some();
        let is_possible = can_smooth && amg.shift == 0.0;
        let Some(finest) =
            stages.first_mut().filter(|stage| is_possible && stage.correction.is_some())
        else {
            return Ok(false);
        };
        let target = Target {
            backend: &*backend,
            a,
            converted,
            factor: *factor,
            block: *finest_block,
            symmetry: hints.symmetry,
            is_finest: true,
            coarse_points,
        };
        drift.measure(&*backend, finest, target.operator()?, (b, a.rows()))?;
        // Where the values have not moved, slower solves are the right-hand sides' doing.
        if !drift.has_stood_still() {
            if !drift.is_small(hints.leeway) {
                return Ok(false);
            }
            finest.smoother = relax.build(&target)?;
        }
        (finest.a, description.age) =
            (converted.take().expect("converted above").into(), Age::OldLevels);
        Ok(true)
    }
}

impl<B: Backend, T: Scalar, U: Scalar> Map<B, T> for Multigrid<B, T, U> {
    fn apply(&mut self, b: &B::Vector<T>, x: &mut B::Vector<T>) -> Result<()> {
        Map::<B, T>::apply(&mut self.hierarchy, b, x)
    }

    fn is_replayable(&self) -> bool {
        Map::<B, T>::is_replayable(&self.hierarchy)
    }
}

impl<B: Backend, T: Solvable, U: Scalar> Preconditioner<B, T> for Multigrid<B, T, U> {
    fn update(
        mut self: Box<Self>,
        a: &B::Matrix<T>,
        hints: Hints<'_, B, T>,
    ) -> Result<Boxed<B, T>> {
        let (factor, mut converted) =
            (single_factor(&self.params.0, hints.scales), OnceCell::new());
        let has_type = self.has_type_for(hints);
        if has_type && self.keep_levels(a, &mut converted, hints)? {
            return Ok(self);
        }
        let Self { params, hierarchy, reusable, .. } = *self;
        let backend = hierarchy.backend.clone();
        let finest = converted.into_inner().filter(|_| hierarchy.factor == factor.unwrap_or(1.0));
        drop(hierarchy);
        if has_type {
            return Self::build(
                &backend,
                a,
                params,
                Inherited { transfers: reusable, finest, smoothers: Vec::new() },
                hints,
            );
        }
        drop(reusable);
        in_order(&backend, a, params, hints)
    }

    fn for_transpose(&self, a: &B::Matrix<T>, hints: Hints<'_, B, T>) -> Result<Boxed<B, T>> {
        let (backend, mut params) = (&self.hierarchy.backend, self.params.clone());
        let stages = &self.hierarchy.stages;
        if self.reusable.is_empty() && stages.iter().any(|stage| stage.correction.is_some()) {
            return Err(Error::Parameter("the transfers have not been kept".into()));
        }
        params.1.is_transposed = true;
        let transfers = self.reusable.iter().map(|transfer| transfer.transposed(backend));
        let transfers = transfers.collect::<Result<_>>()?;
        let smoothers = stages.iter().map(|stage| stage.smoother.transposed());
        let old =
            Inherited { transfers, finest: None, smoothers: smoothers.collect::<Result<_>>()? };
        // The columns' scales would choose another precision or factor than those factors have.
        Self::build(backend, a, params, old, Hints { scales: self.scales, ..hints })
    }

    fn in_single(&mut self) -> Option<Single<'_, B>> {
        let own: &mut Hierarchy<B, f32> = (&mut self.hierarchy as &mut dyn Any).downcast_mut()?;
        Some(Single { a: own.stages.first()?.a.clone(), factor: own.factor, preconditioner: own })
    }

    fn describe(&self, description: &mut Description) {
        description.add(&self.hierarchy.description);
    }
}
