"""The workloads of docs/performance.md."""

import itertools

import numpy as np
import scipy.ndimage
import scipy.sparse as sp

from .common import (
    Array,
    Random,
    System,
    band,
    diagonal,
    dirichlet_laplacian,
    jump,
    on_axis,
)


def finite_volume(k: Array, axis_weights: tuple[float, ...]) -> sp.csr_array:
    """Diffusion with cell coefficients k and closed walls: singular."""
    terms = []
    for axis, weight in enumerate(axis_weights):
        d = jump(k.shape, axis)
        terms.append(d.T @ diagonal(2 * weight / (abs(d) @ (1 / k.ravel()))) @ d)
    return sp.csr_array(sum(terms))


def assemble(dofs: Array, local: Array, size: int) -> sp.csr_array:
    width = dofs.shape[1]
    rows, cols = np.repeat(dofs, width, axis=1), np.tile(dofs, width)
    return sp.csr_array((local.ravel(), (rows.ravel(), cols.ravel())), (size, size))


def corner(index: Array, offset: tuple[int, ...]) -> Array:
    """The node at one corner of every grid cell."""
    return index[
        tuple(slice(o, m - 1 + o) for o, m in zip(offset, index.shape))
    ].ravel()


def poisson(n: int, rng: Random) -> System:
    """Seven-point Laplacian, unit right-hand side."""
    return System(dirichlet_laplacian((n, n, n)), np.ones(n**3))


def tetra(n: int, rng: Random) -> System:
    """Linear elements on a jittered tetrahedral mesh, numbered irregularly."""
    index = np.arange((n + 2) ** 3, dtype=np.int32).reshape((n + 2,) * 3)
    xyz = np.indices(index.shape).reshape(3, -1).T + rng.uniform(
        -0.2, 0.2, (index.size, 3)
    )
    a = sp.csr_array((index.size, index.size))
    for order in itertools.permutations(range(3)):
        path = [tuple(int(axis in order[:s]) for axis in range(3)) for s in range(4)]
        nodes = np.stack([corner(index, p) for p in path], axis=1)
        edges = xyz[nodes[:, 1:]] - xyz[nodes[:, :1]]
        grad = np.linalg.inv(edges).transpose(0, 2, 1)
        grad = np.concatenate([-grad.sum(1, keepdims=True), grad], axis=1)
        volume = abs(np.linalg.det(edges))[:, None, None] / 6
        a += assemble(nodes, volume * (grad @ grad.transpose(0, 2, 1)), index.size)
    inner = index[1:-1, 1:-1, 1:-1].ravel()
    inner = inner[
        np.argsort(np.arange(inner.size) + rng.uniform(0, 4 * n * n, inner.size))
    ]
    a = a[inner][:, inner]
    return System(((a + a.T) / 2).tocsr(), rng.uniform(0, 1, inner.size))


def reservoir(n: int, rng: Random) -> System:
    """Layered log-normal permeability over about eight decades, two wells."""
    field = scipy.ndimage.gaussian_filter(rng.normal(size=(n, n, n)), (0.5, 3, 3))
    k = np.exp(2.3 * field / field.std())
    wells, rhs = np.zeros_like(k), np.zeros_like(k)
    wells[:, 0, 0], wells[:, -1, -1] = k[:, 0, 0], k[:, -1, -1]
    rhs[:, 0, 0] = k[:, 0, 0]
    return System(finite_volume(k, (10, 1, 1)) + diagonal(wells), rhs.ravel())


def pressure(n: int, rng: Random) -> System:
    """Two-phase pressure equation: negative semidefinite, consistent right-hand side."""
    field = scipy.ndimage.gaussian_filter(rng.normal(size=(n, n, n)), n / 16)
    k = np.where(field > field.std(), 1.0, 1e-3)
    rhs = rng.normal(size=n**3)
    return System(-finite_volume(k, (1, 1, 1)), rhs - rhs.mean())


def convection(n: int, rng: Random) -> System:
    """Upwind transport in a recirculating flow, cell Peclet number up to 100."""
    shape = (n, n, n)
    z, y, x = np.pi * (np.indices(shape).reshape(3, -1) + 1) / (n + 1)
    flow = (
        0.3 * np.sin(2 * x) * np.sin(z),
        -np.cos(x) * np.sin(y),
        np.sin(x) * np.cos(y),
    )
    a = dirichlet_laplacian(shape)
    backward = band([-1, 1], n, n)
    for axis, v in enumerate(flow):
        a += diagonal(100 * np.maximum(v, 0)) @ on_axis(shape, axis, backward)
        a += diagonal(100 * np.maximum(-v, 0)) @ on_axis(shape, axis, backward.T)
    return System(a, rng.uniform(0, 1, n**3))


