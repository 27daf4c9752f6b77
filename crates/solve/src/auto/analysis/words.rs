//! What the report says of an analysis.

use sparsum_graph::BlockOrder;

use super::Analysis;
use crate::config::{Plan, Scaling};
use crate::precond::Symmetry;
use crate::precond::composite::Elements;

/// The warning of a triangular matrix.
pub const ONE_TRIANGLE: &str = "all entries lie on one side of the diagonal; if that is one triangle of a symmetric matrix, the other is missing";

impl Analysis {
    /// The findings in a few words.
    pub fn summary(&self) -> String {
        let survey = &self.survey;
        let singular_components = self.singular_components;
        let symmetry = match self.symmetry {
            Symmetry::Hermitian if self.is_complex => "Hermitian",
            Symmetry::Hermitian => "symmetric",
            Symmetry::ComplexSymmetric => "complex symmetric",
            Symmetry::General if self.is_convective => "strongly unsymmetric",
            Symmetry::General => "unsymmetric",
        };
        let cell = self.cell.filter(|_| self.block == 1);
        let diagonal = match self.constraint_rows() {
            Some(count) => format!("saddle point with {count} constraint rows"),
            None if survey.zero_diagonal > 0 => {
                format!("{} zeros on the diagonal", survey.zero_diagonal)
            }
            None if !self.has_one_sign() => "diagonal of both signs".into(),
            None if survey.negative_diagonal > survey.negative_decoupled => {
                "negative diagonal".into()
            }
            None => "positive diagonal".into(),
        };
        let spread = survey.largest_scale / survey.smallest_scale;
        let largest_block = self.block_order.as_deref().map(BlockOrder::largest);
        let findings = [
            (true, symmetry.into()),
            (true, diagonal),
            (survey.dominant as usize == self.rows, "diagonally dominant".into()),
            (self.block > 1, format!("{0}x{0} blocks", self.block)),
            (self.is_scattered, format!("nodes of {} unknowns that stand apart", self.field.node)),
            (self.field.vertex_share.is_some(), "hierarchical basis".into()),
            (self.is_incompressible, "nearly incompressible".into()),
            (self.field.has_slopes, "slopes on edges".into()),
            (cell.is_some(), format!("cells of {} unknowns", cell.unwrap_or(1))),
            (self.elements == Some(Elements::Edges), "curl-curl on edges".into()),
            (self.elements == Some(Elements::Faces), "grad-div on faces".into()),
            (singular_components == 1, "constant null space".into()),
            (
                singular_components > 1,
                format!("{singular_components} parts with a constant null space"),
            ),
            (
                survey.decoupled > survey.empty,
                format!("{} identity or penalty rows", survey.decoupled - survey.empty),
            ),
            (spread > 1e4, format!("rows differ in scale by {spread:.0e}")),
            (self.is_expanding, "no small separators".into()),
            (largest_block == Some(1), "triangular in some order".into()),
            (
                largest_block > Some(1),
                format!("block triangular, with up to {} rows a block", largest_block.unwrap_or(1)),
            ),
            (
                self.border.is_some(),
                format!(
                    "{} dense rows or columns",
                    self.border.as_ref().map_or(0, |border| border.count)
                ),
            ),
            (self.has_hubs(), format!("rows of up to {} entries", survey.longest_row)),
            (self.is_repartitioned, "repartitioned".into()),
        ];
        findings
            .into_iter()
            .filter(|finding| finding.0)
            .map(|finding| finding.1)
            .collect::<Vec<String>>()
            .join(", ")
    }

    /// What the user told about the matrix and a plan does not use.
    pub fn unused_by(&self, plan: &mut Plan) -> Vec<String> {
        let block = plan.aggregation().map(|precond| precond.amg.coarsening.block);
        let uses_block = block == Some(self.block)
            || plan.precond.smoother_block_size() == self.block
            || plan.scaling == Scaling::Blocks && plan.block == self.block;
        let unused = [
            (self.candidates > 0 && block.is_none(), "near-null-space vectors or coordinates"),
            (
                self.has_operators && (plan.is_transformed() || !plan.precond.takes_operators()),
                "mesh's operators",
            ),
            (self.candidates == 0 && self.block_was_given && !uses_block, "block size"),
        ];
        unused
            .iter()
            .filter(|item| item.0)
            .map(|item| format!("the method {plan} makes no use of the {}", item.1))
            .collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.is_triangular
            .then(|| ONE_TRIANGLE.into())
            .into_iter()
            .chain(self.empty_rows.clone())
            .collect()
    }
}
