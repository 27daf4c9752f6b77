"""Elastic bodies, alone and coupled."""

import ngsolve as ng
import numpy as np
import scipy.sparse as sp
from netgen import occ
from ngsolve import CF, div, ds, dx, grad, x, y

from ..common import Array, Random, System
from .assembly import assemble, by_node, hooke, mesh_of, nodes_of, solid
from .shapes import bracket_shape, drill, ground, housing


def bracket(
    order: int, nodal: bool, interleave: bool, scale: float, rng: Random
) -> System:
    """Steel, in SI units."""
    h, splits = (0.0011, 1) if order == 1 else (0.0023, 0)
    system = solid(
        mesh_of(bracket_shape(rng), h, scale, splits=splits), order, nodal, 2.1e11, 0.3
    )
    return by_node(system) if interleave else system


def shell(scale: float, rng: Random) -> System:
    """A tube with a window, 100 times as wide as its wall: one layer of ten-node tetrahedra."""
    tube = drill((0, 0, 0), occ.X, 0.1, 0.6) - drill((-1, 0, 0), occ.X, 0.098, 3)
    tube.faces.Min(occ.X).name, tube.faces.Max(occ.X).name = "fixed", "loaded"
    tube -= drill((rng.uniform(0.25, 0.35), 0, 0), occ.Z, 0.04, 1)
    return by_node(solid(mesh_of(tube, 0.0082, scale**1.5), 2, True, 7e10, 0.33))


def rubber(scale: float, rng: Random) -> System:
    """The flange in ten-node tetrahedra, with a Poisson's ratio of 0.499."""
    shape = housing(rng)
    shape.faces.Min(occ.Z).name, shape.faces.Max(occ.Z).name = "fixed", "loaded"
    return by_node(solid(mesh_of(shape, 0.046, scale), 2, True, 5e6, 0.499))


def tied(scale: float, rng: Random) -> System:
    """The P1 bracket in two copies, the second held only by multipliers that tie it on."""
    mesh = mesh_of(bracket_shape(rng), 0.0016, scale, splits=1)
    space = ng.VectorH1(mesh, order=1)
    u, v = space.TnT()
    load = CF((2e5, 1e5, -1e6)) * v * ds("loaded")
    part = by_node(assemble(space, hooke(u, v, 2.1e11, 0.3), load))
    xyz = nodes_of(ng.H1(mesh, order=1))
    n = part.rhs.size

    def rows_of(nodes: Array) -> sp.csr_matrix:
        return sp.identity(n, format="csr")[
            (3 * np.flatnonzero(nodes)[:, None] + [0, 1, 2]).ravel()
        ]

    # The copy is mirrored in the plane z = 0, where the two touch.
    mirror = sp.diags(np.tile([1.0, 1.0, -1.0], n // 3))
    touch = rows_of(abs(xyz[:, 2]) < 1e-9)
    wall = rows_of((abs(xyz[:, 0]) < 1e-9) & (xyz[:, 2] > 0.02))
    stiffness = sp.block_diag([part.matrix, mirror @ part.matrix @ mirror])
    ties = sp.bmat([[touch, -touch], [wall, None]])
    matrix = sp.bmat([[stiffness, ties.T], [ties, None]], "csr")
    return System(matrix, np.concatenate([part.rhs, part.rhs, np.zeros(ties.shape[0])]))


def biot(scale: float, rng: Random) -> System:
    """One day of consolidation under a surface load: P2 displacement, P1 pressure, SI units."""
    mesh = mesh_of(ground(rng), 3.2, scale)
    young = mesh.MaterialCF({"sand": 5e7, "clay": 1e7, "rock": 5e9})
    mobility = mesh.MaterialCF({"sand": 1e-9, "clay": 1e-14, "rock": 1e-12})
    moved = ng.VectorH1(mesh, order=2, dirichlet="base|side")
    space = moved * ng.H1(mesh, order=1, dirichlet="top|well")
    (u, p), (v, q) = space.TnT()
    left = hooke(u, v, young, 0.3) - (p * div(v) + q * div(u)) * dx
    left -= (1e-10 * p * q + 86400 * mobility * grad(p) * grad(q)) * dx
    return assemble(
        space, left, -1e5 * ng.exp(-(x * x + y * y) / 200) * v[2] * ds("top")
    )
