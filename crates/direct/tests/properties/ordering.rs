use sparsum_direct::{Symbolic, SymmetryHint, Target, rough_cost};
use sparsum_graph::reverse_cuthill_mckee;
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
            rough_cost(a),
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
        assert!(rough_cost(&a).flops < 1000.0 * 50_000.0, "{branches} branches");
    }
}
