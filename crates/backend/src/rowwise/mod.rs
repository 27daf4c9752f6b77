//! Operations that solve a small problem in each row.

mod compensated;
mod host;
mod traces;
mod vertices;

pub use compensated::add_product;
pub(crate) use host::for_rows;
pub use vertices::{PROMOTION_WINDOW, PROMOTIONS, is_strict_subset, vertices_among};

use sparsum_matrix::Scalar;

use crate::{Result, Shape, Storage};

/// Computations whose rows are independent, on `f64` and complex values.
///
/// Each has a single caller, and by default runs on the host: a backend replaces it only for speed,
/// or because it needs rows that lie elsewhere.
pub trait Rowwise: Storage {
    /// `b - a x` as if computed in twice the precision and then rounded; and `ε (|a| |x| + |b|)`,
    /// which is about what rounding may leave in each row of an ordinary residual.
    fn accurate_residual<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        x: &Self::Vector<T>,
        b: &Self::Vector<T>,
    ) -> Result<[Self::Vector<T>; 2]> {
        let (x, b) = (self.to_host::<T>(x, a.cols())?, self.to_host::<T>(b, a.rows())?);
        let [r, floor] = compensated::residual(&*self.whole_rows(a)?, &self.with_ghosts(a, x), &b);
        Ok([self.vector(&r)?, self.vector(&floor)?])
    }

    /// `Σ|a_ij|` for each row.
    fn absolute_sums<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Self::Vector<T>> {
        self.vector(&host::absolute_sums(&*self.download(a)?))
    }

    /// For each row, the real multiple of that of `u` that comes closest to that of `v`; zero where
    /// that of `u` is zero. The rows of `v` are sorted.
    fn project_rows<T: Scalar>(
        &self,
        u: &Self::Matrix<T>,
        v: &Self::Matrix<T>,
    ) -> Result<Self::Vector<T>> {
        self.vector(&host::project_rows(&*self.download(u)?, &*self.download(v)?))
    }

    /// For each row, the least real part of `x` over the columns where `a` is not zero; zero if
    /// that is negative or there is none.
    fn least_in_rows<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        x: &Self::Vector<T>,
    ) -> Result<Self::Vector<T>> {
        self.vector(&host::least_in_rows(&*self.download(a)?, &self.to_host::<T>(x, a.cols())?))
    }

    /// One in each row that is a vertex of a hierarchical basis, else zero. The rows are sorted.
    ///
    /// An edge or a face touches only some of what each of its vertices touches, so a row is a vertex
    /// if no neighbour stores more columns and all of its own. That misses some on the boundary. There
    /// the flags are not constant: [`PROMOTIONS`] times, a row that they pull by
    /// [about](PROMOTION_WINDOW) its diagonal becomes a vertex, unless a neighbour would gain more.
    fn vertices<T: Scalar>(&self, a: &Self::Matrix<T>) -> Result<Self::Vector<T>> {
        self.vector(&vertices_among(&*self.download(a)?, a.rows(), &|own| own, &|own| own))
    }

    /// For a square matrix with sorted rows and three unknowns a node: the matrix of its blocks' traces,
    /// and that whose blocks are `tr(R) I - α Rᵀ - β R` for its blocks `R` and `weights = [α, β]`. In both, what stands on the diagonal
    /// is replaced by minus the sum of the others in its row.
    ///
    /// A block counts as zero if both its nodes have a sign in `cut`, and its trace has that of its row's node.
    fn block_traces<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        weights: [f64; 2],
        cut: Option<&[f64]>,
    ) -> Result<[Self::Matrix<T>; 2]> {
        let [traces, blocks] = traces::block_traces(&*self.download(a)?, weights, cut);
        Ok([self.upload(&traces.into())?, self.upload(&blocks.into())?])
    }

    /// The three translations and the three rotations of nodes at these places, stored row by row, with each
    /// of the `rows` times its weight.
    fn rigid_body_modes<T: Scalar>(
        &self,
        places: &Self::Vector<T>,
        weights: &Self::Vector<T>,
        rows: usize,
    ) -> Result<Self::Vector<T>> {
        self.vector(&host::rigid_body_modes(
            &self.to_host::<T>(places, rows)?,
            &self.to_host::<T>(weights, rows)?,
        ))
    }

    /// The matrix `m` with the pattern of `a` that minimises `‖I - m a‖` in the Frobenius norm.
    ///
    /// The rows of `a` are sorted, hold up to `_longest` entries, and have a largest modulus of
    /// one. A row of `a` that [depends](super::SMALLEST_PIVOT) on earlier ones gets no weight.
    fn fit_inverse<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        _longest: usize,
    ) -> Result<Self::Matrix<T>> {
        self.upload(&host::fit_inverse(&*self.download(a)?).into())
    }

    /// The triangles `I + L` and `factor (D + U)` of ILU(0), in the type `U`. There are none if it breaks down,
    /// or if the backend leaves it to the host's factorisation, as by default.
    fn incomplete_factors<T: Scalar, U: Scalar>(
        &self,
        _a: &Self::Matrix<T>,
        _factor: f64,
    ) -> Result<Option<[Self::Triangle<U>; 2]>> {
        Ok(None)
    }

    /// Moves every entry of `f` the share `omega` of the way to `a_ij - Σ f_ik w_k f_kj`, summed
    /// over `k < min(i, j)`. Both matrices have one pattern, with sorted rows.
    fn sweep_factors<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        f: &Self::Matrix<T>,
        w: &Self::Vector<T>,
        omega: f64,
    ) -> Result<Self::Matrix<T>> {
        let (w, a, f) = (self.to_host::<T>(w, a.rows())?, self.download(a)?, self.download(f)?);
        self.upload(&host::sweep_factors(&a, &f, &w, omega).into())
    }

    /// One for each equation that may join its cell's first, else zero. Cells have `block` rows, and
    /// only the first `active` columns count.
    ///
    /// An equation may if its entry for the cell's first unknown, taken as negative where it opposes
    /// the first equation's, is at least `dominance` times the absolute sum of those for the other
    /// cells' first unknowns; and if the first equation's entries for its own kind of unknown add
    /// up to at least `coupling` times the diagonal.
    fn choose_equations<T: Scalar>(
        &self,
        a: &Self::Matrix<T>,
        block_and_active: [usize; 2],
        dominance_and_coupling: [f64; 2],
    ) -> Result<Self::Vector<T>> {
        self.vector(&host::choose_equations(
            &*self.download(a)?,
            block_and_active,
            dominance_and_coupling,
        ))
    }
}
