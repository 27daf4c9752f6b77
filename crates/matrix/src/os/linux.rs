//! Memory on Linux, where control groups and `ulimit`s count too.

use std::fs::{File, read_to_string};
use std::os::fd::AsRawFd;
use std::path::Path;

/// The room that this process shares with others: the least of free memory and swap, and the room
/// in its control groups.
pub fn free_on_machine() -> Option<u64> {
    free_in_system().into_iter().chain(free_in_cgroups()).min()
}

/// Asks for huge pages under the capacity of a vector.
pub fn prefer_huge_pages<T>(vector: &Vec<T>) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = vector.as_ptr() as usize;
    let end = start + vector.capacity() * size_of::<T>();
    let (first, last) = (start.next_multiple_of(HUGE_PAGE), end / HUGE_PAGE * HUGE_PAGE);
    if first < last {
        // SAFETY: the range lies inside the allocation, and the advice changes no contents.
        unsafe { libc::madvise(first as *mut libc::c_void, last - first, libc::MADV_HUGEPAGE) };
    }
}

/// The bytes of the third cache, or zero where the C library does not tell.
pub fn third_cache_bytes() -> usize {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes no pointer.
    return unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }.max(0) as usize;
    #[cfg(not(target_env = "gnu"))]
    0
}

/// Lets a pipe hold so many bytes. Other files ignore the request.
pub fn widen_pipe(file: &File, bytes: usize) {
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETPIPE_SZ, bytes as i32) };
}

/// The number that follows `key` at the start of a line.
fn number_after(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

fn free_in_system() -> Option<u64> {
    let info = read_to_string("/proc/meminfo").ok()?;
    Some((number_after(&info, "MemAvailable:")? + number_after(&info, "SwapFree:")?) << 10)
}

/// The room under the `ulimit`s alone, which mapped files use up too.
pub fn free_under_ulimits() -> Option<u64> {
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
