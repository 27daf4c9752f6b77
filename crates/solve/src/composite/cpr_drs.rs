//! Dynamic row sums for CPR (Gries, Stüben, Brown, Chen and Collins, 2014): a cell's pressure
//! equation is the sum of those of its equations that would not spoil it for multigrid.

use std::sync::Arc;

use sparsum_matrix::{Csr, Scalar};

use crate::params::Keys;
use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Params {
    dominance: f64,
    coupling: f64,
    pub weights: Option<Arc<[f64]>>,
}

impl Default for Params {
    fn default() -> Self {
        Self { dominance: 0.2, coupling: 0.02, weights: None }
    }
}

impl Params {
    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "cpr_drs: leave out an equation whose own pressure entry is below this share of its other ones";
        keys.within("eps_dd", &mut self.dominance, 0.0..=1e6, help);
        let help = "cpr_drs: leave out an equation whose unknown enters the first one by less than this share of its diagonal";
        keys.within("eps_ps", &mut self.coupling, 0.0..=1e6, help);
        let help = "cpr_drs: a list with a factor for each active row, as -w FILE gives it";
        keys.any("weights", &mut self.weights, help);
        let mut size = None;
        keys.any("weights_size", &mut size, "cpr_drs: the length of that list, as a check");
        let len = self.weights.as_ref().map_or(0, |weights| weights.len());
        keys.require("weights_size", size.is_none_or(|size: usize| size == len), &len.to_string());
    }

    /// The matrix that sums the chosen equations of each cell among the first `active` rows.
    pub fn weigh<T: Scalar>(&self, a: &Csr<T>, block: usize, active: usize) -> Result<Csr<T>> {
        if let Some(len) = self.weights.as_ref().map(|given| given.len()).filter(|&n| n != active) {
            return Err(Error::Parameter(format!("there are {len} weights for {active} rows")));
        }
        // The sizes of a row's entries for one unknown of every cell, added up.
        let total = |row: usize, unknown: usize| -> f64 {
            let entries = a.row(row).filter(|entry| entry.0 < active && entry.0 % block == unknown);
            entries.map(|entry| entry.1.modulus()).sum()
        };
        let cell = |first: usize| {
            let pressure = move |row| {
                a.row(row).find(|entry| entry.0 == first).map_or(T::ZERO, |entry| entry.1)
            };
            let is_fit = move |&row: &usize| {
                let (own, diagonal) = (pressure(row), pressure(first));
                let size = own.modulus().copysign((own * diagonal.conj()).re());
                row == first
                    || size >= self.dominance * (total(row, 0) - own.modulus())
                        && total(first, row - first) >= self.coupling * diagonal.modulus()
            };
            let weight = |row: usize| self.weights.as_ref().map_or(1.0, |given| given[row]);
            (first..first + block).filter(is_fit).map(move |row| (row, T::from_real(weight(row))))
        };
        let weights = Csr::from_rows(a.cols(), (0..active).step_by(block).map(cell));
        Ok(weights.expect("the active rows lie inside the matrix"))
    }
}
