#!/usr/bin/env python3
"""Time solve against its peers in one run: compare.py SOLVE [NAME[:N]...] [options]

Generates each workload, runs solve and then each peer that was named, round after
round, and prints the best setup + solve of each with the ratios. Peers are given by
path and never built. Needs numpy and scipy.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from files import read_sparse, write_sparse
from generating import generated
from launching import add_petsc_flag, petsc_command

TOLERANCE = 1e-8
WORKLOADS = ["poisson", "tetra", "reservoir", "pressure", "convection", "elasticity"]
# The fastest of a few settings for each workload.
AMGCL_SETTINGS = {
    "poisson": ["-p", "solver.type=cg", "precond.relax.type=gauss_seidel"],
    "tetra": ["-p", "solver.type=cg"],
    "reservoir": ["-p", "solver.type=cg", "precond.coarsening.aggr.eps_strong=0.02"],
    "pressure": ["-p", "solver.type=cg"],
    "convection": ["-p", "precond.coarsening.type=ruge_stuben"],
    "elasticity": ["-b", "3", "-p", "solver.type=cg", "solver.maxiter=500"],
    "stokes": [
        "-p",
        "solver.type=bicgstab",
        "precond.type=2",
        "precond.simplec_dia=false",
        "precond.usolver.solver.type=preonly",
        "precond.psolver.solver.type=preonly",
        "precond.psolver.precond.class=relaxation",
    ],
}


@dataclass
class Timing:
    setup: float
    solve: float
    iterations: int
    residual: float
    megabytes: float

    @property
    def seconds(self) -> float:
        """Infinite for a run that missed the tolerance."""
        return self.setup + self.solve if self.residual <= 1.5 * TOLERANCE else math.inf

    def __str__(self) -> str:
        if math.isinf(self.seconds):
            return "fails" if self.iterations else "-"
        return f"{self.setup:.3g} + {self.solve:.3g} ({self.iterations})"


Runner = Callable[[Path], Timing]
FAILED = Timing(0, 0, 0, math.inf, 0)


def run(command: list[object], threads: int) -> tuple[str, float]:
    """The output of a command, and its peak memory in MB."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, text=True, env=environment
    ) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    return output, usage.ru_maxrss * 1024 / 1e6


def from_json(output: str, megabytes: float) -> Timing:
    lines = [line for line in output.splitlines() if line.startswith("{")]
    if not lines:
        return FAILED
    report = json.loads(lines[-1])
    seconds = report["seconds"]
    return Timing(
        seconds["setup"],
        seconds["solve"],
        report["iterations"],
        report["residual"],
        megabytes,
    )


def ours(args: argparse.Namespace) -> Runner:
    def runner(stem: Path) -> Timing:
        command: list[object] = [args.solve, f"{stem}_A.bin", f"{stem}_b.bin", "--json"]
        command += ["--backend", args.backend, "--threads", args.threads]
        if Path(f"{stem}_xyz.bin").exists():
            command += ["-C", f"{stem}_xyz.bin"]
        if args.backend == "cuda":
            command += ["--repeat", 3]
        return from_json(*run(command, args.threads))

    return runner


def with_stored_diagonal(stem: Path) -> tuple[Path, int]:
    """A copy that stores its zero diagonal, as AMGCL needs, and the first such row."""
    a = read_sparse(f"{stem}_A.bin")
    diagonal = a.diagonal()
    a = a + sp.diags_array(np.where(diagonal == 0, np.inf, 0))
    a.data[np.isinf(a.data)] = 0
    path = Path(f"{stem}_stored.bin")
    write_sparse(path, a)
    return path, int(np.argmax(diagonal == 0))


