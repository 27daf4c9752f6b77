//! Output that appears whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::Path;

use sparsum_io::{Compressor, WriteAs, first_rank_file, rank_files};

use crate::destination::{self, Replacement};
use crate::place::Place;
use crate::progress::Progress;
use crate::{Failure, os, reading};

/// A buffered writer. A regular file takes its place only in [`Output::finish`], and until then
/// an older one stays as it is. Pipes and devices are written through, and symlinks followed.
///
/// Its write errors name the file, so `?` makes a complete [`Failure`] of them.
pub struct Output {
    name: String,
    is_stdout: bool,
    file: Compressor<BufWriter<File>>,
    replacement: Option<Replacement>,

    progress: Option<Progress>,
}

impl Output {
    /// Opens `path`, or stdout for `-`. A name that ends in `.gz` or `.zst` is compressed.
    pub fn create(path: &Path) -> Result<Self, Failure> {
        let name =
            if path == Path::new("-") { "<stdout>".into() } else { path.display().to_string() };
        let (file, replacement) = destination::open(path).map_err(|error| {
            let error = cannot_write(&name, error);
            match error.kind() {
                ErrorKind::NotFound | ErrorKind::IsADirectory | ErrorKind::NotADirectory => {
                    Failure::bad_input(error)
                }
                _ => Failure::machine(error),
            }
        })?;
        // In a pipeline, the bar is left to the tool that reads.
        let progress =
            Progress::new(format!("writing {name}"), None).filter(|_| replacement.is_some());
        let file = Compressor::new(BufWriter::with_capacity(1 << 16, file), path);
        let is_stdout = Place::are_one(path, Path::new("-"));
        Ok(Self { name, is_stdout, file, replacement, progress })
    }

    /// Whether `output` and `input` are the same regular file under any names, `-` included.
    pub fn would_replace(output: &Path, input: &Path) -> bool {
        Place::of_input(input).is_some_and(|read| Place::of_output(output) == Some(read))
    }

    /// Whether two outputs are one file or pipe under any names, even one that is yet to be made.
    /// A terminal or `/dev/null` can serve for both.
    pub fn collide(first: &Path, second: &Path) -> bool {
        Place::are_one(first, second) && !os::is_device(first)
    }

    /// Fails if the output [would replace](Self::would_replace) the input.
    pub fn refuse_input(output: &Path, input: &Path) -> Result<(), Failure> {
        let input = reading::split(input).0;
        let input = first_rank_file(input).unwrap_or_else(|| input.into());
        let mut files = rank_files(&input).into_iter().chain([input.clone()]);
        if !files.any(|file| Self::would_replace(output, &file)) {
            return Ok(());
        }
        let name = output.display();
        Err(Failure::bad_input(format!("{name}: the output is also an input; choose another name")))
    }

    /// Fails if a name promises another kind of file than the only one that will be written.
    pub fn expect_kind(path: &Path, kind: &str) -> Result<(), Failure> {
        match sparsum_io::inner_ending(path) {
            Some(other) if !other.eq_ignore_ascii_case(kind) => Err(Failure::bad_input(format!(
                "{}: this is written as {}, so its name should end in .{kind}",
                path.display(),
                kind.to_uppercase()
            ))),
            _ => Ok(()),
        }
    }

    /// Fails if a binary format would go to a terminal.
    pub fn refuse_terminal(&self, format: WriteAs) -> Result<(), Failure> {
        match format.is_binary() && self.is_terminal() {
            true => Err(Failure::bad_input(
                "will not write binary to a terminal: use -o FILE or a pipe",
            )),
            false => Ok(()),
        }
    }

    /// Whether the data goes to a terminal.
    pub fn is_terminal(&self) -> bool {
        self.file.get_ref().get_ref().is_terminal()
    }

    /// Whether the data goes where stdout does, so that nothing else may be printed there.
    pub fn is_stdout(&self) -> bool {
        self.is_stdout
    }

    /// The name under which other processes can fill an uncompressed regular file before it is finished.
    pub fn draft_name(&mut self) -> Option<&Path> {
        let replacement = self.replacement.as_mut().filter(|_| self.file.is_plain())?;
        replacement.draft_name(self.file.get_ref().get_ref())
    }

    /// The failure of one of those processes.
    pub fn failure(&self, cause: &str) -> Failure {
        cannot_write(&self.name, io::Error::other(cause)).into()
    }

    /// Writes what is left, and puts a regular file in its place.
    pub fn finish(self) -> Result<(), Failure> {
        let Self { name, file, replacement, .. } = self;
        let complete = || {
            let file = file.finish()?.into_inner()?;
            replacement.map_or(Ok(()), |replacement| replacement.commit(file))
        };
        Ok(complete().map_err(|error| cannot_write(&name, error))?)
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes).map_err(|error| cannot_write(&self.name, error))?;
        self.progress.as_ref().inspect(|progress| progress.advance(written as u64));
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| cannot_write(&self.name, error))
    }
}

fn cannot_write(name: &str, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{name}: cannot write: {error}"))
}
