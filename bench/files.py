"""Systems in the binary layout of docs/formats.md, as STEM_A.bin, STEM_b.bin and so on."""

from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

from problems.common import Array, System


def write_sparse(path: Path | str, matrix: sp.csr_array) -> None:
    with open(path, "wb") as file:
        for words in (matrix.shape[:1], matrix.indptr, matrix.indices):
            np.asarray(words, "<i8").tofile(file)
        matrix.data.tofile(file)


def write_dense(path: Path | str, values: Array) -> None:
    """A vector becomes one column."""
    table = values.reshape(len(values), -1)
    with open(path, "wb") as file:
        np.asarray(table.shape, "<i8").tofile(file)
        table.tofile(file)


def map_sparse(path: Path | str) -> tuple[Array, Array, Array]:
    """The offsets, columns and values, of which only the parts in use are read."""
    words: Array = np.memmap(path, "<i8", "r")
    rows = int(words[0])
    offsets = words[1 : rows + 2]
    columns, values = np.split(words[rows + 2 :], [offsets[-1]])
    return (
        offsets,
        columns,
        values.view(float if values.size == columns.size else complex),
    )


def read_sparse(path: Path | str) -> sp.csr_array:
    offsets, columns, values = map_sparse(path)
    return sp.csr_array((values, columns, offsets), (offsets.size - 1,) * 2, copy=True)


def read_dense(path: Path | str) -> Array:
    """All values, row by row."""
    rows, columns = np.fromfile(path, "<i8", 2)
    values = np.fromfile(path, offset=16)
    return values if values.size == rows * columns else values.view(complex)


def write_system(stem: Path, system: System, also_text: bool = False) -> None:
    matrix = sp.csr_array(system.matrix)
    matrix.sum_duplicates()
    write_sparse(f"{stem}_A.bin", matrix)
    if also_text:
        scipy.io.mmwrite(f"{stem}_A.mtx", matrix, symmetry="general")
    # The right-hand side comes last, and so shows that the system is whole.
    tables = {
        "xyz": system.coordinates,
        "edges": system.edges,
        "b": system.rhs[:, None],
    }
    for name, values in tables.items():
        if values is not None:
            if also_text:
                scipy.io.mmwrite(f"{stem}_{name}.mtx", values, symmetry="general")
            write_dense(f"{stem}_{name}.bin", values)
    print(f"{stem.name}: {matrix.shape[0]} rows, {matrix.nnz} entries", flush=True)
