#!/usr/bin/env python3
"""Time MKL's PARDISO on one system: pardiso_peer.py STEM X.bin spd|sym|general

Writes the solution, and prints one JSON line. Reading is not timed. Needs the mkl wheel.
"""

import ctypes
import json
import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from files import read_dense, read_sparse, write_dense
from problems.common import Array


def pardiso(stem: str, out: str, kind: str) -> None:
    a, b = read_sparse(f"{stem}_A.bin"), read_dense(f"{stem}_b.bin")
    n, is_complex = b.size, np.iscomplexobj(b)
    if kind != "general":  # The upper triangle, with every diagonal entry stored.
        upper, i = sp.triu(a, format="coo"), np.arange(n)
        places = (np.concatenate([upper.row, i]), np.concatenate([upper.col, i]))
        a = sp.csr_array((np.concatenate([upper.data, np.zeros(n)]), places), a.shape)
        del upper, places
    mtype = {"spd": (2, 4), "sym": (-2, 6), "general": (11, 13)}[kind][is_complex]
    mkl = ctypes.CDLL(str(next(Path(sys.prefix).glob("lib/libmkl_rt.so*"))))
    handle: Array = np.zeros(64, np.int64)
    iparm: Array = np.zeros(64, np.int32)
    solution = np.zeros_like(b)
    pivoting = int(kind != "spd")
    settings = {
        0: 1,
        1: 3,
        7: 2,
        9: 13 if kind == "general" else 8,
        17: -1,
        20: 1,
        34: 1,
    }
    for place, value in {**settings, 10: pivoting, 12: pivoting}.items():
        iparm[place] = value
    arrays = [np.array(a.data), a.indptr.astype(np.int32), a.indices.astype(np.int32)]

    def phase(number: int) -> float:
        error: Array = np.zeros(1, np.int32)
        words = [np.array([k], np.int32) for k in (1, 1, mtype, number, n, 0, 1, 0)]
        given = [
            handle,
            *words[:5],
            *arrays,
            *words[5:7],
            iparm,
            words[7],
            b,
            solution,
            error,
        ]
        start = time.perf_counter()
        mkl.pardiso(*(ctypes.c_void_p(array.ctypes.data) for array in given))
        if error[0]:
            sys.exit(f"PARDISO error {error[0]} in phase {number}")
        return time.perf_counter() - start

    order, factor, solve = phase(11), phase(22), phase(33)
    write_dense(out, solution)
    seconds = {"setup": order + factor, "solve": solve, "order": order}
    print(json.dumps({"seconds": seconds, "factor_entries": int(iparm[17])}))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    pardiso(*sys.argv[1:])
