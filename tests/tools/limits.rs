//! Input that is too big or endless is refused under a memory cap.
#![cfg(target_os = "linux")]

use crate::support::Scratch;

const BANNER: &str = "%%MatrixMarket matrix coordinate real general";
const CAPPED: &str = "(ulimit -v 1000000; exec mm2bin --threads 2 -o out)";

#[test]
fn a_matrix_too_big_for_memory_is_exit_3() {
    let scratch =
        Scratch::with(&[("A.mtx", &format!("{BANNER}\n2000000000 2000000000 1\n1 1 1\n"))]);
    scratch.fails(&format!("{CAPPED} <A.mtx"), 3, "<stdin>: not enough memory");
    let endless = format!("(echo '{BANNER}'; echo 9 9 9000000000; yes 1 1 1 2>&-)");
    scratch.fails(&format!("{endless} | {CAPPED}"), 3, "<stdin>: not enough memory");
    assert_eq!(scratch.names(), ["A.mtx"]);
}

#[test]
fn a_header_that_lies_is_bad_input() {
    let scratch = Scratch::with(&[("A.mtx", &format!("{BANNER}\n3 3 3000000000\n1 1 1\n"))]);
    for line in [format!("{CAPPED} <A.mtx"), format!("cat A.mtx | {CAPPED}")] {
        scratch.fails(&line, 2, "<stdin>:3: the file ends after 1 of the 3000000000 entries");
    }
}

#[test]
fn an_endless_line_is_bad_input() {
    let scratch = Scratch::with(&[]);
    for (start, line) in [(String::new(), 1), (format!("{BANNER}\n3 3 2\n1 1 1\n"), 4)] {
        let endless = format!("(echo -n '{start}'; tr '\\0' 1 </dev/zero 2>&-)");
        let message = format!("<stdin>:{line}: the line is longer than the limit");
        scratch.fails(&format!("{endless} | {CAPPED}"), 2, &message);
    }
    scratch.fails(&format!("{CAPPED} </dev/zero"), 2, "damaged binary file");
}
