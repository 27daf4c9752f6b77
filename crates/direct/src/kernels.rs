//! Dense loops and products. Products are cut for threads by their shape alone, so that every
//! entry is rounded the same way at any thread count.

use faer::{MatMut, MatRef};
use sparsum_matrix::Scalar;
pub use sparsum_matrix::memory::prefetch;
use sparsum_matrix::parallel::{self, Grain};

use crate::element::Element;
use crate::packed::Entry;

/// A job with fewer multiplications than this stays on its thread.
pub const SERIAL_PRODUCT: usize = 1 << 21;
/// One with more than this takes milliseconds, for which the other threads may have to wait.
const LONG_PRODUCT: usize = 1 << 24;
/// faer's kernels need about this many rows or columns to run at full speed.
const LEAST_SIDE: usize = 256;

/// Runs a closure marked `#[inline(always)]` with the widest vector instructions at hand.
#[inline(always)]
pub fn vectorized<R>(job: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(job)
}

/// Applies `job` to each item, on all threads if `is_large`.
pub fn for_each<I: Send>(items: impl Iterator<Item = I>, is_large: bool, job: impl Fn(I) + Sync) {
    if is_large {
        parallel::for_each(items, Grain::One, &job);
    } else {
        items.for_each(job);
    }
}

/// `y -= factor x`, in the precision of `y`.
#[inline(always)]
pub fn subtract_multiple<T: Scalar, S: Entry>(y: &mut [T], factor: T, x: &[S]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y -= factor * x.load());
}

/// Sums are kept in this many parts, which fill the widest registers.
const LANES: usize = 8;

/// `xᵀ y` with no conjugation, in the precision of `y`.
#[inline(always)]
pub fn dot<T: Scalar, S: Entry>(x: &[S], y: &[T]) -> T {
    let ((x, x_rest), (y, y_rest)) = (x.as_chunks(), y.as_chunks());
    let rest = x_rest.iter().zip(y_rest).fold(T::ZERO, |sum, (&x, &y)| sum + y * x.load());
    let mut sums = [T::ZERO; LANES];
    for (x, y) in x.iter().zip(y) {
        add_lanes(&mut sums, x, y);
    }
    if y.is_empty() { rest } else { rest + sum_lanes(sums) }
}

#[inline(always)]
fn add_lanes<T: Scalar, S: Entry>(sums: &mut [T; LANES], x: &[S; LANES], y: &[T; LANES]) {
    (0..LANES).for_each(|lane| sums[lane] += y[lane] * x[lane].load());
}

#[inline(always)]
fn sum_lanes<T: Scalar>(sums: [T; LANES]) -> T {
    // If the compiler saw this sum, it would shuffle the lanes to suit it inside the loop before.
    let sums = std::hint::black_box(sums);
    ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
}

/// `y -= Σ factors[c] columns[c]`. One pass reads several columns, which memory delivers faster
/// than one.
#[inline(always)]
pub fn subtract_four<T: Scalar, S: Entry>(y: &mut [T], factors: [T; 4], columns: [&[S]; 4]) {
    let ([a, b, c, d], [p, q, r, s]) = (columns, factors);
    for ((((y, &a), &b), &c), &d) in y.iter_mut().zip(a).zip(b).zip(c).zip(d) {
        *y -= (p * a.load() + q * b.load()) + (r * c.load() + s * d.load());
    }
}

/// The same for the columns of a matrix of the height of `y`, which `before` sees first.
#[inline(always)]
pub fn subtract_combination<T: Scalar, S: Entry>(
    y: &mut [T],
    columns: &[S],
    factors: &[T],
    before: impl Fn(&[S]),
) {
    let (mut groups, (fours, rest)) = (columns.chunks_exact(4 * y.len()), factors.as_chunks());
    for (&four, group) in fours.iter().zip(&mut groups) {
        before(group);
        subtract_four(y, four, quarters(group));
    }
    for (&factor, column) in rest.iter().zip(groups.remainder().chunks_exact(y.len())) {
        before(column);
        subtract_multiple(y, factor, column);
    }
}

#[inline(always)]
pub fn quarters<T>(group: &[T]) -> [&[T]; 4] {
    let length = group.len() / 4;
    let quarter = |k: usize| &group[k * length..][..length];
    [quarter(0), quarter(1), quarter(2), quarter(3)]
}

/// The [`dot`] of each column with `y`, likewise in one pass.
#[inline(always)]
pub fn dot_four<T: Scalar, S: Entry>(columns: [&[S]; 4], y: &[T]) -> [T; 4] {
    let (chunks, rest) = y.as_chunks();
    let [mut p, mut q, mut r, mut s] = [[T::ZERO; LANES]; 4];
    let whole = |k: usize| columns[k].as_chunks().0.iter();
    for ((((y, a), b), c), d) in
        chunks.iter().zip(whole(0)).zip(whole(1)).zip(whole(2)).zip(whole(3))
    {
        add_lanes(&mut p, a, y);
        add_lanes(&mut q, b, y);
        add_lanes(&mut r, c, y);
        add_lanes(&mut s, d, y);
    }
    let mut totals = [sum_lanes(p), sum_lanes(q), sum_lanes(r), sum_lanes(s)];
    for (at, &y) in (y.len() - rest.len()..).zip(rest) {
        (0..4).for_each(|k| totals[k] += y * columns[k][at].load());
    }
    totals
}

