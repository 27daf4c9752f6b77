//! A caller's matrix on a card.

use sparsum::{
    BorrowingSolver, Context, Csr, Cuda, DeviceArray, DeviceCsr, Error, Field, Index, Options,
};
use sparsum_gpu::{DeviceAssembly, Mirror};

use crate::{Layout, Triangle};

/// The places of a caller's entries on a card.
pub struct DevicePattern {
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// What the indices are: rows or triplets.
    pub layout: Layout,
    /// The address and the length of both arrays of them.
    pub indices: [(usize, usize); 2],
    /// Whether they have 64 bits.
    pub is_wide: bool,
    /// What they count from.
    pub base: usize,
    /// Absent where the whole matrix is given.
    pub triangle: Option<Triangle>,
}

enum Indices<T> {
    Narrow([DeviceArray<i32>; 2]),
    Wide([DeviceArray<i64>; 2]),
    Assembled(DeviceArray<usize>, DeviceArray<u32>, Box<DeviceAssembly<T>>),
}

/// Sorted rows that have been checked where they are.
pub struct Resident<T> {
    cols: usize,
    indices: Indices<T>,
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
    /// Whole sorted rows are copied on the card unless `is_lent`, and any other form is assembled there. `None` for
    /// faulty triplets or triangles, whose fault the host can name.
    ///
    /// # Safety
    /// As for [`DeviceArray::from_raw`]: during the call, and with `is_lent` for as long as the result is used.
    pub unsafe fn new(
        cuda: &Cuda,
        pattern: &DevicePattern,
        values: DeviceArray<T>,
        is_lent: bool,
    ) -> Result<Option<Self>, Error> {
        let &DevicePattern { shape, layout, indices, is_wide, base, triangle } = pattern;
        let copy_from = (!is_lent || base > 0).then_some(base);
        let indices = if is_wide {
            Indices::Wide(take(cuda, indices, copy_from)?)
        } else {
            Indices::Narrow(take(cuda, indices, copy_from)?)
        };
        let given = Self { cols: shape[1], indices, values };
        let mirror = match triangle {
            None => Mirror::None,
            Some(Triangle::Symmetric) => Mirror::Transpose,
            Some(Triangle::Hermitian) => Mirror::Adjoint,
        };
        let assembly = match (&given.indices, layout) {
            (Indices::Narrow(both), Layout::Triplets) => {
                DeviceAssembly::of_triplets(shape, both.each_ref(), mirror)?
            }
            (Indices::Wide(both), Layout::Triplets) => {
                DeviceAssembly::of_triplets(shape, both.each_ref(), mirror)?
            }
            _ if triangle.is_some() || !given.view()?.is_canonical()? => {
                DeviceAssembly::of_rows(&given.view()?, mirror)?
            }
            _ if is_lent => return Ok(Some(given)),
            _ => return Ok(Some(Self { values: given.values.copied()?, ..given })),
        };
        let Some(assembly) = assembly else { return Ok(None) };
        let (offsets, columns, values) = assembly.assemble(&given.values)?;
        Ok(Some(Self {
            cols: shape[1],
            indices: Indices::Assembled(offsets, columns, assembly.into()),
            values,
        }))
    }

    /// The entries of the sorted rows.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    fn view(&self) -> Result<DeviceCsr<'_, T>, Error> {
        match &self.indices {
            Indices::Narrow([offsets, columns]) => {
                DeviceCsr::new(self.cols, offsets, columns, &self.values)
            }
            Indices::Wide([offsets, columns]) => {
                DeviceCsr::new(self.cols, offsets, columns, &self.values)
            }
            Indices::Assembled(offsets, columns, _) => {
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
        let own = match &self.indices {
            Indices::Assembled(.., assembly) => assembly.assemble(values)?.2,
            _ => values.copied()?,
        };
        solver.map_or(Ok(()), |solver| solver.update_on_device(&own)).map(|()| self.values = own)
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
            Indices::Assembled(offsets, columns, _) => {
                Csr::from_slices(self.cols, &offsets.to_host()?, &columns.to_host()?, &values)
            }
        }
        .map_err(|fault| Error::Input(fault.to_string()))
    }
}
