//! The properties of a matrix that the choice of method rests on.

mod border;
mod words;

pub use border::Border;
pub use words::ONE_TRIANGLE;

use std::cmp::Ordering;
use std::sync::Arc;

use sparsum_backend::{Backend, Diagonal, Epilogue, Result, Shape, Survey, priority};
use sparsum_graph::BlockOrder;
use sparsum_matrix::{Dense, Scalar};

use super::shortcut::{Shortcut, is_nearly_symmetric, margin};
use crate::input::check_blocks;
use crate::matrices::column_numbers;
use crate::precond::Symmetry;
use crate::precond::composite::{Elements, count_pressure_rows, has_one_sign, is_pressure_row};
use crate::problem::Problem;
use crate::rows::RowView;
use crate::structure::edge_basis::{Basis, has_vertices};
use crate::structure::stars::Stars;
use crate::structure::{Field, Layout, blocks, cells, expansion, flow, hubs, patches};

/// A matrix this close to its transpose, with its diagonal scaled to one, counts as symmetric.
const ASYMMETRY: f64 = 1e-8;
/// Upwinding leaves a way back only through faces that lie along the flow. A reservoir has one for
/// every pressure, and so for half its couplings or more.
const ONE_WAY: f64 = 0.7;
/// That of steel in well-shaped linear or quadratic elements is from 0.1 to 0.35.
const USUAL_SOFTEST_MODE: f64 = 0.1;

/// A mesh has next to no entry without a mirror image, and then no triangular form.
const UNMIRRORED: f64 = 0.1;

#[derive(Clone)]
pub struct Analysis {
    pub rows: usize,
    pub entries: usize,
    /// Whether the rows are spread over ranks.
    pub is_distributed: bool,
    is_repartitioned: bool,
    pub is_complex: bool,
    pub survey: Survey,
    pub symmetry: Symmetry,
    /// Whether most couplings act one way only, as in a strong flow.
    pub is_convective: bool,
    /// Whether most have no way back at all, so that some order makes the matrix nearly triangular.
    pub is_transport: bool,
    /// Whether most diagonal entries have an imaginary part, as for waves in a lossy medium.
    pub is_damped: bool,
    /// For a solid, how many times longer than usual multigrid will take: see [`patches`].
    pub stiffness: f64,
    pub is_incompressible: bool,
    /// The unknowns of a node that stand side by side.
    pub block: usize,
    /// The unknowns of the whole system, or those of a saddle point that are no pressures.
    pub field: Field,
    /// Whether the field has nodes whose unknowns do not stand side by side.
    pub is_scattered: bool,
    /// A node's values in the constant, if its unknowns are functions of one scalar field.
    pub constant: Option<Vec<f64>>,
    /// The side of the blocks that a named smoother takes for single values.
    pub smoother_block: usize,
    /// The unknowns of a cell, if the first is a pressure that drives all its equations.
    pub cell: Option<usize>,
    /// What the unknowns are, if this is a curl-curl or a grad-div matrix.
    pub elements: Option<Elements>,
    /// A sample of the edges at the nodes.
    pub stars: Option<Stars>,
    /// Whether the user gave the mesh's gradient.
    pub has_operators: bool,
    /// If the mass term opposes the curl: about how many modes have a lower frequency.
    pub resonances: Option<f64>,
    /// The number of near-null-space vectors that the user gave.
    pub candidates: usize,
    /// The number of pressure rows, if the matrix is a saddle point.
    pub pressure_rows: Option<usize>,
    /// By what share the diagonal outweighs the rest of its row, if a smoother alone is worth a thought.
    pub margin: Option<f64>,
    /// Whether it is symmetric, or has a margin and only a slight flow.
    pub is_nearly_symmetric: bool,
    /// Whether the graph has no small separators.
    pub is_expanding: bool,
    /// The block triangular form, if no block is most of the matrix.
    pub block_order: Option<Arc<BlockOrder>>,
    pub border: Option<Box<Border>>,
    empty_rows: Option<String>,
    /// The number of parts on which constants solve `A x = 0`, as far as it is known at first.
    singular_components: usize,
    is_triangular: bool,
    block_was_given: bool,
}

