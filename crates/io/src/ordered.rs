//! The entries of a view by row and column, with duplicates summed, in bounded memory.

use crate::matrix::Value;
use crate::view::{Column, View, span};

/// A row with more distinct columns than this is gone through once for each so many.
const MOST_HELD: usize = 1 << 18;

pub(crate) struct Ordered<'a, I, T> {
    view: &'a View<'a, I, T>,
    /// The row and column from which `held` is filled next.
    next: (usize, u32),
    /// A stretch of `row`, of which `taken` entries have been given out.
    held: Vec<(u32, T)>,
    row: usize,
    taken: usize,
    /// Entries and rows that the view has not been told of.
    untold: usize,
    /// The first position so far that is stored more than once.
    pub first_duplicate: Option<(usize, u32)>,
}

impl<'a, I: Column, T: Value> Ordered<'a, I, T> {
    pub fn new(view: &'a View<'a, I, T>) -> Self {
        let held = Vec::new();
        Self { view, next: (0, 0), held, row: 0, taken: 0, untold: 0, first_duplicate: None }
    }

    fn refill(&mut self) {
        let (view, (row, from)) = (self.view, self.next);
        self.held.clear();
        (self.row, self.taken) = (row, 0);
        let end = match view.pattern {
            Some((offsets, columns)) if view.is_canonical => {
                let span = span(offsets, row);
                let columns = &columns[span.clone()];
                let skipped = if from == 0 { 0 } else { columns.partition_point(below(from)) };
                let entries = columns[skipped..].iter().map(|&column| column.into() as u32);
                self.take_sorted(entries.zip(&view.values[span][skipped..]))
            }
            Some((offsets, columns)) => {
                self.select(&columns[span(offsets, row)], &view.values[span(offsets, row)], from)
            }
            None => {
                let values = &view.values[row * view.cols..][from as usize..view.cols];
                self.take_sorted((from..).zip(values))
            }
        };
        self.next = end.map_or((row + 1, 0), |column| (row, column));
        self.note_use(self.held.len() + 1);
    }

    /// Holds the first entries, and returns the column of the next.
    fn take_sorted<'v>(&mut self, mut entries: impl Iterator<Item = (u32, &'v T)>) -> Option<u32> {
        self.held.extend(entries.by_ref().take(MOST_HELD).map(|(column, &value)| (column, value)));
        entries.next().map(|entry| entry.0)
    }

    /// Holds the lowest columns `from` this one on, and returns the first that is left out.
    fn select(&mut self, columns: &[I], values: &[T], from: u32) -> Option<u32> {
        let mut end = None;
        let mut chunks = columns.chunks(MOST_HELD / 4).zip(values.chunks(MOST_HELD / 4)).peekable();
        while let Some((columns, values)) = chunks.next() {
            let wanted = from..end.unwrap_or(u32::MAX);
            let entries = columns.iter().zip(values).map(|(&j, &value)| (j.into() as u32, value));
            self.held.extend(entries.filter(|entry| wanted.contains(&entry.0)));
            self.note_use(columns.len());
            if self.held.len() < MOST_HELD * 7 / 4 && chunks.peek().is_some() {
                continue;
            }
            // The sort is stable, so duplicates are summed in the order of the file.
            self.held.sort_by_key(|entry| entry.0);
            let (row, first) = (self.row, &mut self.first_duplicate);
            self.held.dedup_by(|later, earlier| {
                if later.0 == earlier.0 {
                    earlier.1 += later.1;
                    *first = Some(first.map_or((row, later.0), |old| old.min((row, later.0))));
                }
                later.0 == earlier.0
            });
            end = self.held.get(MOST_HELD).map(|entry| entry.0).or(end);
            self.held.truncate(MOST_HELD);
        }
        end
    }

    fn note_use(&mut self, count: usize) {
        self.untold += count;
        if self.untold >= 1 << 12 {
            self.view.used(std::mem::take(&mut self.untold), 0);
        }
    }
}

fn below<I: Column>(bound: u32) -> impl Fn(&I) -> bool {
    move |&column| column.into() < u64::from(bound)
}

impl<I: Column, T: Value> Iterator for Ordered<'_, I, T> {
    type Item = (u32, u32, T);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        while self.taken == self.held.len() {
            if self.next.0 == self.view.rows {
                return None;
            }
            self.refill();
        }
        let (column, value) = self.held[self.taken];
        self.taken += 1;
        Some((self.row as u32, column, value))
    }
}
