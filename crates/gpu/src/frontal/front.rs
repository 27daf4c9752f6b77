//! What the kernels know of a front: `Front` in `front.cuh`, which explains the fields.

/// Pivots are chosen, and rows are solved for, in blocks of this side.
pub const SIDE: usize = 32;
/// The side of a tile of a product.
const TILE: usize = 64;

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Front {
    pub panels: [u64; 2],
    pub update: u64,
    pub pivots: u64,
    pub slots: u64,
    pub maps: u64,
    pub border: u64,
    pub delayed: u64,
    pub delays: usize,
    pub summed: usize,
    pub size: usize,
    pub eliminated: usize,
    pub first_pivot: usize,
    pub first_child: usize,
    pub children: usize,
    pub first_row: usize,
}

impl Front {
    /// The entries of one panel.
    pub fn panel(&self) -> usize {
        self.summed * self.size
    }

    /// Those that outlast the elimination, with so many sides.
    pub fn kept(&self, sides: usize) -> usize {
        sides * self.panel() + 2 * self.summed
    }

    pub fn update_entries(&self) -> usize {
        (self.size - self.summed).pow(2)
    }

    /// Those of its slots and its maps.
    pub fn indices(&self) -> usize {
        2 * self.summed + self.children * self.size
    }

    /// The tiles of one side that cover the columns from `begin` to `end`.
    pub fn tiles(&self, begin: usize, end: usize) -> usize {
        let [down, across] = [self.size, end].map(|end| end.saturating_sub(begin).div_ceil(TILE));
        across * down - across * across.saturating_sub(1) / 2
    }
}

/// `Outcome` in `front_pivots.cu`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Outcome {
    pub has_failed: u32,
    pub perturbed: u32,
    pub negative: usize,
    pub log_modulus: f64,
    pub half_turns: f64,
}
