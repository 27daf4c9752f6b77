//! What `matinfo` says of one matrix, and its pictures.

use std::io::Cursor;

use serde_json::{Value, json};

use crate::support::{SMALL, Scratch, diagonal, market};
use crate::systems::{System, report};

fn info(scratch: &Scratch, file: &str) -> Value {
    scratch.json(&format!("matinfo --json {file}"), 0)
}

fn info_on(banner: &str, body: &str) -> Value {
    let scratch = Scratch::with(&[("A", &market(banner, body))]);
    let text = scratch.run("matinfo A");
    assert!(text.code == Some(0) && text.stdout.contains("\nSize: "), "{text:?}");
    info(&scratch, "A")
}

#[track_caller]
fn has(report: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&report[key], value, "{key} in {report}");
    }
}

#[test]
fn the_figures_are_those_of_the_file() {
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    let expected = json!({
        "format": "MatrixMarket coordinate real general", "wrappers": [], "rows": 3, "columns": 3,
        "nonzeros": 7, "row_entries": {"min": 2, "mean": 7.0 / 3.0, "max": 3},
        "bandwidth": {"lower": 1, "upper": 1}, "values": {"min": -700.0, "max": 30.0},
        "moduli": {"min": 0.002, "max": 700.0}, "symmetry": "pattern", "definiteness": null,
        "diagonal": {"positive": 3, "negative": 0, "zero": 0, "dominant": 2}, "refusal": null,
    });
    has(&info(&scratch, "A.mtx"), expected);
    scratch.succeeds("mm2bin -q A.mtx A.bin.zst && tar czf A.tgz A.mtx");
    has(
        &info(&scratch, "< A.bin.zst"),
        json!({"file": "<stdin>", "format": "binary", "wrappers": ["zstd"]}),
    );
    assert!(scratch.succeeds("matinfo A.tgz").contains("real general, in tar, in gzip\n"));
}

#[test]
fn the_method_is_the_one_that_solve_tries_first() {
    let drift = |i: usize, j, value| (i, j, if j + 1 == i { 0.3 * value } else { value });
    for system in
        [System::grid(6, false), System::grid(150, false), System::grid(150, false).map(drift)]
    {
        let scratch = system.save();
        let (told, done) = (info(&scratch, "A.mtx"), report(&scratch, "A.mtx b.mtx", 0));
        assert_eq!(
            [&told["method"], &told["reason"]],
            [&done["attempts"][0]["method"], &done["reason"]]
        );
        assert!(told["memory_bytes"].as_u64() > Some(12 * told["nonzeros"].as_u64().unwrap()));
    }
}

#[test]
fn blocks_saddle_points_and_floating_parts_are_found() {
    let grid = System::grid(12, false);
    let mut solid = System { rows: 0, entries: Vec::new() };
    for (&(i, j, value), k) in grid.entries.iter().flat_map(|entry| (0..9).map(move |k| (entry, k)))
    {
        solid.add(3 * i + k / 3, 3 * j + k % 3, value * if k % 4 == 0 { 1.0 } else { 0.1 });
    }
    has(&info(&solid.save(), "A.mtx"), json!({"block_size": 3, "constraint_rows": null}));
    let mut saddle = grid;
    for k in 0..5 {
        saddle.add(144 + k, 7 * k, 1.0);
        saddle.add(7 * k, 144 + k, 1.0);
    }
    let found = info(&saddle.save(), "A.mtx");
    has(&found, json!({"block_size": 1, "constraint_rows": 5, "definiteness": "indefinite"}));
    assert_eq!(found["diagonal"]["zero"], 5);
    let closed = System::grid(12, true).save().succeeds("matinfo A.mtx");
    assert!(
        closed.contains("positive semidefinite, and singular")
            && closed.contains("1 floating part")
    );
}

#[test]
fn symmetry_and_definiteness_come_from_the_values() {
    for (field, entries, symmetry, hint) in [
        ("real", "1 1 4\n1 2 1\n2 1 1\n2 2 4", "symmetric", json!("definite")),
        ("real", "1 1 -1\n1 2 1\n2 1 1\n2 2 -2", "symmetric", json!("at_least_semidefinite")),
        ("real", "1 1 1\n1 2 2\n2 1 2\n2 2 1", "symmetric", json!("possible")),
        ("real", "1 1 1\n1 2 0\n2 2 -1", "symmetric", json!("indefinite")),
        ("real", "1 1 4\n1 2 1\n2 1 1.0000000000001\n2 2 4", "pattern", json!("definite")),
        ("real", "1 2 3\n2 1 -3", "skew_symmetric", Value::Null),
        ("real", "1 1 1\n1 2 3\n2 2 1", "none", Value::Null),
        ("complex", "1 1 4 0\n1 2 1 1\n2 1 1 -1\n2 2 4 0", "hermitian", json!("definite")),
        ("complex", "1 1 4 0\n1 2 1 1\n2 1 1 1\n2 2 4 0", "complex_symmetric", Value::Null),
    ] {
        let body = format!("2 2 {}\n{entries}\n", entries.lines().count());
        let found = info_on(&format!("coordinate {field} general"), &body);
        has(&found, json!({"symmetry": symmetry, "definiteness": hint}));
    }
}

