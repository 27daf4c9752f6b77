//! The residual as if in twice the precision (Ogita, Rump and Oishi, 2005).

use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

const ROWS_PER_TASK: usize = 1 << 10;
/// A long row is summed in so many parts, which make one vector and do not wait for one another.
const PARTS: usize = 8;

/// `b - a x`, and `ε (|a| |x| + |b|)`.
pub fn residual<T: Scalar>(a: &Csr<T>, x: &[T], b: &[T]) -> [Vec<T>; 2] {
    let (mut r, mut floor) = (memory::zeroed(b.len()), memory::zeroed(b.len()));
    let tasks = r.chunks_mut(ROWS_PER_TASK).zip(floor.chunks_mut(ROWS_PER_TASK));
    parallel::for_each(tasks.enumerate(), Grain::Small, |(task, (r, floor))| {
        // Otherwise each fused multiply-add would be a call.
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for (row, (r, floor)) in (task * ROWS_PER_TASK..).zip(r.iter_mut().zip(floor)) {
                    (*r, *floor) = of_row(a, row, x, b[row]);
                }
            },
        )
    });
    [r, floor]
}

#[inline(always)]
fn of_row<T: Scalar>(a: &Csr<T>, row: usize, x: &[T], b: T) -> (T, T) {
    let (mut real, mut imaginary, mut size) = ([b.re(), 0.0], [b.im(), 0.0], b.modulus());
    let (mut columns, mut values) = (&a.columns()[a.span(row)], &a.values()[a.span(row)]);
    if !T::IS_COMPLEX && columns.len() >= 3 * PARTS {
        let (groups, runs);
        ((groups, columns), (runs, values)) =
            (columns.as_chunks::<PARTS>(), values.as_chunks::<PARTS>());
        let [mut sums, mut errors, mut sizes] = [[0.0; PARTS]; 3];
        for (group, run) in groups.iter().zip(runs) {
            memory::prefetch(run, 4096);
            let x = group.map(|j| x[j as usize].re());
            for part in 0..PARTS {
                add_product([&mut sums[part], &mut errors[part]], -run[part].re(), x[part]);
                sizes[part] += (run[part].re() * x[part]).abs();
            }
        }
        for part in 0..PARTS {
            add_product(real.each_mut(), sums[part], 1.0);
            (real[1], size) = (real[1] + errors[part], size + sizes[part]);
        }
    }
    for (&j, &value) in columns.iter().zip(values) {
        let j = j as usize;
        add_product(real.each_mut(), -value.re(), x[j].re());
        if T::IS_COMPLEX {
            add_product(real.each_mut(), value.im(), x[j].im());
            add_product(imaginary.each_mut(), -value.re(), x[j].im());
            add_product(imaginary.each_mut(), -value.im(), x[j].re());
        }
        size += (value * x[j]).modulus();
    }
    let r = T::from_parts(real[0] + real[1], imaginary[0] + imaginary[1]);
    (r, T::from_real(f64::EPSILON * size))
}

/// Adds `a b` to a sum, and what the product and the addition round away to its error.
#[inline(always)]
pub fn add_product([sum, error]: [&mut f64; 2], a: f64, b: f64) {
    let product = a * b;
    let next = *sum + product;
    let taken = next - *sum;
    *error += (*sum - (next - taken)) + (product - taken) + a.mul_add(b, -product);
    *sum = next;
}
