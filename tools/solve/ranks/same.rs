//! Refuses ranks that were not given the same problem, since they would solve a mixture.

use std::ffi::OsStr;
use std::path::Path;

use sparsum_cli::Failure;
use sparsum_dist::World;
use sparsum_io::{Fingerprint, input_name};

use super::agree::agree;

/// Fails on all ranks unless they have the same words.
pub fn words(
    world: &World,
    what: &str,
    words: impl Iterator<Item: AsRef<OsStr>>,
) -> Result<(), Failure> {
    let own: Vec<u8> =
        words.flat_map(|word| [word.as_ref().as_encoded_bytes(), b"\0"].concat()).collect();
    let first = world.broadcast(own.clone());
    let shown =
        |words: &[u8]| String::from_utf8_lossy(words).trim_end_matches('\0').replace('\0', " ");
    let differs = || {
        Failure::bad_input(format!(
            "all ranks must be given the same {what}, but rank 0 has '{}' and rank {} has '{}'",
            shown(&first),
            world.rank(),
            shown(&own)
        ))
    };
    agree(world, if own == first { Ok(()) } else { Err(differs()) })
}

/// Fails on all ranks if some that see a regular file under this name see other contents.
///
/// Nothing is read if they share one file. Else each copy is read once, in parts, by those that see it.
pub fn contents(world: &World, path: &Path) -> Result<(), Failure> {
    let (file, name) = (Fingerprint::open(path), input_name(path));
    // Each machine has its own numbers for devices.
    let is_one_machine = world.on_node().1 == world.ranks();
    let own = file.as_ref().map_or([0; 5], |file| {
        let ([device, number], [len, modified]) = (file.id(), file.version());
        [1, len, modified, number, if is_one_machine { device } else { 0 }]
    });
    let stamps = world.each(own);
    let seers = || (0..world.ranks()).filter(|&rank| stamps[rank][0] == 1);
    let Some(first) = seers().next() else { return Ok(()) };
    if seers().all(|rank| stamps[rank] == stamps[first]) {
        return Ok(());
    }
    let sharing = |stamp: [u64; 5]| {
        let stamps = &stamps;
        seers().filter(move |&rank| stamps[rank] == stamp)
    };
    let mut stranger = seers().find(|&rank| stamps[rank][1] != stamps[first][1]);
    if stranger.is_none() {
        let part = sharing(own).take_while(|&rank| rank < world.rank()).count();
        let hash = file.map_or(Ok(0), |file| file.hash(part, sharing(own).count()));
        let hash = hash.map_err(|error| Failure::bad_input(format!("{name}: {error}")));
        let parts = world.each(agree(world, hash)?);
        let whole = |stamp| sharing(stamp).fold(0, |whole, rank| whole ^ parts[rank]);
        let wholes = world.each(whole(own));
        stranger = seers().find(|&rank| wholes[rank] != wholes[first]);
    }
    stranger.map_or(Ok(()), |rank| {
        Err(Failure::bad_input(format!(
            "{name}: all ranks must be given the same files, but rank {rank} sees other contents than rank {first}"
        )))
    })
}
