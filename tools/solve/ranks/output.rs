//! Rank 0 writes the solution, in the order of the rows.

use std::io::Write;

use sparsum::{Dense, WriteAs};
use sparsum_dist::World;

use crate::solve::outputs::{Outputs, side_by_side, write_table};
use crate::solve::system::Stored;

/// Binary output passes through one rank's rows at a time. The other formats need them all at once.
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
    outputs.write_solution_by(|output, format| {
        if format != WriteAs::Binary {
            let mut all = Vec::with_capacity(rows * own.cols());
            world.collect(own.values(), |part| all.extend_from_slice(part));
            let all = Dense::new(rows, own.cols(), all).expect("every row has one owner");
            return write_table(output, format, all);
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