def momentum(n: int, rng: Random) -> System:
    """An implicit step of a lid-driven cavity's velocity: Courant number 1, diffusion number 10."""
    steady = convection(n, rng).matrix
    diffusion = dirichlet_laplacian((n, n, n))
    rhs = np.zeros((n, n, n))
    rhs[-1] = rng.uniform(0.9, 1.1, (n, n))
    return System(
        sp.eye_array(n**3) + 10 * diffusion + (steady - diffusion) / 100, rhs.ravel()
    )


def pinned(n: int, rng: Random) -> System:
    """A closed cavity's pressure, fixed as CFD codes do: by doubling one cell's diagonal."""
    a = -finite_volume(np.full((n, n, n), 1.639e-8), (1, 1, 1))
    _, y, x = (np.indices((n, n, n)).reshape(3, -1) + 0.5) / n
    rhs = np.cos(np.pi * x) * np.exp(4 * y) * rng.normal(1, 0.1, n**3)
    return System(a + sp.csr_array(([a[0, 0]], ([0], [0])), a.shape), rhs - rhs.mean())


def hexahedron_stiffness(poisson_ratio: float) -> Array:
    lam = poisson_ratio / ((1 + poisson_ratio) * (1 - 2 * poisson_ratio))
    mu = 1 / (2 * (1 + poisson_ratio))
    signs = np.array(list(itertools.product((-1, 1), repeat=3)))
    k = np.zeros((8, 3, 8, 3))
    for point in signs / np.sqrt(3):
        hat = (1 + signs * point) / 2
        g = signs * hat.prod(1, keepdims=True) / hat
        k += lam * np.einsum("ai,bj->aibj", g, g) + mu * np.einsum("aj,bi->aibj", g, g)
        k += mu * np.einsum("ak,bk,ij->aibj", g, g, np.eye(3))
    return k.reshape(24, 24) / 8


def elasticity(n: int, rng: Random) -> System:
    """A 4n x n x n cantilever of trilinear bricks, three unknowns a node."""
    index = np.arange((4 * n + 1) * n * n, dtype=np.int32).reshape(4 * n + 1, n, n)
    nodes = np.stack(
        [corner(index, o) for o in itertools.product((0, 1), repeat=3)], axis=1
    )
    dofs = (3 * nodes[:, :, None] + np.arange(3, dtype=np.int32)).reshape(-1, 24)
    young = rng.uniform(1, 3, (len(dofs), 1, 1))
    clamped = 3 * n * n
    a = assemble(dofs, young * hexahedron_stiffness(0.3), 3 * index.size)[
        clamped:, clamped:
    ]
    coords = np.indices(index.shape).reshape(3, -1).T[n * n :].astype(float)
    return System(
        ((a + a.T) / 2).tocsr(), np.tile([0.0, 0.0, -1.0], len(coords)), coords
    )


def stokes(n: int, rng: Random) -> System:
    """Staggered Stokes flow in a closed box: zero pressure block last, singular."""
    faces = [tuple(n - (a == axis) for a in range(3)) for axis in range(3)]
    viscous = sp.block_diag([dirichlet_laplacian(shape) for shape in faces])
    gradient = sp.vstack([jump((n, n, n), axis) for axis in range(3)]) / n
    force = [
        scipy.ndimage.gaussian_filter(rng.normal(size=shape), n / 8).ravel()
        for shape in faces
    ]
    a = sp.block_array([[viscous, gradient], [gradient.T, None]], format="csr")
    return System(a, np.concatenate([*force, np.zeros(n**3)]))


def helmholtz(n: int, rng: Random) -> System:
    """Damped waves, complex symmetric, about 20 points a wavelength."""
    shift = (1 - 0.3j) * (2 * np.pi / 20) ** 2 * rng.uniform(0.8, 1.2, n**3)
    rhs = np.zeros((n, n, n), complex)
    rhs[n // 2, n // 3, n // 4] = 1
    return System(dirichlet_laplacian((n, n, n)) - diagonal(shift), rhs.ravel())
