from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

# Debian's petsc4py belongs to Debian's Python.
PETSC = "/usr/lib/petsc/lib/python3/dist-packages"
START = """
import numpy as np
from petsc4py import PETSc
def load(kind, name):
    return kind().load(PETSc.Viewer().createBinary(name, "r"))
"""


def petsc(scratch, code, ranks=1):
    Path("script.py").write_text(START + code)
    launcher = f"mpirun --oversubscribe -n {ranks}"
    scratch.run(f"{launcher} /usr/bin/python3 script.py", PYTHONPATH=PETSC)


def test_petsc_reads_what_is_written(scratch, real):
    scratch.write(real, "A.petsc")
    scratch.write(real.data, "b.dat", "--to petsc")
    petsc(
        scratch,
        "p, j, v = load(PETSc.Mat, 'A.petsc').getValuesCSR()\n"
        "np.savez('back', p=p, j=j, v=v, b=load(PETSc.Vec, 'b.dat').array)",
    )
    back = np.load("back.npz")
    scratch.same(sp.csr_array((back["v"], back["j"], back["p"]), real.shape), real)
    scratch.same(back["b"], real.data)


@pytest.mark.parametrize("ranks", [1, 2])
def test_every_viewer_is_read(scratch, ranks):
    upper = sp.triu(np.random.default_rng(1).integers(-9, 9, (8, 8)) / 4) + 9 * sp.eye(
        8
    )
    a, b = sp.csr_array(upper + upper.T), np.arange(8) / 2
    scratch.write(a, "A.petsc")
    scratch.write(b, "b.petsc")
    kinds = ["aij", "baij", "sbaij", "dense"]
    petsc(
        scratch,
        f"""
for kind in {kinds}:
    a = PETSc.Mat().create()
    a.setType(kind)
    a.setBlockSize(2)
    a.load(PETSc.Viewer().createBinary("A.petsc", "r"))
    for form in ("DEFAULT", "ASCII_MATLAB", "binary"):
        create = PETSc.Viewer().createBinary if form == "binary" else PETSc.Viewer().createASCII
        viewer = create(kind + "." + form, "w")
        viewer.pushFormat(getattr(PETSc.Viewer.Format, form, 0))
        load(PETSc.Vec, "b.petsc").view(viewer)
        a.view(viewer)
        viewer.destroy()
""",
        ranks,
    )
    for kind in kinds:
        for form in ("DEFAULT", "ASCII_MATLAB", "binary"):
            scratch.run(
                f"solve {kind}.{form} {'--mirror' * (kind == 'sbaij')} --strict -o x.npy"
            )
            np.testing.assert_allclose(a @ np.load("x.npy"), b, atol=1e-7)


HYPRE = """
#include <HYPRE.h>
#include <HYPRE_IJ_mv.h>
int main(int count, char **words) {
    HYPRE_IJMatrix a;
    HYPRE_IJVector b;
    MPI_Init(&count, &words);
    HYPRE_Init();
    int fault = HYPRE_IJMatrixRead("A", MPI_COMM_WORLD, HYPRE_PARCSR, &a)
        || HYPRE_IJVectorRead("b", MPI_COMM_WORLD, HYPRE_PARCSR, &b)
        || HYPRE_IJMatrixPrint(a, "A_back") || HYPRE_IJVectorPrint(b, "b_back");
    MPI_Finalize();
    return fault;
}
"""


def test_hypre_reads_what_is_written_and_writes_what_is_read(scratch, real):
    scratch.write(real, "A.00000")
    scratch.write(real.data, "b.00000")
    Path("copy.c").write_text(HYPRE)
    scratch.run(
        "mpicc -I/usr/include/hypre copy.c -lHYPRE -o copy && mpirun -n 1 ./copy"
    )
    # hypre prints 15 digits.
    np.testing.assert_allclose(scratch.read("A_back").toarray(), real.toarray(), 1e-14)
    np.testing.assert_allclose(scratch.read("b_back").ravel(), real.data, 1e-14)
