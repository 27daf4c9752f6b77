//! How long counted work takes on a backend.
//!
//! The host counts as two cores whatever its threads, so that the choice, and with it every bit of
//! the result, does not depend on them. A card goes by the bandwidth of its memory.

use sparsum_backend::Backend;
use sparsum_direct::{Cost, Target};

use crate::precond::Work;
use crate::precond::direct::DirectParams;

/// Between what two cores stream in a solid's blocks (25 GB/s) and in rows without locality (14).
const HOST_BYTES_PER_SECOND: f64 = 2e10;
const HOST_SECONDS_PER_STEP: f64 = 1e-6;
/// What the products of a cycle reach of a card's bandwidth: 46 to 83% on an H100.
const DEVICE_EFFICIENCY: f64 = 0.5;
/// Its setup and its coarse levels fill no card: on real meshes an H100 takes 0.03 to 0.12 of the time of two
/// cores, where streaming would take 0.012.
const DEVICE_SLOWDOWN: f64 = 5.0;
/// One kernel of a replayed graph.
const DEVICE_SECONDS_PER_STEP: f64 = 3e-6;
/// One thread of the host, and a card that waits level by level.
const CHAINED_BYTES_PER_SECOND: [f64; 2] = [1e10, 5e9];
/// An elimination with its substitutions on an H100: the flops for each byte of bandwidth, the passes over
/// the factors, and the steps that wait for each other.
const DEVICE_FLOPS_PER_BYTE: f64 = 8.0;
const DEVICE_PASSES: f64 = 45.0;
const DEVICE_ELIMINATION_SECONDS: f64 = 8e-3;
/// A substitution's levels wait for each other on a card. On the host, dense panels take this share of a sparse triangle's time.
const DEVICE_SUBSTITUTION_SECONDS: f64 = 1.5e-3;
const HOST_SUBSTITUTION_SHARE: f64 = 0.6;
/// A card's host has more than two cores: on sixteen, the ordering takes 0.4 to 0.8 of the time.
const HOST_TIME_BESIDE_DEVICE: f64 = 0.55;
/// That of a factorisation on one core, over two.
const ONE_CORE_TIME: f64 = 1.7;

#[derive(Debug, Clone, Copy)]
pub struct Machine {
    /// The bytes that the card's memory delivers in a second; none on the host.
    bandwidth: Option<f64>,
    /// Each counts as a core of its own.
    ranks: usize,
}

impl Machine {
    #[cfg(test)]
    pub const HOST: Self = Self { bandwidth: None, ranks: 1 };

    /// All ranks get the same: that of the slowest card.
    pub fn of(backend: &impl Backend) -> Self {
        let slowest = |own| backend.communicator().each_rank(own).into_iter().fold(own, f64::min);
        Self {
            bandwidth: backend.device_bandwidth().map(slowest),
            ranks: backend.communicator().ranks(),
        }
    }

    pub fn is_host(self) -> bool {
        self.bandwidth.is_none()
    }

    /// Where exact factors are computed.
    pub fn target(self) -> Target {
        DirectParams::EXACT.target(self.is_host())
    }

    /// The time that a card takes to eliminate; none on the host.
    pub fn device_elimination(self, cost: Cost) -> Option<f64> {
        let seconds = |bandwidth: f64| {
            (cost.flops / DEVICE_FLOPS_PER_BYTE + DEVICE_PASSES * cost.bytes as f64) / bandwidth
        };
        self.bandwidth.map(|bandwidth| DEVICE_ELIMINATION_SECONDS + seconds(bandwidth))
    }

    /// The time of a solve with factors of so many bytes, which it reads twice if they are symmetric.
    pub fn substitution(self, bytes: f64, target: Target) -> f64 {
        match self.bandwidth.filter(|_| target == Target::Device) {
            Some(bandwidth) => {
                DEVICE_SUBSTITUTION_SECONDS + 2.0 * bytes / (DEVICE_EFFICIENCY * bandwidth)
            }
            None => bytes * HOST_SUBSTITUTION_SHARE / CHAINED_BYTES_PER_SECOND[0],
        }
    }

    /// How many times as fast as two cores the ranks are together.
    fn pairs(self) -> f64 {
        (self.ranks as f64 / 2.0).max(1.0)
    }

    fn bytes_per_second(self) -> f64 {
        (DEVICE_EFFICIENCY * self.bandwidth.unwrap_or(0.0))
            .max(HOST_BYTES_PER_SECOND * self.pairs())
    }

    pub fn seconds(self, work: Work) -> f64 {
        let step = if self.is_host() { HOST_SECONDS_PER_STEP } else { DEVICE_SECONDS_PER_STEP };
        work.bytes / self.bytes_per_second()
            + work.chained_bytes / CHAINED_BYTES_PER_SECOND[usize::from(!self.is_host())]
            + work.steps * step
    }

    /// What is left here of the time that two cores take for an iterative method.
    pub fn method_share(self) -> f64 {
        if self.is_host() {
            1.0 / self.pairs()
        } else {
            (DEVICE_SLOWDOWN * HOST_BYTES_PER_SECOND / self.bytes_per_second()).min(1.0)
        }
    }

    /// The same for work that stays on the host, and on one rank.
    pub fn host_share(self) -> f64 {
        match (self.is_host(), self.ranks) {
            (false, _) => HOST_TIME_BESIDE_DEVICE,
            (true, 1) => 1.0,
            (true, _) => ONE_CORE_TIME,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_gains_on_streams_by_its_bandwidth_and_loses_on_chains_and_small_steps() {
        let [host, slow, fast] =
            [None, Some(5e11), Some(4e12)].map(|bandwidth| Machine { bandwidth, ranks: 1 });
        let stream = Work::vectors::<f64>(3, 1 << 30);
        assert!((slow.seconds(stream) / fast.seconds(stream) - 8.0).abs() < 0.01);
        assert!(host.seconds(stream) > 10.0 * slow.seconds(stream));
        for work in [Work::substitution::<f64>(1 << 20), Work::vectors::<f64>(3, 100)] {
            assert!(host.seconds(work) < fast.seconds(work));
        }
    }
}
