//! Tar archives as the SuiteSparse Matrix Collection packs them: `NAME/NAME.mtx`, and perhaps
//! a right-hand side `NAME/NAME_b.mtx`, in any order.

use std::io::{self, Read};
use std::path::Path;

use crate::error::{Error, ErrorKind, Result, Warning};

use crate::Loaded;
use crate::source::Source;

pub(crate) fn is_tar(head: &[u8]) -> bool {
    matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"))
}

enum Role {
    Matrix,
    Rhs,
    /// A matrix file under another name, which serves if it is the only one.
    Stray,
}

fn role(member: &Path) -> Option<Role> {
    let stem = member.file_stem()?.to_str().filter(|stem| !stem.starts_with('.'))?;
    if !["mtx", "rb"].contains(&member.extension()?.to_str()?) {
        return None;
    }
    let folder = member.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    match folder.and_then(|folder| stem.strip_prefix(folder)) {
        Some("") => Some(Role::Matrix),
        _ if stem.ends_with("_b") => Some(Role::Rhs),
        Some(suffix) if suffix.starts_with('_') => None,
        _ => Some(Role::Stray),
    }
}

pub(crate) fn read(
    reader: impl Read,
    name: &str,
    read_member: &dyn Fn(Source<'_>, &str) -> Result<Loaded>,
) -> Result<Loaded> {
    let mut archive = tar::Archive::new(reader);
    let (mut matrix, mut stray, mut strays, mut sides) = (None, None, 0, Vec::new());
    for member in archive.entries()? {
        let member = member?;
        let path = member.path()?.into_owned();
        let role = role(&path).filter(|_| member.header().entry_type().is_file());
        let load = || -> Result<Loaded> {
            let name = format!("{name}({})", path.display());
            let mut loaded = read_member(Source::Stream(Box::new(member)), &name)
                .map_err(|error| error.in_file(&name))?;
            loaded.warnings.iter_mut().for_each(|warning| warning.name_file(&name));
            Ok(loaded)
        };
        match role {
            Some(Role::Matrix) if matrix.is_some() => return Err(no_single_matrix()),
            Some(Role::Matrix) => matrix = Some((load()?, path)),
            Some(Role::Rhs) => match load() {
                Err(error) if error.kind() == ErrorKind::Unreadable => return Err(error),
                outcome => sides.push((outcome, path)),
            },
            Some(Role::Stray) => {
                strays += 1;
                stray = (strays == 1 && matrix.is_none()).then(load).map(|first| (first, path));
            }
            None => {}
        }
    }
    // The checksum of a compressed archive comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;

    let (mut loaded, path) = match (matrix, stray) {
        (Some(found), _) => found,
        (None, Some((outcome, path))) => (outcome?, path),
        (None, None) => return Err(no_single_matrix()),
    };
    let rhs_stem = format!("{}_b", path.file_stem().unwrap_or_default().display());
    let belongs = |side: &Path| side.file_stem() == Some(rhs_stem.as_ref());
    match sides.into_iter().find(|(_, side)| belongs(side)) {
        Some((Ok(side), _)) => {
            loaded.rhs = Some(side.matrix);
            loaded.warnings.extend(side.warnings);
        }
        Some((Err(error), _)) => {
            loaded.warnings.push(Warning::excusing(error, "this right-hand side is left out"));
        }
        None => {}
    }
    Ok(loaded.wrapped_in("tar"))
}

fn no_single_matrix() -> Error {
    Error::invalid("the archive has no single matrix NAME/NAME.mtx: unpack the file that you want")
}
