//! PETSc binary files.

use sparsum_io::ReadAs;

use crate::support::*;

fn object(width: usize, integers: &[i64], values: &[f64]) -> Vec<u8> {
    let integers = integers.iter().flat_map(|word| word.to_be_bytes().into_iter().skip(8 - width));
    integers.chain(values.iter().flat_map(|value| value.to_be_bytes())).collect()
}

const PATTERN: [i64; 9] = [1_211_216, 2, 3, 3, 2, 1, 0, 1, 1];

/// A matrix and a right-hand side, with integers of `width` bytes.
pub fn system(width: usize) -> Vec<u8> {
    [object(width, &PATTERN, &[1.0, 2.0, 3.0]), object(width, &[1_211_214, 2], &[7.0, 8.0])]
        .concat()
}

#[test]
fn integer_width_and_scalar_type_come_from_the_content() {
    let right = sparse(&[[1.0, 2.0, 0.0], [0.0, 3.0, 0.0]]);
    for width in [4, 8] {
        reads_as(system(width), &right, &[]);
        assert_eq!(load(system(width)).rhs, Some(dense(&[[7.0], [8.0]])));
    }
    let complex = sparse_complex(&[
        [(1.0, 2.0), (3.0, 4.0), (0.0, 0.0)],
        [(0.0, 0.0), (5.0, 6.0), (0.0, 0.0)],
    ]);
    reads_as(object(4, &PATTERN, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]), &complex, &[]);
    let singles = [1f32, 2.0, 3.0].map(f32::to_be_bytes).concat();
    reads_as(
        [object(4, &PATTERN, &[]), singles].concat(),
        &right,
        &["F: read as single precision"],
    );
    reads_as(object(4, &[1_211_214, 1], &[7.0]), &dense(&[[7.0]]), &[]);
    reads_as(object(4, &[1_211_216, 1, 2, -1], &[7.0, 8.0]), &dense(&[[7.0, 8.0]]), &[]);
}

#[test]
fn damage_is_named() {
    is_refused(object(4, &PATTERN, &[1.0, 2.0]), "F: damaged PETSc file: it is cut short");
    for (at, word, cause) in
        [(1, -2, "a size is negative"), (4, 1, "its row lengths"), (8, 3, "a column")]
    {
        let mut pattern = PATTERN;
        pattern[at] = word;
        is_refused(object(4, &pattern, &[1.0; 3]), &format!("F: damaged PETSc file: {cause}"));
    }
}

#[test]
fn no_object_hides_another() {
    let (matrix, vector) =
        (object(4, &PATTERN, &[1.0, 2.0, 3.0]), object(4, &[1_211_214, 2], &[7.0, 8.0]));
    let turned = load([&vector[..], &matrix].concat());
    assert_eq!(
        (turned.matrix, turned.rhs, turned.warnings),
        (load(&matrix).matrix, Some(dense(&[[7.0], [8.0]])), vec![])
    );
    let longer = object(4, &[1_211_214, 3], &[7.0, 8.0, 9.0]);
    reads_as(
        [&matrix[..], &longer].concat(),
        &load(&matrix).matrix,
        &["F: the file holds `1` (2 by 3, sparse), `2` (3 by 1)"],
    );
    let two =
        [system(4), object(4, &PATTERN, &[4.0, 5.0, 6.0]), object(4, &[1_211_214, 2], &[1.0, 0.0])]
            .concat();
    let second = load_with(two, |options| options.object = Some("3".into())).unwrap();
    assert_eq!(
        (second.matrix, second.rhs),
        (sparse(&[[4.0, 5.0, 0.0], [0.0, 6.0, 0.0]]), Some(dense(&[[1.0], [0.0]])))
    );
}

#[test]
fn scalar_types_of_one_size_are_told_apart_or_named() {
    let random = &mut Random(3);
    let mut values =
        |len| Vec::from_iter((0..len).map(|_| (random.below(1 << 30) as f64 / 3e6 - 150.0) / 7.0));
    let quad = |value: &f64| {
        let (bits, exponent) =
            (u128::from(value.to_bits()), u128::from(value.to_bits() >> 52 & 0x7ff));
        (bits >> 63 << 127 | (exponent + 15360) << 112 | (bits & ((1 << 52) - 1)) << 60)
            .to_be_bytes()
    };
    for len in [12, 13, 14, 500, 20_000] {
        let (start, parts) = (object(4, &[1_211_214, len as i64], &[]), values(2 * len));
        let file = |bytes: Vec<u8>| [start.clone(), bytes].concat();
        assert!([len, 2 * len].iter().all(|&count| {
            load(object(4, &[1_211_214, len as i64], &parts[..count])).warnings.is_empty()
        }));
        let singles = file(parts.iter().flat_map(|&part| (part as f32).to_be_bytes()).collect());
        let real_singles = file(
            parts[..len]
                .iter()
                .flat_map(|&part| [part as f32, 0.0])
                .flat_map(f32::to_be_bytes)
                .collect(),
        );
        let quads = file(parts[..len].iter().flat_map(quad).collect());
        for (bytes, format) in [
            (&singles, ReadAs::PetscComplexSingle),
            (&real_singles, ReadAs::PetscComplexSingle),
            (&quads, ReadAs::PetscQuad),
        ] {
            assert!(load(bytes).warnings[0].to_string().contains(format.name()), "{len} values");
        }
        let named = |bytes, format| {
            binary_of(&load_with(bytes, |options| options.format = Some(format)).unwrap().matrix)
        };
        assert_eq!(
            named(quads, ReadAs::PetscQuad)[16..],
            *bytemuck::cast_slice::<f64, u8>(&parts[..len])
        );
        assert_eq!(
            named(singles, ReadAs::PetscComplexSingle)[24..32],
            f64::from(parts[1] as f32).to_le_bytes()
        );
    }
}

#[test]
fn damage_after_the_first_system_is_only_a_warning() {
    let cut = object(4, &[1_211_214, 2], &[7.0]);
    let loaded = load([&system(4)[..], &cut].concat());
    assert_eq!(loaded.rhs, Some(dense(&[[7.0], [8.0]])));
    assert!(loaded.warnings[0].to_string().contains("all after object 2 is left out"));
    is_refused([object(4, &PATTERN, &[1.0; 3]), cut].concat(), "F: damaged PETSc file");
}
