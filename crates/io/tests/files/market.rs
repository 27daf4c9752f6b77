//! MatrixMarket text: the standard, the forms that are forgiven, and those that are not.

use sparsum_io::{Matrix, ReadOptions};

use crate::support::*;

fn coordinate(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix coordinate {kind}\n{body}")
}

fn general(body: &str) -> String {
    coordinate("real general", body)
}

fn array(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix array {kind}\n{body}")
}

const BODY: &str = "2 3 3\n1 1 4.5\n1 3 -1\n2 2 20\n";

fn sample() -> Matrix {
    sparse(&[[4.5, 0.0, -1.0], [0.0, 20.0, 0.0]])
}

#[test]
fn ordinary_variations_are_read_without_a_word() {
    let clean = general(BODY);
    for text in [
        clean.clone(),
        clean.to_uppercase(),
        clean.trim_end().into(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \n\n% note\n  "),
        clean.replace(' ', "\t"),
        clean.replace("%%", "  %"),
        clean.replace("-1", "-1 % note"),
        format!("\u{feff}{clean}\x1a"),
        format!("\n% MatrixMarket file of a test\n{clean}"),
        general("2 3 3\n2 2 .2D+02\n+1 3 -1.\n1.0 1e0 +45e-1\n"),
    ] {
        reads_as(text, &sample(), &[]);
    }
    let units = || clean.encode_utf16();
    let marked = || std::iter::once(0xfeff).chain(units());
    reads_as(marked().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &sample(), &[]);
    reads_as(marked().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), &sample(), &[]);
    reads_as(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &sample(), &[]);
}

#[test]
fn each_guess_gives_one_warning_and_strict_reading_refuses_it() {
    for (text, warning) in [
        (general("2 3 4\n1 1 4\n1 3 -1\n2 2 20\n1 1 .5\n"), "F: summed 1 duplicate entry"),
        (general("2 3 3\n0 0 4.5\n0 2 -1\n1 1 20\n"), "F:3: an index is 0"),
        (general("2 3 3\n1 1 4,5\n1 3 -1\n2 2 20,0\n"), "F:3: commas"),
        (general(&BODY.replace("2 3 3", "2 3")), "F:2: the size line has no entry count"),
        (coordinate("general", BODY), "F:1: the banner names no field"),
        (coordinate("real", BODY), "F:1: the banner names no symmetry"),
        (coordinate("real general sorted", BODY), "F:1: the banner's words after"),
        (coordinate("integer general", BODY), "F:3: declared integer"),
        (BODY.into(), "F:1: no %%MatrixMarket banner; read as a general coordinate"),
        ("1 1 4.5\n1 3 -1\n2 2 20\n".into(), "F:1: no %%MatrixMarket banner; read as `row"),
        ("2 2 20\n1 1 4.5\n1 3 -1\n".into(), "F:1: no %%MatrixMarket banner; read as `row"),
        (general(&format!("{BODY}2\n7\n8\n")), "F:6: a right-hand side follows"),
    ] {
        reads_as(&text, &sample(), &[warning]);
        let mut strict = ReadOptions::default();
        strict.strict = true;
        let error = with_file(text.as_bytes(), |path| sparsum_io::read(path, &strict)).unwrap_err();
        assert!(error.to_string().ends_with("(refused, as reading is strict)"), "{error}");
    }
}

#[test]
fn faults_are_named_with_their_line() {
    for (text, message) in [
        (String::new(), "F: the file is empty"),
        (general(""), "F:1: the file ends before its size line"),
        (general("2 3 4\n1 1 1\n\n2 2 2\n"), "F:5: the file ends after 2 of the 4 entries"),
        (general("2 3 99999999999999\n1 1 1\n"), "F:3: the file ends after 1 of"),
        (general("2 3 1\n1 1 1\n%\n2 2 2\n"), "F:5: more entries than the 1 declared"),
        (general("2 3 1\n3 1 1\n"), "F:3: row 3 is outside the 2 rows"),
        (general("2 3 2\n1 3 1\n1 0 1\n"), "F:4: indices count from 0 here"),
        (general("2 3 1\n1.5 1 1\n"), "F:3: `1.5` is not a valid row index"),
        (general("2 3 1\n1 1\n"), "F:3: the line has 2 fields"),
        (general("2 3 1\n1 1 1 1\n"), "F:3: the line has 4 fields"),
        (general("2 3 1\n1 1 1.0x\n"), "F:3: `1.0x` is not a number"),
        (general("2 3 1\n1 1 1e309\n"), "F:3: the value `1e309` is too large"),
        (general("2 3 2\n1 1 1.5\n1 2 1,500\n"), "F:4: this value has a comma"),
        (general("2 -3 1\n"), "F:2: the size line has `-3`"),
        (general("2147483648 1 0\n"), "F:2: the matrix has more rows or columns than"),
        (general(&format!("{BODY}7\n")), "F:6: the 3 entries declared are followed by numbers"),
        (coordinate("real symmetric", BODY), "F:2: a symmetric matrix must be square"),
        (coordinate("real general symmetric", BODY), "F:1: the banner names two"),
        (coordinate("real symetric", BODY), "F:1: the banner has `symetric`"),
        (general(BODY).replace("xM", "x M"), "F:1: the banner must start with"),
        (array("pattern general", "1 1\n"), "F:1: an array cannot be a pattern"),
        (array("real general", "2 2\n1 2\n3 4\n"), "F:3: the line has 2 fields"),
        ("3 3 7\n1 1 1\n2 2 2\n".into(), "F:1: no %%MatrixMarket banner, and this is either"),
        ("1 2\n2 3\n".into(), "F:1: no %%MatrixMarket banner, and the lines can mean two things"),
        ("1\n#DIV/0!\n3\n".into(), "F:2: `#DIV/0!` is not a number"),
        (general("2 3 1 1 0\n1 1 1\n"), "F:2: the size line announces a right-hand side"),
        ("<html>\n".into(), "F:1: no %%MatrixMarket banner, and `<html>`"),
    ] {
        is_refused(text, message);
    }
}

