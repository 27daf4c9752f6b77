//! CSV and plain tables, as spreadsheets and scripts save them.

use sparsum_io::{Matrix, ReadAs, Role};

use crate::support::*;

pub const TABLE: &str = "ux,uy\n1.5,-2\n0.25,3e2\n7,8\n";
pub const ENTRIES: &str = "row;column;value\n1;1;4.5\n1;3;-1\n2;2;20\n";

fn table() -> Matrix {
    dense(&[[1.5, -2.0], [0.25, 300.0], [7.0, 8.0]])
}

#[test]
fn a_table_is_the_same_however_it_is_saved() {
    let semicolons = TABLE.replace(',', ";");
    for text in [
        TABLE.into(),
        TABLE[6..].into(),
        TABLE.replace('\n', "\r\n"),
        TABLE.replace('\n', ",,\n,,,\n"),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', " , "),
        TABLE.replace(',', "  "),
        TABLE.trim_end().into(),
        format!("\u{feff}Loads of case 3, in kN\n\n{TABLE}"),
        format!("2027 loads\nsep=;\n{semicolons}"),
        semicolons.replace('.', ","),
        "\"ux\",\"uy\"\n\"1,5\",\"-2\"\n\"0,25\",300\n7,8\n".into(),
        ",0,1\n0,1.5,-2\n1,0.25,300\n2,7,8\n".into(),
        "\"\",\"V1\",\"V2\"\n\"a\",1.5,-2\n\"b\",0.25,300\n\"c\",7,8\n".into(),
        "node,ux,uy\n1,1.5,-2\n2,0.25,300\n3,7,8\n".into(),
        ",1.5,-2\n,0.25,300\n,7,8\n".into(),
    ] {
        reads_as(text, &table(), &[]);
    }
    reads_as(
        "1.5 -2\n0.25 300\n7 8\n",
        &table(),
        &["F:1: no %%MatrixMarket banner; read as a table"],
    );
    reads_as(
        "1,1.5,-2\n2,0.25,300\n3,7,8\n4,0,0\n",
        &dense(&[[1.5, -2.0], [0.25, 300.0], [7.0, 8.0], [0.0, 0.0]]),
        &["F:1: the first column counts"],
    );
}

#[test]
fn long_tables_take_the_fast_path_to_the_same_values() {
    let random = &mut Random(5);
    let values: Vec<f64> = (0..6000).map(|_| f64::from_bits(random.bits() >> 2) - 0.5).collect();
    let right = Matrix::Dense(sparsum_matrix::Dense::new(2000, 3, values.clone()).unwrap());
    for separator in [",", ";", "\t", " ", ", "] {
        let line = |row: &[f64]| {
            row.iter().map(|value| format!("{value:e}")).collect::<Vec<_>>().join(separator) + "\n"
        };
        reads_as(
            ["a", "b", "c\n"].join(separator) + &String::from_iter(values.chunks(3).map(line)),
            &right,
            &[],
        );
    }
}

#[test]
fn complex_cells_are_read_in_every_spelling() {
    let right =
        load("%%MatrixMarket matrix array complex general\n3 1\n1.5 0\n-1e-3 -2\n0 4e5\n").matrix;
    for text in ["z\n1.5\n-1e-3-2i\n4e+5i\n", "z\n(1.5+0j)\n(-1e-3+-2j)\n(0+4e+05j)\n"] {
        reads_as(text, &right, &[]);
    }
}

#[test]
fn a_spoilt_cell_is_a_fault_at_its_line() {
    for (text, message) in [
        (TABLE.replace("0.25", "#DIV/0!"), "F:3: `#DIV/0!` is not a number"),
        (TABLE.replace("1.5", "#N/A"), "F:2: `#N/A` is not a number"),
        (TABLE[6..].replace("1.5", "1.5x"), "F:1: `1.5x` is not a number"),
        (TABLE.replace("0.25", ""), "F:3: cell 1 is empty"),
        (TABLE.replace(",3e2", ""), "F:3: the line has 1 value, but the first row has 2"),
        ("load\nNA\n2\n".into(), "F:2: `NA` is not a number"),
        ("a;b\n1.234;2\n1,5;3\n".into(), "F:3: this value has a comma"),
        (ENTRIES.replace("20", "#REF!"), "F:4: `#REF!` is not a number"),
    ] {
        is_refused(text, message);
    }
}

