"""What generators return, and operators on grids whose last axis runs fastest."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import numpy.typing as npt
import scipy.ndimage
import scipy.sparse as sp

Array = npt.NDArray[Any]
Random = np.random.Generator
Shape = tuple[int, ...]


@dataclass
class System:
    matrix: sp.csr_array
    rhs: Array
    coordinates: Array | None = None
    # For each edge element: its two vertices, and then their coordinates.
    edges: Array | None = None


def diagonal(values: Array) -> sp.csr_array:
    return sp.diags_array(values.ravel(), format="csr")


def band(stencil: Sequence[float], rows: int, columns: int) -> sp.csr_array:
    """The same stencil in each row, centred on the diagonal of the matrix."""
    first = (columns - rows - len(stencil) + 1) // 2
    offsets = range(first, first + len(stencil))
    shape = (rows, columns)
    return sp.diags_array(stencil, offsets=offsets, shape=shape, dtype=float).tocsr()


def tensor(factors: Iterable[sp.csr_array]) -> sp.csr_array:
    return reduce(lambda left, right: sp.kron(left, right, "csr"), factors)


def on_axis(shape: Shape, axis: int, operator: sp.csr_array) -> sp.csr_array:
    return tensor(
        operator if k == axis else sp.eye_array(m) for k, m in enumerate(shape)
    )


def jump(shape: Shape, axis: int) -> sp.csr_array:
    """The difference of each two neighbours along an axis."""
    return on_axis(shape, axis, band([-1, 1], shape[axis] - 1, shape[axis]))


def gradient(shape: Shape) -> sp.csr_array:
    return sp.vstack([jump(shape, axis) for axis in range(len(shape))], "csr")


def dirichlet_laplacian(shape: Shape) -> sp.csr_array:
    return sum(on_axis(shape, k, band([-1, 2, -1], m, m)) for k, m in enumerate(shape))


def two_point_flux(conductivity: Array) -> sp.csr_array:
    """Diffusion between cells, with harmonic means on the faces and closed walls."""
    faces = gradient(conductivity.shape)
    return faces.T @ diagonal(2 / (abs(faces) @ (1 / conductivity.ravel()))) @ faces


def points(axes: Sequence[Array]) -> Array:
    """One row of coordinates for each point of a tensor grid."""
    return np.stack([x.ravel() for x in np.meshgrid(*axes, indexing="ij")], axis=1)


def inner_points(shape: Shape) -> Array:
    return points([np.linspace(0, 1, m + 2)[1:-1] for m in shape])


def smooth_noise(shape: Shape, length: float, rng: Random) -> Array:
    """A random field of unit variance, correlated over `length` cells."""
    field: Array = scipy.ndimage.gaussian_filter(rng.standard_normal(shape), length)
    field /= field.std()
    return field


def interleaving(fields: int, nodes: int) -> Array:
    """The order that turns field-by-field numbering into node-by-node numbering."""
    return np.arange(fields * nodes).reshape(fields, nodes).T.ravel()


def select(matrix: sp.csr_array, rhs: Array, unknowns: Array) -> System:
    """The system in some of the unknowns, in the order given."""
    return System(sp.csr_array(matrix)[unknowns][:, unknowns], rhs[unknowns])
