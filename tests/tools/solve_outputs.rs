//! No output of `solve` changes its verdict, or costs it another output.

use std::io::Write;
use std::process::Stdio;

use crate::support::{SMALL, Scratch, market};

const MISS: &str = "-n 8 --max-iter 1 solver.type=cg";

/// The exit code of a line whose stdout is a pipe that nobody reads.
fn into_closed_pipe(scratch: &Scratch, line: &str) -> Option<i32> {
    let (_, writer) = std::io::pipe().unwrap();
    scratch.command(line).stdout(writer).stderr(Stdio::null()).status().unwrap().code()
}

#[test]
fn a_closed_pipe_changes_no_verdict_and_costs_no_file() {
    let dense = market("array real general", "2 2\n1\n0\n0\n3\n");
    let scratch = Scratch::with(&[("dense.mtx", &dense), ("A.mtx", SMALL)]);
    for (system, code) in [("-n 8", 0), (MISS, 1), ("dense.mtx", 0)] {
        for (outputs, files) in [
            ("-o - --history h --plot p", "h p"),
            ("-o x --history /dev/stdout --plot p", "x p"),
            ("-o x --history h --plot - 2>&1", "x h"),
            ("-o x --json", "x"),
            ("-o x -v 2>&1", "x"),
        ] {
            let line = format!("solve {system} {outputs}");
            assert_eq!(into_closed_pipe(&scratch, &line), Some(code), "{line}");
            scratch.succeeds(&format!("rm {files}"));
        }
    }
    assert_eq!(into_closed_pipe(&scratch, "matinfo A.mtx --spy - 2>report"), Some(0));
    assert!(scratch.text("report").contains("3 by 3"));
    assert_eq!(into_closed_pipe(&scratch, "gpucheck info --device 99"), Some(3));
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_output_costs_no_other() {
    let scratch = Scratch::with(&[]);
    for (outputs, files) in [
        ("-o /dev/full --history h --plot p", "h p"),
        ("-o x --history /dev/full --plot p", "x p"),
        ("-o x --history /dev/full --plot /dev/full", "x"),
    ] {
        assert_eq!(scratch.json(&format!("solve -n 8 --json {outputs}"), 3)["status"], "converged");
        scratch.succeeds(&format!("rm {files}"));
    }
    for words in ["out of iterations", "No space left"] {
        scratch.fails(&format!("solve {MISS} -o /dev/full"), 3, words);
    }
}

#[test]
fn one_file_is_never_two_outputs_or_an_input_that_is_lost() {
    let b = market("array real general", "3 1\n1\n2\n3\n");
    let scratch = Scratch::with(&[("A", SMALL), ("b", &b), ("p", "{}"), ("old", "old")]);
    scratch.succeeds("mkdir d && ln -s . here && ln -s ../x d/dangling && ln old hard");
    let before = scratch.names();
    for outputs in [
        "-o x --history d/../x",
        "-o x --plot here/x",
        "--history d/dangling --plot x",
        "-o old --history hard",
        "-o - --history /dev/stdout",
        "-o old --history - >>old",
        "-o /dev/fd/3 --plot /dev/fd/4 3>>old 4>>hard",
    ] {
        scratch.fails(&format!("solve A {outputs}"), 2, "each need a file of their own");
    }
    for files in ["b --x0 b -o b", "-P p -o here/p", "-P - --history p <p", "--x0 b --plot b"] {
        scratch.fails(&format!("solve A {files}"), 2, "the output is also an input");
    }
    scratch.fails("solve A -o new/", 2, "cannot write");
    assert_eq!(
        (scratch.names(), scratch.text("old"), scratch.text("b")),
        (before, "old".into(), b)
    );
    scratch.succeeds("solve A -o /dev/null --history /dev/null && solve A --x0 b -o b");
    // The report would go with the file that is replaced.
    scratch.fails("solve A -o x >x", 0, "Status:");
    scratch.succeeds("solve A --check x");
}

/// Runs `solve` onto a file that `prepare` makes impossible to rename over.
fn overwrites(shell: &str, prepare: &str, finish: &str) {
    let scratch = Scratch::with(&[]);
    scratch.succeeds("mkdir d && seq 100000 >d/x && cp d/x other && solve -n 5 -o expected");
    let line = format!("{prepare} && solve -n 5 -o d/x; cmp d/x expected && test $(ls -A d) = x");
    let ran = scratch.run(&format!("{shell} -c '{line}'"));
    scratch.succeeds(finish);
    assert!(ran.code == Some(0) && ran.stderr.is_empty(), "{ran:?}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_in_a_read_only_folder_is_overwritten() {
    let is_root = Scratch::with(&[]).succeeds("id -u") == "0\n";
    let shell = if is_root { "setpriv --inh-caps=-all --bounding-set=-all sh" } else { "sh" };
    overwrites(shell, "chmod a-w d", "chmod u+w d");
}

#[test]
#[ignore = "needs the right to make a mount namespace"]
fn a_bind_mounted_file_is_overwritten() {
    overwrites("unshare -rm sh", "mount --bind other d/x", "cmp other expected");
}

#[test]
fn a_solution_whose_name_is_lost_meanwhile_is_kept_under_another() {
    let scratch = Scratch::with(&[]);
    let mut command = scratch.command("solve - -o x");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds: once it is taken, the tool has its output open.
    let (mut stdin, text) =
        (child.stdin.take().unwrap(), SMALL.to_owned() + &"%\n".repeat(1 << 20));
    stdin.write_all(text.as_bytes()).unwrap();
    scratch.succeeds("mkdir x");
    drop(stdin);
    let ended = child.wait_with_output().unwrap();
    let message = String::from_utf8_lossy(&ended.stderr);
    assert_eq!(ended.status.code(), Some(3), "{message}");
    scratch.write("A", SMALL);
    scratch.succeeds(&format!(
        "solve A --check {}",
        message.split_once("contents are in ").unwrap().1
    ));
}
