//! Builds mocks of NVIDIA's libraries with `cc`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const DRIVER: &str = include_str!("driver.c");
const LIBRARIES: &str = include_str!("libraries.c");

fn build(source: &str, folder: &Path, file: &str, flags: &str) -> PathBuf {
    fs::create_dir_all(folder).unwrap();
    let mut compiler = Command::new("cc")
        .args(["-shared", "-fPIC", "-o", file, &format!("-Wl,-soname,{file},-rpath,$ORIGIN")])
        .args(["-Wl,--enable-new-dtags", "-xc", "-", "-L."])
        .args(flags.split_whitespace())
        .current_dir(folder)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success());
    folder.join(file)
}

/// A driver for a major version of CUDA.
pub fn driver(folder: &Path, release: u32, flags: &str) -> PathBuf {
    build(DRIVER, folder, "libcuda.so.1", &format!("-DVERSION={release}000 {flags}"))
}

/// NVML, and the libraries of a toolkit with their links for linking.
pub fn libraries(folder: &Path, release: u32, flags: &str) -> Vec<PathBuf> {
    let (lag, with_lt) = (release - 1, format!("BLAS -l:libcublasLt.so.{release}"));
    let one = |(stem, version, kind): (&str, String, &str)| {
        let (file, major) = (format!("{stem}.so.{version}"), version.trim_end_matches(".0"));
        std::os::unix::fs::symlink(&file, folder.join(format!("{stem}.so"))).unwrap();
        build(LIBRARIES, folder, &file, &format!("-DVERSION={major} {flags} -D{kind}"))
    };
    fs::create_dir_all(folder).unwrap();
    let all = [
        ("libcublasLt", release.to_string(), "HELPER"),
        ("libcublas", release.to_string(), &with_lt),
        ("libcusolver", lag.to_string(), "SOLVER"),
        ("libcusolverMg", lag.to_string(), "SOLVER_MG"),
        ("libnvrtc-builtins", format!("{release}.0"), "HELPER"),
        ("libnvrtc", release.to_string(), "NVRTC"),
        ("libnvidia-ml", "1".into(), "NVML"),
    ];
    all.map(one).into()
}
