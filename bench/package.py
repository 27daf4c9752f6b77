#!/usr/bin/env python3
"""Time the Python package beside its peers in one run: package.py PART [STEM...]

  small            calls on 100 rows, against scipy's spsolve
  systems STEM...  whole solves, against scipy's spsolve, pypardiso and pyamg
  binding STEM...  `sparsum.solve` against the command's own setup and solve
  loops            time steps and Newton steps, against pypardiso at its best
  gpu STEM...      a matrix on the card, against CuPy's solvers

A stem names STEM_A.bin and STEM_b.bin. Each time is the best of some turns, and counts
only with a relative residual of 1e-8 or so.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
import sparsum

import loops

Solve = Callable[[Any, Any], Any]


def seconds(solve: Solve, a: Any, b: Any, turns: int = 3) -> float:
    """Infinite for a wrong answer. A long solve gets one turn."""
    best = float("inf")
    for _ in range(turns):
        start = time.perf_counter()
        try:
            x = solve(a, b)
        except (TypeError, ValueError, RuntimeError):
            return best
        # On a card, the norm waits for the solve.
        error = float(np.linalg.norm(x)) * 0
        taken = time.perf_counter() - start
        if not error + float(np.linalg.norm(b - a @ x) / np.linalg.norm(b)) < 3e-8:
            return best
        best = min(best, taken)
        if taken > 2:
            break
    return best


def system(stem: str) -> tuple[Any, Any]:
    return sparsum.read(f"{stem}_A.bin"), sparsum.read(f"{stem}_b.bin").ravel()


def race(
    stems: list[str], peers: dict[str, Solve], place: Callable[[Any], Any]
) -> None:
    print("| system | rows | Sparsum, s |", " | ".join(peers), "|")
    for stem in stems:
        a, b = map(place, system(stem))
        ours = seconds(sparsum.solve, a, b)
        ratios = [seconds(peer, a, b) / ours for peer in peers.values()]
        cells = " | ".join(f"{it:.1f}" if np.isfinite(it) else "fails" for it in ratios)
        print(f"| {Path(stem).name} | {len(b):,} | {ours:.3f} | {cells} |", flush=True)


def systems(stems: list[str]) -> None:
    import pyamg
    import pypardiso

    # Making it searches for MKL, which is no part of a solve.
    solver = pypardiso.PyPardisoSolver()

    def pardiso(a: Any, b: Any) -> Any:

        try:
            return solver.solve(sp.csr_matrix(a), b)
        finally:
            # Or it would recognise the matrix in the next turn.
            solver.free_memory(everything=True)

    def amg(a: Any, b: Any) -> Any:
        return pyamg.solve(sp.csr_matrix(a), b, tol=1e-9, maxiter=200, verb=False)

    peers = {"scipy": scipy.sparse.linalg.spsolve, "pypardiso": pardiso, "pyamg": amg}
    race(stems, peers, lambda it: it)


def gpu(stems: list[str]) -> None:
    import cupy
    import cupyx.scipy.sparse as cusp
    import cupyx.scipy.sparse.linalg as cula

    def krylov(method: Any, a: Any, b: Any) -> Any:
        jacobi = cusp.diags(1 / a.diagonal())
        return method(a, b, rtol=1e-8, M=jacobi, maxiter=5000)[0]

    peers: dict[str, Solve] = {
        "cg": partial(krylov, cula.cg),
        "gmres": partial(krylov, cula.gmres),
    }
    # Its QR takes minutes on more.
    if all(len(system(stem)[1]) < 30_000 for stem in stems):
        peers["spsolve"] = partial(cula.spsolve)
    race(
        stems,
        peers,
        lambda it: cusp.csr_matrix(it) if sp.issparse(it) else cupy.asarray(it),
    )


def small(_: list[str]) -> None:
    def line(n: int) -> Any:
        return sp.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n))

    scattered = sp.random(100, 100, 0.05, random_state=1) + 5 * sp.eye(100)
    for name, given in [
        ("line", line(100)),
        ("square", sp.kronsum(line(10), line(10))),
        ("random", scattered),
    ]:
        a, b = sp.csr_array(given), np.ones(100)
        ours, like, theirs = (
            1e6 * seconds(solve, a, b, 2000)
            for solve in (sparsum.solve, sparsum.spsolve, scipy.sparse.linalg.spsolve)
        )
        print(
            f"{name}: solve {ours:.0f}, spsolve {like:.0f}, scipy {theirs:.0f} microseconds"
        )


def binding(stems: list[str]) -> None:
    for stem in stems:
        a, b = system(stem)
        ours = command = float("inf")
        for _ in range(7):
            line = [
                "solve",
                f"{stem}_A.bin",
                f"{stem}_b.bin",
                "--backend=cpu",
                "--json",
            ]
            phases = json.loads(subprocess.check_output(line))["seconds"]
            command = min(command, phases["upload"] + phases["setup"] + phases["solve"])
            ours = min(ours, seconds(partial(sparsum.solve, backend="cpu"), a, b, 1))
        print(
            f"{Path(stem).name}: {ours:.3f} s, {ours / command:.3f} times the command"
        )


def main() -> None:
    parts = {
        "small": small,
        "systems": systems,
        "binding": binding,
        "loops": loops.run,
        "gpu": gpu,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("stems", nargs="*")
    args = parser.parse_args()
    parts[args.part](args.stems)


if __name__ == "__main__":
    main()
