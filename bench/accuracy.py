#!/usr/bin/env python3
"""Hold the error estimate against the true error: accuracy.py SOLVE [A.mtx...] [OPTIONS]

Without files it solves the high-contrast families of problems/contrast.py. A file
gets the right-hand side of a random solution. The true solution is SuperLU's, refined
in extended precision; a system on which that fails counts as singular and is left out.

    accuracy.py target/release/solve --flags "--method iterative"
"""

import argparse
import io
import json
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg

from problems import contrast
from problems.common import Array, System

CONTRASTS = (1e4, 1e6, 1e8, 1e10, 1e12)


def systems(bin2mm: Path, files: list[Path], seed: int) -> Iterator[tuple[str, System]]:
    rng = np.random.default_rng(seed)
    for path in files:
        # scipy refuses some of the files that people save.
        text = subprocess.check_output([bin2mm, "--quiet", path])
        a = sp.csr_array(scipy.io.mmread(io.BytesIO(text)))
        yield path.name, System(a, a @ rng.uniform(0.5, 1.5, a.shape[0]))
    for family in () if files else contrast.FAMILIES:
        for ratio in CONTRASTS:
            yield f"{family.__name__} {ratio:.0e}", family(ratio, rng)


def true_solution(a: sp.csr_array, b: Array) -> Array | None:
    wide = np.clongdouble if np.iscomplexobj(b) else np.longdouble
    try:
        factors = scipy.sparse.linalg.splu(sp.csc_array(a, dtype=b.dtype))
    except RuntimeError:
        return None
    a, x = a.astype(wide), np.zeros(len(b), wide)
    for _ in range(12):
        step = factors.solve((b - a @ x).astype(b.dtype))
        x += step
    return x.astype(b.dtype) if np.abs(step).max() < 1e-4 * np.abs(x).max() else None


def relative_error(x: Array, true: Array) -> float:
    norms = (np.linalg.norm(x - true, p) / np.linalg.norm(true, p) for p in (2, np.inf))
    return max(float(max(norms)), float(np.finfo(float).eps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solve")
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--flags", action="append", help="for solve; may be repeated")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    ratios: dict[str, list[float]] = {flags: [] for flags in args.flags or [""]}
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{name}.mtx" for name in "Abx"]
        for name, system in systems(
            Path(args.solve).with_name("bin2mm"), args.files, args.seed
        ):
            true = true_solution(system.matrix, system.rhs)
            if true is None:
                print(f"{name}: singular")
                continue
            scipy.io.mmwrite(files[0], system.matrix, symmetry="general")
            scipy.io.mmwrite(files[1], system.rhs[:, None], symmetry="general")
            for flags, found in ratios.items():
                command = [args.solve, *files[:2], "-o", files[2], "--json"]
                done = subprocess.run(
                    command + shlex.split(flags), capture_output=True, check=False
                )
                report = json.loads(done.stdout)
                error = relative_error(scipy.io.mmread(files[2]).ravel(), true)
                estimate = report["error_estimate"] or np.inf
                if report["status"] == "converged":
                    found.append(estimate / error)
                print(
                    f"{name:22} {report['status']:15} {report['iterations']:5}",
                    f"error {error:7.1e} estimate {estimate:7.1e}",
                    "warned" if b"may be" in done.stderr else "      ",
                    report["method"],
                )
    for flags, found in ratios.items():
        least, median, most = np.quantile(found, [0, 0.5, 1], method="nearest")
        print(
            f"{flags or 'no flags'}: {len(found)} converged; estimate / error",
            f"from {least:.1g} to {most:.1g}, median {median:.2g};",
            f"{sum(ratio < 0.01 for ratio in found)} too low by over 100 times",
        )


if __name__ == "__main__":
    main()
