//! Tells which unknown of a node is x, which y and which z, alike throughout the mesh.
//!
//! Most packages number every node's components in one order. The values must tell where that has been
//! shuffled, where a support has removed one, and where several nodes have the same neighbours.
//! Inside a material the block between two nodes is symmetric, and anywhere a row pulls hardest on
//! its own component.

use std::collections::BinaryHeap;

use sparsum_backend::priority;
use sparsum_graph::NONE;
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::{Csr, Scalar};

use crate::rows::RowView;

const SAMPLES: u32 = 32;
/// Larger nodes, and larger groups of them, have too many orders to try. They keep their own.
const LARGEST_NODE: usize = 3;
const LARGEST_GROUP: usize = 24;
/// Two entries that differ by less than this share of their size mirror each other.
const MIRRORED: f64 = 1e-4;
/// How much more a mirrored block says than a strong pull.
const MIRROR_WEIGHT: f64 = 4.0;
/// A row with less of its pull on a component is better left for another node.
const LEAST_SHARE: f64 = 0.25;
/// A node with so many settled neighbours is as sure as any.
const ENOUGH_WITNESSES: u32 = 6;

/// The rows of each node by component, with [`NONE`] for one that is missing. `groups` are the rising
/// rows that have the same neighbours.
pub fn arrange<T: Scalar>(a: &Csr<T>, groups: &[&[u32]], size: usize) -> Vec<u32> {
    let whole = groups.iter().copied().filter(|group| group.len() == size).into_vec();
    let mut mesh = Mesh {
        a,
        size,
        node_of: memory::filled(NONE, a.rows()),
        rows: whole.iter().copied().flatten().copied().into_vec(),
        is_settled: memory::filled(true, whole.len()),
    };
    for (place, &row) in mesh.rows.iter().enumerate() {
        mesh.node_of[row as usize] = (place / size) as u32;
    }
    let habit = mesh.habit();
    if let Habit::Shuffled = habit {
        mesh.unshuffle();
    }
    let mut table = memory::copied(&mesh.rows);
    for group in groups.iter().filter(|group| group.len() != size) {
        let mut rest = memory::copied(group);
        while !rest.is_empty() {
            let node = match size <= LARGEST_NODE && rest.len() <= LARGEST_GROUP {
                true => mesh.likeliest_node(&rest, &habit),
                false => (0..size).map(|k| rest.get(k).copied().unwrap_or(NONE)).collect(),
            };
            rest.retain(|row| !node.contains(row));
            node.into_iter().for_each(|row| table.append_one(row));
        }
    }
    table
}

/// How the nodes with all their unknowns are numbered, which the others are taken to follow.
enum Habit {
    SideBySide,
    /// The first and the last row of each component, where they do not mingle.
    ByComponent(Vec<[u32; 2]>),
    Rising,
    Shuffled,
}

impl Habit {
    /// Whether these pairs of a place in the group and a component can be its next node.
    fn allows(&self, group: &[u32], node: &[[usize; 2]]) -> bool {
        let rises = node.is_sorted_by(|u, v| u[0] < v[0]);
        match self {
            Self::SideBySide => {
                node.iter().zip(0..).all(|(&[i, _], n)| i == n && group[i] == group[0] + n as u32)
            }
            Self::ByComponent(spans) => {
                let fits = |row: u32, k: usize| {
                    spans[..k].iter().all(|span| span[1] < row)
                        && spans[k + 1..].iter().all(|span| row < span[0])
                };
                // Nodes that are all whole come in the same order in every component.
                let (len, size) = (group.len(), spans.len());
                let are_whole =
                    len.is_multiple_of(size) && (0..len).all(|i| fits(group[i], i * size / len));
                let is_next = |i: usize, k| !are_whole || i == k * len / size;
                rises && node.iter().all(|&[i, k]| fits(group[i], k) && is_next(i, k))
            }
            Self::Rising => rises,
            Self::Shuffled => true,
        }
    }
}

/// The nodes that have all their unknowns, and neighbours of their own.
struct Mesh<'a, T> {
    a: &'a Csr<T>,
    size: usize,
    node_of: Vec<u32>,
    /// The rows of each node, by component once it is settled.
    rows: Vec<u32>,
    is_settled: Vec<bool>,
}

