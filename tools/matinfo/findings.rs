//! Gathers what the libraries have to say of one matrix.

use std::sync::Arc;

use sparsum::{Backend, Csr, Family, Field, Loaded, Matrix, Options, Preview, Solver};
use sparsum_cli::Failure;
use sparsum_direct::dense::Precision;
use sparsum_inspect::{Census, Definiteness, ExactSymmetry};
use sparsum_io::Shape;

/// What `solve` takes before it has read anything.
const PROGRAM_BYTES: u64 = 8_000_000;

/// What reading has shown.
pub struct File {
    pub name: String,
    pub format: String,
    pub wrappers: Vec<&'static str>,
    pub objects: Vec<(String, Shape)>,
    pub shape: Shape,
    pub is_complex: bool,
    /// Those that come with the matrix.
    pub right_hand_sides: usize,
}

pub struct Findings {
    pub file: File,
    /// Of an array, those that are not zero.
    pub entries: usize,
    pub census: Census,
    /// Absent unless the matrix is square and has rows.
    pub symmetry: Option<ExactSymmetry>,
    /// Absent unless it is symmetric or Hermitian.
    pub definiteness: Option<Definiteness>,
    /// What `solve` would do, or why it would refuse.
    pub preview: Result<Preview, sparsum::Error>,
}

impl File {
    pub fn of(
        name: String,
        Loaded { matrix, rhs, format, wrappers, objects, .. }: Loaded,
    ) -> (Self, Matrix) {
        let (shape, is_complex) = (matrix.shape(), matrix.is_complex());
        let right_hand_sides = rhs.map_or(0, |rhs| rhs.shape().cols);
        (Self { name, format, wrappers, objects, shape, is_complex, right_hand_sides }, matrix)
    }

    pub fn is_array(&self) -> bool {
        self.shape.entries.is_none()
    }
}

impl Findings {
    pub fn of<T: Field>(file: File, a: &Arc<Csr<T>>) -> Result<Self, Failure> {
        let census = Census::of(a).map_err(Failure::machine)?;
        let symmetry = ExactSymmetry::of(a).filter(|_| a.rows() > 0);
        let preview = preview(a, file.is_array());
        let has_real_spectrum = match symmetry {
            Some(ExactSymmetry::Symmetric | ExactSymmetry::Hermitian) => true,
            // Rounding in an assembly should not cost the hint.
            Some(ExactSymmetry::Pattern) => {
                !T::IS_COMPLEX && preview.as_ref().is_ok_and(|found| found.is_symmetric)
            }
            _ => false,
        };
        let definiteness = Definiteness::of(&census).filter(|_| has_real_spectrum);
        Ok(Self { file, entries: a.entries(), census, symmetry, definiteness, preview })
    }

    pub fn mean_row_length(&self) -> f64 {
        self.entries as f64 / self.file.shape.rows.max(1) as f64
    }

    /// The least and the greatest finite value of a real matrix, with an array's zeros among them.
    pub fn values(&self) -> Option<[f64; 2]> {
        let Self { file, entries, census, .. } = self;
        let has_zeros = file.is_array() && *entries < file.shape.rows * file.shape.cols;
        let [least, greatest] =
            census.real_parts.or(has_zeros.then_some([0.0; 2])).filter(|_| !file.is_complex)?;
        Some(if has_zeros { [least.min(0.0), greatest.max(0.0)] } else { [least, greatest] })
    }
}

fn preview<T: Field>(a: &Arc<Csr<T>>, is_array: bool) -> Result<Preview, sparsum::Error> {
    let mut options = Options::default();
    if is_array {
        // Its method is settled, so a sparse factorisation need not be weighed.
        options.family = Family::Iterative;
    }
    let mut preview = Solver::with_options(a.clone(), &Backend::Cpu, options)?.preview();
    if is_array {
        (preview.method, preview.reason) = (Precision::Double.method().into(), "an array".into());
        // The matrix and its factors. In a full matrix, blocks of any size are full.
        (preview.bytes, preview.block_size) =
            ((2 * a.rows() * a.cols() * size_of::<T>()) as u64, 1);
    }
    preview.bytes += PROGRAM_BYTES;
    Ok(preview)
}
