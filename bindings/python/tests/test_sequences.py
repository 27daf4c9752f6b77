"""A solver learns from earlier solves, and its answers must stay right."""

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from systems import assert_solves, flow, grid, noise

SIDES, ROWS = (12, 12, 12), 12**3
MATRICES = {
    "definite": lambda: grid(*SIDES),
    "floating": lambda: grid(*SIDES, is_floating=True),
    "floating plane": lambda: 0.3 * grid(36, 48, is_floating=True),
    "floating complex": lambda: (1 + 2j) * grid(*SIDES, is_floating=True),
    "unsymmetric": lambda: flow(*SIDES),
    "complex": lambda: flow(*SIDES, is_complex=True),
}


def solutions(count, is_complex):
    """Smooth in time, with repeats, jumps, zeros and changes of scale in between."""
    shapes = noise(ROWS, 4, is_complex=is_complex)
    for step in range(count):
        x = shapes @ np.cos(np.arange(4) * (step // 2) / 9)
        x += noise(ROWS, seed=step) * {5: 1, 6: 1e-6, 7: 1e-9}.get(step % 11, 0)
        yield x * {8: 0, 9: 1e-40, 10: 1e40, 11: -1}.get(step % 13, 1)


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("method", ["auto", "iterative"])
@pytest.mark.parametrize("update_every", [None, 7, 25])
def test_stays_right(kind, method, update_every):
    a = first = MATRICES[kind]()
    solver = sparsum.Solver(a, method=method)
    for step, exact in enumerate(solutions(60, np.iscomplexobj(a))):
        if update_every and step % update_every == update_every - 1:
            weights = sp.diags(1 + 0.3 * np.sin(np.arange(ROWS) / (5 + step)))
            # The rows still add up to zero where they did.
            a = weights @ first @ weights
            a = sp.csr_array(a - sp.diags((a - first) @ np.ones(ROWS)))
            solver.update(a)
        b = a @ exact
        x = solver.solve(b)
        if not b.any():
            assert not x.any()
            continue
        assert_solves(a, b, x)
        # No null vector may grow from one solve to the next.
        assert abs(x).max() < 100 * abs(exact).max()


def test_earlier_solutions_save_iterations():
    a, shapes = grid(*SIDES), noise(ROWS, 2)
    solver, counts = sparsum.Solver(a, method="iterative"), []
    for step in range(8):
        b = shapes @ [np.cos(step), np.sin(step)]
        assert_solves(a, b, solver.solve(b))
        counts.append(solver.report.iterations)
    assert counts[-1] < counts[0] / 2


def test_factors_take_over():
    a = grid(150, 150)
    solver, has_factors = sparsum.Solver(a, backend="cpu"), []
    for step in range(40):
        b = noise(150**2, seed=step)
        assert_solves(a, b, solver.solve(b))
        has_factors.append(solver.report.parameters.precond["class"] == "direct")
    assert has_factors[-1] and not has_factors[0]
    solver.update(2 * a)
    assert_solves(2 * a, b, solver.solve(b))


def test_guesses_columns_tolerances_and_transposes_in_turn():
    a, shapes = flow(*SIDES, is_complex=True), noise(ROWS, 3, is_complex=True)
    solver, x = sparsum.Solver(a, method="iterative"), None
    for step in range(40):
        b = shapes @ noise(3, seed=step)
        trans, matrix = [("N", a), ("N", a), ("T", a.T), ("H", a.T.conj())][
            step // 3 % 4
        ]
        tol = [1e-4, 1e-8, 1e-12][step % 3]
        x = solver.solve(b, x if step % 2 else None, tol=tol, trans=trans)
        assert_solves(matrix, b, x, tol)
        if step % 7 == 0:
            assert_solves(a, shapes, solver.solve(shapes))


@pytest.mark.parametrize("method", ["auto", "iterative"])
def test_side_without_solution_in_between(method):
    a, shapes = grid(*SIDES, is_floating=True), noise(ROWS, 2)
    solver = sparsum.Solver(a, method=method)
    for step in range(14):
        b = a @ (shapes @ [1, step])
        if step % 6 == 5:
            with pytest.raises(sparsum.NotSolved):
                solver.solve(b + 1)
        x = solver.solve(b)
        assert_solves(a, b, x)
        assert abs(x).max() < 1e4
