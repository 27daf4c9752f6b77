"""Stand-ins for the direct solvers of `scipy.sparse.linalg`."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import MatrixRankWarning

from ._host import numbers
from ._options import Keywords
from ._report import NotSolved
from ._solver import Solver, solve

# Callers of a direct solver count on far more digits than our usual tolerance gives.
TOLERANCE = 1e-12
ORDERINGS = (None, "NATURAL", "MMD_ATA", "MMD_AT_PLUS_A", "COLAMD")


class Singular(RuntimeError):
    """As scipy's `factorized` words it."""


def _solved(attempt: Callable[[], Any]) -> Any:
    """Accepts a solution whose residual only rounding keeps up, as a factorisation's is."""
    try:
        return attempt()
    except NotSolved as miss:
        statuses = {column.status for column in miss.report.columns} - {"converged"}
        if statuses & {"singular", "incompatible"}:
            raise Singular(f"Factor is exactly singular: {miss}") from None
        # A residual near one would be no solution, whatever its cause.
        if statuses == {"precision_limit"} and (miss.report.residual or 1) < 1e-4:
            return miss.x
        raise
    except ValueError as fault:
        if "empty" in str(fault):
            raise Singular(f"Factor is exactly singular: {fault}") from None
        raise


def spsolve(
    A: Any,
    b: Any,
    permc_spec: str | None = None,
    use_umfpack: bool = True,
    **options: Unpack[Keywords],
) -> Any:
    """`scipy.sparse.linalg.spsolve`, with its shapes and types, and a `tol` of 1e-12.

    A system without a solution gives a `MatrixRankWarning` and NaNs. Any other miss raises
    `NotSolved`. `permc_spec` and `use_umfpack` choose among scipy's own methods, which
    all give the same solution, and so change nothing here.
    """
    if (permc_spec.upper() if permc_spec else None) not in ORDERINGS:
        raise ValueError(f"permc_spec must be one of {ORDERINGS}")
    a: Any = A if sp.issparse(A) else numbers(A, "the matrix")
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise ValueError(f"matrix must be square (has shape {a.shape})")
    sides = numbers(b, "b")
    if sides.ndim not in (1, 2) or sides.shape[0] != a.shape[0]:
        raise ValueError(f"matrix - rhs dimension mismatch ({a.shape} - {sides.shape})")
    sides = sides[:, 0] if sides.ndim == 2 and sides.shape[1] == 1 else sides
    dtype = np.promote_types(np.promote_types(a.dtype, np.float32), sides.dtype)
    options.setdefault("tol", TOLERANCE)
    try:
        x = _solved(lambda: solve(a, sides, **options)) if sides.size else sides
    except Singular:
        warnings.warn("Matrix is exactly singular", MatrixRankWarning, stacklevel=2)
        x = np.full(sides.shape, np.nan)
    x = x.astype(dtype, copy=False)
    if x.ndim == 1 or not sp.issparse(b):
        return x
    kind = type(A) if getattr(A, "format", "") in ("csr", "csc") else sp.csc_array
    return kind(x)


def factorized(A: Any, **options: Unpack[Keywords]) -> Callable[[Any], Any]:
    """`scipy.sparse.linalg.factorized`: factorises `A`, and returns a function that solves.

    A singular matrix raises `RuntimeError`. `method` is "direct" and `tol` 1e-12 unless given.
    """
    options.setdefault("tol", TOLERANCE)
    if "parameters" not in options:
        options.setdefault("method", "direct")
    solver: Solver = _solved(lambda: Solver(A, **options))
    # Hardly any vector lies in the range of a singular matrix.
    probe = np.random.default_rng(0).uniform(0.5, 1.5, solver.shape[0])
    try:
        _solved(lambda: solver.solve(probe))
    except NotSolved as miss:
        raise Singular(f"Factor is singular to working precision: {miss}") from None
    return lambda b: _solved(lambda: solver.solve(b))
