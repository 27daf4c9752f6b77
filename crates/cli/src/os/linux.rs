//! What only Linux offers.

use std::ffi::CString;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::CoreSet;

fn handle(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// A file in `folder` that has no name until it is [linked](link).
pub fn create_nameless(folder: &Path) -> Option<File> {
    let mut options = OpenOptions::new();
    let file = options.read(true).write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
    Path::new(&handle(&file)).exists().then_some(file)
}

pub fn link(file: &File, name: &Path) -> io::Result<()> {
    let (from, to) = (CString::new(handle(file))?, CString::new(name.as_os_str().as_bytes())?);
    let here = libc::AT_FDCWD;
    // SAFETY: both pointers are to C strings that outlive the call.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), libc::AT_SYMLINK_FOLLOW) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub fn affinity() -> Option<CoreSet> {
    let mut set = CoreSet::default();
    // SAFETY: the call writes no more than the size that it is given.
    let status = unsafe { libc::sched_getaffinity(0, size_of_val(&set), set.as_mut_ptr().cast()) };
    (status == 0).then_some(set)
}

pub fn end_with_parent() {
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong) };
}

/// Whether a process above this one has this `NAME=value` in its environment, and uses MPI.
pub fn has_mpi_ancestor(setting: &str) -> bool {
    let read = |id: u32, file: &str| {
        String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).unwrap_or_default())
            .into_owned()
    };
    let parent =
        |&id: &u32| read(id, "status").split_once("\nPPid:\t")?.1.lines().next()?.parse().ok();
    // A profiler preloads MPI into programs that never start it.
    let is_preloaded =
        |entry: &str| entry.strip_prefix("LD_PRELOAD=").is_some_and(|it| !it.is_empty());
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent)
        .map(|id| (id, read(id, "environ")))
        .take_while(|(_, environment)| environment.split('\0').any(|entry| entry == setting))
        .filter(|(_, environment)| !environment.split('\0').any(is_preloaded))
        .any(|(id, _)| read(id, "maps").contains("/libmpi"))
}

/// Sets the size from which a block is mapped by itself, the heap's step, and the free bytes that it keeps.
/// Tells whether the C library has such settings.
#[cfg(target_env = "gnu")]
pub fn tune_heap(mapped: usize, step: usize, reserve: usize) -> bool {
    let settings = [
        (libc::M_MMAP_THRESHOLD, mapped),
        (libc::M_TOP_PAD, step),
        (libc::M_TRIM_THRESHOLD, reserve),
    ];
    // SAFETY: the call takes no pointer.
    settings.into_iter().all(|(key, bytes)| unsafe { libc::mallopt(key, bytes as i32) } == 1)
}

#[cfg(not(target_env = "gnu"))]
pub fn tune_heap(_: usize, _: usize, _: usize) -> bool {
    false
}

/// Asks for huge pages under a block and the heap just after it.
pub fn prefer_huge_pages_around(address: usize, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (first, end) = (
        address / HUGE_PAGE * HUGE_PAGE,
        (address + bytes).next_multiple_of(HUGE_PAGE) + HUGE_PAGE,
    );
    // SAFETY: the advice changes no contents, and passes over what is not mapped.
    unsafe { libc::madvise(first as *mut libc::c_void, end - first, libc::MADV_HUGEPAGE) };
}
