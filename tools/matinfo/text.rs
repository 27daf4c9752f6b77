//! The findings in words.

use sparsum::Preview;
use sparsum_cli::Sheet;
use sparsum_inspect::{Definiteness, Diagonal, ExactSymmetry};

use crate::matinfo::findings::{File, Findings};

/// `free_bytes` is the memory that a solve could have.
pub fn report(findings: &Findings, free_bytes: Option<u64>) -> String {
    let Findings { file, census, preview, .. } = findings;
    let mut sheet = Sheet::default();
    sheet.line("File", &file.name);
    sheet.line("Format", [&[&*file.format][..], &file.wrappers].concat().join(", in "));
    if file.objects.len() > 1 {
        let each = |(name, shape): &(String, sparsum::Shape)| {
            format!("{name} ({} by {})", shape.rows, shape.cols)
        };
        sheet.line("Objects", file.objects.iter().map(each).collect::<Vec<_>>().join(", "));
    }
    sheet.line("Size", size(file, findings.entries));
    let optional = [
        ("Rows", (file.shape.rows > 0 && file.shape.cols > 1).then(|| rows(findings))),
        ("Values", Some(values(findings)).filter(|words| !words.is_empty())),
        ("Symmetry", findings.symmetry.map(|kind| symmetry(kind, findings).into())),
        ("Diagonal", census.diagonal.map(diagonal)),
        ("Definite", definiteness(findings)),
        ("Structure", findings.symmetry.map(|_| structure(findings))),
    ];
    for (label, words) in optional {
        words.inspect(|words| sheet.line(label, words));
    }
    match preview {
        Ok(Preview { method, reason, bytes, .. }) => {
            sheet.line("Method", method);
            sheet.line("Reason", reason);
            let caveat = match free_bytes.filter(|free| free < bytes) {
                Some(free) => format!(", and only {} are free", memory(free)),
                None if file.is_array() => String::new(),
                None => ", if that method succeeds".into(),
            };
            sheet.line("Memory", format!("about {} on the CPU{caveat}", memory(*bytes)));
        }
        // A vector was never meant to be solved.
        Err(_) if file.shape.cols == 1 && file.shape.rows > 1 => {}
        Err(refusal) => sheet.line("Method", format!("none: {refusal}")),
    }
    sheet.into_text()
}

fn size(file: &File, entries: usize) -> String {
    let field = if file.is_complex { "complex" } else { "real" };
    let storage = if file.is_array() { "dense" } else { "sparse" };
    let (rows, cols, nonzeros) = (file.shape.rows, file.shape.cols, counted(entries, "nonzero"));
    let own = format!("{rows} by {cols}, {nonzeros}, {storage}, {field}");
    joined([
        Some(own),
        any(file.right_hand_sides, "right-hand side").map(|sides| sides + " attached"),
    ])
}

fn rows(findings: &Findings) -> String {
    let lengths = match findings.census.row_lengths {
        [shortest, longest] if shortest == longest => counted(longest, "nonzero") + " each",
        [shortest, longest] => {
            format!(
                "{shortest} to {longest} nonzeros, {:.1} on average",
                findings.mean_row_length()
            )
        }
    };
    joined([Some(lengths), any(findings.census.empty_rows, "empty row")])
}

fn values(findings: &Findings) -> String {
    let range = |[least, greatest]: [f64; 2]| match least == greatest {
        true => format!("all {}", rounded(least)),
        false => format!("from {} to {}", rounded(least), rounded(greatest)),
    };
    let (census, values) = (&findings.census, findings.values());
    let moduli = census.moduli.filter(|&moduli| Some(moduli) != values);
    joined([
        values.map(range),
        moduli.map(|moduli| format!("nonzero moduli {}", range(moduli))),
        any(census.stored_zeros, "stored zero"),
        (census.not_finite > 0).then(|| format!("{} NaN or infinite", census.not_finite)),
    ])
}

