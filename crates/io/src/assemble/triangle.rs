//! Matrices that look like one triangle of a symmetric one, from formats that cannot say so.

use sparsum_matrix::{Csr, Scalar};

use super::{StoredSymmetry, Triplets};
use crate::error::{Error, Result, Warning};
use crate::matrix::Value;
use crate::{Loaded, Matrix, Mirror, memory};

/// PETSc's SBAIJ stores its diagonal blocks whole. Blocks of up to this side are looked for.
const LARGEST_BLOCK: usize = 32;
/// The two halves of such a block may differ by the rounding of their assembly.
const ROUNDING: f64 = 1e-10;

/// Mirrors the matrix if that is asked for, and else warns if it may be needed.
pub(crate) fn settle_triangle(loaded: &mut Loaded, mirror: Option<Mirror>) -> Result<()> {
    let symmetry = match mirror {
        None if loaded.knows_symmetry => return Ok(()),
        None => None,
        Some(Mirror::None) => return Ok(()),
        Some(Mirror::Symmetric) => Some(StoredSymmetry::Symmetric),
        Some(Mirror::Hermitian) => Some(StoredSymmetry::Hermitian),
    };
    let whole = match &loaded.matrix {
        Matrix::Sparse(a) => settle(a, symmetry, &mut loaded.warnings)?,
        Matrix::SparseComplex(a) => settle(a, symmetry, &mut loaded.warnings)?,
        _ if symmetry.is_some() => {
            return Err(Error::invalid("only a sparse matrix can be mirrored"));
        }
        _ => None,
    };
    loaded.knows_symmetry |= symmetry.is_some();
    whole.into_iter().for_each(|whole| loaded.matrix = whole);
    Ok(())
}

fn settle<T: Value>(
    a: &Csr<T>,
    symmetry: Option<StoredSymmetry>,
    warnings: &mut Vec<Warning>,
) -> Result<Option<Matrix>> {
    let is_upper = [true, false].into_iter().find(|&is_upper| is_one_triangle(a, is_upper));
    let Some(symmetry) = symmetry else {
        warnings.extend(is_upper.map(|is_upper| {
            let side = if is_upper { "upper" } else { "lower" };
            let cause = format!(
                "only the {side} triangle is stored, and is read as it stands; the format cannot say \
                 whether the matrix is symmetric: if so, ask for a mirror image"
            );
            Warning::new(None, cause)
        }));
        return Ok(None);
    };
    symmetry.check_shape(a.rows(), a.cols()).map_err(Error::invalid)?;
    let Some(is_upper) = is_upper else {
        let differs = |&(i, j, value): &(usize, usize, T)| {
            a.get(j, i).unwrap_or(T::ZERO) != symmetry.mirror(value)
        };
        return match entries(a).filter(|entry| entry.0 != entry.1).find(differs) {
            Some((i, j, _)) => Err(Error::invalid(format!(
                "it cannot be mirrored: both triangles are stored, and entries ({0},{1}) and ({1},{0}) differ",
                i + 1,
                j + 1
            ))),
            None => Ok(None),
        };
    };
    memory::ensure(a.entries(), 2 * size_of::<u32>() + size_of::<T>())?;
    let kept = entries(a).filter(|&(i, j, _)| i == j || (i < j) == is_upper);
    let (rows, (columns, values)) = kept.map(|(i, j, value)| (i as u32, (j as u32, value))).unzip();
    Triplets::from_parts(rows, columns, values)
        .assemble_checked((a.rows(), a.cols()), symmetry, warnings)
        .map(Some)
}

fn entries<T: Scalar>(a: &Csr<T>) -> impl Iterator<Item = (usize, usize, T)> {
    (0..a.rows()).flat_map(|i| a.row(i).map(move |(j, value)| (i, j, value)))
}

/// Whether the other triangle is empty, apart from the mirror images inside diagonal blocks, and this one is not.
fn is_one_triangle<T: Scalar>(a: &Csr<T>, is_upper: bool) -> bool {
    let n = a.rows();
    let mut sides: Vec<usize> =
        (1..n.min(LARGEST_BLOCK + 1)).filter(|&side| n.is_multiple_of(side)).collect();
    let off_diagonal = || entries(a).filter(|&(i, j, value)| i != j && value != T::ZERO);
    let is_image = |(i, j, value): (usize, usize, T)| {
        sides.retain(|side| i / side == j / side);
        let image = a.get(j, i).unwrap_or(T::ZERO);
        !sides.is_empty()
            && [image, image.conj()]
                .iter()
                .any(|&image| (image - value).modulus() <= ROUNDING * value.modulus())
    };
    n == a.cols()
        && off_diagonal().filter(|&(i, j, _)| (i < j) != is_upper).all(is_image)
        && off_diagonal().any(|(i, j, _)| i / sides[0] != j / sides[0])
}
