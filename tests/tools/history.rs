//! `solve --history` and `--plot`.

use sparsum::Complex64;

use crate::support::{Scratch, market};
use crate::systems::{System, array, report};

/// Solves, and asserts that the table and the picture tell what the report does.
#[track_caller]
fn agree_with_the_report(scratch: &Scratch, arguments: &str, code: i32) -> serde_json::Value {
    let found = report(scratch, &format!("{arguments} --history r.csv --plot r.svg"), code);
    let table = scratch.text("r.csv");
    assert!(table.starts_with("iteration,residual,seconds,column,attempt,method\n"));
    let rows: Vec<Vec<&str>> =
        table.lines().skip(1).map(|line| line.splitn(6, ',').collect()).collect();
    let columns = found["columns"].as_array().unwrap();
    let expected = columns.iter().zip(1..).flat_map(|(column, number)| {
        (1..=column["iterations"].as_u64().unwrap()).map(move |k| format!("{k} of {number}"))
    });
    let listed: Vec<_> = rows.iter().map(|row| format!("{} of {}", row[0], row[3])).collect();
    assert_eq!(listed, expected.collect::<Vec<_>>());
    assert!(rows.iter().map(|row| row[2].parse::<f64>().unwrap()).is_sorted());
    let picture = scratch.text("r.svg");
    assert!(
        picture.starts_with("<svg ") && picture.ends_with("</svg>\n") && !picture.contains("NaN")
    );
    let attempts = found["attempts"].as_array().unwrap().iter().zip(1..);
    for (attempt, number) in attempts.filter(|_| columns.len() == 1) {
        let method = attempt["method"].as_str().unwrap();
        let own = rows
            .iter()
            .filter(|row| row[4] == number.to_string() && row[5] == format!("{method:?}"));
        assert_eq!(attempt["iterations"], own.count());
        assert!(picture.contains(&format!(">{number}. {}", &method[..8])), "{picture}");
    }
    found
}

#[test]
fn every_iteration_is_listed_once() {
    let scratch = Scratch::with(&[]);
    let found = agree_with_the_report(&scratch, "-n 16 solver.type=cg --repeat 2", 0);
    let last: f64 = scratch.succeeds("tail -1 r.csv | cut -d, -f2").trim().parse().unwrap();
    assert!((last / found["residual"].as_f64().unwrap() - 1.0).abs() < 0.1);
    agree_with_the_report(&scratch, "-n 16 solver.type=cg --max-iter 2", 1);
    scratch.succeeds(
        "solve -n 4 --history - 2> report | head -1 | grep -q ^iteration && grep -q Error: report",
    );
}

#[test]
fn each_attempt_is_marked() {
    // The shift makes the matrix indefinite, which its diagonal does not show.
    let waves =
        System::grid(40, false).map(|i, j, value| (i, j, if i == j { value - 1.3 } else { value }));
    let found =
        agree_with_the_report(&waves.save(), "A.mtx b.mtx --method iterative --tol 1e-30", 1);
    assert!(found["attempts"].as_array().unwrap().len() > 1, "{found}");
}

#[test]
fn columns_are_told_apart_in_sparse_and_dense_systems() {
    let columns = [[1.0, 2.0], [0.0, 0.0], [5.0, 3.0]].map(|b| b.map(Complex64::from));
    let scratch = Scratch::with(&[
        ("<&>", &market("array real general", "2 2\n4\n1\n2\n3\n")),
        ("b", &array(&[&columns[0], &columns[1], &columns[2]])),
    ]);
    for method in ["", "solver.type=gmres"] {
        agree_with_the_report(&scratch, &format!("'<&>' b {method}"), 0);
        assert!(scratch.text("r.svg").contains(">&lt;&amp;&gt;, column "));
    }
    scratch.write("b", array(&[&columns[1]]));
    agree_with_the_report(&scratch, "'<&>' b", 0);
}

#[test]
fn bad_names_are_refused_before_the_work() {
    let scratch = System::grid(3, false).save();
    scratch.fails("solve A.mtx --plot r.png", 2, "should end in .svg");
    scratch.fails("solve A.mtx b.mtx --history b.mtx", 2, "also an input");
    scratch.fails("solve A.mtx --x0 b.mtx --history b.mtx", 2, "also an input");
    scratch.fails("solve A.mtx -o x --history ./x", 2, "a file of their own");
    scratch.fails("solve A.mtx --history missing/r.csv", 2, "missing/r.csv");
    assert_eq!(scratch.names(), ["A.mtx", "b.mtx"]);
}
