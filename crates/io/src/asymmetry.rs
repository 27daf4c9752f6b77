//! Compares the two triangles in passes from front to back, since looking up each mirror image
//! would touch a whole file at once.
//!
//! Every entry adds a 128-bit hash of its place and value to a sum, and its mirror image takes the
//! same away. The hash has a fresh random key, so no file can count on cancelling by accident.

use std::hash::{BuildHasher, RandomState};

use crate::assemble::StoredSymmetry;
use crate::matrix::Value;
use crate::ordered::Ordered;
use crate::view::{Column, View};

/// The bits of a faulty position that one pass finds out.
const DIGIT: u32 = 16;

/// The first position in the upper triangle of a square matrix whose value is not mirrored.
pub(crate) fn find<I: Column, T: Value>(
    view: &View<I, T>,
    symmetry: StoredSymmetry,
) -> Option<(usize, usize)> {
    let keys = [0, 1].map(|lane| RandomState::new().hash_one(lane));
    let mut known = 0u64;
    for shift in (0..u64::BITS).step_by(DIGIT as usize).rev() {
        let mut sums = vec![0u128; 1 << DIGIT];
        for (i, j, value) in Ordered::new(view).filter(|entry| entry.2 != T::ZERO) {
            let position = u64::from(i.min(j)) << 32 | u64::from(i.max(j));
            if position >> shift >> DIGIT != known {
                continue;
            }
            let sum = &mut sums[(position >> shift) as usize % (1 << DIGIT)];
            if i <= j {
                *sum = sum.wrapping_add(hash(keys, position, value));
            }
            if i >= j {
                *sum = sum.wrapping_sub(hash(keys, position, symmetry.mirror(value)));
            }
        }
        known = known << DIGIT | sums.iter().position(|&sum| sum != 0)? as u64;
    }
    Some(((known >> 32) as usize, known as u32 as usize))
}

/// Both zeros hash alike, and so do all NaNs.
fn hash<T: Value>(keys: [u64; 2], position: u64, value: T) -> u128 {
    let bits = |part: f64| if part.is_nan() { u64::MAX } else { (part + 0.0).to_bits() };
    let words = [position, bits(value.re()), bits(value.im())];
    let [high, low] = keys.map(|key| words[..=T::DOUBLES].iter().fold(key, mix));
    u128::from(high) << 64 | u128::from(low)
}

/// One to one in `word`, with the finaliser of SplitMix64.
fn mix(state: u64, word: &u64) -> u64 {
    let round = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
    let bits = round(round(state ^ word, 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
