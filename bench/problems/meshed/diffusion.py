"""Heat and other scalar diffusion."""

import ngsolve as ng
import numpy as np
from netgen import occ
from netgen.meshing import BoundaryLayerParameters
from ngsolve import ds, dx, grad, x, y

from ..common import Random, System
from .assembly import assemble, mesh_of
from .shapes import drill, housing, named


def heat(scale: float, rng: Random) -> System:
    """P1: a chip on a board under a pinned copper sink; cooled by convection alone."""
    board = named(occ.Box((-0.03, -0.03, -0.002), (0.03, 0.03, 0)), "board")
    chip = named(occ.Box((-0.008, -0.008, 0), (0.008, 0.008, 0.001)), "chip")
    paste = named(occ.Box((-0.008, -0.008, 0.001), (0.008, 0.008, 0.0012)), "paste")
    sink = occ.Box((-0.02, -0.02, 0.0012), (0.02, 0.02, 0.006))
    for i, j in np.ndindex(3, 3):
        foot = 0.013 * np.array([i - 1, j - 1]) + rng.uniform(-5e-4, 5e-4, 2)
        sink += drill((foot[0], foot[1], 0.006), occ.Z, 0.004, 0.02)
    sink.faces.name = "cooled"
    shape = occ.Glue([board, chip, paste, named(sink, "sink")])
    mesh = mesh_of(shape, 0.00046, scale, splits=2 if scale > 0.5 else 1)
    k = mesh.MaterialCF({"board": 0.3, "chip": 150, "paste": 3, "sink": 400})
    space = ng.H1(mesh, order=1)
    u, v = space.TnT()
    left = k * grad(u) * grad(v) * dx + 50 * u * v * ds("cooled")
    return assemble(space, left, 1e8 * v * dx("chip") + 50 * 300 * v * ds("cooled"))


def poisson(order: int, nodal: bool, h: float, scale: float, rng: Random) -> System:
    """Higher orders in the flange, in the hierarchical or the nodal basis."""
    options = {"nodalp2": True} if nodal else {}
    space = ng.H1(
        mesh_of(housing(rng), h, scale), order=order, dirichlet="bolts", **options
    )
    u, v = space.TnT()
    return assemble(space, grad(u) * grad(v) * dx, v * dx + 5 * v * ds("bore"))


def layers(scale: float, rng: Random) -> System:
    """P1 pressure equation with prisms on the pipe's wall, thinner than wide by up to 2000."""
    pipe = drill((0, 0, 0), occ.X, 0.5, 3)
    pipe.faces.name = "wall"
    pipe.faces.Min(occ.X).name, pipe.faces.Max(occ.X).name = "inlet", "outlet"
    pipe -= occ.Sphere((0.9, rng.uniform(0.03, 0.08), 0), 0.2)
    prisms = BoundaryLayerParameters(
        boundary="wall",
        thickness=list(1.5e-5 * 1.45 ** np.arange(18)),
        project_boundaries="inlet|outlet",
        disable_curving=False,
    )
    h = 0.036 * scale ** (-1 / 2.2)
    mesh = ng.Mesh(occ.OCCGeometry(pipe).GenerateMesh(maxh=h, boundary_layers=[prisms]))
    space = ng.H1(mesh, order=1, dirichlet="outlet")
    u, v = space.TnT()
    return assemble(
        space, grad(u) * grad(v) * dx, v * ds("inlet") + ng.sin(6 * x) * y * v * dx
    )


def dg_diffusion(scale: float, rng: Random) -> System:
    """Symmetric interior penalty, linear on each tetrahedron of the flange."""
    mesh = mesh_of(housing(rng), 0.042, scale)
    space = ng.L2(mesh, order=1, dgjumps=True)
    u, v = space.TnT()
    n, penalty = ng.specialcf.normal(3), 20 / ng.specialcf.mesh_size
    jump_u, jump_v = u - u.Other(), v - v.Other()
    flux_u, flux_v = (n * (grad(w) + grad(w.Other())) / 2 for w in (u, v))
    left = grad(u) * grad(v) * dx
    left += (penalty * jump_u * jump_v - flux_u * jump_v - flux_v * jump_u) * dx(
        skeleton=True
    )
    bolts = ds(skeleton=True, definedon=mesh.Boundaries("bolts"))
    left += (penalty * u * v - n * grad(u) * v - n * grad(v) * u) * bolts
    return assemble(space, left, v * dx)
