//! Ranks read their shares of a text file, and make of it what a single process does.

use sparsum::Complex64;

use crate::ranks::{on, report_on};
use crate::support::{Scratch, market};
use crate::systems::{System, array, distance, values};

/// The lines of a tridiagonal matrix's lower triangle, in no order, given the values on the diagonal and below it.
fn lower(values: [&str; 2]) -> Vec<String> {
    let line = |k: usize| format!("{} {} {}", k.div_ceil(2) + 1, k / 2 + 1, values[k % 2]);
    (0..79).map(|k| line(k * 37 % 79)).collect()
}

#[test]
fn every_kind_of_file_means_what_it_does_to_one_process() {
    let file = |banner: &str, lines: &[String], end: &str| {
        let head = market(
            &format!("coordinate {banner}"),
            &format!("% a remark\n\n40 40 {}\n", lines.len()),
        );
        (head + &lines.join("\n")).replace('\n', end)
    };
    let (real, complex) = (lower(["4", "-1"]), lower(["4 0", "1 1"]));
    let with = |more: &[&str]| {
        Vec::from_iter(real.iter().cloned().chain(more.iter().map(|&line| line.into())))
    };
    let mut cut = file("real symmetric", &real, "\n");
    cut.truncate(cut.rfind('\n').unwrap());
    for (text, flags) in [
        (file("real symmetric", &real, "\n"), ""),
        (file("real symmetric", &real, "\r\n") + "\r\n% the end\r\n", ""),
        (file("real symmetric", &real, "\r"), ""),
        (file("real general", &with(&["1 40 0.5"]), "\n"), ""),
        (file("complex hermitian", &complex, "\n"), ""),
        (file("complex symmetric", &complex, "\n"), ""),
        (file("real skew-symmetric", &real, "\n"), ""),
        (file("real symmetric", &with(&["30 29 0.25", "7 7 1", "30 29 0.125"]), "\n"), ""),
        (file("real symmetric", &with(&["7 7 1"]), "\n"), "--strict"),
        (file("real symmetric", &with(&["29 30 -1"]), "\n"), ""),
        (file("real symmetric", &with(&["29 30 5"]), "\n"), ""),
        (file("real symmetric", &with(&["41 3 5"]), "\n"), ""),
        (file("real symmetric", &with(&["9 3 0,5"]), "\n"), ""),
        (file("real symmetric", &with(&["9 3 x"]), "\n"), ""),
        (cut, ""),
    ] {
        let scratch = Scratch::with(&[("A.mtx", &text)]);
        let alone = scratch.run(&format!("solve A.mtx -o x.mtx {flags}"));
        let shared = scratch.run(&on(3, &format!("A.mtx -o y.mtx {flags}")));
        assert_eq!((shared.code, &shared.stderr), (alone.code, &alone.stderr), "{text}");
        if alone.code == Some(0) {
            assert!(
                distance(&values(&scratch, "x.mtx"), &values(&scratch, "y.mtx")) < 1e-7,
                "{text}"
            );
        }
    }
}

#[test]
fn several_columns_are_read_and_written_in_every_format() {
    let system = System::grid(9, false);
    let (scratch, x) = (system.save(), system.solution());
    let turned = Vec::from_iter(x.iter().map(|x| x * Complex64::new(2.0, 1.0)));
    scratch.write("b.mtx", array(&[&system.apply(&x), &system.apply(&turned)]));
    let expected = Vec::from_iter(x.iter().zip(&turned).flat_map(|(&x, &y)| [x, y]));
    for name in ["x.mtx", "x.mtx.gz", "x.bin", "x.npy"] {
        report_on(4, &scratch, &format!("A.mtx b.mtx -o {name}"));
        assert!(distance(&values(&scratch, name), &expected) < 1e-7, "{name}");
    }
    assert_eq!(scratch.succeeds("bin2mm x.bin"), scratch.text("x.mtx"));
}

#[test]
fn the_solution_is_the_same_whoever_can_reach_its_file() {
    let scratch = Scratch::with(&[("shared.mtx", "old")]);
    for ending in ["mtx", "bin"] {
        let flags = format!("-q -n 8 -o apart.{ending}");
        scratch.succeeds(&on(1, &format!("{flags} : -n 2 --wdir / solve {flags}")));
        scratch.succeeds(&on(3, &format!("-q -n 8 -o shared.{ending}")));
        scratch.succeeds(&format!("cmp apart.{ending} shared.{ending}"));
    }
    assert_eq!(scratch.succeeds(&on(3, "-q -n 8 -o -")), scratch.text("shared.mtx"));
    assert_eq!(scratch.succeeds("ls -A"), "apart.bin\napart.mtx\nshared.bin\nshared.mtx\n");
}
