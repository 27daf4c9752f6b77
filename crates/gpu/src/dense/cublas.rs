//! cuBLAS on a stream.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cublas::sys::{self as blas, cublasDiagType_t, cublasFillMode_t, cublasOperation_t};
use sparsum_backend::Result;
use sparsum_matrix::Scalar;

use crate::runtime::buffer::Buffer;
use crate::runtime::library::call;
use crate::runtime::stream::Stream;
use crate::runtime::toolkit::{Part, Toolkit};

const AS_IS: cublasOperation_t = cublasOperation_t::CUBLAS_OP_N;
const TURNED: cublasOperation_t = cublasOperation_t::CUBLAS_OP_T;

/// A column-major matrix in device memory: its address, and the elements between its columns.
#[derive(Clone, Copy)]
pub struct View(pub u64, pub usize);

/// The element type of factors.
#[derive(Clone, Copy)]
pub struct Element {
    pub is_complex: bool,
    pub is_single: bool,
}

/// One of the two triangles that share a matrix.
#[derive(Clone, Copy)]
pub enum Factor {
    L,
    U,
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
    pub toolkit: Arc<Toolkit>,
    pub stream: Arc<Stream>,
}

macro_rules! cublas {
    ($toolkit:expr, $name:ident $arguments:tt) => {
        call!($toolkit.blas, blas::$name $arguments).and_then(|status| Part::Blas.check(status))
    };
}

impl Blas {
    pub fn new(stream: &Arc<Stream>) -> Result<Self> {
        Self::of(Arc::new(Toolkit::find(stream.device.properties.target)?), stream)
    }

    pub fn of(toolkit: Arc<Toolkit>, stream: &Arc<Stream>) -> Result<Self> {
        let (_current, mut handle) = (stream.enter()?, null_mut());
        // SAFETY: the first call fills one handle, which the stream outlives.
        unsafe {
            cublas!(toolkit, cublasCreate_v2(&mut handle))?;
            let new = Self { handle, toolkit, stream: stream.clone() };
            cublas!(new.toolkit, cublasSetStream_v2(handle, stream.handle().cast())).map(|()| new)
        }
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
        let _current = self.stream.enter()?;
        // SAFETY: the scalars have the type of the sums; see above for the views.
        #[rustfmt::skip]
        let result = unsafe { cublas!(self.toolkit, cublasGemmEx(
            self.handle, turn, AS_IS, m, n, k, alpha, a.0 as _, input, a.1 as i32, b.0 as _, input,
            b.1 as i32, beta, c.0 as _, output, c.1 as i32, compute, blas::cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
        )) };
        result
    }

    /// `y = a x` for a square `a` that is stored row by row, and any number of columns.
    pub fn apply<T: Scalar>(&self, a: &Buffer<T>, x: &Buffer<T>, y: &Buffer<T>) -> Result<()> {
        let side = a.len().isqrt();
        assert!(x.len().is_multiple_of(side) && x.len() == y.len() && size_of::<T>() >= 8);
        let (n, columns, handle) = (side as i32, (x.len() / side) as i32, self.handle);
        let scalars = [Aligned([1f64, 0.0]), Aligned([0.0; 2])];
        let [one, zero] = scalars.each_ref().map(|scalar| scalar.0.as_ptr());
        let [a, x, y] = [a, x, y].map(|buffer| buffer.pointer);
        #[rustfmt::skip]
        macro_rules! by_columns {
            ($one_column:ident, $many:ident) => {
                match columns {
                    1 => cublas!(self.toolkit, $one_column(handle, TURNED, n, n, one.cast(), a as _, n, x as _, 1, zero.cast(), y as _, 1)),
                    _ => cublas!(self.toolkit, $many(handle, TURNED, AS_IS, n, columns, n, one.cast(), a as _, n, x as _, n, zero.cast(), y as _, n)),
                }
            };
        }
        let _current = self.stream.enter()?;
        // SAFETY: the lengths were checked, and the function is the one for `T`.
        unsafe {
            match T::IS_COMPLEX {
                true => by_columns!(cublasZgemv_v2, cublasZgemm_v2),
                false => by_columns!(cublasDgemv_v2, cublasDgemm_v2),
            }
        }
    }

    /// Overwrites `b`, of the given rows and columns, with `L⁻¹ b` or `U⁻¹ b`.
    pub fn substitute(
        &self,
        element: Element,
        factor: Factor,
        sizes: [usize; 2],
        lu: View,
        b: View,
    ) -> Result<()> {
        use {cublasDiagType_t::*, cublasFillMode_t::*};
        let (half, diagonal) = match factor {
            Factor::L => (CUBLAS_FILL_MODE_LOWER, CUBLAS_DIAG_UNIT),
            Factor::U => (CUBLAS_FILL_MODE_UPPER, CUBLAS_DIAG_NON_UNIT),
        };
        let ([m, n], handle) = (sizes.map(|size| size as i32), self.handle);
        let side = blas::cublasSideMode_t::CUBLAS_SIDE_LEFT;
        let (narrow, wide) = (Aligned([1f32, 0.0]), Aligned([1f64, 0.0]));
        #[rustfmt::skip]
        macro_rules! by_columns {
            ($one_column:ident, $many:ident, $one:ident) => {
                match n {
                    1 => cublas!(self.toolkit, $one_column(handle, half, AS_IS, diagonal, m, lu.0 as _, lu.1 as i32, b.0 as _, 1)),
                    _ => cublas!(self.toolkit, $many(handle, side, half, AS_IS, diagonal, m, n, $one.0.as_ptr().cast(), lu.0 as _, lu.1 as i32, b.0 as _, b.1 as i32)),
                }
            };
        }
        let _current = self.stream.enter()?;
        // SAFETY: the function is the one for the element type of both views.
        unsafe {
            match (element.is_complex, element.is_single) {
                (false, true) => by_columns!(cublasStrsv_v2, cublasStrsm_v2, narrow),
                (false, false) => by_columns!(cublasDtrsv_v2, cublasDtrsm_v2, wide),
                (true, true) => by_columns!(cublasCtrsv_v2, cublasCtrsm_v2, narrow),
                (true, false) => by_columns!(cublasZtrsv_v2, cublasZtrsm_v2, wide),
            }
        }
    }
}

/// CUDA's complex numbers are aligned to their whole size.
#[repr(align(16))]
struct Aligned<T>([T; 2]);

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        let destroy = || unsafe { cublas!(self.toolkit, cublasDestroy_v2(self.handle)) };
        self.stream.device.context.release(destroy);
    }
}
