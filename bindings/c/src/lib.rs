//! The C interface. The comments here become those of `sparsum.h`.

mod dump;
mod pointers;
mod ranks;
mod session;
mod system;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::{Mutex, TryLockError};

use pointers::{Arrays, Vectors};
use session::Session;
use sparsum::Error;

/// Done; after a solve, the residual has been recomputed and meets the tolerance.
pub const SPARSUM_OK: c_int = 0;
/// The solve ran, but missed the tolerance or was cancelled. x is the best iterate.
pub const SPARSUM_MISSED: c_int = 1;
/// A bad argument, option or value, or a call out of order.
pub const SPARSUM_BAD_INPUT: c_int = 2;
/// The machine cannot: no GPU, or too little memory.
pub const SPARSUM_MACHINE: c_int = 3;

/// Of a matrix: its indices are int64_t, not int32_t.
pub const SPARSUM_INDEX64: c_uint = 1;
/// Of a matrix: its values, and all vectors, are complex.
pub const SPARSUM_COMPLEX: c_uint = 2;
/// Of a matrix: the first array has the row of each entry, not the offset of each row.
pub const SPARSUM_TRIPLETS: c_uint = 4;
/// Of a matrix: either triangle is given, and the other is its transpose.
pub const SPARSUM_SYMMETRIC: c_uint = 8;
/// Of a matrix: either triangle is given, and the other is its conjugate transpose.
pub const SPARSUM_HERMITIAN: c_uint = 16;
/// Of a matrix: its arrays may be read in place. They must then stay as they are until another matrix is
/// set, and the values until new ones are.
pub const SPARSUM_BORROW: c_uint = 32;
/// Of a matrix or of vectors: the pointers are to the memory of the GPU.
pub const SPARSUM_DEVICE: c_uint = 64;
/// Of a solve: x holds no guess.
pub const SPARSUM_NO_GUESS: c_uint = 128;
/// Of a solve: it is with the transpose.
pub const SPARSUM_TRANSPOSE: c_uint = 256;
/// Of a solve: it is with the conjugate transpose.
pub const SPARSUM_ADJOINT: c_uint = 512;

/// A solver, with its options, its matrix and its last report.
pub struct Handle(Mutex<Session>);

/// Hears of each iteration, on the caller's thread: the right-hand side from 0, the iterations on it so far,
/// and the estimate of the relative residual. Any result but 0 cancels the solve.
pub type Callback = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        column: c_int,
        iteration: c_int,
        residual: f64,
    ) -> c_int,
>;

/// `None` for a null handle, and for one that is inside another call.
///
/// # Safety
/// The handle is null or live.
unsafe fn with<R>(solver: *const Handle, work: impl FnOnce(&mut Session) -> R) -> Option<R> {
    // SAFETY: the caller's promise.
    match unsafe { solver.as_ref() }?.0.try_lock() {
        Ok(mut session) => Some(work(&mut session)),
        Err(TryLockError::Poisoned(session)) => Some(work(&mut session.into_inner())),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Runs a call that has a code.
///
/// # Safety
/// As for [`with`].
unsafe fn call(solver: *mut Handle, work: impl FnOnce(&mut Session) -> Result<(), Error>) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { with(solver, |session| session.call(work)) }.unwrap_or(SPARSUM_BAD_INPUT)
}

/// Makes a solver. `options` is NULL, or words as for sparsum_set_options. If they are refused, there is a
/// solver all the same, with none of them, to ask for the message and to destroy.
///
/// # Safety
/// `solver` points to room for a handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_create(solver: *mut *mut Handle, options: *const c_char) -> c_int {
    if solver.is_null() {
        return SPARSUM_BAD_INPUT;
    }
    // SAFETY: the caller's promise.
    unsafe {
        *solver = Box::into_raw(Box::new(Handle(Mutex::default())));
        sparsum_set_options(*solver, options)
    }
}

