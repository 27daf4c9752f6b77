//! The property that defines each preconditioner that is made of others.

use std::sync::Arc;

use sparsum_backend::conformance::reference::{
    apply, assert_close, entry, gather, multiply, sum, to_csr, to_rows, transpose,
};
use sparsum_backend::conformance::samples::{diffusion, value, values};
use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::Csr;

use super::harness::{Rig, drifting, norm, residual, tabulate};
use crate::Solvable;

/// With exact inner solves, the three forms end a Krylov method in one, two and three steps.
pub fn schur<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let (flow, n) = (to_rows(&diffusion::<T>(4, 1.0, 0.0, 1.0)), 21);
    let saddle = |stabilizer: f64| {
        tabulate(n, |i, j| match (i < 16, j < 16) {
            (true, true) => entry(&flow, i, j),
            (true, false) => value(n * i + j, 3),
            (false, true) => value::<T>(n * j + i, 3).conj(),
            (false, false) => T::from_real(if i == j { -stabilizer } else { 0.0 }),
        })
    };
    let (a, b) = (to_csr(n, &saddle(0.0)), values(n, 1));
    let common = "precond.class=schur precond.pmask_pattern=>16 precond.usolver.precond.class=direct precond.psolver.precond.class=direct";
    let iterating =
        format!("{common} precond.psolver.solver.type=gmres precond.psolver.solver.tol=1e-14");
    for (form, method, steps) in [(1, "fgmres", 1), (2, "fgmres", 2), (3, "minres", 3)] {
        let settings = format!("{iterating} precond.type={form} solver.type={method}");
        let (x, history) = Rig::new(backend, &a, &settings)?.iterate(&b, 9)?;
        assert!(
            history.len() == steps && norm(&residual(&a, &b, &x)) < 1e-9,
            "{form}: {history:?}"
        );
    }

    // The triangular form gives the pressure as the solution of the pressure's own matrix.
    let rows = saddle(0.5);
    for (keys, adjust_p, row_sums) in [
        (common.into(), 0, false),
        (common.into(), 1, true),
        (common.into(), 2, false),
        (format!("{iterating} precond.approx_schur=true"), 1, true),
    ] {
        let whole = adjust_p == 2 || keys.contains("approx");
        let d = |k: usize| match row_sums {
            true => rows[k].range(..16).map(|entry| entry.1.modulus()).sum(),
            false => entry(&rows, k, k).re(),
        };
        let through = |i, j| {
            sum((0..16).map(|k| (entry(&rows, i, k) * entry(&rows, k, j)).scaled(1.0 / d(k))))
        };
        let s = |i, j| {
            entry(&rows, i, j)
                - if whole || (adjust_p == 1 && i == j) { through(i, j) } else { T::ZERO }
        };
        let settings = format!("{keys} precond.adjust_p={adjust_p} precond.simplec_dia={row_sums}");
        let x = Rig::new(backend, &to_csr(n, &rows), &settings)?.precondition(&b)?;
        let found: Vec<T> = (16..n).map(|i| sum((16..n).map(|j| s(i, j) * x[j]))).collect();
        assert_close(&settings, &found, &b[16..], 100.0);
    }

    let nested = "precond.class=nested precond.solver.type=gmres precond.solver.tol=1e-14 precond.precond.class=dummy";
    assert!(norm(&residual(&a, &b, &Rig::new(backend, &a, nested)?.precondition(&b)?)) < 1e-10);
    Ok(())
}

/// After an exact pressure solve, each cell's combination of the residual is zero.
pub fn cpr<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    // Sixteen cells of two unknowns, and a well. The second equation of cell 3 lacks dominance, and
    // the first equation of cell 5 hardly knows the second unknown.
    let (cells, n) = (to_rows(&drifting::<T>(4)), 33);
    let rows = tabulate(n, |i, j| match (i, j) {
        (32, 32) => T::from_real(9.0),
        (32, _) | (_, 32) => value::<T>(i + 2 * j, 6).scaled(0.1),
        _ => {
            let shares = [[1.0, if i == 10 { 1e-3 } else { 0.2 }], [0.3, 1.0]];
            entry(&cells, i / 2, j / 2).scaled(if (i, j) == (7, 6) {
                1e-3
            } else {
                shares[i % 2][j % 2]
            })
        }
    });
    let (a, b) = (to_csr(n, &rows), values(n, 1));
    let quasi_impes = |i: usize| [entry(&rows, i + 1, i + 1), -entry(&rows, i, i + 1)];
    let row_sums = |i: usize| [1.0, if i == 6 || i == 10 { 0.0 } else { 2.0 }].map(T::from_real);
    let weighted = format!("cpr_drs precond.weights=[{}]", ["1,2"; 16].join(","));
    let cases: [(_, &dyn Fn(usize) -> [T; 2]); 2] = [("cpr", &quasi_impes), (&weighted, &row_sums)];
    for (class, weights) in cases {
        let settings = format!(
            "precond.class={class} precond.active_rows=32 precond.pprecond.class=direct precond.sprecond.type=spai0"
        );
        let r = residual(&a, &b, &Rig::new(backend, &a, &settings)?.precondition(&b)?);
        let combined = |i: usize| weights(i)[0] * r[i] + weights(i)[1] * r[i + 1];
        assert_close(
            class,
            &(0..32).step_by(2).map(combined).collect::<Vec<_>>(),
            &[T::ZERO; 16],
            100.0,
        );
        assert!(norm(&r) > 1e-3);
    }
    Ok(())
}

