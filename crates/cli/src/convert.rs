//! The arguments and the steps that the two converters share.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use sparsum_io::{Shape, WriteAs};

use crate::{Common, Exit, Failure, Output, Reading, choice};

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

    /// The format to write [default: by an ending such as .npz or .mat, and else the tool's own]
    #[arg(long, value_name = "FORMAT", value_parser = choice::<WriteAs>(WriteAs::NAMES))]
    to: Option<WriteAs>,

    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    reading: Reading,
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

    /// Converts to the format `own`, unless another is asked for. With `symmetric` only one triangle is written.
    /// `accept` may refuse the input.
    pub fn run(
        &self,
        own: WriteAs,
        symmetric: bool,
        accept: impl FnOnce(Shape) -> Result<(), Failure>,
    ) -> Result<Exit, Failure> {
        let (input, output) = self.paths()?;
        // A name that ends in .mtx or .bin does not turn one tool into the other.
        let by_name = WriteAs::of_name(output)
            .filter(|format| !matches!(format, WriteAs::Market | WriteAs::Binary));
        let format = self.to.or(by_name).unwrap_or(own);
        if self.input.is_none() && self.files.is_empty() && io::stdin().is_terminal() {
            return Err(Failure::bad_input("no input: name a file or pipe one in; see --help"));
        }
        Output::refuse_input(output, input)?;
        self.reading.check(Some(input), [input].into_iter())?;
        self.common.start()?;
        // A bad name fails before the work.
        let mut output = Output::create(output)?;
        output.refuse_terminal(format)?;
        let export = self.reading.export(&self.common, input, format, symmetric)?;
        let shape = export.shape();
        accept(shape)?;
        export.write(&mut output)?;
        // The line must not mix with the data.
        let silent = self.common.quiet || output.is_stdout();
        output.finish()?;
        if !silent {
            writeln!(io::stdout(), "Wrote {shape}")?;
        }
        Ok(Exit::Done)
    }
}