#[test]
fn entries_may_be_csv() {
    let right = sparse(&[[4.5, 0.0, -1.0], [0.0, 20.0, 0.0]]);
    reads_as(ENTRIES, &right, &[]);
    reads_as(",row,col,data\n0,1,1,4.5\n1,1,3,-1\n2,2,2,\"20\"\n", &right, &[]);
    reads_as(
        "1,1,4.5\n1,3,-1\n2,2,20\n2,1,0\n",
        &load("1 1 4.5\n1 3 -1\n2 2 20\n2 1 0\n").matrix,
        &["F:1: no %%MatrixMarket banner; read as `row"],
    );
}

#[test]
fn two_meanings_are_both_named_and_either_can_be_chosen() {
    let square = "1,1,4\n1,3,1\n2,2,6\n";
    is_refused(
        square,
        "F:1: no %%MatrixMarket banner, and the lines can mean two things: name the format `table` or the format `triplets`",
    );
    for (text, format, right) in [
        (square, ReadAs::Table, dense(&[[1.0, 1.0, 4.0], [1.0, 3.0, 1.0], [2.0, 2.0, 6.0]])),
        (square, ReadAs::Triplets, sparse(&[[4.0, 0.0, 1.0], [0.0, 6.0, 0.0]])),
        ("0,1,2\n1,2,5\n", ReadAs::HeadedTriplets, sparse(&[[0.0, 5.0]])),
        ("10,5\n20,25\n", ReadAs::Csv, dense(&[[10.0, 5.0], [20.0, 25.0]])),
        ("0\n1.5\n", ReadAs::HeadedTable, dense(&[[1.5]])),
        ("1 2 1\n1 2 5\n", ReadAs::SizedTriplets, sparse(&[[0.0, 5.0]])),
    ] {
        let loaded = load_with(text, |options| options.format = Some(format)).unwrap();
        assert_eq!((loaded.matrix, loaded.warnings), (right, vec![]), "{format:?}");
    }
    let declared = load_with(binary_of(&table()), |options| options.format = Some(ReadAs::Table));
    assert!(declared.unwrap_err().ends_with("does not fit, as the file is binary"));
}

#[test]
fn the_part_that_a_file_plays_settles_it() {
    let read = |text: &str, role| load_with(text, |options| options.role = role).unwrap().matrix;
    for text in ["0\n1.5\n-2.0\n", "2\n1.5\n-2.0\n"] {
        assert_eq!(read(text, Role::RightHandSide(2)), dense(&[[1.5], [-2.0]]));
        assert_eq!(read(text, Role::RightHandSide(3)).shape().rows, 3);
        assert!(load(text).warnings[1].to_string().contains("headed-table"));
    }
    let corners = dense(&[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]]);
    assert_eq!(read("0 0 0\n1 0 0\n0 0 1\n", Role::Coordinates(9)), corners);
    assert_eq!(read("0 0 0\n1 0 0\n0 0 1\n", Role::RightHandSide(3)), corners);
    assert_eq!(read("0,1\n0,5\n", Role::Coordinates(4)), dense(&[[0.0, 1.0], [0.0, 5.0]]));
}

#[test]
fn an_index_column_is_never_taken_for_values_unawares() {
    reads_as("node,ux,uy\n1.0,1.5,-2\n2.0,0.25,300\n3.0,7,8\n", &table(), &[]);
    reads_as("ux,id,uy\n1.5,0,-2\n0.25,1,300\n7,2,8\n", &table(), &[]);
    let kept = "F:2: the first column counts the rows, and is read as values";
    for text in ["node,load\n1,\n2,\n3,\n", "node\n1\n2\n3\n"] {
        reads_as(text, &dense(&[[1.0], [2.0], [3.0]]), &[kept]);
    }
    reads_as("a,b\n1.0,5\n2.0,6\n3.0,7\n", &dense(&[[1.0, 5.0], [2.0, 6.0], [3.0, 7.0]]), &[kept]);
}

#[test]
fn entries_in_another_order_of_columns_are_no_table() {
    for text in ["value,row,col\n4.5,1,1\n2.5,2,1\n", "j,i,v\n1,1,4.5\n1,2,2.5\n"] {
        is_refused(text, "F:2: the header names a row and a column");
    }
}
