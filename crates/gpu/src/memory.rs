//! Arrays in device memory, allocated and freed in the order of the stream.

use std::marker::PhantomData;
use std::rc::Rc;

use cudarc::driver::sys;
use sparsum_backend::{Error, Result};

use crate::driver::{check, out_of_memory};
use crate::stream::Stream;

/// An array on the device.
pub struct Buffer<T> {
    pub(crate) pointer: u64,
    len: usize,
    pub(crate) stream: Rc<Stream>,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// An array with arbitrary contents, for a kernel to fill.
    pub(crate) fn new(stream: &Rc<Stream>, len: usize) -> Result<Self> {
        stream.enter()?;
        let (bytes, mut pointer) = ((len * size_of::<T>()).max(1), 0);
        // SAFETY: each call fills one pointer.
        let code = unsafe {
            match stream.pool.is_null() {
                true => sys::cuMemAlloc_v2(&mut pointer, bytes),
                false => sys::cuMemAllocAsync(&mut pointer, bytes, stream.handle),
            }
        };
        let in_use = stream.bytes_in_use.get();
        check(code).map_err(|error| match error {
            Error::OutOfMemory(_) => out_of_memory(&format!(
                ": it refused {} after {}",
                size(bytes as u64),
                size(in_use)
            )),
            other => other,
        })?;
        let buffer = Self { pointer, len, stream: stream.clone(), element: PhantomData };
        stream.bytes_in_use.set(in_use + buffer.bytes() as u64);
        stream.peak_bytes.set(stream.peak_bytes.get().max(stream.bytes_in_use.get()));
        Ok(buffer)
    }

    pub(crate) fn zeroed(stream: &Rc<Stream>, len: usize) -> Result<Self> {
        Self::new(stream, len).inspect(Self::clear)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// The address of an element, or of the end.
    pub(crate) fn at(&self, index: usize) -> u64 {
        assert!(index <= self.len);
        self.pointer + (index * size_of::<T>()) as u64
    }

    pub(crate) fn clear(&self) {
        self.stream.enqueue(|| {
            // SAFETY: the range is this buffer.
            check(unsafe {
                sys::cuMemsetD8Async(self.pointer, 0, self.bytes().max(1), self.stream.handle)
            })
        });
    }

    /// Copies all of another buffer to the elements from `start` on.
    pub(crate) fn copy_from(&self, start: usize, other: &Self) {
        assert!(start + other.len <= self.len);
        self.stream.enqueue(|| {
            // SAFETY: both ranges lie inside their buffers.
            check(unsafe {
                sys::cuMemcpyDtoDAsync_v2(
                    self.at(start),
                    other.pointer,
                    other.bytes(),
                    self.stream.handle,
                )
            })
        });
    }
}

impl Buffer<u8> {
    /// The same memory as whole elements of another type.
    pub(crate) fn cast<T>(self) -> Buffer<T> {
        assert!(self.len.is_multiple_of(size_of::<T>()));
        let old = std::mem::ManuallyDrop::new(self);
        // SAFETY: the old buffer is never dropped, so its stream is moved and not shared.
        let stream = unsafe { std::ptr::read(&old.stream) };
        Buffer { pointer: old.pointer, len: old.len / size_of::<T>(), stream, element: PhantomData }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let stream = &self.stream;
        stream.bytes_in_use.set(stream.bytes_in_use.get() - self.bytes() as u64);
        // SAFETY: the memory is ours, and both calls let earlier work on it finish.
        stream.enqueue(|| unsafe {
            check(match stream.pool.is_null() {
                true => sys::cuMemFree_v2(self.pointer),
                false => sys::cuMemFreeAsync(self.pointer, stream.handle),
            })
        });
    }
}

fn size(bytes: u64) -> String {
    format!("{:.2} GB", bytes as f64 / 1e9)
}

/// Refuses work that needs more than the card has free, counting what the pool holds idle.
pub fn check_room(stream: &Stream, bytes: u64) -> Result<()> {
    stream.enter()?;
    let (mut free, mut total, mut reserved) = (0, 0, 0u64);
    // SAFETY: the calls fill integers of the sizes given.
    unsafe {
        if !stream.pool.is_null() {
            let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
            check(sys::cuMemPoolGetAttribute(stream.pool, attribute, (&raw mut reserved).cast()))?;
        }
        let idle = reserved.saturating_sub(stream.bytes_in_use.get());
        if bytes <= idle {
            return Ok(());
        }
        check(sys::cuMemGetInfo_v2(&mut free, &mut total))?;
        match free as u64 + idle {
            room if bytes <= room => Ok(()),
            room => Err(out_of_memory(&format!(
                ": the solve needs about {} more, and {} of {} are free",
                size(bytes),
                size(room),
                size(total as u64)
            ))),
        }
    }
}
