//! The pattern of a matrix, in characters and as a PNG file.

use std::io::Write;

use sparsum::Csr;
use sparsum_cli::{Failure, Output, Sheet};
use sparsum_inspect::Raster;
use sparsum_matrix::Scalar;

/// The characters across a picture in the terminal. It has half as many lines, and so is square.
const COLUMNS: usize = 32;
const PIXELS: usize = 1024;
/// The grey of a frame, and that of the fewest entries, which must still show.
const FRAME: u8 = 200;
const PALEST: f64 = 170.0;

/// In Braille, whose characters have two dots across and four down, or else in plain ASCII.
pub fn in_characters<T: Scalar>(a: &Csr<T>) -> String {
    let columns = Sheet::width().map_or(COLUMNS, |width| width.saturating_sub(2).clamp(1, COLUMNS));
    let Some(raster) = Raster::of(a, 2 * columns).filter(|_| a.cols() > 1) else {
        return String::new();
    };
    let ([height, width], is_unicode) = (raster.size(), locale_is_unicode());
    let character = |y: usize, x: usize| {
        const DOTS: [(usize, usize); 8] =
            [(0, 0), (1, 0), (2, 0), (0, 1), (1, 1), (2, 1), (3, 0), (3, 1)];
        let dots =
            DOTS.iter().enumerate().filter(|(_, dot)| raster.count(y + dot.0, x + dot.1) > 0);
        match dots.fold(0, |bits, (bit, _)| bits | 1u32 << bit) {
            0 => ' ',
            bits if is_unicode => char::from_u32(0x2800 + bits).expect("a Braille pattern"),
            bits => ['.', ':', '*', '#'][(bits.count_ones() as usize - 1) / 2],
        }
    };
    let [top_left, top_right, bottom_left, bottom_right, across, down] = if is_unicode {
        ["┌", "┐", "└", "┘", "─", "│"]
    } else {
        ["+", "+", "+", "+", "-", "|"]
    };
    let line = |y| {
        let inside: String = (0..width).step_by(2).map(|x| character(y, x)).collect();
        format!("{down}{inside}{down}\n")
    };
    let lines: String = (0..height).step_by(4).map(line).collect();
    let edge = across.repeat(width.div_ceil(2));
    format!("{top_left}{edge}{top_right}\n{lines}{bottom_left}{edge}{bottom_right}\n")
}

/// A terminal with no locale at all is most likely a container's, and speaks UTF-8 too.
fn locale_is_unicode() -> bool {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
    locale.is_none_or(|locale| locale.to_lowercase().replace('-', "").contains("utf8"))
}

/// Grey by the logarithm of the entries under each pixel, inside a frame of one pixel.
pub fn write_png<T: Scalar>(name: &str, a: &Csr<T>, mut output: Output) -> Result<(), Failure> {
    let raster = Raster::of(a, PIXELS).ok_or_else(|| {
        Failure::bad_input(format!("{name}: a matrix without rows or columns has no picture"))
    })?;
    let ([height, width], fullest) = (raster.size(), raster.fullest());
    let grey = |count: u64| match count {
        0 => u8::MAX,
        _ if count == fullest => 0,
        _ => (PALEST * (1.0 - (count as f64).ln() / (fullest as f64).ln())) as u8,
    };
    let mut pixels = vec![FRAME; (height + 2) * (width + 2)];
    for (y, line) in pixels.chunks_mut(width + 2).skip(1).take(height).enumerate() {
        line[1..=width]
            .iter_mut()
            .zip(0..)
            .for_each(|(pixel, x)| *pixel = grey(raster.count(y, x)));
    }
    let mut bytes = Vec::new();
    let encoder = png::Encoder::new(&mut bytes, width as u32 + 2, height as u32 + 2);
    let encoded = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&pixels)?;
        writer.finish()
    });
    encoded.map_err(Failure::machine)?;
    output.write_all(&bytes)?;
    output.finish()
}
