//! Parts of a matrix that are sent while the rest of it is still being read.

use std::ops::Range;

use bytemuck::Pod;
use sparsum_backend::Result;
use sparsum_matrix::{Csr, Scalar};

use super::Cuda;
use super::matrix::Matrix;
use crate::memory::Buffer;

/// An array of the host, known by its addresses, and those of its bytes that are on the device.
pub struct Early {
    addresses: Range<usize>,
    buffer: Buffer<u8>,
    sent: Vec<Range<usize>>,
}

impl Cuda {
    /// Sends a part of the array at `addresses`, on this thread alone. The array must belong to the
    /// next matrix that is uploaded, and the part must stay as it is until then.
    #[doc(hidden)]
    pub fn send_early(&self, addresses: Range<usize>, part: &[u8]) -> Result<()> {
        let mut arrays = self.early.borrow_mut();
        let known = arrays.iter().position(|array| array.addresses == addresses);
        let (start, index) =
            (part.as_ptr().addr() - addresses.start, known.unwrap_or(arrays.len()));
        if known.is_none() {
            arrays.push(Early {
                buffer: self.buffer(addresses.len())?,
                addresses,
                sent: Vec::new(),
            });
        }
        arrays[index].buffer.write_bytes(start, part, |from, to| to.copy_from_slice(from))?;
        arrays[index].sent.push(start..start + part.len());
        Ok(())
    }

    /// The matrix on the device. Only what is not among the early arrays is sent.
    pub(super) fn send_matrix<T: Scalar>(
        &self,
        early: &mut Vec<Early>,
        a: &Csr<T>,
    ) -> Result<Matrix<T>> {
        let (offsets, columns) =
            (self.complete(early, a.offsets())?, self.complete(early, a.columns())?);
        Ok(Matrix::new(a.cols(), offsets, columns, self.complete(early, a.values())?))
    }

    fn complete<T: Pod>(&self, early: &mut Vec<Early>, values: &[T]) -> Result<Buffer<T>> {
        let bytes: &[u8] = bytemuck::cast_slice(values);
        let addresses = bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len();
        let Some(index) = early.iter().position(|array| array.addresses == addresses) else {
            return Buffer::from_host(&self.stream, values);
        };
        let Early { buffer, mut sent, .. } = early.swap_remove(index);
        sent.sort_by_key(|part| part.start);
        sent.push(bytes.len()..bytes.len());
        let mut done = 0;
        for part in sent {
            let gap = &bytes[done..part.start.max(done)];
            buffer.write_bytes(done, gap, crate::transfer::copy_in_parallel)?;
            done = done.max(part.end);
        }
        Ok(buffer.cast())
    }
}
