//! Sums multiples of short sparse rows, after Gustavson (1978).
//!
//! A loop for each short row would spend its time on mispredicted ends. So the terms of a batch are
//! first copied behind one another in vectors of a fixed width. A loop on integers alone finds the place of each
//! one's sum, and another adds up the whole batch, in which no row waits for the one before it. Rows of many
//! terms are [spread out](super::spread) instead.

use std::hint::select_unpredictable;
use std::ops::Range;

use sparsum_matrix::{Csr, Scalar, memory};

use super::spread::Spread;
use crate::rows::buffer::{RowBuffer, Rows};
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_rows};

/// Terms that wait to be summed: few enough to stay in the first cache.
const BATCH: usize = 512;
/// The places behind the last term that may be overwritten.
const SLACK: usize = 16;
/// From so many terms a row, spreading them out is quicker; with hundreds it takes half the time.
const MANY_TERMS: usize = 36;

/// Scratch for summing rows. Their columns come out in the order of first use.
pub struct RowSum<T> {
    columns: Vec<u32>,
    values: Vec<T>,
    /// Where each row's terms end.
    ends: Vec<usize>,
    /// For each column, the number of the last sum that it had. The length is a power of two, so a mask keeps an index inside.
    marks: Vec<u32>,
    /// The number of the next sum, which is above all marks.
    next: u32,
    /// The place of each term's sum among those of the batch.
    places: Vec<u32>,
    /// The same in the output, for all batches, if that is recorded.
    trail: Option<Vec<u16>>,
    spread: Option<Spread<T>>,
}

impl<T: Scalar> RowSum<T> {
    pub fn new(cols: usize) -> Self {
        Self {
            columns: vec![0; 4 * BATCH],
            values: vec![T::ZERO; 4 * BATCH],
            ends: Vec::new(),
            marks: memory::zeroed(cols.next_power_of_two()),
            next: 1,
            places: Vec::new(),
            trail: None,
            spread: Spread::new(cols),
        }
    }

    /// The same, for a caller that wants the [places](Self::take_places) of the terms.
    pub fn recording(cols: usize) -> Self {
        Self { trail: Some(Vec::new()), spread: None, ..Self::new(cols) }
    }

    /// Where each term since the last call went in `out`, unless that is too long to number in 16
    /// bits or nothing is recorded.
    pub fn take_places(&mut self, out: &RowBuffer<T>) -> Option<Vec<u16>> {
        let trail = self.trail.as_mut()?;
        let places = (out.entries() <= u16::MAX.into()).then(|| trail.clone());
        trail.clear();
        places
    }

    /// Appends to `out`, for each of `rows`, the sum of the terms that `add` gives for it.
    #[inline(always)]
    pub fn sum_rows(
        &mut self,
        mut rows: Range<usize>,
        out: &mut RowBuffer<T>,
        mut add: impl FnMut(&mut Terms<'_, T>, usize),
    ) {
        while !rows.is_empty() {
            self.ends.clear();
            let mut terms = Terms::new(&mut self.columns, &mut self.values);
            for row in rows.by_ref() {
                add(&mut terms, row);
                self.ends.push(terms.len);
                if terms.len >= BATCH {
                    break;
                }
            }
            self.settle(out);
        }
    }

    #[inline(never)]
    fn settle(&mut self, out: &mut RowBuffer<T>) {
        let Self { columns, values, ends, marks, next, places, trail, spread } = self;
        let len = ends.last().copied().unwrap_or(0);
        if let Some(spread) = spread.as_mut().filter(|_| len >= MANY_TERMS * ends.len()) {
            return spread.push_rows((columns, values), ends, out);
        }
        // All rows but the last have fewer terms than a batch, and none has more sums than columns.
        if u64::from(*next) + len.min(BATCH + marks.len()) as u64 > u32::MAX.into() {
            marks.fill(0);
            *next = 1;
        }
        if places.len() < len {
            places.resize(len, 0);
        }
        let (base, mask) = (*next, marks.len() - 1);
        let (mut start, mut count) = (0, base);
        for end in ends.iter_mut() {
            let first = count;
            // No address depends on a mark: a list of the new columns would make every load wait for the last one.
            for (&column, place) in columns[start..*end].iter().zip(&mut places[start..*end]) {
                // SAFETY: the mask keeps the index in range.
                let mark = unsafe { marks.get_unchecked_mut(column as usize & mask) };
                let is_new = *mark < first;
                let own = select_unpredictable(is_new, count, *mark);
                (*mark, *place) = (own, own - base);
                count += u32::from(is_new);
            }
            start = std::mem::replace(end, (count - base) as usize);
        }
        *next = count;
        let before = out.entries();
        let (own_columns, sums) = out.push_zero_rows(ends);
        for ((&place, &column), &value) in places[..len].iter().zip(&*columns).zip(&*values) {
            // SAFETY: a place is below the end of the last row.
            unsafe {
                *own_columns.get_unchecked_mut(place as usize) = column;
                *sums.get_unchecked_mut(place as usize) += value;
            }
        }
        if let Some(trail) = trail {
            trail.extend(places[..len].iter().map(|&place| (before + place as usize) as u16));
        }
    }
}

/// The terms of a batch.
///
/// It holds pointers, so that they and the count stay in registers.
pub struct Terms<'a, T> {
    vectors: (&'a mut Vec<u32>, &'a mut Vec<T>),
    columns: *mut u32,
    values: *mut T,
    len: usize,
    /// What the vectors hold, less the places that may be overwritten.
    room: usize,
}

