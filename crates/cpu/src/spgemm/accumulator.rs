//! Sums multiples of short sparse rows, after Gustavson (1978).
//!
//! A loop for each short row would spend its time on mispredicted ends. So the terms of a batch are
//! first copied behind one another in vectors of a fixed width, and one loop then sums each result.

use std::ops::Range;

use sparsum_matrix::{Csr, Scalar, memory};

use crate::parallel::vectorized;
use crate::rows::buffer::{RowBuffer, Rows};
#[cfg(target_arch = "x86_64")]
use crate::simd::avx512::Avx512;
use crate::simd::prefetch::{AHEAD, prefetch, prefetch_rows};

/// Terms that wait to be summed: few enough to stay in the first cache.
const BATCH: usize = 512;
/// The places behind the last term that may be read or overwritten.
const SLACK: usize = 32;

/// Scratch for summing rows. Their columns come out in the order of first use.
pub struct RowSum<T> {
    columns: Vec<u32>,
    values: Vec<T>,
    /// Where each row's terms end.
    ends: Vec<usize>,
    /// The negated sum in each column. No sum is minus zero, so zero bits mean that there is none
    /// yet. The length is a power of two, so a mask keeps an index inside.
    negated: Vec<T>,
    trail: Option<Trail>,
}

/// The place of each term's sum in the output.
struct Trail {
    places: Vec<u16>,
    of_column: Vec<u16>,
}

impl<T: Scalar> RowSum<T> {
    pub fn new(cols: usize) -> Self {
        Self {
            columns: vec![0; 4 * BATCH],
            values: vec![T::ZERO; 4 * BATCH],
            ends: Vec::new(),
            negated: memory::zeroed(cols.next_power_of_two()),
            trail: None,
        }
    }

    /// The same, for a caller that wants the [places](Self::take_places) of the terms.
    pub fn recording(cols: usize) -> Self {
        Self {
            trail: Some(Trail { places: Vec::new(), of_column: memory::zeroed(cols) }),
            ..Self::new(cols)
        }
    }

    /// Where each term since the last call went in `out`, unless that is too long to number in 16
    /// bits or nothing is recorded.
    pub fn take_places(&mut self, out: &RowBuffer<T>) -> Option<Vec<u16>> {
        let trail = self.trail.as_mut()?;
        let places = (out.entries() <= u16::MAX.into()).then(|| trail.places.clone());
        trail.places.clear();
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
        let Self { columns, values, ends, negated, trail } = self;
        vectorized(
            #[inline(always)]
            || {
                let (sums, mask) = (negated.as_mut_ptr(), negated.len() - 1);
                let mut start = 0;
                for &end in &*ends {
                    // Each term makes way for the sum before it. A list of the new columns, written
                    // here, would make every load wait for the last one.
                    for (&column, value) in columns[start..end].iter().zip(&mut values[start..end])
                    {
                        // SAFETY: the mask keeps the index in range.
                        let sum = unsafe { &mut *sums.add(column as usize & mask) };
                        (*sum, *value) = (-(*value - *sum), *sum);
                    }
                    let terms = (&columns[start..end + SLACK], &values[start..end + SLACK]);
                    let before = out.entries();
                    // SAFETY: there is room for the terms and their slack, and the mask is as above.
                    unsafe {
                        out.push_written(
                            end + SLACK - start,
                            #[inline(always)]
                            |columns, values| {
                                let len = list_where_zero(terms, end - start, columns);
                                for k in 0..len {
                                    let sum = sums.add(columns.add(k).read() as usize & mask);
                                    values.add(k).write(-sum.replace(T::ZERO));
                                }
                                len
                            },
                        );
                    }
                    if let Some(trail) = trail {
                        trail.extend(&columns[start..end], out.rows().columns, before);
                    }
                    start = end;
                }
            },
        )
    }
}

/// Lists the columns of those among the first `len` terms whose real part has no bit set, and
/// returns their number.
///
/// # Safety
/// There are [`SLACK`] more terms, and `list` has room for all.
#[inline(always)]
unsafe fn list_where_zero<T: Scalar>(terms: (&[u32], &[T]), len: usize, list: *mut u32) -> usize {
    #[cfg(target_arch = "x86_64")]
    if let Some(lanes) = Avx512::detect() {
        // SAFETY: the caller's promise.
        return unsafe { lanes.list_where_zero(terms, len, list) };
    }
    terms.0[..len].iter().zip(terms.1).fold(0, |count, (&column, value)| {
        // SAFETY: the caller's promise.
        unsafe { list.add(count).write(column) };
        count + usize::from(value.re().to_bits() == 0)
    })
}

impl Trail {
    /// Notes the terms of the row that begins at `first` of the output's columns.
    #[inline(always)]
    fn extend(&mut self, terms: &[u32], output: &[u32], first: usize) {
        for (place, &column) in output.iter().enumerate().skip(first) {
            self.of_column[column as usize] = place as u16;
        }
        self.places.extend(terms.iter().map(|&column| self.of_column[column as usize]));
    }
}

/// The terms of a batch. Zero is added to each, so that none is minus zero.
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
        unsafe { self.values.add(place).write(value + T::ZERO) };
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
                self.values.add(self.len).write(value + T::ZERO);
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
                let values: [T; W] = std::array::from_fn(|lane| factor * values[lane] + T::ZERO);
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
