"""What a solver can do with its matrix."""

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from scipy.sparse.linalg import cg
from systems import assert_solves, flow, grid, noise, residual, scrambled


@pytest.fixture(params=["iterative", "direct", "dense"])
def make(request):
    if request.param == "dense":
        return lambda a: sparsum.Solver(a.toarray())
    return lambda a: sparsum.Solver(a, method=request.param)


@pytest.mark.parametrize("columns", [(), (3,)])
def test_guess(make, columns):
    a, exact = flow(15, 15), noise(225, *columns)
    b, solver = a @ exact, make(a)
    assert_solves(a, b, solver.solve(b, x0=exact))
    assert solver.report.iterations == 0
    guess = exact + 1
    assert_solves(a, b, solver.solve(b, x0=guess))
    assert np.array_equal(guess, exact + 1)


def test_many_columns(make):
    a, b = flow(15, 15), noise(225, 12)
    b[:, 4] = 0
    solver = make(a)
    x = solver.solve(b)
    assert not x[:, 4].any()
    assert_solves(a, np.delete(b, 4, 1), np.delete(x, 4, 1))
    assert [it.status for it in solver.report.columns] == ["converged"] * 12


@pytest.mark.parametrize("is_complex", [False, True])
def test_transposes(make, is_complex):
    a, b = flow(15, 15, is_complex=is_complex), noise(225, 2, is_complex=True)
    solver = make(a)
    for trans, matrix in [("T", a.T), ("N", a), ("H", a.T.conj())] * 2:
        assert_solves(matrix, b, solver.solve(b, trans=trans))
        assert_solves(
            matrix, b[:, 0], solver.solve(b[:, 0], trans=trans, tol=1e-12), 1e-12
        )


def test_update(make):
    a, b = flow(15, 15), noise(225)
    solver = make(a)
    forms = [sp.csr_array, sp.csc_matrix, sp.coo_array, scrambled, sp.csr_array.toarray]
    for seed, form in enumerate(forms * 2):
        new = a.copy()
        new.data *= 1 + 0.05 * noise(a.nnz, seed=seed)
        solver.update(form(new))
        assert_solves(new, b, solver.solve(b))
        assert_solves(new.T, b, solver.solve(b, trans="T"))
        assert solver.check(b, np.linalg.solve(new.toarray(), b)).passed


@pytest.mark.filterwarnings("ignore:all entries lie on one side")
def test_update_that_lacks_entries(make):
    a, b = flow(15, 15), noise(225)
    solver = make(a)
    for new in (sp.tril(a), a):
        solver.update(new)
        assert_solves(new, b, solver.solve(b))


def test_real_update_of_a_complex_solver(make):
    a, b = flow(15, 15), noise(225)
    solver = make(1j * a)
    solver.update(a)
    assert_solves(a, b, solver.solve(b))


def test_refused_update_leaves_the_old_matrix(make):
    a, b = flow(15, 15), noise(225)
    solver = make(a)
    solver.solve(b)
    for new, error in [
        (flow(4, 4), ValueError),
        (a * np.nan, ValueError),
        (1j * a, TypeError),
        ((1j * a).toarray().tolist(), TypeError),
    ]:
        with pytest.raises(error):
            solver.update(new)
        assert_solves(a, b, solver.solve(b))


@pytest.mark.parametrize("width", [np.int32, np.int64])
def test_updates_keep_a_copy_of_the_last_good_values(width):
    a, b = flow(15, 15), noise(225)
    a = sp.csr_array((a.data, a.indices.astype(width), a.indptr.astype(width)))
    solver, given = sparsum.Solver(a), a.copy()
    for step in range(1, 6):
        given.data[:] = step * a.data
        solver.update(given)
        given.data[step] = np.nan
        if step % 3 == 0:
            with pytest.raises(ValueError, match="NaN"):
                solver.update(given)
        assert_solves(step * a, b, solver.solve(b))
    given.indices[0] = -1
    with pytest.raises(ValueError, match="outside"):
        solver.update(given)


