//! The triangular factor of a multifrontal QR factorisation, which sees singular values that `AᴴA` has lost.
//! A column that depends on the others gets a unit row. Heath, "Some extensions of an algorithm for sparse linear
//! least squares problems", 1982; Davis, "Multifrontal multithreaded rank-revealing sparse QR factorization", 2011.

mod householder;

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sparsum_graph::{Buckets, inverse};
use sparsum_matrix::Csr;
use sparsum_matrix::memory::{self, Collect, Grow};

use crate::element::Element;
use crate::frontal::spares::lock;
use crate::kernels::{dot, subtract_multiple};
use crate::symbolic::bottom_up;
use crate::{Error, Fronts};
use householder::Stack;

/// A column of length one depends on the others if less is left of it than this times the root of the size.
const NEGLIGIBLE: f64 = 100.0 * f64::EPSILON;
/// If less than this is left, the order of the columns may hide the rank.
const SUSPECT: f64 = 1e-6;
/// A front with up to so many pivots is then pivoted from its first.
const FEW_PIVOTS: usize = 256;

/// `R` with `Rᴴ R = D Aᴴ A D` but for the dependent columns, where `D` scales each column to length one.
pub struct Qr<T> {
    scales: Vec<f64>,
    fronts: Vec<Rows<T>>,
    dependent: Vec<u32>,
}

/// Rows of an upper trapezoid, each from its diagonal on; perhaps below some full ones.
struct Rows<T> {
    columns: Vec<u32>,
    count: usize,
    values: Vec<T>,
}

impl<T: Element> Rows<T> {
    fn of(
        stack: &Stack<T>,
        rows: std::ops::Range<usize>,
        first_column: usize,
        columns: Vec<u32>,
        full: usize,
    ) -> Self {
        let mut values = Vec::new();
        for (k, row) in rows.clone().enumerate() {
            values.append_all(
                (first_column + k.saturating_sub(full)..first_column + columns.len())
                    .map(|j| stack.column(j)[row]),
            );
        }
        Self { columns, count: rows.len(), values }
    }

    /// Each with the place of its first column, given the `full` rows that stand above the trapezoid.
    fn rows(&self, full: usize) -> impl DoubleEndedIterator<Item = (usize, &[T])> {
        let width = self.columns.len();
        (0..self.count).map(move |k| {
            let skipped = k.saturating_sub(full);
            let start = k * width - skipped * skipped.saturating_sub(1) / 2;
            (skipped, &self.values[start..][..width - skipped])
        })
    }
}

