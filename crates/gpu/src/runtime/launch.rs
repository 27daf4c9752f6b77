//! Kernel launches. An argument is passed as 64-bit words, which is how the kernels declare theirs.

use std::sync::Arc;

use sparsum_backend::Result;

use super::buffer::Buffer;
use super::driver::cu;
use super::grid::{Grid, NULL};
use super::sources::{File, Unit};
use super::stream::Stream;
use super::tape::{self, Launch, Owner, Step};

/// The kernels that call `await_earlier`.
pub const AWAITING: [(File, &str); 12] = [
    (File::Vector, "fill"),
    (File::Vector, "rescale"),
    (File::Vector, "convert"),
    (File::Vector, "axpby"),
    (File::Vector, "multiply_pointwise"),
    (File::Vector, "cg_update"),
    (File::Vector, "gram_schmidt_step"),
    (File::Vector, "dot"),
    (File::Operator, "multiply_slices"),
    (File::Operator, "multiply_rows"),
    (File::Operator, "multiply_scattered_slices"),
    (File::Operator, "multiply_nodes"),
];

/// The kernels whose blocks wait for each other. They take any grid, and get no more blocks than can run at once.
const COOPERATIVE: [(File, &str); 2] = [(File::Coarsen, "aggregate"), (File::Coarsen, "split")];

/// The arguments of one launch.
pub struct Words {
    stream: usize,
    values: Vec<u64>,
    /// They are gathered only for a tape.
    owners: Option<Vec<Owner>>,
}

impl Words {
    pub fn push(&mut self, word: u64) {
        self.values.push(word);
    }

    /// Adds an address on `stream`, which is valid while `owner` lives.
    pub fn push_address(&mut self, address: u64, stream: &Stream, owner: impl FnOnce() -> Owner) {
        assert_eq!(stream.id(), self.stream, "the data belongs to another backend");
        self.values.push(address);
        if let Some(owners) = &mut self.owners {
            owners.push(owner());
        }
    }
}

/// A kernel parameter: one word, or a struct of words.
pub trait Argument {
    fn push(&self, words: &mut Words);
}

macro_rules! word_arguments {
    ($($type:ty => |$value:ident| $word:expr),*) => {$(
        impl Argument for $type {
            fn push(&self, words: &mut Words) {
                let $value = *self;
                words.push($word);
            }
        }
    )*};
}

word_arguments!(u64 => |value| value, usize => |value| value as u64, bool => |value| value.into(), f64 => |value| value.to_bits());

impl<T> Argument for Buffer<T> {
    fn push(&self, words: &mut Words) {
        words.push_address(self.pointer, self.stream(), || self.owner());
    }
}

impl<A: Argument> Argument for Arc<A> {
    fn push(&self, words: &mut Words) {
        (**self).push(words);
    }
}

impl<A: Argument> Argument for &A {
    fn push(&self, words: &mut Words) {
        (**self).push(words);
    }
}

/// A pointer that may be null.
impl<A: Argument> Argument for Option<A> {
    fn push(&self, words: &mut Words) {
        match self {
            Some(pointer) => pointer.push(words),
            None => words.push(NULL),
        }
    }
}

/// A struct, field by field.
impl<const N: usize> Argument for [&dyn Argument; N] {
    fn push(&self, words: &mut Words) {
        self.iter().for_each(|field| field.push(words));
    }
}

/// Builds a struct argument.
macro_rules! fields {
    ($($field:expr),* $(,)?) => { [$(&$field as &dyn $crate::runtime::launch::Argument),*] };
}
pub(crate) use fields;

impl Stream {
    /// Queues a kernel. Its arguments must match its declaration, and its buffers must be as long
    /// as it takes them to be; the conformance suite checks that under a memory checker.
    pub fn launch(&self, unit: Unit, name: &'static str, grid: Grid, arguments: &[&dyn Argument]) {
        if grid.blocks == 0 || self.check().is_err() {
            return;
        }
        let function = match self.device.modules.lock().function(unit, name) {
            Ok(function) => function,
            Err(error) => return self.defer(Err(error)),
        };
        let (values, owners) = (Vec::with_capacity(32), tape::is_running().then(Vec::new));
        let mut words = Words { stream: self.id(), values, owners };
        let add = |argument: &&dyn Argument| {
            let start = words.values.len();
            argument.push(&mut words);
            start
        };
        let starts = arguments.iter().map(add).collect();
        let grid = self.shapes.lock().reshape(unit, name, grid, &words.values);
        let awaits = words.owners.is_some() && AWAITING.contains(&(unit.0, name));
        let launch = Launch { function, grid, words: words.values, starts, awaits };
        // SAFETY: the buffers are on this stream; see above for their lengths.
        unsafe {
            if COOPERATIVE.contains(&(unit.0, name)) {
                self.defer(self.queue_cooperative(&launch));
            } else {
                self.queue(Step::Launch(launch), words.owners.unwrap_or_default());
            }
        }
    }

    /// # Safety
    /// As for [`Stream::queue`].
    unsafe fn queue_cooperative(&self, launch: &Launch) -> Result<()> {
        let (_current, [blocks, threads, shared]) = (self.enter()?, launch.sizes());
        let (function, mut places, mut resident) = (launch.function, launch.parameters(), 0);
        // SAFETY: the first call fills one integer, and the second copies the arguments.
        #[rustfmt::skip]
        let result = unsafe {
            cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut resident, function, threads as i32, shared as usize))?;
            let blocks = blocks.min(resident as u32 * self.device.properties.multiprocessors as u32);
            cu!(cuLaunchCooperativeKernel(function, blocks, 1, 1, threads, 1, 1, shared, self.handle(), places.as_mut_ptr()))
        };
        result
    }
}

/// `launch!(holder, File::<T>::kernel, grid, arguments...)`, for a holder with a field `stream`.
macro_rules! launch {
    ($holder:expr, $file:ident::<$scalar:ty>::$name:ident, $grid:expr, $($argument:expr),* $(,)?) => {
        $holder.stream.launch(
            $crate::runtime::sources::Unit(
                $crate::runtime::sources::File::$file,
                $crate::runtime::sources::Variant::of::<$scalar>(),
            ),
            stringify!($name),
            $grid,
            &$crate::runtime::launch::fields![$($argument),*],
        )
    };
}
pub(crate) use launch;
