//! Compressed rows that stay in another program's arrays.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::csr::{Csr, StructureError, converted, on_threads};
use crate::scalar::Scalar;
use crate::shared::Shared;

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync + TryInto<usize> + TryInto<u32> {}
}

/// An integer of 32 or 64 bits, signed or not.
pub trait Index: sealed::Sealed {}

macro_rules! indices {
    ($($type:ty),*) => {$(
        impl sealed::Sealed for $type {}
        impl Index for $type {}
    )*};
}

indices!(i32, u32, i64, u64, isize, usize);

/// A sparse matrix in borrowed arrays, which have been checked.
///
/// The values, 32-bit columns and 64-bit offsets are read where they are. Indices of the other
/// width are converted once.
pub struct CsrView<'a, T>(Csr<T>, PhantomData<&'a [T]>);

impl<'a, T: Scalar> CsrView<'a, T> {
    /// Row `i` owns entries `offsets[i]..offsets[i + 1]`. Indices count from 0.
    pub fn new<O: Index, C: Index>(
        cols: usize,
        offsets: &'a [O],
        columns: &'a [C],
        values: &'a [T],
    ) -> Result<Self, StructureError> {
        on_threads(columns.len(), || {
            // SAFETY: the view's lifetime keeps the arrays as they are.
            let (offsets, columns, values) = unsafe {
                (lend(offsets, usize::MAX), lend(columns, u32::MAX), Shared::lent(values))
            };
            Csr::checked(cols, offsets, columns, values).map(|a| Self(a, PhantomData))
        })
    }

    /// The same matrix without its lifetime.
    ///
    /// # Safety
    /// Nothing may read the result, or what shares its arrays, after `'a`.
    #[doc(hidden)]
    pub unsafe fn into_csr(self) -> Csr<T> {
        self.0
    }
}

/// A negative index reads as a huge one, and one that does not fit as `unfit`. The check refuses both.
///
/// # Safety
/// As for [`Shared::lent`].
unsafe fn lend<I: Index + TryInto<J>, J: Pod + Send + Sync>(indices: &[I], unfit: J) -> Shared<J> {
    match bytemuck::try_cast_slice(indices) {
        // SAFETY: the caller's promise.
        Ok(same) if size_of::<I>() == size_of::<J>() => unsafe { Shared::lent(same) },
        _ => converted(indices, |index| TryInto::<J>::try_into(index).unwrap_or(unfit)).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_of_the_inner_widths_are_not_copied_and_never_changed() {
        let (offsets, columns, values) = ([0i64, 2, 3], [0i32, 1, 1], [1.0, 2.0, 3.0]);
        let view = CsrView::new(2, &offsets, &columns, &values).unwrap().0;
        assert_eq!(view.offsets().as_ptr().addr(), offsets.as_ptr().addr());
        assert_eq!(view.columns().as_ptr().addr(), columns.as_ptr().addr());
        assert_eq!(view.values().as_ptr(), values.as_ptr());
        let mut other = CsrView::new(2, &[0u32, 2, 3], &[0u64, 1, 1], &values).unwrap().0;
        assert_eq!(other, view);
        other.values_mut()[0] = 7.0;
        assert_eq!((other.values()[0], view.values()[0]), (7.0, 1.0));
    }

    #[test]
    fn negative_and_huge_indices_are_refused_in_every_width() {
        let outside = |view| matches!(view, Err(StructureError::Column { row: 0, .. }));
        assert!(outside(CsrView::new(2, &[0, 1], &[-1i32], &[1.0])));
        assert!(outside(CsrView::new(2, &[0, 1], &[-1i64], &[1.0])));
        assert!(outside(CsrView::new(2, &[0, 1], &[1u64 << 32], &[1.0])));
        assert!(CsrView::new(2, &[0i32, -1, 1], &[0], &[1.0]).is_err());
        assert!(CsrView::new(2, &[0i64, -1, 1], &[0], &[1.0]).is_err());
    }
}
