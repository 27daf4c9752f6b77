//! Scalings and renumberings `L A R`, under which a method sees a friendlier system.

use sparsum_backend::{Backend, Diagonal, Epilogue, Result, Shape, priority};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::matching;
use crate::config::{Plan, Scaling};
use crate::input::check_blocks;
use crate::matrices::{selection, sorted_on_host};
use crate::problem::Problem;

/// An entry below this share of its neighbours is a stored zero.
const NOTHING: f64 = 1e-100;

type Ordering<T> = fn(&Csr<T>) -> Vec<u32>;

/// One factor of `L` or `R`.
enum Factor<B: Backend, T: Scalar> {
    Weights(B::Vector<T>),
    Product(B::Operator<T>),
}

pub struct Transform<B: Backend, T: Scalar> {
    /// `L A R`.
    pub operator: B::Operator<T>,
    /// The factors of `L` and of `R`, from the outside of the user's system inwards.
    left: Vec<Factor<B, T>>,
    right: Vec<Factor<B, T>>,
    /// The old number of each unknown, if they were renumbered.
    order: Option<Vec<u32>>,
    column_weights: ColumnWeights<T>,
    /// For a matching: what moves and scales the rows, and the columns' scales.
    matching: Option<(B::Matrix<T>, Vec<T>)>,
}

/// The diagonal factor of `R`, as the host knows it.
enum ColumnWeights<T> {
    Ones,
    InverseRoots,
    Given(Vec<T>),
}

impl<B: Backend, T: Scalar> Transform<B, T> {
    /// The transform that a plan asks for, if any, and the transformed matrix.
    ///
    /// Given the `mirror`, that of the transposed matrix, the result is the transpose of what that gave.
    pub fn new(
        problem: &Problem<B, T>,
        plan: &Plan,
        mirror: Option<&Self>,
    ) -> Result<Option<(Self, B::Matrix<T>)>> {
        let (backend, mut a) = (&problem.backend, problem.matrix.clone());
        let to_solve_format = |matrix: &B::Matrix<T>| backend.to_solve_format::<T, T>(matrix, 1.0);
        let (mut left, mut right, mut order) = (Vec::new(), Vec::new(), None::<Vec<u32>>);
        let (mut column_weights, mut matched) = (ColumnWeights::Ones, None);
        if !plan.is_transformed() {
            return Ok(None);
        }
        if plan.drops_zeros {
            a = backend.sparsify(&a, NOTHING)?;
        }
        match (plan.scaling, mirror.and_then(|mirror| mirror.left.first())) {
            (Scaling::None, _) => {}
            (Scaling::Rows, Some(Factor::Weights(theirs))) => {
                let mut weights = backend.zeros(a.rows())?;
                backend.copy::<T>(theirs, &mut weights);
                a = backend.scale(None, &a, Some(&weights))?;
                column_weights = ColumnWeights::Given(backend.to_host(&weights, a.rows())?);
                right.push(Factor::Weights(weights));
            }
            (Scaling::Rows, _) => {
                let weights = backend.diagonal(&a, Diagonal::InverseAbsoluteSum)?;
                a = backend.scale(Some(&weights), &a, None)?;
                left.push(Factor::Weights(weights));
            }
            (Scaling::Symmetric, _) => {
                let [rows, columns] = [(); 2].map(|()| backend.diagonal(&a, Diagonal::InverseRoot));
                let (rows, columns) = (rows?, columns?);
                a = backend.scale(Some(&rows), &a, Some(&columns))?;
                left.push(Factor::Weights(rows));
                right.push(Factor::Weights(columns));
                column_weights = ColumnWeights::InverseRoots;
            }
            (Scaling::Blocks, _) => {
                check_blocks(backend, a.rows(), plan.block)?;
                let inverse = backend.invert_blocks(&a, plan.block)?;
                let (side, [first, second]) = match mirror {
                    Some(_) => (&mut right, [&a, &inverse]),
                    None => (&mut left, [&inverse, &a]),
                };
                a = backend.multiply(first, second)?;
                side.push(Factor::Product(to_solve_format(&inverse)?));
            }
            (Scaling::Matching, _) => match mirror.and_then(|mirror| mirror.matching.as_ref()) {
                Some((moves, scales)) => {
                    let (moves, scales) =
                        (backend.transpose(moves, false)?, backend.vector(scales)?);
                    a = backend.multiply(&backend.scale(Some(&scales), &a, None)?, &moves)?;
                    left.push(Factor::Weights(scales));
                    right.push(Factor::Product(to_solve_format(&moves)?));
                }
                None => {
                    let (moves, columns) = matching::find(problem)?;
                    let scales = backend.vector(&columns)?;
                    a = backend.scale(None, &backend.multiply(&moves, &a)?, Some(&scales))?;
                    left.push(Factor::Product(to_solve_format(&moves)?));
                    right.push(Factor::Weights(scales));
                    matched = Some((moves, memory::copied(&columns)));
                    column_weights = ColumnWeights::Given(columns);
                }
            },
        }
        // Only the last reads the values.
        let orderings: [(bool, usize, Ordering<T>); 4] = [
            (
                plan.reorder,
                plan.precond.node_size().unwrap_or(1),
                sparsum_graph::reverse_cuthill_mckee,
            ),
            (plan.twist, plan.precond.node_size().unwrap_or(1), sparsum_graph::twisted),
            (plan.shuffle, plan.precond.node_size().unwrap_or(1), shuffled),
            (plan.downwind, plan.block, sparsum_graph::downwind),
        ];
        // The mirror's order stands for all of them.
        let known = mirror.and_then(|mirror| mirror.order.as_deref());
        let wanted = orderings.into_iter().filter(|ordering| ordering.0);
        for (_, block, ordering) in wanted.take(known.map_or(usize::MAX, |_| 1)) {
            let mut old_numbers = match known {
                Some(known) => memory::copied(known),
                None => renumber_nodes(backend, &a, block, (ordering, plan.downwind))?,
            };
            let pick = selection::<B, T>(backend, memory::copied(&old_numbers), a.rows(), |_| 1.0)?;
            let place = backend.transpose(&pick, false)?;
            a = backend.submatrix(&pick, &a, &place)?;
            left.push(Factor::Product(to_solve_format(&pick)?));
            right.push(Factor::Product(to_solve_format(&place)?));
            if let Some(earlier) = &order {
                old_numbers.iter_mut().for_each(|row| *row = earlier[*row as usize]);
            }
            order = Some(old_numbers);
        }
        Ok(Some((
            Self {
                operator: to_solve_format(&a)?,
                left,
                right,
                order,
                column_weights,
                matching: matched,
            },
            a,
        )))
    }

