"""Lagrange finite elements on tensor grids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.polynomial import legendre, polynomial

from .common import Array, diagonal, points, tensor

GAUSS_POINTS, GAUSS_WEIGHTS = legendre.leggauss(4)


@dataclass
class Line:
    """The basis functions along one axis, sampled at the quadrature points."""

    nodes: Array
    places: Array
    weights: Array
    derivatives: tuple[sp.csr_array, sp.csr_array]

    @staticmethod
    def on(vertices: Array, degree: int) -> "Line":
        cells, half = len(vertices) - 1, np.diff(vertices)[:, None] / 2
        basis = np.linalg.inv(
            polynomial.polyvander(np.linspace(-1, 1, degree + 1), degree)
        )
        shape = (cells, len(GAUSS_POINTS), degree + 1)
        cell, point, node = np.indices(shape).reshape(3, -1)

        def sample(order: int) -> sp.csr_array:
            local = polynomial.polyval(GAUSS_POINTS, polynomial.polyder(basis, order)).T
            values = local[point, node] / half[cell, 0] ** order
            return sp.csr_array(
                (values, (cell * shape[1] + point, cell * degree + node))
            )

        steps = np.arange(cells * degree + 1) / degree
        return Line(
            nodes=np.interp(steps, np.arange(cells + 1), vertices),
            places=(vertices[:-1, None] + half * (1 + GAUSS_POINTS)).ravel(),
            weights=(half * GAUSS_WEIGHTS).ravel(),
            derivatives=(sample(0), sample(1)),
        )


class Space:
    """Continuous elements of one degree, given the cell boundaries on each axis."""

    def __init__(self, axes: Sequence[Array], degree: int) -> None:
        self.lines = [Line.on(vertices, degree) for vertices in axes]
        self.nodes = points([line.nodes for line in self.lines])
        self.on_wall: Array = np.any(
            (self.nodes == self.nodes[0]) | (self.nodes == self.nodes[-1]), axis=1
        )

    @staticmethod
    def unit(cells: int, dimension: int, degree: int) -> "Space":
        return Space([np.linspace(0, 1, cells + 1)] * dimension, degree)

    def form(
        self,
        test_axis: int | None = None,
        trial_axis: int | None = None,
        trial: "Space | None" = None,
        coefficient: Sequence[Array] | None = None,
    ) -> sp.csr_array:
        """Integrals of test times trial functions, differentiated along the axes named.

        The coefficient is a product of one factor an axis, given at its `places`.
        """
        factors = []
        for axis, (left, right) in enumerate(zip(self.lines, (trial or self).lines)):
            weights = left.weights * (coefficient[axis] if coefficient else 1)
            test = left.derivatives[axis == test_axis]
            factor = test.T @ diagonal(weights) @ right.derivatives[axis == trial_axis]
            factors.append(without_rounding_errors(factor))
        return tensor(factors)

    def stiffness(self) -> sp.csr_array:
        return sum(self.form(axis, axis) for axis in range(len(self.lines)))

    def load(self) -> Array:
        """The integral of each basis function."""
        total = np.ones(1)
        for line in self.lines:
            total = np.outer(total, line.derivatives[0].T @ line.weights).ravel()
        return total


def without_rounding_errors(matrix: sp.csr_array) -> sp.csr_array:
    """Drops entries that would be zero in exact arithmetic."""
    matrix = sp.csr_array(matrix)
    row_size = abs(matrix).max(axis=1).toarray().ravel()
    noise = 1e-12 * np.repeat(row_size, np.diff(matrix.indptr))
    matrix.data[abs(matrix.data) < noise] = 0
    matrix.eliminate_zeros()
    return matrix


def symmetrized(matrix: sp.csr_array) -> sp.csr_array:
    return sp.csr_array((matrix + matrix.T) / 2)
