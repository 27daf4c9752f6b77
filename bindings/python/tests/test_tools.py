"""The five commands, through the entry points of the installed package."""

import json
import signal
import subprocess
import sys
from importlib.metadata import distribution

import numpy as np
import pytest
import sparsum
from systems import assert_solves, flow, noise, run

TOOLS = ["bin2mm", "gpucheck", "matinfo", "mm2bin", "solve"]


def command(name, *arguments):
    entry = distribution("sparsum").entry_points[name]
    assert entry.group == "console_scripts"
    script = f"import sys; from {entry.module} import {entry.attr} as main; "
    script += f"sys.argv[0] = {name!r}; sys.exit(main())"
    return [sys.executable, "-c", script, *arguments]


def tool(name, *arguments, stdin=b"", code=0):
    line = command(name, *arguments)
    done = subprocess.run(line, input=stdin, capture_output=True, check=False)
    assert done.returncode == code, done.stderr
    return done.stderr if code > 1 else done.stdout


@pytest.fixture
def a(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sparsum.write("A.mtx", flow(20, 20))
    return flow(20, 20)


@pytest.mark.parametrize("name", TOOLS)
def test_version_and_usage(name):
    assert tool(name, "--version").decode().split()[:2] == [name, sparsum.__version__]
    assert b"--nonsense" in tool(name, "--nonsense", code=2)


def test_converters_in_a_pipe(a, tmp_path):
    text = (tmp_path / "A.mtx").read_bytes()
    binary = tool("mm2bin", stdin=text)
    assert binary.endswith(a.data.tobytes())
    assert tool("bin2mm", stdin=binary) == text


def test_matinfo(a):
    assert json.loads(tool("matinfo", "--json", "A.mtx"))["rows"] == a.shape[0]


def test_solve(a):
    b = noise(400)
    np.save("b.npy", b)
    report = json.loads(tool("solve", "A.mtx", "b.npy", "-o", "x.npy", "--json"))
    assert report["status"] == "converged"
    assert_solves(a, b, np.load("x.npy").ravel())
    tool("solve", "A.mtx", "--tol", "1e-30", code=1)
    assert b"missing.mtx" in tool("solve", "missing.mtx", code=2)


def test_ctrl_c_ends_a_converter():
    # A job in the background inherits an ignored SIGINT, which the tools respect.
    line = ["env", "--default-signal=INT", *command("mm2bin")]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        # More than a pipe holds, so it has begun to read when this returns.
        child.stdin.write(b"%%MatrixMarket matrix array real general\n9999999 1\n")
        child.stdin.write(b"1\n" * 10**6)
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        assert child.wait(60) in (-signal.SIGINT, 128 + signal.SIGINT)


def test_commands_do_not_wait_for_numpy():
    script = "import sys, sparsum._tools; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_neither_torch_nor_cupy_is_imported():
    run("""
        sparsum.solve(flow(20, 20), noise(400))
        assert not {"torch", "cupy"} & set(sys.modules)
    """)
