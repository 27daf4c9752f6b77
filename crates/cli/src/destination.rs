//! What a path given as output stands for, and how a regular file is replaced in one step.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::os;
use crate::place::{folder_of, links};
use crate::signals::Watched;

/// A regular file in the making. Dropping it leaves no trace.
pub(crate) struct Replacement {
    target: PathBuf,
    draft: Draft,
}

enum Draft {
    /// In the target's folder with no name at all, which not even `kill -9` can leave behind.
    Nameless,
    Named(TempPath, Watched),
    /// In the system's temporary folder, because the target's takes no new file.
    Elsewhere,
}

/// Opens `path` to be written. A regular file comes with the replacement to commit.
pub(crate) fn open(path: &Path) -> io::Result<(File, Option<Replacement>)> {
    if path == Path::new("-") {
        return Ok((os::duplicate(io::stdout())?, None));
    } else if let Some(descriptor) = links(path).find_map(|link| os::own_descriptor(&link)) {
        return Ok((descriptor?, None));
    }
    let target = links(path).last().expect("the path itself is the first");
    // Opening what is there also checks that it may be written.
    let old = match OpenOptions::new().write(true).open(path) {
        Ok(file) if !file.metadata()?.is_file() => return Ok((file, None)),
        Ok(file) => Some(file.metadata()?),
        Err(error) if error.kind() == ErrorKind::NotFound && ends_in_name(&target) => None,
        Err(error) => return Err(error),
    };
    let (file, draft) = match (begin(folder_of(&target)), old) {
        (Ok((file, draft)), Some(old)) => {
            os::inherit(&file, &old);
            (file, draft)
        }
        (Err(error), Some(_)) => (tempfile::tempfile().map_err(|_| error)?, Draft::Elsewhere),
        (begun, None) => begun?,
    };
    Ok((file, Some(Replacement { target, draft })))
}

/// `x/` and `x/.` can only be folders.
fn ends_in_name(path: &Path) -> bool {
    let whole = path.as_os_str().as_encoded_bytes();
    path.file_name().is_some_and(|name| whole.ends_with(name.as_encoded_bytes()))
}

fn temporary_names() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    os::use_common_mode(builder.prefix(".sparsum-"));
    builder
}

fn begin(folder: &Path) -> io::Result<(File, Draft)> {
    os::create_nameless(folder).map_or_else(|| begin_named(folder), |it| Ok((it, Draft::Nameless)))
}

fn begin_named(folder: &Path) -> io::Result<(File, Draft)> {
    // Gives the plain cause, where `tempfile` would name a file that the user never asked for.
    folder.metadata()?;
    let (file, name) = temporary_names().tempfile_in(folder)?.into_parts();
    let watched = Watched::new(&name);
    Ok((file, Draft::Named(name, watched)))
}

/// Gives a nameless file a temporary name.
fn name_beside(file: &File, target: &Path) -> io::Result<(TempPath, Watched)> {
    let link = |name: &Path| {
        let watched = Watched::new(name);
        os::link(file, name).map(|()| watched)
    };
    let (watched, name) = temporary_names().make_in(folder_of(target), link)?.into_parts();
    Ok((name, watched))
}

impl Replacement {
    /// A name under which other processes can open `file`, the draft.
    pub fn draft_name(&mut self, file: &File) -> Option<&Path> {
        if let Draft::Nameless = self.draft {
            let (name, watched) = name_beside(file, &self.target).ok()?;
            self.draft = Draft::Named(name, watched);
        }
        if let Draft::Named(name, _) = &self.draft { Some(name) } else { None }
    }

    /// Puts `file` in the target's place. A target that cannot be renamed over is overwritten, and
    /// if that fails too, the error tells where the contents have been kept.
    pub fn commit(self, mut file: File) -> io::Result<()> {
        let Self { target, draft } = self;
        // Else a crash could leave the name on an empty file. And NFS reports a full disk only now.
        sync(&file)?;
        if draft.rename(&file, &target).is_ok() {
            os::sync_folder(folder_of(&target));
            return Ok(());
        }
        overwrite(&target, &mut file).map_err(|error| {
            let folders = [folder_of(&target).to_owned(), std::env::temp_dir()];
            match folders.iter().find_map(|folder| keep_in(folder, &mut file).ok()) {
                Some(kept) => {
                    io::Error::other(format!("{error}; its contents are in {}", kept.display()))
                }
                None => error,
            }
        })
    }
}

impl Draft {
    fn rename(self, file: &File, target: &Path) -> io::Result<()> {
        let (name, _watched) = match self {
            Self::Named(name, watched) => (name, watched),
            // A link cannot replace a file, so only then is a temporary name needed.
            Self::Nameless if os::link(file, target).is_ok() => return Ok(()),
            Self::Nameless => name_beside(file, target)?,
            Self::Elsewhere => return Err(ErrorKind::CrossesDevices.into()),
        };
        Ok(name.persist(target)?)
    }
}

/// Waits until a file is on its disk. Not every file system has anything to sync.
pub fn sync(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| match error.kind() {
        ErrorKind::InvalidInput | ErrorKind::Unsupported => Ok(()),
        _ => Err(error),
    })
}

/// What lies beyond the old end goes first, so that a full disk leaves the old contents whole.
fn overwrite(target: &Path, new: &mut File) -> io::Result<()> {
    let mut old = OpenOptions::new().write(true).open(target)?;
    let (old_len, new_len) = (old.metadata()?.len(), new.metadata()?.len());
    let mut copy = |from: u64, len: u64| {
        new.seek(SeekFrom::Start(from)).and(old.seek(SeekFrom::Start(from)))?;
        io::copy(&mut new.take(len), &mut old).and_then(|_| sync(&old))
    };
    let copied = copy(old_len, new_len.saturating_sub(old_len)).and_then(|()| copy(0, old_len));
    let cut = old.set_len(if copied.is_ok() { new_len } else { old_len });
    copied.and(cut).and_then(|()| sync(&old))
}

fn keep_in(folder: &Path, file: &mut File) -> io::Result<PathBuf> {
    let mut kept = Builder::new().prefix("sparsum-kept-").tempfile_in(folder)?;
    file.rewind().and_then(|()| io::copy(file, &mut kept)).and_then(|_| sync(kept.as_file()))?;
    Ok(kept.keep()?.1)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    #[test]
    fn a_named_temporary_file_replaces_the_target_or_vanishes() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("x");
        fs::write(&target, "old").unwrap();
        for (commit, expected) in [(false, "old"), (true, "new")] {
            let (mut file, draft) = begin_named(folder.path()).unwrap();
            let replacement = Replacement { target: target.clone(), draft };
            file.write_all(b"new").unwrap();
            if commit {
                replacement.commit(file).unwrap();
            } else {
                drop(replacement);
            }
            assert_eq!(fs::read_to_string(&target).unwrap(), expected);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        }
    }

    #[test]
    fn a_target_that_cannot_be_renamed_over_is_overwritten() {
        let target = tempfile::NamedTempFile::new().unwrap();
        for contents in ["first", "longer than that", "short", ""] {
            let mut file = tempfile::tempfile().unwrap();
            file.write_all(contents.as_bytes()).unwrap();
            Replacement { target: target.path().into(), draft: Draft::Elsewhere }
                .commit(file)
                .unwrap();
            assert_eq!(fs::read_to_string(&target).unwrap(), contents);
        }
    }
}