/// Frees a solver, with its threads and its memory on the host and the GPU. NULL is allowed.
///
/// # Safety
/// The handle must not be used again. With a communicator, this comes before MPI_Finalize.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_destroy(solver: *mut Handle) {
    // SAFETY: the caller's promise. A handle that is inside a call is left alone.
    unsafe {
        if with(solver, |_| ()).is_some() {
            _ = sparsum_bindings::contain(|| drop(Box::from_raw(solver)));
        }
    }
}

/// Adds options: KEY=VALUE, apart by blanks. The keys are backend (auto, cpu, cuda), device, threads,
/// memory (bytes), method (auto, iterative, direct), tol, max_iter, block_size, expects_updates, linear and keeps_rows (true, false),
/// dump (a folder for systems that miss), and every parameter of `solve --list-parameters`. A value may stand
/// in double quotes. Any change but that of the tolerance makes the next solve set up anew.
///
/// # Safety
/// `options` is NULL or a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_options(solver: *mut Handle, options: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let text = if options.is_null() { c"" } else { CStr::from_ptr(options) };
        call(solver, |session| session.set_options(&text.to_string_lossy()))
    }
}

/// Spreads the rows over the ranks of a communicator, given as Fortran's integer, before any matrix is set. Each
/// rank then gives the next run of rows, with global columns, and the same rows of every vector.
///
/// # Safety
/// The communicator is one of the MPI that the library was built with. It is duplicated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_communicator(
    solver: *mut Handle,
    communicator: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.set_communicator(communicator)) }
}

/// Names the cudaStream_t whose work must have ended before arrays on the GPU are read; at first, the legacy
/// default stream. Results are complete when a call returns.
///
/// # Safety
/// The stream lives for as long as such arrays are given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_stream(solver: *mut Handle, stream: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.set_stream(stream)) }
}

/// Sets the callback, or with NULL removes it. Either every rank has one or none has.
///
/// # Safety
/// The callback must return, and not jump or throw. Its calls on this solver are refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_callback(
    solver: *mut Handle,
    callback: Callback,
    data: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.set_callback(callback, data)) }
}

/// Sets a real square matrix in compressed rows, which are copied. They may be unsorted and have duplicates,
/// which are summed. Indices count from `base`, 0 or 1. A matrix with the pattern of the one before is an update.
///
/// # Safety
/// There are rows + 1 offsets, and as many columns and values as those say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_csr(
    solver: *mut Handle,
    rows: i32,
    offsets: *const i32,
    columns: *const i32,
    values: *const f64,
    base: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        sparsum_set_matrix(
            solver,
            rows.into(),
            -1,
            offsets.cast(),
            columns.cast(),
            values.cast(),
            base,
            0,
        )
    }
}

/// The same for any kind of matrix, as `flags` describe it. For compressed rows, `entries` may be -1.
///
/// On the GPU, compressed rows that are whole, sorted and free of duplicates stay there. Others are put in
/// order on the host.
///
/// # Safety
/// The arrays have those lengths, and the types and the place that the flags name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_matrix(
    solver: *mut Handle,
    rows: i64,
    entries: i64,
    offsets_or_rows: *const c_void,
    columns: *const c_void,
    values: *const c_void,
    base: c_int,
    flags: c_uint,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        call(solver, |session| {
            session.set_matrix(Arrays::new(
                rows,
                entries,
                [offsets_or_rows, columns, values],
                base,
                flags,
            ))
        })
    }
}

/// Takes new values in the same pattern. The next solve keeps what it can of the setup.
///
/// # Safety
/// They are as many as those of the matrix, in their order, of their type and in their kind of memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_values(solver: *mut Handle, values: *const c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.set_values(values)) }
}

/// Gives the places of a solid's nodes or unknowns, from which its rigid-body modes are made. They are copied,
/// and replace any near-null space. No dimensions remove them.
///
/// # Safety
/// `coordinates` is on the host, with the 2 or 3 of one point after those of another.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_coordinates(
    solver: *mut Handle,
    points: i64,
    dimensions: c_int,
    coordinates: *const f64,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.set_coordinates(points, dimensions, coordinates)) }
}