impl Analysis {
    pub fn new<B: Backend, T: Scalar>(
        problem: &Problem<B, T>,
        block: Option<usize>,
    ) -> Result<Self> {
        let mut analysis = Self::as_a_mesh(problem, block)?;
        if !analysis.is_distributed {
            analysis.look_at_graph(problem)?;
        } else if problem.backend.is_scattered(&problem.matrix) && analysis.rows < 1 << 31 {
            analysis.is_expanding = analysis.survey.zero_diagonal == 0
                && problem.look_anywhere(&expansion::is_expanding)?;
        }
        if analysis.block_order.is_none() {
            analysis.border = Border::find(problem, &analysis, block)?.map(Box::new);
        }
        if Shortcut::suits(&analysis) {
            let is_symmetric = analysis.symmetry != Symmetry::General;
            let bits = problem
                .sample(&|a, rows| (margin(a, rows, is_symmetric) as f32).to_bits() as usize)?;
            analysis.margin = Some(f32::from_bits(bits as u32).into());
            analysis.is_nearly_symmetric = is_symmetric
                || !analysis.is_convective
                    && problem.sample(&|a, rows| is_nearly_symmetric(a, rows).into())? == 1;
        }
        Ok(analysis)
    }

    /// Enough for a method that is handed over from this matrix to its transpose.
    pub fn of_transpose(&self) -> Self {
        Self { block_order: None, ..self.clone() }
    }

    /// Whether the pattern and the diagonal are all that a factorisation's plan depends on, as in a definite matrix.
    pub fn has_outline<B: Backend, T: Scalar>(&self, problem: &Problem<B, T>) -> Result<bool> {
        let is_likely =
            self.symmetry == Symmetry::Hermitian && self.has_one_sign() && self.survey.empty == 0;
        Ok(is_likely
            && (problem.coupled().is_none()
                || probe_symmetry(problem, None)?()? == Symmetry::Hermitian))
    }

    /// Looks for what no mesh has.
    fn look_at_graph<B: Backend, T: Scalar>(&mut self, problem: &Problem<B, T>) -> Result<()> {
        let is_general = self.symmetry == Symmetry::General;
        // ILU(0) downwind does as well on cells of several unknowns.
        let has_better = self.is_transport && self.block > 1;
        if is_general && !has_better && problem.look(&flow::unmirrored_share)? > UNMIRRORED {
            let is_worthwhile = |order: &BlockOrder| 4 * order.largest() <= 3 * self.rows;
            self.block_order = problem
                .host_copy()
                .and_then(|a| BlockOrder::find(&a))
                .filter(is_worthwhile)
                .map(Arc::new);
        }
        self.is_expanding = self.block_order.is_none()
            && self.survey.zero_diagonal == 0
            && problem.look(&expansion::is_expanding)?;
        Ok(())
    }

    fn as_a_mesh<B: Backend, T: Scalar>(
        problem: &Problem<B, T>,
        block: Option<usize>,
    ) -> Result<Self> {
        let survey = problem.survey;
        let (rows, is_distributed) =
            (problem.matrix.all_rows(), problem.backend.communicator().ranks() > 1);
        check_blocks(&problem.backend, problem.rows(), block.unwrap_or(1))?;
        // Identity and penalty rows are solved apart.
        let symmetry = probe_symmetry(problem, problem.coupled())?;
        let side_by_side = match block {
            Some(given) => given,
            None => {
                problem.sample_blocks(&|a, rows| Some(blocks::block_size(a, rows)))?.unwrap_or(1)
            }
        };
        let symmetry = symmetry()?;
        let mut analysis = Self {
            rows,
            entries: problem.matrix.all_entries(),
            is_distributed,
            is_repartitioned: problem.migration.is_some(),
            is_complex: T::IS_COMPLEX,
            survey,
            symmetry,
            is_convective: symmetry == Symmetry::General
                && problem.sample(&|a, rows| (flow::skew(a, rows) > 0.5).into())? == 1,
            is_damped: symmetry == Symmetry::ComplexSymmetric
                && problem.sample(&|a, rows| {
                    let lossy = (0..32)
                        .map(|k| priority(k) as usize % rows)
                        .filter(|&row| a.entry(row, row).im() != 0.0);
                    (lossy.count() > 16).into()
                })? == 1,
            block: side_by_side,
            cell: match symmetry {
                Symmetry::General => {
                    problem.sample_blocks(&|a, rows| blocks::cell_size(a, rows, block))?
                }
                _ => None,
            },
            is_expanding: false,
            margin: None,
            is_nearly_symmetric: symmetry != Symmetry::General,
            block_order: None,
            border: None,
            empty_rows: problem.empty_rows_warning()?,
            field: Field::SCALAR,
            is_scattered: false,
            constant: None,
            is_transport: false,
            stiffness: 1.0,
            is_incompressible: false,
            smoother_block: 1,
            elements: None,
            stars: None,
            has_operators: problem.operators.is_some(),
            resonances: None,
            candidates: problem.candidates.as_ref().map_or(0, Dense::cols),
            pressure_rows: count_pressure_rows(&survey, rows, symmetry),
            singular_components: problem
                .singular_components()
                .map_or(0, |parts| problem.backend.label_count(parts)),
            block_was_given: block.is_some_and(|block| block > 1),
            is_triangular: symmetry == Symmetry::General && is_triangular(problem)?,
        };
        analysis.look_at_field(problem, block.is_some())?;
        analysis.look_for_elements(problem)?;
        Ok(analysis)
    }

