//! A dense matrix on a card, and its factors.

use std::sync::Arc;

use sparsum_backend::{Error, Result};
use sparsum_direct::Factorable;
use sparsum_direct::dense::{Factored, Machine, Precision, RowSize};
use sparsum_matrix::{Dense, Scalar};

use super::cublas::{Blas, Element, Factor, View};
use super::cusolver::Solver;
use super::mixed::{Elimination, PANEL};
use super::speed::DenseSpeed;
use super::spread::Spread;
use crate::backend::Cuda;
use crate::runtime::buffer::Buffer;
use crate::runtime::grid::{BLOCK, Grid};
use crate::runtime::launch::launch;
use crate::runtime::sources::{File, Unit, Variant};
use crate::runtime::stream::Stream;

/// The vectors that a solve holds on the card at most: a batch of solutions and their products.
const MOST_VECTORS: usize = 1024;

/// A card with the libraries of dense work.
pub struct DenseCard {
    pub(crate) stream: Arc<Stream>,
    blas: Blas,
    solver: Solver,
    spread: Option<Spread>,
}

// SAFETY: the libraries' handles may be used on any thread, by one at a time.
unsafe impl Send for DenseCard {}

impl DenseCard {
    /// Loads the libraries, and the kernels for real or for complex matrices.
    pub fn new(cuda: &Cuda, is_complex: bool) -> Result<Self> {
        let card = Self::on(Blas::new(&cuda.stream)?, None)?;
        let variant = if is_complex { Variant::Complex } else { Variant::Double };
        card.stream.device.modules.lock().load(vec![Unit(File::Dense, variant)])?;
        Ok(card)
    }

    /// Opens a card. With a count, factorisations are spread over that many, from this one on.
    pub(crate) fn open(ordinal: usize, count: Option<usize>) -> Result<Self> {
        match count.map(|count| Spread::open(ordinal, count)).transpose()? {
            Some(spread) => {
                Self::on(Blas::of(spread.toolkit.clone(), &spread.cards[0])?, Some(spread))
            }
            None => Self::on(Blas::new(&Stream::open(ordinal)?)?, None),
        }
    }

    fn on(blas: Blas, spread: Option<Spread>) -> Result<Self> {
        Ok(Self { solver: Solver::beside(&blas)?, stream: blas.stream.clone(), blas, spread })
    }

    /// The precision for a system of this side with this many right-hand sides: the faster one,
    /// unless only the other fits the card's memory. It is to be asked before the upload.
    pub fn precision<T: Factorable>(&self, side: usize, columns: usize) -> Result<Precision> {
        let faster = DenseSpeed::of_card(&self.stream.device.properties).faster_precision(
            side,
            T::IS_COMPLEX,
            columns,
        );
        let other = match faster {
            Precision::Mixed => Precision::Double,
            Precision::Double if self.stream.device.properties.has_tensor_cores() => {
                Precision::Mixed
            }
            Precision::Double => Precision::Double,
        };
        let fitting = |precision| {
            let bytes = self.bytes::<T>(side, columns, precision)?;
            self.stream.check_room(bytes as u64).map(|()| precision)
        };
        fitting(faster).or_else(|_| fitting(other))
    }

    /// The memory for a matrix, its factors, the making of them, and its vectors.
    fn bytes<T: Factorable>(
        &self,
        n: usize,
        columns: usize,
        precision: Precision,
    ) -> Result<usize> {
        let (entries, vectors) = (n * n, n * (2 * columns + 3).min(MOST_VECTORS));
        let element = Element { is_complex: T::IS_COMPLEX, is_single: false };
        let (factors, work) = match precision {
            Precision::Double => (entries, self.solver.workspace(element, [n, n], View(0, n))?[0]),
            Precision::Mixed => (entries / 2, Elimination::<T>::workspace(&self.solver, n)?),
        };
        Ok((entries + factors + vectors) * size_of::<T>() + work)
    }

    /// Copies a square matrix to the card.
    pub fn upload<T: Factorable>(self, a: &Dense<T>) -> Result<DenseMatrix<T>> {
        assert_eq!(a.rows(), a.cols());
        let matrix = self.matrix(a.rows())?;
        matrix.a.write(a.values())?;
        matrix.stream.synchronize().map(|()| matrix)
    }

    /// Room for a matrix, if there is room for its smallest factors too.
    pub(crate) fn matrix<T: Factorable>(self, n: usize) -> Result<DenseMatrix<T>> {
        self.stream.check_room((n * n * size_of::<T>()) as u64 / 2 * 3)?;
        let a = Buffer::new(&self.stream, n * n)?;
        Ok(DenseMatrix { stream: self.stream.clone(), card: self, n, a, factors: None })
    }
}

/// A square matrix on a card, and its factors.
pub struct DenseMatrix<T> {
    card: DenseCard,
    stream: Arc<Stream>,
    n: usize,
    /// Row by row.
    pub(crate) a: Buffer<T>,
    factors: Option<Factors<T>>,
}

