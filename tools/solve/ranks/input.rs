//! Gives each rank its rows of the system.
//!
//! The ranks read a plain binary file side by side. Any other, and one with a flaw, is read by
//! rank 0 as a single process would, with the same messages, and then dealt out.

use std::path::{Path, PathBuf};

use sparsum::{Dense, Error};
use sparsum_cli::Failure;
use sparsum_dist::{Matrix, World};
use sparsum_io::{Part, PartReader, Shape, input_name};
use sparsum_matrix::memory;
use sparsum_solve::gallery::Grid;

use super::agree;
use super::bounds::{Bounds, first_row, grain};
use crate::args::{Args, Request, Source};
use crate::system::{self, Named, Stored, System, into_columns};
use crate::{failure, vectors};

/// As many as leave the entries of a grid countable.
const MOST_ROWS: usize = 1 << 60;

/// One input file.
struct Input {
    path: PathBuf,
    shape: Shape,
    is_complex: bool,
    reader: Option<PartReader>,
    /// Without a reader, rank 0 has the contents.
    whole: Option<Named>,
}

enum Origin {
    File(Box<Input>),
    Grid(usize, Grid),
}

/// The inputs, before it is known which rank takes which rows.
pub struct Inputs<'a> {
    context: Context<'a>,
    matrix: Origin,
    rhs: Option<Input>,
    guess: Option<Input>,
    null: Option<Input>,
    coordinates: Option<Input>,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    world: &'a World,
    args: &'a Args,
}

