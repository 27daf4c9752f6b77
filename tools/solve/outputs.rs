//! The files that a solve writes: the solution, the null vectors, and the history as a table and as a picture.

use std::io::Write;
use std::path::{Path, PathBuf};

use sparsum::{Dense, Report, WriteAs};
use sparsum_cli::{Exit, Failure, Output, interrupt};

use crate::solve::args::{Args, Request};
use crate::solve::history::History;
use crate::solve::plot;
use crate::solve::report::Summary;
use crate::solve::system::Stored;

/// They are opened before the work, so that a bad name does not cost a whole solve. A failure
/// in writing one is kept for [`Outputs::conclude`], so that it costs no other.
#[derive(Default)]
pub struct Outputs<'a> {
    solution: Option<(Output, &'a Path, WriteAs)>,
    null_space: Option<(Output, WriteAs)>,
    table: Option<Output>,
    picture: Option<Output>,
    /// Whether the solution's name is new or that of the guess, so that nothing of value is there.
    is_free: bool,
    takes_stdout: bool,
    failure: Option<Failure>,
}

impl<'a> Outputs<'a> {
    pub fn open(args: &'a Args, request: &Request) -> Result<Self, Failure> {
        let named = [&args.output, &args.history, &args.plot, &args.null_space];
        let paths: Vec<&PathBuf> = named.into_iter().flatten().collect();
        for (place, &path) in paths.iter().enumerate() {
            // A solution may well replace the guess that it improves.
            let guess = args.x0.as_ref().filter(|_| place == 0 && args.output.is_some());
            let is_guess = |input| guess.is_some_and(|guess| std::ptr::eq(guess, input));
            let mut inputs = args.inputs(request).filter(|&input| !is_guess(input));
            inputs.try_for_each(|input| Output::refuse_input(path, input))?;
            if paths[..place].iter().any(|other| Output::collide(other, path)) {
                return Err(Failure::bad_input(format!(
                    "{}: -o, --null-space, --history and --plot each need a file of their own",
                    path.display()
                )));
            }
        }
        args.plot.as_deref().map_or(Ok(()), |path| Output::expect_kind(path, "svg"))?;
        let is_guess =
            |path| args.x0.as_ref().is_some_and(|guess| Output::would_replace(path, guess));
        let is_free =
            |path: &'a PathBuf| path.as_os_str() != "-" && (!path.exists() || is_guess(path));
        let is_free = args.output.as_ref().is_some_and(is_free);
        let create = |path: &Option<PathBuf>| path.as_deref().map(Output::create).transpose();
        let (solution, table, picture) = (create(named[0])?, create(named[1])?, create(named[2])?);
        let null_space = create(named[3])?;
        let takes_stdout =
            [&solution, &table, &picture, &null_space].into_iter().flatten().any(Output::is_stdout);
        let by_name = |path: &Path| WriteAs::of_name(path).unwrap_or(WriteAs::Market);
        let solution = solution
            .zip(args.output.as_deref())
            .map(|(output, path)| (output, path, args.to.unwrap_or(by_name(path))));
        solution.iter().try_for_each(|(output, _, format)| output.refuse_terminal(*format))?;
        Ok(Self {
            solution,
            null_space: null_space.zip(args.null_space.as_deref().map(by_name)),
            table,
            picture,
            is_free,
            takes_stdout,
            failure: None,
        })
    }

    /// Fills an output and completes it. Tells whether all of it was written.
    fn write(
        &mut self,
        mut output: Output,
        fill: impl FnOnce(&mut Output) -> Result<(), Failure>,
    ) -> bool {
        let Err(failure) = fill(&mut output).and_then(|()| output.finish()) else { return true };
        let failures = self.failure.take().into_iter().chain(failure.unless_closed_pipe().err());
        self.failure = failures.reduce(Failure::and);
        false
    }

    /// Lets `fill` write the solution, if it is wanted. Tells whether it is there.
    pub fn write_solution_by(
        &mut self,
        fill: impl FnOnce(&mut Output, WriteAs) -> Result<(), Failure>,
    ) -> bool {
        let Some((output, path, format)) = self.solution.take() else { return false };
        interrupt::note_activity(&format!("writing {}", path.display()));
        self.write(output, |output| fill(output, format))
    }

    pub fn write_solutions<T: Stored>(&mut self, columns: Vec<Vec<T>>) -> bool {
        self.write_solution_by(|output, format| write_table(output, format, side_by_side(columns)))
    }

    /// Lets `fill` write the null vectors, if they are wanted.
    pub fn write_null_space_by(
        &mut self,
        fill: impl FnOnce(&mut Output, WriteAs) -> Result<(), Failure>,
    ) {
        if let Some((output, format)) = self.null_space.take() {
            self.write(output, |output| fill(output, format));
        }
    }

    /// Writes the solutions after Ctrl-C, which never costs an older file. Tells the user what became of them.
    pub fn write_iterates<T: Stored>(&mut self, columns: Vec<Vec<T>>) -> Option<String> {
        let name = self.solution.as_ref()?.1.display().to_string();
        if !self.is_free {
            return Some(format!(
                "Nothing is written to {name}, as only a new file gets an unfinished solution"
            ));
        }
        let words = format!("The best iterate is in {name}; go on from it with --x0 {name}");
        self.write_solutions(columns).then_some(words)
    }

    /// `name` is that of the matrix.
    pub fn write_history(&mut self, name: &str, history: &History, reports: &[Report]) {
        if let Some(output) = self.table.take() {
            self.write(output, |output| Ok(history.write_csv(output, reports)?));
        }
        if let Some(output) = self.picture.take() {
            let svg = plot::draw(name, history, reports);
            self.write(output, |output| Ok(output.write_all(svg.as_bytes())?));
        }
    }

    /// Prints the report, and ends with the verdict unless an output is missing.
    pub fn conclude(self, summary: &Summary<'_>, args: &Args) -> Result<Exit, Failure> {
        let verdict = summary.conclude(args, self.takes_stdout);
        let Some(failure) = self.failure else { return verdict };
        Err(match verdict.map(drop).or_else(Failure::unless_closed_pipe) {
            Ok(()) => failure,
            Err(missed) => failure.and(missed),
        })
    }
}

pub fn write_table<T: Stored>(
    output: &mut Output,
    format: WriteAs,
    table: Dense<T>,
) -> Result<(), Failure> {
    Ok(format.write(output, &T::into_matrix(table))?)
}

pub fn side_by_side<T: Stored>(mut columns: Vec<Vec<T>>) -> Dense<T> {
    match columns.len() {
        1 => Dense::from_column(columns.remove(0)),
        count => Dense::from_fn(columns[0].len(), count, |i, j| columns[j][i]),
    }
}
