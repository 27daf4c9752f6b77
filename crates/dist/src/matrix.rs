//! One rank's rows of a matrix.
//!
//! The columns are in a local [`Numbering`], so that the inner backend can work on the rows as they
//! are. It takes many matrices to be square, so a square one gets an empty row for each ghost.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{Pod, Zeroable};
use sparsum_backend::{DROPPED, Error, Result, Shape, Storage, Triplet};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::change::Change;
use crate::halo::Halo;
use crate::layout::{Layout, Numbering};
use crate::local::{Local, Resident};
use crate::neighbours::Neighbours;
use crate::patch::{border, lengthen};
use crate::{World, lock};

/// A sparse matrix whose rows are spread over the ranks.
#[derive(Clone)]
pub struct Matrix<T> {
    /// Absent during a [loan](Self::lend), and until the host needs those of a device.
    pub(crate) entries: Arc<Mutex<Option<Arc<Csr<T>>>>>,
    pub(crate) resident: Option<Arc<dyn Resident<T>>>,
    /// The ghost block of a device's rows, once the host has seen it.
    seen: Arc<OnceLock<Vec<Triplet<T>>>>,
    pub(crate) frame: Arc<Frame>,
}

/// What a matrix is without its entries.
pub struct Frame {
    pub world: World,
    pub rows: Layout,
    pub columns: Numbering,
    /// The rows that have an entry in a ghost's column.
    pub border: Vec<u32>,
    /// Those of all ranks.
    pub all_border: usize,
    all_entries: usize,
    pub neighbours: Neighbours,
    halo: OnceLock<Halo>,
}

impl Frame {
    pub fn halo(&self) -> &Halo {
        self.halo.get_or_init(|| Halo::among(&self.world, &self.columns, &self.neighbours))
    }

    /// Whether rounds of work must go on, given whether this rank has any left. Ranks that share nothing need not ask.
    pub fn has_work(&self, has_own: bool) -> bool {
        if self.neighbours.are_linked { self.world.any(has_own) } else { has_own }
    }
}

/// An entry on its way to another rank.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Entry<T> {
    pub row: u64,
    pub column: u64,
    pub value: T,
}

impl<T: Scalar> Entry<T> {
    /// Sends each entry to the owner of its `key`, and returns those that arrive from each rank.
    pub fn route(
        world: &World,
        layout: &Layout,
        entries: impl Iterator<Item = Self>,
        key: impl Fn(&Self) -> u64,
        partners: [&[usize]; 2],
    ) -> Vec<Vec<Self>> {
        let mut outgoing = vec![Vec::new(); world.ranks()];
        entries.for_each(|entry| outgoing[layout.owner(key(&entry))].push(entry));
        world.exchange_among(outgoing, partners)
    }

    pub fn localize(all: Vec<Vec<Self>>, rows: &Numbering, columns: &Numbering) -> Vec<Triplet<T>> {
        let mut triplets = Vec::with_capacity(all.iter().map(Vec::len).sum());
        let (row, column) = (rows.finder(), columns.finder());
        for list in all {
            triplets.extend(list.iter().map(|e| (row(e.row), column(e.column), e.value)));
        }
        triplets
    }
}

/// Hands rows to the CPU backend.
pub fn on_cpu<T: Scalar>(a: impl Into<Arc<Csr<T>>>) -> Result<sparsum_cpu::Matrix<T>> {
    Cpu.upload(&a.into())
}

/// Takes the rows of a result from the CPU backend.
pub fn from_cpu<T: Scalar>(a: sparsum_cpu::Matrix<T>) -> Result<Csr<T>> {
    let csr = Cpu.download(&a)?;
    drop(a);
    Ok(Arc::unwrap_or_clone(csr))
}

impl<T: Scalar> Matrix<T> {
    /// A square matrix, of which each rank gives the next run of rows, with global columns.
    pub fn from_rows(
        world: &World,
        offsets: Vec<usize>,
        columns: &[u64],
        values: Vec<T>,
    ) -> Result<Self> {
        let own = offsets.len().saturating_sub(1);
        Self::rectangular(world, own, offsets, columns, values)
    }

    /// The same for a matrix of any shape. So many of the columns, after those of the lower ranks, are this rank's own:
    /// it holds those elements of a least-squares solution.
    pub fn rectangular(
        world: &World,
        own_columns: usize,
        offsets: Vec<usize>,
        columns: &[u64],
        values: Vec<T>,
    ) -> Result<Self> {
        world.check_thread()?;
        let [rows, cols] =
            [offsets.len().saturating_sub(1), own_columns].map(|len| Layout::of(world, len));
        if world.any(columns.iter().any(|&column| column >= cols.total())) {
            return Err(Error::Input("an entry lies outside the matrix".into()));
        }
        Self::from_global(world, [&rows, &cols], offsets, columns, values)
    }

    /// The ranks that share the matrix.
    pub fn world(&self) -> &World {
        &self.frame.world
    }

