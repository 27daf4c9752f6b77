//! Several right-hand sides with exact factors: they are substituted and refined together, and judged by the
//! same measure and estimate as one alone. Whatever is not plain sailing is left to the ordinary solve.

use sparsum_backend::{Backend, PerVector, Result};
use sparsum_direct::Measure;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{LANES, Lanes, Scalar, memory};

use super::method::Method;
use super::outcome::Outcome;
use super::report::{Attempt, Report};
use super::solver::Solver;
use super::verdict::{ERROR_SLACK, Evidence, is_near_floor};
use crate::krylov::{KrylovKind, Stop};
use crate::precond::Solvable;
use crate::problem::{relative, unit_scale};

const ROWS_PER_TASK: usize = 1 << 11;
/// Plain refinement goes on while each step leaves at most this share of a residual.
const SLOWEST_RATE: f64 = 0.3;
/// Sizes of which products and squares stay in range.
const MODERATE: std::ops::Range<f64> = 1e-50..1e50;

/// A solution that has passed, and the residual after each step.
pub struct Solved<T> {
    pub x: Vec<T>,
    pub report: Report,
    pub residuals: Vec<f64>,
}

/// The right-hand sides, the solutions, the residuals and the corrections.
pub struct Blocks<B: Backend, T: Scalar>([B::Vector<T>; 4]);

impl<B: Backend, T: Solvable> Solver<B, T> {
    /// Whether the method in use can take a block, and the system needs no special care.
    pub(super) fn takes_blocks(&mut self) -> bool {
        let (plan, survey) = (&self.candidate.plan, &self.problem.survey);
        let is_plain = !B::IS_SPREAD
            && plan.limits.absolute == 0.0
            && plan.solver.kind != KrylovKind::Preonly
            && [survey.smallest_scale, survey.largest_scale]
                .iter()
                .all(|scale| MODERATE.contains(scale))
            && self.problem.singular_components().is_none()
            && self.chain.iteration_limit() != Some(0)
            && !self.reuse.is_spoilt;
        let is_exact = |method: &mut Method<B, T>| {
            method.as_exact().is_some() && method.describe().perturbed_pivots == 0
        };
        is_plain && self.method.as_mut().is_some_and(is_exact)
    }

    pub(super) fn blocks(&self) -> Result<Blocks<B, T>> {
        let zeros = || self.problem.backend.zeros(LANES * self.problem.rows());
        Ok(Blocks([zeros()?, zeros()?, zeros()?, zeros()?]))
    }

