//! `--diff`: whether two files hold the same matrix.

use std::path::Path;

use serde_json::{Value, json};
use sparsum::{Complex64, Matrix};
use sparsum_cli::{Exit, Failure, Sheet};
use sparsum_inspect::{Difference, Mismatch};
use sparsum_io::{Stored, input_name};
use sparsum_matrix::Scalar;

use crate::matinfo::text::{counted, exact};
use crate::matinfo::{Args, in_rows};

pub fn run(args: &Args, paths: [&Path; 2]) -> Result<Exit, Failure> {
    let read = |path, role| args.reading.read(&args.common, path, role).map(|loaded| loaded.matrix);
    let (names, [a, b]) = (
        paths.map(input_name),
        [read(paths[0], None)?, read(paths[1], Some(sparsum_io::Role::Matrix))?],
    );
    let sizes = [&a, &b].map(|matrix| [matrix.shape().rows, matrix.shape().cols]);
    let mut sheet = Sheet::default();
    sheet.line("A", format!("{}, {}", names[0], a.shape()));
    sheet.line("B", format!("{}, {}", names[1], b.shape()));
    let mut json =
        json!({"same": false, "sizes": sizes, "differences": null, "first": null, "largest": null});
    let compare =
        if a.is_complex() || b.is_complex() { compare::<Complex64> } else { compare::<f64> };
    if sizes[0] == sizes[1] {
        compare(&names, [a, b], args.tol.unwrap_or(0.0), &mut sheet, &mut json)?;
    } else {
        sheet.line("Result", "different in size");
    }
    let exit = if json["same"] == true { Exit::Done } else { Exit::Missed };
    let printed = args.common.report(args.json.then_some(json), &sheet.into_text(), false);
    printed.map(drop).or_else(Failure::unless_closed_pipe).map(|()| exit)
}

fn compare<T: Stored>(
    names: &[String; 2],
    [a, b]: [Matrix; 2],
    tolerance: f64,
    sheet: &mut Sheet,
    json: &mut Value,
) -> Result<(), Failure> {
    let (a, b) = (in_rows::<T>(&names[0], a)?, in_rows::<T>(&names[1], b)?);
    let Difference { count, first, largest } = Difference::between(&a, &b, tolerance);
    let verdict = match (count, largest) {
        (0, None) => "the same".into(),
        (0, Some(_)) => format!("the same within {tolerance:e}"),
        _ if tolerance == 0.0 => format!("different in {}", counted(count, "place")),
        _ => format!("different by more than {tolerance:e} in {}", counted(count, "place")),
    };
    sheet.line("Result", verdict);
    let place = |mismatch: Option<Mismatch<T>>| mismatch.map(|at| (at.row, at.column));
    let another = largest.filter(|_| place(largest) != place(first));
    for (label, mismatch) in [("First", first), ("Largest", another)] {
        mismatch.inspect(|mismatch| sheet.line(label, in_words(mismatch)));
    }
    (json["same"], json["differences"]) = ((count == 0).into(), count.into());
    (json["first"], json["largest"]) = (first.map(in_json).into(), largest.map(in_json).into());
    Ok(())
}

fn in_words<T: Scalar>(Mismatch { row, column, values, relative }: &Mismatch<T>) -> String {
    let [a, b] = values.map(|value| match (exact(value.re()), value.im()) {
        (real, 0.0) => real,
        (real, im) => format!("{real}{}{}i", if im < 0.0 { "" } else { "+" }, exact(im)),
    });
    let share =
        relative.is_finite().then(|| format!(", apart by {relative:.1e} of the column's largest"));
    format!(
        "row {}, column {}: {a} in A and {b} in B{}",
        row + 1,
        column + 1,
        share.unwrap_or_default()
    )
}

/// JSON has no number for NaN or an infinity, so those are strings.
fn in_json<T: Scalar>(Mismatch { row, column, values, relative }: Mismatch<T>) -> Value {
    let number = |part: f64| if part.is_finite() { json!(part) } else { json!(exact(part)) };
    let values = values.map(|value| match T::IS_COMPLEX {
        true => json!([number(value.re()), number(value.im())]),
        false => number(value.re()),
    });
    json!({"row": row + 1, "column": column + 1, "values": values, "relative": number(relative)})
}
