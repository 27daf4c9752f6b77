//! Small results, which a kernel writes to the host's memory while the host watches for them.
//!
//! A setup waits for a hundred counts or more, and a copy with its event takes longer each time.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_READY;
use sparsum_backend::{Error, Result};

use super::context::Context;
use super::driver::{Handle, check, cu, status};
use super::grid::Grid;
use super::launch::fields;
use super::sources::{File, Unit, Variant};
use super::stream::Stream;

/// The most words of four bytes in a result.
pub const WORDS: usize = 256;
/// Looks at the memory between two questions to the driver, which alone knows of a failure.
const LOOKS: usize = 1 << 10;

/// Pinned memory. Each place holds a word, and above it the number of its delivery.
pub struct Mailbox {
    context: Arc<Context>,
    places: Handle<AtomicU64>,
    deliveries: u32,
}

impl Mailbox {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let (_current, mut memory) = (context.enter()?, null_mut());
        // SAFETY: the call fills one pointer, to so many bytes.
        unsafe {
            cu!(cuMemHostAlloc(&mut memory, WORDS * size_of::<u64>(), 0))?;
            memory.cast::<u64>().write_bytes(0, WORDS);
        }
        Ok(Self { context: context.clone(), places: Handle(memory.cast()), deliveries: 0 })
    }

    /// Fetches whole words from an address on the card, after all earlier work.
    ///
    /// # Safety
    /// The stream's memory has them, and its context is current.
    pub unsafe fn fetch(
        &mut self,
        stream: &Stream,
        from: u64,
        bytes: &mut [u8],
        meanwhile: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let words = bytes.as_chunks_mut::<4>().0;
        assert!(words.len() <= WORDS);
        self.deliveries = self.deliveries.checked_add(1).unwrap_or(1);
        let (number, to) = (u64::from(self.deliveries), self.places.0.expose_provenance());
        let grid = Grid { threads: 32, ..Grid::threads(1) };
        stream.launch(
            Unit(File::Scan, Variant::Double),
            "post",
            grid,
            &fields![words.len(), from, to, number],
        );
        stream.check().and_then(|()| meanwhile())?;
        for (index, word) in words.iter_mut().enumerate() {
            // SAFETY: the place is inside the memory, and the card writes it whole.
            let place = unsafe { &*self.places.0.add(index) };
            let look = |_| {
                std::hint::spin_loop();
                Some(place.load(Relaxed)).filter(|both| both >> 32 == number)
            };
            let mut is_idle = false;
            *word = loop {
                if let Some(both) = (0..LOOKS).find_map(look) {
                    break (both as u32).to_ne_bytes();
                } else if is_idle {
                    return Err(Error::Device("the GPU has lost a result".into()));
                }
                // SAFETY: the stream is alive.
                let status = unsafe { status!(cuStreamQuery(stream.handle())) }?;
                is_idle = status != CUDA_ERROR_NOT_READY as u32 && check(status).map(|()| true)?;
            };
        }
        Ok(())
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // SAFETY: the call waits for a delivery that is still on its way.
        self.context.release(|| unsafe { cu!(cuMemFreeHost(self.places.0.cast())) });
    }
}
