//! The threads on which a call into the library works.
//!
//! rayon's global pool belongs to the host program: it may trap on NaNs, and is dead after a `fork`.
//! So each call makes a pool of its own from parked helpers. The calling thread is that pool's first
//! worker, which keeps MPI, CUDA and the caller's callbacks on the thread that they expect.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use crate::float_env::{self, Finally};
use crate::interrupt::{self, Flag};

/// Work on fewer entries is over before a helper has woken.
const FEWEST_TO_SHARE: usize = 1 << 14;

thread_local! {
    /// What this thread does once it has become a pool's first worker.
    static JOB: Cell<Option<*mut dyn FnMut()>> = const { Cell::new(None) };
}

/// Helpers that wait between calls, and end when this is dropped.
#[derive(Default)]
pub struct Threads {
    idle: Mutex<Vec<Helper>>,
}

struct Helper {
    /// A child of `fork` has this record, but not the thread.
    process: u32,
    pools: Sender<(ThreadBuilder, Option<Flag>)>,
    thread: JoinHandle<()>,
}

impl Helper {
    fn start() -> Option<Self> {
        let (pools, queue) = mpsc::channel();
        let serve = move || {
            for (worker, flag) in queue {
                interrupt::heed(flag);
                ThreadBuilder::run(worker);
            }
        };
        let thread = thread::Builder::new().name("sparsum".into()).spawn(serve).ok()?;
        Some(Self { process: std::process::id(), pools, thread })
    }

    fn if_alive(self) -> Option<Self> {
        if self.process == std::process::id() {
            return Some(self);
        }
        std::mem::forget(self);
        None
    }
}

/// Runs work on so many entries, on as many threads as the current rayon pool has.
pub fn run<R>(entries: usize, work: impl FnOnce() -> R) -> R {
    static SHARED: Threads = Threads { idle: Mutex::new(Vec::new()) };
    SHARED.run(None, entries, work)
}

impl Threads {
    /// The same on `count` threads, if that is given. On a thread of a rayon pool, the work stays in
    /// that pool. Either way it has the default floating-point environment.
    pub fn run<R>(&self, count: Option<usize>, entries: usize, work: impl FnOnce() -> R) -> R {
        let (mut work, mut result) = (Some(work), None);
        self.run_erased(count, entries, &mut || {
            result = work.take().map(|work| catch_unwind(AssertUnwindSafe(work)));
        });
        result.expect("the work has run").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// `work` does not unwind.
    fn run_erased(&self, count: Option<usize>, entries: usize, work: &mut dyn FnMut()) {
        float_env::by_default(|was_default| match rayon::current_thread_index() {
            Some(_) if was_default => work(),
            // Threads inherit their environment, so the others in the caller's pool have this one's.
            Some(_) => {
                on_other_workers(|| _ = float_env::enter());
                let _leave = Finally(|| on_other_workers(float_env::leave));
                work();
            }
            None if entries < FEWEST_TO_SHARE => lead(&[], work),
            None => {
                let helpers = self.take(count.unwrap_or_else(rayon::current_num_threads) - 1);
                lead(&helpers, work);
                self.with_idle(|idle| idle.extend(helpers));
            }
        });
    }

    /// Fewer, if the system refuses more threads.
    fn take(&self, count: usize) -> Vec<Helper> {
        let mut helpers = Vec::new();
        self.with_idle(|idle| {
            helpers.extend(
                idle.drain(idle.len().saturating_sub(count)..).filter_map(Helper::if_alive),
            );
        });
        helpers.extend((helpers.len()..count).map_while(|_| Helper::start()));
        helpers
    }

    /// Does nothing rather than wait, since a `fork` may have left the lock taken for ever.
    fn with_idle(&self, work: impl FnOnce(&mut Vec<Helper>)) {
        if let Ok(mut idle) = self.idle.try_lock() {
            work(&mut idle);
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.with_idle(|idle| {
            for Helper { pools, thread, .. } in idle.drain(..).filter_map(Helper::if_alive) {
                drop(pools);
                _ = thread.join();
            }
        });
    }
}

fn on_other_workers(work: fn()) {
    let own = rayon::current_thread_index();
    rayon::broadcast(|worker| (Some(worker.index()) != own).then(work));
}

/// Runs `work` on this thread, as the first worker of a pool with the helpers.
fn lead(helpers: &[Helper], work: &mut dyn FnMut()) {
    let mut first = None;
    let pool = ThreadPoolBuilder::new()
        .num_threads(helpers.len() + 1)
        // SAFETY: only the first worker has a job, which lives until that worker has ended.
        .start_handler(|_| JOB.take().into_iter().for_each(|job| unsafe { (*job)() }))
        .spawn_handler(|worker| {
            match worker.index().checked_sub(1) {
                None => first = Some(worker),
                Some(index) => helpers[index]
                    .pools
                    .send((worker, interrupt::heeded()))
                    .expect("a helper lives until it is dropped"),
            }
            Ok(())
        })
        .build();
    let mut pool = Some(pool.expect("the workers need no new threads"));
    let job: &mut dyn FnMut() = &mut || {
        work();
        // This ends every worker's loop.
        drop(pool.take());
    };
    // SAFETY: only the lifetime changes, and the job is taken and done before the next line returns.
    JOB.set(Some(unsafe { std::mem::transmute::<&mut dyn FnMut(), *mut dyn FnMut()>(job) }));
    first.expect("a pool has a first worker").run();
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_caller_leads_the_same_helpers_each_time_also_after_a_panic() {
        let threads = Threads::default();
        let members = || {
            let all = || (thread::current().id(), rayon::broadcast(|_| thread::current().id()));
            let (leader, members) = threads.run(Some(3), usize::MAX, all);
            assert_eq!(leader, thread::current().id());
            members.into_iter().collect::<HashSet<_>>()
        };
        let first = members();
        assert!(first.len() == 3 && first.contains(&thread::current().id()));
        let fail = || threads.run(Some(3), usize::MAX, || resume_unwind(Box::new(())));
        assert!(catch_unwind(AssertUnwindSafe(fail)).is_err());
        assert_eq!((members(), rayon::current_thread_index()), (first, None));
    }
}
