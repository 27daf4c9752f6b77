//! Rank 0 writes the solution, in the order of the rows.

use std::io::Write;
use std::path::Path;

use sparsum::Dense;
use sparsum_cli::{Failure, Output};
use sparsum_dist::World;

use crate::outputs::{names_binary, side_by_side};
use crate::system::Stored;

/// Binary output passes through one rank's rows at a time. Text needs them all at once.
pub fn write<T: Stored>(
    world: &World,
    columns: Vec<Vec<T>>,
    rows: usize,
    output: Option<Output>,
    path: &Path,
) -> Result<(), Failure> {
    let own = side_by_side(columns);
    let Some(mut output) = output else {
        world.collect(own.values(), |_| ());
        return Ok(());
    };
    if names_binary(path) {
        // After a failed write the other ranks must still get rid of their rows.
        let mut written = sparsum_io::write_dense_header(&mut output, rows, own.cols());
        world.collect(own.values(), |part| {
            if written.is_ok() {
                written = output.write_all(bytemuck::cast_slice(part));
            }
        });
        written?;
    } else {
        let mut all = Vec::with_capacity(rows * own.cols());
        world.collect(own.values(), |part| all.extend_from_slice(part));
        let all = Dense::new(rows, own.cols(), all).expect("every row has one owner");
        sparsum_io::write_text(&mut output, &T::into_matrix(all))?;
    }
    output.finish()
}