fn symmetry(kind: ExactSymmetry, findings: &Findings) -> &'static str {
    let is_nearly = findings.preview.as_ref().is_ok_and(|found| found.is_symmetric);
    match kind {
        ExactSymmetry::Symmetric => "symmetric",
        ExactSymmetry::Hermitian => "Hermitian",
        ExactSymmetry::ComplexSymmetric => "complex symmetric",
        ExactSymmetry::Skew => "skew-symmetric",
        _ if is_nearly => "not exact: only up to rounding, or apart from identity and penalty rows",
        ExactSymmetry::Pattern => "unsymmetric values in a symmetric pattern",
        ExactSymmetry::None => "unsymmetric, in the pattern too",
    }
}

fn diagonal(Diagonal { positive, negative, zero, dominant, .. }: Diagonal) -> String {
    let rows = positive + negative + zero;
    let signs = match (positive, negative, zero) {
        (_, 0, 0) => "positive, with no zeros".into(),
        (0, _, 0) => "negative, with no zeros".into(),
        (0, 0, _) => "all zeros".into(),
        _ => format!("{positive} positive, {negative} negative, {zero} zero"),
    };
    let dominance = match dominant {
        0 => "no row".into(),
        all if all == rows => "every row".into(),
        some => format!("{some} of {rows} rows"),
    };
    format!("{signs}; dominant in {dominance}")
}

fn definiteness(findings: &Findings) -> Option<String> {
    let (hint, diagonal) = findings.definiteness.zip(findings.census.diagonal)?;
    let sign = if diagonal.negative > 0 { "negative" } else { "positive" };
    let is_singular = findings.census.empty_rows > 0
        || findings.preview.as_ref().is_ok_and(|found| found.floating_parts > 0);
    Some(match (hint, is_singular) {
        (Definiteness::Definite, _) => format!("{sign} definite"),
        (Definiteness::AtLeastSemidefinite, true) => format!("{sign} semidefinite, and singular"),
        (Definiteness::AtLeastSemidefinite, false) => {
            format!("{sign} definite, or at least semidefinite")
        }
        (Definiteness::Possible, true) => format!("singular; perhaps {sign} semidefinite"),
        (Definiteness::Possible, false) => {
            format!("perhaps {sign} definite; the diagonal does not settle it")
        }
        (Definiteness::Indefinite, _) => "indefinite, as the diagonal shows".into(),
    })
}

fn structure(findings: &Findings) -> String {
    let [below, above] = findings.census.bandwidth;
    let band = match (below, above) {
        (0, 0) => "diagonal".into(),
        (_, 0) => format!("lower triangular, bandwidth {below}"),
        (0, _) => format!("upper triangular, bandwidth {above}"),
        _ if below == above => format!("bandwidth {below}"),
        _ => format!("bandwidth {below} below and {above} above"),
    };
    let Ok(found) = &findings.preview else { return band };
    let blocks = match found.block_size {
        1 => "no blocks".into(),
        size => format!("{size}x{size} blocks"),
    };
    joined([
        Some(band),
        Some(blocks).filter(|_| !findings.file.is_array()),
        found
            .constraint_rows
            .map(|rows| format!("saddle point with {}", counted(rows, "constraint row"))),
        any(found.floating_parts, "floating part")
            .map(|parts| parts + ", where constants are null vectors"),
    ])
}

fn joined<const N: usize>(parts: [Option<String>; N]) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

fn any(count: usize, thing: &str) -> Option<String> {
    (count > 0).then(|| counted(count, thing))
}

/// With the fewest digits that tell it from every other double.
pub fn exact(value: f64) -> String {
    let is_plain = value == 0.0 || (1e-3..1e6).contains(&value.abs());
    if is_plain { format!("{value}") } else { format!("{value:e}") }
}

fn to_digits(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1)
        .parse()
        .ok()
        .filter(|near: &f64| near.is_finite())
        .unwrap_or(value)
}

fn rounded(value: f64) -> String {
    exact(to_digits(value, 4))
}

fn memory(bytes: u64) -> String {
    match to_digits(bytes as f64, 2) {
        bytes @ ..1e9 => format!("{} MB", bytes / 1e6),
        bytes => format!("{} GB", bytes / 1e9),
    }
}
