//! The Galerkin product `r (a p)`.
//!
//! Each chunk of rows of `a p` is made just before the first wave of coarse rows that needs it, and
//! its memory is used again after the last. So for a banded matrix only a band of it ever exists.

use std::ops::Range;
use std::sync::Mutex;

use sparsum_backend::CANCELLATION;
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use super::accumulator::RowSum;
use super::block_product::{NodeProduct, return_if_blocked};
use super::product::multiply_rows;
use super::replay::{Piece, Record};
use crate::coarsen::truncate::push_sparsified;
use crate::parallel::{PIECE, Workspaces, duplicate, map_ranges, rows_per_piece, vectorized};
use crate::rows::block_row::Block;
use crate::rows::buffer::{RowBuffer, Rows};
use crate::rows::builder::{Builder, Fill};
use crate::rows::measures::diagonal_entry;

/// How the two products were summed, and the pattern of the result.
pub struct Recording {
    fine: Record,
    coarse: Record,
    columns: Vec<u32>,
}

impl Recording {
    /// The product again, for an `a` with the old pattern.
    pub fn replay<T: Scalar>(&self, r: &Csr<T>, a: &Csr<T>, p: &Csr<T>) -> Csr<T> {
        let mut values = self.coarse.multiply_after(&self.fine, [r, a, p]);
        let offsets = duplicate(&self.coarse.offsets);
        for (row, ends) in offsets.windows(2).enumerate().filter(|(_, ends)| ends[1] - ends[0] == 1)
        {
            values[ends[0]] = unless_noise(values[ends[0]], r, a, row);
        }
        // SAFETY: the pattern is that of the recorded product.
        unsafe { Csr::new_unchecked(p.cols(), offsets, duplicate(&self.columns), values) }
    }
}

/// What else a Galerkin product does.
#[derive(Clone, Copy, PartialEq)]
pub enum Extra {
    Nothing,
    /// Returns a recording, unless the product goes by blocks or has very long rows.
    Record,
    /// Sparsifies the result by this share.
    Sparsify(f64),
}

pub fn galerkin<T: Scalar>([r, a, p]: [&Csr<T>; 3], extra: Extra) -> (Csr<T>, Option<Recording>) {
    let records = extra == Extra::Record;
    assert_eq!((r.cols(), a.cols()), (a.rows(), p.rows()));
    if !matches!(extra, Extra::Sparsify(_)) && r.rows() == p.cols() && r.cols() == p.rows() {
        return_if_blocked!(p, by_blocks(r, a, p));
    }
    let sums =
        Workspaces::new(
            || if records { RowSum::recording(p.cols()) } else { RowSum::new(p.cols()) },
        );
    let wholes = Workspaces::new(RowBuffer::default);
    let pieces = [(); 2].map(|()| Mutex::new(Vec::new()));
    let note = |stage: usize, rows, sum: &mut RowSum<T>, out: &RowBuffer<T>| {
        let ends = || out.rows().offsets[1..].iter().map(|&end| end as u16).collect();
        let piece = sum.take_places(out).map(|places| Piece { rows, ends: ends(), places });
        pieces[stage].lock().expect("a push does not panic").push(piece);
    };
    let fine = |rows: Range<usize>, out: &mut RowBuffer<T>| {
        sums.with(|sum| {
            multiply_rows(a, rows.clone(), p, sum, out);
            note(0, rows, sum, out);
        })
    };
    let product = in_chunks::<T, T, 1>([r, a, p], 1, &fine, &|rows, band, out| {
        let multiply = |out: &mut RowBuffer<T>| {
            sums.with(|sum| {
                vectorized(
                    #[inline(always)]
                    || {
                        sum.sum_rows(
                            rows.clone(),
                            out,
                            #[inline(always)]
                            |terms, row| terms.add_rows::<16>(r, row, |middle| band.find(middle)),
                        )
                    },
                );
                note(1, rows.clone(), sum, out);
            });
            for (place, row) in rows.clone().enumerate() {
                if let (_, [only]) = out.row_mut(place) {
                    *only = unless_noise(*only, r, a, row);
                }
            }
        };
        match extra {
            Extra::Sparsify(share) => wholes.with(|whole| {
                whole.clear();
                multiply(whole);
                push_sparsified(whole.rows(), rows.start, share, out);
            }),
            _ => multiply(out),
        }
    });
    let [fine, coarse] =
        pieces.map(|pieces| pieces.into_inner().ok()?.into_iter().collect::<Option<Vec<_>>>());
    let recording = fine.zip(coarse).filter(|_| records).map(|(fine, coarse)| Recording {
        fine: Record::new(a.rows(), fine),
        coarse: Record::new(r.rows(), coarse),
        columns: duplicate(product.columns()),
    });
    (product, recording)
}

fn by_blocks<T: Scalar, const G: usize, const W: usize>(
    r: &Csr<T>,
    a: &Csr<T>,
    p: &Csr<T>,
) -> (Csr<T>, Option<Recording>) {
    let fine = Workspaces::new(|| NodeProduct::<T, G, G, W>::new(a.cols(), p.cols()));
    let coarse = Workspaces::new(|| NodeProduct::<T, W, G, W>::new(r.cols(), p.cols()));
    let product = in_chunks::<T, Block<T, G, W>, G>(
        [r, a, p],
        W,
        &|rows, out| fine.with(|own| own.times_rows(a, rows, p, out)),
        &|rows, band, out| {
            coarse.with(|own| own.times_blocks(r, rows, |node| band.find(node), out))
        },
    );
    (product, None)
}

/// The chunks of `a p` that exist at one time. Each has `1 << shift` rows of values or of blocks.
struct Band<'a, E> {
    chunks: Vec<Rows<'a, E>>,
    shift: u32,
}

