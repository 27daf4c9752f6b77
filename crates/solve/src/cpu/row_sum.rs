//! Sums multiples of short sparse rows, after Gustavson (1978).
//!
//! A loop for each short row would spend its time on mispredicted ends. So rows are first copied
//! behind one another in vectors of a fixed width, and one long loop then sums all the terms.

use sparsum_matrix::{Csr, Scalar, memory};

use super::parallel::prefetch;

/// Terms that wait to be summed: few enough to stay in the first cache.
const WAITING: usize = 512;
/// The widest copy.
const SLACK: usize = 16;

/// Borrowed compressed rows.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub offsets: &'a [usize],
    pub columns: &'a [u32],
    pub values: &'a [T],
}

impl<'a, T: Scalar> From<&'a Csr<T>> for Rows<'a, T> {
    #[inline(always)]
    fn from(a: &'a Csr<T>) -> Self {
        Self { offsets: a.offsets(), columns: a.columns(), values: a.values() }
    }
}

/// The sum of one row: its columns come out in the order of their first use.
pub struct RowSum<T> {
    term_columns: [u32; WAITING + SLACK],
    term_values: [T; WAITING + SLACK],
    terms: usize,
    /// A dense row and its marks. Their length is a power of two, so a mask keeps an index inside.
    sums: Vec<T>,
    used: Vec<u8>,
    columns: Vec<u32>,
    len: usize,
    trail: Option<Trail>,
}

/// The place of each term's sum among the entries that have been drained since it was last taken.
struct Trail {
    places: Vec<u16>,
    of_column: Vec<u16>,
    drained: usize,
}

impl<T: Scalar> RowSum<T> {
    pub fn new(cols: usize) -> Self {
        let slots = cols.next_power_of_two();
        Self {
            term_columns: [0; _],
            term_values: [T::ZERO; _],
            terms: 0,
            sums: vec![T::ZERO; slots],
            used: vec![0; slots],
            columns: memory::zeroed(slots + 1),
            len: 0,
            trail: None,
        }
    }

    /// The same, for a caller that wants the [places](Self::take_places) of the terms.
    pub fn recording(cols: usize) -> Self {
        let trail =
            Trail { places: Vec::new(), of_column: vec![0; cols.next_power_of_two()], drained: 0 };
        Self { trail: Some(trail), ..Self::new(cols) }
    }

    /// Where each term went among the entries that were drained since the last call, unless those
    /// were too many to number in 16 bits or nothing is recorded.
    pub fn take_places(&mut self) -> Option<Vec<u16>> {
        let trail = self.trail.as_mut()?;
        let places =
            (std::mem::take(&mut trail.drained) <= u16::MAX.into()).then(|| trail.places.clone());
        trail.places.clear();
        places
    }

    /// Adds the terms whose flag is set, without a branch on the flag.
    #[inline(always)]
    pub fn add_kept(&mut self, terms: impl IntoIterator<Item = (u32, T, bool)>) {
        let mut count = self.terms;
        for (column, value, keep) in terms {
            if count >= WAITING {
                self.make_room(std::mem::take(&mut count));
            }
            self.term_columns[count] = column;
            self.term_values[count] = value;
            count += usize::from(keep);
        }
        self.terms = count;
    }

    #[cold]
    fn make_room(&mut self, terms: usize) {
        self.terms = terms;
        self.settle();
    }

    /// Adds a multiple of one row, in copies of `W` entries.
    #[inline(always)]
    pub fn add_row<const W: usize>(&mut self, factor: T, a: &Rows<'_, T>, row: usize) {
        self.terms = self.append::<W>(self.terms, factor, a, row);
    }