struct Factors<T> {
    /// Holds two single-precision entries in each element, in mixed precision.
    storage: Buffer<T>,
    stride: usize,
    element: Element,
    /// The row of the matrix that each row of the factors came from.
    order: Vec<usize>,
}

/// The order of rows after swaps that count from 1 within panels of the given width.
fn order_after(swaps: &[i64], panel: usize) -> Result<Vec<usize>> {
    let mut order: Vec<usize> = (0..swaps.len()).collect();
    for (row, &swap) in swaps.iter().enumerate() {
        let other = usize::try_from(swap - 1).ok().map(|other| other + row / panel * panel);
        let other = other.filter(|&other| other < swaps.len()).ok_or_else(|| {
            Error::Device("the GPU chose a pivot outside the matrix; run 'gpucheck stress'".into())
        })?;
        order.swap(row, other);
    }
    Ok(order)
}

impl<T: Factorable> Machine<T, Error> for DenseMatrix<T> {
    fn row_sizes(&mut self) -> Result<Vec<RowSize>> {
        let sizes = Buffer::<[f64; 2]>::new(&self.stream, self.n)?;
        launch!(self, Dense::<T>::size_rows, Grid::threads(self.n * BLOCK), self.n, self.a, sizes);
        let size = |[largest, relative_squares]: [f64; 2]| RowSize { largest, relative_squares };
        Ok(sizes.to_host()?.into_iter().map(size).collect())
    }

    fn factor(&mut self, weights: &[f64], precision: Precision) -> Result<Factored> {
        assert_eq!(weights.len(), self.n);
        self.factors = None;
        let (n, stream, is_single) = (self.n, &self.stream, precision == Precision::Mixed);
        let element = Element { is_complex: T::IS_COMPLEX, is_single };
        // Tensor cores need aligned columns.
        let stride = if is_single { n.next_multiple_of(32) } else { n };
        let storage = Buffer::<T>::new(stream, if is_single { stride / 2 * n } else { n * n })?;
        let (lu, weights) = (View(storage.pointer, stride), Buffer::from_host(stream, weights)?);
        let (swaps, pivots) = (Buffer::new(stream, n)?, Buffer::new(stream, n)?);
        let tiles = Grid::threads(n.div_ceil(32).pow(2) * BLOCK);
        let (order, seconds);
        if is_single {
            launch!(self, Dense::<T>::arrange_single, tiles, n, self.a, weights, storage, stride);
            let elimination =
                Elimination::<T>::new(&self.card.blas, &self.card.solver, lu, &swaps)?;
            seconds = stream.time(|| elimination.factor(0..n))?;
            order = order_after(&swaps.to_host()?, PANEL)?;
            launch!(self, Dense::<T>::pivots_single, Grid::threads(n), n, storage, stride, pivots);
        } else {
            launch!(self, Dense::<T>::arrange_double, tiles, n, self.a, weights, storage, stride);
            let made;
            (made, seconds) = match &self.card.spread {
                Some(spread) => spread.factor(&storage)?,
                None => {
                    let factor = || self.card.solver.factor(element, [n, n], lu, swaps.pointer);
                    let seconds = stream.time(factor)?;
                    (swaps.to_host()?, seconds)
                }
            };
            order = order_after(&made, n)?;
            launch!(self, Dense::<T>::pivots_double, Grid::threads(n), n, storage, stride, pivots);
        }
        self.factors = Some(Factors { storage, stride, element, order });
        Ok(Factored { pivots: pivots.to_host()?, seconds })
    }

    fn substitute(&mut self, b: &[T]) -> Result<Vec<T>> {
        let Factors { storage, stride, element, order } =
            self.factors.as_ref().expect("the matrix has been factored");
        let mut x: Vec<T> =
            b.chunks(self.n).flat_map(|b| order.iter().map(|&row| b[row])).collect();
        let parts: &mut [f64] = bytemuck::cast_slice_mut(&mut x);
        let (lu, sizes) = (View(storage.pointer, *stride), [self.n, b.len() / self.n]);
        let solve = |x: u64| {
            let step =
                |factor| self.card.blas.substitute(*element, factor, sizes, lu, View(x, self.n));
            step(Factor::L).and_then(|()| step(Factor::U))
        };
        if element.is_single {
            let narrow: Vec<f32> = parts.iter().map(|&part| part as f32).collect();
            let on_card = Buffer::from_host(&self.stream, &narrow)?;
            solve(on_card.pointer)?;
            parts.iter_mut().zip(on_card.to_host()?).for_each(|(part, found)| *part = found.re());
        } else {
            let on_card = Buffer::from_host(&self.stream, parts)?;
            solve(on_card.pointer)?;
            on_card.read(0, parts)?;
        }
        Ok(x)
    }

    fn multiply(&mut self, x: &[T]) -> Result<Vec<T>> {
        let (x, y) = (Buffer::from_host(&self.stream, x)?, Buffer::new(&self.stream, x.len())?);
        self.card.blas.apply(&self.a, &x, &y)?;
        y.to_host()
    }
}
