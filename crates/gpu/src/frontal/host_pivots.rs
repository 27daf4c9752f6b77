//! Fronts whose pivots lie beyond their blocks, or must be delayed. The card sums their panels again, and the
//! host factorises those by its own search; the far larger updates stay on the card.

use std::ops::Range;

use sparsum_backend::Result;
use sparsum_direct::{Panel, Pivoted};
use sparsum_matrix::Scalar;
use sparsum_matrix::memory::{self, Collect, Grow};
use sparsum_matrix::parallel::{self, Grain};

use super::elimination::Walk;
use crate::runtime::buffer::Buffer;

impl<T: Scalar> Walk<'_, T> {
    /// The device has the numbers that the level received at `received_at`.
    pub fn pivot_on_host<S: Scalar>(
        &mut self,
        level: &Range<usize>,
        failed: &[u32],
        received_at: u64,
    ) -> Result<()> {
        let lengths = failed.iter().map(|&at| self.fronts[at as usize].kept(2)).into_vec();
        let (panels, mut start) = (Buffer::<S>::zeroed(self.stream, lengths.iter().sum())?, 0);
        for (&at, length) in failed.iter().zip(&lengths) {
            let front = &mut self.fronts[at as usize];
            front.panels = [panels.at(start), panels.at(start + front.panel())];
            front.pivots = panels.at(start + 2 * front.panel());
            start += length;
        }
        self.send(level)?;
        self.assemble::<S>(failed, false)?;

        let (mut values, fronts, form, threshold) =
            (panels.to_host()?, &self.fronts, self.tree.form, self.threshold);
        let parts = memory::cut(&mut values, lengths).into_iter().zip(failed);
        let pivoted = parallel::map(parts, Grain::One, |(values, &at)| {
            let (lower, rest) = values.split_at_mut(fronts[at as usize].panel());
            let (upper, pivots) = rest.split_at_mut(lower.len());
            Panel { lower, upper, pivots }.factor(form, threshold)
        });
        panels.write(&values)?;

        let all =
            pivoted.iter().flat_map(|front| front.places.iter().flatten()).copied().into_vec();
        let (slots, mut start) = (Buffer::from_host(self.stream, &all)?, 0);
        for (&at, Pivoted { eliminated, places, tally }) in failed.iter().zip(pivoted) {
            let front = &mut self.fronts[at as usize];
            (front.slots, front.eliminated, self.tally) =
                (slots.at(start), eliminated, self.tally + tally);
            start += 2 * front.summed;
            let label = |axis: usize, slot: usize| match slot.checked_sub(front.delays) {
                Some(own) => (front.first_pivot + own) as u32,
                None => {
                    self.received
                        [(front.delayed - received_at) as usize / 4 + axis * front.delays + slot]
                }
            };
            if eliminated < front.summed {
                let left = |axis: usize| {
                    places[axis][eliminated..]
                        .iter()
                        .map(|&slot| label(axis, slot as usize))
                        .into_vec()
                };
                self.delayed.append_one((at as usize, [0, 1].map(left)));
            }
        }
        self.stored.on_card.append_all([panels.into_bytes(), slots.into_bytes()]);
        self.send(level)
    }
}
