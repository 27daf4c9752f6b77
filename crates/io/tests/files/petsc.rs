//! PETSc binary files.

use crate::support::*;

fn object(width: usize, integers: &[i64], values: &[f64]) -> Vec<u8> {
    let integers = integers.iter().flat_map(|word| word.to_be_bytes().into_iter().skip(8 - width));
    integers.chain(values.iter().flat_map(|value| value.to_be_bytes())).collect()
}

const PATTERN: [i64; 9] = [1_211_216, 2, 2, 3, 2, 1, 0, 1, 1];

/// A matrix and a right-hand side, with integers of `width` bytes.
pub fn system(width: usize) -> Vec<u8> {
    [object(width, &PATTERN, &[1.0, 2.0, 3.0]), object(width, &[1_211_214, 2], &[7.0, 8.0])]
        .concat()
}

#[test]
fn integer_width_and_scalar_type_come_from_the_content() {
    let right = sparse(&[[1.0, 2.0], [0.0, 3.0]]);
    for width in [4, 8] {
        reads_as(system(width), &right, &[]);
        assert_eq!(load(system(width)).rhs, Some(dense(&[[7.0], [8.0]])));
    }
    let complex = sparse_complex(&[[(1.0, 2.0), (3.0, 4.0)], [(0.0, 0.0), (5.0, 6.0)]]);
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
        [(1, -2, "a size is negative"), (4, 1, "its row lengths"), (8, 2, "a column")]
    {
        let mut pattern = PATTERN;
        pattern[at] = word;
        is_refused(object(4, &pattern, &[1.0; 3]), &format!("F: damaged PETSc file: {cause}"));
    }
}
