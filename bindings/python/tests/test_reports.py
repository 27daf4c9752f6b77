"""The report, the history, the callback, misses and warnings."""

import json
import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
import sparsum
from systems import assert_solves, grid, noise, residual


@pytest.fixture(params=[30, 70], ids=["callers thread", "own thread"])
def system(request):
    """From 2^14 entries, the work is done on another thread."""
    return grid(request.param, request.param), noise(request.param**2)


def test_report(system):
    a, b = system
    solver = sparsum.Solver(a, method="iterative", backend="cpu")
    assert not hasattr(solver, "report")
    x, report = solver.solve(b), solver.report
    assert (report.status, report.backend) == ("converged", "cpu")
    assert (report.rows, report.nonzeros) == (len(b), a.nnz)
    assert report.residual == pytest.approx(residual(a, b, x), rel=1e-3)
    assert report.levels[0].rows == report["rows"]
    assert report.method in repr(report) and "iterations" in dir(report)
    assert json.loads(json.dumps(report.as_dict()))["iterations"] == report.iterations
    assert all(hasattr(report, name) for name in sparsum.Report.__annotations__)


def test_history_and_callback(system):
    a, b = system
    solver, seen = sparsum.Solver(a, method="iterative"), []
    solver.solve(np.column_stack([b, b[::-1]]), callback=seen.append)
    history = solver.report.history
    assert [step[:4] for step in seen] == [step[:4] for step in history]
    for column, result in enumerate(solver.report.columns):
        steps = [step for step in history if step.column == column]
        assert steps[-1].iteration == result.iterations > 2
        assert steps[-1].residual < 1e-7 < steps[0].residual
    assert {step.method for step in history} == {solver.report.method}


def test_callback_cancels(system):
    a, b = system
    solver = sparsum.Solver(a, method="iterative")
    with pytest.raises(sparsum.NotSolved) as miss:
        solver.solve(b, callback=lambda step: step.iteration == 2)
    assert (miss.value.report.status, miss.value.report.iterations) == ("cancelled", 2)
    assert_solves(a, b, solver.solve(b))


def test_callback_raises(system):
    a, b = system
    solver = sparsum.Solver(a, method="iterative")
    with pytest.raises(ZeroDivisionError):
        solver.solve(b, callback=lambda _: 1 / 0)
    with pytest.raises(RuntimeError, match="callback"):
        solver.solve(b, callback=lambda _: solver.solve(b))
    assert_solves(a, b, solver.solve(b))


def test_callback_may_use_another_solver(system):
    a, b = system
    found = []
    sparsum.solve(
        a, b, method="iterative", callback=lambda _: found.append(sparsum.solve(a, b))
    )
    assert_solves(a, b, found[-1])


def test_miss_carries_the_best_iterate(system):
    a, b = system
    with pytest.raises(sparsum.NotSolved) as caught:
        sparsum.solve(a, b, method="iterative", max_iter=2)
    # Process pools pickle exceptions.
    for miss in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert str(miss) == miss.report.advice != ""
        assert miss.report.history[-1].iteration == 2
        assert 1e-8 < miss.report.residual == pytest.approx(residual(a, b, miss.x))


def test_miss_in_one_column():
    a = grid(20, 20, is_floating=True)
    b = np.column_stack([a @ noise(400), 1 + noise(400)])
    with pytest.raises(sparsum.NotSolved, match="column 2") as miss:
        sparsum.solve(a, b)
    assert_solves(a, b[:, 0], miss.value.x[:, 0])


def test_warning_blames_the_caller():
    a = scipy.linalg.hilbert(12)
    solver = sparsum.Solver(a)
    with pytest.warns(sparsum.SparsumWarning) as caught:
        solver.solve(a @ np.ones(12))
    assert [str(it.message) for it in caught] == solver.report.warnings
    assert caught[0].filename == __file__


def test_lone_triangle_warns():
    with pytest.warns(sparsum.SparsumWarning, match="pass both triangles"):
        sparsum.solve(scipy.sparse.tril(grid(20, 20)), noise(400))


def test_good_solve_is_silent(system, capfd):
    with warnings.catch_warnings(action="error"):
        sparsum.solve(*system, backend="cpu")
    assert capfd.readouterr() == ("", "")
