//! The pattern of a frozen matrix: the form of each slice, and its indices.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar, memory};

use super::renumbering::Renumbering;
use super::{LANES, SLICES, WINDOW, longest_first};
use crate::cpu::parallel::{column_range, cut, prefetch};

/// How a slice is stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Form {
    /// The lanes of a step have consecutive columns: one index a step, and no gather.
    Diagonals,
    /// Rows are padded to the longest: one index a value.
    #[default]
    Padded,
    /// The same with 16-bit indices, counted from the window's first column.
    Narrow,

    /// One row after another, behind their lengths, where padding would waste too much.
    Ragged,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Slice {
    pub form: Form,
    /// Whether its rows are sorted, so that a full row has its diagonals in order.
    pub is_in_order: bool,
    /// Steps of the slice, or entries when it is ragged.
    width: u32,
}

impl Slice {
    /// The form that suits rows of these lengths, other than diagonals.
    fn padded(lengths: impl Iterator<Item = usize>, form: Form) -> Self {
        let (longest, entries) =
            lengths.fold((0, 0), |(most, sum), len| (len.max(most), sum + len));
        let is_wasteful = longest * LANES > 3 * entries + 4 * LANES;
        // Rows too long to count together in 32 bits have to be padded.
        match u32::try_from(entries).ok().filter(|_| is_wasteful) {
            Some(width) => Self { form: Form::Ragged, is_in_order: false, width },
            None => Self { form, is_in_order: false, width: longest as u32 },
        }
    }

    #[inline(always)]
    pub fn width(self) -> usize {
        self.width as usize
    }

    #[inline(always)]
    pub fn value_count(self) -> usize {
        if self.form == Form::Ragged { self.width() } else { self.width() * LANES }
    }

    #[inline(always)]
    pub fn word_count(self) -> usize {
        match self.form {
            Form::Diagonals => self.width(),
            Form::Padded => self.width() * LANES,
            Form::Narrow => self.width() * LANES / 2,
            Form::Ragged => LANES + self.width(),
        }
    }
}

/// The rows of a matrix by their places, which are their numbers unless it is renumbered.
pub(super) struct Placed<'a, T> {
    pub a: &'a Csr<T>,
    pub renumbering: Option<&'a Renumbering>,
}

impl<T: Scalar> Placed<'_, T> {
    /// One row's part of the columns or values. Rows that lie elsewhere are requested in advance.
    #[inline(always)]
    pub fn of<'e, E>(&self, entries: &'e [E], place: usize) -> &'e [E] {
        let Some(Renumbering { rows, .. }) = self.renumbering else {
            return &entries[self.a.span(place)];
        };
        let ahead = |distance: usize| rows[(place + distance).min(rows.len() - 1)] as usize;
        prefetch(self.a.offsets(), ahead(32));
        let next = self.a.span(ahead(16));
        [next.start, (next.start + next.end) / 2, next.end]
            .into_iter()
            .for_each(|entry| prefetch(entries, entry));
        &entries[self.a.span(ahead(0))]
    }
}

/// The form for columns in this range.
fn padded_form([least, most]: [u32; 2]) -> Form {
    if least <= most && most - least <= u16::MAX.into() { Form::Narrow } else { Form::Padded }
}

#[derive(Default)]
pub(super) struct Window {
    pub first_value: usize,
    pub first_word: usize,
    /// The least column, where a slice is narrow.
    pub first_column: u32,
    pub slices: [Slice; SLICES],
    /// The row of the window that each lane holds, unless they are in order.
    pub order: Option<[u8; WINDOW]>,
}

impl Window {
    pub fn value_count(&self) -> usize {
        self.slices.iter().map(|slice| slice.value_count()).sum()
    }

    pub fn word_count(&self) -> usize {
        self.slices.iter().map(|slice| slice.word_count()).sum()
    }

    /// The `(lane, place)` pairs of one slice of window number `index`.
    #[inline(always)]
    pub fn places_of(
        &self,
        index: usize,
        slice: usize,
        rows: usize,
    ) -> impl Iterator<Item = (usize, usize)> + Clone {
        let row_of = move |lane| {
            let place = slice * LANES + lane;
            index * WINDOW + self.order.as_ref().map_or(place, |order| usize::from(order[place]))
        };
        (0..LANES).map(move |lane| (lane, row_of(lane))).filter(move |&(_, row)| row < rows)
    }

