"""Arrays of CuPy and torch on a card. Run with `-m gpu`; without a card, all fail."""

import gc

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from systems import assert_solves, flow, grid, noise, scrambled

pytestmark = pytest.mark.gpu
SPIN_CYCLES = 500_000_000


class Cupy:
    def __init__(self):
        import cupy
        import cupyx.scipy.sparse

        self.module, self.sparse = cupy, cupyx.scipy.sparse

    def array(self, values):
        return self.module.asarray(values)

    def matrix(self, a, index=np.int32):
        # The constructor would narrow the indices.
        made = self.sparse.csr_matrix(a.shape, dtype=a.dtype)
        made.data = self.array(a.data)
        made.indices = self.array(a.indices.astype(index))
        made.indptr = self.array(a.indptr.astype(index))
        return made

    def parts(self, a):
        return a.indptr, a.indices, a.data

    def host(self, array):
        assert isinstance(array, self.module.ndarray)
        return array.get()

    def stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def spin(self):
        source = """extern "C" __global__ void spin(long long cycles) {
            for (long long start = clock64(); clock64() - start < cycles;) {}
        }"""
        self.module.RawKernel(source, "spin")((1,), (1,), (np.int64(SPIN_CYCLES),))

    def free_bytes(self):
        self.module.cuda.Device().synchronize()
        self.module.get_default_memory_pool().free_all_blocks()
        return self.module.cuda.runtime.memGetInfo()[0]


class Torch:
    def __init__(self):
        import torch

        self.module = torch

    def array(self, values):
        return self.module.tensor(values, device="cuda")

    def matrix(self, a, index=np.int32):
        parts = a.indptr.astype(index), a.indices.astype(index), a.data
        return self.module.sparse_csr_tensor(
            *map(self.array, parts), a.shape, check_invariants=False
        )

    def parts(self, a):
        return a.crow_indices(), a.col_indices(), a.values()

    def host(self, array):
        assert isinstance(array, self.module.Tensor) and array.is_cuda
        return array.cpu().numpy()

    def stream(self):
        self.module.cuda.synchronize()
        return self.module.cuda.stream(self.module.cuda.Stream())

    def spin(self):
        self.module.cuda._sleep(SPIN_CYCLES)

    def free_bytes(self):
        self.module.cuda.synchronize()
        self.module.cuda.empty_cache()
        return self.module.cuda.mem_get_info()[0]


@pytest.fixture(params=[Cupy, Torch])
def card(request):
    return request.param()


@pytest.fixture
def stays(monkeypatch):
    for module in ("_solver", "_vectors"):
        monkeypatch.setattr(
            f"sparsum.{module}.to_host", lambda _: pytest.fail("it left the card")
        )


@pytest.mark.parametrize("method", ["iterative", "direct"])
@pytest.mark.parametrize("is_complex", [False, True])
def test_transposes_stay_on_the_card(card, is_complex, method, stays):
    a, b = flow(40, 40, is_complex=is_complex), noise(1600, is_complex=is_complex)
    solver = sparsum.Solver(card.matrix(a), method=method)
    for trans, turned in (("N", a), ("T", a.T), ("H", a.T.conj())):
        x = solver.solve(card.array(b), card.array(b), trans=trans)
        assert_solves(turned, b, card.host(x))


def test_scipy_matrix_on_the_card():
    a, b = grid(30, 30, 30), noise(27000)
    solver = sparsum.Solver(a, backend="cuda")
    assert_solves(a, b, solver.solve(b))
    assert solver.report.backend == "cuda"


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_solved_where_it_lies(card, index, stays):
    a, b = grid(30, 30, 30), noise(27000)
    matrix, side = card.matrix(a, index), card.array(b)
    assert_solves(a, b, card.host(sparsum.solve(matrix, side)))
    solver = sparsum.Solver(matrix)
    assert_solves(a, b, card.host(solver.solve(side)))
    assert solver.report.backend == "cuda"
    after = map(card.host, (*card.parts(matrix), side))
    assert all(map(np.array_equal, after, (a.indptr, a.indices, a.data, b)))


