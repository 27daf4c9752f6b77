"""The command line that the generators share, and a way to call them."""

import argparse
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from files import write_system
from problems.common import Random, System


def main(
    usage: str | None,
    names: Collection[str],
    make: Callable[[str, str, Random], System],
) -> None:
    """`make` gets a name, and what follows its colon."""
    parser = argparse.ArgumentParser(
        description=usage, epilog="Names: " + ", ".join(names)
    )
    parser.add_argument("dir", type=Path, metavar="DIR")
    parser.add_argument("names", nargs="*", metavar="NAME[:SIZE]", default=list(names))
    parser.add_argument("--mtx", action="store_true", help="add MatrixMarket copies")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_intermixed_args()
    specs = [spec.partition(":") for spec in args.names]
    if unknown := [name for name, _, _ in specs if name not in names]:
        parser.error(f"unknown: {', '.join(unknown)}")
    args.dir.mkdir(parents=True, exist_ok=True)
    for name, _, size in specs:
        write_system(
            args.dir / name,
            make(name, size, np.random.default_rng(args.seed)),
            args.mtx,
        )


def generated(script: str, data: Path, spec: str, seed: int) -> Path:
    """The stem of a system under `data`. It is made once, in a process that then frees its memory."""
    folder = data / f"{spec.replace(':', '-')}-seed{seed}"
    stem = folder / spec.partition(":")[0]
    if not Path(f"{stem}_b.bin").exists():
        command = [sys.executable, str(Path(__file__).with_name(script)), str(folder)]
        subprocess.run(
            [*command, spec, f"--seed={seed}"], check=True, stdout=subprocess.DEVNULL
        )
    return stem
