//! Arrays on their way in and out.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use rayon::prelude::*;
use sparsum::{Complex64, Csr, Cuda, Dense, DeviceArray, Error, Field, Index};
use sparsum_bindings::{Layout, Pattern};
use sparsum_matrix::memory;

/// The items that a thread compares or copies at a time.
pub const PIECE: usize = 1 << 16;

/// A contiguous array: an object with a buffer, or an address on a card with a length and an item's bytes.
pub enum Array {
    Host(PyUntypedBuffer),
    Device(usize, usize, usize),
}

impl FromPyObject<'_, '_> for Array {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyTuple>() {
            return object.extract().map(|(address, len, width)| Self::Device(address, len, width));
        }
        match PyUntypedBuffer::get(&object)? {
            buffer if buffer.is_c_contiguous() => Ok(Self::Host(buffer)),
            _ => Err(PyValueError::new_err("the array is not contiguous")),
        }
    }
}

fn misfit() -> Error {
    Error::Input("an array has another type, place or alignment than the call takes".into())
}

impl Array {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(buffer) => buffer.item_count(),
            Self::Device(_, len, _) => *len,
        }
    }

    pub fn width(&self) -> usize {
        match self {
            Self::Host(buffer) => buffer.item_size(),
            Self::Device(.., width) => *width,
        }
    }

    fn start<T>(&self) -> Result<*mut T, Error> {
        match self {
            Self::Host(_) if self.len() == 0 => Ok(std::ptr::dangling_mut()),
            Self::Host(buffer)
                if self.width() == size_of::<T>() && buffer.buf_ptr().cast::<T>().is_aligned() =>
            {
                Ok(buffer.buf_ptr().cast())
            }
            _ => Err(misfit()),
        }
    }

    pub fn slice<T: Pod>(&self) -> Result<&[T], Error> {
        // SAFETY: the buffer keeps so many items in place. As with numpy's own functions, no other thread may write them.
        self.start().map(|start| unsafe { std::slice::from_raw_parts(start, self.len()) })
    }

    pub fn slice_mut<T: Pod>(&mut self) -> Result<&mut [T], Error> {
        let start = self
            .start()
            .ok()
            .filter(|_| matches!(self, Self::Host(buffer) if !buffer.readonly()))
            .ok_or_else(misfit)?;
        // SAFETY: as above. The package makes each array that is written for that one call.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, self.len()) })
    }

    /// The part `at` of so many equal ones.
    pub fn on_device<T: Pod + Send + Sync>(
        &self,
        cuda: &Cuda,
        at: usize,
        parts: usize,
    ) -> Result<DeviceArray<T>, Error> {
        let &Self::Device(address, len, width) = self else { return Err(misfit()) };
        let start = (width == size_of::<T>())
            .then_some(address + len / parts * at * width)
            .ok_or_else(misfit)?;
        // SAFETY: the package holds the array, and has waited for its stream.
        unsafe { DeviceArray::from_raw(cuda, std::ptr::without_provenance(start), len / parts) }
    }
}

/// A matrix: its layout, its rows and columns, two arrays of indices unless it is dense, and its values.
#[derive(FromPyObject)]
pub struct Matrix(pub String, pub [usize; 2], pub Option<(Array, Array)>, pub Array);

impl Matrix {
    pub fn is_complex(&self) -> bool {
        self.3.width() == size_of::<Complex64>()
    }

    pub fn dense<T: Field>(&self) -> Result<Dense<T>, Error> {
        Dense::new(self.1[0], self.1[1], memory::copied(self.3.slice()?))
            .map_err(|fault| Error::Input(fault.to_string()))
    }

