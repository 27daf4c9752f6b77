//! Gives each rank its rows of a file: those that it reads itself, or else those that rank 0 deals.

use sparsum::{Dense, Error};
use sparsum_cli::Failure;
use sparsum_io::{Part, Shape};

use super::bounds::{Bounds, first_row};
use super::file::{Context, Input};
use crate::failure;
use crate::system::{self, Named, Stored};

impl Context<'_> {
    /// The rows of each rank, if the nodes have room for them.
    pub fn balance<T>(
        self,
        rows: usize,
        grain: usize,
        before: impl Fn(usize) -> usize,
    ) -> Result<Bounds, Failure> {
        let place = [self.world.rank(), self.world.ranks()];
        let bounds = Bounds::gather(self.world, first_row(place, rows, grain, &before), rows);
        let own = bounds.of(self.world.rank());
        // The offsets of a file have not been checked yet.
        let entries = before(own.end).min(before(rows)).saturating_sub(before(own.start));
        self.check_room::<T>(own.len(), entries).map(|()| bounds)
    }

    /// Rows have both their global and their local columns for a while.
    fn check_room<T>(self, rows: usize, entries: usize) -> Result<(), Failure> {
        let bytes = entries.saturating_mul(8 + 4 + size_of::<T>()).saturating_add(8 * rows);
        self.world.check_room(bytes as u64).map_err(failure)
    }

    pub fn sparse<T: Stored>(
        self,
        input: Input,
        grain: usize,
    ) -> Result<(Bounds, Part<T>), Failure> {
        let (world, Shape { rows, entries, .. }) = (self.world, input.shape);
        if entries.is_none() {
            return Err(failure(Error::not_distributed("dense LU, which an array file asks for,")));
        }
        if let Some(reader) = &input.reader {
            let bounds =
                self.balance::<T>(rows, grain, |row| reader.entries_before(row).unwrap_or(0))?;
            let part = bounds.0.is_sorted().then(|| reader.rows(bounds.of(world.rank())));
            if let Some(part) = self.if_all(part.flatten()) {
                return Ok((bounds, part));
            }
        }
        let whole = self.whole(input)?;
        let a = self.on_first(|| {
            let Named(name, matrix) = whole.expect("rank 0 has read it");
            system::check_square(&name, matrix.shape())?;
            T::sparse_of(matrix).map_err(|fault| Named::fault(&name, fault))
        })?;
        let a = || a.as_ref().expect("only rank 0 deals");
        let first =
            |rank| vec![first_row([rank, world.ranks()], rows, grain, |row| a().offsets()[row])];
        let bounds = Bounds::gather(world, world.scatter(first)[0], rows);
        let places = |rank| a().offsets()[bounds.0[rank]]..a().offsets()[bounds.0[rank + 1]];
        let own_entries = world.scatter(|rank| vec![places(rank).len()])[0];
        self.check_room::<T>(bounds.of(world.rank()).len(), own_entries)?;
        let offsets = world.scatter(|rank| {
            let offsets = &a().offsets()[bounds.0[rank]..=bounds.0[rank + 1]];
            offsets.iter().map(|offset| offset - offsets[0]).collect()
        });
        let columns =
            world.scatter(|rank| a().columns()[places(rank)].iter().map(|&j| j.into()).collect());
        let values = world.scatter(|rank| a().values()[places(rank)].to_vec());
        Ok((bounds, Part { offsets, columns, values }))
    }

    /// All of a real vector as the value of a parameter, which must be the same on every rank.
    pub fn list(self, input: Input) -> Result<String, Failure> {
        let whole = self.whole(input)?;
        self.text_of_first(|| Ok(whole.expect("rank 0 has read it").into_list()?.to_string()))
    }

    /// This rank's rows of some vectors, one to a column.
    pub fn table<T: Stored>(
        self,
        input: Input,
        what: &str,
        bounds: &Bounds,
    ) -> Result<Dense<T>, Failure> {
        let (world, own, Shape { rows, cols, entries }) =
            (self.world, bounds.of(self.world.rank()), input.shape);
        let fits = entries.is_none() && rows == bounds.rows();
        let values = input
            .reader
            .as_ref()
            .filter(|_| fits)
            .and_then(|reader| reader.values::<T>(own.start * cols..own.end * cols));
        let (cols, values) = match self
            .if_all(values.filter(|values| values.iter().all(|value| value.is_finite())))
        {
            Some(values) => (cols, values),
            None => {
                let whole = self.whole(input)?;
                let all = self.on_first(|| {
                    whole.expect("rank 0 has read it").tall::<T>(what, bounds.rows())
                })?;
                let (cols, all) = (
                    world.each(all.as_ref().map_or(0, Dense::cols))[0],
                    all.as_ref().map_or(&[][..], Dense::values),
                );
                (
                    cols,
                    world.scatter(|rank| {
                        all[bounds.0[rank] * cols..bounds.0[rank + 1] * cols].to_vec()
                    }),
                )
            }
        };
        Ok(Dense::new(own.len(), cols, values).expect("a value for each place"))
    }
}
