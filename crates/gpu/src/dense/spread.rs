//! LU over several cards by cuSOLVERMg. Blocks of columns are dealt out to the cards in turn, and
//! the factors are gathered on the first.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Instant;

use cudarc::cusolvermg::sys as mg;
use cudarc::driver::sys::{self, CUresult};
use sparsum_backend::Result;
use sparsum_matrix::Scalar;

use crate::device::Device;
use crate::driver::check;
use crate::libraries::Library;
use crate::memory::Buffer;
use crate::stream::Stream;

const BLOCK_COLUMNS: usize = 256;

pub struct Spread {
    pub cards: Vec<Rc<Stream>>,
    handle: mg::cusolverMgHandle_t,
    grid: mg::cudaLibMgGrid_t,
}

fn checked(status: impl std::fmt::Debug) -> Result<()> {
    Library::SolverMg.check(status)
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
            device.has_pools = false;
            Stream::new(device).map(Rc::new)
        };
        let cards = (first..first.saturating_add(count)).map(open).collect::<Result<Vec<_>>>()?;
        for (card, peer) in cards.iter().flat_map(|card| cards.iter().map(move |peer| (card, peer)))
        {
            if !Rc::ptr_eq(card, peer) {
                card.enter()?;
                // SAFETY: both contexts are alive.
                match unsafe { sys::cuCtxEnablePeerAccess(peer.device.borrow().context, 0) } {
                    // Copies then pass through the host.
                    CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED => {}
                    code => check(code)?,
                }
            }
        }
        let driver = cards[0].device.borrow().driver;
        [Library::Blas, Library::SolverMg]
            .into_iter()
            .try_for_each(|library| library.load(driver))?;
        let mut ordinals: Vec<i32> = (first as i32..).take(count).collect();
        let (mut handle, mut grid, count) = (null_mut(), null_mut(), count as i32);
        let order = mg::cusolverMgGridMapping_t::CUDALIBMG_GRID_MAPPING_COL_MAJOR;
        // SAFETY: the library is present, and `ordinals` has `count` elements.
        unsafe {
            checked(mg::cusolverMgCreate(&mut handle))?;
            checked(mg::cusolverMgDeviceSelect(handle, count, ordinals.as_mut_ptr()))?;
            checked(mg::cusolverMgCreateDeviceGrid(&mut grid, 1, count, ordinals.as_ptr(), order))?;
        }
        Ok(Self { cards, handle, grid })
    }

    fn shares<T>(&self, len: usize) -> Result<Vec<Buffer<T>>> {
        self.cards.iter().map(|card| Buffer::new(card, len)).collect()
    }

    /// Waits for the library's own streams too.
    fn wait(&self) -> Result<()> {
        self.cards.iter().try_for_each(|card| {
            card.enter()?;
            // SAFETY: the card's context is bound.
            check(unsafe { sys::cuCtxSynchronize() })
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
        let size = BLOCK_COLUMNS * height;
        self.wait()?;
        for (block, start) in (0..whole.len()).step_by(size).enumerate() {
            let share = shares[block % shares.len()].at(block / shares.len() * size);
            let (to, from) = if back { (whole.at(start), share) } else { (share, whole.at(start)) };
            let bytes = size.min(whole.len() - start) * size_of::<T>();
            // SAFETY: a share has room for whole blocks, and addresses are unique across cards.
            check(unsafe { sys::cuMemcpy(to, from, bytes) })?;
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
        let (mut layout, mut work_len, mut info) = (null_mut(), 0, 0);
        // SAFETY: the shares have the layout described, and the workspaces the length asked for.
        #[rustfmt::skip]
        let seconds = unsafe {
            checked(mg::cusolverMgCreateMatrixDesc(
                &mut layout, n as i64, n as i64, n as i64, BLOCK_COLUMNS as i64, kind, self.grid,
            ))?;
            checked(mg::cusolverMgGetrf_bufferSize(self.handle, side, side, a, 1, 1, layout, swaps, kind, &mut work_len))?;
            let work = self.shares::<T>(work_len as usize)?;
            let start = Instant::now();
            checked(mg::cusolverMgGetrf(
                self.handle, side, side, a, 1, 1, layout, swaps, kind, addresses(&work).as_mut_ptr(), work_len, &mut info,
            ))?;
            self.wait()?;
            checked(mg::cusolverMgDestroyMatrixDesc(layout))?;
            start.elapsed().as_secs_f64()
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
        unsafe {
            mg::cusolverMgDestroyGrid(self.grid);
            mg::cusolverMgDestroy(self.handle);
        }
    }
}