    /// Rows with global columns, sorted by their local ones.
    pub(crate) fn from_global(
        world: &World,
        [rows, cols]: [&Layout; 2],
        offsets: Vec<usize>,
        ids: &[u64],
        values: Vec<T>,
    ) -> Result<Self> {
        let numbering = Numbering::spanning(cols, ids.iter().copied());
        let csr = Csr::new(numbering.len(), offsets, numbering.locals(ids), values);
        let csr = world.agree(csr.map_err(|fault| Error::Input(fault.to_string())))?;
        // Only the ghosts have changed places.
        let moved = border(&csr, rows.len(), numbering.own());
        Ok(Self::new(
            world,
            rows,
            numbering,
            sorted(csr, moved.into_iter().map(|row| row as usize)),
        ))
    }

    /// Takes the own rows of `all`, and forgets the ghosts that those do not use.
    pub(crate) fn new(
        world: &World,
        rows: &Layout,
        wide: Numbering,
        all: impl Into<Local<T>>,
    ) -> Self {
        let (all, len, own) = (all.into(), rows.len(), wide.own());
        assert_eq!(all.cols(), wide.len());
        let (mut is_used, mut reaching) = (vec![false; wide.ghosts.len()], Vec::new());
        let mut seen = Vec::new();
        let mut note = |(row, ghost, _): Triplet<T>| {
            is_used[ghost as usize] = true;
            reaching.extend(Some(row).filter(|row| reaching.last() != Some(row)));
        };
        match &all {
            Local::Host(csr) => beyond(csr, &border(csr, len, own), own).for_each(&mut note),
            Local::Device(all) => {
                seen = all.beyond(len, own);
                seen.iter().copied().for_each(&mut note)
            }
        }
        let (mut ghosts, mut numbers) = (Vec::new(), Vec::new());
        for (&id, is_used) in wide.ghosts.iter().zip(is_used) {
            numbers.push(if is_used { (own + ghosts.len()) as u32 } else { DROPPED });
            ghosts.extend(is_used.then_some(id));
        }
        seen.iter_mut().for_each(|entry| entry.1 = numbers[entry.1 as usize] - own as u32);
        let numbering = Numbering { layout: wide.layout, ghosts };
        let shape =
            (if *rows == numbering.layout { numbering.len() } else { len }, numbering.len());
        let local = match all {
            Local::Host(csr) => {
                let (mut offsets, mut columns, mut values) = Arc::unwrap_or_clone(csr).into_parts();
                offsets.truncate(len + 1);
                columns.truncate(offsets[len]);
                values.truncate(offsets[len]);
                for &row in &reaching {
                    let row = &mut columns[offsets[row as usize]..offsets[row as usize + 1]];
                    row.iter_mut()
                        .filter(|j| **j >= own as u32)
                        .for_each(|j| *j = numbers[*j as usize - own]);
                }
                lengthen(&mut offsets, shape.0 + 1, columns.len());
                // SAFETY: these are rows of a valid matrix, and each ghost in them has a new number.
                unsafe { Csr::new_unchecked(shape.1, offsets, columns, values) }.into()
            }
            Local::Device(_) if [all.rows(), shape.0] == [len; 2] && all.cols() == shape.1 => all,
            _ => Change { kept: len, shape, ghosts: numbers, extra: Vec::new() }.apply(all),
        };
        let (neighbours, [all_entries, all_border]) =
            Neighbours::counting(world, &numbering, [local.entries(), reaching.len()]);
        let frame = Frame {
            world: world.clone(),
            rows: rows.clone(),
            columns: numbering,
            border: reaching,
            all_border,
            all_entries,
            neighbours,
            halo: OnceLock::new(),
        };
        Self { seen: Arc::new(seen.into()), ..Self::in_frame(frame.into(), local) }
    }

    /// Rows with the pattern that the frame was made for.
    pub(crate) fn in_frame(frame: Arc<Frame>, local: Local<T>) -> Self {
        let (entries, resident) = match local {
            Local::Host(csr) => (Some(csr), None),
            Local::Device(rows) => (None, Some(rows)),
        };
        Self { entries: Arc::new(entries.into()), resident, seen: Arc::default(), frame }
    }

    /// The same rows on a device too.
    pub(crate) fn also_on(self, rows: Local<T>) -> Self {
        Self { entries: self.entries, ..Self::in_frame(self.frame, rows) }
    }

    /// Gives each row of a rank's contribution to its owner, who adds them all up. No entry lies beyond the `columns`.
    pub(crate) fn assemble(
        world: &World,
        rows: &Numbering,
        columns: &Numbering,
        part: Local<T>,
        partners: [&[usize]; 2],
    ) -> Self {
        let (foreign, places) = part.rows_at(&Vec::from_iter(rows.own() as u32..rows.len() as u32));
        let of_ghosts = rows.ghosts.iter().zip(places).flat_map(|(&row, place)| {
            let entry = move |(j, value)| Entry { row, column: columns.global(j), value };
            foreign.row(place as usize).map(entry)
        });
        let arrived = Entry::route(world, &rows.layout, of_ghosts, |entry| entry.row, partners);
        drop(foreign);
        let wide = columns.with(arrived.iter().flatten().map(|entry| entry.column));
        let (mut ghosts, extra) = (columns.ghosts_in(&wide), Entry::localize(arrived, rows, &wide));
        ghosts.resize(part.cols() - columns.own(), DROPPED);
        let change = Change { kept: rows.own(), shape: (rows.own(), wide.len()), ghosts, extra };
        Self::new(world, &rows.layout, wide, change.apply(part))
    }

