#!/usr/bin/env python3
"""Time the other formats in one run: formats.py BIN_DIR A.bin

A.bin is a real sparse matrix. Our side is the whole command, to or from our binary
layout. scipy does the same inside this process, so its start-up is left out. The text
formats are set against MatrixMarket, by seconds for each byte of input.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import scipy.io
import scipy.sparse as sp

from convert import Bench
from files import read_sparse, write_sparse

# Each turns MatrixMarket's lines into another format's. `n` is the side, and `m` the entries.
TEXTS = {
    "csv": 'BEGIN { print "row,column,value" } { print $1 "," $2 "," $3 }',
    "hypre": "BEGIN { print 0, n - 1, 0, n - 1 } { print $1 - 1, $2 - 1, $3 }",
    "octave": 'BEGIN { print "# name: A\\n# type: sparse matrix\\n# nnz: " m'
    ' "\\n# rows: " n "\\n# columns: " n } { print $2, $1, $3 }',
    "matlab": 'BEGIN { print "% Size = " n " " n "\\nzzz = [" }'
    ' { print $1, $2 "  " $3 } END { print "];" }',
    "ascii": 'BEGIN { printf "Mat Object: 1 MPI process" }'
    ' $1 != row { row = $1; printf "\\nrow %d:", row - 1 }'
    ' { printf " (%d, %g) ", $2 - 1, $3 } END { print "" }',
    "abaqus": '{ print $1 ",1, " $2 ",1, " $3 }',
    "table": '{ printf "%s%s", $3, NR % 3 ? "," : "\\n" } NR == m - m % 3 { exit }',
}
LOADERS: dict[str, Callable[[Path], sp.csr_matrix]] = {
    "npz": lambda path: sp.csr_matrix(sp.load_npz(path)),
    "mat": lambda path: sp.csr_matrix(scipy.io.loadmat(path)["A"]),
}


def save(path: Path, a: sp.csr_matrix, is_packed: bool) -> None:
    if path.suffix == ".npz":
        sp.save_npz(path, a, compressed=is_packed)
    else:
        scipy.io.savemat(path, {"A": a}, do_compression=is_packed)


def against_scipy(bench: Bench, ending: str, is_packed: bool) -> None:
    stored = bench.scratch / f"stored.{ending}"
    label = f"{ending}, {'packed' if is_packed else 'plain'}"
    ours = bench.command("mm2bin", bench.source, bench.ours, flags=["--to", ending])

    def write() -> None:
        stored.unlink(missing_ok=True)
        save(stored, read_sparse(bench.source), is_packed)

    def read() -> None:
        write_sparse(bench.theirs, LOADERS[ending](stored))

    bench.race(f"to {label}", ours, "scipy", write)
    bench.to_binary(f"from {label}", stored, "scipy", read)


def against_market(bench: Bench) -> None:
    market, text = bench.scratch / "A.mtx", bench.scratch / "A.txt"
    bench.command("bin2mm", bench.source, market)()
    a = read_sparse(bench.source)
    for name, program in TEXTS.items():
        awk = f"awk -v n={a.shape[0]} -v m={a.nnz} '{program}'"
        subprocess.run(f"tail -n +3 {market} | {awk} > {text}", shell=True, check=False)
        ours = bench.command("mm2bin", text, bench.ours)
        other = bench.command("mm2bin", market, bench.theirs)
        ratio = bench.race(name, ours, "MatrixMarket", other)
        share = text.stat().st_size / market.stat().st_size
        print(f"{'':18} {ratio / share:.2f}x for each byte", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path)
    parser.add_argument("source", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["scipy", "text"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args.tools, args.source, Path(scratch), args.repeats)
        for ending in LOADERS if args.only != "text" else ():
            for is_packed in (False, True):
                against_scipy(bench, ending, is_packed)
        if args.only != "scipy":
            against_market(bench)


if __name__ == "__main__":
    main()