/// With an exact nodal solve, what is added to the edges' own answer is the gradient of the
/// potential, although nothing but the matrix tells what a gradient is.
pub fn hiptmair<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    // A periodic staggered grid, whose edges point either way.
    const SIDE: usize = 5;
    let (nodes, n) = (SIDE.pow(3), 3 * SIDE.pow(3));
    let next = |node: usize, axis: usize| {
        let stride = SIDE.pow(axis as u32);
        if node / stride % SIDE == SIDE - 1 { node - (SIDE - 1) * stride } else { node + stride }
    };
    let sign = |edge: usize| T::from_real(value::<f64>(edge, 2).signum());
    let ends = |e: usize| gather([(e / 3, -sign(e)), (next(e / 3, e % 3), sign(e))]);
    let gradient = to_csr(nodes, &(0..n).map(ends).collect());
    let face = |face: usize| {
        let (node, u, v) = (face / 3, face % 3, (face + 1) % 3);
        let sides =
            [(node, u, 1.0), (next(node, u), v, 1.0), (next(node, v), u, -1.0), (node, v, -1.0)];
        gather(sides.map(|(node, axis, way)| (3 * node + axis, sign(3 * node + axis).scaled(way))))
    };
    let curl = (0..n).map(face).collect();
    let mut rows = multiply(&transpose(&to_csr(n, &curl), false), &curl);
    for (i, row) in rows.iter_mut().enumerate() {
        // Uneven, or the gradients would be one cluster of eigenvalues, which costs GMRES little.
        let size = 0.003 * 10f64.powf(value::<f64>(i, 5));
        let mass = (T::ONE + value::<T>(i, 4).scaled(0.3)).scaled(size);
        row.entry(i).and_modify(|entry| *entry += mass);
    }
    let (a, field) = (to_csr(n, &rows), apply(&gradient, &values(nodes, 1)));

    let exact = "precond.class=hiptmair precond.eprecond.class=dummy precond.nprecond.class=direct";
    let b = apply(&a, &field);
    let expected: Vec<T> = b.iter().zip(&field).map(|(&b, &field)| b + field).collect();
    assert_close(exact, &Rig::new(backend, &a, exact)?.precondition(&b)?, &expected, 1e4);

    // With multigrid on the nodes, it saves most of the iterations that the gradients cost.
    let b = values(n, 3);
    let mut iterations = Vec::new();
    for precond in [
        "precond.class=dummy",
        "precond.class=hiptmair precond.eprecond.class=dummy precond.nprecond.coarse_enough=20",
    ] {
        let settings = format!("{precond} solver.type=fgmres solver.M=100");
        let (x, history) = Rig::new(backend, &a, &settings)?.iterate(&b, 400)?;
        assert!(norm(&residual(&a, &b, &x)) < 1e-9 * norm(&b), "{precond}: {history:?}");
        iterations.push(history.len());
    }
    assert!(3 * iterations[1] < 2 * iterations[0], "{iterations:?}");
    Ok(())
}

/// Without overlap it is block Jacobi, whose error vanishes inside the subdomains. Overlap and a coarse space each save
/// iterations, and a constraint on the rim leaves no subdomain singular.
pub fn schwarz<B: Backend, T: Solvable>(backend: &B) -> Result<()> {
    let a = diffusion::<T>(40, 1.0, 0.2, 1.0);
    let (n, b) = (a.rows(), values::<T>(a.rows(), 1));
    let settings =
        |keys: &str| format!("solver.type=gmres solver.M=400 precond.class=schwarz {keys}");
    let x = Rig::new(backend, &a, &settings("precond.overlap=0 precond.two_level=false"))?
        .precondition(&b)?;
    let unsolved = residual(&a, &b, &x).iter().filter(|r| r.modulus() > 1e-9).count();
    assert!((60..160).contains(&unsolved), "{unsolved} rows lie on the border of two halves");

    let iterations = |a: &Arc<Csr<T>>, keys: &str| {
        let b = values::<T>(a.rows(), 1);
        let (x, history) =
            Rig::new(backend, a, &settings(&format!("precond.subdomain_rows=100 {keys}")))?
                .iterate(&b, 400)?;
        assert!(norm(&residual(a, &b, &x)) < 1e-7 * norm(&b), "{keys}: {history:?}");
        Ok::<_, Error>(history.len())
    };
    let one_level = |overlap: usize| format!("precond.overlap={overlap} precond.two_level=false");
    let [narrow, wide] = [0, 3].map(|overlap| iterations(&a, &one_level(overlap)));
    let (narrow, wide, coarse) =
        (narrow?, wide?, iterations(&a, "precond.overlap=3 precond.coarse.precision=double")?);
    assert!(2 * wide < narrow && 3 * coarse < 2 * wide, "{narrow}, {wide}, {coarse}");

    let mut rows = to_rows(&a);
    for (constraint, first) in (n..).zip((0..n - 1).step_by(7)) {
        let ties = [(first, T::ONE), (first + 1, -T::ONE)];
        ties.iter().for_each(|&(row, weight)| _ = rows[row].insert(constraint, weight));
        rows.push(ties.into());
    }
    iterations(&to_csr(rows.len(), &rows), &one_level(2)).map(drop)
}
