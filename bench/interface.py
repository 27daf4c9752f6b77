#!/usr/bin/env python3
"""What the C interface adds to the library's own time: interface.py PREFIX STEM...

It divides the time of all calls, from create to the end of the solve, by the seconds of the report.
"""

import ctypes
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

BORROW = 32


def ratio(library: Any, arrays: list[Any], b: Any, flags: int) -> float:
    solver, x, size = ctypes.c_void_p(), np.full_like(b, 0), ctypes.c_int64
    start = time.perf_counter()
    codes = [
        library.sparsum_create(ctypes.byref(solver), b"backend=cpu"),
        library.sparsum_set_matrix(
            solver, size(len(b)), size(-1), *(it.ctypes for it in arrays), 0, flags
        ),
        library.sparsum_solve(solver, b.ctypes, x.ctypes),
    ]
    taken = time.perf_counter() - start
    if any(codes):
        sys.exit(f"the calls returned {codes}")
    seconds = json.loads(library.sparsum_report(solver))["seconds"]
    library.sparsum_destroy(solver)
    return float(taken / (seconds["upload"] + seconds["setup"] + seconds["solve"]))


def main() -> None:
    library = ctypes.CDLL(str(Path(sys.argv[1], "lib/libsparsum.so").resolve()))
    library.sparsum_report.restype = ctypes.c_char_p
    for stem in sys.argv[2:]:
        words = np.fromfile(f"{stem}_A.bin", "<i8")
        columns, values = np.split(words[words[0] + 2 :], 2)
        arrays = [words[1 : words[0] + 2].astype("i4"), columns.astype("i4"), values]
        b = np.fromfile(f"{stem}_b.bin", offset=16)
        copied, borrowed = (
            np.median([ratio(library, arrays, b, flags) for _ in range(3)])
            for flags in (0, BORROW)
        )
        print(f"{Path(stem).name}: {copied:.3f} copied, {borrowed:.3f} borrowed")


if __name__ == "__main__":
    main()
