//! Times the launch shapes of the solver's kernels, checks the winners, and stores them.

use std::path::PathBuf;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute;
use sparsum_backend::{Coefficient, Epilogue, Error, Kernels, Result, Storage, random_unit};
use sparsum_matrix::{Complex64, Csr, Scalar};

use crate::backend::Cuda;
use crate::runtime::device::Device;
use crate::runtime::driver::cu;
use crate::runtime::shapes::{KERNELS, Shape, Shapes};
use crate::runtime::sources::{File, Unit, Variant};
use crate::runtime::stream::Stream;

/// Odd, so that every kernel has a ragged end, and too large for a card's cache.
const VECTOR_LENGTH: usize = (1 << 23) + 77;
const MATRIX_ROWS: usize = (1 << 21) + 77;
const LAUNCHES: usize = 10;
const PASSES: usize = 3;
/// A shape must take less than this share of the default's time; the rest is noise.
const MARGIN: f64 = 0.98;

/// The best shape of one kernel in one precision.
pub struct Winner {
    /// The kernel.
    pub kernel: &'static str,
    /// `single`, `double` or `complex`.
    pub precision: &'static str,
    /// The threads of a block.
    pub threads: usize,
    /// How many of the default shape's threads each stands for.
    pub fold: usize,
    /// The time of a launch in this shape.
    pub seconds: f64,
    /// The time in the default shape.
    pub default_seconds: f64,
    /// The shapes that the kernel cannot be launched in.
    pub skipped: usize,
    /// Whether it agrees with the CPU, and with the default shape bit for bit.
    pub is_right: bool,
}

/// The outcome of tuning.
pub struct Tuning {
    /// One for each kernel and precision.
    pub winners: Vec<Winner>,
    /// Where they are stored: nowhere if one is wrong or the cache cannot be written.
    pub path: Option<PathBuf>,
}

/// Tunes a card.
pub fn tune(device: usize) -> Result<Tuning> {
    let cuda = Cuda::new(Device::open(device)?)?;
    cuda.load_complex_kernels()?;
    let mut tuner = Tuner { stream: cuda.stream.clone(), cuda, winners: Vec::new() };
    *tuner.stream.shapes.lock() = Shapes::default();
    tuner.tune_all::<f64, f32>("single")?;
    tuner.tune_all::<f64, f64>("double")?;
    tuner.tune_all::<Complex64, Complex64>("complex")?;
    let Tuner { stream, winners, .. } = tuner;
    let store = || stream.shapes.lock().store(&stream.device.properties);
    let path = winners.iter().all(|winner| winner.is_right).then(store).flatten();
    Ok(Tuning { winners, path })
}

struct Tuner {
    cuda: Cuda,
    stream: Arc<Stream>,
    winners: Vec<Winner>,
}