    /// A result with these rows, and columns in the given numbering.
    pub(crate) fn derived(&self, columns: Numbering, result: impl Into<Local<T>>) -> Self {
        Self::new(&self.frame.world, &self.frame.rows, columns, result)
    }

    /// The same pattern with a value for each entry, in the order of their global columns.
    pub(crate) fn with_values(&self, values: &[T]) -> Self {
        let (csr, frame, mut values) = (self.csr(), &self.frame, memory::copied(values));
        let first_own = frame.columns.layout.own().start;
        for span in frame.border.iter().map(|&row| csr.span(row as usize)) {
            // Here the ghosts come after the own columns, also those of earlier ranks.
            let columns = csr.columns()[span.clone()].iter().map(|&column| column as usize);
            let own = columns.clone().filter(|&column| column < frame.columns.own()).count();
            let earlier =
                columns.filter(|&column| frame.columns.global(column) < first_own).count();
            values[span][..earlier + own].rotate_left(earlier);
        }
        let csr = csr.with_values(values).expect("the solver has counted them");
        Self::in_frame(frame.clone(), csr.into())
    }

    /// The entries in the ghosts' columns, which count from the first of those.
    pub(crate) fn ghost_block(&self) -> Cow<'_, [Triplet<T>]> {
        let on_host = || beyond(&self.csr(), &self.frame.border, self.cols()).collect();
        match &self.resident {
            Some(rows) if lock(&self.entries).is_none() => {
                self.seen.get_or_init(|| rows.beyond(self.rows(), self.cols())).into()
            }
            Some(_) => self.seen.get_or_init(on_host).into(),
            None => Cow::Owned(on_host()),
        }
    }

    /// The same with global indices.
    pub(crate) fn ghost_entries(&self) -> impl Iterator<Item = Entry<T>> {
        let (first, ghosts) = (self.frame.rows.own().start, &self.frame.columns.ghosts);
        let block = self.ghost_block();
        (0..block.len()).map(move |place| {
            let (row, ghost, value) = block[place];
            Entry { row: first + u64::from(row), column: ghosts[ghost as usize], value }
        })
    }

    pub(crate) fn csr(&self) -> Arc<Csr<T>> {
        let fetch = || self.resident.as_ref().expect("the rows are not on loan").download();
        lock(&self.entries).get_or_insert_with(fetch).clone()
    }

    /// The rows where the inner backend is quickest to take them.
    pub(crate) fn local(&self) -> Local<T> {
        self.resident.clone().map_or_else(|| Local::Host(self.csr()), Local::Device)
    }

    /// The same matrix for work on the host.
    pub(crate) fn on_host(&self) -> Self {
        self.csr();
        Self { resident: None, ..self.clone() }
    }
}

/// The entries of some rows beyond the first `own` columns, which count from there.
fn beyond<T: Scalar>(a: &Csr<T>, rows: &[u32], own: usize) -> impl Iterator<Item = Triplet<T>> {
    rows.iter().flat_map(move |&row| {
        let entries = a.row(row as usize).filter(move |entry| entry.0 >= own);
        entries.map(move |(j, value)| (row, (j - own) as u32, value))
    })
}

/// Sorts some rows by column.
pub fn sorted<T: Scalar>(a: Csr<T>, rows: impl Iterator<Item = usize>) -> Csr<T> {
    let (cols, (offsets, mut columns, mut values)) = (a.cols(), a.into_parts());
    let mut entries = Vec::new();
    for span in rows.map(|row| offsets[row]..offsets[row + 1]) {
        entries.extend(span.clone().map(|place| (columns[place], values[place])));
        entries.sort_unstable_by_key(|entry| entry.0);
        span.zip(entries.drain(..)).for_each(|(at, entry)| (columns[at], values[at]) = entry);
    }
    // SAFETY: entries have only changed places within their rows.
    unsafe { Csr::new_unchecked(cols, offsets, columns, values) }
}

impl<T: Scalar> Shape for Matrix<T> {
    fn rows(&self) -> usize {
        self.frame.rows.len()
    }
    fn cols(&self) -> usize {
        self.frame.columns.own()
    }
    fn entries(&self) -> usize {
        self.local().entries()
    }
    fn first_row(&self) -> usize {
        self.frame.rows.own().start as usize
    }
    fn all_rows(&self) -> usize {
        self.frame.rows.total() as usize
    }
    fn all_cols(&self) -> usize {
        self.frame.columns.layout.total() as usize
    }
    fn all_entries(&self) -> usize {
        self.frame.all_entries
    }
}
