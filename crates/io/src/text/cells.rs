//! The cells of a line of CSV or of a plain table.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use super::lines::{fields, is_comment, lines};

/// How a line is cut into cells.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Dialect {
    /// Absent where blanks part the cells.
    pub separator: Option<u8>,
    /// Whether the first cell only names the row.
    pub has_labels: bool,
}

/// Cuts lines, with buffers that are reused.
pub(crate) struct Cutter {
    dialect: Dialect,
    reader: Reader,
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Cutter {
    pub fn new(dialect: Dialect) -> Self {
        let reader = ReaderBuilder::new().delimiter(dialect.separator.unwrap_or(b',')).build();
        Self { dialect, reader, text: Vec::new(), ends: Vec::new() }
    }

    /// The cells without their quotes and blanks, up to the last that is not empty. A comment has none.
    pub fn cut<'a>(
        &'a mut self,
        line: &[u8],
    ) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        self.text.clear();
        self.ends.clear();
        match self.dialect.separator {
            None => fields(line).for_each(|word| {
                self.text.extend(word.iter().filter(|&&byte| byte != b'"'));
                self.ends.push(self.text.len());
            }),
            Some(_) if is_comment(line.trim_ascii_start()) => {}
            Some(_) => self.cut_separated(line),
        }
        let (text, ends) = (&self.text, &self.ends);
        let cell = move |at: usize| {
            // A blank before the opening quote makes it part of the cell.
            let cell = trimmed(&text[at.checked_sub(1).map_or(0, |before| ends[before])..ends[at]]);
            cell.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(cell)
        };
        let count = (0..ends.len()).rfind(|&at| !cell(at).is_empty()).map_or(0, |last| last + 1);
        (usize::from(self.dialect.has_labels).min(count)..count).map(cell)
    }

    fn cut_separated(&mut self, mut line: &[u8]) {
        self.reader.reset();
        self.text.resize(line.len() + 1, 0);
        let mut len = 0;
        loop {
            let (result, read, written) = self.reader.read_field(line, &mut self.text[len..]);
            (line, len) = (&line[read..], len + written);
            match result {
                ReadFieldResult::Field { .. } => self.ends.push(len),
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull | ReadFieldResult::End => return,
            }
        }
    }
}

/// Without blanks, no-break spaces and DOS's Ctrl-Z.
fn trimmed(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [0xc2, 0xa0, rest @ ..] | [rest @ .., 0xc2, 0xa0] | [rest @ .., 0x1a]
            if rest.len() < 64 =>
        {
            trimmed(rest)
        }
        cell => cell,
    }
}

/// How the numbers of an entry line are set apart.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Spelling {
    #[default]
    Blanks,
    /// Also by brackets and commas, as in `1 2 (3,4)`.
    Punctuation,
    Cells(Dialect),
}

impl Spelling {
    /// Writes the same lines with only blanks between the numbers.
    pub fn respell(self, text: &[u8], words: &mut Vec<u8>) {
        words.clear();
        match self {
            Self::Blanks => words.extend_from_slice(text),
            Self::Punctuation => {
                let is_mark = |byte: u8| (byte == b'(') | (byte == b',') | (byte == b')');
                words.extend(text.iter().map(|&byte| if is_mark(byte) { b' ' } else { byte }));
            }
            Self::Cells(Dialect { separator: Some(separator), has_labels: false })
                if memchr::memchr2(b'"', 0xc2, text).is_none() =>
            {
                words.extend(text.iter().map(|&byte| if byte == separator { b' ' } else { byte }));
            }
            Self::Cells(dialect) => {
                let mut cutter = Cutter::new(dialect);
                for line in lines(text) {
                    cutter.cut(line).for_each(|cell| words.extend(cell.iter().chain(b" ")));
                    words.push(b'\n');
                }
            }
        }
    }
}
