//! MatrixMarket text, whose parser of entry lines serves other formats too.

mod array;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod banner;
mod body;
mod coordinate;
mod header;
mod plain;
mod scan;
mod share;
#[cfg(target_arch = "x86_64")]
mod stencil;
mod tail;
pub(crate) mod write;

use sparsum_matrix::Complex64;

use crate::Loaded;
use crate::error::{Result, Warning};
use crate::text::cells::Spelling;
use crate::text::lines::Text;
use banner::{Layout, MarketField};
use header::Header;
pub(crate) use header::{Lead, TRIPLETS, no_banner};
pub use share::TextShare;
use tail::Appended;

/// Reads the rest of a file. Without a banner, a first line of three whole numbers is the size if
/// `is_sized` is set or if it fits.
pub(crate) fn read(mut text: Text, lead: Lead, is_sized: bool) -> Result<Loaded> {
    let mut warnings = Vec::new();
    let knows_symmetry = lead.names_symmetry();
    let header = header::read(&mut text, lead, is_sized, &mut warnings)?;
    let words = banner::words(header.layout, header.field, header.symmetry);
    let loaded = read_body(text, &header, warnings)?;
    Ok(Loaded { knows_symmetry, ..loaded }.in_format(format!("MatrixMarket {words}")))
}

fn read_body(text: Text, header: &Header, warnings: Vec<Warning>) -> Result<Loaded> {
    let read = match (header.layout, header.field == MarketField::Complex) {
        (Layout::Array, false) => array::read::<f64>,
        (Layout::Array, true) => array::read::<Complex64>,
        (Layout::Coordinate, false) => coordinate::read::<f64>,
        (Layout::Coordinate, true) => coordinate::read::<Complex64>,
    };
    read(text, header, warnings)
}

pub(crate) fn is_banner(line: &[u8]) -> bool {
    banner::parse(line) != Ok(None)
}

/// Lines of `row column value` in another format.
#[derive(Default)]
pub(crate) struct Entries {
    /// The numbers in a value: none in a pattern, and two if it is complex.
    pub numbers: usize,
    pub shape: Option<(usize, usize)>,
    pub count: Option<usize>,
    pub spelling: Spelling,
}

impl Entries {
    fn header(&self, line: u64) -> Header {
        let field = [MarketField::Pattern, MarketField::Real, MarketField::Complex][self.numbers];
        let Self { shape, count: entries, spelling, .. } = *self;
        Header {
            shape,
            entries,
            spelling,
            appended: Appended::Nothing,
            ..Header::bare(2, field, line)
        }
    }

    pub fn read(&self, text: Text) -> Result<Loaded> {
        let header = self.header(text.line_number());
        read_body(text, &header, Vec::new())
    }

    /// Hands over batches of rows, columns and numbers. The indices have one taken off, wrapping.
    pub fn scan(
        &self,
        text: Text,
        warnings: &mut Vec<Warning>,
        mut store: impl FnMut(&mut [u32], &mut [u32], &[f64]) -> Result<()>,
    ) -> Result<()> {
        let header = self.header(text.line_number());
        body::read(text, &header, warnings, |batch, _| {
            store(&mut batch.rows, &mut batch.columns, &batch.numbers)
        })
        .map(drop)
    }
}
