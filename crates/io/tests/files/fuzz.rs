//! Mutation fuzzing of every parser. A mutant must not panic, must give the same through a file
//! (the fast paths) as in crumbs through a pipe (the careful ones), and must survive a round trip.
//!
//! A long run: `FUZZ=market FUZZ_SECONDS=60 cargo test -p sparsum-io -- --ignored --nocapture`.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use sparsum_io::{ErrorKind, Matrix, ReadOptions, WriteAs};

use crate::support::*;
use crate::{binary, containers, foreign, harwell, petsc, properties, tables, writers};

const PARSERS: [&str; 14] = [
    "market",
    "stencil",
    "binary",
    "harwell",
    "petsc",
    "containers",
    "numpy",
    "matlab",
    "octave",
    "viewers",
    "hypre",
    "ginkgo",
    "abaqus",
    "tables",
];
const WORDS: &str = "0 1 2 -1 2147483647 4294967296 18446744073709551616 1e999 nan 1,5 1.0-300 \
    .5D+1 % \n \r \r\n \t symmetric skew-symmetric hermitian complex pattern integer array vector \
    %%AMGX ( ) 1P I E X , ; \" # j :";

fn seeds(parser: &str, random: &mut Random) -> Vec<Vec<u8>> {
    let texts = [
        "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 1.5\n2 1 2\n1 2 2\n3 2 4\n",
        "%%MatrixMarket matrix coordinate complex general\n2 3 2\n1 1 1 2\n2 3 3 4\n2\n1 2\n3 4\n",
        "%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n2\n3\n",
        "%%MatrixMarket matrix array complex general\n1 2\n1 2\n3 4\n",
        "%%MatrixMarket vector coordinate integer general\n3 2\n0 1\n2 2\n",
        "2 2 2\n1 1 1\n2 2 2\n",
        "1\n2\n3\n",
    ];
    let mut in_format = |format: WriteAs| {
        let fits = |matrix: &&Matrix| format.check(matrix.shape(), matrix.is_complex()).is_ok();
        Vec::from_iter(
            writers::samples(random, 3).iter().filter(fits).map(|matrix| written(matrix, format)),
        )
    };
    match parser {
        "numpy" => [in_format(WriteAs::Npy), in_format(WriteAs::Npz)].concat(),
        "matlab" => in_format(WriteAs::Matlab),
        "octave" => vec![foreign::OCTAVE.into()],
        "viewers" => vec![foreign::PETSC_ROWS.into(), foreign::PETSC_MATLAB.into()],
        "hypre" => {
            [in_format(WriteAs::Hypre), vec![foreign::HYPRE.into(), foreign::hypre_binary(1, 3)]]
                .concat()
        }
        "ginkgo" => vec![foreign::ginkgo()],
        "abaqus" => vec![foreign::ABAQUS.into()],
        "tables" => {
            [in_format(WriteAs::Csv), vec![tables::TABLE.into(), tables::ENTRIES.into()]].concat()
        }
        "market" => texts.map(Vec::from).into(),
        "stencil" => (0..8).map(|_| properties::any_file(random, 900).0.into()).collect(),
        "binary" => texts.map(|text| binary_of(&load(text).matrix)).into(),
        "harwell" => vec![harwell::UNSYMMETRIC.into(), harwell::HERMITIAN.into()],
        "petsc" => vec![petsc::system(4), petsc::system(8)],
        "containers" => {
            let archive = containers::archive(&[("a/a.mtx", texts[0]), ("a/a_b.mtx", texts[6])]);
            let packed = |kind| containers::compressed(kind, texts[0].as_bytes());
            containers::COMPRESSIONS.into_iter().map(packed).chain([archive]).collect()
        }
        _ => panic!("FUZZ must be one of {PARSERS:?}"),
    }
}

fn mutate(bytes: &mut Vec<u8>, random: &mut Random) {
    let start = random.below(bytes.len() + 1);
    let end = bytes.len().min(start + random.below(9));
    let words: Vec<&str> = WORDS.split(' ').chain([" ", ""]).collect();
    match (random.below(12), bytes.get_mut(start)) {
        (0, _) => bytes.truncate(start),
        (1, Some(byte)) => *byte = random.bits() as u8,
        (2 | 3, Some(byte)) => *byte = byte.wrapping_add(*random.pick(&[1, 2, 255])),
        (4..7, Some(byte)) => *byte = *random.pick(b"0123456789.-+eD \n"),
        (7, _) => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
        (8 | 9, _) => drop(bytes.splice(start..start, random.pick(&words).bytes())),
        _ => drop(bytes.splice(start..end, random.pick(&words).bytes())),
    }
}

