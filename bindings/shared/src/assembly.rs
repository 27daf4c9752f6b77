//! From a caller's arrays, in any order and with duplicates, to the sorted rows that a solver takes.

use std::sync::Arc;

use rayon::prelude::*;
use sparsum::{Csr, CsrView, Error, Field, Index, StructureError};
use sparsum_backend::{Algebra, Storage};
use sparsum_cpu::Cpu;
use sparsum_matrix::{MAX_DIMENSION, memory};

/// The rows that a thread takes at a time.
const BAND: usize = 1 << 11;
const PARALLEL_ENTRIES: usize = 1 << 16;

/// What the two arrays of indices are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// The offset of each row and one more, then the column of each entry.
    Rows,
    /// The offset of each column and one more, then the row of each entry.
    Columns,
    /// The row of each entry, then its column.
    Triplets,
}

/// What one triangle stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Triangle {
    /// The other is its transpose.
    Symmetric,
    /// The other is its conjugate transpose.
    Hermitian,
}

/// The places of a caller's entries.
#[derive(Clone, Copy)]
pub struct Pattern<'a, I> {
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// What the indices are.
    pub layout: Layout,
    /// Both arrays of them.
    pub indices: [&'a [I]; 2],
    /// What they count from.
    pub base: usize,
    /// Absent where the whole matrix is given.
    pub triangle: Option<Triangle>,
}

/// One of the caller's values, or its mirror image, on its way into a row.
#[derive(Clone, Copy, Default)]
struct Term {
    column: u32,
    is_mirrored: bool,
    source: usize,
}

/// How a caller's values make those of the sorted rows.
pub struct Assembly {
    given: usize,
    /// Those of each row, sorted by column, after the offsets of the rows. Absent where the values are in order.
    terms: Option<(Vec<usize>, Vec<Term>)>,
    conjugates: bool,
}

/// Words a fault with the caller's own indices.
fn refusal(fault: StructureError, line: &str, base: usize) -> Error {
    Error::Input(match fault {
        StructureError::OutOfMemory(_) => return Error::OutOfMemory(fault.to_string()),
        StructureError::Offsets(at) => {
            format!("the offsets of {line} {} are out of order", at + base)
        }
        StructureError::Column { row, .. } => format!(
            "{line} {} has an index outside the matrix, where indices count from {base}",
            row + base
        ),
        StructureError::Lengths => format!("the offsets must run from {base} through all entries"),
        _ => fault.to_string(),
    })
}

