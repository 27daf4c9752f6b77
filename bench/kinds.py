#!/usr/bin/env python3
"""Write linear systems of many kinds: kinds.py DIR [NAME[:N]...] [OPTIONS]

Each NAME becomes DIR/NAME_A.bin and DIR/NAME_b.bin, and DIR/NAME_xyz.bin if its
unknowns sit on nodes. N is the number of cells along an axis, or of vertices in
a graph. Without a NAME, all kinds are written. Needs numpy and scipy.

    kinds.py /tmp/kinds --rows 1e6 --solve "target/release/solve --threads 2"
"""

import argparse
import json
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from files import write_system
from problems import diffusion, flow, networks, solids, waves
from problems.common import Random, System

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


def write(folder: Path, name: str, system: System) -> None:
    matrix = sp.csr_array(system.matrix)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    write_system(
        folder / name,
        System(matrix, system.rhs.astype(matrix.dtype), system.coordinates),
    )


def size_for(make: Kind, rows: float) -> int:
    """The N that gives about so many rows, whose root grows linearly with N."""
    small, large = (make(n, np.random.default_rng(0)).rhs.size for n in (10, 20))
    power = 1 / round(np.log2(large / small))
    steps = (rows**power - small**power) / (large**power - small**power)
    return max(4, round(float(10 + 10 * steps)))


def solve(command: str, folder: Path, name: str, limit: float) -> str:
    """How a run of `solve` went, with a line for each attempt that it abandoned."""
    files = [str(folder / f"{name}_{part}.bin") for part in "Ab"]
    try:
        ran = subprocess.run(
            [*shlex.split(command), "--json", *files],
            capture_output=True,
            text=True,
            timeout=limit,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"not done in {limit:g} s"
    if ran.returncode not in (0, 1):
        return f"exit {ran.returncode}: {ran.stderr.strip()}"
    report = json.loads(ran.stdout)
    seconds = report["seconds"]
    summary = (
        f"{report['status']} on {report['backend']} in {seconds['total']:.1f} s "
        f"(setup {seconds['setup']:.1f}), {report['iterations']} iterations, "
        f"{report['method']}"
    )
    return summary + "".join(
        f"\n  after {tried['method']}: {tried['outcome']}, {tried['iterations']} iterations"
        for tried in report["attempts"][:-1]
    )


def request(text: str) -> tuple[str, int | None]:
    name, colon, size = text.partition(":")
    if name not in KINDS:
        raise argparse.ArgumentTypeError(f"there is no kind '{name}'")
    if colon and not (size.isdecimal() and int(size) >= 4):
        raise argparse.ArgumentTypeError("N must be a whole number, at least 4")
    return name, int(size) if colon else None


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
    parser.add_argument(
        "--rows", type=float, help="about this many unknowns where no N is given"
    )
    parser.add_argument(
        "--solve",
        action="append",
        default=[],
        metavar="COMMAND",
        help="time this command on each system; may be repeated",
    )
    parser.add_argument(
        "--limit", type=float, default=60, help="seconds for each solve: 60"
    )
    args = parser.parse_intermixed_args()
    if args.rows is not None and not 1 <= args.rows < 2**32:
        parser.error("--rows must be from 1 to 2^32")
    args.dir.mkdir(parents=True, exist_ok=True)
    for name, size in args.kinds or map(request, KINDS):
        make, default = KINDS[name]
        size = size or (size_for(make, args.rows) if args.rows else default)
        write(args.dir, name, make(size, np.random.default_rng(args.seed)))
        for command in args.solve:
            print(f"{name}: {solve(command, args.dir, name, args.limit)}", flush=True)


if __name__ == "__main__":
    main()
