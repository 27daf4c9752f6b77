//! What the tools show on a terminal.

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use crate::support::{ENDLESS, SMALL, Scratch};

/// What a line shows on a terminal of so many columns, until it ends or has shown `enough`.
fn shown(scratch: &Scratch, line: &str, columns: u16, enough: &str) -> String {
    let size = libc::winsize { ws_row: 40, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: the pointers outlive the call, which gives two descriptors that nothing else owns.
    let [mut screen, terminal] = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), &size), 0);
        // Other tests start processes meanwhile.
        libc::fcntl(ours, libc::F_SETFD, libc::FD_CLOEXEC);
        libc::fcntl(theirs, libc::F_SETFD, libc::FD_CLOEXEC);
        [ours, theirs].map(|descriptor| File::from_raw_fd(descriptor))
    };
    let mut command = scratch.command(&format!("exec env TERM=xterm LC_ALL=C.UTF-8 {line}"));
    let mut child = command.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(command);
    let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
    while !String::from_utf8_lossy(&bytes).contains(enough) {
        let Ok(count @ 1..) = screen.read(&mut buffer) else { break };
        bytes.extend(&buffer[..count]);
    }
    child.kill().unwrap();
    child.wait().unwrap();
    String::from_utf8_lossy(&bytes).into()
}

#[test]
fn the_progress_line_fits_and_heeds_no_color() {
    let scratch = Scratch::with(&[]);
    let wide = shown(&scratch, &format!("solve {ENDLESS}"), 120, "richardson");
    assert!(wide.contains("solving") || wide.contains("setting up"), "{wide:?}");
    let narrow = shown(&scratch, &format!("NO_COLOR=1 solve {ENDLESS}"), 40, " left");
    assert!(narrow.contains(" it ") && !narrow.contains("\x1b[36m"), "{narrow:?}");
}

#[test]
fn reports_and_pictures_fit_a_narrow_window() {
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    for (line, last) in [("matinfo A.mtx", "┘"), ("solve A.mtx", "total")] {
        let text = shown(&scratch, line, 30, last);
        let text = &text[text.find("File:").or(text.find("Matrix:")).unwrap()..];
        assert!(
            text.contains(last) && text.lines().all(|line| line.chars().count() <= 30),
            "{text}"
        );
    }
    assert!(shown(&scratch, "matinfo A.mtx --spy -", 80, "pipe").contains("will not write a PNG"));
}
