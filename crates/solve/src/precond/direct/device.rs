//! Factors that a backend computes and keeps: the precision and the pivot test to try, and the test of each.

use std::cell::RefCell;

use sparsum_backend::{
    Analysis, Backend, Elimination, Eliminator, Epilogue, Error, Front, Pivoting, Result,
};
use sparsum_direct::{
    ACCURATE, Accuracy, Form, Node, Probe, REFINEMENTS, SCALE_DRIFT, Symbolic, Tally,
};
use sparsum_graph::NONE;
use sparsum_matrix::memory::Collect;

use super::{Request, described};
use crate::matrices::sorted_on_host;
use crate::precond::interface::{Description, Solvable};
use crate::precond::work::Work;

/// The least size of a pivot relative to its column. A device chooses among few pivots, and every front in
/// which one fails goes to the host; so it starts with the growth that a step of refinement repairs.
const REFINED_THRESHOLD: f64 = 1e-6;
const USUAL_THRESHOLD: f64 = 0.01;
const SINGLE_THRESHOLD: f64 = 1e-3;

pub struct OnDevice<B: Backend, T: Solvable> {
    pub eliminator: Box<dyn Eliminator<B, T>>,
    pub plan: Symbolic,
    /// Those of the rows and of the columns.
    scales: Vec<B::Vector<T>>,
    elimination: Elimination,
    is_single: bool,
}

impl<B: Backend, T: Solvable> OnDevice<B, T> {
    /// None if the backend leaves this plan to the host.
    pub fn new(backend: &B, plan: &Symbolic) -> Result<Option<Self>> {
        let fronts = plan.fronts();
        let front = |(at, node): (usize, &Node)| Front {
            pivots: node.first_pivot..node.first_pivot + node.pivots,
            border: fronts.borders.get(at),
            parent: (node.parent != NONE).then_some(node.parent),
        };
        let analysis = Analysis {
            is_symmetric: fronts.form.is_symmetric(),
            is_hermitian: fronts.form == Form::Hermitian,
            orders: [&fronts.row_order, &fronts.column_order],
            fronts: fronts.nodes.iter().enumerate().map(front).into_vec(),
        };
        let placed = backend.eliminator(&analysis).and_then(|eliminator| {
            let Some(eliminator) = eliminator else { return Ok(None) };
            let (scales, elimination) = Default::default();
            Self { eliminator, plan: plan.clone(), scales, elimination, is_single: false }
                .scaled(backend)
                .map(Some)
        });
        if let Err(Error::OutOfMemory(_)) = placed { Ok(None) } else { placed }
    }

    fn scaled(mut self, backend: &B) -> Result<Self> {
        let scales = [&self.plan.scaling().rows[..], &self.plan.scaling().columns];
        self.eliminator.set_scales(scales)?;
        let vector = |scales: &&[f64]| {
            backend.vector(&scales.iter().map(|&scale| T::from_real(scale)).into_vec())
        };
        self.scales = scales.iter().map(vector).collect::<Result<_>>()?;
        Ok(self)
    }

    /// Whether its scaling brings the largest entry of each row of `a` near one.
    pub fn suits(&self, a: &B::Matrix<T>) -> Result<bool> {
        let [least, most] = self.eliminator.scaled_range(a)?;
        Ok(least * SCALE_DRIFT >= 1.0 && most <= SCALE_DRIFT)
    }

    /// With a scaling that suits new values; none if the plan does not.
    pub fn rescaled(self, backend: &B, a: &B::Matrix<T>) -> Result<Option<Self>> {
        if self.suits(a)? {
            return Ok(Some(self));
        }
        let plan = self.plan.rescaled(&*sorted_on_host(backend, a)?).ok();
        plan.map(|plan| Self { plan, ..self }.scaled(backend)).transpose()
    }

