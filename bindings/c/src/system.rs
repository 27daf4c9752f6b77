//! A caller's matrix in one type of value, and its solver once that is needed.

use std::ffi::c_void;
use std::sync::Arc;

use sparsum::{
    Backend, BorrowingSolver, ColumnObserver, Context, Csr, Cuda, Dense, DeviceArray, Error, Field,
    Index, Operation, Report, Start,
};
use sparsum_bindings::{Assembly, DevicePattern, Layout, Pattern, Resident, Settings};
use sparsum_matrix::{Shared, memory};

use crate::pointers::{Arrays, Vectors, checked, count, refusal, slice};
use crate::ranks::Ranks;
use crate::{SPARSUM_BORROW, SPARSUM_DEVICE, SPARSUM_INDEX64};

/// All that a solver is made with, but for the matrix.
pub struct Setting {
    pub settings: Settings,
    pub context: Context,
    pub ranks: Ranks,
    pub stream: *mut c_void,
    pub coordinates: Option<Dense<f64>>,
}

impl Setting {
    /// The card, once the caller's work on it has ended.
    fn card(&self) -> Result<Cuda, Error> {
        let Some(cuda) = self.context.open_gpu_for(usize::MAX)? else {
            return refusal("arrays on a GPU cannot go with backend=cpu");
        };
        // SAFETY: the promise of `sparsum_set_stream`.
        unsafe { cuda.wait_for(self.stream) }.map(|()| cuda)
    }
}

enum Stored<T> {
    Host(Arc<Csr<T>>, Assembly),
    Card(Resident<T>),
}

pub struct System<T: Field> {
    /// It may read the matrix, and so is dropped first.
    pub solver: Option<BorrowingSolver<'static, T>>,
    stored: Stored<T>,
    pub rows: usize,
    /// The rows and the entries of all ranks.
    pub size: [usize; 2],
    /// The caller's values: how many they are, whether on a card, and whether they are read in place.
    given: usize,
    pub is_on_device: bool,
    is_lent: bool,
    pub near_null_space: Option<Dense<T>>,
}

/// # Safety
/// Unless the pointer is refused, so many items lie behind it on the card.
unsafe fn on_card<E: bytemuck::Pod + Send + Sync>(
    cuda: &Cuda,
    pointer: *const c_void,
    len: usize,
    what: &str,
) -> Result<DeviceArray<E>, Error> {
    // SAFETY: the caller's promise.
    unsafe { DeviceArray::from_raw(cuda, checked(pointer, len, what)?, len) }
}

/// The entries that offsets count, before anything is read on their word.
fn entries_of<I: Index>(offsets: &[I], arrays: &Arrays) -> Result<usize, Error> {
    let whole = |offset: &I| TryInto::<usize>::try_into(*offset).ok();
    if whole(&offsets[0]) != Some(arrays.base) {
        return refusal(format!(
            "the first offset must be {}, which indices count from",
            arrays.base
        ));
    } else if let Some(row) = offsets.windows(2).position(|ends| whole(&ends[0]) > whole(&ends[1]))
    {
        return refusal(format!("the offsets of row {} are out of order", row + arrays.base));
    }
    let entries = count(
        whole(&offsets[arrays.rows]).map_or(-1, |end| (end - arrays.base) as i64),
        "entries",
    )?;
    match arrays.entries.filter(|&said| said != entries) {
        Some(said) => refusal(format!("the offsets count {entries} entries, not {said}")),
        None => Ok(entries),
    }
}

