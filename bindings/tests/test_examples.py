"""The examples, built with the lines of the docs, give what scipy gives and leak nothing."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

ROOT = Path(__file__).parents[2]
SOURCES = {"c": "c/heat.c", "cpp": "cpp/heat.cpp", "fortran": "fortran/heat.f90"}


@pytest.fixture(scope="module")
def centre():
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (40, 40)) * 41**2
    heat = np.ones(1600)
    for step in range(1, 11):
        heat = spsolve(
            (sparse.eye(1600) + 0.001 * step * sparse.kronsum(line, line)).tocsc(), heat
        )
    return pytest.approx(heat[820], abs=2e-8)


@pytest.mark.parametrize("language", SOURCES)
def test_the_page_builds_its_example(shell, centre, language):
    page = (ROOT / f"docs/{language}.md").read_text()
    assert (ROOT / "examples" / SOURCES[language]).read_text() in page
    [line] = [line for line in page.splitlines() if line.endswith("-o heat")]
    shell(f"rm -f heat; cp $EXAMPLES/{SOURCES[language]} . && {line}")
    valgrind = "valgrind -q --error-exitcode=9 --leak-check=full --suppressions=$TESTS/valgrind.supp"
    assert float(shell(f"{valgrind} ./heat").split()[0]) == centre


@pytest.mark.parametrize(
    ("target", "source"), [("sparsum", "c"), ("static", "c"), ("fortran", "fortran")]
)
def test_cmake_finds_the_package(shell, centre, tmp_path, target, source):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(heat {"C" if source == "c" else "Fortran"})
        find_package(Sparsum 0.1 REQUIRED)
        add_executable(heat {ROOT}/examples/{SOURCES[source]})
        target_link_libraries(heat Sparsum::{target})
    """)
    shell(f"cd {tmp_path} && cmake . -DCMAKE_PREFIX_PATH=$PREFIX && make")
    assert float(shell(f"{tmp_path}/heat").split()[0]) == centre
    assert ("libsparsum" in shell(f"ldd {tmp_path}/heat")) == (target != "static")
