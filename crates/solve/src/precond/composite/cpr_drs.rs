//! Dynamic row sums for CPR (Gries, Stüben, Brown, Chen and Collins, 2014): a cell's pressure
//! equation is the sum of those of its equations that would not spoil it for multigrid.

use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_matrix::memory::{self, Collect};
use sparsum_matrix::{Csr, Scalar};

use crate::keys::Keys;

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
        let help = "cpr_drs: a list with a factor for each active row";
        keys.any("weights", &mut self.weights, help);
        let mut size = None;
        keys.any("weights_size", &mut size, "cpr_drs: the length of that list, as a check");
        let len = self.weights.as_ref().map_or(0, |weights| weights.len());
        keys.require("weights_size", size.is_none_or(|size: usize| size == len), &len.to_string());
    }

    /// The matrix that sums the chosen equations of each cell among the first `active` rows.
    pub fn weighting<B: Backend, T: Scalar>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
        [block, active]: [usize; 2],
    ) -> Result<B::Matrix<T>> {
        let weights = match &self.weights {
            None => memory::filled(T::ONE, active),
            Some(given) if given.len() == active => {
                given.iter().copied().map(T::from_real).into_vec()
            }
            Some(given) => {
                let len = given.len();
                return Err(Error::Parameter(format!("there are {len} weights for {active} rows")));
            }
        };
        let (offsets, columns) = ((0..=active).step_by(block), 0..active as u32);
        let sums = Csr::new(a.cols(), offsets.into_vec(), columns.into_vec(), weights);
        let sums = backend.upload(&sums.expect("the active rows are whole cells").into())?;
        let chosen =
            backend.choose_equations(a, [block, active], [self.dominance, self.coupling])?;
        backend.scale(None, &sums, Some(&chosen))
    }
}
