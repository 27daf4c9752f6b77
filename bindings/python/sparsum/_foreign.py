"""The arrays of CuPy and torch. Neither is imported unless the caller has done so."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

if TYPE_CHECKING:
    from ._native import Matrix


@dataclass(frozen=True)
class Home:
    """The library of an array, and its card unless it lies on the host."""

    library: str
    device: int | None

    def wait(self) -> None:
        """Ends the work on the caller's current stream. Every call of ours blocks anyway."""
        module = sys.modules[self.library]
        if self.library == "cupy":
            module.cuda.get_current_stream(self.device).synchronize()
        else:
            module.cuda.current_stream(self.device).synchronize()

    def take(self, array: Any, dtype: np.dtype[Any] | None = None) -> Any:
        """A contiguous array here, from one of any library. It is no copy if none is needed."""
        module = sys.modules[self.library]
        if home_of(array) not in (None, self):
            array = to_host(array)
        if self.library == "cupy":
            with module.cuda.Device(self.device):
                return module.ascontiguousarray(module.asarray(array), dtype)
        place = "cpu" if self.device is None else f"cuda:{self.device}"
        kind = None if dtype is None else getattr(module, dtype.name)
        if home_of(array) is None:
            array = np.array(array)
        tensor = module.as_tensor(array, dtype=kind, device=place).detach()
        return tensor.resolve_conj().resolve_neg().contiguous()

    def join(self, arrays: list[Any]) -> Any:
        return sys.modules[self.library].concatenate(arrays)

    def copy(self, array: Any) -> Any:
        if self.library == "torch":
            return array.clone()
        with array.device:
            return array.copy()


def home_of(array: Any) -> Home | None:
    """`None` for the arrays of numpy and scipy, and for lists."""
    if type(array) is np.ndarray:
        return None
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return Home("torch", array.device.index if array.is_cuda else None)
    if type(array).__module__.startswith("cupy"):
        holder = array if isinstance(array, sys.modules["cupy"].ndarray) else array.data
        return Home("cupy", holder.device.id)
    return None


def is_complex(array: Any) -> bool:
    return "complex" in str(array.dtype)


def is_sparse(array: Any) -> bool:
    return "sparse" in str(getattr(array, "layout", "")) or hasattr(array, "tocsr")


def span(array: Any) -> tuple[int, int, int]:
    """The address, the length and an item's bytes of a contiguous array on a card."""
    if hasattr(array, "data_ptr"):
        return array.data_ptr(), array.numel(), array.element_size()
    return array.data.ptr, array.size, array.itemsize


def check_indices(a: Any) -> None:
    """Both libraries convert other formats to CSR without a look at the indices."""
    layout = (
        a.format if hasattr(a, "tocsr") else str(a.layout).removeprefix("torch.sparse_")
    )
    (rows, columns), offsets = a.shape, None
    if hasattr(a, "tocsr"):
        if layout == "coo":
            bounded = [(a.row, rows), (a.col, columns)]
        elif layout == "csc":
            offsets, bounded = a.indptr, [(a.indices, rows)]
        else:
            return
    elif layout == "coo":
        bounded = list(zip(a._indices(), a.shape, strict=False))
    elif layout == "csc":
        offsets, bounded = a.ccol_indices(), [(a.row_indices(), rows)]
    elif layout == "csr":
        return
    else:
        raise TypeError(
            f"a sparse tensor must be CSR, CSC or COO, not {layout.upper()}"
        )
    if any(((part < 0) | (part >= end)).any() for part, end in bounded):
        raise ValueError("an index lies outside the matrix")
    if offsets is not None and not (
        len(offsets) == columns + 1
        and offsets[0] == 0
        and offsets[-1] <= len(bounded[0][0])
        and (offsets[:-1] <= offsets[1:]).all()
    ):
        raise ValueError("the offsets of the matrix are out of order")


def compressed(a: Any) -> tuple[Any, Any, Any]:
    """The offsets, columns and values of a sparse matrix's rows, where it lies."""
    if len(a.shape) != 2:
        raise ValueError(f"the matrix must have two dimensions, not {len(a.shape)}")
    check_indices(a)
    if hasattr(a, "tocsr"):
        a = a.tocsr()
        end = int(a.indptr[-1])
        return a.indptr, a.indices[:end], a.data[:end]
    a = (
        a.detach()
        if str(a.layout) == "torch.sparse_csr"
        else a.detach().to_sparse_csr()
    )
    return a.crow_indices(), a.col_indices(), a.values()


def to_host(array: Any) -> Any:
    """An array of numpy, or a sparse one of scipy."""
    if home_of(array) is None:
        return array
    if is_sparse(array):
        offsets, columns, values = map(to_host, compressed(array))
        return sp.csr_array((values, columns, offsets), tuple(array.shape))
    if hasattr(array, "get"):
        return array.get()
    is_half = array.is_floating_point() and array.element_size() < 4
    return (array.float() if is_half else array).numpy(force=True)


def resident(a: Any, home: Home, dtype: np.dtype[Any]) -> tuple[Matrix, list[Any]]:
    """A sparse matrix on a card, and the arrays that must live while it is read."""
    offsets, columns, values = compressed(a)
    is_narrow = all("int32" in str(part.dtype) for part in (offsets, columns))
    index = np.dtype(np.int32 if is_narrow else np.int64)
    arrays = [
        home.take(offsets, index),
        home.take(columns, index),
        home.take(values, dtype),
    ]
    home.wait()
    spans = [span(array) for array in arrays]
    return ("csr", (a.shape[0], a.shape[1]), (spans[0], spans[1]), spans[2]), arrays