impl<T: Scalar> Mesh<'_, T> {
    fn rows_of(&self, node: usize) -> &[u32] {
        &self.rows[node * self.size..][..self.size]
    }

    /// The other nodes that a row touches.
    fn neighbours(&self, row: u32) -> impl Iterator<Item = usize> + use<T> {
        let touched = self.a.row(row as usize).map(|(j, _)| self.node_of[j]);
        let mut others = Vec::from_iter(
            touched.filter(|&other| other != NONE && other != self.node_of[row as usize]),
        );
        others.sort_unstable();
        others.dedup();
        others.into_iter().map(|other| other as usize)
    }

    /// The node among rows with the same neighbours that agrees best with the settled neighbours. It keeps
    /// to the habit, and then leaves no part of a node over, if it can.
    fn likeliest_node(&self, group: &[u32], habit: &Habit) -> Vec<u32> {
        let (size, len) = (self.size, group.len());
        let others = self.neighbours(group[0]).filter(|&other| self.is_settled[other]);
        let places = Vec::from_iter(others.flat_map(|other| self.rows_of(other)));
        // Each row's entries for one component of those neighbours.
        let pulls = Vec::from_iter((0..len * size).map(|pair| {
            let (a, row) = (RowView::Whole(self.a), group[pair / size] as usize);
            let own = places.iter().skip(pair % size).step_by(size);
            Vec::from_iter(own.map(|&&j| a.entry(row, j as usize).re()))
        }));
        let squares =
            Vec::from_iter(pulls.iter().map(|own| own.iter().map(|v| v * v).sum::<f64>()));
        let share = |i: usize, k: usize| {
            squares[i * size + k]
                * squares[i * size..][..size].iter().sum::<f64>().inverse_or_zero()
        };
        let mirrored = |[i, k]: [usize; 2], [j, l]: [usize; 2]| {
            let pairs = pulls[i * size + l].iter().zip(&pulls[j * size + k]);
            let floor = MIRRORED * (squares[i * size + l] / places.len() as f64).sqrt();
            let alike =
                pairs.filter(|&(u, v)| u.abs() > floor && (u - v).abs() < MIRRORED * u.abs());
            MIRROR_WEIGHT * (size * alike.count()) as f64 / places.len().max(1) as f64
        };
        // A choice has a digit for each component: the place of its row, or `len` for none.
        let digits = |choice: usize| {
            (0..size).map(move |k| [choice / (len + 1).pow(k as u32) % (len + 1), k])
        };
        // The first row alone is a node, should the values tell nothing.
        let alone = (len + 1).pow(size as u32) - 1 - len;
        let (mut node, mut best) = (Vec::new(), ((false, 0, f64::NEG_INFINITY), alone));
        for choice in 0..(len + 1).pow(size as u32) {
            node.clear();
            node.extend(digits(choice).filter(|digit| digit[0] < len));
            let pairs = || {
                node.iter()
                    .flat_map(|u| node.iter().filter(move |v| u[1] < v[1]).map(move |v| (*u, *v)))
            };
            if node.is_empty() || pairs().any(|(u, v)| u[0] == v[0]) {
                continue;
            }
            let is_neat = node.len() == len || node.len() == size && len.is_multiple_of(size);
            // Where the numbers tell the components, every row that fits belongs to the node.
            let fullness =
                if let Habit::ByComponent(_) = habit { node.len() } else { is_neat.into() };
            let marks = (habit.allows(group, &node), fullness);
            if marks < (best.0.0, best.0.1) {
                continue;
            }
            let shares = node.iter().map(|&[i, k]| share(i, k) - LEAST_SHARE).sum::<f64>();
            let score =
                (marks.0, marks.1, shares + pairs().map(|(u, v)| mirrored(u, v)).sum::<f64>());
            if score > best.0 {
                best = (score, choice);
            }
        }
        digits(best.1).map(|[i, _]| group.get(i).copied().unwrap_or(NONE)).collect()
    }

    fn habit(&self) -> Habit {
        let (size, nodes) = (self.size, self.is_settled.len());
        let is_out = |&k: &u32| {
            !self
                .likeliest_node(self.rows_of(priority(k) as usize % nodes), &Habit::Shuffled)
                .is_sorted()
        };
        let span = |k: usize| {
            let rows = self.rows.iter().skip(k).step_by(size);
            rows.fold([u32::MAX, 0], |[first, last], &row| [first.min(row), last.max(row)])
        };
        let spans: Vec<_> = (0..size).map(span).collect();
        let is_apart = |rows: &&[u32]| (rows[size - 1] - rows[0]) as usize >= size;
        if 100 * self.rows.chunks(size).filter(is_apart).count() <= nodes {
            Habit::SideBySide
        } else if spans.as_flattened().is_sorted() {
            Habit::ByComponent(spans)
        } else if size <= LARGEST_NODE && 4 * (0..SAMPLES).filter(is_out).count() > SAMPLES as usize
        {
            Habit::Shuffled
        } else {
            Habit::Rising
        }
    }

    fn settle(&mut self, node: usize) {
        let rows = self.likeliest_node(self.rows_of(node), &Habit::Shuffled);
        self.rows[node * self.size..][..self.size].copy_from_slice(&rows);
        self.is_settled[node] = true;
    }

    /// Settles the nodes one by one, each time one of those with the most settled neighbours.
    fn unshuffle(&mut self) {
        self.is_settled.fill(false);
        let nodes = self.is_settled.len();
        let (mut witnesses, mut unsure) = (memory::zeroed::<u32>(nodes), Vec::new());
        let mut front =
            BinaryHeap::from(memory::with_capacity(ENOUGH_WITNESSES as usize * nodes + 1));
        for seed in 0..nodes {
            front.push((0, seed));
            while let Some((count, node)) = front.pop() {
                if self.is_settled[node] {
                    continue;
                }
                self.settle(node);
                if count < ENOUGH_WITNESSES / 2 {
                    unsure.append_one(node);
                }
                for other in
                    self.neighbours(self.rows_of(node)[0]).filter(|&other| !self.is_settled[other])
                {
                    witnesses[other] += 1;
                    if witnesses[other] <= ENOUGH_WITNESSES {
                        front.push((witnesses[other], other));
                    }
                }
            }
        }
        unsure.into_iter().for_each(|node| self.settle(node));
    }
}
