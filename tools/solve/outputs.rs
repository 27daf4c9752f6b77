//! The files that a solve writes: the solution, and the history as a table and as a picture.

use std::io::Write;
use std::path::{Path, PathBuf};

use sparsum::{Dense, Report};
use sparsum_cli::{Failure, Output, interrupt};

use crate::args::{Args, Request};
use crate::history::History;
use crate::plot;
use crate::system::Stored;

/// They are opened before the work, so that a bad name does not cost a whole solve.
#[derive(Default)]
pub struct Outputs<'a> {
    pub solution: Option<(Output, &'a Path)>,
    table: Option<Output>,
    picture: Option<Output>,
    /// Whether the solution's name is new or that of the guess, so that nothing of value is there.
    is_free: bool,
    pub takes_stdout: bool,
}

impl<'a> Outputs<'a> {
    pub fn open(args: &'a Args, request: &Request) -> Result<Self, Failure> {
        let named = [&args.output, &args.history, &args.plot];
        let paths: Vec<&PathBuf> = named.into_iter().flatten().collect();
        for (place, &path) in paths.iter().enumerate() {
            // A solution may well replace the guess that it improves.
            let guess = args.x0.as_ref().filter(|_| args.output.as_ref() == Some(path));
            let mut inputs = args.inputs(request).filter(|&input| Some(input) != guess);
            inputs.try_for_each(|input| Output::refuse_input(path, input))?;
            let absolute = |path: &Path| std::path::absolute(path).ok();
            if paths[..place].iter().any(|other| absolute(other) == absolute(path)) {
                return Err(Failure::bad_input(format!(
                    "{}: -o, --history and --plot each need a file of their own",
                    path.display()
                )));
            }
        }
        args.plot.as_deref().map_or(Ok(()), |path| Output::expect_kind(path, "svg"))?;
        let is_guess =
            |path| args.x0.as_ref().is_some_and(|guess| Output::would_replace(path, guess));
        let is_free = |path: &'a PathBuf| path != "-" && (!path.exists() || is_guess(path));
        let is_free = args.output.as_ref().is_some_and(is_free);
        let create = |path: &Option<PathBuf>| path.as_deref().map(Output::create).transpose();
        let (solution, table, picture) = (create(named[0])?, create(named[1])?, create(named[2])?);
        let takes_stdout =
            [&solution, &table, &picture].into_iter().flatten().any(Output::is_stdout);
        Ok(Self {
            solution: solution.zip(args.output.as_deref()),
            table,
            picture,
            is_free,
            takes_stdout,
        })
    }

    pub fn write_solutions<T: Stored>(&mut self, columns: Vec<Vec<T>>) -> Result<(), Failure> {
        let Some((mut output, path)) = self.solution.take() else { return Ok(()) };
        interrupt::note_activity(&format!("writing {}", path.display()));
        let matrix = T::into_matrix(side_by_side(columns));
        if names_binary(path) {
            sparsum_io::write_binary(&mut output, &matrix)?;
        } else {
            sparsum_io::write_text(&mut output, &matrix)?;
        }
        output.finish()
    }

    /// The same after Ctrl-C, which never costs an older file. Tells the user what became of them.
    pub fn write_iterates<T: Stored>(
        &mut self,
        columns: Vec<Vec<T>>,
    ) -> Result<Option<String>, Failure> {
        let Some(name) = self.solution.as_ref().map(|(_, path)| path.display().to_string()) else {
            return Ok(None);
        };
        if !self.is_free {
            return Ok(Some(format!(
                "Nothing is written to {name}, as only a new file gets an unfinished solution"
            )));
        }
        self.write_solutions(columns)?;
        Ok(Some(format!("The best iterate is in {name}; go on from it with --x0 {name}")))
    }

    /// `name` is that of the matrix.
    pub fn write_history(
        &mut self,
        name: &str,
        history: &History,
        reports: &[Report],
    ) -> Result<(), Failure> {
        if let Some(mut output) = self.table.take() {
            history.write_csv(&mut output, reports)?;
            output.finish()?;
        }
        if let Some(mut output) = self.picture.take() {
            output.write_all(plot::draw(name, history, reports).as_bytes())?;
            output.finish()?;
        }
        Ok(())
    }
}

pub fn side_by_side<T: Stored>(mut columns: Vec<Vec<T>>) -> Dense<T> {
    match columns.len() {
        1 => Dense::from_column(columns.remove(0)),
        count => Dense::from_fn(columns[0].len(), count, |i, j| columns[j][i]),
    }
}

pub fn names_binary(path: &Path) -> bool {
    Output::kind(path) == Some("bin")
}