def amgcl(args: argparse.Namespace) -> Runner:
    def runner(stem: Path) -> Timing:
        command: list[object] = [args.amgcl, "-A", f"{stem}_A.bin"]
        if stem.name == "stokes":
            if not args.amgcl_schur:
                return FAILED
            matrix, first_pressure = with_stored_diagonal(stem)
            command = [args.amgcl_schur, "-A", matrix, "-m", f">{first_pressure}"]
        command += ["-B", "-f", f"{stem}_b.bin"]
        output, megabytes = run(
            [*command, *AMGCL_SETTINGS.get(stem.name, [])], args.threads
        )
        found = [
            re.search(rf"{label}:\s+(\S+)", output)
            for label in ("setup", "solve", "Iterations", "Error")
        ]
        numbers = [float(match[1]) for match in found if match]
        if len(numbers) < len(found):
            return FAILED
        return Timing(numbers[0], numbers[1], int(numbers[2]), numbers[3], megabytes)

    return runner


def petsc(args: argparse.Namespace, method: str) -> Runner:
    def runner(stem: Path) -> Timing:
        if stem.name == "stokes":
            return FAILED
        krylov = "bcgs" if stem.name == "convection" else "cg"
        flags = {"elasticity": ["--rigid"], "pressure": ["--pressure"]}.get(
            stem.name, []
        )
        arguments = [stem, krylov, method, "--max-iter=300", *flags]
        output, _ = run(
            [*petsc_command(args.petsc_python, args.threads, *arguments)], 1
        )
        return from_json(output, math.nan)

    return runner


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solve", type=os.path.abspath)
    parser.add_argument(
        "names", nargs="*", metavar="NAME[:N]", default=[*WORKLOADS, "stokes"]
    )
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--repeats",
        type=int,
        default=1,
        help="runs of each solver in a row, which find the memory that the last has used",
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--amgcl", type=os.path.abspath, help="AMGCL's example program `solver`"
    )
    parser.add_argument(
        "--amgcl-schur",
        type=os.path.abspath,
        help="its `schur_pressure_correction`, for stokes",
    )
    add_petsc_flag(parser)
    parser.add_argument(
        "--petsc-methods", nargs="+", default=["hypre-aggressive", "gamg"]
    )
    parser.add_argument(
        "--data", type=Path, help="keep the workloads here, and reuse them"
    )
    return parser.parse_intermixed_args()


def main() -> int:
    args = parse_arguments()
    runners = {"Sparsum": ours(args)}
    if args.amgcl:
        runners["AMGCL"] = amgcl(args)
    if args.petsc_python:
        runners |= {method: petsc(args, method) for method in args.petsc_methods}
    print(
        f"| workload | {' | '.join(runners)} | best peer / ours | our MB | AMGCL's MB |"
    )
    print("|---" * (len(runners) + 4) + "|")
    ratios, solved = [], True
    with tempfile.TemporaryDirectory() as scratch:
        for spec in args.names:
            stem = generated(
                "workloads.py", args.data or Path(scratch), spec, args.seed
            )
            timings: dict[str, list[Timing]] = {name: [] for name in runners}
            for _ in range(args.rounds):
                for name, runner in runners.items():
                    timings[name] += [runner(stem) for _ in range(args.repeats)]
            best = {
                name: min(each, key=lambda timing: timing.seconds)
                for name, each in timings.items()
            }
            own, *peers = best.values()
            solved &= math.isfinite(own.seconds)
            ratios.append(
                min((peer.seconds for peer in peers), default=math.nan) / own.seconds
            )
            memory = [
                own.megabytes,
                best["AMGCL"].megabytes if args.amgcl else math.nan,
            ]
            cells = [
                spec,
                *map(str, best.values()),
                f"{ratios[-1]:.2f}",
                *(f"{size:.0f}" for size in memory),
            ]
            print(f"| {' | '.join(cells)} |".replace("nan", "-"), flush=True)
    usual = [
        ratio
        for spec, ratio in zip(args.names, ratios)
        if spec.partition(":")[0] in WORKLOADS and math.isfinite(ratio)
    ]
    if solved and usual and len(runners) > 1:
        print(
            f"geometric mean, stokes aside: {math.prod(usual) ** (1 / len(usual)):.2f}"
        )
    return 0 if solved else 1


if __name__ == "__main__":
    sys.exit(main())
