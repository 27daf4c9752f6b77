"""Bad input raises `ValueError` or `TypeError`, and never crashes."""

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from systems import assert_solves, flow, noise, run

A, B = flow(4, 4), noise(16)
LIMITS = np.iinfo(np.int32)


@pytest.mark.parametrize(
    ("a", "b", "error"),
    [
        (A[:, :9], B, ValueError),
        (A[:9].toarray(), B[:9], ValueError),
        (A, B[:9], ValueError),
        (A, B[None], ValueError),
        (A, B[:, None, None], ValueError),
        (A, np.empty((16, 0)), ValueError),
        (A, 1.0, ValueError),
        (B, B, ValueError),
        (sp.csr_array((0, 0)), np.empty(0), ValueError),
        (np.empty((0, 0)), np.empty(0), ValueError),
        (A, np.ma.masked_less(B, 0), ValueError),
        (A, B.astype(str), TypeError),
        (A, B.astype(object), TypeError),
        (A, None, TypeError),
        (None, B, TypeError),
        ("A.mtx", B, TypeError),
        (sp.linalg.aslinearoperator(A), B, TypeError),
    ],
)
def test_shapes_and_types(a, b, error):
    with pytest.raises(error):
        sparsum.solve(a, b)


@pytest.mark.parametrize("side", [4, 16])
@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf, complex(1, np.nan)])
@pytest.mark.parametrize("where", ["a", "b", "x0"])
def test_values_that_are_not_finite(side, is_dense, value, where):
    a = flow(side, side).astype(type(value))
    b, x0 = noise(side**2).astype(a.dtype), np.zeros(side**2, a.dtype)
    {"a": a.data, "b": b, "x0": x0}[where][5] = value
    with pytest.raises(ValueError, match="finite|NaN|inf"):
        sparsum.solve(a.toarray() if is_dense else a, b, x0 if where == "x0" else None)


def damaged(a, random):
    """`a` in a random format with an index that breaks the format's rules."""
    rows = a.shape[0]
    format = random.choice(["csr", "csc", "coo", "bsr", "lil"])
    given = a.tobsr((2, 2)) if format == "bsr" else a.asformat(format).copy()
    outside = int(random.choice([-1, -rows, rows, LIMITS.min, LIMITS.max]))
    if format == "lil":
        given.rows[random.integers(rows)][0] = int(random.choice([outside, 2**40]))
        return given
    names = ["row", "col"] if format == "coo" else ["indptr", "indices"]
    name = random.choice(names)
    part = getattr(given, name)
    if format != "coo" and random.random() < 0.5:
        # Cut to 32 bits, the first would be a good index.
        part, outside = part.astype(np.int64), random.choice([2**32, -(2**63), outside])
    at, how = random.integers(len(part)), random.random()
    if how < 0.2:
        part = part[:at]
    elif name != "indptr":
        part[at] = outside
    elif how < 0.5:
        # scipy's own checks pass over a matrix that seems to have no entries.
        part[1:-1], part[-1] = LIMITS.max, random.choice([0, -1])
    else:
        part[at] = outside if outside != rows else -2
    setattr(given, name, part)
    return given


def refuse_damaged_matrices(path):
    random = np.random.default_rng(21)
    for side in (4, 14):
        a, b = flow(side, side), noise(side**2)
        solver = sparsum.Solver(a)
        uses = [
            (lambda given, b=b: sparsum.solve(given, b)),
            (lambda given, b=b: sparsum.spsolve(given, b)),
            (lambda given, b=b: sparsum.lstsq(given, b)),
            (lambda given, b=b: sparsum.check(given, b, b)),
            (lambda given, a=a: sparsum.Solver(a, gradient=given)),
            (lambda given: sparsum.write(path, given)),
            sparsum.Solver,
            solver.update,
            solver.solve,
        ]
        for _ in range(150):
            given = damaged(a, random)
            for use in uses:
                with pytest.raises(ValueError):
                    use(given)
        assert_solves(a, b, solver.solve(b))


def test_damaged_indices(tmp_path):
    program = "import test_bad_input as t; t.refuse_damaged_matrices(sys.argv[1])"
    run(program, tmp_path / "A.bin")
    assert not (tmp_path / "A.bin").exists()


def test_diagonals_outside_the_matrix_are_empty():
    run("""
        a, b = flow(4, 4), noise(16)
        for offset in (16, -16, 2**31 - 1, -(2**31), 2**32, 2**63 - 1, -(2**63)):
            given = a.todia()
            given.offsets = np.append(given.offsets.astype(np.int64), offset)
            given.data = np.vstack([given.data, np.ones(16)])
            assert_solves(a, b, sparsum.solve(given, b))
    """)


def test_indices_that_are_no_integers():
    given = A.copy()
    given.indices = given.indices + 0.5
    with pytest.raises(TypeError, match="integers"):
        sparsum.solve(given, B)


def test_too_little_memory():
    with pytest.raises(MemoryError):
        sparsum.solve(flow(20, 20, 20), noise(8000), method="direct", memory=10**5)


def test_errors_name_what_was_given():
    with pytest.raises(MemoryError, match="the budget is 1000 bytes"):
        sparsum.solve(flow(20, 20), noise(400), memory=1000)
    with pytest.raises(ValueError, match="^x has the shape"):
        sparsum.check(A, B, B[:, None])
    with pytest.raises(ValueError, match="x0 has the shape"):
        sparsum.solve(A, B, x0=B[:, None])


def test_closed_solver():
    for options in ({}, {"least_squares": True}):
        with sparsum.Solver(A, **options) as solver:
            assert_solves(A, B, solver.solve(B))
        for use in (lambda it: it.solve(B), lambda it: it.update(A)):
            with pytest.raises(ValueError, match="closed"):
                use(solver)
