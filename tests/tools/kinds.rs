//! Kinds of problem that need a method of their own get it without being asked.

use sparsum::Complex64;

use crate::systems::{System, report};

/// Solves without a factorisation, at the first attempt.
#[track_caller]
fn assert_solved_by(system: &System, method: &str, most_iterations: u64) {
    let report = report(&system.save(), "A.mtx b.mtx --method iterative", 0);
    assert!(report["method"].as_str().unwrap().starts_with(method), "{report}");
    assert_eq!(report["attempts"].as_array().unwrap().len(), 1, "{report}");
    assert!(report["iterations"].as_u64().unwrap() <= most_iterations, "{report}");
}

/// A number from zero to one with no pattern to it.
fn scattered(seed: usize) -> f64 {
    ((seed as u64 + 1).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as f64 / f64::from(1 << 24)
}

/// Curl-curl on a periodic staggered grid whose edges point either way, with `mass` in one half.
fn curl_curl(mass: [Complex64; 2]) -> System {
    const SIDE: usize = 10;
    let mut system = System { rows: 0, entries: Vec::new() };
    let next = |node: usize, axis: usize| {
        let stride = SIDE.pow(axis as u32);
        if node / stride % SIDE == SIDE - 1 { node - (SIDE - 1) * stride } else { node + stride }
    };
    let edge = |node, axis, sign: f64| {
        let row = axis * SIDE.pow(3) + node;
        (row, sign * (scattered(row) - 0.5).signum())
    };
    for (node, u) in (0..SIDE.pow(3)).flat_map(|node| [0, 1, 2].map(|axis| (node, axis))) {
        let v = (u + 1) % 3;
        let face = [
            edge(node, u, 1.0),
            edge(next(node, u), v, 1.0),
            edge(next(node, v), u, -1.0),
            edge(node, v, -1.0),
        ];
        for (i, left) in face {
            face.iter().for_each(|&(j, right)| system.add(i, j, left * right));
        }
        system.add(face[0].0, face[0].0, mass[2 * node / SIDE.pow(3)] * (0.5 + scattered(node)));
    }
    system
}

#[test]
fn the_gradients_of_edge_elements_are_recovered() {
    let (mass, none) = (Complex64::from(1e-3), Complex64::ZERO);
    assert_solved_by(&curl_curl([mass, mass]), "cg + hiptmair", 120);
    assert_solved_by(&curl_curl([mass, none]), "cg + hiptmair", 120);
    assert_solved_by(&curl_curl([none, none]), "cg + hiptmair", 60);
    assert_solved_by(&curl_curl([-mass, -mass]), "minres + hiptmair", 250);
    assert_solved_by(&curl_curl([mass * Complex64::I; 2]), "bicgstab + hiptmair", 120);
}

#[test]
fn a_matrix_without_edges_is_refused_by_hiptmair() {
    let ran = System::grid(20, false).save().run("solve A.mtx precond.class=hiptmair");
    assert!(ran.code == Some(2) && ran.stderr.contains("curl-curl"), "{ran:?}");
}

#[test]
fn upwinded_phases_get_cpr() {
    let mut system = System { rows: 0, entries: Vec::new() };
    for (i, j, value) in System::grid(60, false).entries {
        for (phase, mobility) in [0.3, 1.0, 5.0].into_iter().enumerate() {
            system.add(3 * i + phase, 3 * j, 1e-5 * mobility * value);
        }
        // The first phase fills what the two saturations leave, and all flow to later cells.
        if j <= i {
            let carried = if i == j { 2.5 + scattered(i) } else { -1.0 };
            for saturation in [1, 2] {
                system.add(3 * i, 3 * j + saturation, -carried);
                system.add(3 * i + saturation, 3 * j + saturation, carried);
            }
        }
    }
    assert_solved_by(&system, "bicgstab + cpr", 20);
}