    /// Whether it is compressed rows with the very indices of `old`, which then need no other check.
    pub fn has_indices_of<T: Field>(&self, old: &Csr<T>) -> Result<bool, Error> {
        fn same<I: Pod + Sync + Into<i64>, J: Copy + Sync>(
            new: &Array,
            old: &[J],
            widen: impl Fn(J) -> i64 + Sync,
        ) -> Result<bool, Error> {
            let new = new.slice::<I>()?;
            let is_same = |(new, old): (&[I], &[J])| {
                new.iter().zip(old).fold(0, |differs, (&i, &j)| differs | (i.into() ^ widen(j)))
                    == 0
            };
            Ok(new.len() == old.len()
                && new.par_chunks(PIECE).zip(old.par_chunks(PIECE)).all(is_same))
        }
        let Self(layout, shape, Some((offsets, columns)), values) = self else { return Ok(false) };
        if layout != "csr" || *shape != [old.rows(), old.cols()] || values.len() != old.entries() {
            return Ok(false);
        }
        Ok(match offsets.width() {
            // A stored column has 31 bits, so it equals no negative one.
            4 => {
                same::<i32, _>(offsets, old.offsets(), |at| at as i64)?
                    && columns.slice::<u32>()? == old.columns()
            }
            _ => {
                same::<i64, _>(offsets, old.offsets(), |at| at as i64)?
                    && same::<i64, _>(columns, old.columns(), i64::from)?
            }
        })
    }

    /// Its sorted rows, of a dense matrix without the zeros.
    ///
    /// # Safety
    /// With `is_lent`, this must outlive all use of the result.
    pub unsafe fn rows<T: Field>(&self, is_lent: bool) -> Result<Arc<Csr<T>>, Error> {
        let Self(layout, shape, indices, values) = self;
        let Some((first, second)) = indices else {
            let a = self.dense::<T>()?;
            let row = |i| a.row(i).iter().copied().enumerate().filter(|entry| entry.1 != T::ZERO);
            return Csr::from_rows(a.cols(), (0..a.rows()).map(row))
                .map(Arc::new)
                .map_err(|fault| Error::Input(fault.to_string()));
        };
        let layout = match &**layout {
            "csr" => Layout::Rows,
            "csc" => Layout::Columns,
            _ => Layout::Triplets,
        };
        fn pattern<'a, I: Index>(
            shape: [usize; 2],
            layout: Layout,
            [first, second]: [&'a Array; 2],
        ) -> Result<Pattern<'a, I>, Error> {
            Ok(Pattern {
                shape,
                layout,
                indices: [first.slice()?, second.slice()?],
                base: 0,
                triangle: None,
            })
        }
        // SAFETY: the caller's promise.
        let assembled = unsafe {
            match first.width() {
                4 => pattern::<i32>(*shape, layout, [first, second])?.assemble(
                    values.slice()?,
                    is_lent,
                    false,
                ),
                _ => pattern::<i64>(*shape, layout, [first, second])?.assemble(
                    values.slice()?,
                    is_lent,
                    false,
                ),
            }
        };
        assembled.map(|(a, _)| a)
    }
}

/// A vector that `numpy.asarray` takes over without a copy.
#[pyclass(frozen)]
pub struct Owned {
    _items: Box<dyn Any + Send + Sync>,
    address: usize,
    shape: Vec<usize>,
    kind: &'static str,
}

impl Owned {
    /// `kind` is numpy's name for the items.
    pub fn new<T: Send + Sync + 'static>(
        mut items: Vec<T>,
        shape: &[usize],
        kind: &'static str,
    ) -> Self {
        Self {
            address: items.as_mut_ptr().expose_provenance(),
            _items: Box::new(items),
            shape: shape.into(),
            kind,
        }
    }

    pub fn values<T: Field>(values: Vec<T>, shape: &[usize]) -> Self {
        Self::new(values, shape, if T::IS_COMPLEX { "<c16" } else { "<f8" })
    }

    pub fn table<T: Field>(table: Dense<T>) -> Self {
        let shape = [table.rows(), table.cols()];
        Self::values(table.into_values(), &shape)
    }
}

#[pymethods]
impl Owned {
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, &self.shape)?)?;
        interface.set_item("typestr", self.kind)?;
        interface.set_item("data", (self.address, false)).map(|()| interface)
    }
}
