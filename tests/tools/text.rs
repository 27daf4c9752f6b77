//! Users' text stays text, whatever is in it and wherever it is written.

use crate::support::{SMALL, Scratch};

const ACTIVE: [char; 9] =
    ['\x1b', '\r', '\x07', '\x7f', '\u{9b}', '\u{202e}', '\u{2066}', '\u{2028}', '\u{ffff}'];

fn nasty() -> String {
    format!("a{}\nStatus: forged", String::from_iter(ACTIVE))
}

#[track_caller]
fn assert_is_text(text: &str, source: &str) {
    assert!(text.contains("forged"), "{source} did not show the text: {text:?}");
    assert!(!text.contains(ACTIVE) && !text.contains("\nStatus: forged"), "{source}: {text:?}");
}

#[test]
fn names_keys_and_members_steer_no_terminal() {
    let json = serde_json::json!({ nasty(): 1 }).to_string();
    let scratch = Scratch::with(&[(&nasty(), SMALL), ("p.json", &json), ("A", SMALL)]);
    for line in [
        r#"solve "$N""#,
        r#"solve "$N" --json --check "$N.x""#,
        r#"solve -q "$N" -o "$N.x" && solve A --check "$N.x""#,
        r#"solve -q "$N" --plot p.svg && cat p.svg"#,
        r#"cp A "$N"$'\xff' && solve "$N"$'\xff'"#,
        r#"solve A -P p.json"#,
        r#"solve A -p "$N=1""#,
        r#"solve A -p "solver.type=$N""#,
        r#"solve A -o "missing/$N""#,
        r#"solve A --backend "$N""#,
        r#"solve A "--$N""#,
        r#"matinfo "$N""#,
        r#"matinfo "$N" --json"#,
        r#"matinfo --diff A "$N""#,
        r#"echo x >"$N.mtx" && tar cf t.tar "$N.mtx" && matinfo t.tar"#,
        r#"sed 1d A >"$N.bare" && mm2bin "$N.bare" A.bin"#,
        r#"bin2mm A B "$N""#,
        r#"gpucheck "$N""#,
    ] {
        let output =
            scratch.command(&format!("exec 2>&1; {line}")).env("N", nasty()).output().unwrap();
        assert_is_text(&String::from_utf8(output.stdout).unwrap(), line);
    }
}

#[test]
fn json_keeps_the_exact_name() {
    let scratch = Scratch::with(&[(&nasty(), SMALL)]);
    assert_eq!(scratch.json("matinfo a* --json", 0)["file"], nasty());
}
