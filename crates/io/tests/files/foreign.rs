//! The files of Octave, PETSc's viewers, hypre, Ginkgo and Abaqus, by their layouts. The programs' own files are
//! tried in tests/owners.

use sparsum_io::{Matrix, ReadOptions, Role, WriteAs};

use crate::support::*;

pub const OCTAVE: &str = "# Created by Octave\n# name: K\n# type: sparse matrix\n# nnz: 3\n# rows: 3\n# columns: 3\n\
    1 1 4.5\n2 1 -1\n1 2 2\n\n\n# name: s\n# type: scalar struct\n# ndims: 2\n 1 1\n# length: 2\n# name: t\n# type: string\n\
    # elements: 1\n# length: 2\nhi\n\n# name: z\n# type: complex matrix\n# rows: 1\n# columns: 2\n (1,-2) (3,0)\n\n\n\
    # name: b\n# type: matrix\n# rows: 3\n# columns: 1\n 1\n 2\n 3\n";
pub const PETSC_ROWS: &str = "Mat Object: K 2 MPI processes\n  type: mpiaij\nrow 0: (0, 4.5)  (1, 2.) \nrow 1: (0, -1.) \nrow 2:\n\
    Vec Object: 2 MPI processes\n  type: mpi\nProcess [0]\n1.\n2.\nProcess [1]\n3.\n";
pub const PETSC_MATLAB: &str = "%Mat Object: 1 MPI process\n%  type: seqaij\n% Size = 3 3 \n% Nonzeros = 3 \nzzz = zeros(3,3);\n\
    zzz = [\n1 1  4.5\n1 2  2.0\n2 1  -1.0\n];\n Mat_0 = spconvert(zzz);\n%Vec Object: b 1 MPI process\n%  type: seq\nb = [\n1\n2\n3\n];\n";
pub const HYPRE: &str = "0 2 0 2\n0 1 2\n0 0 4.5\n1 0 -1\n";
pub const ABAQUS: &str =
    "1,1, 1,1, 4.5\n1,2, 1,1, -1.\n1,2, 1,2, 2.\n2,1, 1,2, 3.\n2,2, 2,2, 1e36\n";

fn sample() -> Matrix {
    sparse(&[[4.5, 2.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 0.0]])
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The rows `first..=last` of the sample, whose indices count from 1.
pub fn hypre_binary(first: u64, last: u64) -> Vec<u8> {
    let entries = [[1, 2, 2f64.to_bits()], [1, 1, 4.5f64.to_bits()], [2, 1, (-1f64).to_bits()]];
    let own = || entries.iter().filter(|entry| (first..=last).contains(&entry[0]));
    let header = [1, 8, 8, 3, 3, 3, own().count() as u64, first, last, first, last];
    words(&Vec::from_iter(
        header.into_iter().chain((0..3).flat_map(|part| own().map(move |entry| entry[part]))),
    ))
}

pub fn ginkgo() -> Vec<u8> {
    let entries = [[0, 1, 2f64.to_bits()], [0, 0, 4.5f64.to_bits()], [1, 0, (-1f64).to_bits()]];
    [&b"GINKGODL"[..], &words(&[3, 3, 3]), &words(&entries.concat())].concat()
}

#[test]
fn each_format_gives_the_matrix() {
    for bytes in
        [PETSC_ROWS.into(), PETSC_MATLAB.into(), HYPRE.into(), hypre_binary(1, 3), ginkgo()]
    {
        reads_as(bytes, &sample(), &[]);
    }
    reads_as(
        OCTAVE,
        &sample(),
        &[
            "F: the file holds `K` (3 by 3, sparse), `s.z` (1 by 2), `b` (3 by 1); `K` is read, with `b`",
        ],
    );
    for text in [OCTAVE, PETSC_ROWS, PETSC_MATLAB] {
        let b = dense(&[[1.0], [2.0], [3.0]]);
        assert_eq!(
            load_with(text, |options| options.role = Role::RightHandSide(3)).unwrap().matrix,
            b
        );
        assert_eq!(load(text.replace('\n', "\r\n")).rhs, Some(b));
    }
}

#[test]
fn objects_are_picked_by_name() {
    let pick =
        |bytes: &str, name: &str| load_with(bytes, |options| options.object = Some(name.into()));
    assert_eq!(
        text_of(&pick(OCTAVE, "z").unwrap().matrix),
        b"%%MatrixMarket matrix array complex general\n1 2\n1.0 -2.0\n3.0 0.0\n"
    );
    assert!(pick(OCTAVE, "M").unwrap_err().contains("objects, which are `K`"));
    assert!(pick(HYPRE, "K").unwrap_err().ends_with("as the format has no names"));
}

#[test]
fn complex_values_of_the_ascii_viewer_are_read() {
    let rows =
        "Mat Object: 1 MPI process\nrow 0: (0, 1.)  (1, 2. - 3. i) \nrow 1: (0, 4. + 5. i) \n";
    reads_as(rows, &sparse_complex(&[[(1.0, 0.0), (2.0, -3.0)], [(4.0, 5.0), (0.0, 0.0)]]), &[]);
}

#[test]
fn faults_have_their_lines_in_the_whole_file() {
    for (text, message) in [
        (OCTAVE.replace(" 2\n 3\n", " 2\n x\n"), "F:36: `x` is not a number"),
        (OCTAVE.replace("2 1 -1\n", ""), "F:10: the file ends after 2 of the 3 entries"),
        (OCTAVE.replace(" 2\n 3\n", " 2\n"), "F:34: `b` is declared 3 by 1"),
        (PETSC_ROWS.replace("row 1", "row 2"), "F:4: row 2 stands where row 1 is due"),
        (PETSC_MATLAB.replace("3\n];", "3"), "F: the file ends before the closing"),
        (
            HYPRE.replace("0 1 2", "0 3 2"),
            "F: an index is outside the 3 columns declared; is the file of a rank missing?",
        ),
        (ABAQUS.replace("1e36", "1e36x"), "F:5: `1e36x` is not a number"),
    ] {
        is_refused(text, message);
    }
    is_refused(hypre_binary(1, 2), "F: 2 of the 3 rows are there");
    is_refused(&ginkgo()[..90], "F: damaged Ginkgo file: its length");
}

#[test]
fn the_files_of_all_ranks_are_read_from_any_one() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let read = |name: &str| {
        sparsum_io::read(&folder.path().join(name), &ReadOptions::default())
            .map(|loaded| loaded.matrix)
    };
    put("A.00000", b"0 0 0 0\n0 1 2\n0 0 4.5\n");
    put("A.00001", b"1 0 1 0\n");
    put("A.00002", b"1 2 1 2\n1 0 -1\n");
    put("B.00000.bin", &hypre_binary(1, 1));
    put("B.00001.bin", &hypre_binary(2, 3));
    put("b.00000", b"0 1\n0 1.5\n1 2\n");
    put("b.00001", b"2 2\n2 3\n");
    for name in ["A", "A.00000", "A.00001", "A.00002", "B", "B.00001.bin"] {
        assert_eq!(read(name), Ok(sample()), "{name}");
    }
    assert_eq!(read("b"), Ok(dense(&[[1.5], [2.0], [3.0]])));
    put("b.00002", b"1 1\n1 3\n");
    assert!(read("b").unwrap_err().to_string().ends_with(
        "b.00002: it has rows 1 to 1, where row 3 is due; is it left from another run?"
    ));
    std::fs::remove_file(folder.path().join("A.00001")).unwrap();
    assert!(read("A").unwrap_err().to_string().ends_with("A.00001 is missing"));
    // Numbered files of another format stand alone.
    put("A.00000", &text_of(&sample()));
    assert_eq!(read("A.00000"), Ok(sample()));
}

