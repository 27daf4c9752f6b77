//! The host's floating-point environment, threads and children.

use std::ffi::c_int;
use std::ops::ControlFlow;

use sparsum::{Context, Csr, Dense, DenseSolver, Family, Solver, Start, Status};
use sparsum_solve::gallery::poisson;

use crate::{options, take_turn};

unsafe extern "C" {
    fn feenableexcept(traps: c_int) -> c_int;
    fn fedisableexcept(traps: c_int) -> c_int;
    fn fegetexcept() -> c_int;
    fn fetestexcept(flags: c_int) -> c_int;
    fn feclearexcept(flags: c_int) -> c_int;
    fn fegetround() -> c_int;
    fn fesetround(mode: c_int) -> c_int;
}

/// Invalid operations, division by zero and overflow, and rounding towards zero.
const TRAPS: c_int = if cfg!(target_arch = "x86_64") { 0xd } else { 0x7 };
const TOWARDS_ZERO: c_int = if cfg!(target_arch = "x86_64") { 0xc00 } else { 0xc0_0000 };

fn environment() -> [c_int; 3] {
    // SAFETY: the calls only read this thread's registers.
    unsafe { [fegetexcept(), fegetround(), fetestexcept(TRAPS)] }
}

/// Runs `work`, which does no arithmetic of its own, as a Fortran code with traps would.
fn with_traps<R>(work: impl FnOnce([c_int; 3]) -> R) -> R {
    // SAFETY: the environment is set back below.
    unsafe { _ = [feclearexcept(TRAPS), feenableexcept(TRAPS), fesetround(TOWARDS_ZERO)] };
    let own = environment();
    let (result, after) = (work(own), environment());
    // SAFETY: this is the default.
    unsafe { _ = [fedisableexcept(TRAPS), fesetround(0)] };
    assert!(own == after && own[1] == TOWARDS_ZERO, "{own:?}, then {after:?}");
    result
}

#[test]
fn traps_and_rounding_change_nothing_and_are_left_as_they_were() {
    let _turn = take_turn();
    let (a, singular) = (poisson(30).unwrap(), Dense::from_fn(3, 3, |_, _| 1.0));
    let b = vec![1.0; a.rows()];
    let solve_all = |own: [c_int; 3]| {
        let solve = |family| {
            let (context, mut x) = (Context::default().with_threads(3), b.clone());
            let mut solver = Solver::in_context(a.clone(), &context, options(family, "")).unwrap();
            let report = solver.solve_into(&b, &mut x, Start::Zero, &mut |_| {
                assert_eq!(environment()[..2], own[..2]);
                ControlFlow::Continue(())
            });
            assert_eq!(report.unwrap().status, Status::Converged);
            x
        };
        let dense = DenseSolver::new(&singular).unwrap().solve(&b[..3]).unwrap().0;
        [
            solve(Family::Iterative),
            solve(Family::Direct),
            Solver::new(a.clone()).unwrap().solve(&b).unwrap().0,
            dense,
        ]
    };
    let plain = solve_all(environment());
    assert_eq!(with_traps(solve_all), plain);
    // The threads of the caller's own pool inherit its traps.
    let in_pool = |own| {
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| solve_all(own))
    };
    assert_eq!(with_traps(in_pool), plain);
}

fn count_threads() -> usize {
    let is_ours = |task: &std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("comm")).is_ok_and(|name| name == "sparsum\n")
    };
    std::fs::read_dir("/proc/self/task").unwrap().flatten().filter(is_ours).count()
}

#[test]
fn solvers_move_between_threads_and_their_context_ends_its_own() {
    let _turn = take_turn();
    let (a, before) = (poisson(30).unwrap(), count_threads());
    let (b, context) = (vec![1.0; a.rows()], Context::default().with_threads(5));
    let make = || Solver::in_context(a.clone(), &context, options(Family::Iterative, "")).unwrap();
    let mut solvers = [make(), make(), make()];
    let alone = solvers[0].solve(&b).unwrap().0;
    assert_eq!(count_threads(), before + 4);
    std::thread::scope(|scope| {
        let (b, alone) = (&b, &alone);
        for mut solver in solvers {
            scope.spawn(move || assert_eq!(&solver.solve(b).unwrap().0, alone));
        }
    });
    drop(context);
    // A thread that has been joined may be listed for a moment longer.
    let has_ended = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        count_threads() == before
    };
    assert!((0..500).any(has_ended));
}

#[test]
fn a_child_of_fork_can_use_old_solvers_and_make_new_ones() {
    let _turn = take_turn();
    let a = poisson(30).unwrap();
    let (b, mut solver) = (vec![1.0; a.rows()], Solver::new(a.clone()).unwrap());
    let (x, _) = solver.solve(&b).unwrap();
    // SAFETY: no other test is at work, and the child leaves without unwinding into the harness.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: the call takes no pointer.
        unsafe { libc::alarm(120) };
        let copy = Csr::from_slices(a.cols(), a.offsets(), a.columns(), a.values());
        let fresh = copy.ok().and_then(|a| Solver::new(a).ok()?.solve(&b).ok());
        let agree = [fresh, solver.solve(&b).ok()]
            .iter()
            .all(|found| found.as_ref().is_some_and(|found| found.0 == x));
        // SAFETY: the call takes no pointer.
        unsafe { libc::_exit(if agree { 0 } else { 1 }) };
    }
    let mut status = -1;
    // SAFETY: the pointer is to a number that outlives the call.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0);
}
