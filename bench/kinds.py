#!/usr/bin/env python3
"""Write linear systems of many kinds: kinds.py DIR [NAME[:N]...] [--seed S]

Each NAME becomes DIR/NAME_A.bin and DIR/NAME_b.bin, and DIR/NAME_xyz.bin if its
unknowns sit on nodes. N is the number of cells along an axis, or of vertices in
a graph. Without a NAME, all kinds are written. Needs numpy and scipy.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from problems import diffusion, flow, networks, solids, waves
from problems.common import Array, Random, System

Kind = Callable[[int, Random], System]

KINDS: dict[str, tuple[Kind, int]] = {
    make.__name__: (make, size)
    for make, size in [
        (diffusion.poisson2d, 1000),
        (diffusion.anisotropic2d, 700),
        (diffusion.stretched3d, 80),
        (diffusion.quadratic3d, 24),
        (diffusion.cubic2d, 170),
        (diffusion.neumann_parts, 300),
        (solids.plate, 400),
        (solids.elasticity2d, 250),
        (solids.incompressible, 33),
        (solids.constrained, 200),
        (waves.maxwell, 36),
        (waves.maxwell_harmonic, 36),
        (waves.magnetostatic, 36),
        (waves.helmholtz2d, 600),
        (waves.helmholtz3d, 50),
        (waves.hermitian, 500),
        (networks.hubs, 300_000),
        (networks.circuit, 300_000),
        (flow.darcy, 36),
        (flow.stokes_stabilised, 300),
        (flow.stokes_shuffled, 150),
        (flow.oseen2d, 150),
        (flow.oseen3d, 30),
        (flow.central2d, 600),
        (flow.central3d, 56),
        (flow.black_oil, 50),
    ]
}


def write_sparse(path: Path, matrix: sp.csr_array) -> None:
    with path.open("wb") as file:
        for words in (matrix.shape[:1], matrix.indptr, matrix.indices):
            np.asarray(words, "<i8").tofile(file)
        matrix.data.tofile(file)


def write_dense(path: Path, values: Array) -> None:
    with path.open("wb") as file:
        np.asarray(values.shape, "<i8").tofile(file)
        values.tofile(file)


def write(folder: Path, name: str, system: System) -> None:
    matrix = sp.csr_array(system.matrix)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    write_sparse(folder / f"{name}_A.bin", matrix)
    write_dense(folder / f"{name}_b.bin", system.rhs.astype(matrix.dtype)[:, None])
    if system.coordinates is not None:
        write_dense(folder / f"{name}_xyz.bin", system.coordinates)
    print(f"{name}: {matrix.shape[0]} rows, {matrix.nnz} entries", flush=True)


def request(text: str) -> tuple[str, int]:
    name, colon, size = text.partition(":")
    if name not in KINDS:
        raise argparse.ArgumentTypeError(f"there is no kind '{name}'")
    if colon and not (size.isdecimal() and int(size) >= 4):
        raise argparse.ArgumentTypeError("N must be a whole number, at least 4")
    return name, int(size) if colon else KINDS[name][1]


def main() -> None:
    listing = [
        f"  {f'{name}:{size}':23}{(make.__doc__ or '').partition(chr(10))[0]}"
        for name, (make, size) in KINDS.items()
    ]
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["kinds, with their default N:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("dir", type=Path, metavar="DIR")
    parser.add_argument("kinds", nargs="*", type=request, metavar="NAME[:N]")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    args.dir.mkdir(parents=True, exist_ok=True)
    for name, size in args.kinds or map(request, KINDS):
        write(args.dir, name, KINDS[name][0](size, np.random.default_rng(args.seed)))


if __name__ == "__main__":
    main()
