//! `matinfo --diff`.

use serde_json::json;

use crate::support::{SMALL, Scratch, diagonal, market};

#[test]
fn one_matrix_is_the_same_in_every_form() {
    let forms = [
        market("coordinate real symmetric", "3 3 3\n1 1 4\n2 1 -1\n3 3 nan\n"),
        market("coordinate real general", "3 3 5\n3 3 nan\n1 2 -1\n2 3 -0\n2 1 -1\n1 1 4\n"),
        market("coordinate complex general", "3 3 4\n1 1 4 0\n1 2 -1 0\n2 1 -1 0\n3 3 nan 0\n"),
        market("array real general", "3 3\n4\n-1\n0\n-1\n0\n0\n0\n0\nnan\n"),
    ];
    for form in &forms {
        let scratch = Scratch::with(&[("A", &forms[0]), ("B", form)]);
        let found = scratch.json("mm2bin -q B | gzip | matinfo --json --diff A -", 0);
        assert!(found["same"] == true && found["largest"].is_null(), "{found}");
    }
}

#[test]
fn the_first_and_the_largest_difference_are_named() {
    let a = diagonal(5000);
    let b = a.replace("\n700 700 700.5", "\n700 700 700.6").replace("\n4000 4000 ", "\n4000 3 ");
    let scratch = Scratch::with(&[("A", &a), ("B", &b)]);
    let found = scratch.json("matinfo --json --diff A B", 1);
    let place =
        |name: &str| json!([found[name]["row"], found[name]["column"], found[name]["values"]]);
    assert_eq!(found["differences"], 3);
    assert_eq!(place("first"), json!([700, 700, [700.5, 700.6]]));
    assert_eq!(place("largest"), json!([4000, 3, [0.0, 4000.5]]));
    let text = scratch.run("matinfo --diff A B").stdout;
    assert!(text.contains("row 700, column 700: 700.5 in A and 700.6 in B"), "{text}");
    let quiet = scratch.run("matinfo -q --diff A B");
    assert_eq!((quiet.code, quiet.stdout + &quiet.stderr), (Some(1), String::new()));
}

#[test]
fn the_tolerance_is_a_share_of_the_largest_value_in_the_column() {
    let table = |values: &str| {
        market("array real general", &format!("2 2\n{}\n", values.replace(' ', "\n")))
    };
    let [a, near, hidden] = ["1e30 0 1 1e-12", "1e30 0 1 1e-9", "1e30 0 1.001 1e-12"].map(table);
    let scratch =
        Scratch::with(&[("A", &a), ("near", &near), ("hidden", &hidden), ("small", SMALL)]);
    assert!(scratch.succeeds("matinfo --diff A near --tol 1e-6").contains("the same within 1e-6"));
    for arguments in ["A near", "--tol 1e-10 A near", "--tol 1e-6 A hidden", "--tol 9 A small"] {
        assert_eq!(scratch.json(&format!("matinfo --json --diff {arguments}"), 1)["same"], false);
    }
}
