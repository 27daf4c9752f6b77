//! Tuned launch shapes. Only launches that sum nothing over the grid are reshaped: there each
//! element is computed by the same instructions in any shape, so no result bit can change.

use std::path::PathBuf;

use super::cache::{Cache, Key, digest};
use super::grid::{BLOCK, Grid, NULL};
use super::properties::Properties;
use super::sources::{File, Unit, Variant};

/// The kernels that are tuned. Each loops over its work, so any grid covers it.
pub const KERNELS: [(File, &str); 5] = [
    (File::Vector, "axpby"),
    (File::Vector, "multiply_pointwise"),
    (File::Vector, "rescale"),
    (File::Operator, "multiply_slices"),
    (File::Operator, "multiply_rows"),
];
const VARIANTS: usize = 3;
/// Shapes are tuned on launches that fill the card; smaller ones keep the default.
const FEWEST_BLOCKS: usize = 1024;

/// Threads in a block, and how many of the default shape's threads each stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub threads: usize,
    pub fold: usize,
}

impl Shape {
    pub const DEFAULT: Self = Self { threads: BLOCK, fold: 1 };

    pub fn candidates() -> impl Iterator<Item = Self> {
        let folds = |threads| [1, 2, 4].map(|fold| Self { threads, fold });
        [64, 128, 256, 512, 1024].into_iter().flat_map(folds)
    }
}

/// The shape of each tuned kernel in each variant.
#[derive(Debug, Default, PartialEq)]
pub struct Shapes {
    table: [[Option<Shape>; VARIANTS]; KERNELS.len()],
    /// The launches that have taken a shape from the table.
    pub uses: usize,
}

/// The card, the driver and the kernels that shapes were tuned for.
#[derive(Clone, Copy)]
struct Tuned(u64);

impl Key for Tuned {
    fn key(self) -> (&'static str, u64) {
        ("shapes", self.0)
    }
}

fn place(card: &Properties) -> (Cache, Tuned) {
    let release = std::fs::read_to_string("/sys/module/nvidia/version").ok();
    let sources = [File::Vector, File::Operator].map(|file| Unit(file, Variant::Double).source());
    let model = (&card.name, card.multiprocessors, card.target.driver, release);
    (Cache::new(card.target), Tuned(digest((model, sources, KERNELS))))
}

impl Shapes {
    /// The stored shapes, or the defaults.
    pub fn cached(card: &Properties) -> Self {
        let (cache, key) = place(card);
        cache.load(key).and_then(|bytes| Self::decode(&bytes)).unwrap_or_default()
    }

    pub fn store(&self, card: &Properties) -> Option<PathBuf> {
        let (cache, key) = place(card);
        cache.store(key, &self.encode()).and_then(|()| cache.path(key))
    }

    /// Two bytes for each shape: its warps and its fold, or zeros.
    fn encode(&self) -> Vec<u8> {
        let pair = |shape: &Option<Shape>| {
            shape.map_or([0; 2], |shape| [(shape.threads / 32) as u8, shape.fold as u8])
        };
        self.table.as_flattened().iter().flat_map(pair).collect()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut shapes = Self::default();
        for (slot, pair) in shapes.table.as_flattened_mut().iter_mut().zip(bytes.chunks_exact(2)) {
            let stored = Shape { threads: 32 * usize::from(pair[0]), fold: pair[1].into() };
            *slot = Shape::candidates().find(|&shape| shape == stored);
        }
        (shapes.encode() == bytes).then_some(shapes)
    }

    pub fn slot(&mut self, unit: Unit, name: &str) -> Option<&mut Option<Shape>> {
        let kernel = KERNELS.iter().position(|&kernel| kernel == (unit.0, name))?;
        Some(&mut self.table[kernel][unit.1 as usize])
    }

    /// The grid to use for a launch whose arguments are `words`.
    pub fn reshape(&mut self, unit: Unit, name: &str, grid: Grid, words: &[u64]) -> Grid {
        // A product's arguments end with the place of its dot product, if it has one.
        let sums = unit.0 == File::Operator && words.last() != Some(&NULL);
        match self.slot(unit, name) {
            Some(&mut Some(Shape { threads, fold })) if !sums && grid.blocks >= FEWEST_BLOCKS => {
                self.uses += 1;
                let blocks = (grid.blocks * grid.threads).div_ceil(threads * fold);
                Grid { blocks, threads, ..grid }
            }
            _ => grid,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PRODUCT: Unit = Unit(File::Operator, Variant::Single);

    fn tuned() -> Shapes {
        let mut shapes = Shapes::default();
        *shapes.slot(PRODUCT, "multiply_rows").unwrap() = Some(Shape { threads: 64, fold: 2 });
        shapes
    }

    #[test]
    fn a_launch_that_sums_keeps_its_shape() {
        let grid = |words: &[u64]| {
            let grid = tuned().reshape(PRODUCT, "multiply_rows", Grid::threads(1 << 20), words);
            (grid.blocks, grid.threads)
        };
        assert_eq!(grid(&[7, NULL]), (8192, 64));
        assert_eq!(grid(&[7, 0x1000]), (4096, 256));
    }

    #[test]
    fn only_a_whole_table_of_known_shapes_is_read() {
        let mut bytes = tuned().encode();
        assert_eq!(Shapes::decode(&bytes), Some(tuned()));
        assert_eq!(Shapes::decode(&bytes[2..]), None);
        bytes[0] = 3;
        assert_eq!(Shapes::decode(&bytes), None);
    }
}
