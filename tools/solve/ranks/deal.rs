//! Gives each rank its rows of a file: those that it reads itself, or else those that rank 0 deals.

use sparsum::Dense;
use sparsum::dist::Partition;
use sparsum_cli::Failure;
use sparsum_io::{Part, Shape, TextShare};

use super::file::{Input, Reader};
use crate::solve::failure::failure;
use crate::solve::system::{self, Named, Stored};

impl Reader<'_> {
    /// The rows of each rank, if the nodes have room for them.
    pub fn balance<T>(
        self,
        rows: usize,
        grain: usize,
        before: impl Fn(usize) -> usize,
    ) -> Result<Partition, Failure> {
        let partition = Partition::balanced(self.world, rows, grain, &before);
        let own = partition.rows_of(self.world.rank());
        // The offsets of a file have not been checked yet.
        let entries = before(own.end).min(before(rows)).saturating_sub(before(own.start));
        self.check_room::<T>(own.len(), entries).map(|()| partition)
    }

    /// Rows have both their global and their local columns for a while.
    fn check_room<T>(self, rows: usize, entries: usize) -> Result<(), Failure> {
        let bytes = entries.saturating_mul(8 + 4 + size_of::<T>()).saturating_add(8 * rows);
        self.world.check_room(bytes as u64).map_err(failure)
    }

    pub fn sparse<T: Stored>(
        self,
        mut input: Input,
        grain: usize,
    ) -> Result<(Partition, Part<T>), Failure> {
        let (world, Shape { rows, entries, .. }) = (self.world, input.shape);
        if !self.args.least_squares {
            system::check_square(&input.name(), input.shape)?;
        }
        if let Some(lines) = input.lines.take() {
            let partition = self.balance::<T>(rows, grain, lines.entries_before(world))?;
            let (part, duplicates) = lines.rows(world, &partition);
            if duplicates.is_none() || !self.args.reading.is_strict() {
                duplicates.into_iter().for_each(|(count, first)| {
                    self.args.common.warn(TextShare::duplicates(&input.name(), count, first))
                });
                return Ok((partition, part));
            }
        }
        if let Some(reader) = input.reader.as_ref().filter(|_| entries.is_some()) {
            let partition =
                self.balance::<T>(rows, grain, |row| reader.entries_before(row).unwrap_or(0))?;
            if let Some(part) = self.if_all(reader.rows(partition.rows_of(world.rank()))) {
                return Ok((partition, part));
            }
        }
        let whole = self.whole(input)?;
        let a = self.on_first(|| {
            let Named(name, matrix) = whole.expect("rank 0 has read it");
            T::sparse_of(matrix).map_err(|fault| Named::fault(&name, fault))
        })?;
        let a = || a.as_ref().expect("only rank 0 deals");
        let partition =
            Partition::balanced_by_first_rank(world, rows, grain, |row| a().offsets()[row]);
        let ends =
            |rank| &a().offsets()[partition.rows_of(rank).start..=partition.rows_of(rank).end];
        let places = |rank| ends(rank)[0]..ends(rank)[partition.rows_of(rank).len()];
        let own_entries = world.scatter(|rank| vec![places(rank).len()])[0];
        self.check_room::<T>(partition.rows_of(world.rank()).len(), own_entries)?;
        let offsets =
            world.scatter(|rank| ends(rank).iter().map(|end| end - ends(rank)[0]).collect());
        let columns =
            world.scatter(|rank| a().columns()[places(rank)].iter().map(|&j| j.into()).collect());
        let values = world.scatter(|rank| a().values()[places(rank)].to_vec());
        Ok((partition, Part { offsets, columns, values }))
    }

    /// This rank's rows of one real vector.
    pub fn list(
        self,
        input: Input,
        what: &str,
        partition: &Partition,
    ) -> Result<Vec<f64>, Failure> {
        system::check_list(&input.name(), input.shape, input.is_complex)?;
        self.table(input, what, partition).map(Dense::into_values)
    }

    /// This rank's rows of some vectors, one to a column.
    pub fn table<T: Stored>(
        self,
        mut input: Input,
        what: &str,
        partition: &Partition,
    ) -> Result<Dense<T>, Failure> {
        let (world, own, Shape { rows, cols, entries }) =
            (self.world, partition.rows_of(self.world.rank()), input.shape);
        let fits = entries.is_none() && rows == partition.all_rows();
        let values = input
            .reader
            .as_ref()
            .filter(|_| fits)
            .and_then(|reader| reader.values::<T>(own.start * cols..own.end * cols));
        let values = input
            .lines
            .take()
            .filter(|_| fits && cols > 0)
            .map(|lines| lines.table(world, partition))
            .or(values);
        let (cols, values) = match self
            .if_all(values.filter(|values| values.iter().all(|value| value.is_finite())))
        {
            Some(values) => (cols, values),
            None => {
                let whole = self.whole(input)?;
                let all = self.on_first(|| {
                    whole.expect("rank 0 has read it").tall::<T>(what, partition.all_rows())
                })?;
                let (cols, all) = (
                    world.each(all.as_ref().map_or(0, Dense::cols))[0],
                    all.as_ref().map_or(&[][..], Dense::values),
                );
                (
                    cols,
                    world.scatter(|rank| {
                        all[partition.rows_of(rank).start * cols
                            ..partition.rows_of(rank).end * cols]
                            .to_vec()
                    }),
                )
            }
        };
        Ok(Dense::new(own.len(), cols, values).expect("a value for each place"))
    }
}
