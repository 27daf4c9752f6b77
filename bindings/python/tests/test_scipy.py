"""`spsolve` and `factorized` in the place of scipy's."""

import re

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from scipy.sparse import linalg
from systems import assert_solves, flow, grid, noise, run


def test_scipys_own_cases():
    printed = run("""
        import os, pytest
        from scipy.sparse.linalg import _dsolve

        calls = []

        def redirected(*arguments, **keywords):
            calls.append(1)
            return sparsum.spsolve(*arguments, **keywords)

        _dsolve.spsolve = redirected
        cases = os.path.join(os.path.dirname(_dsolve.__file__), "tests", "test_linsolve.py")
        flags = ["-q", "-c", os.devnull, "--noconftest", "-p", "no:cacheprovider"]
        code = pytest.main([*flags, "-W", "ignore", cases + "::TestLinsolve"])
        assert code == 0 and len(calls) > 20
    """)
    assert int(re.search(r"(\d+) passed", printed)[1]) >= 14


@pytest.mark.parametrize("of_a", ["i4", "f4", "f8", "c8"])
@pytest.mark.parametrize("of_b", ["f4", "f8", "c16"])
@pytest.mark.parametrize("columns", [(), (1,), (3,)])
def test_types_and_shapes_are_scipys(of_a, of_b, columns):
    a, b = (2 * flow(5, 5)).astype(of_a), noise(25, *columns).astype(of_b)
    ours, theirs = sparsum.spsolve(a, b), linalg.spsolve(a, b)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize("kind", [sp.csc_array, sp.csc_matrix])
def test_sparse_sides_give_a_sparse_solution(kind):
    a, b = kind(flow(5, 5)), kind(sp.eye(25, 3))
    ours, theirs = sparsum.spsolve(a, b), linalg.spsolve(a, b)
    assert type(ours) is type(theirs)
    np.testing.assert_allclose(ours.toarray(), theirs.toarray(), atol=1e-12)


@pytest.mark.parametrize("side", [5, 30])
def test_singular(side):
    a = grid(side, side, is_floating=True)
    with pytest.warns(linalg.MatrixRankWarning):
        assert np.isnan(sparsum.spsolve(a, 1 + noise(side**2))).all()
    with pytest.raises(RuntimeError, match="singular"):
        sparsum.factorized(a)


def test_rounding_is_no_miss():
    a, b = grid(20000), np.ones(20000) / 3
    np.testing.assert_allclose(sparsum.spsolve(a, b), linalg.spsolve(a, b), rtol=1e-7)


def test_factorized():
    a = flow(20, 20)
    solve = sparsum.factorized(a.tocsc())
    for b in (noise(400), noise(400, 3), noise(400, is_complex=True)):
        assert_solves(a, b, solve(b), 1e-12)
