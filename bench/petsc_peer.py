#!/usr/bin/env python3
"""Time PETSc on one system: mpiexec -n CORES python petsc_peer.py STEM KSP PC [OPTIONS]

STEM is DIR/NAME as workloads.py or meshes.py wrote it. Prints one JSON line. Reading and
assembly are not timed. Needs scipy, and petsc4py built with hypre and MUMPS, as
conda-forge's is.
"""

import argparse
import json
import time
from typing import Any

import numpy as np
from petsc4py import PETSc

from files import map_sparse, read_dense, write_dense

BOOMER = (
    "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_P_max 4"
    " -pc_hypre_boomeramg_interp_type ext+i -pc_hypre_boomeramg_strong_threshold 0.25"
    " -pc_hypre_boomeramg_no_CF -pc_hypre_boomeramg_relax_type_down l1-Gauss-Seidel"
    " -pc_hypre_boomeramg_relax_type_up backward-l1-Gauss-Seidel"
)
SCHUR = (
    "-pc_type fieldsplit -pc_fieldsplit_detect_saddle_point -pc_fieldsplit_type schur"
    " -pc_fieldsplit_schur_fact_type upper -pc_fieldsplit_schur_precondition selfp"
    " -fieldsplit_0_ksp_type preonly -fieldsplit_1_ksp_type preonly -ksp_gmres_restart 100"
)


def prefixed(options: str, field: int) -> str:
    return options.replace("-pc_", f"-fieldsplit_{field}_pc_")


PRECONDITIONERS = {
    "hypre": BOOMER,
    "hypre-aggressive": BOOMER + " -pc_hypre_boomeramg_agg_nl 1",
    "gamg": "-pc_type gamg",
    "ams": "-pc_type hypre -pc_hypre_type ams",
    "schur-jacobi": SCHUR + " -fieldsplit_1_pc_type jacobi " + prefixed(BOOMER, 0),
    "schur-hypre": f"{SCHUR} -fieldsplit_0_pc_type jacobi {prefixed(BOOMER, 1)}",
    "mumps": "-pc_type cholesky -pc_factor_mat_solver_type mumps",
    "mumps-lu": "-pc_type lu -pc_factor_mat_solver_type mumps",
    "ilu": "-pc_type bjacobi -sub_pc_type ilu -sub_pc_factor_mat_ordering_type rcm",
}


def load(stem: str, block: int, sign: int) -> tuple[Any, Any]:
    """This rank's rows of the matrix and of the right-hand side."""
    offsets, columns, values = map_sparse(f"{stem}_A.bin")
    n = offsets.size - 1
    b = PETSc.Vec().createMPI(n, bsize=block)
    lo, hi = b.getOwnershipRange()
    b.array[:] = sign * read_dense(f"{stem}_b.bin")[lo:hi]
    mine = slice(offsets[lo], offsets[hi])
    pattern = (offsets[lo : hi + 1] - offsets[lo], columns[mine])
    csr = (*(part.astype(PETSc.IntType) for part in pattern), sign * values[mine])
    return PETSc.Mat().createAIJ(((hi - lo, n), (hi - lo, n)), bsize=block, csr=csr), b


def give_gradient(preconditioner: Any, stem: str, b: Any) -> None:
    """What hypre's AMS must know of the edges."""
    n, (lo, hi) = b.getSize(), b.getOwnershipRange()
    edges = read_dense(f"{stem}_edges.bin").reshape(n, 8)
    vertices, ends = np.unique(edges[:, :2], return_inverse=True)
    ends = ends.reshape(n, 2)[lo:hi].astype(PETSc.IntType)
    signs = np.array([-1.0, 1.0])[np.argsort(ends, axis=1)]
    rows = np.arange(0, ends.size + 1, 2, dtype=PETSc.IntType)
    csr = (rows, np.sort(ends, axis=1).ravel(), signs.ravel())
    shape = ((hi - lo, n), (PETSc.DECIDE, vertices.size))
    preconditioner.setHYPREDiscreteGradient(PETSc.Mat().createAIJ(shape, csr=csr))
    spans = [b.duplicate() for _ in range(3)]
    for axis, span in enumerate(spans):
        span.array[:] = edges[lo:hi, 5 + axis] - edges[lo:hi, 2 + axis]
    preconditioner.setHYPRESetEdgeConstantVectors(*spans)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stem")
    parser.add_argument("krylov", metavar="KSP")
    parser.add_argument("preconditioner", choices=PRECONDITIONERS)
    parser.add_argument("--tol", type=float, default=1e-8)
    parser.add_argument("--max-iter", type=int, default=1000)
    parser.add_argument(
        "--rigid", action="store_true", help="use the coordinates of a solid"
    )
    parser.add_argument(
        "--pressure",
        action="store_true",
        help="the matrix is negative, and constants are null vectors",
    )
    parser.add_argument("-o", "--output", help="write the solution")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    a, b = load(args.stem, 3 if args.rigid else 1, -1 if args.pressure else 1)
    if args.rigid:
        xyz = b.duplicate()
        xyz.array[:] = read_dense(f"{args.stem}_xyz.bin")[slice(*b.getOwnershipRange())]
        a.setNearNullSpace(PETSc.NullSpace().createRigidBody(xyz))
    if args.pressure:
        a.setNullSpace(PETSc.NullSpace().create(constant=True))
    side = "" if args.krylov in ("cg", "richardson") else "-ksp_pc_side right"
    PETSc.Options().insertString(
        f"-ksp_type {args.krylov} {side} -ksp_norm_type unpreconditioned -ksp_rtol {args.tol}"
        f" -ksp_max_it {args.max_iter} {PRECONDITIONERS[args.preconditioner]}"
    )
    ksp = PETSc.KSP().create()
    ksp.setOperators(a)
    ksp.setFromOptions()
    if args.preconditioner == "ams":
        give_gradient(ksp.pc, args.stem, b)
    x = b.duplicate()
    a.comm.barrier()
    start = time.perf_counter()
    ksp.setUp()
    ready = time.perf_counter()
    ksp.solve(b, x)
    seconds = {"setup": ready - start, "solve": time.perf_counter() - ready}
    if args.output:
        gather, whole = PETSc.Scatter.toZero(x)
        gather.scatter(x, whole)
        if a.comm.rank == 0:
            write_dense(args.output, whole.array)
    report = {
        "iterations": ksp.getIterationNumber(),
        "residual": (b - a @ x).norm() / b.norm(),
        "seconds": seconds,
    }
    PETSc.Sys.Print(json.dumps(report))


if __name__ == "__main__":
    main()
