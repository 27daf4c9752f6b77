//! Reading bytes as a file and as a pipe.

use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::Path;

use sparsum_io::{Loaded, Matrix, ReadOptions, WriteAs};
use sparsum_matrix::{Complex64, Csr, Dense, Scalar};

/// What reading gave, comparable bit for bit and with the file's name left out.
#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub binary: Vec<u8>,
    pub rhs: Option<Vec<u8>>,
    pub warnings: Vec<String>,
}

pub fn binary_of(matrix: &Matrix) -> Vec<u8> {
    let mut bytes = Vec::new();
    sparsum_io::write_binary(&mut bytes, matrix).unwrap();
    bytes
}

pub fn text_of(matrix: &Matrix) -> Vec<u8> {
    let mut bytes = Vec::new();
    sparsum_io::write_text(&mut bytes, matrix).unwrap();
    bytes
}

pub fn with_file<R>(bytes: &[u8], use_path: impl FnOnce(&Path) -> R) -> R {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    use_path(file.path())
}

pub fn with_pipe<R>(bytes: &[u8], use_path: impl FnOnce(&Path) -> R) -> R {
    let (reader, mut writer) = std::io::pipe().unwrap();
    std::thread::scope(|scope| {
        // A refusal closes the pipe early.
        scope.spawn(move || writer.write_all(bytes).ok());
        let reader = reader;
        use_path(Path::new(&format!("/dev/fd/{}", reader.as_raw_fd())))
    })
}

pub fn outcome(path: &Path, chunk_bytes: usize) -> Result<Outcome, String> {
    let unnamed = |message: String| message.replace(path.to_str().unwrap(), "F");
    let mut options = ReadOptions::default();
    options.chunk_bytes = Some(chunk_bytes);
    match sparsum_io::read(path, &options) {
        Ok(loaded) => Ok(Outcome {
            binary: binary_of(&loaded.matrix),
            rhs: loaded.rhs.as_ref().map(binary_of),
            warnings: loaded.warnings.iter().map(|warning| unnamed(warning.to_string())).collect(),
        }),
        Err(error) => Err(unnamed(error.to_string())),
    }
}

/// Reads `bytes` whole from a file and in crumbs from a pipe, which must come to the same.
#[track_caller]
pub fn both_ways(bytes: impl AsRef<[u8]>) -> Result<Outcome, String> {
    let mapped = with_file(bytes.as_ref(), |path| outcome(path, 1 << 18));
    let piped = with_pipe(bytes.as_ref(), |path| outcome(path, 7 + bytes.as_ref().len() / 64));
    assert!(mapped == piped, "file: {:.300?}\npipe: {:.300?}", mapped.err(), piped.err());
    mapped
}

pub fn load(bytes: impl AsRef<[u8]>) -> Loaded {
    with_file(bytes.as_ref(), |path| sparsum_io::read(path, &ReadOptions::default()).unwrap())
}

/// Reads with options that `set` has changed.
pub fn load_with(
    bytes: impl AsRef<[u8]>,
    set: impl FnOnce(&mut ReadOptions),
) -> Result<Loaded, String> {
    let mut options = ReadOptions::default();
    set(&mut options);
    with_file(bytes.as_ref(), |path| {
        sparsum_io::read(path, &options).map_err(|error| error.to_string())
    })
}

pub fn written(matrix: &Matrix, format: WriteAs) -> Vec<u8> {
    let mut bytes = Vec::new();
    format.write(&mut bytes, matrix).unwrap();
    bytes
}

/// Asserts that `bytes` read as `right`, with warnings that start like these.
#[track_caller]
pub fn reads_as(bytes: impl AsRef<[u8]>, right: &Matrix, warnings: &[&str]) {
    let found = both_ways(&bytes).unwrap();
    assert!(found.binary == binary_of(right), "{:?}", load(&bytes).matrix);
    assert_eq!(found.warnings.len(), warnings.len(), "{:?}", found.warnings);
    for (found, start) in found.warnings.iter().zip(warnings) {
        assert!(found.starts_with(start), "{found}");
    }
}

/// Asserts that `bytes` are refused with a message that starts like this.
#[track_caller]
pub fn is_refused(bytes: impl AsRef<[u8]>, start: &str) {
    let message = both_ways(bytes).map(|found| found.warnings).unwrap_err();
    assert!(message.starts_with(start), "{message}");
}

/// The compressed rows of a full table, without its zeros.
fn compressed<T: Scalar, const COLS: usize>(rows: &[[T; COLS]]) -> Csr<T> {
    let entries =
        |row: &[T; COLS]| (*row).into_iter().enumerate().filter(|entry| entry.1 != T::ZERO);
    Csr::from_rows(COLS, rows.iter().map(entries)).unwrap()
}

pub fn sparse<const COLS: usize>(rows: &[[f64; COLS]]) -> Matrix {
    Matrix::Sparse(compressed(rows))
}

pub fn sparse_complex<const COLS: usize>(rows: &[[(f64, f64); COLS]]) -> Matrix {
    let rows: Vec<_> = rows.iter().map(|row| row.map(|(re, im)| Complex64::new(re, im))).collect();
    Matrix::SparseComplex(compressed(&rows))
}

pub fn dense<const COLS: usize>(rows: &[[f64; COLS]]) -> Matrix {
    Matrix::Dense(Dense::new(rows.len(), COLS, rows.concat()).unwrap())
}

/// SplitMix64: the same numbers on every machine.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}
