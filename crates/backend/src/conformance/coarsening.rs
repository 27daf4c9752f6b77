//! Aggregation, splitting and interpolation, against their sequential definitions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar, SystemScalar};

use super::reference::{
    self, Rows, assert_close, assert_matrix, entry, fetch, gather, sum, to_rows,
};
use super::samples::{arrow, banded, diffusion, scattered, value};
use crate::{
    Backend, DEPENDS, JOINING_PASSES, MUTUAL, Reach, Result, Strength, Truncation, priority,
};

const TRUNCATIONS: [Truncation; 3] = [
    Truncation::NONE,
    Truncation { most: 2, threshold: 0.0 },
    Truncation { most: 3, threshold: 0.3 },
];

fn matrices<T: Scalar>() -> [Arc<Csr<T>>; 6] {
    [
        diffusion(1, 0.0, 0.0, 1.0),
        diffusion(33, 0.0, 0.0, 0.0),
        diffusion(260, 3.0, 0.0, 1.0),
        diffusion(32, 1.0, 5.0, 1e3),
        scattered(300, 300, 150),
        arrow(1025),
    ]
}

/// For each row, the columns that it depends on, and whether the link is mutual.
type StrengthGraph = Vec<BTreeMap<usize, bool>>;

fn links<T: Scalar>(a: &Rows<T>, rule: Strength) -> StrengthGraph {
    let size = |i: usize| entry(a, i, i).modulus();
    let others =
        |i: usize| a[i].iter().filter(move |entry| *entry.0 != i).map(|(&j, &value)| (j, value));
    let pull = |i: usize, value: T| {
        if T::IS_COMPLEX { value.modulus() } else { -value.re() * entry(a, i, i).re().signum() }
    };
    let strongest = |i: usize| {
        let most = others(i).map(|(_, value)| pull(i, value)).fold(0.0, f64::max);
        let total: f64 = others(i).map(|(_, value)| value.modulus()).sum();
        (most > 0.0 && size(i) > 0.0 && size(i) <= 10.0 * total).then_some(most)
    };
    let strongest: Vec<_> = (0..a.len()).map(strongest).collect();
    let link = |i: usize, (j, value): (usize, T)| match rule {
        Strength::Diagonal(share) => {
            (value.modulus() > share * (size(i) * size(j)).sqrt()).then_some((j, true))
        }
        Strength::Relative(share) => {
            let (own, other) = (strongest[i]?, strongest[j]?);
            (pull(i, value) >= share * own).then_some((j, pull(i, value) >= share * other))
        }
    };
    (0..a.len()).map(|i| others(i).filter_map(|entry| link(i, entry)).collect()).collect()
}

fn aggregates<T: Scalar>(a: &Rows<T>, links: &StrengthGraph) -> Vec<Option<usize>> {
    let mut order: Vec<usize> = (0..a.len()).collect();
    order.sort_by_key(|&i| Reverse(priority(i as u32)));
    let mut roots = vec![None; a.len()];
    for i in order {
        let members: Vec<usize> =
            links[i].iter().filter(|link| *link.1).map(|link| *link.0).chain([i]).collect();
        if members.len() > 1 && members.iter().all(|&j| roots[j].is_none()) {
            members.into_iter().for_each(|j| roots[j] = Some(i));
        }
    }
    for _ in 0..JOINING_PASSES {
        let choice = |i: usize| {
            let taken = links[i].keys().filter(|&&j| roots[j].is_some());
            roots[*taken
                .max_by_key(|&&j| (a[i][&j].modulus().to_bits() >> 44, priority(j as u32)))?]
        };
        roots = (0..a.len()).map(|i| roots[i].or_else(|| choice(i))).collect();
    }
    number(&roots)
}

/// Replaces names by their places in sorted order.
fn number(names: &[Option<usize>]) -> Vec<Option<usize>> {
    let sorted: Vec<usize> =
        names.iter().flatten().copied().collect::<BTreeSet<_>>().into_iter().collect();
    names.iter().map(|name| sorted.binary_search(&(*name)?).ok()).collect()
}