#[test]
fn abaqus_rows_are_the_pairs_of_node_and_freedom() {
    let right = sparse(&[
        [4.5, -1.0, 0.0, 0.0],
        [-1.0, 2.0, 3.0, 0.0],
        [0.0, 3.0, 0.0, 0.0],
        [0.0, 0.0, 0.0, 1e36],
    ]);
    reads_as(format!("** comment\n*MATRIX INPUT, NAME=K\n{ABAQUS}"), &right, &[]);
    let internal = "-7,1, -7,1, 4.5\n900000,6, -7,1, -1.\n";
    reads_as(internal, &sparse(&[[4.5, -1.0], [-1.0, 0.0]]), &["F: the nodes do not count from 1"]);
    reads_as("1,1, 2,1, 2.\n2,1, 1,1, 3.\n", &sparse(&[[0.0, 2.0], [3.0, 0.0]]), &[]);
}

#[test]
fn sizes_that_lie_are_refused_without_the_memory() {
    let replaced = |mut bytes: Vec<u8>, old: &[u8], new: &[u8]| {
        let at = bytes.windows(old.len()).position(|window| window == old).unwrap();
        bytes.splice(at..at + new.len(), new.iter().copied());
        bytes
    };
    let column = dense(&[[1.0], [2.0]]);
    is_refused(
        replaced(written(&column, WriteAs::Npy), b"(2,", b"(2000000000000,)}   "),
        "F: the file is cut short",
    );
    is_refused(
        replaced(
            written(&column, WriteAs::Matlab),
            &[9, 0, 0, 0, 16],
            &[9, 0, 0, 0, 0, 0, 0, 0xf0],
        ),
        "F: damaged MATLAB file",
    );
    is_refused(
        replaced(written(&column, WriteAs::Matlab), b"\x01IM", b"\x02"),
        "F: MATLAB's version 7.3",
    );
    is_refused(
        replaced(ginkgo(), &words(&[3, 3, 3]), &words(&[3, 3, 1 << 60])),
        "F: damaged Ginkgo file",
    );
}

#[test]
fn a_matrix_saved_by_hand_in_an_npz_hides_no_other_array() {
    let npz = |arrays: &[(&str, &[u64])]| {
        let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, values) in arrays {
            let header =
                format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({},)}}", values.len());
            let start =
                [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat();
            archive
                .start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default())
                .unwrap();
            std::io::Write::write_all(&mut archive, &[start, words(values)].concat()).unwrap();
        }
        archive.finish().unwrap().into_inner()
    };
    let arrays: [(&str, &[u64]); 5] =
        [("data", &[4, 5]), ("row", &[0, 1]), ("col", &[1, 0]), ("shape", &[2, 2]), ("b", &[7, 8])];
    let right = sparse(&[[0.0, 4.0], [5.0, 0.0]]);
    reads_as(npz(&arrays[..4]), &right, &[]);
    reads_as(npz(&arrays), &right, &["F: the sparse matrix is read, and other arrays such as `b`"]);
    let picked = load_with(npz(&arrays), |options| options.object = Some("b".into()));
    assert_eq!(picked.unwrap().matrix, dense(&[[7.0], [8.0]]));
}
