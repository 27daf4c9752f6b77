//! Allocation that refuses in time. Linux grants more than it has and kills the process later,
//! so large requests are first compared with what is really there.

use std::fs::read_to_string;
use std::path::Path;

use bytemuck::Zeroable;

use crate::error::{Error, ErrorKind, Result};

/// Smaller requests are not worth the dozen files that a look at the limits reads.
pub(crate) const UNCHECKED_BYTES: usize = 8 << 20;

/// The bytes that this process can still use: the least of free memory and swap, the room in its
/// control groups, and the room under its `ulimit`s. `None` where the system does not tell.
pub fn available_memory() -> Option<u64> {
    [free_in_system(), free_in_cgroups(), free_under_ulimits()].into_iter().flatten().min()
}

/// The number that follows `key` at the start of a line.
fn number_after(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

fn free_in_system() -> Option<u64> {
    let info = read_to_string("/proc/meminfo").ok()?;
    Some((number_after(&info, "MemAvailable:")? + number_after(&info, "SwapFree:")?) << 10)
}

pub(crate) fn free_under_ulimits() -> Option<u64> {
    let limits = read_to_string("/proc/self/limits").ok()?;
    let room = |(limit, used)| {
        let limit = number_after(&limits, limit)?;
        let used = number_after(&read_to_string("/proc/self/status").ok()?, used)?;
        Some(limit.saturating_sub(used << 10))
    };
    [("Max address space", "VmSize:"), ("Max data size", "VmData:")]
        .into_iter()
        .flat_map(room)
        .min()
}

fn free_in_cgroups() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    free_in_groups(Path::new("/sys/fs/cgroup"), &groups)
}

/// The least room in any of `groups` or their ancestors. The page cache counts as room.
fn free_in_groups(mount: &Path, groups: &str) -> Option<u64> {
    let room_in_hierarchy = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, limit, used) = match controllers {
            "" => (mount.to_owned(), "memory.max", ["anon ", "shmem "]),
            "memory" => {
                (mount.join("memory"), "memory.limit_in_bytes", ["total_rss ", "total_shmem "])
            }
            _ => return None,
        };
        let room = |group: &Path| {
            let folder = root.join(group);
            let limit = number_after(&read_to_string(folder.join(limit)).ok()?, "")?;
            let usage = read_to_string(folder.join("memory.stat")).unwrap_or_default();
            Some(limit.saturating_sub(used.iter().flat_map(|key| number_after(&usage, key)).sum()))
        };
        Path::new(group.trim_start_matches('/')).ancestors().flat_map(room).min()
    };
    groups.lines().flat_map(room_in_hierarchy).min()
}

/// Fails unless `count` more items of `size` bytes fit.
pub(crate) fn ensure(count: usize, size: usize) -> Result<()> {
    let bytes = count.saturating_mul(size);
    if bytes < UNCHECKED_BYTES {
        return Ok(());
    }
    let available = available_memory().unwrap_or(1 << 46);
    if bytes as u64 <= available {
        return Ok(());
    }
    let cause = format!(
        "not enough memory: the matrix needs another {} MB, and {} MB are available",
        bytes.div_ceil(1_000_000),
        available / 1_000_000
    );
    Err(Error::new(ErrorKind::OutOfMemory, None, cause))
}

pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    ensure(len, size_of::<T>())?;
    Ok(sparsum_matrix::memory::zeroed(len))
}

/// Raises the capacity to `capacity`, on huge pages if nothing has to move.
pub(crate) fn reserve<T>(vector: &mut Vec<T>, capacity: usize) {
    if vector.is_empty() {
        *vector = sparsum_matrix::memory::with_capacity(capacity);
    } else {
        vector.reserve_exact(capacity - vector.len());
    }
}

/// The capacity to grow to when `len` items of `size` bytes are stored, `needed` must fit and
/// the file announces `declared`. An impossible announcement is believed only once much data has
/// come, so that a short file with a wrong header is reported as that.
pub(crate) fn next_capacity(
    len: usize,
    needed: usize,
    declared: Option<usize>,
    size: usize,
) -> Result<usize> {
    const CONVINCING_BYTES: usize = 32 << 20;
    if let Some(declared) = declared.filter(|&declared| declared >= needed) {
        match ensure(declared - len, size) {
            Ok(()) => return Ok(declared),
            Err(error) if needed * size > CONVINCING_BYTES => return Err(error),
            Err(_) => {}
        }
    }
    let capacity = needed + needed / 4;
    ensure(capacity - len, size).map(|()| capacity)
}

/// Appends to a vector that is announced to reach `declared` items.
pub(crate) fn append<T: Copy>(
    vector: &mut Vec<T>,
    items: &[T],
    declared: Option<usize>,
) -> Result<()> {
    let needed = vector.len() + items.len();
    if needed > vector.capacity() {
        reserve(vector, next_capacity(vector.len(), needed, declared, size_of::<T>())?);
    }
    vector.extend_from_slice(items);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_ancestor_of_either_cgroup_version_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("job/step/memory.max", "max\n"),
            ("job/memory.max", "1000\n"),
            ("job/memory.stat", "anon 300\nfile 600\nshmem 50\nanon_thp 200\n"),
            ("memory/old/memory.limit_in_bytes", "500\n"),
            ("memory/old/memory.stat", "rss 1\ntotal_rss 100\n"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        assert_eq!(free_in_groups(mount.path(), "0::/job/step\n"), Some(650));
        assert_eq!(free_in_groups(mount.path(), "4:memory:/old\n2:cpu:/\n0::/\n"), Some(400));
        assert_eq!(free_in_groups(mount.path(), "0::/\n"), None);
    }
}
