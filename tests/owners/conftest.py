"""Files that scipy, Octave, PETSc and hypre write are read, and those that we write are read by them.

SPARSUM_TOOLS names the folder of the built tools. Octave, Debian's PETSc and its hypre must be installed.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

TOOLS = Path(os.environ.get("SPARSUM_TOOLS", "target/release")).resolve()


class Scratch:
    def run(self, line, code=0, **variables):
        path = f"{TOOLS}:{os.environ['PATH']}"
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            capture_output=True,
            text=True,
            check=False,
            env={**os.environ, "PATH": path, **variables},
        )
        assert done.returncode == code, done.stderr
        return done

    def read(self, name, flags="--strict"):
        """What we make of a file."""
        self.run(f"bin2mm {flags} {name} read.mtx")
        return scipy.io.mmread("read.mtx")

    def write(self, matrix, name, flags=""):
        table = matrix[:, None] if matrix.ndim == 1 else matrix
        scipy.io.mmwrite("source.mtx", table, symmetry="general")
        self.run(f"bin2mm {flags} source.mtx {name}")

    def same(self, a, b):
        a, b = (m.toarray() if sp.issparse(m) else np.asarray(m) for m in (a, b))
        np.testing.assert_array_equal(*(m.reshape(len(m), -1) for m in (a, b)))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Scratch()


@pytest.fixture
def real():
    """Unsymmetric, with an empty last row and column, and values of every size."""
    rng = np.random.default_rng(1)
    a = rng.standard_normal((12, 12)) * 10.0 ** rng.integers(-200, 200, (12, 12))
    a[rng.random(a.shape) < 0.6] = a[-1] = a[:, -1] = 0
    return sp.csr_array(a)


@pytest.fixture(params=["real", "complex"])
def matrix(request, real):
    return real if request.param == "real" else sp.csr_array(real + 1j * real.T)
