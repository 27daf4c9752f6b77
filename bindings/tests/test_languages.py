"""The programs here check their own answers. They must print nothing, as the library never does."""

import json

import pytest

LIBRARY = "-I$PREFIX/include -L$PREFIX/lib -Wl,-rpath,$PREFIX/lib -lsparsum -lm"
MPIRUN = "mpirun --oversubscribe -n"


def build(shell, name, compiler="cc", more=""):
    shell(f"{compiler} -std=c11 $STRICT $TESTS/{name}.c {LIBRARY} {more} -o {name}")
    return f"./{name}"


@pytest.mark.parametrize(
    "options",
    ["", "method=iterative", pytest.param("backend=cuda", marks=pytest.mark.gpu)],
)
def test_every_form_and_call(shell, options):
    assert shell(f"{build(shell, 'calls')} {options}") == ""


def test_misuse(shell):
    assert shell(build(shell, "misuse")) == ""


@pytest.mark.parametrize(
    "switch",
    ['./miss "{options} dump={folder}"', 'SPARSUM_DUMP={folder} ./miss "{options}"'],
)
def test_a_dump_replays(shell, tmp_path, switch):
    build(shell, "miss")
    options = "max_iter=3 solver.type=cg precond.class=relaxation"
    report = json.loads(shell(switch.format(options=options, folder=tmp_path)))
    replayed = json.loads(
        shell(f"sh {tmp_path}/*/replay.sh --json 2> /dev/null", succeeds=False)
    )
    assert replayed["iterations"] == report["iterations"] == 3
    assert replayed["residual"] == pytest.approx(report["residual"], rel=1e-6)


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_ranks(shell, tmp_path, ranks):
    program = build(shell, "ranks", "mpicc")
    assert shell(f"SPARSUM_DUMP={tmp_path} {MPIRUN} {ranks} {program}") == ""
    assert (
        json.loads(shell(f"solve {tmp_path}/*/A.bin {tmp_path}/*/b.bin --json"))["rows"]
        == 900
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_fortran(shell, ranks):
    shell(
        f"mpifort -std=f2008 $STRICT -c $PREFIX/include/sparsum.f90 && mpifort $TESTS/module.f90 sparsum.o {LIBRARY} -o module"
    )
    assert shell(f"{MPIRUN} {ranks} ./module") == ""


def test_cpp(shell):
    shell(
        f"c++ -std=c++17 $STRICT $TESTS/classes.cpp -isystem /usr/include/eigen3 {LIBRARY} -o classes"
    )
    assert shell("./classes") == ""


@pytest.mark.gpu
def test_a_matrix_on_the_gpu_stays_there(shell):
    cuda = "$(dirname $(which nvcc))/.."
    shell(
        f"cc $TESTS/device.c -I{cuda}/include -L{cuda}/lib64 -Wl,-rpath,{cuda}/lib64 -lcudart -lcupti {LIBRARY} -o device"
    )
    assert shell("./device").count("came to the host") == 18
