//! The same cuBLAS product over and over. cuBLAS repeats bit for bit on one card, so any change in
//! the result is a fault.

use sparsum_backend::Result;

use super::noise::{fill_with_noise, looping};
use super::sensors::{Reading, Sensors};
use crate::dense::cublas::{Arithmetic, Blas, Product, View};
use crate::runtime::buffer::Buffer;
use crate::runtime::launch::launch;
use crate::runtime::stream::Stream;

/// A round has as many products as fit this time, and at least one.
const ROUND_SECONDS: f64 = 0.5;
const MOST_PRODUCTS: usize = 10_000;

/// A product that is ready to be repeated.
pub struct Stress {
    blas: Blas,
    product: Product,
    products_in_round: usize,
    _operands: [Buffer<u8>; 2],
    result: Buffer<u32>,
    first: Buffer<u32>,
}

/// What one round found.
pub struct Round {
    /// The rate over the round, the comparisons included.
    pub gigaflops: f64,
    /// The 32-bit words that differed from the first result, over all of its products.
    pub differences: u64,
    /// The sensors, while the card was still at work.
    pub reading: Reading,
}

impl Stress {
    /// Draws square matrices and computes the result that all later ones must equal.
    pub fn new(device: usize, side: usize, arithmetic: Arithmetic) -> Result<Self> {
        let (stream, entries) = (Stream::open(device)?, side * side);
        let (bytes, words) = match arithmetic {
            Arithmetic::Half => (2, 1),
            Arithmetic::Tf32 | Arithmetic::Single => (4, 1),
            Arithmetic::Double => (8, 2),
        };
        let blas = Blas::new(&stream)?;
        stream.check_room((entries * (2 * bytes + 8 * words)) as u64)?;
        let operand = |seed| {
            Buffer::new(&stream, entries * bytes).inspect(|new| fill_with_noise(new, bytes, seed))
        };
        let (a, b) = (operand(1)?, operand(2)?);
        let (result, first) =
            (Buffer::new(&stream, entries * words)?, Buffer::new(&stream, entries * words)?);
        let product = Product {
            arithmetic,
            sizes: [side; 3],
            alpha_and_beta: [1.0, 0.0],
            a_is_transposed: false,
            a_b_c: [a.pointer, b.pointer, result.pointer].map(|start| View(start, side)),
        };
        blas.multiply(&product)?;
        first.copy_from(0, &result);
        let seconds = stream.time(|| blas.multiply(&product))?;
        let products_in_round = ((ROUND_SECONDS / seconds) as usize).clamp(1, MOST_PRODUCTS);
        Ok(Self { blas, product, products_in_round, _operands: [a, b], result, first })
    }

    /// The sensors of this card, matched by its UUID.
    pub fn sensors(&self) -> Result<Sensors> {
        Sensors::of(self.blas.stream.device.properties.uuids()?)
    }

    /// Runs one round.
    pub fn round(&self, sensors: Option<&Sensors>) -> Result<Round> {
        let (blas, words) = (&self.blas, self.result.len());
        let (count, mut reading) = (Buffer::<u64>::zeroed(&blas.stream, 1)?, None);
        let seconds = blas.stream.time(|| {
            for number in 0..self.products_in_round {
                if number == self.products_in_round * 3 / 4 {
                    blas.stream.synchronize()?;
                }
                // An entry that is not written must not pass for the last product's.
                self.result.clear();
                blas.multiply(&self.product)?;
                launch!(
                    blas,
                    Probe::<f64>::count_differences,
                    looping(words),
                    words,
                    self.result,
                    self.first,
                    count
                );
            }
            reading = sensors.map(Sensors::read);
            Ok(())
        })?;
        let operations =
            2.0 * (self.product.sizes[0] as f64).powi(3) * self.products_in_round as f64;
        let (differences, reading) = (count.element(0)?, reading.unwrap_or_default());
        Ok(Round { gigaflops: operations / seconds / 1e9, differences, reading })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs a GPU"]
    fn one_flipped_bit_is_seen_in_every_product() {
        let mut stress = Stress::new(0, 300, Arithmetic::Single).unwrap();
        stress.products_in_round = 3;
        assert_eq!(stress.round(None).unwrap().differences, 0);
        let mut words = stress.first.to_host().unwrap();
        assert!(words.iter().all(|&word| f32::from_bits(word).is_normal()));
        words[89_999] ^= 1;
        stress.first.write(&words).unwrap();
        assert_eq!(stress.round(None).unwrap().differences, 3);
    }
}
