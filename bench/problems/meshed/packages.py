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
