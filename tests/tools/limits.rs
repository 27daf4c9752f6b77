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
fn an_array_header_that_lies_is_bad_input() {
    let array = "%%MatrixMarket matrix array real general\n90000 90000\n1\n2\n";
    let scratch = Scratch::with(&[("A.mtx", array)]);
    for line in [format!("{CAPPED} <A.mtx"), format!("cat A.mtx | {CAPPED}")] {
        scratch.fails(&line, 2, "the file ends after 2 of the 8100000000 entries");
    }
}

#[test]
fn bin2mm_does_not_load_a_file_with_duplicates() {
    // Each row holds its diagonal entry in 64 parts.
    let (rows, parts) = (1u64 << 17, 64);
    let offsets = (0..=rows).map(|row| row * parts);
    let columns = (0..rows * parts).map(|entry| entry / parts);
    let values = (0..rows * parts).map(|_| 1f64.to_bits());
    let words = [rows].into_iter().chain(offsets).chain(columns).chain(values);
    let scratch = Scratch::with(&[]);
    scratch.write("A.bin", words.flat_map(u64::to_le_bytes).collect::<Vec<_>>());
    let text = scratch.succeeds("ulimit -d 50000; bin2mm -q --threads 2 --symmetric A.bin");
    assert!(text.ends_with("\n131072 131072 64.0\n"));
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

#[test]
fn far_more_threads_than_cores_are_not_started() {
    let (scratch, cores) =
        (Scratch::with(&[]), std::thread::available_parallelism().unwrap().get());
    for line in ["solve --threads 4096", "RAYON_NUM_THREADS=100000 solve"] {
        let line = format!("{line} -n 7 --json");
        assert_eq!(scratch.json(&line, 0)["threads"], 32.max(4 * cores));
        scratch.fails(&line, 0, "far more than there are cores");
    }
    assert_eq!(scratch.json("RAYON_NUM_THREADS=5 solve -n 7 --json", 0)["threads"], 5);
}
