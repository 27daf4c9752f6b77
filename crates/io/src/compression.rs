//! Compressed streams, known by their first bytes.

use std::io::{self, BufReader, Read};

use crate::error::{Error, ErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Compression {
    pub fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            // Parallel compressors start with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Zstd => "zstd",
        }
    }

    /// Damage unpacks to nonsense long before a checksum shows it. So that a `fault` in the
    /// contents is not blamed on them wrongly, this looks ahead for about two seconds' worth.
    pub fn true_cause(self, decoder: impl Read, fault: Error) -> Error {
        if fault.kind() != ErrorKind::Invalid {
            return fault;
        }
        let ahead = match self {
            Self::Bzip2 => 32 << 20,
            Self::Xz => 128 << 20,
            Self::Gzip | Self::Zstd => 1 << 30,
        };
        io::copy(&mut decoder.take(ahead), &mut io::sink()).map_or_else(Error::from, |_| fault)
    }

    /// Decodes every member of the stream, as the command-line tools do.
    pub fn decoder<'a>(self, packed: Box<dyn Read + 'a>) -> io::Result<Box<dyn Read + 'a>> {
        let packed = BufReader::with_capacity(1 << 16, packed);
        let decoder: Box<dyn Read + 'a> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new(packed, true)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?;
                // `zstd --long` writes windows above the default limit.
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
        };
        Ok(Box::new(Named(self.name(), decoder)))
    }
}

/// Words a decoder's errors as a cause.
struct Named<R>(&'static str, R);

impl<R: Read> Read for Named<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let name = self.0;
        self.1.read(buffer).map_err(|error| match error.kind() {
            _ if error.raw_os_error().is_some() => error,
            io::ErrorKind::UnexpectedEof => {
                io::Error::other(format!("the {name} stream ends early: the file is cut off"))
            }
            kind => io::Error::new(kind, format!("the {name} stream is damaged: {error}")),
        })
    }
}