impl<T: Field> Stored<T> {
    /// With the number of the caller's values.
    ///
    /// # Safety
    /// As for `sparsum_set_matrix`.
    unsafe fn new<I: Index>(
        arrays: &Arrays,
        cols: usize,
        setting: &Setting,
    ) -> Result<(Self, usize), Error> {
        let &Arrays { rows, indices: [first, second], values, base, layout, triangle, .. } = arrays;
        let (is_compressed, is_lent) = (layout == Layout::Rows, arrays.is(SPARSUM_BORROW));
        let (first_len, name) = if is_compressed {
            (rows + 1, "the offsets")
        } else {
            (arrays.entries.unwrap_or(0), "the rows")
        };
        let assemble = |indices: [&[I]; 2], values: &[T], is_lent| {
            let pattern = Pattern { shape: [rows, cols], layout, indices, base, triangle };
            // SAFETY: the promise of `SPARSUM_BORROW`.
            let (a, assembly) = setting
                .context
                .run(values.len(), || unsafe { pattern.assemble(values, is_lent, true) })?;
            Ok((Self::Host(a, assembly.expect("it was asked for")), values.len()))
        };
        // SAFETY: the caller's promise.
        unsafe {
            if !arrays.is(SPARSUM_DEVICE) {
                let first = slice::<I>(first, first_len, name)?;
                let len = if is_compressed { entries_of(first, arrays)? } else { first_len };
                return assemble(
                    [first, slice(second, len, "the columns")?],
                    slice(values, len, "the values")?,
                    is_lent,
                );
            }
            let cuda = &setting.card()?;
            let len = match arrays.entries {
                Some(entries) => entries,
                None => {
                    let last = checked::<I>(first, first_len, name)?.wrapping_add(rows);
                    let end = TryInto::<usize>::try_into(
                        on_card::<I>(cuda, last.cast(), 1, name)?.to_host()?[0],
                    )
                    .ok();
                    count(
                        end.and_then(|end| end.checked_sub(base))
                            .map_or(-1, |entries| entries as i64),
                        "entries",
                    )?
                }
            };
            let (offsets, columns) = (
                on_card::<I>(cuda, first, first_len, name)?,
                on_card::<I>(cuda, second, len, "the columns")?,
            );
            let values = || on_card::<T>(cuda, values, len, "the values");
            if setting.ranks.count() == 1 {
                let (indices, is_wide) =
                    ([(first.addr(), first_len), (second.addr(), len)], size_of::<I>() == 8);
                let pattern =
                    DevicePattern { shape: [rows, cols], layout, indices, is_wide, base, triangle };
                if let Some(resident) = Resident::new(cuda, &pattern, values()?, is_lent)? {
                    return Ok((Self::Card(resident), len));
                }
            }
            assemble([&offsets.to_host()?, &columns.to_host()?], &values()?.to_host()?, false)
        }
    }
}

impl<T: Field> System<T> {
    /// # Safety
    /// As for `sparsum_set_matrix`.
    pub unsafe fn new(arrays: &Arrays, setting: &Setting) -> Result<Self, Error> {
        let (ranks, rows) = (&setting.ranks, arrays.rows);
        let all_rows: usize = ranks.each(rows).iter().sum();
        let stored = match arrays.is(SPARSUM_INDEX64) {
            _ if all_rows == 0 => refusal("the matrix has no rows"),
            _ if arrays.triangle.is_some() && ranks.count() > 1 => {
                refusal("on several ranks, each gives whole rows and not one triangle")
            }
            // SAFETY: the caller's promise.
            true => unsafe { Stored::new::<i64>(arrays, all_rows, setting) },
            // SAFETY: the same.
            false => unsafe { Stored::new::<i32>(arrays, all_rows, setting) },
        };
        let (stored, given) = ranks.agree(stored)?;
        let entries = match &stored {
            Stored::Host(a, _) => a.entries(),
            Stored::Card(resident) => resident.entries(),
        };
        let (size, is_on_device) =
            ([all_rows, ranks.each(entries).iter().sum()], arrays.is(SPARSUM_DEVICE));
        Ok(Self {
            solver: None,
            stored,
            rows,
            size,
            given,
            is_on_device,
            is_lent: arrays.is(SPARSUM_BORROW),
            near_null_space: None,
        })
    }