/// Gives vectors that the matrix nearly annihilates, after the matrix. They are copied, and replace any
/// coordinates. A count of 0 removes them.
///
/// # Safety
/// `vectors` is on the host, with one whole vector after another.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_set_near_null_space(
    solver: *mut Handle,
    count: c_int,
    vectors: *const c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.set_near_null_space(count, vectors)) }
}

/// Solves A x = b, from the guess in x. The first solve does the setup.
///
/// # Safety
/// Both are on the host, with a value for each row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_solve(
    solver: *mut Handle,
    b: *const c_void,
    x: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { sparsum_solve_many(solver, 1, b, x, 0) }
}

/// The same for `count` right-hand sides, and with `flags`. Factors take many at once under SPARSUM_NO_GUESS.
///
/// # Safety
/// Both hold one whole vector after another, where the flags say. They may be the same array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_solve_many(
    solver: *mut Handle,
    count: c_int,
    b: *const c_void,
    x: *mut c_void,
    flags: c_uint,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.solve(Vectors::new(count, b, x, flags))) }
}

/// Applies the preconditioner of the next solve alone: z is about the inverse of A times r. Nothing judges
/// z. `flags` is 0 or SPARSUM_DEVICE. It is linear to single precision, or with the option linear=true to double.
///
/// # Safety
/// Both have a value for each row, where the flags say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_precondition(
    solver: *mut Handle,
    r: *const c_void,
    z: *mut c_void,
    flags: c_uint,
) -> c_int {
    let vectors = match flags & !SPARSUM_DEVICE {
        0 => Vectors::new(1, r, z, flags | SPARSUM_NO_GUESS),
        _ => Err(Error::Input("the only flag of a preconditioner is SPARSUM_DEVICE".into())),
    };
    // SAFETY: the caller's promise.
    unsafe { call(solver, |session| session.precondition(vectors)) }
}

/// Why the last call did not return SPARSUM_OK, or an empty string.
///
/// # Safety
/// Like every string here, it belongs to the solver, and lasts until the next call that returns a code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_message(solver: *const Handle) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { with(solver, |session| session.message.as_ptr()) }
        .unwrap_or(c"the solver is NULL, or is inside another call".as_ptr())
}

/// The same in one word: "ok", the status of a solve that missed, "bad_option", "bad_input", "singular",
/// "breakdown", "out_of_memory" or "machine".
///
/// # Safety
/// See sparsum_message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_status(solver: *const Handle) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { with(solver, |session| session.status.as_ptr()) }.unwrap_or(c"bad_input".as_ptr())
}

/// The last solve's report, as `solve --json` prints it and with its "warnings"; "{}" before the first.
///
/// # Safety
/// See sparsum_message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_report(solver: *const Handle) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { with(solver, |session| session.report().as_ptr()) }.unwrap_or(c"{}".as_ptr())
}

/// The gist of that report in a few lines. After sparsum_precondition alone, it has the method and its reason.
///
/// # Safety
/// See sparsum_message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_summary(solver: *const Handle) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { with(solver, |session| session.summary().as_ptr()) }.unwrap_or(c"".as_ptr())
}

/// The iterations of the last solve, over all its right-hand sides; -1 before the first.
///
/// # Safety
/// The handle is NULL or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_iterations(solver: *const Handle) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        with(solver, |session| session.outcome.as_ref()?.summary().iterations().try_into().ok())
    }
    .flatten()
    .unwrap_or(-1)
}

/// Its recomputed relative residual, of the worst right-hand side; -1 before the first.
///
/// # Safety
/// The handle is NULL or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsum_residual(solver: *const Handle) -> f64 {
    // SAFETY: the caller's promise.
    unsafe { with(solver, |session| Some(session.outcome.as_ref()?.summary().worst().residual)) }
        .flatten()
        .unwrap_or(-1.0)
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn sparsum_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The family of the MPI that it was built with: "Open MPI", "MPICH", or an empty string for none.
#[unsafe(no_mangle)]
pub extern "C" fn sparsum_mpi() -> *const c_char {
    ranks::FAMILY.as_ptr()
}
