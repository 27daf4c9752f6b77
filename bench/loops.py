"""Sequences of solves in which each depends on the last, for `package.py loops`.

Only the time in the solver counts. pypardiso gets all that an expert would give it: one
triangle, Cholesky, one analysis, no refinement and none of its own checks.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
import sparsum

STEPS, NEWTON_STEPS = 200, 20


class Stepper(Protocol):
    def take(self, a: Any) -> None: ...
    def solve(self, b: Any, guess: Any) -> Any: ...


class Ours:
    solver: sparsum.Solver | None = None

    def take(self, a: Any) -> None:
        if self.solver:
            self.solver.update(a)
        else:
            self.solver = sparsum.Solver(a, backend="cpu")

    def solve(self, b: Any, guess: Any) -> Any:
        assert self.solver
        return self.solver.solve(b, guess)


class Pardiso:
    def __init__(self) -> None:
        import pypardiso

        self.solver, self.phase = pypardiso.PyPardisoSolver(mtype=2), 12
        for key, value in [(1, 1), (2, 3), (8, 0)]:
            self.solver.set_iparm(key, value)

    def take(self, upper: Any) -> None:
        self.upper = upper
        self.call(self.phase, np.zeros(upper.shape[0]))
        self.phase = 22

    def solve(self, b: Any, guess: Any) -> Any:
        return self.call(33, b)

    def call(self, phase: int, b: Any) -> Any:
        self.solver.set_phase(phase)
        return self.solver._call_pardiso(self.upper, b)


class Timed:
    """Adds up the seconds that a stepper takes."""

    def __init__(self, stepper: Stepper) -> None:
        self.stepper, self.seconds = stepper, 0.0

    def take(self, a: Any) -> None:
        given = sp.triu(a, format="csr") if isinstance(self.stepper, Pardiso) else a
        self.time(lambda: self.stepper.take(given))

    def solve(self, b: Any, guess: Any = None) -> Any:
        return self.time(lambda: self.stepper.solve(b, guess))

    def time(self, work: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        result = work()
        self.seconds += time.perf_counter() - start
        return result


def body(cells: tuple[int, ...], is_solid: bool) -> tuple[Any, Any, Any]:
    """Stiffness, mass and places of linear elements on a jiggled box, held at x = 0."""
    import skfem
    from skfem.models import laplace, mass
    from skfem.models.elasticity import linear_elasticity

    kind = skfem.MeshTet if len(cells) == 3 else skfem.MeshTri
    mesh = kind.init_tensor(*(np.arange(count + 1) / cells[-1] for count in cells))
    shift = np.random.default_rng(1).uniform(-0.2, 0.2, mesh.p.shape) / cells[-1]
    held, mesh = mesh.p[0] == 0, kind(mesh.p + shift, mesh.t)
    basis = skfem.Basis(mesh, mesh.elem())
    m = mass.assemble(basis)
    if is_solid:
        k = linear_elasticity().assemble(
            skfem.Basis(mesh, skfem.ElementVector(mesh.elem()))
        )
    else:
        k = laplace.assemble(basis)
    each = len(cells) if is_solid else 1
    free = np.flatnonzero(np.repeat(~held, each))
    k, m = (sp.csr_array(it)[free][:, free] for it in (k, sp.kron(m, sp.eye(each))))
    return k, m, np.repeat(mesh.p.T, each, 0)[free]


def heat(solver: Timed, k: Any, m: Any, places: Any) -> Any:
    """Backward Euler, with a source that moves."""
    step, u = 1e-3, np.zeros(k.shape[0])
    solver.take(m + step * k)
    for at in np.linspace(0, 1, STEPS):
        source = np.exp(
            -50 * ((places - [at, 0.5, 0.5][: places.shape[1]]) ** 2).sum(1)
        )
        u = solver.solve(m @ (u + step * source), u)
    return u


def dynamics(solver: Timed, k: Any, m: Any, places: Any) -> Any:
    """Newmark's average acceleration, after a blow on the tip."""
    step = 0.25
    u, v, a = np.zeros((3, k.shape[0]))
    solver.take(k + 4 / step**2 * m)
    for at in range(STEPS):
        load = (places[:, 0] > 0.9 * places[:, 0].max()) * np.exp(-at / 10)
        new = solver.solve(
            m @ (load + 4 / step**2 * u + 4 / step * v + a), u + step * v
        )
        u, v, a = new, 2 / step * (new - u) - v, 4 / step**2 * (new - u - step * v) - a
    return u


def newton(solver: Timed, k: Any, m: Any, places: Any) -> Any:
    """-div grad u + sinh u = f, with f raised at every step."""
    u, volumes = np.zeros(k.shape[0]), m.sum(1)
    for load in np.linspace(20, 400, NEWTON_STEPS):
        solver.take(k + sp.diags_array(volumes * np.cosh(u)))
        u = u + solver.solve(volumes * (load * places[:, 1] - np.sinh(u)) - k @ u)
    return u


def run(names: list[str]) -> None:
    for loop, cells in [
        (heat, (400, 400)),
        (heat, (48, 48, 48)),
        (dynamics, (600, 120)),
        (dynamics, (80, 16, 16)),
        (newton, (400, 400)),
        (newton, (48, 48, 48)),
    ]:
        if names and loop.__name__ not in names:
            continue
        k, m, places = body(cells, loop is dynamics)
        ours, theirs = Timed(Ours()), Timed(Pardiso())
        x, right = loop(ours, k, m, places), loop(theirs, k, m, places)
        print(
            f"{loop.__name__}, {len(cells)}D, {len(x):,} rows: {ours.seconds:.2f} s, "
            f"{theirs.seconds / ours.seconds:.2f} times as fast as pypardiso; "
            f"they differ by {np.linalg.norm(x - right) / np.linalg.norm(right):.0e}",
            flush=True,
        )
