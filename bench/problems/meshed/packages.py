"""Systems from scikit-fem and pandapower."""

import numpy as np
import scipy.sparse as sp

from ..common import Random, System
from .assembly import mesh_of
from .shapes import channel


def plate(scale: float, rng: Random) -> System:
    """scikit-fem: a Kirchhoff plate of Morley triangles, clamped on its three posts."""
    import skfem
    from skfem.helpers import dd, ddot, trace

    source = mesh_of(channel(rng, 0.004 / scale**0.5), 0.01, scale, dim=2).ngmesh
    corners = source.Elements2D().NumPy()["nodes"][:, :3] - 1
    mesh = skfem.MeshTri(
        np.array(source.Coordinates().T, order="C"), np.array(corners.T, order="C")
    )
    basis = skfem.Basis(mesh, skfem.ElementTriMorley(), intorder=2)
    bending = skfem.BilinearForm(
        lambda u, v, _: 0.7 * ddot(dd(u), dd(v)) + 0.3 * trace(dd(u)) * trace(dd(v))
    )
    weight = skfem.LinearForm(lambda v, _: -1.0 * v)
    posts = mesh.facets_satisfying(
        lambda p: (abs(p[0] - 2) < 1.9) & (abs(p[1] - 0.5) < 0.45), boundaries_only=True
    )
    a, b = skfem.condense(
        bending.assemble(basis),
        weight.assemble(basis),
        D=basis.get_dofs(posts),
        expand=False,
    )
    return System(a, b)


def hex20(scale: float, rng: Random) -> System:
    """scikit-fem: a steel cantilever of jiggled bricks with 20 nodes, under its weight."""
    import skfem
    from skfem.models.elasticity import lame_parameters, linear_elasticity

    side = max(2, round(16 * scale ** (1 / 3)))
    mesh = skfem.MeshHex.init_tensor(*(np.arange(k * side + 1) for k in (3, 1, 1)))
    wall = mesh.facets_satisfying(lambda p: p[0] == 0)
    mesh = skfem.MeshHex(mesh.p + rng.uniform(-0.15, 0.15, mesh.p.shape), mesh.t)
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHexS2()), intorder=4)
    a, b = skfem.condense(
        linear_elasticity(*lame_parameters(2e11, 0.3)).assemble(basis),
        skfem.LinearForm(lambda v, _: -1.0 * v[2]).assemble(basis),
        D=basis.get_dofs(wall),
        expand=False,
    )
    return System(a, b)


def grid(scale: float, rng: Random) -> System:
    """pandapower: the load-flow Jacobian of 9241 European buses. It has one size."""
    import pandapower
    import pandapower.networks

    net = pandapower.networks.case9241pegase()
    pandapower.runpp(net, numba=False)
    state = net._ppc["internal"]
    power = state["Sbus"] * rng.normal(0.02, 0.005, state["Sbus"].size)
    pv, pq = state["pv"], state["pq"]
    change = np.concatenate([power[pv].real, power[pq].real, power[pq].imag])
    return System(sp.csr_matrix(state["J"]), change)
