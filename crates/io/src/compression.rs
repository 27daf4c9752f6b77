//! Compressed streams, known by their first bytes.

use std::io::{self, BufRead, BufReader, Read};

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
        let first = self.member(BufReader::with_capacity(1 << 16, packed))?;
        Ok(Box::new(Named(self.name(), Members(self, Some(first)))))
    }

    fn member<R: BufRead>(self, packed: R) -> io::Result<Member<R>> {
        Ok(match self {
            Self::Gzip => Member::Gzip(flate2::bufread::GzDecoder::new(packed).into()),
            Self::Bzip2 => Member::Bzip2(bzip2::bufread::BzDecoder::new(packed)),
            Self::Xz => Member::Xz(lzma_rust2::XzReader::new(packed, false).into()),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
                // `zstd --long` writes windows above the default limit.
                decoder.window_log_max(31)?;
                Member::Zstd(decoder)
            }
        })
    }
}

enum Member<R: BufRead> {
    Gzip(Box<flate2::bufread::GzDecoder<R>>),
    Bzip2(bzip2::bufread::BzDecoder<R>),
    Xz(Box<lzma_rust2::XzReader<R>>),
    Zstd(zstd::Decoder<'static, R>),
}

/// One member after another. Tapes and block devices leave zeros after them.
struct Members<R: BufRead>(Compression, Option<Member<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.1 {
            let bytes = match member {
                Member::Gzip(decoder) => decoder.read(buffer),
                Member::Bzip2(decoder) => decoder.read(buffer),
                Member::Xz(decoder) => decoder.read(buffer),
                Member::Zstd(decoder) => decoder.read(buffer),
            }?;
            if bytes > 0 || buffer.is_empty() {
                return Ok(bytes);
            }
            let mut packed = match self.1.take().expect("it has just been read") {
                Member::Gzip(decoder) => decoder.into_inner(),
                Member::Bzip2(decoder) => decoder.into_inner(),
                Member::Xz(decoder) => decoder.into_inner(),
                Member::Zstd(decoder) => decoder.finish(),
            };
            while let zeros @ 1.. = packed.fill_buf()?.iter().take_while(|&&byte| byte == 0).count()
            {
                packed.consume(zeros);
            }
            if !packed.fill_buf()?.is_empty() {
                self.1 = Some(self.0.member(packed)?);
            }
        }
        Ok(0)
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