def test_update_outside_the_pattern():
    a = flow(15, 15)
    with pytest.raises(ValueError, match=r"\[0, 100\]"):
        sparsum.Solver(a).update(a + sp.eye(225, k=100))


@pytest.mark.parametrize("shape", [(60, 25), (25, 60), (30, 30)])
@pytest.mark.parametrize("form", [sp.csr_array, sp.coo_matrix, np.array])
@pytest.mark.parametrize("is_complex", [False, True])
def test_least_squares(shape, form, is_complex):
    a = noise(*shape, is_complex=is_complex) * (noise(*shape, seed=1) > 0)
    a[:, 3], a[3] = a[:, 2], 0
    b = noise(shape[0], 2, seed=2)
    best = np.linalg.lstsq(a, b, rcond=1e-10)[0]
    np.testing.assert_allclose(sparsum.lstsq(form(a), b, tol=1e-11), best, atol=1e-7)
    solver = sparsum.Solver(form(a), least_squares=True, tol=1e-11)
    solver.update(form(2 * a))
    np.testing.assert_allclose(solver.solve(b[:, 0]), best[:, 0] / 2, atol=1e-7)


def test_check(make):
    a, exact = flow(15, 15), noise(225, 2)
    b, near = a @ exact, exact + [0, 1e-5]
    assert make(a).check(b, exact).passed and sparsum.check(a, b, exact).passed
    for verdict in (make(a).check(b, near), sparsum.check(a, b, near)):
        assert not verdict.passed and verdict.advice
        assert verdict.residual == pytest.approx(residual(a, b, near))
    assert sparsum.check(a, b, near, tol=1e-3).passed


def test_check_sees_an_imaginary_part_and_a_nan():
    a, x = flow(15, 15), noise(225)
    assert not sparsum.check(a, a @ x, x + 1j).passed
    verdict = sparsum.Solver(a).check(a @ x, x + 1j)
    assert not verdict.passed
    assert verdict.residual == pytest.approx(residual(a, a @ x, x + 1j))
    assert sparsum.Solver(a).check(a @ x + 0j, x + 1e-15j).passed
    with pytest.raises(ValueError):
        sparsum.check(a, a @ x, x * np.nan)


def test_preview_foretells_the_method(make):
    solver = make(grid(20, 20))
    preview = solver.preview()
    solver.solve(noise(400))
    assert preview.method in solver.report.method
    assert preview.reason and preview.memory_bytes > 0


def test_null_space():
    part = grid(9, 9, is_floating=True)
    a = sp.block_diag([part, grid(5), 2 * part])
    vectors = sparsum.Solver(a).null_space()
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(2), atol=1e-10)
    np.testing.assert_allclose(a @ vectors, 0, atol=1e-10)


def test_preconditioner_for_scipy():
    a, b = grid(60, 60), noise(3600)
    m = sparsum.Solver(a, method="iterative").aspreconditioner()
    x, info = cg(a, b, M=m, maxiter=20)
    assert info == 0 and cg(a, b, maxiter=20)[1] != 0
    assert_solves(a, b, x, 1e-5)
    np.testing.assert_allclose(
        m @ np.column_stack([b, x]), np.column_stack([m @ b, m @ x])
    )


@pytest.mark.parametrize("method", ["iterative", "direct"])
def test_a_linear_preconditioner(method):
    a, (r, s) = grid(30, 30, 30), noise(2, 27000)
    apply = sparsum.Solver(a, method=method, linear=True).precondition
    both = apply(r + 3 * s)
    assert np.linalg.norm(both - apply(r) - 3 * apply(s)) < 1e-12 * np.linalg.norm(both)
    with pytest.raises(ValueError, match="must be linear"):
        sparsum.solve(a, r, linear=True, parameters={"precond.precision": "single"})
