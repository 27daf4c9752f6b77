"""Scalar second-order elliptic problems."""

import numpy as np
import scipy.sparse as sp

from .common import (
    Random,
    System,
    band,
    diagonal,
    dirichlet_laplacian,
    inner_points,
    points,
    select,
    smooth_noise,
    tensor,
    two_point_flux,
)
from .elements import Space, symmetrized


def held_at_walls(space: Space, matrix: sp.csr_array, rng: Random) -> System:
    free = np.flatnonzero(~space.on_wall)
    source = space.load() * rng.uniform(0, 1, len(space.nodes))
    system = select(symmetrized(matrix), source, free)
    return System(system.matrix, system.rhs, space.nodes[free])


def poisson2d(n: int, rng: Random) -> System:
    """Five-point Laplacian on a square."""
    shape = (n, n)
    return System(
        dirichlet_laplacian(shape), rng.uniform(0, 1, n * n), inner_points(shape)
    )


def anisotropic2d(n: int, rng: Random) -> System:
    """Bilinear elements; conduction 1000 times better at 30 degrees."""
    space = Space.unit(n, 2, 1)
    fibre = np.array([np.cos(np.pi / 6), np.sin(np.pi / 6)])
    conductivity = 1e-3 * np.eye(2) + (1 - 1e-3) * np.outer(fibre, fibre)
    matrix = sum(k * space.form(i, j) for (i, j), k in np.ndenumerate(conductivity))
    return held_at_walls(space, matrix, rng)


def stretched3d(n: int, rng: Random) -> System:
    """Finite volumes in a box, thinner towards the walls by up to 4000."""
    widths = [1 / np.cosh(s * np.linspace(-1, 1, n)) ** 2 for s in (1.0, 3.0, 4.84)]
    widths = [width / width.sum() for width in widths]
    faces = band([-1, 1], n + 1, n)
    fluxes = [faces.T @ diagonal(2 / (abs(faces) @ width)) @ faces for width in widths]
    matrix = sum(
        tensor(fluxes[k] if k == axis else diagonal(widths[k]) for k in range(3))
        for axis in range(3)
    )
    source = points(widths).prod(axis=1) * rng.uniform(0, 1, n**3)
    return System(matrix, source, points([w.cumsum() - w / 2 for w in widths]))


def high_order(n: int, dimension: int, degree: int, rng: Random) -> System:
    axes = [rng.uniform(0.7, 1.3, n + 1).cumsum() / n for _ in range(dimension)]
    space = Space(axes, degree)
    return held_at_walls(space, space.stiffness(), rng)


def quadratic3d(n: int, rng: Random) -> System:
    """Poisson with 27-node bricks of uneven size."""
    return high_order(n, 3, 2, rng)


def cubic2d(n: int, rng: Random) -> System:
    """Poisson with 16-node quadrilaterals of uneven size."""
    return high_order(n, 2, 3, rng)


def neumann_parts(n: int, rng: Random) -> System:
    """Five separate insulated bodies: singular, with a consistent source."""
    side = round(n ** (2 / 3))
    shapes = [(n, n), (side, side, side), (n // 2, n), (n // 4 + 1, 3), (2, 2)]
    bodies = [two_point_flux(np.exp(smooth_noise(shape, 1, rng))) for shape in shapes]
    sources = [rng.standard_normal(body.shape[0]) for body in bodies]
    balanced = np.concatenate([source - source.mean() for source in sources])
    return System(sp.block_diag(bodies, "csr"), balanced)
