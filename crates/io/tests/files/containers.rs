//! Compression and archives.

use std::io::Write;

use crate::support::*;

pub const MATRIX: &str = "%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 5\n";
const RHS: &str = "%%MatrixMarket matrix array real general\n1 1\n7\n";

pub const COMPRESSIONS: [&str; 4] = ["gzip", "bzip2", "xz", "zstd"];

pub fn compressed(kind: &str, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let out = &mut packed;
    let mut encoder: Box<dyn Write> = match kind {
        "gzip" => Box::new(flate2::write::GzEncoder::new(out, Default::default())),
        "bzip2" => Box::new(bzip2::write::BzEncoder::new(out, bzip2::Compression::fast())),
        "xz" => {
            let options = lzma_rust2::XzOptions::with_preset(0);
            Box::new(lzma_rust2::XzWriter::new(out, options).unwrap().auto_finish())
        }
        _ => Box::new(zstd::Encoder::new(out, 1).unwrap().auto_finish()),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    packed
}

pub fn archive(members: &[(&str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

#[test]
fn every_compression_is_read_in_members_and_refused_when_cut() {
    let (right, (front, back)) = (sparse(&[[5.0]]), MATRIX.as_bytes().split_at(20));
    for kind in COMPRESSIONS {
        reads_as([compressed(kind, front), compressed(kind, back)].concat(), &right, &[]);
        reads_as(compressed(kind, &binary_of(&right)), &right, &[]);
        let whole = compressed(kind, MATRIX.as_bytes());
        for len in 16..whole.len() {
            is_refused(&whole[..len], &format!("F: the {kind} stream"));
        }
    }
}

#[test]
fn nonsense_from_a_damaged_stream_is_blamed_on_the_stream() {
    let mut packed = compressed("gzip", "nonsense\n".repeat(100_000).as_bytes());
    is_refused(&packed, "F:1: no %%MatrixMarket banner");
    let checksum = packed.len() - 8;
    packed[checksum] ^= 1;
    is_refused(&packed, "F: the gzip stream is damaged");
}

#[test]
fn nesting_has_a_limit() {
    let wrap =
        |layers| (0..layers).fold(MATRIX.into(), |bytes: Vec<u8>, _| compressed("gzip", &bytes));
    reads_as(wrap(2), &sparse(&[[5.0]]), &[]);
    is_refused(wrap(9), "F: too many layers");
}

#[test]
fn an_archive_gives_its_matrix_and_right_hand_side() {
    let members = [("a/a_b.mtx", RHS), ("a/a_coord.mtx", "unread"), ("a/a.mtx", MATRIX)];
    let loaded = load(compressed("gzip", &archive(&members)));
    assert_eq!((loaded.matrix, loaded.rhs), (sparse(&[[5.0]]), Some(dense(&[[7.0]]))));
    reads_as(archive(&[("only.mtx", MATRIX), ("notes.txt", "")]), &sparse(&[[5.0]]), &[]);
    reads_as(archive(&[("lp_b/lp_b.mtx", MATRIX)]), &sparse(&[[5.0]]), &[]);
}

#[test]
fn faults_in_an_archive_name_the_member() {
    is_refused(archive(&[("a/a.mtx", "1 1 x")]), "F(a/a.mtx):1: ");
    is_refused(archive(&[("notes.txt", "nothing")]), "F(notes.txt):1: ");
    let bad_side = archive(&[("a/a.mtx", MATRIX), ("a/a_b.mtx", "x")]);
    reads_as(bad_side, &sparse(&[[5.0]]), &["F(a/a_b.mtx):1: "]);
}

#[test]
fn a_member_that_is_cut_off_is_refused() {
    // What is left would be a valid file, with a wrong last value.
    let whole = archive(&[("a/a.mtx", &MATRIX.replace('5', "5.25"))]);
    assert!(both_ways(&whole[..512 + MATRIX.len() + 1]).is_err());
}

#[test]
fn zeros_after_a_stream_are_padding() {
    for (kind, zeros) in COMPRESSIONS.into_iter().flat_map(|kind| [(kind, 1), (kind, 70_001)]) {
        reads_as(
            [compressed(kind, MATRIX.as_bytes()), vec![0; zeros]].concat(),
            &sparse(&[[5.0]]),
            &[],
        );
    }
}

#[test]
fn any_archive_of_matrices_is_read() {
    reads_as(
        archive(&[("notes.txt", "see below"), ("K.csv", "row,col,v\n1,1,5\n")]),
        &sparse(&[[5.0]]),
        &[],
    );
    let other = MATRIX.replace('5', "6");
    let two = archive(&[("K.mtx", MATRIX), ("M.mtx", &other)]);
    assert_eq!(
        load_with(&two, |options| options.object = Some("M".into())).unwrap().matrix,
        sparse(&[[6.0]])
    );
    assert!(load(&two).warnings[0].to_string().contains("holds `K.mtx` (1 by 1, sparse), `M.mtx`"));
    assert_eq!(load(archive(&[("b.mtx", RHS), ("A.mtx", MATRIX)])).rhs, Some(dense(&[[7.0]])));
}

#[test]
fn members_of_different_formats_make_a_system() {
    let (matrix, rhs) = (("A.csv", "row,col,v\n1,1,5\n"), ("b.csv", "load\n7\n"));
    let notes = ("notes.csv", "see,below\n");
    for members in [[("b.mtx", RHS), matrix, notes], [("A.mtx", MATRIX), notes, rhs]] {
        let loaded = load(archive(&members));
        assert_eq!((loaded.matrix, loaded.rhs), (sparse(&[[5.0]]), Some(dense(&[[7.0]]))));
    }
}
