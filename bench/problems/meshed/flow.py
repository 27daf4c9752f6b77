"""Viscous flow, transport and flow in the ground."""

import ngsolve as ng
import numpy as np
from ngsolve import CF, InnerProduct, div, ds, dx, grad, x, y, z

from ..common import Random, System
from .assembly import Form, Space, assemble, mesh_of
from .shapes import channel, duct, ground, housing


def inflow(space: Space, profile: Form) -> Form:
    state = ng.GridFunction(space)
    state.components[0].Set(profile, definedon=space.mesh.Boundaries("inlet"))
    return state


def taylor_hood(mesh: ng.Mesh) -> Space:
    return ng.VectorH1(mesh, order=2, dirichlet="inlet|wall|body") * ng.H1(
        mesh, order=1
    )


def viscous(space: Space, viscosity: float) -> Form:
    (u, p), (v, q) = space.TnT()
    return (
        viscosity * InnerProduct(ng.Grad(u), ng.Grad(v)) - p * div(v) - q * div(u)
    ) * dx


def pipe_flow(reynolds: float, scale: float, rng: Random) -> System:
    """Taylor-Hood in the duct: Stokes, or an Oseen step from undisturbed pipe flow."""
    space = taylor_hood(mesh_of(duct(rng), 0.062 if reynolds else 0.052, scale))
    (u, _), (v, q) = space.TnT()
    profile = CF((2 - 8 * (y * y + z * z), 0, 0))
    left = viscous(space, 1 / reynolds if reynolds else 1)
    if reynolds:
        left += (ng.Grad(u) * profile) * v * dx
    return assemble(space, left, 1e-30 * q * dx, inflow(space, profile))


def newton(scale: float, rng: Random) -> System:
    """A Newton step of plane Navier-Stokes, Re 500 on the width, from a coarse Picard state."""
    seed, profile = rng.integers(2**32), CF((6 * y * (1 - y), 0))

    def space_at(size: float) -> Space:
        shape = channel(np.random.default_rng(seed), 0.003 / size**0.5)
        return taylor_hood(mesh_of(shape, 0.012, size, dim=2))

    coarse = space_at(0.04)
    rough = inflow(coarse, profile)
    (u, _), (v, _) = coarse.TnT()
    picard = ng.BilinearForm(
        viscous(coarse, 2e-3) + (ng.Grad(u) * rough.components[0]) * v * dx
    )
    for _ in range(6):
        a = picard.Assemble().mat
        rough.vec.data -= a.Inverse(coarse.FreeDofs(), inverse="umfpack") * (
            a * rough.vec
        )

    space = space_at(scale)
    state = ng.GridFunction(space)
    # The coarse posts are polygons inside the fine ones, so every point is found.
    for fine, old in zip(state.components, rough.components):
        fine.Set(old)
    w, r = state.components
    (u, _), (v, q) = space.TnT()
    left = viscous(space, 2e-3) + (ng.Grad(u) * w + ng.Grad(w) * u) * v * dx
    residual = 2e-3 * InnerProduct(ng.Grad(w), ng.Grad(v)) + (ng.Grad(w) * w) * v
    return assemble(space, left, (r * div(v) + q * div(w) - residual) * dx)


def supg(scale: float, rng: Random) -> System:
    """P1 heat transport by a swirling flow in the duct, Peclet number 10^5, hot obstacles."""
    mesh = mesh_of(duct(rng), 0.018, scale, splits=2 if scale > 0.5 else 1)
    space = ng.H1(mesh, order=1, dirichlet="inlet|body")
    u, v = space.TnT()
    wind = (1.02 - 4 * (y * y + z * z)) * CF((2, -4 * z, 4 * y))
    tau = ng.specialcf.mesh_size / (2 * ng.Norm(wind))
    left = (1e-5 * grad(u) * grad(v) + wind * grad(u) * (v + tau * wind * grad(v))) * dx
    hot = ng.GridFunction(space)
    hot.Set(1, definedon=mesh.Boundaries("body"))
    return assemble(space, left, 1e-3 * v * ds("wall"), hot)


def dg_upwind(scale: float, rng: Random) -> System:
    """Steady transport of a plume without diffusion: upwind, quadratic on each triangle."""
    mesh = mesh_of(channel(rng, 0.004 / scale**0.5), 0.014, scale, dim=2)
    space = ng.L2(mesh, order=2, dgjumps=True)
    u, v = space.TnT()
    wind = CF((1, 0.6 * ng.sin(4 * x)))
    through = wind * ng.specialcf.normal(2)
    left = (0.01 * u * v - u * wind * grad(v)) * dx
    left += (
        through * ng.IfPos(through, u, u.Other()) * (v - v.Other()) * dx(skeleton=True)
    )
    left += ng.IfPos(through, through, 0) * u * v * ds(skeleton=True)
    plume = ng.exp(-50 * (y - 0.5) ** 2 - 50 * x * x)
    return assemble(
        space, left, ng.IfPos(through, 0, -through) * plume * v * ds(skeleton=True)
    )


def darcy(scale: float, rng: Random) -> System:
    """Mixed RT0/P0 flow to a well, with conductivities over five decades."""
    mesh = mesh_of(ground(rng), 1.9, scale)
    resistance = mesh.MaterialCF({"sand": 1e4, "clay": 1e9, "rock": 1e6})
    space = ng.HDiv(mesh, order=0, dirichlet="top|base") * ng.L2(mesh, order=0)
    (u, p), (v, q) = space.TnT()
    left = (resistance * u * v - p * div(v) - q * div(u)) * dx
    return assemble(space, left, 10 * v.Trace() * ng.specialcf.normal(3) * ds("well"))


def graddiv(scale: float, rng: Random) -> System:
    """Lowest-order H(div) in the flange, with a unit mass term."""
    space = ng.HDiv(
        mesh_of(housing(rng), 0.036, scale, splits=1), order=0, dirichlet="bore"
    )
    u, v = space.TnT()
    return assemble(
        space, (div(u) * div(v) + u * v) * dx, CF((x * z, y, ng.sin(3 * x))) * v * dx
    )
