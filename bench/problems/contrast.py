"""Systems whose coefficients jump by a given ratio, so that a small residual says little."""

import numpy as np
import scipy.sparse as sp

from .common import Array, Random, System, diagonal, jump, smooth_noise, two_point_flux


def between_pressures(conductivity: Array) -> System:
    """Flow along the first axis, from a pressure of one to a pressure of zero."""
    inlet, outlet = np.zeros((2, *conductivity.shape))
    inlet[0], outlet[-1] = 2 * conductivity[0], 2 * conductivity[-1]
    a = two_point_flux(conductivity) + diagonal(inlet + outlet)
    return System(sp.csr_array(a), inlet.ravel())


def patches(shape: tuple[int, ...], size: int, share: float, rng: Random) -> Array:
    return np.kron(rng.random(shape) < share, np.ones((size,) * len(shape))) > 0


def rock2d(ratio: float, rng: Random) -> System:
    return between_pressures(np.where(patches((25, 25), 8, 0.6, rng), 1 / ratio, 1))


def rock3d(ratio: float, rng: Random) -> System:
    return between_pressures(np.where(patches((8, 8, 8), 3, 0.8, rng), 1 / ratio, 1))


def grains(ratio: float, rng: Random) -> System:
    """Each cell is tight or open by itself."""
    return between_pressures(np.where(patches((160, 160), 1, 0.5, rng), 1 / ratio, 1))


def strata(ratio: float, rng: Random) -> System:
    layers = np.repeat(ratio ** -rng.integers(0, 2, 20).astype(float), 8)
    layers[:8] = 1
    return between_pressures(layers[:, None] * rng.uniform(0.5, 2, (160, 160)))


def lognormal(ratio: float, rng: Random) -> System:
    field = smooth_noise((180, 180), 4, rng)
    return between_pressures(ratio ** (field / np.ptp(field)))


def weak_anchor(ratio: float, rng: Random) -> System:
    """Two heat sources that nearly cancel, in a body that loses next to nothing."""
    a = two_point_flux(rng.uniform(0.5, 2, (160, 160)))
    a = sp.csr_array(a + sp.eye_array(a.shape[0]) / ratio)
    return System(a, a @ (1 + smooth_noise((160, 160), 8, rng).ravel()))


def transport(ratio: float, rng: Random) -> System:
    """Diffusion in such rock, with an upwind drift in its open parts."""
    conductivity = np.where(patches((20, 20), 8, 0.6, rng), 1 / ratio, 1)
    system = between_pressures(conductivity)
    faces = jump(conductivity.shape, 0)
    speed = 0.2 / (abs(faces) @ (1 / conductivity.ravel()))
    drift = faces.maximum(0).T @ diagonal(speed) @ faces
    return System(sp.csr_array(system.matrix + drift), system.rhs)


def stiff_inclusions(ratio: float, rng: Random) -> System:
    """A plane truss with stiff patches, held on one side and moved on the other."""
    side = 80
    stiffness = np.where(patches((10, 10), 8, 0.3, rng), 1, 1 / ratio).ravel()
    node = np.arange(side * side).reshape(side, side)
    a = sp.csr_array((2 * side * side, 2 * side * side))
    for first, second, direction in (
        (node[:-1], node[1:], (1, 0)),
        (node[:, :-1], node[:, 1:], (0, 1)),
        (node[:-1, :-1], node[1:, 1:], (1, 1)),
        (node[:-1, 1:], node[1:, :-1], (1, -1)),
    ):
        ends = sp.eye_array(side * side, format="csr")
        stretch = sp.kron(ends[second.ravel()] - ends[first.ravel()], [direction])
        bars = np.minimum(stiffness[first], stiffness[second])
        a += stretch.T @ diagonal(bars) @ stretch
    held, moved = np.zeros((2, side, side, 2))
    held[0], moved[-1] = 1, 1
    return System(sp.csr_array(a + diagonal(held + moved)), moved.ravel())


FAMILIES = (
    rock2d,
    rock3d,
    grains,
    strata,
    lognormal,
    weak_anchor,
    transport,
    stiff_inclusions,
)
