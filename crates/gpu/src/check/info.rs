//! What is installed, and whether it works together.

use cudarc::cublas::sys as blas;
use cudarc::cusolver::sys as solver;
use cudarc::driver::sys;
use sparsum_backend::{Error, Result};

use super::sensors::start_nvml;
use crate::dense::DenseCard;
use crate::driver::{self, check, version_name};
use crate::launch::{Grid, launch};
use crate::libraries::{Library, loaded_path};
use crate::memory::Buffer;
use crate::nvrtc::Nvrtc;
use crate::sources::{File, Unit, Variant};
use crate::stream::Stream;

/// Without a driver, libraries are sought as if for this one.
const NEWEST_DRIVER: i32 = 13_000;

/// The driver or a library.
pub struct Component {
    /// Its name.
    pub name: &'static str,
    /// Its version, or what is wrong and how to mend it.
    pub version: Result<String>,
    /// The file that was loaded.
    pub path: Option<String>,
}

/// A card that could be opened.
pub struct Card {
    /// The product name.
    pub name: String,
    /// The identifier that nvidia-smi shows.
    pub uuid: String,
    /// The compute capability, times ten.
    pub architecture: i32,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// The memory that is free, and all of it, in bytes.
    pub memory: [usize; 2],
    /// Whether a kernel compiles, runs and gives the right answer.
    pub kernel: Result<()>,
    /// Whether cuBLAS and cuSOLVER start on it.
    pub dense: Result<()>,
}

/// Everything that was found.
pub struct Inventory {
    /// The driver, and then the libraries.
    pub components: Vec<Component>,
    /// The cards by their numbers, or why each could not be opened.
    pub cards: Vec<(usize, Result<Card>)>,
}

/// Looks at one card or at all of them.
pub fn inventory(only: Option<usize>) -> Inventory {
    let started = driver::start();
    let (driver, count) = started.clone().unwrap_or((NEWEST_DRIVER, 0));
    let ordinals = only.map_or_else(|| (0..count.max(1)).collect(), |only| vec![only]);
    let cards: Vec<_> = ordinals
        .into_iter()
        .filter(|_| started.is_ok())
        .map(|ordinal| (ordinal, examine(ordinal)))
        .collect();
    let architecture = cards.iter().find_map(|card| Some(card.1.as_ref().ok()?.architecture));
    let compiler = match architecture {
        Some(architecture) => Nvrtc::find(driver, architecture),
        None => Nvrtc::any().map_or_else(|| Nvrtc::find(driver, 75), Ok),
    };
    let nvml = start_nvml();
    let release = nvml.as_ref().ok().and_then(|nvml| nvml.sys_driver_version().ok());
    let release = release.map(|release| format!("{release}, ")).unwrap_or_default();
    let component = |name, stem, version| Component { name, version, path: loaded_path(stem) };
    let library = |library: Library| {
        component(library.name(), library.stem(), library.load(driver).map(|()| version(library)))
    };
    let nvml_version = |nvml: &nvml_wrapper::Nvml| nvml.sys_nvml_version().unwrap_or_default();
    let components = vec![
        component(
            "driver",
            "libcuda",
            started.map(|_| format!("{release}CUDA {}", version_name(driver))),
        ),
        component(
            "NVRTC",
            "libnvrtc",
            compiler.as_ref().map(|found| version_name(found.version())).map_err(Error::clone),
        ),
        library(Library::Blas),
        library(Library::Solver),
        library(Library::SolverMg),
        component("NVML", "libnvidia-ml", nvml.as_ref().map(nvml_version).map_err(Error::clone)),
    ];
    Inventory { components, cards }
}

/// The version of a library that is loaded.
fn version(library: Library) -> String {
    macro_rules! parts {
        ($sys:ident::$function:ident) => {{
            use $sys::libraryPropertyType::*;
            [MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL].map(|part| {
                let mut number = 0;
                // SAFETY: the library is present, and the call fills one integer.
                unsafe { $sys::$function(part, &mut number) };
                number.to_string()
            })
        }};
    }
    match library {
        Library::Blas => parts!(blas::cublasGetProperty).join("."),
        Library::Solver => parts!(solver::cusolverGetProperty).join("."),
        // It cannot be asked; its file's name says.
        Library::SolverMg => loaded_path(library.stem())
            .and_then(|path| Some(path.rsplit_once(".so.")?.1.to_owned()))
            .unwrap_or_default(),
    }
}

fn examine(ordinal: usize) -> Result<Card> {
    let (stream, mut memory) = (Stream::open(ordinal)?, [0; 2]);
    let [free, total] = &mut memory;
    // SAFETY: the call fills two integers.
    check(unsafe { sys::cuMemGetInfo_v2(free, total) })?;
    let (kernel, dense) = (run_kernel(&stream), DenseCard::open(ordinal, None).map(drop));
    let device = stream.device.borrow();
    Ok(Card {
        name: device.name().into(),
        uuid: device.uuid()?,
        architecture: device.architecture,
        multiprocessors: device.multiprocessors,
        memory,
        kernel,
        dense,
    })
}

/// Compiles afresh, since a cached kernel says nothing about the compiler.
fn run_kernel(stream: &std::rc::Rc<Stream>) -> Result<()> {
    const WORDS: usize = 3000;
    {
        let (mut device, unit) = (stream.device.borrow_mut(), Unit(File::Probe, Variant::Double));
        let compiler = Nvrtc::find(device.driver, device.architecture)?;
        let code = compiler.compile(unit, device.architecture)?.0;
        device.load_code(unit, &code)?;
    }
    let words: Vec<u32> = (0..WORDS as u32).map(|word| word % 3).collect();
    let (x, zeros) = (Buffer::from_host(stream, &words)?, Buffer::<u32>::zeroed(stream, WORDS)?);
    let count = Buffer::<u64>::zeroed(stream, 1)?;
    launch!(x, Probe::<f64>::count_differences, Grid::threads(WORDS), WORDS, x, zeros, count);
    match count.element(0)? as usize == WORDS / 3 * 2 {
        true => Ok(()),
        false => {
            Err(Error::Device("a kernel ran but counted wrongly; do not trust this card".into()))
        }
    }
}