impl<I: Index> Pattern<'_, I> {
    /// An index that does not fit becomes one that every check refuses.
    fn lowered(&self, index: I) -> usize {
        TryInto::<usize>::try_into(index)
            .ok()
            .and_then(|index| index.checked_sub(self.base))
            .unwrap_or(usize::MAX)
    }

    fn narrowed(&self, indices: &[I]) -> Vec<u32> {
        let narrow = |&index: &I| self.lowered(index).try_into().unwrap_or(u32::MAX);
        memory::par_collect(indices.par_iter().with_min_len(PARALLEL_ENTRIES).map(narrow))
    }

    /// The compressed arrays as they are, so by columns that of the transpose.
    fn compressed<T: Field>(&self, values: &[T], is_lent: bool) -> Result<Csr<T>, Error> {
        let ([offsets, indices], [rows, cols]) = (self.indices, self.shape);
        let (lines, across, line) =
            if self.layout == Layout::Rows { (rows, cols, "row") } else { (cols, rows, "column") };
        if offsets.len().checked_sub(1) != Some(lines) {
            return Err(Error::Input(format!(
                "there are {} offsets for {lines} {line}s, which need one more",
                offsets.len()
            )));
        }
        match is_lent && self.base == 0 {
            // SAFETY: the caller of `assemble` keeps the arrays.
            true => CsrView::new(across, offsets, indices, values)
                .map(|view| unsafe { view.into_csr() }),
            false => {
                let offsets = memory::par_collect(
                    offsets.par_iter().with_min_len(PARALLEL_ENTRIES).map(|&at| self.lowered(at)),
                );
                Csr::new(across, offsets, self.narrowed(indices), copied(values))
            }
        }
        .map_err(|fault| refusal(fault, line, self.base))
    }

    /// Checks the arrays, sorts them and sums duplicates. Call it through a context, which gives it threads.
    /// Without `will_update`, compressed columns go a faster way, and have no [`Assembly`].
    ///
    /// # Safety
    /// With `is_lent`, the arrays must stay as they are for as long as the result, or what shares its arrays, is read.
    pub unsafe fn assemble<T: Field>(
        &self,
        values: &[T],
        is_lent: bool,
        will_update: bool,
    ) -> Result<(Arc<Csr<T>>, Option<Assembly>), Error> {
        let [rows, cols] = self.shape;
        if rows.max(cols) > MAX_DIMENSION {
            return Err(Error::Input(StructureError::TooLarge(rows.max(cols)).to_string()));
        } else if self.indices[1].len() != values.len()
            || (self.layout == Layout::Triplets && self.indices[0].len() != values.len())
        {
            return Err(Error::Input("the matrix has not as many indices as values".into()));
        } else if self.triangle.is_some() && rows != cols {
            return Err(Error::Input("only a square matrix can be given by one triangle".into()));
        }
        let mut assembly = Assembly {
            given: values.len(),
            terms: None,
            conjugates: self.triangle == Some(Triangle::Hermitian),
        };
        let (offsets, mut terms) = match self.layout {
            Layout::Triplets => {
                let [i, j] = self.indices.map(|indices| self.narrowed(indices));
                if let Some(entry) =
                    i.iter().zip(&j).position(|(&i, &j)| i as usize >= rows || j as usize >= cols)
                {
                    let base = self.base;
                    return Err(Error::Input(format!(
                        "entry {} lies outside the matrix, where indices count from {base}",
                        entry + base
                    )));
                }
                self.group(|| i.iter().zip(&j).map(|(&i, &j)| (i, j)))?
            }
            layout => {
                let is_turned = layout == Layout::Columns;
                // Only sorted rows are kept as they are.
                let a = self.compressed(values, is_lent || is_turned)?;
                match (self.triangle.is_none() && a.is_canonical(), is_turned) {
                    (true, false) => return Ok((a.into(), Some(assembly))),
                    (true, true) if !will_update => {
                        return Ok((Cpu.download(&Cpu.transpose(&a.into(), false)?)?, None));
                    }
                    (false, false) if self.triangle.is_none() => {
                        let term = |(source, &column)| Term { column, is_mirrored: false, source };
                        (
                            memory::copied(a.offsets()),
                            memory::par_collect(a.columns().par_iter().enumerate().map(term)),
                        )
                    }
                    _ => self.group(|| {
                        let line = |line: usize| {
                            a.columns()[a.span(line)].iter().map(move |&index| (line as u32, index))
                        };
                        (0..a.rows()).flat_map(line).map(|(line, index)| {
                            if is_turned { (index, line) } else { (line, index) }
                        })
                    })?,
                }
            }
        };
        let (starts, columns) = sort(&offsets, &mut terms);
        assembly.terms = Some((offsets, terms));
        let values = assembly.sums(&starts, values);
        Ok((
            Csr::new(cols, starts, columns, values).expect("the indices have been checked").into(),
            Some(assembly),
        ))
    }

    /// The terms of each row, from the row and the column of each entry.
    fn group<P: Iterator<Item = (u32, u32)>>(
        &self,
        places: impl Fn() -> P,
    ) -> Result<(Vec<usize>, Vec<Term>), Error> {
        let mirrors = self.triangle.is_some();
        if mirrors && places().any(|(i, j)| i < j) && places().any(|(i, j)| i > j) {
            return Err(Error::Input("the matrix is said to be one triangle, but has entries on both sides of its diagonal".into()));
        }
        let visit = |take: &mut dyn FnMut(usize, Term)| {
            for (source, (i, j)) in places().enumerate() {
                take(i as usize, Term { column: j, is_mirrored: false, source });
                if mirrors && i != j {
                    take(j as usize, Term { column: i, is_mirrored: true, source });
                }
            }
        };
        let mut offsets: Vec<usize> = memory::zeroed(self.shape[0] + 2);
        visit(&mut |row, _| offsets[row + 2] += 1);
        (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let mut terms = memory::filled(Term::default(), offsets[offsets.len() - 1]);
        // Each row's start serves as its cursor, and ends as the start of the next.
        visit(&mut |row, term| {
            terms[offsets[row + 1]] = term;
            offsets[row + 1] += 1;
        });
        offsets.pop();
        Ok((offsets, terms))
    }
}

fn copied<T: Field>(values: &[T]) -> Vec<T> {
    memory::par_collect(values.par_iter().with_min_len(PARALLEL_ENTRIES).copied())
}

/// The offsets of each band of rows, with its part of `items`.
fn bands<'a, V>(offsets: &'a [usize], items: &'a mut [V]) -> Vec<(&'a [usize], &'a mut [V])> {
    let rows = offsets.len() - 1;
    let bands: Vec<&[usize]> =
        (0..rows).step_by(BAND).map(|first| &offsets[first..=rows.min(first + BAND)]).collect();
    let parts = memory::cut(items, bands.iter().map(|band| band[band.len() - 1] - band[0]));
    bands.into_iter().zip(parts).collect()
}

/// The runs of terms that make one entry each.
fn entries<'a>(
    offsets: &'a [usize],
    terms: &'a [Term],
    row: usize,
) -> impl Iterator<Item = &'a [Term]> {
    terms[offsets[row]..offsets[row + 1]].chunk_by(|a, b| a.column == b.column)
}

