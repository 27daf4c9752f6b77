//! One triangle in a format that cannot say what it stands for.

use sparsum_io::{Matrix, Mirror, WriteAs};

use crate::support::*;

const WHOLE: [[f64; 4]; 4] =
    [[4.0, 1.0, 2.0, 0.0], [1.0, 5.0, 3.0, 6.0], [2.0, 3.0, 7.0, 8.0], [0.0, 6.0, 8.0, 9.0]];

fn part(keeps: impl Fn(usize, usize) -> bool) -> Matrix {
    let rows: [[f64; 4]; 4] = std::array::from_fn(|i| {
        std::array::from_fn(|j| if keeps(i, j) { WHOLE[i][j] } else { 0.0 })
    });
    sparse(&rows)
}

#[test]
fn a_triangle_draws_a_warning_and_can_be_mirrored() {
    let parts = [
        (part(|i, j| i <= j), "upper"),
        (part(|i, j| i >= j), "lower"),
        (part(|i, j| i / 2 <= j / 2), "upper"),
    ];
    for format in [WriteAs::Petsc, WriteAs::Npz, WriteAs::Matlab, WriteAs::Hypre, WriteAs::Csv] {
        for (part, side) in &parts {
            let bytes = written(part, format);
            reads_as(&bytes, part, &[&format!("F: only the {side} triangle")]);
            assert!(load_with(&bytes, |options| options.strict = true).is_err());
            for (mirror, right) in [(Mirror::Symmetric, &sparse(&WHOLE)), (Mirror::None, part)] {
                let loaded = load_with(&bytes, |options| {
                    (options.mirror, options.strict) = (Some(mirror), true)
                });
                assert_eq!(loaded.unwrap().matrix, *right);
            }
        }
    }
}

#[test]
fn other_matrices_and_formats_draw_none() {
    let fixed_row = part(|i, j| i > 0 || j == 0);
    for matrix in
        [sparse(&WHOLE), part(|i, j| i == j), part(|i, j| i / 2 == j / 2), fixed_row.clone()]
    {
        reads_as(written(&matrix, WriteAs::Petsc), &matrix, &[]);
    }
    let upper = part(|i, j| i <= j);
    for format in [WriteAs::Market, WriteAs::Binary, WriteAs::RutherfordBoeing] {
        reads_as(written(&upper, format), &upper, &[]);
        assert_eq!(
            load_with(written(&upper, format), |options| options.mirror = Some(Mirror::Symmetric))
                .unwrap()
                .matrix,
            sparse(&WHOLE)
        );
    }
    let refusal =
        load_with(text_of(&fixed_row), |options| options.mirror = Some(Mirror::Symmetric));
    assert!(refusal.unwrap_err().contains("entries (2,1) and (1,2) differ"));
}

#[test]
fn a_hermitian_image_is_conjugated() {
    let loaded =
        load_with("1 2 1.5 2\n2 2 1 0\n", |options| options.mirror = Some(Mirror::Hermitian))
            .unwrap();
    assert_eq!(
        loaded.matrix,
        sparse_complex(&[[(0.0, 0.0), (1.5, 2.0)], [(1.5, -2.0), (1.0, 0.0)]])
    );
}
