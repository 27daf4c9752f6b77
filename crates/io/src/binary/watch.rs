//! Shows the arrays of a binary matrix to a consumer while its values are still being read.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use bytemuck::cast_slice;
use rayon::prelude::*;

use crate::error::Result;

const PART_BYTES: usize = 8 << 20;
/// How long a consumer that has declined a part is left alone.
const PATIENCE: Duration = Duration::from_millis(2);

/// Is offered finished parts of the arrays of a matrix, each with the addresses of its whole array.
/// A part that it declines, by returning false, may be offered again. What is left when the
/// reading ends is not offered at all.
pub type Watcher<'a> = dyn FnMut(Range<usize>, &[u8]) -> bool + 'a;

fn addresses(bytes: &[u8]) -> Range<usize> {
    bytes.as_ptr().addr()..bytes.as_ptr().addr() + bytes.len()
}

/// Fills `values` by calls of `fill(first, part)` on the pool. Meanwhile this thread offers the
/// finished arrays and those parts.
pub(super) fn fill_watched(
    finished: [&[u8]; 2],
    values: &mut [f64],
    fill: impl Fn(usize, &mut [f64]) -> Result<()> + Sync,
    watcher: &mut Watcher<'_>,
) -> Result<()> {
    let parts = |array| <[u8]>::chunks(array, PART_BYTES).map(move |part| (addresses(array), part));
    let mut waiting: VecDeque<_> = finished.into_iter().flat_map(parts).collect();
    let (whole, length) = (addresses(cast_slice(values)), PART_BYTES / size_of::<f64>());
    let ((sender, receiver), mut result) = (mpsc::channel::<&[u8]>(), Ok(()));
    rayon::in_place_scope(|scope| {
        let (result, fill) = (&mut result, &fill);
        scope.spawn(move |_| {
            *result = values.par_chunks_mut(length).enumerate().try_for_each(|(index, part)| {
                fill(index * length, part).map(|()| _ = sender.send(cast_slice(part)))
            });
        });
        let mut pause = Duration::ZERO;
        // A thread of the pool must not wait for work that it may have to do itself.
        while rayon::current_thread_index().is_none() {
            match receiver.recv_timeout(pause) {
                Ok(part) => waiting.push_back((whole.clone(), part)),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    pause = PATIENCE;
                    if waiting.front().is_some_and(|(array, part)| watcher(array.clone(), part)) {
                        waiting.pop_front();
                        pause = Duration::ZERO;
                    }
                }
            }
        }
    });
    result
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn parts_are_offered_finished_and_until_they_are_taken() {
        let (early, mut values) = ([1u8; 16], vec![0.0; PART_BYTES / 8 + 5]);
        let (release, gate) = mpsc::channel();
        let (gate, mut offers, mut taken) = (Mutex::new(gate), 0, Vec::new());
        // The last part is held back until the others have been taken.
        let fill = |first: usize, part: &mut [f64]| {
            if first > 0 {
                gate.lock().unwrap().recv().unwrap();
            }
            part.fill(2.0);
            Ok(())
        };
        let mut watcher = |array: Range<usize>, part: &[u8]| {
            offers += 1;
            if offers % 2 == 0 && taken.len() < 3 {
                taken.push((part.as_ptr().addr() - array.start, array.len(), part[part.len() - 1]));
                _ = (taken.len() == 3).then(|| release.send(()));
            }
            offers % 2 == 0
        };
        fill_watched([&early, &early[..8]], &mut values, fill, &mut watcher).unwrap();
        assert_eq!(taken, [(0, 16, 1), (0, 8, 1), (0, PART_BYTES + 40, 0x40)]);
        assert!(values.iter().all(|&value| value == 2.0));
    }
}
