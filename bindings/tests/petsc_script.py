"""An ordinary petsc4py script. It prints the reason, the iterations and the error."""

from petsc4py import PETSc

SIDE = 60
a = PETSc.Mat().createAIJ(SIDE**2, nnz=(5, 5))
for row in range(*a.getOwnershipRange()):
    a[row, row] = 4
    for column in (row - SIDE, row - 1, row + 1, row + SIDE):
        if 0 <= column < SIDE**2:
            a[row, column] = -1
a.assemble()
x, exact = a.createVecs()
exact.setRandom()
ksp = PETSc.KSP().create()
ksp.setOperators(a)
ksp.setFromOptions()
ksp.solve(a * exact, x)
reason = "CONVERGED" if ksp.getConvergedReason() > 0 else "DIVERGED"
PETSc.Sys.Print(
    "result",
    reason,
    ksp.getIterationNumber(),
    (x - exact).norm(PETSc.NormType.INFINITY),
)
