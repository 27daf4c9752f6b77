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

const SIDE: usize = 10;

/// The neighbour of a node on a periodic grid.
fn next(node: usize, axis: usize) -> usize {
    let stride = SIDE.pow(axis as u32);
    if node / stride % SIDE == SIDE - 1 { node - (SIDE - 1) * stride } else { node + stride }
}

/// The row of the edge or face that leads there, and the sign of an entry. They point either way.
fn edge(node: usize, axis: usize, sign: f64) -> (usize, f64) {
    let row = axis * SIDE.pow(3) + node;
    (row, sign * (scattered(row) - 0.5).signum())
}

/// The gradient of that grid, as a file.
pub fn gradient() -> String {
    let mut text = String::from("%%MatrixMarket matrix coordinate real general\n3000 1000 6000\n");
    for (node, axis) in (0..SIDE.pow(3)).flat_map(|node| [0, 1, 2].map(|axis| (node, axis))) {
        let (row, sign) = edge(node, axis, 1.0);
        text += &format!(
            "{0} {1} {2}\n{0} {3} {sign}\n",
            row + 1,
            node + 1,
            -sign,
            next(node, axis) + 1
        );
    }
    text
}

/// Grad-div on it.
pub fn grad_div() -> System {
    let mut system = System { rows: 0, entries: Vec::new() };
    let before = |node, axis| (1..SIDE).fold(node, |node, _| next(node, axis));
    for cell in 0..SIDE.pow(3) {
        let faces = [0, 1, 2]
            .map(|axis| [edge(cell, axis, 1.0), edge(before(cell, axis), axis, -1.0)])
            .concat();
        for &(i, left) in &faces {
            faces.iter().for_each(|&(j, right)| system.add(i, j, left * right));
            system.add(i, i, 1e-3 * (0.5 + scattered(cell)));
        }
    }
    system
}

/// Curl-curl on it, with `mass` in one half.
pub fn curl_curl(mass: [Complex64; 2]) -> System {
    let mut system = System { rows: 0, entries: Vec::new() };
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
    assert_solved_by(&curl_curl([mass, mass]), "cg + ams", 40);
    assert_solved_by(&curl_curl([mass, none]), "cg + ams", 120);
    assert_solved_by(&curl_curl([none, none]), "cg + ams", 60);
    assert_solved_by(&curl_curl([-mass, -mass]), "minres + hiptmair", 250);
    assert_solved_by(&curl_curl([mass * Complex64::I; 2]), "bicgstab + ams", 150);
}

#[test]
fn the_cells_of_face_elements_are_recovered() {
    assert_solved_by(&grad_div(), "cg + woodbury", 20);
}

#[test]
fn a_gradient_is_taken_from_a_file_and_checked() {
    let scratch = curl_curl([1e-3.into(); 2]).save();
    scratch.write("G.mtx", gradient());
    for method in ["--method iterative", "precond.class=hiptmair"] {
        let report = report(&scratch, &format!("A.mtx b.mtx --gradient G.mtx {method}"), 0);
        assert!(report["iterations"].as_u64().unwrap() <= 120, "{report}");
    }
    for (flags, code, words) in [
        ("--gradient b.mtx -C G.mtx", 2, "table of coordinates is 3000 by 1000"),
        ("--gradient G.mtx --curl G.mtx", 2, "--coords"),
        ("--gradient G.mtx precond.class=ads", 2, "ads needs the mesh's curl"),
        ("precond.class=ams precond.eprecond.class=dummy", 2, "needs multigrid"),
        ("--gradient G.mtx --method direct", 0, "makes no use of the mesh's operators"),
    ] {
        let ran = scratch.run(&format!("solve A.mtx b.mtx {flags}"));
        assert!(ran.code == Some(code) && ran.stderr.contains(words), "{flags}: {ran:?}");
    }
}

#[test]
fn a_matrix_without_edges_or_faces_is_refused_by_their_methods() {
    for (class, words) in
        [("hiptmair", "curl-curl"), ("ams", "curl-curl"), ("woodbury", "grad-div")]
    {
        let ran = System::grid(20, false).save().run(&format!("solve A.mtx precond.class={class}"));
        assert!(ran.code == Some(2) && ran.stderr.contains(words), "{ran:?}");
    }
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