    /// `r = L r`.
    pub fn enter(&self, backend: &B, r: &mut B::Vector<T>, spare: &mut B::Vector<T>) {
        self.left.iter().for_each(|factor| factor.apply(backend, r, spare));
    }

    /// `x = R x`.
    pub fn leave(&self, backend: &B, x: &mut B::Vector<T>, spare: &mut B::Vector<T>) {
        self.right.iter().rev().for_each(|factor| factor.apply(backend, x, spare));
    }

    /// `R⁻¹ candidates`: the near-null-space vectors of the transformed matrix.
    pub fn move_candidates(
        &self,
        problem: &Problem<B, T>,
        candidates: &Dense<T>,
    ) -> Result<Dense<T>> {
        let (backend, a) = (&problem.backend, &problem.matrix);
        let weights = match &self.column_weights {
            ColumnWeights::Ones => memory::filled(T::ONE, a.rows()),
            ColumnWeights::InverseRoots => {
                backend.to_host(&backend.diagonal(a, Diagonal::InverseRoot)?, a.rows())?
            }
            ColumnWeights::Given(weights) => memory::copied(weights),
        };
        Ok(Dense::from_fn(candidates.rows(), candidates.cols(), |i, j| {
            let old = self.order.as_ref().map_or(i, |order| order[i] as usize);
            candidates.row(old)[j].over(weights[old])
        }))
    }
}

/// An order in which few rows wait for a chain of others. An ILU of higher-order elements is better
/// for eliminating their edges before their vertices.
fn shuffled<T: Scalar>(a: &Csr<T>) -> Vec<u32> {
    let mut order = (0..a.rows() as u32).into_vec();
    memory::sort_by_key(&mut order, |&row| {
        (a.span(row as usize).len().max(1).ilog2(), priority(row))
    });
    order
}

/// The old number of each row after an ordering of the nodes of `block` rows.
fn renumber_nodes<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    block: usize,
    (ordering, needs_values): (Ordering<T>, bool),
) -> Result<Vec<u32>> {
    check_blocks(backend, a.rows(), block)?;
    let nodes = if block == 1 { a.clone() } else { backend.amalgamate(a, block)? };
    let pattern = (!needs_values).then(|| backend.download_pattern(&nodes)).transpose()?;
    let host = match pattern.filter(|pattern| pattern.is_canonical()) {
        Some(pattern) => pattern,
        None => sorted_on_host(backend, &nodes)?,
    };
    // Each rank orders its own rows, and may have none.
    let order = if host.rows() > 0 { ordering(&host) } else { Vec::new() };
    let block = block as u32;
    Ok(order.into_iter().flat_map(|node| node * block..(node + 1) * block).into_vec())
}

impl<B: Backend, T: Scalar> Factor<B, T> {
    fn apply(&self, backend: &B, x: &mut B::Vector<T>, spare: &mut B::Vector<T>) {
        match self {
            Self::Weights(weights) => backend.multiply_pointwise::<T>(1.0, weights, x, spare),
            Self::Product(operator) => backend.apply::<T>(operator, x, spare, Epilogue::Set),
        }
        std::mem::swap(x, spare);
    }
}
