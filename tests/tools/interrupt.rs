//! Ctrl-C in `solve`.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::{ENDLESS, Scratch, diagonal};
use crate::systems::report;

fn start(scratch: &Scratch, arguments: &str) -> Child {
    let mut command = scratch.command(&format!("exec solve {arguments}"));
    // SAFETY: the call is safe after a fork. Tests in a background job inherit an ignored signal.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn press(child: &Child) {
    // SAFETY: the call takes no pointer, and the process is our own child.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
}

/// Presses Ctrl-C after so many iterations, and returns the rest of stderr.
fn press_after(iterations: usize, child: &mut Child) -> impl Iterator<Item = String> + use<> {
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.trim_start().starts_with(&format!("{iterations} "))).unwrap();
    press(child);
    lines
}

#[test]
fn an_iteration_stops_with_its_report_and_its_best_iterate() {
    let scratch = Scratch::with(&[("old", "old")]);
    for (output, words) in
        [("x", "--x0 x"), ("x --x0 ./x", "--x0 x"), ("old", "Nothing is written to old")]
    {
        let mut child =
            start(&scratch, &format!("{ENDLESS} -v --json --history r.csv -o {output}"));
        let last = press_after(5, &mut child).last().unwrap();
        let ended = child.wait_with_output().unwrap();
        assert!(ended.status.signal() == Some(libc::SIGINT) && last.contains(words), "{last}");
        let found: serde_json::Value = serde_json::from_slice(&ended.stdout).unwrap();
        assert_eq!(found["status"], "cancelled");
        assert_eq!(found["iterations"], scratch.text("r.csv").lines().count() - 1);
        let saved = report(&scratch, "-n 8 --check x", 1)["residual"].as_f64().unwrap();
        assert!(
            output == "old"
                || (saved - found["residual"].as_f64().unwrap()).abs() < 1e-13 && saved < 1.0
        );
    }
    assert_eq!(scratch.text("old"), "old");
}

#[test]
fn reading_stops_at_once() {
    let scratch = Scratch::with(&[]);
    let mut child = start(&scratch, "- -o x --plot r.svg");
    // More than a pipe holds: once it is taken, the tool is reading.
    let (mut stdin, text) = (child.stdin.take().unwrap(), diagonal(200_000));
    stdin.write_all(&text.as_bytes()[..text.len() / 2]).unwrap();
    press(&child);
    let ended = child.wait_with_output().unwrap();
    assert_eq!(ended.status.signal(), Some(libc::SIGINT));
    assert_eq!(
        String::from_utf8_lossy(&ended.stderr),
        "solve: interrupted while reading the input\n"
    );
    assert!(scratch.names().is_empty());
}

#[test]
fn a_second_press_does_not_wait() {
    let scratch = Scratch::with(&[]);
    // Nobody reads the history, so the orderly stop never ends.
    let mut child = start(&scratch, &format!("{ENDLESS} -v --history -"));
    let rest = press_after(10_000, &mut child);
    let listener = std::thread::spawn(|| rest.last().unwrap());
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    while child.try_wait().unwrap().is_none() {
        press(&child);
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert!(listener.join().unwrap().starts_with("solve: interrupted while"));
}
