//! The backend on a mock driver: who owns what, and what is chosen for cards other than ours.
#![cfg(target_os = "linux")]

mod mock;

use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use libloading::Library;
use parking_lot::{Mutex, MutexGuard};
use sparsum_backend::{Coefficient, Error, Kernels, Storage};
use sparsum_direct::dense::Precision::{Double, Mixed};
use sparsum_gpu::{Cuda, DenseCard, DenseSpeed, Device};
use sparsum_matrix::{Complex64, Csr};

const H100: usize = 0;
const RTX_4070: usize = 1;

/// The mocks, which win over real libraries by being loaded already. The driver comes first.
struct Mocks(Vec<Library>);

fn mocks() -> MutexGuard<'static, Mocks> {
    static MOCKS: LazyLock<Mutex<Mocks>> = LazyLock::new(|| {
        let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("mocks");
        _ = std::fs::remove_dir_all(&folder);
        // SAFETY: every test waits for this before it does anything else.
        unsafe {
            std::env::set_var("MOCK_CARDS", "hr");
            std::env::set_var("SPARSUM_CACHE", folder.join("cache"));
            std::env::remove_var("SPARSUM_NVRTC");
        }
        let files =
            [vec![mock::driver(&folder, 12, "")], mock::libraries(&folder, 12, "")].concat();
        // SAFETY: the mocks have no initialisers.
        Mocks(files.iter().map(|file| unsafe { Library::new(file) }.unwrap()).collect()).into()
    });
    MOCKS.lock()
}

impl Mocks {
    fn counter(&self, name: &str) -> &AtomicI64 {
        // SAFETY: each counter is an atomic long.
        unsafe { &**self.0[0].get::<*const AtomicI64>(format!("mock_{name}")).unwrap() }
    }

    fn count(&self, name: &str) -> i64 {
        self.counter(name).load(SeqCst)
    }

    /// Makes a context current, and returns the one that was.
    fn swap_context(&self, new: isize) -> isize {
        let (driver, mut old) = (&self.0[0], 0);
        // SAFETY: those are the functions' types.
        unsafe {
            driver.get::<extern "C" fn(&mut isize) -> i32>("cuCtxGetCurrent").unwrap()(&mut old);
            driver.get::<extern "C" fn(isize) -> i32>("cuCtxSetCurrent").unwrap()(new);
        }
        old
    }
}

fn open(card: usize) -> Cuda {
    Device::open(card).and_then(Cuda::new).unwrap()
}

fn is_out_of_memory<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::OutOfMemory(_)))
}

#[test]
fn dense_precision_follows_the_ratio_and_the_memory_of_the_card() {
    let _mocks = mocks();
    let [h100, rtx] = [H100, RTX_4070].map(|card| DenseCard::new(&open(card), false).unwrap());
    assert_eq!(h100.precision::<f64>(32767, 1), Ok(Double));
    assert_eq!(h100.precision::<f64>(32768, 1), Ok(Mixed));
    assert_eq!(h100.precision::<Complex64>(16384, 1), Ok(Mixed));
    assert_eq!(h100.precision::<Complex64>(16384, 2), Ok(Double));
    assert_eq!(rtx.precision::<f64>(2000, 1), Ok(Double));
    assert_eq!(rtx.precision::<f64>(8192, 1), Ok(Mixed));
    assert_eq!(rtx.precision::<Complex64>(4096, 1), Ok(Mixed));
    // With so many columns double precision is faster, but from here on only mixed fits 12 GB.
    assert_eq!(rtx.precision::<f64>(26000, 100), Ok(Double));
    assert_eq!(rtx.precision::<f64>(29000, 100), Ok(Mixed));
    assert!(is_out_of_memory(rtx.precision::<f64>(32000, 1)));
}

#[test]
fn a_geforce_card_beats_many_threads_only_in_mixed_precision() {
    let _mocks = mocks();
    let [h100, rtx] = [H100, RTX_4070].map(|card| DenseSpeed::of(&open(card)));
    assert!(h100.beats_host(Double, 64) && rtx.beats_host(Double, 4));
    assert!(!rtx.beats_host(Double, 32) && rtx.beats_host(Mixed, 32));
}

#[test]
fn the_callers_context_stays_current_and_any_thread_may_call() {
    let mocks = mocks();
    mocks.swap_context(77);
    let cuda = open(RTX_4070);
    let x = cuda.vector(&[1.0, 2.0]).unwrap();
    drop(DenseCard::new(&cuda, false).unwrap());
    assert_eq!(mocks.swap_context(0), 77);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut values = [0.0; 2];
            cuda.read_vector(&x, &mut values).unwrap();
            drop((x, cuda));
            assert_eq!((values, mocks.swap_context(0)), ([1.0, 2.0], 0));
        });
    });
    assert_eq!(mocks.count("objects"), 0);
}

