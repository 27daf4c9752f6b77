//! LU over several cards by cuSOLVERMg. Blocks of columns are dealt out to the cards in turn, and
//! the factors are gathered on the first.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Instant;

use cudarc::cusolvermg::sys as mg;
use cudarc::driver::sys::CUresult;
use sparsum_backend::Result;
use sparsum_matrix::Scalar;

use crate::runtime::buffer::Buffer;
use crate::runtime::device::Device;
use crate::runtime::driver::{check, cu, status};
use crate::runtime::library::{Library, call};
use crate::runtime::stream::Stream;
use crate::runtime::toolkit::{Part, Toolkit};

const BLOCK_COLUMNS: usize = 256;

pub struct Spread {
    pub cards: Vec<Arc<Stream>>,
    pub toolkit: Arc<Toolkit>,
    library: Library,
    handle: mg::cusolverMgHandle_t,
    grid: mg::cudaLibMgGrid_t,
}

macro_rules! mg {
    ($library:expr, $name:ident $arguments:tt) => {
        call!($library, mg::$name $arguments).and_then(|status| Part::SolverMg.check(status))
    };
}

fn addresses<T>(shares: &[Buffer<T>]) -> Vec<*mut c_void> {
    shares.iter().map(|share| share.pointer as _).collect()
}

impl Spread {
    /// Opens `count` cards with consecutive numbers.
    pub fn open(first: usize, count: usize) -> Result<Self> {
        let open = |ordinal| {
            let mut device = Device::open_bare(ordinal)?;
            // Other cards cannot reach the memory of a pool.
            device.properties.has_pools = false;
            Stream::new(device, None)
        };
        let cards = (first..first.saturating_add(count)).map(open).collect::<Result<Vec<_>>>()?;
        for (card, peer) in cards.iter().flat_map(|card| cards.iter().map(move |peer| (card, peer)))
        {
            if !Arc::ptr_eq(card, peer) {
                let _current = card.enter()?;
                // SAFETY: both contexts are alive.
                let status =
                    unsafe { status!(cuCtxEnablePeerAccess(peer.device.context.handle.0, 0)) }?;
                // Without access, copies pass through the host.
                let harmless = [
                    CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
                    CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
                ];
                if !harmless.map(|code| code as u32).contains(&status) {
                    check(status)?;
                }
            }
        }
        let targets = cards.iter().map(|card| card.device.properties.target);
        let oldest = targets.min_by_key(|target| target.architecture).expect("there is a card");
        let (toolkit, _current) = (Arc::new(Toolkit::find(oldest)?), cards[0].enter()?);
        let library = toolkit.solver_mg()?;
        let mut ordinals: Vec<i32> = (first as i32..).take(count).collect();
        let (mut handle, count) = (null_mut(), count as i32);
        let order = mg::cusolverMgGridMapping_t::CUDALIBMG_GRID_MAPPING_COL_MAJOR;
        // SAFETY: `ordinals` has `count` elements.
        unsafe {
            mg!(library, cusolverMgCreate(&mut handle))?;
            let mut new = Self { cards, toolkit, library, handle, grid: null_mut() };
            let (library, ordinals) = (&new.library, ordinals.as_mut_ptr());
            mg!(library, cusolverMgDeviceSelect(handle, count, ordinals))?;
            mg!(library, cusolverMgCreateDeviceGrid(&mut new.grid, 1, count, ordinals, order))?;
            Ok(new)
        }
    }

    fn shares<T>(&self, len: usize) -> Result<Vec<Buffer<T>>> {
        self.cards.iter().map(|card| Buffer::new(card, len)).collect()
    }

    /// Waits for the library's own streams too.
    fn wait(&self) -> Result<()> {
        self.cards.iter().try_for_each(|card| {
            let _current = card.enter()?;
            // SAFETY: the card's context is bound.
            unsafe { cu!(cuCtxSynchronize()) }
        })
    }

    /// Copies `whole`, whose columns have `height` elements, to the cards' shares or back.
    fn deal<T>(
        &self,
        whole: &Buffer<T>,
        height: usize,
        shares: &[Buffer<T>],
        back: bool,
    ) -> Result<()> {
        let (_current, size) = (self.cards[0].enter()?, BLOCK_COLUMNS * height);
        self.wait()?;
        for (block, start) in (0..whole.len()).step_by(size).enumerate() {
            let share = shares[block % shares.len()].at(block / shares.len() * size);
            let (to, from) = if back { (whole.at(start), share) } else { (share, whole.at(start)) };
            let bytes = size.min(whole.len() - start) * size_of::<T>();
            // SAFETY: a share has room for whole blocks, and addresses are unique across cards.
            unsafe { cu!(cuMemcpy(to, from, bytes)) }?;
        }
        self.wait()
    }

    /// Factors a column-major matrix on the first card in place. Returns the swaps, which count
    /// from 1, and the seconds of the elimination.
    pub fn factor<T: Scalar>(&self, lu: &Buffer<T>) -> Result<(Vec<i64>, f64)> {
        let n = lu.len().isqrt();
        let columns = n.div_ceil(BLOCK_COLUMNS * self.cards.len()) * BLOCK_COLUMNS;
        let (shares, swap_shares) = (self.shares::<T>(columns * n)?, self.shares::<i32>(columns)?);
        self.deal(lu, n, &shares, false)?;
        let (mut a, mut swaps) = (addresses(&shares), addresses(&swap_shares));
        let (a, swaps, side) = (a.as_mut_ptr(), swaps.as_mut_ptr().cast(), n as i32);
        let kind = [mg::cudaDataType::CUDA_R_64F, mg::cudaDataType::CUDA_C_64F]
            [usize::from(T::IS_COMPLEX)];
        let (_current, library) = (self.cards[0].enter()?, &self.library);
        let (mut layout, mut work_len, mut info) = (null_mut(), 0, 0);
        // SAFETY: the shares have the layout described, and the workspaces the length asked for.
        #[rustfmt::skip]
        let seconds = unsafe {
            mg!(library, cusolverMgCreateMatrixDesc(
                &mut layout, n as i64, n as i64, n as i64, BLOCK_COLUMNS as i64, kind, self.grid,
            ))?;
            let mut eliminate = || {
                mg!(library, cusolverMgGetrf_bufferSize(self.handle, side, side, a, 1, 1, layout, swaps, kind, &mut work_len))?;
                let work = self.shares::<T>(work_len as usize)?;
                let start = Instant::now();
                mg!(library, cusolverMgGetrf(
                    self.handle, side, side, a, 1, 1, layout, swaps, kind, addresses(&work).as_mut_ptr(), work_len, &mut info,
                ))?;
                self.wait().map(|()| start.elapsed().as_secs_f64())
            };
            let seconds = eliminate();
            mg!(library, cusolverMgDestroyMatrixDesc(layout)).and(seconds)?
        };
        let swaps = Buffer::new(&self.cards[0], n)?;
        self.deal(lu, n, &shares, true)?;
        self.deal(&swaps, 1, &swap_shares, true)?;
        Ok((swaps.to_host()?.into_iter().map(i64::from).collect(), seconds))
    }
}

impl Drop for Spread {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again.
        self.cards[0].device.context.release(|| unsafe {
            if !self.grid.is_null() {
                _ = mg!(self.library, cusolverMgDestroyGrid(self.grid));
            }
            mg!(self.library, cusolverMgDestroy(self.handle))
        });
    }
}