    /// Takes over the solver of the system before, if that has the same pattern, and any vectors that still fit.
    pub fn succeed(&mut self, old: &mut Self, ranks: &Ranks) -> Result<(), Error> {
        let is_like = match (&self.stored, &old.stored, &old.solver) {
            // Lent arrays may have changed by now.
            (Stored::Host(a, _), Stored::Host(before, _), Some(_)) => {
                !old.is_lent && a.has_pattern_of(before)
            }
            _ => false,
        };
        if let (false, Stored::Host(a, _), Some(solver)) =
            (ranks.each(is_like.into()).contains(&0), &self.stored, &mut old.solver)
        {
            update(solver, a, ranks)?;
            self.solver = old.solver.take();
        }
        if !ranks.each((old.rows == self.rows).into()).contains(&0) {
            self.near_null_space = old.near_null_space.take();
        }
        Ok(())
    }

    /// # Safety
    /// As for `sparsum_set_values`.
    pub unsafe fn set_values(
        &mut self,
        values: *const c_void,
        setting: &Setting,
    ) -> Result<(), Error> {
        let (what, len) = ("the values", self.given);
        // SAFETY: the caller's promise.
        let resident = || unsafe { on_card::<T>(&setting.card()?, values, len, what) };
        let (a, assembly) = match &mut self.stored {
            Stored::Card(stored) => return stored.update(&resident()?, self.solver.as_mut()),
            Stored::Host(a, assembly) => (a, &*assembly),
        };
        let renewed = setting.context.run(len, || match self.is_on_device {
            true => Ok(assembly.with_values(a, &resident()?.to_host()?)),
            // SAFETY: the caller's promise, and that of `SPARSUM_BORROW`.
            false => unsafe {
                let values = slice::<T>(values, len, what)?;
                Ok(match self.is_lent && assembly.is_trivial() {
                    true => a.with_values(Shared::lent(values)).expect("as many as before"),
                    false => assembly.with_values(a, values),
                })
            },
        });
        let renewed = Arc::new(setting.ranks.agree(renewed)?);
        self.solver.iter_mut().try_for_each(|solver| update(solver, &renewed, &setting.ranks))?;
        *a = renewed;
        Ok(())
    }

