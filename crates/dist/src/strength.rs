//! Strong entries. The CPU backend flags those among the own rows, where a ghost looks like an
//! empty row, and then those that reach a ghost, in a small matrix of the rows along the border.

use sparsum_matrix::{Csr, Scalar};
use sparsum_solve::seam::{Coarsening, Shape, Strength};
use sparsum_solve::{Cpu, Result};

use crate::Matrix;
use crate::matrix::on_cpu;

pub fn flags<T: Scalar>(a: &Matrix<T>, rule: Strength) -> Result<Vec<u8>> {
    let (own, border, ghosts) = (a.rows(), &a.frame.border, &a.frame.columns.ghosts);
    let fetched = a.fetch(a.frame.halo(), |row| a.global_row(row));
    let mut flags = Cpu.strength(&a.on_cpu()?, rule)?;

    // The ghosts' rows come first. Whether a link is strong depends on its two rows alone, so
    // entries that lead anywhere else may all lead to one last, empty row.
    let elsewhere = ghosts.len() + border.len();
    let mut rim = vec![Vec::new(); elsewhere + 1];
    for entry in fetched {
        let row = ghosts.binary_search(&{ entry.row }).expect("the row of a ghost");
        rim[row].push((if entry.row == entry.column { row } else { elsewhere }, entry.value));
    }
    for (place, row) in (ghosts.len()..).zip(border.iter().map(|&row| row as usize)) {
        let moved =
            |j: usize| if j == row { place } else { j.checked_sub(own).unwrap_or(elsewhere) };
        rim[place].extend(a.csr.row(row).map(|(j, value)| (moved(j), value)));
    }
    let rim = Csr::from_rows(elsewhere + 1, rim).expect("every column is a row");
    let first = rim.offsets()[ghosts.len()];
    let found = Cpu.strength(&on_cpu(rim)?, rule)?;
    let places = border.iter().flat_map(|&row| a.csr.span(row as usize));
    for (place, &flag) in places.zip(&found[first..]) {
        if a.csr.columns()[place] as usize >= own {
            flags[place] = flag;
        }
    }
    Ok(flags)
}
