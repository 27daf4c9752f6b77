//! How fast a card factors dense matrices, reckoned from its own properties.

use sparsum_direct::dense::Precision;

use crate::backend::Cuda;
use crate::runtime::properties::Properties;

/// The sides from which a whole run in mixed precision was faster on an H100, for real and for
/// complex matrices. Loading its many cuBLAS kernels costs a tenth of a second.
const MIXED_FROM: [f64; 2] = [32768.0, 16384.0];
const H100: DenseSpeed =
    DenseSpeed { multiprocessors: 132.0, precision_ratio: 2.0, has_tensor_cores: true };
/// Single-precision operations a second for each multiprocessor. Halved, it gives an H100 33
/// TFLOP/s in double precision, where 21 to 41 were measured.
const MULTIPROCESSOR_RATE: f64 = 5e11;
/// Double-precision operations a second for each thread of the host.
const THREAD_RATE: f64 = 3e10;

/// What decides the speed of dense LU on a card.
#[derive(Debug, Clone, Copy)]
pub struct DenseSpeed {
    multiprocessors: f64,
    precision_ratio: f64,
    has_tensor_cores: bool,
}

impl DenseSpeed {
    /// That of a backend's card.
    pub fn of(cuda: &Cuda) -> Self {
        Self::of_card(&cuda.stream.device.properties)
    }

    pub(super) fn of_card(card: &Properties) -> Self {
        Self {
            multiprocessors: card.multiprocessors as f64,
            precision_ratio: card.precision_ratio as f64,
            has_tensor_cores: card.has_tensor_cores(),
        }
    }

    /// About how many operations a second an elimination does.
    fn rate(self, precision: Precision) -> f64 {
        let single = self.multiprocessors * MULTIPROCESSOR_RATE;
        match precision {
            Precision::Double => single / self.precision_ratio,
            Precision::Mixed => single,
        }
    }

    /// Whether the card eliminates faster than so many threads of the host. A GeForce card in
    /// double precision may not.
    pub fn beats_host(self, precision: Precision, threads: usize) -> bool {
        self.rate(precision) > threads as f64 * THREAD_RATE
    }

    /// The faster way to solve a system of this side for this many right-hand sides.
    pub fn faster_precision(self, side: usize, is_complex: bool, columns: usize) -> Precision {
        let share = side as f64 / MIXED_FROM[usize::from(is_complex)];
        // What mixed precision saves grows with the cube of the side, and must repay a fixed cost.
        let saving = share.powi(3) * H100.rate(Precision::Double) / self.rate(Precision::Double);
        // Each column's refinement grows with the square, and is bound by memory, whose speed
        // follows the size of a card and not its ratio.
        let columns_repaid = share * self.precision_ratio / H100.precision_ratio;
        match self.has_tensor_cores && saving >= 1.0 && columns_repaid >= columns as f64 {
            true => Precision::Mixed,
            false => Precision::Double,
        }
    }
}
