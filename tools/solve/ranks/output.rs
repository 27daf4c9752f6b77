//! Writes a table of which each rank has some rows. Rank 0 makes the file, so that it appears whole or not at all.
//!
//! All ranks write their rows into it at once if they can open it. Else, as into a pipe, rank 0 passes them on one at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use sparsum::{Dense, WriteAs};
use sparsum_cli::{Failure, Output, sync};
use sparsum_dist::World;
use sparsum_io::{write_array_header, write_array_values, write_dense_header};

use crate::solve::outputs::write_table;
use crate::solve::system::Stored;

/// What fills an output of rank 0.
pub type Fill<'a> = &'a mut dyn FnMut(&mut Output, WriteAs) -> Result<(), Failure>;

/// On rank 0, `open` must call what it is given.
pub fn write<T: Stored>(world: &World, own: &Dense<T>, open: impl FnOnce(Fill<'_>)) {
    let (rows, cols) = (world.each(own.rows()).into_iter().sum(), own.cols());
    if world.rank() > 0 {
        let table = Table::new(world, own, false);
        if table.write_at_once(None, &[]).is_none() {
            table.pass_on(&mut |_| ());
        }
        return;
    }
    open(&mut |output, format| {
        let (table, mut header) = (Table::new(world, own, format == WriteAs::Market), Vec::new());
        match format {
            WriteAs::Binary => write_dense_header(&mut header, rows, cols),
            WriteAs::Market => write_array_header::<T>(&mut header, rows, cols),
            // The other formats need all rows at once.
            _ => return write_table(output, format, table.gathered(rows)),
        }
        .expect("memory takes all");
        if let Some(result) = table.write_at_once(output.draft_name(), &header) {
            return result.map_err(|cause| output.failure(&cause));
        }
        let mut written = output.write_all(&header);
        // After a failed write the other ranks must still get rid of their rows.
        table.pass_on(&mut |piece| {
            if written.is_ok() {
                written = output.write_all(piece);
            }
        });
        Ok(written?)
    });
}

struct Table<'a, T> {
    world: &'a World,
    own: &'a Dense<T>,
    is_text: bool,
}

impl<'a, T: Stored> Table<'a, T> {
    /// Rank 0 knows the format.
    fn new(world: &'a World, own: &'a Dense<T>, is_text: bool) -> Self {
        Self { world, own, is_text: world.any(is_text) }
    }

    /// This rank's bytes of each part of the file: of every column as text, or of the whole table.
    fn pieces(&self) -> impl Iterator<Item = Cow<'a, [u8]>> {
        let Self { own, is_text, .. } = *self;
        (0..if is_text { own.cols() } else { 1 }).map(move |column| {
            if !is_text {
                return bytemuck::cast_slice(own.values()).into();
            }
            let mut text = Vec::new();
            write_array_values(&mut text, &Vec::from_iter(own.column(column)))
                .expect("memory takes all");
            text.into()
        })
    }

    /// Shows rank 0 the pieces of all ranks, in the file's order.
    fn pass_on(&self, take: &mut dyn FnMut(&[u8])) {
        self.pieces().for_each(|piece| self.world.collect(&piece, &mut *take));
    }

    fn gathered(&self, rows: usize) -> Dense<T> {
        // The other ranks ask for a draft first.
        self.open(None);
        let mut all = vec![T::ZERO; rows * self.own.cols()];
        let mut rest = bytemuck::cast_slice_mut::<T, u8>(&mut all);
        self.pass_on(&mut |piece| {
            rest.split_off_mut(..piece.len())
                .expect("every row has one owner")
                .copy_from_slice(piece)
        });
        Dense::new(rows, self.own.cols(), all).expect("a value for each place")
    }

    /// Rank 0's draft, if every rank finds it. Its name is random, so it is no other file.
    fn open(&self, draft: Option<&Path>) -> Option<File> {
        let name = self.world.broadcast(draft.and_then(Path::to_str).unwrap_or_default().into());
        let file =
            str::from_utf8(&name).ok().and_then(|name| File::options().write(true).open(name).ok());
        if self.world.any(file.is_none()) { None } else { file }
    }

    /// Gives nothing unless all ranks could open the draft, and else the first of their failures. Rank 0 has the header.
    fn write_at_once(&self, draft: Option<&Path>, header: &[u8]) -> Option<Result<(), String>> {
        let (mut file, mut end, mut written) = (self.open(draft)?, 0, Ok(()));
        for piece in [header.into()].into_iter().chain(self.pieces()) {
            let lengths = self.world.each(piece.len() as u64);
            let start = end + lengths[..self.world.rank()].iter().sum::<u64>();
            end += lengths.iter().sum::<u64>();
            written = written
                .and_then(|()| file.seek(SeekFrom::Start(start)))
                .and_then(|_| file.write_all(&piece));
        }
        // A network's file system may hold the bytes back until then.
        let cause = written.and_then(|()| sync(&file)).err().map(|error| error.to_string());
        let fault = self.world.first_fault(cause.as_deref().map(|cause| (0, cause)));
        Some(fault.map_or(Ok(()), |(_, cause)| Err(cause)))
    }
}
