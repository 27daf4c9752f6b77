"""The programs of examples/python, each against its exact solution and its own solver."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples" / "python"


def figures(source):
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return [float(line.split()[-1]) for line in done.stdout.splitlines()]


def switched(name):
    """What it prints, once that has been compared with the program as it was."""
    source = (EXAMPLES / name).read_text()
    original, count = re.subn(
        r"# Was: (.*)\n(?:.*(?:[sS]parsum|csr).*\n)+", r"\1\n", source
    )
    assert count == 1
    ours = figures(source)
    assert ours == pytest.approx(figures(original), rel=1e-3)
    return ours


def test_scikit_fem():
    deflection, theory = switched("elasticity_skfem.py")
    assert deflection == pytest.approx(theory, rel=0.03)


def test_fipy():
    amplitude, exact = switched("diffusion_fipy.py")
    assert amplitude == pytest.approx(exact, rel=0.01)


def test_ngsolve():
    (error,) = switched("poisson_ngsolve.py")
    assert error < 2e-4
