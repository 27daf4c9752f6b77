"""`solve` takes a short cut up to 160 rows, which must be held to the same verdict."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
import sparsum
from systems import assert_solves, flow, grid, noise


@pytest.mark.parametrize("rows", [1, 2, 3, 50, 160])
@pytest.mark.parametrize("is_complex", [False, True])
def test_needs_no_solver(rows, is_complex, monkeypatch):
    monkeypatch.delattr("sparsum._solver._once")
    # The rows are shuffled, so that it has to pivot.
    a = flow(rows, is_complex=is_complex) if rows > 1 else sp.csr_array([[3.0]])
    a, b = a[np.argsort(noise(rows))], noise(rows, seed=1)
    assert_solves(a, b, sparsum.solve(a, b))
    assert_solves(a, b, sparsum.spsolve(a.tocsc(), b), 1e-12)


def test_random_patterns_and_scales():
    random = np.random.default_rng(1)
    for rows in [159, 160, 161, *random.integers(1, 60, 100)]:
        a = random.standard_normal((rows, rows)) * (random.random((rows, rows)) < 0.2)
        a = random.permutation(a + np.diag(abs(a).sum(1) + 1))
        a *= 10.0 ** random.uniform(-6, 6, (rows, 1))
        exact = random.standard_normal(rows)
        x = sparsum.solve(sp.coo_array(a), a @ exact, tol=1e-12)
        np.testing.assert_allclose(x, exact, atol=1e-8)


@pytest.mark.parametrize("scale", [1e-300, 1e-100, 1e100, 1e300])
def test_extreme_scales(scale):
    a, b = flow(5, 5), noise(25)
    assert_solves(a, b, sparsum.solve(scale * a, scale * b))
    assert_solves(a, b, sparsum.solve(a, scale * b) / scale)


def test_zero_right_hand_side():
    assert np.array_equal(sparsum.solve(flow(5, 5), np.zeros(25)), np.zeros(25))


@pytest.mark.parametrize("sides", [(2,), (30,), (7, 9), (5, 5, 5)])
def test_singular(sides):
    a = 0.1 * grid(*sides, is_floating=True)
    b = a @ noise(a.shape[0])
    x = sparsum.solve(a, b)
    assert_solves(a, b, x)
    assert abs(x).max() < 100
    with pytest.raises(sparsum.NotSolved):
        sparsum.solve(a, b + 1)


def test_empty_row():
    with pytest.raises((sparsum.NotSolved, ValueError), match="row"):
        sparsum.solve(sp.diags([1.0, 0.0, 2.0]).tocsr(), np.ones(3))


def test_miss_is_not_hidden():
    with pytest.raises(sparsum.NotSolved):
        sparsum.solve(flow(6, 6), noise(36), tol=1e-20)


def test_doubt_is_not_hidden():
    a = sp.csr_array(scipy.linalg.hilbert(12))
    with pytest.warns(sparsum.SparsumWarning):
        sparsum.solve(a, a @ np.ones(12))
