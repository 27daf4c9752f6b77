"""Meshing and assembly with NGSolve."""

from typing import Any

import ngsolve as ng
import numpy as np
import scipy.sparse as sp
from netgen import occ
from ngsolve import CF, InnerProduct, div, ds, dx, x, y, z

from ..common import Array, System, interleaving

Form = Any  # NGSolve's expressions, spaces and shapes have no type stubs.
Shape = Any
Space = Any


def mesh_of(
    shape: Shape, h: float, scale: float, dim: int = 3, splits: int = 0
) -> ng.Mesh:
    """A mesh of width h at scale 1. Splitting a coarser one is faster than meshing it."""
    h *= scale ** (-1 / dim) * 2**splits
    mesh = occ.OCCGeometry(shape, dim=dim).GenerateMesh(maxh=h, curvaturesafety=1.5)
    for _ in range(splits):
        mesh.Refine()
    return ng.Mesh(mesh)


def to_scipy(matrix: Any) -> sp.csr_matrix:
    values, columns, offsets = (np.array(part) for part in matrix.CSR())
    return sp.csr_matrix((values, columns, offsets), (matrix.height, matrix.width))


def free(space: Space) -> Array:
    return np.flatnonzero(np.fromiter(space.FreeDofs(), bool, space.ndof))


def assemble(space: Space, left: Form, right: Form, lift: Form | None = None) -> System:
    """The system of the free unknowns. `lift` holds the values of the fixed ones."""
    a = to_scipy(ng.BilinearForm(left).Assemble().mat)
    b = np.array(ng.LinearForm(right).Assemble().vec.FV().NumPy())
    if lift is not None:
        b -= a @ lift.vec.FV().NumPy()
    keep = free(space)
    return System(a[keep][:, keep], b[keep])


def strain(u: Form) -> Form:
    return ng.Sym(ng.Grad(u))


def hooke(u: Form, v: Form, young: Form, poisson: float) -> Form:
    mu, lam = (
        young / (2 + 2 * poisson),
        young * poisson / (1 + poisson) / (1 - 2 * poisson),
    )
    return (2 * mu * InnerProduct(strain(u), strain(v)) + lam * div(u) * div(v)) * dx


def nodes_of(space: Space) -> Array:
    """Where the unknowns of a nodal scalar space are, fixed ones too."""
    field = ng.GridFunction(space)
    columns = []
    for axis in (x, y, z):
        field.Set(axis)
        columns.append(np.array(field.vec.FV().NumPy()))
    return np.stack(columns, axis=1)


def by_node(system: System) -> System:
    """From NGSolve's order (all x, all y, all z) to that of most other codes."""
    order = interleaving(3, system.rhs.size // 3)
    return System(system.matrix[order][:, order], system.rhs[order], system.coordinates)


def solid(
    mesh: ng.Mesh, order: int, nodal: bool, young: float, poisson: float
) -> System:
    """Clamped on `fixed`, with an oblique traction on `loaded`."""
    options = {"nodalp2": True} if nodal and order == 2 else {}
    space = ng.VectorH1(mesh, order=order, dirichlet="fixed", **options)
    u, v = space.TnT()
    load = CF((0.2, 0.1, -1)) * (5e-6 * young) * v * ds("loaded")
    system = assemble(space, hooke(u, v, young, poisson), load)
    if nodal:
        scalar = ng.H1(mesh, order=order, dirichlet="fixed", **options)
        system.coordinates = nodes_of(scalar)[free(scalar)]
    return system
