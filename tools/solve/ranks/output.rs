//! Rank 0 writes the solution, in the order of the rows.

use std::io::Write;

use sparsum::Dense;
use sparsum_dist::World;

use crate::outputs::{Outputs, names_binary, side_by_side};
use crate::system::Stored;

/// Binary output passes through one rank's rows at a time. Text needs them all at once.
pub fn write<T: Stored>(
    world: &World,
    columns: Vec<Vec<T>>,
    rows: usize,
    outputs: &mut Outputs<'_>,
) {
    let own = side_by_side(columns);
    if world.rank() > 0 {
        return world.collect(own.values(), |_| ());
    }
    outputs.write_solution_by(|output, path| {
        if !names_binary(path) {
            let mut all = Vec::with_capacity(rows * own.cols());
            world.collect(own.values(), |part| all.extend_from_slice(part));
            let all = Dense::new(rows, own.cols(), all).expect("every row has one owner");
            return Ok(sparsum_io::write_text(output, &T::into_matrix(all))?);
        }
        // After a failed write the other ranks must still get rid of their rows.
        let mut written = sparsum_io::write_dense_header(output, rows, own.cols());
        world.collect(own.values(), |part| {
            if written.is_ok() {
                written = output.write_all(bytemuck::cast_slice(part));
            }
        });
        Ok(written?)
    });
}