@pytest.mark.parametrize("of_a", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("of_b", ["float32", "complex128"])
def test_types(card, of_a, of_b):
    a = flow(40, 40, is_complex="complex" in of_a).astype(of_a)
    b = noise(1600, is_complex="complex" in of_b).astype(of_b)
    matrix, side = card.matrix(a), card.array(b)
    for x in (sparsum.solve(matrix, side), sparsum.Solver(matrix).solve(side)):
        assert card.host(x).dtype == np.result_type(of_a, of_b, np.float64)
        assert_solves(a, b, card.host(x))


def test_unsorted_rows_and_duplicates(card, stays):
    a, b = flow(40, 40), noise(1600)
    matrix = card.matrix(scrambled(a))
    solver = sparsum.Solver(matrix)
    assert_solves(a, b, card.host(solver.solve(card.array(b))))
    assert solver.report.backend == "cuda"
    assert np.array_equal(card.host(card.parts(matrix)[1]), scrambled(a).indices)
    solver.update(card.matrix(scrambled(2 * a)))
    assert_solves(2 * a, b, card.host(solver.solve(card.array(b))))


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize(
    ("part", "at", "value"),
    [
        (1, -1, 1600),
        (1, 0, -1),
        (1, 99, 2**31 - 1),
        (0, 0, 1),
        (0, 7, -5),
        (0, 7, 2**30),
    ],
)
def test_bad_indices_are_refused(card, index, part, at, value):
    a, b = flow(40, 40), noise(1600)
    matrix = card.matrix(a, index)
    card.parts(matrix)[part][at] = value
    with pytest.raises(ValueError):
        sparsum.solve(matrix, card.array(b))
    # A wild read would have ended the context.
    assert_solves(a, b, card.host(sparsum.solve(card.matrix(a), card.array(b))))


@pytest.mark.parametrize(("format", "rows"), [("coo", "row"), ("csc", "indices")])
def test_other_formats_of_cupy(format, rows):
    a, b, card = flow(40, 40), noise(1600), Cupy()
    matrix = card.matrix(a).asformat(format)
    assert_solves(a, b, card.host(sparsum.solve(matrix, card.array(b))))
    getattr(matrix, rows)[-1] = 2**30
    with pytest.raises(ValueError, match="outside"):
        sparsum.solve(matrix, card.array(b))


def test_values_that_are_not_finite(card):
    a, b = flow(40, 40), noise(1600)
    with pytest.raises(ValueError):
        sparsum.solve(card.matrix(a), card.array(b * np.nan))
    a.data[9] = np.inf
    with pytest.raises(ValueError):
        sparsum.solve(card.matrix(a), card.array(b))


def test_waits_for_the_callers_stream(card):
    a, b = grid(30, 30, 30), noise(27000)
    matrix, source = card.matrix(a), card.array(b)
    solver = sparsum.Solver(matrix)
    # The first round loads kernels, which makes all streams wait and would hide a race.
    for factor in (2.0, 3.0):
        side, values = card.array(np.ones(27000)), card.array(factor * a.data)
        card.free_bytes()
        with card.stream():
            card.spin()
            card.parts(matrix)[2][...] = values
            solver.update(matrix)
            card.spin()
            side[...] = source
            assert_solves(factor * a, b, card.host(solver.solve(side)))


def test_solver_keeps_its_own_matrix(card):
    a, b = flow(40, 40), noise(1600)
    matrix = card.matrix(a)
    solver = sparsum.Solver(matrix)
    for part in card.parts(matrix):
        part[...] = 0
    assert_solves(a, b, card.host(solver.solve(card.array(b))))


def test_update(card):
    a, b = grid(30, 30, 30), noise(27000)
    solver = sparsum.Solver(card.matrix(a), expects_updates=True)
    for shift in (0.0, 0.1, 1.0):
        new = sp.csr_array(a + shift * sp.identity(27000))
        solver.update(card.matrix(new))
        assert_solves(new, b, card.host(solver.solve(card.array(b))))
    with pytest.raises(ValueError, match="same entries"):
        solver.update(card.matrix(sp.csr_array(sp.triu(a))))
    assert_solves(new, b, card.host(solver.solve(card.array(b))))


def test_many_columns_guesses_and_strides(card):
    a, b = flow(40, 40), noise(1600, 5)
    solver, sides = sparsum.Solver(card.matrix(a), method="iterative"), card.array(b)
    x = solver.solve(sides)
    assert_solves(a, b, card.host(x))
    assert len(solver.report.columns) == 5
    assert_solves(a, b, card.host(solver.solve(sides, x0=x, tol=1e-6)))
    assert solver.report.iterations == 0
    assert_solves(a, b[:, 1], card.host(solver.solve(sides[:, 1])))


def test_sequence_of_solves(card):
    a, shapes = grid(20, 20, 20), noise(8000, 3)
    solver = sparsum.Solver(card.matrix(a))
    for step in range(40):
        b = shapes @ [1, np.sin(step), step] + noise(8000, seed=step) * (step % 4 == 0)
        assert_solves(a, b, card.host(solver.solve(card.array(b))))


@pytest.mark.parametrize("trans", ["T", "H"])
def test_transposes(card, trans):
    a, b = flow(40, 40, is_complex=True), noise(1600, is_complex=True)
    x = sparsum.solve(card.matrix(a), card.array(b), trans=trans)
    assert_solves(a.T if trans == "T" else a.T.conj(), b, card.host(x))


def test_x_lies_where_b_does(card):
    a, b = flow(40, 40), noise(1600)
    assert_solves(a, b, card.host(sparsum.solve(a, card.array(b))))
    x = sparsum.solve(card.matrix(a), b)
    assert type(x) is np.ndarray
    assert_solves(a, b, x)


def test_dense_direct_and_least_squares(card):
    a, b = flow(20, 20), noise(400)
    side = card.array(b)
    assert_solves(a, b, card.host(sparsum.solve(card.array(a.toarray()), side)))
    assert_solves(a, b, card.host(sparsum.solve(card.matrix(a), side, method="direct")))
    fit = card.host(sparsum.lstsq(card.matrix(a[:, :300]), side))
    best = np.linalg.lstsq(a[:, :300].toarray(), b, rcond=None)[0]
    np.testing.assert_allclose(fit, best, atol=1e-6)


def test_miss_check_and_preconditioner(card):
    a, b = grid(30, 30, 30), noise(27000)
    matrix, side = card.matrix(a), card.array(b)
    with pytest.raises(sparsum.NotSolved) as miss:
        sparsum.solve(matrix, side, max_iter=1, method="iterative")
    assert np.isfinite(card.host(miss.value.x)).all()
    solver = sparsum.Solver(matrix)
    assert not solver.check(side, miss.value.x).passed
    assert solver.check(side, solver.solve(side)).passed
    assert_solves(a, b, card.host(solver.precondition(side)), 0.9)
    with pytest.raises(ValueError, match="GPU"):
        sparsum.Solver(matrix, backend="cpu")


def test_memory_goes_back(card):
    a = grid(100, 100, 100)
    matrix, side = card.matrix(a), card.array(noise(10**6))
    # Kernels stay loaded.
    sparsum.Solver(matrix).solve(side)
    gc.collect()
    before = card.free_bytes()
    solver = sparsum.Solver(matrix)
    solver.solve(side)
    held = before - card.free_bytes()
    assert held > a.data.nbytes
    del solver
    assert before - card.free_bytes() < held / 10
