//! Rows without a nonzero entry. Each is the equation `0 = b`, and methods treat it as solved apart.

use sparsum_backend::{Backend, Error, Result};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::goal::Goal;
use super::system::Problem;

impl<B: Backend, T: Scalar> Problem<B, T> {
    /// This rank's.
    fn empty_rows(&self) -> Result<impl Iterator<Item = usize>> {
        let host = self.host()?;
        Ok((0..self.rows()).filter(|&row| host.row(row).all(|entry| entry.1 == T::ZERO)))
    }

    /// What to tell the user of them.
    pub fn empty_rows_warning(&self) -> Result<Option<String>> {
        if self.survey.empty == 0 {
            return Ok(None);
        }
        let own = self.empty_rows()?.map(|row| self.name_of(row)).min().unwrap_or(usize::MAX);
        let first = self.backend.communicator().each_rank(own).into_iter().fold(own, usize::min);
        let others = match self.survey.empty - 1 {
            0 => String::new(),
            more => format!(", and so are {more} more"),
        };
        Ok(Some(format!(
            "row {first} of the matrix is empty{others}, so a solution is one of many; an unknown that no equation holds keeps its start"
        )))
    }

    /// Refuses a right-hand side of which they hold more than the tolerance can spare.
    pub fn check_empty_rows(&self, goal: &Goal<B, T>) -> Result<()> {
        if self.survey.empty == 0 {
            return Ok(());
        }
        let (b, ranks) =
            (self.backend.to_host::<T>(&goal.b, self.rows())?, self.backend.communicator());
        let loaded = self.empty_rows()?.filter(|&row| b[row] != T::ZERO).into_vec();
        let squares =
            loaded.iter().map(|&row| (b[row].modulus() / goal.norms[0]).powi(2)).sum::<f64>();
        if ranks.each_rank(squares).into_iter().sum::<f64>().sqrt() <= goal.tolerance / 2.0 {
            return Ok(());
        }
        let fault = |&row: &usize| {
            Error::Input(format!(
                "row {} of the matrix is empty, but the right-hand side is not zero there, so there is no solution",
                self.name_of(row)
            ))
        };
        ranks.agree(
            loaded
                .iter()
                .max_by_key(|&&row| b[row].modulus().to_bits())
                .map(fault)
                .map_or(Ok(()), Err),
        )
    }
}
