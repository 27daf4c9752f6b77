//! The findings as one JSON object.

use serde_json::{Value, json};
use sparsum_inspect::{Definiteness, ExactSymmetry};

use crate::matinfo::findings::Findings;

pub fn report(findings: &Findings) -> Value {
    let Findings { file, entries, census, symmetry, definiteness, preview } = findings;
    let ([shortest, longest], [below, above]) = (census.row_lengths, census.bandwidth);
    let range = |range: Option<[f64; 2]>| range.map(|[min, max]| json!({"min": min, "max": max}));
    let diagonal = census.diagonal.map(|rows| json!({"positive": rows.positive, "negative": rows.negative, "zero": rows.zero, "dominant": rows.dominant}));
    let found = preview.as_ref().ok();
    json!({
        "file": file.name,
        "format": file.format,
        "wrappers": file.wrappers,
        "objects": file.objects.iter().map(|(name, shape)| json!({"name": name, "rows": shape.rows, "columns": shape.cols, "nonzeros": shape.entries})).collect::<Value>(),
        "storage": if file.is_array() { "dense" } else { "sparse" },
        "field": if file.is_complex { "complex" } else { "real" },
        "rows": file.shape.rows,
        "columns": file.shape.cols,
        "nonzeros": entries,
        "right_hand_sides": file.right_hand_sides,
        "row_entries": {"min": shortest, "mean": findings.mean_row_length(), "max": longest},
        "empty_rows": census.empty_rows,
        "bandwidth": {"lower": below, "upper": above},
        "values": range(findings.values()),
        "moduli": range(census.moduli),
        "stored_zeros": census.stored_zeros,
        "not_finite": census.not_finite,
        "symmetry": symmetry.map(|symmetry| match symmetry {
            ExactSymmetry::Symmetric => "symmetric",
            ExactSymmetry::Hermitian => "hermitian",
            ExactSymmetry::ComplexSymmetric => "complex_symmetric",
            ExactSymmetry::Skew => "skew_symmetric",
            ExactSymmetry::Pattern => "pattern",
            ExactSymmetry::None => "none",
        }),
        "diagonal": diagonal,
        "definiteness": definiteness.map(|hint| match hint {
            Definiteness::Definite => "definite",
            Definiteness::AtLeastSemidefinite => "at_least_semidefinite",
            Definiteness::Possible => "possible",
            Definiteness::Indefinite => "indefinite",
        }),
        "block_size": found.map(|found| found.block_size),
        "constraint_rows": found.and_then(|found| found.constraint_rows),
        "floating_parts": found.map(|found| found.floating_parts),
        "method": found.map(|found| &found.method),
        "reason": found.map(|found| &found.reason),
        "memory_bytes": found.map(|found| found.bytes),
        "refusal": preview.as_ref().err().map(ToString::to_string),
    })
}
