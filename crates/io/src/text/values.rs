//! Values from a text in which any one may turn out to be complex.

use sparsum_matrix::Complex64;

use crate::error::Result;
use crate::memory;

#[derive(Default)]
pub(crate) struct Values {
    pub re: Vec<f64>,
    /// It ends with the last value that has an imaginary part.
    im: Vec<f64>,
}

pub(crate) enum Typed {
    Real(Vec<f64>),
    Complex(Vec<Complex64>),
}

impl Values {
    pub fn push(&mut self, (re, im): (f64, Option<f64>)) {
        if let Some(im) = im {
            self.im.resize(self.re.len(), 0.0);
            self.im.push(im);
        }
        self.re.push(re);
    }

    /// Moves a batch here. About `likely` values will come in all.
    pub fn append(&mut self, batch: &mut Self, likely: Option<usize>) -> Result<()> {
        if !batch.im.is_empty() {
            let reals = memory::zeroed(self.re.len() - self.im.len())?;
            memory::append(&mut self.im, &reals, likely)?;
            memory::append(&mut self.im, &batch.im, likely)?;
        }
        memory::append(&mut self.re, &batch.re, likely)?;
        batch.re.clear();
        batch.im.clear();
        Ok(())
    }

    pub fn into_typed(self) -> Result<Typed> {
        if self.im.is_empty() {
            return Ok(Typed::Real(self.re));
        }
        let mut values: Vec<Complex64> = memory::zeroed(self.re.len())?;
        values.iter_mut().zip(self.re).for_each(|(value, re)| value.re = re);
        values.iter_mut().zip(self.im).for_each(|(value, im)| value.im = im);
        Ok(Typed::Complex(values))
    }
}
