"""How PETSc's ranks are started."""

import argparse
from pathlib import Path


def add_petsc_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--petsc-python",
        type=Path,
        help="a Python with petsc4py and scipy, and mpiexec beside it",
    )


def petsc_launcher(python: Path, ranks: int) -> list[str]:
    """That Python on so many ranks of one thread each."""
    launcher = ["env", "OMP_NUM_THREADS=1", python.with_name("mpiexec"), "-n", ranks]
    return [str(word) for word in (*launcher, python)]


def petsc_command(python: Path, ranks: int, *arguments: object) -> list[str]:
    """petsc_peer.py on those ranks."""
    script = Path(__file__).with_name("petsc_peer.py")
    return [*petsc_launcher(python, ranks), *map(str, (script, *arguments))]