fn coarse_points(links: &StrengthGraph) -> Vec<Option<usize>> {
    let mut weights: Vec<_> = (0..links.len()).map(|i| (0, priority(i as u32))).collect();
    links.iter().flat_map(BTreeMap::keys).for_each(|&j| weights[j].0 += 1);
    let mut open: BTreeSet<usize> =
        (0..links.len()).filter(|&i| weights[i].0 > 0 && !links[i].is_empty()).collect();
    let mut coarse = vec![None; links.len()];
    while !open.is_empty() {
        let contests = open
            .iter()
            .flat_map(|&i| links[i].keys().filter(|j| open.contains(j)).map(move |&j| (i, j)));
        let beaten: BTreeSet<usize> =
            contests.map(|(i, j)| if weights[i] < weights[j] { i } else { j }).collect();
        open.difference(&beaten).for_each(|&i| coarse[i] = Some(i));
        open.retain(|&i| coarse[i].is_none() && links[i].keys().all(|&j| coarse[j].is_none()));
    }
    number(&coarse)
}

fn piecewise_constant<T: Scalar>(labels: &[Option<usize>], block: usize) -> Rows<T> {
    let row = |i: usize| {
        labels[i / block].map(|label| (label * block + i % block, T::ONE)).into_iter().collect()
    };
    (0..labels.len() * block).map(row).collect()
}

/// Weights of one class count as equal.
fn size_class<T: Scalar>(value: T) -> u64 {
    (value.modulus() * 1.001).to_bits() >> 44
}

/// Ties are broken by the column, which each of several ranks numbers in its own way. So there, a
/// row with a tie at the cut need only keep as many weights.
#[track_caller]
fn assert_truncated<B: Backend, T: Scalar>(
    what: &str,
    backend: &B,
    found: &B::Matrix<T>,
    whole: &Rows<T>,
    truncation: Truncation,
) -> Result<()> {
    let (mut expected, rows) = (truncated(whole, truncation), to_rows(&*backend.download(found)?));
    for ((expected, whole), row) in expected.iter_mut().zip(whole).zip(rows) {
        let mut classes = Vec::from_iter(whole.values().map(|&value| Reverse(size_class(value))));
        classes.sort();
        let is_tied = truncation.most > 0
            && classes
                .get(truncation.most)
                .is_some_and(|&next| next == classes[truncation.most - 1]);
        if is_tied && backend.communicator().ranks() > 1 && row.len() == expected.len() {
            *expected = row;
        }
    }
    assert_matrix::<B, T>(what, backend, found, &expected)
}

fn truncated<T: Scalar>(p: &Rows<T>, Truncation { most, threshold }: Truncation) -> Rows<T> {
    let truncate = |row: &BTreeMap<usize, T>| {
        let mut kept: Vec<(usize, T)> = row.clone().into_iter().collect();
        kept.sort_by_key(|&(j, value)| {
            Reverse((size_class(value), (j as u32).wrapping_mul(0x9e37_79b1)))
        });
        kept.truncate(if most == 0 { usize::MAX } else { most });
        let largest = row.values().map(|value| value.modulus()).fold(0.0, f64::max);
        kept.retain(|entry| entry.1.modulus() >= threshold * largest);
        let (total, rest) = (sum(row.values().copied()), sum(kept.iter().map(|entry| entry.1)));
        let stretch = if rest.modulus() > 0.1 * total.modulus() { total / rest } else { T::ONE };
        kept.into_iter().map(|(j, value)| (j, value * stretch)).collect()
    };
    p.iter().map(truncate).collect()
}

