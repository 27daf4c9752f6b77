//! Harwell-Boeing and Rutherford-Boeing files.

use crate::support::*;

/// Full fields touch, and a right-hand side follows.
pub const UNSYMMETRIC: &str = "\
A small test                                                            SMALL
             5             1             1             2             1
RUA                        2             2             3             0
(3I1)           (3I1)           (1P,2D9.2)          (2F4.1)
F                          1             0
134
122
 1.00D+00-2.00D+00
 3.00D 02
 7.0-8.0
";

pub const HERMITIAN: &str =
    "Lower case\n3 1 1 1\ncha 2 2 1 0\n(3i3) (1i3) (2e10.2)\n1 2 2\n2\n1.0 2.0\n";

#[test]
fn columns_become_rows() {
    reads_as(UNSYMMETRIC, &sparse(&[[1.0, 0.0], [-2.0, 300.0]]), &[]);
    assert_eq!(load(UNSYMMETRIC).rhs, Some(dense(&[[7.0], [-8.0]])));
    reads_as(UNSYMMETRIC.replace('\n', "\r\n"), &load(UNSYMMETRIC).matrix, &[]);
    // The blank of an exponent splits a field, while two fields touch.
    let old = UNSYMMETRIC.replace(" 1.00D+00-2", " 1.00D 00-2");
    reads_as(old, &load(UNSYMMETRIC).matrix, &[]);
    let right = sparse_complex(&[[(0.0, 0.0), (1.0, -2.0)], [(1.0, 2.0), (0.0, 0.0)]]);
    reads_as(HERMITIAN, &right, &[]);
    let pattern = "t\n2 1 1 0\npsa 2 2 1 0\n(3i3) (1i3)\n1 2 2\n2\n";
    reads_as(pattern, &sparse(&[[0.0, 1.0], [1.0, 0.0]]), &[]);
}

#[test]
fn faults_are_named_with_their_line() {
    for (from, to, message) in [
        ("RUA", "RUE", "F:3: the matrix is in elemental form"),
        ("RUA", "RXA", "F:3: `RXA` is not a Harwell-Boeing matrix type"),
        ("(2F4.1)", "(2A4)", "F:4: the Fortran format"),
        ("134", "143", "F:6: column pointer `3`"),
        ("122", "123", "F:7: `3` is not one of the 2 rows"),
        ("-2.00D+00", "*********", "F:8: `*********` is not a number"),
        ("-2.00D+00", "", "F:8: the line has fewer than the 2 values"),
        (" 7.0-8.0\n", "", "F:9: the file ends after 0 of the 2 values"),
    ] {
        is_refused(UNSYMMETRIC.replace(from, to), message);
    }
}

#[test]
fn a_scale_factor_under_g_leaves_the_values_as_written() {
    let file = |format: &str| {
        format!(
            "title\n3 1 1 1\nRUA 1 2 2 0\n(3(1X,I1))      (SP,2I2)        {format}\n 1 2 3\n 1 1\n  2.500     1.250E+09\n"
        )
    };
    reads_as(file("(1P,2G10.3)"), &sparse(&[[2.5, 1.25e9]]), &["F:7: a value without an exponent"]);
    reads_as(file("(1P,2(1X,E9.3))"), &sparse(&[[0.25, 1.25e9]]), &[]);
}
