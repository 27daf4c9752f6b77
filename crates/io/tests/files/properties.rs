//! Seeded properties of large files, against simple references.

use std::collections::BTreeMap;
use std::fmt::Write;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsum_io::Matrix;
use sparsum_matrix::{Complex64, Csr, Dense};

use crate::binary::exported;
use crate::support::*;

fn any_double(random: &mut Random) -> f64 {
    const EDGES: [f64; 7] = [0.0, -0.0, f64::MAX, 5e-324, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    match random.below(20) {
        0 => *random.pick(&EDGES),
        1..10 => (random.bits() as i64 as f64) / 10f64.powi(15 + random.below(8) as i32),
        _ => Some(f64::from_bits(random.bits())).filter(|value| !value.is_nan()).unwrap_or(1.0),
    }
}

fn any_matrix(random: &mut Random) -> Matrix {
    let (rows, cols) = (random.below(300), 1 + random.below(120));
    let complex = |random: &mut Random| Complex64::new(any_double(random), any_double(random));
    let mut pattern = Vec::new();
    for _ in 0..rows {
        let density = *random.pick(&[0, 1, 10, 100]);
        pattern.push((0..cols).filter(|_| random.below(100) < density).collect::<Vec<_>>());
    }
    let pattern = pattern.iter().map(|row| row.iter().map(|&column| (column, 0.0)));
    let pattern = Csr::from_rows(cols, pattern).unwrap();
    let seeded = |i: usize, j: usize| Random((i * cols + j) as u64 ^ random.0);
    match random.0 % 4 {
        0 => Matrix::Sparse(pattern.map(|i, j, _| any_double(&mut seeded(i, j)))),
        1 => Matrix::SparseComplex(pattern.map(|i, j, _| complex(&mut seeded(i, j)))),
        2 => Matrix::Dense(Dense::from_fn(rows, cols, |_, _| any_double(random))),
        _ => Matrix::DenseComplex(Dense::from_fn(rows, cols, |_, _| complex(random))),
    }
}

/// A finite value, as one of many writers would print it.
fn any_spelling(random: &mut Random) -> String {
    let value = Some(any_double(random)).filter(|value| value.abs() < 1e300).unwrap_or(0.5);
    let digits = random.below(24);
    match random.below(6) {
        0 => format!("{value:+.digits$E}").replace('E', "D"),
        1 => format!("{:.digits$}", value % 1e3),
        2 => format!("{:.digits$}", value % 1e-2),
        3 => format!("{}", random.bits() >> random.below(64)),
        4 => format!("{value:.digits$e}"),
        _ => format!("{value:e}"),
    }
}

/// A file of `count` entries in one of several orders and styles, and the matrix that it holds.
pub fn any_file(random: &mut Random, count: usize) -> (String, Matrix) {
    let (size, is_symmetric) = (1 + random.below(count), random.below(2) == 0);
    let mut positions: Vec<_> =
        (0..count).map(|_| (random.below(size), random.below(size))).collect();
    if is_symmetric {
        positions.iter_mut().for_each(|(i, j)| (*i, *j) = (*i.max(j), *i.min(j)));
    }
    let order = random.below(4);
    if order > 0 {
        positions.sort_by_key(|&(i, j)| if order == 1 { (j, i) } else { (i, j) });
        positions.dedup();
    }
    if order == 3 {
        positions.push((size - 1, 0));
    }

    let (ending, gap) =
        (*random.pick(&["\n", "\r\n", "\r", " \n"]), *random.pick(&[" ", "\t", "   "]));
    let symmetry = if is_symmetric { "symmetric" } else { "general" };
    let mut text = format!("%%MatrixMarket matrix coordinate real {symmetry}{ending}");
    write!(text, "{size} {size} {}{ending}", positions.len()).unwrap();
    let mut rows = vec![BTreeMap::new(); size];
    for (i, j) in positions {
        let word = any_spelling(random);
        let value: f64 = word.replace('D', "e").parse().unwrap();
        for (i, j) in [(i, j), (j, i)].into_iter().take(1 + usize::from(is_symmetric && i != j)) {
            rows[i].entry(j).and_modify(|sum| *sum += value).or_insert(value);
        }
        let extra = if random.below(200) == 0 { *random.pick(&["% 1 2\n", " \n"]) } else { "" };
        write!(text, "{extra}{}{gap}{}{gap}{word}{ending}", i + 1, j + 1).unwrap();
    }
    (text, Matrix::Sparse(Csr::from_rows(size, rows).unwrap()))
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn text_and_binary_keep_every_bit(seed: u64, threads in 1..5usize) {
        let matrix = any_matrix(&mut Random(seed));
        let (binary, text) = (binary_of(&matrix), on_threads(threads, || text_of(&matrix)));
        prop_assert!(both_ways(&text).unwrap().binary == binary);
        prop_assert!(both_ways(&binary).unwrap().binary == binary);
        prop_assert!(exported(&binary, false).unwrap() == text);
    }

    #[test]
    fn any_chunk_size_and_thread_count_give_the_reference(
        seed: u64, threads in 1..9usize, chunk_bits in 0..20u32, count_bits in 1..18u32,
    ) {
        let random = &mut Random(seed);
        let (text, right) = any_file(random, (1 << count_bits) + 3);
        let chunk_bytes = (1 << chunk_bits) + random.below(100) + text.len() / 4096;
        let found = both_ways(&text).unwrap();
        prop_assert!(found.binary == binary_of(&right));
        let read = |path: &_| on_threads(threads, || outcome(path, chunk_bytes)).unwrap();
        prop_assert!(with_file(text.as_bytes(), read) == found);
        prop_assert!(with_pipe(text.as_bytes(), read) == found);
    }

    #[test]
    fn the_first_of_two_faults_is_reported(seed: u64, first in 3..3000usize, gap in 1..3000usize) {
        let mut lines = vec!["%%MatrixMarket matrix coordinate real general", "20 20 7000"];
        lines.resize(7002, "11 12 -1.25e-01");
        let faults = ["21 12 -1.25e-01", "11 12 -1.25x-01", "11 12 -1.25e+999", "11 12", "1 1 1 1"];
        let random = &mut Random(seed);
        (lines[first - 1], lines[first + gap]) = (*random.pick(&faults), *random.pick(&faults));
        is_refused(lines.join(*random.pick(&["\n", "\r\n", "\r"])), &format!("F:{first}: "));
    }
}
