"""Plates and elastic bodies."""

import numpy as np
import scipy.sparse as sp

from .common import (
    Array,
    Random,
    System,
    band,
    diagonal,
    inner_points,
    interleaving,
    select,
    tensor,
)
from .elements import Space, symmetrized, without_rounding_errors


def plate(n: int, rng: Random) -> System:
    """A clamped plate under a rough load: the 13-point biharmonic."""
    second, identity = band([-1, 2, -1], n, n), sp.eye_array(n)
    ends = np.isin(np.arange(n), (0, n - 1))
    fourth = band([1, -4, 6, -4, 1], n, n) + diagonal(1.0 * ends)
    matrix = tensor([fourth, identity]) + tensor([identity, fourth])
    matrix += 2 * tensor([second, second])
    # A load with a large mean would bend it so far that no double meets 1e-8.
    return System(matrix, rng.standard_normal(n * n), inner_points((n, n)))


def elastic_body(space: Space, poisson_ratio: float, young: Array) -> System:
    """A free body under its weight. `young` varies along the first axis."""
    axes = range(len(space.lines))
    shear = 1 / (2 + 2 * poisson_ratio)
    lame = 2 * shear * poisson_ratio / (1 - 2 * poisson_ratio)
    modulus = [young, *(np.ones_like(line.places) for line in space.lines[1:])]
    forms = [[space.form(i, j, coefficient=modulus) for j in axes] for i in axes]
    blocks = [[lame * forms[i][j] + shear * forms[j][i] for j in axes] for i in axes]
    laplacian = sum(forms[i][i] for i in axes)
    for i in axes:
        blocks[i][i] += shear * laplacian
    matrix = symmetrized(without_rounding_errors(sp.block_array(blocks)))
    weight = np.outer(-np.eye(len(axes))[-1], space.load()).ravel()
    system = select(matrix, weight, interleaving(len(axes), len(space.nodes)))
    return System(system.matrix, system.rhs, space.nodes)


def cantilever(space: Space, poisson_ratio: float, young: Array) -> System:
    body = elastic_body(space, poisson_ratio, young)
    free = space.nodes[:, 0] > 0
    unknowns = np.flatnonzero(np.repeat(free, len(space.lines)))
    system = select(body.matrix, body.rhs, unknowns)
    return System(system.matrix, system.rhs, space.nodes[free])


def elasticity2d(n: int, rng: Random) -> System:
    """A 3 x 1 cantilever in plane strain, banded steel and aluminium, in pascals."""
    space = Space([np.linspace(0, 3, 3 * n + 1), np.linspace(0, 1, n + 1)], 1)
    young = rng.choice([2.1e11, 7e10], 12)[(4 * space.lines[0].places).astype(int)]
    return cantilever(space, 0.3, young)


def incompressible(n: int, rng: Random) -> System:
    """A rubber cube of trilinear bricks, Poisson's ratio 0.4999."""
    space = Space.unit(n, 3, 1)
    return cantilever(space, 0.4999, rng.uniform(1, 1.2, len(space.lines[0].places)))


def constrained(n: int, rng: Random) -> System:
    """Two elastic squares held and tied by Lagrange multipliers, two of them dense."""
    space = Space.unit(n, 2, 1)
    places = len(space.lines[0].places)
    bodies = [elastic_body(space, 0.3, rng.uniform(1, 2, places)) for _ in range(2)]
    x = np.repeat(space.nodes[:, 0], 2)
    identity = sp.eye_array(len(x), format="csr")
    left, right = identity[np.flatnonzero(x == 0)], identity[np.flatnonzero(x == 1)]
    mean = sp.csr_array(np.kron(space.load(), np.eye(2)))
    constraints = sp.block_array([[left, None], [right, -left], [None, mean]])
    stiffness = sp.block_diag([body.matrix for body in bodies])
    matrix = sp.block_array([[stiffness, constraints.T], [constraints, None]])
    loads = [*(body.rhs for body in bodies), np.zeros(constraints.shape[0])]
    return System(matrix, np.concatenate(loads))