/// Scripts know two kernels by other names.
fn reported_name(kernel: &'static str) -> &'static str {
    match kernel {
        "axpby" => "combine",
        "multiply_pointwise" => "weigh",
        other => other,
    }
}

fn random<T: Scalar>(index: usize, seed: u32) -> T {
    T::from_parts(random_unit(index, seed), random_unit(index, !seed))
}

/// Seven diagonals, which are stored in slices; or rows too uneven for that.
fn matrix<T: Scalar>(is_regular: bool) -> Csr<T> {
    let row = |i: usize| {
        let count = if is_regular { 7 } else { 4 + 96 * usize::from(i.is_multiple_of(32)) };
        let columns = (0..count).map(move |k| i + 37 * k).filter(|&j| j < MATRIX_ROWS);
        columns.map(move |j| (j, random(i ^ (j << 8), 3)))
    };
    Csr::from_rows(MATRIX_ROWS, (0..MATRIX_ROWS).map(row)).expect("the columns are in range")
}

impl Tuner {
    /// Tunes the kernels for `T`, whose setup matrices hold `Wide`.
    fn tune_all<Wide: Scalar, T: Scalar>(&mut self, precision: &'static str) -> Result<()> {
        let cuda = self.cuda.clone();
        for (file, kernel) in KERNELS {
            let len = if file == File::Vector { VECTOR_LENGTH } else { MATRIX_ROWS };
            let [x, w] = [1, 2].map(|seed| (0..len).map(|i| random(i, seed)).collect::<Vec<T>>());
            let (on_x, on_w, mut y) = (cuda.vector(&x)?, cuda.vector(&w)?, cuda.zeros::<T>(len)?);
            let a = (file == File::Operator)
                .then(|| Arc::new(matrix::<Wide>(kernel == "multiply_slices")));
            let converted = a
                .as_ref()
                .map(|a| cuda.to_solve_format::<Wide, T>(&cuda.upload(a)?, 1.0))
                .transpose()?;
            let factor = Coefficient::<Cuda, T>::real;
            let launch = |y: &mut _| match (kernel, &converted) {
                (_, Some(a)) => cuda.apply(a, &on_x, y, Epilogue::Residual(&on_w)),
                ("axpby", _) => cuda.axpby(factor(0.3), &on_x, factor(0.7), y),
                ("multiply_pointwise", _) => cuda.multiply_pointwise(0.3, &on_w, &on_x, y),
                _ => cuda.convert::<T, T>(0.3, &on_x, y),
            };
            let on_cpu = |i: usize| {
                let (x_at, w) = (|j: usize| x[j].cast::<Wide>(), w[i].cast::<Wide>());
                match (kernel, &a) {
                    (_, Some(a)) => a.row(i).fold(w, |rest, (j, value)| rest - value * x_at(j)),
                    ("axpby", _) => x_at(i).scaled(0.3) + w.scaled(0.7),
                    ("multiply_pointwise", _) => (w * x_at(i)).scaled(0.3),
                    _ => x_at(i).scaled(0.3),
                }
            };
            let unit = Unit(file, Variant::of::<T>());
            let (shape, mut winner) = self.race(unit, kernel, precision, &mut || launch(&mut y))?;

            // A product's dot product is included, to show that it keeps the default shape.
            let mut result = |shape| {
                self.set(unit, kernel, shape);
                let dot = cuda.number::<T>()?;
                converted
                    .iter()
                    .for_each(|a| cuda.apply(a, &on_x, &mut y, Epilogue::Dot(&on_w, &dot)));
                y.write(&w)?;
                launch(&mut y);
                Ok::<_, Error>([y.to_host()?, cuda.read(&[&dot])?].concat())
            };
            let (plain, tuned) = (result(None)?, result(shape)?);
            // No row has more than a hundred terms, each of them at most about one.
            let bound = 1e3 * if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
            winner.is_right = bytemuck::cast_slice::<T, u8>(&plain)
                == bytemuck::cast_slice::<T, u8>(&tuned)
                && (0..len).all(|i| (tuned[i].cast::<Wide>() - on_cpu(i)).modulus() <= bound);
            self.winners.push(winner);
        }
        Ok(())
    }

    fn set(&self, unit: Unit, kernel: &str, shape: Option<Shape>) {
        *self.stream.shapes.lock().slot(unit, kernel).expect("a tuned kernel") = shape;
    }

    /// The most threads in a block that the kernel's registers and launch bounds allow.
    fn most_threads(&self, unit: Unit, kernel: &'static str) -> Result<usize> {
        let (function, mut most) = (self.stream.device.modules.lock().function(unit, kernel)?, 0);
        let _current = self.stream.enter()?;
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        // SAFETY: the function is loaded, and the call fills one integer.
        unsafe { cu!(cuFuncGetAttribute(&mut most, attribute, function)) }?;
        Ok(most as usize)
    }

    /// The fastest shape, unless that is the default, and its record, which is yet to be checked.
    fn race(
        &self,
        unit: Unit,
        kernel: &'static str,
        precision: &'static str,
        launch: &mut dyn FnMut(),
    ) -> Result<(Option<Shape>, Winner)> {
        let most = self.most_threads(unit, kernel)?;
        let (fit, unfit): (Vec<_>, Vec<_>) =
            Shape::candidates().partition(|shape| shape.threads <= most);
        let mut times: Vec<(Shape, f64)> = fit.into_iter().map(|shape| (shape, f64::MAX)).collect();
        let uses = self.stream.shapes.lock().uses;
        // Whole passes, so that a drifting clock favours no shape.
        for _ in 0..PASSES {
            for (shape, least) in &mut times {
                self.set(unit, kernel, Some(*shape));
                let seconds = self.stream.time(|| {
                    (0..LAUNCHES).for_each(|_| launch());
                    Ok(())
                })?;
                *least = least.min(seconds / LAUNCHES as f64);
            }
        }
        assert!(self.stream.shapes.lock().uses > uses, "the workload did not reach {kernel}");
        let default = *times.iter().find(|time| time.0 == Shape::DEFAULT).expect("it always fits");
        let faster = times.into_iter().filter(|time| time.1 < MARGIN * default.1);
        let best = faster.min_by(|a, b| a.1.total_cmp(&b.1));
        let (Shape { threads, fold }, seconds) = best.unwrap_or(default);
        let (default_seconds, skipped) = (default.1, unfit.len());
        let winner = Winner {
            kernel: reported_name(kernel),
            precision,
            threads,
            fold,
            seconds,
            default_seconds,
            skipped,
            is_right: false,
        };
        Ok((best.map(|best| best.0), winner))
    }
}
