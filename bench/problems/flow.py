"""Flow in porous media, viscous flow and transport."""

import numpy as np
import scipy.sparse as sp

from .common import (
    Array,
    Random,
    Shape,
    System,
    band,
    diagonal,
    dirichlet_laplacian,
    gradient,
    inner_points,
    interleaving,
    on_axis,
    select,
    smooth_noise,
)
from .elements import Space, symmetrized


def darcy(n: int, rng: Random) -> System:
    """Mixed Darcy flow with Raviart-Thomas bricks; pressures last."""
    shape = (n, n, n)
    resistance = diagonal(np.exp(2 * smooth_noise(shape, 2, rng)))
    masses, divergences = [], []
    for axis in range(3):
        mean = on_axis(shape, axis, band([0.5, 0.5], n, n + 1))
        slope = on_axis(shape, axis, band([-1, 1], n, n + 1))
        masses.append(mean.T @ resistance @ mean + slope.T @ resistance @ slope / 12)
        divergences.append(slope)
    divergence = sp.hstack(divergences)
    matrix = sp.block_array(
        [[sp.block_diag(masses), -divergence.T], [-divergence, None]]
    )
    sources = rng.uniform(0, 1, n**3)
    return System(matrix, np.concatenate([np.zeros(divergence.shape[1]), -sources]))


def cavity(
    velocity: Space,
    pressure: Space,
    momentum: sp.csr_array,
    leak: sp.csr_array | None,
    rng: Random,
) -> tuple[sp.csr_array, Array]:
    """Stirred flow in a closed square, field by field, with identity rows on the walls."""
    inner = diagonal(1.0 * ~velocity.on_wall)
    momentum = inner @ momentum @ inner + diagonal(1.0 * velocity.on_wall)
    x, y = (-pressure.form(None, axis, velocity) @ inner for axis in range(2))
    matrix = sp.block_array(
        [[momentum, None, x.T], [None, momentum, y.T], [x, y, leak]]
    )
    side = len(velocity.lines[0].nodes)
    forces = [smooth_noise((side, side), side / 30, rng).ravel() for _ in range(2)]
    loads = [inner @ (velocity.load() * force) for force in forces]
    return matrix, np.concatenate([*loads, np.zeros(len(pressure.nodes))])


def stokes_stabilised(n: int, rng: Random) -> System:
    """Enclosed Stokes flow, equal-order elements; pressure is every third row."""
    space = Space.unit(n, 2, 1)
    stiffness = symmetrized(space.stiffness())
    matrix, rhs = cavity(space, space, stiffness, -stiffness / (12 * n * n), rng)
    system = select(matrix, rhs, interleaving(3, len(space.nodes)))
    return System(system.matrix, system.rhs, space.nodes)


def stokes_shuffled(n: int, rng: Random) -> System:
    """Enclosed Stokes flow, Taylor-Hood elements; all rows in random order."""
    velocity, pressure = Space.unit(n, 2, 2), Space.unit(n, 2, 1)
    matrix, rhs = cavity(
        velocity, pressure, symmetrized(velocity.stiffness()), None, rng
    )
    return select(matrix, rhs, rng.permutation(len(rhs)))


def oseen2d(n: int, rng: Random) -> System:
    """Navier-Stokes about a vortex, Reynolds 500, Taylor-Hood; pressures by their nodes."""
    velocity, pressure = Space.unit(n, 2, 2), Space.unit(n, 2, 1)
    angle = np.pi * velocity.lines[0].places
    momentum = velocity.stiffness() / 500
    momentum += velocity.form(None, 0, coefficient=[np.sin(angle), np.cos(angle)])
    momentum -= velocity.form(None, 1, coefficient=[np.cos(angle), np.sin(angle)])
    matrix, rhs = cavity(velocity, pressure, momentum, None, rng)
    x, y = np.rint(
        2 * n * np.vstack([velocity.nodes, velocity.nodes, pressure.nodes])
    ).T
    return select(matrix, rhs, np.lexsort((y, x)))


def central_transport(shape: Shape, peclet: float) -> sp.csr_array:
    """Diffusion and central differences in a swirling wind, at that cell Peclet number."""
    x, y, *_ = np.pi * inner_points(shape).T
    wind = [np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y), 0.3 * np.cos(2 * x)]
    return dirichlet_laplacian(shape) + peclet * sum(
        diagonal(wind[axis]) @ on_axis(shape, axis, band([-0.5, 0, 0.5], m, m))
        for axis, m in enumerate(shape)
    )


def oseen3d(n: int, rng: Random) -> System:
    """Navier-Stokes about a swirl, Reynolds 200, on a staggered grid; pressures last."""
    shapes = [(n - 1, n, n), (n, n - 1, n), (n, n, n - 1)]
    viscosity = n / 200
    momentum = sp.block_diag(
        [viscosity * central_transport(s, 1 / viscosity) for s in shapes]
    )
    slopes = gradient((n, n, n))
    matrix = sp.block_array([[momentum, slopes], [slopes.T, None]])
    forces = [smooth_noise(shape, n / 10, rng).ravel() for shape in shapes]
    return System(matrix, np.concatenate([*forces, np.zeros(n**3)]))


def central2d(n: int, rng: Random) -> System:
    """Convection by central differences, cell Peclet number up to 20."""
    shape = (n, n)
    return System(
        central_transport(shape, 20), rng.uniform(0, 1, n**2), inner_points(shape)
    )


def central3d(n: int, rng: Random) -> System:
    """Convection by central differences, cell Peclet number up to 10."""
    shape = (n, n, n)
    return System(
        central_transport(shape, 10), rng.uniform(0, 1, n**3), inner_points(shape)
    )


def black_oil(n: int, rng: Random) -> System:
    """A fully implicit three-phase reservoir step: pressure and two saturations a cell."""
    shape = (n // 2, n, n)
    permeability = np.exp(1.5 * smooth_noise(shape, 2, rng)).ravel()
    faces, cells = gradient(shape), len(permeability)
    transmissibility = 2 / (abs(faces) @ (1 / permeability))
    flux = -transmissibility * (faces @ smooth_noise(shape, n / 8, rng).ravel())
    upwind = (diagonal(-np.sign(flux)) @ faces).maximum(0)
    water, gas = rng.uniform(0.2, 0.4, cells), rng.uniform(0.05, 0.2, cells)
    wells = np.zeros(shape)
    wells[:, 0, 0] = wells[:, -1, -1] = 1
    storage = diagonal(rng.uniform(0.5, 1.5, cells))

    rows = []
    # Each phase: its saturation, viscosity, compressibility, and slope in the unknowns.
    for saturation, viscosity, compressibility, slopes in [
        (1 - water - gas, 3.0, 1e-4, (-1, -1)),
        (water, 1.0, 4e-5, (1, 0)),
        (gas, 0.05, 5e-3, (0, 1)),
    ]:
        mobility = saturation**2 / viscosity
        pressure = faces.T @ diagonal(transmissibility * (upwind @ mobility)) @ faces
        pressure += storage @ diagonal(compressibility * saturation)
        pressure += diagonal(wells.ravel() * permeability * mobility)
        carried = (
            faces.T @ diagonal(flux) @ upwind @ diagonal(2 * saturation / viscosity)
        )
        # Pressure is in pascals, on a scale of one bar.
        rows.append(
            [1e-5 * pressure, *(slope * (storage - carried) for slope in slopes)]
        )
    residual = rng.standard_normal(3 * cells)
    return select(sp.block_array(rows), residual, interleaving(3, cells))
