//! The pattern of a sliced matrix: the form of each slice, and its indices.

use rayon::prelude::*;
use sparsum_matrix::{Csr, Scalar};

use super::lanes::Lanes;
use super::shape::{LANES, SLICES, WINDOW, prefetch_slice};
use crate::parallel::{column_range, in_parts, vectorized};

/// The words of one step of a narrow slice.
pub(super) const NARROW_WORDS: usize = LANES / 2 + 1;

/// How a slice is stored.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Form {
    /// The lanes of a step have consecutive columns: one index a step, and no gather.
    Diagonals,
    /// Rows are padded to the longest: one index a value.
    #[default]
    Padded,
    /// The same with 16-bit indices, counted from a column that each step names behind them.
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
    fn padded(lengths: impl Iterator<Item = usize>) -> Self {
        let (longest, entries) =
            lengths.fold((0, 0), |(most, sum), len| (len.max(most), sum + len));
        let is_wasteful = longest * LANES > 3 * entries + 4 * LANES;
        // Rows too long to count together in 32 bits have to be padded.
        match u32::try_from(entries).ok().filter(|_| is_wasteful) {
            Some(width) => Self { form: Form::Ragged, is_in_order: false, width },
            None => Self { form: Form::Padded, is_in_order: false, width: longest as u32 },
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
            Form::Narrow => self.width() * NARROW_WORDS,
            Form::Ragged => LANES + self.width(),
        }
    }
}

/// Columns have 31 bits, so this is the greatest without a sign and the least with one.
const NO_COLUMN: u32 = u32::MAX;

/// The least column of a step, and how far the others lie above it.
#[inline(always)]
fn step_range(columns: [u32; LANES]) -> (u32, u32) {
    // Behind an unknown length the loop becomes one over vectors; unrolled, it stays one over lanes.
    let (mut least, mut most) = (NO_COLUMN, -1);
    for &j in std::hint::black_box(&columns[..]) {
        (least, most) = (least.min(j), most.max(j as i32));
    }
    (least, most as u32 - least)
}

#[derive(Default)]
pub(super) struct Window {
    pub first_value: usize,
    pub first_word: usize,
    /// The least column, if 16 bits reach from there to all others.
    base: Option<u32>,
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

    /// The entries of the rows in one slice of window number `index`.
    #[inline(always)]
    pub fn lanes<T: Scalar>(&self, a: &Csr<T>, index: usize, slice: usize) -> Lanes {
        let places = match &self.order {
            Some(order) => order.as_chunks().0[slice],
            None => std::array::from_fn(|lane| (slice * LANES + lane) as u8),
        };
        Lanes::new(a, index * WINDOW, places)
    }

    #[inline(always)]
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
        let [least, most] = column_range(&a.columns()[entries]);
        window.base = (most.saturating_sub(least) <= u16::MAX.into()).then_some(least);
        if misses > SLICES / 4 {
            window.slices = Default::default();
            window.order = order_by_length(a, first);
        }
        for position in 0..SLICES {
            if window.slices[position].form != Form::Diagonals {
                prefetch_slice(a, a.columns(), index + 1, position);
                let lanes = window.lanes(a, index, position);
                let mut slice = Slice::padded(lanes.lengths().into_iter());
                // In sorted rows 16 bits often reach across each step, although not across a row.
                let mut is_narrow = slice.form == Form::Padded;
                lanes.for_steps(
                    a.columns(),
                    if is_narrow && window.base.is_none() { slice.width() } else { 0 },
                    NO_COLUMN,
                    #[inline(always)]
                    |_, &columns| is_narrow &= step_range(columns).1 <= u16::MAX.into(),
                );
                if is_narrow {
                    slice.form = Form::Narrow;
                }
                window.slices[position] = slice;
            }
        }
        window
    }

    #[inline(always)]
    fn write_words<T: Scalar>(&self, a: &Csr<T>, index: usize, mut words: &mut [u32]) {
        let starts = &mut Vec::new();
        let columns_of = |row: usize| &a.columns()[a.span(row)];
        for (position, slice) in self.slices.iter().enumerate() {
            let own = words.split_off_mut(..slice.word_count()).expect("counted by the plan");
            let lanes = || self.lanes(a, index, position);
            if slice.form != Form::Diagonals {
                prefetch_slice(a, a.columns(), index + 1, position);
            }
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
                Form::Padded => lanes().pack(a.columns(), own, |column| column),
                Form::Narrow => {
                    let steps = own.as_chunks_mut::<NARROW_WORDS>().0;
                    lanes().for_steps(
                        a.columns(),
                        steps.len(),
                        NO_COLUMN,
                        #[inline(always)]
                        |step, &columns| {
                            let words = &mut steps[step];
                            let base = self.base.unwrap_or_else(|| step_range(columns).0);
                            let mut offsets = [0; LANES];
                            for (offset, j) in offsets.iter_mut().zip(&columns) {
                                *offset = if *j == NO_COLUMN { 0 } else { (j - base) as u16 };
                            }
                            words[..LANES / 2].copy_from_slice(&bytemuck::cast::<
                                _,
                                [u32; LANES / 2],
                            >(
                                offsets
                            ));
                            words[LANES / 2] = base;
                        },
                    );
                }
                Form::Ragged => {
                    let (lanes, (lengths, columns)) = (lanes(), own.split_at_mut(LANES));
                    lengths.copy_from_slice(&lanes.lengths().map(|len| len as u32));
                    columns.iter_mut().zip(lanes.in_turn(a.columns())).for_each(|(to, j)| *to = j);
                }
            }
        }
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

/// The places of a window by falling length. Equal and very long rows keep their order.
fn longest_first(lengths: &[usize; WINDOW]) -> [u8; WINDOW] {
    // Long rows are told apart more coarsely, so that a key fits in a byte.
    let key = |len: usize| 255 - if len < 128 { len } else { (112 + len / 8).min(255) };
    let (mut starts, mut order) = ([0u16; 256], [0; WINDOW]);
    lengths.iter().for_each(|&len| starts[key(len)] += 1);
    starts.iter_mut().fold(0, |sum, count| sum + std::mem::replace(count, sum));
    for (place, &len) in lengths.iter().enumerate() {
        order[usize::from(starts[key(len)])] = place as u8;
        starts[key(len)] += 1;
    }
    order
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
}

impl Layout {
    pub(crate) fn new<T: Scalar>(a: &Csr<T>) -> Self {
        let plan = |starts: &mut _, index: usize| {
            vectorized(
                #[inline(always)]
                || Window::plan(a, index, starts),
            )
        };
        let indices = (0..a.rows().div_ceil(WINDOW)).into_par_iter().with_min_len(8);
        let mut windows: Vec<_> = indices.map_init(Vec::new, plan).collect();
        let (mut value_count, mut word_count) = (0, 0);
        for window in &mut windows {
            (window.first_value, window.first_word) = (value_count, word_count);
            value_count += window.value_count();
            word_count += window.word_count();
        }
        let words = in_parts(windows.iter().map(Window::word_count), |index, words| {
            vectorized(
                #[inline(always)]
                || windows[index].write_words(a, index, words),
            );
        });
        Self { rows: a.rows(), cols: a.cols(), windows, words }
    }
}
