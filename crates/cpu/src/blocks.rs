//! Residuals and norms of a block of vectors, with a SIMD lane for each.

use sparsum_backend::{Factoring, PerVector, Result, add_product, random_unit};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, LANES, Lanes, Scalar};

use crate::{Cpu, Matrix};

const ROWS_PER_TASK: usize = 1 << 11;
type Sums = [PerVector; 2];

impl Factoring for Cpu {
    fn show_to_host<T: Scalar>(
        &self,
        x: &Vec<T>,
        _: usize,
        read: &mut dyn FnMut(&[T]),
    ) -> Result<()> {
        read(x);
        Ok(())
    }

    fn fill_from_host<T: Scalar>(
        &self,
        x: &mut Vec<T>,
        _: usize,
        fill: &mut dyn FnMut(&mut [T]),
    ) -> Result<()> {
        fill(x);
        Ok(())
    }

    fn block_norms<T: Scalar>(&self, x: &Vec<T>, weights: Option<&Vec<T>>) -> Result<Sums> {
        let of_task = |(task, rows): (usize, &[Lanes<T>])| {
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    let [mut squares, mut most] = [[0.0; LANES]; 2];
                    for (row, values) in (task * ROWS_PER_TASK..).zip(rows) {
                        let weight = weights.map_or(1.0, |weights| weights[row].re());
                        for lane in 0..LANES {
                            let square = values.0[lane].scaled(weight).modulus_squared();
                            squares[lane] += square;
                            most[lane] = if square > most[lane] { square } else { most[lane] };
                        }
                    }
                    [squares, most]
                },
            )
        };
        let tasks = parallel::map(
            bytemuck::cast_slice(x).chunks(ROWS_PER_TASK).enumerate(),
            Grain::Small,
            of_task,
        );
        let most = |lane: usize| tasks.iter().map(|task| task[1][lane]).fold(0.0, f64::max).sqrt();
        Ok([root_of_sum(tasks.iter().map(|task| &task[0])), std::array::from_fn(most)])
    }

    fn block_residual<T: Scalar>(
        &self,
        a: &Matrix<T>,
        ([x, b], is_accurate): ([&Vec<T>; 2], bool),
        weights: &[Vec<T>],
        [r, noise]: [&mut Vec<T>; 2],
    ) -> Result<Vec<Sums>> {
        let (x, b): (&[Lanes<T>], &[Lanes<T>]) = (bytemuck::cast_slice(x), bytemuck::cast_slice(b));
        let of_task = |(task, [r, noise]): (usize, [&mut [Lanes<T>]; 2])| {
            pulp::Arch::new().dispatch(
                #[inline(always)]
                || {
                    let mut squares = vec![[[0.0; LANES]; 2]; 1 + weights.len()];
                    for (row, (r, noise)) in (task * ROWS_PER_TASK..).zip(r.iter_mut().zip(noise)) {
                        let (left, floors) = match is_accurate {
                            true => residual::<T, true>(&a.csr, row, x, &b[row]),
                            false => residual::<T, false>(&a.csr, row, x, &b[row]),
                        };
                        let share = random_unit(row, 3);
                        (*r, *noise) =
                            (left, Lanes(floors).map(|floor| T::from_real(share * floor)));
                        for (at, [of_left, of_floors]) in squares.iter_mut().enumerate() {
                            let weight = at.checked_sub(1).map_or(1.0, |at| weights[at][row].re());
                            for lane in 0..LANES {
                                of_left[lane] += left.0[lane].scaled(weight).modulus_squared();
                                of_floors[lane] += (floors[lane] * weight).modulus_squared();
                            }
                        }
                    }
                    squares
                },
            )
        };
        let [r, noise] =
            [r, noise].map(|block| bytemuck::cast_slice_mut(block).chunks_mut(ROWS_PER_TASK));
        let tasks =
            parallel::map(r.zip(noise).map(<[_; 2]>::from).enumerate(), Grain::Small, of_task);
        let norms =
            |at: usize| [0, 1].map(|kind| root_of_sum(tasks.iter().map(|task| &task[at][kind])));
        Ok((0..=weights.len()).map(norms).collect())
    }
}

fn root_of_sum<'a>(terms: impl Iterator<Item = &'a PerVector> + Clone) -> PerVector {
    std::array::from_fn(|lane| terms.clone().map(|term| term[lane]).sum::<f64>().sqrt())
}

/// One row of the residual, and of what rounding may leave in an ordinary one.
#[inline(always)]
fn residual<T: Scalar, const IS_ACCURATE: bool>(
    a: &Csr<T>,
    row: usize,
    x: &[Lanes<T>],
    b: &Lanes<T>,
) -> (Lanes<T>, PerVector) {
    let size =
        |value: T| if T::IS_COMPLEX { value.modulus_squared().sqrt() } else { value.modulus() };
    let ([mut re, mut im, mut sizes], [mut lost_re, mut lost_im]) =
        ([[0.0; LANES]; 3], [[0.0; LANES]; 2]);
    (0..LANES).for_each(|k| (re[k], im[k], sizes[k]) = (b.0[k].re(), b.0[k].im(), size(b.0[k])));
    for (j, value) in a.row(row) {
        for k in 0..LANES {
            let x = x[j].0[k];
            add::<IS_ACCURATE>([&mut re[k], &mut lost_re[k]], -value.re(), x.re());
            if T::IS_COMPLEX {
                add::<IS_ACCURATE>([&mut re[k], &mut lost_re[k]], value.im(), x.im());
                add::<IS_ACCURATE>([&mut im[k], &mut lost_im[k]], -value.re(), x.im());
                add::<IS_ACCURATE>([&mut im[k], &mut lost_im[k]], -value.im(), x.re());
            }
            sizes[k] += size(value * x);
        }
    }
    let mut left = Lanes::ZERO;
    (0..LANES).for_each(|k| {
        (left.0[k], sizes[k]) =
            (T::from_parts(re[k] + lost_re[k], im[k] + lost_im[k]), f64::EPSILON * sizes[k])
    });
    (left, sizes)
}

#[inline(always)]
fn add<const IS_ACCURATE: bool>([sum, lost]: [&mut f64; 2], a: f64, b: f64) {
    if IS_ACCURATE { add_product([sum, lost], a, b) } else { *sum += a * b }
}
