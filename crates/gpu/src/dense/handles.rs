//! cuBLAS and cuSOLVER on a stream.

use std::ptr::null_mut;
use std::rc::Rc;

use cudarc::cublas::sys::{self as blas, cublasDiagType_t, cublasFillMode_t, cublasOperation_t};
use cudarc::cusolver::sys as solver;
use sparsum_matrix::Scalar;
use sparsum_solve::Result;

use crate::libraries::Library;
use crate::memory::Buffer;
use crate::stream::Stream;

const AS_IS: cublasOperation_t = cublasOperation_t::CUBLAS_OP_N;
const TURNED: cublasOperation_t = cublasOperation_t::CUBLAS_OP_T;
const LOWER: cublasFillMode_t = cublasFillMode_t::CUBLAS_FILL_MODE_LOWER;
const UNIT: cublasDiagType_t = cublasDiagType_t::CUBLAS_DIAG_UNIT;

/// A column-major matrix in device memory: its address, and the elements between its columns.
#[derive(Clone, Copy)]
pub struct View(pub u64, pub usize);

/// The element type of factors.
#[derive(Clone, Copy)]
pub struct Element {
    pub is_complex: bool,
    pub is_single: bool,
}

/// The arithmetic of a matrix product.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// Half-precision factors, with sums and results in single precision.
    Half,
    /// Single-precision data, multiplied by tensor cores with ten bits of mantissa.
    Tf32,
    /// Single precision.
    Single,
    /// Double precision.
    Double,
}

/// `c = alpha a b + beta c` for real matrices.
pub struct Product {
    pub arithmetic: Arithmetic,
    /// The rows and columns of `c`, and the length of the sums.
    pub sizes: [usize; 3],
    pub alpha_and_beta: [f64; 2],
    pub a_is_transposed: bool,
    pub a_b_c: [View; 3],
}

pub struct Blas {
    handle: blas::cublasHandle_t,
    pub stream: Rc<Stream>,
}

impl Blas {
    pub fn new(stream: &Rc<Stream>) -> Result<Self> {
        stream.enter()?;
        Library::Blas.load(stream.device.borrow().driver)?;
        let mut handle = null_mut();
        // SAFETY: the library is present, and the stream outlives the handle.
        unsafe {
            Library::Blas.check(blas::cublasCreate_v2(&mut handle))?;
            Library::Blas.check(blas::cublasSetStream_v2(handle, stream.handle.cast()))?;
        }
        Ok(Self { handle, stream: stream.clone() })
    }

    /// As with a kernel launch, the views must be as large as the sizes say.
    pub fn multiply(&self, product: &Product) -> Result<()> {
        use blas::{cublasComputeType_t::*, cudaDataType::*};
        let (input, output, compute) = match product.arithmetic {
            Arithmetic::Half => (CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F),
            Arithmetic::Tf32 => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32),
            Arithmetic::Single => (CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F),
            Arithmetic::Double => (CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F),
        };
        let (wide, narrow) = (&product.alpha_and_beta, product.alpha_and_beta.map(|x| x as f32));
        let [alpha, beta] = [0, 1].map(|i| match product.arithmetic {
            Arithmetic::Double => (&raw const wide[i]).cast(),
            _ => (&raw const narrow[i]).cast(),
        });
        let ([m, n, k], [a, b, c]) = (product.sizes.map(|size| size as i32), product.a_b_c);
        let turn = if product.a_is_transposed { TURNED } else { AS_IS };
        self.stream.enter()?;
        // SAFETY: the scalars have the type of the sums; see above for the views.
        #[rustfmt::skip]
        let status = unsafe { blas::cublasGemmEx(
            self.handle, turn, AS_IS, m, n, k, alpha, a.0 as _, input, a.1 as i32, b.0 as _, input,
            b.1 as i32, beta, c.0 as _, output, c.1 as i32, compute, blas::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        ) };
        Library::Blas.check(status)
    }

    /// `y = a x` for a square `a` that is stored row by row.
    pub fn apply<T: Scalar>(&self, a: &Buffer<T>, x: &Buffer<T>, y: &Buffer<T>) -> Result<()> {
        assert!(a.len() == x.len().pow(2) && x.len() == y.len() && size_of::<T>() >= 8);
        let (n, one, zero) = (x.len() as i32, Aligned([1.0, 0.0]), Aligned([0.0; 2]));
        let (one, zero, [a, x, y]) =
            (one.0.as_ptr(), zero.0.as_ptr(), [a, x, y].map(|v| v.pointer));
        macro_rules! call {
            ($function:ident) => {
                blas::$function(
                    self.handle,
                    TURNED,
                    n,
                    n,
                    one.cast(),
                    a as _,
                    n,
                    x as _,
                    1,
                    zero.cast(),
                    y as _,
                    1,
                )
            };
        }
        self.stream.enter()?;
        // SAFETY: the lengths were checked, and the function is the one for `T`.
        Library::Blas.check(unsafe {
            if T::IS_COMPLEX { call!(cublasZgemv_v2) } else { call!(cublasDgemv_v2) }
        })
    }

    /// Overwrites the `n` elements at `x` with `U⁻¹ L⁻¹ x`.
    pub fn substitute(&self, element: Element, n: usize, lu: View, x: u64) -> Result<()> {
        let upper =
            (cublasFillMode_t::CUBLAS_FILL_MODE_UPPER, cublasDiagType_t::CUBLAS_DIAG_NON_UNIT);
        self.stream.enter()?;
        [(LOWER, UNIT), upper].into_iter().try_for_each(|(triangle, diagonal)| {
            macro_rules! call {
                ($function:ident) => {
                    blas::$function(
                        self.handle,
                        triangle,
                        AS_IS,
                        diagonal,
                        n as i32,
                        lu.0 as _,
                        lu.1 as i32,
                        x as _,
                        1,
                    )
                };
            }
            // SAFETY: the function is the one for the element type of both arrays.
            Library::Blas.check(unsafe {
                match (element.is_complex, element.is_single) {
                    (false, true) => call!(cublasStrsv_v2),
                    (false, false) => call!(cublasDtrsv_v2),
                    (true, true) => call!(cublasCtrsv_v2),
                    (true, false) => call!(cublasZtrsv_v2),
                }
            })
        })
    }

    /// Overwrites `b`, of the given rows and columns, with `L⁻¹ b` in single precision.
    pub fn solve_lower(&self, is_complex: bool, sizes: [usize; 2], l: View, b: View) -> Result<()> {
        let ([m, n], one) = (sizes.map(|size| size as i32), Aligned([1f32, 0.0]));
        let side = blas::cublasSideMode_t::CUBLAS_SIDE_LEFT;
        macro_rules! call {
            ($function:ident) => {
                blas::$function(
                    self.handle,
                    side,
                    LOWER,
                    AS_IS,
                    UNIT,
                    m,
                    n,
                    one.0.as_ptr().cast(),
                    l.0 as _,
                    l.1 as i32,
                    b.0 as _,
                    b.1 as i32,
                )
            };
        }
        self.stream.enter()?;
        // SAFETY: the function is the one for the element type of both views.
        Library::Blas.check(unsafe {
            if is_complex { call!(cublasCtrsm_v2) } else { call!(cublasStrsm_v2) }
        })
    }
}

/// CUDA's complex numbers are aligned to their whole size.
#[repr(align(16))]
struct Aligned<T>([T; 2]);

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        self.stream.enqueue(|| Library::Blas.check(unsafe { blas::cublasDestroy_v2(self.handle) }));
    }
}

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
