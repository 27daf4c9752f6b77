//! The fastest path for entry lines: each is matched with a stencil, and no branch depends on its
//! contents.
//!
//! From a line's bytes to its value is a long chain of dependent steps. Lines therefore go
//! through three short loops in blocks, so that the processor overlaps many of them.

use std::arch::x86_64::*;

use bytemuck::{Zeroable, cast};

use super::scan::Batch;
use super::stencil::{LINE, Lanes, Notation, Stencil};

/// A lane may start at the end of a line.
const WINDOW: usize = LINE + 16;
/// The lines in a block, one for each bit of a mask.
const BLOCK: usize = 64;
const SLOT_BITS: u32 = 10;
/// Less text does not repay the table.
const LEAST_TEXT: usize = 16 << 10;

/// Numbers of eight digits from two [`Lanes`], as `[lane][which Lanes][first or second]`.
type Groups = [[[u32; 2]; 2]; 2];

/// The stencils met so far, all for lines of one grammar, and the block at hand.
#[derive(Zeroable)]
pub(super) struct Reader {
    stencils: [Stencil; 1 << SLOT_BITS],
    lines: [Line; BLOCK],
    groups: [[Groups; 2]; BLOCK],
    notations: [[Notation; 2]; BLOCK],
    indices: [[u32; BLOCK]; 2],
    numbers: [f64; 2 * BLOCK],
}

#[derive(Clone, Copy, Zeroable)]
struct Line {
    start: u32,
    /// With the first byte of the ending.
    len: u16,
    slot: u16,
}

fn is_supported() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
}

impl Reader {
    /// A reader, if the processor has the features and `text` is long enough to need one.
    pub fn for_text(text: &[u8]) -> Option<Box<Self>> {
        (text.len() >= LEAST_TEXT && is_supported()).then(bytemuck::zeroed_box)
    }

    /// Reads up to a long line or the last few, and returns the rest, which is never empty. Text
    /// that starts with a line which no stencil fits goes to `other_line`, to have that line read.
    pub fn read<'a, const INDICES: usize, const NUMBERS: usize>(
        &mut self,
        mut text: &'a [u8],
        limits: [u64; 2],
        batch: &mut Batch,
        other_line: impl Fn(&'a [u8], &mut Batch) -> Result<&'a [u8], String>,
    ) -> Result<&'a [u8], String> {
        loop {
            // SAFETY: a reader exists only where the processor has the features.
            let (count, rest, declined) = unsafe {
                let (count, rest) = self.find_lines(text);
                let unmatched = self.gather::<INDICES, NUMBERS>(text, count, &mut batch.has_points);
                (count, rest, unmatched | self.convert::<INDICES, NUMBERS>(count, limits))
            };
            let mut next = 0;
            while next < count {
                let end = count.min(next + (declined >> next).trailing_zeros() as usize);
                let indices = self.indices.each_ref().map(|axis| &axis[next..end]);
                let numbers = &self.numbers[next * NUMBERS..end * NUMBERS];
                batch.extend(&indices[..INDICES], numbers, end - next);
                if end < count {
                    other_line(&text[self.lines[end].start as usize..], batch)?;
                }
                next = end + 1;
            }
            if count < BLOCK {
                return Ok(rest);
            }
            text = rest;
        }
    }

    /// Cuts a block of lines, and picks the slot of each by where its digits and minuses are.
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn find_lines<'a>(&mut self, text: &'a [u8]) -> (usize, &'a [u8]) {
        let mut rest = text;
        for (count, line) in self.lines.iter_mut().enumerate() {
            let Some(window) = rest.first_chunk::<WINDOW>() else { return (count, rest) };
            let ([low, high], len) = (halves(window), line_len(window));
            if len as usize > LINE {
                return (count, rest);
            }
            // Text comes from main memory, and the processor's own prefetch stops at each page.
            // SAFETY: a prefetch may name any address. Newer compilers know that.
            #[allow(unused_unsafe)]
            unsafe {
                _mm_prefetch::<_MM_HINT_T0>(window.as_ptr().wrapping_add(4096).cast())
            };
            let is_minus = |half| _mm256_cmpeq_epi8(half, all(b'-'));
            let digits = _bzhi_u64(bits(is_digit(low), is_digit(high)), len);
            let minuses = _bzhi_u64(bits(is_minus(low), is_minus(high)), len);
            let key = digits ^ minuses.rotate_left(29) ^ u64::from(len) << 56;
            let slot = (key ^ key >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS);
            *line = Line {
                start: (text.len() - rest.len()) as u32,
                len: len as u16,
                slot: slot as u16,
            };
            rest = match &rest[len as usize - 1..] {
                [b'\r', b'\n', next @ ..] => next,
                ending => &ending[1..],
            };
        }
        (BLOCK, rest)
    }

    /// Collects the digits of the lines that match their stencil. Gives a bit for each other line.
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn gather<const INDICES: usize, const NUMBERS: usize>(
        &mut self,
        text: &[u8],
        count: usize,
        has_points: &mut bool,
    ) -> u64 {
        let (mut unmatched, mut pointed) = (0, false);
        for (number, line) in self.lines[..count].iter().enumerate() {
            let window = text[line.start as usize..].first_chunk::<WINDOW>().expect("it was cut");
            let stencil = &mut self.stencils[usize::from(line.slot) % (1 << SLOT_BITS)];
            let zeroed =
                |half| _mm256_andnot_si256(_mm256_and_si256(is_digit(half), all(0x0f)), half);
            let ([low, high], known) = (halves(window), halves(&stencil.form));
            let form = [zeroed(low), zeroed(high)];
            // The ending is among the bytes compared, so equal forms have equal lengths.
            let equal =
                bits(_mm256_cmpeq_epi8(form[0], known[0]), _mm256_cmpeq_epi8(form[1], known[1]));
            let fits = _bzhi_u64(!equal, line.len.into()) == 0
                || stencil.miss(cast(form), line.len.into(), INDICES, NUMBERS).is_some();
            if !(fits && stencil.is_entry) {
                unmatched |= 1 << number;
                continue;
            }
            let [first, second] = &stencil.numbers;
            self.groups[number][0] = eight_digit_groups(window, &stencil.indices, first);
            if NUMBERS == 2 {
                self.groups[number][1] = eight_digit_groups(window, second, second);
            }
            self.notations[number] = stencil.notations;
            pointed |= stencil.has_point;
        }
        *has_points |= pointed;
        unmatched
    }

    /// Makes indices and doubles of the digits. Gives a bit for each line that needs more care.
    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt")]
    fn convert<const INDICES: usize, const NUMBERS: usize>(
        &mut self,
        count: usize,
        limits: [u64; 2],
    ) -> u64 {
        let mut declined = 0;
        for (number, groups) in self.groups[..count].iter().enumerate() {
            for axis in 0..INDICES {
                let [high, low] = groups[0][axis][0].map(u64::from);
                let index = (high * 100_000_000 + low).wrapping_sub(1);
                self.indices[axis][number] = index as u32;
                if index >= limits[axis] {
                    declined |= 1 << number;
                }
            }
            for (part, [first, second]) in groups[..NUMBERS].iter().enumerate() {
                match self.notations[number][part].value(first[1], second[1]) {
                    Some(value) => self.numbers[number * NUMBERS + part] = value,
                    None => declined |= 1 << number,
                }
            }
        }
        declined
    }
}

