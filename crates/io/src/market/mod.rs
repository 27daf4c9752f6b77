//! MatrixMarket text, and the bare lists of numbers that people save in its place.

mod array;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod banner;
mod body;
mod coordinate;
mod header;
mod plain;
mod scan;
#[cfg(target_arch = "x86_64")]
mod stencil;
mod tail;
pub(crate) mod write;

use sparsum_matrix::Complex64;

use crate::Loaded;
use crate::error::Result;
use crate::text::lines::Text;
use banner::{Layout, MarketField};

pub(crate) fn read(mut text: Text) -> Result<Loaded> {
    let mut warnings = Vec::new();
    let header = header::read(&mut text, &mut warnings)?;
    let read_body = match (header.layout, header.field == MarketField::Complex) {
        (Layout::Array, false) => array::read::<f64>,
        (Layout::Array, true) => array::read::<Complex64>,
        (Layout::Coordinate, false) => coordinate::read::<f64>,
        (Layout::Coordinate, true) => coordinate::read::<Complex64>,
    };
    let loaded = read_body(text, &header, warnings)?;
    let words = banner::words(header.layout, header.field, header.symmetry);
    Ok(loaded.in_format(format!("MatrixMarket {words}")))
}
