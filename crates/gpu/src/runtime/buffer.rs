//! Arrays in device memory, allocated and freed in the order of the stream.

use std::marker::PhantomData;
use std::sync::Arc;

use sparsum_backend::Result;

use super::driver::cu;
use super::stream::Stream;
use super::tape::{Owner, Step};

/// An array on the device.
pub struct Buffer<T> {
    pub(crate) pointer: u64,
    len: usize,
    allocation: Arc<Allocation>,
    element: PhantomData<T>,
}

/// It is apart from its buffer so that a graph can tell whether it still exists.
struct Allocation {
    pointer: u64,
    bytes: usize,
    stream: Arc<Stream>,
    /// Whether the memory is the caller's.
    is_lent: bool,
}

impl<T> Buffer<T> {
    /// An array with arbitrary contents, for a kernel to fill.
    pub(crate) fn new(stream: &Arc<Stream>, len: usize) -> Result<Self> {
        let (_current, bytes) = (stream.enter()?, len.saturating_mul(size_of::<T>()));
        let pointer = stream.pool.allocate(bytes, stream.handle())?;
        let allocation =
            Arc::new(Allocation { pointer, bytes, stream: stream.clone(), is_lent: false });
        Ok(Self { pointer, len, allocation, element: PhantomData })
    }

    /// # Safety
    /// The card has so many elements there, whenever the result or an alias of it is used.
    pub(crate) unsafe fn lent(stream: &Arc<Stream>, pointer: u64, len: usize) -> Self {
        let allocation =
            Arc::new(Allocation { pointer, bytes: 0, stream: stream.clone(), is_lent: true });
        Self { pointer, len, allocation, element: PhantomData }
    }

    /// The same memory again, as elements of the same size.
    pub(crate) fn alias<U>(&self) -> Buffer<U> {
        assert_eq!(size_of::<T>(), size_of::<U>());
        Buffer {
            pointer: self.pointer,
            len: self.len,
            allocation: self.allocation.clone(),
            element: PhantomData,
        }
    }

    /// The same memory again, up to an element.
    pub(crate) fn prefix(&self, len: usize) -> Self {
        assert!(len <= self.len);
        Self { len, ..self.alias() }
    }

    pub(crate) fn into_bytes(self) -> Buffer<u8> {
        Buffer {
            pointer: self.pointer,
            len: self.bytes(),
            allocation: self.allocation,
            element: PhantomData,
        }
    }

    pub(crate) fn zeroed(stream: &Arc<Stream>, len: usize) -> Result<Self> {
        Self::new(stream, len).inspect(Self::clear)
    }

    pub(crate) fn stream(&self) -> &Arc<Stream> {
        &self.allocation.stream
    }

    pub(crate) fn owner(&self) -> Owner {
        Arc::<Allocation>::downgrade(&self.allocation)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    /// The address of an element, or of the end.
    pub(crate) fn at(&self, index: usize) -> u64 {
        assert!(index <= self.len);
        self.pointer + (index * size_of::<T>()) as u64
    }

    pub(crate) fn clear(&self) {
        if self.bytes() > 0 {
            let step = Step::Clear { pointer: self.pointer, bytes: self.bytes() };
            // SAFETY: the range is this buffer.
            unsafe { self.stream().queue(step, vec![self.owner()]) };
        }
    }

    /// Copies all of another buffer to the elements from `start` on.
    pub(crate) fn copy_from(&self, start: usize, other: &Self) {
        let stream = self.stream();
        assert!(start + other.len <= self.len && Arc::ptr_eq(stream, other.stream()));
        // SAFETY: both ranges lie inside their buffers.
        stream.defer(stream.enter().and_then(|_current| unsafe {
            cu!(cuMemcpyDtoDAsync_v2(self.at(start), other.pointer, other.bytes(), stream.handle()))
        }));
    }
}

impl Buffer<u8> {
    /// The same memory as whole elements of another type.
    pub(crate) fn cast<T>(self) -> Buffer<T> {
        assert!(self.len.is_multiple_of(size_of::<T>()));
        let Self { pointer, len, allocation, .. } = self;
        Buffer { pointer, len: len / size_of::<T>(), allocation, element: PhantomData }
    }
}

impl Drop for Allocation {
    /// Frees the memory even after the stream has failed.
    fn drop(&mut self) {
        if self.is_lent {
            return;
        }
        let Stream { device, pool, .. } = &*self.stream;
        // SAFETY: the memory is the pool's, and neither a buffer nor a graph can use it any more.
        device
            .context
            .release(|| unsafe { pool.free(self.pointer, self.bytes, self.stream.handle()) });
    }
}
