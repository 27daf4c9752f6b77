//! Output is whole or absent, and goes where the name leads.

use std::io::Write;
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::ptr::null_mut;

use crate::support::{SMALL, Scratch, diagonal};

#[test]
fn an_older_file_survives_bad_input_and_a_failed_write() {
    let scratch = Scratch::with(&[("A.mtx", &diagonal(9000)), ("bad.mtx", "x"), ("out", "old")]);
    scratch.fails("mm2bin bad.mtx out", 2, "bad.mtx:1: ");
    scratch.fails("ulimit -f 20; mm2bin A.mtx out", 3, "out: cannot write: File too large");
    scratch.fails("ulimit -f 20; bin2mm A.mtx out", 3, "out: cannot write: File too large");
    assert_eq!(scratch.text("out"), "old");
    assert_eq!(scratch.names(), ["A.mtx", "bad.mtx", "out"]);
    scratch.fails("mm2bin A.mtx no/such/folder", 2, "no/such/folder: cannot write: No such file");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_exit_3() {
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    scratch.fails("mm2bin A.mtx /dev/full", 3, "No space left");
    scratch.fails("bin2mm A.mtx >/dev/full", 3, "<stdout>: cannot write: No space left");
}

#[test]
fn a_signal_leaves_the_older_file_and_nothing_else() {
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let scratch = Scratch::with(&[("out", "old")]);
        let mut command = scratch.command("exec mm2bin -o out");
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        // More than a pipe holds: once it is taken, the tool has its output open.
        let text = diagonal(200_000);
        child.stdin.as_mut().unwrap().write_all(&text.as_bytes()[..text.len() / 2]).unwrap();
        // SAFETY: the call takes no pointer, and the process is our own child.
        unsafe { libc::kill(child.id() as i32, signal) };
        // Where the tests run with the signal ignored, the tool meets a cut-off input instead.
        let status = child.wait().unwrap();
        assert!(status.signal() == Some(signal) || status.code() == Some(2), "{status}");
        assert_eq!((scratch.text("out"), scratch.names()), ("old".into(), vec!["out".into()]));
    }
}

#[test]
fn the_input_is_never_the_output() {
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    scratch.succeeds("ln -s A.mtx soft && ln A.mtx hard");
    for line in ["A.mtx A.mtx", "A.mtx soft", "hard ./A.mtx", "-o A.mtx <A.mtx", "A.mtx >>A.mtx"] {
        scratch.fails(&format!("mm2bin {line}"), 2, "the output is also an input");
    }
    assert_eq!(scratch.text("A.mtx"), SMALL);
}

#[test]
fn symlinks_and_modes_are_kept() {
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("old", "old")]);
    scratch.succeeds("chmod 600 old && mkdir d && ln -s ../old d/link && ln -s new dangling");
    scratch.succeeds("bin2mm A.mtx d/link && umask 022 && bin2mm A.mtx dangling");
    scratch.succeeds("test -L d/link && test -L dangling");
    assert_eq!([scratch.text("old"), scratch.text("new")], [SMALL, SMALL]);
    assert_eq!(scratch.succeeds("ls -l new old | cut -c1-10"), "-rw-r--r--\n-rw-------\n");
}

#[test]
fn fifos_and_descriptors_are_written_through() {
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("log", "before\n")]);
    let through_fifo = "mkfifo fifo; bin2mm -q A.mtx fifo & cat fifo; wait $! && test -p fifo";
    assert_eq!(scratch.succeeds(through_fifo), SMALL);
    assert_eq!(scratch.succeeds("bin2mm A.mtx /dev/stdout"), SMALL);
    assert_eq!(scratch.succeeds("bin2mm -q A.mtx >(cat)"), SMALL);
    scratch.succeeds("bin2mm A.mtx /dev/stdout >>log");
    assert_eq!(scratch.text("log"), format!("before\n{SMALL}"));
}

#[test]
fn a_closed_pipe_ends_the_tool_quietly() {
    let scratch = Scratch::with(&[("A.mtx", &diagonal(200_000))]);
    assert_eq!(scratch.succeeds("bin2mm A.mtx | head -c 2"), "%%");
}

#[test]
fn binary_is_not_written_to_a_terminal() {
    let (mut master, mut slave) = (0, 0);
    // SAFETY: both pointers are valid, and on success the descriptors are ours alone.
    let (_master, slave) = unsafe {
        assert_eq!(libc::openpty(&mut master, &mut slave, null_mut(), null_mut(), null_mut()), 0);
        (OwnedFd::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
    };
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    let ran = scratch.command("mm2bin A.mtx").stdout(slave).output().unwrap();
    assert_eq!(ran.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ran.stderr).contains("terminal"));
}
