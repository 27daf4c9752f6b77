//! The matrices that tie a mesh's edges to its nodes or its faces to its cells, and the searches for them.

use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::rowwise::for_rows;
use crate::{Result, Shape, Storage};

/// A star is the edges at a node. Part of one may close loosely, in a sliver or in iron, but hardly this tightly.
pub const TIGHTLY_CLOSED: f64 = 2e-3;
/// The factor from one threshold for a closed star to the next.
pub const LOOSENING: f64 = 5.0;
/// The fewest and the most edges of a star.
pub const STAR_SIZES: [usize; 2] = [3, 48];
/// Where few edges have no end, each is searched from several times, up to so many searches.
pub const FEW_SEARCHES: usize = 256;
/// And up to so many times.
pub const MOST_TRIES: usize = 8;
/// A row that is this many times softer than another of the same edge is a gradient of higher order.
pub const SOFT_TWIN: f64 = 10.0;
/// Those of a cell.
pub const MOST_FACES: usize = 6;
/// Where a cell's entries differ by more than this share, the mass term is as large as the divergence.
pub const CELL_SPREAD: f64 = 0.5;

const ENTRIES_PER_TASK: usize = 1 << 14;

/// What becomes of each entry of a matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EntryMap {
    /// The sum of its real and its imaginary part, each times a weight.
    Parts([f64; 2]),
    /// The sign of its real part.
    Sign,
    /// The square of its modulus.
    Square,
}

impl EntryMap {
    /// The matrix of the images.
    pub fn apply<T: Scalar, U: Scalar>(self, a: &Csr<T>) -> Csr<U> {
        let image = |value: T| match self {
            Self::Parts([re, im]) => re * value.re() + im * value.im(),
            Self::Sign => value.re().signum(),
            Self::Square => value.modulus_squared(),
        };
        let mut values = memory::zeroed::<U>(a.entries());
        let parts = values.chunks_mut(ENTRIES_PER_TASK).zip(a.values().chunks(ENTRIES_PER_TASK));
        parallel::for_each(parts, Grain::Small, |(to, from): (&mut [U], &[T])| {
            to.iter_mut().zip(from).for_each(|(to, &value)| *to = U::from_real(image(value)));
        });
        a.with_values(values).expect("a value for each entry")
    }
}

/// Where the curl lies in a matrix of edge elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EdgeBasis {
    /// Whether in the imaginary part. The other one then holds the conductivity, which may be large.
    pub is_imaginary: bool,
    /// Whether gradients of higher order are rows of their own.
    pub has_soft_twins: bool,
    /// Whether functions of the faces or the cells are.
    pub has_inner_functions: bool,
}

/// One round of searches from the edges that lack an end.
#[derive(Debug, Clone, Copy)]
pub struct StarPass {
    /// Zero for the first, which starts from no stars.
    pub number: usize,
    /// The most edges of a star.
    pub limit: usize,
    /// The Jacobi step below which a star counts as complete.
    pub closed: f64,
    /// Whether the steps of rows that are softer than the seed count for less.
    pub is_lenient: bool,
    /// Whether it starts only from edges with no end, amid others that have one.
    pub is_narrow: bool,
    /// Whether it only tells if there is a star to take.
    pub is_trial: bool,
}

/// The stars that a backend has found so far.
pub trait StarSearch<B: Storage> {
    /// Tells whether it has found any more.
    fn search(&mut self, pass: StarPass) -> Result<bool>;
    /// A column for each star, turned so that each edge leaves one and enters the other.
    fn gradient(&mut self) -> Result<B::Matrix<f64>>;
}

/// The transposed divergence of face elements, and the weight of each cell in their matrix.
pub type Cells<B, T> = (<B as Storage>::Matrix<f64>, <B as Storage>::Vector<T>);

/// Steps of the setup for edge and face elements. By default they run on the host.
pub trait Incidence: Storage {
    /// The same pattern with real images of the entries. `U` is `f64` or complex.
    fn map_entries<T: Scalar, U: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        map: EntryMap,
    ) -> Result<Self::Matrix<U>> {
        self.upload(&map.apply(&*self.download(a)?).into())
    }

    /// For each row, `table[n]` if it has `n` entries in the columns where `among` is not zero. The last
    /// element of the table stands for all further ones.
    fn rate_lengths<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        among: Option<&Self::Vector<f64>>,
        table: &[f64],
    ) -> Result<Self::Vector<f64>> {
        let own = among.map(|among| self.to_host::<f64>(among, a.cols())).transpose()?;
        let among =
            own.map(|own| self.with_ghosts(a, own.into_iter().map(T::from_real).into_vec()));
        let rows = self.whole_rows(a)?;
        self.vector(&for_rows::<f64>(a.rows(), &|row| {
            let columns = &rows.columns()[rows.span(row)];
            let counted =
                |among: &Vec<T>| columns.iter().filter(|&&j| among[j as usize] != T::ZERO).count();
            table[among.as_ref().map_or(columns.len(), counted).min(table.len() - 1)]
        }))
    }

    /// Three columns for each of `nodes`, of which only the pattern counts. Row `i` weighs component `k` of each
    /// of its nodes by an equal share of `vectors[k][i]`.
    fn vector_fields(
        &self,
        nodes: &Self::Matrix<f64>,
        vectors: &[Self::Vector<f64>; 3],
    ) -> Result<Self::Matrix<f64>> {
        let [x, y, z] = vectors.each_ref().map(|own| self.to_host::<f64>(own, nodes.rows()));
        self.upload(&fields_on_host(&*self.download(nodes)?, [&x?, &y?, &z?]).into())
    }

    /// A search of a curl-curl matrix with sorted rows, unless that is left to the host.
    fn star_search<T: Scalar>(
        &self,
        _: &Self::Matrix<T>,
        _: EdgeBasis,
    ) -> Result<Option<Box<dyn StarSearch<Self>>>> {
        Ok(None)
    }

    /// The cells of a grad-div matrix with sorted rows, unless they are left to the host.
    fn cells<T: Scalar>(&self, _: &Self::Matrix<T>) -> Result<Option<Cells<Self, T>>> {
        Ok(None)
    }
}

/// [`Incidence::vector_fields`] for as many rows as the vectors have.
pub fn fields_on_host(nodes: &Csr<f64>, vectors: [&[f64]; 3]) -> Csr<f64> {
    let (rows, ends) = (vectors[0].len(), nodes.offsets());
    let mut columns = memory::zeroed::<[u32; 3]>(ends[rows]);
    let mut values = memory::zeroed::<[f64; 3]>(ends[rows]);
    let tasks = || {
        (0..rows).step_by(ENTRIES_PER_TASK).map(|first| first..rows.min(first + ENTRIES_PER_TASK))
    };
    let lengths = || tasks().map(|own| ends[own.end] - ends[own.start]);
    let parts =
        memory::cut(&mut columns, lengths()).into_iter().zip(memory::cut(&mut values, lengths()));
    parallel::for_each(tasks().zip(parts), Grain::Small, |(own, (columns, values))| {
        let start = ends[own.start];
        for row in own {
            let weights = vectors.map(|vector| vector[row] / nodes.span(row).len() as f64);
            for at in nodes.span(row) {
                columns[at - start] = [0, 1, 2].map(|k| 3 * nodes.columns()[at] + k);
                values[at - start] = weights;
            }
        }
    });
    let offsets = ends[..=rows].iter().map(|end| 3 * end).into_vec();
    Csr::new(3 * nodes.cols(), offsets, columns.into_flattened(), values.into_flattened())
        .expect("three entries for each")
}
