"""A cantilever under its own weight, with scikit-fem."""

from typing import Any

import numpy as np
import skfem
import sparsum
from skfem.models.elasticity import lame_parameters, linear_elasticity

LENGTH, YOUNG = 8.0, 1e4


def weight(v: Any, _: Any) -> Any:
    return -v[2]


def tip_deflection(cells: int = 6) -> float:
    across = np.linspace(0, 1, cells + 1)
    along = np.linspace(0, LENGTH, 8 * cells + 1)
    mesh = skfem.MeshHex.init_tensor(along, across, across)
    basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHex1()), intorder=2)
    stiffness = linear_elasticity(*lame_parameters(YOUNG, 0.3)).assemble(basis)
    load = skfem.LinearForm(weight).assemble(basis)
    system = skfem.condense(stiffness, load, D=basis.get_dofs(lambda x: x[0] == 0))

    # Was: u = skfem.solve(*system)
    u = skfem.solve(*system, solver=sparsum.solve)

    return float(-u[basis.nodal_dofs[2]].min())


if __name__ == "__main__":
    print(f"deflection {tip_deflection():.6f}")
    print(f"beam theory {1.5 * LENGTH**4 / YOUNG:.6f}")