impl Context<'_> {
    /// Runs `work` on rank 0, and tells every rank if it fails.
    fn on_first<V>(self, work: impl FnOnce() -> Result<V, Failure>) -> Result<Option<V>, Failure> {
        agree(self.world, (self.world.rank() == 0).then(work).transpose())
    }

    /// The file, and any right-hand side that comes with it.
    fn open(self, path: &Path) -> Result<(Input, Option<Input>), Failure> {
        let reader = Some(path).filter(|&path| path != Path::new("-")).and_then(PartReader::open);
        // Ranks on other machines may not see the file.
        match self.if_all(reader) {
            Some(reader) => {
                let (shape, is_complex, reader) =
                    (reader.shape(), reader.is_complex(), Some(reader));
                Ok((Input { path: path.into(), shape, is_complex, reader, whole: None }, None))
            }
            None => self.read_whole(path),
        }
    }

    fn if_all<V>(self, value: Option<V>) -> Option<V> {
        if self.world.any(value.is_none()) { None } else { value }
    }

    fn read_whole(self, path: &Path) -> Result<(Input, Option<Input>), Failure> {
        let loaded = self.on_first(|| self.args.common.read(path, self.args.strict))?;
        let (matrix, rhs) = loaded.map(|loaded| (loaded.matrix, loaded.rhs)).unzip();
        let announce = |matrix: Option<sparsum::Matrix>| {
            let whole = matrix.map(|matrix| Named(input_name(path), matrix));
            let facts = whole.as_ref().map_or([0; 5], |named| {
                let Shape { rows, cols, entries } = named.1.shape();
                [1, rows, cols, entries.map_or(0, |count| count + 1), named.is_complex().into()]
            });
            let [exists, rows, cols, entries, is_complex] = self.world.each(facts)[0];
            let (shape, is_complex) =
                (Shape { rows, cols, entries: entries.checked_sub(1) }, is_complex == 1);
            (exists == 1).then(|| Input {
                path: path.into(),
                shape,
                is_complex,
                reader: None,
                whole,
            })
        };
        Ok((announce(matrix).expect("rank 0 has read it"), announce(rhs.flatten())))
    }

    /// What rank 0 has of a file, which it now reads if it had not.
    fn whole(self, input: Input) -> Result<Option<Named>, Failure> {
        Ok(if input.reader.is_some() { self.read_whole(&input.path)?.0.whole } else { input.whole })
    }

    fn balance(self, rows: usize, grain: usize, before: impl Fn(usize) -> usize) -> Bounds {
        let place = [self.world.rank(), self.world.ranks()];
        Bounds::gather(self.world, first_row(place, rows, grain, before), rows)
    }

    fn sparse<T: Stored>(self, input: Input, grain: usize) -> Result<(Bounds, Part<T>), Failure> {
        let (world, Shape { rows, entries, .. }) = (self.world, input.shape);
        if entries.is_none() {
            return Err(failure(Error::not_distributed("dense LU, which an array file asks for,")));
        }
        if let Some(reader) = &input.reader {
            let bounds = self.balance(rows, grain, |row| reader.entries_before(row).unwrap_or(0));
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
        let offsets = world.scatter(|rank| {
            let offsets = &a().offsets()[bounds.0[rank]..=bounds.0[rank + 1]];
            offsets.iter().map(|offset| offset - offsets[0]).collect()
        });
        let columns =
            world.scatter(|rank| a().columns()[places(rank)].iter().map(|&j| j.into()).collect());
        let values = world.scatter(|rank| a().values()[places(rank)].to_vec());
        Ok((bounds, Part { offsets, columns, values }))
    }

    /// This rank's rows of some vectors, one to a column.
    fn table<T: Stored>(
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

    fn rigid_body_modes<T: Stored>(
        self,
        input: Input,
        bounds: &Bounds,
        block: usize,
    ) -> Result<Dense<T>, Failure> {
        let (name, nodes) =
            (input_name(&input.path), Bounds(bounds.0.iter().map(|row| row / block).collect()));
        let own = self.table::<f64>(input, "the table of coordinates", &nodes)?;
        let mean = |axis| {
            self.world.each(own.column(axis).sum::<f64>()).iter().sum::<f64>() / nodes.rows() as f64
        };
        let centre: Vec<f64> = (0..own.cols()).map(mean).collect();
        sparsum_solve::rigid_body_modes_about(&centre, &own, block)
            .map_err(|error| Named::fault(&name, error))
    }
}

impl<'a> Inputs<'a> {
    pub fn open(world: &'a World, args: &'a Args, request: &Request) -> Result<Self, Failure> {
        let refusals = [
            (args.check.is_some(), "--check"),
            (args.weights.is_some(), "the method cpr_drs"),
            (request.mask.is_some(), "a pressure mask in a file, unlike a pattern,"),
            (request.dense.precision.is_some(), "dense LU"),
        ];
        if let Some((_, what)) = refusals.iter().find(|refusal| refusal.0) {
            return Err(failure(Error::not_distributed(what)));
        }
        let context = Context { world, args };
        let (matrix, attached) = match &request.matrix {
            &Source::Poisson(size) => {
                let grid = Grid::new(size, args.anisotropy.unwrap_or(1.0), MOST_ROWS);
                (Origin::Grid(size, grid.map_err(failure)?), None)
            }
            Source::File(path) => {
                context.open(path).map(|(a, rhs)| (Origin::File(a.into()), rhs))?
            }
        };
        let open = |path: &Option<PathBuf>| {
            path.as_deref().map(|path| context.open(path).map(|opened| opened.0)).transpose()
        };
        Ok(Self {
            context,
            matrix,
            rhs: open(&request.rhs)?.or(attached),
            guess: open(&args.x0)?,
            null: open(&args.null)?,
            coordinates: open(&args.coords)?,
        })
    }

    pub fn is_complex(&self) -> bool {
        matches!(&self.matrix, Origin::File(input) if input.is_complex)
            || [&self.rhs, &self.guess, &self.null]
                .into_iter()
                .flatten()
                .any(|input| input.is_complex)
    }

    pub fn into_system<T: Stored>(
        self,
        request: &Request,
    ) -> Result<System<T, Matrix<T>>, Failure> {
        let (context, Context { world, args }) = (self.context, self.context);
        let (name, rows) = match &self.matrix {
            Origin::File(input) => (input_name(&input.path), input.shape.rows),
            Origin::Grid(size, grid) => (format!("poisson:{size}"), grid.rows()),
        };
        let node = self.coordinates.as_ref().map(|input| {
            system::unknowns_of_node(
                &input_name(&input.path),
                input.shape.rows,
                input.is_complex,
                rows,
            )
        });
        let node = node.transpose()?;
        let blocks = [node, args.block_size];
        let (bounds, Part { offsets, columns, values }) = match self.matrix {
            Origin::File(input) => context.sparse(*input, grain(rows, blocks))?,
            Origin::Grid(_, grid) => {
                let bounds =
                    context.balance(rows, grain(rows, blocks), |row| grid.entries_before(row));
                let made = grid.generate(bounds.of(world.rank()), |column| column as u64);
                let (offsets, columns, values) = agree(world, made.map_err(failure))?;
                (
                    bounds,
                    Part {
                        offsets,
                        columns,
                        values: values.into_iter().map(T::from_real).collect(),
                    },
                )
            }
        };
        let own = bounds.of(world.rank());
        let row_sum = |ends: &[usize]| vectors::sum::<T, T>(&values[ends[0]..ends[1]]);
        let made = args.f1.then(|| offsets.windows(2).map(row_sum).collect());
        let made = made.or(args.f0.then(|| memory::zeroed(own.len())));
        let a = Matrix::from_rows(world, offsets, &columns, values)
            .map_err(|error| Named::fault(&name, error))?;
        drop(columns);

        let table = |input: Option<Input>, what| {
            input.map(|input| context.table::<T>(input, what, &bounds)).transpose()
        };
        let columns = match made {
            Some(b) => vec![b],
            None => table(self.rhs, "the right-hand side")?
                .map_or_else(|| vec![vectors::constant(own.len(), 1.0)], into_columns),
        };
        let guesses = match self
            .guess
            .as_ref()
            .map(|input| input_name(&input.path))
            .zip(table(self.guess, "the initial guess")?)
        {
            Some((name, guess)) => {
                Some(system::guesses(&name, "the initial guess", guess, columns.len())?)
            }
            None => vectors::start(args, own).map(|start| vec![start; columns.len()]),
        };
        let mut options = system::options(args, request)?;
        options.near_null_space = table(self.null, "the near-null space")?;
        if let Some((input, block)) = self.coordinates.zip(node) {
            options.near_null_space = Some(context.rigid_body_modes(input, &bounds, block)?);
            options.block_size = args.block_size.or(node);
        }
        Ok(System { name, a, columns, guesses, options })
    }
}
