//! The arguments and the steps that the two converters share.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use sparsum_io::{Loaded, Shape, TextExport};

use crate::common::read_options;
use crate::{Common, Exit, Failure, Output};

/// One input, one output, and how to read.
#[derive(Debug, clap::Args)]
pub struct Conversion {
    /// The input and then the output, in place of -i and -o
    #[arg(value_name = "FILE", num_args = 0..=2)]
    files: Vec<PathBuf>,

    /// The file to read, in any format, compressed or not [default: stdin]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,

    /// The file to write, compressed if its name ends in .gz or .zst [default: stdout]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Refuse a file that needs any guess, instead of warning
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    common: Common,
}

impl Conversion {
    /// The input and the output. Bare names fill the places that the flags leave.
    fn paths(&self) -> Result<(&Path, &Path), Failure> {
        let mut bare = self.files.iter();
        let [input, output] = [&self.input, &self.output]
            .map(|flag| flag.as_ref().or_else(|| bare.next()).map_or(Path::new("-"), |path| path));
        match bare.next() {
            Some(extra) => Err(Failure::bad_input(format!(
                "{}: one file too many; give one input and one output",
                extra.display()
            ))),
            None => Ok((input, output)),
        }
    }

    /// Starts the threads and opens the output, so that a bad name fails before the work.
    pub fn start(&self) -> Result<Output, Failure> {
        let (input, output) = self.paths()?;
        if self.input.is_none() && self.files.is_empty() && io::stdin().is_terminal() {
            return Err(Failure::bad_input("no input: name a file or pipe one in; see --help"));
        }
        Output::refuse_input(output, input)?;
        self.common.start()?;
        Output::create(output)
    }

    /// Reads the input into memory, and prints the warnings.
    pub fn read(&self) -> Result<Loaded, Failure> {
        self.common.read(self.paths()?.0, self.strict)
    }

    /// Prepares the input to be written as text, and prints the warnings.
    pub fn export(&self, symmetric: bool) -> Result<TextExport, Failure> {
        let input = self.paths()?.0;
        let export = TextExport::open(input, &read_options(input, self.strict), symmetric)?;
        export.warnings().iter().for_each(|warning| self.common.warn(warning));
        Ok(export)
    }

    /// Completes the output, and says what was written unless that would mix with the data.
    pub fn finish(&self, output: Output, shape: Shape) -> Result<Exit, Failure> {
        let silent = self.common.quiet || output.is_stdout();
        output.finish()?;
        if !silent {
            writeln!(io::stdout(), "Wrote {shape}")?;
        }
        Ok(Exit::Done)
    }
}