    fn look_for_elements<B: Backend, T: Scalar>(&mut self, problem: &Problem<B, T>) -> Result<()> {
        let given = problem.operators.as_ref().map(|given| match given.curl {
            Some(_) => Elements::Faces,
            None => Elements::Edges,
        });
        let is_symmetric = self.symmetry != Symmetry::General && self.survey.zero_diagonal == 0;
        let holds = |look: &dyn Fn(RowView<'_, T>) -> bool| problem.look_anywhere(look);
        // Among the long rows of a hierarchical basis, a vain search would cost a card a tenth of its solve.
        let is_possible = is_symmetric
            && self.candidates == 0
            && !self.is_diffusion_like()
            && self.rows < 1 << 31
            && !(self.field.vertex_share.is_some() && holds(&has_vertices)?);
        self.elements = given;
        if given.is_none() && is_possible && self.may_be_definite() && holds(&cells::are_faces)? {
            self.elements = Some(Elements::Faces);
        }
        // The rows of one edge in a hierarchical basis look like the unknowns of a node.
        if is_possible
            && self.elements != Some(Elements::Faces)
            && (self.node() == 1 || holds(&|a| Basis::sample(a).has_soft_twins)?)
        {
            let stars = problem.look_anywhere(&|a| Stars::sample(a))?;
            self.stars = stars;
            let stars = stars.filter(|stars| !stars.are_rings || stars.resonances.is_some());
            self.elements = given.or(stars.and(Some(Elements::Edges)));
            self.resonances = stars.and_then(|stars| stars.resonances);
        }
        if self.elements.is_some() && !self.block_was_given {
            (self.field, self.block, self.is_scattered, self.constant) =
                (Field::SCALAR, 1, false, None);
            (self.stiffness, self.is_incompressible) = (1.0, false);
        }
        Ok(())
    }

    fn look_at_field<B: Backend, T: Scalar>(
        &mut self,
        problem: &Problem<B, T>,
        has_block: bool,
    ) -> Result<()> {
        let (survey, rows, is_saddle_point) =
            (self.survey, self.rows, self.pressure_rows.is_some());
        self.field = Field::from_numbers(&problem.look_at_largest(&|a| {
            Field::sample(a, &|row| !is_saddle_point || !is_pressure_row(&survey, rows, a, row))
                .to_numbers()
        })?);
        let known = problem.nodes.as_ref().filter(|_| !is_saddle_point);
        self.field.node = known.map_or(self.field.node, |nodes| nodes.size);
        let (node, is_aggregated) =
            (self.field.node, self.may_be_definite() || self.candidates > 0);
        if node > 1 && is_aggregated && !has_block && !is_saddle_point {
            let is_apart = known.is_some()
                || problem.look_inside(&|a| Layout::sample(a, node) != Layout::Interleaved)?
                    == Some(true);
            self.is_scattered = problem.backend.communicator().on_any_rank(is_apart);
            self.block = if self.is_scattered { 1 } else { self.block.max(node) };
        }
        let (block, is_hierarchical) = (self.block, self.field.vertex_share.is_some());
        let is_definite = self.symmetry == Symmetry::Hermitian && self.has_one_sign();
        if block > 1 && is_definite && !is_hierarchical && self.candidates == 0 {
            let values =
                problem.look_at_largest(&|a| blocks::constant(a, block).unwrap_or_default())?;
            self.constant = Some(values).filter(|values| !values.is_empty());
        }
        if self.node() > 1 && self.constant.is_none() && is_definite {
            let softness = problem.look_at_largest(&|a| {
                patches::softness(a).map_or(vec![USUAL_SOFTEST_MODE, 0.0], |found| {
                    vec![found.least, found.is_incompressible.into()]
                })
            })?;
            self.stiffness = (USUAL_SOFTEST_MODE / softness[0]).sqrt().max(1.0);
            self.is_incompressible = self.node() == 3 && softness[1] != 0.0;
        }
        self.is_transport = self.symmetry == Symmetry::General
            && survey.zero_diagonal == 0
            && problem.look_at_largest(&|a| vec![flow::one_way_share(a, a.rows(), block)])?[0]
                > ONE_WAY;
        Ok(())
    }

    /// The unknowns of a node, wherever they stand.
    pub fn node(&self) -> usize {
        if self.is_scattered { self.field.node } else { self.block }
    }

    /// A count of rows as a share of those that are neither identity nor penalty rows.
    pub fn share(&self, count: u64) -> f64 {
        count as f64 / (self.rows as u64 - self.survey.decoupled).max(1) as f64
    }

    /// Whether the diagonal has one sign and no zero, identity and penalty rows aside.
    pub fn has_one_sign(&self) -> bool {
        has_one_sign(&self.survey, self.rows)
    }

    /// Whether nothing that was found rules out a definite matrix, or a damped wave.
    pub fn may_be_definite(&self) -> bool {
        self.symmetry != Symmetry::General && self.has_one_sign()
    }

    /// Whether rows mostly look like diffusion: couplings that oppose the diagonal and balance it.
    pub fn is_diffusion_like(&self) -> bool {
        let survey = &self.survey;
        let balanced = self.share(survey.zero_sum.max(survey.dominant - survey.decoupled));
        self.node() == 1 && balanced > 0.5 && self.share(survey.mixed_signs) < 0.25
    }

    /// Whether some rows are far longer than a mesh would make them.
    pub fn has_hubs(&self) -> bool {
        self.survey.longest_row as usize > hubs::hub_length(self.rows, self.entries)
    }

    /// The pressure rows, unless cells or edges explain the diagonal better than a saddle point.
    pub fn constraint_rows(&self) -> Option<usize> {
        self.pressure_rows
            .filter(|_| (self.cell.is_none() || self.block > 1) && self.elements.is_none())
    }
}

/// Compares `uᵀ A v` with `vᵀ A u` for random vectors: two products, and no transpose. The host can do other work
/// before it asks for the answer.
fn probe_symmetry<B: Backend, T: Scalar>(
    problem: &Problem<B, T>,
    among: Option<&B::Vector<T>>,
) -> Result<impl FnOnce() -> Result<Symmetry>> {
    let backend = &problem.backend;
    let (mut u, mut v, mut scratch) = (problem.vector()?, problem.vector()?, problem.vector()?);
    let mut weights = backend.diagonal(&problem.matrix, Diagonal::InverseRoot)?;
    if let Some(mask) = among {
        backend.multiply_pointwise::<T>(1.0, mask, &weights, &mut scratch);
        std::mem::swap(&mut weights, &mut scratch);
    }
    for (seed, vector) in [(1, &mut u), (2, &mut v)] {
        backend.randomize::<T>(&mut scratch, seed);
        backend.multiply_pointwise::<T>(1.0, &weights, &scratch, vector);
    }
    let (there, back) = (backend.number::<T>()?, backend.number::<T>()?);
    backend.apply(&problem.operator, &v, &mut scratch, Epilogue::Dot(&u, &there));
    backend.apply(&problem.operator, &u, &mut scratch, Epilogue::Dot(&v, &back));
    Ok(move || {
        let values = backend.read(&[&there, &back])?;
        let (there, back) = (values[0], values[1]);
        let noise =
            ASYMMETRY * ((problem.matrix.all_rows() as f64).sqrt() / 3.0).max(there.modulus());
        Ok(if (there - back.conj()).modulus() <= noise {
            Symmetry::Hermitian
        } else if (there - back).modulus() <= noise {
            Symmetry::ComplexSymmetric
        } else {
            Symmetry::General
        })
    })
}

fn is_triangular<B: Backend, T: Scalar>(problem: &Problem<B, T>) -> Result<bool> {
    let Problem { backend, matrix, .. } = problem;
    let (rows, first) = (problem.rows(), matrix.first_row());
    if problem.migration.is_some() {
        return Ok(false);
    }
    // Nearly every matrix shows both sides in a few rows, and so needs no copy on the host.
    let shows_both = |a: RowView<'_, T>| {
        let sides = (0..64)
            .map(|sample| priority(sample) as usize % rows)
            .flat_map(|i| a.row(i).map(move |(j, _)| j.cmp(&i)));
        sides.clone().any(Ordering::is_lt) && sides.clone().any(Ordering::is_gt)
    };
    if backend.communicator().ranks() == 1 && problem.look(&shows_both)? {
        return Ok(false);
    }
    let host = problem.host()?;
    // Other ranks' columns come last here, wherever they lie.
    let numbers = column_numbers(backend, matrix);
    let has_entry = |side: Ordering| {
        let lies_there = |i: usize| host.row(i).any(|(j, _)| numbers[j].cmp(&(first + i)) == side);
        backend.communicator().on_any_rank((0..rows).any(lies_there))
    };
    Ok(!has_entry(Ordering::Less) || !has_entry(Ordering::Greater))
}
