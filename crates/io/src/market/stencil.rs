//! Stencils: what is known about all lines that differ only in their digits.
//!
//! With every digit replaced by 0, a file's millions of lines come in a few dozen forms. Each is
//! analysed once, into the byte shuffles that line its digits up for a few multiplications.

use bytemuck::Zeroable;

use crate::text::decimal;

/// The longest line, with the first byte of its ending.
pub(super) const LINE: usize = 64;
/// Two forms that share a slot would else evict each other at every line.
const MISSES_PER_EVICTION: u8 = 16;

/// Two runs of 16 bytes, each shuffled into two numbers of eight digits.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Lanes {
    pub shuffles: [[u8; 16]; 2],
    pub starts: [u8; 2],
}

/// How a double is made of its lanes: 7, 8 and 8 digits, padded with zeros, then the exponent.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Notation {
    digits: u8,
    digits_before_point: u8,
    exponent_sign: i8,
    is_negative: bool,
}

#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Stencil {
    pub form: [u8; LINE],
    pub notations: [Notation; 2],
    /// Whether the form is an entry that the lanes can read.
    pub is_entry: bool,
    pub has_point: bool,
    is_taken: bool,
    misses: u8,
    /// A lane for each index.
    pub indices: Lanes,
    pub numbers: [Lanes; 2],
}

impl Notation {
    /// The value of the four groups of digits, if the fast conversion is sure of it.
    #[inline(always)]
    pub fn value(self, [first, second]: [u32; 2], [third, exponent]: [u32; 2]) -> Option<f64> {
        let leading = u64::from(first) * 100_000_000 + u64::from(second);
        let (mantissa, kept) = match self.digits {
            ..=19 => (leading * 10_000 + u64::from(third / 10_000), 19),
            _ => long_mantissa(leading, third),
        };
        let exponent = exponent as i32 * i32::from(self.exponent_sign);
        let power = exponent + i32::from(self.digits_before_point) - i32::from(kept);
        let magnitude = decimal::nearest(mantissa, power, self.digits > kept)?;
        Some(f64::from_bits(magnitude | u64::from(self.is_negative) << 63))
    }

    /// Analyses the form of a word that starts at `start` in its line.
    fn learn(word: &[u8], start: usize) -> Option<(Self, Lanes)> {
        let is_signed = |text: &[u8]| usize::from(matches!(text, [b'+' | b'-', ..]));
        let digits_at = |at: usize| at..at + word[at..].iter().take_while(|&&b| b == b'0').count();
        let whole = digits_at(is_signed(word));
        let fraction = digits_at(whole.end + usize::from(word.get(whole.end) == Some(&b'.')));
        let (exponent, exponent_sign) = match &word[fraction.end..] {
            [] => (word.len()..word.len(), 1),
            [b'e' | b'E' | b'd' | b'D', rest @ ..] => {
                let exponent = digits_at(fraction.end + 1 + is_signed(rest));
                let is_plain = exponent.end == word.len() && (1..=4).contains(&exponent.len());
                is_plain.then_some((exponent, if rest.starts_with(b"-") { -1 } else { 1 }))?
            }
            _ => return None,
        };
        let (digits, digits_before_point) =
            ((whole.len() + fraction.len()) as u8, whole.len() as u8);
        let mantissa = (1..24).zip(whole.chain(fraction));
        let places = mantissa.chain((0..32).rev().zip(exponent.rev()));
        let lanes = Lanes::new(places.map(|(place, at)| (place, start + at)))?;
        let is_negative = word[0] == b'-';
        let notation = Self { digits, digits_before_point, exponent_sign, is_negative };
        (digits > 0).then_some((notation, lanes))
    }
}

/// Nineteen digits fit in a mantissa, and two more after two zeros, as in `0.0012...`.
#[inline(never)]
fn long_mantissa(leading: u64, third: u32) -> (u64, u8) {
    match leading {
        ..10_000_000_000_000 => (leading * 1_000_000 + u64::from(third / 100), 21),
        _ => (leading * 10_000 + u64::from(third / 10_000), 19),
    }
}

impl Lanes {
    /// Brings the byte at each position of the line to its place among the 32. Other places get 0.
    fn new(places: impl Iterator<Item = (usize, usize)> + Clone) -> Option<Self> {
        let mut lanes = Self { shuffles: [[0x80; 16]; 2], starts: [0; 2] };
        for lane in 0..2 {
            let places = places.clone().filter(|(place, _)| place / 16 == lane);
            let start = places.clone().map(|(_, at)| at).min().unwrap_or(0);
            lanes.starts[lane] = start as u8;
            for (place, at) in places {
                lanes.shuffles[lane][place % 16] =
                    Some((at - start) as u8).filter(|&at| at < 16)?;
            }
        }
        Some(lanes)
    }
}

impl Stencil {
    /// Takes on a new form if its turn has come.
    #[cold]
    pub fn miss(
        &mut self,
        form: [u8; LINE],
        len: usize,
        indices: usize,
        numbers: usize,
    ) -> Option<()> {
        self.misses += 1;
        if self.is_taken && self.misses < MISSES_PER_EVICTION {
            return None;
        }
        *self = Self { form, is_taken: true, ..Self::zeroed() };
        self.is_entry = self.learn(&form[..len - 1], indices, numbers).is_some();
        Some(())
    }

    fn learn(&mut self, line: &[u8], indices: usize, numbers: usize) -> Option<()> {
        let with_start = |next: &mut usize, word: &[u8]| {
            let start = std::mem::replace(next, *next + word.len() + 1);
            Some(start..start + word.len())
        };
        let words = line.split(|byte| matches!(byte, b' ' | b'\t')).scan(0, with_start);
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        let (index_words, number_words) = words.split_at_checked(indices)?;
        let is_index = |word: &[u8]| word.len() <= 16 && word.iter().all(|&byte| byte == b'0');
        if number_words.len() != numbers || !index_words.iter().all(|w| is_index(&line[w.clone()]))
        {
            return None;
        }
        let places = index_words.iter().enumerate();
        self.indices = Lanes::new(
            places.flat_map(|(lane, word)| (0..16 * lane + 16).rev().zip(word.clone().rev())),
        )?;
        for (part, word) in number_words.iter().enumerate() {
            (self.notations[part], self.numbers[part]) =
                Notation::learn(&line[word.clone()], word.start)?;
        }
        self.has_point = line.contains(&b'.');
        Some(())
    }
}