/// Strength, aggregates, and tentative and smoothed interpolation.
pub fn aggregation<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for (a, rule) in matrices::<T>()
        .iter()
        .flat_map(|a| [(a, Strength::Relative(0.3)), (a, Strength::Diagonal(0.1))])
    {
        let (matrix, rows) = (backend.upload(a)?, to_rows(a));
        let (found_links, links) = (backend.strength(&matrix, rule)?, links(&rows, rule));
        let (found, labels) =
            (backend.aggregate(&matrix, &found_links, Reach::OneLink)?, aggregates(&rows, &links));
        assert_matrix::<B, T>(
            "aggregates",
            backend,
            &backend.tentative(&found, 3)?,
            &piecewise_constant(&labels, 3),
        )?;
        let (found, tentative) = (backend.tentative(&found, 1)?, piecewise_constant(&labels, 1));
        let smoother = |filtered: bool| {
            let row = |i: usize| {
                let kept = gather(a.row(i).map(|(j, value)| {
                    (if filtered && !links[i].contains_key(&j) { i } else { j }, value)
                }));
                let diagonal = kept.get(&i).copied().unwrap_or(T::ZERO);
                let bound: f64 = links[i].keys().map(|j| rows[i][j].modulus()).sum();
                let shrink = match filtered {
                    true if bound == 0.0 => 0.0,
                    true => (diagonal.modulus() / bound).min(1.0),
                    false => 1.0,
                };
                let gain = diagonal.inverse_or_zero().scaled(-0.6 * shrink);
                gather(kept.into_iter().map(|(j, value)| (j, gain * value)).chain([(i, T::ONE)]))
            };
            reference::multiply(&(0..rows.len()).map(row).collect(), &tentative)
        };
        assert_matrix::<B, T>(
            "smooth",
            backend,
            &backend.smooth_prolongator(&matrix, None, 0.6, &found, Truncation::NONE)?,
            &smoother(false),
        )?;
        let whole = smoother(true);
        for truncation in TRUNCATIONS {
            let p =
                backend.smooth_prolongator(&matrix, Some(&found_links), 0.6, &found, truncation)?;
            assert_truncated::<B, T>("filtered smooth", backend, &p, &whole, truncation)?;
        }
        let flag = |i: usize, j: usize| {
            links[i].get(&j).map_or(0, |&mutual| DEPENDS | (MUTUAL * u8::from(mutual)))
        };
        let flags: Vec<u8> =
            (0..a.rows()).flat_map(|i| a.row(i).map(move |(j, _)| flag(i, j))).collect();
        let sent = backend.upload_strength_graph(&flags)?;
        let p = backend.smooth_prolongator(&matrix, Some(&sent), 0.6, &found, Truncation::NONE)?;
        assert_matrix::<B, T>("smooth with the host's links", backend, &p, &whole)?;
    }
    Ok(())
}

/// Aggregates of two links cover a mesh, are connected, and are fewer than those of one.
pub fn wide_aggregation<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    // The larger mesh has more rows than one thread sweeps.
    for a in [diffusion::<T>(33, 0.0, 0.0, 1.0), diffusion(400, 0.0, 0.0, 0.0)] {
        let matrix = backend.upload(&a)?;
        let links = backend.strength(&matrix, Strength::Diagonal(0.0))?;
        let narrow = backend.label_count(&backend.aggregate(&matrix, &links, Reach::OneLink)?);
        let wide = backend.aggregate(&matrix, &links, Reach::TwoLinks)?;
        let (count, p) = (backend.label_count(&wide), backend.tentative::<T>(&wide, 1)?);
        assert!(narrow / 4 < count && count < narrow * 19 / 20, "{count} aggregates for {narrow}");
        let p = backend.download(&p)?;
        assert_eq!(p.entries(), a.rows(), "a row is in no aggregate");
        let (labels, mut is_reached, mut pieces) = (p.columns(), vec![false; a.rows()], 0);
        for seed in 0..a.rows() {
            pieces += usize::from(!is_reached[seed]);
            let mut open = vec![seed];
            while let Some(row) = open.pop() {
                if !std::mem::replace(&mut is_reached[row], true) {
                    open.extend(a.row(row).map(|(j, _)| j).filter(|&j| labels[j] == labels[row]));
                }
            }
        }
        assert_eq!(pieces, count, "an aggregate is empty or in pieces");
    }
    Ok(())
}