    /// Takes at most [`LANES`] columns. Those that it does not settle get none.
    pub(super) fn solve_block(
        &mut self,
        columns: &[&[T]],
        blocks: &mut Blocks<B, T>,
    ) -> Result<Vec<Option<Solved<T>>>> {
        let (problem, Blocks([b, x, r, correction])) = (&self.problem, blocks);
        let (backend, len, weights) = (&problem.backend, LANES * problem.rows(), problem.weights());
        let scales = parallel::map(columns.iter(), Grain::One, |column| scale_of(column));
        backend.fill_from_host(b, len, &mut |b| {
            interleave(columns, &scales, bytemuck::cast_slice_mut(b))
        })?;
        self.clock.charge(backend, |seconds| &mut seconds.upload)?;
        let of_b = [None]
            .into_iter()
            .chain(weights.iter().map(Some))
            .map(|weights| Ok(backend.block_norms::<T>(b, weights)?[0]));
        let (of_b, limits) =
            (of_b.collect::<Result<Vec<PerVector>>>()?, self.candidate.plan.limits);
        let limit = self.chain.iteration_limit().unwrap_or(usize::MAX).min(limits.iterations);

        let method = self.method.as_mut().expect("it takes blocks");
        let factors = method.as_exact().expect("it takes blocks");
        factors.apply_to_block(b, x)?;
        let (mut history, mut errors) = (Vec::<Vec<[Measure; 2]>>::new(), [1.0; LANES]);
        let mut is_accurate = false;
        loop {
            let norms = backend.block_residual(
                &problem.matrix,
                ([x, b], is_accurate),
                weights,
                [r, correction],
            )?;
            let measures = |lane: usize| {
                let [measure, floor] = [0, 1].map(|kind| {
                    relative(norms.iter().zip(&of_b).map(|(norms, b)| (norms[kind][lane], b[lane])))
                });
                [problem.with_own_rounding(measure, floor), floor]
            };
            let latest: Vec<_> = (0..columns.len()).map(measures).collect();
            let is_in_doubt = |&[measure, floor]: &[Measure; 2]| {
                let slack = problem.with_rounding(Measure::default(), floor).error();
                (measure.error() - limits.tolerance).abs() <= slack
            };
            if !is_accurate && latest.iter().any(is_in_doubt) {
                is_accurate = true;
                continue;
            }
            history.push(latest);

            let mut is_gaining = false;
            for ([measure, _], before) in history[history.len() - 1].iter().zip(&mut errors) {
                is_gaining |=
                    measure.error() > limits.tolerance && measure.error() <= SLOWEST_RATE * *before;
                *before = measure.error();
            }
            if !is_gaining || history.len() >= limit {
                break;
            }
            factors.apply_to_block(r, correction)?;
            backend.add_scaled(T::ONE, correction, x);
        }
        // The error is what the factors make of the residual, with the rounding of the data added.
        backend.add_scaled(T::ONE, correction, r);
        factors.apply_to_block(r, correction)?;
        let (of_x, of_error) =
            (backend.block_norms::<T>(x, None)?, backend.block_norms::<T>(correction, None)?);
        let author = (self.candidate.clone(), method.describe());
        self.clock.charge(backend, |seconds| &mut seconds.solve)?;
        let mut solutions = Vec::new();
        backend.show_to_host(x, len, &mut |x| {
            solutions = separate(bytemuck::cast_slice(x), &scales)
        })?;
        self.clock.charge(backend, |seconds| &mut seconds.upload)?;

        let seconds = self.clock.seconds.solve / columns.len() as f64;
        let conclude = |(lane, x): (usize, Vec<T>)| {
            let ([measure, floor], tolerance) =
                (history[history.len() - 1][lane], limits.tolerance);
            let error = (of_error[0][lane] / of_x[0][lane]).max(of_error[1][lane] / of_x[1][lane]);
            let is_trusted = error <= ERROR_SLACK * tolerance
                || error.is_finite() && is_near_floor(measure, floor, 0.0);
            let is_in_range =
                MODERATE.start.powi(2) < of_x[1][lane] && of_x[0][lane] < MODERATE.end.powi(2);
            (measure.error() <= tolerance && is_trusted && is_in_range).then(|| {
                let (method, outcome) =
                    (self.candidate.plan.to_string(), Stop::Converged.name().into());
                let attempts = vec![Attempt {
                    method,
                    iterations: history.len(),
                    residual: measure.residual,
                    outcome,
                    seconds,
                }];
                let evidence =
                    Evidence { measure, tolerance, direct_was_tried: true, ..Evidence::default() };
                let report = self.report(author.clone(), Outcome { evidence, error, attempts });
                Solved {
                    x,
                    report,
                    residuals: history.iter().map(|step| step[lane][0].residual).collect(),
                }
            })
        };
        Ok(solutions.into_iter().enumerate().map(conclude).collect())
    }
}

/// The power of two that brings a column to about one; none for one that is zero, extreme or not finite.
fn scale_of<T: Scalar>(column: &[T]) -> Option<f64> {
    let norm = column.iter().map(|value| value.modulus_squared()).sum::<f64>().sqrt();
    MODERATE.contains(&norm).then(|| unit_scale(norm))
}

fn interleave<T: Scalar>(columns: &[&[T]], scales: &[Option<f64>], block: &mut [Lanes<T>]) {
    parallel::for_each(
        block.chunks_mut(ROWS_PER_TASK).enumerate(),
        Grain::Small,
        |(task, rows)| {
            rows.fill(Lanes::ZERO);
            for (lane, (column, scale)) in columns.iter().zip(scales).enumerate() {
                let Some(scale) = scale else { continue };
                rows.iter_mut()
                    .zip(&column[task * ROWS_PER_TASK..])
                    .for_each(|(row, value)| row.0[lane] = value.scaled(*scale));
            }
        },
    );
}

fn separate<T: Scalar>(block: &[Lanes<T>], scales: &[Option<f64>]) -> Vec<Vec<T>> {
    let mut columns: Vec<Vec<T>> = scales.iter().map(|_| memory::zeroed(block.len())).collect();
    let mut pieces: Vec<_> =
        columns.iter_mut().map(|column| column.chunks_mut(ROWS_PER_TASK)).collect();
    let tasks = block
        .chunks(ROWS_PER_TASK)
        .map(|rows| (rows, pieces.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
    parallel::for_each(tasks, Grain::Small, |(rows, pieces)| {
        for (lane, (piece, scale)) in pieces.into_iter().zip(scales).enumerate() {
            let back = 1.0 / scale.unwrap_or(1.0);
            piece.iter_mut().zip(rows).for_each(|(value, row)| *value = row.0[lane].scaled(back));
        }
    });
    columns
}
