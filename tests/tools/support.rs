//! A scratch folder in which shell lines run, with the tools on their path.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// A 3 by 3 matrix of 7 entries, as `bin2mm` prints it.
pub const SMALL: &str = "%%MatrixMarket matrix coordinate real general\n3 3 7\n\
    1 1 4.0\n1 2 -1.5\n2 1 -0.25\n2 2 30.0\n2 3 0.002\n3 2 -700.0\n3 3 5.0\n";

pub struct Scratch(TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Scratch {
    /// A folder with these `(name, contents)` files.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in the folder, sorted and hidden ones included.
    pub fn names(&self) -> Vec<String> {
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        let mut names: Vec<_> = fs::read_dir(&self.0).unwrap().flatten().map(name).collect();
        names.sort();
        names
    }

    /// A bash line with `pipefail`, ready to start.
    pub fn command(&self, line: &str) -> Command {
        let tools = Path::new(env!("CARGO_BIN_EXE_mm2bin")).parent().unwrap();
        let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", line]).current_dir(&self.0).env("PATH", path);
        command.stdin(Stdio::null());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// The stdout of a line that must succeed without a word on stderr.
    #[track_caller]
    pub fn succeeds(&self, line: &str) -> String {
        let ran = self.run(line);
        assert!(ran.code == Some(0) && ran.stderr.is_empty(), "{line}: {ran:?}");
        ran.stdout
    }

    /// What a line prints as JSON. It must end with exit `code`.
    #[track_caller]
    pub fn json(&self, line: &str, code: i32) -> serde_json::Value {
        let ran = self.run(line);
        assert_eq!(ran.code, Some(code), "{line}: {ran:?}");
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// Asserts that a line ends with exit `code`, and `words` on stderr.
    #[track_caller]
    pub fn fails(&self, line: &str, code: i32, words: &str) {
        let ran = self.run(line);
        assert!(ran.code == Some(code) && ran.stderr.contains(words), "{line}: {ran:?}");
    }
}

/// Arguments of `solve` that make it converge steadily, but for hours.
pub const ENDLESS: &str =
    "-n 8 -1 solver.type=richardson solver.damping=1e-7 --max-iter 2000000000";

/// A MatrixMarket file, from the words of its banner after `matrix`.
pub fn market(banner: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {banner}\n{body}")
}

/// A diagonal matrix of `rows` rows, as `bin2mm` prints it.
pub fn diagonal(rows: usize) -> String {
    let header = format!("%%MatrixMarket matrix coordinate real general\n{rows} {rows} {rows}\n");
    (1..=rows).fold(header, |text, i| text + &format!("{i} {i} {i}.5\n"))
}
