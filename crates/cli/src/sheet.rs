//! A text report: lines that each start with a label.

use std::io::stdout;

use terminal_size::terminal_size_of;
use textwrap::Options;

const LABEL_WIDTH: usize = 12;

/// The lines of a report. On a terminal, long ones wrap under their text; elsewhere each stays one
/// line, for `grep`.
#[derive(Default)]
pub struct Sheet(String);

impl Sheet {
    /// The columns of the terminal, if stdout is one.
    pub fn width() -> Option<usize> {
        terminal_size_of(stdout()).map(|(width, _)| usize::from(width.0))
    }

    /// Adds a line.
    pub fn line(&mut self, label: &str, content: impl AsRef<str>) {
        let content = crate::printable(content.as_ref());
        let [first, rest] =
            [&format!("{label}:"), ""].map(|start| format!("{start:<LABEL_WIDTH$}"));
        self.0 += &match Self::width().filter(|&width| width >= 2 * LABEL_WIDTH) {
            Some(width) => {
                let options = Options::new(width).initial_indent(&first).subsequent_indent(&rest);
                let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
                textwrap::fill(&content, options)
            }
            None => first + &content,
        };
        self.0.push('\n');
    }

    /// All the lines.
    pub fn into_text(self) -> String {
        self.0
    }
}