    /// With factors of `a` that have passed their test; none if the host must try. It may keep `room` bytes of them.
    pub fn factorized(
        mut self,
        backend: &B,
        a: &B::Matrix<T>,
        request: Request,
        room: u64,
    ) -> Result<Option<Self>> {
        let accuracy = request.params.accuracy(request.is_refined);
        let is_single_first = accuracy == Accuracy::Single
            || accuracy == Accuracy::Refinable && self.eliminator.prefers_single();
        let single =
            |host_bytes| Pivoting { is_single: true, threshold: SINGLE_THRESHOLD, host_bytes };
        let double = |threshold, host_bytes| Pivoting { is_single: false, threshold, host_bytes };
        let first = if request.is_refined { REFINED_THRESHOLD } else { USUAL_THRESHOLD };
        // An attempt that has no room costs nothing. Single precision on the card beats double beyond it.
        let attempts = match is_single_first {
            true => vec![single(room), double(first, room), double(USUAL_THRESHOLD, room)],
            false => vec![
                double(first, 0),
                single(0),
                double(first, room),
                double(USUAL_THRESHOLD, room),
                single(room),
            ],
        };
        let (mut failed, mut is_short_of_room) = (Vec::new(), false);
        for pivoting in attempts {
            let is_allowed = is_single_first || is_short_of_room && accuracy == Accuracy::Refinable;
            if pivoting.is_single && !is_allowed || failed.contains(&pivoting.threshold) {
                continue;
            }
            match self.attempt(backend, a, pivoting) {
                Ok(true) => return Ok(Some(self)),
                Ok(false) | Err(Error::Breakdown(_)) => failed.push(pivoting.threshold),
                Err(Error::OutOfMemory(_)) => is_short_of_room = true,
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    fn attempt(&mut self, backend: &B, a: &B::Matrix<T>, pivoting: Pivoting) -> Result<bool> {
        let operator = backend.to_solve_format::<T, T>(a, 1.0)?;
        (self.elimination, self.is_single) =
            (self.eliminator.factorize(a, pivoting)?, pivoting.is_single);
        if pivoting.is_single {
            self.converges(backend, &operator)
        } else {
            self.is_accurate(backend, &operator)
        }
    }

    /// The host's [test of double precision](Probe::residual), without its transfers.
    fn is_accurate(&mut self, backend: &B, a: &B::Operator<T>) -> Result<bool> {
        let zeros = || backend.zeros::<T>(self.plan.scaling().rows.len());
        let (mut x, mut b, mut r) = (zeros()?, zeros()?, zeros()?);
        backend.randomize::<T>(&mut r, 5);
        backend.multiply_pointwise::<T>(0.5, &self.scales[1], &r, &mut x);
        backend.add_scaled(T::ONE, &self.scales[1], &mut x);
        backend.apply::<T>(a, &x, &mut b, Epilogue::Set);
        let size = |r: &B::Vector<T>, spare: &mut B::Vector<T>| {
            backend.multiply_pointwise::<T>(1.0, &self.scales[0], r, spare);
            backend.norm::<T>(spare)
        };
        let initial = size(&b, &mut x)?.max(1.0);
        for _ in 0..REFINEMENTS {
            self.eliminator.substitute(&b, &mut x, false)?;
            backend.apply::<T>(a, &x, &mut r, Epilogue::Residual(&b));
            std::mem::swap(&mut r, &mut b);
            if size(&b, &mut x)? <= ACCURATE * initial {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn converges(&mut self, backend: &B, a: &B::Operator<T>) -> Result<bool> {
        let (eliminator, failure) = (RefCell::new(&mut self.eliminator), RefCell::new(Ok(())));
        let apply = |from: &[T], to: &mut [T], is_inverse: bool| {
            let mut work = || {
                let (x, mut y) = (backend.vector(from)?, backend.zeros(to.len())?);
                match is_inverse {
                    true => eliminator.borrow_mut().substitute(&x, &mut y, false)?,
                    false => backend.apply::<T>(a, &x, &mut y, Epilogue::Set),
                }
                backend.read_vector(&y, to)
            };
            failure.replace_with(|earlier| earlier.clone().and_then(|()| work())).ok();
        };
        let (multiply, solve) =
            (|x: &[T], y: &mut [T]| apply(x, y, false), |b: &[T], x: &mut [T]| apply(b, x, true));
        let converges =
            Probe { multiply: &multiply, scaling: self.plan.scaling(), solve: &solve }.converges();
        failure.into_inner().map(|()| converges)
    }

    pub fn description(&self) -> Description {
        let Elimination {
            perturbed,
            negative,
            log_modulus,
            half_turns,
            host_fronts,
            host_bytes,
            substitution,
        } = self.elimination;
        let tally = self.plan.unscaled(Tally { perturbed, negative, log_modulus, half_turns });
        let on_host = [
            Some("ordering".into()),
            (host_fronts > 0).then(|| {
                format!("pivoting in {host_fronts} of {} fronts", self.plan.fronts().nodes.len())
            }),
            (host_bytes > 0)
                .then(|| format!("{} MB of the factors", host_bytes.div_ceil(1_000_000))),
        ];
        Description {
            host_work: on_host.into_iter().flatten().collect(),
            work: Work {
                bytes: substitution[0],
                steps: substitution[1],
                chained_bytes: host_bytes as f64 / 2.0,
            },
            ..described(&self.plan, tally, self.is_single.then_some("single"))
        }
    }
}
