//! Opens an input file on all ranks, or else reads it on rank 0 as a single process would, with
//! the same messages.

use std::path::{Path, PathBuf};

use sparsum_cli::Failure;
use sparsum_dist::World;
use sparsum_io::{PartReader, Role, Shape, input_name};

use super::agree::agree;
use super::text::Lines;
use crate::solve::args::Args;
use crate::solve::system::Named;

/// One input file.
pub struct Input {
    path: PathBuf,
    role: Option<Role>,
    pub shape: Shape,
    pub is_complex: bool,
    /// For a plain binary file, which the ranks can read side by side.
    pub reader: Option<PartReader>,
    /// For a plain MatrixMarket file, this rank's share of it.
    pub lines: Option<Lines>,
    /// Without either, rank 0 has the contents.
    whole: Option<Named>,
}

impl Input {
    pub fn name(&self) -> String {
        input_name(&self.path)
    }
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub world: &'a World,
    pub args: &'a Args,
}

impl Reader<'_> {
    /// Runs `work` on rank 0, and tells every rank if it fails.
    pub fn on_first<V>(
        self,
        work: impl FnOnce() -> Result<V, Failure>,
    ) -> Result<Option<V>, Failure> {
        agree(self.world, (self.world.rank() == 0).then(work).transpose())
    }

    /// Gives every rank the text that rank 0 makes.
    pub fn text_of_first(
        self,
        make: impl FnOnce() -> Result<String, Failure>,
    ) -> Result<String, Failure> {
        let text = self.on_first(make)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&self.world.broadcast(text.into_bytes())).into_owned())
    }

    /// The file, and any right-hand side that comes with it.
    pub fn open(self, path: &Path, role: Option<Role>) -> Result<(Input, Option<Input>), Failure> {
        let plain = Some(path)
            .filter(|&path| path != Path::new("-") && self.args.reading.takes_as_is(path, role));
        // Ranks on other machines may not see the file.
        let reader = self.if_all(plain.and_then(PartReader::open));
        let lines = self
            .if_all(plain.filter(|_| reader.is_none()))
            .and_then(|path| Lines::read(self.world, path));
        // An array as the matrix must lose its zeros.
        let lines = lines.filter(|lines| role.is_some() != lines.share.shape.entries.is_some());
        let (shape, is_complex) = match (&reader, &lines) {
            (Some(reader), _) => (reader.shape(), reader.is_complex()),
            (_, Some(lines)) => (lines.share.shape, lines.share.is_complex),
            _ => return self.read_whole(path, role),
        };
        Ok((Input { path: path.into(), role, shape, is_complex, reader, lines, whole: None }, None))
    }

    pub fn if_all<V>(self, value: Option<V>) -> Option<V> {
        if self.world.any(value.is_none()) { None } else { value }
    }

    fn read_whole(
        self,
        path: &Path,
        role: Option<Role>,
    ) -> Result<(Input, Option<Input>), Failure> {
        let loaded = self.on_first(|| self.args.reading.read(&self.args.common, path, role))?;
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
                role,
                shape,
                is_complex,
                reader: None,
                lines: None,
                whole,
            })
        };
        Ok((announce(matrix).expect("rank 0 has read it"), announce(rhs.flatten())))
    }

    /// What rank 0 has of a file, which it now reads if it had not.
    pub fn whole(self, input: Input) -> Result<Option<Named>, Failure> {
        match self.world.any(input.whole.is_some()) {
            true => Ok(input.whole),
            false => Ok(self.read_whole(&input.path, input.role)?.0.whole),
        }
    }
}
