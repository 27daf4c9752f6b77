//! Allocation that refuses in time. Linux grants more than it has and kills the process later,
//! so large requests are first compared with what is really there.

use bytemuck::Zeroable;

use crate::error::{Error, ErrorKind, Result};

/// Smaller requests are not worth the dozen files that a look at the limits reads.
pub(crate) const UNCHECKED_BYTES: usize = 8 << 20;

/// Fails unless `count` more items of `size` bytes fit.
pub(crate) fn ensure(count: usize, size: usize) -> Result<()> {
    let bytes = count.saturating_mul(size);
    if bytes < UNCHECKED_BYTES {
        return Ok(());
    }
    let available = sparsum_matrix::memory::available().unwrap_or(1 << 46);
    if bytes as u64 <= available {
        return Ok(());
    }
    let cause = format!(
        "not enough memory: the matrix needs another {} MB, and {} MB are available",
        bytes.div_ceil(1_000_000),
        available / 1_000_000
    );
    Err(Error::new(ErrorKind::OutOfMemory, None, cause))
}

pub(crate) fn zeroed<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    ensure(len, size_of::<T>())?;
    Ok(sparsum_matrix::memory::zeroed(len))
}

/// Raises the capacity to `capacity`, on huge pages if nothing has to move.
pub(crate) fn reserve<T>(vector: &mut Vec<T>, capacity: usize) {
    if vector.is_empty() {
        *vector = sparsum_matrix::memory::with_capacity(capacity);
    } else {
        vector.reserve_exact(capacity - vector.len());
    }
}

/// The capacity to grow to when `len` items of `size` bytes are stored, `needed` must fit and
/// the file announces `declared`. An impossible announcement is believed only once much data has
/// come, so that a short file with a wrong header is reported as that.
pub(crate) fn next_capacity(
    len: usize,
    needed: usize,
    declared: Option<usize>,
    size: usize,
) -> Result<usize> {
    const CONVINCING_BYTES: usize = 32 << 20;
    if let Some(declared) = declared.filter(|&declared| declared >= needed) {
        match ensure(declared - len, size) {
            Ok(()) => return Ok(declared),
            Err(error) if needed * size > CONVINCING_BYTES => return Err(error),
            Err(_) => {}
        }
    }
    let capacity = needed + needed / 4;
    ensure(capacity - len, size).map(|()| capacity)
}

/// Appends to a vector that is announced to reach `declared` items.
pub(crate) fn append<T: Copy>(
    vector: &mut Vec<T>,
    items: &[T],
    declared: Option<usize>,
) -> Result<()> {
    let needed = vector.len() + items.len();
    if needed > vector.capacity() {
        reserve(vector, next_capacity(vector.len(), needed, declared, size_of::<T>())?);
    }
    vector.extend_from_slice(items);
    Ok(())
}
