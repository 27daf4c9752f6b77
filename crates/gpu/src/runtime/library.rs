//! A shared library of our choice, and calls into that very file.
//!
//! cudarc supplies the C declarations: every call takes its argument types from cudarc's function
//! of the same name. Its loader is not used, for it prefers `libX.so` to a file that has been
//! chosen, and panics on a missing symbol.

use std::error::Error as _;
use std::path::{Path, PathBuf};

use sparsum_backend::{Error, Result};

use super::search;

pub struct Library {
    handle: libloading::Library,
    /// The file itself, with links followed.
    pub path: PathBuf,
}

impl Library {
    /// Loads one of [`search::candidates`]. A stub, a link to another version, and a name that
    /// the loader does not know all give `None`.
    pub fn open(candidate: &Path) -> Result<Option<Self>> {
        let file = candidate.file_name().unwrap_or_default().to_string_lossy();
        let suits = |path: &Path| !search::is_stub(path) && !search::is_other_version(path, &file);
        // SAFETY: NVIDIA's libraries have no initialisers with preconditions.
        let load = |path: &Path| unsafe { libloading::Library::new(path) };
        if candidate.components().count() == 1 {
            let before = search::loaded(&file);
            let Ok(handle) = load(candidate) else { return Ok(None) };
            let mut after = search::loaded(&file);
            after.sort_by_key(|path| before.contains(path));
            let path = after.into_iter().next().unwrap_or_else(|| candidate.into());
            return Ok(suits(&path).then_some(Self { handle, path }));
        }
        let Some(path) = candidate.canonicalize().ok().filter(|path| suits(path)) else {
            return Ok(None);
        };
        // By the link's name, since a library looks for its dependencies beside that.
        let handle = load(candidate).map_err(|error| {
            let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
            Error::Device(format!("{} does not load ({cause})", path.display()))
        })?;
        Ok(Some(Self { handle, path }))
    }

    /// Loads the library that `main` will ask the loader for by name: the one beside it, unless the
    /// process already has one, which the loader would take anyway.
    pub fn companion(main: &Path, file: &str) -> Option<Self> {
        search::candidates_beside(main, &[file.to_owned()])
            .find_map(|path| Self::open(&path).ok()?)
    }

    /// Keeps the library in the process for good. One that has started threads or registered
    /// kernels with the driver does not survive being unloaded.
    pub fn keep_loaded(&self) {
        // SAFETY: it is loaded already.
        std::mem::forget(unsafe { libloading::Library::new(&self.path) });
    }

    pub fn address(&self, name: &str) -> Result<usize> {
        // SAFETY: only the address is taken.
        let symbol = unsafe { self.handle.get::<unsafe extern "C" fn()>(name) };
        symbol.map(|function| *function as usize).map_err(|_| {
            Error::Device(format!(
                "{} has no function {name}, so it is damaged or too old; reinstall or update it",
                self.path.display()
            ))
        })
    }
}

/// The first of the trials that finds something; failing that, the first objection.
pub fn first_found<T>(trials: impl Iterator<Item = Result<Option<T>>>) -> Result<Option<T>> {
    let mut objection = None;
    for trial in trials {
        match trial {
            Ok(None) => {}
            Ok(found) => return Ok(found),
            Err(error) => _ = objection.get_or_insert(error),
        }
    }
    objection.map_or(Ok(None), Err)
}

/// The type of one of cudarc's functions.
pub trait Declaration: Sized {
    /// The C function. Its status is a number, since a newer library has codes that cudarc's
    /// enumerations lack.
    type Foreign;

    /// # Safety
    ///
    /// The address must be that of a function with this declaration.
    unsafe fn at(self, address: usize) -> Self::Foreign {
        // SAFETY: `Foreign` is a function pointer, and the caller vouches for its type.
        unsafe { std::mem::transmute_copy(&address) }
    }
}

macro_rules! declarations {
    ($($argument:ident)*) => {
        impl<$($argument,)* Status> Declaration for unsafe fn($($argument),*) -> Status {
            type Foreign = unsafe extern "C" fn($($argument),*) -> u32;
        }
        declarations!(@fewer $($argument)*);
    };
    (@fewer) => {};
    (@fewer $first:ident $($rest:ident)*) => { declarations!($($rest)*); };
}

declarations!(A B C D E F G H I J K L M N O P Q R S);

/// `call!(library, sys::function(arguments))` gives the function's status, or an error if the
/// library lacks it. It is as unsafe as the function.
macro_rules! call {
    (@infer $argument:expr) => { _ };
    (@at $address:expr, $($sys:ident)::+, $name:ident($($argument:expr),*)) => {{
        let declared: unsafe fn($($crate::runtime::library::call!(@infer $argument)),*) -> _ =
            $($sys)::+::$name;
        match $address {
            Ok(address) => Ok($crate::runtime::library::Declaration::at(declared, address)($($argument),*)),
            Err(error) => Err::<u32, sparsum_backend::Error>(error),
        }
    }};
    ($library:expr, $sys:ident::$name:ident($($argument:expr),* $(,)?)) => {
        $crate::runtime::library::call!(@at $library.address(stringify!($name)), $sys, $name($($argument),*))
    };
}
pub(crate) use call;
