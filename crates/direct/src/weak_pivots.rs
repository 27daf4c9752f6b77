//! Moves each row with a tiny diagonal behind a neighbour whose elimination fills that diagonal.
//! Pivoting would delay such rows anyway; doing it in the order keeps the predicted cost true.
//! After de Niet and Wubs, "Numerically stable LDLᵀ-factorization of F-type saddle point
//! matrices", 2009.

use std::ops::Range;

use sparsum_graph::{Buckets, NONE, Supervariables, inverse, pieces, tabulate};
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};
use sparsum_matrix::{Csr, Scalar};

use crate::scaling::Scaling;

/// A scaled diagonal entry below this is likely to fail the pivot test.
const WEAK: f64 = 0.01;
/// A scaled entry above this leaves a diagonal that is not weak.
const STRONG: f64 = 0.1;

/// An entry of a weak row, off the diagonal and not zero.
#[derive(Clone, Copy, Default)]
struct Link {
    row: u32,
    column: u32,
    is_strong: bool,
}

/// The rows with weak diagonals, and the columns that could fill them.
pub struct WeakPivots {
    pub is_weak: Vec<bool>,
    links: Vec<Link>,
    /// Absent without links.
    by_column: Option<Buckets<Link>>,
}

impl WeakPivots {
    pub fn none(rows: usize) -> Self {
        Self { is_weak: memory::zeroed(rows), links: Vec::new(), by_column: None }
    }

    pub fn find<T: Scalar>(a: &Csr<T>, scaling: &Scaling) -> Self {
        let of_piece = |rows: Range<usize>| {
            let (mut is_weak, mut links) = (memory::with_capacity(rows.len()), Vec::new());
            for i in rows {
                let size = |j: usize, value: T| scaling.entry(i, j, value).modulus();
                is_weak.push(a.get(i, i).is_none_or(|value| size(i, value) < WEAK));
                if is_weak[is_weak.len() - 1] {
                    let link = |(j, value)| Link {
                        row: i as u32,
                        column: j as u32,
                        is_strong: size(j, value) >= STRONG,
                    };
                    links.append_all(
                        a.row(i).filter(|&(j, value)| j != i && value != T::ZERO).map(link),
                    );
                }
            }
            (is_weak, links)
        };
        let mut all = Self::none(0);
        for (is_weak, links) in parallel::map(pieces(a.rows(), a.entries()), Grain::One, of_piece) {
            all.is_weak.append_slice(&is_weak);
            all.links.append_slice(&links);
        }
        let by_column = all.links.iter().map(|&link| (link.column as usize, link));
        all.by_column =
            (!all.links.is_empty()).then(|| Buckets::new(a.rows(), Link::default(), by_column));
        all
    }

    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.is_weak.len()).filter(|&row| self.is_weak[row])
    }

    /// Gives each weak row a partner, and puts it no earlier. Each is a group of its own in the `order`.
    pub fn postpone(&self, groups: &Supervariables, order: &[u32]) -> Vec<u32> {
        let Some(by_column) = &self.by_column else { return memory::copied(order) };
        let (n, places) = (self.is_weak.len(), inverse(order));
        let positions = tabulate(n, 4 * n, |row| places[groups.group_of[row] as usize]);
        let position = |row: u32| positions[row as usize];
        let mut rank: Vec<u32> = (0..order.len() as u32).map(|at| 2 * at).into_vec();
        let mut put_behind = |row: u32, partner: u32| {
            let rank = &mut rank[position(row) as usize];
            *rank = (2 * position(partner) + 1).max(*rank);
        };
        // A weak row stands for those that were merged into it, until it gets a partner.
        let mut heirs = Heirs((0..n as u32).into_vec());
        // Threads copy the links into the order of this pass, which would otherwise wait for each column's.
        let columns = groups.expand(order);
        let of_column = |at: usize| match self.is_weak[columns[at] as usize] {
            true => &[][..],
            false => by_column.get(columns[at] as usize),
        };
        let of_piece = |places: Range<usize>| {
            let mut links = Vec::new();
            places.for_each(|at| links.append_slice(of_column(at)));
            links
        };
        let ordered = parallel::map(pieces(n, 8 * n), Grain::Small, of_piece);
        for links in ordered.iter().flat_map(|links| links.chunk_by(|a, b| a.column == b.column)) {
            let column = links[0].column;
            if let [first, second] = links
                && (first.is_strong || second.is_strong)
            {
                // A flux between two cells merges their pressures, and fills no diagonal if they are merged already.
                let mut pair = [first, second].map(|link| heirs.of(link.row));
                pair.sort_by_key(|&row| if row == NONE { NONE } else { position(row) });
                if pair[0] != pair[1] {
                    heirs.0[pair[0] as usize] = pair[1];
                    put_behind(pair[0], column);
                    pair.into_iter()
                        .skip(1)
                        .filter(|&row| row != NONE)
                        .for_each(|row| put_behind(row, column));
                }
            } else {
                let free =
                    links.iter().filter(|link| link.is_strong).map(|link| heirs.of(link.row));
                if let Some(row) = free.filter(|&row| row != NONE).min_by_key(|&row| position(row))
                {
                    heirs.0[row as usize] = NONE;
                    put_behind(row, column);
                }
            }
        }
        // Two weak rows can only be eliminated together.
        for links in self.links.chunk_by(|a, b| a.row == b.row) {
            let (row, is_free) = (links[0].row, |row: u32| {
                self.is_weak[row as usize] && heirs.0[row as usize] == row
            });
            let partners = links
                .iter()
                .filter(|link| link.is_strong && is_free(link.column))
                .map(|link| link.column);
            if is_free(row)
                && let Some(partner) = partners.min_by_key(|&j| position(j).abs_diff(position(row)))
            {
                let (earlier, later) =
                    if position(row) < position(partner) { (row, partner) } else { (partner, row) };
                put_behind(earlier, later);
                (heirs.0[row as usize], heirs.0[partner as usize]) = (NONE, NONE);
            }
        }
        let ranked = rank.iter().zip(order).map(|(&rank, &group)| (rank as usize, group));
        memory::copied(Buckets::new(2 * order.len(), 0, ranked).items())
    }
}

/// For each row, itself, one that it was merged into, or none once it has had its turn.
struct Heirs(Vec<u32>);

impl Heirs {
    fn of(&mut self, mut row: u32) -> u32 {
        while row != NONE && self.0[row as usize] != row {
            let next = self.0[row as usize];
            self.0[row as usize] = self.0.get(next as usize).copied().unwrap_or(NONE);
            row = next;
        }
        row
    }
}