    /// Adds, for each entry of one row of `weights`, that multiple of the row that `find` gives for
    /// its column. The rows of later entries are requested from memory meanwhile.
    #[inline(always)]
    pub fn add_rows<'a, const W: usize>(
        &mut self,
        weights: &Csr<T>,
        row: usize,
        find: impl Fn(usize) -> (&'a Rows<'a, T>, usize),
    ) {
        let (span, mut terms) = (weights.span(row), self.terms);
        let (columns, distance) = (weights.columns(), 96 / W.ilog2() as usize);
        for (entry, &factor) in span.clone().zip(&weights.values()[span]) {
            if let Some(&far) = columns.get(entry + 2 * distance) {
                let (a, row) = find(far as usize);
                prefetch(a.offsets, row);
                let (a, row) = find(columns[entry + distance] as usize);
                let start = a.offsets.get(row).copied().unwrap_or(0);
                prefetch(a.columns, start);
                (0..W).step_by(8).for_each(|lane| prefetch(a.values, start + lane));
                prefetch(a.values, start + W - 1);
                if W > 4 {
                    prefetch(a.columns, start + W - 1);
                }
            }
            let (a, row) = find(columns[entry] as usize);
            terms = self.append::<W>(terms, factor, a, row);
        }
        self.terms = terms;
    }

    /// Takes and returns the number of waiting terms, which then stays in a register.
    #[inline(always)]
    fn append<const W: usize>(
        &mut self,
        mut terms: usize,
        factor: T,
        a: &Rows<'_, T>,
        row: usize,
    ) -> usize {
        const { assert!(W <= SLACK) };
        let &[mut entry, end] = a.offsets[row..].first_chunk().expect("a row has two ends");
        loop {
            if terms >= WAITING || entry + W > a.columns.len().min(a.values.len()) {
                return self.append_one_by_one(terms, factor, a, entry..end);
            }
            // SAFETY: both copies were just checked. What lies beyond the row's end is not counted.
            unsafe {
                let columns = a.columns.as_ptr().add(entry).cast::<[u32; W]>().read();
                let values = a.values.as_ptr().add(entry).cast::<[T; W]>().read();
                let values: [T; W] = std::array::from_fn(|lane| factor * values[lane]);
                self.term_columns.as_mut_ptr().add(terms).cast::<[u32; W]>().write(columns);
                self.term_values.as_mut_ptr().add(terms).cast::<[T; W]>().write(values);
            }
            if entry + W >= end {
                return terms + end - entry;
            }
            (entry, terms) = (entry + W, terms + W);
        }
    }

    #[cold]
    fn append_one_by_one(
        &mut self,
        terms: usize,
        factor: T,
        a: &Rows<'_, T>,
        entries: std::ops::Range<usize>,
    ) -> usize {
        self.terms = terms;
        self.add_kept(entries.map(|entry| (a.columns[entry], factor * a.values[entry], true)));
        self.terms
    }

    /// Moves the waiting terms into the dense row.
    #[inline(always)]
    fn settle(&mut self) {
        let count = std::mem::take(&mut self.terms);
        let (sums, used) = (self.sums.as_mut_ptr(), self.used.as_mut_ptr());
        let (list, mask, mut len) = (self.columns.as_mut_ptr(), self.sums.len() - 1, self.len);
        for (&column, &value) in self.term_columns[..count].iter().zip(&self.term_values) {
            let slot = column as usize & mask;
            // SAFETY: the mask keeps the slot in range, and each slot lengthens the list once.
            unsafe {
                *sums.add(slot) += value;
                *list.add(len) = slot as u32;
                len += 1 - usize::from(used.add(slot).replace(1));
            }
        }
        if let Some(Trail { places, of_column, drained }) = &mut self.trail {
            for (place, &column) in (*drained + self.len..).zip(&self.columns[self.len..len]) {
                of_column[column as usize] = place as u16;
            }
            places.extend(self.term_columns[..count].iter().map(|&j| of_column[j as usize & mask]));
        }
        self.len = len;
    }

    /// Each column with its sum. Running through them all leaves the sum empty.
    #[inline(always)]
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = (u32, T)> + '_ {
        self.settle();
        if let Some(trail) = &mut self.trail {
            trail.drained += self.len;
        }
        let (sums, used) = (self.sums.as_mut_ptr(), self.used.as_mut_ptr());
        // SAFETY: the list holds slots, and the iterator borrows `self`.
        self.columns[..std::mem::take(&mut self.len)].iter().map(move |&column| unsafe {
            used.add(column as usize).write(0);
            (column, sums.add(column as usize).replace(T::ZERO))
        })
    }
}