/// `xᴴ x`, summed in the precision of `x`.
#[inline(always)]
pub fn squared_norm<T: Scalar>(x: &[T]) -> f64 {
    let (chunks, rest) = x.as_chunks::<LANES>();
    let mut sums = [T::ZERO; LANES];
    for chunk in chunks {
        (0..LANES).for_each(|lane| sums[lane] += chunk[lane] * chunk[lane].conj());
    }
    rest.iter().fold(sum_lanes(sums).re(), |sum, x| sum + x.modulus_squared())
}

/// How many bytes of the factors a substitution asks for in advance.
pub const AHEAD: isize = 8192;

/// `xᴴ y`.
#[inline(always)]
pub fn inner<T: Scalar>(x: &[T], y: &[T]) -> T {
    let ((groups, rest), mut sums) = (x.as_chunks::<8>(), [T::ZERO; 8]);
    for (x, y) in groups.iter().zip(y.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += x[lane].conj() * y[lane]);
    }
    let rest = rest.iter().zip(&y[8 * groups.len()..]).map(|(&x, &y)| x.conj() * y);
    rest.chain(sums).fold(T::ZERO, |sum, term| sum + term)
}

pub const fn is_single<T: Scalar>() -> bool {
    size_of::<T>() == if T::IS_COMPLEX { 8 } else { 4 }
}

/// Fill decays with distance. In single precision, products of such entries would be subnormal,
/// which many processors take a hundred times longer over.
#[inline(always)]
pub fn flushed<T: Scalar>(value: T) -> T {
    const NEGLIGIBLE: f64 = 1e-15;
    let kept = |part: f64| if part.abs() < NEGLIGIBLE { 0.0 } else { part };
    if is_single::<T>() { T::from_parts(kept(value.re()), kept(value.im())) } else { value }
}

/// Does that to each entry of a matrix.
pub fn flush<T: Scalar>(block: MatMut<T>) {
    if is_single::<T>() {
        faer::zip!(block).for_each(|faer::unzip!(entry)| *entry = flushed(*entry));
    }
}

/// The largest modulus, for entries whose squares are in range.
#[inline(always)]
pub fn largest<T: Scalar>(x: &[T]) -> f64 {
    let larger = |most: f64, size: f64| if size > most { size } else { most };
    let (chunks, rest) = x.as_chunks::<8>();
    let mut most = [0.0; 8];
    for chunk in chunks {
        (0..8).for_each(|lane| most[lane] = larger(most[lane], chunk[lane].modulus_squared()));
    }
    rest.iter().map(|x| x.modulus_squared()).chain(most).fold(0.0, larger).sqrt()
}

/// `c -= a b`.
pub fn subtract_product<T: Element>(c: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
    let (rows, columns) = c.shape();
    // A deep product repays the copies that faer makes of narrower pieces.
    let (terms, longest) = (rows * columns * a.ncols(), rows.max(columns));
    if terms < 2 * SERIAL_PRODUCT
        || longest < if terms < LONG_PRODUCT { 2 * LEAST_SIDE } else { LEAST_SIDE }
    {
        T::subtract_product(c, a, b);
    } else if rows >= columns {
        let half = (rows / 2).next_multiple_of(96);
        let ((c0, c1), (a0, a1)) = (c.split_at_row_mut(half), a.split_at_row(half));
        rayon::join(|| subtract_product(c0, a0, b), || subtract_product(c1, a1, b));
    } else {
        let half = (columns / 2).next_multiple_of(96);
        let ((c0, c1), (b0, b1)) = (c.split_at_col_mut(half), b.split_at_col(half));
        rayon::join(|| subtract_product(c0, a, b0), || subtract_product(c1, a, b1));
    }
}

/// `c -= a b` on and below the diagonal of a tall `c`. Entries above it may change too.
pub fn subtract_lower_product<T: Element>(c: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
    let width = c.ncols();
    if width <= 48 {
        return subtract_product(c, a, b);
    }
    let is_large = c.nrows() * width * a.ncols() >= 2 * SERIAL_PRODUCT;
    let ((square, below), (a0, a1)) = (c.split_at_row_mut(width), a.split_at_row(width));
    let (on_square, on_rest) =
        (|| T::subtract_lower_product(square, a0, b), || subtract_product(below, a1, b));
    if is_large {
        rayon::join(on_rest, on_square);
    } else {
        on_square();
        on_rest();
    }
}

/// Overwrites `b` with `l⁻¹ b`, taking ones for the diagonal of `l`.
pub fn solve_unit_lower<T: Element>(l: MatRef<T>, b: MatMut<T>) {
    let (rows, columns) = b.shape();
    if rows * rows * columns < SERIAL_PRODUCT || columns < 128 {
        T::solve_unit_lower(l, b);
    } else {
        let (b0, b1) = b.split_at_col_mut((columns / 2).next_multiple_of(16));
        rayon::join(|| solve_unit_lower(l, b0), || solve_unit_lower(l, b1));
    }
}