/// Whether a text declares more rows than are worth the memory. Such files have their own tests.
fn is_huge(bytes: &[u8]) -> bool {
    let is_large = |word: &[u8]| {
        let word =
            String::from_utf8_lossy(word).replace(',', ".").replace(['d', 'D', 'q', 'Q'], "e");
        word.parse().is_ok_and(|size: f64| (1e5..2147483648.0).contains(&size))
    };
    let sizes = match bytes.get(..6) {
        Some(b"MATLAB") => bytes.get(160..168),
        Some(b"GINKGO") => bytes.get(8..24),
        _ => None,
    };
    if sizes.is_some_and(|sizes| sizes.chunks(4).any(|size| size[2..] != [0, 0] && size[3] < 128)) {
        return true;
    }
    let head = if bytes.len() < 1000 { bytes } else { &bytes[..70] };
    let (words, cells) = (
        |byte: &u8| !byte.is_ascii_graphic(),
        |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'.',
    );
    head.split(words).chain(head.split(cells)).any(is_large)
}

/// Gives whether the mutant was read.
fn check(bytes: &[u8]) -> bool {
    let loaded = match with_file(bytes, |path| sparsum_io::read(path, &ReadOptions::default())) {
        Ok(loaded) => Some(loaded),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => return false,
        Err(_) => None,
    };
    // A file shows its length at once and a pipe only at the end, so of two faults they may
    // name different ones.
    let gist = |message: String| message.split_inclusive("binary file").next().map(str::to_owned);
    let mapped = with_file(bytes, |path| outcome(path, 1 << 18)).map_err(gist);
    let piped = with_pipe(bytes, |path| outcome(path, 7 + bytes.len() / 64)).map_err(gist);
    let export = binary::exported(bytes, false).map_err(gist);
    assert!(mapped == piped, "file: {:?}, pipe: {:?}", mapped.err(), piped.err());
    assert_eq!(mapped.as_ref().err(), export.as_ref().err());
    let Some(loaded) = loaded else { return false };
    let text = text_of(&loaded.matrix);
    assert!(text_of(&load(&text).matrix) == text);
    assert!(text_of(&load(export.unwrap()).matrix) == text);
    true
}

/// Gives how many mutants were tried, and how many of them were read.
fn fuzz(parser: &str, seed: u64, mut go_on: impl FnMut(usize) -> bool) -> (usize, usize) {
    let random = &mut Random(seed);
    let mut corpus = seeds(parser, random);
    let (originals, mut tried, mut read) = (corpus.len(), 0, 0);
    while go_on(tried) {
        let among = if random.below(2) == 0 { originals } else { corpus.len() };
        let mut bytes = random.pick(&corpus[..among]).clone();
        (0..=random.below(3)).for_each(|_| mutate(&mut bytes, random));
        if is_huge(&bytes) {
            continue;
        }
        tried += 1;
        match std::panic::catch_unwind(|| check(&bytes)) {
            Ok(true) => {
                read += 1;
                corpus.extend((corpus.len() < 2000).then_some(bytes));
            }
            Ok(false) => {}
            Err(_) => panic!("{parser}, seed {seed}: b\"{}\"", bytes.escape_ascii()),
        }
    }
    (tried, read)
}

#[test]
fn mutants_are_read_alike_or_refused_alike() {
    for parser in PARSERS {
        let (tried, read) = fuzz(parser, 1, |tried| tried < 300);
        assert!(0 < read && read < tried, "{parser}: {read} of {tried}");
    }
}

#[test]
#[ignore = "runs for FUZZ_SECONDS"]
fn long_run() {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(60, |seconds| seconds.parse().unwrap());
    let chosen = std::env::var("FUZZ").unwrap_or_else(|_| PARSERS.join(","));
    for parser in chosen.split(',') {
        let seed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_nanos() as u64;
        let deadline = Instant::now() + Duration::from_secs(seconds);
        let (tried, read) = fuzz(parser, seed, |_| Instant::now() < deadline);
        println!("{parser}: {tried} mutants, {read} of them read");
    }
}
