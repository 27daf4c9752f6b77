//! The command lines of `mm2bin` and `bin2mm`.

use crate::support::{SMALL, Scratch, diagonal};

#[test]
fn files_are_named_by_flag_by_position_or_not_at_all() {
    let scratch = Scratch::with(&[("A.mtx", SMALL)]);
    let wrote = "Wrote 3 by 3 sparse matrix, 7 nonzeros\n";
    for line in
        ["-i A.mtx -o A.bin", "A.mtx A.bin", "-o A.bin A.mtx", "-i A.mtx A.bin", "- A.bin <A.mtx"]
    {
        assert_eq!(scratch.succeeds(&format!("rm -f A.bin; mm2bin {line}")), wrote);
        assert_eq!(scratch.succeeds("bin2mm A.bin"), SMALL);
    }
    assert_eq!(scratch.succeeds("cat A.mtx | mm2bin --threads 1 | bin2mm"), SMALL);
    assert_eq!(scratch.succeeds("bin2mm <(mm2bin <(cat A.mtx))"), SMALL);
    assert_eq!(scratch.succeeds("bin2mm -q A.bin B.mtx"), "");
    scratch.fails("mm2bin -i A.mtx -o A.bin other", 2, "other: one file too many");
    scratch.fails("mm2bin --threads 0 A.mtx", 2, "--threads");
    scratch.fails("mm2bin missing.mtx", 2, "missing.mtx: No such file");
}

#[test]
fn dense_files_need_no_flag_but_the_flag_is_checked() {
    let column = "%%MatrixMarket matrix array real general\n2 1\n1.5\n-2.0\n";
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("b.mtx", column)]);
    assert_eq!(scratch.succeeds("mm2bin b.mtx b.bin"), "Wrote 2 by 1 dense matrix\n");
    assert_eq!(scratch.succeeds("bin2mm b.bin"), column);
    assert_eq!(scratch.succeeds("bin2mm -d b.bin"), column);
    scratch.fails("mm2bin A.mtx | bin2mm -d", 2, "the input is a 3 by 3 sparse matrix");
}

#[test]
fn warnings_can_be_silenced_or_made_errors() {
    let scratch = Scratch::with(&[("A.txt", "1 1 4.5\n")]);
    for tool in ["mm2bin", "bin2mm"] {
        let ran = scratch.run(&format!("{tool} A.txt out"));
        assert!(ran.code == Some(0) && ran.stderr.starts_with("warning: A.txt:1: "), "{ran:?}");
        scratch.succeeds(&format!("{tool} -q A.txt out && rm out"));
        scratch.fails(&format!("{tool} -q --strict A.txt out"), 2, "A.txt:1: ");
        assert_eq!(scratch.names(), ["A.txt"]);
    }
}

#[test]
fn bad_input_starts_with_file_and_line() {
    let scratch = Scratch::with(&[("A.mtx", &SMALL.replace("30.0", "3o"))]);
    assert_eq!(scratch.run("mm2bin A.mtx A.bin").stderr, "A.mtx:6: `3o` is not a number\n");
    scratch.fails("cat A.mtx | mm2bin", 2, "<stdin>:6: ");
}

#[test]
fn one_triangle_reads_back_as_the_same_matrix() {
    let both = SMALL.replace("-0.25", "-1.5").replace("-700.0", "0.002");
    let scratch = Scratch::with(&[("A.mtx", SMALL), ("S.mtx", &both)]);
    scratch.succeeds("mm2bin S.mtx S.bin && bin2mm --symmetric S.bin lower.mtx");
    assert!(scratch.text("lower.mtx").contains("real symmetric\n3 3 5\n"));
    assert_eq!(scratch.succeeds("bin2mm lower.mtx"), both);
    scratch.fails("bin2mm --symmetric A.mtx", 2, "entries (1,2) and (2,1) differ");
}

#[test]
fn output_is_compressed_by_its_name() {
    let text = diagonal(200_000);
    let scratch = Scratch::with(&[("A.mtx", &text)]);
    scratch.succeeds("bin2mm A.mtx A.gz && mm2bin A.gz A.zst");
    assert!(scratch.succeeds("gzip -dc A.gz") == text);
    assert!(scratch.succeeds("bin2mm A.zst") == text);
    assert!(std::fs::read(scratch.path("A.zst")).unwrap().starts_with(b"\x28\xb5\x2f\xfd"));
    scratch.succeeds("bin2mm --threads 1 A.mtx one.gz && cmp one.gz A.gz");
}

#[test]
fn help_ends_with_examples() {
    for tool in ["mm2bin", "bin2mm"] {
        let help = Scratch::with(&[]).succeeds(&format!("{tool} --help"));
        assert!(help.trim_end().rsplit("\n\n").next().unwrap().starts_with("Examples:"), "{help}");
    }
}
