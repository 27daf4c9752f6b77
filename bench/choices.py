#!/usr/bin/env python3
"""Time the automatic choice against methods that can be named: choices.py SOLVE DIR [NAME[:SCALE]...]

meshes.py writes the missing systems under DIR. A named method is left out once it has
taken a fifth longer than the automatic choice.
"""

import argparse
import json
import shlex
import subprocess
import time
from pathlib import Path

from generating import generated
from race import PEERS, TOLERANCES

ILU = "precond.class=relaxation precond.type=ilu0 system.reorder=true"
SCHUR = "precond.class=schur solver.M=60 precond.approximation="
# The keys that are left open are filled in to suit the matrix.
WHOLE = [
    "precond.coarsening.type=smoothed_aggregation",
    "precond.coarsening.type=pmis",
    "precond.relax.degree=2 precond.ncycle=1",
    "precond.class=relaxation precond.type=spai0",
    f"{ILU} solver.type=bicgstab",
]
SADDLE_POINT = [SCHUR + kind for kind in ("simple", "lsc", "cahouet_chabard")]


def timed(words: list[str], limit: float, repeats: int) -> tuple[float, float, str]:
    """The best time of setup and solve, the longest whole command, and the reason for the method."""
    best, wall, reason = float("inf"), 0.0, ""
    for _ in range(repeats):
        since = time.monotonic()
        try:
            done = subprocess.run(
                words, capture_output=True, check=False, timeout=limit
            )
        except subprocess.TimeoutExpired:
            break
        if done.returncode != 0:
            break
        report, wall = json.loads(done.stdout), max(wall, time.monotonic() - since)
        best = min(best, report["seconds"]["setup"] + report["seconds"]["solve"])
        reason = report["reason"]
    return best, wall, reason


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solve")
    parser.add_argument("dir", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME[:SCALE]", default=list(PEERS))
    parser.add_argument("--flags", default="", help="more for every run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=2)
    args = parser.parse_intermixed_args()
    for spec in args.names:
        stem = generated("meshes.py", args.dir, spec, args.seed)
        tolerance = TOLERANCES.get(spec.partition(":")[0], 1e-8)
        words = [args.solve, f"{stem}_A.bin", f"{stem}_b.bin", "--json"]
        words += ["--tol", str(tolerance), *shlex.split(args.flags)]
        ours, wall, reason = timed(words, 600, args.repeats)
        named = SADDLE_POINT if "saddle point" in reason else WHOLE
        times = {
            flags: timed(words + flags.split(), 1.2 * wall + 0.2, args.repeats)[0]
            for flags in ["--method direct", "--method iterative"]
            + [f"{keys} solver.maxiter=5000" for keys in named]
        }
        best = min(times, key=times.__getitem__)
        rival = f"{times[best]:7.3f} s, {best}"
        print(
            f"{spec:14} {ours / times[best]:5.2f}x {ours:7.3f} s against {rival}",
            flush=True,
        )


if __name__ == "__main__":
    main()
