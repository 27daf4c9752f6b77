"""Electromagnetic, acoustic and quantum problems."""

import numpy as np
import scipy.sparse as sp

from .common import (
    Random,
    System,
    band,
    diagonal,
    dirichlet_laplacian,
    inner_points,
    jump,
    smooth_noise,
    tensor,
)


def edge_elements(n: int, mass_factor: float, rng: Random) -> System:
    """Lowest-order edge elements on unit bricks in a conducting box with an iron core."""
    nodal_mass = band([1 / 6, 2 / 3, 1 / 6], n - 1, n - 1)
    slope, cells, nodes = band([-1, 1], n, n - 1), sp.eye_array(n), sp.eye_array(n - 1)

    def curl_block(face: int, edge: int) -> sp.csr_array | None:
        if face == edge:
            return None
        factors = ({face: nodes, edge: cells}.get(k, slope) for k in range(3))
        return (1 if edge == (face + 2) % 3 else -1) * tensor(factors)

    curl = sp.block_array([[curl_block(i, j) for j in range(3)] for i in range(3)])
    core = abs(np.linspace(-1, 1, n)) < 0.4
    weighted = diagonal(1.0 * core)
    nodal_core = abs(slope).T @ weighted @ abs(slope) / 6
    nodal_core += diagonal(nodal_core.diagonal())
    face_mass = sp.block_diag(
        [
            tensor(nodal_mass if k == face else cells for k in range(3))
            - 0.99 * tensor(nodal_core if k == face else weighted for k in range(3))
            for face in range(3)
        ]
    )
    edge_mass = sp.block_diag(
        [
            tensor(cells if k == edge else nodal_mass for k in range(3))
            for edge in range(3)
        ]
    )
    stiffness = curl.T @ face_mass @ curl
    matrix = (stiffness + stiffness.T) / 2 + mass_factor * edge_mass
    # A current that is a curl has no divergence, as the singular problem requires.
    return System(matrix, curl.T @ rng.standard_normal(curl.shape[0]))


def maxwell(n: int, rng: Random) -> System:
    """Eddy currents: curl-curl plus mass on edge elements, definite."""
    return edge_elements(n, 1 / n**2, rng)


def maxwell_harmonic(n: int, rng: Random) -> System:
    """A lossless cavity two wavelengths wide on edge elements, indefinite."""
    return edge_elements(n, -((4.1 * np.pi / n) ** 2), rng)


def magnetostatic(n: int, rng: Random) -> System:
    """Ungauged curl-curl: every gradient is a null vector."""
    return edge_elements(n, 0, rng)


def helmholtz2d(n: int, rng: Random) -> System:
    """Undamped waves, 15 points a wavelength, absorbing walls: complex symmetric."""
    shape = (n, n)
    wavenumber = 2 * np.pi / 15 * np.exp(0.1 * smooth_noise(shape, n / 20, rng)).ravel()
    laplacian = dirichlet_laplacian(shape)
    walls = laplacian @ np.ones(n * n)
    matrix = laplacian - diagonal(wavenumber**2 + walls * (1 + 1j * wavenumber))
    source = np.zeros(shape)
    source[n // 3, n // 4] = 1
    return System(matrix, source.ravel(), inner_points(shape))


def helmholtz3d(n: int, rng: Random) -> System:
    """Undamped waves in a closed room, 12 points a wavelength: real, indefinite."""
    shape = (n, n, n)
    wavenumber = 2 * np.pi / 12 * np.exp(0.1 * smooth_noise(shape, n / 10, rng))
    source = np.zeros(shape)
    source[n // 3, n // 4, n // 2] = 1
    matrix = dirichlet_laplacian(shape) - diagonal(wavenumber**2)
    return System(matrix, source.ravel(), inner_points(shape))


def hermitian(n: int, rng: Random) -> System:
    """A lattice Laplacian in a random magnetic field: complex Hermitian, definite."""
    shape = (n, n)
    matrix = 1e-4 * sp.eye_array(n * n, dtype=complex)
    for axis in range(2):
        links = jump(shape, axis)
        phases = diagonal(np.exp(0.3j * rng.standard_normal(links.shape[0])))
        covariant = phases @ links.maximum(0) + links.minimum(0)
        matrix = matrix + covariant.conj().T @ covariant
    source = rng.standard_normal(n * n) + 1j * rng.standard_normal(n * n)
    return System((matrix + matrix.conj().T) / 2, source, inner_points(shape))
