//! Dense rows, triangles, singular and rectangular systems: whatever a dense reference solves well is solved.

use sparsum::{
    Complex64, Context, Csr, Dense, DenseSolver, Family, LeastSquares, LeastSquaresOptions,
    Options, Solver, Status,
};

use crate::support::{Scratch, market};

type Rows = Vec<Vec<Complex64>>;

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }

    fn unit(&mut self) -> f64 {
        self.below(2001) as f64 / 1000.0 - 1.0
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|at| items.swap(at, self.below(at + 1)));
    }
}

fn norm(x: &[Complex64]) -> f64 {
    x.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

fn inner(x: &[Complex64], y: &[Complex64]) -> Complex64 {
    x.iter().zip(y).map(|(x, y)| x.conj() * y).sum()
}

fn times(a: &Rows, x: &[Complex64]) -> Vec<Complex64> {
    a.iter().map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect()
}

fn distance(x: &[Complex64], y: &[Complex64]) -> f64 {
    norm(&Vec::from_iter(x.iter().zip(y).map(|(x, y)| x - y))) / norm(y).max(f64::MIN_POSITIVE)
}

/// The pseudo-inverse times `b` by one-sided Jacobi rotations, the rank, and the condition of what counts.
fn reference(a: &Rows, b: &[Complex64]) -> (Vec<Complex64>, usize, f64) {
    let (rows, cols) = (a.len(), a[0].len());
    let column = |j: usize| {
        a.iter().map(move |row| row[j]).chain((0..cols).map(move |k| f64::from(k == j).into()))
    };
    let mut columns: Rows = (0..cols).map(|j| column(j).collect()).collect();
    for _ in 0..12 {
        for (p, q) in (0..cols).flat_map(|q| (0..q).map(move |p| (p, q))) {
            let [left, right] = columns.get_disjoint_mut([p, q]).unwrap();
            let overlap = inner(&left[..rows], &right[..rows]);
            if overlap.norm() > 1e-290 {
                let ratio = (norm(&right[..rows]).powi(2) - norm(&left[..rows]).powi(2))
                    / (2.0 * overlap.norm());
                let (tangent, phase) = (
                    1f64.copysign(ratio) / (ratio.abs() + ratio.hypot(1.0)),
                    Complex64::cis(-overlap.arg()),
                );
                for (x, y) in left.iter_mut().zip(right) {
                    (*x, *y) = (*x - tangent * phase * *y, tangent * *x + phase * *y);
                    (*x, *y) = (*x / tangent.hypot(1.0), *y / tangent.hypot(1.0));
                }
            }
        }
    }
    let largest = columns.iter().map(|column| norm(&column[..rows])).fold(0.0, f64::max);
    columns.retain(|column| norm(&column[..rows]) > 1e-13 * largest);
    let weight = |column: &[Complex64]| inner(&column[..rows], b) / norm(&column[..rows]).powi(2);
    let x = (0..cols)
        .map(|j| columns.iter().map(|column| weight(column) * column[rows + j]).sum())
        .collect();
    (
        x,
        columns.len(),
        columns.iter().map(|column| largest / norm(&column[..rows])).fold(1.0, f64::max),
    )
}

/// One of eight structures, with shuffled and scaled rows and columns.
fn structure(seed: u64, random: &mut Random) -> Rows {
    let (n, is_complex) = (6 + random.below(25), seed.is_multiple_of(3));
    let value = |random: &mut Random| {
        Complex64::new(random.unit(), if is_complex { random.unit() } else { 0.0 })
    };
    let mut a: Rows = vec![vec![0.0.into(); n]; n];
    let (kind, block) = (seed % 8, 1 + random.below(5));
    for (i, row) in a.iter_mut().enumerate() {
        for _ in 0..3 {
            let j = random.below(if kind < 2 { n.min((i / block + 1) * block) } else { n });
            row[j] = value(random);
        }
        row[i] += 3.0;
    }
    match kind {
        1 => a[n / 2].fill(0.0.into()),
        2 => a[0].fill(1.0.into()),
        3 => a.iter_mut().for_each(|row| row[n - 1] = row[0] + 0.5 * row[1]),
        4 | 5 => {
            // Constraints, some of them twice; or a mean of unknowns that are free to shift.
            let mut ties: Rows =
                vec![vec![f64::from(kind == 5).into(); n]; if kind == 4 { 5 } else { 1 }];
            if kind == 4 {
                ties.iter_mut()
                    .enumerate()
                    .for_each(|(k, tie)| (tie[1 + k % 3], tie[0]) = (1.0.into(), (-1.0).into()));
            }
            for (i, row) in a.iter_mut().enumerate() {
                row[i] = row[i] - row.iter().sum::<Complex64>() * f64::from(kind == 5);
                row.extend(ties.iter().map(|tie| tie[i]));
            }
            let size = n + ties.len();
            ties.iter_mut().for_each(|tie| tie.resize(size, 0.0.into()));
            a.extend(ties);
        }
        6 => a.iter_mut().enumerate().for_each(|(i, row)| {
            (0..n).for_each(|j| {
                row[j] = if j == i || j == n - 1 { 1.0 } else { -f64::from(j < i) }.into()
            });
        }),
        _ => {}
    }
    let (mut order, spread) = (Vec::from_iter(0..a.len()), random.below(3) as f64);
    if seed % 5 > 1 {
        random.shuffle(&mut order);
        random.shuffle(&mut a);
    }
    let scales = Vec::from_iter(order.iter().map(|_| 10f64.powf(spread * random.unit())));
    let scaled = |row: Vec<Complex64>| {
        let own = 10f64.powf(spread * random.unit());
        order.iter().map(|&j| row[j] * own * scales[j]).collect()
    };
    a.into_iter().map(scaled).collect()
}

fn sparse(a: &Rows) -> Csr<Complex64> {
    let row = |row: &Vec<Complex64>| {
        Vec::from_iter(row.iter().copied().enumerate().filter(|entry| entry.1.norm() > 0.0))
    };
    Csr::from_rows(a[0].len(), a.iter().map(row)).unwrap()
}

fn vector(len: usize, random: &mut Random) -> Vec<Complex64> {
    (0..len).map(|_| Complex64::new(random.unit(), random.unit())).collect()
}

#[test]
fn square_systems_that_the_reference_solves_well_are_solved_and_their_null_vectors_found() {
    let mut tried = 0;
    for seed in 0..240 {
        let random = &mut Random(seed);
        let a = structure(seed, random);
        let b = times(&a, &vector(a.len(), random));
        let (x, rank, condition) = reference(&a, &b);
        if condition > 1e9 || distance(&times(&a, &x), &b) > 1e-11 {
            continue;
        }
        tried += 1;
        for family in [Family::Auto, Family::Direct] {
            let mut options = Options::default();
            options.family = family;
            let mut solver = Solver::in_context(sparse(&a), &Context::default(), options).unwrap();
            let (x, report) = solver.solve(&b).unwrap();
            assert!(
                report.status == Status::Converged && distance(&times(&a, &x), &b) <= 1e-8,
                "{seed}: {report:?}"
            );
            let null = solver.null_space().unwrap();
            assert_eq!((null.vectors.cols(), null.is_complete), (a.len() - rank, true), "{seed}");
        }
        if seed % 8 != 1 {
            let dense = Dense::new(a.len(), a.len(), a.concat()).unwrap();
            let (x, report) = DenseSolver::new(&dense).unwrap().solve(&b).unwrap();
            assert!(
                report.status == Status::Converged && distance(&times(&a, &x), &b) <= 1e-8,
                "{seed}: {report:?}"
            );
        }
    }
    assert!(tried > 200, "{tried}");
}

fn agrees_with_the_reference(context: &Context) {
    for seed in 0..240 {
        let random = &mut Random(seed);
        let mut a = structure(seed, random);
        let cut = random.below(a.len() - 2);
        match seed / 8 % 3 {
            0 => a.truncate(a.len() - cut),
            1 => a.iter_mut().for_each(|row| row.truncate(row.len() - cut)),
            _ => {}
        }
        let b = vector(a.len(), random);
        let (wanted, _, condition) = reference(&a, &b);
        for (family, most) in [(Family::Auto, 1e6), (Family::Iterative, 1e3)]
            .into_iter()
            .filter(|limit| condition < limit.1)
        {
            let mut options = LeastSquaresOptions::default();
            options.family = family;
            let (x, report) =
                LeastSquares::in_context(sparse(&a), context, &options).unwrap().solve(&b).unwrap();
            assert!(
                report.status == Status::Converged && distance(&x, &wanted) < 1e-1 / most,
                "{seed}: {:e} {report:?}",
                distance(&x, &wanted)
            );
        }
    }
    // The normal equations of Läuchli's matrix round to a matrix of ones. This one is too large for dense QR.
    let (n, ones) = (600, |i: usize| Vec::from_iter((i / 3 * 3..i / 3 * 3 + 3).map(|j| (j, 1.0))));
    let small = |j: usize| vec![(j, 1e-8 * 0.01f64.powf(j as f64 / n as f64))];
    let a = Csr::from_rows(n, (0..n).step_by(3).map(ones).chain((0..n).map(small))).unwrap();
    let b = Vec::from_iter(
        (0..a.rows()).map(|i| a.row(i).map(|(j, value)| value * j as f64).sum::<f64>()),
    );
    for family in [Family::Auto, Family::Direct] {
        let mut options = LeastSquaresOptions::default();
        options.family = family;
        let (x, report) =
            LeastSquares::in_context(a.clone(), context, &options).unwrap().solve(&b).unwrap();
        assert!(x.iter().enumerate().all(|(j, x)| (x - j as f64).abs() < 1e-3), "{report:?}");
        assert!(family == Family::Auto || report.method == "cgls + qr", "{report:?}");
    }
}

#[test]
fn least_squares_gives_the_shortest_of_the_best_fits() {
    agrees_with_the_reference(&Context::default());
}

#[test]
#[ignore = "needs a GPU"]
fn least_squares_gives_them_on_a_gpu_too() {
    agrees_with_the_reference(&Context::default().with_gpu(0));
}

/// The five-point Laplacian, with walls that hold it or not.
fn grid(side: usize, is_held: bool) -> Vec<Vec<(usize, f64)>> {
    let row = |i: usize| {
        let around = [
            (i >= side, i.wrapping_sub(side)),
            (!i.is_multiple_of(side), i.wrapping_sub(1)),
            (i % side < side - 1, i + 1),
            (i + side < side * side, i + side),
        ];
        let mut row =
            Vec::from_iter(around.into_iter().filter(|near| near.0).map(|near| (near.1, -1.0)));
        row.push((i, if is_held { 4.0 } else { row.len() as f64 }));
        row
    };
    (0..side * side).map(row).collect()
}

/// The same with a multiplier for each constraint.
fn constrained(
    mut rows: Vec<Vec<(usize, f64)>>,
    constraints: impl Iterator<Item = Vec<(usize, f64)>>,
) -> Vec<Vec<(usize, f64)>> {
    for constraint in constraints {
        let number = rows.len();
        constraint.iter().for_each(|&(j, value)| rows[j].push((number, value)));
        rows.push(constraint);
    }
    rows
}

fn large_ones_get_their_methods(context: &Context) {
    let (side, random) = (80, &mut Random(1));
    let (n, all) = (side * side, || Vec::from_iter((0..side * side).map(|j| (j, 1.0))));
    let mut replaced = grid(side, false);
    replaced[7] = all();
    let web = |i: usize| {
        (0..6)
            .map(|k| ((i + 1 + k * n / 6 + random.below(n / 6 - 1)) % n, -0.16))
            .chain([(i, 1.0)])
            .collect()
    };
    let web = (0..n).map(web).collect();
    let block = |k: usize| {
        grid(40, true).into_iter().enumerate().map(move |(i, row)| {
            let earlier = (k > 0).then(|| (1600 * (k - 1) + i * 7 % 1600, 0.5));
            row.into_iter().map(|(j, value)| (1600 * k + j, value)).chain(earlier).collect()
        })
    };
    let mut chain = Vec::from_iter((0..n).map(|i| {
        Vec::from_iter((i.max(1) - 1..n.min(i + 2)).map(|j| (j, [-3.0, 2.0, 1.0][j + 1 - i])))
    }));
    random.shuffle(&mut chain);
    let mut triangle = Vec::from_iter((0..n).map(|i| {
        Vec::from_iter((i > 0).then(|| (random.below(i), 0.5)).into_iter().chain([(i, 1.0)]))
    }));
    random.shuffle(&mut triangle);
    let cases = [
        (constrained(grid(side, false), [all()].into_iter()), Family::Iterative, "bordered"),
        (
            constrained(grid(side, true), (1..n).step_by(5).map(|i| vec![(0, -1.0), (i, 1.0)])),
            Family::Iterative,
            "bordered",
        ),
        (replaced, Family::Iterative, "bordered"),
        (web, Family::Iterative, "damped_jacobi"),
        ((0..4).flat_map(block).collect(), Family::Iterative, "triangular"),
        (triangle, Family::Iterative, "triangular"),
        (chain, Family::Direct, "direct"),
        (
            constrained(
                grid(side, true),
                (0..5000).map(|k| vec![(0, 1.0 + f64::from(k % 7)), (9, f64::from(k % 5))]),
            ),
            Family::Direct,
            "direct",
        ),
    ];
    for (mut rows, family, method) in cases {
        rows.iter_mut().for_each(|row: &mut Vec<(usize, f64)>| row.sort_by_key(|entry| entry.0));
        let a = Csr::from_rows(rows.len(), rows).unwrap();
        let b = Vec::from_iter(
            (0..a.rows()).map(|i| a.row(i).map(|(j, value)| value * (j as f64).sin()).sum::<f64>()),
        );
        let mut options = Options::default();
        options.family = family;
        // A front of all those constraints would take 200 MB.
        let mut solver =
            Solver::in_context(a, &context.clone().with_memory_budget(40 << 20), options).unwrap();
        let (_, report) = solver.solve(&b).unwrap();
        assert!(report.status == Status::Converged && report.method.contains(method), "{report:?}");
        assert!(report.attempts.len() == 1 && report.iterations <= 80, "{report:?}");
    }
}

#[test]
fn borders_webs_triangles_chains_and_repeated_constraints_take_one_attempt() {
    large_ones_get_their_methods(&Context::default());
}

#[test]
#[ignore = "needs a GPU"]
fn those_take_one_attempt_on_a_gpu_too() {
    large_ones_get_their_methods(&Context::default().with_gpu(0));
}

#[test]
fn the_tool_names_a_conflict_writes_null_vectors_and_fits() {
    let coordinate = |body| market("coordinate real general", body);
    let (twice, tall) = (
        coordinate("3 3 5\n1 1 1\n1 2 2\n2 3 1\n3 1 2\n3 2 4\n"),
        coordinate("3 1 2\n1 1 1\n2 1 1\n"),
    );
    let (gap, b) =
        (coordinate("3 3 2\n1 1 2\n2 2 2\n"), market("array real general", "3 1\n1\n3\n0\n"));
    let dir = Scratch::with(&[
        ("twice.mtx", &twice),
        ("tall.mtx", &tall),
        ("gap.mtx", &gap),
        ("b.mtx", &b),
    ]);
    let values = |name: &str| {
        Vec::from_iter(dir.text(name).lines().skip(2).map(|line| line.parse::<f64>().unwrap()))
    };

    dir.fails(
        "solve twice.mtx b.mtx --null-space N.mtx",
        1,
        "dimension 1, and there is no solution: a weighted sum of rows 1, 3 is zero",
    );
    let null = values("N.mtx");
    assert!((null[0] / null[1] + 2.0).abs() < 1e-12 && null[2].abs() < 1e-12, "{null:?}");

    dir.fails("solve tall.mtx b.mtx", 2, "--least-squares");
    dir.fails("solve --least-squares tall.mtx b.mtx precond.class=amg", 2, "takes only solver.tol");
    let report = dir.json("solve --least-squares tall.mtx b.mtx -o x.mtx --json", 0);
    assert!(
        (values("x.mtx")[0] - 2.0).abs() < 1e-14
            && report["normal_residual"].as_f64().unwrap() < 1e-14
    );
    assert!((report["residual"].as_f64().unwrap() - 0.2f64.sqrt()).abs() < 1e-14, "{report}");

    let ran = dir.run("solve gap.mtx b.mtx -o x.mtx");
    assert!(
        ran.code == Some(0) && ran.stderr.contains("row 3 of the matrix is empty"),
        "{}",
        ran.stderr
    );
    assert_eq!(values("x.mtx"), [0.5, 1.5, 0.0]);
}
