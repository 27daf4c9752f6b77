//! A caller's pointers and flags, checked as far as they can be.

use std::ffi::{c_int, c_uint, c_void};

use sparsum::{Error, Operation, Start};
use sparsum_bindings::{Layout, Triangle};

use crate::*;

pub fn refusal<V>(message: impl Into<String>) -> Result<V, Error> {
    Err(Error::Input(message.into()))
}

pub fn count(given: i64, what: &str) -> Result<usize, Error> {
    match usize::try_from(given) {
        Ok(count) if count < 1 << 48 => Ok(count),
        _ => refusal(format!("{given} is no possible number of {what}")),
    }
}

/// A pointer that so many items can lie behind.
pub fn checked<T>(pointer: *const c_void, len: usize, what: &str) -> Result<*mut T, Error> {
    match pointer.cast::<T>().cast_mut() {
        _ if len == 0 => Ok(std::ptr::dangling_mut()),
        pointer if pointer.is_null() => refusal(format!("the pointer to {what} is NULL")),
        pointer if !pointer.is_aligned() => {
            refusal(format!("the pointer to {what} is not aligned"))
        }
        pointer => Ok(pointer),
    }
}

/// # Safety
/// Unless the pointer is refused, so many items lie behind it, unchanged for `'a`.
pub unsafe fn slice<'a, T>(
    pointer: *const c_void,
    len: usize,
    what: &str,
) -> Result<&'a [T], Error> {
    // SAFETY: the caller's promise.
    checked(pointer, len, what).map(|start| unsafe { std::slice::from_raw_parts(start, len) })
}

fn check_flags(flags: c_uint, known: c_uint, exclusive: c_uint, what: &str) -> Result<(), Error> {
    match flags & !known {
        0 if flags & exclusive == exclusive => {
            refusal(format!("two of the flags of {what} contradict each other"))
        }
        0 => Ok(()),
        others => refusal(format!("the flags {others} are not those of {what}")),
    }
}

/// A matrix as it is given.
#[derive(Clone, Copy)]
pub struct Arrays {
    pub rows: usize,
    /// Absent where the offsets tell.
    pub entries: Option<usize>,
    pub indices: [*const c_void; 2],
    pub values: *const c_void,
    pub base: usize,
    pub layout: Layout,
    pub triangle: Option<Triangle>,
    flags: c_uint,
}

impl Arrays {
    pub fn new(
        rows: i64,
        entries: i64,
        [first, columns, values]: [*const c_void; 3],
        base: c_int,
        flags: c_uint,
    ) -> Result<Self, Error> {
        check_flags(
            flags,
            2 * SPARSUM_DEVICE - 1,
            SPARSUM_SYMMETRIC | SPARSUM_HERMITIAN,
            "a matrix",
        )?;
        if !matches!(base, 0 | 1) {
            return refusal(format!("indices count from 0 or 1, not from {base}"));
        }
        let layout = if flags & SPARSUM_TRIPLETS > 0 { Layout::Triplets } else { Layout::Rows };
        let triangles =
            [(SPARSUM_SYMMETRIC, Triangle::Symmetric), (SPARSUM_HERMITIAN, Triangle::Hermitian)];
        Ok(Self {
            rows: count(rows, "rows")?,
            entries: (entries != -1 || layout == Layout::Triplets)
                .then(|| count(entries, "entries"))
                .transpose()?,
            indices: [first, columns],
            values,
            base: base as usize,
            layout,
            triangle: triangles
                .into_iter()
                .find(|(flag, _)| flags & flag > 0)
                .map(|(_, triangle)| triangle),
            flags,
        })
    }

    pub fn is(&self, flag: c_uint) -> bool {
        self.flags & flag > 0
    }
}

/// Right-hand sides and solutions as they are given.
#[derive(Clone, Copy)]
pub struct Vectors {
    pub count: usize,
    pub b: *const c_void,
    pub x: *mut c_void,
    pub is_on_device: bool,
    pub start: Start,
    pub operation: Operation,
}

impl Vectors {
    pub fn new(
        count: c_int,
        b: *const c_void,
        x: *mut c_void,
        flags: c_uint,
    ) -> Result<Self, Error> {
        let turns = SPARSUM_TRANSPOSE | SPARSUM_ADJOINT;
        check_flags(flags, SPARSUM_DEVICE | SPARSUM_NO_GUESS | turns, turns, "a solve")?;
        let operation = match flags & turns {
            0 => Operation::Plain,
            SPARSUM_TRANSPOSE => Operation::Transpose,
            _ => Operation::Adjoint,
        };
        let start = if flags & SPARSUM_NO_GUESS > 0 { Start::Zero } else { Start::Guess };
        match usize::try_from(count) {
            Ok(count @ 1..) => {
                Ok(Self { count, b, x, is_on_device: flags & SPARSUM_DEVICE > 0, start, operation })
            }
            _ => refusal(format!("{count} is no possible number of right-hand sides")),
        }
    }

    /// Whether so many bytes of both have some in common.
    pub fn overlap(&self, bytes: usize) -> bool {
        self.b.addr().abs_diff(self.x.addr()) < bytes
    }
}
