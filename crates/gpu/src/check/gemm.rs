//! One half-precision product by our tensor-core kernel and by cuBLAS.

use cudarc::driver::sys::CUfunction_attribute;
use sparsum_backend::{Error, Result, host_memory};

use super::operands::{ALPHA, Accuracy, BETA, Operands};
use crate::dense::cublas::{Arithmetic, Blas, Product, View};
use crate::runtime::buffer::Buffer;
use crate::runtime::driver::cu;
use crate::runtime::grid::{BLOCK, Grid};
use crate::runtime::launch::fields;
use crate::runtime::sources::{File, Unit, Variant};
use crate::runtime::stream::Stream;

const WMMA: Unit = Unit(File::Wmma, Variant::Double);
const KERNEL: &str = "multiply_tiles";
/// The rows and columns of C that a block of the kernel computes.
const BLOCK_SIDES: [usize; 2] = [128, 256];
const TIMED_RUNS: usize = 5;

/// The product by one implementation.
pub struct GemmRun {
    /// The median time.
    pub seconds: f64,
    /// Sampled entries against exact sums.
    pub accuracy: Accuracy,
}

/// Both products.
pub struct Gemm {
    /// By our kernel.
    pub wmma: GemmRun,
    /// By cuBLAS.
    pub cublas: GemmRun,
    /// Every entry of one against the other.
    pub agreement: Accuracy,
}

/// Allows the kernel its shared memory, and returns its grid.
fn prepare(stream: &Stream, stride: usize) -> Result<Grid> {
    let (_current, device) = (stream.enter()?, &stream.device);
    let (depth, stages) = match device.properties.target.architecture {
        ..70 => return Err(Error::Device(format!("the {} has no tensor cores", device.name()))),
        90 => (64, 4),
        _ => (32, 2),
    };
    let [rows, columns] = BLOCK_SIDES;
    let shared_bytes = stages * 2 * (rows + columns) * (depth + 8);
    let limit = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let function = device.modules.lock().function(WMMA, KERNEL)?;
    // SAFETY: the function is loaded.
    unsafe { cu!(cuFuncSetAttribute(function, limit, shared_bytes as i32)) }?;
    Ok(Grid { blocks: stride / rows * (stride / columns), threads: BLOCK, shared_bytes })
}

/// Computes `C = αAB + βC` for random square matrices both ways.
pub fn gemm(device: usize, side: usize) -> Result<Gemm> {
    let (stream, stride) = (Stream::open(device)?, side.next_multiple_of(BLOCK_SIDES[1]));
    let (blas, grid) = (Blas::new(&stream)?, prepare(&stream, stride)?);
    stream.check_room(12 * (stride * stride) as u64)?;
    host_memory::check_room(12 * (stride * stride) as u64)?;
    let operands = Operands::new(side, side, BLOCK_SIDES[1]);
    let upload = |matrix| Buffer::from_host(&stream, &operands.halves(matrix));
    let (a, b) = (upload(0)?, upload(1)?);
    let start = Buffer::from_host(&stream, &operands.start())?;
    let c = Buffer::<f32>::new(&stream, start.len())?;
    let run = |multiply: &dyn Fn() -> Result<()>| -> Result<_> {
        let once = |_| {
            c.copy_from(0, &start);
            stream.time(multiply)
        };
        let mut times = (0..=TIMED_RUNS).map(once).collect::<Result<Vec<_>>>()?.split_off(1);
        times.sort_by(f64::total_cmp);
        let result = c.to_host()?;
        Ok((GemmRun { seconds: times[TIMED_RUNS / 2], accuracy: operands.judge(&result) }, result))
    };
    let (wmma, ours) = run(&|| {
        stream.launch(WMMA, KERNEL, grid, &fields![stride, ALPHA, a, b, BETA, c]);
        Ok(())
    })?;
    // cuBLAS sees C transposed, so it computes Bᵀ Aᵀ.
    let (cublas, theirs) = run(&|| {
        blas.multiply(&Product {
            arithmetic: Arithmetic::Half,
            sizes: [side; 3],
            alpha_and_beta: [ALPHA, BETA],
            a_is_transposed: true,
            a_b_c: [b.pointer, a.pointer, c.pointer].map(|start| View(start, stride)),
        })
    })?;
    Ok(Gemm { wmma, cublas, agreement: operands.compare(&ours, &theirs) })
}
