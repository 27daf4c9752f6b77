"""The plug-in in programs that know nothing of it.

SPARSUM_PETSC4PY may name another environment than Debian's, such as conda-forge's.
"""

import os

import pytest

PLUG_IN = "-dll_append $PREFIX/lib/libsparsum_petsc.so"
WHOLE = "-ksp_type preonly -pc_type sparsum -ksp_rtol 1e-10"
CG = "-ksp_type cg -pc_type sparsum -ksp_rtol 1e-10 -pc_sparsum_method iterative -pc_sparsum_precond.coarse_enough 100"


@pytest.fixture(scope="module")
def program(shell):
    shell("mpicc $TESTS/petsc_program.c $(pkg-config --cflags --libs petsc) -o truss")


@pytest.fixture(params=[1, 2])
def truss(request, shell, program):
    def run(options, succeeds=True):
        line = f"mpirun --oversubscribe -n {request.param} ./truss {PLUG_IN} -mat_ignore_lower_triangular {options}"
        return shell(line, succeeds)

    return run


def results(output):
    lines = [line.split() for line in output.splitlines() if line.startswith("result")]
    assert lines, output
    return [
        (reason, int(iterations), float(error.rstrip(".")))
        for _, reason, iterations, error in lines
    ]


def solved(output):
    """The most iterations of any solve."""
    assert all(
        reason.startswith("CONVERGED") and error < 1e-5
        for reason, _, error in results(output)
    ), output
    return max(iterations for _, iterations, _ in results(output))


@pytest.mark.parametrize("kind", ["aij", "baij", "sbaij"])
def test_each_kind_of_matrix(truss, kind):
    assert solved(truss(f"{WHOLE} -mat_type {kind}")) == 1
    assert 2 < solved(truss(f"{CG} -mat_type {kind}")) < 80


@pytest.mark.parametrize(
    "krylov",
    [
        "gmres",
        "gmres -ksp_pc_side right",
        "bcgs -ksp_pc_side right",
        "fgmres",
        "fbcgs",
        "gcr",
    ],
)
def test_single_precision_does_not_mislead_a_krylov_method(truss, krylov):
    output = truss(f"{CG} -ksp_type {krylov} -ksp_rtol 1e-13")
    assert solved(output) < 200
    assert all(error < 1e-8 for _, _, error in results(output))


@pytest.mark.parametrize("help", ["-motions", "-coordinates", "-free"])
def test_the_motions_of_a_solid_are_taken(truss, help):
    named = f"{CG} -pc_sparsum_precond.coarsening.type smoothed_aggregation"
    assert solved(truss(f"{named} {help}")) < 0.8 * solved(truss(named))


def test_the_view_has_the_report(truss):
    output = truss(f"{WHOLE} -pc_sparsum_solver.type bicgstab -ksp_view -options_left")
    assert "type: sparsum" in output and "bicgstab" in output and "converged" in output
    assert "name:-pc_sparsum" not in output and "no name" not in output


def test_a_miss_is_a_failed_reason(truss):
    output = truss(
        f"{WHOLE} -pc_sparsum_solver.type cg -pc_sparsum_precond.class dummy -pc_sparsum_max_iter 2"
    )
    assert [reason for reason, _, _ in results(output)] == ["DIVERGED_PC_FAILED"] * 2


def test_a_bad_option_is_an_error(truss):
    assert "solver.toll" in truss(f"{WHOLE} -pc_sparsum_solver.toll 1", succeeds=False)


def test_blocks_of_a_fieldsplit(truss):
    blocks = " ".join(f"-fieldsplit_{block}_pc_type sparsum" for block in (0, 1))
    output = truss(
        f"-ksp_type fgmres -ksp_rtol 1e-11 -pc_type fieldsplit {blocks} -fieldsplit_1_pc_sparsum_solver.type bicgstab -ksp_view"
    )
    assert solved(output) < 100
    assert output.count("bicgstab") < output.count("Method") and "bicgstab" in output


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("options", [WHOLE, CG])
def test_petsc4py(shell, ranks, options):
    if other := os.environ.get("SPARSUM_PETSC4PY"):
        line = f"{other}/bin/mpirun --oversubscribe -n {ranks} {other}/bin/python"
    else:
        line = f"PYTHONPATH=/usr/lib/petsc/lib/python3/dist-packages mpirun --oversubscribe -n {ranks} /usr/bin/python3"
    output = shell(
        f'PETSC_OPTIONS="{PLUG_IN} {options} -ksp_view" {line} $TESTS/petsc_script.py'
    )
    assert solved(output) < 30 and "Sparsum" in output
