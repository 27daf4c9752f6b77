//! The operands of the half-precision product, and the judge of its result.
//!
//! Each of the K + 2 roundings in an entry errs by at most ε = 2⁻²³ (tensor cores truncate) times
//! the sum so far. The operands have random signs, so that sum stays near ‖a‖ ‖b‖ / √K for the row
//! a and the column b. The bound is twice what follows: 2 √(K + 2) ε (|α| ‖a‖ ‖b‖ + |β c|). It does
//! not shrink for an entry that happens to cancel, as a relative tolerance does.

use rayon::prelude::*;
use sparsum_matrix::memory;

pub const ALPHA: f64 = 1.25;
pub const BETA: f64 = -0.75;
/// The side of a tensor-core tile.
const TILE: usize = 16;
/// Entries are whole multiples of this up to one, which half precision holds exactly.
const STEP: f64 = 1.0 / 2048.0;

/// Square C, with the rows of A and the columns of B, all padded with zeros.
pub struct Operands {
    side: usize,
    /// The length of a row of A or a column of B.
    depth: usize,
    /// The padded side.
    stride: usize,
    lines: [Vec<i16>; 2],
    norms: [Vec<f64>; 2],
}

/// How a product compares with exact sums.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    /// The entries compared.
    pub entries: usize,
    /// Those that are further off than rounding explains.
    pub errors: usize,
    /// The largest error, as a share of its bound.
    pub worst: f64,
}

