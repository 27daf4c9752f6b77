"""Systems for the tests, and a judge of solutions that owes nothing to the solver."""

import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import scipy.sparse as sp


def grid(*sides, is_floating=False):
    """The Laplacian of a box. If it floats, the constants are its null space."""
    a = None
    for side in sides:
        diagonal = np.full(side, 2.0)
        diagonal[[0, -1]] -= is_floating
        off = np.full(side - 1, -1.0)
        line = sp.diags([off, diagonal, off], [-1, 0, 1])
        a = line if a is None else sp.kronsum(a, line)
    return canonical(a)


def flow(*sides, is_complex=False):
    """Unsymmetric, so that a transpose too many shows. It is well conditioned."""
    a = grid(*sides)
    a = a + 0.5 * sp.tril(a, -1) + 2 * sp.identity(a.shape[0])
    return canonical(a + 0.25j * sp.triu(a) if is_complex else a)


def canonical(a):
    a = sp.csr_array(a)
    a.sum_duplicates()
    a.eliminate_zeros()
    return a


def noise(*shape, seed=0, is_complex=False):
    random = np.random.default_rng(seed)
    values = random.standard_normal(shape)
    return values + 1j * random.standard_normal(shape) if is_complex else values


def scrambled(a):
    """The same compressed matrix with each entry in two parts, in random order."""
    lines = np.tile(np.repeat(np.arange(len(a.indptr) - 1), np.diff(a.indptr)), 2)
    order = np.lexsort((noise(len(lines)), lines))
    values = np.concatenate([0.25 * a.data, 0.75 * a.data])[order]
    return type(a)((values, np.tile(a.indices, 2)[order], 2 * a.indptr), a.shape)


def residual(a, b, x):
    """The largest relative one among the columns."""
    assert x.shape == (a.shape[1], *b.shape[1:])
    return np.max(np.linalg.norm(b - a @ x, axis=0) / np.linalg.norm(b, axis=0))


def assert_solves(a, b, x, tol=1e-8):
    # The product here rounds too.
    assert residual(a, b, x) <= 1.01 * tol + 1e-14


def run(program, *arguments):
    """What a fresh interpreter prints, where a crash or a hang costs only one test."""
    start = (
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
        "import numpy as np, sparsum\n"
        "from systems import *\n"
    )
    command = [sys.executable, "-c", start + textwrap.dedent(program), *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