impl<'a, E> Band<'a, E> {
    /// The chunk of a row, and its place there.
    #[inline(always)]
    fn find(&self, row: usize) -> (&Rows<'a, E>, usize) {
        let chunk = row >> self.shift;
        (&self.chunks[chunk], row - (chunk << self.shift))
    }
}

type Coarse<'a, T, E> = &'a (dyn Fn(Range<usize>, &Band<'_, E>, &mut RowBuffer<T>) + Sync);

/// `fine` makes rows of `a p`, of which `G` share a row of elements `E`. `coarse` makes those of the
/// result, in multiples of `group`.
fn in_chunks<T: Scalar, E: Copy + Send + Sync, const G: usize>(
    [r, a, p]: [&Csr<T>; 3],
    group: usize,
    fine: Fill<'_, E>,
    coarse: Coarse<'_, T, E>,
) -> Csr<T> {
    let room = PIECE * size_of::<T>() / size_of::<E>();
    let shift = rows_per_piece(a).div_ceil(G).ilog2();
    // Short rows of `r` still give long ones, and a recording numbers a piece's entries in 16 bits.
    let piece = rows_per_piece(r).min(rows_per_piece(a)).div_ceil(2).next_multiple_of(group);
    let (mut builder, mut spare) = (Builder::new((r.rows(), p.cols()), piece), Vec::new());
    let mut chunks: Vec<RowBuffer<E>> =
        std::iter::repeat_with(RowBuffer::default).take(a.rows().div_ceil(G << shift)).collect();
    for [born, dying] in lifetimes::<T, G>(r, builder.wave(), shift) {
        let mut made: Vec<(usize, Option<RowBuffer<E>>)> =
            born.into_iter().map(|chunk| (chunk, spare.pop())).collect();
        parallel::for_each(made.iter_mut(), Grain::One, |(chunk, out)| {
            let out = out.get_or_insert_with(|| RowBuffer::with_capacity(1 << shift, room));
            out.clear();
            fine((G * *chunk) << shift..a.rows().min((G * (*chunk + 1)) << shift), out);
        });
        made.into_iter().for_each(|(chunk, rows)| chunks[chunk] = rows.expect("just made"));
        let band = Band { chunks: chunks.iter().map(RowBuffer::rows).collect(), shift };
        builder.add_wave(&|rows, out| coarse(rows, &band, out));
        spare.extend(dying.into_iter().map(|chunk| std::mem::take(&mut chunks[chunk])));
    }
    builder.finish()
}

/// For each wave of rows of `r`, the chunks of its columns that it uses first, and last.
fn lifetimes<T: Scalar, const G: usize>(
    r: &Csr<T>,
    wave: usize,
    shift: u32,
) -> Vec<[Vec<usize>; 2]> {
    let chunks = r.cols().div_ceil(G << shift);
    let uses = map_ranges(r.rows(), wave, |rows| {
        let mut is_used = vec![false; chunks];
        let columns = &r.columns()[r.offsets()[rows.start]..r.offsets()[rows.end]];
        columns.iter().for_each(|&column| is_used[(column as usize / G) >> shift] = true);
        (0..chunks).filter(|&chunk| is_used[chunk]).collect::<Vec<_>>()
    });
    let mut spans = vec![None; chunks];
    for (wave, used) in uses.iter().enumerate() {
        used.iter().for_each(|&chunk| spans[chunk].get_or_insert([wave; 2])[1] = wave);
    }
    let mut events = vec![[Vec::new(), Vec::new()]; uses.len()];
    for (chunk, span) in spans.into_iter().enumerate() {
        if let Some([first, last]) = span {
            events[first][0].push(chunk);
            events[last][1].push(chunk);
        }
    }
    events
}

/// A row's only entry, or zero if it is far below the size that it would have had nothing cancelled.
#[cold]
fn unless_noise<T: Scalar>(only: T, r: &Csr<T>, a: &Csr<T>, row: usize) -> T {
    let terms =
        r.row(row).map(|(i, weight)| weight.modulus_squared() * diagonal_entry(a, i).modulus());
    if only.modulus() < CANCELLATION * terms.sum::<f64>() { T::ZERO } else { only }
}

#[cfg(test)]
mod tests {
    use sparsum_backend::random_unit;

    use super::*;
    use crate::spgemm::transpose::transpose;

    #[test]
    fn a_replay_gives_the_bits_of_the_product_wherever_its_band_lies() {
        const ROWS: usize = 400_000;
        let row = |i: usize| [0, 1, 700].map(|k| ((i + k) % ROWS, random_unit(i + k, k as u32)));
        let a = Csr::from_rows(ROWS, (0..ROWS).map(row)).unwrap();
        let other = a.map(|i, j, _| random_unit(i + 3 * j, 9));
        // In order, backwards, and with a long stretch of rows that no coarse one needs.
        let orders: [fn(usize) -> Option<usize>; 3] = [
            |i| Some(i / 2),
            |i| Some((ROWS - 1 - i) / 2),
            |i| (i / 100_000 != 1).then_some(i / 2),
        ];
        let two = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        for coarse in orders {
            let weights = |i: usize| coarse(i).into_iter().flat_map(|j| [(j, 0.7), (j + 1, 0.3)]);
            let p = Csr::from_rows(ROWS / 2 + 1, (0..ROWS).map(weights)).unwrap();
            let r = transpose(&p, false);
            let recording = galerkin([&r, &a, &p], Extra::Record).1.unwrap();
            let replayed = two.install(|| recording.replay(&r, &other, &p));
            assert!(replayed == galerkin([&r, &other, &p], Extra::Nothing).0);
        }
    }
}
