#!/usr/bin/env python3
"""Time `solve --least-squares` against scipy's LSMR: least_squares.py SOLVE [NAME...]

Each system has about 10^6 rows or columns and a random right-hand side. The two
solutions are compared, since a small residual need not mean a right one.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import reduce
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp
from scipy.sparse.linalg import lsmr

from problems.common import Random


def scattered(rng: Random) -> sp.csr_array:
    rows, cols = 1_000_000, 250_000
    places = np.repeat(np.arange(rows), 5), rng.integers(0, cols, 5 * rows)
    return sp.csr_array((rng.standard_normal(5 * rows), places), (rows, cols))


def regression(rng: Random) -> sp.csr_array:
    """Columns in units of their own, and an intercept."""
    a = scattered(rng)
    units = sp.diags_array(10 ** rng.uniform(-1.5, 1.5, a.shape[1]))
    return sp.hstack([a @ units, np.ones((a.shape[0], 1))], format="csr")


def gradient(side: int, axes: int) -> sp.csr_array:
    """Differences along the edges of a grid, which leave a constant open."""
    step = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side))
    parts = [
        reduce(
            sp.kron, [step if k == axis else sp.eye_array(side) for k in range(axes)]
        )
        for axis in range(axes)
    ]
    return sp.vstack(parts, format="csr")


def smoothing(rng: Random) -> sp.csr_array:
    """A surface of little curvature through samples."""
    line = sp.diags_array([-0.3, 0.6, -0.3], offsets=[-1, 0, 1], shape=(950, 950))
    samples = sp.eye_array(950**2, format="csr")[rng.random(950**2) < 0.11]
    return sp.vstack([sp.kronsum(line, line), samples], format="csr")


SYSTEMS: dict[str, Callable[[Random], sp.csr_array]] = {
    "tall": scattered,
    "wide": lambda rng: scattered(rng).T.tocsr(),
    "regression": regression,
    "gradient2d": lambda _: gradient(708, 2),
    "gradient3d": lambda _: gradient(70, 3),
    "smoothing": smoothing,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solve", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(SYSTEMS))
    parser.add_argument("--flags", default="", help="more flags for solve")
    args = parser.parse_args()
    for name in args.names:
        rng = np.random.default_rng(1)
        a = SYSTEMS[name](rng)
        b = rng.standard_normal(a.shape[0])
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{part}.mtx" for part in "Abx"]
            scipy.io.mmwrite(paths[0], a)
            scipy.io.mmwrite(paths[1], b[:, None])
            command = [args.solve, "--least-squares", "--json", *args.flags.split()]
            report = json.loads(
                subprocess.check_output([*command, *paths[:2], "-o", paths[2]])
            )
            x = scipy.io.mmread(paths[2]).ravel()
        start = time.perf_counter()
        theirs = lsmr(a, b, atol=1e-8, btol=1e-8, maxiter=1500)[0]
        seconds = time.perf_counter() - start
        ours = report["seconds"]["setup"] + report["seconds"]["solve"]
        distance = np.linalg.norm(theirs - x) / np.linalg.norm(x)
        print(
            f"{name:11}{ours:6.2f} s  LSMR {seconds:6.2f} s, {distance:.0e} away"
            f"  |  {report['method']} [{report['iterations']}]"
        )


if __name__ == "__main__":
    main()
