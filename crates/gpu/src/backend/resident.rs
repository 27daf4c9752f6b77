//! Vectors and matrices that the caller has on the card.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
use sparsum_backend::{Error, Result, Shape, host_memory};
use sparsum_matrix::{Csr, Index, MAX_DIMENSION, Scalar, StructureError, threads};

use super::cuda::Cuda;
use super::matrix::Matrix;
use crate::runtime::buffer::Buffer;
use crate::runtime::driver::cu;
use crate::runtime::launch::launch;

/// An array in the memory of a card: the caller's own, or a copy from the host.
pub struct DeviceArray<T> {
    pub(super) buffer: Buffer<T>,
    pub(super) cuda: Cuda,
}

impl<T: Pod + Send + Sync> DeviceArray<T> {
    /// A copy of values on the host.
    pub fn from_host(cuda: &Cuda, values: &[T]) -> Result<Self> {
        let buffer = threads::run(values.len(), || Buffer::from_host(&cuda.stream, values))?;
        Ok(Self { buffer, cuda: cuda.clone() })
    }

    /// Takes `len` elements where they are, and never frees them.
    ///
    /// # Safety
    ///
    /// They must lie on the backend's card, in its primary context. The work that fills them must have
    /// ended, or be queued on the backend's stream. Nothing else may change or free them during a call
    /// that gets them, nor while a solver reads them as its matrix: the indices until it is dropped,
    /// the values until it is updated.
    pub unsafe fn from_raw(cuda: &Cuda, pointer: *const T, len: usize) -> Result<Self> {
        let (address, mut kind) = (pointer.addr() as u64, 0u32);
        if len > 0 {
            // Kernels load a complex number in one piece.
            if !pointer.addr().is_multiple_of(size_of::<T>()) {
                return Err(Error::Input(format!(
                    "the device array is not aligned to {} bytes",
                    size_of::<T>()
                )));
            }
            let _current = cuda.stream.enter()?;
            // SAFETY: the call takes any address, and fills one number.
            unsafe {
                cu!(cuPointerGetAttribute(
                    (&raw mut kind).cast(),
                    CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                    address
                ))
            }
            .or(Err(Error::Input("the device array's address is not known to CUDA".into())))?;
        }
        // SAFETY: the caller's promise.
        Ok(Self { buffer: unsafe { Buffer::lent(&cuda.stream, address, len) }, cuda: cuda.clone() })
    }

    pub(super) fn sharing(cuda: &Cuda, buffer: &Buffer<T>) -> Self {
        Self { buffer: buffer.alias(), cuda: cuda.clone() }
    }

    /// A copy on the card.
    pub fn copied(&self) -> Result<Self> {
        let buffer = self.cuda.buffer(self.buffer.len())?;
        buffer.copy_from(0, &self.buffer);
        self.cuda.stream.synchronize().map(|()| Self { buffer, cuda: self.cuda.clone() })
    }

    /// Overwrites it with as many values from the host.
    #[doc(hidden)]
    pub fn set(&mut self, values: &[T]) -> Result<()> {
        self.buffer.copy_from(0, &Self::from_host(&self.cuda, values)?.buffer);
        self.cuda.stream.synchronize()
    }

    /// The number of its elements.
    #[expect(clippy::len_without_is_empty, reason = "nobody asks that of a matrix's arrays")]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// The address on the card.
    pub fn as_ptr(&self) -> *const T {
        std::ptr::without_provenance(self.buffer.pointer as usize)
    }

    /// A copy on the host, after all earlier work of the backend.
    pub fn to_host(&self) -> Result<Vec<T>> {
        threads::run(self.buffer.len(), || host_memory::guarded(|| self.buffer.to_host()))
    }

    fn check_backend(&self, cuda: &Cuda) -> Result<()> {
        let fault = || Error::Input("a device array belongs to another backend".into());
        if Arc::ptr_eq(&self.cuda.stream, &cuda.stream) { Ok(()) } else { Err(fault()) }
    }

    /// It as a vector of a backend, and its length.
    #[doc(hidden)]
    pub fn vector_of(&self, cuda: &Cuda) -> Result<(&dyn Any, usize)> {
        self.check_backend(cuda).map(|()| (&self.buffer as &dyn Any, self.buffer.len()))
    }

    #[doc(hidden)]
    pub fn vector_mut_of(&mut self, cuda: &Cuda) -> Result<(&mut dyn Any, usize)> {
        let len = self.buffer.len();
        self.check_backend(cuda).map(|()| (&mut self.buffer as &mut dyn Any, len))
    }
}