/// Tentative interpolation reproduces the candidates with orthonormal columns.
pub fn candidates<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    let matrix = backend.upload(&diffusion::<T>(40, 2.0, 0.0, 0.0))?;
    let labels = backend.aggregate(
        &matrix,
        &backend.strength(&matrix, Strength::Relative(0.2))?,
        Reach::OneLink,
    )?;
    // Six vectors are more than a small aggregate can tell apart, and the third repeats the first.
    for (block, width) in [(1, 1), (1, 6), (3, 6), (2, 3), (7, 2)] {
        let rows = 1600 * block;
        let given: Vec<T> = (0..rows * width)
            .map(|place| value(if place % width == 2 { place - 2 } else { place }, 1))
            .collect();
        let (p, coarse) =
            backend.fit_candidates::<T>(&labels, block, &backend.vector(&given)?, width)?;
        let nodes = backend.upload(&banded::<T>(rows))?;
        let smoothed = backend.smooth_prolongator(&nodes, None, 1e-3, &p, Truncation::NONE)?;
        let p = backend.download(&p)?;
        let (a, mut step) = (to_rows(&*backend.download(&nodes)?), Rows::new());
        for (i, row) in a.iter().enumerate() {
            let gain = entry(&a, i, i).inverse_or_zero().scaled(-1e-3);
            step.push(gather(
                row.iter().map(|(&j, &value)| (j, gain * value)).chain([(i, T::ONE)]),
            ));
        }
        assert_matrix::<B, T>(
            "smoothed fit",
            backend,
            &smoothed,
            &reference::multiply(&step, &to_rows(&p)),
        )?;
        let coarse = fetch::<B, T>(backend, &coarse, p.cols() * width)?;
        for k in 0..width {
            let column =
                |values: &[T]| values.iter().skip(k).step_by(width).copied().collect::<Vec<_>>();
            let (found, expected) = (reference::apply(&p, &column(&coarse)), column(&given));
            let assigned = (0..rows).filter(|&i| !p.span(i).is_empty());
            let (found, expected): (Vec<T>, Vec<T>) =
                assigned.map(|i| (found[i], expected[i])).unzip();
            assert!(found.len() > rows * 9 / 10);
            assert_close("candidates", &found, &expected, 1e3);
        }
        for (i, row) in
            reference::multiply(&reference::transpose(&p, true), &to_rows(&p)).iter().enumerate()
        {
            let is_used = coarse[i * width + i % width] != T::ZERO;
            assert!(!is_used || i % width != 2);
            let expected = |&j: &usize| if i == j && is_used { T::ONE } else { T::ZERO };
            assert_close(
                "orthonormality",
                &row.values().copied().collect::<Vec<_>>(),
                &row.keys().map(expected).collect::<Vec<_>>(),
                1e4,
            );
        }
    }
    Ok(())
}

/// The PMIS splitting and extended+i interpolation.
pub fn classical<B: Backend, T: SystemScalar>(backend: &B) -> Result<()> {
    for a in &matrices::<T>() {
        let (matrix, rows, rule) = (backend.upload(a)?, to_rows(a), Strength::Relative(0.25));
        let (found_links, links) = (backend.strength(&matrix, rule)?, links(&rows, rule));
        let (found, coarse) = (backend.cf_split(&matrix, &found_links)?, coarse_points(&links));
        assert_matrix::<B, T>(
            "coarse points",
            backend,
            &backend.tentative(&found, 1)?,
            &piecewise_constant(&coarse, 1),
        )?;
        let kept: Vec<T> = coarse.iter().map(|label| label.map_or(T::ZERO, |_| T::ONE)).collect();
        assert!(fetch::<B, T>(backend, &backend.indicator(&found)?, kept.len())? == kept);
        let to_coarse = |k: usize| {
            links[k].keys().filter_map(|j| Some((coarse[*j]?, rows[k][j]))).collect::<Vec<_>>()
        };
        let row = |i: usize| {
            if let Some(label) = coarse[i] {
                return [(label, T::ONE)].into();
            }
            let (mut weights, mut diagonal) = (to_coarse(i), T::ZERO);
            for (k, value) in a.row(i) {
                if !links[i].contains_key(&k) || (coarse[k].is_none() && to_coarse(k).is_empty()) {
                    diagonal += value;
                } else if coarse[k].is_none() {
                    let back = if links[k].contains_key(&i) { rows[k][&i] } else { T::ZERO };
                    let share = value / (back + sum(to_coarse(k).into_iter().map(|entry| entry.1)));
                    diagonal += share * back;
                    weights.extend(
                        to_coarse(k).into_iter().map(|(label, value)| (label, share * value)),
                    );
                }
            }
            gather(
                weights
                    .into_iter()
                    .map(|(label, weight)| (label, -weight * diagonal.inverse_or_zero())),
            )
        };
        let whole = (0..rows.len()).map(row).collect();
        for truncation in TRUNCATIONS {
            let p = backend.interpolate(&matrix, &found_links, &found, truncation)?;
            assert_truncated::<B, T>("extended+i", backend, &p, &whole, truncation)?;
            let (one, found) =
                (Truncation { most: 1, threshold: 0.0 }, to_rows(&*backend.download(&p)?));
            assert_truncated::<B, T>(
                "truncate",
                backend,
                &backend.truncate(&p, one)?,
                &found,
                one,
            )?;
        }
    }
    Ok(())
}
