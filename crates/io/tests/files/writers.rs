//! What is written reads back bit for bit.

use sparsum_io::{Matrix, Mirror, ReadAs, Stored, WriteAs};
use sparsum_matrix::{Complex64, Csr, Dense, Scalar};

use crate::support::*;

fn double(random: &mut Random) -> f64 {
    let any = Some(f64::from_bits(random.bits())).filter(|value| !value.is_nan()).unwrap_or(0.1);
    *random.pick(&[any, any, any, -0.0, 1e-7, 3.0, 5e-324, f64::MAX, f64::NEG_INFINITY])
}

fn rows<T: Scalar>(random: &mut Random, most: usize) -> Csr<T> {
    let (rows, cols, sparsity) =
        (1 + random.below(most), 1 + random.below(most), 1 + random.below(6));
    let mut row = |_| {
        let columns = Vec::from_iter((0..cols).filter(|_| random.below(sparsity) == 0));
        Vec::from_iter(
            columns.into_iter().map(|j| (j, T::from_parts(double(random), double(random)))),
        )
    };
    Csr::from_rows(cols, Vec::from_iter((0..rows).map(&mut row))).unwrap()
}

/// All values, where some formats make an entry of each or add a zero.
fn values(matrix: Matrix) -> Vec<u8> {
    binary_of(&Matrix::DenseComplex(Complex64::dense_of(matrix)))
}

pub fn samples(random: &mut Random, most: usize) -> [Matrix; 5] {
    let (real, complex) =
        (Matrix::Sparse(rows(random, most)), Matrix::SparseComplex(rows(random, most)));
    let column = Matrix::Dense(Dense::from_fn(1 + random.below(most), 1, |_, _| double(random)));
    [
        Matrix::Dense(f64::dense_of(real.clone())),
        Matrix::DenseComplex(Complex64::dense_of(complex.clone())),
        column,
        real,
        complex,
    ]
}

#[test]
fn every_format_keeps_every_double() {
    let random = &mut Random(11);
    for matrix in [4; 40].into_iter().chain([30, 30, 700]).flat_map(|most| samples(random, most)) {
        for format in WriteAs::NAMES.iter().map(|name| name.parse::<WriteAs>().unwrap()) {
            let (shape, is_complex) = (matrix.shape(), matrix.is_complex());
            if format.check(shape, is_complex).is_err() {
                assert!(format == WriteAs::Npy && shape.entries.is_some());
                continue;
            }
            let loaded = load_with(written(&matrix, format), |options| {
                options.mirror = Some(Mirror::None);
                options.format = match (format, shape.entries) {
                    (WriteAs::Csv, None) => Some(ReadAs::Csv),
                    _ => None,
                };
            });
            let back =
                loaded.unwrap_or_else(|error| panic!("{format:?}, {matrix:?}: {error}")).matrix;
            assert!(values(back.clone()) == values(matrix.clone()), "{format:?}, {shape}");
            if format != WriteAs::Csv && shape.entries.is_some() {
                assert_eq!(back.shape(), shape, "{format:?}");
            }
        }
    }
}

#[test]
fn endings_name_formats() {
    let of = |name: &str| WriteAs::of_name(name.as_ref());
    assert_eq!(
        [of("x.NPZ"), of("x.mat.gz"), of("A.00000")],
        [WriteAs::Npz, WriteAs::Matlab, WriteAs::Hypre].map(Some)
    );
    assert_eq!([of("x.dat"), of("x.txt"), of("x.BIN"), of("x")], [None; 4]);
}
