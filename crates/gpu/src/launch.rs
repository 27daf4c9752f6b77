//! Kernel launches. An argument is passed as 64-bit words, which is how the kernels declare theirs.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::driver::sys;

use crate::driver::check;
use crate::memory::Buffer;
use crate::sources::Unit;
use crate::stream::Stream;

/// Threads in a block, unless a kernel needs otherwise.
pub const BLOCK: usize = 256;
/// The most blocks of a kernel that loops over its work.
pub const MOST_BLOCKS: usize = 4096;

#[derive(Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Grid {
    /// At least this many threads.
    pub fn threads(count: usize) -> Self {
        Self { blocks: count.div_ceil(BLOCK), threads: BLOCK, shared_bytes: 0 }
    }
}

/// A kernel parameter: one word, or a struct of words.
pub trait Argument {
    fn push(&self, words: &mut Vec<u64>);
}

macro_rules! word_arguments {
    ($($type:ty => |$value:ident| $word:expr),*) => {$(
        impl Argument for $type {
            fn push(&self, words: &mut Vec<u64>) {
                let $value = *self;
                words.push($word);
            }
        }
    )*};
}

word_arguments!(u64 => |value| value, usize => |value| value as u64, bool => |value| value.into(), f64 => |value| value.to_bits());

/// A null pointer.
pub const NULL: u64 = 0;

impl<T> Argument for Buffer<T> {
    fn push(&self, words: &mut Vec<u64>) {
        words.push(self.pointer);
    }
}

impl<A: Argument> Argument for Rc<A> {
    fn push(&self, words: &mut Vec<u64>) {
        (**self).push(words);
    }
}

impl<A: Argument> Argument for &A {
    fn push(&self, words: &mut Vec<u64>) {
        (**self).push(words);
    }
}

/// A pointer that may be null.
impl<A: Argument> Argument for Option<A> {
    fn push(&self, words: &mut Vec<u64>) {
        match self {
            Some(pointer) => pointer.push(words),
            None => words.push(NULL),
        }
    }
}

/// A struct, field by field.
impl<const N: usize> Argument for [&dyn Argument; N] {
    fn push(&self, words: &mut Vec<u64>) {
        self.iter().for_each(|field| field.push(words));
    }
}

/// Builds a struct argument.
macro_rules! fields {
    ($($field:expr),* $(,)?) => { [$(&$field as &dyn $crate::launch::Argument),*] };
}
pub(crate) use fields;

impl Stream {
    /// Queues a kernel. Its arguments must match its declaration, and its buffers must be as long
    /// as it takes them to be; the conformance suite checks that under a memory checker.
    pub fn launch(&self, unit: Unit, name: &'static str, grid: Grid, arguments: &[&dyn Argument]) {
        if grid.blocks == 0 {
            return;
        }
        self.enqueue(|| {
            let mut functions = self.functions.borrow_mut();
            let function = match functions.get(&(unit, name)) {
                Some(&function) => function,
                None => *functions
                    .entry((unit, name))
                    .or_insert(self.device.borrow_mut().function(unit, name)?),
            };
            let mut words = Vec::with_capacity(32);
            let starts: Vec<usize> = arguments
                .iter()
                .map(|argument| {
                    let start = words.len();
                    argument.push(&mut words);
                    start
                })
                .collect();
            let grid = self.shapes.borrow_mut().reshape(unit, name, grid, &words);
            let mut places: Vec<*mut c_void> = starts
                .into_iter()
                .map(|start| words.as_mut_ptr().wrapping_add(start).cast())
                .collect();
            let [blocks, threads, shared] =
                [grid.blocks, grid.threads, grid.shared_bytes].map(|size| size as u32);
            // SAFETY: the driver copies the arguments during the call; see above for their meaning.
            check(unsafe {
                sys::cuLaunchKernel(
                    function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared,
                    self.handle,
                    places.as_mut_ptr(),
                    null_mut(),
                )
            })
        });
    }
}

/// `launch!(cuda, File::<T>::kernel, grid, arguments...)`.
macro_rules! launch {
    ($cuda:expr, $file:ident::<$scalar:ty>::$name:ident, $grid:expr, $($argument:expr),* $(,)?) => {
        $cuda.stream.launch(
            $crate::sources::Unit($crate::sources::File::$file, $crate::sources::Variant::of::<$scalar>()),
            stringify!($name),
            $grid,
            &$crate::launch::fields![$($argument),*],
        )
    };
}
pub(crate) use launch;