impl<I: Index> DeviceArray<I> {
    /// A copy of indices that count from `base`, which counts from 0.
    pub fn counted_from_zero(&self, base: usize) -> Result<Self> {
        let (copy, cuda, n) = (self.copied()?, &self.cuda, self.buffer.len());
        match size_of::<I>() {
            _ if base == 0 => {}
            8 => launch!(cuda, Indices::<f64>::lower_wide, cuda.looping(n), n, base, copy.buffer),
            _ => launch!(cuda, Indices::<f64>::lower_narrow, cuda.looping(n), n, base, copy.buffer),
        }
        Ok(copy)
    }
}

/// A sparse matrix in borrowed arrays on a card, which have been checked there.
///
/// The values, 32-bit columns and 64-bit offsets are read where they are. Indices of the other
/// width are converted once.
pub struct DeviceCsr<'a, T> {
    pub(super) matrix: Matrix<T>,
    pub(super) cuda: Cuda,
    arrays: PhantomData<&'a ()>,
}

impl<'a, T: Scalar> DeviceCsr<'a, T> {
    /// Row `i` owns entries `offsets[i]..offsets[i + 1]`. Indices count from 0.
    pub fn new<O: Index, C: Index>(
        cols: usize,
        offsets: &'a DeviceArray<O>,
        columns: &'a DeviceArray<C>,
        values: &'a DeviceArray<T>,
    ) -> Result<Self> {
        let (cuda, entries) = (&values.cuda, values.buffer.len());
        offsets.check_backend(cuda).and(columns.check_backend(cuda))?;
        let refuse = |fault: StructureError| Error::Input(fault.to_string());
        let rows =
            (offsets.buffer.len().checked_sub(1).filter(|_| columns.buffer.len() == entries))
                .ok_or(refuse(StructureError::Lengths))?;
        if rows.max(cols) > MAX_DIMENSION {
            return Err(refuse(StructureError::TooLarge(rows.max(cols))));
        }
        threads::run(0, || {
            let (offsets, columns) = (
                cuda.in_width::<O, usize>(&offsets.buffer)?,
                cuda.in_width::<C, u32>(&columns.buffer)?,
            );
            let is_faulty = cuda.zeroed::<u32>(1)?;
            launch!(
                cuda,
                Indices::<f64>::check_indices,
                cuda.looping(rows.max(entries)),
                rows,
                cols,
                entries,
                offsets,
                columns,
                is_faulty
            );
            if is_faulty.element(0)? != 0 {
                // The host finds the place.
                let copy = host_memory::guarded(|| {
                    Ok(Csr::new(
                        cols,
                        offsets.to_host()?,
                        columns.to_host()?,
                        values.buffer.to_host()?,
                    ))
                })?;
                return Err(refuse(copy.err().unwrap_or(StructureError::Lengths)));
            }
            let matrix = Matrix::new(cols, offsets, columns, values.buffer.alias()).into_input();
            Ok(Self { matrix, cuda: cuda.clone(), arrays: PhantomData })
        })
    }

    /// Whether the columns of every row strictly increase, as a solver needs.
    pub fn is_canonical(&self) -> Result<bool> {
        let (cuda, a, is_faulty) = (&self.cuda, &self.matrix, self.cuda.zeroed::<u32>(1)?);
        launch!(
            cuda,
            Indices::<f64>::check_order,
            cuda.looping(a.rows()),
            a.rows(),
            *a.offsets,
            *a.columns,
            is_faulty
        );
        Ok(is_faulty.element(0)? == 0)
    }

    /// The backend, and the matrix as it takes it.
    ///
    /// # Safety
    /// Nothing may use the matrix after `'a`.
    #[doc(hidden)]
    pub unsafe fn into_parts(self) -> (Cuda, Matrix<T>) {
        (self.cuda, self.matrix)
    }
}

impl Cuda {
    pub(super) fn in_width<I: Index, J>(&self, indices: &Buffer<I>) -> Result<Buffer<J>> {
        if size_of::<I>() == size_of::<J>() {
            return Ok(indices.alias());
        }
        let (n, converted) = (indices.len(), self.buffer(indices.len())?);
        match size_of::<J>() {
            8 => launch!(self, Indices::<f64>::widen, self.looping(n), n, *indices, converted),
            _ => launch!(self, Indices::<f64>::narrow, self.looping(n), n, *indices, converted),
        }
        Ok(converted)
    }

    /// A matrix with the pattern of `like` and a copy of the values.
    #[doc(hidden)]
    pub fn with_values<T: Scalar>(
        &self,
        like: &Matrix<T>,
        values: &DeviceArray<T>,
    ) -> Result<Matrix<T>> {
        values.check_backend(self)?;
        let (given, entries) = (values.buffer.len(), like.entries());
        if given != entries {
            return Err(Error::Input(format!(
                "there are {given} new values for {entries} entries"
            )));
        }
        let copy = self.buffer(entries)?;
        copy.copy_from(0, &values.buffer);
        Ok(like.with_values(copy).into_input())
    }
}
