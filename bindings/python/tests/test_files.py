"""`read` and `write`, against each other and against numpy's and scipy's."""

import bz2
import lzma

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import sparsum
from systems import flow, noise, scrambled

FORMATS = ["mtx", "bin", "npy", "npz", "mat", "petsc", "petsc64", "hypre", "rb", "csv"]


def assert_same(found, a):
    full = [it.toarray() if sp.issparse(it) else it for it in (found, a)]
    np.testing.assert_array_equal(*full, strict=True)


def matrix(is_complex=False):
    a = flow(4, 3, is_complex=is_complex)
    a.data *= noise(a.nnz)
    return a


@pytest.mark.filterwarnings("ignore::sparsum.SparsumWarning")
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("kind", ["sparse", "dense", "vector"])
def test_every_double_comes_back(tmp_path, format, is_complex, kind):
    a, path = matrix(is_complex), tmp_path / "file"
    a = {"sparse": a, "dense": a.toarray()[:, :7], "vector": a.data}[kind]
    if (format, kind) == ("npy", "sparse"):
        with pytest.raises(ValueError, match="npz"):
            sparsum.write(path, a, format=format)
        return
    sparsum.write(path, a, format=format)
    assert_same(sparsum.read(path), a[:, None] if kind == "vector" else a)


@pytest.mark.parametrize(
    ("ending", "magic"), [("gz", b"\x1f\x8b"), ("zst", b"\x28\xb5")]
)
def test_compressed_by_name(tmp_path, ending, magic):
    path = tmp_path / f"A.bin.{ending}"
    sparsum.write(str(path), scrambled(flow(4, 3).tocsc()))
    assert path.read_bytes().startswith(magic)
    found = sparsum.read(str(path))
    assert type(found) is sp.csr_array and found.data.flags.writeable
    assert_same(found, flow(4, 3))


@pytest.mark.parametrize("packer", [bz2, lzma])
def test_compressed_by_others(tmp_path, packer):
    sparsum.write(tmp_path / "A.mtx", matrix())
    (tmp_path / "packed").write_bytes(
        packer.compress((tmp_path / "A.mtx").read_bytes())
    )
    assert_same(sparsum.read(tmp_path / "packed"), matrix())


@pytest.mark.parametrize(
    ("ending", "save", "load"),
    [
        (
            "mtx",
            lambda path, a: scipy.io.mmwrite(path, a, precision=17),
            scipy.io.mmread,
        ),
        ("npz", sp.save_npz, sp.load_npz),
        ("npy", np.save, np.load),
        (
            "mat",
            lambda path, a: scipy.io.savemat(path, {"A": a}),
            lambda path: scipy.io.loadmat(path)["A"],
        ),
    ],
)
def test_exchange_with_scipy(tmp_path, ending, save, load):
    a, path = matrix(True)[:, :9], str(tmp_path / f"A.{ending}")
    a = a.toarray() if ending == "npy" else a
    save(path, a)
    assert_same(sparsum.read(path), a)
    sparsum.write(path, 2 * a)
    assert_same(load(path), 2 * a)


def test_named_objects_and_the_right_hand_side(tmp_path):
    a, b, path = matrix(), noise(12, 1), tmp_path / "system.mat"
    scipy.io.savemat(path, {"A": a, "b": b})
    found, side = sparsum.read_system(path)
    assert_same(found, a)
    assert_same(side, b)
    assert_same(sparsum.read(path, name="b"), b)


def test_format_and_mirror(tmp_path):
    path = tmp_path / "triplets"
    path.write_text("1 1 4\n2 1 3\n2 2 5\n")
    assert sparsum.read(path, format="table").shape == (3, 3)
    found = sparsum.read(path, format="triplets", mirror="symmetric")
    assert_same(found, np.array([[4.0, 3], [3, 5]]))


def test_guess_warns_or_raises(tmp_path):
    path = tmp_path / "A.mtx"
    path.write_text(
        "%%MatrixMarket matrix coordinate real general\n1 1 2\n1 1 2\n1 1 3\n"
    )
    with pytest.warns(sparsum.SparsumWarning, match="duplicate"):
        assert sparsum.read(path)[0, 0] == 2 + 3
    with pytest.raises(ValueError, match="duplicate"):
        sparsum.read(path, strict=True)


def test_errors(tmp_path):
    path = tmp_path / "A.mtx"
    with pytest.raises(FileNotFoundError):
        sparsum.read(path)
    with pytest.raises(FileNotFoundError):
        sparsum.write(tmp_path / "missing" / "A.mtx", matrix())
    with pytest.raises(ValueError, match="format"):
        sparsum.write(path, matrix(), format="xls")
    path.write_text("%%MatrixMarket matrix coordinate real general\n2 2 1\n3 1 1\n")
    with pytest.raises(ValueError, match="A.mtx:3"):
        sparsum.read(path)
