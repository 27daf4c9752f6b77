#!/usr/bin/env python3
"""Count the iterations of each named method beside AMGCL's: methods.py SOLVE A.bin b.bin

Gives both programs the same parameters, and prints the table of docs/amgcl.md.
AMGCL's example `solver` is given by path and never built.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

TOLERANCE = 1e-8
# AMGCL's defaults, spelt out because ours differ. Each row changes some of them.
COMMON = {
    "solver.type": "bicgstab",
    "solver.maxiter": "500",
    "precond.coarsening.type": "smoothed_aggregation",
    "precond.coarsening.aggr.eps_strong": "0.08",
    "precond.coarsening.relax": "1",
    "precond.relax.type": "spai0",
    "precond.coarse_enough": "3000",
}
KRYLOV = "cg bicgstab bicgstabl gmres fgmres lgmres idrs richardson minres preonly"
COARSENINGS = "aggregation smoothed_aggr_emin ruge_stuben pmis"
SMOOTHERS = "spai1 damped_jacobi gauss_seidel ilu0 iluk ilup ilut ilu0_chow_patel"
CHEBYSHEV = {"type": "chebyshev", "degree": "5", "lower": "0.0333", "scale": "false"}

Settings = dict[str, str]


def rows() -> list[Settings]:
    return [
        *({"solver.type": name} for name in KRYLOV.split()),
        *({"precond.coarsening.type": name} for name in COARSENINGS.split()),
        {"precond.ncycle": "2"},
        *({"precond.relax.type": name} for name in SMOOTHERS.split()),
        {f"precond.relax.{key}": value for key, value in CHEBYSHEV.items()},
    ]


def words(row: Settings) -> list[str]:
    """All parameters of a row, less those that its coarsening does not have."""
    settings = COMMON | row
    coarsening = settings["precond.coarsening.type"]
    if coarsening != "smoothed_aggregation":
        del settings["precond.coarsening.relax"]
    if "aggr" not in coarsening:
        del settings["precond.coarsening.aggr.eps_strong"]
    return [f"{key}={value}" for key, value in settings.items()]


def output(command: list[str], threads: int) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, check=False
    ).stdout


def cell(iterations: int, residual: float) -> str:
    return str(iterations) if residual <= TOLERANCE else f"ends at {residual:.2g}"


def ours(args: argparse.Namespace, backend: str) -> Callable[[Settings], str]:
    def count(row: Settings) -> str:
        command = [args.solve, args.matrix, args.rhs, "--json", "--backend", backend]
        command += ["--threads", str(args.threads), *words(row)]
        text = output(command, args.threads)
        if not text:
            return "fails"
        report = json.loads(text)
        return cell(report["iterations"], report["residual"])

    return count


def amgcl(args: argparse.Namespace) -> Callable[[Settings], str]:
    def count(row: Settings) -> str:
        command = [args.amgcl, "-B", "-A", args.matrix, "-f", args.rhs, *words(row)]
        text = output(command, args.threads)
        found = re.search(r"Iterations: (\d+)\s+Error: +(\S+)", text)
        return cell(int(found[1]), float(found[2])) if found else "none"

    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("solve", "matrix", "rhs"):
        parser.add_argument(name)
    parser.add_argument("--amgcl", help="the path of AMGCL's example `solver`")
    parser.add_argument("--backends", nargs="*", default=["cpu", "cuda"])
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--threads", type=int, default=1, help="threads of each run")
    args = parser.parse_args()
    columns = {backend: ours(args, backend) for backend in args.backends}
    if args.amgcl:
        columns["AMGCL"] = amgcl(args)
    with ThreadPoolExecutor(args.jobs) as pool:
        cells = [[pool.submit(run, row) for run in columns.values()] for row in rows()]
        print(f"| parameters | {' | '.join(columns)} |")
        print("|---" * (len(columns) + 1) + "|")
        for row, counts in zip(rows(), cells, strict=True):
            name = " ".join(f"`{key}={value}`" for key, value in row.items())
            results = " | ".join(count.result() for count in counts)
            print(f"| {name} | {results} |", flush=True)


if __name__ == "__main__":
    main()
