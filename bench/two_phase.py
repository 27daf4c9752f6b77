#!/usr/bin/env python3
"""Time the pressure solves of a two-phase flow: two_phase.py DIR [options]

The steps of flow.py are computed once and kept in DIR, 12 bytes for each cell and step.
Each solver then goes through the same systems, from its own last pressure. What counts
is the time of new values, setups and solves; assembling does not. hypre runs through
PETSc on two ranks, and is set up anew every so many steps.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from flow import Flow, Pattern
from launching import add_petsc_flag, petsc_launcher

# Takes the step, the matrix and the right-hand side; gives the iterations.
Stepper = Callable[[int, Any, Any], int]
# Makes those two of the matrix's values and the right-hand side's.
Assembler = Callable[[Any, Any], tuple[Any, Any]]


class Ours:
    def __init__(self, pattern: Pattern, args: argparse.Namespace) -> None:
        import sparsum

        self.send: Any = np.asarray
        self.matrix = sp.csr_matrix
        if args.backend == "cuda":
            import cupy
            import cupyx.scipy.sparse

            self.send, self.matrix = cupy.asarray, cupyx.scipy.sparse.csr_matrix
        self.pattern = [self.send(it) for it in (pattern.columns, pattern.offsets)]
        self.start = partial(sparsum.Solver, backend=args.backend, tol=args.tol)
        self.x: Any = None

    def assemble(self, values: Any, b: Any) -> tuple[Any, Any]:
        return self.matrix((self.send(values), *self.pattern)), self.send(b)

    def __call__(self, step: int, a: Any, b: Any) -> int:
        if step == 0:
            self.solver = self.start(a)
        else:
            self.solver.update(a)
        self.x = self.solver.solve(b, self.x)
        assert self.solver.report
        return self.solver.report.iterations


def hypre(args: argparse.Namespace, cells: int) -> tuple[Pattern, Stepper, Assembler]:
    from petsc4py import PETSc

    from petsc_peer import PRECONDITIONERS

    PETSc.Options().insertString(PRECONDITIONERS[args.hypre])
    x = PETSc.Vec().createMPI(cells)
    rhs, pattern = x.duplicate(), Pattern(args.size, range(*x.getOwnershipRange()))
    shape = (pattern.offsets, pattern.columns)
    a = PETSc.Mat().createAIJ((cells, cells), csr=shape)
    a.setOption(PETSc.Mat.Option.SORTED_FULL, True)
    ksp = PETSc.KSP().create()
    ksp.setType("cg")
    ksp.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
    ksp.setTolerances(args.tol, max_it=2000)
    ksp.setInitialGuessNonzero(True)
    ksp.setFromOptions()

    def solve(step: int, a: Any, rhs: Any) -> int:
        ksp.setOperators(a)
        ksp.getPC().setReusePreconditioner(step % args.every[0] != 0)
        ksp.solve(rhs, x)
        if ksp.getConvergedReason() <= 0:
            sys.exit(f"hypre misses the tolerance in step {step}")
        return int(ksp.getIterationNumber())

    def assemble(values: Any, b: Any) -> tuple[Any, Any]:
        a.setValuesCSR(*shape, values)
        rhs.array[:] = b
        a.assemble()
        return a, rhs

    return pattern, solve, assemble


def record(args: argparse.Namespace) -> None:
    flow, pattern = Flow(args.size), Pattern(args.size, range(args.size**3))
    solver = Ours(pattern, argparse.Namespace(backend="cpu", tol=1e-6))
    for step in range(args.steps):
        b = flow.predict()
        np.savez(args.folder / f"{step}.npz", water=flow.water, b=b)
        solver(step, *solver.assemble(pattern.values(flow.water), b))
        flow.correct(solver.x)


def replay(
    args: argparse.Namespace,
    pattern: Pattern,
    solve: Stepper,
    assemble: Assembler,
) -> str:
    seconds, iterations = 0.0, 0
    for step in range(args.steps):
        kept = np.load(args.folder / f"{step}.npz")
        a, b = assemble(pattern.values(kept["water"]), kept["b"][pattern.rows])
        start = time.perf_counter()
        iterations += solve(step, a, b)
        seconds += time.perf_counter() - start
    each = f"{1e3 * seconds / args.steps:.1f} ms and {iterations / args.steps:.1f}"
    return f"{seconds:.2f} s; {each} iterations a step"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="one for each size")
    parser.add_argument("--size", type=int, default=100, help="cells along an edge")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--tol", type=float, default=1e-6)
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--every", type=int, nargs="+", default=[1, 2, 4])
    parser.add_argument("--hypre", help=argparse.SUPPRESS)
    add_petsc_flag(parser)
    args = parser.parse_args()
    cells = args.size**3
    if args.hypre:
        pattern, solve, assemble = hypre(args, cells)
        result = replay(args, pattern, solve, assemble)
        if pattern.rows.start == 0:
            print(f"{args.hypre}, set up every {args.every[0]}: {result}", flush=True)
        return
    if not (args.folder / f"{args.steps - 1}.npz").exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        record(args)
    pattern = Pattern(args.size, range(cells))
    ours = Ours(pattern, args)
    print(f"Sparsum: {replay(args, pattern, ours, ours.assemble)}", flush=True)
    for every in args.every if args.petsc_python else []:
        for method in ("hypre-aggressive", "hypre"):
            own = [*sys.argv, "--hypre", method, "--every", str(every)]
            subprocess.run([*petsc_launcher(args.petsc_python, 2), *own], check=False)


if __name__ == "__main__":
    main()
