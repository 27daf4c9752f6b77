use sparsum_direct::{Symbolic, SymmetryHint, Target, rough_cost};
use sparsum_graph::{Graph, Pattern, nested_dissection, reverse_cuthill_mckee};
use sparsum_matrix::Csr;

use crate::support::{Random, grid_edges, laplacian, matrix, shifted_grid};

fn planned_flops(a: &Csr<f64>) -> f64 {
    Symbolic::new(a, SymmetryHint::Hermitian, Target::Host).unwrap().cost().flops
}

#[test]
fn cuthill_mckee_finds_the_band_of_shuffled_strips() {
    // Two strips five points wide, and a few rows with no entries.
    let (n, label) = (403, Random(2).permutation(403));
    let edges = grid_edges([5, 40, 2]).filter(|(i, j)| j - i < 200);
    let edges: Vec<_> = edges.map(|(i, j)| (label[i], label[j])).collect();
    let order = reverse_cuthill_mckee(&matrix(n, edges.iter().map(|&(i, j)| (i, j, 1.0))));
    let place = |row: usize| order.iter().position(|&old| old as usize == row).unwrap();
    assert_eq!(order.len(), n);
    assert!((0..n).all(|row| order[place(row)] as usize == row));
    assert!(edges.iter().all(|&(i, j)| place(i).abs_diff(place(j)) <= 6));
}

#[test]
fn a_cube_costs_no_more_than_dissection_by_planes() {
    let flops = planned_flops(&shifted_grid([36; 3], 1.0));
    assert!(flops < 6.0 * 36f64.powi(6), "{flops:e}");
}

#[test]
fn the_rough_cost_is_within_a_factor_of_ten() {
    let hub = (1..14_400).map(|i| (0, i));
    let with_hub = matrix(14_400, laplacian(grid_edges([120, 120, 1]).chain(hub)));
    let mut random = Random(4);
    let expander = laplacian((0..9000).map(|k| (k / 3, random.below(3000))));
    let grids = [[150, 150, 1], [24, 24, 24], [12, 12, 200]].map(|shape| shifted_grid(shape, 1.0));
    for (case, a) in grids.iter().chain([&with_hub, &matrix(3000, expander)]).enumerate() {
        let (rough, plan) = (
            rough_cost(a).0,
            Symbolic::new(a, SymmetryHint::Hermitian, Target::Host).unwrap().cost(),
        );
        for ratio in [rough.flops / plan.flops, rough.bytes as f64 / plan.bytes as f64] {
            assert!((0.1..10.0).contains(&ratio), "case {case}: {rough:?}, {plan:?}");
        }
    }
}

#[test]
fn trees_cost_in_proportion_to_their_size() {
    for branches in [1, 2] {
        let a = matrix(50_000, laplacian((1..50_000).map(|i| (i, (i - 1) / branches))));
        assert!(planned_flops(&a) < 1000.0 * 50_000.0);
        assert!(rough_cost(&a).0.flops < 1000.0 * 50_000.0, "{branches} branches");
    }
}

#[test]
fn dissection_orders_every_vertex_of_any_graph_once() {
    for seed in 0..60 {
        let (mut random, n) = (Random(seed), 1 + 50 * seed as usize);
        // Several parts, lone vertices, a clique and a hub.
        let links = Vec::from_iter(
            (0..n * (seed as usize % 4)).map(|k| (k % n, (k + random.below(30)) % n)),
        );
        let clique =
            (0..n.min(300)).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|_| seed % 7 == 0);
        let hub = (0..n).map(|i| (n / 2, i)).filter(|_| seed % 5 == 0);
        let a = matrix(n, laplacian(links.into_iter().chain(clique).chain(hub)));
        let weights = Vec::from_iter((0..n).map(|_| 1 + random.below(6) as u32));
        let mut order = nested_dissection(&Graph::symmetrized(Pattern::of(&a)), &weights).unwrap();
        order.sort();
        assert!(order.into_iter().eq(0..n as u32), "seed {seed}");
    }
}

#[test]
fn the_numbering_of_the_components_does_not_change_the_cost() {
    let grid = shifted_grid([20, 20, 20], 1.0);
    let flops = [|node, k| 3 * node + k, |node, k| node + 8000 * k].map(
        |place: fn(usize, usize) -> usize| {
            let couplings =
                (0..8000).flat_map(|i| grid.row(i).map(move |(j, value)| (i, j, value)));
            let block = |(i, j, value)| {
                (0..9).map(move |k| {
                    (place(i, k / 3), place(j, k % 3), value * (1.0 + f64::from(k % 4 == 0)))
                })
            };
            planned_flops(&matrix(24_000, couplings.flat_map(block)))
        },
    );
    assert!(flops[0] == flops[1] && flops[0] < 27.0 * 7.0 * 20f64.powi(6), "{flops:?}");
}