impl<'a, T: Scalar> Terms<'a, T> {
    #[inline(always)]
    fn new(columns: &'a mut Vec<u32>, values: &'a mut Vec<T>) -> Self {
        Self {
            columns: columns.as_mut_ptr(),
            values: values.as_mut_ptr(),
            len: 0,
            room: columns.len() - SLACK,
            vectors: (columns, values),
        }
    }

    #[inline(always)]
    fn reserve(&mut self, more: usize) {
        #[cold]
        fn grow<T: Scalar>(columns: &mut Vec<u32>, values: &mut Vec<T>, len: usize) {
            columns.resize(len, 0);
            values.resize(len, T::ZERO);
        }
        if self.len + more > self.room {
            let (columns, values) = &mut self.vectors;
            self.room = 2 * (self.len + more);
            grow(columns, values, self.room + SLACK);
            (self.columns, self.values) = (columns.as_mut_ptr(), values.as_mut_ptr());
        }
    }

    /// The place of the next term.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Forgets the terms of the current row from a place on.
    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Changes the value of a term.
    #[inline(always)]
    pub fn set(&mut self, place: usize, value: T) {
        assert!(place < self.len);
        // SAFETY: just checked.
        unsafe { self.values.add(place).write(value) };
    }

    /// Adds the terms whose flag is set, without a branch on the flag.
    #[inline(always)]
    pub fn add_kept(&mut self, terms: impl ExactSizeIterator<Item = (u32, T, bool)>) {
        let most = terms.len();
        self.reserve(most);
        for (column, value, keep) in terms.take(most) {
            // SAFETY: there is room for `most` more.
            unsafe {
                self.columns.add(self.len).write(column);
                self.values.add(self.len).write(value);
            }
            self.len += usize::from(keep);
        }
    }

    /// Adds a multiple of one row, in copies of `W` entries.
    #[inline(always)]
    pub fn add_row<const W: usize>(&mut self, factor: T, a: &Rows<'_, T>, row: usize) {
        const { assert!(W <= SLACK) };
        let span = a.span(row);
        if span.end + W > a.columns.len() {
            return self.add_kept(a.row(row).map(|(column, value)| (column, factor * value, true)));
        }
        self.reserve(span.end - span.start);
        let mut done = 0;
        loop {
            // SAFETY: both ends were just checked. What lies beyond the row's end is not counted.
            unsafe {
                let (columns, values) = a.window::<W>(span.start + done);
                let values: [T; W] = std::array::from_fn(|lane| factor * values[lane]);
                self.columns.add(self.len + done).cast::<[u32; W]>().write(columns);
                self.values.add(self.len + done).cast::<[T; W]>().write(values);
            }
            done += W;
            if done >= span.end - span.start {
                break;
            }
        }
        self.len += span.end - span.start;
    }

    /// Adds, for each entry of one row of `weights`, that multiple of the row that `find` gives for
    /// its column. The rows of later entries are requested from memory meanwhile.
    #[inline(always)]
    pub fn add_rows<'b, const W: usize>(
        &mut self,
        weights: &Csr<T>,
        row: usize,
        find: impl Fn(usize) -> (&'b Rows<'b, T>, usize),
    ) {
        let (span, columns, distance) =
            (weights.span(row), weights.columns(), 96 / W.ilog2() as usize);
        prefetch_rows(weights, row);
        for (entry, &factor) in span.clone().zip(&weights.values()[span]) {
            if let Some(&far) = columns.get(entry + 2 * distance) {
                if W > 4 {
                    prefetch(weights.values(), entry + AHEAD / 16);
                    prefetch(columns, entry + AHEAD / 16);
                }
                let (a, row) = find(far as usize);
                prefetch(a.offsets, row);
                let (a, row) = find(columns[entry + distance] as usize);
                a.prefetch::<W>(row);
            }
            let (a, row) = find(columns[entry] as usize);
            self.add_row::<W>(factor, a, row);
        }
    }
}

#[cfg(test)]
mod tests {
    use sparsum_backend::random_unit;

    use super::*;

    #[test]
    fn rows_are_summed_alike_when_the_marks_start_again() {
        let sums = |next: u32| {
            let (mut sum, mut out) =
                (RowSum::<f64> { next, spread: None, ..RowSum::new(50) }, RowBuffer::default());
            let terms = |row: usize| {
                (0..row % 30).map(move |k| ((row + k * k) as u32 % 50, k as f64, true))
            };
            sum.sum_rows(0..400, &mut out, |all, row| all.add_kept(terms(row)));
            (
                out.rows().offsets.to_vec(),
                out.rows().columns.to_vec(),
                out.rows().values.to_vec(),
                sum.next,
            )
        };
        let (early, late) = (sums(1), sums(u32::MAX - 2000));
        assert!(late.3 < early.3);
        assert_eq!((early.0, early.1, early.2), (late.0, late.1, late.2));
    }

    #[test]
    fn spreading_gives_the_same_bits_where_terms_are_zero_or_cancel() {
        let sums = |mut sum: RowSum<f64>| {
            let mut out = RowBuffer::default();
            let term = |k: usize| {
                let pick =
                    |choices: usize, seed| (random_unit(k, seed).abs() * 1e6) as usize % choices;
                (pick(90, 1) as u32, [-0.0, 0.0, 1.0, -1.0, 0.1][pick(5, 2)], true)
            };
            sum.sum_rows(0..200, &mut out, |all, row| {
                all.add_kept((row * row..row * row + row).map(term))
            });
            let Rows { offsets, columns, values } = out.rows();
            (offsets.to_vec(), columns.to_vec(), bytemuck::cast_slice::<_, u64>(values).to_vec())
        };
        assert_eq!(sums(RowSum::new(90)), sums(RowSum { spread: None, ..RowSum::new(90) }));
    }
}
