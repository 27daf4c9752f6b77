//! What is installed, and whether it works together.

use std::path::Path;
use std::sync::Arc;

use sparsum_backend::{Error, Result};

use super::noise::PROBE;
use super::sensors::start_nvml;
use crate::dense::DenseCard;
use crate::runtime::buffer::Buffer;
use crate::runtime::driver::{self, version_name};
use crate::runtime::grid::Grid;
use crate::runtime::launch::fields;
use crate::runtime::library::Library;
use crate::runtime::nvrtc::Nvrtc;
use crate::runtime::pool::free_and_total;
use crate::runtime::properties::{Properties, Target};
use crate::runtime::stream::Stream;
use crate::runtime::toolkit::{Part, Toolkit, blas_version, solver_version};

/// Without a driver or a card, libraries are sought as if for this one.
const ANY_TARGET: Target = Target { driver: 13_000, architecture: 75 };

/// The driver or a library.
#[derive(PartialEq)]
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
    /// How many times faster single precision is than double.
    pub precision_ratio: usize,
    /// The memory that is free, and all of it, in bytes.
    pub memory: [usize; 2],
    /// Whether a kernel compiles, runs and gives the right answer.
    pub kernel: Result<()>,
    /// Whether cuBLAS and cuSOLVER start on it.
    pub dense: Result<()>,
    /// Its libraries, where they are not those of the first card.
    pub own_libraries: Vec<Component>,
}

/// Everything that was found.
pub struct Inventory {
    /// The driver, and then the libraries of the first card.
    pub components: Vec<Component>,
    /// The cards by their numbers, or why each could not be opened.
    pub cards: Vec<(usize, Result<Card>)>,
}

impl Component {
    fn new(name: &'static str, found: Result<(String, &Path)>) -> Self {
        let path = found.as_ref().ok().map(|found| found.1.display().to_string());
        Self { name, version: found.map(|found| found.0), path }
    }

    /// A library that cannot be asked for its version, which is in its file's name.
    fn by_file(name: &'static str, library: Result<&Library>) -> Self {
        let version = |path: &Path| Some(path.to_str()?.rsplit_once(".so.")?.1.to_owned());
        Self::new(name, library.map(|it| (version(&it.path).unwrap_or_default(), &*it.path)))
    }
}

/// Looks at one card or at all of them.
pub fn inventory(only: Option<usize>) -> Inventory {
    let started = driver::start();
    let ordinals: Vec<_> = match (&started, only) {
        (Err(_), _) => Vec::new(),
        (Ok(_), Some(only)) => vec![only],
        (Ok(count), None) => (0..(*count).max(1)).collect(),
    };
    let version = driver::version().unwrap_or(ANY_TARGET.driver);
    let first = ordinals.iter().find_map(|&ordinal| Properties::of(ordinal).ok());
    let target = first.map_or(Target { driver: version, ..ANY_TARGET }, |card| card.target);
    let mut components = libraries(target);
    let cards = ordinals.into_iter().map(|n| (n, examine(n, target, &components))).collect();

    let nvml = start_nvml();
    let release = nvml.as_ref().ok().and_then(|nvml| nvml.0.sys_driver_version().ok());
    let release = release.map(|release| format!("{release}, ")).unwrap_or_default();
    let driver = Component {
        name: "driver",
        version: started.map(|_| format!("{release}CUDA {}", version_name(version))),
        path: driver::library().ok().map(|library| library.path.display().to_string()),
    };
    let nvml = nvml.as_ref().map_err(Error::clone);
    let nvml = nvml.map(|(nvml, path)| (nvml.sys_nvml_version().unwrap_or_default(), &**path));
    components.insert(0, driver);
    // Scripts know the places of the first six.
    components.insert(5, Component::new("NVML", nvml));
    Inventory { components, cards }
}

/// The libraries that a card gets: four that we call, and then those that they load.
fn libraries(target: Target) -> Vec<Component> {
    let (nvrtc, toolkit) = (Nvrtc::find(target), Toolkit::find(target));
    let (nvrtc, toolkit) = (nvrtc.as_ref().map_err(Error::clone), toolkit.as_ref());
    let asked =
        |part: Part, library: Result<&Library>, version: fn(&Library) -> Result<[i32; 3]>| {
            let text = |[major, minor, patch]: [i32; 3]| format!("{major}.{minor}.{patch}");
            Component::new(part.name(), library.and_then(|it| Ok((text(version(it)?), &*it.path))))
        };
    // Neither cuSOLVER loads without cuBLAS.
    let with_blas = |part: Part| part.required(Ok(toolkit.ok()), target);
    let solver_mg = with_blas(Part::SolverMg).and_then(Toolkit::solver_mg);
    let mut components = vec![
        Component::new(
            "NVRTC",
            nvrtc.clone().map(|it| (version_name(it.version), &*it.library.path)),
        ),
        asked(Part::Blas, toolkit.map(|it| &it.blas).map_err(Error::clone), blas_version),
        asked(Part::Solver, with_blas(Part::Solver).and_then(Toolkit::solver), solver_version),
        Component::by_file(Part::SolverMg.name(), solver_mg.as_ref().map_err(Error::clone)),
    ];
    let builtins = nvrtc.ok().and_then(|nvrtc| nvrtc.builtins.as_ref());
    let blas_lt = toolkit.ok().and_then(|toolkit| toolkit.blas_lt.as_ref());
    for (name, library) in [("cuBLASLt", blas_lt), ("built-ins", builtins)] {
        components.extend(library.map(|library| Component::by_file(name, Ok(library))));
    }
    components
}

/// `shown` are the libraries for the `first` card.
fn examine(ordinal: usize, first: Target, shown: &[Component]) -> Result<Card> {
    let stream = Stream::open(ordinal)?;
    let (card, memory) =
        (&stream.device.properties, stream.enter().and_then(|_current| free_and_total())?);
    let mut own_libraries = if card.target == first { Vec::new() } else { libraries(card.target) };
    own_libraries.retain(|library| !shown.contains(library));
    Ok(Card {
        name: card.name.clone(),
        uuid: card.uuids()?.own,
        architecture: card.target.architecture,
        multiprocessors: card.multiprocessors,
        precision_ratio: card.precision_ratio,
        memory,
        kernel: run_kernel(&stream),
        dense: DenseCard::open(ordinal, None).map(drop),
        own_libraries,
    })
}

/// Compiles afresh, since a cached kernel says nothing about the compiler.
fn run_kernel(stream: &Arc<Stream>) -> Result<()> {
    const WORDS: usize = 3000;
    stream.device.modules.lock().load_afresh(PROBE)?;
    let words: Vec<u32> = (0..WORDS as u32).map(|word| word % 3).collect();
    let (x, zeros) = (Buffer::from_host(stream, &words)?, Buffer::<u32>::zeroed(stream, WORDS)?);
    let count = Buffer::<u64>::zeroed(stream, 1)?;
    stream.launch(
        PROBE,
        "count_differences",
        Grid::threads(WORDS),
        &fields![WORDS, x, zeros, count],
    );
    match count.element(0)? as usize == WORDS / 3 * 2 {
        true => Ok(()),
        false => {
            Err(Error::Device("a kernel ran but counted wrongly; do not trust this card".into()))
        }
    }
}
