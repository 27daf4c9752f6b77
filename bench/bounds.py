#!/usr/bin/env python3
"""Hold the iterations on real meshes to their bounds: bounds.py SOLVE DIR [NAME...]

meshes.py writes the missing systems under DIR. With `--method iterative`, each must
converge in one attempt, within its bound. The exit status is 1 if one does not.
"""

import argparse
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generating import generated

BOUNDS = {
    "heat": 35,
    "p2": 25,
    "p2_nodal": 40,
    "p3": 40,
    "layers": 55,
    "dg_diffusion": 48,
    "tet4": 45,
    "tet4_xxyyzz": 45,
    "tet10": 50,
    "solid_p2": 50,
    "hex20": 50,
    "tied": 90,
    "biot": 90,
    "stokes": 60,
    "darcy": 45,
    "supg": 60,
    "oseen": 90,
    "rubber": 160,
    "dg_upwind": 8,
    "magnet0": 25,
    "magnet1": 65,
    "magnet2": 120,
    "eddy": 45,
    "graddiv": 55,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solve")
    parser.add_argument("dir", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(BOUNDS))
    parser.add_argument("--scale", default="0.1")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--flags", default="", help="more for solve")
    parser.add_argument("--jobs", type=int, default=2, help="meshes made at once")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in BOUNDS]:
        parser.error(f"no bound for: {', '.join(unknown)}")

    def stem_of(name: str) -> Path:
        return generated("meshes.py", args.dir, f"{name}:{args.scale}", args.seed)

    with ThreadPoolExecutor(args.jobs) as pool:
        stems = list(pool.map(stem_of, args.names))
    misses = 0
    for name, stem in zip(args.names, stems):
        files = [f"{stem}_A.bin", f"{stem}_b.bin"]
        flags = ["--json", "--method", "iterative", *shlex.split(args.flags)]
        done = subprocess.run(
            [args.solve, *files, *flags], stdout=subprocess.PIPE, check=False
        )
        report = json.loads(done.stdout)
        counts = [attempt["iterations"] for attempt in report["attempts"]]
        holds = done.returncode == 0 and len(counts) == 1 and counts[0] <= BOUNDS[name]
        misses += not holds
        print(
            f"{name:14} {report['rows']:8} rows  {counts} of {BOUNDS[name]}",
            "" if holds else f"MISSED: {report['status']}, {report['method']}",
        )
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
