import numpy as np
import pytest
import scipy.io


def octave(scratch, code):
    scratch.run(f'octave-cli --quiet --no-init-file --no-history --eval "{code}"')


@pytest.mark.parametrize("option", ["-text", "-v6", "-v7"])
def test_a_saved_workspace_is_read(scratch, matrix, option):
    scipy.io.savemat("source.mat", {"K": matrix})
    octave(
        scratch,
        "load source.mat; F = full(K(:, 1:5)); t = 'a # b'; C = {1, 'a'}; I = int32([1 2; 3 4]);"
        f"B = full(K != 0); s.D = 2 * eye(2); s.z = 3; r = 0:0.1:0.3; d = 3:-1:1; save {option} all.dat",
    )
    for name, right in [
        ("K", matrix),
        ("F", matrix[:, :5]),
        ("I", [[1, 2], [3, 4]]),
        ("B", matrix != 0),
        ("s.D", 2 * np.eye(2)),
        ("s.z", [3]),
        ("r", [[0, 0.1, 0.2, 0.3]]),
        ("d", [[3, 2, 1]]),
    ]:
        scratch.same(scratch.read(f"all.dat:{name}"), right)


def test_octave_reads_what_is_written(scratch, matrix):
    full = matrix.toarray()[:, :7]
    for a, name in [(matrix, "A.mat"), (full, "x.mat"), (full, "x.csv")]:
        scratch.write(a, name)
    octave(scratch, "load A.mat; load x.mat; y = csvread('x.csv'); save -v7 back.mat")
    back = scipy.io.loadmat("back.mat")
    for name, right in [("A", matrix), ("x", full), ("y", full)]:
        scratch.same(back[name], right)
