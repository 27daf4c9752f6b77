//! Which file a path leads to, whether or not it exists yet.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::os::{self, FileId};

/// Equal for all names of one file: relative ones, links, `-` and `/dev/stdout`.
#[derive(PartialEq)]
pub(crate) enum Place {
    File(FileId),
    /// A name that is free in this folder.
    Free(FileId, OsString),
}

impl Place {
    /// `None` where nothing can be written.
    pub fn of_output(path: &Path) -> Option<Self> {
        if path == Path::new("-") {
            return os::id_of(&os::duplicate(io::stdout()).ok()?).map(Self::File);
        } else if path.exists() {
            return os::id_at(path).map(Self::File);
        }
        let target = links(path).last()?;
        Some(Self::Free(os::id_at(folder_of(&target))?, target.file_name()?.into()))
    }

    pub fn are_one(first: &Path, second: &Path) -> bool {
        Self::of_output(first).is_some_and(|place| Self::of_output(second) == Some(place))
    }

    /// `None` unless it is a regular file.
    pub fn of_input(path: &Path) -> Option<Self> {
        if path != Path::new("-") {
            return os::id_at(path).filter(|_| path.is_file()).map(Self::File);
        }
        let stdin = os::duplicate(io::stdin()).ok()?;
        os::id_of(&stdin).filter(|_| stdin.metadata().is_ok_and(|it| it.is_file())).map(Self::File)
    }
}

/// The path, and then where each symbolic link leads.
pub(crate) fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(folder_of(link).join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS + 1)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