/// Fills the entries of all rows, which `starts` counts, with what `make` makes of their terms.
fn fill<V: Send>(
    starts: &[usize],
    (offsets, terms): (&[usize], &[Term]),
    items: &mut [V],
    make: impl Fn(&[Term]) -> V + Sync,
) {
    bands(starts, items).into_par_iter().enumerate().for_each(|(band, (starts, items))| {
        let mut places = items.iter_mut();
        for row in band * BAND..band * BAND + starts.len() - 1 {
            entries(offsets, terms, row)
                .zip(&mut places)
                .for_each(|(terms, place)| *place = make(terms));
        }
    });
}

/// Sorts each row's terms, and gives the pattern that they make.
fn sort(offsets: &[usize], terms: &mut [Term]) -> (Vec<usize>, Vec<u32>) {
    bands(offsets, terms).into_par_iter().for_each(|(band, terms)| {
        for ends in band.windows(2) {
            terms[ends[0] - band[0]..ends[1] - band[0]]
                .sort_unstable_by_key(|term| (term.column, term.source));
        }
    });
    let length =
        |row: usize| row.checked_sub(1).map_or(0, |row| entries(offsets, terms, row).count());
    let mut starts =
        memory::par_collect((0..offsets.len()).into_par_iter().with_min_len(BAND).map(length));
    (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
    let mut columns = memory::zeroed(starts[starts.len() - 1]);
    fill(&starts, (offsets, terms), &mut columns, |terms| terms[0].column);
    (starts, columns)
}

impl Assembly {
    /// The values that the caller gives.
    pub fn given(&self) -> usize {
        self.given
    }

    /// Whether they are those of the sorted rows as they stand.
    pub fn is_trivial(&self) -> bool {
        self.terms.is_none()
    }

    /// The matrix `like`, which came with this, with so many new values.
    pub fn with_values<T: Field>(&self, like: &Csr<T>, values: &[T]) -> Csr<T> {
        like.with_values(self.sums(like.offsets(), values)).expect("a value for each entry")
    }

    fn sums<T: Field>(&self, starts: &[usize], values: &[T]) -> Vec<T> {
        let Some((offsets, terms)) = &self.terms else { return copied(values) };
        let value = |term: &Term| {
            if term.is_mirrored && self.conjugates {
                values[term.source].conj()
            } else {
                values[term.source]
            }
        };
        let mut sums = memory::zeroed(starts[starts.len() - 1]);
        fill(starts, (offsets, terms), &mut sums, |terms| {
            terms[1..].iter().fold(value(&terms[0]), |sum, term| sum + value(term))
        });
        sums
    }
}

#[cfg(test)]
mod tests {
    use sparsum::Complex64;

    use super::*;

    #[test]
    fn every_layout_gives_the_sums_of_its_entries() {
        for seed in 0..200 {
            let random = |at: usize, below: usize| {
                (sparsum_backend::random_unit(at, seed).abs() * 1e6) as usize % below
            };
            let (n, base) = (if seed == 0 { 3 * BAND } else { 1 + random(0, 7) }, random(1, 2));
            let triangle =
                [None, Some(Triangle::Symmetric), Some(Triangle::Hermitian)][random(2, 3)];
            let place = |entry: usize| [random(10 + 2 * entry, n), random(11 + 2 * entry, n)];
            let ordered =
                |[i, j]: [usize; 2]| if triangle.is_some() { [i.min(j), i.max(j)] } else { [i, j] };
            let mut places: Vec<[usize; 2]> =
                (0..random(3, 4 * n)).map(place).map(ordered).collect();
            for (layout, axis) in [(Layout::Triplets, 0), (Layout::Rows, 0), (Layout::Columns, 1)] {
                let mut first: Vec<usize> = places.iter().map(|place| place[0] + base).collect();
                if layout != Layout::Triplets {
                    places.sort_by_key(|place| place[axis]);
                    first = (0..=n)
                        .map(|line| places.partition_point(|place| place[axis] < line) + base)
                        .collect();
                }
                let second: Vec<usize> =
                    places.iter().map(|place| place[1 - axis] + base).collect();
                let values: Vec<Complex64> =
                    (0..places.len()).map(|at| Complex64::new(at as f64, 1.0)).collect();
                let mut right = std::collections::BTreeMap::<_, Complex64>::new();
                for (&[i, j], value) in places.iter().zip(&values) {
                    *right.entry((i, j)).or_default() += value;
                    if triangle.is_some() && i != j {
                        *right.entry((j, i)).or_default() +=
                            if triangle == Some(Triangle::Hermitian) {
                                value.conj()
                            } else {
                                *value
                            };
                    }
                }
                let pattern =
                    Pattern { shape: [n, n], layout, indices: [&first, &second], base, triangle };
                // SAFETY: nothing is lent.
                let (a, assembly) =
                    unsafe { pattern.assemble(&values, false, seed % 2 == 0) }.unwrap();
                assert!(
                    (0..n).flat_map(|i| a.row(i).map(move |(j, value)| ((i, j), value))).eq(right),
                    "{layout:?}, seed {seed}"
                );
                assert!(assembly.is_none_or(|assembly| {
                    assembly.with_values(&a.map(|_, _, _| Complex64::ONE), &values) == *a
                }));
            }
        }
    }
}
