//! cuSOLVER on a stream.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cusolver::sys as solver;
use sparsum_backend::Result;

use super::cublas::{Blas, Element, View};
use crate::runtime::buffer::Buffer;
use crate::runtime::library::call;
use crate::runtime::stream::Stream;
use crate::runtime::toolkit::{Part, Toolkit};

pub struct Solver {
    handle: solver::cusolverDnHandle_t,
    options: solver::cusolverDnParams_t,
    toolkit: Arc<Toolkit>,
    stream: Arc<Stream>,
}

macro_rules! cusolver {
    ($toolkit:expr, $name:ident $arguments:tt) => {
        call!($toolkit.solver()?, solver::$name $arguments).and_then(|status| Part::Solver.check(status))
    };
}

fn data_type(element: Element) -> solver::cudaDataType {
    use solver::cudaDataType::*;
    [[CUDA_R_64F, CUDA_R_32F], [CUDA_C_64F, CUDA_C_32F]][usize::from(element.is_complex)]
        [usize::from(element.is_single)]
}

impl Solver {
    /// The cuSOLVER that goes with this cuBLAS, on the same stream.
    pub fn beside(blas: &Blas) -> Result<Self> {
        let (toolkit, stream) = (blas.toolkit.clone(), blas.stream.clone());
        let (_current, mut handle) = (stream.enter()?, null_mut());
        // SAFETY: the calls fill one handle each, which the stream outlives.
        unsafe {
            cusolver!(toolkit, cusolverDnCreate(&mut handle))?;
            let mut new = Self { handle, options: null_mut(), toolkit, stream };
            cusolver!(new.toolkit, cusolverDnSetStream(handle, new.stream.handle().cast()))?;
            cusolver!(new.toolkit, cusolverDnCreateParams(&mut new.options)).map(|()| new)
        }
    }

    /// The bytes that factoring needs beside the matrix, on the device and on the host.
    pub fn workspace(&self, element: Element, sizes: [usize; 2], a: View) -> Result<[usize; 2]> {
        let ([m, n], kind) = (sizes.map(|size| size as i64), data_type(element));
        let (_current, mut on_device, mut on_host) = (self.stream.enter()?, 0, 0);
        // SAFETY: the call fills two integers, and does not read the matrix.
        #[rustfmt::skip]
        unsafe { cusolver!(self.toolkit, cusolverDnXgetrf_bufferSize(
            self.handle, self.options, m, n, kind, a.0 as _, a.1 as i64, kind, &mut on_device, &mut on_host,
        )) }?;
        Ok([on_device, on_host])
    }

    /// Factors a tall or square matrix in place, and writes a 64-bit swap for each column.
    /// A zero pivot is no error here: it shows on the diagonal.
    pub fn factor(&self, element: Element, sizes: [usize; 2], a: View, swaps: u64) -> Result<()> {
        let ([m, n], kind) = (sizes.map(|size| size as i64), data_type(element));
        let (_current, [on_device, on_host]) =
            (self.stream.enter()?, self.workspace(element, sizes, a)?);
        let (info, work) =
            (Buffer::<i32>::new(&self.stream, 1)?, Buffer::<u8>::new(&self.stream, on_device)?);
        let mut host_work = vec![0u8; on_host];
        // SAFETY: the workspaces have the sizes asked for, and live until the work is done.
        #[rustfmt::skip]
        let result = unsafe { cusolver!(self.toolkit, cusolverDnXgetrf(
            self.handle, self.options, m, n, kind, a.0 as _, a.1 as i64, swaps as _, kind,
            work.pointer as _, on_device, host_work.as_mut_ptr().cast(), on_host, info.pointer as _,
        )) };
        result.and(if on_host > 0 { self.stream.synchronize() } else { Ok(()) })
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again.
        self.stream.device.context.release(|| unsafe {
            if !self.options.is_null() {
                _ = cusolver!(self.toolkit, cusolverDnDestroyParams(self.options));
            }
            cusolver!(self.toolkit, cusolverDnDestroy(self.handle))
        });
    }
}
