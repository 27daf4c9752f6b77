//! Which rows of a saddle point are its pressure rows.

use std::ops::Range;
use std::sync::Arc;

use sparsum_backend::{Backend, Error, Result, Shape};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::Collect;

use super::saddle::pressure_rows;
use crate::keys::Keys;

/// With neither a pattern nor flags, the rows are found from the matrix.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Mask {
    pattern: Option<String>,
    flags: Option<Arc<[f64]>>,
    size: Option<usize>,
}

impl Mask {
    pub fn is_automatic(&self) -> bool {
        self.pattern.is_none() && self.flags.is_none()
    }

    pub fn visit(&mut self, keys: &mut Keys) {
        let help = "schur: the pressure rows, from 0: '<m', '>m' (m included) or '%start:stride'; found from the diagonal when absent";
        keys.any("pmask_pattern", &mut self.pattern, help);
        if let Some(pattern) = self.pattern.as_ref().filter(|text| expand(text, 0..0).is_none()) {
            keys.refuse(format!(
                "the pressure pattern '{pattern}' is none of '<m', '>m' and '%start:stride'"
            ));
        }
        keys.when(self.pattern.is_none(), |keys| {
            let help = "schur: instead, a list with 1 for each pressure row and 0 for the others";
            keys.any("pmask", &mut self.flags, help);
        });
        let help = "schur: the rows of the matrix that the mask is meant for, as a check";
        keys.any("pmask_size", &mut self.size, help);
    }

    /// The other rows and the pressure rows.
    pub fn split<B: Backend, T: Scalar>(
        &self,
        backend: &B,
        a: &B::Matrix<T>,
    ) -> Result<[B::Labels; 2]> {
        let (rows, own) = (a.all_rows(), a.first_row()..a.first_row() + a.rows());
        let listed = self.flags.as_ref().filter(|_| self.pattern.is_none());
        if let Some(size) =
            self.size.into_iter().chain(listed.map(|flags| flags.len())).find(|&n| n != rows)
        {
            return Err(Error::Parameter(format!(
                "the pressure mask is for {size} rows, but the matrix has {rows}"
            )));
        }
        let given: Option<Vec<bool>> = match &self.pattern {
            Some(pattern) => Some(expand(pattern, own).expect("checked when it was set")),
            None => listed.map(|flags| flags[own].iter().map(|&flag| flag != 0.0).into_vec()),
        };
        let mask = match given {
            Some(flags) => backend
                .vector(&flags.into_iter().map(|flag| T::from_real(flag.into())).into_vec())?,
            None => pressure_rows::<B, T>(backend, a)?,
        };
        let [others, pressure] = backend.partition::<T>(&mask)?;
        let count = backend.label_count(&pressure);
        if count == 0 || count == rows {
            return Err(Error::Parameter(format!(
                "{count} of {rows} rows are pressure rows; a Schur split needs some of each kind"
            )));
        }
        Ok([others, pressure])
    }
}

fn expand(pattern: &str, rows: Range<usize>) -> Option<Vec<bool>> {
    let (kind, rest) = pattern.split_at_checked(1)?;
    let (range, stride) = match kind {
        "<" => (0..rest.parse().ok()?, 1),
        ">" => (rest.parse().ok()?..rows.end, 1),
        "%" => rest.split_once(':').and_then(|(start, stride)| {
            Some((start.parse().ok()?..rows.end, stride.parse().ok()?))
        })?,
        _ => return None,
    };
    (stride > 0).then(|| {
        rows.map(|row| range.contains(&row) && (row - range.start) % stride == 0).into_vec()
    })
}
