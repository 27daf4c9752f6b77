//! A caller's compressed rows on a card.

use sparsum::{
    BorrowingSolver, Context, Csr, Cuda, DeviceArray, DeviceCsr, Error, Field, Index, Options,
};

enum Indices {
    Narrow([DeviceArray<i32>; 2]),
    Wide([DeviceArray<i64>; 2]),
}

/// Sorted rows that have been checked where they are.
pub struct Resident<T> {
    cols: usize,
    indices: Indices,
    values: DeviceArray<T>,
}

fn take<I: Index>(
    cuda: &Cuda,
    [offsets, columns]: [(usize, usize); 2],
    copy_from: Option<usize>,
) -> Result<[DeviceArray<I>; 2], Error> {
    let one = |(address, len): (usize, usize)| {
        // SAFETY: the promise of `Resident::new`.
        let lent = unsafe {
            DeviceArray::<I>::from_raw(cuda, std::ptr::without_provenance(address), len)
        }?;
        match copy_from {
            Some(base) => lent.counted_from_zero(base),
            None => Ok(lent),
        }
    };
    Ok([one(offsets)?, one(columns)?])
}

impl<T: Field> Resident<T> {
    /// Takes the address and the length of the offsets and of the columns, which have 64 bits if `is_wide`. The arrays are
    /// copied on the card unless `is_lent`. `None` if the rows are not sorted or have duplicates, which only the host mends.
    ///
    /// # Safety
    /// As for [`DeviceArray::from_raw`]: during the call, and with `is_lent` for as long as the result is used.
    pub unsafe fn new(
        cuda: &Cuda,
        cols: usize,
        indices: [(usize, usize); 2],
        (is_wide, base): (bool, usize),
        values: DeviceArray<T>,
        is_lent: bool,
    ) -> Result<Option<Self>, Error> {
        let copy_from = (!is_lent || base > 0).then_some(base);
        let indices = if is_wide {
            Indices::Wide(take(cuda, indices, copy_from)?)
        } else {
            Indices::Narrow(take(cuda, indices, copy_from)?)
        };
        let resident =
            Self { cols, indices, values: if is_lent { values } else { values.copied()? } };
        Ok(resident.view()?.is_canonical()?.then_some(resident))
    }

    fn view(&self) -> Result<DeviceCsr<'_, T>, Error> {
        match &self.indices {
            Indices::Narrow([offsets, columns]) => {
                DeviceCsr::new(self.cols, offsets, columns, &self.values)
            }
            Indices::Wide([offsets, columns]) => {
                DeviceCsr::new(self.cols, offsets, columns, &self.values)
            }
        }
    }

    /// A solver for it.
    ///
    /// # Safety
    /// The solver must be dropped before this is.
    pub unsafe fn solver(
        &self,
        context: &Context,
        options: Options<T>,
    ) -> Result<BorrowingSolver<'static, T>, Error> {
        // SAFETY: only the lifetime changes, for which the caller vouches.
        let view =
            unsafe { std::mem::transmute::<DeviceCsr<'_, T>, DeviceCsr<'static, T>>(self.view()?) };
        BorrowingSolver::on_device(view, context, options)
    }

    /// Takes as many new values, for itself and for a solver that it has made.
    pub fn update(
        &mut self,
        values: &DeviceArray<T>,
        solver: Option<&mut BorrowingSolver<'static, T>>,
    ) -> Result<(), Error> {
        solver.map_or(Ok(()), |solver| solver.update_on_device(values))?;
        values.copied().map(|copy| self.values = copy)
    }

    /// A copy on the host.
    pub fn to_host(&self) -> Result<Csr<T>, Error> {
        let values = self.values.to_host()?;
        match &self.indices {
            Indices::Narrow([offsets, columns]) => {
                Csr::from_slices(self.cols, &offsets.to_host()?, &columns.to_host()?, &values)
            }
            Indices::Wide([offsets, columns]) => {
                Csr::from_slices(self.cols, &offsets.to_host()?, &columns.to_host()?, &values)
            }
        }
        .map_err(|fault| Error::Input(fault.to_string()))
    }
}
