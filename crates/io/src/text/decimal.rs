//! The hot path from digits to numbers, eight digits at a time and nearly free of branches.
//!
//! Doubles follow Lemire, "Number parsing at a gigabyte per second" (2021), with one 64-bit
//! product. Every function gives `None` when unsure, and `number` then decides.

/// The bytes that [`double`] may look at.
pub(crate) const WINDOW: usize = 48;

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
/// The digits that a `u64` always holds.
const KEPT_DIGITS: usize = 19;
const LEAST_POWER: i32 = -326;
const POWERS: usize = 616;

/// The leading 64 bits of each power of ten from `LEAST_POWER` up, rounded down.
static POWERS_OF_TEN: [u64; POWERS] = {
    let mut table = [0; POWERS];
    let one = -LEAST_POWER as usize;
    // 124 bits are carried, so the error stays far below the last bit kept.
    let (mut up, mut down, mut step) = (1u128 << 123, 1u128 << 123, 0);
    while step <= one {
        table[one - step] = (down >> 60) as u64;
        if one + step < POWERS {
            table[one + step] = (up >> 60) as u64;
        }
        (up, down) = (up * 10, (down << 4) / 10);
        (up, down) = (up >> (4 - up.leading_zeros()), down >> (4 - down.leading_zeros()));
        step += 1;
    }
    table
};

/// For each count of digits, masks that keep so many bytes of three words.
static LEADING_BYTES: [[u64; 3]; 33] = {
    let mut table = [[0; 3]; 33];
    let mut count = 1;
    while count < table.len() {
        table[count] = table[count - 1];
        if count <= KEPT_DIGITS {
            table[count][(count - 1) / 8] |= 0xff << ((count - 1) % 8 * 8);
        }
        count += 1;
    }
    table
};

#[inline(always)]
fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}

/// The number whose digits are the bytes of `digits`, the lowest byte first.
#[inline(always)]
fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// A bit for each byte that is a digit.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn digit_bits(bytes: &[u8; 16]) -> u64 {
    use std::arch::x86_64::*;
    // SAFETY: every x86-64 processor has SSE2.
    unsafe {
        let lowest = _mm_add_epi8(bytemuck::cast(*bytes), _mm_set1_epi8(0x50));
        _mm_movemask_epi8(_mm_cmplt_epi8(lowest, _mm_set1_epi8(i8::MIN + 10))) as u16 as u64
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn digit_bits(bytes: &[u8; 16]) -> u64 {
    (0..16).fold(0, |bits, at| bits | u64::from(bytes[at].is_ascii_digit()) << at)
}

/// The integer of up to ten digits that `bytes` start with, and its length.
#[inline(always)]
pub(crate) fn integer(bytes: &[u8; 16]) -> Option<(u64, usize)> {
    let len = digit_bits(bytes).trailing_ones() as usize;
    let digits = word_at(bytes, 0) ^ ZEROS;
    match len {
        1..=8 => Some((eight_digits(digits << (64 - 8 * len)), len)),
        9..=10 => {
            let append = |sum, byte: &u8| sum * 10 + u64::from(byte - b'0');
            Some((bytes[8..len].iter().fold(eight_digits(digits), append), len))
        }
        _ => None,
    }
}

/// A number at the start of some text.
pub(crate) struct Double {
    pub value: f64,
    pub len: usize,
    pub has_point: bool,
}

/// The finite double that `text` starts with, unless fewer than [`WINDOW`] bytes are left.
#[inline(always)]
pub(crate) fn leading(text: &[u8]) -> Option<Double> {
    let window = text.first_chunk()?;
    double(window).or_else(|| rare_double(window))
}

/// The same for a number of `len` bytes. One digit, a point and up to eight more, as C's `%g` mostly
/// prints, take a single exact division.
#[inline(always)]
pub(crate) fn of_length(text: &[u8], len: usize) -> Option<f64> {
    const POWERS: [f64; 9] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8];
    let window: &[u8; WINDOW] = text.first_chunk()?;
    let sign_len = usize::from(window[0] == b'-');
    let (bytes, digits) = (&window[sign_len..], len.wrapping_sub(sign_len + 2));

    let is_short = (1..=8).contains(&digits) && bytes[1] == b'.' && bytes[0].is_ascii_digit();
    if is_short
        && digit_bits(bytes[2..18].try_into().expect("sixteen bytes")).trailing_ones() as usize
            == digits
    {
        let fraction = eight_digits((word_at(bytes, 2) ^ ZEROS) << (64 - 8 * digits)) as i64 as f64;
        let size = (f64::from(bytes[0] - b'0') * POWERS[digits] + fraction) / POWERS[digits];
        return Some(f64::from_bits(size.to_bits() | (sign_len as u64) << 63));
    }
    leading(text).filter(|found| found.len == len).map(|found| found.value)
}