pub(crate) fn factorize<T: Element>(
    a: &Csr<T>,
    normal: Option<&Csr<T>>,
    limit: u64,
) -> Result<Qr<T>, Error> {
    let plan = normal.map_or_else(|| Ok(Fronts::dense(a.cols())), Fronts::of_pattern)?;
    let mut scales = memory::zeroed::<f64>(a.cols());
    a.columns()
        .iter()
        .zip(a.values())
        .for_each(|(&j, value)| scales[j as usize] += value.modulus_squared());
    let longest =
        scales.iter().copied().filter(|square| square.is_normal()).reduce(f64::max).unwrap_or(1.0);
    scales
        .iter_mut()
        .for_each(|scale| *scale = 1.0 / if scale.is_normal() { *scale } else { longest }.sqrt());
    let position = inverse(&plan.column_order);
    let front_of = plan
        .nodes
        .iter()
        .zip(0u32..)
        .flat_map(|(node, at)| node.pivot_range().map(move |_| at))
        .into_vec();
    let first = |row: usize| a.row(row).map(|(j, _)| position[j]).min();
    let owners =
        (0..a.rows()).filter_map(|row| Some((front_of[first(row)? as usize] as usize, row as u32)));
    let own_rows = Buckets::new(plan.nodes.len(), 0, owners);
    let entries = plan.nodes.iter().map(|node| {
        f64::from(node.pivots) * (f64::from(node.pivots) / 2.0 + f64::from(node.border))
    });
    let (kept, held) = ((entries.sum::<f64>() * size_of::<T>() as f64) as u64, AtomicU64::new(0));
    let negligible = NEGLIGIBLE * ((a.rows() + a.cols()) as f64).sqrt();
    let empty = || plan.nodes.iter().map(|_| Mutex::new(None::<(Rows<T>, usize)>)).into_vec();
    // The rows of R with the front's pivots, and those for the parent with how many are full.
    let (finished, passed) = (empty(), empty());
    bottom_up(&plan.tasks, |task| {
        for at in plan.tasks[task].nodes.clone() {
            let (node, border) = (&plan.nodes[at], plan.borders.get(at));
            let (pivots, size) = (node.pivots as usize, node.pivots as usize + border.len());
            let place = |column: u32| match position[column as usize] - node.first_pivot {
                own if own < node.pivots => own as usize,
                later => pivots + border.partition_point(|&other| other < later + node.first_pivot),
            };
            let children = plan
                .children
                .get(at)
                .iter()
                .filter_map(|&child| lock(&passed[child as usize]).take())
                .into_vec();
            let places = children
                .iter()
                .map(|(child, _)| child.columns.iter().map(|&j| place(j)).into_vec())
                .into_vec();
            // Rows go by their first column, so that the reflections are short.
            let own = own_rows
                .get(at)
                .iter()
                .map(|&row| a.row(row as usize).map(|(j, _)| place(j as u32)).min().unwrap_or(0));
            let inherited = children.iter().zip(&places).flat_map(|((child, full), places)| {
                child.rows(*full).map(|(first, _)| places[first])
            });
            let (firsts, mut ends) =
                (own.chain(inherited).into_vec(), memory::zeroed::<usize>(size));
            firsts.iter().for_each(|&first| ends[first] += 1);
            let rows =
                ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            let mut slots = firsts
                .iter()
                .map(|&first| (ends[first], ends[first] += 1).0)
                .into_vec()
                .into_iter();
            let bytes = (rows * size * size_of::<T>()) as u64;
            let needed = kept + bytes + held.fetch_add(bytes, Relaxed);
            if needed > limit {
                return Err(Error::MemoryLimit { needed, limit });
            }
            let mut stack = Stack { values: memory::zeroed(rows * size), rows };
            for (&row, slot) in own_rows.get(at).iter().zip(&mut slots) {
                a.row(row as usize).for_each(|(j, value)| {
                    stack.values[place(j as u32) * rows + slot] = value.scaled(scales[j])
                });
            }
            for ((child, full), places) in children.into_iter().zip(places) {
                for ((first, values), slot) in child.rows(full).zip(&mut slots) {
                    places[first..]
                        .iter()
                        .zip(values)
                        .for_each(|(place, &value)| stack.values[place * rows + slot] = value);
                }
            }
            stack.reduce(&ends);
            let label = |pivot: u32| plan.column_order[pivot as usize];
            let mut columns =
                node.pivot_range().chain(border.iter().copied()).map(label).into_vec();
            let suspect =
                (0..pivots).find(|&k| k >= rows || stack.column(k)[k].modulus() < SUSPECT);
            let first = |suspect| if pivots <= FEW_PIVOTS { 0 } else { suspect };
            let rank = suspect.map_or(pivots, |suspect| {
                stack.reveal_rank(first(suspect), &mut columns[..pivots], negligible)
            });
            // Each dependent column leaves one more full row for the parent.
            let left = rank..if border.is_empty() { rank } else { rows.min(size) };
            *lock(&passed[at]) = Some((
                Rows::of(&stack, left, pivots, columns[pivots..].to_vec(), pivots - rank),
                pivots - rank,
            ));
            *lock(&finished[at]) = Some((Rows::of(&stack, 0..rank, 0, columns, 0), pivots));
            held.fetch_sub(bytes, Relaxed);
        }
        Ok(())
    })?;
    let (mut fronts, mut dependent) = (memory::with_capacity(finished.len()), Vec::new());
    for (front, pivots) in finished.iter().filter_map(|front| lock(front).take()) {
        dependent.append_slice(&front.columns[front.count..pivots]);
        fronts.push(front);
    }
    Ok(Qr { scales, fronts, dependent })
}

impl<T: Element> Qr<T> {
    /// The columns that depend on the others. `D R⁻¹` turns the unit vector of each into a null vector.
    pub fn dependent(&self) -> &[u32] {
        &self.dependent
    }

    /// Overwrites `x` with `D R⁻¹ x`.
    pub fn solve(&self, x: &mut [T]) {
        let mut work = Vec::new();
        for front in self.fronts.iter().rev() {
            work.clear();
            work.append_all(front.columns.iter().map(|&j| x[j as usize]));
            for (k, row) in front.rows(0).rev() {
                work[k] = (work[k] - dot(&row[1..], &work[k + 1..])).over(row[0]);
                x[front.columns[k] as usize] = work[k];
            }
        }
        x.iter_mut().zip(&self.scales).for_each(|(x, &scale)| *x = x.scaled(scale));
    }

    /// Overwrites `x` with `R⁻ᴴ D x`.
    pub fn solve_adjoint(&self, x: &mut [T]) {
        // The conjugate of the solution needs no conjugate of the rows.
        x.iter_mut().zip(&self.scales).for_each(|(x, &scale)| *x = x.conj().scaled(scale));
        let mut work = Vec::new();
        for front in &self.fronts {
            work.clear();
            work.append_all(front.columns.iter().map(|&j| x[j as usize]));
            for (k, row) in front.rows(0) {
                let solved = work[k].over(row[0]);
                work[k] = solved;
                subtract_multiple(&mut work[k + 1..], solved, &row[1..]);
            }
            front.columns.iter().zip(&work).for_each(|(&j, &value)| x[j as usize] = value);
        }
        x.iter_mut().for_each(|x| *x = x.conj());
    }
}
