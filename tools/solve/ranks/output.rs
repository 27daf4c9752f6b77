//! Writes a table of which each rank has some rows. All format their own, and rank 0 passes them on one at a time, so
//! that the file appears whole or not at all, also on a disk that the others do not see.

use std::io::Write;

use sparsum::{Dense, WriteAs};
use sparsum_cli::{Failure, Output};
use sparsum_dist::World;
use sparsum_io::{write_array_header, write_array_values, write_dense_header};

use crate::solve::outputs::write_table;
use crate::solve::system::Stored;

/// What fills an output of rank 0.
pub type Fill<'a> = &'a mut dyn FnMut(&mut Output, WriteAs) -> Result<(), Failure>;

/// On rank 0, `open` must call what it is given.
pub fn write<T: Stored>(world: &World, own: &Dense<T>, open: impl FnOnce(Fill<'_>)) {
    const FORMATS: [WriteAs; 2] = [WriteAs::Binary, WriteAs::Market];
    let rows = world.each(own.rows()).into_iter().sum();
    // The other formats need all rows at once.
    let in_pieces = |format: usize, take: &mut dyn FnMut(&[u8])| match FORMATS.get(format) {
        Some(WriteAs::Market) => (0..own.cols()).for_each(|column| {
            let mut text = Vec::new();
            write_array_values(&mut text, &Vec::from_iter(own.column(column)))
                .expect("memory takes all");
            world.collect(&text, &mut *take);
        }),
        _ => world.collect(bytemuck::cast_slice(own.values()), take),
    };
    if world.rank() > 0 {
        return in_pieces(world.each(0)[0], &mut |_| ());
    }
    open(&mut |output, format| {
        let known = world
            .each(FORMATS.iter().position(|&known| known == format).unwrap_or(FORMATS.len()))[0];
        let mut written = match format {
            WriteAs::Binary => write_dense_header(output, rows, own.cols()),
            WriteAs::Market => write_array_header::<T>(output, rows, own.cols()),
            _ => {
                let mut all = vec![T::ZERO; rows * own.cols()];
                let mut rest = bytemuck::cast_slice_mut::<T, u8>(&mut all);
                in_pieces(known, &mut |piece| {
                    rest.split_off_mut(..piece.len())
                        .expect("every row has one owner")
                        .copy_from_slice(piece)
                });
                return write_table(
                    output,
                    format,
                    Dense::new(rows, own.cols(), all).expect("a value for each place"),
                );
            }
        };
        // After a failed write the other ranks must still get rid of their rows.
        in_pieces(known, &mut |piece| {
            if written.is_ok() {
                written = output.write_all(piece);
            }
        });
        Ok(written?)
    });
}
