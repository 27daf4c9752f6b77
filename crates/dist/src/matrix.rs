//! One rank's rows of a matrix, on the host.
//!
//! The columns are in a local [`Numbering`], so that the CPU backend can work on the rows as they
//! are. It takes many matrices to be square, so a square one gets an empty row for each ghost.

use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{Pod, Zeroable};
use sparsum_backend::{Error, Result, Shape, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::{Csr, Scalar, memory};

use crate::halo::Halo;
use crate::layout::{Layout, Numbering};
use crate::neighbours::Neighbours;
use crate::patch::{Renumbered, Triplet, border, lengthen};
use crate::{World, lock};

/// A sparse matrix whose rows are spread over the ranks.
#[derive(Clone)]
pub struct Matrix<T> {
    /// Absent during a [loan](Self::lend).
    pub(crate) entries: Arc<Mutex<Option<Arc<Csr<T>>>>>,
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
        for list in all {
            triplets
                .extend(list.iter().map(|e| (rows.local(e.row), columns.local(e.column), e.value)));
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

    /// Takes the own rows of `csr`, and forgets the ghosts that those do not use.
    pub(crate) fn new(world: &World, rows: &Layout, wide: Numbering, csr: Csr<T>) -> Self {
        assert_eq!(csr.cols(), wide.len());
        let (len, own) = (rows.len(), wide.own());
        let border = border(&csr, len, own);
        let (mut offsets, mut columns, mut values) = csr.into_parts();
        offsets.truncate(len + 1);
        columns.truncate(offsets[len]);
        values.truncate(offsets[len]);

        let places =
            || border.iter().flat_map(|&row| offsets[row as usize]..offsets[row as usize + 1]);
        let mut is_used = vec![false; wide.ghosts.len()];
        let ghost = |column: u32| (column as usize).checked_sub(own);
        places().filter_map(|place| ghost(columns[place])).for_each(|ghost| is_used[ghost] = true);
        let (mut ghosts, mut numbers) = (Vec::new(), Vec::new());
        for (&id, is_used) in wide.ghosts.iter().zip(is_used) {
            numbers.push((own + ghosts.len()) as u32);
            ghosts.extend(is_used.then_some(id));
        }
        for place in places() {
            columns[place] = ghost(columns[place]).map_or(columns[place], |ghost| numbers[ghost]);
        }
        let numbering = Numbering { layout: wide.layout, ghosts };
        if *rows == numbering.layout {
            lengthen(&mut offsets, numbering.len() + 1, columns.len());
        }
        let (neighbours, [all_entries, all_border]) =
            Neighbours::counting(world, &numbering, [columns.len(), border.len()]);
        // SAFETY: these are rows of a valid matrix, and each ghost in them has a new number.
        let csr = unsafe { Csr::new_unchecked(numbering.len(), offsets, columns, values) };
        let (world, rows, halo) = (world.clone(), rows.clone(), OnceLock::new());
        let frame = Frame {
            world,
            rows,
            columns: numbering,
            border,
            all_border,
            all_entries,
            neighbours,
            halo,
        };
        Self { entries: Arc::new(Some(csr.into()).into()), frame: frame.into() }
    }

    /// Gives each row of a rank's contribution to its owner, who adds them all up.
    pub(crate) fn assemble(
        world: &World,
        rows: &Numbering,
        columns: &Numbering,
        part: Csr<T>,
        partners: [&[usize]; 2],
    ) -> Self {
        let of_ghosts = (rows.own()..rows.len()).flat_map(|row| {
            part.row(row).map(move |(j, value)| Entry {
                row: rows.global(row),
                column: columns.global(j),
                value,
            })
        });
        let arrived = Entry::route(world, &rows.layout, of_ghosts, |entry| entry.row, partners);
        let wide = columns.with(arrived.iter().flatten().map(|entry| entry.column));
        let (border, ghosts) =
            (&border(&part, rows.own(), columns.own()), &columns.ghosts_in(&wide));
        let patch = Renumbered { a: &part, rows: rows.own(), border, ghosts }
            .patch((rows.own(), wide.len()), Entry::localize(arrived, rows, &wide));
        Self::new(world, &rows.layout, wide, patch.apply(part))
    }

    /// A result of the CPU backend with these rows, and columns in the given numbering.
    pub(crate) fn derived(
        &self,
        columns: Numbering,
        result: sparsum_cpu::Matrix<T>,
    ) -> Result<Self> {
        Ok(Self::new(&self.frame.world, &self.frame.rows, columns, from_cpu(result)?))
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
        Self { entries: Arc::new(Some(csr.into()).into()), frame: frame.clone() }
    }

    /// The entries in the ghosts' columns, with global indices.
    pub(crate) fn ghost_entries(&self) -> impl Iterator<Item = Entry<T>> {
        let (csr, frame, mut entries) = (self.csr(), &self.frame, Vec::new());
        for row in frame.border.iter().map(|&row| row as usize) {
            let beyond = csr.row(row).filter(|entry| entry.0 >= self.cols());
            let row = frame.rows.own().start + row as u64;
            entries.extend(beyond.map(|(j, value)| Entry {
                row,
                column: frame.columns.global(j),
                value,
            }));
        }
        entries.into_iter()
    }

    pub(crate) fn csr(&self) -> Arc<Csr<T>> {
        lock(&self.entries).clone().expect("the rows are not on loan")
    }

    pub(crate) fn on_cpu(&self) -> Result<sparsum_cpu::Matrix<T>> {
        on_cpu(self.csr())
    }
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
        self.csr().entries()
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