#[target_feature(enable = "avx2")]
#[inline]
fn all(byte: u8) -> __m256i {
    _mm256_set1_epi8(byte as i8)
}

#[target_feature(enable = "avx2")]
#[inline]
fn is_digit(bytes: __m256i) -> __m256i {
    _mm256_cmpgt_epi8(all(0x80 + 10), _mm256_add_epi8(bytes, all(0x80 - b'0')))
}

#[target_feature(enable = "avx2")]
#[inline]
fn halves(bytes: &[u8]) -> [__m256i; 2] {
    cast(*bytes.first_chunk::<LINE>().expect("a whole line"))
}

/// A bit for each byte that is all ones.
#[target_feature(enable = "avx2")]
#[inline]
fn bits(low: __m256i, high: __m256i) -> u64 {
    u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
}

/// The length with the first CR or LF; above [`LINE`] if there is none.
#[target_feature(enable = "avx2,bmi1")]
#[inline]
fn line_len(window: &[u8; WINDOW]) -> u32 {
    // Indexed by its low four bits, this table gives a byte back only if it ends a line.
    const ENDINGS: [u8; 16] = [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, b'\n', 0, 0, b'\r', 0, 0];
    let is_ending = |half| _mm256_cmpeq_epi8(_mm256_shuffle_epi8(cast([ENDINGS; 2]), half), half);
    let [low, high] = halves(window);
    bits(is_ending(low), is_ending(high)).trailing_zeros() + 1
}

#[target_feature(enable = "avx2")]
#[inline]
fn eight_digit_groups(window: &[u8; WINDOW], a: &Lanes, b: &Lanes) -> Groups {
    let fours = |lanes: &Lanes| {
        let run = |lane: usize| {
            let start = usize::from(lanes.starts[lane]) % LINE;
            cast(*window[start..].first_chunk::<16>().expect("inside the window"))
        };
        let digits = _mm256_and_si256(_mm256_set_m128i(run(1), run(0)), _mm256_set1_epi8(0x0f));
        let lined_up = _mm256_shuffle_epi8(digits, cast(lanes.shuffles));
        let pairs = _mm256_maddubs_epi16(lined_up, _mm256_set1_epi16(1 << 8 | 10));
        _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100))
    };
    let packed = _mm256_packus_epi32(fours(a), fours(b));
    cast(_mm256_madd_epi16(packed, _mm256_set1_epi32(1 << 16 | 10_000)))
}
