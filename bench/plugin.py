#!/usr/bin/env python3
"""Time the plug-in beside hypre and GAMG in one unchanged PETSc program: plugin.py PREFIX PEER STEM...

PEER is petsc_peer.py of the reference data, and each STEM is DIR/NAME as its workloads.py wrote it.
Run it with a Python that has petsc4py and its mpiexec beside it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

# The peer's script sets its Krylov method first and a method's options after that.
RUN = """
import runpy, sys
script, sys.argv = sys.argv[1], sys.argv[1:]
peer = runpy.run_path(script)
peer["METHODS"].update(whole="-ksp_type preonly -pc_type sparsum", inner="-pc_type sparsum")
peer["main"]()
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("peer")
    parser.add_argument("stems", nargs="+")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--methods", default="whole,inner,hypre,hypre-aggressive,gamg")
    args = parser.parse_args()
    plug_in = args.prefix.resolve() / "lib/libsparsum_petsc.so"
    launch = [
        str(Path(sys.executable).with_name("mpiexec")),
        "-n",
        "2",
        "env",
        f"PETSC_OPTIONS=-dll_append {plug_in}",
    ]
    for stem in args.stems:
        for method in args.methods.split(","):
            command = [*launch, sys.executable, "-c", RUN, args.peer, stem, method]
            reports = [
                json.loads(subprocess.check_output(command).splitlines()[0])
                for _ in range(args.repeats)
            ]
            seconds = min(sum(report["seconds"].values()) for report in reports)
            last = reports[-1]
            print(
                f"{Path(stem).name:12} {method:17} {seconds:7.2f} s {last['iterations']:4} iterations, residual {last['residual']:.1e}",
                flush=True,
            )


if __name__ == "__main__":
    main()
