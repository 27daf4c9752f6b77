"""Matrix files of every format that the tools know."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import scipy.sparse as sp

from . import _native
from ._foreign import to_host
from ._host import Array, matrix, numbers
from ._report import warn

if TYPE_CHECKING:
    from ._native import Found

Path = str | os.PathLike[str]
Mirror = Literal["symmetric", "hermitian", "none"]


def _built(found: Found) -> Any:
    shape, pattern, values = found
    if pattern is None:
        return np.asarray(values)
    offsets, columns = map(np.asarray, pattern)
    # scipy would otherwise widen the columns to match.
    offsets = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets
    a = sp.csr_array((np.asarray(values), columns, offsets), (shape[0], shape[1]))
    a.has_canonical_format = True
    return a


def read_system(
    path: Path,
    *,
    name: str | None = None,
    format: str | None = None,
    mirror: Mirror | None = None,
    strict: bool = False,
) -> tuple[Any, Array | None]:
    """The matrix as `read` gives it, and any right-hand side that came with it."""
    found, rhs, doubts = _native.read(path, strict, [format, name, mirror])
    warn(doubts)
    return _built(found), None if rhs is None else numbers(_built(rhs), "b")


def read(
    path: Path,
    *,
    name: str | None = None,
    format: str | None = None,
    mirror: Mirror | None = None,
    strict: bool = False,
) -> Any:
    """Reads a file of any format, as a `csr_array` or as an array of two dimensions.

    The content tells the format. A guess draws a `SparsumWarning`, or with `strict` a
    `ValueError`. `name` picks one of several objects. `format` and `mirror` settle what a
    file leaves open, as the tools' `--from` and `--mirror` do.
    """
    return read_system(path, name=name, format=format, mirror=mirror, strict=strict)[0]


def write(path: Path, A: Any, *, format: str | None = None) -> None:
    """Writes a matrix or a vector, keeping every double.

    `format` is mtx, bin, npy, npz, mat, petsc, petsc64, hypre, rb or csv: by default that
    of the name's ending, and else mtx. A further `.gz` or `.zst` compresses the file.
    """
    a = to_host(A)
    if np.ndim(a) == 1:
        a = numbers(a, "the vector")[:, None]
    _native.write(path, matrix(a), format)
