#!/usr/bin/env python3
"""Time a kept solver on systems that a CFD code has dumped: series.py STEM... [options]

Step k is STEM_k_A.bin with STEM_k_b.bin, the residual that it starts from. All steps
have one pattern. What counts for each after the first is its update and its solve.
"""

from __future__ import annotations

import argparse
import statistics
import time
from itertools import count, takewhile
from pathlib import Path

import sparsum


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stems", nargs="+")
    parser.add_argument("--tol", type=float, nargs="+", default=[0.1, 0.01, 1e-6])
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    for stem in args.stems:
        paths = (Path(f"{stem}_{step}_A.bin") for step in count())
        steps = [
            (sparsum.read(path), sparsum.read(f"{stem}_{step}_b.bin").ravel())
            for step, path in enumerate(takewhile(Path.exists, paths))
        ]
        if len(steps) < 2:
            parser.error(f"{stem} has fewer than two steps")
        for tol in args.tol:
            (a, b), seconds, iterations = steps[0], [], []
            solver = sparsum.Solver(a, backend="cpu", tol=tol, threads=args.threads)
            solver.solve(b)
            for a, b in steps[1:]:
                start = time.perf_counter()
                solver.update(a)
                solver.solve(b)
                seconds.append(time.perf_counter() - start)
                iterations.append(solver.report.iterations)
            print(
                f"{stem}, {tol:g}: median {statistics.median(seconds):.4f} s, "
                f"mean {statistics.mean(seconds):.4f} s, "
                f"{statistics.mean(iterations):.1f} iterations",
                flush=True,
            )


if __name__ == "__main__":
    main()
