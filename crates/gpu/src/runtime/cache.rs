//! Compiled kernels and tuned launch shapes on disk. The cache is only an aid: whatever goes wrong
//! with it, kernels are compiled again and shapes are the defaults.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;

use super::properties::Target;
use super::search::variable;
use super::sources::Unit;

/// What can be cached: a name, and a digest of everything that the contents depend on.
pub trait Key: Copy {
    fn key(self) -> (&'static str, u64);
}

impl Key for Unit {
    fn key(self) -> (&'static str, u64) {
        (self.name(), digest(self.source()))
    }
}

pub struct Cache {
    folder: Option<PathBuf>,
    target: Target,
}

pub fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}

impl Cache {
    pub fn new(target: Target) -> Self {
        let base = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        let folder = variable("SPARSUM_CACHE").or(base.map(|base| base.join("sparsum")));
        Self { folder, target }
    }

    /// Machines with different cards and drivers may share a home folder.
    pub fn path(&self, key: impl Key) -> Option<PathBuf> {
        let (cuda, architecture) = (self.target.driver / 1000, self.target.architecture);
        let (name, digest) = key.key();
        let name = format!("{name}-{digest:016x}-sm{architecture}-cuda{cuda}");
        Some(self.folder.as_ref()?.join(name))
    }

    /// The stored code, if its checksum holds: the driver may crash on a damaged file.
    pub fn load(&self, key: impl Key) -> Option<Vec<u8>> {
        let stored = fs::read(self.path(key)?).ok()?;
        let (code, checksum) = stored.split_last_chunk::<8>()?;
        (digest(code) == u64::from_le_bytes(*checksum)).then(|| code.to_vec())
    }

    pub fn store(&self, key: impl Key, code: &[u8]) -> Option<()> {
        let folder = self.folder.as_ref()?;
        fs::create_dir_all(folder).ok()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[code, &digest(code).to_le_bytes()].concat()).ok()?;
        file.persist(self.path(key)?).ok().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_code_for_the_same_card_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let cache = |architecture| Cache {
            folder: Some(folder.path().join("new")),
            target: Target { driver: 13_000, architecture },
        };
        let units = Unit::all(false);
        cache(90).store(units[0], b"machine code").unwrap();
        assert_eq!(cache(90).load(units[0]).unwrap(), b"machine code");
        assert_eq!(cache(90).load(units[1]), None);
        assert_eq!(cache(80).load(units[0]), None);
        let path = cache(90).path(units[0]).unwrap();
        fs::write(&path, &fs::read(&path).unwrap()[1..]).unwrap();
        assert_eq!(cache(90).load(units[0]), None);
    }
}
