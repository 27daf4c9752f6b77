"""Matrices and vectors of numpy and scipy, in the forms that the native half takes.

Nothing here writes to a caller's array, or hands unchecked indices to scipy's C code.
"""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._native import Matrix

Array = NDArray[Any]
REAL, COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)
NARROW, WIDE = np.dtype(np.int32), np.dtype(np.int64)


def plain(array: Array, dtype: np.dtype[Any]) -> Array:
    """The array itself if it is contiguous, aligned and of that type."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def numbers(given: Any, what: str) -> Array:
    """An array of any numeric type."""
    if type(given) is not np.ndarray:
        if np.ma.is_masked(given):
            raise ValueError(f"{what} has masked values")
        given = np.asarray(dense(given, what) if sp.issparse(given) else given)
    array: Array = given
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{what} must hold numbers, not values of type {array.dtype}")
    return array


def doubles(given: Any, what: str, is_complex: bool = False) -> Array:
    array = numbers(given, what)
    return plain(array, COMPLEX if is_complex or array.dtype.kind == "c" else REAL)


def checked(a: Any, what: str) -> Any:
    """A copy of a compressed matrix that scipy's C code can be trusted with."""
    offsets, others = indices(a.indptr, a.indices, what)
    # scipy's own check passes over offsets that end at zero or below.
    if (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"the offsets of {what} are out of order")
    a = type(a)((a.data, others, offsets), a.shape, copy=True)
    a.check_format(full_check=True)
    return a


def dense(a: Any, what: str) -> Array:
    """A sparse matrix's values, once its indices have been checked."""
    if a.format in ("csr", "csc"):
        a = checked(a, what)
    elif a.ndim == 2:
        first, second, values = triplets(a, what)
        a = sp.coo_array((values, (first, second)), a.shape)
    else:
        a = sp.coo_array(a.tocoo(), copy=True)
    return np.asarray(a.toarray())


def triplets(a: Any, what: str) -> tuple[Array, Array, Array]:
    """The rows, columns and values of a matrix in any format but csr and csc."""
    if a.format == "lil":
        lengths = [len(row) for row in a.rows]
        if lengths != [len(row) for row in a.data]:
            raise ValueError(f"{what} has not as many indices as values")
        rows = np.repeat(np.arange(len(lengths)), lengths)
        columns = np.fromiter(chain.from_iterable(a.rows), WIDE)
        return rows, columns, np.fromiter(chain.from_iterable(a.data), a.dtype)
    if a.format == "bsr":
        a = checked(a, what)
    elif a.format == "dia":
        if len(a.offsets) != len(a.data):
            raise ValueError(f"{what} has not as many offsets as diagonals")
        # scipy would cut a far offset to 32 bits.
        inside = (a.offsets > -a.shape[0]) & (a.offsets < a.shape[1])
        a = sp.dia_array((a.data[inside], a.offsets[inside]), a.shape)
    a = a if a.format == "coo" else a.tocoo()
    return a.row, a.col, a.data


def indices(first: Any, second: Any, what: str) -> tuple[Array, Array]:
    first, second = np.asarray(first), np.asarray(second)
    dtype = NARROW if first.dtype == NARROW == second.dtype else WIDE
    if first.dtype.kind not in "iu" or second.dtype.kind not in "iu":
        raise TypeError(f"the indices of {what} must be integers")
    return plain(first, dtype), plain(second, dtype)


def matrix(a: Any, what: str = "the matrix", is_complex: bool = False) -> Matrix:
    """Any sparse or dense matrix. With `is_complex`, real values are made complex."""
    is_sparse = sp.issparse(a)
    a = a if is_sparse else numbers(a, what)
    shape = a.shape
    if len(shape) != 2:
        raise ValueError(f"{what} must have two dimensions, not {len(shape)}")
    if not is_sparse:
        return "dense", shape, None, doubles(a, what, is_complex)
    layout = a.format
    if layout not in ("csr", "csc"):
        first, second, values = triplets(a, what)
        return (
            "coo",
            shape,
            indices(first, second, what),
            doubles(values, what, is_complex),
        )
    offsets, others = indices(a.indptr, a.indices, what)
    values = doubles(a.data, what, is_complex)
    # scipy allows spare room after the entries.
    end = offsets.item(-1) if offsets.size else 0
    if end != others.size or end != values.size:
        others, values = others[: max(end, 0)], values[: max(end, 0)]
    return layout, shape, (offsets, others), values
