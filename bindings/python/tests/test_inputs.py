"""Every form in which numpy and scipy hold a matrix or a vector."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sparsum
from systems import assert_solves, flow, noise, scrambled

FORMATS = ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"]
TYPES = ["?", "i1", "u2", "i8", "f4", "f8", "g", "c8", "c16", "G"]


@pytest.fixture(params=[4, 16], ids=["small", "large"])
def a(request):
    """Small systems take a path of their own."""
    return flow(request.param, request.param)


def assert_taken(given, a, b=None):
    """Both routes solve it, and leave it as it was."""
    b = noise(a.shape[0]) if b is None else b
    before = pickle.dumps((given, b))
    for x in (sparsum.solve(given, b), sparsum.Solver(given).solve(b)):
        assert type(x) is np.ndarray and x.flags.writeable
        assert x.dtype == (
            complex if np.iscomplexobj(a) or np.iscomplexobj(b) else float
        )
        assert_solves(a, np.asarray(b, x.dtype), x)
    assert pickle.dumps((given, b)) == before


def strided(array):
    return np.repeat(array, 2, axis=0)[::2]


def backwards(array):
    return array[::-1].copy()[::-1]


def frozen(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def misaligned(array):
    shifted = np.frombuffer(b"0" + array.tobytes(), array.dtype, offset=1)
    return shifted.reshape(array.shape)


def swapped(array):
    return array.astype(array.dtype.newbyteorder())


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("factor", [1, 1 + 2j])
def test_formats(a, format, kind, factor):
    assert_taken(getattr(sp, f"{format}_{kind}")(factor * a), factor * a)


def test_blocks_that_are_not_square(a):
    assert_taken(sp.bsr_array(a, blocksize=(2, 4)), a)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.matrix, np.ma.array, np.ndarray.tolist]
)
def test_dense(a, form):
    assert_taken(form(a.toarray()), a)


@pytest.mark.parametrize("format", ["csr", "csc"])
@pytest.mark.parametrize("of_offsets", ["i4", "i8", "u4"])
@pytest.mark.parametrize("of_indices", ["i2", "i4", "i8", "u8"])
def test_index_widths(a, format, of_offsets, of_indices):
    given = a.asformat(format).copy()
    given.indptr = given.indptr.astype(of_offsets)
    given.indices = given.indices.astype(of_indices)
    assert_taken(given, a)


@pytest.mark.parametrize("format", ["csr", "csc"])
def test_unsorted_with_duplicates(a, format):
    given = scrambled(a.asformat(format))
    assert_taken(given, a)
    assert_taken(given.tocoo(), a)
    # The flag may be stale.
    given.has_canonical_format = True
    assert_taken(given, a)


def test_spare_room_after_the_entries(a):
    given = a.copy()
    given.data, given.indices = np.append(a.data, np.nan), np.append(a.indices, -7)
    assert_taken(given, a)


@pytest.mark.parametrize("dtype", TYPES)
def test_types_of_values(a, dtype):
    identity = sp.identity(a.shape[0], format="csr")
    given = sp.csr_array(abs(2 * a) if dtype != "?" else identity[::-1])
    given = given.astype(dtype)
    exact = given.astype(complex if np.iscomplexobj(given) else float)
    assert_taken(given, exact)
    assert_taken(given.toarray(), exact)
    assert_taken(a, a, (np.arange(a.shape[0]) % 7).astype(dtype))


def test_complex_beside_real(a):
    assert_taken(a, a, noise(a.shape[0], is_complex=True))
    assert_taken(a, a, noise(a.shape[0], 3, is_complex=True))
    assert_taken(1j * a, 1j * a, noise(a.shape[0], 3))


@pytest.mark.parametrize("form", [strided, backwards, frozen, misaligned, swapped])
def test_layouts_in_memory(a, form):
    given = a.copy()
    given.data, given.indices, given.indptr = map(form, (a.data, a.indices, a.indptr))
    assert_taken(given, a, form(noise(a.shape[0])))
    assert_taken(form(a.toarray()), a, form(noise(a.shape[0], 2)))


def test_forms_of_b(a):
    b = noise(a.shape[0], 2)
    for given in (b[:, :1], np.asfortranarray(b), b.tolist(), b[:, 0].tolist()):
        assert_taken(a, a, given)
    assert_taken(a, a, np.broadcast_to(1.0, len(b)))
    for format in FORMATS[:4]:
        assert_solves(a, b, sparsum.solve(a, sp.csr_array(b).asformat(format)))


@pytest.mark.parametrize("is_dense", [False, True])
def test_solver_keeps_its_own_matrix(a, is_dense):
    given, b = a.toarray() if is_dense else a.copy(), noise(a.shape[0])
    solver = sparsum.Solver(given)
    for part in [given] if is_dense else [given.data, given.indices, given.indptr]:
        part[...] = 0
    assert_solves(a, b, solver.solve(b))
    assert_solves(a.T, b, solver.solve(b, trans="T"))
