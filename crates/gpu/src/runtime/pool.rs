//! Device memory: a pool of our own, so that the rest of the process keeps the card's default pool
//! as it has set it, and a budget.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{self, CUmemPool_attribute::*};
use parking_lot::Mutex;
use sparsum_backend::{Error, Result};

use super::context::Context;
use super::driver::{Handle, cu, out_of_memory};
use super::properties::Properties;

/// Its methods expect the context to be current, and always the same stream.
pub struct Pool {
    context: Arc<Context>,
    /// `None` on a card without memory pools.
    handle: Option<Handle<sys::CUmemPoolHandle_st>>,
    budget: u64,
    in_use: AtomicU64,
    peak: AtomicU64,
    /// The small blocks that were freed last, with their bytes. A coarse level's setup takes as long to ask the
    /// driver for its arrays as to fill them.
    spares: Mutex<VecDeque<(u64, usize)>>,
}

const MOST_SPARES: usize = 48;
const LARGEST_SPARE: usize = 256 << 10;

fn size(bytes: u64) -> String {
    match bytes {
        ..100_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

impl Pool {
    pub fn new(context: &Arc<Context>, card: &Properties, budget: Option<u64>) -> Result<Self> {
        let (mut budget, (in_use, peak, spares)) = (budget.unwrap_or(u64::MAX), Default::default());
        let mut pool =
            Self { context: context.clone(), handle: None, budget, in_use, peak, spares };
        if card.has_pools {
            let description = sys::CUmemPoolProps {
                allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
                handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
                location: sys::CUmemLocation {
                    type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                    id: card.ordinal as i32,
                },
                win32SecurityAttributes: null_mut(),
                reserved: [0; 64],
            };
            let mut handle = null_mut();
            // SAFETY: the first call fills one handle, and the threshold has 64 bits as expected.
            unsafe {
                cu!(cuMemPoolCreate(&mut handle, &description))?;
                pool.handle = Some(Handle(handle));
                // Freed memory stays in the pool; asking the driver again would cost milliseconds.
                let threshold = CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
                cu!(cuMemPoolSetAttribute(handle, threshold, (&raw mut budget).cast()))?;
            }
        }
        Ok(pool)
    }

    pub fn in_use(&self) -> u64 {
        self.in_use.load(Relaxed)
    }

    pub fn has_budget(&self) -> bool {
        self.budget < u64::MAX
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    /// The bytes in use after taking so many more, if the budget allows that.
    fn after(&self, in_use: u64, bytes: u64) -> Option<u64> {
        Some(in_use.saturating_add(bytes)).filter(|&total| total <= self.budget)
    }

    fn over_budget(&self, bytes: u64) -> Error {
        Error::OutOfMemory(format!(
            "the GPU's memory budget of {} is too small for {} beside the {} in use",
            size(self.budget),
            size(bytes),
            size(self.in_use())
        ))
    }

    /// A refusal leaves the pool as it was.
    pub fn allocate(&self, bytes: usize, stream: sys::CUstream) -> Result<u64> {
        // No card is that large, and the count must not overflow.
        let (wanted, mut pointer) = ((bytes as u64).min(1 << 56), 0);
        let reserve = |in_use| self.after(in_use, wanted);
        let before = self.in_use.fetch_update(Relaxed, Relaxed, reserve);
        let before = before.map_err(|_| self.over_budget(wanted))?;
        if let Some(pointer) = self.take_spare(bytes) {
            self.peak.fetch_max(before + wanted, Relaxed);
            return Ok(pointer);
        }
        let length = wanted.max(1) as usize;
        // SAFETY: each call fills one pointer.
        let result = unsafe {
            match &self.handle {
                Some(pool) => cu!(cuMemAllocFromPoolAsync(&mut pointer, length, pool.0, stream)),
                None => cu!(cuMemAlloc_v2(&mut pointer, length)),
            }
        };
        if let Err(error) = result {
            self.in_use.fetch_sub(wanted, Relaxed);
            let Error::OutOfMemory(_) = error else { return Err(error) };
            // Whatever is tried next may need memory from outside the pool, as for a kernel.
            self.trim(stream)?;
            return Err(out_of_memory(&format!(
                ": it refused {} after {}",
                size(wanted),
                size(before)
            )));
        }
        self.peak.fetch_max(before + wanted, Relaxed);
        Ok(pointer)
    }

    /// # Safety
    ///
    /// The memory must come from [`Pool::allocate`], and no later work may use it.
    pub unsafe fn free(&self, pointer: u64, bytes: usize, stream: sys::CUstream) -> Result<()> {
        self.in_use.fetch_sub(bytes as u64, Relaxed);
        let oldest = if bytes <= LARGEST_SPARE {
            let mut spares = self.spares.lock();
            spares.push_front((pointer, bytes));
            if spares.len() > MOST_SPARES { spares.pop_back() } else { None }
        } else {
            Some((pointer, bytes))
        };
        // SAFETY: the caller's promise, now or when it became a spare.
        oldest.map_or(Ok(()), |(pointer, _)| unsafe { self.release(pointer, stream) })
    }

    /// Work on the one stream runs in order, so a block's last use is over before its next.
    fn take_spare(&self, bytes: usize) -> Option<u64> {
        let mut spares = self.spares.lock();
        let place = spares.iter().position(|spare| spare.1 == bytes)?;
        spares.remove(place).map(|spare| spare.0)
    }

    /// # Safety
    ///
    /// As for [`Pool::free`].
    unsafe fn release(&self, pointer: u64, stream: sys::CUstream) -> Result<()> {
        // SAFETY: both calls let earlier work on the memory finish.
        unsafe {
            match self.handle {
                Some(_) => cu!(cuMemFreeAsync(pointer, stream)),
                None => cu!(cuMemFree_v2(pointer)),
            }
        }
    }

    /// Waits for the stream, and gives the driver what is not in use.
    pub fn trim(&self, stream: sys::CUstream) -> Result<()> {
        for (pointer, _) in std::mem::take(&mut *self.spares.lock()) {
            // SAFETY: it has been freed.
            _ = unsafe { self.release(pointer, stream) };
        }
        // SAFETY: the stream and the pool are alive.
        unsafe {
            cu!(cuStreamSynchronize(stream))?;
            self.handle.as_ref().map_or(Ok(()), |pool| cu!(cuMemPoolTrimTo(pool.0, 0)))
        }
    }

    /// The bytes that the pool holds for later.
    fn idle(&self) -> Result<u64> {
        let mut reserved = 0u64;
        if let Some(pool) = &self.handle {
            let attribute = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT;
            // SAFETY: the call fills a 64-bit integer.
            unsafe { cu!(cuMemPoolGetAttribute(pool.0, attribute, (&raw mut reserved).cast())) }?;
        }
        Ok(reserved.saturating_sub(self.in_use()))
    }

    /// The bytes that can still be allocated.
    pub fn room(&self) -> Result<u64> {
        Ok((free_and_total()?[0] as u64 + self.idle()?)
            .min(self.budget.saturating_sub(self.in_use())))
    }

    /// Refuses work that needs more than the budget has left or the card has free, counting what
    /// the pool holds idle.
    pub fn check_room(&self, bytes: u64) -> Result<()> {
        self.after(self.in_use(), bytes).ok_or_else(|| self.over_budget(bytes))?;
        let idle = self.idle()?;
        if bytes <= idle {
            return Ok(());
        }
        let [free, total] = free_and_total()?.map(|bytes| bytes as u64);
        match free + idle {
            room if bytes <= room => Ok(()),
            room => Err(out_of_memory(&format!(
                ": the solve needs about {} more, and {} of {} are free",
                size(bytes),
                size(room),
                size(total)
            ))),
        }
    }
}

/// The memory of the current context's card, in bytes.
pub fn free_and_total() -> Result<[usize; 2]> {
    let (mut free, mut total) = (0, 0);
    // SAFETY: the call fills two integers.
    unsafe { cu!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| [free, total])
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(pool) = &self.handle {
            // SAFETY: every allocation holds the pool's owner, so none is left.
            self.context.release(|| unsafe { cu!(cuMemPoolDestroy(pool.0)) });
        }
    }
}