#[test]
fn either_triangle_or_both_give_the_whole_matrix() {
    let right = sparse(&[[1.0, 2.0, 3.0], [2.0, 0.0, 0.0], [3.0, 0.0, 0.0]]);
    let symmetric = |body| coordinate("real symmetric", body);
    reads_as(symmetric("3 3 3\n1 1 1\n2 1 2\n3 1 3\n"), &right, &[]);
    reads_as(symmetric("3 3 3\n1 1 1\n1 2 2\n1 3 3\n"), &right, &[]);
    reads_as(symmetric("3 3 3\n1 3 3\n2 1 2\n1 1 1\n"), &right, &[]);
    let both = ["F:4: declared symmetric, but both"];
    reads_as(symmetric("3 3 4\n1 1 1\n2 1 2\n1 2 2\n1 3 3\n"), &right, &both);
    reads_as(symmetric("3 3 5\n1 1 1\n2 1 2\n1 2 2\n1 3 3\n3 1 3\n"), &right, &both);
    let clash = symmetric("3 3 3\n2 1 2\n\n1 1 1\n% note\n1 2 9\n");
    is_refused(clash, "F:7: declared symmetric, but entries (1,2) and (2,1) disagree");
}

#[test]
fn mirror_images_follow_the_symmetry() {
    let skew = sparse(&[[0.0, -2.0], [2.0, 0.0]]);
    reads_as(coordinate("integer skew-symmetric", "2 2 1\n2 1 2\n"), &skew, &[]);
    let hermitian = sparse_complex(&[[(0.0, 0.0), (1.0, -2.0)], [(1.0, 2.0), (0.0, 0.0)]]);
    reads_as(coordinate("complex hermitian", "2 2 1\n2 1 1 2\n"), &hermitian, &[]);
    let ones = sparse(&[[0.0, 1.0], [1.0, 0.0]]);
    reads_as(coordinate("pattern symmetric", "2 2 1\n2 1\n"), &ones, &[]);
    let diagonal = coordinate("real skew-symmetric", "1 1 1\n1 1 5\n");
    reads_as(diagonal, &sparse(&[[5.0]]), &["F: declared skew-symmetric, but entry (1,1)"]);
}

#[test]
fn arrays_come_column_by_column() {
    let full = dense(&[[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]);
    reads_as(array("real general", "2 3\n1\n2\n3\n4\n5\n6\n"), &full, &[]);
    let symmetric = dense(&[[1.0, 2.0, 3.0], [2.0, 4.0, 5.0], [3.0, 5.0, 6.0]]);
    reads_as(array("real symmetric", "3 3\n1\n2\n3\n4\n5\n6\n"), &symmetric, &[]);
    let skew = dense(&[[0.0, -1.0, -2.0], [1.0, 0.0, -3.0], [2.0, 3.0, 0.0]]);
    reads_as(array("real skew-symmetric", "3 3\n1\n2\n3\n"), &skew, &[]);
}

#[test]
fn vectors_are_columns() {
    let column = dense(&[[1.5], [-2.0]]);
    reads_as("%%MatrixMarket vector array real general\n2\n1.5\n-2\n", &column, &[]);
    reads_as("# from numpy\n1.5\n-2\n", &column, &["F:2: no %%MatrixMarket banner"]);
    let vector = |body| format!("%%MatrixMarket vector coordinate real general\n{body}");
    reads_as(vector("2 1\n2 7\n"), &sparse(&[[0.0], [7.0]]), &[]);
    reads_as(vector("2 1\n0 7\n"), &sparse(&[[7.0], [0.0]]), &["F:3: an index is 0"]);
}

#[test]
fn amgx_tails_give_the_right_hand_side() {
    let tailed = |flags, tail| general(&format!("%%AMGX 1 1 {flags}\n{BODY}{tail}"));
    for tail in ["2\n7\n8\n", "7\n8\n", "2\n7\n8\n2\n0\n0\n"] {
        assert_eq!(load(tailed("rhs", tail)).rhs, Some(dense(&[[7.0], [8.0]])));
    }
    assert_eq!(load(tailed("solution", "2\n7\n8\n")).rhs, None);
    is_refused(tailed("diagonal", "7\n8\n"), "F:2: AMGX's separate diagonal");
    reads_as(general("%%AMGX base0\n2 2 1\n1 1 5\n"), &sparse(&[[0.0, 0.0], [0.0, 5.0]]), &[]);
}

#[test]
fn the_format_is_named_as_it_was_read() {
    assert_eq!(load(BODY).format, "MatrixMarket coordinate real general");
    let pattern = load(coordinate("Pattern SYMMETRIC", "1 1 0\n"));
    assert_eq!(pattern.format, "MatrixMarket coordinate pattern symmetric");
}

#[test]
fn other_programs_dialects_are_read() {
    let column = dense(&[[1.5], [-2.0]]);
    reads_as(
        array("real general", "2\n1.5\n-2\n"),
        &column,
        &["F:1: the size line has one number"],
    );
    reads_as(general("2 1\n1.5\n-2\n"), &column, &["F:1: the banner says coordinate"]);
    let lis =
        load(general(&format!("{}1 1.5\n2 -2\n1 0\n2 0\n", BODY.replace("2 3 3", "2 3 3 1 1"))));
    assert_eq!((lis.matrix, lis.rhs, lis.warnings), (sample(), Some(column), vec![]));
}
