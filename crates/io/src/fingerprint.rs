//! Tells whether processes that each see a file see the same contents.

use std::fs::{File, Metadata};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use sparsum_matrix::os;
use twox_hash::XxHash3_64;

const BLOCK: usize = 1 << 20;

/// A regular file, to be compared with others.
pub struct Fingerprint {
    file: File,
    metadata: Metadata,
}

impl Fingerprint {
    /// Opens `path`, or standard input for `-`, if that is a regular file that can be read.
    pub fn open(path: &Path) -> Option<Self> {
        let file = match path == Path::new("-") {
            true => os::duplicate(io::stdin()).ok(),
            // Opening a pipe would take its data from the reader that comes next.
            false => path.is_file().then(|| File::open(path).ok())?,
        }?;
        Some(Self { metadata: file.metadata().ok().filter(Metadata::is_file)?, file })
    }

    /// Its device, and its number there.
    pub fn id(&self) -> [u64; 2] {
        os::id_of(&self.file).unwrap_or_default()
    }

    /// Its length, and the nanosecond of its last change.
    pub fn version(&self) -> [u64; 2] {
        let modified =
            self.metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        [self.metadata.len(), modified.unwrap_or_default().as_nanos() as u64]
    }

    /// The hash of one of so many parts. The exclusive or of all is the same for any number of them.
    pub fn hash(&self, part: usize, parts: usize) -> io::Result<u64> {
        let (len, mut buffer) = (self.metadata.len() as usize, vec![0; BLOCK]);
        let first = |part| len.div_ceil(BLOCK) * part / parts;
        (first(part)..first(part + 1)).try_fold(0, |hash, block| {
            let bytes = &mut buffer[..BLOCK.min(len - block * BLOCK)];
            os::read_exact_at(&self.file, bytes, (block * BLOCK) as u64)?;
            Ok(hash ^ XxHash3_64::oneshot_with_seed(block as u64, bytes))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_depends_on_the_order_of_blocks_and_not_on_the_parts() {
        let hash = |blocks: [u8; 3], last: u8, parts| {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(
                &file,
                [blocks.map(|byte| vec![byte; BLOCK]).concat(), vec![last]].concat(),
            )
            .unwrap();
            let file = Fingerprint::open(file.path()).unwrap();
            (0..parts).fold(0, |hash, part| hash ^ file.hash(part, parts).unwrap())
        };
        let whole = hash([1, 2, 3], 0, 1);
        assert_eq!([3, 7].map(|parts| hash([1, 2, 3], 0, parts)), [whole; 2]);
        assert!(hash([2, 1, 3], 0, 1) != whole && hash([1, 2, 3], 1, 1) != whole);
    }
}