    pub fn solver(&mut self, setting: &Setting) -> Result<&mut BorrowingSolver<'static, T>, Error> {
        if self.solver.is_none() {
            let mut options = setting.settings.options()?;
            (options.coordinates, options.near_null_space) =
                (setting.coordinates.clone(), self.near_null_space.clone());
            self.solver = Some(match &self.stored {
                // SAFETY: the solver is dropped first.
                Stored::Card(resident) => unsafe { resident.solver(&setting.context, options) }?,
                Stored::Host(a, _) if self.is_on_device => setting
                    .ranks
                    .solver(
                        a,
                        &setting.context.clone().with_backend(Backend::Cuda(setting.card()?)),
                        options,
                    )?
                    .into(),
                Stored::Host(a, _) => setting.ranks.solver(a, &setting.context, options)?.into(),
            });
        }
        Ok(self.solver.as_mut().expect("it has been made"))
    }

    /// This rank's rows.
    pub fn on_host(&self) -> Result<Arc<Csr<T>>, Error> {
        match &self.stored {
            Stored::Host(a, _) => Ok(a.clone()),
            Stored::Card(resident) => resident.to_host().map(Arc::new),
        }
    }

    /// A copy of `count` vectors on the host.
    ///
    /// # Safety
    /// They lie where `vectors` says.
    pub unsafe fn fetch(
        &self,
        pointer: *const c_void,
        vectors: &Vectors,
        setting: &Setting,
    ) -> Result<Vec<T>, Error> {
        let (len, what) = (self.rows * vectors.count, "a vector");
        // SAFETY: the caller's promise.
        unsafe {
            match vectors.is_on_device {
                true => on_card(&setting.card()?, pointer, len, what)?.to_host(),
                false => setting.context.run(0, || slice(pointer, len, what).map(memory::copied)),
            }
        }
    }

    /// Solves, or without an observer applies the preconditioner.
    ///
    /// # Safety
    /// As for `sparsum_solve_many`.
    pub unsafe fn apply(
        &mut self,
        vectors: &Vectors,
        setting: &Setting,
        mut observer: Option<&mut ColumnObserver>,
    ) -> Result<Vec<Report>, Error> {
        let (rows, len) = (self.rows, self.rows.saturating_mul(vectors.count));
        let pointers = checked::<T>(vectors.b, len, "the right-hand side")
            .and_then(|b| Ok((b, checked::<T>(vectors.x, len, "the solution")?)));
        let (b, x) = setting.ranks.agree(pointers)?;
        let stays = match (vectors.is_on_device, self.solver(setting)?.backend()) {
            (true, Backend::Cuda(_)) => setting.ranks.count() == 1,
            _ => false,
        };
        let overlap = vectors.overlap(len * size_of::<T>());
        // SAFETY: the caller's promise. A `b` that overlaps `x` is copied first.
        unsafe {
            if stays {
                let (cuda, solver) = (&setting.card()?, self.solver(setting)?);
                let copy =
                    overlap.then(|| on_card::<T>(cuda, b.cast(), len, "")?.copied()).transpose()?;
                let (b, mut reports) =
                    (copy.as_ref().map_or(b.cast_const(), DeviceArray::as_ptr), Vec::new());
                for column in 0..vectors.count {
                    let part = |all: *const T| {
                        DeviceArray::from_raw(cuda, all.wrapping_add(column * rows), rows)
                    };
                    let (b, x) = (&part(b)?, &mut part(x)?);
                    match &mut observer {
                        Some(observer) => reports.push(solver.solve_on_device_as(
                            vectors.operation,
                            b,
                            x,
                            vectors.start,
                            &mut |event| observer(column, event),
                        )?),
                        None => solver.precondition_on_device(b, x)?,
                    }
                }
                return Ok(reports);
            }
            let fetch = |pointer, is_needed: bool| {
                is_needed.then(|| self.fetch(pointer, vectors, setting)).transpose()
            };
            let copies = fetch(vectors.b, vectors.is_on_device || overlap)
                .and_then(|b| Ok((b, fetch(vectors.x, vectors.is_on_device)?)));
            let (own_b, mut own_x) =
                if vectors.is_on_device { setting.ranks.agree(copies)? } else { copies? };
            let b = own_b.as_deref().unwrap_or_else(|| std::slice::from_raw_parts(b, len));
            let on_host =
                own_x.as_deref_mut().unwrap_or_else(|| std::slice::from_raw_parts_mut(x, len));
            let solver = self.solver(setting)?;
            let reports = match observer {
                Some(observer) => solve(solver, (b, on_host), vectors, observer)?,
                None => solver.precondition(b, on_host).map(|()| Vec::new())?,
            };
            own_x
                .iter()
                .try_for_each(|own| on_card::<T>(&setting.card()?, x.cast(), len, "")?.set(own))
                .map(|()| reports)
        }
    }
}

fn update<T: Field>(
    solver: &mut BorrowingSolver<T>,
    a: &Arc<Csr<T>>,
    ranks: &Ranks,
) -> Result<(), Error> {
    if ranks.count() > 1 { solver.update_values(a.values()) } else { solver.update(a.clone()) }
}

fn solve<T: Field>(
    solver: &mut BorrowingSolver<T>,
    (b, x): (&[T], &mut [T]),
    vectors: &Vectors,
    observer: &mut ColumnObserver,
) -> Result<Vec<Report>, Error> {
    let (&Vectors { count, start, operation, .. }, rows) = (vectors, b.len() / vectors.count);
    if count == 1 && operation == Operation::Plain {
        return Ok(vec![solver.solve_into(b, x, start, &mut |event| observer(0, event))?]);
    }
    let [sides, guesses] =
        [b, &*x].map(|all| Vec::from_iter((0..count).map(|column| &all[column * rows..][..rows])));
    let solved = solver.solve_many_from(
        &sides,
        (start == Start::Guess).then_some(&guesses),
        operation,
        observer,
    )?;
    let store = |(column, (solution, report)): (usize, (Vec<T>, Report))| {
        x[column * rows..][..rows].copy_from_slice(&solution);
        report
    };
    Ok(solved.into_iter().enumerate().map(store).collect())
}
