"""Life inside a Python process: threads, Ctrl-C, `fork` and memory."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sparsum
from systems import assert_solves, flow, grid, noise, run

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.mark.parametrize("side", [50, 150])
def test_gil_is_released(side):
    solver = sparsum.Solver(grid(side, side), method="iterative")
    b, go, seen = noise(side**2), threading.Event(), []

    def look():
        go.wait()
        seen.append(sys._current_frames()[threading.main_thread().ident].f_code)

    # The other thread now runs only when this one lets go of its own accord.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other = threading.Thread(target=look)
        other.start()
        go.set()
        for _ in range(200):
            if not seen:
                solver.solve(b)
        other.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == [sparsum.Solver.solve.__code__]


def test_threads_with_their_own_solvers():
    def work(seed):
        a, b = flow(60 + seed, 60), noise(60 * (60 + seed), seed=seed)
        return a, b, sparsum.solve(a, b, threads=1 + seed % 3)

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(work, range(12)):
            assert_solves(*result)


def test_threads_that_share_a_solver():
    a, sides = flow(70, 70), noise(16, 4900)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(sparsum.Solver(a).solve, sides))
    assert_solves(a, sides.T, np.transpose(found))


@on_linux
def test_threads_option():
    run("""
        from pathlib import Path
        a, b = grid(40, 40, 40), noise(64000)
        names = lambda: [it.read_text() for it in Path("/proc/self/task").glob("*/comm")]
        for threads in (1, 3):
            counts = []
            solver = sparsum.Solver(a, threads=threads, backend="cpu")
            count = lambda _: counts.append(sum("sparsum" in it for it in names()))
            assert_solves(a, b, solver.solve(b, callback=count))
            assert solver.report.threads == threads
            assert counts[-1] == threads, counts
    """)


INTERRUPTED = """
    import os, signal, threading, time
    from sparsum import Solver

    def interrupt_after(seconds):
        # By the clock of the work done, which a busy machine does not stretch.
        def watch(start=time.process_time()):
            while time.process_time() < start + seconds:
                time.sleep(0.002)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=watch, daemon=True).start()

    def is_interrupted(work):
        try:
            work()
        except KeyboardInterrupt:
            return True

    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.mark.parametrize(
    ("side", "method"), [(100, "iterative"), (40, "direct")], ids=["setup", "factors"]
)
def test_ctrl_c_before_the_iterations(side, method):
    run(f"""{INTERRUPTED}
    a, b = grid(*[{side}] * 3), noise({side}**3)
    solver = Solver(a, method="{method}", backend="cpu", threads=1)
    interrupt_after(0.02)
    start = time.process_time()
    # It sets up, and applies the result once.
    assert is_interrupted(lambda: solver.precondition(b))
    middle = time.process_time()
    z = solver.precondition(b)
    # Had the first call gone on to its end, the second would have had nothing to set up.
    assert middle - start < time.process_time() - middle
    assert_solves(a, b, z, 0.9)
    """)


@pytest.mark.parametrize("is_complex", [False, True])
def test_dense_lu_by_panels_and_after_ctrl_c(is_complex):
    run(f"""{INTERRUPTED}
    a, b = noise(2700, 2700, is_complex={is_complex}), noise(2700)
    interrupt_after(0.1)
    assert is_interrupted(lambda: [sparsum.solve(a, b, threads=1) for _ in range(50)])
    assert_solves(a, b, sparsum.solve(a, b, backend="cpu"))
    """)


@pytest.mark.parametrize("rows", [3000, 30000])
def test_ctrl_c_during_iterations(rows):
    run(f"""{INTERRUPTED}
    # Uninterrupted, it would outlast the time that `run` allows.
    slow = {{"solver.type": "richardson", "precond.class": "dummy", "solver.damping": 0.4}}
    solver = Solver(grid({rows}), parameters=slow, max_iter=10**9, backend="cpu")
    interrupt_after(0.2)
    assert is_interrupted(lambda: solver.solve(np.ones({rows})))
    assert_solves(grid({rows}), noise({rows}), solver.solve(noise({rows}), tol=0.5), 0.5)
    """)


def test_fork():
    run("""
        import os, signal
        a, b = grid(40, 40, 40), noise(64000)
        solvers = [sparsum.Solver(a, backend="cpu", threads=it) for it in (None, 2)]
        for solver in solvers:
            solver.solve(b)
        child = os.fork()
        signal.alarm(100)
        for solver in solvers:
            assert_solves(a, -b, solver.solve(-b))
        del solver, solvers
        assert_solves(a, b, sparsum.solve(a, b, backend="cpu"))
        assert child == 0 or os.waitpid(child, 0)[1] == 0
    """)


@on_linux
@pytest.mark.parametrize(
    "how", ["del solver, solvers", "for it in solvers: it.close()"]
)
def test_memory_goes_back(how):
    run(f"""
        import gc, os
        gc.disable()
        resident = lambda: int(open("/proc/self/statm").read().split()[1])
        a, b = grid(32, 32, 32), noise(32**3)
        make = lambda: sparsum.Solver(a, method="direct", backend="cpu", threads=1)
        # The code is paged in, and the heap keeps some room at its top.
        make().solve(b)
        before, solvers = resident(), [make() for _ in range(3)]
        for solver in solvers:
            solver.solve(b)
        held = resident() - before
        {how}
        assert resident() - before < held / 2, (resident() - before, held)
    """)


@on_linux
def test_kept_miss_holds_no_factors():
    run("""
        resident = lambda: int(open("/proc/self/statm").read().split()[1])
        a, b, misses = grid(24, 24, 24), noise(24**3), []
        options = {"method": "direct", "backend": "cpu", "threads": 1}
        sizes = [resident()]
        for _ in range(8):
            try:
                sparsum.solve(a, b, tol=1e-30, max_iter=1, **options)
            except sparsum.NotSolved as miss:
                misses.append(miss)
            sizes.append(resident())
        factors = sparsum.Solver(a, **options).preview().memory_bytes
        assert len(misses) == 8
        assert (sizes[-1] - sizes[2]) * 4096 < 2 * factors, (sizes, factors)
    """)
