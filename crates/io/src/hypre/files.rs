//! The names of the ranks' files.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// Where nothing is at `path`, the file of rank 0 that has it for a prefix, as hypre's readers take it.
pub fn first_rank_file(path: &Path) -> Option<PathBuf> {
    let extended = |ending: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(ending);
        PathBuf::from(name)
    };
    [".00000", ".00000.bin"]
        .map(extended)
        .into_iter()
        .find(|first| !path.exists() && first.is_file())
}

/// All files that reading `path` may take, if it is of one rank.
pub fn rank_files(path: &Path) -> Vec<PathBuf> {
    of_all_ranks(path).unwrap_or_default()
}

/// The files of ranks 0, 1 and so on, of which `path` is one. None if its name has no rank.
pub(super) fn of_all_ranks(path: &Path) -> Result<Vec<PathBuf>> {
    let parts: Vec<&str> =
        path.file_name().and_then(|name| name.to_str()).unwrap_or("").split('.').collect();
    let is_rank = |part: &&str| part.len() == 5 && part.bytes().all(|byte| byte.is_ascii_digit());
    let Some(at) = parts.iter().rposition(is_rank) else { return Ok(Vec::new()) };
    let of_rank = |rank: usize| {
        path.with_file_name(
            [&parts[..at], &[&*format!("{rank:05}")], &parts[at + 1..]].concat().join("."),
        )
    };
    let paths: Vec<PathBuf> = (0..).map(of_rank).take_while(|path| path.is_file()).collect();
    match paths.iter().any(|other| other == path) && !of_rank(paths.len() + 1).exists() {
        true => Ok(paths),
        false => Err(Error::invalid(format!("{} is missing", of_rank(paths.len()).display()))),
    }
}
