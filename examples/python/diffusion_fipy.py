"""A wave of concentration that decays in a closed box, with FiPy."""

import fipy
import numpy as np
import sparsum
from fipy.solvers.scipy import LinearLUSolver

CELLS, STEPS, STEP = 16, 10, 1e-3


class Sparsum(LinearLUSolver):  # type: ignore[misc]
    _solve_ = staticmethod(lambda L, x, b: sparsum.solve(L, b, x))


def amplitude() -> float:
    width = 1 / CELLS
    mesh = fipy.Grid3D(dx=width, dy=width, dz=width, nx=CELLS, ny=CELLS, nz=CELLS)
    wave = np.cos(np.pi * mesh.cellCenters.value).prod(axis=0)
    concentration = fipy.CellVariable(mesh=mesh, value=wave)
    equation = fipy.TransientTerm() == fipy.DiffusionTerm(coeff=1.0)
    for _ in range(STEPS):
        # Was: equation.solve(concentration, dt=STEP)
        equation.solve(concentration, dt=STEP, solver=Sparsum())
    return float(concentration.value @ wave / (wave @ wave))


if __name__ == "__main__":
    print(f"amplitude {amplitude():.6f}")
    print(f"exact {np.exp(-3 * np.pi**2 * STEPS * STEP):.6f}")
