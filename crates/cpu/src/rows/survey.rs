//! One pass over the rows that gives the survey, and any diagonals for smoothing and scaling.

use std::mem::MaybeUninit;
use std::ops::Range;

use sparsum_backend::{DECOUPLED, Diagonal, ROUNDING, Survey, WEAK_DIAGONAL};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar, memory};

use super::measures::larger;
use super::table::{Depth, HEIGHT, Table};
use crate::parallel::{map_ranges, rows_per_piece, vectorized};

/// A value for each row.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Diagonal(Diagonal),
    AbsoluteSum,
    Largest,
}

/// The vectors from which most kinds follow without the matrix.
pub const BASIC: [Kind; 3] = [Kind::Diagonal(Diagonal::Plain), Kind::AbsoluteSum, Kind::Largest];

impl Kind {
    pub fn follows_from_basic(self) -> bool {
        !matches!(self, Self::Diagonal(Diagonal::Mass | Diagonal::InverseSmallest))
    }

    fn depth(self) -> Depth {
        use Diagonal::*;
        match self {
            Self::Diagonal(
                Inverse | LeastSquares | InverseRoot | NotPositive | NotNegative | Plain,
            ) => Depth::Diagonal,
            Self::Diagonal(InverseSmallest) => Depth::Smallest,
            _ => Depth::Sums,
        }
    }
}

/// A vector of each kind, and if it `counts` the survey without what [the pattern](of_pattern) tells.
pub fn pass<T: Scalar>(a: &Csr<T>, kinds: &[Kind], counts: bool) -> (Survey, Vec<Vec<T>>) {
    let least = if counts { Depth::Sums } else { Depth::Diagonal };
    let depth = kinds.iter().map(|kind| kind.depth()).fold(least, Depth::max);
    tabulate(
        a,
        kinds,
        counts,
        #[inline(always)]
        |table, rows| table.fill(a, rows, depth),
    )
}

/// A kind that follows from the [`BASIC`] vectors of `a`.
pub fn from_basic<T: Scalar>(
    a: &Csr<T>,
    kind: Kind,
    [diagonal, total, largest]: &[Vec<T>; 3],
) -> Vec<T> {
    let fill = |table: &mut Table<T>, rows: Range<usize>| {
        for (at, row) in rows.enumerate() {
            (table.diagonal[at], table.total[at], table.largest[at]) =
                (diagonal[row], total[row].re(), largest[row].re());
        }
    };
    tabulate(a, &[kind], false, fill).1.remove(0)
}

#[inline(always)]
fn tabulate<T: Scalar>(
    a: &Csr<T>,
    kinds: &[Kind],
    counts: bool,
    fill: impl Fn(&mut Table<T>, Range<usize>) + Sync,
) -> (Survey, Vec<Vec<T>>) {
    let (rows, piece) = (a.rows(), rows_per_piece(a).next_multiple_of(HEIGHT));
    let mut vectors = Vec::from_iter(kinds.iter().map(|_| memory::with_capacity::<T>(rows)));
    let mut parts = Vec::from_iter(
        vectors.iter_mut().map(|vector| vector.spare_capacity_mut()[..rows].chunks_mut(piece)),
    );
    let pieces = (0..rows)
        .step_by(piece)
        .map(|first| (first, Vec::from_iter(parts.iter_mut().flat_map(Iterator::next))));
    let surveys = parallel::map(pieces, Grain::Small, |(first, mut parts)| {
        vectorized(
            #[inline(always)]
            || {
                let (mut table, end) = (Table::BLANK, rows.min(first + piece));
                let mut survey = Survey { smallest_scale: f64::INFINITY, ..Survey::default() };
                for start in (first..end).step_by(HEIGHT) {
                    let own = start..end.min(start + HEIGHT);
                    fill(&mut table, own.clone());
                    if counts {
                        count(&table, own.len(), &mut survey);
                    }
                    for (&kind, part) in kinds.iter().zip(&mut parts) {
                        derive(kind, &table, (a, start), &mut part[start - first..][..own.len()]);
                    }
                }
                survey
            },
        )
    });
    // SAFETY: the pieces cover the rows.
    vectors.iter_mut().for_each(|vector| unsafe { vector.set_len(rows) });
    (Survey::of_parts(&surveys), vectors)
}

/// The entries that are out of order, and those of the longest row.
pub fn of_pattern<T: Scalar>(a: &Csr<T>) -> [u64; 2] {
    let of_rows = |rows: Range<usize>| {
        vectorized(
            #[inline(always)]
            || {
                // All falls from one entry to the next, less those from one row to the next.
                let (ends, columns) = (&a.offsets()[rows.start..=rows.end], a.columns());
                let own = &columns[ends[0]..ends[rows.len()]];
                let mut falls =
                    own.iter().zip(own.iter().skip(1)).map(|(a, b)| u64::from(a >= b)).sum();
                let mut longest = 0;
                for (&start, &end) in ends.iter().zip(&ends[1..]) {
                    if ends[0] < start && start < end {
                        falls -= u64::from(columns[start - 1] >= columns[start]);
                    }
                    longest = longest.max(end - start);
                }
                [falls, longest as u64]
            },
        )
    };
    let parts = map_ranges(a.rows(), rows_per_piece(a), of_rows);
    parts.into_iter().fold([0; 2], |all, part| [all[0] + part[0], all[1].max(part[1])])
}

