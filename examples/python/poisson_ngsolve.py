"""Poisson's equation in a cube with cubic elements, with NGSolve."""

import ngsolve as ng
import numpy as np
import scipy.sparse as sp
import sparsum


def error(size: float = 0.15) -> float:
    mesh = ng.Mesh(ng.unit_cube.GenerateMesh(maxh=size))
    space = ng.H1(mesh, order=3, dirichlet=".*")
    u, v = space.TnT()
    exact = ng.sin(np.pi * ng.x) * ng.sin(np.pi * ng.y) * ng.sin(np.pi * ng.z)
    a = ng.BilinearForm(ng.grad(u) * ng.grad(v) * ng.dx).Assemble()
    f = ng.LinearForm(3 * np.pi**2 * exact * v * ng.dx).Assemble()
    solution, free = ng.GridFunction(space), np.flatnonzero(list(space.FreeDofs()))

    # Was: solution.vec.data = a.mat.Inverse(space.FreeDofs()) * f.vec
    matrix = sp.csr_array(a.mat.CSR())[free][:, free]
    solution.vec.FV().NumPy()[free] = sparsum.solve(matrix, f.vec.FV().NumPy()[free])

    return float(np.sqrt(ng.Integrate((solution - exact) ** 2, mesh, order=8)))


if __name__ == "__main__":
    print(f"error {error():.3e}")
