//! The ranks that share a matrix, or the one process that has it all.

#[cfg(feature = "mpi")]
pub use with_mpi::{FAMILY, Ranks};
#[cfg(not(feature = "mpi"))]
pub use without_mpi::{FAMILY, Ranks};

#[cfg(not(feature = "mpi"))]
mod without_mpi {
    use std::ffi::{CStr, c_int};
    use std::sync::Arc;

    use sparsum::{Context, Csr, Error, Field, Options, Solver};

    pub const FAMILY: &CStr = c"";

    #[derive(Default)]
    pub struct Ranks {}

    impl Ranks {
        pub unsafe fn join(_: c_int) -> Result<Self, Error> {
            Err(Error::Parameter("this library has no MPI; install it with --mpi".into()))
        }

        pub fn on_node(&self) -> (usize, usize) {
            (0, 1)
        }

        pub fn each(&self, own: usize) -> Vec<usize> {
            vec![own]
        }

        pub fn count(&self) -> usize {
            1
        }

        pub fn agree<V>(&self, result: Result<V, Error>) -> Result<V, Error> {
            result
        }

        pub fn gather<E: bytemuck::Pod>(&self, own: &[E]) -> Option<Vec<E>> {
            Some(sparsum_matrix::memory::copied(own))
        }

        pub fn solver<T: Field>(
            &self,
            a: &Arc<Csr<T>>,
            context: &Context,
            options: Options<T>,
        ) -> Result<Solver<T>, Error> {
            Solver::in_context(a.clone(), context, options)
        }
    }
}

#[cfg(feature = "mpi")]
mod with_mpi {
    use std::ffi::{CStr, c_int};
    use std::sync::Arc;

    use sparsum::dist::{MPI_Comm, Matrix, World};
    use sparsum::{Context, Csr, Error, Field, Options, Solver};
    use sparsum_backend::Communicator;
    use sparsum_matrix::memory::{self, Collect};

    /// A handle is a pointer in the one, and an integer in the other.
    pub const FAMILY: &CStr =
        if size_of::<MPI_Comm>() == size_of::<usize>() { c"Open MPI" } else { c"MPICH" };

    /// A single rank has no world, and so every method.
    #[derive(Default)]
    pub struct Ranks(Option<World>);

    impl Ranks {
        /// # Safety
        /// As for [`World::from_fortran`].
        pub unsafe fn join(communicator: c_int) -> Result<Self, Error> {
            // SAFETY: the caller's promise.
            unsafe { World::from_fortran(communicator) }
                .map(|world| Self(Some(world).filter(|world| world.ranks() > 1)))
        }

        /// This rank's number among those of its machine, and how many they are.
        pub fn on_node(&self) -> (usize, usize) {
            self.0.as_ref().map_or((0, 1), World::on_node)
        }

        /// The number of each rank.
        pub fn each(&self, own: usize) -> Vec<usize> {
            self.0.as_ref().map_or(vec![own], |world| world.each(own))
        }

        pub fn count(&self) -> usize {
            self.0.as_ref().map_or(1, World::ranks)
        }

        /// Fails on all ranks if it has on one.
        pub fn agree<V>(&self, result: Result<V, Error>) -> Result<V, Error> {
            match &self.0 {
                Some(world) => <dyn Communicator>::agree(world, result),
                None => result,
            }
        }

        /// The lists of all ranks as one, on the first.
        pub fn gather<E: bytemuck::Pod>(&self, own: &[E]) -> Option<Vec<E>> {
            let Some(world) = &self.0 else { return Some(memory::copied(own)) };
            let mut all = Vec::new();
            world.collect(own, |part| all.extend_from_slice(part));
            (world.rank() == 0).then_some(all)
        }

        /// `a` is this rank's rows.
        pub fn solver<T: Field>(
            &self,
            a: &Arc<Csr<T>>,
            context: &Context,
            options: Options<T>,
        ) -> Result<Solver<T>, Error> {
            let Some(world) = &self.0 else {
                return Solver::in_context(a.clone(), context, options);
            };
            let spread = context.run(a.entries(), || {
                let columns = a.columns().iter().map(|&column| u64::from(column)).into_vec();
                Matrix::from_rows(
                    world,
                    memory::copied(a.offsets()),
                    &columns,
                    memory::copied(a.values()),
                )
            })?;
            Solver::distributed_in_context(spread, context, options)
        }
    }
}
