//! Arrays of binary numbers, of any common type and byte order.

use std::io::{self, Read, Write};

use bytemuck::Pod;

use crate::error::{Error, Result, Warning};
use crate::memory;

/// The numbers that are converted at a time, inside a core's own cache.
const BLOCK: usize = 1 << 14;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Signed,
    Unsigned,
    Float,
}

/// How a file stores a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Encoding {
    kind: Kind,
    pub width: usize,
    is_big_endian: bool,
}

/// What a number can be read as. An index that is negative or too large becomes the largest there is.
pub(crate) trait Number: Pod + Send + Sync {
    fn of_float(value: f64) -> Self;
    fn of_whole(value: i128) -> Self;
    /// Whether numbers of this kind and of its own width need no conversion.
    fn is_like(kind: Kind) -> bool;
}

impl Number for f64 {
    fn of_float(value: f64) -> Self {
        value
    }

    fn of_whole(value: i128) -> Self {
        i64::try_from(value).map_or(value as u64 as f64, |value| value as f64)
    }

    fn is_like(kind: Kind) -> bool {
        kind == Kind::Float
    }
}

macro_rules! indices {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn of_float(value: f64) -> Self {
                if value as Self as f64 == value { value as Self } else { Self::MAX }
            }

            fn of_whole(value: i128) -> Self {
                value.try_into().unwrap_or(Self::MAX)
            }

            fn is_like(kind: Kind) -> bool {
                kind != Kind::Float
            }
        }
    )*};
}

indices!(u32, usize);

pub(crate) fn cut_short(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::invalid("the file is cut short, or a size in it is wrong")
        }
        _ => error.into(),
    }
}

impl Encoding {
    /// `None` for a width that is not read.
    pub fn new(kind: Kind, width: usize, is_big_endian: bool) -> Option<Self> {
        let is_known = matches!(width, 4 | 8) || (kind != Kind::Float && matches!(width, 1 | 2));
        is_known.then_some(Self { kind, width, is_big_endian })
    }

    pub fn read<N: Number>(self, reader: &mut dyn Read, count: usize) -> Result<Vec<N>> {
        let mut numbers = memory::zeroed(count)?;
        self.read_into(reader, &mut numbers).map(|()| numbers)
    }

    pub fn read_into<N: Number>(self, reader: &mut dyn Read, numbers: &mut [N]) -> Result<()> {
        if N::is_like(self.kind) && self.width == size_of::<N>() && !self.is_big_endian {
            return reader.read_exact(bytemuck::cast_slice_mut(numbers)).map_err(cut_short);
        }
        let mut bytes = Vec::new();
        for block in numbers.chunks_mut(BLOCK) {
            bytes.resize(block.len() * self.width, 0);
            reader.read_exact(&mut bytes).map_err(cut_short)?;
            self.decode(&bytes, self.width, block);
        }
        Ok(())
    }

    /// Converts a number from the start of every `stride` bytes.
    pub fn decode<N: Number>(self, bytes: &[u8], stride: usize, numbers: &mut [N]) {
        macro_rules! each {
            ($type:ty, $convert:path) => {
                for (number, bytes) in numbers.iter_mut().zip(bytes.chunks(stride)) {
                    let bytes = *bytes.first_chunk().expect("a whole number's bytes");
                    let value = if self.is_big_endian {
                        <$type>::from_be_bytes(bytes)
                    } else {
                        <$type>::from_le_bytes(bytes)
                    };
                    *number = $convert(value.into());
                }
            };
        }
        match (self.kind, self.width) {
            (Kind::Float, 4) => each!(f32, N::of_float),
            (Kind::Float, _) => each!(f64, N::of_float),
            (Kind::Signed, 1) => each!(i8, N::of_whole),
            (Kind::Signed, 2) => each!(i16, N::of_whole),
            (Kind::Signed, 4) => each!(i32, N::of_whole),
            (Kind::Signed, _) => each!(i64, N::of_whole),
            (Kind::Unsigned, 1) => each!(u8, N::of_whole),
            (Kind::Unsigned, 2) => each!(u16, N::of_whole),
            (Kind::Unsigned, 4) => each!(u32, N::of_whole),
            (Kind::Unsigned, _) => each!(u64, N::of_whole),
        }
    }

    /// A warning if `values`, which were stored in this way, may have been rounded.
    pub fn rounding(self, values: &[f64]) -> Option<Warning> {
        let is_huge = |value: &f64| value.abs() >= (1u64 << 53) as f64;
        (self.kind != Kind::Float && self.width == 8 && values.iter().any(is_huge))
            .then(|| Warning::new(None, "integers from 2^53 up are rounded to doubles"))
    }
}

/// Writes the items as they lie in memory. One block is made while the one before is written.
pub(crate) fn write_all<P: Pod + Send>(
    out: &mut dyn Write,
    mut items: impl Iterator<Item = P> + Send,
) -> io::Result<()> {
    let (mut ready, mut coming) = (Vec::from_iter(items.by_ref().take(8 * BLOCK)), Vec::new());
    while ready.len() == 8 * BLOCK {
        coming.clear();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| coming.extend(items.by_ref().take(8 * BLOCK)));
            out.write_all(bytemuck::cast_slice(&ready))
        })?;
        (ready, coming) = (coming, ready);
    }
    out.write_all(bytemuck::cast_slice(&ready))
}

/// The same for a slice. Long writes are cheaper, but progress must show.
pub(crate) fn write_slice<P: Pod>(out: &mut dyn Write, items: &[P]) -> io::Result<()> {
    items.chunks(1 << 21).try_for_each(|block| out.write_all(bytemuck::cast_slice(block)))
}
