import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_every_layout_of_npz_is_read(scratch, matrix, layout, compressed):
    a = matrix[:, :9]
    stored = a.tobsr((2, 3)) if layout == "bsr" else a.asformat(layout)
    sp.save_npz("A.npz", stored, compressed)
    scratch.same(scratch.read("A.npz"), a)


@pytest.mark.parametrize("kind", [sp.coo_array, sp.csr_array])
def test_a_sparse_vector_is_a_column(scratch, kind):
    sp.save_npz("b.npz", kind(np.array([0, 1.5, 0, 2])))
    scratch.same(scratch.read("b.npz"), [0, 1.5, 0, 2])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", ">i4", "i8", "f4", ">f8", "f8", "c8", ">c16"]
)
def test_every_type_of_npy_is_read(scratch, dtype, order):
    a = (np.arange(12).reshape(4, 3) * (1 + 2j if "c" in dtype else 1)).astype(
        dtype, order=order
    )
    np.save("A.npy", a)
    scratch.same(scratch.read("A.npy"), a)


def test_what_is_no_matrix_is_refused(scratch, real):
    for value, words in [
        (real, "save_npz"),
        (np.ones((2, 2, 2)), "3 dimensions"),
        (["a"], "type"),
    ]:
        np.save("A.npy", value)
        assert words in scratch.run("mm2bin A.npy A.bin", 2).stderr


@pytest.mark.parametrize("compressed", [True, False])
def test_mat_files_are_read(scratch, matrix, compressed):
    b, full = np.arange(12)[:, None], matrix.toarray()[:5]
    problem = {
        "title": "t",
        "aux": {"c": full},
        "b": b,
        "A": matrix,
        "notes": [["a"], 1],
    }
    problem["notes"] = np.array(problem["notes"], object)
    scipy.io.savemat("P.mat", {"Problem": problem}, do_compression=compressed)
    for name, right in [
        ("P.mat", matrix),
        ("P.mat:b", b),
        ("P.mat:Problem.aux.c", full),
    ]:
        scratch.same(scratch.read(name), right)


@pytest.mark.parametrize("name", ["system.mat", "system.npz"])
def test_solve_takes_a_whole_system_from_one_file(scratch, name):
    a, b = np.array([[4.0, 1], [2, 3]]), np.array([6.0, 8])
    save = (
        scipy.io.savemat if name.endswith("mat") else lambda to, it: np.savez(to, **it)
    )
    save(name, {"b": b, "K": a})
    scratch.run(f"solve --strict {name} -o x.npy")
    np.testing.assert_allclose(np.load("x.npy"), [1, 2])
    save(name, {"b": b, "K": a, "M": 2 * a})
    assert f"{name}:NAME" in scratch.run(f"solve {name}").stderr
    assert "Objects:" in scratch.run(f"matinfo {name}").stdout
    scratch.run(f"solve --strict {name}:M {name}:b -o - --to npy > x.npy")
    np.testing.assert_allclose(np.load("x.npy"), [0.5, 1])
    assert "also an input" in scratch.run(f"mm2bin {name}:M {name}", 2).stderr


def test_scipy_reads_what_is_written(scratch, matrix):
    full = matrix.toarray()[:, :7]
    for a, name, load in [
        (matrix, "A.npz", sp.load_npz),
        (matrix, "A.mat", lambda name: scipy.io.loadmat(name)["A"]),
        (full, "x.npy", np.load),
        (full, "x.npz", lambda name: np.load(name)["x"]),
        (full, "x.mat", lambda name: scipy.io.loadmat(name)["x"]),
        (full, "x.csv", lambda name: np.loadtxt(name, full.dtype, delimiter=",")),
    ]:
        scratch.write(a, name)
        scratch.same(load(name), a)


def test_scipy_reads_rutherford_boeing(scratch, real):
    scratch.write(real, "A.rb")
    scratch.same(scipy.io.hb_read("A.rb"), real)
    scratch.write(real + real.T, "A.rsa", "--symmetric")
    scratch.same(scratch.read("A.rsa"), real + real.T)


def test_messages_name_flags_that_work(scratch):
    scratch.run(r"printf '1 1 2\n1 2 1.5\n2 2 2\n' > K.sti; printf '0\n1,5\n' > b.csv")
    assert "give --mirror" in scratch.run("solve K.sti").stderr
    scratch.same(scratch.read("K.sti", "--mirror"), [[2, 1.5], [1.5, 2]])
    assert "--from b.csv=csv" in scratch.run("solve K.sti b.csv").stderr
    scratch.run(
        r"printf '1,5\n2,7\n' > b.csv; solve K.sti b.csv --from b.csv=csv -o x.npy"
    )
    assert np.load("x.npy").shape == (2, 2)
    assert "not one of the inputs" in scratch.run("solve K.sti --from c=csv", 2).stderr
    assert "take .npz" in scratch.run("mm2bin K.sti K.npy", 2).stderr
