//! Tells a repartitioning which rows belong together.

use sparsum_backend::{Backend, Grouping, Repartitioned, Result, Shape};
use sparsum_matrix::memory::Collect;
use sparsum_matrix::{Dense, Scalar};

use crate::config::{Family, Options};
use crate::input::check_blocks;
use crate::precond::Symmetry;
use crate::precond::composite::{count_pressure_rows, pressure_rows};
use crate::rows::RowView;
use crate::structure::{blocks, hubs, runs};

/// The matrix in a better partition, if there is one and nothing refers to its rows. The near-null space moves along.
pub fn apply<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    options: &mut Options<T>,
) -> Result<Option<Repartitioned<B, T>>> {
    let is_fixed =
        options.keeps_rows || options.parameters.names_method() || options.gradient.is_some();
    if is_fixed || options.family == Family::Direct || !backend.is_scattered(a) {
        return Ok(None);
    }
    let (own, rows) = (backend.whole_rows(a)?, a.rows());
    let look = |a: RowView<'_, T>| {
        let block = blocks::block_size(a, rows);
        let block = if block > 1 { block } else { blocks::cell_size(a, rows, None).unwrap_or(1) };
        [
            rows,
            block,
            (block == 1 && [3, 2].iter().any(|&size| runs::are_usual(a, size, &|row| row < rows)))
                .into(),
        ]
    };
    let found = if rows > 0 { look(RowView::Whole(&own)) } else { [0; 3] };
    let [_, block, has_runs] =
        backend.communicator().each_rank(found).into_iter().fold(found, Ord::max);
    let block = options.block_size.unwrap_or(block);
    let block = check_blocks(backend, rows, block).map_or(1, |()| block);

    let survey = backend.survey(a)?;
    let is_saddle_point = count_pressure_rows(&survey, a.all_rows(), Symmetry::Hermitian)
        .is_some_and(|count| count > 0);
    let marks = is_saddle_point
        .then(|| backend.to_host::<T>(&pressure_rows::<B, T>(backend, a)?, rows))
        .transpose()?;
    let constraints = marks.map(|marks| marks.into_iter().map(|mark| mark != T::ZERO).into_vec());
    let has_hubs = survey.longest_row as usize > hubs::hub_length(a.all_rows(), a.all_entries())
        || backend
            .communicator()
            .on_any_rank(rows > 0 && hubs::has_dense_column(RowView::Whole(&own)));
    let hubs = has_hubs.then(|| hubs::border(backend, a, &own)).flatten().map(|(own, _)| own);
    let moved = backend.repartition(
        a,
        Grouping {
            block,
            keeps_order: has_runs == 1,
            constraints: constraints.as_deref(),
            hubs: hubs.as_deref(),
        },
    );
    if let Some(((matrix, migration), given)) = moved.as_ref().zip(options.near_null_space.as_mut())
    {
        let values = migration.forward(given.values(), given.cols());
        *given = Dense::new(matrix.rows(), given.cols(), values).expect("a row for each row");
    }
    Ok(moved)
}