#[test]
fn nothing_leaks_after_a_failure() {
    let mocks = mocks();
    let (cuda, mut recording) = (open(H100), Default::default());
    let (mut x, dense) = (cuda.zeros::<f64>(9).unwrap(), DenseCard::new(&cuda, false).unwrap());
    for _ in 0..3 {
        let work = || {
            cuda.fill(&mut x, 1.0);
            Ok(())
        };
        cuda.replay(&mut recording, work).unwrap();
    }
    mocks.counter("fails_launches").store(1, SeqCst);
    cuda.fill(&mut x, 2.0);
    mocks.counter("fails_launches").store(0, SeqCst);
    assert!(cuda.synchronize().unwrap_err().to_string().contains("error 701"));
    drop((cuda, x, dense, recording));
    assert_eq!(mocks.count("objects"), 0);
}

#[test]
fn a_refused_allocation_leaves_the_backend_usable() {
    let _mocks = mocks();
    let (whole, limited) =
        (open(H100), Cuda::with_budget(Device::open(H100).unwrap(), Some(1 << 20)).unwrap());
    for (cuda, too_long) in [(&whole, 1 << 40), (&whole, usize::MAX), (&limited, 1 << 17)] {
        let before = cuda.bytes_in_use();
        assert!(is_out_of_memory(cuda.zeros::<f64>(too_long)));
        assert!(is_out_of_memory(cuda.check_room((too_long as u64).saturating_mul(8))));
        drop(cuda.zeros::<f64>(1 << 16).unwrap());
        assert_eq!((cuda.bytes_in_use(), cuda.peak_bytes()), (before, before + (8 << 16)));
    }
}

#[test]
fn a_callers_stream_must_be_of_this_card_and_is_not_destroyed() {
    let mocks = mocks();
    // SAFETY: the mock takes any number for a stream.
    let on = |stream: usize| unsafe { Cuda::on_stream(Device::open(H100)?, stream as _, None) };
    assert!(on(0).is_ok() && on(16).is_ok());
    assert!(matches!([on(2), on(32)], [Err(Error::Input(_)), Err(Error::Input(_))]));
    assert_eq!(mocks.count("objects"), 0);
}

#[test]
fn a_graph_is_not_launched_on_what_has_been_freed() {
    let mocks = mocks();
    let (cuda, mut recording) = (open(H100), Default::default());
    let (mut x, mut number) = (cuda.zeros::<f64>(9).unwrap(), cuda.number::<f64>().unwrap());
    let mut runs_of_four = |x: &_, number: &_| {
        let (graphs, mut runs) = (mocks.count("graph_launches"), 0);
        for _ in 0..4 {
            let work = || {
                runs += 1;
                cuda.dot::<f64>(x, x, number);
                Ok(())
            };
            cuda.replay(&mut recording, work).unwrap();
        }
        assert_eq!(runs + mocks.count("graph_launches") - graphs, 4);
        runs
    };
    assert_eq!([runs_of_four(&x, &number), runs_of_four(&x, &number)], [2, 0]);
    x = cuda.zeros(9).unwrap();
    assert_eq!(runs_of_four(&x, &number), 1);
    number = cuda.number().unwrap();
    assert_eq!(runs_of_four(&x, &number), 1);
}

#[test]
fn work_that_transfers_is_never_replayed() {
    let _mocks = mocks();
    let (cuda, mut recording, mut runs) = (open(H100), Default::default(), 0);
    let number = cuda.number::<f64>().unwrap();
    for _ in 0..4 {
        let work = || {
            runs += 1;
            cuda.assign(Coefficient::of(1.0), &number);
            cuda.read(&[&number]).map(drop)
        };
        cuda.replay(&mut recording, work).unwrap();
    }
    assert_eq!(runs, 4);
}

#[test]
fn what_changed_after_it_was_sent_early_is_sent_again() {
    let _mocks = mocks();
    let (cuda, n) = (open(H100), 100_000);
    let mut values: Vec<f64> = (0..n).map(|i| i as f64).collect();
    let send = |values: &[f64], part: std::ops::Range<usize>| {
        let array = values.as_ptr_range();
        cuda.send_early(array.start.addr()..array.end.addr(), bytemuck::cast_slice(&values[part]))
    };
    send(&values, 0..90_000).unwrap();
    values[5] = -1.0;
    send(&values, 3..7).unwrap();
    (values[5], values[70_000]) = (5.0, -2.0);
    assert!(matches!(cuda.send_early(8..16, &[0; 4]), Err(Error::Input(_))));
    let a = Arc::new(Csr::new(n, (0..=n).collect(), (0..n as u32).collect(), values).unwrap());
    assert!(cuda.download(&cuda.upload(&a).unwrap()).unwrap() == a);
}