/// Writes one kind for the rows of a table, which begin at `first` of `a`.
#[inline(always)]
fn derive<T: Scalar>(
    kind: Kind,
    table: &Table<T>,
    (a, first): (&Csr<T>, usize),
    to: &mut [MaybeUninit<T>],
) {
    // A plain loop for each kind, which the compiler makes one over vectors.
    macro_rules! each {
        (|$i:ident| $value:expr) => {
            for $i in 0..to.len().min(HEIGHT) {
                to[$i].write($value);
            }
        };
    }
    let Table { diagonal, sum, total, largest, smallest } = table;
    let inverse = |size: f64| T::from_real(size.inverse_or_zero());
    let flag = |is_set: bool| T::from_real(is_set.into());
    let is_decoupled =
        |i: usize| total[i] - diagonal[i].modulus() <= DECOUPLED * diagonal[i].modulus();
    let kind = match kind {
        Kind::AbsoluteSum => return each!(|i| T::from_real(total[i])),
        Kind::Largest => return each!(|i| T::from_real(largest[i])),
        Kind::Diagonal(kind) => kind,
    };
    match kind {
        Diagonal::Inverse => each!(|i| diagonal[i].inverse_or_zero()),
        Diagonal::LeastSquares => each!(|i| {
            let inverse = diagonal[i].inverse_or_zero();
            let squares: f64 =
                a.row(first + i).map(|(_, value)| (value * inverse).modulus_squared()).sum();
            inverse.scaled(squares.inverse_or_zero())
        }),
        Diagonal::InverseAbsoluteSum => each!(|i| {
            let size = diagonal[i].modulus();
            let phase =
                if size == 0.0 { T::ONE } else { diagonal[i].conj().over(T::from_real(size)) };
            phase * inverse(total[i])
        }),
        Diagonal::InverseLargest => each!(|i| inverse(largest[i])),
        Diagonal::InverseRoot => each!(|i| {
            inverse(if diagonal[i] == T::ZERO { largest[i] } else { diagonal[i].modulus() }.sqrt())
        }),
        Diagonal::InverseDecoupled => {
            each!(|i| if is_decoupled(i) { diagonal[i].inverse_or_zero() } else { T::ZERO })
        }
        Diagonal::Coupled => each!(|i| flag(!is_decoupled(i))),
        Diagonal::NotPositive => each!(|i| flag(diagonal[i] == T::ZERO || diagonal[i].re() < 0.0)),
        Diagonal::NotNegative => each!(|i| flag(diagonal[i].re() >= 0.0)),
        Diagonal::Weak => each!(|i| flag(diagonal[i].modulus() < WEAK_DIAGONAL * largest[i])),
        Diagonal::Plain => each!(|i| diagonal[i]),
        Diagonal::InverseSmallest => each!(|i| T::from_real(1.0 / smallest[i])),
        Diagonal::Mass => {
            each!(|i| T::from_real(larger(-sum[i].re() * diagonal[i].re().signum(), 0.0)))
        }
    }
}

/// Counts the first `len` rows of a table, without a branch.
#[inline(always)]
fn count<T: Scalar>(table: &Table<T>, len: usize, survey: &mut Survey) {
    let mut own = *survey;
    // Moduli are ordered like their bits.
    let (mut most, mut least) = (own.largest_scale.to_bits(), own.smallest_scale.to_bits());
    for i in 0..len.min(HEIGHT) {
        let (diagonal, sum, largest) = (table.diagonal[i], table.sum[i], table.largest[i]);
        let size = diagonal.modulus();
        let others = table.total[i] - size;
        let total = size + others;
        let is_sound = total.is_finite() & (total != 0.0);
        let one_if = |holds: bool| u64::from(holds & is_sound);
        let (is_negative, is_decoupled) = (diagonal.re() < 0.0, others <= DECOUPLED * size);
        let along_diagonal = (sum - diagonal).re() * if is_negative { -1.0 } else { 1.0 };
        own.not_finite += u64::from(!total.is_finite());
        own.empty += u64::from(total == 0.0);
        own.zero_diagonal += one_if(size == 0.0);
        own.negative_diagonal += one_if(is_negative);
        own.weak_diagonal += one_if(size < WEAK_DIAGONAL * largest);
        own.dominant += one_if(size >= others - ROUNDING * total);
        own.very_dominant += one_if(size >= 1.25 * others);
        own.decoupled += one_if(is_decoupled);
        own.negative_decoupled += one_if(is_decoupled & is_negative);
        own.zero_sum += one_if(sum.modulus() <= ROUNDING * total);
        own.mixed_signs += one_if(!is_decoupled & (along_diagonal > -0.5 * others));
        most = most.max(if is_sound { largest.to_bits() } else { 0 });
        least = least.min(if is_sound { largest.to_bits() } else { u64::MAX });
    }
    *survey = Survey {
        largest_scale: f64::from_bits(most),
        smallest_scale: f64::from_bits(least),
        ..own
    };
}
