//! A row of dense tiles that is being summed. Each line of a tile fills a cache line, so that it is
//! loaded and stored whole.

use sparsum_matrix::{Scalar, memory};

use super::buffer::RowBuffer;
use super::tile_row::{LINE, Tile};
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Padded<T, const H: usize>(Tile<T, H, LINE>);

/// `H` rows as a list of tiles that are `W` columns wide.
pub struct TileSum<T, const H: usize, const W: usize> {
    /// Where each tile stands, counted in tiles.
    columns: Vec<u32>,
    tiles: Vec<Padded<T, H>>,
    /// One more than the place of each column in the list, or zero.
    places: Vec<u32>,
    #[cfg(target_arch = "x86_64")]
    lanes: (Option<Avx512<T>>, Option<Avx2<T>>),
}

impl<T: Scalar, const H: usize, const W: usize> TileSum<T, H, W> {
    pub fn new(cols: usize) -> Self {
        Self {
            columns: Vec::new(),
            tiles: Vec::new(),
            places: memory::zeroed(cols.div_ceil(W)),
            #[cfg(target_arch = "x86_64")]
            lanes: (Avx512::detect(), Avx2::detect()),
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.columns.drain(..).for_each(|column| self.places[column as usize] = 0);
        self.tiles.clear();
    }

    /// Adds `left * right` to the tile at a column.
    #[inline(always)]
    pub fn add_product<const G: usize>(
        &mut self,
        column: u32,
        left: &Tile<T, H, G>,
        right: [&[T; W]; G],
    ) {
        let place = &mut self.places[column as usize];
        if *place == 0 {
            self.columns.push(column);
            self.tiles.push(Padded([[T::ZERO; LINE]; H]));
            *place = self.columns.len() as u32;
        }
        let tile = &mut self.tiles[*place as usize - 1].0;
        #[cfg(target_arch = "x86_64")]
        match self.lanes {
            (Some(lanes), _) => return lanes.add_product(left, right, tile),
            (_, Some(lanes)) if W == 6 => return lanes.add_product(left, right, tile),
            _ => {}
        }
        for (line, left) in tile.iter_mut().zip(left) {
            let sums: &mut [T; W] = line.first_chunk_mut().expect("a tile fits its lines");
            *sums = (0..G)
                .fold(*sums, |sums, k| std::array::from_fn(|j| sums[j] + left[k] * right[k][j]));
        }
    }

    /// Appends the rows, each with every column of every tile.
    #[inline(always)]
    pub fn store_rows(&self, out: &mut RowBuffer<T>) {
        for i in 0..H {
            let runs = self.columns.iter().zip(&self.tiles);
            out.push_runs(runs.map(|(&column, tile)| (W as u32 * column, Self::line(tile, i))));
        }
    }

    /// Appends one row of tiles.
    #[inline(always)]
    pub fn store_tiles(&self, out: &mut RowBuffer<Tile<T, H, W>>) {
        let len = self.columns.len();
        // SAFETY: there is room for that many, and every line of each is written.
        unsafe {
            out.push_written(
                len,
                #[inline(always)]
                |columns, tiles| {
                    columns.copy_from_nonoverlapping(self.columns.as_ptr(), len);
                    for (place, tile) in self.tiles.iter().enumerate() {
                        for i in 0..H {
                            tiles
                                .add(place)
                                .cast::<[T; W]>()
                                .add(i)
                                .copy_from_nonoverlapping(Self::line(tile, i), 1);
                        }
                    }
                    len
                },
            );
        }
    }

    #[inline(always)]
    fn line(tile: &Padded<T, H>, i: usize) -> &[T; W] {
        tile.0[i].first_chunk().expect("a tile fits its lines")
    }
}
