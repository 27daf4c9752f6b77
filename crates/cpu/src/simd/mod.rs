//! What uses particular instructions of the processor.

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "x86_64")]
pub mod instructions;
#[cfg(target_arch = "x86_64")]
pub mod pairs;
pub mod prefetch;
#[cfg(target_arch = "x86_64")]
pub mod turned;

/// The doubles in a cache line, and the widest block.
pub const LINE: usize = 8;