/// Where `mark` first stands in the next 32 bytes, or 32.
#[inline(always)]
pub(crate) fn place_of(mark: u8, bytes: &[u8; 32]) -> usize {
    #[cfg(not(target_arch = "x86_64"))]
    let half = |at: usize| {
        (0..16).fold(0, |bits, place| bits | u64::from(bytes[at + place] == mark) << place)
    };
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE2, and both loads lie inside the array.
    let half = |at: usize| unsafe {
        use std::arch::x86_64::*;
        _mm_movemask_epi8(_mm_cmpeq_epi8(
            _mm_loadu_si128(bytes.as_ptr().add(at).cast()),
            _mm_set1_epi8(mark as i8),
        )) as u64
    };
    (half(0) | half(16) << 16 | 1 << 32).trailing_zeros() as usize
}

/// Close ties, long integers and the like.
#[cold]
fn rare_double(window: &[u8; WINDOW]) -> Option<Double> {
    let (value, len) = fast_float2::parse_partial::<f64, _>(window).ok()?;
    value.is_finite().then(|| Double { value, len, has_point: window[..len].contains(&b'.') })
}

/// The correctly rounded double that `window` starts with. The caller checks what follows it.
#[inline(always)]
pub(crate) fn double(window: &[u8; WINDOW]) -> Option<Double> {
    let is_sign = |byte: u8| usize::from((byte == b'-') | (byte == b'+'));
    let sign_len = is_sign(window[0]);
    let bytes = &window[sign_len..][..WINDOW - 1];
    let half = |at: usize| digit_bits(bytes[at..at + 16].try_into().expect("sixteen bytes"));
    let others = !(half(0) | half(16) << 16);

    let whole_len = others.trailing_zeros() as usize;
    if whole_len > 8 {
        return None;
    }
    let has_point = bytes[whole_len] == b'.';
    let mut len = (others & (others - u64::from(has_point))).trailing_zeros() as usize;
    let count = len - usize::from(has_point);
    if count == 0 || len > 26 {
        return None;
    }

    // Close the gap of the point, and pad with zeros to nineteen digits.
    let (before_point, kept) = (LEADING_BYTES[whole_len][0], &LEADING_BYTES[count]);
    let first = word_at(bytes, 0) & before_point | word_at(bytes, 1) & !before_point;
    let mantissa = eight_digits((first ^ ZEROS) & kept[0]) * 100_000_000_000
        + eight_digits((word_at(bytes, 9) ^ ZEROS) & kept[1]) * 1000
        + eight_digits(((word_at(bytes, 17) ^ ZEROS) & kept[2]) << 40);
    let mut power = whole_len as i32 - KEPT_DIGITS as i32;

    // Setting these bits makes `e` of `E`, and of Fortran's `D` and `d`.
    if bytes[len] | 0x21 == b'e' {
        let start = len + 1 + is_sign(bytes[len + 1]);
        let digits = (others >> start).trailing_zeros() as usize;
        if !(1..=3).contains(&digits) {
            return None;
        }
        let exponent = eight_digits((word_at(bytes, start) ^ ZEROS) << (64 - 8 * digits)) as i32;
        power += if bytes[len + 1] == b'-' { -exponent } else { exponent };
        len = start + digits;
    }

    let magnitude = nearest(mantissa, power, count > KEPT_DIGITS)?;
    let value = f64::from_bits(magnitude | u64::from(window[0] == b'-') << 63);
    Some(Double { value, len: sign_len + len, has_point })
}

