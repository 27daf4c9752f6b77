"""Builds programs against the prefix in SPARSUM_PREFIX, where `bindings/install PREFIX --mpi` has run."""

import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def prefix():
    return Path(os.environ["SPARSUM_PREFIX"]).resolve()


@pytest.fixture(scope="session")
def shell(prefix, tmp_path_factory):
    """Runs a line in a scratch folder, in which $TESTS and $EXAMPLES name the sources."""
    folder, tests = tmp_path_factory.mktemp("programs"), Path(__file__).parent.resolve()
    variables = os.environ | {
        "PREFIX": str(prefix),
        "TESTS": str(tests),
        "EXAMPLES": str(tests.parent.parent / "examples"),
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "STRICT": "-Wall -Wextra -Werror -pedantic",
    }

    def run(line, succeeds=True):
        done = subprocess.run(
            ["bash", "-c", line], cwd=folder, env=variables, text=True, timeout=300,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False,
        )  # fmt: skip
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout

    return run