fn entry(matrix: u64, line: usize, place: usize) -> i16 {
    let start = matrix << 60 | (line as u64) << 30 | place as u64;
    let mixed = (0..3).fold(start, |x, _| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    ((mixed >> 32) % 4097) as i16 - 2048
}

fn half_bits(steps: i16) -> u16 {
    let bits = ((f64::from(steps) * STEP) as f32).to_bits();
    let size = (bits << 1 >> 14).saturating_sub((127 - 15) << 10);
    (bits >> 31 << 15 | size) as u16
}

/// Whole numbers, so this is what double precision gives in any order.
fn exact_dot(a: &[i16], b: &[i16]) -> f64 {
    let part = |(a, b): (&[i16], &[i16])| {
        f64::from(a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>())
    };
    a.chunks(256).zip(b.chunks(256)).map(part).sum::<f64>() * STEP * STEP
}

impl Accuracy {
    fn of(shares: impl ParallelIterator<Item = f64>) -> Self {
        let one = |share: f64| {
            let worst = if share.is_nan() { f64::INFINITY } else { share };
            Self { entries: 1, errors: usize::from(worst > 1.0), worst }
        };
        let both = |a: Self, b: Self| Self {
            entries: a.entries + b.entries,
            errors: a.errors + b.errors,
            worst: a.worst.max(b.worst),
        };
        shares.map(one).reduce(|| Self { entries: 0, errors: 0, worst: 0.0 }, both)
    }
}

impl Operands {
    pub fn new(side: usize, depth: usize, padding: usize) -> Self {
        let (stride, pitch) = (side.next_multiple_of(padding), depth.next_multiple_of(padding));
        let lines = [1, 2].map(|matrix| {
            let mut values = memory::zeroed(stride * pitch);
            values.par_chunks_mut(pitch).take(side).enumerate().for_each(|(i, line)| {
                line[..depth].iter_mut().zip(0..).for_each(|(to, k)| *to = entry(matrix, i, k));
            });
            values
        });
        let norms = lines.each_ref().map(|values| {
            values.par_chunks(pitch).map(|line| exact_dot(line, line).sqrt()).collect()
        });
        Self { side, depth, stride, lines, norms }
    }

    /// A (0) or B (1) in half precision.
    pub fn halves(&self, matrix: usize) -> Vec<u16> {
        self.lines[matrix].par_iter().map(|&steps| half_bits(steps)).collect()
    }

    fn old(i: usize, j: usize) -> f64 {
        f64::from(entry(3, i, j)) * STEP
    }

    /// C before the product, row by row.
    pub fn start(&self) -> Vec<f32> {
        let mut c = memory::zeroed(self.stride * self.stride);
        c.par_chunks_mut(self.stride).enumerate().for_each(|(i, row)| {
            row.iter_mut().zip(0..).for_each(|(to, j)| *to = Self::old(i, j) as f32);
        });
        c
    }

    fn line(&self, matrix: usize, index: usize) -> &[i16] {
        &self.lines[matrix][index * (self.lines[matrix].len() / self.stride)..][..self.depth]
    }

    fn bound(&self, i: usize, j: usize) -> f64 {
        let size = ALPHA * self.norms[0][i] * self.norms[1][j] + (BETA * Self::old(i, j)).abs();
        2.0 * (self.depth as f64 + 2.0).sqrt() * f64::from(f32::EPSILON) * size
    }

    /// Compares with exact sums: every entry of a small product, else one in every tile.
    pub fn judge(&self, c: &[f32]) -> Accuracy {
        let step = if self.side <= 512 { 1 } else { TILE };
        let tiles = self.side.div_ceil(step);
        Accuracy::of((0..tiles * tiles).into_par_iter().map(|tile| {
            let (down, across) = (tile / tiles, tile % tiles);
            let place = |tile: usize, shift: usize| (tile * step + shift % step).min(self.side - 1);
            let (i, j) = (place(down, across), place(across, down));
            let exact =
                ALPHA * exact_dot(self.line(0, i), self.line(1, j)) + BETA * Self::old(i, j);
            (f64::from(c[i * self.stride + j]) - exact).abs() / self.bound(i, j)
        }))
    }

    /// Compares every entry of two products, each of which may be off by the bound.
    pub fn compare(&self, c: &[f32], other: &[f32]) -> Accuracy {
        Accuracy::of((0..self.side).into_par_iter().flat_map_iter(|i| {
            let gap = move |place: usize| f64::from(c[place] - other[place]).abs();
            (0..self.side).map(move |j| gap(i * self.stride + j) / (2.0 * self.bound(i, j)))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The product in single precision, without the terms that `dropped` names.
    fn product(operands: &Operands, dropped: impl Fn([usize; 3]) -> bool) -> Vec<f32> {
        let value = |steps: i16| (f64::from(steps) * STEP) as f32;
        let mut c = operands.start();
        for (place, c) in c.iter_mut().enumerate() {
            let (i, j) = (place / operands.stride, place % operands.stride);
            let terms = operands.line(0, i).iter().zip(operands.line(1, j)).zip(0..);
            let kept = terms.filter(|&(_, k)| !dropped([i, j, k].map(|index| index / TILE)));
            let sum: f32 = kept.map(|((&a, &b), _)| value(a) * value(b)).sum();
            *c = ALPHA as f32 * sum + BETA as f32 * *c;
        }
        c
    }

    #[test]
    fn rounding_passes_and_one_dropped_tile_does_not() {
        for (side, depth) in [(16, 16), (32, 1024), (32, 16384), (528, 32)] {
            let operands = Operands::new(side, depth, TILE);
            let whole = product(&operands, |_| false);
            assert_eq!(operands.judge(&whole).errors, 0, "{depth}");
            let last = side / TILE - 1;
            let holed = product(&operands, |tile| tile == [last, 0, depth / TILE / 2]);
            assert!(operands.judge(&holed).errors > 0, "{depth}");
            assert!(operands.compare(&holed, &whole).errors > TILE * TILE / 2, "{depth}");
        }
    }

    #[test]
    fn nan_is_an_error() {
        let operands = Operands::new(16, 16, TILE);
        let mut c = product(&operands, |_| false);
        c[37] = f32::NAN;
        assert_eq!(operands.judge(&c).errors, 1);
    }

    #[test]
    fn entries_become_the_same_number_in_half_precision() {
        assert_eq!([0, 1, 1024, -2047, 2048].map(half_bits), [0, 0x1000, 0x3800, 0xbbff, 0x3c00]);
    }
}
