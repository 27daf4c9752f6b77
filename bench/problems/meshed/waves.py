"""Magnetic fields and sound."""

import ngsolve as ng
import numpy as np
from netgen import occ
from ngsolve import CF, curl, ds, dx, grad, x, y

from ..common import Random, System
from .assembly import assemble, free, mesh_of, to_scipy
from .shapes import housing, inductor

MU0 = 4e-7 * np.pi


def magnet(order: int, hertz: float, scale: float, rng: Random) -> System:
    """The inductor's vector potential: static with a small gauge term, or with eddy currents."""
    splits = int(order == 0 and scale > 0.5)
    near = (0.005 * order if order else 0.0032) * scale ** (-1 / 3) * 2**splits
    mesh = mesh_of(inductor(rng, near), 0.025, scale, splits=splits)
    space = ng.HCurl(mesh, order=order, dirichlet="far", complex=hertz > 0)
    u, v = space.TnT()
    reluctivity = mesh.MaterialCF({"iron": 1e-3 / MU0}, default=1 / MU0)
    left = reluctivity * curl(u) * curl(v) * dx + 1e-2 / MU0 * u * v * dx
    if hertz:
        sigma = mesh.MaterialCF({"plate": 3.5e7, "iron": 1e5}, default=0)
        left += 2j * np.pi * hertz * sigma * u * v * dx
    current = 1e6 * CF((-y, x, 0)) / ng.sqrt(x * x + y * y)
    system = assemble(space, left, current * v * dx("coil"))
    if order == 0 and not hertz:
        gradient = to_scipy(space.CreateGradient()[0])[free(space)]
        ends = np.stack(
            [gradient.indices[gradient.data * sign > 0] for sign in (-1, 1)], axis=1
        )
        system.edges = np.hstack([ends, *np.array(mesh.ngmesh.Coordinates())[ends.T]])
    return system


def scatter(scale: float, rng: Random) -> System:
    """P2 sound round the flange, in an absorbing ball; ten unknowns to a wavelength."""
    ball = occ.Sphere((0, 0, 0.4), 1.7)
    ball.faces.name = "far"
    mesh = mesh_of(ball - housing(rng), 0.085, scale)
    space = ng.H1(mesh, order=2, complex=True)
    u, v = space.TnT()
    k = 2 * np.pi / (5 * 0.085) * scale ** (1 / 3)
    left = (grad(u) * grad(v) - k * k * u * v) * dx - 1j * k * u * v * ds("far")
    return assemble(space, left, v * ds("bore"))
