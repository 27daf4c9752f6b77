//! The choice among the objects of a file that holds several.

use crate::error::{Error, Result, Warning};
use crate::{Loaded, Matrix, ReadOptions, Role, Shape};

/// A matrix or a vector, by its name. A field of a struct is `Problem.A`.
pub(crate) type Object = (String, Shape);

const MOST_LISTED: usize = 12;
const RHS_NAMES: &[&str] = &["b", "rhs", "f"];

/// Takes what the options name, or else the obvious object, and the matrix's right-hand side.
pub(crate) fn choose(
    objects: Vec<Object>,
    options: &ReadOptions,
    mut load: impl FnMut(usize, &mut Vec<Warning>) -> Result<Matrix>,
) -> Result<Loaded> {
    let chosen = match &options.object {
        Some(name) => named(&objects, name)?,
        None => best(&objects, options.role, None)
            .or((!objects.is_empty()).then_some(0))
            .ok_or_else(|| Error::invalid("the file holds no matrix or vector of numbers"))?,
    };
    let Shape { rows, cols, entries } = objects[chosen].1;
    let is_matrix = options.role == Role::Matrix && (cols > 1 || entries.is_some());
    let rhs = best(&objects, Role::RightHandSide(rows), Some(chosen)).filter(|_| is_matrix);

    // The collection's layout says what each field is.
    let is_declared = objects[chosen].0 == "Problem.A";
    let rhs = rhs.filter(|&rhs| !is_declared || objects[rhs].0 == "Problem.b");
    let is_obvious = rhs.is_none_or(|rhs| {
        is_called(&objects[rhs], RHS_NAMES) || objects[rhs].0.parse::<u64>().is_ok()
    });
    let is_left_out =
        |at: usize| at != chosen && Some(at) != rhs && objects[at].1.rows * objects[at].1.cols > 1;
    let rhs = rhs.filter(|_| options.object.is_none() || is_obvious);
    let mut warnings = Vec::new();
    if options.object.is_none()
        && !is_declared
        && (!is_obvious || (0..objects.len()).any(is_left_out))
    {
        let side = rhs.map(|rhs| format!(", with `{}` as its right-hand side", objects[rhs].0));
        let cause = format!(
            "the file holds {}; `{}` is read{}, unless you name the object",
            listed(&objects),
            objects[chosen].0,
            side.unwrap_or_default()
        );
        warnings.push(Warning::new(None, cause));
    }
    let matrix = load(chosen, &mut warnings)?;
    let rhs = rhs.map(|rhs| load(rhs, &mut warnings)).transpose()?;
    Ok(Loaded { rhs, objects, ..Loaded::new(matrix, warnings) })
}

/// The same among objects that have been read already.
pub(crate) fn choose_among(found: Vec<(String, Loaded)>, options: &ReadOptions) -> Result<Loaded> {
    let objects =
        found.iter().map(|(name, loaded)| (name.clone(), loaded.matrix.shape())).collect();
    let mut found: Vec<_> = found.into_iter().map(|(_, loaded)| Some(loaded)).collect();
    let mut first = None;
    let chosen = choose(objects, options, |at, warnings| {
        let Loaded { matrix, rhs, warnings: own, format, wrappers, knows_symmetry, .. } =
            found[at].take().expect("an object is taken once");
        warnings.extend(own);
        first.get_or_insert((rhs, format, wrappers, knows_symmetry));
        Ok(matrix)
    })?;
    let (rhs, format, wrappers, knows_symmetry) = first.expect("an object has been taken");
    Ok(Loaded { rhs: rhs.or(chosen.rhs), format, wrappers, knows_symmetry, ..chosen })
}

/// The parts of a name, so that `A` calls both `Problem.A` and `case/A.mtx`.
fn parts(name: &str) -> impl Iterator<Item = &str> {
    name.rsplit('/').take(1).flat_map(|file| file.split('.').chain([file]))
}

fn is_called((name, _): &Object, usual: &[&str]) -> bool {
    parts(name).any(|part| usual.iter().any(|usual| part.eq_ignore_ascii_case(usual)))
}

fn named(objects: &[Object], wanted: &str) -> Result<usize> {
    let mut near =
        (0..objects.len()).filter(|&at| parts(&objects[at].0).any(|part| part == wanted));
    let only_near = near.next().filter(|_| near.next().is_none());
    objects.iter().position(|(name, _)| name == wanted).or(only_near).ok_or_else(|| {
        Error::invalid(format!(
            "`{wanted}` is not one of the file's objects, which are {}",
            listed(objects)
        ))
    })
}

/// The first of those that suit a role best, or the first after `matrix`.
fn best(objects: &[Object], role: Role, matrix: Option<usize>) -> Option<usize> {
    let merit = |object: &Object| {
        let Shape { rows, cols, entries } = object.1;
        let is_vectors =
            |len| (role.fits(rows) && (cols < len || len == 1)) || (rows == 1 && cols == len);
        match role {
            Role::Matrix => {
                let is_wide = rows.min(cols) > 1;
                Some([
                    is_wide || entries.is_some(),
                    is_called(object, &["A"]),
                    entries.is_some(),
                    rows == cols && is_wide,
                    rows * cols > 1,
                ])
            }
            Role::RightHandSide(len) | Role::Vectors(len) => {
                let usual = if role == Role::Vectors(len) { &["x", "x0"] } else { RHS_NAMES };
                is_vectors(len)
                    .then(|| [is_called(object, usual), cols == 1, entries.is_none(), false, false])
            }
            Role::Coordinates(_) => matches!(cols, 2 | 3)
                .then(|| [role.fits(rows), entries.is_none(), false, false, false]),
        }
    };
    let candidates = (0..objects.len()).rev().filter(|&at| Some(at) != matrix);
    candidates
        .filter_map(|at| Some(((merit(&objects[at])?, Some(at) > matrix), at)))
        .max_by_key(|found| found.0)
        .map(|found| found.1)
}

fn listed(objects: &[Object]) -> String {
    let each = |(name, Shape { rows, cols, entries }): &Object| {
        format!("`{name}` ({rows} by {cols}{})", entries.map_or("", |_| ", sparse"))
    };
    let more =
        (objects.len() > MOST_LISTED).then(|| format!("{} more", objects.len() - MOST_LISTED));
    let all: Vec<String> = objects.iter().take(MOST_LISTED).map(each).chain(more).collect();
    if all.is_empty() { "none".into() } else { all.join(", ") }
}