#[test]
fn what_solve_refuses_is_still_described() {
    for (banner, body, refusal, expected) in [
        (
            "coordinate real general",
            "2 5 1\n1 4 2\n",
            "only a square",
            json!({"symmetry": null, "empty_rows": 1}),
        ),
        (
            "coordinate real general",
            "0 0 0\n",
            "no rows",
            json!({"values": null, "diagonal": null}),
        ),
        (
            "coordinate real general",
            "3 3 0\n",
            "is empty",
            json!({"empty_rows": 3, "moduli": null}),
        ),
        (
            "coordinate real general",
            "2 2 3\n1 1 nan\n1 2 0\n2 2 5\n",
            "NaN",
            json!({"not_finite": 1, "stored_zeros": 1}),
        ),
        (
            "array real general",
            "3 1\n2\n0\n5\n",
            "only a square",
            json!({"nonzeros": 2, "values": {"min": 0.0, "max": 5.0}}),
        ),
    ] {
        let found = info_on(banner, body);
        assert!(found["refusal"].as_str().unwrap().contains(refusal) && found["method"].is_null());
        has(&found, expected);
    }
    has(
        &info_on("array real general", "2 2\n1\n2\n3\n4\n"),
        json!({"storage": "dense", "method": "dense lu"}),
    );
}

#[test]
fn the_pattern_is_drawn_in_braille_or_in_ascii() {
    let scratch = Scratch::with(&[("A.mtx", &diagonal(64))]);
    for (locale, frame, step) in [("C.UTF-8", '│', "⠑⢄"), ("C", '|', "..")] {
        let text = scratch.succeeds(&format!("LC_ALL={locale} matinfo A.mtx"));
        let drawn: Vec<&str> = text.lines().filter(|line| line.starts_with(frame)).collect();
        let line = |k: usize| format!("{frame}{:<32}{frame}", " ".repeat(2 * k) + step);
        assert_eq!(drawn, (0..16).map(line).collect::<Vec<_>>());
    }
}

#[test]
fn the_png_has_the_proportions_and_is_darker_where_entries_are_denser() {
    let entries = "2048 4096 5\n1 4093 1\n1 4094 1\n2 4095 1\n4 4096 1\n2048 1 1\n";
    let scratch = Scratch::with(&[("A.mtx", &market("coordinate real general", entries))]);
    assert_eq!(scratch.succeeds("matinfo -q A.mtx --spy A.png"), "");
    let bytes = std::fs::read(scratch.path("A.png")).unwrap();
    let (mut pixels, mut reader) =
        (vec![0; 1026 * 514], png::Decoder::new(Cursor::new(bytes)).read_info().unwrap());
    assert_eq!(reader.info().size(), (1026, 514));
    reader.next_frame(&mut pixels).unwrap();
    let inside = (1..=512).flat_map(|y| (1..=1024).map(move |x| (y, x)));
    let marked: Vec<_> =
        inside.map(|(y, x)| (y, x, pixels[1026 * y + x])).filter(|dot| dot.2 < 255).collect();
    assert_eq!(marked, [(1, 1024, 0), (512, 1, 170)]);
    scratch.succeeds("matinfo A.mtx --spy - 2> report | cmp - A.png && grep -q Size: report");
}

#[test]
fn bad_usage_and_bad_files_are_named() {
    let empty = market("coordinate real general", "0 0 0\n");
    let scratch =
        Scratch::with(&[("A.mtx", SMALL), ("cut.mtx", &SMALL[..70]), ("none.mtx", &empty)]);
    for (arguments, words) in [
        ("cut.mtx", "cut.mtx:"),
        ("A.mtx A.mtx", "or two with --diff"),
        ("A.mtx --tol 1", "--diff"),
        ("A.mtx --spy A.svg", "should end in .png"),
        ("A.mtx --spy A.mtx", "also an input"),
        ("none.mtx --spy A.png", "has no picture"),
        ("--diff A.mtx", "takes two files"),
        ("--diff A.mtx A.mtx --tol -1", "zero or more"),
        ("--diff A.mtx A.mtx --spy A.png", "cannot be used with"),
    ] {
        scratch.fails(&format!("matinfo {arguments}"), 2, words);
    }
    assert_eq!(scratch.names(), ["A.mtx", "cut.mtx", "none.mtx"]);
}
