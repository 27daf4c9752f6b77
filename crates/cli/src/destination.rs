//! What a path given as output stands for, and how a regular file is replaced in one step.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::signals::Watched;

/// A regular file in the making. Dropping it leaves no trace.
pub(crate) struct Replacement {
    target: PathBuf,
    /// `None` while the file has no name at all, which not even `kill -9` can leave behind.
    name: Option<(TempPath, Watched)>,
}

/// Opens `path` to be written. A regular file comes with the replacement to commit.
pub(crate) fn open(path: &Path) -> io::Result<(File, Option<Replacement>)> {
    const MOST_LINKS: usize = 40;
    if path == Path::new("-") {
        return Ok((io::stdout().as_fd().try_clone_to_owned()?.into(), None));
    }
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        if let Some(descriptor) = own_descriptor(&target) {
            // SAFETY: the descriptor was just seen to be open, and is only borrowed to be copied.
            let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
            return Ok((borrowed.try_clone_to_owned()?.into(), None));
        }
        let Ok(link) = fs::read_link(&target) else { break };
        target = folder_of(&target).join(link);
    }
    // Opening what is there also checks that it may be written.
    let old = match OpenOptions::new().write(true).open(path) {
        Ok(file) if !file.metadata()?.is_file() => return Ok((file, None)),
        Ok(file) => Some(file.metadata()?),
        Err(error) if error.kind() == io::ErrorKind::NotFound && target.file_name().is_some() => {
            None
        }
        Err(error) => return Err(error),
    };
    let (file, replacement) = Replacement::begin(target)?;
    if let Some(old) = old {
        // Not every user may give a file away, and not every file system has modes.
        let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
        let _ = file.set_permissions(old.permissions());
    }
    Ok((file, Some(replacement)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The number in `/dev/fd/N`. Opening such a path anew would lose the position of a `>>`.
fn own_descriptor(path: &Path) -> Option<RawFd> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    let is_own =
        folder_of(path).canonicalize().ok()? == Path::new("/dev/fd").canonicalize().ok()?;
    (is_own && path.symlink_metadata().is_ok()).then_some(number)
}

fn temporary_names() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".sparsum-").permissions(Permissions::from_mode(0o666));
    builder
}

impl Replacement {
    fn begin(target: PathBuf) -> io::Result<(File, Self)> {
        match nameless::create(folder_of(&target)) {
            Some(file) => Ok((file, Self { target, name: None })),
            None => Self::begin_named(target),
        }
    }

    fn begin_named(target: PathBuf) -> io::Result<(File, Self)> {
        // Gives the plain cause, where `tempfile` would name a file that the user never asked for.
        folder_of(&target).metadata()?;
        let (file, name) = temporary_names().tempfile_in(folder_of(&target))?.into_parts();
        let watched = Watched::new(&name);
        Ok((file, Self { target, name: Some((name, watched)) }))
    }

    /// Puts `file` in the target's place.
    pub fn commit(self, file: File) -> io::Result<()> {
        let (name, _watched) = match self.name {
            Some(named) => {
                // Network file systems report a full disk only now.
                file.sync_data()?;
                named
            }
            None => {
                let link = |name: &Path| {
                    let watched = Watched::new(name);
                    nameless::link(&file, name).map(|()| watched)
                };
                let (watched, name) =
                    temporary_names().make_in(folder_of(&self.target), link)?.into_parts();
                (name, watched)
            }
        };
        Ok(name.persist(&self.target)?)
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::ffi::CString;
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::OpenOptionsExt;

    use super::*;

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> Option<File> {
        let file =
            OpenOptions::new().write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let (from, to) = (CString::new(handle(file))?, CString::new(name.as_os_str().as_bytes())?);
        let here = libc::AT_FDCWD;
        // SAFETY: both pointers are to C strings that outlive the call.
        match unsafe {
            libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::*;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_named_temporary_file_replaces_the_target_or_vanishes() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("x");
        fs::write(&target, "old").unwrap();
        for (commit, expected) in [(false, "old"), (true, "new")] {
            let (mut file, replacement) = Replacement::begin_named(target.clone()).unwrap();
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
}