    fn plan<T: Scalar>(a: &Csr<T>, index: usize, starts: &mut Vec<u32>) -> Self {
        let first = index * WINDOW;
        let mut slices = [Slice::default(); SLICES];
        let mut misses = 0;
        for (position, slice) in slices.iter_mut().enumerate() {
            if let Some(is_in_order) = find_diagonals(a, first + position * LANES, starts) {
                *slice = Slice { form: Form::Diagonals, is_in_order, width: starts.len() as u32 };
            } else {
                misses += 1;
                if misses > SLICES / 4 {
                    break;
                }
            }
        }
        let mut window = Self { slices, ..Self::default() };
        if misses == 0 {
            return window;
        }
        let entries = a.offsets()[first]..a.offsets()[a.rows().min(first + WINDOW)];
        let range = column_range(&a.columns()[entries]);
        window.first_column = range[0];
        if misses > SLICES / 4 {
            window.slices = Default::default();
            window.order = order_by_length(a, first);
        }
        for position in 0..SLICES {
            if window.slices[position].form != Form::Diagonals {
                let rows = window.places_of(index, position, a.rows());
                window.slices[position] =
                    Slice::padded(rows.map(|(_, row)| a.span(row).len()), padded_form(range));
            }
        }
        window
    }

    /// Leaves room for wide indices, since the range of the columns is not known yet.
    fn plan_renumbered<T: Scalar>(a: &Csr<T>, rows: &[u32]) -> Self {
        let mut window = Self::default();
        for (slice, rows) in window.slices.iter_mut().zip(rows.chunks(LANES)) {
            *slice =
                Slice::padded(rows.iter().map(|&row| a.span(row as usize).len()), Form::Padded);
        }
        window
    }

    fn write_renumbered<T: Scalar>(
        &mut self,
        rows: &Placed<'_, T>,
        places: &[u32],
        index: usize,
        words: &mut [u32],
        columns: &mut Vec<u32>,
    ) {
        let (first, mut ends) = (index * WINDOW, [0; WINDOW + 1]);
        columns.clear();
        for (place, end) in (first..places.len()).zip(&mut ends[1..]) {
            columns.extend(rows.of(rows.a.columns(), place).iter().map(|&j| places[j as usize]));
            *end = columns.len();
        }
        let range = column_range(columns);
        self.first_column = range[0];
        self.slices
            .iter_mut()
            .filter(|slice| slice.form == Form::Padded)
            .for_each(|slice| slice.form = padded_form(range));
        self.write_words(
            rows.a,
            index,
            words,
            |place| &columns[ends[place - first]..ends[place - first + 1]],
            &mut Vec::new(),
        );
    }

    fn write_words<'c, T: Scalar>(
        &self,
        a: &Csr<T>,
        index: usize,
        mut words: &mut [u32],
        columns_of: impl Fn(usize) -> &'c [u32] + Copy,
        starts: &mut Vec<u32>,
    ) {
        for (position, slice) in self.slices.iter().enumerate() {
            let own = words.split_off_mut(..slice.word_count()).expect("counted by the plan");
            let lanes = self.places_of(index, position, a.rows());
            match slice.form {
                Form::Diagonals => {
                    let first = index * WINDOW + position * LANES;
                    // A row that has every diagonal lists them.
                    let full = |lane: &usize| {
                        slice.is_in_order && a.span(first + lane).len() == slice.width()
                    };
                    match (0..LANES).find(full) {
                        Some(lane) => own
                            .iter_mut()
                            .zip(columns_of(first + lane))
                            .for_each(|(start, j)| *start = j - lane as u32),
                        None => {
                            find_diagonals(a, first, starts);
                            own.copy_from_slice(starts);
                        }
                    }
                }
                Form::Padded => pad(lanes, columns_of, own, |column| column),
                Form::Narrow => pad(lanes, columns_of, bytemuck::cast_slice_mut(own), |j| {
                    (j - self.first_column) as u16
                }),
                Form::Ragged => {
                    let (lengths, mut rest) = own.split_at_mut(LANES);
                    for (lane, place) in lanes {
                        let columns = columns_of(place);
                        lengths[lane] = columns.len() as u32;
                        rest.split_off_mut(..columns.len())
                            .expect("counted")
                            .copy_from_slice(columns);
                    }
                }
            }
        }
    }
}

/// Writes rows side by side over zeros, which stand for a valid column or for no value.
#[inline(always)]
pub(super) fn pad<'e, E: Copy + 'e, I>(
    lanes: impl Iterator<Item = (usize, usize)>,
    entries_of: impl Fn(usize) -> &'e [E],
    slice: &mut [I],
    convert: impl Fn(E) -> I,
) {
    for (lane, place) in lanes {
        let steps = slice.as_chunks_mut::<LANES>().0.iter_mut();
        steps.zip(entries_of(place)).for_each(|(step, &entry)| step[lane % LANES] = convert(entry));
    }
}

