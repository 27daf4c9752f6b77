//! Puts together each rank's part of the system from the inputs.

use std::path::PathBuf;

use sparsum::Error;
use sparsum_backend::Algebra;
use sparsum_cli::Failure;
use sparsum_cpu::Cpu;
use sparsum_dist::{Dist, Matrix, Partition, World};
use sparsum_io::{Part, Role};
use sparsum_matrix::memory;
use sparsum_solve::gallery::Grid;

use super::agree::agree;
use super::file::{Input, Reader};
use crate::solve::args::{Args, Request, Source};
use crate::solve::failure::failure;
use crate::solve::system::{self, Mesh, Named, Stored, System, into_columns};
use crate::solve::vectors;

/// As many as leave the entries of a grid countable.
const MOST_ROWS: usize = 1 << 60;

enum Origin {
    File(Box<Input>),
    Grid(usize, Grid),
}

/// The inputs, before it is known which rank takes which rows.
pub struct Inputs<'a> {
    files: Reader<'a>,
    matrix: Origin,
    rhs: Option<Input>,
    guess: Option<Input>,
    null: Option<Input>,
    coordinates: Option<Input>,
    mask: Option<Input>,
}

impl<'a> Inputs<'a> {
    pub fn open(world: &'a World, args: &'a Args, request: &Request) -> Result<Self, Failure> {
        let refusals = [
            (args.weights.is_some(), "the method cpr_drs"),
            (request.dense_precision.is_some(), "dense LU"),
        ];
        if let Some((_, what)) = refusals.iter().find(|refusal| refusal.0) {
            return Err(failure(Error::not_distributed(what)));
        }
        let files = Reader { world, args };
        let (matrix, attached) = match &request.matrix {
            &Source::Poisson(size) => {
                let grid = Grid::new(size, args.anisotropy.unwrap_or(1.0), MOST_ROWS);
                (Origin::Grid(size, grid.map_err(failure)?), None)
            }
            Source::File(path) => {
                files.open(path, None).map(|(a, rhs)| (Origin::File(a.into()), rhs))?
            }
        };
        let rows = match &matrix {
            Origin::File(input) if args.transpose || args.adjoint => input.shape.cols,
            Origin::File(input) => input.shape.rows,
            Origin::Grid(_, grid) => grid.rows(),
        };
        let open = |path: &Option<PathBuf>, role| {
            path.as_deref()
                .map(|path| files.open(path, Some(role)).map(|opened| opened.0))
                .transpose()
        };
        Ok(Self {
            files,
            matrix,
            rhs: open(&request.rhs, Role::RightHandSide(rows))?.or(attached),
            guess: open(args.unknowns().0, Role::Vectors(rows))?,
            null: open(&args.null, Role::Vectors(rows))?,
            coordinates: open(args.solid_coordinates(), Role::Coordinates(rows))?,
            mask: open(&request.mask, Role::Vectors(rows))?,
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
        let (files, Reader { world, args }) = (self.files, self.files);
        let (name, rows, cols) = match &self.matrix {
            Origin::File(input) => (input.name(), input.shape.rows, input.shape.cols),
            Origin::Grid(size, grid) => (format!("poisson:{size}"), grid.rows(), grid.rows()),
        };
        let node = self.coordinates.as_ref().map(|input| {
            system::unknowns_of_node(&input.name(), input.shape, input.is_complex, rows)
        });
        let node = node.transpose()?;
        let parts = Vec::from_iter(
            [&args.ub, &args.pb].iter().filter_map(|size| size.as_ref()?.parse().ok()),
        );
        let grain = Partition::grain(
            rows,
            &Vec::from_iter(node.into_iter().chain(args.block_size)),
            &parts,
        );
        let (partition, Part { offsets, columns, values }) = match self.matrix {
            Origin::File(input) => files.sparse(*input, grain)?,
            Origin::Grid(_, grid) => {
                let partition = files.balance::<T>(rows, grain, |row| grid.entries_before(row))?;
                let made = grid.generate(partition.rows_of(world.rank()), |column| column as u64);
                let (offsets, columns, values) = agree(world, made.map_err(failure))?;
                (
                    partition,
                    Part {
                        offsets,
                        columns,
                        values: values.into_iter().map(T::from_real).collect(),
                    },
                )
            }
        };
        let row_sum = |ends: &[usize]| vectors::sum::<T, T>(&values[ends[0]..ends[1]]);
        let made = args.f1.then(|| offsets.windows(2).map(row_sum).collect());
        let of_columns = if rows == cols {
            partition.clone()
        } else {
            Partition::balanced(world, cols, 1, |column| column)
        };
        let a = Matrix::rectangular(
            world,
            of_columns.rows_of(world.rank()).len(),
            offsets,
            &columns,
            values,
        );
        drop(columns);
        let (mut a, mut partition) = (a.map_err(|error| Named::fault(&name, error))?, partition);
        if args.transpose || args.adjoint {
            (a, partition) = (
                Dist::new(world.clone(), Cpu).transpose(&a, args.adjoint).map_err(failure)?,
                of_columns,
            );
        }
        let own = partition.rows_of(world.rank());
        let made = made.or(args.f0.then(|| memory::zeroed(own.len())));

        let table = |input: Option<Input>, what| {
            input.map(|input| files.table::<T>(input, what, &partition)).transpose()
        };
        let columns = match made {
            Some(b) => vec![b],
            None => table(self.rhs, "the right-hand side")?
                .map_or_else(|| vec![vectors::constant(own.len(), 1.0)], into_columns),
        };
        let what = args.unknowns().1;
        let guesses = match self.guess.as_ref().map(Input::name).zip(table(self.guess, what)?) {
            Some((name, guess)) => Some(system::guesses(&name, what, guess, columns.len())?),
            None => vectors::start(args, own).map(|start| vec![start; columns.len()]),
        };
        let mut options = system::options(args, request);
        if let Some(mask) = self.mask {
            options.pressure_mask =
                Some(system::flags(files.list(mask, "the pressure mask", &partition)?));
        }
        options.near_null_space = table(self.null, "the near-null space")?;
        if let Some((input, block)) = self.coordinates.zip(node) {
            options.coordinates =
                Some(files.table(input, "the table of coordinates", &partition.in_nodes(block))?);
        }
        agree(world, Mesh::read(args))?.give_to(&mut options);
        Ok(System { name, a, columns, guesses, options })
    }
}
