//! The header is made from the sources. `UPDATE_DOCS=1` rewrites it.

use std::path::Path;

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap();
    let mut text = Vec::new();
    bindings.write(&mut text);
    // Rust's heading for the contract of a call means nothing in C.
    let text = String::from_utf8(text).unwrap().replace(" * # Safety\n", "");
    let path = folder.join("include/sparsum.h");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run the tests with UPDATE_DOCS=1");
}
