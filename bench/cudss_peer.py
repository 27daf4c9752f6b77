#!/usr/bin/env python3
"""Time NVIDIA's direct solver cuDSS 1.0 on systems: cudss_peer.py LIBRARY_FOLDER STEM...

STEM is DIR/NAME as workloads.py or meshes.py wrote it. Prints one JSON line a system, for
the faster of two runs in one process. The upload is not timed. Needs cupy, and the folder
nvidia/cu13/lib of the nvidia-cudss-cu13 wheel.
"""

from __future__ import annotations

import json
import sys
import time
from ctypes import CDLL, byref, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np
import scipy.sparse as sp

from files import read_dense, read_sparse
from problems.common import Array

GENERAL, SYMMETRIC, DEFINITE = 0, 1, 3
PHASES = {"analysis": 3, "factor": 4, "solve": 1008}
REFINEMENT_STEPS = 5
INT32, REAL, COMPLEX = 10, 1, 5


def call(function: Any, *arguments: Any) -> None:
    if status := function(*arguments):
        raise RuntimeError(f"{function.__name__} returned {status}")


def on_device(array: cp.ndarray) -> c_void_p:
    return c_void_p(array.data.ptr)


def run(
    lib: CDLL, handle: c_void_p, a: sp.csr_array, b: Array, kind: int
) -> dict[str, Any]:
    stored = a if kind == GENERAL else sp.tril(a, format="csr")
    offsets, columns = (
        cp.asarray(part, cp.int32) for part in (stored.indptr, stored.indices)
    )
    values, rhs, x = cp.asarray(stored.data), cp.asarray(b), cp.zeros(b.size, b.dtype)
    n, scalar = c_int64(b.size), COMPLEX if np.iscomplexobj(b) else REAL
    config, data, matrix, given, found = (c_void_p() for _ in range(5))
    call(lib.cudssConfigCreate, byref(config))
    call(lib.cudssConfigSet, config, REFINEMENT_STEPS, byref(c_int(2)), c_size_t(4))
    call(lib.cudssDataCreate, handle, byref(data))
    arrays = (on_device(offsets), None, on_device(columns), on_device(values))
    layout = (INT32, INT32, scalar, kind, int(kind != GENERAL), 0)
    call(
        lib.cudssMatrixCreateCsr,
        byref(matrix),
        n,
        n,
        c_int64(stored.nnz),
        *arrays,
        *layout,
    )
    for dense, array in ((given, rhs), (found, x)):
        call(
            lib.cudssMatrixCreateDn,
            byref(dense),
            n,
            c_int64(1),
            n,
            on_device(array),
            scalar,
            0,
        )
    seconds = {}
    try:
        for name, phase in PHASES.items():
            cp.cuda.Device().synchronize()
            start = time.perf_counter()
            call(lib.cudssExecute, handle, phase, config, data, matrix, found, given)
            cp.cuda.Device().synchronize()
            seconds[name] = time.perf_counter() - start
    finally:
        call(lib.cudssDataDestroy, handle, data)
    residual = np.linalg.norm(b - a @ x.get()) / np.linalg.norm(b)
    return {
        "type": kind,
        "time": sum(seconds.values()),
        "seconds": seconds,
        "residual": residual,
    }


def kind_of(a: sp.csr_array) -> int:
    if abs(a - a.T).max() > 1e-12 * abs(a).max():
        return GENERAL
    return DEFINITE if np.isrealobj(a.data) and a.diagonal().min() > 0 else SYMMETRIC


def main() -> None:
    folder = Path(sys.argv[1])
    lib, handle = CDLL(str(folder / "libcudss.so.1")), c_void_p()
    call(lib.cudssCreate, byref(handle))
    call(
        lib.cudssSetThreadingLayer, handle, bytes(folder / "libcudss_mtlayer_gomp.so.1")
    )
    for stem in sys.argv[2:]:
        a, b = read_sparse(f"{stem}_A.bin"), read_dense(f"{stem}_b.bin")
        try:
            kind = kind_of(a)
            report = min(
                (run(lib, handle, a, b, kind) for _ in range(2)),
                key=lambda r: r["time"],
            )
        except RuntimeError as error:
            report = {"error": str(error)}
        print(json.dumps({"name": Path(stem).name, **report}), flush=True)


if __name__ == "__main__":
    main()
