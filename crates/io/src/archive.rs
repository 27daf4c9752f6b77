//! Tar archives. The SuiteSparse Matrix Collection packs `NAME/NAME.mtx`, and perhaps a right-hand side
//! `NAME/NAME_b.mtx`, in any order. Of any other archive, the members that are matrices are its objects.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::error::{ErrorKind, Result, Warning};
use crate::source::Source;
use crate::{Loaded, ReadOptions, Role, WriteAs, objects};

pub(crate) fn is_tar(head: &[u8]) -> bool {
    matches!(head.get(257..265), Some(b"ustar\x0000" | b"ustar  \0"))
}

/// What a member's name makes of it, the likeliest matrix first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Collection,
    MatrixFile,
    /// Named like another format, though a `.csv` or a `.bin` may be anything.
    Likely,
    Other,
    Rhs,
    /// One of the collection's further fields, such as `NAME_coord.mtx`.
    Extra,
}

impl Rank {
    /// The members of the best tier are the archive's objects.
    fn tier(self) -> Self {
        if self == Self::Likely { Self::MatrixFile } else { self }
    }
}

fn rank(member: &Path) -> Option<Rank> {
    let stem = member.file_stem()?.to_str().filter(|stem| !stem.starts_with('.'))?;
    let is_matrix_file = member.extension().is_some_and(|ending| ending == "mtx" || ending == "rb");
    let folder = member.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    Some(match folder.and_then(|folder| stem.strip_prefix(folder)) {
        Some("") if is_matrix_file => Rank::Collection,
        _ if stem.ends_with("_b") => Rank::Rhs,
        Some(suffix) if suffix.starts_with('_') => Rank::Extra,
        _ if is_matrix_file => Rank::MatrixFile,
        _ if WriteAs::of_name(member).is_some() => Rank::Likely,
        _ => Rank::Other,
    })
}

pub(crate) fn read(
    reader: impl Read,
    name: &str,
    options: &ReadOptions,
    read_member: &dyn Fn(Source<'_>, &str) -> Result<Loaded>,
) -> Result<Loaded> {
    let mut archive = tar::Archive::new(reader);
    let takes_any = options.object.is_some() || matches!(options.role, Role::Coordinates(_));
    let mut members: Vec<(Rank, PathBuf, Result<Loaded>)> = Vec::new();
    for member in archive.entries()? {
        let member = member?;
        let path = member.path()?.into_owned();
        let Some(rank) = rank(&path).filter(|_| member.header().entry_type().is_file()) else {
            continue;
        };
        let is_outranked =
            rank == Rank::Extra || members.iter().any(|other| other.0.tier() < rank.tier());
        if !takes_any && rank != Rank::Rhs && is_outranked {
            continue;
        }
        let name = format!("{name}({})", path.display());
        let outcome = match read_member(Source::Stream(Box::new(member)), &name)
            .map_err(|error| error.in_file(&name))
        {
            Err(error)
                if error.kind() != ErrorKind::Invalid
                    && (rank == Rank::Collection || rank == Rank::Rhs) =>
            {
                return Err(error);
            }
            outcome => outcome.map(|mut loaded| {
                loaded.warnings.iter_mut().for_each(|warning| warning.name_file(&name));
                loaded
            }),
        };
        members.push((rank, path, outcome));
    }
    // The checksum of a compressed archive comes last.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;

    let best = members.iter().map(|member| member.0.tier()).min();
    let (matrices, sides): (Vec<_>, Vec<_>) =
        members.into_iter().partition(|member| takes_any || Some(member.0.tier()) == best);
    // A member that may be just a note is no fault, unless nothing else is there.
    let is_fault = |(rank, _, outcome): &&(Rank, _, Result<Loaded>)| {
        outcome.as_ref().is_err_and(|error| {
            error.kind() != ErrorKind::Invalid || (*rank < Rank::Likely && !takes_any)
        })
    };
    let only_faults = matrices.first().filter(|_| matrices.iter().all(|member| member.2.is_err()));
    if let Some((.., Err(error))) = matrices.iter().find(is_fault).or(only_faults) {
        return Err(error.clone());
    }
    let rhs_stem =
        |matrix: &Path| format!("{}_b", matrix.file_stem().unwrap_or_default().display());
    let belongs = |side: &Path| {
        matrices.iter().any(|matrix| side.file_stem() == Some(rhs_stem(&matrix.1).as_ref()))
    };
    let side = sides.into_iter().find(|side| side.0 == Rank::Rhs && belongs(&side.1));
    let found = matrices
        .into_iter()
        .filter_map(|(_, path, outcome)| Some((path.display().to_string(), outcome.ok()?)));
    let mut loaded = objects::choose_among(found.collect(), options)?;
    match side.map(|side| side.2) {
        Some(Ok(side)) if matches!(options.role, Role::RightHandSide(_)) => loaded = side,
        Some(Ok(side)) => {
            loaded.rhs = Some(side.matrix);
            loaded.warnings.extend(side.warnings);
        }
        Some(Err(error)) => {
            loaded.warnings.push(Warning::excusing(error, "this right-hand side is left out"))
        }
        None => {}
    }
    Ok(loaded.wrapped_in("tar"))
}
