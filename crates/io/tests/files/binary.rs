//! The binary layouts, sound and damaged.

use sparsum_io::{Export, Matrix, ReadOptions};
use sparsum_matrix::{Csr, Dense};

use crate::support::*;

fn file(integers: &[i64], values: &[f64]) -> Vec<u8> {
    let integers = integers.iter().flat_map(|word| word.to_le_bytes());
    integers.chain(values.iter().flat_map(|value| value.to_le_bytes())).collect()
}

/// The text that is written straight from the mapped file.
pub fn exported(bytes: &[u8], symmetric: bool) -> Result<Vec<u8>, String> {
    with_file(bytes, |path| {
        let export =
            Export::open(path, &ReadOptions::default(), sparsum_io::WriteAs::Market, symmetric)
                .map_err(|error| error.to_string().replace(path.to_str().unwrap(), "F"))?;
        let mut text = Vec::new();
        export.write(&mut text).unwrap();
        Ok(text)
    })
}

#[test]
fn the_layouts_are_amgcls() {
    let square = sparse(&[[1.0, 2.0], [0.0, 3.0]]);
    assert_eq!(binary_of(&square), file(&[2, 0, 2, 3, 0, 1, 1], &[1.0, 2.0, 3.0]));
    let full = dense(&[[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(binary_of(&full), file(&[2, 2], &[1.0, 2.0, 3.0, 4.0]));
    let complex = sparse_complex(&[[(1.0, 2.0)]]);
    assert_eq!(binary_of(&complex), file(&[1, 0, 1, 0], &[1.0, 2.0]));
    let wide = [file(&[1, 0, 1, 1], &[5.0]), file(&[3], &[]), b"CRS:COLS".into()].concat();
    assert_eq!(binary_of(&sparse(&[[0.0, 5.0, 0.0]])), wide);
}

#[test]
fn files_of_other_writers_are_put_in_order() {
    let right = sparse(&[[1.0, 2.0], [0.0, 3.0]]);
    let unsorted = file(&[2, 0, 2, 3, 1, 0, 1], &[2.0, 1.0, 3.0]);
    reads_as(&unsorted, &right, &[]);
    reads_as(exported(&unsorted, false).unwrap(), &right, &[]);
    let repeated = file(&[2, 0, 3, 4, 1, 0, 1, 1], &[0.5, 1.0, 1.5, 3.0]);
    reads_as(&repeated, &right, &["F: summed 1 duplicate entry, the first at (1,2)"]);
    reads_as(exported(&repeated, false).unwrap(), &right, &[]);
    let untagged = file(&[1, 0, 1, 1], &[5.0]);
    reads_as(untagged, &sparse(&[[0.0, 5.0]]), &["F: column 2 is out of range for a square"]);
}

#[test]
fn disorder_is_found_at_the_seam_between_blocks() {
    let count = 1 << 16;
    let mut columns: Vec<usize> = (0..count).collect();
    columns.swap(count / 2 - 1, count / 2);
    let row = |columns: Vec<usize>| {
        let entries = columns.into_iter().map(|j| (j, j as f64));
        Matrix::Sparse(Csr::from_rows(count, [entries]).unwrap())
    };
    reads_as(binary_of(&row(columns)), &row((0..count).collect()), &[]);
}

#[test]
fn disordered_rows_of_any_length_are_exported_as_they_would_be_loaded() {
    let mut random = Random(5);
    for (rows, length, cols) in [(3000, 9, 12), (2, 900_000, 700_000)] {
        let offsets = (0..=rows).map(|row| row * length);
        let columns: Vec<_> =
            (0..rows * length).map(|_| random.below(cols as usize) as i64).collect();
        let values: Vec<_> = columns.iter().map(|_| 1.0 / (1 + random.below(999)) as f64).collect();
        let bytes =
            file(&[rows].into_iter().chain(offsets).chain(columns).collect::<Vec<_>>(), &values);
        with_file(&bytes, |path| {
            let options = ReadOptions::default();
            let loaded = sparsum_io::read(path, &options).unwrap();
            let export = Export::open(path, &options, sparsum_io::WriteAs::Market, false).unwrap();
            assert_eq!(export.warnings(), loaded.warnings);
            assert_eq!(export.shape(), loaded.matrix.shape());
            assert!(exported(&bytes, false).unwrap() == text_of(&loaded.matrix));
        });
    }
}

#[test]
fn symmetry_is_judged_after_duplicates_are_summed() {
    let halves = |last| file(&[2, 0, 3, 4, 1, 0, 1, 0], &[0.5, 7.0, 1.5, last]);
    assert!(exported(&halves(2.0), true).unwrap().ends_with(b"2 2 2\n1 1 7.0\n2 1 2.0\n"));
    assert!(exported(&halves(1.5), true).unwrap_err().ends_with("(1,2) and (2,1) differ"));
}

#[test]
fn the_first_asymmetry_is_found_anywhere() {
    let n = 200_000;
    let row = |i: usize| {
        let value = if [70_001, 90_000].contains(&i) { 1.0 + f64::EPSILON } else { 1.0 };
        [(n - 1 - i, value)]
    };
    let bytes = binary_of(&Matrix::Sparse(Csr::from_rows(n, (0..n).map(row)).unwrap()));
    assert!(exported(&bytes, true).unwrap_err().contains("(70002,129999) and"));
}

#[test]
fn dense_files_of_any_shape_are_turned_both_ways() {
    for (rows, cols, symmetric) in
        [(1500, 1500, true), (1_100_000, 2, false), (3, 800_000, false), (9000, 250, false)]
    {
        let entry =
            |i: usize, j: usize| (if symmetric { i * j + i + j } else { i * cols + j }) as f64;
        let matrix = Matrix::Dense(Dense::from_fn(rows, cols, entry));
        let text = exported(&binary_of(&matrix), symmetric).unwrap();
        reads_as(text, &matrix, &[]);
    }
}

#[test]
fn damage_is_named() {
    let tagged = |column| [file(&[1, 0, 1, column], &[5.0]), file(&[2], &[]), b"CRS:COLS".into()];
    for (bytes, cause) in [
        (file(&[2], &[]), "it is cut short in its header"),
        (file(&[2_000_000_000, 0, 1], &[]), "it is cut short in its offsets"),
        (file(&[1, 0, i64::MAX, 0], &[]), "it is cut short in its column indices"),
        (file(&[2, 0, 1, 2, 0, 1], &[1.0]), "it is cut short in its values"),
        (file(&[2_000_000_000, 2_000_000_000], &[1.0]), "it is cut short in its values"),
        (file(&[2, 0, 1, 2, 0, 1], &[1.0; 3]), "its length fits neither"),
        (file(&[1, 1], &[1.0; 9]), "its length fits neither"),
        (file(&[2, 0, 2, 1, 0], &[1.0]), "the offsets of row 2 are out of order"),
        (file(&[1, 0, 1, -1], &[1.0]), "the column index -1 is out of range"),
        (file(&[1, 0, 1, 1 << 32], &[1.0]), "the column index 4294967296 is out of range"),
        (tagged(2).concat(), "column 3 is out of range"),
    ] {
        let message = format!("F: damaged binary file: {cause}");
        is_refused(&bytes, &message);
        assert!(exported(&bytes, false).unwrap_err().starts_with(&message), "{cause}");
    }
}

#[test]
fn one_triangle_is_exported_only_of_a_symmetric_matrix() {
    let text =
        |matrix| exported(&binary_of(&matrix), true).map(|text| String::from_utf8(text).unwrap());
    assert_eq!(
        text(sparse(&[[1.0, 2.5], [2.5, 0.0]])).unwrap(),
        "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 1.0\n2 1 2.5\n"
    );
    assert_eq!(
        text(dense(&[[1.0, 2.0], [2.0, 3.0]])).unwrap(),
        "%%MatrixMarket matrix array real symmetric\n2 2\n1.0\n2.0\n3.0\n"
    );
    assert_eq!(
        text(sparse_complex(&[[(0.0, 0.0), (1.0, -2.0)], [(1.0, 2.0), (0.0, 0.0)]])).unwrap(),
        "%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n2 1 1.0 2.0\n"
    );
    assert_eq!(
        text(sparse(&[[1.0, 2.0], [0.0, 1.0]])).unwrap_err(),
        "F: the matrix is not symmetric: entries (1,2) and (2,1) differ"
    );
    assert!(text(dense(&[[1.0, 2.0]])).unwrap_err().contains("must be square"));
}
