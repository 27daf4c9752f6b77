//! Sorted rows from a caller's entries on the card, in any order and with duplicates. They are the product of
//! a matrix that gathers the entries of each row and one that has a row for each entry.

use sparsum_backend::{Algebra, Error, Kernels, Result, Shape, Storage};
use sparsum_matrix::{Index, MAX_DIMENSION, Scalar};

use super::cuda::Cuda;
use super::matrix::Matrix;
use super::resident::{DeviceArray, DeviceCsr};
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::launch;

/// What stands on the other side of the diagonal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mirror {
    /// Whatever entries are given there.
    None,
    /// The transpose of the one triangle that is given.
    Transpose,
    /// Its conjugate.
    Adjoint,
}

/// The offsets, the columns and the values of sorted rows.
pub type Assembled<T> = (DeviceArray<usize>, DeviceArray<u32>, DeviceArray<T>);

/// The places of a caller's entries.
pub struct DeviceAssembly<T> {
    cuda: Cuda,
    gather: Matrix<T>,
    /// Mirror images come last.
    entries: Matrix<()>,
    rows: Buffer<u32>,
    mirror: Mirror,
}

impl<T: Scalar> DeviceAssembly<T> {
    /// Takes the row and the column of each entry, from 0. `None` for faulty indices, which the host can name.
    pub fn of_triplets<I: Index>(
        shape: [usize; 2],
        [rows, columns]: [&DeviceArray<I>; 2],
        mirror: Mirror,
    ) -> Result<Option<Self>> {
        let cuda = &rows.cuda;
        Self::new(
            cuda,
            shape,
            [&cuda.in_width(&rows.buffer)?, &cuda.in_width(&columns.buffer)?],
            mirror,
        )
    }

    /// The same for compressed rows.
    pub fn of_rows(a: &DeviceCsr<'_, T>, mirror: Mirror) -> Result<Option<Self>> {
        let (cuda, a) = (&a.cuda, &a.matrix);
        let rows = cuda.buffer(a.entries())?;
        launch!(cuda, Indices::<f64>::number_rows, a.grid(), a, rows);
        Self::new(cuda, [a.rows(), a.cols()], [&rows, &a.columns], mirror)
    }

    fn new(
        cuda: &Cuda,
        [height, width]: [usize; 2],
        [i, j]: [&Buffer<u32>; 2],
        mirror: Mirror,
    ) -> Result<Option<Self>> {
        assert_eq!(i.len(), j.len());
        let (given, flags, is_mirrored) = (i.len(), cuda.zeroed::<u32>(3)?, mirror != Mirror::None);
        launch!(
            cuda,
            Indices::<f64>::place_triplets,
            cuda.looping(given),
            given,
            i,
            j,
            height,
            width,
            flags
        );
        let ([outside, below, above], count) =
            (flags.elements(0)?, given << usize::from(is_mirrored));
        let is_no_triangle = is_mirrored && (below + above > 1 || height != width);
        if outside > 0
            || is_no_triangle
            || given == 0
            || count.max(height).max(width) > MAX_DIMENSION
        {
            return Ok(None);
        }
        let joined = |first: &Buffer<u32>, mirrored| {
            let all = cuda.buffer(count)?;
            all.copy_from(0, first);
            if is_mirrored {
                all.copy_from(given, mirrored);
            }
            Ok::<_, Error>(all)
        };
        let (rows, offsets) = (joined(i, j)?, cuda.buffer::<usize>(count + 1)?);
        launch!(cuda, Indices::<f64>::count_up, cuda.looping(count), count + 1, offsets);
        let mut ones = cuda.buffer(count)?;
        cuda.fill(&mut ones, T::ONE);
        let gather =
            cuda.transpose(&Matrix::new(height, offsets.alias(), rows.alias(), ones), false)?;
        let entries = Matrix::new(width, offsets, joined(j, i)?, cuda.buffer(0)?);
        Ok(Some(Self { cuda: cuda.clone(), gather, entries, rows, mirror }))
    }

    /// The rows that a value for each given entry makes. Their pattern is the same every time.
    pub fn assemble(&self, values: &DeviceArray<T>) -> Result<Assembled<T>> {
        let (cuda, count) = (&self.cuda, self.rows.len());
        let (found, given) =
            (values.vector_of(cuda)?.1, count >> usize::from(self.mirror != Mirror::None));
        if found != given {
            return Err(Error::Input(format!("there are {found} values for {given} entries")));
        }
        let entries = self.entries.with_values(cuda.buffer::<T>(count)?);
        entries.values.copy_from(0, &values.buffer);
        if self.mirror != Mirror::None {
            let (parts, conjugates) = (size_of::<T>() / 8, self.mirror == Mirror::Adjoint);
            launch!(
                cuda,
                Indices::<f64>::mirror_values,
                cuda.looping(count),
                given,
                parts,
                conjugates,
                self.rows,
                entries.columns,
                entries.values
            );
        }
        let a = match cuda.merged_product(None, &self.gather, &entries)? {
            Some(sorted) => sorted,
            None => cuda.transpose(
                &cuda.transpose(&cuda.hashed_product(None, &self.gather, &entries)?, false)?,
                false,
            )?,
        };
        cuda.synchronize()?;
        Ok((
            DeviceArray::sharing(cuda, &a.offsets),
            DeviceArray::sharing(cuda, &a.columns),
            DeviceArray::sharing(cuda, &a.values),
        ))
    }
}
