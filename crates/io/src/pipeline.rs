//! Parallel work between an ordered source and an ordered sink, in bounded memory.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;

/// Bounds the memory in flight on machines with very many cores.
const MOST_JOBS: usize = 48;

/// Calls `fill` until it gives `false`, `work` on each filled job, and `drain` on each in order.
///
/// `fill` and `drain` run on the calling thread, so they may hold any reader or writer. That
/// thread also works whenever it would wait, beside helpers that make up rayon's thread count.
/// Jobs are reused, and errors come in the order of the jobs.
pub(crate) fn run<J: Default + Send, E>(
    mut fill: impl FnMut(&mut J) -> Result<bool, E>,
    work: impl Fn(&mut J) + Sync,
    mut drain: impl FnMut(&mut J) -> Result<(), E>,
) -> Result<(), E> {
    let threads = rayon::current_num_threads().min(MOST_JOBS / 2);
    let window = if threads == 1 { 1 } else { (4 * threads).min(MOST_JOBS) };
    let queue = Queue { waiting: Mutex::new(Some(VecDeque::new())), changed: Condvar::new() };
    let (report, reports) = mpsc::channel();
    let help = || {
        while let Some((number, mut job)) = queue.wait_for_job() {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut job)));
            let _ = report.send(outcome.map(|()| (number, job)));
        }
    };
    thread::scope(|scope| {
        let _closer = Closer(&queue);
        let (mut filled, mut drained, mut ending) = (0, 0, None);
        let (mut spare, mut finished) = (Vec::new(), BTreeMap::new());
        loop {
            sparsum_matrix::interrupt::checkpoint();
            while ending.is_none() && filled - drained < window {
                let mut job = spare.pop().unwrap_or_default();
                match fill(&mut job) {
                    Ok(true) => queue.push(filled, job),
                    end => {
                        ending = Some(end.map(|_| ()));
                        break;
                    }
                }
                // A single job starts no thread, and one that fails to start is not missed.
                if (1..threads).contains(&filled) {
                    let _ = thread::Builder::new().spawn_scoped(scope, help);
                }
                filled += 1;
            }
            if drained == filled {
                return ending.unwrap_or(Ok(()));
            }
            while !finished.contains_key(&drained) {
                let outcome = reports.try_recv().unwrap_or_else(|_| match queue.take_job() {
                    Some((number, mut job)) => {
                        work(&mut job);
                        Ok((number, job))
                    }
                    None => reports.recv().expect("the sender outlives the loop"),
                });
                let (number, job) = outcome.unwrap_or_else(|panic| resume_unwind(panic));
                finished.insert(number, job);
            }
            if let Some(mut job) = finished.remove(&drained) {
                drain(&mut job)?;
                spare.push(job);
                drained += 1;
            }
        }
    })
}

/// Numbered jobs that wait for a thread; `None` once the pipeline has ended.
type Waiting<J> = Option<VecDeque<(usize, J)>>;

struct Queue<J> {
    waiting: Mutex<Waiting<J>>,
    changed: Condvar,
}

impl<J> Queue<J> {
    fn lock(&self) -> MutexGuard<'_, Waiting<J>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, number: usize, job: J) {
        self.lock().get_or_insert_default().push_back((number, job));
        self.changed.notify_one();
    }

    fn take_job(&self) -> Option<(usize, J)> {
        self.lock().as_mut()?.pop_front()
    }

    fn wait_for_job(&self) -> Option<(usize, J)> {
        let idle = |waiting: &mut Waiting<J>| waiting.as_ref().is_some_and(VecDeque::is_empty);
        self.changed.wait_while(self.lock(), idle).ok()?.as_mut()?.pop_front()
    }
}

/// Lets the helpers go, however the calling thread leaves.
struct Closer<'a, J>(&'a Queue<J>);

impl<J> Drop for Closer<'_, J> {
    fn drop(&mut self) {
        *self.0.lock() = None;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_drain_in_order_before_a_later_error() {
        for threads in [1, 2, 7] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let (mut next, mut seen) = (0, Vec::new());
            let fill = |job: &mut u64| {
                (*job, next) = (next, next + 1);
                if *job < 500 { Ok(true) } else { Err("source failed") }
            };
            let drain = |job: &mut u64| {
                seen.push(*job);
                Ok(())
            };
            assert_eq!(pool.install(|| run(fill, |job| *job *= 2, drain)), Err("source failed"));
            assert_eq!(seen, (0..500).map(|n| 2 * n).collect::<Vec<_>>());
        }
    }
}
