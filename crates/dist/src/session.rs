//! Our own communicators: who started MPI, which threads may call it, and when they are freed.

use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::Threading;
use mpi::environment::{Universe, is_finalized, is_initialized, threading_support};
use mpi::ffi::{self, MPI_Comm};
use mpi::raw::{AsRaw, FromRaw};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use sparsum_backend::{Error, Result};

/// What one rank has sent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Traffic {
    /// Messages to single ranks.
    pub messages: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Operations among all ranks.
    pub collectives: u64,
    /// The times that it has waited for messages from single ranks.
    pub waits: u64,
}

impl Traffic {
    pub(crate) fn note(&mut self, bytes: usize, leaves: bool) {
        self.messages += u64::from(leaves);
        self.bytes += u64::from(leaves) * bytes as u64;
    }
}

pub struct Channels {
    pub all: SimpleCommunicator,
    /// For [`crate::World::all_arrive`] alone, so that it meets no other operation.
    pub exit: SimpleCommunicator,
    pub node: SimpleCommunicator,
    pub traffic: Traffic,
    /// Ends MPI when it is dropped, and so comes last. Absent where the caller has started MPI.
    universe: Option<Universe>,
}

pub struct Session {
    channels: ManuallyDrop<Mutex<Channels>>,
    level: Threading,
}

// SAFETY: the handles are reached only under the lock, and only by threads that MPI's level admits.
unsafe impl Send for Session {}
// SAFETY: the same.
unsafe impl Sync for Session {}

fn is_main_thread() -> bool {
    let mut is_main = 0;
    // SAFETY: the pointer outlives the call, which any thread may make at any level.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    is_main != 0
}

/// Whether MPI takes addresses on a card. Open MPI, MPICH and MVAPICH tell by an extension, and the user may know better.
pub fn reads_devices() -> bool {
    if let Some(setting) = std::env::var_os("SPARSUM_GPU_AWARE_MPI") {
        return setting != "0";
    }
    // SAFETY: where that function exists, it has this type and no preconditions.
    #[cfg(unix)]
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr());
        if let Some(ask) = std::mem::transmute::<
            *mut libc::c_void,
            Option<extern "C" fn() -> libc::c_int>,
        >(address)
        {
            return ask() == 1;
        }
    }
    false
}

fn check_thread(level: Threading) -> Result<()> {
    if level >= Threading::Serialized || is_main_thread() {
        return Ok(());
    }
    Err(Error::Parameter(
        "only the thread that started MPI may call it; use that one, or ask for MPI_THREAD_SERIALIZED".into(),
    ))
}

impl Session {
    pub fn start() -> Option<Self> {
        let (universe, _) = mpi::initialize_with_threading(Threading::Serialized)?;
        Some(Self::on(universe.world().duplicate(), Some(universe)))
    }

    /// `handle` is asked once MPI is known to run.
    ///
    /// # Safety
    ///
    /// As for [`crate::World::from_communicator`].
    pub unsafe fn join(handle: impl FnOnce() -> MPI_Comm) -> Result<Self> {
        if !is_initialized() || is_finalized() {
            return Err(Error::Parameter(
                "MPI is not running; start it before giving a communicator".into(),
            ));
        }
        check_thread(threading_support())?;
        // SAFETY: the handle is null or valid, and the pointers outlive the calls. The copy is ours.
        unsafe {
            let (handle, mut is_inter, mut copy) = (handle(), 0, ffi::RSMPI_COMM_NULL);
            if handle == ffi::RSMPI_COMM_NULL {
                return Err(Error::Parameter("the communicator is MPI_COMM_NULL".into()));
            } else if ffi::MPI_Comm_test_inter(handle, &mut is_inter) != 0 || is_inter != 0 {
                return Err(Error::Parameter(
                    "the communicator must be an intracommunicator".into(),
                ));
            } else if ffi::MPI_Comm_dup(handle, &mut copy) != 0 {
                return Err(Error::Device("MPI cannot duplicate the communicator".into()));
            }
            Ok(Self::on(SimpleCommunicator::from_raw(copy), None))
        }
    }

    fn on(all: SimpleCommunicator, universe: Option<Universe>) -> Self {
        // SAFETY: both handles are valid. Under a caller's handler that returns, a lost message would
        // go unnoticed, since the `mpi` crate looks at no status.
        unsafe { ffi::MPI_Comm_set_errhandler(all.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
        let (exit, node, traffic) = (all.duplicate(), all.split_shared(0), Traffic::default());
        let channels = Mutex::new(Channels { all, exit, node, traffic, universe });
        Self { channels: ManuallyDrop::new(channels), level: threading_support() }
    }

    /// Fails unless this thread may call MPI.
    pub fn check_thread(&self) -> Result<()> {
        check_thread(self.level)
    }

    /// Panics where [`Session::check_thread`] fails.
    pub fn lock(&self) -> MutexGuard<'_, Channels> {
        self.check_thread().unwrap_or_else(|error| panic!("{error}"));
        crate::lock(&self.channels)
    }
}

/// What may no longer be freed, or not by this thread, is left as it is.
impl Drop for Session {
    fn drop(&mut self) {
        let channels = self.channels.get_mut().unwrap_or_else(PoisonError::into_inner);
        let ends_mpi = channels.universe.is_some();
        if !is_finalized() && self.check_thread().is_ok() && (!ends_mpi || is_main_thread()) {
            // SAFETY: nothing uses them after this.
            unsafe { ManuallyDrop::drop(&mut self.channels) };
        }
    }
}