/// The rows of a window from longest to shortest, unless that would save little padding.
fn order_by_length<T: Scalar>(a: &Csr<T>, first: usize) -> Option<[u8; WINDOW]> {
    let length =
        |place: usize| if first + place < a.rows() { a.span(first + place).len() } else { 0 };
    let lengths: [usize; WINDOW] = std::array::from_fn(length);
    let padded: usize =
        lengths.chunks(LANES).map(|slice| slice.iter().max().unwrap_or(&0) * LANES).sum();
    // Undoing the order costs about as much as one more entry in each row.
    (padded > lengths.iter().sum::<usize>() * 21 / 20 + WINDOW).then(|| longest_first(&lengths))
}

/// Lists, sorted, the first lane's column of each diagonal that the slice at row `first` touches.
/// Fails when there are too many to pay, or one leaves the matrix; else tells whether the rows
/// are sorted.
fn find_diagonals<T: Scalar>(a: &Csr<T>, first: usize, starts: &mut Vec<u32>) -> Option<bool> {
    starts.clear();
    let ends = a.offsets().get(first..=first + LANES)?;
    let (all, width) = (&a.columns()[ends[0]..ends[LANES]], ends[1] - ends[0]);
    // The common case: each row is the one above, moved by one.
    if ends.windows(2).all(|row| row[1] - row[0] == width)
        && all
            .iter()
            .zip(&all[width..])
            .fold(0, |differs, (above, below)| differs | (above + 1) ^ below)
            == 0
        && all[..width].is_sorted()
    {
        starts.extend(&all[..width]);
        return Some(true);
    }
    // The search below is slow to fail, and most slices without diagonals show it at their left end.
    let follows =
        |row: &[usize]| row[1] < ends[LANES] && a.columns()[row[0]] + 1 == a.columns()[row[1]];
    if ends[..LANES].windows(2).filter(|row| follows(row)).count() < LANES / 2 {
        return None;
    }
    let most = (all.len() * 5 / (4 * LANES) + 2).min(256);
    let mut is_in_order = true;
    for lane in 0..LANES {
        let columns = &a.columns()[a.span(first + lane)];
        let shifted = columns.iter().map(|column| column.wrapping_sub(lane as u32));
        if columns.len() == starts.len() && shifted.clone().eq(starts.iter().copied()) {
            continue;
        }
        is_in_order &= columns.is_sorted();
        for start in shifted {
            if let Err(place) = starts.binary_search(&start) {
                if starts.len() >= most || start as usize + LANES > a.cols() {
                    return None;
                }
                starts.insert(place, start);
            }
        }
    }
    Some(is_in_order)
}

/// Where the entries of a matrix go. Every index in it is a valid column, and a diagonal's
/// start leaves room for all lanes.
pub struct Layout {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) windows: Vec<Window>,
    pub(super) words: Vec<u32>,
    pub(super) value_count: usize,
    pub(super) renumbering: Option<Renumbering>,
}

impl Layout {
    pub(in crate::cpu) fn new<T: Scalar>(a: &Csr<T>) -> Self {
        let renumbering = Renumbering::find(a);
        let plan = |starts: &mut _, index: usize| match &renumbering {
            Some(Renumbering { rows, .. }) => Window::plan_renumbered(a, &rows[index * WINDOW..]),
            None => Window::plan(a, index, starts),
        };
        let indices = (0..a.rows().div_ceil(WINDOW)).into_par_iter().with_min_len(8);
        let mut windows: Vec<_> = indices.map_init(Vec::new, plan).collect();
        let (mut value_count, mut word_count) = (0, 0);
        for window in &mut windows {
            (window.first_value, window.first_word) = (value_count, word_count);
            value_count += window.value_count();
            word_count += window.word_count();
        }
        let mut words = memory::zeroed(word_count);
        let parts = cut(&mut words, windows.iter().map(Window::word_count));
        let parts = parts.into_par_iter().zip(&mut windows).enumerate().with_min_len(8);
        let rows = Placed { a, renumbering: renumbering.as_ref() };
        parts.for_each_init(Vec::new, |scratch, (index, (words, window))| match rows.renumbering {
            Some(Renumbering { places, .. }) => {
                window.write_renumbered(&rows, places, index, words, scratch)
            }
            None => window.write_words(a, index, words, |row| &a.columns()[a.span(row)], scratch),
        });
        Self { rows: a.rows(), cols: a.cols(), windows, words, value_count, renumbering }
    }
}
