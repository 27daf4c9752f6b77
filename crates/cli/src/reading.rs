//! The flags that say how to read, and what they make of each input.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sparsum_io::{Export, Loaded, Mirror, ReadAs, ReadOptions, Role, Watcher, WriteAs, input_name};

use crate::progress::Progress;
use crate::{Common, Failure};

const HEADING: &str = "Reading";

/// `--strict`, and what a file cannot say itself.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Reading {
    /// Refuse files that could only be read with a warning
    #[arg(long, help_heading = HEADING)]
    strict: bool,

    #[arg(long, value_name = "[FILE=]FORMAT", value_parser = format_of_file, help_heading = HEADING)]
    #[arg(help = "What the matrix's file, or FILE, holds if it does not say so itself")]
    #[arg(long_help = format!("What the matrix's file, or FILE, holds if it does not say so itself: {}", ReadAs::NAMES.join(", ")))]
    from: Vec<(Option<PathBuf>, ReadAs)>,

    /// The matrix to take from a file that has several; FILE:NAME does the same for any input
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    object: Option<String>,

    /// The matrix's file has one triangle of a symmetric matrix; none, if it is triangular
    #[arg(long, value_name = "KIND", value_parser = choice::<Mirror>(Mirror::NAMES), help_heading = HEADING)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "symmetric")]
    mirror: Option<Mirror>,
}

/// Parses one of `names`, which the help lists.
pub fn choice<T: FromStr<Err = String> + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

fn format_of_file(text: &str) -> Result<(Option<PathBuf>, ReadAs), String> {
    match text.rsplit_once('=') {
        Some((file, format)) => Ok((Some(file.into()), format.parse()?)),
        None => Ok((None, text.parse()?)),
    }
}

/// The file that an input lies in, and the object that `FILE:NAME` picks from it.
pub(crate) fn split(input: &Path) -> (&Path, Option<&str>) {
    let parts = input.to_str().and_then(|text| text.rsplit_once(':')).filter(|_| !input.exists());
    parts
        .filter(|(file, _)| Path::new(file).exists())
        .map_or((input, None), |(file, name)| (file.as_ref(), Some(name)))
}

/// One input, with the options for it.
struct Input<'a> {
    path: &'a Path,
    is_matrix: bool,
    options: ReadOptions,
}

impl Reading {
    /// Fails if a flag has no file to be meant for. `matrix` is that of the matrix, and among the `inputs`.
    pub fn check<'a>(
        &self,
        matrix: Option<&Path>,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<(), Failure> {
        let inputs: Vec<&Path> = inputs.collect();
        let is_input = |file: &&Path| inputs.iter().any(|input| split(input).0 == *file);
        let files: Vec<Option<&Path>> = self
            .from
            .iter()
            .map(|(file, _)| file.as_deref().or(matrix.map(|path| split(path).0)))
            .collect();
        Err(Failure::bad_input(
            if let Some(file) = files.iter().flatten().find(|file| !is_input(file)) {
                format!("--from names {}, which is not one of the inputs", file.display())
            } else if (1..files.len()).any(|at| files[..at].contains(&files[at])) {
                "--from is given twice for one file".into()
            } else if matrix.is_none()
                && (self.object.is_some() || self.mirror.is_some() || files.contains(&None))
            {
                "--from, --object and --mirror are for a matrix from a file".into()
            } else if self.object.is_some() && matrix.and_then(|path| split(path).1).is_some() {
                "--object and FILE:NAME both name the matrix".into()
            } else {
                return Ok(());
            },
        ))
    }

    fn input<'a>(&self, input: &'a Path, role: Option<Role>) -> Input<'a> {
        let ((path, object), is_matrix) = (split(input), role.is_none());
        let mut options = ReadOptions::default();
        let is_meant = |(file, _): &&(Option<PathBuf>, _)| {
            file.as_deref().map_or(is_matrix, |file| file == path)
        };
        (options.strict, options.role) = (self.strict, role.unwrap_or_default());
        options.format = self.from.iter().find(is_meant).map(|&(_, format)| format);
        options.object = object.map(str::to_owned).or(self.object.clone().filter(|_| is_matrix));
        options.mirror = self.mirror.filter(|_| is_matrix);
        Input { path, is_matrix, options }
    }

    /// Whether an input is a whole file of which no flag says anything. `role` is as for [`Reading::read`].
    pub fn takes_as_is(&self, input: &Path, role: Option<Role>) -> bool {
        self.input(input, role).options.takes_binary_as_is()
    }

    /// Whether a warning refuses its file.
    pub fn is_strict(&self) -> bool {
        self.strict
    }

    /// Whether the user has said what stands across the diagonal.
    pub fn names_mirror(&self) -> bool {
        self.mirror.is_some()
    }

    /// Reads with a progress bar, and prints the warnings. The input without a `role` is the matrix that the flags mean.
    pub fn read(
        &self,
        common: &Common,
        input: &Path,
        role: Option<Role>,
    ) -> Result<Loaded, Failure> {
        self.input(input, role).read(common, sparsum_io::read, |loaded| &loaded.warnings)
    }

    /// The same for the matrix, showing `watcher` its parts as they arrive.
    pub fn read_watched(
        &self,
        common: &Common,
        input: &Path,
        watcher: &mut Watcher<'_>,
    ) -> Result<Loaded, Failure> {
        self.input(input, None).read(
            common,
            |path, options| sparsum_io::read_watched(path, options, watcher),
            |loaded| &loaded.warnings,
        )
    }

    pub(crate) fn export(
        &self,
        common: &Common,
        input: &Path,
        format: WriteAs,
        symmetric: bool,
    ) -> Result<Export, Failure> {
        self.input(input, None).read(
            common,
            |path, options| Export::open(path, options, format, symmetric),
            Export::warnings,
        )
    }
}

impl Input<'_> {
    fn read<V>(
        mut self,
        common: &Common,
        read: impl FnOnce(&Path, &ReadOptions) -> Result<V, sparsum_io::Error>,
        warnings: fn(&V) -> &[sparsum_io::Warning],
    ) -> Result<V, Failure> {
        let size = self.path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        let progress = Progress::new(format!("reading {}", input_name(self.path)), size);
        self.options.progress =
            progress.map(|progress| Arc::new(move |bytes| progress.advance(bytes)) as _);
        let result = read(self.path, &self.options);
        self.options.progress = None;
        let found = result.map_err(|error| match error.kind() {
            sparsum_io::ErrorKind::OutOfMemory => Failure::machine(error),
            _ => Failure::bad_input(self.with_flags(error)),
        })?;
        warnings(&found).iter().for_each(|warning| common.warn(self.with_flags(warning)));
        Ok(found)
    }

    /// Puts the flags in the place of the library's words for them.
    fn with_flags(&self, message: impl Display) -> String {
        let (path, mut message) = (self.path.display(), message.to_string());
        let file = if self.is_matrix { String::new() } else { format!("{path}=") };
        for name in ReadAs::NAMES {
            message =
                message.replace(&format!("the format `{name}`"), &format!("--from {file}{name}"));
        }
        let object = if self.path == Path::new("-") {
            "with --object".into()
        } else {
            format!("as in {path}:NAME")
        };
        let mirror = if self.is_matrix {
            "give --mirror, and if not, --mirror=none"
        } else {
            "convert it with --mirror"
        };
        message
            .replace("name --from", "give --from")
            .replace("you name the object", &format!("you name the object, {object}"))
            .replace("ask for a mirror image", mirror)
            .replace("refused, as reading is strict", "refused by --strict")
    }
}
