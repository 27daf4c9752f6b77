//! cuSOLVER on a stream.

use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::cusolver::sys as solver;
use sparsum_backend::Result;

use super::cublas::{Element, View};
use crate::libraries::Library;
use crate::memory::Buffer;
use crate::stream::Stream;

pub struct Solver {
    handle: solver::cusolverDnHandle_t,
    options: solver::cusolverDnParams_t,
    stream: Rc<Stream>,
}

impl Solver {
    pub fn new(stream: &Rc<Stream>) -> Result<Self> {
        stream.enter()?;
        Library::Solver.load(stream.device.borrow().driver)?;
        let (mut handle, mut options) = (null_mut(), null_mut());
        // SAFETY: the library is present, and the stream outlives the handle.
        unsafe {
            Library::Solver.check(solver::cusolverDnCreate(&mut handle))?;
            Library::Solver.check(solver::cusolverDnSetStream(handle, stream.handle.cast()))?;
            Library::Solver.check(solver::cusolverDnCreateParams(&mut options))?;
        }
        Ok(Self { handle, options, stream: stream.clone() })
    }

    /// Factors a tall or square matrix in place, and writes a 64-bit swap for each column.
    /// A zero pivot is no error here: it shows on the diagonal.
    pub fn factor(&self, element: Element, sizes: [usize; 2], a: View, swaps: u64) -> Result<()> {
        use solver::cudaDataType::*;
        let kind = [[CUDA_R_64F, CUDA_R_32F], [CUDA_C_64F, CUDA_C_32F]]
            [usize::from(element.is_complex)][usize::from(element.is_single)];
        let ([m, n], stride) = (sizes.map(|size| size as i64), a.1 as i64);
        let (mut on_device, mut on_host, info) = (0, 0, Buffer::<i32>::new(&self.stream, 1)?);
        // SAFETY: the workspaces have the sizes asked for, and live until the work is done.
        #[rustfmt::skip]
        unsafe {
            Library::Solver.check(solver::cusolverDnXgetrf_bufferSize(
                self.handle, self.options, m, n, kind, a.0 as _, stride, kind, &mut on_device, &mut on_host,
            ))?;
            let (work, mut host_work) = (Buffer::<u8>::new(&self.stream, on_device)?, vec![0u8; on_host]);
            Library::Solver.check(solver::cusolverDnXgetrf(
                self.handle, self.options, m, n, kind, a.0 as _, stride, swaps as _, kind,
                work.pointer as _, on_device, host_work.as_mut_ptr().cast(), on_host, info.pointer as _,
            ))?;
            if on_host > 0 {
                self.stream.synchronize()?;
            }
        };
        Ok(())
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again.
        self.stream.enqueue(|| unsafe {
            Library::Solver.check(solver::cusolverDnDestroyParams(self.options))?;
            Library::Solver.check(solver::cusolverDnDestroy(self.handle))
        });
    }
}
