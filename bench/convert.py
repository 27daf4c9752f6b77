#!/usr/bin/env python3
"""Time mm2bin and bin2mm against scipy in one run: convert.py BIN_DIR A.mtx [CASE...]

A.mtx is a real `general` coordinate file; the case `symmetric` needs a symmetric
matrix. Our side is the whole command. scipy's is timed inside this process, so its
start-up is left out. The two take turns, and the best time of each is reported.
Needs numpy, scipy and GNU time.
"""

from __future__ import annotations

import argparse
import filecmp
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import scipy.io
import scipy.sparse as sp

from files import write_sparse

Run = Callable[[], object]


@dataclass
class Bench:
    tools: Path
    source: Path
    scratch: Path
    repeats: int

    @property
    def ours(self) -> Path:
        return self.scratch / "ours"

    @property
    def theirs(self) -> Path:
        return self.scratch / "theirs.mtx"

    def command(
        self,
        tool: str,
        source: Path,
        target: Path,
        piped: bool = False,
        flags: Sequence[str] = (),
    ) -> Run:
        """The tool under GNU time, which leaves its peak memory beside the target."""
        words = [
            "env",
            "time",
            "-f%M",
            f"-o{target}.peak",
            self.tools / tool,
            "-q",
            *flags,
            "-o",
            target,
        ]
        line = shlex.join(map(str, words))
        name = shlex.quote(str(source))
        line = f"cat {name} | {line}" if piped else f"{line} -i {name}"
        return lambda: subprocess.run(line, shell=True, check=True)

    def race(self, label: str, ours: Run, other_name: str, other: Run) -> float:
        """Prints the result, and gives our time over the other's."""
        best = {self.ours: float("inf"), self.theirs: float("inf")}
        for _ in range(self.repeats):
            for target, run in ((self.ours, ours), (self.theirs, other)):
                target.unlink(missing_ok=True)
                start = time.perf_counter()
                run()
                best[target] = min(best[target], time.perf_counter() - start)
        mine, others = best[self.ours], best[self.theirs]
        ratio = (
            f"{others / mine:.2f}x as fast as"
            if mine < others
            else f"{mine / others:.2f}x"
        )
        peak = int(Path(f"{self.ours}.peak").read_text()) * 1024
        print(
            f"{label:<18} {mine:.3f} s, {ratio} {other_name} ({others:.3f} s); "
            f"peak {peak / 1e6:.0f} MB, output {self.ours.stat().st_size / 1e6:.0f} MB",
            flush=True,
        )
        return mine / others

    def to_binary(self, label: str, source: Path, other_name: str, other: Run) -> None:
        self.race(label, self.command("mm2bin", source, self.ours), other_name, other)
        if not filecmp.cmp(self.ours, self.theirs, shallow=False):
            raise SystemExit(f"{label}: the two outputs differ")

    def against_scipy(self, label: str, source: Path) -> None:
        def convert() -> None:
            write_sparse(self.theirs, scipy.io.mmread(source).tocsr())

        self.to_binary(label, source, "scipy", convert)

    def against_clean(self, label: str, source: Path) -> None:
        clean = self.command("mm2bin", self.source, self.theirs)
        self.to_binary(label, source, "the clean file", clean)


def general(bench: Bench) -> None:
    bench.against_scipy("general", bench.source)


def symmetric(bench: Bench) -> None:
    """The lower triangle sorted by column, as the public collections store it."""
    path = bench.scratch / "input.mtx"
    lower = sp.tril(scipy.io.mmread(bench.source), format="csc").tocoo()
    scipy.io.mmwrite(path, lower, symmetry="symmetric")
    bench.against_scipy("symmetric", path)


def text(bench: Bench) -> None:
    path = bench.scratch / "input.bin"
    bench.command("mm2bin", bench.source, path)()
    a = scipy.io.mmread(bench.source).tocsr()
    ours = bench.command("bin2mm", path, bench.ours)
    bench.race(
        "text",
        ours,
        "scipy",
        lambda: scipy.io.mmwrite(bench.theirs, a, symmetry="general"),
    )


def pipe(bench: Bench) -> None:
    piped = bench.command("mm2bin", bench.source, bench.ours, piped=True)
    bench.race(
        "pipe", piped, "the file", bench.command("mm2bin", bench.source, bench.theirs)
    )


def crlf(bench: Bench) -> None:
    path = bench.scratch / "input.mtx"
    path.write_bytes(bench.source.read_bytes().replace(b"\n", b"\r\n"))
    bench.against_clean("crlf", path)


def fortran(bench: Bench) -> None:
    """Padded columns and D exponents, as from the format (2I10, 1PD25.16)."""
    path, block = bench.scratch / "input.mtx", 1 << 16
    a = scipy.io.mmread(bench.source)
    with path.open("w") as f:
        f.write(
            f"%%MatrixMarket matrix coordinate real general\n{a.shape[0]} {a.shape[1]} {a.nnz}\n"
        )
        for start in range(0, a.nnz, block):
            rows, cols, values = (
                part[start : start + block] for part in (a.row, a.col, a.data)
            )
            entries = zip((rows + 1).tolist(), (cols + 1).tolist(), values.tolist())
            f.write(
                "".join(f"{i:10}{j:10}{v:25.16E}\n" for i, j, v in entries).replace(
                    "E", "D"
                )
            )
    bench.against_clean("fortran", path)


CASES = {
    case.__name__: case for case in (general, symmetric, text, pipe, crlf, fortran)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin_dir", type=Path)
    parser.add_argument("matrix", type=Path)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}"
    )
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.bin_dir.resolve(), args.matrix, Path(scratch), args.repeats)
        for name in args.cases or CASES:
            CASES[name](bench)


if __name__ == "__main__":
    main()