/// The bits of the double nearest to `mantissa * 10^power`, if that is certain and not subnormal.
/// A `truncated` mantissa stands for anything below its successor.
#[inline(always)]
pub(crate) fn nearest(mantissa: u64, power: i32, truncated: bool) -> Option<u64> {
    if mantissa == 0 {
        return (!truncated).then_some(0);
    }
    let scale = *POWERS_OF_TEN.get((power - LEAST_POWER) as usize)?;
    let shift = mantissa.leading_zeros();
    let product = ((u128::from(mantissa << shift) * u128::from(scale)) >> 64) as u64;

    // The exact product is at most `doubt` above this one. No tie may lie in between.
    let doubt = 2 + (u64::from(truncated) << shift);
    let dropped = 10 + (product >> 63) as u32;
    let half = 1u64 << (dropped - 1);
    if half.wrapping_sub(product) & (2 * half - 1) <= doubt {
        return None;
    }
    let rounded = ((product >> (dropped - 1)) + 1) >> 1;

    // 217706 / 2^16 is log2(10). The leading bit of `rounded` adds one to the stored exponent.
    let exponent = ((217_706 * power) >> 16) + 1075 + dropped as i32 - shift as i32;
    (0..2045).contains(&exponent).then(|| ((exponent as u64) << 52) + rounded)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Whether the fast path took `text`, which it must then read as the standard library does.
    fn is_taken(text: &str) -> bool {
        let padded = format!("{text:<WINDOW$}");
        let Some(found) = double(padded.as_bytes().first_chunk().unwrap()) else { return false };
        let right: f64 = text.replace(['D', 'd'], "e").parse().unwrap();
        assert_eq!((found.value.to_bits(), found.len), (right.to_bits(), text.len()), "{text}");
        true
    }

    #[test]
    fn ordinary_spellings_stay_on_the_fast_path() {
        let texts = "4 -1 0 -0.0 +.5 5. 0.1 6.13826557182057E-2 -0.1500000000000000D+01 \
                     12345678.25 1.00000000000000005551e-01 1e300 3e-300";
        texts.split_whitespace().for_each(|text| assert!(is_taken(text), "{text}"));
    }

    #[test]
    fn ties_and_extremes_are_never_wrong() {
        let texts = "9.007199254740993e15 9.007199254740995e15 9.0071992547409930001e15 1e23 \
                     1.8e308 2.2250738585072011e-308 5e-324 0.0000000000000000000001";
        texts.split_whitespace().for_each(|text| assert!(!is_taken(text), "{text}"));
        let taken = (-330..330).filter(|power| is_taken(&format!("1.25e{power}"))).count();
        assert!(taken > 600, "{taken}");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn doubles_agree_with_the_standard_library(bits: u64, digits in 0..23usize) {
            let value = f64::from_bits(bits);
            is_taken(&format!("{value:e}"));
            is_taken(&format!("{value:.digits$e}"));
        }

        #[test]
        fn digit_strings_agree_with_the_standard_library(
            text in "[-+]?[0-9]{1,9}(\\.0{0,6}[0-9]{0,19})?([eEdD][-+]?[0-9]{1,3})?"
        ) {
            is_taken(&text);
        }

        #[test]
        fn short_numbers_agree_with_the_standard_library(text in "-?[0-9]{1,2}\\.[0-9]{0,10}") {
            let value = of_length(format!("{text:60}").as_bytes(), text.len());
            prop_assert_eq!(value.map(f64::to_bits), text.parse().ok().map(f64::to_bits));
        }

        #[test]
        fn integers_of_up_to_ten_digits_are_read(text in "[0-9]{1,10}") {
            let found = integer(format!("{text:<16}").as_bytes().first_chunk().unwrap());
            prop_assert_eq!(found, Some((text.parse().unwrap(), text.len())));
        }
    }
}
