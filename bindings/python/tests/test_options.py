"""Keywords, parameters and hints reach the solver."""

import json

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from systems import assert_solves, grid, noise, residual

A, B = grid(40, 40), noise(1600)


def report(a=A, **options):
    solver, b = sparsum.Solver(a, **options), noise(a.shape[0])
    assert_solves(a, b, solver.solve(b))
    return solver.report


def truss(side):
    """The stiffness of a braced square of bars that is held at one edge, and its nodes."""
    nodes = np.arange(side**2).reshape(side, side)
    places = np.column_stack(np.divmod(nodes.ravel(), side)).astype(float)
    bars = [
        (nodes[1:], nodes[:-1]),
        (nodes[:, 1:], nodes[:, :-1]),
        (nodes[1:, 1:], nodes[:-1, :-1]),
        (nodes[1:, :-1], nodes[:-1, 1:]),
    ]
    p, q = (np.concatenate([bar[end].ravel() for bar in bars]) for end in (0, 1))
    along = places[p] - places[q]
    columns = np.column_stack([2 * p, 2 * p + 1, 2 * q, 2 * q + 1]).ravel()
    rows = np.repeat(np.arange(len(p)), 4)
    strain = sp.csr_array((np.hstack([along, -along]).ravel(), (rows, columns)))
    strain = strain[:, 2 * side :]
    return strain.T @ strain, places[side:]


def test_tolerance():
    solver = sparsum.Solver(A, tol=1e-3, parameters={"solver.type": "cg"})
    assert 1e-6 < residual(A, B, solver.solve(B)) <= 1e-3
    assert_solves(A, B, solver.solve(B, tol=1e-12), 1e-12)
    assert 1e-6 < residual(A, B, solver.solve(B)) <= 1e-3


def test_method():
    assert report(method="direct").inertia.positive == 1600
    assert len(report(method="iterative").levels) > 1


def test_parameters_in_every_form(tmp_path):
    nested = {"solver": {"type": "gmres", "M": np.int64(7)}}
    (tmp_path / "p.json").write_text(json.dumps(nested, default=int))
    dotted = {"solver.type": "gmres", "solver.M": 7}
    for given in (nested, dotted, tmp_path / "p.json", str(tmp_path / "p.json")):
        used = report(parameters=given).parameters
        assert (used.solver.type, used.solver.M) == ("gmres", 7)


def test_keyword_overrides_parameter():
    assert (
        report(parameters={"solver.tol": 0.1}, tol=np.float32(1e-11)).residual < 2e-11
    )


def test_none_is_the_default():
    given = report(tol=None, method=None, threads=None, coords=None, parameters=None)
    assert given.method == report().method


def test_coordinates_and_near_null_space():
    a, places = truss(40)
    named = {"precond.coarsening.type": "smoothed_aggregation", "solver.type": "cg"}
    x, y = places.T
    motions = [(1 + 0 * x, 0 * x), (0 * x, 1 + 0 * x), (-y, x)]
    motions = np.column_stack([np.column_stack(it).ravel() for it in motions])
    shifts = report(a, parameters=named, block_size=2, near_null_space=motions[:, :2])
    for hint in (
        {"coords": places},
        {"coords": np.asfortranarray(places, np.float32)},
        {"near_null_space": motions, "block_size": 2},
    ):
        assert report(a, parameters=named, **hint).iterations < shifts.iterations


def test_pressure_mask():
    stiffness, random = grid(20, 20), np.random.default_rng(0)
    divergence = sp.kron(sp.identity(100), random.random((1, 4)))
    a = sp.bmat([[stiffness, divergence.T], [divergence, None]], format="csr")
    named = {"precond.class": "schur"}
    used = report(a, parameters=named, pressure_mask=np.arange(500) >= 400)
    assert used.parameters.precond["class"] == "schur"
    with pytest.raises(ValueError, match="mask"):
        report(a, parameters=named, pressure_mask=[0, 1])


def test_gradient():
    step, same = sp.diags([-1.0, 1.0], [0, 1], (29, 30)), sp.identity
    gradient = sp.vstack([sp.kron(step, same(30)), sp.kron(same(30), step)])
    curl = sp.hstack([-sp.kron(same(29), step), sp.kron(step, same(29))])
    a = sp.csr_array(curl.T @ curl + 1e-3 * same(curl.shape[1]))
    gradient = sp.csr_array(gradient.toarray())
    named = {"precond.class": "hiptmair"}
    assert report(a, parameters=named, gradient=gradient).iterations < 100
    with pytest.raises(ValueError, match="gradient"):
        report(a, parameters=named, gradient=gradient[:-1])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"rtol": 1e-3}, TypeError, "rtol"),
        ({"tol": -1.0}, ValueError, "tol"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"max_iter": 1.5}, ValueError, "iter"),
        ({"method": "magic"}, ValueError, "iterative"),
        ({"backend": "tpu"}, ValueError, "cuda"),
        ({"backend": "cpu", "device": 0}, ValueError, "device"),
        ({"threads": 0}, ValueError, "threads"),
        ({"parameters": {"solver.tpye": "cg"}}, ValueError, "tpye"),
        ({"parameters": ["solver.type=cg"]}, TypeError, "dictionary"),
        ({"coords": np.ones((7, 3))}, ValueError, "7 nodes"),
        ({"coords": np.ones((1600, 2), complex)}, TypeError, "real"),
        ({"near_null_space": np.ones(7)}, ValueError, "null"),
        ({"trans": "C"}, ValueError, "trans"),
        ({"x0": np.ones(7)}, ValueError, "guess"),
        ({"least_squares": True, "x0": B}, ValueError, "x0"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        sparsum.solve(A, B, **options)
