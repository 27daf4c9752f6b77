//! The scalar types that PETSc can be built with, of which two share a size of 8 bytes and two one of 16.

use byteorder::{BigEndian, ByteOrder};

use crate::{ReadAs, Warning};

/// The values whose bits are judged.
const SAMPLE: usize = 1 << 12;
/// Doubles may look like pairs of singles by this chance.
const COINCIDENCE: f64 = 1e-4;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ScalarType {
    /// The bytes of a real part.
    width: usize,
    pub is_complex: bool,
}

impl ScalarType {
    const SINGLE: Self = Self { width: 4, is_complex: false };
    pub const DOUBLE: Self = Self { width: 8, is_complex: false };
    const COMPLEX: Self = Self { width: 8, is_complex: true };
    /// The likelier one of each size.
    pub const LIKELY: [Self; 4] =
        [Self::SINGLE, Self::DOUBLE, Self::COMPLEX, Self { width: 16, is_complex: true }];

    pub fn named(format: ReadAs) -> Option<Self> {
        let (width, is_complex) = match format {
            ReadAs::PetscSingle => (4, false),
            ReadAs::PetscDouble => (8, false),
            ReadAs::PetscQuad => (16, false),
            ReadAs::PetscComplexSingle => (4, true),
            ReadAs::PetscComplexDouble => (8, true),
            ReadAs::PetscComplexQuad => (16, true),
            _ => return None,
        };
        Some(Self { width, is_complex })
    }

    pub fn bytes(self) -> usize {
        self.width << usize::from(self.is_complex)
    }

    /// A real or an imaginary part of any width.
    #[inline]
    pub fn part(bytes: &[u8]) -> f64 {
        match bytes.len() {
            4 => BigEndian::read_f32(bytes).into(),
            8 => BigEndian::read_f64(bytes),
            _ => rounded(BigEndian::read_u128(bytes)),
        }
    }

    /// A warning if `values` may well be of another type.
    pub fn doubt(self, values: &[u8], is_last: bool) -> Option<Warning> {
        let step = (values.len() / self.bytes()).div_ceil(SAMPLE) | 1;
        let sample = values.chunks_exact(self.bytes()).step_by(step);
        let (reading, reason, other) = match self {
            Self::SINGLE if is_last => {
                return Some(Warning::new(
                    None,
                    "read as single precision, by its length; a cut-off file looks the same",
                ));
            }
            Self::DOUBLE if are_pairs_of_singles(sample.clone()) => {
                ("real doubles", "complex singles", ReadAs::PetscComplexSingle)
            }
            Self::COMPLEX if are_quads(sample) => {
                ("complex doubles", "real values of 128 bits", ReadAs::PetscQuad)
            }
            _ => return None,
        };
        let cause = format!(
            "the values are read as {reading}, but their bits look like {reason}; if so, name {}",
            other.hint()
        );
        Some(Warning::new(None, cause))
    }
}

/// The low half of a double is zero or as good as random. An imaginary part is about as large as its real part.
fn are_pairs_of_singles<'a>(sample: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut halves: Vec<[u32; 2]> =
        sample.map(|bytes| [0, 4].map(|at| BigEndian::read_u32(&bytes[at..]) << 1)).collect();
    halves.sort_unstable();
    halves.dedup();
    let distances = halves.iter().filter(|[_, low]| *low > 0).map(|&[high, low]| match high {
        // Such a double would be subnormal.
        0 => (low >> 24).abs_diff(127).saturating_sub(32),
        _ => (high >> 24).abs_diff(low >> 24),
    });
    // Round decimals such as 0.1 share their low halves, and count once.
    let mut lows: Vec<u32> = halves.iter().map(|[_, low]| *low).filter(|&low| low > 0).collect();
    lows.sort_unstable();
    lows.dedup();
    match distances.max() {
        Some(farthest) => {
            farthest < 40
                && (f64::from(2 * farthest + 1) / 256.0).powi(lows.len() as i32) < COINCIDENCE
        }
        // With no imaginary parts, mantissas all end after 20 bits, as otherwise only those of counts do.
        None => {
            let is_count = |value: f64| value.fract() == 0.0 && value < f64::from(1 << 21);
            let is_full =
                |high: &u32| high >> 1 & 7 > 0 && !is_count(f64::from_bits(u64::from(*high) << 31));
            let full = halves.iter().map(|[high, _]| high).filter(|high| is_full(high)).count();
            full >= 8 && 2 * full > halves.len()
        }
    }
}

/// A quad's high half reads as a double near 2, and its low half as zero or of a wild size.
fn are_quads<'a>(sample: impl Iterator<Item = &'a [u8]>) -> bool {
    let halves = sample.map(|bytes| [0, 8].map(|at| BigEndian::read_f64(&bytes[at..]).abs()));
    let halves: Vec<[f64; 2]> = halves.filter(|&halves| halves != [0.0; 2]).collect();
    let are_within = |range: std::ops::Range<f64>| {
        !halves.is_empty() && halves.iter().all(|[high, _]| range.contains(high))
    };
    let lows = || halves.iter().map(|[_, low]| low).filter(|&&low| low != 0.0);
    match lows().count() {
        0 => are_within(1.5..4.0),
        count => {
            are_within(1e-3..1e3)
                && 4 * lows().filter(|low| !(1e-60..1e60).contains(*low)).count() >= count
        }
    }
}

/// The double that is nearest to an IEEE binary128 number.
fn rounded(bits: u128) -> f64 {
    let (exponent, fraction) = ((bits >> 112 & 0x7fff) as i32, bits & ((1 << 112) - 1));
    let size = match exponent {
        0 => 0.0,
        0x7fff if fraction > 0 => f64::NAN,
        // In two steps, since the power of two may be out of range where the product is not.
        _ => {
            let power = (exponent - 16383).clamp(-1100, 1100);
            (fraction | 1 << 112) as f64 * 2f64.powi(power / 2 - 112) * 2f64.powi(power - power / 2)
        }
    };
    if bits >> 127 == 1 { -size } else { size }
}
